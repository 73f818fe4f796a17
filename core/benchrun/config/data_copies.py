"""Recognizes a copy of a data file: byte for byte, compressed, or converted to another format."""

import filecmp
import hashlib
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

from benchrun.datatypes.findings import DataError, UsageError
from benchrun.datatypes.records import Record, Source, to_records
from benchrun.datatypes.values import Data, parse_json_or
from benchrun.readers.compression import is_compressed, open_bytes
from benchrun.readers.records import read_batches

_COMPARED_RECORD_COUNT = 20


def is_data_copy(path: Path, originals: Collection[Path]) -> bool:
    """Return whether `path` has the bytes or the first records of any file in `originals`."""
    if not originals:
        return False
    if any(filecmp.cmp(path, original, shallow=False) for original in originals):
        return True
    source = _make_source(path)
    records = _read_first_records(source)
    for original in map(_make_source, originals):
        if records and records == _read_first_records(original):
            return True
        # Only a plugin's loader may be able to parse the format.
        if not records and _has_equal_decompressed_bytes(source, original):
            return True
    return False


def _make_source(path: Path) -> Source:
    return Source(role="gold", name=str(path), path=path)


def _has_equal_decompressed_bytes(first: Source, second: Source) -> bool:
    if not (is_compressed(first) or is_compressed(second)):
        return False
    try:
        return _hash_decompressed_bytes(first) == _hash_decompressed_bytes(second)
    except DataError:  # the command reports a corrupt file when it reads it
        return False


def _hash_decompressed_bytes(source: Source) -> bytes:
    digest = hashlib.sha256()
    with open_bytes(source) as stream:
        for line in stream:
            digest.update(line)
    return digest.digest()


def _read_first_records(source: Source) -> list[Data]:
    """Return the first records in normal form, or an empty list if no reader parses `source`."""
    try:
        items = to_records(read_batches(source))
        records = (item for item in items if isinstance(item, Record) and not item.problem)
        first_records = list(islice(records, _COMPARED_RECORD_COUNT))
    except DataError, UsageError:
        return []
    return [_normalize_record(record.data) for record in first_records]


def _normalize_record(data: Data) -> Data:
    """Return `data` without the differences between a typed format and the cells of a table."""
    return {
        key: _parse_cell(value)
        for key, value in data.items()
        if key and not key.startswith("$") and value not in (None, "")
    }


def _parse_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip().lower() if value in ("True", "False") else value.strip()
    return parse_json_or(text, text)
