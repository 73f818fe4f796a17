"""Each provider, against local servers and functions."""

import itertools
import json
import sys
import time
from email.utils import formatdate
from math import log
from pathlib import Path

import pytest

import benchrun
from benchrun.providers.errors import parse_retry_after
from fake_server import make_completion
from helpers import (
    ACCURACY,
    declare_benchmark,
    get_status_counts,
    make_gold,
    read_jsonl,
    write_file,
)

LABELS = ["b", "a"]


def run(server, case_count=1, model="openai:m", **arguments):
    cases = make_gold(*"a" * case_count)
    return benchrun.run(
        declare_benchmark(labels=LABELS), cases, model, "out", base_url=server.url, **arguments
    )


def get_case_number(body):
    return int(body["messages"][-1]["content"].split()[-1])


def test_failure_kinds_are_counted_separately(serve):
    overflow = 400, {"error": {"type": "exceed_context_size_error"}}
    replies = [
        make_completion('{"answer": "a"}'),
        make_completion("Hm.\nHard to say."),
        make_completion(None, refusal="I cannot."),
        make_completion('{"answer": "a"}', "length"),
        overflow,
        make_completion("Answer: c"),
    ]
    server = serve(lambda body: replies[get_case_number(body) - 1])
    report = run(server, 6, temperature=0, max_tokens=9, parameters={"seed": 4})
    assert (report.value, get_status_counts(report)) == (1 / 6, (1, 0, 5))
    expected = dict.fromkeys(("unparsable", "refused", "truncated", "too_long"), "1")
    expected |= {
        "unparsable": "2",
        "model": "m",
        "model_version": "m-1",
        "temperature": "0",
        "max_tokens": "9",
    }
    expected |= {"input_tokens": "50", "output_tokens": "10", "seed": "4"}
    assert expected.items() <= report.meta.items()
    assert 'one of "b", "a"' in report.meta["prompt"]
    checks = [finding.check for finding in report.findings if "c6" in finding.message]
    assert checks == ["run.unparsable"]
    assert report.cases[2].notes == ["the model refused"]
    assert "Hard to say." in Path("out/log.jsonl").read_text()
    assert benchrun.report("out/report.json").to_dict() == report.to_dict()
    body = server.requests[0][1]
    assert (body["max_tokens"], body["seed"], body["temperature"]) == (9, 4, 0)
    assert body["response_format"]["json_schema"]["schema"]["properties"] == {
        "answer": {"type": "string", "enum": LABELS}
    }


def test_request_adapts_to_unsupported_parameters(serve):
    def respond(body):
        if "max_tokens" in body:
            return 400, {"error": {"message": "Use 'max_completion_tokens' instead."}}
        if "response_format" in body:
            return 400, {"error": {"message": "response_format is not supported"}}
        return make_completion("a")

    server = serve(respond)
    report = run(server, 3, max_tokens=5, concurrency=1)
    assert (report.value, report.meta["structured_output"], len(server.requests)) == (1, "no", 5)
    assert server.requests[-1][1]["max_completion_tokens"] == 5


@pytest.mark.parametrize("model", ["openai:m", "systemone:m"])
def test_invalid_api_key_aborts_run_and_is_redacted(cli, serve, monkeypatch, model):
    key = "mysecret"
    for name in ("OPENAI_API_KEY", "TYPESAFE_API_KEY"):
        monkeypatch.setenv(name, key)
    outcomes = iter([(400, {"error": f"bad {key}"})])
    server = serve(lambda _: next(outcomes, (401, {"error": f"Incorrect key {key}"})))
    gold_path = write_file("g", make_gold(*"a" * 50))
    flags = f"--plugin {declare_benchmark(labels=LABELS)} --gold {gold_path} --output out"
    result = cli(f"run {flags} --model {model} --base-url {server.url} --concurrency 1 --debug")
    assert (result.code, len(server.requests)) == (2, 2)
    assert server.requests[0][2]["Authorization"] == f"Bearer {key}"
    assert "_API_KEY" in result.err
    written = "".join(path.read_text() for path in Path("out").iterdir())
    assert "bad [key]" in written
    assert key not in result.out + result.err + written


def test_short_secret_is_not_redacted_from_answer(serve, monkeypatch):
    monkeypatch.setenv("DEFAULT_KEY", '{"answer"')
    assert run(serve(lambda _: make_completion('{"answer": "a"}'))).value == 1


@pytest.mark.parametrize(
    ("message", "expected_hint"),
    [
        ("API key not valid.", "check OPENAI_API_KEY"),
        (
            "maximum context length is 8192 tokens (9 in the messages, 8192 in the completion)",
            "lower",
        ),
    ],
)
def test_fatal_400_aborts_run_with_hint(serve, message, expected_hint):
    with pytest.raises(benchrun.UsageError, match=expected_hint):
        run(serve(lambda _: (400, {"error": message})))


