"""Make the paths in a result relative, so that an output does not depend on the machine."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

_DATA_FIELDS = frozenset(
    {
        "cases",
        "changes",
        "drawings",
        "evidence",
        "explanation",
        "files",
        "metrics",
        "slices",
        "views",
        "answer",
        "case",
        "meta",
        "options",
        "predictions",
    }
)
"""The fields that hold the user's data, where text that looks like a path must stay as it is."""


def format_relative_path(directory: Path, path: Path) -> str:
    """Return `path` relative to `directory`, with forward slashes. Both must be absolute."""
    try:
        return Path(os.path.relpath(path, directory)).as_posix()
    except ValueError:  # on Windows, no relative path leads to another drive
        return path.as_posix()


def make_paths_relative[ResultT](result: ResultT) -> ResultT:
    """Return `result` with its paths, also those in messages, relative to the working directory."""
    directories = {Path(path).parent for path in set(_iter_absolute_paths(result))}
    prefixes: dict[str, str] = {}
    for directory in directories:
        if directory.name:
            prefixes[f"{directory}{os.sep}"] = _format_prefix(directory)
    if not prefixes:
        return result

    # Match the longest prefix, and only at the start of a path.
    longest_first = sorted(prefixes, key=len, reverse=True)
    alternatives = "|".join(re.escape(prefix) for prefix in longest_first)
    pattern = re.compile(rf"(?<![\w./>~-])(?:{alternatives})")

    def replace_prefixes(text: str) -> str:
        return pattern.sub(lambda match: prefixes[match[0]], text)

    converted: ResultT = _map_strings(result, replace_prefixes)
    return converted


def _format_prefix(directory: Path) -> str:
    """Return what replaces `directory` and its trailing separator."""
    cwd = Path.cwd()  # has no symbolic links, although `directory` may reach it through one
    if not directory.is_relative_to(cwd) and directory.resolve().is_relative_to(cwd):
        directory = directory.resolve()
    relative_path = format_relative_path(cwd, directory)
    return "" if relative_path == "." else f"{relative_path}/"


def _iter_absolute_paths(value: Any, field_name: str = "") -> Iterator[str]:
    if isinstance(value, str):
        if field_name in ("path", "saved"):  # the path of a sharded input lists its shards
            yield from filter(os.path.isabs, value.split(", "))
        elif field_name in ("name", "model") and os.path.isabs(value) and os.path.isfile(value):  # noqa: PTH113, PTH117
            yield value  # a run that is named after its file
    elif isinstance(value, dict):
        for item in value.values():
            yield from _iter_absolute_paths(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _iter_absolute_paths(item)
    else:
        for name in _list_field_names(value):
            yield from _iter_absolute_paths(getattr(value, name), name)


def _map_strings(value: Any, convert: Callable[[str], str]) -> Any:
    if type(value) is str:
        return convert(value)
    if type(value) in (list, tuple):
        return type(value)(_map_strings(item, convert) for item in value)
    if type(value) is dict:
        return {key: _map_strings(item, convert) for key, item in value.items()}
    names = _list_field_names(value)
    changes = {name: _map_strings(getattr(value, name), convert) for name in names}
    return replace(value, **changes) if changes else value


def _list_field_names(value: Any) -> list[str]:
    if not is_dataclass(value):
        return []
    return [field.name for field in fields(value) if field.init and field.name not in _DATA_FIELDS]
