"""The parts of the authors' scorer that v0.1 and v0.2 share: rates over attempts, and intervals."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from math import sqrt

import benchrun
from benchrun_triagebench.task import Data

Results = Sequence[benchrun.Result]
Units = list[tuple[Results, bool]]
"""The tasks or pairs that a metric averages over: each one's results, and its outcome."""

Z_95 = 1.96
"""The authors round the normal quantile. The exact one would move an interval by about 1e-6."""


def is_attempted(result: benchrun.Result) -> bool:
    return result.status != "missing"


def is_correct(result: benchrun.Result) -> bool:
    return result.metrics["accuracy"] == 1


def build_details(results: Results, compute_protocol: Callable[[Results], Data]) -> Data:
    """Return the authors' result. Their scorer takes one run, so each repeat has its own."""
    by_repeat = defaultdict(list)
    for result in results:
        by_repeat[result.repeat].append(result)
    if len(by_repeat) <= 1:
        return {"protocol": compute_protocol(results)}
    return {"protocol_by_repeat": {name: compute_protocol(run) for name, run in by_repeat.items()}}


def compute_rate(outcomes: Sequence[bool]) -> float | None:
    if not outcomes:
        return None
    return sum(outcomes) / len(outcomes)


def compute_wilson_interval(outcomes: Sequence[bool]) -> dict[str, float] | None:
    """Return the Wilson score interval, which assumes independent outcomes."""
    n = len(outcomes)
    p = compute_rate(outcomes)
    if p is None:
        return None
    scale = 1 + Z_95 * Z_95 / n
    center = (p + Z_95 * Z_95 / (2 * n)) / scale
    half_width = Z_95 * sqrt(p * (1 - p) / n + Z_95 * Z_95 / (4 * n * n)) / scale
    return {"low": max(center - half_width, 0.0), "high": min(center + half_width, 1.0)}
