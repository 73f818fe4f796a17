"""Builds groups from several fields, or from a field that holds a list of keys."""

from collections.abc import Iterable, Sequence
from typing import Any

from benchrun.datatypes.benchmark import Benchmark
from benchrun.datatypes.columns import Categories, Column
from benchrun.datatypes.labels import normalize_integer_text
from benchrun.datatypes.values import Data, as_id, lookup, normalize_text
from benchrun.readers.cells import parse_json_cell


def list_group_keys(benchmark: Benchmark, data: Data) -> list[str]:
    """Return the keys of a case. Two cases that share any key are connected."""
    keys = []
    for field in benchmark.group_fields:
        keys += parse_group_keys(benchmark, field, lookup(data, field))
    return keys


def parse_group_keys(benchmark: Benchmark, field: str, value: Any) -> list[str]:
    """Return the keys in the `value` of one field. Equal values of two fields are distinct."""
    if benchmark.composite_group:  # otherwise the text may be a passage that starts with "["
        value = parse_json_cell(value, lenient=True)
    prefix = f"{field}=" if len(benchmark.group_fields) > 1 else ""
    items = value if isinstance(value, list) else [value]
    keys: list[str] = []
    for item in items:
        name = as_id(item)
        if name:
            keys.append(prefix + normalize_integer_text(normalize_text(name)))
    return list(dict.fromkeys(keys))


def build_connected_groups(benchmark: Benchmark, columns: Sequence[Column[Any]]) -> Categories:
    """Return each row's connected component, named by its smallest key.

    `columns` holds the values of `benchmark.group_fields`. A row without a key has no group.
    """
    key_columns = []
    for field, column in zip(benchmark.group_fields, columns, strict=True):
        distinct_keys = [parse_group_keys(benchmark, field, value) for value in column.distinct]
        key_columns.append(map(distinct_keys.__getitem__, column.codes.tolist()))

    keys_by_row: list[list[str]] = []
    for keys_by_field in zip(*key_columns, strict=True):
        row_keys: list[str] = []
        for field_keys in keys_by_field:
            row_keys += field_keys
        keys_by_row.append(row_keys)

    roots = find_components(keys_by_row)
    return Categories.from_names(roots[keys[0]] if keys else None for keys in keys_by_row)


def find_components(linked_keys: Iterable[Sequence[str]]) -> dict[str, str]:
    """Map each key to the smallest key of its connected component, using union-find."""
    parents: dict[str, str] = {}

    def find_root(key: str) -> str:
        while parents.setdefault(key, key) != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    for keys in linked_keys:
        for key in keys:
            low, high = sorted((find_root(keys[0]), find_root(key)))
            parents[high] = low
    return {key: find_root(key) for key in parents}
