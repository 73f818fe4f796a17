"""Tests of `metrics.coverage`, which reports metrics that skip missing or invalid predictions."""

import json

import pytest

import benchrun
from benchrun.testing import conformance
from helpers import (
    ACCURACY,
    declare_benchmark,
    get_finding,
    make_gold,
    make_predictions,
    write_file,
)

AGGREGATE_HOOKS = """
@benchrun.hookimpl
def benchrun_score(case, prediction):
    right = prediction.get("answer") == case["level"]
    return benchrun.Score({{"right": right}}, keep=case["level"])

def compute_rate(totals):
    return totals.get("right", 0) / totals["all"] if "all" in totals else None

def count(result):
    return {{"right": result.metrics["right"], "all": 1}}

def is_answered(result):
    return result.status == "scored"

@benchrun.hookimpl
def benchrun_aggregate(results):
    return {{"m": benchrun.{}}}
"""
PER_CASE_HOOK = """
@benchrun.hookimpl
def benchrun_score(case, prediction):
    right = prediction.get("answer") == case["level"]
    return benchrun.Score({{"right": right, "m": right if {} else None}})
"""


def make_pooled_metric(expression):
    return AGGREGATE_HOOKS.format(expression), {"over": "set"}


def make_per_case_metric(condition):
    return PER_CASE_HOOK.format(condition), {}


INFLATED_METRICS = {
    "statistic skips": make_pooled_metric(
        "Statistic([(r, count(r)) for r in results if is_answered(r)], compute_rate)"
    ),
    "statistic counts nothing": make_pooled_metric(
        "Statistic([(r, count(r) if is_answered(r) else {}) for r in results], compute_rate)"
    ),
    "mean skips": make_pooled_metric(
        "Mean([([r], r.metrics['right']) for r in results if is_answered(r)])"
    ),
    "mean gives None": make_pooled_metric(
        "Mean([([r], r.metrics['right'] if is_answered(r) else None) for r in results])"
    ),
    "case gives None": make_per_case_metric("'answer' in prediction"),
}
# Each applies only to the cases whose level is "a".
PARTIAL_METRICS = {
    "statistic skips": make_pooled_metric(
        "Statistic([(r, count(r)) for r in results if r.keep == 'a'], compute_rate)"
    ),
    "statistic counts nothing": make_pooled_metric(
        "Statistic([(r, count(r) if r.keep == 'a' else {}) for r in results], compute_rate)"
    ),
    "mean": make_pooled_metric(
        "Mean([([r], r.metrics['right']) for r in results if r.keep == 'a'])"
    ),
    "case": make_per_case_metric("case['level'] == 'a'"),
}
CASES = make_gold(*"abab", *"bbaa")
# Four are correct, c5 is invalid and three are missing.
HALF_ANSWERED = make_predictions(*"abab", None)


@pytest.fixture
def plugin(install):
    def install_plugin(kind, **keys):
        source, metric = kind
        declaration = {
            "name": "mine",
            "version": "1",
            "visible": ["text"],
            "answers": {"answer": {"gold": "level"}},
            "metrics": {"right": {}, "m": metric | keys},
        }
        return install("mine", source, json.dumps(declaration))

    return install_plugin


def filter_by_check(findings, check):
    return [finding for finding in findings if finding.check == check]


def run_conformance_test(name):
    conformance(name, CASES)().test_no_metric_gains_from_missing_predictions()


