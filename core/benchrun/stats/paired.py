"""Tests the difference between two runs on the same groups: error, interval and p-value."""

from collections.abc import Sequence
from math import fsum, hypot, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from benchrun.datatypes.results import Influence
from benchrun.stats.estimates import Values
from benchrun.stats.intervals import (
    Range,
    compute_satterthwaite_df,
    compute_t_p_value,
    compute_t_quantile,
)
from benchrun.stats.sign_flip import compute_sign_flip_p_value
from benchrun.stats.sizes import compute_jackknife_factors, count_effective_groups, has_equal_groups

SIGNIFICANCE_LEVEL = 0.05
MIN_GROUPS = 6
"""With fewer groups, a sign-flip test cannot reach a p-value below 0.05."""
_UNOBSERVED_GROUP_COUNT = 2
"""Groups that tie add no variance, so this many are assumed to differ (Agresti and Min, 2005)."""
_MAX_TAIL_SHARE = 0.6
"""Limits the allowance for heavy tails to 17% of the width."""
_MIN_DISTINCT_PARTS = 5
"""Parts with fewer distinct values are too discrete for a t test."""
_RELATIVE_TOLERANCE = 1e-10
"""A part below this fraction of the largest effect is a rounding error, and counts as a tie."""


class PairedTest(NamedTuple):
    """The result of a paired test. Only `groups` is set if no test is possible."""

    groups: int
    stderr: float | None = None
    ci95: tuple[float, float] | None = None
    p_value: float | None = None


def run_paired_test(
    difference: float, a: Influence, b: Influence, bounds: Range, source_group_count: int = 0
) -> PairedTest:
    """Test a difference between two runs, from each block's influence on each run.

    `source_group_count` is the number of groups in `a`, if a block may contain several.
    """
    units = np.add(a.units, b.units)
    group_count = int(np.count_nonzero(units))
    if group_count < 2:
        return PairedTest(group_count)

    effects, parts = _split_difference(difference, a, b)
    largest_effects = np.abs([a.effects, b.effects]).max(axis=1)
    tolerance = _RELATIVE_TOLERANCE * max(*largest_effects, abs(difference) / group_count)
    differs = np.abs(parts) > tolerance
    p_value = compute_sign_flip_p_value(parts[differs])

    if not source_group_count:
        source_group_count = int(np.count_nonzero(a.units))
    has_equal_sizes = has_equal_groups(np.array(a.units), source_group_count)
    sizes = (units > 0).astype(np.intp) if has_equal_sizes else units
    # The effects of pooled and stratified metrics already include the jackknife correction.
    if not (has_equal_sizes or a.marks or a.parts):
        effects = effects * compute_jackknife_factors(sizes)
    std = sqrt(fsum((effects**2).data))

    min_p_value = 0.0
    if a.resampled and b.resampled:
        resampled_differences = _subtract_resamples(a.resampled, b.resampled)
        if len(resampled_differences) < len(a.resampled) // 4:
            return PairedTest(group_count)
        offsets = np.subtract(resampled_differences, resampled_differences[0])
        bootstrap_std = float(np.std(offsets, ddof=1))
        min_p_value = _compute_bootstrap_p_value(difference, resampled_differences, bootstrap_std)
        std = bootstrap_std if has_equal_sizes else max(std, bootstrap_std)
    stderr = std * sqrt(group_count / (group_count - 1)) if std > tolerance else 0.0

    degrees_of_freedom = count_effective_groups(sizes) - 1
    if a.parts and b.parts:  # the cases of a small stratum can carry most of the variance
        variances = np.square(a.effects) + np.square(b.effects)
        satterthwaite_df = compute_satterthwaite_df(variances[units > 0].tolist())
        degrees_of_freedom = min(degrees_of_freedom, satterthwaite_df)

    # With heavy tails, a sample often lacks its largest difference, so allow for one more.
    tail_stderr = min(float(np.abs(effects).max()), _MAX_TAIL_SHARE * stderr)
    if stderr and _is_saturated(parts[differs], p_value):
        p_value = min(p_value, compute_t_p_value(abs(difference) / stderr, degrees_of_freedom))
    if stderr and a.resampled:  # a pooled metric's parts are approximate, so a t test must agree
        t = abs(difference) / hypot(stderr, tail_stderr)
        min_p_value = max(min_p_value, compute_t_p_value(t, degrees_of_freedom))
    p_value = max(p_value, min_p_value)

    low, high = bounds
    span = None if low is None or high is None else float(high - low)
    weights = (sizes / sizes.sum())[units > 0]
    differing_parts = np.where(differs & (stderr > 0), parts, 0)[units > 0]
    leverage = max(a.leverage or 0, b.leverage or 0)
    tie_stderr = _estimate_tie_stderr(differing_parts, weights, span, leverage)
    allowance = max(tie_stderr, tail_stderr)
    half_width = compute_t_quantile(degrees_of_freedom) * hypot(stderr, allowance)
    if not half_width:
        return PairedTest(group_count, stderr, None, p_value)
    ci95 = _build_interval(difference, half_width, p_value, span)
    return PairedTest(group_count, stderr, ci95, p_value)


