"""Format the cells and the legend of a `ScoreTable`, for its layout and for LaTeX."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from benchrun.datatypes.values import figure
from benchrun.renderers.layouts.components.formatting import format_interval

if TYPE_CHECKING:
    from benchrun.results.score_table import ScoreCell, ScoreColumn, ScoreMark, ScoreSection

MARKS: dict[ScoreMark, tuple[str, str]] = {
    "missing": ("\N{DAGGER}", "Some cases have no prediction."),
    "invalid": ("!", "Some predictions are invalid."),
    "ungraded": ("?", "Some predictions are ungraded, and have the worst value."),
    "partial": ("\N{DOUBLE DAGGER}", "Only some of gold's cases were scored."),
    "answered_only": ("a", "The metric skips this run's unanswered cases."),
    "repeats": ("r", "The metric depends on the number of repeats."),
    "changed_gold": ("g", "Gold differs from its lock or manifest."),
    "untested": ("\N{SECTION SIGN}", "It could not be tested against the best."),
    "corrected": ("h", "The score is corrected by human labels."),
}
"""Each mark's symbol and meaning."""
NO_RUN = "\N{EM DASH}"
UNDEFINED = "n/a"


def split_section(section: ScoreSection, max_columns: int) -> Iterator[ScoreSection]:
    """Split the columns of `section` into tables of about equal width, each with every row."""
    column_count = len(section.columns)
    part_count = _divide_rounding_up(column_count, max_columns)
    width = _divide_rounding_up(column_count, part_count)
    for start in range(0, column_count, width):
        kept = slice(start, start + width)
        rows = [replace(row, cells=row.cells[kept]) for row in section.rows]
        yield replace(section, columns=section.columns[kept], rows=rows)


def _divide_rounding_up(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor


def format_column_label(column: ScoreColumn) -> str:
    if column.better == "zero":
        return f"{column.heading} (0 is best)"
    if column.better == "lower":
        return f"{column.heading} \N{DOWNWARDS ARROW}"
    return column.heading


def format_cell_value(cell: ScoreCell) -> str:
    return UNDEFINED if cell.value is None else figure(cell.value)


def format_cell_interval(cell: ScoreCell) -> str:
    return f"({format_interval(cell.ci95).replace(' to', ',')})" if cell.ci95 else ""


def format_cell_marks(cell: ScoreCell) -> str:
    return "".join(MARKS[mark][0] for mark in cell.marks)


def build_legend(sections: Sequence[ScoreSection], emphasis: str) -> Iterator[str]:
    """Yield a sentence for each symbol that occurs. `emphasis` names the style of the best."""
    all_cells: list[ScoreCell | None] = []
    for section in sections:
        for row in section.rows:
            all_cells += row.cells
    cells = [cell for cell in all_cells if cell]
    if any(cell.ci95 for cell in cells):
        yield "In brackets: the 95% interval."
    if any(cell.bold for cell in cells):
        yield (
            f"{emphasis}: the best, and all that a paired test cannot tell from it "
            "(5% level, Holm's adjustment)."
        )
    if any(column.better == "lower" for section in sections for column in section.columns):
        yield "\N{DOWNWARDS ARROW} Lower is better."
    for mark, (symbol, meaning) in MARKS.items():
        if any(mark in cell.marks for cell in cells):
            yield f"{symbol} {meaning}"
    if len(cells) < len(all_cells):
        yield "A dash: the model has no run there."
    if any(cell.value is None for cell in cells):
        yield f"{UNDEFINED}: undefined for this run."
