"""Decides whether gold is private, from the files that it reads and not from their names."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchrun.config.data_copies import is_data_copy
from benchrun.config.release_file import LOCK_FILE, RELEASE_FILE, Release, read_release
from benchrun.datatypes.findings import UsageError
from benchrun.readers.paths import expand_path, list_files
from benchrun.readers.shards import is_metadata_file


class _DataFile(NamedTuple):
    path: Path
    inner_path: str
    """The `a.b` of `FILE#a.b`."""


def is_private_gold(names: Iterable[str]) -> bool:
    """Return whether the paths, globs or directories in `names` include any private data.

    A file is private if a release lists it in a private split. A file that no release lists is
    private if it is a copy of a private file of a nearby release.

    Raises:
        UsageError: If an enclosing `release.yaml` mentions privacy, but is invalid.
    """
    files = list(_iter_data_files(names))
    if not files:
        return False
    directories = {file.path.parent for file in files}
    directories |= {file.path.resolve().parent for file in files}
    private_files: set[_DataFile] = set()
    public_files: set[_DataFile] = set()
    for release in _iter_nearby_releases(directories):
        private_splits = list_private_splits(release)
        for split, paths in release.paths.items():
            listed_files = private_files if split in private_splits else public_files
            listed_files.update(map(_resolve_file, _iter_data_files(map(str, paths))))
    private_paths = {file.path for file in private_files}
    for file in map(_resolve_file, files):
        if file in private_files:
            return True
        # One file may hold a public split and a private one, each under its own `#` path.
        if file in public_files and (file.inner_path or file.path not in private_paths):
            continue
        if is_data_copy(file.path, private_paths):
            return True
    return False


def list_private_splits(release: Release) -> set[str]:
    """Return the splits that are private in `release.yaml`, or in the lock of its version.

    The lock counts, so that deleting `private:` by mistake reveals nothing.
    """
    lock_path = release.file.with_name(LOCK_FILE)
    if not os.path.lexists(lock_path):
        return set(release.private)
    from benchrun.config.lock_file import read_locked_private_splits  # slow to import

    return {*release.private, *read_locked_private_splits(lock_path, release.version)}


def _iter_data_files(names: Iterable[str]) -> Iterator[_DataFile]:
    """Yield each existing regular file that `names` match, with an absolute path."""
    for name in names:
        for file, inner_path in expand_path(name):
            # Standard input resolves to a file if the shell redirected it from one.
            path = Path(os.path.abspath("/dev/stdin" if file == "-" else file))  # noqa: PTH100
            if os.path.isfile(path):  # noqa: PTH113 - it never raises
                yield _DataFile(path, inner_path)
            elif os.path.isdir(file):  # noqa: PTH112 - Path("") would be the current directory
                for relative_path in list_files(path):
                    if not is_metadata_file(relative_path.name):
                        yield _DataFile(path / relative_path, inner_path)


def _resolve_file(file: _DataFile) -> _DataFile:
    return _DataFile(file.path.resolve(), file.inner_path)


def _iter_nearby_releases(directories: set[Path]) -> Iterator[Release]:
    """Yield the releases in or above `directories` and the working directory, or one level down."""
    enclosing = {parent for directory in directories for parent in (directory, *directory.parents)}
    working_directory = Path.cwd()
    nearby = {working_directory, *working_directory.parents}
    for directory in (*directories, working_directory):
        matches = glob.glob(f"*/{RELEASE_FILE}", root_dir=directory)  # noqa: PTH207 - no hidden ones
        nearby.update((directory / match).parent for match in matches)
    for directory in sorted(enclosing | nearby):
        path = directory / RELEASE_FILE
        if not os.path.isfile(path):  # noqa: PTH113 - it never raises
            continue
        try:
            yield read_release(path)
        except UsageError as error:  # it may be another tool's file
            if directory in enclosing and _may_have_private_splits(path):
                raise UsageError(
                    f"cannot tell whether gold is private, because {path} is invalid; fix it, or "
                    f"pass --show-private\n{error.message}",
                    error.findings,
                ) from None


def _may_have_private_splits(path: Path) -> bool:
    """Return whether an invalid `release.yaml` looks like one of benchrun's with `private:`."""
    content = path.read_bytes().lower() if os.access(path, os.R_OK) else b""
    return b"splits" in content and b"privat" in content
