"""A resumed run reuses a saved reply for the same request, and for no other."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import benchrun
from fake_server import make_completion
from helpers import ROOT, declare_benchmark, get_finding, make_gold, read_jsonl, write_file


class RunResult(NamedTuple):
    report: benchrun.Report
    sent_texts: str
    """The last digit of each text that was sent, concatenated in request order."""


@pytest.fixture
def run_model(serve):
    """Return a function that runs a model, which answers "a" to texts ending in an odd digit.

    The function returns a `RunResult`.
    """

    def respond(body):
        return make_completion("Answer: " + "ba"[int(body["messages"][-1]["content"][-1]) % 2])

    server = serve(respond)

    def run(cases, benchmark=None, **arguments):
        server.requests.clear()
        arguments |= {"base_url": server.url, "concurrency": 1}
        report = benchrun.run(
            benchmark or declare_benchmark(), cases, "openai:m", "out", **arguments
        )
        last_digits = [body["messages"][-1]["content"][-1] for _, body, _ in server.requests]
        return RunResult(report, sent_texts="".join(last_digits))

    return run


def test_resume_sends_only_new_cases_and_repeats(run_model):
    assert run_model(make_gold(*"aba"), limit=2).sent_texts == "12"
    assert run_model(make_gold(*"aba")).sent_texts == "3"
    assert run_model(make_gold(*"abab")).sent_texts == "4"
    assert run_model(make_gold(*"abab"), limit=1, repeats=2).sent_texts == "1"
    result = run_model(make_gold(*"abab"), limit=3)
    assert result.sent_texts == ""
    assert result.report.value == 1
    assert result.report.meta["input_tokens"] == "30"


def test_changed_label_or_version_sends_no_request(run_model):
    assert run_model(make_gold(*"aaa")).report.value == 2 / 3
    result = run_model(make_gold(*"aba"), declare_benchmark(version="2"))
    assert result.report.value == 1
    assert result.sent_texts == ""


def test_edited_input_is_resent_and_old_reply_is_kept(run_model):
    run_model(make_gold(*"ab"))
    result = run_model(make_gold(*"ab", text=["text 1", "text 5"]))
    assert result.report.value == 0.5
    assert result.sent_texts == "5"
    result = run_model(make_gold(*"ab"))
    assert result.report.value == 1
    assert result.sent_texts == ""


def test_replies_are_matched_by_request_hash_after_reordering(run_model):
    benchmark = declare_benchmark(id="$row")
    cases = make_gold(*"aba")
    run_model(cases[1:], benchmark)
    result = run_model(cases, benchmark)
    assert result.report.value == 1
    assert result.sent_texts == "1"
    assert benchrun.score(benchmark, cases, "out").value == 1


def test_scoring_run_directory_rejects_reordered_rows(run_model):
    benchmark = declare_benchmark(id="$row")
    cases = make_gold(*"ab")
    run_model(cases, benchmark)
    with pytest.raises(benchrun.DataError, match=r"row 1 .* row 2"):
        benchrun.score(benchmark, cases[::-1], "out")
    assert run_model(cases[::-1], benchmark).sent_texts == ""
    assert benchrun.score(benchmark, cases[::-1], "out").value == 1


def test_changed_extract_pattern_reparses_saved_replies(run_model):
    def declare_with_pattern(pattern):
        return declare_benchmark(extract={"prediction": {"answer": {"pattern": pattern}}})

    assert run_model(make_gold(*"ab"), declare_with_pattern("Answer:(a)")).report.value == 0
    result = run_model(make_gold(*"aba"), declare_with_pattern("Answer: (.)"))
    assert result.report.value == 1
    assert result.sent_texts == "3"
    assert get_finding(result.report.findings, "run.extract").severity == "note"
    assert run_model(make_gold(*"aba"), declare_benchmark()).sent_texts == ""


def test_few_shot_edit_that_changes_no_prompt_sends_no_request(run_model):
    assert (
        run_model(
            make_gold("a"), shots=1, shots_from=make_gold("b", text=["x"], note=["old"])
        ).sent_texts
        == "1"
    )
    assert (
        run_model(
            make_gold("a"), shots=1, shots_from=make_gold("b", text=["x"], note=["new"])
        ).sent_texts
        == ""
    )
    with pytest.raises(benchrun.UsageError, match="every prompt has changed"):
        run_model(make_gold("a"), shots=1, shots_from=make_gold("a", text=["x"]))


def test_resume_rejects_different_benchmark(run_model):
    run_model(make_gold("a"))
    with pytest.raises(benchrun.UsageError, match='benchmark was "demo 1"'):
        run_model(make_gold("a"), declare_benchmark(name="other"))


def test_resume_rejects_edited_python_function(cli):
    write_file("edited.py", "def f(prompt): return 'a'")
    command = (
        f"run --plugin {declare_benchmark()} --gold {write_file('g', make_gold('a'))} --output out"
    )
    assert [cli(f"{command} --model python:edited.py:f").code for _ in range(2)] == [0, 0]
    write_file("edited.py", "def f(prompt): return 'other'")
    result = cli(f"{command} --model python:edited.py:f")
    assert result.code == 2
    assert "edited.py has changed" in result.err
    assert benchrun.run(declare_benchmark(), "g", "python:edited.py:f", "new").value == 0


def test_stale_report_is_deleted_when_settings_change(run_model, serve):
    run_model(make_gold("a"))
    Path("out/log.jsonl").unlink()
    with pytest.raises(benchrun.UsageError, match="refused the run"):
        benchrun.run(
            declare_benchmark(),
            make_gold("a"),
            "openai:x",
            "out",
            base_url=serve(lambda _: (401, {})).url,
        )
    assert not any(Path("out", name).exists() for name in ("report.json", "predictions.jsonl"))


def resume_legacy_run(edit):
    """Resume the sample run directory of benchrun 0.1, after `edit` changes its two cases."""
    sample = ROOT / "tests/formats"
    shutil.copytree(sample / "run-1", "out")
    write_file("sample_model.py", "def answer(prompt): raise SystemExit")
    cases = edit(read_jsonl(sample / "release-1/test.jsonl"))
    return benchrun.run(sample / "release-1", cases, "python:sample_model:answer", "out")


def test_legacy_run_keeps_replies_when_cases_are_added():
    def add(cases):
        return [*cases, cases[0] | {"id": 99, "text": "A new case."}]

    with pytest.raises(benchrun.DataError, match="1 of 3 requests have no reply"):
        resume_legacy_run(add)


def test_legacy_run_is_rejected_if_prompts_hash_differs():
    with pytest.raises(benchrun.UsageError, match="prompts_sha256 was"):
        resume_legacy_run(lambda cases: cases[::-1])


def test_run_directory_is_scored_from_log_with_current_rules(serve):
    server = serve(lambda _: make_completion("First: b\nAnswer: a"))
    cases = make_gold("a", "a", "b")
    report = benchrun.run(
        declare_benchmark(), cases, "openai:m", "out", base_url=server.url, repeats=2
    )
    Path("out/predictions.jsonl").unlink()
    assert benchrun.score(declare_benchmark(), cases, "out").cases == report.cases
    first = declare_benchmark(extract={"prediction": {"answer": {"pattern": "First: (.)"}}})
    assert benchrun.score(first, cases, "out").value == 1 / 3


def test_unfinished_run_counts_failed_cases_as_missing(serve):
    outcomes = iter([make_completion("a")])
    url = serve(lambda _: next(outcomes, (400, {}))).url
    with pytest.raises(benchrun.DataError):
        benchrun.run(
            declare_benchmark(), make_gold(*"aa"), "openai:m", "out", base_url=url, concurrency=1
        )
    counts = benchrun.score(declare_benchmark(), make_gold(*"aa"), "out").counts
    assert (counts.scored, counts.missing) == (1, 1)
    with pytest.raises(benchrun.DataError, match="none of its cases is in"):
        benchrun.score(declare_benchmark(), make_gold("a", id=["other"]), "out")


def test_scoring_run_directory_rejects_reordered_options():
    cases = read_jsonl(benchrun.example("triagebench", "example").gold)[:2]
    write_file("first.py", "def f(choices): return {'choice': next(iter(choices))}")
    report = benchrun.run("triagebench", cases, "python:first:f", "out")
    assert benchrun.score("triagebench", cases, "out").metrics == report.metrics
    cases[1]["candidate_actions"].reverse()
    with pytest.raises(benchrun.DataError, match="options of case tb-"):
        benchrun.score("triagebench", cases, "out")


def test_legacy_run_directory_can_be_scored():
    sample = ROOT / "tests/formats"
    report = benchrun.score(
        sample / "release-1", sample / "release-1/test.jsonl", sample / "run-1", show_private=True
    )
    saved = json.loads((sample / "run-1/report.json").read_text())
    assert report.value == saved["metrics"][saved["primary"]]["value"]
