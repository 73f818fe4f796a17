"""Infers the fields of records and their JSON types, in one streaming pass.

Drafted JSON Schemas, Croissant fields and the audit's field roles are all derived from this tree.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

type ValuePath = tuple[Any, ...]
"""The keys and indices that lead to a value."""

UNKNOWN_TYPE = "unknown"
"""The type of a value that JSON cannot represent, such as bytes in a Parquet file."""
_JSON_TYPES = {type(None): "null", bool: "boolean", int: "integer", float: "number"}
_DATE = re.compile(r"[12]\d{3}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])([T ]\d\d:\d\d[\d:.+Z-]*)?")


class FieldNode:
    """A summary of the values of one field. The root node summarizes the records themselves.

    Attributes:
        type_counts: The number of values of each JSON Schema type, in order of first occurrence.
        date_count: The number of strings that are ISO 8601 dates.
        properties: The node of each key, across all values that are objects.
        items: The node of the items of all values that are arrays, or None if there is no array.
        values: Each value that was added with a path, and that path.
    """

    def __init__(self) -> None:
        self.type_counts: dict[str, int] = {}
        self.date_count = 0
        self.properties: dict[str, FieldNode] = defaultdict(FieldNode)
        self.items: FieldNode | None = None
        self.values: list[tuple[ValuePath, Any]] = []

    @property
    def count(self) -> int:
        """The number of values, including nulls."""
        return sum(self.type_counts.values())

    def add(self, value: Any, path: ValuePath | None = None) -> None:
        """Count `value` and its descendants. Retain them in `values` only if `path` is passed."""
        if path is not None:
            self.values.append((path, value))
        if isinstance(value, str):
            json_type = "string"
            if _DATE.fullmatch(value):
                self.date_count += 1
        elif isinstance(value, dict):
            json_type = "object"
            for key, member in value.items():
                self.properties[key].add(member, None if path is None else (*path, key))
        elif isinstance(value, list):
            json_type = "array"
            self.items = self.items or FieldNode()
            for index, item in enumerate(value):
                self.items.add(item, None if path is None else (*path, index))
        else:
            json_type = _JSON_TYPES.get(type(value), UNKNOWN_TYPE)
        self.type_counts[json_type] = self.type_counts.get(json_type, 0) + 1

    def get_scalar_types(self) -> set[str]:
        """Return the types other than array and object. `number` subsumes `integer`."""
        types = self.type_counts.keys() - {"array", "object"}
        if "number" in types:
            types.discard("integer")
        return types


def infer_field_types(values: Iterable[Any], *, retain_values: bool = False) -> FieldNode:
    """Summarize `values`. The path of a retained value starts with its index in `values`."""
    root = FieldNode()
    for index, value in enumerate(values):
        root.add(value, (index,) if retain_values else None)
    return root
