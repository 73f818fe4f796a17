"""Reads a source: expands it into files, and passes each file to the reader for its format."""

from collections.abc import Iterator

from benchrun.datatypes.benchmark import FILE, ROW
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.reader import CoreReader
from benchrun.datatypes.records import (
    Batch,
    Batches,
    Loader,
    Record,
    Source,
    get_inner_path,
    get_location,
    get_options,
    make_source_error,
    replace_options,
    to_batches,
    to_records,
)
from benchrun.readers import naming
from benchrun.readers.compression import is_compressed
from benchrun.readers.json_records import read_json_lines
from benchrun.readers.nested import apply_inner_path
from benchrun.readers.paths import get_stem
from benchrun.readers.registry import bind_readers, is_text_reader, select_reader
from benchrun.readers.shards import (
    check_duplicate_stems,
    check_shard_order,
    iter_directory_shards,
    list_shards,
)
from benchrun.readers.text import HEAD_CHARACTERS
from benchrun.readers.text_formats import (
    build_not_data_error,
    describe_non_data,
)
from benchrun.readers.unpacking import decompress_file


def read_records(source: Source, *, unparsed: str | None = None) -> Iterator[Record | Finding]:
    """Read the records of a file in any format that benchrun reads.

    A plugin's loader calls this, so that it accepts the same formats as every other benchmark. A
    directory or a zip file yields the records of its data files. A file with a single JSON object
    yields one record for the loader to process, unless the user gave a `#` path into it.

    Args:
        source: The file, as a hook receives it, or from `Source.file` for one in a directory.
        unparsed: A top-level field to return as raw JSON text, exactly as in the file. That
            text is checked only for its syntax. The file must then be JSON Lines in UTF-8, and
            not compressed.

    Returns:
        An iterator over each `Record` in order, and a `Finding` for anything else that the user
        should know, such as an uncertain encoding. A line that cannot be parsed is a record with a
        `problem`.

    Raises:
        DataError: While iterating, if the file is missing, holds no data or is over a limit.

    Example:
        >>> from pathlib import Path
        >>> path = Path("gold.jsonl")
        >>> _ = path.write_text('{"id": 1}\\n\\n{"id": 2}\\n')
        >>> source = benchrun.Source(role="gold", name="gold.jsonl", path=path)
        >>> [(record.line, record.data) for record in benchrun.read_records(source)]
        [(1, {'id': 1}), (3, {'id': 2})]
    """
    shards = list_shards(bind_readers(source))
    return to_records(item for shard in shards for item in _read_path(shard, unparsed))


def read_batches(source: Source, load: Loader | None = None) -> Batches:
    """Yield the gold or prediction records of `source`, unwrapping any enclosing containers.

    `load` is a plugin's loader, and is called for each file or directory that the user named. A
    source without a benchmark is read for a draft: its columns get placeholder names, and a note
    describes how the records were found.
    """
    stems: dict[str, str] = {}
    needs_file_field = naming.needs_file_field(source)
    start = 0
    row_labels = get_location(source).row_labels
    for shard in list_shards(source):
        for item in _load_shard(shard, load):
            if isinstance(item, Batch) and needs_file_field:
                stem = stems.setdefault(item.path, get_stem(item.path))
                for row in item.rows:
                    row.setdefault(FILE, stem)  # `split` output keeps the original value
            if isinstance(item, Batch) and row_labels:
                item.row_labels = row_labels[start : start + len(item.rows)]
                start += len(item.rows)
            yield item
    yield from check_duplicate_stems(stems, source)
    if source.role == "predictions" and naming.get_id_field(source) == ROW:
        yield from check_shard_order(source)


def read_shard(shard: Source) -> Batches:
    """Read one file or directory with the readers, as for a benchmark that has no loader."""
    return _read_path(replace_options(bind_readers(shard), unwrap_records=True))


def _load_shard(shard: Source, load: Loader | None) -> Batches:
    """Yield the records of one file or directory, from `load` if it returns any."""
    inner_path = get_inner_path(shard)
    is_inner_path_applied = False

    def mark_applied() -> None:
        nonlocal is_inner_path_applied
        is_inner_path_applied = True

    # A loader gets the same object on every call, because it may use it as a cache key.
    loader_source = replace_options(shard, on_inner_path=mark_applied) if inner_path else shard
    records = load(loader_source) if load else None
    if records is None:
        yield from read_shard(shard)
        return
    yield from to_batches(records)
    if inner_path and not is_inner_path_applied:
        message = (
            f"this benchmark's plugin reads the whole file itself, so #{inner_path} has no "
            "effect; remove it, or save those records in a separate file"
        )
        raise make_source_error(shard, "path", message)


def _read_path(source: Source, unparsed: str | None = None) -> Batches:
    if not source.path.exists():
        raise make_source_error(source, "file", "there is no such file")
    if source.path.is_dir():
        for item in iter_directory_shards(source):
            if isinstance(item, Finding):
                yield item
            else:
                yield from _read_path(item, unparsed)
    elif unparsed:
        with source.path.open(encoding="utf-8-sig", errors="replace") as text:
            if cause := describe_non_data(text.read(HEAD_CHARACTERS)):
                raise make_source_error(source, "file", cause, 1)
        yield from read_json_lines(source, unparsed)
    else:
        if on_inner_path := get_options(source).on_inner_path:
            on_inner_path()
        yield from read_file(source)


def read_file(source: Source) -> Batches:
    """Yield the records of one file, from an extension's loader or from the file's reader."""
    load = get_options(source).extension_loader
    if load and (records := load(source)) is not None:
        yield from apply_inner_path(to_batches(records), source)
        return
    reader = select_reader(source)
    if reader is None:
        raise build_not_data_error(source)
    if not is_text_reader(reader) and is_compressed(source):
        with decompress_file(source) as decompressed_source:
            yield from read_file(decompressed_source)
    elif isinstance(reader, CoreReader) and reader.applies_inner_path:
        yield from reader.read(source)
    else:
        yield from apply_inner_path(to_batches(reader.read(source)), source)
