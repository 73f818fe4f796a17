"""Reads a YAML 1.2 file, keeping the line number and the source text of every value."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from math import isfinite
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from benchrun.config.schemas import Schema
from benchrun.datatypes.findings import DataError, Finding, UsageError, make_file_error
from benchrun.datatypes.values import show
from benchrun.readers.limits import MAX_DEPTH, MAX_YAML_BYTES, MAX_YAML_VALUES
from benchrun.readers.text import read_text_prefix

KeyPath = tuple[str | int, ...]
ConfigProblem = tuple[KeyPath, str]
"""The key path of an invalid value in a configuration file, and the error message."""

_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
"""A decimal number. YAML's other forms, such as `007` and `0x1F`, are more likely to be ids."""


@dataclass
class YamlFile:
    """The content of a YAML file, with the line of each value, as `read_yaml` returns it.

    A key path is a tuple of the keys and list indices that lead to a value.

    Args:
        path: The file.
        data: Its content, as dicts, lists and plain values.
        lines: The line of the value at each key path.
        spellings: The source text of each scalar, so that `0.10` need not become `0.1`.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("drug.yaml").write_text("name: aspirin\\ndoses: [0.10]")
        >>> file = benchrun.read_yaml(Path("drug.yaml"))
        >>> file.data["doses"], file.spellings["doses", 0], file.lines["doses", 0]
        ([0.1], '0.10', 2)
    """

    path: Path
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    spellings: dict[KeyPath, str] = field(default_factory=dict)

    def finding(self, place: KeyPath, message: str, check: str = "source.malformed") -> Finding:
        """Make an error that points to a value's line.

        Args:
            place: The value's key path. If it does not exist, its nearest parent is used.
            message: The problem, and the suggested fix.
            check: The name of the check that failed.

        Returns:
            The finding, for a hook to yield.

        Example:
            >>> from pathlib import Path
            >>> file = benchrun.YamlFile(Path("drug.yaml"), lines={("doses",): 2})
            >>> file.finding(("doses", 0), "the dose is missing").line
            2
        """
        while place and place not in self.lines:
            place = place[:-1]
        line = self.lines.get(place, 1)
        return Finding(check=check, message=message, path=str(self.path), line=line)

    def _make_error(self, key_path: KeyPath, message: str) -> DataError:
        return DataError(f"cannot use {self.path}", [self.finding(key_path, message)])


