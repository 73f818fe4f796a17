"""Classification and handling of each service's errors, as worded in its docs and issues."""

import re
from pathlib import Path

import pytest

import benchrun
from benchrun.providers import http
from benchrun.providers.errors import RULES, classify_error
from fake_server import make_completion
from helpers import declare_benchmark, get_finding, make_gold, read_jsonl, write_file

CONTEXT = "This model's maximum context length is 4096 tokens. However, you requested"
VLLM_TOO_LARGE = (
    "'max_tokens' or 'max_completion_tokens' is too large: 4096. This model's maximum context "
    "length is 4096 tokens and your request has 20 input tokens (4096 > 4096 - 20)."
)
TGI = "`inputs` tokens + `max_new_tokens` must be <= 4096. Given:"
FLAGGED = 'm requires moderation on OpenAI. Your input was flagged for "self-harm"'
GEMINI_LONG = "The input token count (1200000) exceeds the maximum number of tokens allowed (1000)."
# For each rule: a status, a body and the expected category.
EXAMPLES = {
    "key in a 400": (400, "API key not valid. Please pass a valid API key.", "bad_key"),
    "OpenAI key in a 400": (400, "Incorrect API key provided", "bad_key"),
    "OpenAI quota": (429, '{"code": "insufficient_quota"}', "no_credit"),
    "Groq tokens per minute": (413, '{"code": "rate_limit_exceeded"}', "account_limit"),
    "OpenRouter moderation": (403, FLAGGED, "refused"),
    "content policy": (403, '{"code": "content_policy_violation"}', "refused"),
    "401": (401, "Unauthorized", "bad_key"),
    "402": (402, "Insufficient credits", "no_credit"),
    "403": (403, "Forbidden", "forbidden"),
    "404": (404, "No such model", "not_found"),
    "timeout or rate limit": (429, '{"code": "rate_limit_exceeded"}', "transient"),
    "server error": (529, "Overloaded", "transient"),
    "OpenAI completion": (
        400,
        f"{CONTEXT} (9 in the messages, 4090 in the completion)",
        "token_limit",
    ),
    "OpenRouter output": (400, f"{CONTEXT} (24 of text input, 4096 in the output)", "token_limit"),
    "vLLM output": (400, f"{CONTEXT} 4096 output tokens and 20 input tokens", "token_limit"),
    "limit too large": (400, VLLM_TOO_LARGE, "token_limit"),
    "Anthropic output": (400, "max_tokens: 99000 > 64000, which is the maximum", "token_limit"),
    "Anthropic total": (400, "`max_tokens` exceed context limit: 90 + 4090 > 4096", "token_limit"),
    "TGI total": (422, f"{TGI} 20 `inputs` tokens and 4096 `max_new_tokens`", "token_limit"),
    "413": (413, "Payload Too Large", "too_long"),
    "OpenAI context": (400, '{"code": "context_length_exceeded"}', "too_long"),
    "OpenAI string": (400, '{"code": "string_above_max_length"}', "too_long"),
    "context length": (400, f"{CONTEXT} 5000 tokens.", "too_long"),
    "vLLM model length": (400, "The prompt is longer than the maximum model length", "too_long"),
    "llama.cpp context": (400, '{"type": "exceed_context_size_error"}', "too_long"),
    "System One context": (400, '{"error_type": "max_tokens_exceeded"}', "too_long"),
    "Anthropic context": (400, "prompt is too long: 210000 tokens > 200000 maximum", "too_long"),
    "Gemini context": (400, GEMINI_LONG, "too_long"),
    "OpenRouter in-flight budget": (402, "openrouter_in_flight_budget", "transient"),
    "credit or spend limit": (400, "Your credit balance is too low", "no_credit"),
    "policy code": (400, '{"code": "cyber_policy"}', "refused"),
    "OpenRouter parameters": (404, "None can handle the requested parameters", "bad_parameter"),
    "vLLM limit": (400, "max_tokens=9000 cannot be greater than max_model_len", "token_limit"),
    "output limit reached": (400, "max_tokens or model output limit was reached", "truncated"),
    "other context errors": (400, '{"code": "input_too_large"}', "too_long"),
    "parameter": (400, '{"code": "unsupported_value"}', "bad_parameter"),
    "Azure filter": (400, '{"code": "content_filter"}', "refused"),
    "OpenAI prompt filter": (400, '{"code": "invalid_prompt"}', "refused"),
}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_rule_is_first_match_for_its_example(rule):
    status, body, expected_category = EXAMPLES[rule.name]
    matching_rules = (
        other
        for other in RULES
        if status in other.statuses and re.search(other.pattern, body, re.I)
    )
    assert (next(matching_rules), classify_error(status, body)) == (rule, expected_category)


