"""The direction in which a metric improves, which its key `better` declares."""

from typing import Literal

Direction = Literal["higher", "lower", "zero"]


def orient_value(value: float, better: Direction | None) -> float:
    """Return `value` on a scale on which higher is better."""
    if better == "zero":
        return -abs(value)
    return -value if better == "lower" else value


def get_best_value(
    bounds: tuple[float | None, float | None], better: Direction | None
) -> float | None:
    """Return the best value within `bounds`, or `None` if there is none."""
    return {"higher": bounds[1], "lower": bounds[0], "zero": 0, None: None}[better]
