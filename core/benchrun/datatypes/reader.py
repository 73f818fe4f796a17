"""The descriptor of a file format."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.records import Record, Source


@dataclass(frozen=True)
class Reader:
    """A file format for gold and predictions. A plugin returns it from `benchrun_readers`.

    benchrun expands globs, directories and zip files, decompresses, and applies any `#` path, so
    `read` always gets one uncompressed file.

    Args:
        name: The name of the format, for messages.
        read: Takes a `Source`, and yields each `Record` in order, and any `Finding` about the file.
        suffixes: The file suffixes that select this reader, in lower case, such as `".toml"`. They
            also make a file a shard in a directory or a zip file.
        recognize: Takes the first 4,096 bytes of a file that has another suffix, and returns
            whether it is in this format.

    Raises:
        ValueError: If `suffixes` is not a list of suffixes.

    Example:
        >>> import tomllib
        >>> def read_toml(source):
        ...     for row in tomllib.loads(source.path.read_text("utf-8"))["row"]:
        ...         yield benchrun.Record(row, source.name)
        >>> benchrun.Reader("toml", read_toml, suffixes=[".toml"]).suffixes
        ['.toml']
    """

    name: str
    read: Callable[[Source], Iterable[Record | Finding]]
    suffixes: Sequence[str] = ()
    recognize: Callable[[bytes], bool] | None = None

    def __post_init__(self) -> None:
        if not all(re.fullmatch(r"\.[a-z][a-z0-9_]*", suffix) for suffix in self.suffixes):
            raise ValueError(f"suffixes must be a list such as ['.toml'], not {self.suffixes!r}")


class Confidence(IntEnum):
    """How well the content of a file matches a core format."""

    NONE = 0
    FALLBACK = 1
    """The reader cannot get records from the file, but can report what is wrong with it."""
    POSSIBLE = 2
    """The reader would accept a file of another format too, as one answer per line does."""
    CERTAIN = 3


@dataclass(frozen=True, kw_only=True)
class CoreReader(Reader):
    """A format that is detected by its whole content, and takes precedence over other readers."""

    read: Callable[[Source], Iterable[Any]]
    """May also yield a `Batch`, which is faster than one `Record` at a time."""
    detect: Callable[[Source], Confidence]
    dataset_rank: int | None
    """Breaks a tie between a repository's formats: the lowest is read. `None` for a log format."""
    is_text: bool = False
    """Whether it decompresses as it reads, and is tried only if no binary format matches."""
    applies_inner_path: bool = False
    """Whether `read` applies the `#` path itself."""
    generic_suffixes: Sequence[str] = ()
    """Suffixes that are reserved for it, but do not show that a file holds data."""


def get_reserved_suffixes(reader: Reader) -> list[str]:
    """Return the suffixes that no other reader may have."""
    generic_suffixes = reader.generic_suffixes if isinstance(reader, CoreReader) else ()
    return [*reader.suffixes, *generic_suffixes]
