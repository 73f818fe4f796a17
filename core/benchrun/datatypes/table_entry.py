"""An entry in a benchmark's custom tables, which compare several models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchrun.datatypes.directions import Direction


@dataclass(frozen=True)
class TableEntry:
    """One run's value in one of a benchmark's custom tables. `benchrun_tables` returns these.

    `benchrun table` gives each run a row. An entry has an interval and a paired test if it names
    a `metric`, or has values `by_case`.

    Args:
        table: The table's title.
        column: The column's heading.
        value: The value, or `None` if it is undefined.
        metric: A metric of the report to use as the value. The other arguments are then unused.
        by_case: A value for each of the report's `cases`, or `None` for an excluded case.
            Their mean must be `value`.
        equal_weight: A slice whose values get equal weight in that mean.
        function: Makes it a pooled value, like a `Statistic`: `by_case` then has each case's
            counts, and this computes `value` from their totals.
        better: `higher`, `lower`, `zero`, or `None` if no run is to be bold.
        range: The lowest and highest possible values. `None` is unbounded.

    Example:
        >>> @benchrun.hookimpl
        ... def benchrun_tables(report):
        ...     missing = [float(case.status == "missing") for case in report.cases]
        ...     share = report.counts.missing / report.counts.cases
        ...     yield benchrun.TableEntry("Answers", "accuracy", metric="accuracy")
        ...     yield benchrun.TableEntry("Answers", "none", share, by_case=missing, better="lower")
    """

    table: str
    column: str
    value: float | None = None
    metric: str | None = None
    by_case: Sequence[Any] = ()
    equal_weight: str | None = None
    function: Callable[[Mapping[Any, float]], float | None] | None = None
    better: Direction | None = "higher"
    range: tuple[float | None, float | None] = (0, 1)