@pytest.mark.parametrize(
    ("sizes", "expected_category"),
    [
        ("(4000 in the messages, 256 in the completion)", "too_long"),
        ("(9000 of text input, 3000 in the output)", "too_long"),
        ("0 output tokens and your prompt contains 5000 input tokens", "too_long"),
        (f"{TGI} 4000 `inputs` tokens and 256 `max_new_tokens`", "too_long"),
        ("20 tokens from the input messages and 4090 tokens for the completion", "token_limit"),
        ("(1500 of text input, 3000 in the output)", "token_limit"),
        ("(9000 of text input, 4096 in the output)", "token_limit"),
    ],
)
def test_token_counts_distinguish_long_prompt_from_high_max_tokens(sizes, expected_category):
    assert classify_error(400, f"{CONTEXT} {sizes}") == expected_category


def run(server, **arguments):
    arguments = {"base_url": server.url, "concurrency": 1, "retries": 1} | arguments
    return benchrun.run(
        declare_benchmark(labels=[*"ab"]), make_gold(*"aaa"), "openai:m", "out", **arguments
    )


def fail_second_case(outcome):
    """Return a handler that gives `outcome` for the second case, and the right answer otherwise."""
    return lambda body: (
        outcome if body["messages"][-1]["content"][-1] == "2" else make_completion("a")
    )


def make_error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("outcome", "failure"),
    [
        (make_error(403, FLAGGED), "refused"),
        ((200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}), "refused"),
        ((400, [{"error": {"code": 400, "message": GEMINI_LONG}}]), "too_long"),
        (make_error(200, FLAGGED, code=403), "refused"),
        (make_error(200, f"{CONTEXT} 5000 tokens"), "too_long"),
        (make_completion("a", "model_length"), "truncated"),
        (make_error(403, "This prompt has been flagged by moderation"), "refused"),
        (make_error(403, "Blocked", code="content_filter"), "refused"),
        ((200, [{"error": {"code": 400, "message": GEMINI_LONG}}]), "too_long"),
    ],
    ids=[
        *("flagged", "Gemini filter", "Gemini list", "403 in 200", "length in 200", "Mistral"),
        *("flagged in other words", "filter in a 403", "list in 200"),
    ],
)
def test_case_error_does_not_abort_run(serve, outcome, failure):
    server = serve(fail_second_case(outcome))
    report = run(server)
    assert (report.value, report.meta[failure], len(server.requests)) == (2 / 3, "1", 3)


def test_fatal_error_embedded_in_http_200_aborts_run(serve):
    with pytest.raises(benchrun.UsageError, match="needs credit"):
        run(serve(fail_second_case(make_error(200, "Insufficient credits", code=402))))


def test_account_limit_error_is_not_scored(serve):
    server = serve(
        fail_second_case(make_error(413, "Request too large", code="rate_limit_exceeded"))
    )
    with pytest.raises(benchrun.DataError, match=r"(?s)1 of 3 requests.*a limit of the account"):
        run(server)


def test_unknown_finish_reason_is_scored_with_warning(serve):
    report = run(serve(fail_second_case(make_completion("a", "paused"))))
    assert report.value == 1
    assert '"paused"' in get_finding(report.findings, "run.finish_reason").message


