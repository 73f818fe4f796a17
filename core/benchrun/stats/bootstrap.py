"""Estimates pooled metrics: functions of counts summed over cases, such as macro-F1.

Groups are assigned to blocks, and the blocks are resampled.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import compress
from math import fsum, sqrt
from typing import Any

import numpy as np

from benchrun.datatypes.results import Estimate, Influence
from benchrun.stats.estimates import Values, build_estimate
from benchrun.stats.intervals import Range, Support, count_events
from benchrun.stats.leverage import Observations, measure_leverage
from benchrun.stats.pools import Noise, Pool, Sums, WeightedPool, format_key, sum_counts
from benchrun.stats.sizes import count_effective_groups, has_equal_groups

MAX_BLOCKS = 200
"""Groups share blocks beyond this count, which bounds the cost of resampling."""
RESAMPLE_COUNT = 1000
SEED = 0
_SAVED_DIGITS = 7


def bootstrap(
    blocks: Sequence[Sums],
    case_counts: list[int],
    group_count: int,
    pool: Pool,
    bounds: Range,
    observations: Observations,
) -> tuple[Estimate, Influence | None]:
    """Return the pooled estimate and block influences, from each block's sums and case count."""
    key_reprs = _format_keys(blocks)
    keys = sorted(key_reprs, key=key_reprs.__getitem__)
    sums = sum_counts(block.items() for block in blocks)
    totals = {key: sums[key] for key in keys if key in sums}
    nonempty_blocks = [index for index, count in enumerate(case_counts) if count]
    value = pool(totals) if nonempty_blocks else None
    if value is None or len(nonempty_blocks) < 2:
        return build_estimate(value, None, sum(case_counts), group_count, bounds), None

    resampled, leave_one_out = _resample_blocks(blocks, nonempty_blocks, keys, totals, pool)
    defined = [sample for sample in resampled if sample is not None]
    if len(defined) < RESAMPLE_COUNT // 2:
        return build_estimate(value, None, sum(case_counts), group_count, bounds), None

    # Subtracting one of the values first makes the standard deviation of equal values exactly zero.
    std = float(np.std(np.array(defined) - defined[0], ddof=1))
    effects = _compute_jackknife_effects(leave_one_out, len(blocks))
    support = Support(group_count)
    if not has_equal_groups(np.array(case_counts), group_count):
        # The bootstrap underestimates the variance due to a large group; the jackknife does not.
        std = max(std, sqrt(fsum(effect**2 for effect in effects)))
        effective_group_count = count_effective_groups(np.array(case_counts))
        # A few large groups may show no variance in a sample. A mean corrects for that with the
        # groups at an end of the range. Pooled metrics have no per-group value, so approximate
        # share_at_end from the effective group count.
        share_at_end = 1 - effective_group_count / len(nonempty_blocks)
        support = Support(effective_group_count, share_at_end)
    stderr = std * sqrt(len(nonempty_blocks) / (len(nonempty_blocks) - 1))
    support = support._replace(max_effect=max(map(abs, effects)))

    low, high = bounds
    if low is not None and high is not None:
        event_count = count_events(min(value - low, high - value), stderr)
        leverage = measure_leverage(observations, totals, pool, value, high - low, event_count)
        support = support._replace(leverage=leverage)
        if len(observations.codes) > group_count:  # each event is taken to be in its own group
            share_at_end = max(support.share_at_end, 1 - event_count / group_count)
            support = support._replace(share_at_end=share_at_end)

    influence = Influence(
        effects=effects,
        units=case_counts,
        marks=[_compute_checksum(block, key_reprs) for block in blocks],
        resampled=[None if sample is None else _round_for_saving(sample) for sample in resampled],
        leverage=_round_for_saving(float(max(support.leverage))),
    )
    return build_estimate(value, stderr, sum(case_counts), group_count, bounds, support), influence


def _format_keys(blocks: Sequence[Sums]) -> dict[Any, str]:
    """Return the text of each distinct key in `blocks`."""
    key_reprs: dict[Any, str] = {}
    for block in blocks:
        for key in block:
            if key not in key_reprs:
                key_reprs[key] = format_key(key)
    return key_reprs


