"""Columnar storage, which holds one field of many records without keeping the records."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from benchrun.datatypes.findings import Finding, locate_finding
from benchrun.datatypes.records import Batch
from benchrun.datatypes.values import Data, as_id, lookup

Codes = NDArray[np.intp]
"""Indices into a list, such as a column's distinct values. `MISSING_INDEX` means no value."""
MISSING_INDEX = -1

_SELF_KEYED_TYPES = {str, type(None), type(...)}


class Column[T]:
    """A dictionary-encoded column: each row stores an index into `distinct`."""

    def __init__(self) -> None:
        self.distinct: list[T] = []
        self._codes = array("i")
        # Looking up a new key assigns it the next code.
        self._code_by_key: dict[Hashable, int] = defaultdict(count().__next__)

    @property
    def codes(self) -> Codes:
        return np.array(self._codes, dtype=np.intp)

    def extend(self, values: Sequence[T]) -> None:
        """Add rows that hold JSON values."""
        self.extend_by_key(make_value_keys(values), values.__getitem__)

    def extend_by_key(self, keys: Iterable[Hashable], get_value: Callable[[int], T]) -> None:
        """Add a row for each key. `get_value` is called only for the first row of each new key."""
        codes = list(map(self._code_by_key.__getitem__, keys))
        self._codes.fromlist(codes)
        index = 0
        for code in range(len(self.distinct), len(self._code_by_key)):
            index = codes.index(code, index)  # new codes appear in ascending order
            self.distinct.append(get_value(index))


class Categories(NamedTuple):
    """The group or pair of each row, as an index into `names`."""

    codes: Codes
    names: Sequence[str]

    @classmethod
    def from_names(cls, names: Iterable[str | None]) -> Categories:
        """Encode the name of each row. An empty name or `None` becomes `MISSING_INDEX`."""
        code_by_name: dict[str, int] = {}
        codes = [
            code_by_name.setdefault(name, len(code_by_name)) if name else MISSING_INDEX
            for name in names
        ]
        return cls(np.array(codes, dtype=np.intp), list(code_by_name))

    def get_names(self, rows: range) -> list[Any]:
        """Return the name of each of `rows`, or `None` for a row without one."""
        codes = self.codes[rows.start : rows.stop].tolist()
        return [None if code == MISSING_INDEX else self.names[code] for code in codes]


class RowLocations:
    """The file and line of each row."""

    def __init__(self) -> None:
        self._starts = [0]
        self._batches: list[tuple[str, Sequence[int | None]]] = []

    def extend(self, batch: Batch) -> None:
        self._starts.append(self._starts[-1] + len(batch.rows))
        self._batches.append((batch.path, batch.lines))

    def __getitem__(self, row: int) -> tuple[str, int | None]:
        batch_index = bisect_right(self._starts, row) - 1
        path, lines = self._batches[batch_index]
        return path, lines[row - self._starts[batch_index]]

    def list_paths(self) -> list[str]:
        """Return the file of each row."""
        return [path for path, lines in self._batches for _ in lines]

    def locate(self, row: int, finding: Finding, case_id: str | None) -> Finding:
        """Return `finding` with the file and line of `row`, unless it already has a path."""
        path, line = self[row]
        return locate_finding(finding, case_id, path, line)


def get_field_values(rows: Sequence[Data], field: str, default: Any = None) -> list[Any]:
    """Return the value of the dotted `field` in each row."""
    if "." in field:
        return [lookup(row, field, default) for row in rows]
    return [row.get(field, default) for row in rows]  # four times faster than `lookup`


def make_value_keys(values: Sequence[Any]) -> Sequence[Hashable]:
    """Return a hashable key for each JSON value. `1`, `1.0` and `true` get different keys."""
    if set(map(type, values)) <= _SELF_KEYED_TYPES:
        return values
    return [value if type(value) in _SELF_KEYED_TYPES else repr(value).encode() for value in values]


def as_ids(values: list[Any]) -> list[str]:
    """Convert each value to an id, or to an empty string if it is not a valid id."""
    types = set(map(type, values))
    if types == {int}:
        return list(map(str, values))
    if types == {str} and all(map(str.strip, values)):
        return values
    return [as_id(value) or "" for value in values]


def renumber_codes(codes: Codes) -> tuple[Codes, Codes]:
    """Return the sorted distinct codes, and the index of each element of `codes` among them."""
    if not len(codes) or codes.max() > 8 * len(codes):  # sparse codes, as in a small slice
        return np.unique(codes, return_inverse=True)

    is_used = np.bincount(codes - MISSING_INDEX) > 0  # counting is many times faster than sorting
    distinct_codes = np.flatnonzero(is_used) + MISSING_INDEX
    new_indices = np.cumsum(is_used) - 1
    return distinct_codes, new_indices[codes - MISSING_INDEX]


def find_rows(condition: ArrayLike) -> list[int]:
    """Return the indices at which `condition` is true."""
    rows: list[int] = np.flatnonzero(condition).tolist()
    return rows
