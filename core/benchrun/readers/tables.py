"""Converts rows of cells, from CSV or from a workbook, to batches of records."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, takewhile
from typing import Any, NamedTuple

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.records import Batch, Source, make_source_error, make_source_finding
from benchrun.datatypes.values import Data, counted, show
from benchrun.readers import cells as cell_reader
from benchrun.readers.columns import Column, normalize_column_name, read_header

HEADER_SEARCH_ROWS = 50
_BATCH_CHARACTERS = 1 << 16
"""A batch ends at about this size, so that long rows do not fill the memory."""
_ROW_OVERHEAD = 32
"""Added to the length of each row, so that short rows make batches of about 2,000."""
_ROW_NAME_SAMPLE_ROWS = 201
"""The header and the 200 rows that are inspected for R's row names."""

# Brackets around several items or a number, as in `[a, b]` and `[1 2]`, but not `[MASK]`.
_LOOKS_LIKE_A_LIST = re.compile(r"\s*\[(?=.*,|[-\d.\s]+\]).*\]\s*", re.DOTALL)


Row = tuple[int, list[str], int, str | None]
"""A row's line number, cells, length in characters, and parse error (or `None`).

A plain tuple is much faster to create than a named tuple.
"""


class _Block(NamedTuple):
    """Consecutive rows with a cell for each column, or else one row with a `problem`."""

    columns: list[Column]
    lines: list[int]
    rows: list[list[str]]
    problem: str | None = None


