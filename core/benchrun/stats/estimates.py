"""Means, with standard errors that are clustered by group. NaN stands for an undefined value."""

from collections.abc import Sequence
from functools import lru_cache
from math import fsum, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchrun.datatypes.columns import Codes, renumber_codes
from benchrun.datatypes.results import Estimate, Influence
from benchrun.stats.intervals import Range, Support, compute_interval
from benchrun.stats.sizes import compute_jackknife_factors, count_effective_groups

Values = NDArray[np.float64]
NO_CASE_REASON = "it applies to no case"
_ROUNDING_NOISE = 1e-12
"""A standard error below this fraction of the value is a rounding error, and counts as 0."""
_MAX_CACHED_LENGTH = 32
"""In slices of up to this many cases, several metrics often have identical values."""


def sum_by_group(groups: Codes, values: Values, group_count: int) -> Values:
    """Return the sum of each group's values, independent of the order of `values`.

    Floats round as they are added, so each value is split into parts that are multiples of a
    power of two. The parts are coarse enough to add up exactly, and their sums are added last.
    """
    sums: list[Any] = []
    for _ in range(3):  # each round takes 30 bits or more, and a float has 53
        largest = np.abs(values).max(initial=0)
        shift = np.ldexp(1.0, np.frexp(largest)[1] + len(values).bit_length())
        coarse = (values + shift) - shift
        sums.append(np.bincount(groups, coarse, group_count))
        values = values - coarse
        if not values.any():
            break
    return sum(reversed(sums), np.zeros(group_count))


def average_by_group(groups: Codes, values: Values, group_count: int) -> Values:
    """Return the mean of each group's defined values, or NaN for a group with none."""
    defined = ~np.isnan(values)
    groups, values = groups[defined], values[defined]
    counts = np.bincount(groups, minlength=group_count)
    means = sum_by_group(groups, values, group_count) / np.where(counts, counts, np.nan)
    # Division can round past the values, and the mean of [0.1, 0.1, 0.1] must be 0.1.
    lowest = np.full(group_count, np.inf)
    highest = np.full(group_count, -np.inf)
    np.minimum.at(lowest, groups, values)
    np.maximum.at(highest, groups, values)
    clamped: Values = np.minimum(np.maximum(means, lowest), highest)
    return clamped


def average_rows(table: Values) -> Values:
    """Return the mean of each row's defined values, such as a case's mean over its repeats."""
    row_count, column_count = table.shape
    if column_count == 1:
        return table.ravel()
    return average_by_group(np.repeat(np.arange(row_count), column_count), table.ravel(), row_count)


def compute_mean(values: Values) -> float | None:
    """Return the mean of the defined values, or `None` if there are none."""
    defined = values[~np.isnan(values)]
    if not len(defined):
        return None
    mean = fsum(defined.data) / len(defined)
    # Division can round past the values, so clamp the mean to their range.
    return float(min(max(mean, defined.min()), defined.max()))


def rank_names(names: Sequence[str]) -> Codes:
    """Return each name's index in the sorted list of distinct names."""
    rank_by_name = {name: rank for rank, name in enumerate(sorted(set(names)))}
    return np.fromiter(map(rank_by_name.__getitem__, names), np.intp, len(names))


def estimate_mean(groups: Codes, values: Values, bounds: Range) -> Estimate:
    """Return the mean of `values`, with a standard error clustered by `groups`."""
    defined = ~np.isnan(values)
    groups, values = groups[defined], values[defined]
    if len(values) > _MAX_CACHED_LENGTH:
        return _estimate_mean(groups, values, bounds)
    return _estimate_small_mean(tuple(groups.tolist()), tuple(values.tolist()), *bounds)


@lru_cache(maxsize=256)
def _estimate_small_mean(
    groups: tuple[int, ...], values: tuple[float, ...], low: float | None, high: float | None
) -> Estimate:
    return _estimate_mean(np.array(groups, np.intp), np.array(values, float), (low, high))


def _estimate_mean(groups: Codes, values: Values, bounds: Range) -> Estimate:
    # Renumbering makes the cost proportional to the slice, not to the total group count.
    distinct_groups, groups = renumber_codes(groups)
    mean = compute_mean(values)
    count = len(values)
    group_count = len(distinct_groups)
    if mean is None or group_count < 2:
        return build_estimate(mean, None, count, group_count, bounds)

    sizes = np.bincount(groups)
    residuals = sum_by_group(groups, values - mean, group_count) * compute_jackknife_factors(sizes)
    stderr = sqrt(group_count / (group_count - 1) * fsum((residuals**2).data)) / count

    finite_bounds = [bound for bound in bounds if bound is not None]
    nearest_bound = min(finite_bounds, key=lambda bound: abs(bound - mean), default=np.nan)
    is_at_end = np.bincount(groups[values != nearest_bound], minlength=group_count) == 0
    share_at_end = int(sizes[is_at_end].sum()) / count
    support = Support(
        count_effective_groups(sizes),
        share_at_end,
        max_weight=int(sizes.max()) / count,
        max_effect=float(np.abs(residuals).max()) / count,
        case_weight=1 / count,
    )
    return build_estimate(mean, stderr, count, group_count, bounds, support)


def build_estimate(
    value: float | None,
    stderr: float | None,
    count: int,
    group_count: int,
    bounds: Range,
    support: Support | None = None,
) -> Estimate:
    """Return an estimate with its 95% interval, or with the reason why it has none."""
    reason: str | None
    if value is None:
        return Estimate(value=None, n=count, groups=group_count, reason=NO_CASE_REASON)
    if stderr is None:
        reason = "too few groups to resample" if group_count > 1 else "one group gives no error"
        return Estimate(value=value, n=count, groups=group_count, reason=reason)
    if stderr < _ROUNDING_NOISE * abs(value):
        stderr = 0.0
    if support is None:
        support = Support(group_count)
    ci95 = compute_interval(value, stderr, bounds, support)
    reason = None if ci95 else "equal values in an open range give no interval"
    return Estimate(
        value=value, n=count, groups=group_count, stderr=stderr, ci95=ci95, reason=reason
    )


def compute_mean_influence(blocks: Codes, values: Values, block_count: int) -> Influence | None:
    """Return each block's influence on the mean, which is the input of a paired test."""
    defined = ~np.isnan(values)
    blocks, values = blocks[defined], values[defined]
    if not len(values):
        return None
    mean = fsum(values.data) / len(values)
    effects = sum_by_group(blocks, values - mean, block_count) / len(values)
    return Influence(
        effects=effects.tolist(), units=np.bincount(blocks, minlength=block_count).tolist()
    )
