"""Errors and intervals for unequal group sizes, checked against a brute-force jackknife."""

import runpy

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

import benchrun
from helpers import (
    ACCURACY,
    MACRO_F1,
    ROOT,
    declare_benchmark,
    make_gold,
    make_predictions,
    mark_slow,
)

SIZES = [30, 10, 5, 2, 2, 2, 2, 2]  # 55² / 1,045 = 2.9 effective groups
GROUPS = np.repeat(np.arange(len(SIZES)), SIZES)
TRUTH = np.resize(["a", "b"], len(GROUPS))


def simulate_answers(seed, rates):
    is_correct = np.random.RandomState(seed).random_sample(len(GROUPS)) < np.array(rates)[GROUPS]
    return np.where(is_correct, TRUTH, np.where(TRUTH == "a", "b", "a"))


FIRST = simulate_answers(0, [0.95, 0.4, 0.5, 0.5, 0.5, 0.9, 0.5, 0.5])
SECOND = simulate_answers(1, [0.4, 0.8, 0.5, 0.5, 0.9, 0.5, 0.5, 0.5])


def score_answers(answers):
    metrics = {"accuracy": ACCURACY, "f1": MACRO_F1}
    metrics["sites"] = {"of": "accuracy", "over": "slice", "slice": "site"}
    benchmark = declare_benchmark(group="patient", slices=["site"], metrics=metrics)
    cases = make_gold(*TRUTH.tolist(), patient=GROUPS.tolist(), site=["only"] * len(GROUPS))
    return benchrun.score(benchmark, cases, make_predictions(*answers.tolist()))


def compute_jackknife_stderr(statistic, *, center_on_mean=False):
    leave_one_out = np.array([statistic(group != GROUPS) for group in range(len(SIZES))])
    center = leave_one_out.mean() if center_on_mean else statistic(GROUPS >= 0)
    return np.sqrt(7 / 8 * np.sum((leave_one_out - center) ** 2))


def test_overall_slice_and_stratified_stderr_match_jackknife():
    report = score_answers(FIRST)
    expected = compute_jackknife_stderr(lambda mask: np.mean((FIRST == TRUTH)[mask]))
    in_slice = report.slices["site"]["only"].metrics["accuracy"]
    errors = [report.metrics["accuracy"].stderr, in_slice.stderr, report.metrics["sites"].stderr]
    assert errors == pytest.approx([expected] * 3)


def test_difference_uses_jackknife_stderr_and_effective_degrees_of_freedom():
    differences = (FIRST == TRUTH).astype(int) - (SECOND == TRUTH)
    pair = benchrun.compare(score_answers(FIRST), score_answers(SECOND)).pairs[0]
    assert pair.stderr == pytest.approx(
        compute_jackknife_stderr(lambda mask: differences[mask].mean())
    )
    half_width = stats.t.ppf(0.975, 2) * pair.stderr
    assert pair.ci95[0] <= max(-1, pair.difference - half_width)


def test_pooled_stderr_is_at_least_jackknife_stderr():
    def compute_f1(answers, mask):
        return f1_score(TRUTH[mask], answers[mask], average="macro")

    first = score_answers(FIRST)
    second = score_answers(SECOND)
    expected = compute_jackknife_stderr(lambda mask: compute_f1(FIRST, mask), center_on_mean=True)
    assert first.metrics["f1"].stderr == pytest.approx(expected)
    expected = compute_jackknife_stderr(
        lambda mask: compute_f1(FIRST, mask) - compute_f1(SECOND, mask), center_on_mean=True
    )
    approx_expected = pytest.approx(
        expected, rel=0.01
    )  # groups on which the runs agree are excluded
    assert benchrun.compare(first, second, metric="f1").pairs[0].stderr == approx_expected


def test_pooled_interval_widens_for_large_all_correct_groups():
    groups = np.repeat(np.arange(45), [40] * 5 + [2] * 40)
    correct = ((groups < 5) | (groups % 10 < 7)).astype(float)  # 0.7 of the small groups
    estimate, _ = runpy.run_path(str(ROOT / "perf/calibration.py"))["estimate_as_pooled"](
        groups, correct
    )
    assert estimate.ci95[0] < 0.7  # 0.7 ** 5 is about 1/6


def test_equal_groups_in_unequal_blocks_get_no_size_correction():
    both = {"of": "accuracy", "over": "pair", "combine": "all"}
    benchmark = declare_benchmark(pair="twin", metrics={"accuracy": ACCURACY, "both": both})
    cases = make_gold(*"a" * 500, twin=[f"{n // 2:03}" for n in range(500)])
    runs = [
        benchrun.score(benchmark, cases, make_predictions(*"x" * n, *"a" * (500 - n)))
        for n in (0, 20)
    ]
    # The first 50 of the 200 blocks hold two pairs. The mean gap is 10 / 250, in blocks 1 to 10.
    residuals = [1 - 0.08] * 10 + [-0.08] * 40 + [-0.04] * 150
    expected = np.sqrt(200 / 199 * np.sum(np.square(residuals))) / 250
    assert benchrun.compare(*runs, metric="both").pairs[0].stderr == pytest.approx(expected)


def test_interval_includes_zero_with_two_groups():
    benchmark = declare_benchmark(group="patient")
    cases = make_gold(*"a" * 200, patient=[1, 2] * 100)
    runs = [
        benchrun.score(benchmark, cases, make_predictions(*"x" * n, *"a" * (200 - n)))
        for n in (0, 101)
    ]
    pair = benchrun.compare(*runs).pairs[0]
    assert (pair.difference, pair.p_value, pair.ci95[0]) == (0.505, 0.5, 0)


@pytest.mark.parametrize(
    ("sizes", "rate", "trial_count"),
    [
        ([2] * 8, 0.5, 200),
        ([2] * 16, 0.95, 200),
        ([100] + [4] * 30, 0.95, 200),
        mark_slow([5] * 45, 0.5, 4000),
        mark_slow([300, 100, 50] + [5] * 20, 0.7, 4000),
    ],
    ids=["8 pairs", "16 pairs", "one large group", "45 of 5", "three large groups"],
)
@pytest.mark.slow
def test_simulated_coverage_and_false_positive_rate_are_nominal(sizes, rate, trial_count):
    coverage = runpy.run_path(str(ROOT / "perf/calibration.py"))["simulate"](
        sizes, rate, trial_count
    )
    assert min(coverage.score_coverage, coverage.difference_coverage) >= 0.92
    assert coverage.false_positive_rate <= 0.06
