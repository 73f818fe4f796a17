"""Expands globs and `#` paths into files, and sorts files in natural order."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import make_natural_key

COMPRESSION_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz")
_COMPRESSED = re.compile(f"({'|'.join(map(re.escape, COMPRESSION_SUFFIXES))})$", re.IGNORECASE)
_SUFFIX = re.compile(r"(?<=.)\.[a-z]\w*$", re.IGNORECASE)
"""A suffix starts with a letter, so that `gpt-4.5` has none."""
_WILDCARD = re.compile(r"[*?[]")


class FileReference(NamedTuple):
    file: str
    inner_path: str = ""
    """The `a.b` of `FILE#a.b`."""


def expand_path(name: str) -> list[FileReference]:
    """Return the files or directories that `name` matches, or `name` itself if there are none.

    An existing path is never treated as a glob, even if it contains wildcard characters.
    """
    for file, inner_path in _iter_candidates(name):
        if file == "-" or os.path.exists(file):  # noqa: PTH110 - Path("") is the cwd
            return [FileReference(file, inner_path)]
    for pattern, inner_path in _iter_candidates(name):
        if matches := _expand_glob(pattern):
            return [FileReference(file, inner_path) for file in matches]
    return [FileReference(name)]


def is_glob(name: str) -> bool:
    return bool(_WILDCARD.search(name))


def would_match(name: str, target: Path) -> bool:
    """Return whether the input `name` is a glob that would match `target` once it exists."""
    for pattern, _ in _iter_candidates(name):
        directory, segments = _split_pattern(pattern)
        if not segments:
            return False
        root = directory.resolve()
        if target.is_relative_to(root) and target.relative_to(root).full_match(Path(*segments)):
            return True
    return False


def sort_references(references: Iterable[FileReference]) -> list[FileReference]:
    """Deduplicate and sort, with `part-2` before `part-10`. The sort is stable within a file."""
    unique: dict[tuple[str, str], FileReference] = {}
    for reference in references:
        unique.setdefault((os.path.realpath(reference.file), reference.inner_path), reference)
    return sorted(unique.values(), key=lambda reference: get_path_sort_key(reference.file))


def get_path_sort_key(name: str) -> list[tuple[Any, ...]]:
    """Return the natural sort key. It uses the stem, so that the format does not affect order."""
    path = PurePath(name)
    return [*map(make_natural_key, (*path.parent.parts, get_stem(name))), ("", (0, path.name))]


def list_files(directory: Path, *, include_broken_links: bool = False) -> list[Path]:
    """Return the relative paths of the non-hidden files in `directory`, recursively.

    A linked directory is listed once. Raise `UsageError` if a directory cannot be listed.
    """
    names = []
    pending = [directory]
    root = directory.resolve()
    visited = {root}
    while pending:
        for path in _list_directory(pending.pop()):
            if path.name.startswith("."):
                continue
            if path.is_dir():
                target = path.resolve()
                is_alias = path.is_symlink() and _is_listed_anyway(target, root)
                if target not in visited and not is_alias:
                    visited.add(target)
                    pending.append(path)
            elif path.is_file() or (include_broken_links and not path.exists()):
                names.append(path.relative_to(directory))
    return names


def _is_listed_anyway(target: Path, root: Path) -> bool:
    """Return whether a link to `target` only leads back to the visible content of `root`."""
    if target.is_relative_to(root):
        return not any(part.startswith(".") for part in target.relative_to(root).parts)
    return root.is_relative_to(target)


def _list_directory(directory: Path) -> list[Path]:
    try:
        return sorted(directory.iterdir())
    except OSError as error:
        raise UsageError(f"cannot list the directory {directory}: {error.strerror}") from error


def get_stem(name: str) -> str:
    """Return `test` for `data/test.jsonl.gz`."""
    return _SUFFIX.sub("", _COMPRESSED.sub("", PurePath(name).name))


def get_suffix(name: str) -> str:
    """Return `.jsonl` for `data/test.JSONL.gz`."""
    match = _SUFFIX.search(_COMPRESSED.sub("", PurePath(name).name))
    return match[0].lower() if match else ""


def _iter_candidates(name: str) -> Iterator[FileReference]:
    """Yield each split of `name` into a file and a `#` path, longest file name first."""
    yield FileReference(name)
    for match in reversed(list(re.finditer("#", name))):
        yield FileReference(name[: match.start()], name[match.end() :])


def _split_pattern(pattern: str) -> tuple[Path, Sequence[str]]:
    """Split `pattern` into its longest existing prefix and the remaining segments."""
    path = Path(pattern)
    directory = next(prefix for prefix in (path, *path.parents) if os.path.exists(prefix))  # noqa: PTH110
    return directory, path.parts[len(directory.parts) :]


def _expand_glob(pattern: str) -> list[str]:
    if not is_glob(pattern) or "\0" in pattern:
        return []
    directory, segments = _split_pattern(pattern)
    # `glob` silently skips a directory that it cannot list.
    for count in range(len(segments) + 1):
        if count < len(segments) or "**" in segments[-1:]:
            parent_pattern = f"{Path(*segments[:count])}/"
            for name in glob.iglob(parent_pattern, root_dir=directory, recursive=True):  # noqa: PTH207
                _list_directory(directory / name)
    # Unlike `Path.glob`, this excludes hidden files, as a shell does.
    matches = glob.glob(str(Path(*segments)), root_dir=directory, recursive=True)  # noqa: PTH207
    paths = [directory / name for name in matches]
    # `**` matches a directory and its files. Drop the directory, to avoid reading them twice.
    return [str(path) for path in paths if not path.is_dir() or "**" not in segments]
