"""Tests of standard errors, intervals, slices, and metrics over pairs and groups."""

from math import sqrt

import pytest
from scipy import stats

import benchrun
from benchrun.stats.intervals import Support, compute_interval, compute_t_quantile
from helpers import ACCURACY, MACRO_F1, declare_benchmark, make_gold, make_predictions


def compute_wilson_low(rate, size, t):
    half_width = t * sqrt(rate * (1 - rate) / size + t**2 / (4 * size**2))
    return (rate + t**2 / (2 * size) - half_width) / (1 + t**2 / size)


def test_clustered_stderr_matches_hand_calculation():
    # Groups (1, 1), (1, 0), (0, 0): the sums of x - 0.5 are 1, 0, -1.
    cases = make_gold(*"aaaaaa", patient=[1, 1, 2, 2, 3, 3])
    metric = benchrun.score(
        declare_benchmark(group="patient"), cases, make_predictions(*"aaabbb")
    ).metrics["accuracy"]
    assert (metric.n, metric.groups) == (6, 3)
    assert metric.stderr == pytest.approx(sqrt(3 / 2 * 2) / 6)
    # The effective size is 0.25 / (1/12) = 3. The continuity correction is sqrt(0.5) / 2 cases.
    low = compute_wilson_low(0.5 - sqrt(0.5) / 6, 3, stats.t.ppf(0.975, 18))
    assert metric.ci95 == pytest.approx((low, 1 - low))


def test_ungrouped_stderr_matches_scipy_sem():
    metric = benchrun.score(
        declare_benchmark(), make_gold(*"aaaaa"), make_predictions(*"aaabb")
    ).metrics["accuracy"]
    assert metric.stderr == pytest.approx(stats.sem([1, 1, 1, 0, 0]))


def test_case_mean_and_group_mean_have_separate_stderr():
    cases = make_gold(*"a" * 104, site=["small"] * 4 + ["large"] * 100)
    predictions = make_predictions(*"aabb", *"a" * 90, *"b" * 10)
    metrics = benchrun.score(declare_benchmark(group="site"), cases, predictions).metrics
    pooled = metrics["accuracy"]
    equal = metrics["accuracy_by_group"]
    assert (round(pooled.value, 3), pooled.over) == (0.885, "case")
    # Without one site, the accuracy is that of the other.
    squares = (0.9 - 92 / 104) ** 2 + (0.5 - 92 / 104) ** 2
    assert pooled.stderr == pytest.approx((squares / 2) ** 0.5)
    assert (equal.value, equal.stderr, equal.over) == (0.7, pytest.approx(0.2), "group")


def test_perfect_score_has_confidence_interval():
    benchmark = declare_benchmark(metrics={"accuracy": ACCURACY, "f1": MACRO_F1})
    report = benchrun.score(benchmark, make_gold(*"abababab"), make_predictions(*"abababab"))
    for name, degrees_of_freedom in (("accuracy", 48), ("f1", 7)):
        metric = report.metrics[name]
        low = 8 / (8 + stats.t.ppf(0.975, degrees_of_freedom) ** 2)
        assert (metric.stderr, metric.ci95) == (0, (pytest.approx(low), 1))


def test_single_group_has_no_stderr():
    report = benchrun.score(
        declare_benchmark(group="site"), make_gold(*"ab", site=[1, 1]), make_predictions(*"aa")
    )
    metric = report.metrics["accuracy"]
    assert (metric.value, metric.stderr, metric.ci95) == (0.5, None, None)
    assert "one group" in metric.reason


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 3, 7, 44, 1000, 1001, 10**6])
def test_t_quantile_matches_scipy(degrees_of_freedom):
    assert compute_t_quantile(degrees_of_freedom) == pytest.approx(
        stats.t.ppf(0.975, degrees_of_freedom), abs=1e-8
    )


def test_wilson_interval_matches_scipy():
    wilson = stats.binomtest(3000, 4000).proportion_ci(method="wilson")
    stderr = sqrt(0.75 * 0.25 / 4000)
    support = Support(10**9)
    # The continuity correction is at most half a case.
    assert compute_interval(0.75, stderr, (0, 1), support) == pytest.approx(wilson, abs=0.5 / 4000)
    assert compute_interval(5, 20 * stderr, (-10, 10), support) == pytest.approx(
        [20 * p - 10 for p in wilson], abs=10 / 4000
    )
    support = Support(3, max_effect=0.5)
    assert compute_interval(1, 1, (0, None), support) == pytest.approx((0, 1 + 2 * 4.302653))
    assert compute_interval(1, 0, (0, None), support) is None


def test_bootstrap_resamples_groups():
    # Balanced classes with symmetric errors make macro-F1 equal to accuracy in every sample.
    cases = make_gold(*"ab" * 100, site=[n // 10 for n in range(200)])
    benchmark = declare_benchmark(group="site", metrics={"accuracy": ACCURACY, "f1": MACRO_F1})
    predictions = make_predictions(*"ab" * 70, *"ba" * 30)
    metric = benchrun.score(benchmark, cases, predictions).metrics["f1"]
    assert metric.value == pytest.approx(0.7)
    assert metric.stderr == pytest.approx(sqrt(0.7 * 0.3 / 19), rel=0.06)


def test_slices_normalize_numbers_and_expand_lists():
    cases = make_gold(*"aaaa", ward=[10, 2.0, 2, None], tags=[["x", "y", "x"], ["y"], [], ["x"]])
    slices = benchrun.score(
        declare_benchmark(slices=["ward", "tags"]), cases, make_predictions(*"abab")
    ).slices
    values = {
        name: [
            (value, result.n, result.metrics["accuracy"].value) for value, result in results.items()
        ]
        for name, results in slices.items()
    }
    assert values == {
        "ward": [("2", 2, 0.5), ("10", 1, 1), ("(none)", 1, 0)],
        "tags": [("(none)", 1, 1), ("x", 2, 0.5), ("y", 2, 0.5)],
    }


def test_pairs_are_combined_within_each_repeat():
    both = {"of": "accuracy", "over": "pair", "combine": "all"}
    benchmark = declare_benchmark(
        pair="pair", repeat="run", metrics={"accuracy": ACCURACY, "both": both}
    )
    cases = make_gold(*"aaaa", pair=[1, 1, 2, 2])
    predictions = make_predictions(*"abaa", run=1) + make_predictions(*"baab", run=2)
    metric = benchrun.score(benchmark, cases, predictions).metrics["both"]
    assert (metric.value, metric.n) == (0.25, 2)
    assert benchrun.score(benchmark, cases, predictions, repeats=4).metrics["both"].value == 0.125
