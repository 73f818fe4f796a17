"""Reads .xlsx workbooks: the sheet whose header names most of the benchmark's fields."""

import datetime
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.reader import Confidence, CoreReader, Reader
from benchrun.datatypes.records import Batch, Source, make_source_error, make_source_finding
from benchrun.datatypes.values import as_text, counted, is_number, listing, show
from benchrun.extras import import_optional
from benchrun.hooks.markers import hookimpl
from benchrun.readers import limits
from benchrun.readers.cells import NumberCell
from benchrun.readers.columns import count_known_columns, read_header
from benchrun.readers.errors import wrap_read_errors
from benchrun.readers.naming import infer_column_names
from benchrun.readers.paths import get_suffix
from benchrun.readers.tables import HEADER_SEARCH_ROWS, Row, Table
from benchrun.readers.unpacking import is_zip_file, list_zip_members

_SUFFIX = ".xlsx"


@hookimpl
def benchrun_readers() -> list[Reader]:
    return [
        CoreReader(
            name="xlsx",
            read=read_workbook,
            suffixes=[_SUFFIX],
            detect=detect_workbook,
            dataset_rank=5,
        )
    ]


def detect_workbook(source: Source) -> Confidence:
    if not is_zip_file(source):
        return Confidence.NONE
    members = list_zip_members(source)
    if members is None:  # the suffix decides which reader reports the corruption
        is_workbook = get_suffix(source.name) == _SUFFIX
    else:
        is_workbook = "[Content_Types].xml" in members
    return Confidence.CERTAIN if is_workbook else Confidence.NONE


def read_workbook(source: Source) -> Iterator[Batch | Finding]:
    openpyxl = import_optional("openpyxl", "xlsx", f"reading {source.name}")
    with wrap_read_errors(".xlsx workbook", source), source.path.open("rb") as file:

        def load_workbook(*, formulas: bool) -> Any:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about styles, which do not matter here
                return openpyxl.load_workbook(file, read_only=True, data_only=not formulas)

        _check_archive(file, source)
        if table_location := _find_table(load_workbook(formulas=False).worksheets, source):
            sheet = _Sheet(*table_location, source)
            table = Table(sheet.iter_rows(), sheet.iter_rows(), source, has_number_cells=True)
            table.names = sheet.names
            yield from table.read()
            # openpyxl loads either formulas or their results, so this needs a second pass.
            if sheet.valueless_lines:
                yield from sheet.check_formulas(load_workbook(formulas=True))


def _check_archive(file: IO[bytes], source: Source) -> None:
    """Raise `DataError` if a workbook exceeds a limit, before openpyxl loads all its strings."""
    with zipfile.ZipFile(file) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
        size = sum(part.file_size for part in parts)
        limits.check_unpacked_size(size, source, limits.MAX_COMPRESSION_RATIO)
        for part in parts:
            if part.file_size <= limits.MAX_RECORD_BYTES:
                continue
            with archive.open(part) as xml:
                bytes_since_tag = 0
                while chunk := xml.read(1 << 16):
                    bytes_since_tag = 0 if b"<" in chunk else bytes_since_tag + len(chunk)
                    if bytes_since_tag > limits.MAX_RECORD_BYTES:
                        message = f"a cell in {part.filename} is over the limit of 64 MiB"
                        raise make_source_error(source, "limit", f"{message}; shorten it")


