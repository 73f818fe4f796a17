"""Converts data frames to rows. The library is detected by class name, without importing it."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import Data, show

Columns = list[tuple[str, list[Any]]]
_BATCH_ROWS = 10_000


def get_frame_rows(frame: Any) -> tuple[Iterator[Data], Sequence[Any]] | None:
    """Return the rows and index labels of `frame`, or `None` if it is not a data frame."""
    classes = {(cls.__module__.partition(".")[0], cls.__name__) for cls in type(frame).__mro__}
    if ("pandas", "DataFrame") in classes:
        # A named index is data, such as ids. An unnamed index reveals reordered rows.
        index_names = [name for name in frame.index.names if name and name not in frame.columns]
        if index_names:
            return _iter_rows(_iter_pandas_batches(frame.reset_index(index_names))), ()
        labels = frame.index.tolist() if frame.index.dtype.kind in "iu" else ()
        return _iter_rows(_iter_pandas_batches(frame)), labels
    if ("polars", "DataFrame") in classes:
        return _iter_rows(map(_get_polars_columns, frame.iter_slices(_BATCH_ROWS))), ()
    if ("pyarrow", "Table") in classes:
        return _iter_rows(_iter_arrow_batches([frame])), ()
    if ("pyarrow", "RecordBatch") in classes:
        return _iter_rows([_get_arrow_columns(frame)]), ()
    if ("datasets", "Dataset") in classes:
        return _iter_rows(_iter_arrow_batches(frame.with_format("arrow").iter(_BATCH_ROWS))), ()
    return None


def _iter_rows(batches: Iterable[Columns]) -> Iterator[Data]:
    for columns in batches:
        names = [name for name, _ in columns]
        for name, count in Counter(names).items():
            if count > 1:
                raise UsageError(f"the table has {count} columns named {show(name)}; rename one")
        for values in zip(*(values for _, values in columns), strict=True):
            yield dict(zip(names, values, strict=True))


def _iter_pandas_batches(frame: Any) -> Iterator[Columns]:
    for start in range(0, len(frame), _BATCH_ROWS):
        columns = []
        for name, series in frame.iloc[start : start + _BATCH_ROWS].items():
            # pandas marks a missing value as NaN, even in a string column.
            pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
            values = [None if is_missing else value for value, is_missing in pairs]
            columns.append((str(name), _round_narrow_floats(values, str(series.dtype))))
        yield columns


def _get_polars_columns(frame: Any) -> Columns:
    return [
        (series.name, _round_narrow_floats(series.to_list(), str(series.dtype)))
        for series in frame.get_columns()
    ]


def _iter_arrow_batches(tables: Iterable[Any]) -> Iterator[Columns]:
    return (
        _get_arrow_columns(batch) for table in tables for batch in table.to_batches(_BATCH_ROWS)
    )


def _get_arrow_columns(batch: Any) -> Columns:
    from benchrun.readers.arrow import convert_arrow_array  # pyarrow is already imported

    return list(zip(batch.schema.names, map(convert_arrow_array, batch.columns), strict=True))


def _round_narrow_floats(values: list[Any], dtype: str) -> list[Any]:
    """Convert float16 and float32 through their shortest repr, so that 0.1 stays 0.1."""
    dtype = dtype.lower()
    if "float16" not in dtype and "float32" not in dtype and dtype != "float[pyarrow]":
        return values
    float_type = np.float16 if "float16" in dtype else np.float32

    def convert(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(convert, value))
        if isinstance(value, dict):
            return {key: convert(item) for key, item in value.items()}
        if isinstance(value, float) and math.isfinite(value) and float(float_type(value)) == value:
            return float(str(float_type(value)))
        return value

    return list(map(convert, values))
