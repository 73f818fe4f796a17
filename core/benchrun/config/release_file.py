"""Reads `release.yaml`, and finds the release that a benchmark bundles as its example."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from benchrun.config.yaml_file import (
    ConfigProblem,
    KeyPath,
    YamlFile,
    raise_for_problems,
    read_config_file,
)
from benchrun.datatypes.benchmark import Benchmark
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.records import Source, get_location, is_inside, replace_location
from benchrun.datatypes.values import format_unknown_name, show
from benchrun.readers.paths import expand_path
from benchrun.readers.sources import get_input_paths

RELEASE_FILE = "release.yaml"
LOCK_FILE = "release.lock.json"
ACCEPTED_FILE = "release.accepted.json"
BASE_CHECK = "release.base"
"""It guards against edits of `release.yaml`, so that file cannot configure it."""


@dataclass(frozen=True)
class Waiver:
    """Accepts the findings of one check. A `split` or `case` of `None` covers all of them."""

    check: str
    reason: str
    split: str | None
    case: str | None
    line: int


@dataclass(frozen=True, kw_only=True)
class Release:
    """The content of a `release.yaml`."""

    file: Path
    plugin: str
    version: str
    splits: tuple[str, ...]
    """The names of the splits in order, from training to test."""
    paths: Mapping[str, tuple[Path, ...]]
    """The paths of each split, for `open_source`. Each may be a glob, or end in a `#` path."""
    expect: Mapping[str, int] = field(default_factory=dict)
    """The number of cases that a split must have."""
    private: tuple[str, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    checks: Mapping[str, Literal["error", "warning", "note", "off"]] = field(default_factory=dict)
    """Overrides the severity of a check, by its name."""
    card: Mapping[str, Any] = field(default_factory=dict)
    """The metadata for the benchmark card. A date is a string, such as `2026-01-31`."""
    lines: Mapping[KeyPath, int] = field(default_factory=dict)
    """The line of each key."""

    def find_missing_paths(self, split: str) -> list[Path]:
        """Return the paths of `split` that match no file."""
        missing_paths = []
        for path in self.paths[split]:
            first_match = expand_path(str(path))[0]
            if not Path(first_match.file).exists():
                missing_paths.append(path)
        return missing_paths


def is_release_path(path: Path) -> bool:
    """Return whether `path` names a declared release, and not plain data."""
    if path.is_dir():  # a release whose release.yaml was deleted must not pass by inference
        return any(
            os.path.lexists(path / name) for name in (RELEASE_FILE, LOCK_FILE, ACCEPTED_FILE)
        )
    return path.suffix.lower() in (".yaml", ".yml") or path.name == "release.json"


def read_release(path: Path) -> Release:
    """Read a `release.yaml`. `path` is the file or its directory."""
    file = read_config_file(path / RELEASE_FILE if path.is_dir() else path, "release.schema.json")
    raise_for_problems(file, _find_problems(file))
    data = file.data
    paths = {
        name: tuple(file.path.parent / pattern for pattern in get_input_paths(split_paths))
        for name, split_paths in data["splits"].items()
    }
    # The version and case ids keep their source text, since YAML reads `1.10` as the number 1.1.
    return Release(
        file=file.path,
        plugin=data["plugin"],
        version=file.spellings.get(("version",), str(data["version"])),
        splits=tuple(paths),
        paths=paths,
        expect=data.get("expect", {}),
        private=tuple(data.get("private", ())),
        waivers=tuple(_parse_waivers(file)),
        checks=data.get("checks", {}),
        card=data.get("card", {}),
        lines=file.lines,
    )


def _parse_waivers(file: YamlFile) -> Iterator[Waiver]:
    for index, waiver in enumerate(file.data.get("waivers", ())):
        case_id = file.spellings.get(("waivers", index, "case"), waiver.get("case"))
        line = file.lines["waivers", index]
        yield Waiver(waiver["check"], waiver["reason"], waiver.get("split"), case_id, line)


def _find_problems(file: YamlFile) -> Iterator[ConfigProblem]:
    """Yield the problems that the schema cannot detect: path traversal and unknown splits."""
    data = file.data
    directory = file.path.parent
    if data["plugin"].rstrip("/.").lower().endswith(".py"):
        hint = "name its benchmark.yaml, and pass the Python file as --plugin"
        yield ("plugin",), f"a release cannot name a Python file to run; {hint}"
    for name, split_paths in data["splits"].items():
        for path in get_input_paths(split_paths):
            if not _is_pattern_inside(directory, path):
                message = f"{show(path, 200)} is outside its directory; move it inside"
                yield ("splits", name), message
    message = f"{BASE_CHECK} cannot be configured or waived; remove this, and raise `version`"
    if BASE_CHECK in data.get("checks", ()):
        yield ("checks", BASE_CHECK), message
    for index, waiver in enumerate(data.get("waivers", ())):
        if waiver["check"] == BASE_CHECK:
            yield ("waivers", index, "check"), message
    for key_path, name in _iter_split_references(data):
        if name not in data["splits"]:
            yield key_path, format_unknown_name("split", name, list(data["splits"]))


def _is_pattern_inside(directory: Path, pattern: str) -> bool:
    """Return whether `pattern`, and every path that it matches, is inside `directory`."""
    # The pattern is checked first, so that no search starts outside the directory.
    if not is_inside(directory, directory / pattern):
        return False
    matches = expand_path(str(directory / pattern))
    return all(is_inside(directory, Path(match)) for match, _ in matches)


def _iter_split_references(data: Mapping[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    """Yield the key path and the value of each split name outside `splits`."""
    for name in data.get("expect", ()):
        yield ("expect", name), name
    for index, name in enumerate(data.get("private", ())):
        yield ("private", index), name
    for index, waiver in enumerate(data.get("waivers", ())):
        if "split" in waiver:
            yield ("waivers", index, "split"), waiver["split"]


class Example(NamedTuple):
    """The files of a benchmark's bundled example, which `benchrun.example` returns.

    Args:
        folder: The example's release directory.
        gold: The last split of that release.
        predictions: Sample predictions for that split.

    Example:
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> files = benchrun.example("./demo", "copy")
        >>> files.gold.name, files.predictions.name
        ('test.jsonl', 'predictions.jsonl')
    """

    folder: Path
    gold: Path
    predictions: Path

    def named(self, source: Source) -> Source:
        """Rename one of the example's files, so that no report shows where it is installed.

        Args:
            source: A file inside `folder`.

        Returns:
            The same file, with a name that starts with `<example>/`.

        Example:
            >>> _ = benchrun.new("demo", yaml_only=True)
            >>> files = benchrun.example("./demo", "copy")
            >>> files.named(benchrun.Source(role="gold", name="", path=files.gold)).name
            '<example>/data/test.jsonl'
        """
        shards = get_location(source).shards
        relative_path = Path(source.name if shards else source.path).relative_to(self.folder)
        renamed = replace(source, name=f"<example>/{relative_path.as_posix()}")
        return replace_location(renamed, shards=tuple(map(self.named, shards)))


def find_example(benchmark: Benchmark) -> Example:
    """Return the benchmark's bundled example. Its gold is the last split of its release."""
    directory = benchmark.example
    if directory is None:
        raise UsageError(
            f"{benchmark.name} has no bundled example; pass your files, for example with --gold"
        )
    _check_inside(benchmark.file.parent, directory, benchmark.file)
    release = read_release(directory)
    last_split = release.splits[-1]
    gold, *other_paths = release.paths[last_split]
    if other_paths:
        raise UsageError(f"{release.file}: an example's last split must be one path or glob")
    example = Example(directory, gold, directory / "predictions.jsonl")
    # The directory may be copied for the user, so no symlink in it may point outside it.
    for path in directory.rglob("*"):
        _check_inside(directory, path, release.file)
    return example


def _check_inside(directory: Path, path: Path, config_path: Path) -> None:
    if not path.resolve().is_relative_to(directory.resolve()):
        raise UsageError(
            f"{config_path}: {show(str(path), 200)} is outside its directory; move it inside"
        )
