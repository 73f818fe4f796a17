"""Helpers for JSON values: reading fields, comparing values and formatting them for messages."""

import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

Data = dict[str, Any]

_EXACT_FLOAT_LIMIT = 2**53  # above this, a float cannot hold every integer
_CANONICAL_JSON = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


def lookup(data: Any, field: str, default: Any = None) -> Any:
    """Return the value at a dotted path such as `a.b.0`. A literal key with dots takes priority.

    A path through a list, such as `answers.text`, returns the list of the items' values.
    """
    if isinstance(data, dict) and field in data:
        return data[field]
    head, dot, rest = field.partition(".")
    if isinstance(data, dict) and head in data:
        return lookup(data[head], rest, default)
    if isinstance(data, list) and head.isdecimal() and int(head) < len(data):
        return lookup(data[int(head)], rest, default) if dot else data[int(head)]
    if isinstance(data, list) and not head.isdecimal():
        values: list[Any] = []
        for item in data:
            value = lookup(item, field)
            if value is not None:
                values.append(value)
        if values or not data:
            return values
    return default


def has_field(data: Any, field: str) -> bool:
    """Return whether `data` has the dotted `field`, even with the value `null`."""
    return lookup(data, field, ...) is not ...


def assign_field(data: Data, field: str, value: Any) -> None:
    """Set a dotted path, creating any missing objects along it."""
    head, dot, rest = field.partition(".")
    if field in data or not dot:
        data[field] = value
        return
    if isinstance(data.get(head), list):
        data[head] = {str(index): item for index, item in enumerate(data[head])}
    elif not isinstance(data.get(head), dict):
        data[head] = {}
    assign_field(data[head], rest, value)


def is_within(field: str, outer: str) -> bool:
    """Return whether `field` equals `outer` or is nested under it."""
    return field == outer or field.startswith(outer + ".")


