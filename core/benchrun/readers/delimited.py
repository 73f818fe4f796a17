"""Reads CSV and TSV: finds the separator and the header, and splits the lines into rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any, TextIO

from msgspec import Struct, structs

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.records import Batch, Source
from benchrun.readers import limits
from benchrun.readers.columns import count_known_columns
from benchrun.readers.tables import HEADER_SEARCH_ROWS, Row, Table
from benchrun.readers.text import open_text

CSV_SUFFIX = ".csv"
TSV_SUFFIX = ".tsv"
TABLE_SUFFIXES = (CSV_SUFFIX, TSV_SUFFIX)
_SEPARATORS = ",;\t|"
# A single-column table is split at a control character, so that commas stay in the cell.
_NO_SEPARATOR = "\x1f"
_SEP_DIRECTIVE = re.compile(r'"?sep=([^"\w])"?[,;\t ]*', re.IGNORECASE)
_SAMPLE_ROWS = 200
_WRAPPED_ROW = re.compile(r'\ufeff?"((?:[^"]|"")*+)"\s*')
# A blank line, a code fence, the end-of-file mark of DOS, or the rule under a Markdown header.
_NOT_A_ROW = re.compile(r"\s*+(```\w*|\x1a)?\s*|[ :|]*\|[ :]*---[-:| ]*+\s*")


class Layout(Struct, frozen=True):
    """The dialect and header of a delimited file."""

    header_line: int
    separator: str
    is_spaced: bool
    """A space follows each separator."""
    width: int
    known_column_count: int
    """The number of benchmark fields that the header names."""
    is_wrapped: bool = False
    """Each entire row is quoted, as when a spreadsheet saves a CSV that it did not split."""
    has_quoted_header: bool = False
    header_cells: Sequence[str] = ()
    column_names: Sequence[str] = ()
    """The names for a headerless table. `header_line` is then the line of its first row."""


def detect_layout(lines: list[str], source: Source) -> Layout:
    """Choose the header line and the separator that name most of the benchmark's fields.

    Ties go to the earliest line, and then to the separator that gives most cells.
    """
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_RECORD_BYTES))
    directive = _SEP_DIRECTIVE.fullmatch(lines[0])
    separators = directive[1] if directive else _SEPARATORS

    layouts: list[Layout] = []
    for line_number, line in enumerate(lines[:HEADER_SEARCH_ROWS], 1):
        if (directive and line_number == 1) or _NOT_A_ROW.fullmatch(line):
            continue
        for separator in separators:
            layouts.extend(_iter_layouts(line, line_number, separator, source))

    def rank_layout(layout: Layout) -> tuple[int, int, int]:
        return layout.known_column_count, -layout.header_line, layout.width

    return max(layouts, key=rank_layout, default=Layout(1, ",", False, 1, 0))


def _iter_layouts(line: str, line_number: int, separator: str, source: Source) -> Iterator[Layout]:
    """Yield the candidate layouts in which `line` is the header."""
    cells = _split_line(line, separator)
    layout = Layout(
        header_line=line_number,
        separator=separator if len(cells) > 1 else _NO_SEPARATOR,
        is_spaced=separator + " " in line and separator != " ",
        width=len(cells),
        known_column_count=count_known_columns(cells, source),
        has_quoted_header='"' in line,
        header_cells=cells,
    )
    yield layout
    if len(cells) == 1 and line.startswith('"'):
        inner_cells = _split_line(cells[0], separator)
        known_count = count_known_columns(inner_cells, source)
        if known_count > 1:
            yield structs.replace(
                layout,
                separator=separator,
                width=len(inner_cells),
                known_column_count=known_count,
                is_wrapped=True,
                has_quoted_header='"' in cells[0],
                header_cells=inner_cells,
            )


def read_delimited(text: TextIO, layout: Layout, source: Source) -> Iterator[Batch | Finding]:
    """Yield the records of a delimited file in batches, followed by any warnings."""

    def reread_rows() -> Iterator[Row]:
        with open_text(source) as (reopened_text, _):
            yield from _RowSplitter(reopened_text, layout, source).iter_rows()

    rows = _RowSplitter(text, layout, source).iter_rows()
    # Spreadsheets use semicolons in locales where the comma is the decimal mark.
    uses_decimal_comma = layout.separator == ";"
    table = Table(
        rows,
        reread_rows(),
        source,
        uses_decimal_comma,
        layout.has_quoted_header,
        names=layout.column_names,
        separator=layout.separator,
    )
    return table.read()


def sample_rows(head: str) -> tuple[Layout, list[list[str]]]:
    """Return the layout and first rows of a headerless table, using the most regular separator."""
    first_line, _, rest = head.partition("\n")
    directive = _SEP_DIRECTIVE.fullmatch(first_line)
    separators = directive[1] if directive else _SEPARATORS
    text = rest if directive else head

    candidates = []
    for separator in separators:
        rows = _parse_first_rows(text, separator)
        if separator == "\t":  # most TSV is unquoted, so a quote may be unbalanced
            unquoted_rows = _parse_first_rows(text, separator, quoting=csv.QUOTE_NONE)
            _, unquoted_row_count = _find_modal_width(unquoted_rows)
            _, quoted_row_count = _find_modal_width(rows)
            if unquoted_row_count > quoted_row_count and _has_uniform_width(unquoted_rows):
                rows = unquoted_rows

        width, row_count = _find_modal_width(rows)
        is_spaced = width > 1 and all(cell[:1] == " " for row in rows for cell in row[1:2])
        if is_spaced:
            rows = _parse_first_rows(text, separator, skipinitialspace=True)
            width, row_count = _find_modal_width(rows)
        layout = Layout(2 if directive else 1, separator, is_spaced, width, 0)
        # Prose has commas followed by spaces, so prefer any other separator on a tie.
        rank = (width > 1, row_count, not is_spaced, separator != ",")
        candidates.append((rank, layout, rows))

    _, layout, rows = max(candidates, key=itemgetter(0))
    if layout.width == 1:
        layout = structs.replace(layout, separator=_NO_SEPARATOR)
    return layout, rows


def _parse_first_rows(text: str, separator: str, **dialect: Any) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, **dialect)
    return [row for row in islice(reader, _SAMPLE_ROWS) if any(row)]


def _has_uniform_width(rows: list[list[str]]) -> bool:
    """Return whether all rows have the same width. Ignore the last, which may be truncated."""
    return len(set(map(len, rows[:-1]))) == 1


def _find_modal_width(rows: list[list[str]]) -> tuple[int, int]:
    """Return the most common row width, and the number of rows that have it."""
    return max(Counter(map(len, rows)).items(), key=itemgetter(1), default=(1, 0))


def _split_line(line: str, separator: str) -> list[str]:
    """Split one line leniently: spaces may precede a quote, and a quote may be unclosed."""
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _unwrap_row(line: str) -> str:
    match = _WRAPPED_ROW.fullmatch(line)
    return match[1].replace('""', '"') if match else line


class _RowSplitter:
    """Splits a file into rows. An unclosed quote invalidates only its own line."""

    def __init__(self, text: TextIO, layout: Layout, source: Source) -> None:
        self._text = text
        self._layout = layout
        self._source = source
        self._line_number = layout.header_line - 1
        """The number of the last consumed line."""
        self._pending_lines: list[str] = []
        """A stack of unsplit lines without line endings. The next line is last."""
        self._unclosed_until = 0
        """The line at which the last search for a closing quote failed. A search from an earlier
        line would also fail, and repeating it for each line would take quadratic time."""
        self._first_line, self._row_length = "", 0
        """The first line of the current quoted row, and the length of that row so far."""
        self._row_lines: list[str] = []
        """The consumed lines of the current quoted row."""
        lines = iter(self._read_row_line, None)
        self._reader = csv.reader(
            lines, delimiter=layout.separator, skipinitialspace=layout.is_spaced, strict=True
        )

    def iter_rows(self) -> Iterator[Row]:
        """Yield the header row and the data rows."""
        lines = self._pending_lines
        separator = self._layout.separator
        is_spaced = self._layout.is_spaced
        for _ in range(self._line_number):
            self._text.readline(limits.MAX_RECORD_BYTES)
        while lines or self._read_more():
            # Each of several concatenated files may start with a byte order mark.
            line = lines.pop().removeprefix("\ufeff")
            self._line_number += 1
            if '"' in line:
                yield self._parse_quoted_row(line)
                continue
            cells = line.split(separator)
            if is_spaced:
                cells = [cell.strip(" ") for cell in cells]
            if (len(cells) > 1 and "---" not in line) or not _NOT_A_ROW.fullmatch(line):
                yield self._line_number, cells, len(line), None

    def _parse_quoted_row(self, line: str) -> Row:
        """Parse the row that starts at `line`, which has quotes and may span several lines."""
        start_line = self._line_number
        separator = self._layout.separator
        self._first_line = line
        self._row_length = 0
        self._row_lines = []
        try:
            cells = next(self._reader)
        except csv.Error:
            self._unclosed_until = max(self._unclosed_until, self._line_number)
            self._line_number = start_line
            self._pending_lines += reversed(self._row_lines[1:])
            return self._recover_misquoted_row(line)
        if ' "' in line and len(self._row_lines) == 1:  # for example: a, "b, c"
            has_leading_quote = any(cell.lstrip(" ").startswith('"') for cell in cells)
            if has_leading_quote and re.search(re.escape(separator) + ' +"', line):
                cells = _split_line(line, separator)
        return start_line, cells, self._row_length, None

    def _read_row_line(self) -> str:
        """Return the next line of the current row. `csv.reader` calls this as its input."""
        line = self._first_line
        if self._row_lines:
            if self._line_number < self._unclosed_until or not (
                self._pending_lines or self._read_more()
            ):
                raise csv.Error("the quote is never closed")
            line = self._pending_lines.pop()
            self._line_number += 1
        self._row_length += len(line) + 1
        if self._row_length > limits.MAX_RECORD_BYTES:
            start_line = self._line_number - len(self._row_lines)
            raise limits.make_record_size_error(self._source, start_line)
        self._row_lines.append(line)
        return line + "\n"

    def _recover_misquoted_row(self, line: str) -> Row:
        """Parse a line with invalid quoting. Set the row's problem unless it is unambiguous."""
        separator = self._layout.separator
        width = self._layout.width
        cells = _split_line(line, separator)
        problem = None
        has_only_extra_spaces = not any('"' in cell for cell in cells)  # as in: "a" ,b
        is_complete = line.count('"') % 2 == 0 and len(cells) == width
        if separator == "\t" and line.count("\t") + 1 == width:
            cells = line.split("\t")  # most TSV is written without any quoting
        elif not (is_complete and (has_only_extra_spaces or self._source.role == "predictions")):
            problem = 'a quote is not closed; inside quotes, write " as ""'
        return self._line_number, cells, len(line), problem

    def _read_more(self) -> bool:
        """Buffer more complete lines. Return `False` at the end of the file."""
        text = self._text.read(1 << 16) + self._text.readline(limits.MAX_RECORD_BYTES + 1)
        lines = text.removesuffix("\n").split("\n") if text else []
        if lines and limits.is_too_large(lines[-1]):
            raise limits.make_record_size_error(self._source, self._line_number + len(lines))

        if self._layout.is_wrapped:
            lines = [_unwrap_row(line) for line in lines]
        self._pending_lines += reversed(lines)
        return bool(lines)