@dataclass
class Table:
    """A table whose first row is its header, unless it is given `names`."""

    rows: Iterator[Row]
    second_pass_rows: Iterator[Row]
    """A second iterator over the rows. It is consumed only to infer a column's decimal mark."""
    source: Source
    uses_decimal_comma: bool = False
    """Parse `1,250` as 1.25 in a column that has no other evidence of its decimal mark."""
    has_quoted_header: bool = False
    has_number_cells: bool = False
    """Some cells may be a `NumberCell`, which must not reach a record."""
    names: Sequence[str] = ()
    separator: str = ""
    """The text between cells. It is empty for a workbook."""
    _warnings: dict[tuple[str, str | int], Finding] = field(default_factory=dict)

    def read(self) -> Iterator[Batch | Finding]:
        yield from map(self._build_batch, self._iter_blocks(self.rows))
        yield from self._warnings.values()

    def _warn(self, check: str, subject: str | int, message: str, line: int) -> None:
        """Keep the first warning of each check about each subject, such as a column."""
        finding = make_source_finding(self.source, check, "warning", message, line)
        self._warnings.setdefault((check, subject), finding)

    def _iter_blocks(self, rows: Iterator[Row]) -> Iterator[_Block]:
        """Yield the rows in non-empty blocks, skipping blank rows and headers."""
        sample = list(islice(rows, _ROW_NAME_SAMPLE_ROWS if self.has_quoted_header else 1))
        if not sample:
            return
        line, header, _, _ = sample[0]
        names = ["", *header] if _has_row_names(header, sample[1:]) else header
        if self.names:
            names = header = list(self.names)
        columns = read_header(names, line, self.source)
        width = len(names)
        header_keys = sorted(map(normalize_column_name, header))
        # Only a row that starts with a blank or with a column's name can be blank or a header.
        header_prefixes = {"", *header_keys, *(name.strip().casefold() for name in header)}
        block = _Block(columns, [], [])
        block_size = row_count = 0
        lines_by_width: defaultdict[int, list[int]] = defaultdict(list)
        for line, cells, length, problem in chain(sample, rows):
            is_header = False
            if problem or len(cells) != width or cells[0].strip().casefold() in header_prefixes:
                # In a table of one column, a quoted empty cell is a record without an answer.
                if not (any(map(str.strip, cells)) or width == len(cells) == 1):
                    continue
                is_same_header = cells == header and (width > 1 or not self.names)
                is_header = is_same_header or (width > 1 and _has_column_keys(cells, header_keys))
                problem = problem or _describe_extra_cells(cells, width)
            if block.rows and (is_header or problem or block_size > _BATCH_CHARACTERS):
                yield block
                block = _Block(columns, [], [])
                block_size = 0
            if is_header:  # concatenated files may order their columns differently
                columns = read_header(names if cells == header else cells, line, self.source)
                block = _Block(columns, [], [])
                width = len(columns)
            elif problem:
                yield _Block(columns, [line], [cells], problem)
            else:
                if len(cells) != width:
                    lines_by_width[len(cells)].append(line)
                    cells = (cells + [""] * width)[:width]
                block.lines.append(line)
                block.rows.append(cells)
                block_size += length + _ROW_OVERHEAD
                row_count += 1
        if block.rows:
            yield block
        self._check_missing_separator(lines_by_width, row_count, columns)
        self._check_widths(lines_by_width, row_count, columns)

    def _check_missing_separator(
        self, lines_by_width: dict[int, list[int]], row_count: int, columns: list[Column]
    ) -> None:
        """Raise `DataError` if every row lacks one cell, so that a column may have shifted."""
        short_lines = lines_by_width.get(len(columns) - 1, [])
        if not (self.separator and columns[-1].name and len(short_lines) == row_count > 1):
            return
        # With fewer columns, the last one is plainly empty, or the only answer is plainly wrong.
        shiftable_columns = [column for column in columns if column.kind != "id" and column.name]
        is_read = not self.source.fields or any(column.kind for column in shiftable_columns[1:])
        if len(shiftable_columns) > 2 and is_read:
            separator = "tab" if self.separator == "\t" else show(self.separator)
            message = (
                f"a {separator} is missing in every row: the header has {len(columns)} cells, and "
                f"each of the {row_count:,} rows has {len(columns) - 1}; restore it, or remove "
                f"{show(columns[-1].name)} from the header if that column is empty"
            )
            raise make_source_error(self.source, "uneven", message, short_lines[0])

    def _check_widths(
        self, lines_by_width: dict[int, list[int]], row_count: int, columns: list[Column]
    ) -> None:
        """Warn about rows with an unexpected width, if a known column could be shifted."""
        shiftable_columns = [column for column in columns if column.kind != "id" and column.name]
        if not any(column.kind for column in shiftable_columns[1:]):  # the first cell cannot shift
            return
        # Some programs end every row with a separator, so the most common width is also valid.
        uneven_counts = {width: len(lines) for width, lines in lines_by_width.items()}
        counts = Counter({len(columns): row_count - sum(uneven_counts.values())})
        counts.update(uneven_counts)
        most_common_width, _ = counts.most_common(1)[0]

        for width in sorted(lines_by_width.keys() - {most_common_width}):
            message = (
                f"{counted(counts[width], 'row')} with {width} cells, the first here, under a "
                f"header with {len(columns)}; check that no cell has moved, and quote any that "
                "holds the separator"
            )
            self._warn("uneven", width, message, lines_by_width[width][0])

    def _build_batch(self, block: _Block) -> Batch:
        columns, lines, rows, problem = block
        # pandas and R leave the header of their index empty.
        labels = [] if columns[0].name else [cells[0] for cells in rows]
        batch = Batch([{} for _ in rows], self.source.name, lines, problem)
        batch.row_labels = labels if any(labels) else ()
        if problem:  # cells after the first may have shifted, so only a leading id is trusted
            id_columns = takewhile(lambda column: column.kind == "id", columns)
            batch.rows[0] = {
                column.name: cell for column, cell in zip(id_columns, rows[0], strict=False)
            }
            return batch
        batch.untyped, batch.has_nulls = True, False
        for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
            values, has_nulls = self._parse_column(column, cells, lines)
            _store_column(batch.rows, column.key_path, values)
            batch.has_nulls |= has_nulls and bool(column.name)
        return batch

    def _parse_column(
        self, column: Column, cells: Sequence[str], lines: list[int]
    ) -> tuple[Sequence[Any], bool]:
        """Return a column's values in one block, and whether they may contain `None`."""
        text = "".join(cells)
        kind = column.kind
        if self.source.role in ("predictions", "inputs", "labels") and "'" in text:
            cells = [cell_reader.unescape_formula(cell) for cell in cells]
        has_blanks = not all(map(str.strip, cells))
        may_be_json = kind in (None, "label") and ("[" in text or "{" in text)
        if kind in (None, "id", "text", "label") and not (has_blanks or may_be_json):
            if self.has_number_cells:
                return list(map(str, cells)), False
            return cells, False

        if len(column.key_path) > 1 and kind in (None, "label"):
            values = list(map(cell_reader.parse_untyped_cell, cells))
        else:
            needs_grouping = kind == "number" and cell_reader.may_need_grouping(cells)
            grouping = self._groupings[column.name] if needs_grouping else {".": False}
            values = [cell_reader.read_cell(cell, kind, grouping) for cell in cells]
        if kind == "label" and may_be_json and self.source.role == "gold":
            self._check_brackets(column.name, values, lines)
        return values, has_blanks or "null" in text or "None" in text

    def _check_brackets(self, name: str, values: list[Any], lines: list[int]) -> None:
        # `[0, 1]` may be an interval, and locks hold it as text, so it is not read as a list.
        for line, value in zip(lines, values, strict=True):
            if isinstance(value, str) and _LOOKS_LIKE_A_LIST.fullmatch(value):
                message = (
                    f"{show(value)} in {show(name)} is read as text, not as a list of right "
                    'answers; write a list as ["a", "b"], or give the field a type in the schema'
                )
                self._warn("brackets", name, message, line)
                return

    @cached_property
    def _groupings(self) -> dict[str, cell_reader.Grouping]:
        """The grouping of each numeric column, inferred in a separate pass over the whole table.

        Inferring it from a sample would make the score depend on the row order.
        """
        usages_by_column: defaultdict[str, cell_reader.MarkUsages] = defaultdict(dict)
        for columns, lines, rows, problem in self._iter_blocks(self.second_pass_rows):
            for index, column in enumerate(columns):
                if column.kind == "number" and not problem:
                    usages = usages_by_column[column.name]
                    for line, cells in zip(lines, rows, strict=True):
                        usage = cell_reader.classify_mark(cells[index])
                        if usage and usage not in usages:
                            usages[usage] = line, cells[index]
        groupings = {}
        for name, usages in usages_by_column.items():
            groupings[name], warning = cell_reader.infer_grouping(usages, self.uses_decimal_comma)
            if warning:
                line, message = warning
                self._warn("numbers", name, f"{show(name)} {message}", line)
        return groupings


