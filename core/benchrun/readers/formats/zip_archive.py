"""Zip files, whose members are shards."""

import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.reader import Confidence, CoreReader, Reader
from benchrun.datatypes.records import (
    Batches,
    Source,
    get_inner_path,
    make_source_error,
    replace_location,
)
from benchrun.datatypes.values import show
from benchrun.hooks.markers import hookimpl
from benchrun.readers import limits
from benchrun.readers.compression import iter_decompressed
from benchrun.readers.errors import wrap_read_errors
from benchrun.readers.paths import get_path_sort_key
from benchrun.readers.records import read_file
from benchrun.readers.shards import is_hidden, select_data_files
from benchrun.readers.unpacking import TemporaryStore, is_zip_file, open_store

_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""With other methods, `zipfile` decompresses a whole block without a size limit."""


@hookimpl
def benchrun_readers() -> list[Reader]:
    reader = CoreReader(
        name="zip",
        read=read_archive,
        suffixes=[".zip"],
        detect=detect_archive,
        dataset_rank=6,
        applies_inner_path=True,
    )
    return [reader]


def detect_archive(source: Source) -> Confidence:
    # Never `CERTAIN`, because other formats are zip files too.
    return Confidence.POSSIBLE if is_zip_file(source) else Confidence.NONE


def read_archive(source: Source) -> Batches:
    for item in unpack_archive(source):
        if isinstance(item, Finding):
            yield item
        else:
            yield from read_file(item)


def unpack_archive(source: Source) -> Iterator[Source | Finding]:
    """Yield each data file of a zip file, in order. The files exist until the iterator ends."""
    with open_store(source) as store:
        yield from _extract_members(source, store)


def _extract_members(source: Source, store: TemporaryStore) -> list[Source | Finding]:
    error_context = wrap_read_errors("zip file", source, "copy the file again")
    with error_context, zipfile.ZipFile(source.path) as archive:
        file_infos = [info for info in archive.infolist() if not info.is_dir()]
        names = [info.filename.replace("\\", "/").removeprefix("./") for info in file_infos]
        selected_names, inner_path, findings = _select_members(names, source)
        members = dict(zip(names, file_infos, strict=True))
        counts = Counter(names)
        limits.check_decompressed_size(
            sum(members[name].file_size for name in selected_names), source
        )
        items: list[Source | Finding] = [*findings]
        for name in selected_names:
            if counts[name] > 1:
                raise make_source_error(source, "file", f"duplicate member {show(name)}; keep one")
            if members[name].flag_bits & 1 or members[name].compress_type not in _BOUNDED_METHODS:
                message = f"{show(name)} is encrypted or not Deflate-compressed; unzip it first"
                raise make_source_error(source, "file", message)
            shard = replace(source, name=f"{source.name}/{name}")
            shard = replace_location(shard, inner_path=inner_path)
            with archive.open(members[name]) as file:
                items.append(store.add(shard, iter_decompressed(file, shard)))
    return items


def _select_members(names: list[str], source: Source) -> tuple[list[str], str, list[Finding]]:
    """Return the members to read, the `#` path into each, and findings about the selection.

    `a.zip#test*.json#data` specifies both a member pattern and a `#` path.
    """
    pattern, _, inner_path = get_inner_path(source).partition("#")
    visible_names = sorted({name for name in names if not is_hidden(name)}, key=get_path_sort_key)
    if pattern in visible_names:
        return [pattern], inner_path, []
    recursive_pattern = pattern.replace("**/", "*")
    if matches := [name for name in visible_names if fnmatchcase(name, recursive_pattern)]:
        return matches, inner_path, []
    if source.role == "corpus":
        return visible_names, get_inner_path(source), []
    selected_names, findings = select_data_files(names, source)
    return selected_names, get_inner_path(source), findings