def test_excessive_max_tokens_aborts_run_and_lower_value_resumes(serve):
    def respond(body):
        limit = body["max_tokens"]
        return fail_second_case(
            make_error(400, VLLM_TOO_LARGE) if limit > 99 else make_completion("a")
        )(body)

    server = serve(respond)
    with pytest.raises(benchrun.UsageError, match="lower --max-tokens"):
        run(server, max_tokens=4096)
    report = run(server, max_tokens=50)
    assert (report.value, report.meta["max_tokens"]) == (1, "50")
    assert [body["max_tokens"] for _, body, _ in server.requests] == [4096, 4096, 50, 50]


def test_saved_reply_over_lowered_max_tokens_is_resent(serve):
    outcomes = iter(
        [make_completion("b"), make_error(400, VLLM_TOO_LARGE)]
    )  # "b" counts two tokens
    server = serve(lambda _: next(outcomes, make_completion("a")))
    with pytest.raises(benchrun.UsageError):
        run(server, max_tokens=4096)
    assert run(server, max_tokens=1).value == 1


@pytest.mark.parametrize(
    "outcome",
    [make_error(400, "prompt is too long"), make_error(403, FLAGGED)],
    ids=["too long", "flagged"],
)
def test_rejection_of_all_requests_writes_no_report(serve, outcome):
    outcomes = iter([outcome] * 3)
    server = serve(lambda _: next(outcomes, make_completion("a")))
    with pytest.raises(benchrun.UsageError, match="in all 3 requests"):
        run(server, max_tokens=2)
    assert not Path("out/report.json").exists()
    assert run(server, max_tokens=200).value == 1


@pytest.mark.parametrize(
    ("outcome", "failure"),
    [
        (make_completion(None, refusal="No."), "refused"),
        (make_completion("", "length"), "truncated"),
    ],
    ids=["refused", "truncated"],
)
def test_refusals_and_truncations_are_reported_and_not_resent(serve, outcome, failure):
    server = serve(lambda _: outcome)
    for _ in range(2):
        assert "3 of 3" in get_finding(run(server).findings, f"run.{failure}").message
    assert len(server.requests) == 3


def test_fully_truncated_run_is_resent_with_higher_max_tokens(serve):
    server = serve(
        lambda body: make_completion("a", "length" if body["max_tokens"] < 9 else "stop")
    )
    assert [run(server, max_tokens=limit).value for limit in (2, 200)] == [0, 1]


def test_truncated_reply_counts_as_unanswered(serve):
    report = run(serve(fail_second_case(make_completion("Let me think", "length"))))
    assert "Replies: 3 read, 1 with no answer" in report.render()


def test_fully_truncated_run_does_not_suggest_extract(serve):
    text = run(serve(lambda _: make_completion("Let me think", "length"))).render()
    assert "this score says nothing of the model" in text
    assert "`extract`" not in text


def test_complete_replies_without_answers_suggest_extract(serve):
    assert "`extract`" in run(serve(lambda _: make_completion("Let me think"))).render()


def test_too_long_prompt_is_resent_with_lower_max_tokens(serve):
    context_error = make_error(400, f"{CONTEXT} (3500 in the messages, 1000 in the completion)")
    server = serve(
        lambda body: fail_second_case(
            context_error if body["max_tokens"] > 596 else make_completion("a")
        )(body)
    )
    assert [run(server, max_tokens=limit).value for limit in (1000, 500)] == [2 / 3, 1]
    assert len(server.requests) == 4


def test_resume_sends_previously_failed_request_last(serve):
    server = serve(fail_second_case(make_error(403, "Wording that no rule knows")))
    for _ in range(2):
        with pytest.raises(benchrun.UsageError, match="refused the run"):
            run(server)
    assert [body["messages"][-1]["content"][-1] for _, body, _ in server.requests] == [*"1232"]


def test_in_flight_replies_are_saved_after_fatal_error():
    write_file(
        "spent.py",
        "import time, benchrun\n"
        "def f(prompt):\n"
        "    if prompt.endswith('2'): raise benchrun.UsageError('no credit')\n"
        "    time.sleep(0.2)\n"
        "    return 'a'",
    )
    with pytest.raises(benchrun.UsageError, match="no credit"):
        benchrun.run(declare_benchmark(), make_gold(*"aaa"), "python:spent:f", "out", concurrency=3)
    assert benchrun.score(declare_benchmark(), make_gold(*"aaa"), "out").counts.scored == 2


