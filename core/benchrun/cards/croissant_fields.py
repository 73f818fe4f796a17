"""Flattens inferred field types into the fields of a Croissant record set."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from benchrun.autodetect.field_types import UNKNOWN_TYPE, FieldNode
from benchrun.datatypes.fields import MAX_FIELD_COUNT

_CROISSANT_TYPES = {"boolean": "Boolean", "integer": "Integer", "number": "Float", "string": "Text"}
_UNQUOTABLE_KEY = re.compile(r"['\\]|^\*?$")
"""Keys that JSONPath implementations quote in incompatible ways."""


class Leaf(NamedTuple):
    """A field of scalars, or of lists of scalars. `type` is `None` for any other field."""

    keys: tuple[str, ...]
    type: str | None
    repeated: bool


def iter_leaves(node: FieldNode, keys: tuple[str, ...] = (), list_depth: int = 0) -> Iterator[Leaf]:
    """Yield the leaves under `node`, which is at `keys` and inside `list_depth` lists."""
    scalar_types = node.get_scalar_types() - {"null"}
    shape_count = bool(scalar_types) + bool(node.properties) + bool(node.items)
    is_mixed = shape_count > 1
    is_map = bool(keys) and len(node.properties) > MAX_FIELD_COUNT
    # Croissant's transforms can traverse only one list.
    is_too_deep = bool(node.properties) and list_depth > 1
    has_unquotable_key = any(_UNQUOTABLE_KEY.search(key) for key in keys)

    if is_mixed or is_map or is_too_deep or has_unquotable_key:
        yield Leaf(keys, None, list_depth > 0)
    elif node.items:
        yield from iter_leaves(node.items, keys, list_depth + 1)
    elif node.properties:
        for key, child in node.properties.items():
            yield from iter_leaves(child, (*keys, key), list_depth)
    else:
        yield Leaf(keys, _select_croissant_type(node, scalar_types), list_depth > 0)


def _select_croissant_type(node: FieldNode, scalar_types: set[str]) -> str | None:
    if not scalar_types or UNKNOWN_TYPE in scalar_types:
        return None
    if len(scalar_types) > 1:
        return "Text"
    if node.date_count == node.type_counts.get("string"):
        return "Date"
    (json_type,) = scalar_types
    return _CROISSANT_TYPES[json_type]
