"""Extracts the labels of an answer, and resolves a variant of a label to its canonical form."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any

from msgspec import Struct

from benchrun.datatypes.benchmark import Answer, Kind
from benchrun.datatypes.values import as_text, is_number, make_hashable, normalize_text

# NFKC would do this too, but it also turns "10²" into "102".
_FULL_WIDTH_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_INTEGRAL_FLOAT = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0")
_MIDNIGHT = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]00:00:00")
_DECIMAL = re.compile(r"[+-]?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_SPREADSHEET_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.0+|(\.[0-9]+)?[eE]\+?0?[0-9])")
_MAX_LABEL_PARTS = 6

KIND_DESCRIPTIONS: Mapping[Kind | None, str] = {
    "label": "a single answer",
    "text": "text",
    "number": "a number",
    "list": "a list",
    "mapping": "an object",
    "boolean": "true or false",
}


def get_value_kind(value: Any) -> Kind:
    """Return the `Kind` of a JSON value."""
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, list):
        return "list"
    if isinstance(value, dict):
        return "mapping"
    return "number" if is_number(value) else "text"


def get_answer_labels(value: Any, kind: Kind | None) -> list[Any]:
    """Return the labels of an answer: a list's items, a mapping's values, or the answer itself."""
    if kind == "mapping":
        return list(value.values())
    return value if isinstance(value, list) else [value]


def map_labels(value: Any, kind: Kind | None, function: Callable[[Any], Any]) -> Any:
    """Return the answer with `function` applied to each of its labels."""
    if kind == "mapping":
        return {key: function(label) for key, label in value.items()}
    return [function(label) for label in value] if isinstance(value, list) else function(value)


def normalize_integer_text(text: str) -> str:
    """Convert a spreadsheet's `7.0` or `7E+00` to `7`. Return any other text unchanged."""
    if _SPREADSHEET_NUMBER.fullmatch(text):
        number = Decimal(text)
        if number == int(number):
            return str(int(number))
    return text


def fold_label(value: Any) -> str:
    """Return a comparison key that ignores whitespace, case, Unicode form and JSON type."""
    text = _normalize_spacing_and_unicode(as_text(value))
    match = _INTEGRAL_FLOAT.fullmatch(text) or _MIDNIGHT.fullmatch(text)
    if match:
        return match[1]
    return text.casefold()


def differ_in_case(first: Any, second: Any) -> bool:
    """Return whether two strings differ only in letter case, after normalizing both."""
    if not (isinstance(first, str) and isinstance(second, str)):
        return False
    first_text = _normalize_spacing_and_unicode(first)
    second_text = _normalize_spacing_and_unicode(second)
    return first_text != second_text and first_text.casefold() == second_text.casefold()


def _normalize_spacing_and_unicode(text: str) -> str:
    return unicodedata.normalize("NFD", " ".join(text.translate(_FULL_WIDTH_TO_ASCII).split()))


def _parse_number(value: Any) -> float | None:
    """Return `value` as a number, or `None`. Text with leading zeros, as `007`, is not a number."""
    if isinstance(value, str):
        return float(value) if _DECIMAL.fullmatch(value.strip()) else None
    return value if is_number(value) else None


class Labels:
    """An ordered set of labels, compared as JSON values."""

    def __init__(self, labels: Iterable[Any]) -> None:
        self._labels: dict[Hashable, Any] = {make_hashable(label): label for label in labels}

    def __contains__(self, value: Any) -> bool:
        return make_hashable(value) in self._labels

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels.values())

    def __len__(self) -> int:
        return len(self._labels)

    @cached_property
    def _by_folded_text(self) -> dict[str, list[Any]]:
        groups = defaultdict(list)
        for label in self:
            groups[fold_label(label)].append(label)
        return dict(groups)

    @cached_property
    def _by_number(self) -> dict[float | None, list[Any]]:
        groups: dict[float | None, list[Any]] = defaultdict(list)
        for label in self:
            number = _parse_number(label)
            if number is not None:
                groups[number].append(label)
        return dict(groups)

    def resolve_label(self, value: Any) -> Any:
        """Return the unique label that `value` is a variant of, or else `value` itself."""
        if value is None or value in self:
            return value
        if isinstance(value, list | dict):
            return self._labels.get(make_hashable(normalize_text(value)), value)
        candidates = self._by_folded_text.get(fold_label(value), [])
        if not candidates:  # the number 1.5 matches the text "1.50", but the text "1.5" does not
            equal_numbers = self._by_number.get(_parse_number(value), [])
            candidates = [label for label in equal_numbers if is_number(label) != is_number(value)]
        if len(candidates) > 1 and isinstance(value, str):  # break the tie by letter case
            text = normalize_text(value)
            candidates = [label for label in candidates if normalize_text(label) == text]
        return candidates[0] if len(candidates) == 1 else value

    def rejoin_items(self, items: list[Any]) -> list[Any]:
        """Join adjacent items of a table's list cell that together form one label.

        A reader splits `B12 1000` and `pain, acute` before the label set is known.
        """
        joined = []
        start = 0
        while start < len(items):
            item, length = self._match_longest_label(items[start : start + _MAX_LABEL_PARTS])
            joined.append(item)
            start += length
        return joined

    def _match_longest_label(self, items: list[Any]) -> tuple[Any, int]:
        """Return the longest prefix of `items` that forms a label, joined, and its item count.

        If there is none, return the first item and 1.
        """
        for length in range(len(items), 1, -1):
            parts = items[:length]
            if all(part in self for part in parts):
                break
            for separator in (", ", " "):
                joined = separator.join(map(as_text, parts))
                if self.resolve_label(joined) in self:
                    return joined, length
        return items[0], 1

    def find_near_duplicates(self) -> list[list[Any]]:
        """Return the groups of labels that are equal when folded, ignoring a trailing period."""
        groups: dict[str, list[Any]] = defaultdict(list)
        for folded, labels in self._by_folded_text.items():
            groups[folded.removesuffix(".")] += labels
        return [labels for labels in groups.values() if len(labels) > 1]


class Reference(Struct, frozen=True, kw_only=True):
    """A summary of the values that gold has in one scored field."""

    answer: Answer
    cell_kind: Kind
    """The type to which a table's cell is converted for this answer."""
    labels: Labels
    is_declared: bool
    """Whether `labels` comes from `benchmark.yaml`, as opposed to the values in gold."""
    has_classes: bool
    """Whether the labels are classes (declared or recurring), as opposed to free text."""
    untyped: bool
    """Whether gold's format leaves it ambiguous if `1` is a number or text."""

    @property
    def is_closed(self) -> bool:
        """Whether an answer outside `labels` causes a warning."""
        return self.is_declared or self.has_confusion_matrix

    @property
    def has_confusion_matrix(self) -> bool:
        return self.has_classes and self.answer.kind == "label"
