"""Classifies a JSON object as a record, a wrapper around records, or a mapping keyed by id."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple

from benchrun.datatypes.findings import DataError
from benchrun.datatypes.records import Source, get_inner_path, get_options, make_source_error
from benchrun.datatypes.values import Data, listing
from benchrun.readers import naming
from benchrun.readers.json_records import JSON_LINES_SUFFIXES
from benchrun.readers.paths import get_suffix

CandidateLists = dict[tuple[str, ...], list[Any]]
"""Lists that may contain the records, by key path."""

WILDCARD_KEY = "*"
"""The `#` path segment that matches every key of an object."""
_SAMPLE_SIZE = 20
"""The number of items of a list or an object that are inspected."""
_MAX_SPLITS = 3
"""An object with more keys than this, and with similar values, is keyed by id and not by split."""


class Shape(NamedTuple):
    kind: Literal["record", "wrapper", "keyed"]
    keys: tuple[str, ...] = ()
    """The key path of a wrapper's list."""


def detect_shape(data: Data, source: Source) -> Shape:
    """Classify `data` by where the benchmark's fields are. Raise `DataError` if it is ambiguous."""
    is_log_record = get_options(source).is_log_record
    if not data or (is_log_record and is_log_record(data)):
        return Shape("record")
    lists: CandidateLists = {(key,): value for key, value in data.items() if _is_record_list(value)}
    field_count = _count_known_fields([data], source)
    nested_field_count = max(
        (_count_known_fields(items, source) for items in lists.values()), default=0
    )
    is_json_lines = {get_suffix(source.name), source.path.suffix} & set(JSON_LINES_SUFFIXES)
    if (field_count or is_json_lines) and field_count >= nested_field_count:
        return Shape("record")
    if not nested_field_count and _is_keyed(data, lists, source):
        if not naming.is_draft(source) and _has_similar_values(data):
            _reject_outer_list((WILDCARD_KEY,), list(islice(data.values(), _SAMPLE_SIZE)), source)
        return Shape("keyed")
    return _detect_wrapper_shape(data, lists, source)


def _detect_wrapper_shape(data: Data, lists: CandidateLists, source: Source) -> Shape:
    """Classify `data` as a wrapper if it has one candidate list, and otherwise by its keys."""
    if not lists:
        lists = dict(_iter_nested_lists(data))
    if not lists:
        lists = _find_scalar_lists(data, source)
    lists = _prefer_object_lists(lists)

    if len(lists) == 1:
        ((keys, items),) = lists.items()
        _reject_outer_list(keys, items, source)
        return Shape("wrapper", keys)
    if lists:
        paths = [".".join(keys) for keys in lists]
        raise _make_ambiguous_path_error(source, "several lists of records", paths)

    if objects := [key for key, value in data.items() if isinstance(value, dict)]:
        raise _make_ambiguous_path_error(source, "no record with the benchmark's fields", objects)
    # Without a benchmark, only the keys distinguish one record from a few answers keyed by id.
    if naming.is_draft(source) and not _has_id_keys(data):
        return Shape("record")
    return Shape("keyed" if naming.get_single_answer_field(source) else "record")


def _is_keyed(data: Data, lists: CandidateLists, source: Source) -> bool:
    """Return whether the keys are ids, even though some values are lists or objects."""
    kind = source.fields.get(naming.get_single_answer_field(source) or "")
    objects = [value for value in data.values() if isinstance(value, dict)]
    if kind == "list" and len(data) > 1 and _has_only_type(data, list):
        return True
    if objects and not lists:
        are_records = _count_known_fields(objects, source) > 0 or _has_similar_values(data)
        return are_records or kind == "mapping" or _has_many_keys(data, source)
    return _has_many_keys(data, source) and 2 * len(lists) < len(data)


def _has_many_keys(data: Data, source: Source) -> bool:
    """Return whether `data` has too many keys to be a wrapper."""
    return len(data) > _SAMPLE_SIZE and not naming.get_declared_columns(source)


def _has_id_keys(data: Data) -> bool:
    return all(any(map(str.isdigit, key)) for key in data)


def _find_scalar_lists(data: Data, source: Source) -> CandidateLists:
    """Return a wrapper's lists that hold no records: positional answers, or empty lists."""
    lists: CandidateLists = {
        (key,): value for key, value in data.items() if isinstance(value, list)
    }
    if naming.get_bare_value_field(source) and not all(map(str.isdecimal, data)):
        return lists
    return {} if source.role == "predictions" or any(lists.values()) else lists


