"""Serialize values as JSON, and records as JSON Lines, JSON, CSV or TSV.

The JSON is accepted by strict parsers, and is indented for reading and for `diff`.
"""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import msgspec

from benchrun.datatypes.values import Data, replace_non_finite
from benchrun.readers.cells import FORMULA_PREFIX

# Characters that `json` writes as they are, but that terminals or other parsers mishandle.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")
RECORD_FORMATS = ("jsonl", "json", "csv", "tsv")


def render_json(value: object, *, expanded_keys: Collection[str] = ()) -> str:
    """Return the text of a JSON file. A lone surrogate, which strict parsers reject, is U+FFFD.

    The objects under `expanded_keys` have a line for each member, and for each item of a list.
    """
    data = msgspec.to_builtins(value)
    members = []
    for key, item in data.items():
        formatted = _format_expanded(item) if key in expanded_keys else _format_member(item)
        members.append(f"  {dump_compact_json(key)}: {formatted}")
    text = "{\n" + ",\n".join(members) + "\n}\n"
    return _UNSAFE.sub(_replace_unsafe_character, text)


def format_json_line(record: Any) -> str:
    """Return `record` as one line of JSON, with U+2028 and other line separators escaped."""
    return _UNSAFE.sub(_escape_match, dump_compact_json(record))


def dump_compact_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _format_member(value: Any) -> str:
    """Format a top-level value. A list of objects, such as the cases, has one on each line."""
    if value and isinstance(value, list | tuple) and isinstance(value[0], dict):
        return "[\n" + ",\n".join(f"    {dump_compact_json(item)}" for item in value) + "\n  ]"
    return _format_nested(value, "  ")


def _format_expanded(value: Data) -> str:
    members = (f"  {dump_compact_json(key)}: {_format_member(item)}" for key, item in value.items())
    return ("{\n" + ",\n".join(members) + "\n}").replace("\n", "\n  ")


def _format_nested(value: Any, indent: str) -> str:
    if not isinstance(value, dict) or not any(map(_contains_objects, value.values())):
        return dump_compact_json(value)
    if "value" in value and "n" in value:  # a metric reads best on one line
        return dump_compact_json(value)

    inner_indent = indent + "  "
    members: list[str] = []
    for key, item in value.items():
        name = dump_compact_json(str(key))
        members.append(f"{inner_indent}{name}: {_format_nested(item, inner_indent)}")
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"


def _contains_objects(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, dict) for item in items)


def _replace_unsafe_character(match: re.Match[str]) -> str:
    is_surrogate = match[0] >= "\ud800"
    if is_surrogate:
        return "\N{REPLACEMENT CHARACTER}"
    return _escape_match(match)


def _escape_match(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


def serialize_records(records: Iterable[Data], format: str) -> Iterator[str]:
    """Yield `records` as text in `format`. CSV and TSV iterate twice, to collect the columns."""
    if format == "jsonl":
        yield from (format_json_line(_replace_non_finite(record)) + "\n" for record in records)
    elif format == "json":
        yield "["
        for index, record in enumerate(records):
            prefix = "\n" if index == 0 else ",\n"
            yield prefix + format_json_line(_replace_non_finite(record))
        yield "\n]\n"
    else:
        separator = "\t" if format == "tsv" else ","
        columns = list(dict.fromkeys(key for record in records for key in record))
        yield _format_row(columns, separator)
        yield from (_format_row(map(record.get, columns), separator) for record in records)


def _replace_non_finite(value: Any) -> Any:
    """Replace NaN and infinities with `None`. Data frames use NaN for a missing value."""
    return replace_non_finite(value, lambda _: None)


def _format_row(values: Iterable[Any], separator: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(
        _format_cell(_replace_non_finite(value)) for value in values
    )
    return line.getvalue()


def _format_cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else format_json_line(value)
    # A spreadsheet would run a cell that looks like a formula, unless it starts with a quote.
    is_formula = FORMULA_PREFIX.match(value) and not re.fullmatch(r"-[0-9.]+", value)
    return "'" + value if is_formula else value
