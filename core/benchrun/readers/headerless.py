"""Reads headerless text: a table without column names, or one answer per line."""

import re
from collections.abc import Iterator
from typing import TextIO

from msgspec import structs

from benchrun.datatypes.records import Batches, Source, get_options
from benchrun.readers import limits, naming
from benchrun.readers.delimited import TABLE_SUFFIXES, Layout, read_delimited, sample_rows
from benchrun.readers.paths import get_suffix
from benchrun.readers.tables import Row, Table
from benchrun.readers.text import open_text

_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)"')


def read_headerless(text: TextIO, head: str, header_layout: Layout, source: Source) -> Batches:
    """Yield the records of a file. Use `header_layout` if the file has a header after all."""
    layout, rows = sample_rows(head)
    answer_field = naming.get_bare_value_field(source)
    if answer_field and not _is_table(layout, rows, answer_field, source):
        yield from Table(
            _iter_line_rows(source), _iter_line_rows(source), source, names=[answer_field]
        ).read()
    elif names := naming.infer_column_names(header_layout.header_cells, rows, source):
        yield from naming.check_headerless_table(rows, source)
        yield from read_delimited(text, structs.replace(layout, column_names=names), source)
    else:
        yield from read_delimited(text, header_layout, source)


def _is_table(layout: Layout, rows: list[list[str]], answer_field: str, source: Source) -> bool:
    """Return whether the lines are table rows, rather than answers that contain a separator."""
    if layout.width == 1 or any(len(row) != layout.width for row in rows):
        return False
    if get_suffix(source.name) in TABLE_SUFFIXES or layout.separator == "\t":
        return True
    return not layout.is_spaced and source.fields.get(answer_field) not in ("list", "number")


def _iter_line_rows(source: Source) -> Iterator[Row]:
    """Yield a row for each line. A blank line is an unanswered case, which preserves alignment.

    Trailing blank lines are rows only up to the number of gold cases.
    """
    is_csv = get_suffix(source.name) in TABLE_SUFFIXES
    line_number = last_nonblank_line = 0
    with open_text(source) as (text, _):
        while line := text.readline(limits.MAX_RECORD_BYTES + 2):
            line_number += 1
            line = line.removesuffix("\n").removeprefix("\ufeff")
            if limits.is_too_large(line):
                raise limits.make_record_size_error(source, line_number)
            if line.strip(" \t\x1a"):
                yield from _make_blank_rows(last_nonblank_line + 1, line_number)
                last_nonblank_line = line_number
                if is_csv and (quoted := _QUOTED_CELL.fullmatch(line)):
                    line = quoted[1].replace('""', '"')
                yield line_number, [line], len(line), None
    if source.role == "predictions":
        yield from _make_blank_rows(
            last_nonblank_line + 1,
            min(line_number, get_options(source).gold_size or line_number) + 1,
        )


def _make_blank_rows(start: int, stop: int) -> Iterator[Row]:
    return ((line_number, [""], 0, None) for line_number in range(start, stop))
