"""The format `markdown`, in GitHub's dialect."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from benchrun.datatypes.renderer import (
    RESULT_KINDS,
    Renderer,
)
from benchrun.datatypes.views import Cell, Line, Table
from benchrun.hooks.markers import hookimpl
from benchrun.output.checksums import append_checksum
from benchrun.renderers.layouts.dispatch import build_layout
from benchrun.renderers.plain_text import (
    Grid,
    detect_numeric_columns,
    escape_ci_commands,
    escape_controls,
    flatten_blocks,
)

if TYPE_CHECKING:
    from benchrun.results.base import CommandResult

# What GitHub would read as markup, a mention or a link. An underscore inside a word is safe.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
# What would start a list or a rule at the beginning of a line.
_BLOCK_START = re.compile(r"^([0-9]*)([-+=]|(?<=[0-9])[.)](?= |$))")
_PREFIXES = {"title": "# ", "heading": "## ", "item": "- "}


@hookimpl
def benchrun_renderers() -> list[Renderer]:
    return [Renderer("markdown", render_markdown)]


def render_markdown(result: CommandResult) -> str:
    text = ""
    in_list = False
    # Markdown spaces its paragraphs itself.
    blocks = list(filter(None, build_layout(result, "markdown")))
    for block, part in zip(blocks, flatten_blocks(blocks), strict=True):
        is_item = isinstance(part, Line) and part.style == "item"
        text += "\n" if is_item and in_list else "\n\n"
        if isinstance(part, Grid):
            text += _render_table(part, block.rows if isinstance(block, Table) else part.rows)
        else:
            text += _render_line(part)
        in_list = is_item
    text = escape_ci_commands(text.lstrip("\n") + "\n")
    if result.kind not in RESULT_KINDS:  # a card has a checksum of its own
        return text
    return append_checksum(text, result.kind, "\n<!-- {} -->")


def _render_table(grid: Grid, rows: Sequence[Sequence[str | Cell]]) -> str:
    rule = "|".join("---:" if is_numeric else "---" for is_numeric in detect_numeric_columns(grid))
    return "\n".join([_render_row(grid.columns), f"|{rule}|", *map(_render_row, rows)])


def _render_line(part: Line) -> str:
    text = _BLOCK_START.sub(r"\1\\\2", _escape_markup(part.text))
    if part.style in ("strong", "error", "warning"):
        return f"**{text}**"
    return _PREFIXES.get(part.style, "") + text


def _render_row(cells: Sequence[str | Cell]) -> str:
    return "| " + " | ".join(map(_render_cell, cells)) + " |"


def _render_cell(cell: str | Cell) -> str:
    if isinstance(cell, str):
        return _escape_markup(cell)
    text = f"**{_escape_markup(cell.text)}**" if cell.strong else _escape_markup(cell.text)
    return f"{text} {_escape_markup(cell.note)}".rstrip()


def _escape_markup(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", escape_controls(text).strip())
