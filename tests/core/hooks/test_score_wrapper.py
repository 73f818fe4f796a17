"""A benchmark's wrapper of `benchrun_score` sees the declared metrics, and cannot change them."""

import pytest

import benchrun
from helpers import ACCURACY, declare_benchmark, make_gold, make_predictions, write_file

WRAPPER = """
import benchrun

@benchrun.hookimpl(wrapper=True)
def benchrun_score(case):
    score = yield
    {statement}
"""
WEIGHTED = 'score.metrics["accuracy"] * (1 if case["level"] == "high" else 0.5)'


def score_with_plugin(source):
    declare_benchmark(metrics={"accuracy": ACCURACY, "weighted": {}})
    cases = make_gold("high", "low", "low", "high")
    return benchrun.score(
        write_file("hooks.py", source), cases, make_predictions("high", "low", "high")
    )


@pytest.mark.parametrize("base_metrics", ["{}", "score.metrics"])
def test_wrapper_derives_metric_from_declared_values(base_metrics):
    statement = f'return benchrun.Score({base_metrics} | {{"weighted": {WEIGHTED}}})'
    report = score_with_plugin(WRAPPER.format(statement=statement))
    assert [case.metrics["accuracy"] for case in report.cases] == [1, 1, 0, 0]
    assert [case.metrics["weighted"] for case in report.cases] == [1, 0.5, 0, 0]


@pytest.mark.parametrize(
    "statement",
    [
        'return benchrun.Score({"accuracy": 1, "weighted": 0})',
        "score.metrics.update(accuracy=1, weighted=0); return score",
    ],
)
def test_wrapper_cannot_change_declared_value(statement):
    with pytest.raises(benchrun.PluginError, match=r"benchrun_score.*accuracy from 0\.0 to 1"):
        score_with_plugin(WRAPPER.format(statement=statement))


def test_wrapper_receives_score_of_plain_implementation():
    statement = "return benchrun.Score({name: value / 2 for name, value in score.metrics.items()})"
    plain_implementation = """
@benchrun.hookimpl(specname="benchrun_score")
def benchrun_score_plain():
    return benchrun.Score({"weighted": 1})
"""
    report = score_with_plugin(WRAPPER.format(statement=statement) + plain_implementation)
    assert [case.metrics["weighted"] for case in report.cases] == [0.5, 0.5, 0.5, 0]
