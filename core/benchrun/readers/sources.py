"""Converts an input (paths, globs, `-`, a pipe or Python records) to a `Source`."""

import glob
import hashlib
import os
import re
import stat
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any, Protocol

from benchrun.datatypes.findings import UsageError, make_file_error
from benchrun.datatypes.records import (
    Role,
    Source,
    get_inner_path,
    get_location,
    get_shards,
    replace_location,
    replace_options,
)
from benchrun.datatypes.values import listing
from benchrun.readers.limits import make_depth_error
from benchrun.readers.paths import (
    FileReference,
    expand_path,
    get_path_sort_key,
    is_glob,
    list_files,
    sort_references,
)
from benchrun.readers.python_values import to_json
from benchrun.readers.registry import get_readers
from benchrun.readers.shard_numbers import describe_missing_shards, list_missing_shards
from benchrun.readers.shards import is_metadata_file

PathLike = str | os.PathLike[str]
Outputs = PathLike | Sequence[PathLike] | None
"""The type of a command's `output` argument: one path, several paths, or `None`."""


class Frame(Protocol):
    """A pandas, Polars or Arrow table, or a `datasets.Dataset`."""

    @property
    def shape(self) -> Any: ...


Input = (
    PathLike | Sequence[PathLike] | Iterable[Mapping[str, Any]] | Mapping[Any, Any] | Frame | Source
)
"""The type of a command's gold or predictions argument."""

_hash_locks: weakref.WeakValueDictionary[Path, threading.Lock] = weakref.WeakValueDictionary()
"""A lock for each file that is being hashed. It is not stored on `Source`, which is pickled."""


def open_source(raw_input: Input, role: Role) -> Source:
    """Return a source that can be read repeatedly. Copy a stream to a temporary file."""
    if isinstance(raw_input, Source):
        return replace(raw_input, role=role)
    names = get_input_paths(raw_input)
    if not names:
        return _open_python_data(raw_input, role)
    if role in ("report", "source"):  # these roles take one file or directory
        if len(names) > 1:
            raise UsageError(f"expected one {role}, got {len(names)}")
        return _open_path(names[0], role)
    references = sort_references(
        reference for name in names for reference in _expand_data_paths(name, role)
    )
    shards = [
        replace_location(_open_path(file, role), inner_path=inner_path)
        for file, inner_path in references
    ]
    if len(shards) > 1 or not os.path.exists(names[0].partition("#")[0]):  # noqa: PTH110
        _require_all_shards([file for file, _ in references], role)
    if len(shards) == 1 and not get_inner_path(shards[0]):
        return shards[0]
    return _combine_shards(shards, names, role)


def _combine_shards(shards: list[Source], names: list[str], role: Role) -> Source:
    """Return one source that reads `shards`, which the arguments `names` expanded to."""
    unique_names = list(dict.fromkeys(names))
    sorted_names = sorted(
        unique_names, key=lambda name: get_path_sort_key(expand_path(name)[0].file)
    )
    name = ", ".join(sorted_names)
    path = shards[0].path if len(shards) == 1 else Path(name)
    argument_order = _get_argument_order(unique_names, sorted_names)
    source = Source(role=role, name=name, path=path)
    return replace_location(source, shards=tuple(shards), argument_order=argument_order)


def is_stream(raw_input: Input) -> bool:
    """Return whether opening `raw_input` consumes it, as with `-`, a pipe or an iterator."""
    if isinstance(raw_input, Source):
        return False
    if isinstance(raw_input, Iterator):
        return True
    for name in get_input_paths(raw_input):
        path = Path(name.partition("#")[0])
        if str(path) == "-" or (path.exists() and not (path.is_file() or path.is_dir())):
            return True
    return False


def _require_all_shards(files: list[str], role: Role) -> None:
    """Raise `DataError` if a numbered shard is absent. One that exists was left out on purpose."""
    absent_names = []
    for name in list_missing_shards(files):
        matches = glob.iglob(f"{glob.escape(name)}*")  # noqa: PTH207
        if not any(map(os.path.exists, matches)):
            absent_names.append(name)

    if absent_names:
        raise make_file_error(f"{role}.shards", describe_missing_shards(absent_names), files[0])


def _expand_data_paths(name: str, role: Role) -> list[FileReference]:
    """Expand `name`, excluding metadata files such as the README that `data/*` matches."""
    references = expand_path(name)
    data_references = [
        reference
        for reference in references
        if role == "corpus" or not is_metadata_file(reference.file)
    ]
    return data_references or references


def _get_argument_order(names: list[str], sorted_names: list[str]) -> tuple[int, ...]:
    """Return the index in `names` of each sorted name, or `()` if the order is unambiguous."""
    are_numbered = len({re.sub(r"\d+", "0", name) for name in names}) == 1
    if names == sorted_names or are_numbered:  # the numbers define the order
        return ()
    return tuple(map(names.index, sorted_names))


def get_input_paths(raw_input: object) -> list[str]:
    """Return the paths of an input, or `[]` for in-memory records."""
    if isinstance(raw_input, Source):
        return get_source_arguments(raw_input)
    items: Sequence[Any] = raw_input if isinstance(raw_input, list | tuple) else [raw_input]
    if all(isinstance(item, str | os.PathLike) for item in items):
        return list(map(os.fspath, items))
    return []


def get_source_arguments(source: Source) -> list[str]:
    """Return the arguments with which another process can open the same source."""
    arguments = []
    for shard in get_shards(source):
        inner_path = get_inner_path(shard)
        arguments.append(f"{shard.path}#{inner_path}" if inner_path else str(shard.path))
    return arguments


