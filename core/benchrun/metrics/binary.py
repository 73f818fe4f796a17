"""Precision, recall and F1 of one class, `positive`, against all the others."""

from collections.abc import Mapping
from typing import Any

from benchrun.datatypes.labels import Labels
from benchrun.datatypes.values import make_hashable
from benchrun.hooks.markers import hookimpl
from benchrun.metrics.registry import MetricType

Totals = Mapping[str, float]


@hookimpl
def benchrun_metric_types() -> list[MetricType]:
    definitions = [
        ("precision", compute_precision, "no answer is the positive label"),
        ("recall", compute_recall, "no case has the positive label"),
        ("f1", compute_f1, "no case and no answer has the positive label"),
    ]
    return [
        MetricType(
            name=name,
            takes="class",
            counts=_count_confusion_cell,
            pool=pool,
            parameters={"positive": {"type": ["string", "number", "boolean"]}},
            needs_labels=True,
            undefined=reason,
        )
        for name, pool, reason in definitions
    ]


def _count_confusion_cell(gold: Any, answer: Any, positive: Any, labels: Labels) -> dict[str, int]:
    """Count the case's confusion cell. An unanswered case is a false negative or positive."""
    positive_key = make_hashable(labels.resolve_label(positive))
    if make_hashable(gold) == positive_key:
        return {"tp" if make_hashable(answer) == positive_key else "fn": 1}
    return {"fp" if answer is None or make_hashable(answer) == positive_key else "tn": 1}


def compute_precision(totals: Totals, positive: Any) -> float | None:
    return _compute_hit_rate(totals.get("tp", 0), totals.get("fp", 0))


def compute_recall(totals: Totals, positive: Any) -> float | None:
    return _compute_hit_rate(totals.get("tp", 0), totals.get("fn", 0))


def compute_f1(totals: Totals, positive: Any) -> float | None:
    return _compute_hit_rate(2 * totals.get("tp", 0), totals.get("fp", 0) + totals.get("fn", 0))


def _compute_hit_rate(hits: float, errors: float) -> float | None:
    return hits / (hits + errors) if hits + errors else None
