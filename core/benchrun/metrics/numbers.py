"""Errors and correlations of predicted numbers."""

from collections.abc import Callable, Mapping
from math import copysign, sqrt

import numpy as np

from benchrun.hooks.markers import hookimpl
from benchrun.metrics.registry import MetricType, Numbers, WeightedStatistic


@hookimpl
def benchrun_metric_types() -> list[MetricType]:
    errors = [
        MetricType(
            name="mae",
            takes="number",
            score=compute_absolute_error,
            range=(0, None),
            better="lower",
        ),
        MetricType(
            name="rmse",
            takes="number",
            counts=_count_squared_error,
            pool=_compute_rmse,
            interval_scale="log",
            range=(0, None),
            better="lower",
        ),
    ]
    correlations = [
        MetricType(
            name=name,
            takes="number",
            weighted=function,
            interval_scale="fisher" if name == "pearson" else None,
            range=(-1, 1),
            needs_every_answer=True,
            undefined="gold or the answers do not vary",
        )
        for name, function in (("pearson", prepare_pearson), ("spearman", prepare_spearman))
    ]
    return errors + correlations


def compute_absolute_error(gold: float, answer: float) -> float:
    return abs(answer - gold)


def _count_squared_error(gold: float, answer: float) -> dict[str, float]:
    return {"cases": 1, "squares": float(answer - gold) ** 2}


def _compute_rmse(totals: Mapping[str, float]) -> float:
    # Subtracting a block from the totals can round a sum of squares to just below zero.
    return sqrt(max(0, totals.get("squares", 0)) / totals["cases"])


def prepare_pearson(gold: Numbers, answers: Numbers) -> WeightedStatistic:
    return lambda weights: _compute_correlation(gold, answers, weights)


def prepare_spearman(gold: Numbers, answers: Numbers) -> WeightedStatistic:
    gold_ranks = _build_ranker(gold)
    answer_ranks = _build_ranker(answers)
    return lambda weights: _compute_correlation(gold_ranks(weights), answer_ranks(weights), weights)


def _build_ranker(values: Numbers) -> Callable[[Numbers], Numbers]:
    """Sort once, and return a function from weights to ranks. Ties get their mean rank."""
    _, levels = np.unique(values, return_inverse=True)

    def compute_ranks(weights: Numbers) -> Numbers:
        sizes = np.bincount(levels, weights)
        weighted_ranks: Numbers = (np.cumsum(sizes) - sizes / 2)[levels]
        return weighted_ranks

    return compute_ranks


def _compute_correlation(first: Numbers, second: Numbers, weights: Numbers) -> float | None:
    first = _subtract_mean(first, weights)
    second = _subtract_mean(second, weights)
    # `np.dot` would be quicker, but its rounding depends on the machine's BLAS.
    weighted = weights * first
    denominator = sqrt((weighted * first).sum()) * sqrt((weights * second * second).sum())
    if not denominator:
        return None
    correlation = float((weighted * second).sum() / denominator)
    # Rounding leaves a perfect correlation slightly above or below 1.
    return copysign(1, correlation) if abs(correlation) > 1 - 1e-15 else correlation


def _subtract_mean(values: Numbers, weights: Numbers) -> Numbers:
    # Subtracting one of the values first makes equal values exactly zero.
    shifted: Numbers = values - values[weights.argmax()]
    shifted -= (weights * shifted).sum() / weights.sum()
    return shifted
