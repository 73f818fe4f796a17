"""Parses a table cell as the type of its field."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from benchrun.datatypes.benchmark import Kind
from benchrun.datatypes.values import parse_json_or
from benchrun.readers.json_values import LenientJsonParser
from benchrun.readers.limits import is_too_deep

FORMULA_PREFIX = re.compile(r"'*[=+\-@\t\r]")
"""Matches text that a spreadsheet evaluates. benchrun escapes it with a leading `'`."""

Grouping = Mapping[str, bool]
"""Maps `.` and `,` to whether it is a thousands separator in a cell such as `1.250`.

If the separator is not a key, the cell is ambiguous and is not parsed as a number.
"""

MarkUsages = dict[tuple[str, str], tuple[int, str]]
"""Maps each `classify_mark` result in a column to the line and text of its first cell."""

_PLAIN_NUMBER = re.compile(
    r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|[+-]?(nan|inf|infinity)"
)
_GROUPED_NUMBER = re.compile(
    r"[+-]?[1-9][0-9]{0,2}(?P<mark>[,. '])[0-9]{3}((?P=mark)[0-9]{3})*((?!(?P=mark))[.,][0-9]+)?"
)
_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]*,[0-9]+(e[+-]?[0-9]+)?")
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9][0-9]{0,2}(?P<mark>[.,])[0-9]{3}")
_DECIMAL_MARK = re.compile(r"[+-]?[0-9 ']*([.,])[0-9]+(e[+-]?[0-9]+)?")
# The start of a JSON or Python list or dict. It does not match text such as `[MASK]`.
_CONTAINER_START = re.compile(r"""\s*[\[{]\s*["'\[\]{}0-9-]""")
_MIXED_SEPARATORS_HINT = "write every number with the same decimal mark, and no thousands separator"
_LIST_SEPARATORS = (";", "|", "\n", "->", "\N{RIGHTWARDS ARROW}", ",")
# Space-separated identifiers, such as `A1 A2` or `1 2 3`.
_SPACED_IDS = re.compile(r"(?:(?:[^\W\d]{0,3}|-)\d[\d.]*(?:\s+|$)){2,}")


class NumberCell(str):
    """The text of a numeric workbook cell, in which `.` is always the decimal separator."""


def read_cell(text: str, kind: Kind | None, grouping: Grouping) -> Any:
    """Parse a cell as `kind`. Return `None` if it is empty, and `text` if parsing fails."""
    stripped = text.strip()
    if not stripped:
        return None
    value: Any = None
    if kind == "number":
        value = _parse_number(stripped, {".": False} if isinstance(text, NumberCell) else grouping)
    elif kind == "boolean":
        value = {"true": True, "false": False}.get(stripped.lower())
    elif kind == "mapping" or (kind == "label" and stripped.startswith(('["', "['"))):
        value = _parse_container(stripped)
    elif kind == "list":
        value = _parse_list(stripped)
    return str(text) if value is None else value


def parse_untyped_cell(text: str) -> Any:
    """Parse a cell of unknown type. Only a list or dict literal is converted; text stays text."""
    return read_cell(text, "mapping" if _CONTAINER_START.match(text) else None, {})


def parse_json_cell(cell: Any, *, lenient: bool = False) -> Any:
    """Return the list or object that a cell holds as JSON, or else the cell unchanged.

    With `lenient`, also accept Python's notation and `[1, a]`. Saved hashes depend on both modes:
    those in reports on the strict one, and those in locks on the lenient one.
    """
    if not (isinstance(cell, str) and cell.startswith(("[", "{"))):
        return cell
    if not lenient:
        return parse_json_or(cell, cell)
    # Text that has only brackets may be the input of a task about brackets.
    return parse_untyped_cell(cell) if cell.strip("[]{}, ") else cell


def unescape_formula(cell: str) -> str:
    """Remove the leading `'` with which benchrun escapes text that looks like a formula."""
    return cell[1:] if cell.startswith("'") and FORMULA_PREFIX.match(cell) else cell


def may_need_grouping(cells: Sequence[str]) -> bool:
    """Return whether any cell may be ambiguous: it has a comma, or three digits after a `.`."""
    return bool(re.search(r",|\.\d{3}(?!\d)", unicodedata.normalize("NFKC", " ".join(cells))))


def classify_mark(cell: str) -> tuple[str, str] | None:
    """Return a number's separator (`.` or `,`) and its usage, or `None` if it has none.

    The usage is one of:
        `decimal`: A decimal separator, as in `2,5`.
        `thousands`: A thousands separator, as in `1.250.000`.
        `either`: Ambiguous between those two, as in `1.250`.
        `typed`: The decimal point of a `NumberCell`, which a workbook stores as a number.
    """
    text = _normalize_number(cell.strip())
    if isinstance(cell, NumberCell):
        return (".", "typed") if "." in text else None
    if ambiguous := _AMBIGUOUS_NUMBER.fullmatch(text):
        return ambiguous["mark"], "either"
    grouped = _GROUPED_NUMBER.fullmatch(text)
    if grouped and grouped["mark"] in ".,":
        return grouped["mark"], "thousands"
    decimal = _DECIMAL_MARK.fullmatch(text)
    return (decimal[1], "decimal") if decimal else None


def infer_grouping(
    usages: MarkUsages, decimal_comma: bool
) -> tuple[Grouping, tuple[int, str] | None]:
    """Infer how to parse `1.250` and `1,250` in a column from its other numbers.

    Return the grouping, and the (line, message) of a warning if the column is ambiguous.
    """
    # An example cell for each decimal separator: `2,5` and `1.250.000` both imply the comma.
    evidence: dict[str, tuple[int, str]] = {}
    for mark, other_mark in ((".", ","), (",", ".")):
        if example := usages.get((mark, "decimal")) or usages.get((other_mark, "thousands")):
            evidence[mark] = example
    grouping = {".": False}
    if not evidence and decimal_comma:  # the file's delimiter is the only evidence
        grouping[","] = False
        evidence = {mark: usages[mark, "either"] for mark in ".," if (mark, "either") in usages}
        if len(evidence) < 2:
            return grouping, None
    if len(evidence) == 2:
        return grouping, _build_mixed_separators_warning(evidence)
    if not evidence and (".", "typed") in usages:
        evidence["."] = usages[".", "typed"]
    if not evidence:
        return grouping, None
    (decimal_mark,) = evidence
    _, evidence_cell = evidence[decimal_mark]
    other_mark = "," if decimal_mark == "." else "."
    grouping = {decimal_mark: False, other_mark: True}
    return grouping, _check_ambiguous_separator(usages, other_mark, evidence_cell, decimal_comma)


def _build_mixed_separators_warning(evidence: Mapping[str, tuple[int, str]]) -> tuple[int, str]:
    """Return the (line, message) of the warning for a column with both decimal separators."""
    (_, first), (line, second) = sorted(evidence.values())
    return line, f"mixes decimal marks, in {first} and {second}; {_MIXED_SEPARATORS_HINT}"


def _check_ambiguous_separator(
    usages: MarkUsages, separator: str, evidence_cell: str, decimal_comma: bool
) -> tuple[int, str] | None:
    """Return a (line, message) warning if the inferred thousands `separator` may be decimal."""
    # `1,250` with `2.5` is standard English notation. `3.142` with `12,5` may be German notation,
    # or program output with one manually edited cell.
    is_english = (".", "decimal") in usages and not decimal_comma
    is_ambiguous = (separator, "either") in usages and (separator, "thousands") not in usages
    if is_english or not is_ambiguous:
        return None
    line, cell = usages[separator, "either"]
    explanation = (
        f"{cell} is read as {cell.replace(separator, '')}, "
        f"because the column also has {evidence_cell}"
    )
    return line, f"may mix decimal marks: {explanation}; {_MIXED_SEPARATORS_HINT}"


def _normalize_number(text: str) -> str:
    # NFKC converts full-width digits to ASCII, but would also convert 10² to 102.
    if not text.isascii() and not re.search("[²³¹⁰-⁹₀-₉½¼¾]", text):
        text = unicodedata.normalize("NFKC", text)
    return text.lower().replace("\N{MINUS SIGN}", "-")


def _parse_number(text: str, grouping: Grouping) -> float | None:
    text = _normalize_number(text)
    if ambiguous := _AMBIGUOUS_NUMBER.fullmatch(text):
        mark = ambiguous["mark"]
        if mark not in grouping:
            return None
        if grouping[mark]:
            return int(text.replace(mark, ""))
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    elif not _PLAIN_NUMBER.fullmatch(text):
        grouped = _GROUPED_NUMBER.fullmatch(text)
        if not grouped:
            return None
        text = text.replace(grouped["mark"], "").replace(",", ".")
    try:
        return float(text) if "." in text else int(text)
    except ValueError:  # an exponent, NaN, an infinity, or more digits than `int` accepts
        return float(text)


def _parse_list(text: str) -> Any:
    if text == "set()":
        return []
    if text[0] in "[{(":
        return _parse_container(text)
    if text[0] in "\"'":
        quoted_items = _parse_container(f"[{text}]")
        if quoted_items:
            return quoted_items
    return _split_items(text)


def _parse_container(text: str) -> Any:
    """Parse a JSON or Python list or dict, or an unquoted `[a, b]`. Return `None` on failure."""
    parser = LenientJsonParser(only_conflicts=True)
    try:
        value, end = parser.parse_loosely(text, 0, len(text)) or (None, 0)
    except RecursionError:
        return None
    if text.startswith("[") and text.endswith("]") and value is None and "'" not in text:
        items_text = text[1:-1]
        if re.search(r'[\[\]{}"]', items_text):
            return None
        return _split_items(items_text)
    if not isinstance(value, list | dict) or end < len(text):
        return None
    if is_too_deep(value, text) or parser.find_repeated_keys(value):
        return None
    return value


def _split_items(text: str) -> list[str]:
    if _SPACED_IDS.fullmatch(text.strip()):
        return text.split()

    separator = ","
    for candidate in _LIST_SEPARATORS:
        if candidate in text:
            separator = candidate
            break
    return [item.strip() for item in text.split(separator) if item.strip()]
