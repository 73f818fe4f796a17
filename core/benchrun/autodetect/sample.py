"""Reads the first records of a file whose schema is unknown."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from benchrun.datatypes.benchmark import FILE, ROW, Kind
from benchrun.datatypes.findings import DataError, Finding, filter_failures
from benchrun.datatypes.records import (
    Record,
    Source,
    make_source_error,
    replace_options,
    to_records,
)
from benchrun.datatypes.values import Data, copy_without_nulls, is_finite
from benchrun.readers.paths import get_stem, get_suffix
from benchrun.readers.records import read_batches

MAX_RECORDS = 100_000
_MIN_FULL_ROW_SHARE = 0.5
# A number has no leading zero and at most 15 digits, so that codes such as 007 stay text.
_CELL_PATTERNS: dict[Kind, str] = {
    "number": r"-?(?!0[0-9])[0-9][0-9.,]{0,14}",
    "boolean": r"(?i:true|false)",
    "list": r"(?s:\[.*\])",
    "mapping": r"(?s:\{.*\})",
}


class Sample(NamedTuple):
    source: Source
    records: list[Data]
    """The valid records. There is at least one."""
    warnings: list[Finding]
    errors: list[Finding]
    is_table: bool


def read_sample(source: Source) -> Sample:
    """Read a sample. A table is read again with inferred column types, as scoring will read it."""
    sample = _read_first_records(source)
    if sample.is_table:
        _raise_for_prose(sample)
        sample = _reread_typed_table(source, sample.records)

    # Drop ROW, because an example is renumbered, and NaN, because JSON cannot represent it.
    records: list[Data] = []
    for row in sample.records:
        kept_fields = {key: value for key, value in row.items() if key != ROW and is_finite(value)}
        records.append(copy_without_nulls(kept_fields))
    return sample._replace(records=records)


def _reread_typed_table(source: Source, rows: list[Data]) -> Sample:
    """Read the table again, with the column types that its untyped `rows` suggest."""
    names = {key for row in rows for key in row} - {FILE}
    kinds = {name: _infer_column_kind(name, rows) for name in names}
    source = replace_options(source, dotted_keys=frozenset(kinds))
    sample = _read_first_records(replace(source, fields=kinds))

    # A cell that could not be read as its column's type is still text.
    text_columns: set[str] = set()
    for row in sample.records:
        text_columns.update(key for key, cell in row.items() if isinstance(cell, str))
    if any(kinds.get(name, "text") != "text" for name in text_columns):
        kinds.update(dict.fromkeys(text_columns - {FILE}, "text"))
        sample = _read_first_records(replace(source, fields=kinds))
    return sample


def is_majority(predicate: Callable[[Any], object], values: Sequence[Any]) -> bool:
    """Return whether more than half of `values` satisfy `predicate`."""
    return 2 * sum(bool(predicate(value)) for value in values) > len(values)


def _raise_for_prose(sample: Sample) -> None:
    """Raise `DataError` if a `.txt` file was parsed as a table only because it has commas."""
    has_uneven_rows = any(
        finding.check in ("gold.uneven", "gold.malformed")
        for finding in (*sample.warnings, *sample.errors)
    )
    if get_suffix(sample.source.name) != ".txt" or not has_uneven_rows:
        return
    width_counts = Counter(
        sum(bool(row[key]) for key in row.keys() - {ROW, FILE}) for row in sample.records
    )
    line_count = len(sample.records) + len(sample.errors)
    full_width = max(2, *width_counts)
    if width_counts[full_width] < _MIN_FULL_ROW_SHARE * line_count:
        message = (
            "this looks like prose, not records: its lines have different numbers of cells; "
            "convert it to JSON Lines or CSV, with one case in each row"
        )
        raise make_source_error(sample.source, "file", message)


def _read_first_records(source: Source) -> Sample:
    items = list(islice(to_records(read_batches(source)), MAX_RECORDS))
    findings = [item for item in items if isinstance(item, Finding)]
    records = [item for item in items if isinstance(item, Record)]
    findings += [
        record.finding("gold.malformed", "error", record.problem)
        for record in records
        if record.problem
    ]
    records = [record for record in records if not record.problem]
    if not records:
        raise DataError(f"cannot draft a benchmark from {source.name}", findings)
    if records[0].path != records[-1].path:
        stems = {path: get_stem(path) for path in {record.path for record in records}}
        for record in records:
            record.data.setdefault(FILE, stems[record.path])
    warnings = [
        finding
        for finding in findings
        if finding.severity == "warning" or finding.check == "gold.header"
    ]
    data = [record.data for record in records]
    return Sample(source, data, warnings, filter_failures(findings), records[0].untyped)


def _infer_column_kind(name: str, rows: Sequence[Data]) -> Kind:
    cells = {row[name].strip() for row in rows if row.get(name)}
    for kind, pattern in _CELL_PATTERNS.items():
        if all(re.fullmatch(pattern, cell) for cell in cells):
            return kind
    return "text"
