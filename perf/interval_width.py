"""Compares the width of a difference's interval with that of SciPy's paired t interval.

python perf/interval_width.py [DRAWS]

Each cell is the largest ratio of the widths, over 12 settings with DRAWS draws each. The t interval
applies if enough cases differ between the runs: with fewer, its coverage can be under 90%.
"""

import sys
from itertools import product

import numpy as np
from scipy import stats

from benchrun.stats.estimates import compute_mean_influence
from benchrun.stats.paired import run_paired_test

CASE_COUNTS = (10, 15, 20, 30, 50, 100, 300)
MAX_SCORES = {"binary": 1, "5 grades": 4, "10 grades": 9, "continuous": 10**6}
REDRAWN_SHARES = (0.1, 0.3, 0.6, 1)
"""The share of cases whose score in the second run is independent of that in the first."""
MEAN_SCORES = ((0.7, 0.7), (0.7, 0.5), (0.9, 0.9))
MIN_DIFFERING_COUNT = 5


def measure_width_ratios(
    max_score: int, case_count: int, draw_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each draw's ratio of the widths, and its number of cases that differ."""
    rng = np.random.RandomState(0)
    cases = np.arange(case_count)
    samples = []
    for share, means, _ in product(REDRAWN_SHARES, MEAN_SCORES, range(draw_count)):
        first, redrawn = (
            rng.binomial(max_score, rng.beta(5 * mean, 5 - 5 * mean, case_count)) / max_score
            for mean in means
        )
        second = np.where(rng.random_sample(case_count) < share, redrawn, first)
        differences = first - second
        if np.ptp(differences) > 1e-9:
            influences = [compute_mean_influence(cases, run, case_count) for run in (first, second)]
            low, high = run_paired_test(differences.mean(), *influences, (0, 1)).ci95
            samples.append((first, second, high - low))
    firsts, seconds, widths = map(np.array, zip(*samples, strict=True))
    t_low, t_high = stats.ttest_rel(firsts, seconds, axis=1).confidence_interval()
    return widths / (t_high - t_low), np.count_nonzero(firsts - seconds, axis=1)


def main(draw_count: int) -> None:
    print(f"Each cell: at least {MIN_DIFFERING_COUNT} cases differ, fewer differ\n")
    print(f"| Scores | {' | '.join(map(str, CASE_COUNTS))} |\n{'|---' * (len(CASE_COUNTS) + 1)}|")
    for name, max_score in MAX_SCORES.items():
        cells = []
        for case_count in CASE_COUNTS:
            ratios, differing_counts = measure_width_ratios(max_score, case_count, draw_count)
            applies = differing_counts >= MIN_DIFFERING_COUNT
            cells.append(f"{ratios[applies].max():.3f} {ratios[~applies].max(initial=0):.3f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