def _find_table(sheets: list[Any], source: Source) -> tuple[Any, int, list[str]] | None:
    """Return the sheet to read, its header line (0 if headerless) and its column names."""
    headers = []
    for sheet in sheets:
        non_empty_rows = (
            row for row in _iter_sheet_rows(sheet, source) if any(map(str.strip, row[1]))
        )
        for line, cells, _ in islice(non_empty_rows, HEADER_SEARCH_ROWS):
            headers.append((count_known_columns(cells, source), sheet, line, cells))
    if not headers:
        return None
    best_count, sheet, line, cells = max(headers, key=lambda header: header[0])
    sheet_titles = dict.fromkeys(
        candidate.title for known_count, candidate, _, _ in headers if known_count == best_count
    )
    if best_count and len(sheet_titles) > 1:
        message = (
            f"the sheets {listing(sheet_titles)} all hold {source.role}; keep one in this file"
        )
        raise make_source_error(source, "file", message)
    first_rows = [row for _, candidate, _, row in headers if candidate is sheet]
    if names := infer_column_names(cells, first_rows, source):
        sheet_titles = dict.fromkeys(candidate.title for _, candidate, _, _ in headers)
        if len(sheet_titles) > 1:
            message = (
                f"none of the sheets {listing(sheet_titles)} has a header; keep one in this file"
            )
            raise make_source_error(source, "file", message)
        return sheet, 0, list(names)
    return sheet, line, cells


class _Sheet:
    """The table in one sheet."""

    def __init__(self, sheet: Any, header_line: int, header: list[str], source: Source) -> None:
        self._sheet = sheet
        self._header_line = header_line
        self._source = source
        self._columns = read_header(header, header_line, source)
        self.names = () if header_line else header
        self._non_empty_columns: set[int] = set()
        self.valueless_lines: defaultdict[int, set[int]] = defaultdict(set)
        """For each column index, the lines of cells without a stored value, such as formulas."""

    def iter_rows(self) -> Iterator[Row]:
        """Yield the non-blank rows from the header on, and record the cells that have no value."""
        width = len(self._columns)
        known_indexes = [index for index, column in enumerate(self._columns) if column.kind]
        rows = _iter_sheet_rows(self._sheet, self._source)
        for line, cells, raw_cells in islice(rows, max(self._header_line - 1, 0), None):
            is_blank = not any(map(str.strip, cells))
            # A cell beyond the header is a comment, never a shifted value.
            cells = (cells + [""] * width)[:width]
            for index in known_indexes if line > self._header_line else ():
                if cells[index]:
                    self._non_empty_columns.add(index)
                elif index < len(raw_cells) and _is_valueless(raw_cells[index]):
                    self.valueless_lines[index].add(line)
            if not is_blank:
                yield line, cells, sum(map(len, cells)), None

    def check_formulas(self, formula_workbook: Any) -> Iterator[Finding]:
        """Warn about formulas without a cached value. Raise if a column has no other values."""
        uncached_formulas = defaultdict(list)
        formula_sheet = formula_workbook[self._sheet.title]
        for line, _, raw_cells in _iter_sheet_rows(formula_sheet, self._source):
            for index, lines in self.valueless_lines.items():
                if line in lines and raw_cells[index].data_type == "f":
                    uncached_formulas[index].append(raw_cells[index])
        for index, cells in uncached_formulas.items():
            message = (
                f"{show(self._columns[index].name)} has {counted(len(cells), 'formula')} with no "
                f"saved value, the first in {cells[0].coordinate}; open the workbook in a "
                "spreadsheet and save it, or write the values themselves"
            )
            if index not in self._non_empty_columns:
                raise make_source_error(self._source, "formulas", message, cells[0].row)
            yield make_source_finding(self._source, "formulas", "warning", message, cells[0].row)


def _iter_sheet_rows(sheet: Any, source: Source) -> Iterator[tuple[int, list[str], Any]]:
    """Yield the line number, the cell texts and the openpyxl cells of each row."""
    sheet.reset_dimensions()  # some programs state a size that is too small
    total_size = 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        cells = [_format_cell(cell.value) for cell in row]
        size = sum(map(len, cells))
        if size > limits.MAX_RECORD_BYTES:
            raise limits.make_record_size_error(source, line)
        total_size += size  # shared strings are stored once, so the archive size is no bound
        limits.check_unpacked_size(total_size, source)
        yield line, cells, row


def _format_cell(value: Any) -> str:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().removesuffix("T00:00:00")
    if is_number(value):
        return NumberCell(as_text(value))
    return "" if value is None else as_text(value)


def _is_valueless(cell: Any) -> bool:
    # A gap between cells has no coordinate. A formula whose saved result is "" has another type.
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")
