"""Computes a metric's corrected value from the scores and the labels of a report's cases."""

import numpy as np
from numpy.typing import NDArray

from benchrun.datatypes.columns import Codes
from benchrun.datatypes.results import CaseResult, Correction, RepeatResult
from benchrun.results.report import Report, list_repeat_results
from benchrun.stats.estimates import Values, rank_names
from benchrun.stats.prediction_powered import (
    CorrectedMean,
    compute_agreement,
    estimate_corrected_mean,
)


def explain_uncorrectable(report: Report, name: str) -> str | None:
    """Return why labels cannot correct the metric `name`, or `None` if they can."""
    metric = report.metrics[name]
    influence = report.influence.get(name)
    if metric.value is None:
        return f"{name} has no value to correct: {metric.reason}"
    if metric.over != "case" or (influence and influence.marks):
        return f"{name} is not an unweighted mean over cases, so labels cannot correct it"
    return None


def is_answered(result: CaseResult | RepeatResult) -> bool:
    return result.status in ("scored", "ungraded")


def needs_label(result: CaseResult | RepeatResult, name: str) -> bool:
    """Return whether `result` has a valid prediction to which the metric `name` applies."""
    return is_answered(result) and result.metrics.get(name) is not None


def compute_corrected_mean(report: Report, name: str) -> CorrectedMean | None:
    """Return the corrected mean of metric `name`, or `None` if too few groups have a label."""
    if not report.cases:
        return None
    return estimate_corrected_mean(*_build_columns(report, name), report.metrics[name].range)


def build_correction(report: Report, name: str) -> Correction | None:
    """Return the `corrected` entry of metric `name`, or `None` if too few groups have a label."""
    groups, scores, labels, answered_mask = _build_columns(report, name)
    bounds = report.metrics[name].range
    mean = estimate_corrected_mean(groups, scores, labels, answered_mask, bounds)
    if mean is None:
        return None
    is_labelled = ~np.isnan(labels)
    # An ungraded answer has the worst value but no verdict, so it agrees with no label.
    statuses: list[str] = []
    for case in report.cases:
        statuses.extend(result.status for result in list_repeat_results(case))
    verdicts = np.where(np.array(statuses) == "ungraded", np.nan, scores)
    agreement, kappa = compute_agreement(labels[is_labelled], verdicts[is_labelled])
    return Correction(
        value=mean.value,
        stderr=mean.stderr,
        ci95=mean.ci95,
        label_count=int(is_labelled.sum()),
        agreement=agreement,
        kappa=kappa,
    )


def _build_columns(report: Report, name: str) -> tuple[Codes, Values, Values, NDArray[np.bool_]]:
    """Return each prediction's group, score, label, and whether it is valid."""
    group_names: list[str] = []
    results: list[CaseResult | RepeatResult] = []
    for case in report.cases:
        for result in list_repeat_results(case):
            group_names.append(case.group)
            results.append(result)

    groups = rank_names(group_names)
    scores = np.array([result.metrics.get(name) for result in results], dtype=float)
    labels = np.array([(result.labels or {}).get(name) for result in results], dtype=float)
    answered_mask = np.array([is_answered(result) for result in results])
    return groups, scores, labels, answered_mask
