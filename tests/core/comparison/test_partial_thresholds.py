"""Thresholds on a random sample, and on a benchmark that excludes cases."""

import pytest

import benchrun
from helpers import (
    ACCURACY,
    declare_benchmark,
    get_finding,
    make_gold,
    make_predictions,
    write_file,
)

GOLD = make_gold(*"ab" * 50)


def score_sample(answers, **thresholds):
    plugin = declare_benchmark(metrics={"m": ACCURACY})
    return benchrun.score(plugin, GOLD, make_predictions(*answers), sample=20, **thresholds)


@pytest.mark.parametrize(
    ("side", "answers", "passing", "failing"),
    # Wilson's interval is 0.839 to 1 for 20 of 20, and 0 to 0.161 for 0 of 20.
    [("under", "ab" * 50, 0.75, 0.9), ("over", "ba" * 50, 0.25, 0.1)],
    ids=["under", "over"],
)
def test_threshold_on_sample_applies_to_interval(side, answers, passing, failing):
    report = score_sample(answers, **{f"fail_{side}": {"m": passing}})
    assert "20 of 100" in report.render("csv")
    with pytest.raises(benchrun.GateError) as error:
        score_sample(answers, **{f"fail_{side}": {"m": failing}})
    assert "95% interval" in get_finding(error.value.findings, f"gate.fail_{side}").message


def score_with_exclusion(condition, predictions, **arguments):
    write_file(
        "quiz/benchmark.yaml",
        "name: quiz\nversion: '1'\nanswers: {answer: {gold: level}}\nmetrics: {m: {}}\n",
    )
    source = f"""
import benchrun

@benchrun.hookimpl
def benchrun_score(case, prediction):
    if {condition}:
        return benchrun.Score({{}}, excluded="out of scope")
    return benchrun.Score({{"m": float(prediction.get("answer") == case["level"])}})
"""
    plugin = write_file("quiz/plugin.py", source)
    return benchrun.score(plugin, GOLD, predictions, fail_under={"m": 0.6}, **arguments)


@pytest.mark.parametrize("arguments", [{}, {"sample": 60}])
def test_threshold_passes_with_cases_excluded_for_every_model(arguments):
    predictions = make_predictions(*"a" * 100)
    report = score_with_exclusion('case["level"] == "b"', predictions, **arguments)
    assert report.value == 1
    assert [limit.kind for limit in report.limits] == ["partial"]


@pytest.mark.parametrize(
    "condition", ['prediction.get("answer") != case["level"]', 'not prediction.get("sure")']
)
def test_threshold_fails_with_cases_excluded_by_prediction(condition):
    predictions = make_predictions(*"a" * 100)
    for prediction in predictions[::2]:
        prediction["sure"] = True
    with pytest.raises(benchrun.GateError) as error:
        score_with_exclusion(condition, predictions)
    assert "50 of 100" in get_finding(error.value.findings, "gate.fail_under").message
