"""CSV, TSV, and text with one answer per line."""

from dataclasses import replace

from benchrun.datatypes.findings import DataError
from benchrun.datatypes.reader import Confidence, CoreReader, Reader
from benchrun.datatypes.records import Batches, Source, get_options
from benchrun.hooks.markers import hookimpl
from benchrun.readers import naming
from benchrun.readers.delimited import CSV_SUFFIX, TSV_SUFFIX, Layout, detect_layout, read_delimited
from benchrun.readers.headerless import read_headerless
from benchrun.readers.text import HEAD_CHARACTERS, open_text, read_head
from benchrun.readers.text_formats import detect_table_layout


@hookimpl
def benchrun_readers() -> list[Reader]:
    tsv = CoreReader(
        name="tsv",
        read=read_table,
        suffixes=[TSV_SUFFIX],
        detect=detect_table,
        dataset_rank=4,
        is_text=True,
    )
    csv = replace(tsv, name="csv", suffixes=[CSV_SUFFIX], generic_suffixes=[".txt"], dataset_rank=3)
    return [csv, tsv]


def detect_table(source: Source) -> Confidence:
    head = read_head(source)
    try:
        layout = detect_table_layout(head, source)
    except DataError:
        return Confidence.NONE
    if layout is None:
        return Confidence.NONE
    # A line of another format can equal one field's name by chance.
    is_plausible_header = layout.width > 1 or layout.header_line == 1
    if layout.known_column_count and is_plausible_header and _has_header(layout, source):
        return Confidence.CERTAIN
    needs_header = source.fields and not (
        naming.get_declared_columns(source) or naming.get_bare_value_field(source)
    )
    return (
        Confidence.FALLBACK
        if needs_header and not layout.known_column_count
        else Confidence.POSSIBLE
    )


def read_table(source: Source) -> Batches:
    may_lack_header = get_options(source).unwrap_records or naming.get_declared_columns(source)
    with open_text(source) as (text, encoding_finding):
        head = text.read(HEAD_CHARACTERS)
        text.seek(0)
        layout = detect_table_layout(head, source) or detect_layout(head.split("\n"), source)
        if _has_header(layout, source) or not may_lack_header:
            yield from read_delimited(text, layout, source)
        else:
            yield from read_headerless(text, head, layout, source)
    if encoding_finding:
        yield encoding_finding


def _has_header(layout: Layout, source: Source) -> bool:
    return naming.is_header(layout.header_cells, source, is_first_row=layout.header_line == 1)