def test_missing_api_key_and_credentials_in_url_are_rejected(cli):
    gold_path = write_file("g", make_gold("a"))
    command = f"run --plugin {declare_benchmark()} --gold {gold_path} --output out --model openai:m"
    assert "set OPENAI_API_KEY" in cli(command).err
    result = cli(f"{command} --base-url http://me:hunter2@127.0.0.1:1/v1")
    assert (result.code, "hunter2" in result.err, Path("out").exists()) == (2, False, False)


def test_backoff_respects_retry_after_and_rate_limit(serve):
    outcomes = iter([(429, {}, {"Retry-After": "0.4"})])
    server = serve(lambda _: next(outcomes, make_completion("a")))
    started = time.monotonic()
    assert run(server, 3, concurrency=1, rate_limit=600).value == 1
    timestamps = [timestamp for timestamp, *_ in server.requests]
    assert timestamps[1] - timestamps[0] >= 0.4
    assert timestamps[3] - started >= 0.6


def test_parse_retry_after_accepts_milliseconds_seconds_and_dates():
    assert parse_retry_after({"retry-after-ms": "1500", "retry-after": "60"}) == 1.5
    assert 50 < parse_retry_after({"retry-after": formatdate(time.time() + 60, usegmt=True)}) <= 60
    delays = [parse_retry_after({"retry-after": text}) for text in ("soon", "nan", "-1")]
    assert delays == [None, None, 0]


def test_in_flight_requests_stay_within_concurrency(serve):
    in_flight = []
    in_flight_counts = []

    def respond(body):
        in_flight.append(1)
        in_flight_counts.append(len(in_flight))
        time.sleep(0.05)
        in_flight.pop()
        return make_completion("a")

    run(serve(respond), 12, concurrency=3)
    assert max(in_flight_counts) <= 3


def test_error_in_http_200_is_resent_on_resume(serve):
    busy = {2}
    server = serve(
        lambda body: (
            (200, {"error": "busy"}) if get_case_number(body) in busy else make_completion("a")
        )
    )
    with pytest.raises(benchrun.DataError, match=r"(?s)1 of 3 requests have no reply.*busy"):
        run(server, 3, retries=1)
    assert not Path("out/report.json").exists()
    assert [row["id"] for row in read_jsonl("out/predictions.jsonl")] == ["c1", "c3"]
    busy.clear()
    assert run(server, 3).value == 1
    assert sorted(get_case_number(body) for _, body, _ in server.requests) == [1, 2, 2, 2, 3]


def test_run_aborts_after_max_consecutive_failures(serve):
    server = serve(lambda _: "drop")
    with pytest.raises(benchrun.DataError, match="500 of 500"):
        run(server, 500, retries=0, concurrency=1)
    assert len(server.requests) == 10


def test_model_version_change_aborts_run(serve):
    versions = itertools.count(1)
    with pytest.raises(benchrun.DataError, match='"v1" to "v2"'):
        run(serve(lambda _: make_completion("a", model=f"v{next(versions)}")), 3, concurrency=1)
    assert len(read_jsonl("out/log.jsonl")) == 1


def test_systemone_requires_and_answers_closed_choice(serve):
    outcomes = iter([(529, {}), (200, b"<html>"), "drop"])

    def respond(body):
        case = int(body["state"]["case"].split()[-1])
        if case == 3:
            return 400, {"detail": {"error_type": "max_tokens_exceeded"}}
        decision = {
            "type": "choice",
            "choice": "az"[case - 1],
            "probabilities": {"a": 0.9, "b": 0.1},
        }
        return next(outcomes, (200, {"model": "jev-1.2", "answers": {"decision": decision}}))

    server = serve(respond)
    report = run(server, 3, "systemone:jev-latest")
    assert report.meta["model_version"] == "jev-1.2"
    assert (report.meta["unparsable"], report.meta["too_long"]) == ("1", "1")
    assert report.value == 1 / 3
    assert list(server.requests[0][1]["questions"]["decision"]["criteria"]) == LABELS
    with pytest.raises(benchrun.UsageError, match="needs a closed choice"):
        benchrun.run(declare_benchmark(), make_gold("a"), "systemone:m", dry_run=True)


@pytest.mark.parametrize(
    "source",
    [
        "def f(prompt): return 'a' if prompt.endswith('text: text 1') else 'b'",
        "def f(case, choices): return {'answer': 'a' if case == {'text': 'text 1'} else 'b'}",
        "async def f(prompt, messages): return 'ab'[messages[-1]['content'][-1] != '1']",
    ],
    ids=["text", "case", "async"],
)
def test_python_provider_supports_text_case_and_async_functions(source, request):
    name = f"model_{request.node.callspec.id}"
    write_file(f"{name}.py", source)
    benchmark = declare_benchmark(labels=LABELS)
    assert benchrun.run(benchmark, make_gold("a", "b"), f"python:{name}:f", "out").value == 1


