"""Removes the differences between two inputs that do not make them different tasks."""

import html
import re
import unicodedata
from typing import Any

from benchrun.datatypes.labels import normalize_integer_text
from benchrun.datatypes.values import as_text
from benchrun.readers.cells import parse_json_cell

# An unquoted value cannot start with a quote. If it could, a quoted one would be ambiguous,
# and a tag that fails to match would cause exponential backtracking.
_TAG = re.compile(
    r"</?(?:a|b|br|code|div|em|font|h[1-6]|i|li|ol|p|pre|span|strong|u|ul)"
    r"(?:\s++[\w-]++=(?:\"[^\"<>]*+\"|'[^'<>]*+'|[^\s<>\"'][^\s<>]*+))*+\s*+/?>",
    re.IGNORECASE,
)
_BLOCK_TAG = re.compile(r"(?i)</?(br|div|h\d|li|ol|p|ul)")
"""A tag that separates words, where one such as `<b>` may stand inside a word."""
_EMPHASIS = re.compile(r"(?<![\w*`])(\*{1,3}|_{1,3}|`{1,3})(?=\S)(.{1,500}?)(?<=\S)\1(?![\w*`])")
_HEADING = re.compile(r"(?m)^ {0,3}#{1,6} ")
_SAFE_FOR_NFKC = re.compile("[^²³¹⁰-₟¼-¾]+")
"""Text without superscripts, subscripts and fractions. NFKC would turn "10²" into "102"."""
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2212", "''\"\"-", "\u00ad\u200b\u2060\ufeff")
"""Maps curly quotes and the minus sign to ASCII, and removes invisible characters."""
_MAX_NUMBER_LENGTH = 30


def normalize_string(text: str) -> str:
    """Remove differences of case, spacing, Unicode form and markup. Keep signs and digits."""
    # Each test only skips a slow step that would change nothing.
    if "<" in text or "&" in text:
        text = html.unescape(_TAG.sub(lambda tag: " " if _BLOCK_TAG.match(tag[0]) else "", text))
    if not text.isascii():
        text = _SAFE_FOR_NFKC.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
        text = text.translate(_TYPOGRAPHY)
    if "*" in text or "_" in text or "`" in text or "#" in text:
        text = _EMPHASIS.sub(r"\2", _HEADING.sub("", text))
    if "  " in text or not text.isprintable():
        text = " ".join(text.split())
    return text.casefold().strip()


def normalize_value(value: Any, *, strip_only: bool = False) -> Any:
    """Return `value` in a form that is independent of its file format, with normalized strings.

    A number becomes a string, a cell that holds a list becomes the list, and an object loses its
    empty members and has its keys sorted. With `strip_only`, strings lose only surrounding
    whitespace.
    """
    if not strip_only:
        value = parse_json_cell(value, lenient=True)
    if isinstance(value, dict):
        members: dict[str, Any] = {}
        for key in sorted(value):
            member = normalize_value(value[key], strip_only=strip_only)
            if member:
                members[key] = member
        if "[]" in members.values():  # a table's cell for an empty list, unless it is all there is
            return {key: item for key, item in members.items() if item != "[]"} or members
        return members
    if isinstance(value, list):
        return [normalize_value(item, strip_only=strip_only) for item in value]
    if not isinstance(value, str):
        value = "" if value is None else as_text(value)
    if strip_only:
        return value.strip().replace("\r\n", "\n")
    text = normalize_string(value)
    return normalize_integer_text(text) if len(text) < _MAX_NUMBER_LENGTH else text