def _prefer_object_lists(lists: CandidateLists) -> CandidateLists:
    """Keep only the lists of objects, if there are any. A list of lists may be a matrix."""
    object_lists = {
        keys: items for keys, items in lists.items() if dict in map(type, items[:_SAMPLE_SIZE])
    }
    return object_lists or lists


def find_list_paths(value: Any, prefix: str = "") -> dict[str, list[Any]]:
    """Return the `#` path of each list of records in `value`, with its first items."""
    paths: dict[str, list[Any]] = {}
    if isinstance(value, list):
        for item in value[:_SAMPLE_SIZE]:
            paths = find_list_paths(item, prefix) | paths
    elif isinstance(value, dict) and len(value) > _MAX_SPLITS and _has_similar_values(value):
        first_values = list(islice(value.values(), _SAMPLE_SIZE))
        paths = find_list_paths(first_values, f"{prefix}{WILDCARD_KEY}.")
    elif isinstance(value, dict):
        for key, item in islice(value.items(), _SAMPLE_SIZE):
            if _is_record_list(item):
                paths[prefix + key] = item[:_SAMPLE_SIZE]
            paths |= find_list_paths(item, f"{prefix}{key}.")
    return paths


def _is_record_list(value: Any) -> bool:
    return isinstance(value, list) and any(
        isinstance(item, dict | list) for item in value[:_SAMPLE_SIZE]
    )


def _count_known_fields(items: list[Any], source: Source, fields: list[str] | None = None) -> int:
    """Count the `fields` (by default, the benchmark's) that occur in the first `items`."""
    if fields is None:
        if not get_options(source).benchmark:
            return 0
        fields = [*source.fields, *naming.get_answer_fields(source)]

    keys: set[str] = set()
    for item in items[:_SAMPLE_SIZE]:
        if isinstance(item, dict):
            keys.update(item)
    return len({field for field in fields if field in keys or field.partition(".")[0] in keys})


def _has_only_type(data: Data, value_type: type) -> bool:
    return all(value is None or isinstance(value, value_type) for value in data.values())


def _has_similar_values(data: Data) -> bool:
    """Return whether the values are objects that share a key, as the records of one file do."""
    objects = [value for value in islice(data.values(), _SAMPLE_SIZE) if isinstance(value, dict)]
    return (
        len(objects) > 1
        and _has_only_type(data, dict)
        and bool(objects[0].keys() & objects[1].keys())
    )


def _iter_nested_lists(data: Data) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    for key, value in data.items():
        if _is_record_list(value):
            yield (key,), value
        elif isinstance(value, dict):
            for inner_keys, items in _iter_nested_lists(value):
                yield (key, *inner_keys), items


def _reject_outer_list(keys: tuple[str, ...], items: list[Any], source: Source) -> None:
    """Raise `DataError` if `items` contain the records in nested lists, as SQuAD articles do."""
    inner_lists = find_list_paths(items, ".".join(keys) + ".")
    if naming.is_draft(source):
        # No field is known yet, so require two further levels of nested lists.
        has_deep_path = any(path.count(".") > len(keys) for path in inner_lists)
        nested_paths = list(inner_lists) if has_deep_path else []
    else:
        answer_fields = naming.get_answer_fields(source)
        if _count_known_fields(items, source, answer_fields):
            return
        nested_paths = [
            path
            for path, inner_items in inner_lists.items()
            if _count_known_fields(inner_items, source, answer_fields)
        ]
    if nested_paths:
        # The message suggests the first path, so put lists whose items have ids first.
        id_fields = [naming.get_id_field(source)]
        nested_paths.sort(
            key=lambda path: not _count_known_fields(inner_lists[path], source, id_fields)
        )
        raise _make_ambiguous_path_error(source, "records in nested lists", nested_paths)


def _make_ambiguous_path_error(source: Source, description: str, paths: list[str]) -> DataError:
    outer_path = get_inner_path(source)
    example_path = ".".join(filter(None, (outer_path, paths[0])))
    example = f"'{source.name}#{example_path}'"
    message = f"the object has {description}; select one of {listing(paths, 20)}, as in {example}"
    return make_source_error(source, "path", message)