def test_python_provider_errors_are_reported(cli):
    write_file("failing.py", "def f(prompt): return 1 / 0")
    gold_path = write_file("g", make_gold("a"))
    command = f"run --plugin {declare_benchmark()} --gold {gold_path} --output out --model"
    assert "ZeroDivisionError" in cli(f"{command} python:failing.py:f").err
    assert "has no attribute 'g'" in cli(f"{command} python:failing:g").err
    assert 'did you mean "openai"' in cli(f"{command} opnai:m").err


def test_model_hook_adds_provider(cli):
    source = """import benchrun
@benchrun.hookimpl
def benchrun_model(settings):
    if settings.provider == "always":
        return lambda prompt: benchrun.Reply(settings.name, model="v7")
"""
    flags = (
        f"--plugin {declare_benchmark()} --gold {write_file('g', make_gold(*'aab'))} --output out"
    )
    assert cli(f"run {flags} --model always:a -p", write_file("always.py", source)).code == 0
    report = json.loads(Path("out/report.json").read_text())
    assert report["metrics"]["accuracy"]["value"] == 2 / 3
    assert report["meta"]["model_version"] == "v7"


def test_openrouter_posts_to_decisions_endpoint(serve, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "or-key")
    decision = {"type": "choice", "choice": "a"}  # its probabilities may be absent
    usage = {"input_tokens": 400_000, "output_tokens": 1000}
    outcomes = iter([(200, {"error": {"code": 502, "message": "upstream"}})])
    answer = 200, {"model": "v/d1-2", "answers": {"decision": decision}, "usage": usage}
    server = serve(lambda _: next(outcomes, answer))
    report = run(server, 2, "openrouter:v/d1", expect_model="v/d1-2", price="2.5,10")
    assert (report.value, report.meta["cost"]) == (1, "2.02")
    assert server.paths == ["/alpha/decisions"] * 3
    _, body, headers = server.requests[0]
    assert (body["model"], headers["Authorization"]) == ("v/d1", "Bearer or-key")
    assert body["provider"] == {"allow_fallbacks": False, "data_collection": "deny"}


@pytest.mark.parametrize(
    ("model", "expected_message"), [("m-2", '"m-2" answered'), (None, "does not name its model")]
)
def test_expect_model_mismatch_aborts_run_without_saving_reply(serve, model, expected_message):
    server = serve(lambda _: make_completion("a", model=model))
    with pytest.raises(benchrun.DataError, match=expected_message):
        run(server, 3, expect_model="m-1", concurrency=1)
    assert (len(server.requests), read_jsonl("out/log.jsonl")) == (1, [])


def test_expect_model_applies_to_saved_replies(serve):
    server = serve(lambda _: make_completion("a"))
    run(server)
    with pytest.raises(benchrun.DataError, match='"m-1" answered'):
        run(server, expect_model="m-2")


def test_dry_run_estimates_tokens_and_cost(cli):
    # Each text is 1,000 tokens, at 4 bytes per token.
    cases = write_file("g", make_gold("a", "b", text=["word " * 800] * 2))
    command = (
        f"run --plugin {declare_benchmark()} --gold {cases} --model openai:m --dry-run --price"
    )
    assert "at most 100 tokens, costing 0.001." in cli(f"{command} 2,10 --max-tokens 50").out
    assert [cli(f"{command} {price}").code for price in ("2", "a,b", "1,-1", "nan,1")] == [2] * 4
    plan = benchrun.run(declare_benchmark(), cases, "openai:m", dry_run=True, price=(2, 10))
    assert 2000 < plan.input_tokens < 2300
    assert plan.input_cost == pytest.approx(plan.input_tokens * 2e-6)
    assert plan.max_output_cost is None


def test_choice_probabilities_feed_calibration_metrics():
    source = "def f(prompt): return {'choice': 'a', 'probabilities': {'a': 0.75, 'b': 0.25}}"
    write_file("unsure.py", source)
    metrics = {
        "accuracy": ACCURACY,
        "sure": {"type": "brier", "of": "accuracy", "prediction": "confidence"},
        "of_b": {"type": "log_loss", "gold": "level", "positive": "b", "prediction": "p"},
    }
    benchmark = declare_benchmark(labels=LABELS, metrics=metrics)
    report = benchrun.run(benchmark, make_gold(*"aab"), "python:unsure:f", "out")
    assert report.metrics["sure"].value == pytest.approx((2 * 0.25**2 + 0.75**2) / 3)
    assert report.metrics["of_b"].value == pytest.approx(-(2 * log(0.75) + log(0.25)) / 3)


def test_hf_requires_local_extra_except_in_dry_run(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert benchrun.run(declare_benchmark(), make_gold("a"), "hf:any", dry_run=True).requests == 1
    with pytest.raises(benchrun.UsageError, match=r"local extra\. Run: pip install torch"):
        benchrun.run(declare_benchmark(), make_gold("a"), "hf:any", "out")
