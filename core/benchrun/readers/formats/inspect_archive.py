"""Reads the samples of an Inspect `.eval` log, which is a zip file."""

import fnmatch
import json
import zipfile
from collections.abc import Iterator

from benchrun.datatypes.reader import Confidence, CoreReader, Reader
from benchrun.datatypes.records import Record, Source
from benchrun.datatypes.values import Data, make_natural_key
from benchrun.hooks.markers import hookimpl
from benchrun.readers import limits
from benchrun.readers.errors import wrap_read_errors
from benchrun.readers.unpacking import is_zip_file, list_zip_members

HEADER_KEY = "$header"
"""The key under which each sample carries its log's header."""

_HEADER_MEMBERS = ("header.json", "_journal/start.json")
"""The log of an unfinished run has only the second member."""


@hookimpl
def benchrun_readers() -> list[Reader]:
    reader = CoreReader(
        name="eval",
        read=read_inspect_archive,
        suffixes=[".eval"],
        detect=detect_inspect_archive,
        dataset_rank=None,
    )
    return [reader]


def detect_inspect_archive(source: Source) -> Confidence:
    if is_zip_file(source) and not set(_HEADER_MEMBERS).isdisjoint(list_zip_members(source) or ()):
        return Confidence.CERTAIN
    return Confidence.NONE


def read_inspect_archive(source: Source) -> Iterator[Record]:
    """Yield a record for each sample. Its line is its 1-based position among the samples."""
    error_context = wrap_read_errors("Inspect log", source, "copy the file again")
    with error_context, zipfile.ZipFile(source.path) as archive:
        members = archive.namelist()
        limits.check_unpacked_size(sum(info.file_size for info in archive.infolist()), source)
        header = _read_member(
            archive, next(name for name in _HEADER_MEMBERS if name in members), source, 1
        )
        # Deduplicate, because a retried sample is in the archive twice. The last copy is read.
        names = sorted(set(fnmatch.filter(members, "samples/*.json")), key=make_natural_key)
        if not names:
            yield Record({"version": None, "status": None, "eval": {}} | header, source.name, 1)
        for position, name in enumerate(names, 1):
            sample = _read_member(archive, name, source, position)
            if source.role == "predictions":
                sample[HEADER_KEY] = header
            yield Record(sample, source.name, position)


def _read_member(archive: zipfile.ZipFile, name: str, source: Source, line: int) -> Data:
    with archive.open(name) as file:
        content = file.read(limits.MAX_RECORD_BYTES + 1)
    if len(content) > limits.MAX_RECORD_BYTES:
        raise limits.make_record_size_error(source, line)
    text = content.decode()
    data = dict(json.loads(text))
    if limits.is_too_deep(data, text):
        raise limits.make_depth_error(source, line)
    return data
