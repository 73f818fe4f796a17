"""The types that a layout is made of, beyond those that plugins use."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from benchrun.datatypes.views import Block, Line, Part, Passage

Medium = Literal["terminal", "markdown", "html"]
"""A terminal gets a summary that fits one screen. HTML adds charts and browsers to Markdown."""


class RunAnswer(Struct, omit_defaults=True):
    """The result of one run of a `PairPicker` for one case."""

    value: float | None
    answer: str
    """The answer, short enough for a cell."""
    passages: Sequence[Passage] = ()
    """The full answer, notes and reply, shown under the run's name."""


class PairPicker(Struct, kw_only=True):
    """A control that selects two runs, and adds their columns to each row of a `Browser`."""

    runs: list[str]
    """The names of the runs. The first two are selected initially."""
    metric: str
    lower_is_better: bool = False
    zero_is_best: bool = False
    remarks: Sequence[tuple[int, int, str]] = ()
    """The indexes of two runs, and a sentence shown when they are selected in either order."""


class BrowserRow(Struct, omit_defaults=True):
    """One row of a `Browser`. All but its `cells` and `tags` show when the reader opens it."""

    cells: list[str]
    tags: list[list[str]]
    """The row's values for each of the browser's filters."""
    sides: list[list[str]] | None = None
    """Each answer beside its gold value, in full."""
    notes: list[str] | None = None
    facts: list[str] | None = None
    """The value of each metric."""
    passages: Sequence[Passage] = ()
    """Texts that are shown first, one under another, such as the question."""
    replies: Sequence[Passage] = ()
    """Texts that follow those, and the row's drawing."""
    compared: Sequence[Passage] = ()
    """Texts that are shown side by side."""
    runs: Sequence[RunAnswer] = ()
    """One for each run of the browser's `picker`."""


class Browser(Struct, kw_only=True):
    """A table that the reader of an HTML page can search, sort and filter. page.js draws it."""

    noun: str
    """What the rows are. It identifies the table in the URL fragment, so it must be unique."""
    columns: list[str]
    numeric: list[int] = []
    """The indexes of the columns that sort as numbers."""
    filters: list[str]
    data_filters: list[int] = []
    """The indexes of the filters whose values come from the data, which a search also covers."""
    rows: list[BrowserRow]
    sides: list[str] = []
    """The column names of each row's `sides`."""
    facts: list[str] = []
    """The names of each row's `facts`."""
    drawings: Mapping[int, Sequence[Part]] = {}
    """The benchmark's own view of a case, by row index."""
    picker: PairPicker | None = None
    opened: Sequence[int] = ()
    """The indexes of the rows that are expanded initially."""


Layout = Iterator[Block | Browser]


def build_heading(text: str, medium: Medium) -> Block:
    """Return a section heading, or a blank line for a terminal, which omits headings."""
    return "" if medium == "terminal" else Line(text, "heading")


def build_extension_lines(extensions: list[str]) -> list[Block]:
    return [f"Extensions: {', '.join(extensions)}"] if extensions else []
