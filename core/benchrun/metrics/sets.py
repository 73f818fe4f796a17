"""Metrics of sets of labels, and of the spans that a sequence of tags marks."""

from collections.abc import Mapping
from typing import Any

from benchrun.datatypes.labels import Labels
from benchrun.datatypes.values import make_hashable
from benchrun.hooks.markers import hookimpl
from benchrun.metrics.registry import MetricType


@hookimpl
def benchrun_metric_types() -> list[MetricType]:
    return [
        MetricType(name="set_match", takes="set", score=score_set_match),
        MetricType(
            name="micro_f1",
            takes="set",
            counts=_count_label_overlap,
            pool=_compute_f1,
            needs_labels=True,
            undefined="gold and the answers are all empty",
        ),
        MetricType(
            name="span_f1",
            takes="tags",
            counts=_count_span_overlap,
            pool=_compute_f1,
            undefined="gold and the answers have no span",
        ),
    ]


def score_set_match(gold: list[Any], answer: list[Any]) -> float:
    return float(set(map(make_hashable, gold)) == set(map(make_hashable, answer)))


def _count_label_overlap(
    gold: list[Any], answer: list[Any] | None, labels: Labels
) -> dict[str, int]:
    """Count hits and errors. An unanswered case errs on every label, and no answer errs on more.

    Without that cap, deleting an answer with many items outside `labels` would raise the score.
    """
    max_errors = max(len(labels), 1)
    if answer is None:
        return {"cases": 1, "errors": max_errors}
    counts = _count_overlap(set(map(make_hashable, gold)), set(map(make_hashable, answer)))
    return counts | {"errors": min(counts["errors"], max_errors)}


def _count_span_overlap(gold: list[str], answer: list[str] | None) -> dict[str, int]:
    """Count hits and errors. An unanswered case misses every span and adds one error per token."""
    if answer is None:
        return {"cases": 1, "errors": len(_extract_spans(gold)) + len(gold)}
    return _count_overlap(_extract_spans(gold), _extract_spans(answer))


def _count_overlap(expected: set[Any], actual: set[Any]) -> dict[str, int]:
    return {"cases": 1, "hits": len(expected & actual), "errors": len(expected ^ actual)}


def _compute_f1(totals: Mapping[str, float]) -> float | None:
    hits = totals.get("hits", 0)
    errors = totals.get("errors", 0)
    return 2 * hits / (2 * hits + errors) if hits or errors else None


def _extract_spans(tags: list[str]) -> set[tuple[str, int, int]]:
    """Return the type, first token index and last token index of each span.

    As in conlleval, an `I` without an open span starts one. `E` and `L` end a span, and `S` and `U`
    are single-token spans.
    """
    spans: list[tuple[str, int, int]] = []
    open_type = None
    for index, tag in enumerate(tags):
        prefix, _, span_type = tag.partition("-")
        if prefix in "IEL" and span_type == open_type:
            spans[-1] = (span_type, spans[-1][1], index)
        elif prefix != "O":
            spans.append((span_type, index, index))
        open_type = span_type if prefix in "BI" else None
    return set(spans)
