"""Classifies the fields of records: which of them contain ids, labels or free text.

A field is a path in which `[]` matches any item of a list, and `*` any key of an object whose keys
are ids.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import Any, Literal, NamedTuple

from benchrun.autodetect.field_types import FieldNode, infer_field_types
from benchrun.datatypes.benchmark import LOCATIONS, ROW
from benchrun.datatypes.fields import MAX_FIELD_COUNT
from benchrun.datatypes.values import Data, iter_strings, make_hashable

_MAX_LABEL_WORDS = 4  # a longer value is free text

type _Role = Literal["field", "entry", "item"]


class Occurrence(NamedTuple):
    """One value in one record."""

    record_index: int
    path: tuple[str | int, ...]
    """The keys and indices that lead to the value."""
    value: Any
    role: _Role
    """An object's named `field`, an `entry` of an object that is keyed by ids, or a list `item`."""


class FieldSurvey:
    """Indexes the values of each field in `occurrences`, and the text fields in `free_text`."""

    def __init__(self, records: Sequence[Data], labels: Iterable[Any] = ()) -> None:
        """Survey `records`. A value in `labels` is never free text, whatever its length."""
        self.occurrences: dict[str, list[Occurrence]] = {}
        self.texts = [set(iter_strings(record)) for record in records]
        self._add_child_fields("", infer_field_types(records, retain_values=True))
        label_keys = {make_hashable(label) for label in labels}
        self.free_text = {
            name
            for name, occurrences in self.occurrences.items()
            if _is_free_text(occurrences, label_keys)
        }
        self._id_lists: list[list[list[str]]] = [[] for _ in records]
        for name in self.occurrences.keys() - self.free_text:
            self._add_id_lists(self.occurrences[name])

    def get_sibling_ids(self, record_index: int, name: str) -> list[str]:
        """Return the record's longest id list that contains `name`, or [] if there is none."""
        lists = (names for names in self._id_lists[record_index] if name in names)
        return max(lists, key=lambda names: (len(names), names), default=[])

    def _add_field(self, name: str, node: FieldNode, role: _Role) -> None:
        """Register the field `name` and its descendants."""
        occurrences = []
        for path, value in node.values:
            if value is not None or role != "field":  # a null field is the same as an absent one
                occurrences.append(Occurrence(path[0], path[1:], value, role))
        if occurrences:
            self.occurrences[name] = occurrences
            self._add_child_fields(name, node)

    def _add_child_fields(self, name: str, node: FieldNode) -> None:
        if name and self._has_id_keys(node):
            self._add_field(f"{name}.*", _merge_entries(node), "entry")
        else:
            for key, child in node.properties.items():
                if key not in (LOCATIONS, ROW):
                    self._add_field(f"{name}.{key}" if name else key, child, "field")
        if node.items:
            self._add_field(f"{name}[]", node.items, "item")

    def _has_id_keys(self, node: FieldNode) -> bool:
        """Return whether the keys are ids: very many, or mostly also values in their record."""
        if len(node.properties) > MAX_FIELD_COUNT:
            return True

        key_count = 0
        referenced_key_count = 0
        for key, child in node.properties.items():
            key_count += child.count
            referenced_key_count += sum(key in self.texts[path[0]] for path, _ in child.values)
        return 2 * referenced_key_count > key_count

    def _add_id_lists(self, occurrences: list[Occurrence]) -> None:
        """Register a field's values or keys as ids where a record has several, all distinct."""
        lists: dict[tuple[int, str], list[str]] = defaultdict(list)
        for record_index, path, value, role in occurrences:
            if isinstance(value, str):
                lists[record_index, "values"].append(value)
            if role == "entry":
                lists[record_index, "keys"].append(str(path[-1]))
        for (record_index, _), names in lists.items():
            are_distinct = len(set(names)) == len(names)
            if are_distinct and len(names) > 1:
                self._id_lists[record_index].append(names)


def _merge_entries(node: FieldNode) -> FieldNode:
    """Return one node for the values under every key of the objects in `node`."""
    entries = FieldNode()
    for path, value in node.values:
        if isinstance(value, dict):
            for key, entry in value.items():
                entries.add(entry, (*path, key))
    return entries


def iter_members(value: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the keys and values of an object, or the indices and items of a list."""
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list):
        yield from enumerate(value)


def _is_free_text(occurrences: list[Occurrence], labels: set[Any]) -> bool:
    """Return whether a field's values are long, or have several words and rarely repeat."""
    texts = [occurrence.value for occurrence in occurrences if isinstance(occurrence.value, str)]
    if not texts or labels.issuperset(texts):
        return False
    # Some scripts have no spaces, so outside ASCII four characters count as a word.
    median_word_count = median(
        len(text.split()) if text.isascii() else len(text) / 4 for text in texts
    )
    is_mostly_distinct = 2 * len(set(texts)) > len(texts)
    return median_word_count > _MAX_LABEL_WORDS or (median_word_count > 1 and is_mostly_distinct)
