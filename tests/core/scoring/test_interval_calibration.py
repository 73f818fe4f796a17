"""Coverage, width and agreement of intervals and tests, against SciPy and by simulation."""

import runpy
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import benchrun
from benchrun.stats.estimates import compute_mean_influence, estimate_mean
from benchrun.stats.paired import run_paired_test
from benchrun.stats.sign_flip import compute_sign_flip_p_value
from helpers import (
    ACCURACY,
    ROOT,
    declare_benchmark,
    declare_metric,
    make_gold,
    make_predictions,
    write_file,
)

CALIBRATION = runpy.run_path(str(ROOT / "perf/metric_intervals.py"))
METRIC_TYPES = {metric_type.name: metric_type for metric_type in CALIBRATION["list_metric_types"]()}

STATISTIC_PLUGIN = """
import benchrun

def compute_recall(totals):
    return totals.get("found", 0) / totals["required"] if "required" in totals else None

@benchrun.hookimpl
def benchrun_aggregate(results):
    counts = []
    for result in results:
        is_required = result.id in ("c1", "c2", "c3")
        is_found = is_required and result.metrics["accuracy"] == 1
        counts.append((result, {"cases": 1, "required": int(is_required), "found": int(is_found)}))
    return {"recall": benchrun.Statistic(counts, compute_recall)}
"""


def compute_wilson(hit_count, case_count):
    return stats.binomtest(hit_count, case_count).proportion_ci(method="wilson")


def assert_near_wilson(ci95, hit_count, case_count):
    low, high = compute_wilson(hit_count, case_count)
    assert ci95[0] <= low + 0.005
    assert ci95[1] >= high - 0.005
    assert ci95[1] - ci95[0] <= 1.25 * (high - low)


def compare_values(first, second, bounds):
    groups = np.arange(len(first))
    influences = [compute_mean_influence(groups, run, len(groups)) for run in (first, second)]
    return run_paired_test(first.mean() - second.mean(), *influences, bounds)


@pytest.mark.parametrize("case_count", [2, 3, 4, 5, 8, 10, 13, 20, 50])
def test_rate_has_exact_coverage_and_width_near_wilson(case_count):
    cases, hit_counts = np.arange(case_count), np.arange(case_count + 1)
    intervals = [estimate_mean(cases, 1.0 * (cases < hits), (0, 1)).ci95 for hits in hit_counts]
    for hits, ci95 in enumerate(intervals):
        assert_near_wilson(ci95, hits, case_count)
    rates, (low, high) = np.linspace(0.002, 0.998, 499)[:, None], np.transpose(intervals)
    probabilities = stats.binom.pmf(hit_counts, case_count, rates)
    assert (probabilities * ((low <= rates) & (rates <= high))).sum(axis=1).min() >= 0.93


def test_two_of_two_is_near_wilson():
    report = benchrun.score(declare_benchmark(), make_gold(*"ab"), make_predictions(*"ab"))
    assert_near_wilson(report.metrics["accuracy"].ci95, 2, 2)