def copy_without_nulls(value: Any) -> Any:
    """Return a deep copy of `value` in which no object has a `null` member.

    Columnar exports pad each object with the keys of all the others, so `null` and absent must
    be equivalent.
    """
    # Most values are strings, and skipping the recursive call for them is much faster.
    if isinstance(value, dict):
        return {
            key: item if type(item) is str else copy_without_nulls(item)
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        return [item if type(item) is str else copy_without_nulls(item) for item in value]
    return value


def iter_strings(value: Any) -> Iterator[str]:
    """Yield each string in a value. Keys are visited in sorted order, so the result is stable."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from iter_strings(item)
    elif isinstance(value, dict):
        for key in sorted(value):
            yield from iter_strings(value[key])


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_finite(value: Any) -> bool:
    """Return whether `value` contains no NaN or infinity, at any depth."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, str):
        return True
    if isinstance(value, dict):
        return all(map(is_finite, value.values()))
    if isinstance(value, list):
        return all(map(is_finite, value))
    return True


def replace_non_finite(value: Any, convert: Callable[[float], Any] = json.dumps) -> Any:
    """Replace NaN and the infinities, which JSON cannot hold. By default they become text."""
    if is_finite(value):
        return value
    if isinstance(value, dict):
        return {key: replace_non_finite(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [replace_non_finite(item, convert) for item in value]
    return convert(value)


def to_python_value(value: Any) -> Any:
    """Convert a NumPy or pandas value to the equivalent Python value."""
    return value.tolist() if hasattr(value, "tolist") else value


def make_hashable(value: Any) -> Hashable:
    """Return a key that is equal for equal JSON values. `1` equals `1.0`, but not `true`."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return ("boolean", value)
    if isinstance(value, Mapping):
        return ("object", frozenset((key, make_hashable(item)) for key, item in value.items()))
    if isinstance(value, list | tuple):
        return ("array", tuple(map(make_hashable, value)))
    if hasattr(value, "tolist"):  # NumPy's scalars and arrays
        return make_hashable(value.tolist())
    hashable: Hashable = value
    return hashable


def as_text(value: Any) -> str:
    """Return the canonical text of `value`, which is the same for `7`, `7.0` and `"7"`."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_FLOAT_LIMIT:
        return str(int(value))
    return json.dumps(value, ensure_ascii=False, default=str)


def parse_json_or(text: str | bytes, default: Any) -> Any:
    """Return the parsed `text`, or `default` if it is not valid JSON."""
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return default


def as_id(value: Any) -> str | None:
    """Convert `value` to an id, or return `None` if it is not a valid id."""
    if isinstance(value, str):
        return value if value.strip() else None
    return as_text(value) if is_number(value) and is_finite(value) else None


def normalize_text(value: Any) -> Any:
    """Strip text and normalise it to NFC. Text inside a list or an object is not stripped."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip() or value)
    return compose_text(value)


def compose_text(value: Any) -> Any:
    """Return `value` with its text in NFC, at any depth and in keys too."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, list):
        return [compose_text(item) for item in value]
    if isinstance(value, dict):
        return {compose_text(key): compose_text(item) for key, item in value.items()}
    return value


def make_natural_key(text: str) -> tuple[Any, ...]:
    """Return a sort key that orders `case-2` before `case-10`."""
    parts = re.split(r"([0-9]+)", text)
    # Odd indices hold the numbers, which compare by length and then by their digits.
    return tuple((len(part), part) if index % 2 else part for index, part in enumerate(parts))


def show(value: Any, limit: int = 60) -> str:
    """Format a value for a message, as JSON, so that `"7"` and `7` look different.

    Args:
        value: Any value.
        limit: The maximum length. Longer text is truncated and ends in `...`.

    Returns:
        The value on one line.

    Example:
        >>> print(benchrun.show("7"), benchrun.show(7), benchrun.show(list(range(100)), limit=13))
        "7" 7 [0, 1, 2, ...
    """
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def listing(items: Iterable[str], limit: int = 8) -> str:
    """Join items with commas for a message, and shorten a long list.

    Args:
        items: The items.
        limit: The maximum number of items to list. The rest are counted.

    Returns:
        The list, or `none` if it is empty.

    Example:
        >>> benchrun.listing(["a", "b", "c", "d"], limit=2)
        'a, b and 2 more'
    """
    names = list(items)
    if not names:
        return "none"
    remainder = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + remainder


def counted(count: int, noun: str) -> str:
    """Format a count with its noun.

    Args:
        count: The number.
        noun: The singular. The plural adds `s`.

    Returns:
        The number, with thousands separators, and the noun.

    Example:
        >>> benchrun.counted(1, "case"), benchrun.counted(1200, "case")
        ('1 case', '1,200 cases')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: float | None) -> str:
    """Format a metric's value as benchrun's reports do.

    Args:
        value: The value, or `None` if it is undefined.

    Returns:
        Three decimals, or more if three would look like exactly 0 or 1. `-` for `None`.

    Example:
        >>> benchrun.figure(2 / 3), benchrun.figure(0.9999), benchrun.figure(None)
        ('0.667', '0.9999', '-')
    """
    if value is None:
        return "-"
    for digits in (3, 4, 5, 6):
        text = f"{value:.{digits}f}"
        if float(text) not in (0, 1) or float(text) == value:
            return text
    return repr(value) if value > 0.5 else f"{value:.1e}"


def format_p_value(value: float) -> str:
    """Format a p-value to follow "p". It is rounded down, so 0.0499 never shows as 0.050."""
    if value < 0.001:
        return "< 0.001"
    thousandths = math.floor(value * 1000 + 1e-9)  # the epsilon absorbs floating-point error
    return f"= {thousandths / 1000:.3f}"


def format_unknown_name(noun: str, name: str, known_names: Sequence[str]) -> str:
    """Return the error message for an unknown name, with the closest known name as a hint."""
    import difflib  # only errors need it

    close_matches = difflib.get_close_matches(name.lower(), known_names, n=1)
    if close_matches:
        hint = f"did you mean {show(close_matches[0])}?"
    else:
        hint = f"known: {listing(known_names, 20)}"
    return f"unknown {noun} {show(name)}; {hint}"


def hash_content(value: Any) -> str:
    """Return a 128-bit SHA-256 prefix that ignores key order, and treats `1.0` as `1`."""
    text = _CANONICAL_JSON.encode(_canonicalize(value))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _canonicalize(value: Any) -> Any:
    """Normalize `value` for hashing. Lock files store the hashes, so this must not change."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n") if "\r" in value else value
    if isinstance(value, dict):
        return {key: _canonicalize(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonicalize(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
