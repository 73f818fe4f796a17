"""A finish reason has the same effect in `run`, an OpenAI batch log and an Inspect log."""

import pytest

import benchrun
from fake_server import make_completion
from helpers import declare_benchmark, make_gold

REFUSED = "the model refused"
TRUNCATED = "the reply was cut off"
REFUSAL_REASONS = [
    *("safety", "SAFETY", "refusal", "recitation", "sensitive", "guardrail_intervened"),
    *("content_filtered", "content_filter: OTHER", "image_safety", "blocklist", "spii"),
]
TRUNCATION_REASONS = [
    *("length", "model_length", "MAX_TOKENS", "max_output_tokens"),
    *("model_context_window_exceeded", "repetition"),
]


def score_logs(finish_reason):
    _, body = make_completion("a", finish_reason)
    batch_row = {"custom_id": "c1", "response": {"status_code": 200, "body": body}, "error": None}
    output = {"choices": [{"message": {"content": "a"}, "stop_reason": finish_reason}]}
    inspect_sample = {"id": "c1", "epoch": 1, "input": "", "target": "a", "output": output}
    return [
        benchrun.score(declare_benchmark(), make_gold("a"), [row])
        for row in (batch_row, inspect_sample)
    ]


@pytest.mark.parametrize(
    ("finish_reason", "expected_value", "expected_note"),
    [
        *[(reason, 0, REFUSED) for reason in REFUSAL_REASONS],
        *[(reason, 0, TRUNCATED) for reason in TRUNCATION_REASONS],
        *[(reason, 1, "") for reason in ("stop", "end_turn", None, "paused")],
    ],
)
def test_finish_reason_scores_equally_in_run_and_logs(
    serve, finish_reason, expected_value, expected_note
):
    server = serve(lambda _: make_completion("a", finish_reason))
    run_report = benchrun.run(
        declare_benchmark(), make_gold("a"), "openai:m", "out", base_url=server.url
    )
    for report in [run_report, *score_logs(finish_reason)]:
        assert report.value == expected_value
        assert expected_note in " ".join(report.cases[0].notes)


@pytest.mark.parametrize("finish_reason", ["network_error", "abort", "error"])
def test_error_is_retried_in_run_and_invalid_in_logs(serve, finish_reason):
    outcomes = iter([make_completion("b", finish_reason)])
    server = serve(lambda _: next(outcomes, make_completion("a")))
    run_report = benchrun.run(
        declare_benchmark(), make_gold("a"), "openai:m", "out", base_url=server.url
    )
    assert run_report.value == 1
    assert [report.value for report in score_logs(finish_reason)] == [0, 0]


@pytest.mark.parametrize(("finish_reason", "warning_count"), [("paused", 1), ("stop", 0)])
def test_unknown_finish_reason_warns_by_every_route(serve, finish_reason, warning_count):
    benchmark = declare_benchmark()
    cases = make_gold("a")
    server = serve(lambda _: make_completion("a", finish_reason))
    reports = [benchrun.run(benchmark, cases, "openai:m", "out", base_url=server.url)]
    reports += [benchrun.score(benchmark, cases, "out"), *score_logs(finish_reason)]
    for report in reports:
        warnings = [finding for finding in report.findings if finding.check == "run.finish_reason"]
        assert ['"paused"' in warning.message for warning in warnings] == [True] * warning_count
