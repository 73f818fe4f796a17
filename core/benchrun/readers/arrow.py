"""Converts Parquet files and Arrow arrays to records. A record's line is its row number.

This module imports pyarrow, so import it only when reading such data.
"""

import json
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import IO, Any

import numpy
import pyarrow
from pyarrow import compute, parquet, types

from benchrun.datatypes.records import Batch, Source
from benchrun.readers import limits
from benchrun.readers.errors import wrap_read_errors
from benchrun.readers.python_values import to_json

_BATCH_ROWS = 2048
_BATCH_BYTES = 16 * 1024 * 1024
_MAX_SHORT_VALUE_BYTES = 256
"""A column whose strings are all this short is not measured further."""
_JSON_COMPATIBLE_TYPES = ("string", "large_string", "double", "bool")


def read_parquet_batches(source: Source) -> Iterator[Batch]:
    """Yield the rows of a Parquet file in batches, including the pandas index."""
    with wrap_read_errors("Parquet file", source), source.path.open("rb") as file:
        parquet_file = parquet.ParquetFile(file)
        start = 0
        indexes = (parquet_file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        # pandas stores an index that is a range in the metadata, and gives it no column.
        range_indexes = {index["name"]: index for index in indexes if isinstance(index, dict)}
        for record_batch in _iter_record_batches(parquet_file, file, source):
            lines = range(start + 1, start + len(record_batch) + 1)
            _check_row_sizes(record_batch, lines, source)

            columns: dict[Any, Any] = {}
            for name, index in range_indexes.items():
                first = index["start"] + start * index["step"]
                step = index["step"]
                columns[name] = range(first, first + len(lines) * step, step)
            column_values = map(convert_arrow_array, record_batch.columns)
            columns.update(zip(record_batch.schema.names, column_values, strict=True))

            labels = columns.pop(None, None) or columns.get("__index_level_0__", ())
            batch = Batch([{} for _ in lines], source.name, lines, row_labels=labels)
            for name, values in columns.items():
                for row, value in zip(batch.rows, values, strict=True):
                    row[str(name)] = value
            batch.has_nulls = any(map(_has_nulls, record_batch.columns))
            start += len(lines)
            yield batch


def _check_row_sizes(record_batch: Any, lines: range, source: Source) -> None:
    """Raise `DataError` if a row of `record_batch` exceeds `MAX_RECORD_BYTES`."""
    if record_batch.nbytes <= limits.MAX_RECORD_BYTES:
        return
    for offset, line in enumerate(lines):
        if record_batch.slice(offset, 1).nbytes > limits.MAX_RECORD_BYTES:
            raise limits.make_record_size_error(source, line)


def _iter_record_batches(parquet_file: Any, file: IO[bytes], source: Source) -> Iterator[Any]:
    """Check the decompressed size of the file, then yield batches of bounded size."""
    column_indexes = range(parquet_file.metadata.num_columns)
    dictionary_file = parquet.ParquetFile(
        file, metadata=parquet_file.metadata, read_dictionary=list(column_indexes)
    )
    total_size = 0
    batch_sizes = []
    for group in range(parquet_file.num_row_groups):
        group_start = total_size
        max_row_size = 1
        for column in column_indexes:
            max_value_size = 0
            parts = _measure_column(parquet_file, dictionary_file, group, column)
            for size, chunk_max_size in parts:
                total_size += size
                max_value_size = max(max_value_size, chunk_max_size)
                limits.check_unpacked_size(total_size, source)
            max_row_size += max_value_size

        row_count = parquet_file.metadata.row_group(group).num_rows
        mean_row_size = (total_size - group_start) // max(row_count, 1)
        row_size = max(max_row_size, mean_row_size)
        batch_sizes.append(min(_BATCH_ROWS, 1 + _BATCH_BYTES // row_size))

    for group, batch_size in enumerate(batch_sizes):
        yield from parquet_file.iter_batches(batch_size, row_groups=[group], use_threads=False)


def _measure_column(
    parquet_file: Any, dictionary_file: Any, group: int, column: int
) -> Iterator[tuple[int, int]]:
    """Yield (decompressed size, maximum known value size) for each part of a column chunk.

    The metadata counts a repeated string once, so long strings are measured separately.
    `dictionary_file` is the same file, read as dictionary arrays, which does not expand them.
    """
    chunk = parquet_file.metadata.row_group(group).column(column)
    stored_size = chunk.total_uncompressed_size
    yield stored_size + chunk.num_values * max(8, parquet_file.schema.column(column).length), 0
    if "DELTA_BYTE_ARRAY" in chunk.encodings:
        # Values can share prefixes. Measuring is slow, so do it only above a 100:1 ratio.
        if stored_size > 100 * chunk.total_compressed_size:
            batch_size = 1 + _BATCH_BYTES // stored_size
            for record_batch in parquet_file.reader.iter_batches(
                batch_size, [group], [column], use_threads=False
            ):
                yield record_batch.nbytes, 0
    elif chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page:
        for record_batch in dictionary_file.reader.iter_batches(
            _BATCH_ROWS, [group], [column], use_threads=False
        ):
            array = record_batch.column(0)
            while children := _get_children(array):
                array = children[0]
            if not isinstance(array, pyarrow.DictionaryArray):  # for example, decimals
                return
            lengths = compute.binary_length(array.dictionary)
            max_length = compute.max(lengths).as_py() or 0
            if 0 < max_length <= _MAX_SHORT_VALUE_BYTES:  # the first batch has the full dictionary
                return
            yield compute.sum(lengths.take(array.indices)).as_py() or 0, max_length


def _get_children(array: Any) -> list[Any]:
    """Return the child arrays of a nested array: struct fields, or flattened list items."""
    if isinstance(array, pyarrow.ExtensionArray):
        return _get_children(array.storage)
    if isinstance(array, pyarrow.StructArray):
        return list(array.flatten())
    return [_map_to_list(array).flatten()] if array.type.num_fields else []


def _map_to_list(array: Any) -> Any:
    """View a map array as a list of entries, because Arrow's list functions reject maps."""
    if isinstance(array, pyarrow.MapArray):
        return array.view(pyarrow.list_(array.values.type))
    return array


def _has_nulls(array: Any) -> bool:
    return array.null_count > 0 or any(map(_has_nulls, _get_children(array)))


def convert_arrow_array(array: Any) -> list[Any]:
    """Convert an array to JSON-compatible values, with the same result with or without pandas."""
    arrow_type = array.type
    if types.is_dictionary(arrow_type):
        return convert_arrow_array(array.dictionary_decode())
    if arrow_type.num_fields or (
        isinstance(array, pyarrow.ExtensionArray) and _get_children(array)
    ):
        return _convert_nested_array(getattr(array, "storage", array))
    # Convert float32 and float16 through their shortest repr, so that 0.1 stays 0.1.
    if types.is_float32(arrow_type):
        array = array.cast("string").cast("double")
    elif types.is_float16(arrow_type):
        doubles = array.cast("double").to_pylist()
        return [float(str(numpy.float16(value))) if value else value for value in doubles]
    elif getattr(arrow_type, "unit", None) == "ns":
        return _format_nanosecond_array(array)
    values: list[Any] = array.to_pylist()
    if types.is_integer(arrow_type) or str(array.type) in _JSON_COMPATIBLE_TYPES:
        return values
    return list(json.loads(to_json(values)))


def _convert_nested_array(array: Any) -> list[Any]:
    children = list(map(convert_arrow_array, _get_children(array)))
    values: list[Any]
    if isinstance(array, pyarrow.StructArray):
        names = [field.name for field in array.type]
        values = [dict(zip(names, row, strict=True)) for row in zip(*children, strict=True)]
    else:
        items = iter(children[0])
        lengths = compute.list_value_length(_map_to_list(array)).to_pylist()
        values = [list(islice(items, length or 0)) for length in lengths]
    if isinstance(array, pyarrow.MapArray):
        maps = [dict(entry.values() for entry in entries) for entries in values]
        if list(map(len, maps)) != list(map(len, values)):
            raise ValueError("a map has a duplicate key")
        values = json.loads(to_json(maps))  # converts the keys to strings
    validity = array.is_valid().to_pylist()
    return [value if is_valid else None for value, is_valid in zip(values, validity, strict=True)]


def _format_nanosecond_array(array: Any) -> list[str | None]:
    """Format temporal values as pandas does. `datetime` has only microsecond resolution."""
    counts = array.view("int64").to_pylist()
    if types.is_duration(array.type):
        return [None if count is None else _format_duration(count) for count in counts]
    if types.is_time(array.type):
        return convert_arrow_array(array.cast("time64[us]", safe=False))
    floored = compute.floor_temporal(array.view("timestamp[ns]"), unit="microsecond")
    timestamps = floored.cast(pyarrow.timestamp("us", array.type.tz)).to_pylist()
    return [
        None if timestamp is None else _format_timestamp(timestamp, count)
        for timestamp, count in zip(timestamps, counts, strict=True)
    ]


def _format_timestamp(timestamp: datetime, nanoseconds: int) -> str:
    if nanoseconds % 1000 == 0:
        return timestamp.isoformat()
    text = timestamp.isoformat(timespec="microseconds")
    return f"{text[:26]}{nanoseconds % 1000:03}{text[26:]}"  # before the UTC offset


def _format_duration(nanoseconds: int) -> str:
    minutes, remainder = divmod(nanoseconds, 60 * 10**9)
    seconds = f"{remainder / 10**9:.9f}".rstrip("0").rstrip(".")
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    return f"P{days}DT{hours}H{minutes}M{seconds}S"