@pytest.mark.parametrize("kind", INFLATED_METRICS.values(), ids=INFLATED_METRICS)
class TestMetricSkipsUnanswered:
    def test_score_warns(self, plugin, kind, cli):
        name = plugin(kind)
        report = benchrun.score(name, CASES, HALF_ANSWERED)
        finding = get_finding(report.findings, "metrics.coverage")
        assert (report.value, report.metrics["m"].value, finding.severity) == (0.5, 1, "warning")
        assert finding.message.startswith("m leaves out 4 missing or invalid predictions")
        run = cli(
            f"score --plugin {name} --gold {write_file('g', CASES)} --predictions",
            write_file("p", HALF_ANSWERED),
        )
        assert "m leaves out 4" in run.out

    def test_fully_answered_run_has_no_findings(self, plugin, kind):
        assert benchrun.score(plugin(kind), CASES, make_predictions(*"abababab")).findings == []

    def test_skipped_predictions_are_counted_per_repeat(self, plugin, kind):
        predictions = make_predictions(*"ababbbaa", run=1) + make_predictions(*"ababbb", run=2)
        report = benchrun.score(plugin(kind), CASES, predictions, repeat_field="run")
        assert "leaves out 2 missing" in get_finding(report.findings, "metrics.coverage").message

    def test_cases_beyond_limit_are_not_counted(self, plugin, kind):
        report = benchrun.score(plugin(kind), CASES, make_predictions(*"abab"), limit=6)
        assert "leaves out 2 missing" in get_finding(report.findings, "metrics.coverage").message

    def test_conformance_suite_fails(self, plugin, kind):
        name = plugin(kind)
        with pytest.raises(pytest.fail.Exception, match=r"audit\.missing: .*m improves"):
            run_conformance_test(name)

    def test_answered_only_downgrades_warning_to_note(self, plugin, kind):
        name = plugin(kind, answered_only=True)
        report = benchrun.score(name, CASES, HALF_ANSWERED)
        assert get_finding(report.findings, "metrics.coverage").severity == "note"
        run_conformance_test(name)


def test_audit_fails_on_inflated_metric(plugin, cli):
    name = plugin(INFLATED_METRICS["statistic skips"])
    run = cli(f"audit --plugin {name} --gold {write_file('g.jsonl', CASES)} --trials 2")
    assert run.code == 1
    assert "error: audit.missing" in run.out
    assert "m improves from" in run.out


@pytest.mark.parametrize("kind", PARTIAL_METRICS.values(), ids=PARTIAL_METRICS)
def test_metric_for_subset_of_cases_is_not_reported(plugin, kind):
    name = plugin(kind)
    report = benchrun.score(name, CASES, HALF_ANSWERED)
    assert (report.metrics["m"].value, filter_by_check(report.findings, "metrics.coverage")) == (
        0.5,
        [],
    )
    run_conformance_test(name)


@pytest.mark.parametrize(
    ("metric_type", "value"),
    # Over a, a, b answered a, b, b, each class has one hit and one error.
    [("exact_match", 2 / 3), ("macro_f1", 2 / 3)],
)
def test_declared_metric_supports_answered_only(metric_type, value):
    metrics = {"all": ACCURACY, "m": ACCURACY | {"type": metric_type, "answered_only": True}}
    report = benchrun.score(
        declare_benchmark(metrics=metrics), make_gold(*"aabba"), make_predictions(*"abb", None)
    )
    assert (report.value, report.metrics["m"].value, report.metrics["m"].n) == (0.4, value, 3)
    assert get_finding(report.findings, "metrics.coverage").severity == "note"


@pytest.mark.parametrize("name", ["ccip", "cmesi", "medbench", "triagebench"])
@pytest.mark.parametrize(
    "part", [slice(None, None, 2), slice(1, None)], ids=["half", "all but one"]
)
def test_builtin_benchmarks_count_missing_predictions(name, part):
    example = benchrun.example(name, "example")
    predictions = [json.loads(line) for line in example.predictions.read_text("utf-8").splitlines()]
    # MedBench rejects an incomplete run unless the `unanswered` option is set.
    options = {"unanswered": "wrong"} if name == "medbench" else {}
    report = benchrun.score(
        name, example.gold, write_file("p.jsonl", predictions[part]), options=options
    )
    assert report.counts.missing + report.counts.invalid
    assert filter_by_check(report.findings, "metrics.coverage") == []
