"""The three ways to estimate a metric: as a mean, a stratified mean, or by the bootstrap."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from benchrun.datatypes.columns import Codes
from benchrun.datatypes.results import Estimate, Influence
from benchrun.stats.bootstrap import MAX_BLOCKS, bootstrap, widen_for_noise
from benchrun.stats.estimates import (
    NO_CASE_REASON,
    Values,
    compute_mean,
    compute_mean_influence,
    estimate_mean,
)
from benchrun.stats.heavy_tails import IntervalScale, widen_for_heavy_tails
from benchrun.stats.intervals import Range
from benchrun.stats.leverage import Observations
from benchrun.stats.pools import Noise, Pool, Sums, compute_pooled_value, sum_counts
from benchrun.stats.strata import Stratified


class Units(NamedTuple):
    """A metric that is a mean: the group and the value of each case, pair or other unit."""

    groups: Codes
    values: Values


class Pooled(NamedTuple):
    """A metric that is a function of summed counts. `rows` and `codes` are per result."""

    rows: Codes
    codes: Codes
    """Indexes into `counts`."""
    counts: Sequence[Iterable[tuple[Any, float]]]
    pool: Pool
    group_by_row: Codes
    noise: Noise | None = None
    """Estimates the upward bias of a metric that sampling noise can only increase."""
    interval_scale: IntervalScale | None = None

    def sum_counts(self, codes: Codes) -> Sums:
        distinct_codes, frequencies = np.unique(codes, return_counts=True)
        return sum_counts(
            [(key, count * frequency) for key, count in self.counts[code]]
            for code, frequency in zip(distinct_codes.tolist(), frequencies.tolist(), strict=True)
        )


Method = Units | Stratified | Pooled


def compute_value(method: Method) -> float | None:
    """Return the metric's value without a standard error."""
    if isinstance(method, Units):
        return compute_mean(method.values)
    if isinstance(method, Stratified):
        return method.value
    if len(method.rows) == 0:
        return None
    return compute_pooled_value(method.sum_counts(method.codes), method.pool)


def estimate_without_resampling(method: Method, bounds: Range) -> Estimate:
    """Return the estimate. A pooled metric gets no standard error: the bootstrap is slow."""
    if isinstance(method, Units):
        return estimate_mean(method.groups, method.values, bounds)
    if isinstance(method, Stratified):
        return method.estimate(bounds)
    value = compute_value(method)
    rows = np.unique(method.rows)
    group_count = len(np.unique(method.group_by_row[rows]))
    reason = NO_CASE_REASON if value is None else "errors are not resampled within slices"
    return Estimate(value=value, n=len(rows), groups=group_count, reason=reason)


def estimate_with_influence(
    method: Method, bounds: Range, block_count: int
) -> tuple[Estimate, Influence | None]:
    """Return the estimate, and the influence on it of each block of groups.

    Group `g` is in block `g % block_count`. The bootstrap uses at most `MAX_BLOCKS` blocks.
    """
    if isinstance(method, Pooled):
        return _bootstrap_pooled(method, bounds, min(block_count, MAX_BLOCKS))
    estimate = estimate_without_resampling(method, bounds)
    if isinstance(method, Stratified):
        return estimate, method.compute_influence(block_count)
    return estimate, compute_mean_influence(method.groups % block_count, method.values, block_count)


def _bootstrap_pooled(
    method: Pooled, bounds: Range, block_count: int
) -> tuple[Estimate, Influence | None]:
    """Sum the counts of each block, bootstrap them, and widen the interval where needed."""
    blocks = method.group_by_row[method.rows] % block_count
    block_ends = np.cumsum(np.bincount(blocks, minlength=block_count))
    codes_by_block = np.split(method.codes[np.argsort(blocks, kind="stable")], block_ends[:-1])
    sums = [method.sum_counts(codes) for codes in codes_by_block]

    case_groups = method.group_by_row[np.unique(method.rows)]
    case_counts = np.bincount(case_groups % block_count, minlength=block_count).tolist()
    group_count = len(np.unique(case_groups))

    observations = Observations(method.group_by_row[method.rows], method.codes, method.counts)
    estimate, influence = bootstrap(
        sums, case_counts, group_count, method.pool, bounds, observations
    )
    if method.noise:
        estimate = widen_for_noise(estimate, sums, method.noise, bounds)
    if method.interval_scale:
        estimate = widen_for_heavy_tails(estimate, method.interval_scale)
    return estimate, influence