@pytest.mark.parametrize("metric_type", ["exact_match", "balanced_accuracy"])
def test_errors_in_separate_groups_count_as_independent(metric_type):
    metrics = {"m": ACCURACY | {"type": metric_type}}
    truth = list("ab" * 600)
    answers = list(truth)
    for index in range(0, 225, 25):
        answers[index] = truth[index + 1]
    cases = make_gold(*truth, site=[index // 25 for index in range(1200)])
    benchmark = declare_benchmark(group="site", metrics=metrics)
    report = benchrun.score(benchmark, cases, make_predictions(*answers))
    assert report.metrics["m"].ci95 == pytest.approx((0.98, 0.996), abs=0.004)


@pytest.mark.parametrize(
    ("hit_count", "positive_count"), [(3, 3), (0, 3), (2, 3), (9, 10), (5, 10), (297, 297)]
)
def test_recall_rests_on_positives(hit_count, positive_count):
    cases = make_gold(*"p" * positive_count, *"n" * (300 - positive_count))
    predictions = make_predictions(*"p" * hit_count, *"n" * (300 - hit_count))
    report = benchrun.score(declare_metric("recall", positive="p"), cases, predictions)
    assert_near_wilson(report.metrics["m"].ci95, hit_count, positive_count)


# Each value is the metric's if the rare class has Wilson's lower limit of 0.44 as its hit rate.
@pytest.mark.parametrize(
    ("metric_type", "expected"),
    [
        ("recall", 0.44),
        ("precision", 0.44),
        ("auroc", 0.44),
        ("f1", 0.61),
        ("kappa", 0.61),
        ("mcc", 0.66),
        ("balanced_accuracy", 0.72),
        ("macro_f1", 0.8),
    ],
)
def test_perfect_score_on_rare_class_has_wide_interval(metric_type, expected):
    truth = [1] * 3 + [0] * 997
    keys = {"positive": 1} if metric_type in ("recall", "precision", "f1") else {}
    benchmark = declare_metric(metric_type, **keys)
    report = benchrun.score(benchmark, make_gold(*truth), make_predictions(*truth))
    low, high = report.metrics["m"].ci95
    assert high == 1
    assert 0.25 < low < expected + 0.01


def test_repeats_do_not_narrow_interval_of_rare_class():
    truth = "ppp" + "n" * 97
    metrics = {"m": ACCURACY | {"type": "recall", "positive": "p"}}
    predictions = [row for run in range(5) for row in make_predictions(*truth, run=run)]
    benchmark = declare_benchmark(repeat="run", metrics=metrics)
    assert_near_wilson(
        benchrun.score(benchmark, make_gold(*truth), predictions).metrics["m"].ci95, 3, 3
    )


def test_plugin_statistic_rests_on_informative_cases():
    metrics = {"accuracy": ACCURACY, "recall": {"over": "set", "description": "Recall."}}
    declare_benchmark(metrics=metrics)
    plugin = write_file("plugin.py", STATISTIC_PLUGIN)
    report = benchrun.score(plugin, make_gold(*"a" * 300), make_predictions(*"a" * 300))
    assert_near_wilson(report.metrics["recall"].ci95, 3, 3)


def test_tie_on_rare_class_leaves_difference_uncertain():
    truth, benchmark = "ppp" + "n" * 297, declare_metric("recall", positive="p")
    report = benchrun.score(benchmark, make_gold(*truth), make_predictions(*truth))
    # A recall of 0.5 gives 3 of 3 in one draw of eight.
    assert benchrun.compare(report, report).pairs[0].ci95[1] > 0.5


def test_difference_of_grades_is_near_paired_t():
    second = 3.0 + np.arange(30) % 6
    first = second + (np.arange(30) < 10)
    test = compare_values(first, second, (1, 10))
    assert test.p_value == pytest.approx(2 / 2**10)
    assert test.ci95 == pytest.approx(
        stats.ttest_rel(first, second).confidence_interval(), abs=0.02
    )


def test_interval_excludes_zero_exactly_if_test_rejects():
    rng, rejection_count = np.random.RandomState(0), 0
    for _ in range(300):
        size, top = rng.choice([3, 6, 8, 12, 30, 200]), rng.choice([1, 4, 100])
        second = rng.randint(0, top + 1, size).astype(float)
        changes = rng.choice([-1, 1, 2], size) * (rng.random_sample(size) < rng.random_sample())
        runs = rng.permutation([np.clip(second + changes, 0, top), second])
        test = compare_values(*runs, (0, top))
        assert (test.p_value < 0.05) == (not test.ci95[0] <= 0 <= test.ci95[1])
        rejection_count += test.p_value < 0.05
        if size >= 30 and np.count_nonzero(runs[0] - runs[1]) >= 8:
            low, high = stats.ttest_rel(*runs).confidence_interval()
            assert test.ci95[1] - test.ci95[0] <= 1.25 * (high - low)
    assert 30 < rejection_count < 270


@pytest.mark.parametrize("positive_count", [760, 780, 830, 900, 1200, 1490])
def test_p_value_has_no_floor(positive_count):
    parts = [1] * positive_count + [-1] * (1500 - positive_count)
    expected = max(stats.binomtest(positive_count, 1500).pvalue, 2.3e-308)
    assert compute_sign_flip_p_value(parts) == pytest.approx(expected, rel=0.1, abs=0)


def test_few_large_groups_can_survive_adjustment():
    second = np.linspace(0.2, 0.3, 10)
    first = second + np.linspace(0.45, 0.55, 10)
    p_value = compare_values(first, second, (0, 1)).p_value
    assert p_value == pytest.approx(stats.ttest_rel(first, second).pvalue, abs=1e-13)


@pytest.mark.slow
def test_many_runs_are_separated():
    rng, benchmark, cases = np.random.RandomState(0), declare_benchmark(), make_gold(*"a" * 3000)
    reports = []
    for accuracy in np.linspace(0.25, 0.75, 46):
        answers = np.where(rng.random_sample(3000) < accuracy, "a", "b").tolist()
        reports.append(benchrun.score(benchmark, cases, make_predictions(*answers)))
    # Runs are 0.011 apart, and an adjusted test resolves about 0.045.
    assert 2 <= benchrun.table(*reports).render("markdown").count("**") // 2 <= 7
    with pytest.raises(benchrun.GateError) as raised:
        benchrun.compare(*reports, fail_on_regression=True)
    assert any("is worse than" in finding.message for finding in raised.value.findings)


def test_similar_partial_scores_allow_for_unobserved_failure():
    # If 1 case in 60 scores 0, then 43% of samples of 50 have no such case.
    scores = np.linspace(0.89, 0.91, 50)
    low, high = estimate_mean(np.arange(50), scores, (0, 1)).ci95
    assert 0.87 < low < 0.9 * 59 / 60
    assert high < 0.91


def score_numbers(metric_type, truth, answers):
    cases, predictions = make_gold(*truth.tolist()), make_predictions(*answers.tolist())
    return benchrun.score(declare_metric(metric_type), cases, predictions).metrics["m"].ci95


@pytest.mark.parametrize("metric_type", ["rmse", "pearson"])
def test_interval_allows_for_unobserved_large_errors(metric_type):
    # 3% of the errors are 4 times as large. 22% of samples of 50, like this one, have none.
    truth = np.arange(50.0) % 10
    errors = np.repeat([-1, -0.5, 0, 0.5, 1], 10)
    error_variance = errors.var() * (0.97 + 0.03 * 16)
    true_values = {
        "rmse": error_variance**0.5,
        "pearson": (truth.var() / (truth.var() + error_variance)) ** 0.5,
    }
    low, high = score_numbers(metric_type, truth, truth + errors)
    assert low < true_values[metric_type] < high


def test_large_sample_is_near_normal_theory():
    rng, case_count = np.random.RandomState(0), 1000
    truth, errors = rng.normal(size=(2, case_count))
    chi_square_limits = stats.chi2.ppf([0.975, 0.025], case_count)
    expected_intervals = {
        "rmse": np.sqrt((errors**2).sum() / chi_square_limits),
        "pearson": stats.pearsonr(truth, truth + errors).confidence_interval(),
    }
    for metric_type, expected in expected_intervals.items():
        ci95 = score_numbers(metric_type, truth, truth + errors)
        assert np.ptp(ci95) == pytest.approx(np.ptp(expected), rel=0.25)


@pytest.mark.parametrize("sign", [1, -1])
def test_correlation_of_three_cases_includes_zero(sign):
    low, high = score_numbers("pearson", np.array([1, 2, 3]), sign * np.array([1, 2, 3.1]))
    assert low < 0 < high


@pytest.mark.parametrize(("scale", "bounds"), [("log", (0, 1)), ("logit", (0, None))])
def test_interval_scale_must_match_range(scale, bounds):
    with pytest.raises(ValueError, match=f"interval_scale.*{scale}"):
        replace(METRIC_TYPES["rmse"], interval_scale=scale, range=bounds)


@pytest.mark.parametrize("case_count", [10, 30, 300])
@pytest.mark.parametrize("max_score", [1, 9])
def test_difference_is_at_most_quarter_wider_than_paired_t(max_score, case_count):
    script = runpy.run_path(str(ROOT / "perf/interval_width.py"))
    ratios, differing_counts = script["measure_width_ratios"](max_score, case_count, 3)
    assert ratios[differing_counts >= 5].max() <= 1.25


@pytest.mark.parametrize("name", ["exact_match", "f1", "over_slice", "numeric_match", "majority"])
def test_quick_calibration_on_rare_class(name):
    result = CALIBRATION["simulate"](METRIC_TYPES[name], CALIBRATION["DESIGNS"]["rare class"], 15)
    assert_calibrated(result, 15)


@pytest.mark.slow
@pytest.mark.parametrize("name", METRIC_TYPES)
def test_every_metric_type_is_calibrated(name):
    draw_count = 200 if METRIC_TYPES[name].score else 40
    for design in CALIBRATION["DESIGNS"].values():
        assert_calibrated(
            CALIBRATION["simulate"](METRIC_TYPES[name], design, draw_count), draw_count
        )


def assert_calibrated(result, draw_count):
    """Assert 93% coverage and 6% false alarms, within the sampling error of `draw_count` draws."""
    tolerance = 2 * (0.06 * 0.94 / draw_count) ** 0.5
    assert min(result.score_coverage, result.difference_coverage) >= 0.93 - tolerance
    assert result.false_alarm_rate <= 0.06 + tolerance
    assert result.contradiction_count == 0