def _split_difference(difference: float, a: Influence, b: Influence) -> tuple[Values, Values]:
    """Return each block's effect on `difference`, and each block's part of it."""
    units = np.add(a.units, b.units)
    # A block on which two runs have the same counts does not contribute to their difference.
    is_active = units > 0
    if a.marks and b.marks:
        is_active &= np.not_equal(a.marks, b.marks)
    effects = np.where(is_active, np.subtract(a.effects, b.effects), 0)
    if a.parts and b.parts:
        return effects, np.subtract(a.parts, b.parts)

    # Each block's part is its effect, plus a size-weighted share of the residual.
    active_units = units * is_active
    residual = difference - fsum(effects.data)
    parts = effects + residual * active_units / max(float(active_units.sum()), 1)
    return effects, parts


def _subtract_resamples(a: Sequence[float | None], b: Sequence[float | None]) -> list[float]:
    """Return the difference in each resample in which both runs have a value."""
    differences: list[float] = []
    for sample_a, sample_b in zip(a, b, strict=True):
        if sample_a is not None and sample_b is not None:
            differences.append(sample_a - sample_b)
    return differences


def _is_saturated(parts: Values, p_value: float) -> bool:
    """Return whether a significant `p_value` is the least that the number of `parts` allows.

    The sign-flip test then ignores how large the difference is, and an adjustment for many pairs
    could hide any difference. A t test can go further, unless the parts have few distinct values.
    """
    if p_value >= SIGNIFICANCE_LEVEL or parts.min() < 0 < parts.max():
        return False
    # Rounding merges the parts that differ only by floating-point error.
    relative_parts = np.round(parts / np.abs(parts).max(), 9)
    return len(np.unique(relative_parts)) >= _MIN_DISTINCT_PARTS


def _compute_bootstrap_p_value(
    difference: float, resampled_differences: Sequence[float], std: float
) -> float:
    """Return the bootstrap p-value, which captures non-linear effects such as a rare class."""
    opposite_count = sum(sample * difference <= 0 for sample in resampled_differences)
    empirical_tail = opposite_count / len(resampled_differences)
    normal_tail = NormalDist().cdf(-abs(difference) / std) if std else 0
    return min(1.0, 2 * max(empirical_tail, normal_tail))


def _estimate_tie_stderr(
    parts: Values, weights: Values, span: float | None, leverage: float
) -> float:
    """Return the error to add for the tied groups, whose `parts` are 0: they could have differed.

    They would differ by as much as the other groups do. If few differ, that size is uncertain, and
    moves towards `span`. `leverage` accounts for a rare class on which both runs agree.
    """
    is_tied = parts == 0
    gaps = parts[~is_tied] / weights[~is_tied]
    if not span:
        span = 0
    gap = sqrt(fsum((gaps**2).data) / len(gaps)) if len(gaps) else span
    if span and gap < span:
        gap *= (span / gap) ** (0.5 ** len(gaps))

    # A large group that differs by a few cases hides as much as one that ties.
    excess_weights = np.maximum(weights - 1 / len(weights), 0)
    hidden_weights = np.where(is_tied, weights, excess_weights)
    variance = gap**2 * fsum((hidden_weights**2).data) / len(weights)
    variance = max(variance, (leverage * span) ** 2 * float(is_tied.mean()))
    return sqrt(_UNOBSERVED_GROUP_COUNT * variance)


def _build_interval(
    difference: float, half_width: float, p_value: float, span: float | None
) -> tuple[float, float]:
    """Return the interval around `difference`, which excludes 0 exactly if `p_value` rejects."""
    size = abs(difference)
    near, far = size - half_width, size + half_width
    if p_value >= SIGNIFICANCE_LEVEL:
        near = min(near, 0.0)
    elif near <= 0:
        # Miettinen's test-based limit takes the standard error that the p-value implies.
        quantile = NormalDist().inv_cdf
        near = size * (1 - quantile(SIGNIFICANCE_LEVEL / 2) / quantile(p_value / 2))
    if span is not None:
        near, far = max(near, -span), min(far, span)
    return (near, far) if difference >= 0 else (-far, 0.0 - near)


def adjust_holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Apply Holm's multiple-testing adjustment. `None` entries are preserved."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    running_max = 0.0
    for rank, (p, index) in enumerate(ranked):
        remaining_count = len(ranked) - rank
        running_max = max(running_max, min(1.0, remaining_count * p))
        adjusted[index] = running_max
    return adjusted
