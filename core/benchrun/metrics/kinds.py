"""Validation rules beyond the JSON type for each answer kind, and reference answers."""

import re
from collections.abc import Hashable
from typing import Any

from benchrun.datatypes.benchmark import Answer, Benchmark, Metric
from benchrun.datatypes.labels import Labels, fold_label
from benchrun.datatypes.values import Data, is_number, lookup, make_hashable, show
from benchrun.metrics.math_notation import parse_math_number
from benchrun.metrics.tokenization import ANSWER_TOKENIZERS

MAX_MAGNITUDE = 1e50
"""Errors are squared, and so are their residuals, which must not overflow."""
_TAG = re.compile(r"O|[BIESLU](-\S+)?")
_BINARY_VALUES = {"1": 1, "true": 1, "0": 0, "false": 0}


def parse_binary(value: Any) -> int | None:
    """Return 1 or 0 for `1`, `0`, `true` or `false`, as a value or as text; otherwise `None`."""
    return _BINARY_VALUES.get(fold_label(value))


def get_binary_outcome(gold: Any, metric: Metric) -> int | None:
    """Return 1 if `gold` is the positive outcome, 0 if it is not, or `None` if it is invalid."""
    positive = metric.parameters.get("positive")
    if positive is None:
        return parse_binary(gold)
    return int(fold_label(gold) == fold_label(positive))


def find_gold_error(metric: Metric, gold: Any) -> str | None:
    """Return an error message if `metric` cannot use a gold value of the correct JSON type."""
    if metric.takes == "probability":
        if isinstance(gold, list | dict):
            return f"must be a single label, not {show(gold)}"
        if get_binary_outcome(gold, metric) is None:
            hint = f"or give {metric.name} the label that the probability is of, as `positive`"
            return f"must be 0, 1, true or false, not {show(gold)}; {hint}"
    if metric.takes == "tags":
        return _find_tag_error(gold)
    return _find_magnitude_error(metric, gold)


def find_answer_error(metric: Metric, gold: Any, answer: Any) -> str | None:
    """Return an error message if an answer of the correct JSON type is invalid."""
    # AUROC uses only the order of the answers, so a logit or any other score is valid.
    if metric.takes == "probability" and metric.type != "auroc" and not 0 <= answer <= 1:
        return f"must be a probability from 0 to 1, not {show(answer)}"
    if metric.takes == "grade":
        low, high = metric.range
        if (low is not None and answer < low) or (high is not None and answer > high):
            return f"is {show(answer)}, outside the `range` {show(metric.range)} of {metric.name}"
    if metric.takes == "tags":
        if len(answer) != len(gold):
            return f"must have a tag for each of the {len(gold):,} tokens, not {len(answer):,}"
        return _find_tag_error(answer)
    return _find_magnitude_error(metric, answer)


def needs_value_checks(metric: Metric) -> bool:
    """Return whether `find_gold_error` or `find_answer_error` can report anything for `metric`."""
    return metric.takes in ("probability", "grade", "tags") or _needs_bound(metric)


def _needs_bound(metric: Metric) -> bool:
    is_bounded = metric.over == "case" and None not in metric.range
    return metric.takes in ("number", "grade") and not is_bounded


def _find_magnitude_error(metric: Metric, value: Any) -> str | None:
    if _needs_bound(metric) and is_number(value) and abs(value) > MAX_MAGNITUDE:
        return f"must be within ±{MAX_MAGNITUDE:g}, not {show(value)}"
    return None


def _find_tag_error(tags: list[Any]) -> str | None:
    for tag in tags:
        if not (isinstance(tag, str) and _TAG.fullmatch(tag)):
            return f"must hold tags such as O, B-PER and I-PER, not {show(tag)}"
    return None


def get_vote_key(metric: Metric, answer: Any, labels: Labels) -> Hashable:
    """Return a key that is equal for answers that are equivalent in a majority vote."""
    if metric.takes == "set":
        return frozenset(map(make_hashable, answer))
    if metric.takes == "quote":
        return tuple(ANSWER_TOKENIZERS[_get_normalizer(metric)](answer))
    if metric.answer.kind == "label" and answer not in labels:
        # Variants of a known label are already normalized, so normalize unknown labels too.
        return ("no label", fold_label(answer))
    return make_hashable(answer)


def _get_normalizer(metric: Metric) -> str:
    return "unicode" if metric.parameters.get("normalizer") == "unicode" else "squad"


def parse_gold_number(gold: Any) -> Any:
    """Return `gold` as a number if it is the text of one, and otherwise unchanged."""
    number = parse_math_number(gold) if isinstance(gold, str) else None
    return gold if number is None else number


def get_reference_answer(benchmark: Benchmark, answer: Answer, case: Data) -> Any:
    """Return the oracle's value for one answer field."""
    gold = lookup(case, answer.gold) if answer.gold else None
    for metric in benchmark.metrics_of(answer):
        if metric.grading and metric.grading.reference_field:
            gold = lookup(case, metric.grading.reference_field)
        if metric.takes == "probability":
            return 1 if metric.of else get_binary_outcome(gold, metric)
        if metric.takes == "number":
            return parse_gold_number(gold)
        if metric.takes == "grade":
            # An open range has no best grade, so any grade within it is valid.
            return next(grade for grade in (metric.best, *metric.range, 0) if grade is not None)
    if answer.kind in ("label", "text") and isinstance(gold, list):
        return gold[0] if gold else ""
    return gold