def test_reply_fields_are_coerced_or_rejected():
    write_file(
        "loose.py",
        "import benchrun, numpy\n"
        "def f(prompt): return benchrun.Reply('', choice=1, input_tokens=numpy.int64(3))\n"
        "def g(prompt): return benchrun.Reply('', failure='blocked')",
    )
    benchmark = declare_benchmark(labels=[0, 1])
    report = benchrun.run(benchmark, make_gold(1, 0), "python:loose:f", "out")
    assert (report.value, report.meta["input_tokens"]) == (0.5, "6")
    with pytest.raises(benchrun.DataError, match=r"'blocked'.*failure"):
        benchrun.run(benchmark, make_gold(1, 0), "python:loose:g", "other")


def test_placeholder_key_in_model_name_is_not_redacted(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "llama")
    url = serve(lambda _: make_completion("a", model="llama-3.1")).url
    arguments = {"base_url": url, "expect_model": "llama-3.1"}
    report = benchrun.run(declare_benchmark(), make_gold("a"), "openai:llama-3", "out", **arguments)
    assert report.meta["model_version"] == "llama-3.1"
    report = benchrun.run(declare_benchmark(), make_gold("a"), "openai:alias", "other", **arguments)
    assert report.value == 1


def test_api_key_echoed_in_decision_is_redacted(serve, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "hush-hush")
    server = serve(
        lambda _: (200, {"model": "hush-hush", "answers": {"decision": {"choice": "a"}}})
    )
    url = f"{server.url}/api/v1"
    report = benchrun.run(
        declare_benchmark(labels=[*"ab"]), make_gold("a"), "openrouter:m", "out", base_url=url
    )
    assert (report.value, server.paths) == (1, ["/api/alpha/decisions"])
    assert not any("hush" in path.read_text() for path in Path("out").iterdir())


@pytest.mark.parametrize("model", ["openai:m", "systemone:m", "openrouter:m"])
def test_endless_response_hits_size_limit_without_retry(serve, monkeypatch, model):
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 100_000)
    server = serve(lambda _: "endless")
    with pytest.raises(benchrun.DataError, match="the reply is over the limit"):
        benchrun.run(
            declare_benchmark(labels=[*"ab"]), make_gold("a"), model, "out", base_url=server.url
        )
    assert len(server.requests) == 1


def test_secrets_in_parameters_and_replies_are_redacted(cli, serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "from-environment")
    outcomes = iter([make_error(400, "bad from-param and from-header")])
    server = serve(lambda _: next(outcomes, make_completion("a", model="m-from-environment")))
    gold_path = write_file("g", make_gold("a"))
    command = f"run --plugin {declare_benchmark()} --gold {gold_path} --model openai:m --output out"
    command += f" --base-url {server.url} --param api_key=from-param --param stop_token=END --param"
    header = 'extra_headers={"X-Any": "Bearer from-header"}'
    results = [cli(command, header, "--dry-run"), cli(command, header), cli(command, header)]
    assert [result.code for result in results] == [0, 1, 0]
    assert server.requests[-1][1]["api_key"] == "from-param"
    written = [path.read_text() for path in Path("out").iterdir()]
    assert "from-" not in "".join([*written, *(result.out + result.err for result in results)])
    assert benchrun.report("out/report.json").meta["stop_token"] == "END"
    assert read_jsonl("out/log.jsonl")[-1]["reply"]["model"] == "m-[key]"


def test_legacy_run_with_misclassified_limit_error_resumes(serve):
    """benchrun 0.1 saved that error as a reply, and no hash of each request."""
    server = serve(lambda _: make_completion("a"))
    run(server, max_tokens=4096)
    events = [
        {key: event[key] for key in ("case", "repeat", "part", "time", "reply")}
        for event in read_jsonl("out/log.jsonl")
    ]
    events[1]["reply"] = {"text": VLLM_TOO_LARGE, "failure": "too_long"}
    write_file("out/log.jsonl", events)
    assert (run(server, max_tokens=50).value, len(server.requests)) == (1, 4)