def _has_row_names(header: list[str], sample: list[Row]) -> bool:
    """Return whether each row starts with a row number that has no header cell, as in R."""
    rows = [cells for _, cells, _, problem in sample if any(cells) and not problem]
    is_wider = all(len(cells) == len(header) + 1 for cells in rows)
    is_numbered = is_wider and all(cells[0] == str(number) for number, cells in enumerate(rows, 1))
    return is_numbered and any(cells[-1].strip() for cells in rows)


def _has_column_keys(cells: list[str], header_keys: list[str]) -> bool:
    """Return whether `cells` are the header's column names, in any order."""
    if len(cells) != len(header_keys):
        return False
    return sorted(map(normalize_column_name, cells)) == header_keys


def _describe_extra_cells(cells: list[str], width: int) -> str | None:
    if not any(map(str.strip, cells[width:])):
        return None
    return (
        f"the row has {len(cells)} cells and the header has {width}; "
        "put quotes around a cell that contains the separator"
    )


def _store_column(records: list[Data], key_path: list[str], values: Sequence[Any]) -> None:
    """Store a column's values in `records`. If two columns share a key path, the first wins."""
    for key in key_path[:-1]:
        for record in records:
            if not isinstance(record.get(key), dict):
                record[key] = {}
        records = [record[key] for record in records]
    key = key_path[-1]
    if len(key_path) > 1 or key in records[0]:
        existing_values = [record.get(key) for record in records]
        values = [
            new if old is None else old for old, new in zip(existing_values, values, strict=True)
        ]
    if key:
        for record, value in zip(records, values, strict=True):
            record[key] = value
