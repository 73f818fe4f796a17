"""Exact and numeric match: metrics that score each case as 1 or 0."""

from decimal import Decimal, localcontext
from numbers import Integral, Real
from typing import Any

from benchrun.datatypes.labels import get_answer_labels
from benchrun.datatypes.values import compose_text, make_hashable, to_python_value
from benchrun.hooks.markers import hookimpl
from benchrun.metrics.registry import MetricType

_TOLERANCE = {"type": "number", "minimum": 0, "default": 0}


@hookimpl
def benchrun_metric_types() -> list[MetricType]:
    parameters = {"tolerance": _TOLERANCE, "relative_tolerance": _TOLERANCE}
    return [
        MetricType(name="exact_match", takes="label", score=_score_exact_match),
        MetricType(
            name="numeric_match", takes="number", score=numeric_match, parameters=parameters
        ),
    ]


def exact_match(gold: Any, predicted: Any) -> float:
    """Return whether the prediction is the correct answer.

    Args:
        gold: The correct answer, or a list of answers that are all correct.
        predicted: The answer to score. Values are compared as JSON, so `1` is not `"1"`. Text is
            compared in Unicode's form NFC.

    Returns:
        1 or 0.

    Example:
        >>> benchrun.exact_match(["B", "C"], "C"), benchrun.exact_match("B", "b")
        (1.0, 0.0)
    """
    accepted = gold if isinstance(to_python_value(gold), list | tuple | set | frozenset) else [gold]
    return _score_exact_match(compose_text(list(accepted)), compose_text(predicted))


def _score_exact_match(gold: Any, predicted: Any) -> float:
    """Compare without normalizing: scoring has already repaired the answer, unless `--exact`."""
    accepted = get_answer_labels(gold, "label")
    return float(predicted is not None and make_hashable(predicted) in map(make_hashable, accepted))


def numeric_match(
    gold: float, predicted: Any, *, tolerance: float = 0, relative_tolerance: float = 0
) -> float:
    """Return whether the prediction is a number within either tolerance of gold, inclusive.

    Floats count to 15 significant digits, so `0.1 + 0.2` matches `0.3`.

    Args:
        gold: The correct number.
        predicted: The answer to score. Anything but a finite number is wrong.
        tolerance: The largest difference that is still correct.
        relative_tolerance: The largest correct difference, as a fraction of `gold`.

    Returns:
        1 or 0.

    Example:
        >>> benchrun.numeric_match(200, 190, relative_tolerance=0.05)
        1.0
    """
    if isinstance(predicted, bool) or not isinstance(predicted, Real | Decimal):
        return 0.0
    answer = _to_decimal(predicted)
    reference = _to_decimal(gold)
    if not answer.is_finite():
        return 0.0
    with localcontext(prec=100):
        max_difference = max(
            _to_decimal(tolerance), _to_decimal(relative_tolerance) * abs(reference)
        )
        return float(abs(answer - reference) <= max_difference)


def _to_decimal(number: Any) -> Decimal:
    if isinstance(number, Decimal):
        return number
    if isinstance(number, Integral):
        return Decimal(int(number))
    if float(number).is_integer():  # a large integer keeps all its digits
        return Decimal(repr(float(number)))
    return Decimal(f"{float(number):.15g}")
