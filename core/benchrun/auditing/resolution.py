"""The check `audit.resolution`: whether there are enough cases to rank two models."""

from collections import Counter
from collections.abc import Iterator
from math import sqrt
from statistics import NormalDist

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.values import (
    counted,
    figure,
)
from benchrun.results.audit import Resolution
from benchrun.stats.intervals import compute_t_quantile
from benchrun.stats.paired import MIN_GROUPS

RESOLUTION_CHECK = "audit.resolution"
_POWER = 0.8
"""The statistical power: the probability that the test detects the reported difference."""
_MIN_DISAGREEMENT = 0.25
"""The assumed minimum fraction of cases that exactly one of two models answers correctly."""
_MAX_DETECTABLE_DIFFERENCE = 0.1
"""The check warns if the smallest detectable difference is larger."""


def compute_resolution(group_sizes: Counter[str]) -> Resolution:
    """Compute the smallest difference in a rate that a paired test of two models can detect."""
    case_count = group_sizes.total()
    group_count = len(group_sizes)
    if group_count < MIN_GROUPS:
        return Resolution(groups=group_count, difference=None, at_best=None)
    # Kish's effective sample size accounts for groups of unequal size.
    effective_size = case_count**2 / sum(size**2 for size in group_sizes.values())
    # The number of standard errors that the difference must reach.
    z = compute_t_quantile(group_count - 1) + NormalDist().inv_cdf(_POWER)

    def solve_difference(size: float) -> float:
        """Solve d = z · sqrt((disagreement - d²) / size), where disagreement is at least d."""
        return max(z * sqrt(_MIN_DISAGREEMENT / (size + z**2)), z**2 / (size + z**2))

    return Resolution(
        groups=group_count,
        difference=solve_difference(effective_size),
        at_best=solve_difference(case_count),
    )


def check_resolution(resolution: Resolution) -> Iterator[Finding]:
    """Warn if the smallest detectable difference is too large, or undefined."""
    groups = counted(resolution.groups, "independent group")
    if resolution.difference is None:
        message = f"{groups} cannot separate two models; at least {MIN_GROUPS} are required"
        yield Finding(check=RESOLUTION_CHECK, severity="warning", message=message)
    elif resolution.difference > _MAX_DETECTABLE_DIFFERENCE:
        message = (
            f"{groups} may not detect a difference "
            f"under {figure(resolution.difference)}; add more cases"
        )
        yield Finding(check=RESOLUTION_CHECK, severity="warning", message=message)
