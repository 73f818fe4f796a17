"""Lets a paired test compare distances from zero, for a metric with `better: zero`.

Biases of -0.3 and +0.3 differ significantly, and yet neither is better. So a run with a negative
value is reflected before the test.
"""

from dataclasses import replace

from benchrun.datatypes.directions import Direction
from benchrun.datatypes.results import Influence


def get_reflection(value: float | None, better: Direction | None) -> int:
    """Return the factor, 1 or -1, that converts `value` to the quantity that is compared."""
    if better == "zero" and value is not None and value < 0:
        return -1
    return 1


def subtract_values(a: float | None, b: float | None, better: Direction | None) -> float | None:
    """Return `a - b`, or the difference of their absolute values if `better` is `zero`."""
    if a is None or b is None:
        return None
    return get_reflection(a, better) * a - get_reflection(b, better) * b


def reflect_influence(
    influence: Influence | None, value: float | None, better: Direction | None
) -> Influence | None:
    """Return the influence on the compared quantity, given the `influence` on `value`."""
    if influence is None or get_reflection(value, better) == 1:
        return influence

    parts = influence.parts
    if parts:
        parts = [-part for part in parts]
    return replace(
        influence,
        effects=[-effect for effect in influence.effects],
        marks=[~mark for mark in influence.marks],  # equal counts now have opposite effects
        resampled=[-sample if sample else sample for sample in influence.resampled],
        parts=parts,
    )
