"""Lists zip files, and unpacks data that cannot be read as a stream into temporary files."""

import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchrun.datatypes.records import Source, get_location, make_source_error, replace_location
from benchrun.readers import limits
from benchrun.readers.compression import iter_decompressed, read_first_bytes

_ZIP_MAGIC = b"PK\x03\x04"


def is_zip_file(source: Source) -> bool:
    return read_first_bytes(source).startswith(_ZIP_MAGIC)


def list_zip_members(source: Source) -> list[str] | None:
    """Return the member names of a zip file, or `None` if it is corrupt."""
    try:
        with zipfile.ZipFile(source.path) as archive:
            return archive.namelist()
    except Exception:  # a corrupt zip file fails in many ways, and its reader reports which
        return None


class TemporaryStore:
    """Temporary files with a limit on their total size. No name from an archive is used."""

    def __init__(self, directory: Path, archive: Source) -> None:
        self._directory = directory
        self._archive = archive
        self._file_count = 0
        self._total_size = 0

    def add(self, source: Source, blocks: Iterable[bytes]) -> Source:
        """Write `blocks` to a new file, and return `source` with that file as its path."""
        self._file_count += 1
        path = self._directory / str(self._file_count)
        with path.open("wb") as file:
            for block in blocks:
                self._total_size += len(block)
                limits.check_decompressed_size(self._total_size, self._archive)
                file.write(block)
        return replace_location(replace(source, path=path), is_unpacked=True)


@contextmanager
def open_store(archive: Source) -> Iterator[TemporaryStore]:
    """Yield a store for the content of `archive`, and delete its files afterwards."""
    if get_location(archive).is_unpacked:  # an archive can be made to contain itself
        raise make_source_error(
            archive, "file", "nested archives are not supported; extract it first"
        )
    with tempfile.TemporaryDirectory(prefix="benchrun-") as directory:
        yield TemporaryStore(Path(directory), archive)


@contextmanager
def decompress_file(source: Source) -> Iterator[Source]:
    """Yield a temporary, decompressed copy of a file."""
    with open_store(source) as store, source.path.open("rb") as file:
        yield store.add(source, iter_decompressed(file, source))
