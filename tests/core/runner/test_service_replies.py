"""Errors, usage and schemas as hosted services send them, replayed by a loopback server."""

import json
from collections import Counter
from pathlib import Path

import pytest

import benchrun
from benchrun.providers.schemas import simplify_schema
from fake_server import make_completion
from helpers import declare_benchmark, get_finding, make_gold

OUTPUT_LIMIT = "Could not finish the message because max_tokens or model output limit was reached."
UNKNOWN_ERROR = 400, {"error": {"message": "E4711"}}


def run(server, case_count=3, model="openai:m", output="out", labels="ab", **arguments):
    arguments = {"base_url": server.url, "concurrency": 1, "retries": 1} | arguments
    cases = make_gold(*"a" * case_count)
    return benchrun.run(declare_benchmark(labels=[*labels]), cases, model, output, **arguments)


def get_case_number(body):
    text = body["state"]["case"] if "state" in body else body["messages"][-1]["content"]
    return int(text.split()[-1])


def list_case_numbers(server):
    return [get_case_number(body) for _, body, _ in server.requests]


def fail_cases(case_numbers, outcome):
    success = 200, make_completion("a")[1] | {"answers": {"decision": {"choice": "a"}}}
    return lambda body: outcome if get_case_number(body) in case_numbers else success


def make_error(message="", status=400, **fields):
    return status, {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("outcome", "failure"),
    [
        (make_error(code="cyber_policy"), "refused"),
        (make_error(code="bio_policy"), "refused"),
        (make_error(code="chemistry_policy"), "refused"),
        (make_error(code="misalignment_policy_violation"), "refused"),
        (make_error("Output blocked by content filtering policy"), "refused"),
        (make_error("the prompt is longer than the context length"), "too_long"),
        (make_error("The input (9 tokens) is longer than the model's context length"), "too_long"),
        (make_error("Input length (9 tokens) exceeds the maximum allowed length"), "too_long"),
        (make_error(code="input_too_large"), "too_long"),
        (make_error("This model's maximum prompt length is 8"), "too_long"),
        (make_error("Please reduce the length of the messages or completion."), "too_long"),
        (make_error("Your request exceeded model token limit: 8192"), "too_long"),
        (make_error(OUTPUT_LIMIT), "truncated"),
    ],
)
def test_case_error_is_classified_without_resending(serve, outcome, failure):
    server = serve(fail_cases({2}, outcome))
    report = run(server)
    assert (report.value, report.meta[failure], len(server.requests)) == (2 / 3, "1", 3)


@pytest.mark.parametrize("model", ["systemone:m", "openrouter:m"])
def test_refusal_decision_is_refused(serve, model):
    refusal = 200, {"answers": {"decision": {"type": "refusal"}}}
    report = run(serve(fail_cases({2}, refusal)), model=model)
    assert (report.meta["refused"], report.meta["unparsable"]) == ("1", "0")


def test_in_flight_budget_is_retried(serve):
    metadata = {"limit_source": "openrouter_in_flight_budget"}
    outcomes = iter([make_error("Insufficient credits", 402, metadata=metadata)])
    assert run(serve(lambda _: next(outcomes, make_completion("a")))).value == 1


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (make_error(status=429, code="project_spend_limit_exceeded"), "credit"),
        (make_error(status=429, code="credit_balance_exhausted"), "credit"),
        (make_error("Your credit balance is too low"), "credit"),
        (make_error("max_tokens=9000 cannot be greater than max_model_len=4096"), "--max-tokens"),
        (make_error(code="unsupported_value", param="temperature"), "--temperature"),
        (make_error("Unrecognized request argument supplied: top_k"), "--param top_k"),
    ],
)
def test_fatal_error_ends_run_at_first_request(serve, outcome, expected):
    server = serve(lambda _: outcome)
    with pytest.raises(benchrun.UsageError) as error:
        run(server, temperature=0, max_tokens=9000, parameters={"top_k": 5})
    assert expected in error.value.message.splitlines()[0]
    assert len(server.requests) == 1


def test_unsupported_max_tokens_is_renamed(serve):
    outcome = make_error("Use 'max_completion_tokens' instead.", code="unsupported_parameter")
    server = serve(lambda body: outcome if "max_tokens" in body else make_completion("a"))
    assert run(server, max_tokens=5).value == 1


@pytest.mark.parametrize("parameter", ["max_tokens", "max_completion_tokens"])
@pytest.mark.parametrize("outcome", [make_error(OUTPUT_LIMIT), make_completion("", "length")])
def test_higher_token_limit_resends_only_truncated_requests(serve, outcome, parameter):
    server = serve(lambda body: fail_cases({2} if body[parameter] < 99 else (), outcome)(body))
    assert run(server, parameters={parameter: 10}).value == 2 / 3
    for changed in ({parameter: 5}, {parameter: 100, "temperature": 1}):
        with pytest.raises(benchrun.UsageError, match="parameters was"):
            run(server, parameters=changed)
    assert run(server, parameters={parameter: 100}).value == 1
    assert list_case_numbers(server) == [1, 2, 3, 2]


