"""The result of `table`: the scores of several models, side by side."""

from dataclasses import dataclass
from typing import Literal

from msgspec import UNSET, UnsetType

from benchrun.datatypes.directions import Direction
from benchrun.datatypes.findings import Finding
from benchrun.results.base import CommandResult
from benchrun.results.limits import LimitKind

ScoreMark = Literal[LimitKind, "untested", "corrected"]


@dataclass(frozen=True, kw_only=True)
class ScoreColumn:
    """What a column holds. `metric` is `None` for a value from the benchmark's own tables."""

    heading: str
    benchmark: str
    metric: str | None
    slice: str | None = None
    slice_value: str | None = None
    better: Direction | None


@dataclass(frozen=True, kw_only=True)
class ScoreCell:
    """One run's score. It is `bold` if it is the best, or not significantly worse than the best."""

    value: float | None
    ci95: tuple[float, float] | None
    n: int | None
    bold: bool
    marks: list[ScoreMark]
    limits: list[str] | UnsetType = UNSET
    """The message of each limit of this score."""


@dataclass(frozen=True)
class ScoreRow:
    """A model's cell in each column, or `None` where it has no run."""

    model: str
    cells: list[ScoreCell | None]


@dataclass(frozen=True)
class ScoreSection:
    """One table."""

    title: str
    columns: list[ScoreColumn]
    rows: list[ScoreRow]


@dataclass(frozen=True, kw_only=True, repr=False)
class ScoreTable(CommandResult):
    """The scores of several models, side by side, as `table` returns them.

    Args:
        format: The version of the saved format.
        kind: Always `"table"`.
        tables: Each has a `title`, `columns` and `rows`. A row has its `model`, and in `cells`
            each column's `value`, `ci95`, `n`, `bold`, `marks` and `limits`, or `None` if it has
            no run.
        notices: The benchmarks' caveats about their results.
        findings: Caveats about the runs, such as why a benchmark has more than one column.

    Example:
        >>> _ = benchrun.new("quiz", yaml_only=True)
        >>> scores = benchrun.table(benchrun.score("quiz", meta={"model": "small"}))
        >>> row = scores.tables[0].rows[0]
        >>> row.model, round(row.cells[0].value, 3)
        ('small', 0.667)
    """

    format: Literal["benchrun.table/1"]
    kind: Literal["table"] = "table"
    tables: list[ScoreSection]
    notices: list[str]
    findings: list[Finding]