def read_yaml(path: Path) -> YamlFile:
    """Read a YAML 1.2 or JSON file, keeping the line and the source text of every value.

    Every key is text. So are `no`, `007` and dates, which other YAML readers convert.

    Args:
        path: The file, in any encoding that benchrun reads.

    Returns:
        The content as `data`, with the line number of each value.

    Raises:
        DataError: If the file is not valid, is empty, has a duplicate key or exceeds a limit.
        UsageError: If it cannot be opened.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("labels.yaml").write_text("labels: [no, 007, 7]")
        >>> benchrun.read_yaml(Path("labels.yaml")).data
        {'labels': ['no', '007', 7]}
    """
    try:
        text = read_text_prefix(path, MAX_YAML_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot open {path}: {error.strerror}") from error
    return _parse_text(text, path)


def _parse_text(text: str, path: Path) -> YamlFile:
    file = YamlFile(path)
    if len(text) > MAX_YAML_BYTES:
        raise file._make_error((), "the file is over the limit of 1 MiB")
    try:
        root = _compose_nodes(text)
    except YAMLError as error:
        raise _make_syntax_error(error, text, path) from error
    except RecursionError:
        raise file._make_error((), f"nested over the limit of {MAX_DEPTH} levels") from None
    if root is None:
        raise file._make_error((), "the file is empty")
    file.data = _ValueBuilder(file).build_value(root, (), 0)
    return file


def _make_syntax_error(error: YAMLError, text: str, path: Path) -> DataError:
    """Convert the parser's `error` to a `DataError` with a line number."""
    mark = getattr(error, "problem_mark", None)
    line = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1

    problem = getattr(error, "problem", None) or str(error).splitlines()[0]
    if "another document" in problem:
        problem = "a second document starts here; move it to a separate file"

    format_name = "JSON" if path.suffix == ".json" else "YAML"
    message = f"not valid {format_name}: {problem}"
    return make_file_error("source.malformed", message, str(path), line)


@lru_cache(maxsize=16)
def _compose_nodes(text: str) -> Node | None:
    """Parse `text`. It is cached, since parsing is slow and `check` loads a plugin many times."""
    root: Node | None = YAML(typ="safe", pure=True).compose(text)
    return root


class _ValueBuilder:
    """Builds values from YAML's nodes, counting them so that aliases cannot exhaust memory."""

    def __init__(self, file: YamlFile) -> None:
        self._file = file
        self._value_count = 0

    def build_value(self, node: Node, key_path: KeyPath, depth: int) -> Any:
        self._file.lines.setdefault(key_path, node.start_mark.line + 1)
        self._value_count += 1
        if self._value_count > MAX_YAML_VALUES or depth > MAX_DEPTH:
            limits = f"{MAX_YAML_VALUES:,} values or {MAX_DEPTH} levels"
            message = f"with aliases expanded, the file exceeds {limits}"
            raise self._file._make_error(key_path[:1], message)

        if isinstance(node, MappingNode):
            return self._build_mapping(node, key_path, depth + 1)
        if isinstance(node, SequenceNode):
            return [
                self.build_value(item, (*key_path, index), depth + 1)
                for index, item in enumerate(node.value)
            ]

        text = self._join_surrogates(str(node.value), key_path)
        self._file.spellings[key_path] = text
        tag = str(node.tag).rpartition(":")[2]
        if tag in ("int", "float") and _NUMBER.fullmatch(text) and isfinite(float(text)):
            return int(text) if text.lstrip("+-").isdecimal() else float(text)
        if tag == "bool" and text.lower() in ("true", "false"):
            return text.lower() == "true"
        return None if tag == "null" else text

    def _join_surrogates(self, text: str, key_path: KeyPath) -> str:
        """Join the surrogate pairs of JSON's escapes, which a YAML parser leaves separate."""
        try:
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            message = "the text has a lone surrogate; remove it"
            raise self._file._make_error(key_path, message) from None

    def _build_mapping(self, node: MappingNode, key_path: KeyPath, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        explicit: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = key_node.value
            if not isinstance(key, str):
                raise self._file._make_error(key_path, "a mapping key must be a scalar")
            key = self._join_surrogates(key, key_path)
            self._file.lines[(*key_path, key)] = key_node.start_mark.line + 1
            if key in explicit:
                raise self._file._make_error((*key_path, key), f"duplicate key {show(key)}")
            if str(key_node.tag).endswith(":merge"):
                bases = self.build_value(value_node, (*key_path, key), depth)
                for base in bases if isinstance(bases, list) else [bases]:
                    if not isinstance(base, dict):
                        raise self._file._make_error((*key_path, key), "<< can merge only mappings")
                    merged = base | merged
            else:
                explicit[key] = self.build_value(value_node, (*key_path, key), depth)
        return merged | explicit


def read_config_file(path: Path, schema: str, text: str | None = None) -> YamlFile:
    """Read and validate a configuration file. Raise `UsageError`, not `DataError`, if invalid.

    `schema` names a JSON Schema in this package. `text` replaces the content of `path`.
    """
    try:
        file = read_yaml(path) if text is None else _parse_text(text, path)
    except DataError as error:
        raise UsageError(str(error.findings[0])) from error

    violations = _load_builtin_schema(schema).violations(file.data)
    problems = ((violation.place, str(violation)) for violation in violations)
    raise_for_problems(file, problems)
    return file


def raise_for_problems(file: YamlFile, problems: Iterable[ConfigProblem]) -> None:
    """Raise one `UsageError` that lists the first 20 of `problems`, if there are any."""
    if messages := [str(file.finding(key_path, message)) for key_path, message in problems]:
        raise UsageError("\n".join(messages[:20]))


@cache
def _load_builtin_schema(name: str) -> Schema:
    return Schema(Path(__file__).with_name(name))
