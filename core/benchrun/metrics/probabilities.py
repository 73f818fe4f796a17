"""Metrics of the probability of one event. The truth is 1 if it happened, and 0 if not."""

import sys
from bisect import bisect_left
from collections.abc import Hashable, Mapping
from math import fsum, log
from typing import Any

import numpy as np

from benchrun.hooks.markers import hookimpl
from benchrun.metrics.registry import MetricType, Numbers, WeightedStatistic

_POSITIVE = {"positive": {"type": ["string", "number", "boolean"], "default": None}}
_BINS = {"bins": {"type": "integer", "minimum": 1, "maximum": 10_000, "default": 10}}


@hookimpl
def benchrun_metric_types() -> list[MetricType]:
    return [
        MetricType(
            name="auroc",
            takes="probability",
            weighted=prepare_auroc,
            parameters=_POSITIVE,
            undefined="it needs both positive and negative cases",
        ),
        MetricType(
            name="brier",
            takes="probability",
            score=score_brier,
            parameters=_POSITIVE,
            better="lower",
        ),
        MetricType(
            name="log_loss",
            takes="probability",
            score=score_log_loss,
            parameters=_POSITIVE,
            range=(0, None),
            better="lower",
        ),
        MetricType(
            name="calibration_error",
            takes="probability",
            counts=_count_bin_gap,
            pool=_compute_calibration_error,
            noise=_compute_calibration_noise,
            parameters=_POSITIVE | _BINS,
            better="lower",
        ),
    ]


def score_brier(truth: int, probability: float, **_: Any) -> float:
    return (probability - truth) ** 2


def score_log_loss(truth: int, probability: float, **_: Any) -> float:
    """Return the log loss, clipped as in scikit-learn so that it is always finite."""
    true_class_probability = probability if truth else 1 - probability
    return -log(max(true_class_probability, sys.float_info.epsilon))


def _count_bin_gap(
    truth: int, probability: float | None, bins: int, **_: Any
) -> dict[Hashable, float]:
    """Count the case's gap in its bin. Unanswered cases get the maximum gap in a separate bin."""
    if probability is None:
        return {"cases": 1, "unanswered": 1}
    # Multiplying by `bins` would round some probabilities on an edge, such as 0.07, past it.
    bin_index = bisect_left(range(1, int(bins)), probability, key=lambda edge: edge / bins)
    return {"cases": 1, bin_index: probability - truth}


def _compute_calibration_error(totals: Mapping[Hashable, float], **_: Any) -> float:
    return fsum(abs(gap) for key, gap in totals.items() if key != "cases") / totals["cases"]


def _compute_calibration_noise(
    totals: Mapping[Hashable, float], sample: Mapping[Hashable, float], **_: Any
) -> float:
    """Return the total noise in the gaps, which bounds the bias by the triangle inequality."""
    return fsum(
        abs(totals.get(key, 0) / totals["cases"] - sample.get(key, 0) / sample["cases"])
        for key in totals.keys() | sample.keys()
    )


def prepare_auroc(truths: Numbers, probabilities: Numbers, **_: Any) -> WeightedStatistic:
    """Return a function of case weights: the share of correctly ordered positive-negative pairs.

    A tie counts as half. All pairs with an unanswered case count as incorrectly ordered.
    """
    is_answered = ~np.isnan(probabilities)
    levels, ranks = np.unique(probabilities[is_answered], return_inverse=True)
    # A row for each level and one for the unanswered; columns for false, true and unknown.
    rows = np.full(len(truths), len(levels))
    rows[is_answered] = ranks
    cells = np.nan_to_num(truths, nan=2).astype(np.intp) * (len(levels) + 1) + rows

    def compute_auroc(weights: Numbers) -> float | None:
        table = np.bincount(cells, weights, 3 * (len(levels) + 1)).reshape(3, -1)
        negative = table[0, :-1]
        positive = table[1, :-1]
        concordant_pairs = (positive * (np.cumsum(negative) - negative / 2)).sum()
        pair_count = _count_max_pairs(*table.sum(axis=1).tolist())
        return float(concordant_pairs / pair_count) if pair_count else None

    return compute_auroc


def _count_max_pairs(negatives: float, positives: float, unknown: float) -> float:
    """Return the worst-case pair count. With `of`, an unanswered case has an unknown truth."""
    total = negatives + positives + unknown
    positives = min(max(total // 2, positives), positives + unknown)
    return positives * (total - positives)
