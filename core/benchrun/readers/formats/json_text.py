"""JSON and JSON Lines."""

import re
from dataclasses import replace

from benchrun.datatypes.findings import DataError
from benchrun.datatypes.reader import Confidence, CoreReader, Reader
from benchrun.datatypes.records import Batches, Source
from benchrun.hooks.markers import hookimpl
from benchrun.readers.json_records import JSON_LINES_SUFFIXES, JSON_SUFFIXES, JsonReader
from benchrun.readers.nested import read_nested
from benchrun.readers.text import HEAD_CHARACTERS, open_text, read_head
from benchrun.readers.text_formats import detect_table_layout, has_bare_values

# Not a bracket alone, which also starts a table in TOML or a section in an INI file.
_FIRST_VALUE = re.compile(r"""[\s\[]*+(["{\]\d-]|(true|false|null)\b)""")
_OBJECT_LINE = re.compile(r"""^[ \t\[]*+\{\s*+["']""", re.MULTILINE)


@hookimpl
def benchrun_readers() -> list[Reader]:
    json_lines = CoreReader(
        name="jsonl",
        read=read_json,
        suffixes=JSON_LINES_SUFFIXES,
        detect=detect_json,
        dataset_rank=1,
        is_text=True,
        applies_inner_path=True,
    )
    return [json_lines, replace(json_lines, name="json", suffixes=JSON_SUFFIXES, dataset_rank=2)]


def detect_json(source: Source) -> Confidence:
    head = read_head(source)
    try:
        if detect_table_layout(head, source):
            return Confidence.NONE
    except DataError:
        return Confidence.NONE
    if _FIRST_VALUE.match(head) or _OBJECT_LINE.search(head):
        return Confidence.CERTAIN
    return Confidence.FALLBACK


def read_json(source: Source) -> Batches:
    with open_text(source) as (text, encoding_finding):
        head = text.read(HEAD_CHARACTERS)
        text.seek(0)
        reader = JsonReader(text, source, allow_bare_values=has_bare_values(head, source))
        yield from read_nested(reader, text, source)
    if encoding_finding:
        yield encoding_finding
