"""The layout of a `ScoreTable`."""

from benchrun.datatypes.views import Cell, Line, Table
from benchrun.renderers.layouts.components.blocks import Layout, Medium, build_heading
from benchrun.renderers.layouts.components.findings import build_finding_blocks
from benchrun.renderers.layouts.components.score_cells import (
    NO_RUN,
    build_legend,
    format_cell_interval,
    format_cell_marks,
    format_cell_value,
    format_column_label,
    split_section,
)
from benchrun.results.score_table import (
    ScoreCell,
    ScoreTable,
)

_MAX_TERMINAL_COLUMNS = 3
_MAX_DOCUMENT_COLUMNS = 6


def build_layout(table: ScoreTable, medium: Medium) -> Layout:
    width = _MAX_TERMINAL_COLUMNS if medium == "terminal" else _MAX_DOCUMENT_COLUMNS
    if medium != "terminal":
        yield Line("Scores", "title")
    for section_index, section in enumerate(table.tables):
        if section_index and medium == "terminal":
            yield ""
        yield Line(section.title, "heading")
        for part_index, part in enumerate(split_section(section, width)):
            if part_index:
                yield ""
            rows = [[Cell(row.model), *map(_build_cell, row.cells)] for row in part.rows]
            yield Table(["model", *map(format_column_label, part.columns)], rows)
    yield build_heading("Notes", medium)
    emphasis = "*" if medium == "terminal" else "Bold"
    yield from (Line(text, "faint") for text in build_legend(table.tables, emphasis))
    yield from build_finding_blocks(table.findings, max_per_check=20)
    yield from (Line(notice, "faint") for notice in table.notices)


def _build_cell(cell: ScoreCell | None) -> Cell:
    if cell is None:
        return Cell(NO_RUN)
    return Cell(
        format_cell_value(cell) + format_cell_marks(cell),
        strong=cell.bold,
        note=format_cell_interval(cell),
    )
