"""The corrected mean: hand calculations, coverage, and the false positive rate of its test."""

import gzip
import json

import numpy as np
import pytest

from benchrun.stats.estimates import estimate_mean, rank_names
from benchrun.stats.prediction_powered import estimate_corrected_mean, run_corrected_test

RATE = (0, 1)
SCORES = [1, 1, 1, 0, 1, 1, 0, 0, 1, 0]
LABELS = [1, 1, 0, 0, *[None] * 6]


def estimate(scores, labels, groups=None, bounds=RATE):
    groups = np.arange(len(scores)) if groups is None else groups
    scores = np.array(scores, dtype=float)
    labels = np.array(labels, dtype=float)
    return estimate_corrected_mean(groups, scores, labels, np.ones(len(scores), bool), bounds)


def simulate_run(generator, accuracy, sensitivity, specificity, labelled=slice(30)):
    truth = generator.random(300) < accuracy
    is_right = generator.random(300) < np.where(truth, sensitivity, specificity)
    labels = np.full(300, np.nan)
    labels[labelled] = truth[labelled]
    return estimate(truth == is_right, labels)


def test_estimate_matches_hand_calculation():
    # cov = 1/8 and var = 4/15, so weight = (1/8) / (5/3 * 4/15) = 9/32.
    weight = 9 / 32
    result = estimate(SCORES, LABELS)
    assert result.value == pytest.approx(weight * 0.5 + 0.5 - weight * 0.75)
    residual_variance = np.var([1 - weight, 1 - weight, -weight, 0], ddof=1)
    assert result.stderr**2 == pytest.approx(weight**2 * 0.25 / 6 + residual_variance / 4)


def test_copies_within_group_do_not_narrow_interval():
    single = estimate(SCORES, LABELS)
    copied = estimate(np.repeat(SCORES, 5), np.repeat(LABELS, 5), np.repeat(np.arange(10), 5))
    assert copied.stderr == pytest.approx(single.stderr, rel=0.02)


@pytest.mark.parametrize("scores", [[1] * 10, [0, 0, 1, 1, 1, 1, 1, 1, 1, 0]])
def test_constant_or_inverted_judge_gives_mean_label(scores):
    assert estimate(scores, LABELS).value == 0.5


def test_open_range_uses_t_interval():
    result = estimate([7, 7, 7, 7], [1, 2, 3, None], bounds=(None, None))
    margin = 4.302653 / 3**0.5
    assert result.ci95 == pytest.approx((2 - margin, 2 + margin))


@pytest.mark.parametrize("judge", [(0.95, 0.95), (0.99, 0.5), (0.8, 0.8)])
def test_coverage_with_30_labels_at_high_accuracy(judge):
    generator = np.random.default_rng(0)
    intervals = [simulate_run(generator, 0.95, *judge).ci95 for _ in range(300)]
    assert np.mean([low <= 0.95 <= high for low, high in intervals]) >= 0.93


@pytest.mark.parametrize("labelled", [slice(30), slice(100, 250)])
def test_difference_in_judge_bias_is_not_significant(labelled):
    generator = np.random.default_rng(0)
    p_values = [
        run_corrected_test(
            simulate_run(generator, 0.6, 0.9, 0.9),
            simulate_run(generator, 0.6, 0.99, 0.4, labelled),
            RATE,
        ).p_value
        for _ in range(300)
    ]
    assert np.mean(np.less(p_values, 0.05)) <= 0.06


def test_healthbench_interval_covers_physicians(reference_data):
    with gzip.open(reference_data / "healthbench-judges/gpt-4o-mini.jsonl.gz") as lines:
        rows = [row for row in map(json.loads, lines) if row["parse_ok"]]
    groups = rank_names([row["prompt_id"] for row in rows])
    scores, truth = np.array([[row["judge_binary"], row["physician_oracle"]] for row in rows]).T
    assert truth.mean() == pytest.approx(0.671, abs=5e-4)
    assert estimate_mean(groups, scores, RATE).ci95[0] > truth.mean()
    generator = np.random.default_rng(0)
    covered_count = 0
    for _ in range(300):
        is_sampled = np.isin(groups, generator.choice(groups.max() + 1, 100, replace=False))
        low, high = estimate(scores, np.where(is_sampled, truth, np.nan), groups).ci95
        covered_count += low <= truth.mean() <= high
    assert covered_count >= 0.93 * 300
