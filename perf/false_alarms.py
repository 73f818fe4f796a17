"""Measures how often a pooled metric separates two equal models, with more draws per second.

python perf/false_alarms.py [DRAWS [METRIC_TYPE...]]

The designs are those of metric_intervals.py. The bootstrap is slow, so this is a two-phase sample.
Every draw with a large linearized z statistic is tested. Of the others, one in `SAMPLING_INTERVAL`
is tested and has that weight, so the rate is unbiased even where the linearization is poor.
"""

import sys
from collections.abc import Sequence

import numpy as np
from metric_intervals import (
    CALIBRATED,
    DESIGNS,
    Design,
    Simulator,
    compute_probabilities,
    draw_runs,
    list_metric_types,
)

from benchrun.metrics.registry import MetricType
from benchrun.stats.paired import SIGNIFICANCE_LEVEL, run_paired_test

MIN_Z = 1.7
SAMPLING_INTERVAL = 50
GRADIENT_STEP = 1e-3


def compute_gradient(simulator: Simulator, design: Design) -> np.ndarray:
    """Return the change in the true value when each outcome becomes slightly more probable."""
    probabilities = compute_probabilities(design, 0)
    steps = GRADIENT_STEP * (np.eye(len(probabilities)) - probabilities)
    values = np.array([simulator.compute_true_value(probabilities + step) for step in steps])
    return values - simulator.compute_true_value(probabilities)


def measure_false_alarm_rate(metric_type: MetricType, design: Design, draw_count: int) -> float:
    simulator = Simulator(metric_type, design)
    rng = np.random.RandomState(0)
    groups = np.repeat(np.arange(len(design.group_sizes)), design.group_sizes)
    gradient = compute_gradient(simulator, design)
    alarm_count = 0
    for index in range(draw_count):
        first, second, _ = draw_runs(simulator, groups, rng)
        parts = np.bincount(groups, gradient[first] - gradient[second])
        weight = 1 if abs(parts.sum()) > MIN_Z * np.linalg.norm(parts) else SAMPLING_INTERVAL
        if index % weight:
            continue
        a, influence_a = simulator.estimate(groups, first)
        b, influence_b = simulator.estimate(groups, second)
        if influence_a and influence_b:
            test = run_paired_test(
                a.value - b.value, influence_a, influence_b, simulator.range, a.groups
            )
            if test.p_value is not None and test.p_value < SIGNIFICANCE_LEVEL:
                alarm_count += weight
    return alarm_count / draw_count


def main(draw_count: int, names: Sequence[str]) -> None:
    print(f"| Metric type | {' | '.join(DESIGNS)} |\n{'|---' * (len(DESIGNS) + 1)}|")
    for metric_type in list_metric_types():
        if metric_type.name == CALIBRATED:  # the gradient is undefined at a true value of 0
            continue
        if metric_type.name in names or not (names or metric_type.score):
            cells = [
                f"{measure_false_alarm_rate(metric_type, design, draw_count):.1%}"
                for design in DESIGNS.values()
            ]
            print(f"| {metric_type.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000, sys.argv[2:])
