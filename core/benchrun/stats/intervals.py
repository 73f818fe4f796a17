"""95% confidence intervals that keep their coverage with few groups."""

from collections.abc import Sequence
from functools import cache
from math import atan, cos, exp, fsum, hypot, lgamma, log, pi, sin, sqrt
from typing import NamedTuple

Range = tuple[float | None, float | None]

_RATE_DF_PER_GROUP = 6
"""Wilson's interval with the normal quantile covers under 93% at some rates in small samples.

Student's t with this many degrees of freedom per group and a continuity correction fix that.
"""
_MAX_MISS_RATE = 0.07
"""The target coverage is at least 93% at every true value."""


class Leverage(NamedTuple):
    """The largest shares of the range by which one group could decrease and increase a value."""

    down: float = 0
    up: float = 0


class Support(NamedTuple):
    """The inputs of an interval, other than the standard error."""

    group_count: int
    """The effective number of groups."""
    share_at_end: float = 0
    """The weight of the groups whose values all lie at the nearest bound."""
    max_weight: float | None = None
    """For a mean, the weight of the heaviest group, which bounds the variance."""
    leverage: Leverage = Leverage()
    degrees_of_freedom: int = 0
    """Defaults to `group_count - 1`."""
    max_effect: float = 0
    """The largest effect of an observed group on the value."""
    case_weight: float = 0
    """For a mean, the weight of one case."""


def compute_interval(
    value: float, stderr: float, bounds: Range, support: Support
) -> tuple[float, float] | None:
    """Return a score interval, which is Wilson's for a rate, or a t interval if a bound is open.

    Return `None` if the range is open and the variance is zero, since the width is then undefined.
    docs/reports.md explains the method.
    """
    degrees_of_freedom = support.degrees_of_freedom or support.group_count - 1
    t = compute_t_quantile(degrees_of_freedom)
    low, high = (None if end is None else float(end) for end in bounds)
    if low is None or high is None:
        if not stderr:
            return None
        # Nothing limits the values that the sample missed, so allow for two extreme groups.
        return _compute_open_interval(value, t * stderr, 2 * t * support.max_effect, bounds)

    span = high - low
    rate = min(1.0, max(0.0, (value - low) / span))
    sample_size = _estimate_sample_size(rate, stderr / span, support)
    margins = []
    for distance, leverage in zip((rate, 1 - rate), support.leverage, strict=True):
        margin = _compute_margin(distance, sample_size, degrees_of_freedom, leverage)
        # Scores are skewed away from the nearer bound. Wilson's covers that for whole trials.
        if distance > 0.5 and sample_size > support.group_count:
            margin = max(margin, t * (stderr + support.max_effect) / span)
            # Partial scores can be close together in a sample that lacks a rare total failure.
            margin = max(margin, hypot(t * stderr / span, distance * support.case_weight))
        if support.max_weight:
            # No mean varies more than one of all-or-nothing groups, whose variance is known.
            size = 1 / support.max_weight
            margin = min(margin, _compute_margin(distance, size, round(_RATE_DF_PER_GROUP * size)))
        margins.append(span * margin)
    return max(low, value - margins[0]), min(high, value + margins[1])


def count_events(distance: float, stderr: float) -> float:
    """Return the number of equal failures that give `stderr`, at `distance` from a bound."""
    return (distance / stderr) ** 2 if stderr else 0


def compute_prior_weight(event_count: float) -> float:
    """Return the weight of the assumption that groups fail whole, after `event_count` failures."""
    return 1 / (1 + (event_count / 2) ** 2)


def _compute_open_interval(
    value: float, half_width: float, extension: float, bounds: Range
) -> tuple[float, float]:
    """Return a t interval, extended away from a bound, since a loss is skewed that way."""
    low, high = bounds
    start, end = value - half_width, value + half_width
    if low is not None:
        return max(float(low), start), end + extension
    if high is not None:
        return start - extension, min(float(high), end)
    return start, end


def _estimate_sample_size(rate: float, stderr: float, support: Support) -> float:
    """Return the number of independent trials that would give `rate` with this `stderr`.

    A group that lies wholly at a bound gives no evidence of how strongly failures cluster. Until
    several groups have failures, the size is therefore shrunk towards the number of groups.
    """
    variance = rate * (1 - rate)
    group_count = support.group_count
    if not stderr or not variance:
        return group_count
    sample_size = variance / stderr**2
    if sample_size <= group_count or not support.share_at_end:
        return sample_size
    weight = min(
        support.share_at_end / (support.share_at_end + group_count * variance),
        compute_prior_weight((1 - support.share_at_end) * group_count),
    )
    return 1 / (weight / group_count + (1 - weight) / sample_size)


