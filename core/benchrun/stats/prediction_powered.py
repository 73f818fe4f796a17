"""Prediction-powered inference (PPI++; Angelopoulos et al., 2023), clustered by group.

It estimates the mean that human labels would have, from automatic scores of all answers and labels
of a random sample. docs/labels.md has the formulas.
"""

from collections import Counter
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchrun.datatypes.columns import Codes
from benchrun.stats.estimates import Values
from benchrun.stats.intervals import Range, compute_t_p_value, compute_t_quantile
from benchrun.stats.paired import PairedTest
from benchrun.stats.sizes import compute_jackknife_factors, count_effective_groups

MIN_LABELLED_GROUPS = 2
_PSEUDO_COUNT = 0.75
"""The groups added at each corner of (label, score), for errors that a small sample misses."""


class CorrectedMean(NamedTuple):
    value: float
    stderr: float
    ci95: tuple[float, float] | None
    effects: Values
    """Each group's influence on `value`."""
    labelled_group_count: int
    degrees_of_freedom: int
    group_weight: float
    """The share of the range by which one labelled group of average size can move `value`."""


def estimate_corrected_mean(
    groups: Codes, scores: Values, labels: Values, is_answered: NDArray[np.bool_], bounds: Range
) -> CorrectedMean | None:
    """Return the corrected mean, or `None` if fewer than `MIN_LABELLED_GROUPS` have a label.

    Each array has one item per prediction. A NaN score is excluded, and a NaN label is absent.
    Where `is_answered` is false, the score follows from a rule, so it is not corrected.
    """
    group_count = int(groups.max()) + 1
    is_scored = ~np.isnan(scores)
    is_judged = is_scored & is_answered
    is_fixed = is_scored & ~is_answered
    is_labelled = is_judged & ~np.isnan(labels)
    is_unlabelled = is_judged & ~is_labelled
    sizes = np.bincount(groups[is_labelled], minlength=group_count)
    sample_size = int(np.count_nonzero(sizes))
    if sample_size < MIN_LABELLED_GROUPS:
        return None

    def compute_effects(values: Values, mask: NDArray[np.bool_]) -> Values:
        selected = values[mask]
        sums = np.bincount(groups[mask], selected - selected.mean(), group_count)
        return sums / len(selected)

    weight = 0.0
    if is_unlabelled.any() and np.ptp(scores[is_judged]):
        weight = _compute_weight(
            compute_effects(labels, is_labelled) @ compute_effects(scores, is_labelled),
            compute_effects(scores, is_judged),
            int(is_labelled.sum()),
            int(is_unlabelled.sum()),
        )

    residuals = labels - weight * scores
    mean_residual = float(residuals[is_labelled].mean())
    judged_mean = mean_residual
    score_effects = np.zeros(group_count)
    if weight:
        judged_mean += weight * float(scores[is_unlabelled].mean())
        score_effects = weight * compute_effects(scores, is_unlabelled)
    label_effects = compute_effects(residuals, is_labelled) * compute_jackknife_factors(sizes)
    label_effects *= sqrt(sample_size / (sample_size - 1))

    judged_share = float(is_judged.sum() / is_scored.sum())
    expected_labels = np.where(is_fixed, scores, judged_mean)
    value = float(expected_labels[is_scored].mean()) if is_fixed.any() else judged_mean
    label_effects *= judged_share
    score_effects = judged_share * score_effects + compute_effects(expected_labels, is_scored)
    effects = label_effects + score_effects
    stderr = float(np.linalg.norm(effects))

    center, smoothed_stderr = value, stderr
    low, high = bounds
    if low is not None and high is not None:
        corners = np.subtract.outer([low, high], [weight * low, weight * high]) - mean_residual
        smoothed_size = sample_size + corners.size * _PSEUDO_COUNT
        corner_effects = judged_share * corners / smoothed_size
        center += _PSEUDO_COUNT * float(corner_effects.sum())
        smoothed_stderr = hypot(
            np.linalg.norm(label_effects * sample_size / smoothed_size + score_effects),
            sqrt(_PSEUDO_COUNT) * np.linalg.norm(corner_effects),
        )

    degrees_of_freedom = count_effective_groups(sizes) - 1
    margin = compute_t_quantile(degrees_of_freedom) * smoothed_stderr
    ci95 = None
    if margin > 1e-12:  # a smaller margin is a rounding error
        start = min(value, center - margin)
        end = max(value, center + margin)
        ci95 = _clip(start, bounds), _clip(end, bounds)
    return CorrectedMean(
        value=_clip(value, bounds),
        stderr=stderr,
        ci95=ci95,
        effects=effects,
        labelled_group_count=sample_size,
        degrees_of_freedom=degrees_of_freedom,
        group_weight=judged_share / sample_size,
    )


def _compute_weight(
    mean_covariance: float, score_effects: Values, labelled_count: int, unlabelled_count: int
) -> float:
    """Return the weight of the scores that minimizes the variance, clipped to [0, 1].

    `mean_covariance` is between the sample's mean label and its mean score.
    """
    total_count = labelled_count + unlabelled_count
    variance = float(score_effects @ score_effects) * total_count**2 / (total_count - 1)
    if not variance:
        return 0.0
    covariance = mean_covariance * labelled_count
    return _clip(covariance / ((1 + labelled_count / unlabelled_count) * variance), (0, 1))


def _clip(value: float, bounds: Range) -> float:
    return float(np.clip(value, *bounds))


def run_corrected_test(a: CorrectedMean, b: CorrectedMean, bounds: Range) -> PairedTest:
    """Run a t test of `a` minus `b`, paired by group. Their labelled groups may differ.

    A sign-flip test would be invalid, since a group that is labelled in only one run is not
    exchangeable between the runs.
    """
    group_count = min(a.labelled_group_count, b.labelled_group_count)
    stderr = float(np.linalg.norm(a.effects - b.effects))
    low, high = bounds
    span = None if low is None or high is None else float(high - low)
    # Allow for a group that differs in each direction, which the smaller sample may have missed.
    allowance = sqrt(2 * _PSEUDO_COUNT) * max(a.group_weight, b.group_weight) * (span or 0)
    smoothed_stderr = hypot(stderr, allowance)
    difference = a.value - b.value
    if not smoothed_stderr:
        return PairedTest(group_count, stderr, None, None if difference else 1.0)

    degrees_of_freedom = min(a.degrees_of_freedom, b.degrees_of_freedom)
    margin = compute_t_quantile(degrees_of_freedom) * smoothed_stderr
    limits = (None, None) if span is None else (-span, span)
    ci95 = _clip(difference - margin, limits), _clip(difference + margin, limits)
    p_value = compute_t_p_value(abs(difference) / smoothed_stderr, degrees_of_freedom)
    return PairedTest(group_count, stderr, ci95, p_value)


def compute_agreement(labels: Values, scores: Values) -> tuple[float, float | None]:
    """Return the share of equal pairs and Cohen's kappa, which is `None` if all are one value."""
    labels, scores = labels.round(9), scores.round(9)
    agreement = float(np.mean(labels == scores))
    label_counts, score_counts = Counter(labels.tolist()), Counter(scores.tolist())
    matches = sum(count * score_counts[value] for value, count in label_counts.items())
    chance_agreement = matches / len(labels) ** 2
    if chance_agreement == 1:
        return agreement, None
    return agreement, (agreement - chance_agreement) / (1 - chance_agreement)
