"""Sources, and the records and cases that are read from them."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from benchrun.datatypes.benchmark import Benchmark, Kind
from benchrun.datatypes.findings import (
    DataError,
    Finding,
    Severity,
    locate_finding,
    make_file_error,
)
from benchrun.datatypes.values import Data, iter_strings, show

Role = Literal["gold", "predictions", "inputs", "source", "corpus", "report", "labels"]
_MAX_BATCH_ROWS = 128
_MAX_BATCH_CHARACTERS = 1 << 18
"""Bounds memory use: a batch of long records has fewer rows."""


@dataclass(frozen=True, kw_only=True)
class Location:
    """Where a source's records are, beyond its `path`."""

    shards: tuple[Source, ...] = ()
    """The expansion of a glob, a list or a `#` path, in order. `path` may then not be a file."""
    argument_order: tuple[int, ...] = ()
    """The argument index of each listed path, if sorting changed their order."""
    inner_path: str = ""
    """For a shard, the `a.b` of `FILE#a.b`."""
    temporary_file: object = None
    """For standard input or Python records, the handle that keeps the temporary file alive."""
    is_unpacked: bool = False
    """The file was extracted from an archive, or decompressed, into a temporary directory."""
    row_labels: Sequence[Any] = ()
    """The index of the data frame that the temporary file was written from."""
    digest_cache: dict[Path, str] = field(default_factory=dict, compare=False, repr=False)
    """The SHA-256 of each file. It lasts as long as the source, since a file may change later."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How a source is read, beyond its `fields`.

    The options are stored on the source so that `read_records(source)` honours them in a plugin.
    """

    benchmark: Benchmark | None = None
    """Supplies field names for records that have none, such as rows without a header."""
    dotted_keys: frozenset[str] = frozenset()
    """Fields such as `Sepal.Length` that are one key, and not a path into an object."""
    gold_size: int | None = None
    """For predictions, the number of cases in gold."""
    unwrap_records: bool = False
    """Look inside a wrapper object, and name bare values. A plugin's loader does that itself."""
    readers: Sequence[Any] = ()
    """Each `Reader` of the command's plugins. If empty, those of the active extensions are used."""
    is_log_record: Callable[[Data], bool] | None = None
    """Identifies an object that is a harness log, and so is not unwrapped."""
    extension_loader: Loader | None = None
    """Calls the extensions' `benchrun_load`."""
    on_inner_path: Callable[[], None] | None = field(default=None, compare=False)
    """Called when the `#` path is applied, which shows that a plugin's loader did not ignore it."""


@dataclass(frozen=True, kw_only=True)
class Source:
    """Gold, predictions or the source of a build, ready to be read any number of times.

    Args:
        role: The purpose of the data, such as `gold` or `predictions`.
        name: The name to use in messages.
        path: A file or a directory. Standard input and Python records are in a temporary file.
        gold: For predictions, the gold that they answer.
        fields: The type of each field that the benchmark knows, by which a table's header and
            cells are read. In a dotted field, `*` stands for any key.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("gold.csv").write_text("id,dose\\nc1,2.5\\n")
        >>> fields = {"id": "id", "dose": "number"}
        >>> source = benchrun.Source(role="gold", name="gold", path=Path("gold.csv"), fields=fields)
        >>> [record.data for record in benchrun.read_records(source)]
        [{'id': 'c1', 'dose': 2.5}]
    """

    role: Role
    name: str
    path: Path
    gold: Source | None = None
    fields: Mapping[str, Kind] = field(default_factory=dict)
    _location: Location = field(default_factory=Location)
    _options: ReadOptions = ReadOptions()

    def file(self, name: str) -> Source:
        """Return the source for a file or subdirectory of this directory.

        Args:
            name: The path, relative to this directory.

        Returns:
            A source with the same role and fields.

        Raises:
            DataError: If the path resolves outside this directory.
        """
        path = self.path / name
        if not is_inside(self.path, path):
            message = f"the path {show(name, 200)} is outside this directory; move the file into it"
            raise make_source_error(self, "file", message)
        return replace(self, name=posixpath.normpath(f"{self.name}/{name}"), path=path)


# These are functions, and not methods, because every member of `Source` is public API.


def get_location(source: Source) -> Location:
    return source._location


def get_options(source: Source) -> ReadOptions:
    return source._options


def get_inner_path(source: Source) -> str:
    """Return the `a.b` of `FILE#a.b`, or an empty string."""
    return source._location.inner_path


def get_shards(source: Source) -> tuple[Source, ...]:
    """Return the source's shards, or the source itself if it is a single file or directory."""
    return source._location.shards or (source,)


def replace_location(source: Source, **changes: Any) -> Source:
    """Return a copy of `source` with these fields of its `Location` changed."""
    return replace(source, _location=replace(source._location, **changes))


def replace_options(source: Source, **changes: Any) -> Source:
    """Return a copy of `source` with these fields of its `ReadOptions` changed."""
    return replace(source, _options=replace(source._options, **changes))


def make_source_error(
    source: Source, check: str, message: str, line: int | None = None
) -> DataError:
    """Return the error for an unusable source. `check` gets the role as a prefix: `gold.limit`."""
    return make_file_error(f"{source.role}.{check}", message, source.name, line)


def make_source_finding(
    source: Source, check: str, severity: Severity, message: str, line: int | None = None
) -> Finding:
    """Return a finding about a usable source. `check` gets the role as a prefix."""
    check = f"{source.role}.{check}"
    return Finding(check=check, severity=severity, message=message, path=source.name, line=line)


