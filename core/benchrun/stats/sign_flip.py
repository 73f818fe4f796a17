"""The permutation test that flips the sign of each group's contribution to a difference."""

import sys
from collections import Counter
from math import comb, erfc, fsum, log, prod, sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray

_SIMULATION_COUNT = 20_000
_MIN_SIMULATED_P_VALUE = 0.002
"""Below this, too few simulated sums are as extreme to estimate the p-value."""
_DOMINANT_SHARE = 0.4
"""A part with this share of the variance makes the sum bimodal, which no approximation follows."""
# These limits bound the time and the memory of the exact and the simulated test.
_MAX_ENUMERATED_PARTS = 1000
_MAX_ENUMERATED_SUMS = 2**18
_MAX_SIMULATED_MAGNITUDES = 500


def compute_sign_flip_p_value(raw_parts: ArrayLike) -> float:
    """Return the two-sided p-value of the sum of `raw_parts` under random sign flips.

    The result is exact for few distinct magnitudes, and approximated or simulated otherwise.
    """
    parts = np.array(raw_parts, dtype=float)
    magnitude_counts = _count_magnitudes(parts)
    # The margin makes a sum that differs only by a rounding error count as equally extreme.
    threshold = abs(fsum(parts.data)) - 1e-8 * fsum(np.abs(parts).data)
    if threshold <= 0:
        return 1.0

    if len(parts) <= _MAX_ENUMERATED_PARTS:
        sum_count = prod(count + 1 for _, count in magnitude_counts)
        if sum_count <= _MAX_ENUMERATED_SUMS:
            return _compute_exact_p_value(magnitude_counts, threshold)

    magnitudes, multiplicities = np.array(magnitude_counts).T
    p_value = _approximate_p_value(magnitudes, multiplicities, threshold)
    is_dominated = magnitude_counts[-1][0] ** 2 > _DOMINANT_SHARE * fsum((parts**2).data)
    is_simulated = is_dominated and len(magnitude_counts) <= _MAX_SIMULATED_MAGNITUDES
    if not is_simulated or p_value < _MIN_SIMULATED_P_VALUE:
        return p_value
    return _simulate_p_value(magnitude_counts, threshold)


def _count_magnitudes(parts: NDArray[np.float64]) -> list[tuple[float, int]]:
    """Return each distinct absolute value in `parts` with its count, in ascending order."""
    counts: Counter[float] = Counter()
    distinct_values, frequencies = np.unique(np.abs(parts), return_counts=True)
    for value, frequency in zip(distinct_values, frequencies, strict=True):
        counts[float(f"{value:.9e}")] += int(frequency)  # merge rounding differences
    return sorted(counts.items())


def _compute_exact_p_value(magnitude_counts: list[tuple[float, int]], threshold: float) -> float:
    """Return the probability that the absolute sum reaches `threshold`, by enumeration."""
    sums = np.zeros(1)
    probabilities = np.ones(1)
    for magnitude, count in magnitude_counts:
        binomial_pmf = [
            comb(count, positive_count) / 2**count for positive_count in range(count + 1)
        ]
        sums = np.add.outer(sums, magnitude * (2 * np.arange(count + 1) - count)).ravel()
        probabilities = np.multiply.outer(probabilities, binomial_pmf).ravel()
    return min(1.0, fsum(probabilities[np.abs(sums) >= threshold]))


def _simulate_p_value(magnitude_counts: list[tuple[float, int]], threshold: float) -> float:
    """Return the share of seeded random sign flips whose absolute sum reaches `threshold`."""
    rng = np.random.RandomState(0)
    sums = np.zeros(_SIMULATION_COUNT)
    for magnitude, count in magnitude_counts:
        sums += magnitude * (2 * rng.binomial(count, 0.5, _SIMULATION_COUNT) - count)
    return (1 + int((np.abs(sums) >= threshold).sum())) / (_SIMULATION_COUNT + 1)


def _approximate_p_value(
    magnitudes: NDArray[np.float64], counts: NDArray[np.float64], threshold: float
) -> float:
    """Return Barndorff-Nielsen's saddlepoint approximation, which is accurate far into the tail."""
    scale = sqrt((counts * magnitudes**2).sum())
    magnitudes = magnitudes / scale
    # The sums are at least twice the smallest magnitude apart: a continuity correction.
    target = threshold / scale - magnitudes[0]
    if target < 0.1:  # the formula is unstable at the mean, where the normal tail is accurate
        return min(1.0, erfc(target / sqrt(2)))

    saddlepoint = 0.0
    for _ in range(100):  # Newton's method, which converges from below as the slope is concave
        slopes = np.tanh(saddlepoint * magnitudes)
        curvature = (counts * magnitudes**2 * (1 - slopes**2)).sum()
        residual = target - (counts * magnitudes * slopes).sum()
        if residual < 1e-10:
            break
        saddlepoint += residual / curvature

    exponents = saddlepoint * magnitudes
    cumulant = (counts * (np.logaddexp(exponents, -exponents) - log(2))).sum()
    root = sqrt(2 * (saddlepoint * target - cumulant))
    z = root + log(saddlepoint * sqrt(curvature) / root) / root
    p_value = max(erfc(z / sqrt(2)), 2.0 ** (1 - float(counts.sum())), sys.float_info.min)
    return min(1.0, float(f"{p_value:.6e}"))  # NumPy's last digits depend on the machine
