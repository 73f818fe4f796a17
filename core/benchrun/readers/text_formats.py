"""Classifies the start of a text file as a table, JSON, or non-data content."""

import re

from benchrun.datatypes.findings import DataError
from benchrun.datatypes.records import Source, get_inner_path, get_options, make_source_error
from benchrun.readers import naming
from benchrun.readers.delimited import TABLE_SUFFIXES, Layout, detect_layout
from benchrun.readers.json_records import JSON_LINES_SUFFIXES, JSON_SUFFIXES
from benchrun.readers.paths import get_suffix
from benchrun.readers.tables import HEADER_SEARCH_ROWS
from benchrun.readers.text import HEAD_CHARACTERS, open_text

_JSON_START = re.compile(r"\s*+(\[\s*+)*+(\{|\]?\s*+$)")
_JSON_RECORD = re.compile(r'\{\s*"[^"]')
_BARE_ARRAY_START = re.compile(r'\s*\[\s*(["\[\d-]|true|false|null)')
"""An array of anything but objects."""
_OBJECT_LINE = re.compile(r'^\{\s*"', re.MULTILINE)
_SUPPORTED_FORMATS = (
    "JSON Lines, JSON, CSV, TSV, Parquet or .xlsx, each also compressed or in a zip"
)
# The patterns of content that has no records, each with its error message.
_NON_DATA_PATTERNS = (
    (r"[\s\x00]*\Z", "the file is empty; check the step that wrote it"),
    (
        r"version https://git-lfs\.github\.com/spec/",
        "this is a Git LFS pointer, not the data; run `git lfs pull`",
    ),
    (
        r"(?is)\s*(<\?xml.*?\?>\s*)?(<!--.*?-->\s*)?<(!doctype html|html|head|body|title|h1)\b",
        "this is an HTML page, not data; the download probably failed or needs a login",
    ),
    (r"(?s).{1,257}\x00ustar", "this is a tar archive; extract it and pass the directory"),
    (
        r"(?s).{0,7}[\x00-\x08\x0e-\x1a]|BZh.1AY|%PDF|ÐÏ",
        f"this is a binary file; expected {_SUPPORTED_FORMATS}",
    ),
)


def detect_table_layout(head: str, source: Source) -> Layout | None:
    """Return the layout of the table that starts with `head`, or `None` if the file is JSON."""
    lines = head.split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS]
    json_line_indexes = (
        index for index, line in enumerate(lines) if line.strip() and _JSON_START.match(line)
    )
    json_line = next(json_line_indexes, None)
    if json_line == 0:
        return None
    # Either a table, whose later rows may hold JSON, or JSON below some lines of a program's log.
    layout = detect_layout(lines[:json_line], source)
    has_json_record = json_line is not None and _JSON_RECORD.match(lines[json_line])
    is_array = _BARE_ARRAY_START.match(head) and head.partition("\n")[0].rstrip().endswith(
        ("]", ",")
    )
    # A log line such as `Loading model, id` can match one field by chance, so require two.
    min_known_columns = 2 if has_json_record and layout.width > 1 else 1
    is_in_array = is_array and lines[layout.header_line - 1].lstrip().startswith("[")
    if source.fields and layout.known_column_count >= min_known_columns and not is_in_array:
        return layout
    if cause := describe_non_data(head):
        raise make_source_error(source, "file", cause, 1)
    if (
        is_array
        or has_json_record
        or get_suffix(source.name) in (*JSON_SUFFIXES, *JSON_LINES_SUFFIXES)
    ):
        return None
    # Without a header, a line such as `{` may be code in a cell, or an answer.
    is_table = get_suffix(source.name) in TABLE_SUFFIXES or naming.get_declared_columns(source)
    if json_line is None or (
        (is_table or naming.get_bare_value_field(source)) and any(lines[:json_line])
    ):
        return layout
    return None


def has_bare_values(head: str, source: Source) -> bool:
    """Return whether a JSON text consists of arrays or scalars, rather than objects."""
    may_unwrap = get_options(source).unwrap_records or get_inner_path(source)
    if not may_unwrap or _OBJECT_LINE.search(head):
        return False
    is_scalar = not head.lstrip().startswith("[") and "{" not in head.partition('"')[0]
    return bool(
        _BARE_ARRAY_START.match(head) or (is_scalar and naming.get_bare_value_field(source))
    )


def describe_non_data(head: str) -> str | None:
    """Return why a file that starts with `head` has no records, or `None` if it may have some."""
    return next(
        (message for pattern, message in _NON_DATA_PATTERNS if re.match(pattern, head)), None
    )


def build_not_data_error(source: Source) -> DataError:
    """Return the error for a file that no reader accepts."""
    with open_text(source) as (text, _):
        cause = describe_non_data(text.read(HEAD_CHARACTERS))
    return make_source_error(
        source, "file", cause or f"unknown file format; expected {_SUPPORTED_FORMATS}", 1
    )
