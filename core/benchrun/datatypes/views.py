"""The building blocks of reports, which every output format can render.

All their text is plain: each renderer escapes it, so Markdown and HTML in it have no effect.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

Mark = Literal["good", "bad", "doubt"]
"""Shown in HTML as a colour and a symbol. Other formats drop it, so repeat it in the text."""


class Cell(Struct, frozen=True, omit_defaults=True):
    """A table cell with formatting. A cell without any can be a plain string.

    Args:
        text: The content.
        mark: `good`, `bad` or `doubt`.
        shade: The intensity of the background from 0 to 1, as in a heat map.
        strong: Show the text in bold, or with a `*` after it where there is no bold.
        note: Smaller text that follows, such as an interval.

    Example:
        >>> wrong = benchrun.Cell("60 mg (too high)", mark="bad")
        >>> table = benchrun.Table(["reference", "predicted"], [["50 mg", wrong]])
    """

    text: str
    mark: Mark | None = None
    shade: float | None = None
    strong: bool = False
    note: str = ""


class Table(Struct, frozen=True, tag=True):
    """A table with a header row.

    Args:
        columns: The headings.
        rows: Each row has one string or `Cell` for each column.

    Example:
        >>> table = benchrun.Table(["rule", "cases"], [["overdose", "3"], ["no unit", "1"]])
        >>> view = benchrun.View("Broken rules", [table])
    """

    columns: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]


def is_ragged(table: Table) -> bool:
    """Return whether any row has a different number of cells than the header."""
    return any(len(row) != len(table.columns) for row in table.rows)


class Step(Struct, frozen=True, omit_defaults=True):
    """One event of a timeline, or one turn of a dialogue.

    Args:
        label: The time, the number or the speaker.
        text: What happened or was said.
        mark: `good`, `bad` or `doubt`.
        notes: Remarks shown under the step.

    Example:
        >>> step = benchrun.Step("09:30", "Give the drug", "bad", ["Wrong: allergy not checked"])
    """

    label: str
    text: str
    mark: Mark | None = None
    notes: Sequence[str] = ()


class Steps(Struct, frozen=True, tag=True):
    """A timeline or a dialogue.

    Args:
        steps: The events or turns, in order.

    Example:
        >>> turns = [benchrun.Step("nurse", "Any pain?"), benchrun.Step("patient", "No.")]
        >>> dialogue = benchrun.Steps(turns)
    """

    steps: Sequence[Step]


class Bar(Struct, frozen=True):
    """One bar of a bar chart.

    Args:
        label: The bar's name.
        value: Its value, or `None` if that is undefined.
        ci95: The lower and upper ends of its 95% interval.
        note: Text shown beside it, such as the number of cases.
        range: The lowest and highest possible values, which set the scale. `None` is unbounded.

    Example:
        >>> bar = benchrun.Bar("children", 0.62, ci95=(0.48, 0.74), note="50 cases")
    """

    label: str
    value: float | None
    ci95: tuple[float, float] | None = None
    note: str = ""
    range: tuple[float | None, float | None] = (0, 1)


class Bars(Struct, frozen=True, tag=True):
    """A bar chart.

    Args:
        label: The name of the category axis.
        value: The name of the value axis.
        bars: The bars, in order.

    Example:
        >>> bars = [benchrun.Bar("children", 0.62), benchrun.Bar("adults", 0.81)]
        >>> chart = benchrun.Bars("age group", "accuracy", bars)
    """

    label: str
    value: str
    bars: Sequence[Bar]


class Curves(Struct, frozen=True, tag=True):
    """A line chart of rates, which lie between 0 and 1.

    Args:
        x: The name of the horizontal axis.
        y: The name of the vertical axis.
        lines: Each line's name and its (x, y) points.
        diagonal: Also draw the line y = x, as in a calibration plot.

    Example:
        >>> points = [(0.55, 0.5), (0.75, 0.6), (0.95, 0.9)]
        >>> chart = benchrun.Curves("confidence", "accuracy", {"model": points}, diagonal=True)
    """

    x: str
    y: str
    lines: Mapping[str, Sequence[tuple[float, float]]]
    diagonal: bool = False


Part = str | Table | Steps | Bars | Curves
"""Anything that a `View` or the hook `benchrun_explain` can show. A string is a paragraph."""


@dataclass(frozen=True)
class View:
    """A benchmark's custom section of a report. The hook `benchrun_views` returns these.

    Args:
        title: The heading.
        parts: Its paragraphs, tables, timelines and charts, in order.
        on_screen: Show it in the terminal too. Keep such a section to a few lines.
        screen_only: Omit it from Markdown and HTML, as for a summary of longer sections.
        filters: Further filters for the HTML page's cases: for each one's name, the ids of the
            cases that have each of its values. One named `outcome` overrides benchrun's outcome
            for the cases that it lists.

    Example:
        >>> @benchrun.hookimpl
        ... def benchrun_views(report):
        ...     table = benchrun.Table(["scored"], [[str(report.counts.scored)]])
        ...     return [benchrun.View("Coverage", ["How many cases were answered.", table])]
    """

    title: str
    parts: Sequence[Part]
    on_screen: bool = False
    screen_only: bool | UnsetType = UNSET
    filters: Mapping[str, Mapping[str, Sequence[str]]] | UnsetType = UNSET


class Line(Struct, frozen=True):
    """A styled line of text, for the built-in reports."""

    text: str
    style: Literal["title", "heading", "strong", "error", "warning", "faint", "item", "plain"]


Block = Part | Line
"""A string is a line of plain text; an empty one separates paragraphs."""


class Passage(Struct, frozen=True, omit_defaults=True):
    """A labelled text that a page shows in full, with its line breaks."""

    label: str
    text: str
    marks: tuple[tuple[int, int], ...] = ()
    """The start and end of each span to highlight, in order, as for slicing `text`."""
