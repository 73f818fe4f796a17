"""Selects or omits dotted fields of a record. A path through a list applies to each item."""

from collections.abc import Iterable, Sequence
from typing import Any

from benchrun.datatypes.values import Data

MAX_FIELD_COUNT = 50
"""A nested object with more distinct keys is a map, whose keys are data and not field names."""


def select_fields(data: Data, fields: Iterable[str]) -> Data:
    """Return a copy of `data` with only `fields`, in the order of `fields`."""
    selected: Data = {}
    fields = list(fields)
    for field in fields:
        key = field if field in data else field.partition(".")[0]
        if key in data and key not in selected:
            if key in fields:
                value = data[key]
            else:
                value = _select_nested(data[key], _get_subfields(key, fields))
            if value is not None:
                selected[key] = value
    return selected


def _select_nested(value: Any, fields: list[str]) -> Any:
    """Return the part of `value` that `fields` select, or `None` if they match nothing."""
    if isinstance(value, dict):
        return select_fields(value, fields) or None
    if not isinstance(value, list):
        return None
    items = []
    for index, item in enumerate(value):
        key = str(index)
        if key in fields:
            items.append(item)
        else:
            items.append(_select_nested(item, fields + _get_subfields(key, fields)))
    if items and all(item is None for item in items):
        return None
    return items


def omit_fields(value: Any, fields: list[str]) -> Any:
    """Return `value` without `fields`. An omitted list item becomes `None`, to keep the indices."""
    if isinstance(value, list) and fields:
        items: list[Any] = []
        for index, item in enumerate(value):
            key = str(index)
            if key in fields:
                items.append(None)
            else:
                items.append(omit_fields(item, fields + _get_subfields(key, fields)))
        return items

    if isinstance(value, dict) and fields:
        kept: Data = {}
        for key, item in value.items():
            if key in fields:
                continue
            if isinstance(item, (dict, list)):
                kept[key] = omit_fields(item, _get_subfields(key, fields))
            else:
                kept[key] = item
        return kept

    return value


def freeze_key_order(value: Any, fields: Sequence[str]) -> Any:
    """Convert the objects in `fields` to lists of pairs, so that key order affects equality."""
    if isinstance(value, list) and fields:
        return [freeze_key_order(item, fields) for item in value]
    if not (isinstance(value, dict) and fields):
        return value
    converted = {}
    for key, item in value.items():
        if key in fields and isinstance(item, dict):
            converted[key] = list(item.items())
        else:
            converted[key] = freeze_key_order(item, _get_subfields(key, list(fields)))
    return converted


def _get_subfields(key: str, fields: list[str]) -> list[str]:
    """Return the paths in `fields` that are nested under `key`, relative to it."""
    return [field.removeprefix(key + ".") for field in fields if field.startswith(key + ".")]