def is_inside(directory: Path, path: Path) -> bool:
    """Return whether `path` resolves inside `directory`, following symlinks.

    A Hugging Face cache links its `snapshots` to the sibling `blobs`, which counts as inside.
    """
    if "\0" in str(path):
        return False
    directory = directory.resolve()
    target = path.resolve()
    if target.is_relative_to(directory):
        return True
    return target.parent.name == "blobs" and directory.is_relative_to(
        target.parents[1] / "snapshots"
    )


@dataclass(frozen=True)
class File:
    """One file of a release, as `benchrun_build` yields it.

    Args:
        name: Its path, relative to the release directory.
        content: Text, or records to be written as JSON Lines.

    Example:
        >>> benchrun.File("data/test.jsonl", [{"id": "c1", "label": "yes"}]).name
        'data/test.jsonl'
    """

    name: str
    content: str | Iterable[Data]


@dataclass(slots=True)
class Record:
    """One case or prediction, with its location, as `benchrun_load` yields it.

    Args:
        data: Its fields, as JSON values.
        path: The name of its file, for messages.
        line: Its first line, from 1.
        problem: Why it cannot be read. `data` then holds at most its ids.
        repeated_keys: The dotted fields that are duplicate keys in the source text.
        untyped: Whether it comes from a table, where `1` may be a number or text.

    Example:
        >>> record = benchrun.Record({"id": "c1"}, "gold.toml", line=3)
        >>> print(record.finding("gold.dose", "warning", "the dose is missing"))
        gold.toml:3: the dose is missing
    """

    data: Data
    path: str
    line: int | None = None
    problem: str | None = None
    repeated_keys: tuple[str, ...] = ()
    untyped: bool = False
    _target: Any = None
    """The target and the scores that a harness log has for the record."""
    _row_label: Any = None
    """The record's index label in the data frame that the file was saved from."""

    def finding(
        self, check: str, severity: Severity, message: str, case: str | None = None
    ) -> Finding:
        """Return a finding that is located at this record.

        Args:
            check: The name of the check.
            severity: `error`, `warning`, `skipped` or `note`.
            message: The problem, and the suggested fix.
            case: The id of the case that it is about.

        Returns:
            The finding, with the record's file and line.
        """
        finding = Finding(check=check, severity=severity, message=message)
        return locate_finding(finding, case, self.path, self.line)


Loader = Callable[[Source], Iterable[Record | Finding] | None]
"""Returns the records of a source, or `None` to leave it to the readers."""


def attach_target(record: Record, target: object) -> Record:
    """Store a harness log's target and scores on `record`, for `Batch.targets`, and return it."""
    record._target = target
    return record


@dataclass(slots=True)
class Batch:
    """Consecutive records of one file. Readers yield batches so that scoring can work on columns.

    A record with a `problem` or with `repeated_keys` forms a separate batch, so that regular rows
    stay on the fast path. The other attributes are as in `Record`.
    """

    rows: list[Data]
    path: str
    lines: Sequence[int | None]
    problem: str | None = None
    repeated_keys: tuple[str, ...] = ()
    untyped: bool = False
    has_nulls: bool = True
    """False only if no row has a `null` at any depth, which avoids copying each row."""
    targets: Sequence[Any] = ()
    """One item per row, or empty."""
    row_labels: Sequence[Any] = ()
    """One item per row, or empty. They are separate from `rows`, as they are not case content."""

    def get_record(self, index: int) -> Record:
        return Record(
            self.rows[index],
            self.path,
            self.lines[index],
            self.problem,
            self.repeated_keys,
            self.untyped,
            self.targets[index] if self.targets else None,
            self.row_labels[index] if self.row_labels else None,
        )


Batches = Iterator[Batch | Finding]
"""The output of a reader: batches of records, and findings about the file."""


def to_batches(items: Iterable[Record | Batch | Finding]) -> Batches:
    """Group consecutive records into batches. Other items are passed through in order."""
    groups: Iterator[tuple[object, Iterator[Any]]] = groupby(items, _get_batch_key)
    for key, group in groups:
        if key is None:
            yield from group
        for first in group:
            # The size of the first record decides how many more are taken from `group`.
            character_count = sum(map(len, iter_strings(first.data)))
            row_capacity = _MAX_BATCH_CHARACTERS // (1 + character_count)
            other_records = islice(group, min(_MAX_BATCH_ROWS - 1, row_capacity))
            yield _make_batch([first, *other_records])


def to_records(items: Iterable[Batch | Finding]) -> Iterator[Record | Finding]:
    """Yield each record of each batch, and each finding. This is the inverse of `to_batches`."""
    for item in items:
        if isinstance(item, Finding):
            yield item
        else:
            yield from map(item.get_record, range(len(item.rows)))


def _get_batch_key(item: Record | Batch | Finding) -> object:
    """Return a key that is equal for records that may share a batch, or `None` for other items."""
    if not isinstance(item, Record):
        return None
    if item.problem or item.repeated_keys:
        return object()  # a unique key, so that the record gets a separate batch
    return item.path, item.untyped


def _make_batch(records: list[Record]) -> Batch:
    first = records[0]
    return Batch(
        rows=[record.data for record in records],
        path=first.path,
        lines=[record.line for record in records],
        problem=first.problem,
        repeated_keys=first.repeated_keys,
        untyped=first.untyped,
        targets=[record._target for record in records],
        row_labels=[record._row_label for record in records],
    )


class Case(Struct):
    """A gold record that passed validation, and can be scored."""

    id: str
    group: str
    pair: str | None
    data: Data
    path: str
    line: int | None
    original: Data
    """The record with its `null` members."""

    def locate(self, finding: Finding) -> Finding:
        return locate_finding(finding, self.id, self.path, self.line)


def collect_field_names(records: Iterable[Record]) -> list[str]:
    return sorted({name for record in records for name in record.data})