def _resample_blocks(
    blocks: Sequence[Sums], nonempty_blocks: list[int], keys: list[Any], totals: Sums, pool: Pool
) -> tuple[list[float | None], dict[int, float | None]]:
    """Return the metric's value in each resample, and its value without each non-empty block."""
    leave_one_out: dict[int, float | None] = {}
    if isinstance(pool, WeightedPool):
        statistic = _build_block_statistic(blocks, keys, pool)
        resampled = [statistic(draw_counts) for draw_counts in _draw_block_counts(len(blocks)).T]
        for index in nonempty_blocks:
            other_blocks = np.ones(len(blocks))
            other_blocks[index] = 0
            leave_one_out[index] = statistic(other_blocks)
    else:
        resampled = _resample_pool(blocks, keys, pool)
        for index in nonempty_blocks:
            leave_one_out[index] = pool(_subtract_block(totals, blocks[index]))
    return resampled, leave_one_out


def _round_for_saving(value: float) -> float:
    """Round `value` to the significant digits that a report saves."""
    if not value:
        return value
    return float(f"{value:.{_SAVED_DIGITS}g}")


def widen_for_noise(
    estimate: Estimate, blocks: Sequence[Sums], noise: Noise, bounds: Range
) -> Estimate:
    """Extend the interval downwards for a metric that sampling noise biases upwards.

    The calibration error of a perfectly calibrated model is positive in every sample, so an
    interval centered on it would never contain the true value.
    """
    if estimate.value is None or estimate.ci95 is None:
        return estimate
    keys = sorted({key for block in blocks for key in block}, key=format_key)
    totals = sum_counts(block.items() for block in blocks)
    distances = _resample_pool(blocks, keys, partial(noise, totals))
    defined_distances = [distance for distance in distances if distance is not None]

    # This is one end of a two-sided 95% interval, so it gets half of the error rate.
    low = estimate.value - float(np.quantile(defined_distances, 0.975))
    if bounds[0] is not None:
        low = max(low, float(bounds[0]))
    return replace(estimate, ci95=(min(low, estimate.ci95[0]), estimate.ci95[1]))


@cache
def _draw_block_counts(block_count: int) -> Values:
    """Return each block's count in each resample. Runs on one cohort get the same counts."""
    rng = np.random.RandomState(SEED)  # the only generator whose stream NumPy never changes
    draws = rng.multinomial(block_count, [1 / block_count] * block_count, RESAMPLE_COUNT)
    return np.ascontiguousarray(draws.T, dtype=float)


def _resample_pool(blocks: Sequence[Sums], keys: list[Any], pool: Pool) -> list[float | None]:
    row_by_key = {key: row for row, key in enumerate(keys)}
    totals = np.zeros((len(keys), RESAMPLE_COUNT))
    # A matrix product would be shorter, but its rounding depends on the machine's BLAS.
    for draw_counts, block in zip(_draw_block_counts(len(blocks)), blocks, strict=True):
        totals[[row_by_key[key] for key in block]] += np.outer(list(block.values()), draw_counts)
    values = []
    for resample in totals.T:
        sums = resample.tolist()
        nonzero_sums = compress(zip(keys, sums, strict=True), sums)
        values.append(pool(dict(nonzero_sums)))
    return values


def _build_block_statistic(
    blocks: Sequence[Sums], keys: list[Any], pool: WeightedPool
) -> Callable[[Values], float | None]:
    """Return the metric as a function of block draw counts. A call is linear in the key count."""
    row_by_key = {key: row for row, key in enumerate(keys)}
    rows = np.array([row_by_key[key] for block in blocks for key in block], dtype=np.intp)
    counts = np.array([count for block in blocks for count in block.values()])
    sizes = np.array([len(block) for block in blocks])
    function = pool.prepare(keys)

    def compute_statistic(draw_counts: Values) -> float | None:
        totals: Any = np.bincount(rows, counts * np.repeat(draw_counts, sizes), len(keys))
        return function(totals) if totals.any() else None

    return compute_statistic


def _subtract_block(totals: Sums, block: Sums) -> Sums:
    remainder = dict(totals)
    for key, count in block.items():
        remainder[key] = remainder.get(key, 0) - count
        if not remainder[key]:
            del remainder[key]
    return remainder


def _compute_jackknife_effects(
    leave_one_out: Mapping[int, float | None], block_count: int
) -> list[float]:
    """Return each block's influence from its leave-one-out value, or 0 if that is undefined."""
    values = {index: value for index, value in leave_one_out.items() if value is not None}
    mean = fsum(values.values()) / max(len(values), 1)
    scale = (len(leave_one_out) - 1) / len(leave_one_out)
    return [scale * (mean - values.get(index, mean)) for index in range(block_count)]


def _compute_checksum(sums: Sums, key_reprs: Mapping[Any, str]) -> int:
    """Return a checksum by which `compare` detects equal counts in a block of two runs."""
    text = sorted(f"{key_reprs[key]}={float(total)!r}" for key, total in sums.items())
    return zlib.crc32(ascii(text).encode())