@pytest.mark.parametrize("model", ["openai:m", "systemone:m", "openrouter:m"])
def test_repeated_400_is_case_failure_when_others_succeed(serve, model):
    server = serve(fail_cases({2}, UNKNOWN_ERROR))
    for _ in range(2):
        report = run(server, model=model)
        assert (report.value, report.meta["rejected"]) == (2 / 3, "1")
        assert "c2" in get_finding(report.findings, "run.rejected").message
    assert list_case_numbers(server) == [1, 2, 3, 2]
    assert (
        benchrun.score(declare_benchmark(labels=[*"ab"]), make_gold(*"aaa"), "out").value == 2 / 3
    )


def test_400_of_last_case_is_confirmed_by_control_request(serve):
    server = serve(fail_cases({3}, UNKNOWN_ERROR))
    assert run(server).meta["rejected"] == "1"
    assert list_case_numbers(server) == [1, 2, 3, 3, 1]


def test_repeats_of_rejected_case_do_not_abort_run(serve):
    assert run(serve(fail_cases({1}, UNKNOWN_ERROR)), repeats=10).meta["rejected"] == "10"


def test_400_that_does_not_repeat_is_no_failure(serve):
    outcomes = iter([UNKNOWN_ERROR])
    assert run(serve(lambda _: next(outcomes, make_completion("a")))).value == 1


def test_400_for_all_later_requests_is_never_scored(serve):
    outcomes = iter([make_completion("a")] * 4)
    with pytest.raises(benchrun.DataError, match="2 of 6"):
        run(serve(lambda _: next(outcomes, UNKNOWN_ERROR)), 6)


def test_400_for_many_cases_is_never_scored(serve):
    with pytest.raises(benchrun.DataError, match="11 of 30"):
        run(serve(fail_cases(range(1, 23, 2), UNKNOWN_ERROR)), 30)


@pytest.mark.parametrize("case_count", [3, 50])
def test_400_for_every_request_names_the_flag(serve, case_count):
    outcome = make_error("temperature is out of range")
    server = serve(lambda body: outcome if body["temperature"] > 2 else make_completion("a"))
    with pytest.raises(benchrun.UsageError, match="--temperature"):
        run(server, case_count, temperature=3)
    assert not Path("out/report.json").exists()
    assert run(server, case_count, temperature=1).value == 1


@pytest.mark.parametrize(
    ("usage", "price", "expected_cost"),
    [
        ({"total_tokens": 51_000}, "2,10", "0.50"),  # 1,000 * 2e-6 + 50,000 * 1e-5
        ({"total_tokens": 0}, "2,10", "0.003"),
        ({"cost": 0.25}, "2,10", "0.25"),
        ({"cost": 0.25}, None, "0.25"),
        ({"cost": {"total": 9}}, "2,10", "0.003"),
    ],
)
def test_cost(serve, usage, price, expected_cost):
    body = make_completion("a")[1] | {
        "usage": {"prompt_tokens": 1000, "completion_tokens": 100} | usage
    }
    assert run(serve(lambda _: (200, body)), 1, price=price).meta["cost"] == expected_cost


def test_simplify_schema_keeps_structure_and_property_names():
    def make_schema(list_constraints, text_constraints):
        item = benchrun.strict_object({"maxItems": {"type": "string", **text_constraints}})
        steps = {"type": "array", "items": {"anyOf": [item]}, **list_constraints}
        return benchrun.strict_object({"steps": steps, "label": {"enum": ["a", 1]}})

    schema = make_schema({"minItems": 2, "maxItems": 3}, {"enum": ["a\nb"], "maxLength": 5})
    assert simplify_schema(schema) == make_schema({}, {})


@pytest.mark.parametrize("benchmark", ["ccip", "cmesi"])
def test_schema_is_resent_without_max_items(serve, benchmark):
    def respond(body):
        if "maxItems" in json.dumps(body["response_format"]):
            return make_error("output_format.schema: 'maxItems' is not supported")
        return make_completion("{}")

    cases = benchrun.example(benchmark, "example").gold
    report = benchrun.run(benchmark, cases, "openai:m", "out", base_url=serve(respond).url, limit=2)
    assert report.meta["structured_output"] == "yes, with a simplified schema"


def test_schema_is_resent_without_enum_that_has_a_quote(serve):
    def respond(body):
        has_enum = "enum" in json.dumps(body["response_format"])
        return make_error('Invalid schema: " is not allowed') if has_enum else make_completion("a")

    server = serve(respond)
    report = run(server, labels=["a", '5" disk'])
    assert (report.value, Counter(list_case_numbers(server))) == (1, {1: 2, 2: 1, 3: 1})
    assert "run.schema" not in [finding.check for finding in report.findings]


def test_dropped_schema_is_a_warning_and_compare_notes_it(serve):
    outcome = make_error("response_format is not supported")
    dropped = run(
        serve(lambda body: outcome if "response_format" in body else make_completion("a"))
    )
    assert get_finding(dropped.findings, "run.schema").severity == "warning"
    structured = run(serve(lambda _: make_completion("a")), model="openai:other", output="other")
    note = get_finding(benchrun.compare(dropped, structured).findings, "compare.structured_output")
    assert "other has yes" in note.message
