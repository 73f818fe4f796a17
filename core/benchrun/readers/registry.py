"""Collects the readers of all plugins, and selects the one that reads a file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.reader import Confidence, CoreReader, Reader, get_reserved_suffixes
from benchrun.datatypes.records import Record, Source, get_options, replace_options
from benchrun.hooks.contracts import check_records
from benchrun.hooks.extensions import find_extensions
from benchrun.hooks.manager import PluginManager, create_plugin_manager, get_builtin_manager
from benchrun.hooks.registration import RegisteredPlugin
from benchrun.readers.compression import read_first_bytes
from benchrun.readers.paths import COMPRESSION_SUFFIXES, get_suffix

_RECOGNITION_BYTES = 4096


def collect_readers(manager: PluginManager) -> list[Reader]:
    """Return the readers of all plugins. A failure in one of them names its plugin."""
    return [
        reader
        if isinstance(reader, CoreReader)
        else _wrap_plugin_reader(reader, manager.get_owner(reader))
        for reader in manager.get_readers()
    ]


def get_readers(source: Source | None = None) -> Sequence[Reader]:
    """Return the readers of `source`, or else the built-in ones and those of active extensions."""
    if source and (readers := get_options(source).readers):
        return readers
    return collect_readers(create_plugin_manager() if find_extensions() else get_builtin_manager())


def bind_readers(source: Source) -> Source:
    """Return `source` with its readers set, so that extensions are not loaded for each file."""
    return replace_options(source, readers=get_readers(source))


def get_data_suffixes(readers: Sequence[Reader]) -> set[str]:
    """Return the suffixes that show that a file holds records."""
    return {name for reader in readers for name in reader.suffixes}


def get_dataset_suffixes(readers: Sequence[Reader]) -> list[str]:
    """Return the suffixes of the formats that data sets are published in, preferred ones first."""
    ranks: dict[str, float] = {}
    for reader in readers:
        rank = reader.dataset_rank if isinstance(reader, CoreReader) else float("inf")
        if rank is not None:
            ranks |= dict.fromkeys(reader.suffixes, rank)
    return sorted(ranks, key=ranks.__getitem__)


def find_reader_by_suffix(name: str, readers: Sequence[Reader]) -> Reader | None:
    """Return the reader that has the suffix of the file `name`."""
    file_suffix = get_suffix(name)
    return next((item for item in readers if file_suffix in get_reserved_suffixes(item)), None)


def remove_known_suffixes(file_name: str) -> str:
    """Return `file_name` without the suffixes of formats and of compression."""
    suffixes = [name for reader in get_readers() for name in get_reserved_suffixes(reader)]
    alternatives = "|".join(map(re.escape, (*suffixes, *COMPRESSION_SUFFIXES)))
    return re.sub(f"({alternatives})+$", "", file_name)


def select_reader(source: Source) -> Reader | None:
    """Return the reader for a file, or `None` if the file is in no known format."""
    readers = get_readers(source)
    core_reader, confidence = detect_core_format(source, is_text=False)
    if core_reader is None:
        core_reader, confidence = detect_core_format(source, is_text=True)
    suffix_reader = find_reader_by_suffix(source.name, readers)
    if confidence == Confidence.CERTAIN or isinstance(suffix_reader, CoreReader):
        return core_reader
    if suffix_reader:
        return suffix_reader
    if confidence < Confidence.POSSIBLE:
        start = read_first_bytes(source, _RECOGNITION_BYTES)
        for reader in readers:
            if reader.recognize and reader.recognize(start):
                return reader
    return core_reader


def detect_core_format(source: Source, *, is_text: bool) -> tuple[CoreReader | None, Confidence]:
    """Return the text or binary core reader that best matches the content of a file."""
    candidates = {
        reader.detect: reader  # variants of a format, such as CSV and TSV, share their functions
        for reader in get_readers(source)
        if isinstance(reader, CoreReader) and reader.is_text == is_text
    }
    best_reader = None
    best_confidence = Confidence.NONE
    for detect, reader in candidates.items():
        confidence = detect(source)
        if confidence > best_confidence:
            best_reader = reader
            best_confidence = confidence
        if confidence == Confidence.CERTAIN:
            break
    return best_reader, best_confidence


def select_non_text_reader(source: Source) -> Reader | None:
    """Return the reader for a file, unless the file is plain text or in a core text format."""
    if all(isinstance(reader, CoreReader) for reader in get_readers(source)):
        return detect_core_format(source, is_text=False)[0]  # without parsing the text
    reader = select_reader(source)
    return None if reader is None or is_text_reader(reader) else reader


def is_text_reader(reader: Reader) -> bool:
    return isinstance(reader, CoreReader) and reader.is_text


def _wrap_plugin_reader(reader: Reader, plugin: RegisteredPlugin) -> Reader:
    """Return `reader` with its results checked, and its exceptions attributed to `plugin`."""

    def read(source: Source) -> Iterator[Record | Finding]:
        with plugin.wrap_errors(f"in the reader {reader.name}, on {source.name}"):
            yield from check_records(reader.read(source))

    def recognize(start: bytes) -> bool:
        with plugin.wrap_errors(f"in the reader {reader.name}"):
            return bool(reader.recognize and reader.recognize(start))

    return replace(reader, read=read, recognize=recognize)
