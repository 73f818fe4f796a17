"""Render blocks as plain text, or styled for a terminal.

The other formats share its escaping of user text, and its conversion of charts to tables.
"""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, NamedTuple

from benchrun.datatypes.values import figure
from benchrun.datatypes.views import Bars, Block, Cell, Curves, Line, Steps, Table
from benchrun.renderers.layouts.components.blocks import Browser
from benchrun.renderers.layouts.components.formatting import format_interval

_CONTROL = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_NUMERIC_CELL = re.compile(r"[-0-9.,e+<]*( to [-0-9.,e+]+)?")
_PLAIN_WIDTH = 100
_STYLES = {
    "title": "bold",
    "heading": "bold",
    "strong": "bold cyan",
    "error": "bold red",
    "warning": "yellow",
    "faint": "dim",
}


class Grid(NamedTuple):
    """A table whose cells are plain text."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


def escape_controls(text: str) -> str:
    """Escape control characters, so that they cannot move the cursor or start a line."""
    if text.isprintable():
        return text
    return re.sub(_CONTROL, lambda match: match[0].encode("unicode_escape").decode(), text)


def escape_ci_commands(text: str) -> str:
    """Escape what CI runners execute: `::` at the start of a line, and `##[` or `##vso[`."""
    text = re.sub(r"(?m)^([^\S\n]*)::", r"\1\\::", text)
    return re.sub(r"##(?=(vso)?\[)", r"#\\#", text)


def detect_numeric_columns(grid: Grid) -> list[bool]:
    """Return whether each column holds only numbers, and so is right-aligned."""
    numeric_flags: list[bool] = []
    for index in range(len(grid.columns)):
        numeric_flags.append(all(_NUMERIC_CELL.fullmatch(row[index]) for row in grid.rows))
    return numeric_flags


def flatten_blocks(blocks: Iterable[Block | Browser]) -> Iterator[Line | Grid]:
    """Yield each block as a line or a grid, with its control characters escaped."""
    for block in blocks:
        if isinstance(block, str):
            yield Line(escape_controls(block), "plain")
        elif isinstance(block, Line):
            yield Line(escape_controls(block.text), block.style)
        else:
            grid = as_grid(block)
            columns = _escape_cells(grid.columns)
            rows = [_escape_cells(row) for row in grid.rows]
            yield Grid(columns, rows)


def _escape_cells(cells: Sequence[str]) -> list[str]:
    return [escape_controls(cell) for cell in cells]


def as_grid(part: Table | Steps | Bars | Curves | Browser) -> Grid:
    """Convert a table, chart or browser to plain cells."""
    if isinstance(part, Browser):
        return Grid(part.columns, [row.cells for row in part.rows])
    if isinstance(part, Table):
        rows = [[_flatten_cell(cell) for cell in row] for row in part.rows]
        return Grid(part.columns, rows)
    if isinstance(part, Curves):
        points: list[list[str]] = []
        for name, line in part.lines.items():
            for point in line:
                coordinates = [figure(coordinate) for coordinate in point]
                points.append([name, *coordinates])
        return Grid(["line", part.x, part.y], points)
    if isinstance(part, Steps):
        columns = ["step", "what", "notes"]
        rows = [[step.label, step.text, "; ".join(step.notes)] for step in part.steps]
    else:
        columns = [part.label, part.value, "95% interval", "note"]
        rows = [
            [bar.label, figure(bar.value), format_interval(bar.ci95), bar.note] for bar in part.bars
        ]
    return _drop_empty_columns(columns, rows)


def _drop_empty_columns(columns: list[str], rows: list[list[str]]) -> Grid:
    """Return a grid without the columns, after the first two, that are empty in every row."""
    kept_indexes: list[int] = []
    for index in range(len(columns)):
        is_required = index < 2
        if is_required or any(row[index] not in ("", "-") for row in rows):
            kept_indexes.append(index)

    kept_rows: list[list[str]] = []
    for row in rows:
        kept_rows.append([row[index] for index in kept_indexes])
    return Grid([columns[index] for index in kept_indexes], kept_rows)


def _flatten_cell(cell: str | Cell) -> str:
    if isinstance(cell, str):
        return cell
    strong_marker = "*" if cell.strong else ""
    return " ".join(part for part in (cell.text, cell.note, strong_marker) if part)


def render_blocks(blocks: Iterable[Block | Browser], stream: IO[str] | None = None) -> str:
    """Render `blocks`, styled and wrapped if `stream` is a terminal. Tables always wrap."""
    # Importing rich can take longer than a small run, so it draws only what needs it.
    lines = []
    for part in flatten_blocks(blocks):
        if stream is not None and stream.isatty():
            lines += _render_with_rich(part, stream)
        elif isinstance(part, Line):
            lines.append(f"  {part.text}" if part.style == "item" else part.text)
        else:
            lines += _pad_grid(part) or _render_with_rich(part, None)
    return escape_ci_commands("".join(line.rstrip(" ") + "\n" for line in lines))


def _pad_grid(grid: Grid) -> list[str] | None:
    """Return the aligned lines of `grid`, or `None` if it must wrap or is not ASCII."""
    rows = [grid.columns, *grid.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    is_ascii = all(cell.isascii() for row in rows for cell in row)
    if not is_ascii or sum(widths) + 2 * len(widths) > _PLAIN_WIDTH:
        return None
    alignments = [">" if is_numeric else "<" for is_numeric in detect_numeric_columns(grid)]
    specs = [f"{side}{width or ''}" for side, width in zip(alignments, widths, strict=True)]
    return ["  ".join(map(format, row, specs, strict=True)) for row in rows]


def _render_with_rich(part: Line | Grid, terminal: IO[str] | None) -> list[str]:
    from rich.console import Console
    from rich.padding import Padding
    from rich.table import Table
    from rich.text import Text

    styled = bool(terminal) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    buffer = io.StringIO()
    console = Console(
        file=buffer,
        width=Console(file=terminal).width if terminal else _PLAIN_WIDTH,
        color_system="standard" if styled else None,
        force_terminal=styled,
        force_jupyter=False,
        legacy_windows=False,
    )
    # Text() keeps rich from reading [brackets] as markup.
    if isinstance(part, Line):
        text = Text(part.text, _STYLES.get(part.style, ""))
        console.print(Padding(text, (0, 0, 0, 2)) if part.style == "item" else text)
    else:
        table = Table(box=None, pad_edge=False, header_style="underline")
        for name, is_numeric in zip(part.columns, detect_numeric_columns(part), strict=True):
            table.add_column(Text(name), justify="right" if is_numeric else "left", overflow="fold")
        for row in part.rows:
            table.add_row(*map(Text, row))
        console.print(table)
    return buffer.getvalue().splitlines()