def _open_path(name: str, role: Role) -> Source:
    if name == "-":
        if sys.stdin is None:
            raise UsageError(f"cannot read the {role} from standard input, which is closed")
        return _create_temporary_source(role, "<stdin>", _iter_blocks(sys.stdin.buffer))
    path = Path(name)
    try:
        mode = os.stat(name).st_mode  # noqa: PTH116 - Path("") would be the current directory
        if not stat.S_ISDIR(mode):
            with path.open("rb") as stream:
                if not stat.S_ISREG(mode):  # a pipe or a device
                    return _create_temporary_source(role, name, _iter_blocks(stream))
    except OSError as error:
        is_unmatched = is_glob(name) and isinstance(error, FileNotFoundError)
        cause = "no file matches the pattern" if is_unmatched else error.strerror
        raise UsageError(f"cannot open the {role} file {name}: {cause}") from error
    return Source(role=role, name=name, path=path)


def _open_python_data(data: Any, role: Role) -> Source:
    from benchrun.readers.dataframe import get_frame_rows  # the command line never needs it

    name = f"<{role}>"
    if isinstance(data, Mapping):
        if any(get_frame_rows(value) for value in islice(data.values(), 1)):
            raise UsageError(f"{role} has the tables {listing(map(str, data))}; pass one table")
        return _create_temporary_source(role, name, _encode_json_lines([data], role), ".json")
    rows, labels = get_frame_rows(data) or (data, ())
    source = _create_temporary_source(role, name, _encode_json_lines(rows, role), ".jsonl")
    return replace_location(source, row_labels=labels)


def list_corpus_files(path: PathLike) -> list[Source]:
    """Return the files that `path` names, including the non-hidden files in directories."""
    source = open_source(path, "corpus")
    files = []
    for shard in get_shards(source):
        if not shard.path.is_dir():
            files.append(shard)
            continue
        for name in sorted(list_files(shard.path, include_broken_links=True)):
            file = _open_path(str(Path(shard.name, name)), "corpus")
            files.append(replace_location(file, inner_path=get_inner_path(shard)))
    if not files:
        raise UsageError(f"the corpus {source.name} contains no file")
    readers = get_readers()
    return [replace_options(file, readers=readers) for file in files]


def sha256(source: Source) -> str:
    """Compute the SHA-256 of a file, or of the names and hashes of a directory's files.

    Each file's hash is cached on the source. Hidden files in a directory are excluded. For a glob,
    a list or a `#` path, the result is the hash of the files' hashes and `#` paths, in order.

    Args:
        source: The file or directory, as a hook receives it.

    Returns:
        The hash, as 64 hexadecimal digits.

    Example:
        >>> from pathlib import Path
        >>> path = Path("abc.txt")
        >>> _ = path.write_text("abc")
        >>> benchrun.sha256(benchrun.Source(role="gold", name="abc.txt", path=path))[:16]
        'ba7816bf8f01cfea'
    """
    if shards := get_location(source).shards:
        # Names are excluded, so that the same shards in another directory have the same hash.
        lines = [f"{sha256(shard)}  #{get_inner_path(shard)}\n" for shard in shards]
    elif source.path.is_dir():
        names = sorted(name.as_posix() for name in list_files(source.path))
        lines = [f"{_hash_file(source.path / name, source)}  {name}\n" for name in names]
    else:
        return _hash_file(source.path, source)
    return hashlib.sha256("".join(lines).encode("utf-8", "surrogateescape")).hexdigest()


def hash_in_background(source: Source) -> None:
    """Start `sha256(source)` in a thread. A later call waits for the result and reuses it."""

    def run() -> None:
        with suppress(OSError, UsageError):  # the later call raises the same error
            sha256(source)

    threading.Thread(target=run, name="benchrun-sha256", daemon=True).start()


def get_source_size(source: Source) -> int:
    """Return the size in bytes of a file, or of all files in a directory or a set of shards."""
    if shards := get_location(source).shards:
        return sum(map(get_source_size, shards))
    files = source.path.rglob("*") if source.path.is_dir() else [source.path]
    return sum(file.stat().st_size for file in files if file.is_file())


def _hash_file(path: Path, source: Source) -> str:
    digests = get_location(source).digest_cache
    with _hash_locks.setdefault(path, threading.Lock()):
        if path not in digests:
            with path.open("rb") as file:
                digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests[path]


class _TemporaryFile:
    """A handle shared by all copies of a source. The file is deleted when it is finalized."""


def _create_temporary_source(
    role: Role, name: str, content: Iterable[bytes], suffix: str = ""
) -> Source:
    descriptor, path = tempfile.mkstemp(suffix, prefix="benchrun-")
    temporary_file = _TemporaryFile()
    weakref.finalize(temporary_file, Path(path).unlink, missing_ok=True)
    with os.fdopen(descriptor, "wb") as file:
        file.writelines(content)
    source = Source(role=role, name=name, path=Path(path))
    return replace_location(source, temporary_file=temporary_file)


def _iter_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(1 << 20), b"")


def _encode_json_lines(records: Any, role: Role) -> Iterator[bytes]:
    expectation = f"{role} must be a path, a list of paths, a data frame or an iterable of dicts"
    if not isinstance(records, Iterable):
        raise UsageError(f"{expectation}, not {type(records).__name__}")
    for position, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise UsageError(f"{expectation}; item {position} is of type {type(record).__name__}")
        try:
            yield to_json(record).encode() + b"\n"
        except RecursionError:
            source = Source(role=role, name=f"<{role}>", path=Path())
            raise make_depth_error(source, position) from None
        except (TypeError, ValueError) as error:
            raise UsageError(f"item {position} of {role} is not JSON: {error}") from error
