"""Determines whether tools other than benchrun can read a split's records, and from where.

benchrun's readers accept input that other tools do not, such as title rows, a missing header or
another encoding. So each file is parsed again here strictly, and a split is published as records
only if that yields one record per case.
"""

import csv
import gzip
import io
import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from benchrun.autodetect.field_types import FieldNode
from benchrun.datatypes.benchmark import Benchmark
from benchrun.datatypes.records import Source, get_inner_path
from benchrun.datatypes.values import Data
from benchrun.hooks.manager import get_builtin_manager
from benchrun.readers.paths import get_path_sort_key, get_suffix, list_files
from benchrun.readers.registry import find_reader_by_suffix
from benchrun.readers.shards import is_metadata_file, list_shards, select_data_files

_PORTABLE_FORMATS = ("csv", "tsv", "json", "jsonl", "parquet")
"""The names of the readers whose files other tools can load."""
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+")


@dataclass(kw_only=True)
class Part:
    """The records in one file, or in one member of a zip archive."""

    file: Path
    member: str | None
    format: str
    steps: tuple[str | None, ...] = ()
    """In a JSON document, the path to the records. `None` selects every item of a list."""
    columns: Sequence[str] = ()
    """The column names, if each record is an array."""
    field_types: FieldNode = field(default_factory=FieldNode)


@dataclass(frozen=True, kw_only=True)
class SplitFiles:
    """A public split's files. `parts` is empty if only benchrun can read its cases."""

    name: str
    files: list[Path]
    parts: list[Part]
    field_types: FieldNode


def list_split_files(source: Source) -> list[Path]:
    """List every file of a split, since a plugin's loader may need more than the data files."""
    files = []
    for shard in list_shards(source):
        if shard.path.is_dir():
            names = sorted(
                (name.as_posix() for name in list_files(shard.path)), key=get_path_sort_key
            )
            files += [shard.path / name for name in names if not is_metadata_file(name)]
        else:
            files.append(shard.path)
    return list(dict.fromkeys(files))


def _list_data_files(source: Source) -> list[tuple[Path, str]]:
    """List each data file of a split, with its `#` path."""
    files = []
    for shard in list_shards(source):
        if shard.path.is_dir():
            names, _ = select_data_files(
                (name.as_posix() for name in list_files(shard.path)), shard
            )
            files += [(shard.path / name, get_inner_path(shard)) for name in names]
        else:
            files.append((shard.path, get_inner_path(shard)))
    return files


def inspect_split(name: str, source: Source, case_count: int, benchmark: Benchmark) -> SplitFiles:
    """Parse a split's files strictly, and infer their fields. `case_count` is the expected size."""
    parts = []
    field_types = FieldNode()
    fields = [*benchmark.visible, *(answer.gold for answer in benchmark.answers)]
    known_fields = {*fields, *(name.partition(".")[0] for name in fields)}
    try:
        for file, inner_path in _list_data_files(source):
            for part, records in _open_parts(file, inner_path, source, benchmark):
                parts.append(part)
                for record in records:
                    part.field_types.add(record)
                    field_types.add(record)
    except ValueError, csv.Error, OSError, zipfile.BadZipFile:  # the file is not portable
        parts = []
    has_known_fields = all(known_fields & part.field_types.properties.keys() for part in parts)
    if field_types.count != case_count or not has_known_fields:
        parts = []
    return SplitFiles(
        name=name, files=list_split_files(source), parts=parts, field_types=field_types
    )


def _open_parts(
    file: Path, inner_path: str, source: Source, benchmark: Benchmark
) -> Iterator[tuple[Part, Iterator[Data]]]:
    if get_suffix(file.name) == ".zip" and not inner_path:
        with zipfile.ZipFile(file) as archive:
            names = (info.filename for info in archive.infolist() if not info.is_dir())
            for member in select_data_files(names, source)[0]:
                part = Part(file=file, member=member, format=_detect_format(member))
                with archive.open(member) as stream:
                    yield part, _read_records(stream, part, "", benchmark)
        return
    part = Part(file=file, member=None, format=_detect_format(file.name))
    opener: Any = gzip.open if file.suffix.lower() == ".gz" else open
    with opener(file, "rb") as stream:
        yield part, _read_records(stream, part, inner_path, benchmark)


def _detect_format(name: str) -> str:
    reader = find_reader_by_suffix(name, get_builtin_manager().get_readers())
    if not (reader and reader.name in _PORTABLE_FORMATS and get_suffix(name) in reader.suffixes):
        raise ValueError(f"{name} is not in a portable format")
    return reader.name


def _read_records(
    stream: IO[bytes], part: Part, inner_path: str, benchmark: Benchmark
) -> Iterator[Data]:
    """Yield the records, and store their path in `part`. Raise `ValueError` if not portable."""
    if inner_path and part.format != "json":
        raise ValueError("only a JSON document has paths that other tools can follow")
    if part.format == "parquet":
        from pyarrow.parquet import ParquetFile  # installed, since `check` has read this file

        for batch in ParquetFile(stream).iter_batches(1024):
            yield from batch.to_pylist()
        return
    with io.TextIOWrapper(stream, "utf-8-sig", newline="\n") as text:
        if part.format in ("csv", "tsv"):
            delimiter = "," if part.format == "csv" else "\t"
            rows = (row for row in csv.reader(text, delimiter=delimiter) if row)
            header = next(rows, [])
            for row in rows:
                cells = (_parse_cell(cell) for cell in row)
                yield dict(zip(header, cells, strict=True))
        elif part.format == "jsonl":
            yield from (_require_object(json.loads(line)) for line in text if line.strip())
        else:
            yield from _read_document_records(text.read(), part, inner_path, benchmark)


def _read_document_records(
    text: str, part: Part, inner_path: str, benchmark: Benchmark
) -> Iterator[Data]:
    try:
        document = json.loads(text)
    except json.JSONDecodeError:  # JSON Lines are often saved as .json
        part.format = "jsonl"
        yield from (_require_object(json.loads(line)) for line in text.split("\n") if line.strip())
        return
    keys = inner_path.split(".") if inner_path else []
    if not keys and isinstance(document, dict):
        keys = [key for key, value in document.items() if _is_list_of_objects(value)][:1]
    values = [document]
    for key in (None, *keys):
        if key is not None:
            values = [_require_object(value).get(key) for value in values]
            part.steps += (key,)
        if all(isinstance(value, list) for value in values):
            values = [item for value in values for item in value]
            part.steps += (None,)
    if benchmark.columns and all(isinstance(value, list) for value in values):
        part.columns = benchmark.columns
        values = [dict(zip(part.columns, value, strict=True)) for value in values]
    for value in values:
        yield _require_object(value)


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _require_object(value: Any) -> Data:
    if not isinstance(value, dict):
        raise ValueError("a record is not an object")
    return value


def _parse_cell(text: str) -> Any:
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return float(text)
    return text or None
