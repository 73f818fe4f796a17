"""Macro-F1, computed from summed counts so that it can be resampled."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from math import fsum
from typing import Any

import numpy as np

from benchrun.datatypes.labels import Labels
from benchrun.datatypes.values import make_hashable
from benchrun.hooks.markers import hookimpl
from benchrun.metrics.registry import MetricType, Numbers


@hookimpl
def benchrun_metric_types() -> list[MetricType]:
    return [
        MetricType(
            name="macro_f1",
            takes="class",
            counts=_count_case,
            pool=_compute_worst_mean_f1,
            needs_labels=True,
        )
    ]


def macro_f1(
    gold: Iterable[Any], predicted: Iterable[Any], *, labels: Iterable[Any] | None = None
) -> float | None:
    """Return the unweighted mean of the per-class F1 scores.

    Args:
        gold: Each case's class.
        predicted: Each case's answer. An answer outside `labels` is wrong and adds no class.
        labels: The classes; by default, those in gold. A class that is never in gold and never
            predicted scores 0.

    Returns:
        A value from 0 to 1, or `None` if there are no classes.

    Example:
        >>> round(benchrun.macro_f1(["a", "a", "b"], ["a", "b", "b"]), 3)
        0.667
    """
    totals: Counter[Hashable] = Counter()
    classes = set()
    for truth, answer in zip(gold, predicted, strict=True):
        totals.update(_count_hits_and_errors(truth, answer))
        classes.add(make_hashable(truth))
    if labels is not None:
        classes = set(map(make_hashable, labels))
    return _compute_mean_f1(totals, classes)


def _count_hits_and_errors(gold: Any, answer: Any) -> dict[Hashable, int]:
    """Count a hit, or an error for both the true class and the predicted class."""
    truth = make_hashable(gold)
    predicted = make_hashable(answer)
    if truth == predicted:
        return {("hit", truth): 1}
    if answer is None:
        return {("error", truth): 1}
    return {("error", truth): 1, ("error", predicted): 1}


def _count_case(gold: Any, answer: Any, labels: Labels) -> dict[Hashable, int]:
    """Count one case. An unanswered case also records how many labels it could have named."""
    counts = _count_hits_and_errors(gold, answer)
    if answer is None:
        counts |= {("unanswered", make_hashable(gold)): 1, ("label_count", len(labels)): 1}
    return counts


def _compute_worst_mean_f1(totals: Mapping[Any, float]) -> float | None:
    """Return macro-F1, or a lower bound of it over all answers to the unanswered cases.

    An unanswered case is a false negative of its class, and a false positive of another. That
    may be a label that has not occurred, which adds a class with an F1 of 0.
    """
    classes = {label for part, label in totals if part in ("hit", "error")}
    unanswered_count = fsum(count for (part, _), count in totals.items() if part == "unanswered")
    hit_classes = [label for part, label in totals if part == "hit"]
    if not (unanswered_count and hit_classes):
        return _compute_mean_f1(totals, classes)
    hits, errors, unanswered = (
        np.array([totals.get((part, label), 0) for label in hit_classes], dtype=float)
        for part in ("hit", "error", "unanswered")
    )
    label_count = max((key for part, key in totals if part == "label_count"), default=0)
    max_new_classes = int(min(max(label_count - len(classes), 0), unanswered_count))
    new_class_counts = np.arange(max_new_classes + 1)
    f1_sums = _minimize_f1_sums(
        hits,
        errors,
        np.maximum(unanswered_count - unanswered, 0),
        unanswered_count - new_class_counts,
    )
    return float((f1_sums / (len(classes) + new_class_counts)).min())


def _minimize_f1_sums(hits: Numbers, errors: Numbers, caps: Numbers, budgets: Numbers) -> Numbers:
    """Return, for each of `budgets`, the lowest sum of F1 after adding that many false positives.

    A class takes at most its entry of `caps`, and may take a fraction. F1 is convex in the errors,
    so at the minimum each class that is not at a bound has the denominator `level * sqrt(hits)`.
    """
    slopes = np.sqrt(hits)
    denominators = 2 * hits + errors
    # The number of added errors is piecewise linear in the level, with two knots for each class.
    knots = np.concatenate([denominators / slopes, (denominators + caps) / slopes])
    order = np.argsort(knots, kind="stable")
    total_slopes = np.maximum(np.cumsum(np.concatenate([slopes, -slopes])[order]), 0)
    added_at_knots = np.cumsum([0, *(total_slopes[:-1] * np.diff(knots[order]))])
    levels = np.interp(budgets, added_at_knots, knots[order])
    added = np.clip(levels[:, None] * slopes - denominators, 0, caps)
    f1_sums: Numbers = (2 * hits / (denominators + added)).sum(axis=1)
    return f1_sums


def _compute_mean_f1(totals: Mapping[Any, float], classes: Collection[Hashable]) -> float | None:
    """Return the mean of 2 * hits / (2 * hits + errors) over `classes`."""
    scores: list[float] = []
    for label in classes:
        hits = totals.get(("hit", label))
        if hits:
            errors = totals.get(("error", label), 0)
            scores.append(2 * hits / (2 * hits + errors))
    return fsum(scores) / len(classes) if classes else None
