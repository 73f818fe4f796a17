"""Simulates interval coverage and the false positive rate of the paired test.

python perf/calibration.py [TRIALS]

There are four models of within-group correlation. In three, a group's cases share one outcome with
probability 0, 0.5 or 0.9, and are otherwise independent. In the fourth, each group's rate is drawn
from a Beta distribution whose parameters sum to 10. Two runs share a group's outcomes with
probability 0 or 0.7. Each reported value is the worst of those eight settings.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from benchrun.datatypes.results import Estimate, Influence
from benchrun.stats.estimates import compute_mean_influence, estimate_mean
from benchrun.stats.methods import Pooled, estimate_with_influence
from benchrun.stats.paired import SIGNIFICANCE_LEVEL, run_paired_test

EQUAL = {"8 pairs": [2] * 8, "16 pairs": [2] * 16, "45 of 5": [5] * 45}
UNEQUAL = {
    "300, 100, 50 and 20 of 5": [300, 100, 50] + [5] * 20,
    "100 and 30 of 4": [100] + [4] * 30,
    "5 of 40 and 40 of 2": [40] * 5 + [2] * 40,
    "1, 2, 3 and so on to 12": list(range(1, 13)),
}
RATES = (0.5, 0.7, 0.95)
TRUE_DIFFERENCE = 0.1
BETA_RATES = None

Estimator = Callable[[np.ndarray, np.ndarray], tuple[Estimate, Influence]]


class Coverage(NamedTuple):
    score_coverage: float
    difference_coverage: float
    false_positive_rate: float


def estimate_as_mean(groups: np.ndarray, scores: np.ndarray) -> tuple[Estimate, Influence]:
    influence = compute_mean_influence(groups, scores, groups[-1] + 1)
    return estimate_mean(groups, scores, (0, 1)), influence


def estimate_as_pooled(groups: np.ndarray, scores: np.ndarray) -> tuple[Estimate, Influence]:
    """Estimate the same rate as a pooled metric, so that its true value is known."""
    counts = [[("cases", 1)], [("cases", 1), ("hits", 1)]]

    def compute_rate(totals: dict[str, float]) -> float | None:
        return totals.get("hits", 0) / totals["cases"] if totals else None

    method = Pooled(np.arange(len(scores)), scores.astype(int), counts, compute_rate, groups)
    return estimate_with_influence(method, (0, 1), groups[-1] + 1)


def simulate(
    sizes: Sequence[int], rate: float, trial_count: int, estimator: Estimator = estimate_as_mean
) -> Coverage:
    shares = [
        np.mean(
            list(_run_trials(sizes, rate, within_group, across_runs, trial_count, estimator)),
            axis=0,
        )
        for within_group, across_runs in product((0, 0.5, 0.9, BETA_RATES), (0, 0.7))
    ]
    score, equal, unequal, false_positives = np.transpose(shares)
    return Coverage(score.min(), min(equal.min(), unequal.min()), false_positives.max())


def _run_trials(
    sizes: Sequence[int],
    rate: float,
    within_group: float | None,
    across_runs: float,
    trial_count: int,
    estimator: Estimator,
) -> Iterator[tuple[bool, ...]]:
    rng = np.random.RandomState(0)
    groups = np.repeat(np.arange(len(sizes)), sizes)

    def draw_per_group() -> np.ndarray:
        return rng.random_sample((trial_count, len(sizes)))[:, groups]

    def draw_outcomes() -> np.ndarray:
        difficulty = rng.random_sample((trial_count, len(groups)))
        if within_group is not BETA_RATES:
            return np.where(draw_per_group() < within_group, draw_per_group(), difficulty) < rate
        return (
            difficulty < rng.beta(10 * rate, 10 - 10 * rate, (trial_count, len(sizes)))[:, groups]
        )

    outcomes_a = draw_outcomes()
    outcomes_b = np.where(draw_per_group() < across_runs, outcomes_a, draw_outcomes())
    # The weaker model fails a share of run B's correct cases, with the same group correlation.
    uniform = np.where(
        draw_per_group() < (within_group or 0),
        draw_per_group(),
        rng.random_sample(outcomes_a.shape),
    )
    weaker = outcomes_b & (uniform >= TRUE_DIFFERENCE / rate)
    for runs in zip(outcomes_a, outcomes_b, weaker, strict=True):
        (estimate_a, influence_a), *other_estimates = (
            estimator(groups, run.astype(float)) for run in runs
        )
        equal, unequal = (
            run_paired_test(estimate_a.value - estimate_b.value, influence_a, influence_b, (0, 1))
            for estimate_b, influence_b in other_estimates
        )
        yield (
            _contains(estimate_a.ci95, rate),
            _contains(equal.ci95, 0),
            _contains(unequal.ci95, TRUE_DIFFERENCE),
            equal.p_value < SIGNIFICANCE_LEVEL,
        )


def _contains(ci95: tuple[float, float] | None, truth: float) -> bool:
    return ci95 is not None and ci95[0] <= truth <= ci95[1]


def main(trial_count: int) -> None:
    print("| Groups | Metric | Score covered | Difference covered | False alarms |")
    print("|---|---|---|---|---|")
    for name, sizes in (EQUAL | UNEQUAL).items():
        _print_row(name, "mean", [simulate(sizes, rate, trial_count) for rate in RATES])
    for name, sizes in UNEQUAL.items():  # a bootstrap in every trial is slow
        _print_row(name, "pooled", [simulate(sizes, 0.7, trial_count // 8, estimate_as_pooled)])


def _print_row(design: str, metric: str, results: list[Coverage]) -> None:
    score, difference, false_positives = np.transpose(results)
    cells = f"{score.min():.1%} | {difference.min():.1%} | {false_positives.max():.1%}"
    print(f"| {design} | {metric} | {cells} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4000)
