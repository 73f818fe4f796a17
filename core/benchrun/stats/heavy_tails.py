"""Extends the interval of a metric of squared errors, for large errors that the sample lacks.

The variance of such a metric depends on the kurtosis of the errors. A sample that misses the rare,
large errors underestimates both the error and the kurtosis, so its interval is too narrow exactly
when it is misplaced. The variance is therefore shrunk towards that of heavy-tailed errors, on a
scale on which it does not depend on their size.
"""

from dataclasses import replace
from math import atanh, copysign, exp, sqrt, tanh
from typing import Literal

from benchrun.datatypes.results import Estimate
from benchrun.stats.intervals import compute_t_quantile

IntervalScale = Literal["log", "fisher"]

_PRIOR_KURTOSIS = 9
"""That of Student's t with 5 degrees of freedom, the fewest that give a finite kurtosis."""
_PRIOR_CASE_COUNT = 60
"""The sample size that contains, with 95% probability, an error that 1 case in 20 has."""


def widen_for_heavy_tails(estimate: Estimate, scale: IntervalScale) -> Estimate:
    """Extend the interval towards larger errors: upwards for `log`, towards 0 for `fisher`."""
    value, stderr, case_count = estimate.value, estimate.stderr, estimate.n
    if not value or stderr is None or estimate.ci95 is None:
        return estimate
    # Large errors may cluster, so the prior variance counts each group as one case.
    group_count = estimate.groups or case_count
    if scale == "log":
        prior_variance = (_PRIOR_KURTOSIS - 1) / (4 * group_count)
        limit = value * exp(_compute_margin(stderr / value, prior_variance, case_count))
    elif case_count <= 3:  # Fisher's z has no finite variance
        limit = -copysign(1, value)
    elif abs(value) < 1:
        # For normal gold and independent errors. A kurtosis of 3 gives Fisher's 1 / (n - 3).
        prior_variance = (1 + value**2 * (_PRIOR_KURTOSIS - 3) / 4) / max(1, group_count - 3)
        margin = _compute_margin(stderr / (1 - value**2), prior_variance, case_count)
        limit = tanh(atanh(value) - copysign(margin, value))
    else:
        return estimate
    low, high = estimate.ci95
    return replace(estimate, ci95=(min(low, limit), max(high, limit)))


def _compute_margin(stderr: float, prior_variance: float, case_count: int) -> float:
    """Return the 95% margin from the weighted mean of the observed and the prior variance."""
    total_count = case_count + _PRIOR_CASE_COUNT
    variance = (case_count * stderr**2 + _PRIOR_CASE_COUNT * prior_variance) / total_count
    return compute_t_quantile(total_count - 1) * sqrt(max(variance, stderr**2))
