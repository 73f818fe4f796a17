"""The format `tex`, or `latex`: a table of scores for a document that loads booktabs."""

import re
import unicodedata
from collections.abc import Iterator
from typing import TYPE_CHECKING

from benchrun.datatypes.renderer import (
    Renderer,
)
from benchrun.hooks.markers import hookimpl
from benchrun.output.checksums import append_checksum
from benchrun.renderers.layouts.components import score_cells
from benchrun.renderers.plain_text import escape_controls

if TYPE_CHECKING:
    from benchrun.results.score_table import ScoreCell, ScoreSection, ScoreTable

# Widths in TeX points, used to estimate how many columns fit on a page.
_PAGE_POINTS = 345
_GAP_POINTS = 6
_LETTER_POINTS = 4.4
_DIGIT_POINTS = 3.5  # in the smaller type of an interval
_MAX_HEADING_LINE_LENGTH = 11
_HEADER_COMMENT = r"% Needs \usepackage{booktabs}."
# pdfLaTeX stops at a character that it has no definition for, and at one that needs T1 fonts.
_CHARACTER_MACRO = r"""% A character, or its code point if the engine cannot print it.
\providecommand{\benchrunchar}[2]{\ifdefined\Umathchar #1\else
  \ifcsname u8:\detokenize{#1}\endcsname{\fontencoding{T1}\selectfont #1}\else[U+#2]\fi\fi}"""
_COMMANDS = {
    **{character: f"\\{character}" for character in "_%&#${}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    # After the end of a row, these two would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
    "\N{DAGGER}": r"\dag{}",
    "\N{DOUBLE DAGGER}": r"\ddag{}",
    "\N{SECTION SIGN}": r"\S{}",
    "\N{EM DASH}": r"\textemdash{}",
    "\N{DOWNWARDS ARROW}": r"$\downarrow$",
    "\N{GREATER-THAN OR EQUAL TO}": r"$\geq$",
    "\N{LESS-THAN OR EQUAL TO}": r"$\leq$",
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
for _name in _GREEK.split():
    _case = "SMALL" if _name.islower() else "CAPITAL"
    _letter = _name.upper().replace("LAMBDA", "LAMDA")  # as Unicode spells it
    _COMMANDS[unicodedata.lookup(f"GREEK {_case} LETTER {_letter}")] = f"$\\{_name}$"
_IN_EVERY_FONT = frozenset("àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿßÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝ")


@hookimpl
def benchrun_renderers() -> list[Renderer]:
    return [Renderer(name, render_latex, ["table"]) for name in ("tex", "latex")]


def render_latex(result: ScoreTable) -> str:
    # How the rows got their names matters to the author, and not to a reader of the paper.
    caveats = [
        f"{finding.message}." for finding in result.findings if finding.check != "table.names"
    ]
    lines = []
    for section in result.tables:
        notes = [*score_cells.build_legend([section], "Bold"), *caveats]
        if section is result.tables[0]:
            notes += result.notices
        caption = " ".join([f"{section.title}.", *notes])
        for part in score_cells.split_section(section, _estimate_max_columns(section)):
            lines += ["", *_render_float(part, caption)]
            caption = f"{section.title}, continued."
    body = "\n".join(lines) + "\n"
    if r"\benchrunchar" in body:
        body = f"{_CHARACTER_MACRO}\n{body}"
    return append_checksum(f"{_HEADER_COMMENT}\n{body}", result.kind, "% {}")


def _estimate_max_columns(section: ScoreSection) -> int:
    """Estimate from character counts how many columns fit the page of LaTeX's `article` class."""
    cells = [cell for row in section.rows for cell in row.cells if cell]
    intervals = [len(score_cells.format_cell_interval(cell)) * _DIGIT_POINTS for cell in cells]
    words = [
        len(word) * _LETTER_POINTS for column in section.columns for word in column.heading.split()
    ]
    column_points = max(*intervals, *words, _MAX_HEADING_LINE_LENGTH * _LETTER_POINTS) + _GAP_POINTS
    name_points = max(len(row.model) for row in section.rows) * _LETTER_POINTS + _GAP_POINTS
    return max(2, int((_PAGE_POINTS - name_points) / column_points))


def _render_float(section: ScoreSection, caption: str) -> Iterator[str]:
    yield r"\begin{table}[!htbp]"
    yield rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{_GAP_POINTS // 2}pt}}"
    yield rf"\caption{{{_escape_text(caption)}}}"
    yield r"\medskip"
    yield rf"\begin{{tabular}}{{l{'c' * len(section.columns)}}}"
    yield r"\toprule"
    labels = [score_cells.format_column_label(column) for column in section.columns]
    headings = [_render_heading(label) for label in labels]
    yield _render_row(["Model", *headings])
    yield r"\midrule"
    for index, row in enumerate(section.rows):
        if index:
            yield r"\addlinespace[3pt]"
        cells = [_render_cell(cell) for cell in row.cells]
        yield _render_row([_escape_text(row.model), *cells])
    yield r"\bottomrule"
    yield r"\end{tabular}"
    yield r"\end{table}"


def _render_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _render_heading(text: str) -> str:
    import textwrap

    lines = textwrap.wrap(
        text, _MAX_HEADING_LINE_LENGTH, break_long_words=False, break_on_hyphens=False
    )
    return _stack_lines([_escape_text(line) for line in lines], "b")


def _render_cell(cell: ScoreCell | None) -> str:
    if cell is None:
        return _escape_text(score_cells.NO_RUN)
    value = score_cells.format_cell_value(cell).replace("-", "$-$")
    if cell.bold:
        value = rf"\textbf{{{value}}}"
    if cell.marks:
        value += rf"\textsuperscript{{{_escape_text(score_cells.format_cell_marks(cell))}}}"
    if not cell.ci95:
        return value
    interval = score_cells.format_cell_interval(cell).replace(" ", r"\,").replace("-", "$-$")
    return _stack_lines([value, rf"{{\scriptsize {interval}}}"], "t")


def _stack_lines(lines: list[str], alignment: str) -> str:
    if len(lines) < 2:
        return "".join(lines)
    body = r"\\".join(lines)
    return rf"\begin{{tabular}}[{alignment}]{{@{{}}c@{{}}}}{body}\end{{tabular}}"


def _escape_text(text: str) -> str:
    """Escape `text` so that LaTeX prints it literally."""
    escaped = "".join(map(_escape_character, unicodedata.normalize("NFC", escape_controls(text))))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # prevents ligatures


def _escape_character(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    if character.isascii() or character in _IN_EVERY_FONT:
        return character
    return rf"\benchrunchar{{{character}}}{{{ord(character):04X}}}"