def _compute_margin(
    distance: float, sample_size: float, degrees_of_freedom: int, leverage: float = 0
) -> float:
    """Return the interval's extent towards the bound at `distance`, in a range of width 1.

    A value at a margin m is rejected if m > t · stderr, where the standard error is the one that
    would hold there: stderr² = (1 - m / distance) · (variance + m · distance / size). `size` is the
    number of cases that carry information, so it is at most 1 / `leverage`.
    """
    if not distance:
        return 0
    size = min(sample_size, 1 / leverage) if leverage else sample_size
    t = compute_t_quantile(max(1, min(degrees_of_freedom, round(_RATE_DF_PER_GROUP * size))))
    exact_margin = _compute_exact_margin(distance, size)

    # The continuity correction is half a case near the bound, where counts are the most skewed.
    correction = min(distance, sqrt(1 - distance) / (2 * sample_size))
    distance -= correction
    variance = distance * (1 - distance) / sample_size
    quadratic = 1 + t * t / size
    linear = t * t * (distance / size - (1 - distance) / sample_size)
    margin = (linear + sqrt(linear**2 + 4 * quadratic * t * t * variance)) / (2 * quadratic)

    # A rare class with no failure adds no variance, although it could have had t² failures.
    unobserved = t * t * leverage
    if unobserved:
        margin = max(margin, distance * unobserved / (distance + unobserved))
    return max(margin + correction, exact_margin)


def _compute_exact_margin(distance: float, size: float) -> float:
    """Return the binomial margin for one success or for all successes, which have closed forms.

    The normal approximation is the least accurate there. For other counts this is a lower bound.
    """
    success_count = distance * size
    if success_count <= 1:
        return distance - success_count * (1 - exp(log(1 - _MAX_MISS_RATE) / size))
    return distance * (1 - exp(log(_MAX_MISS_RATE) / size))


def compute_satterthwaite_df(variances: Sequence[float]) -> int:
    """Return Satterthwaite's degrees of freedom for a sum of per-group variances."""
    total = fsum(variances)
    if not total:
        return len(variances) - 1
    effective_count = 1 / fsum((variance / total) ** 2 for variance in variances)
    return max(1, min(round(effective_count), len(variances) - 1))


@cache
def compute_t_quantile(degrees_of_freedom: int) -> float:
    """Return the 97.5% quantile of Student's t. Importing SciPy would double a small run's time."""
    z = 1.9599639845400536  # the normal distribution's 97.5% quantile
    # The first terms of the Cornish-Fisher expansion give a starting value.
    t = (
        z
        + (z**3 + z) / (4 * degrees_of_freedom)
        + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * degrees_of_freedom**2)
    )
    if degrees_of_freedom > 1000:  # the expansion above is accurate to eight digits
        return t

    gamma_ratio = exp(lgamma((degrees_of_freedom + 1) / 2) - lgamma(degrees_of_freedom / 2))
    scale = gamma_ratio / sqrt(degrees_of_freedom * pi)
    for _ in range(8):  # Newton's method
        density = scale * (1 + t * t / degrees_of_freedom) ** (-(degrees_of_freedom + 1) / 2)
        t += (0.95 - _compute_central_t_probability(t, degrees_of_freedom)) / (2 * density)
    return t


def compute_t_p_value(t: float, degrees_of_freedom: int) -> float:
    """Return P(|T| > t), or 1e-14 if it is smaller than the series can resolve."""
    return max(1e-14, 1 - _compute_central_t_probability(t, degrees_of_freedom))


def _compute_central_t_probability(t: float, degrees_of_freedom: int) -> float:
    """Return P(|T| < t), using the finite series for integer degrees of freedom."""
    angle = atan(t / sqrt(degrees_of_freedom))
    parity = degrees_of_freedom % 2
    term = cos(angle) if parity else 1.0
    total = 0.0
    for power in range(parity, degrees_of_freedom - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    if parity:
        return (angle + sin(angle) * total) * 2 / pi
    return sin(angle) * total
