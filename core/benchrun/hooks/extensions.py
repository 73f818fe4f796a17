"""Selects the extensions of a command: the installed ones, and those that `-p` names."""

import importlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchrun.datatypes.findings import PluginError, UsageError
from benchrun.datatypes.values import format_unknown_name
from benchrun.hooks.discovery import (
    EXTENSION_GROUP,
    describe_package,
    find_entry_points,
    load_entry_point,
)
from benchrun.hooks.python_file import import_python_file

_DISABLE_PREFIX = "no:"
_selection: ContextVar[tuple[str, ...]] = ContextVar("extensions", default=())
_provided_specs: ContextVar[tuple[ExtensionSpec, ...]] = ContextVar("provided", default=())


class ExtensionSpec(NamedTuple):
    """An extension that has not been imported yet."""

    name: str
    origin: str
    import_module: Callable[[], object]
    is_required: bool
    """True if the user named it. An extension that is only installed may fail to load."""


@contextmanager
def extensions(*names: str | os.PathLike[str]) -> Iterator[None]:
    """Select extensions for the commands inside a `with` block, as `-p` does.

    Args:
        *names: Each is a module or a `.py` file to add, or `no:NAME` to disable an installed one.

    Yields:
        Nothing. The selection ends with the block.

    Example:
        >>> from pathlib import Path
        >>> hook = "@benchrun.hookimpl\\ndef benchrun_validate(): return []"
        >>> _ = Path("house.py").write_text(f"import benchrun\\n{hook}")
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> with benchrun.extensions("house.py"):
        ...     benchrun.score("./demo").extensions
        ['house (house.py)']
    """
    token = _selection.set((*_selection.get(), *(os.fspath(name) for name in names)))
    try:
        yield
    finally:
        _selection.reset(token)


@contextmanager
def provide_extensions(specs: Iterable[ExtensionSpec]) -> Iterator[None]:
    """Add extensions that another program has imported, for the commands in a `with` block."""
    with _provided_specs.set(tuple(specs)):
        yield


def get_extension_arguments() -> tuple[str, ...]:
    """Return the arguments of `-p`, or of the enclosing `extensions` blocks."""
    return _selection.get()


def resolve_extension_arguments() -> list[str]:
    """Return the selection with absolute paths, for a process in another working directory."""
    arguments: list[str] = []
    for name in get_extension_arguments():
        if _is_path(name) and not name.startswith(_DISABLE_PREFIX):
            arguments.append(str(Path(name).resolve()))
        else:
            arguments.append(name)
    return arguments


def find_extensions() -> list[ExtensionSpec]:
    """Return the installed and the selected extensions, without those that are disabled."""
    entry_points = find_entry_points(EXTENSION_GROUP)
    arguments: list[str] = []
    disabled: list[str] = []
    for name in dict.fromkeys(get_extension_arguments()):
        if name.startswith(_DISABLE_PREFIX):
            disabled.append(name.removeprefix(_DISABLE_PREFIX))
        else:
            arguments.append(name)

    specs = []
    for name, entries in entry_points.items():
        load = partial(load_entry_point, "extension", name, entries)
        specs.append(ExtensionSpec(name, describe_package(entries[0]), load, name in arguments))
    for argument in arguments:
        if argument not in entry_points:
            name = Path(argument).stem if _is_path(argument) else argument
            load = partial(_import_extension, argument, list(entry_points))
            specs.append(ExtensionSpec(name, argument, load, is_required=True))
    specs += _provided_specs.get()

    known_names = [spec.name for spec in specs]
    for name in disabled:
        if name not in known_names:
            raise UsageError(format_unknown_name("extension", name, known_names))
    return [spec for spec in specs if spec.name not in disabled]


def _is_path(argument: str) -> bool:
    return argument.endswith(".py") or "/" in argument or os.sep in argument


def _import_extension(argument: str, installed_names: list[str]) -> object:
    if _is_path(argument) and not (argument.endswith(".py") and Path(argument).is_file()):
        raise UsageError(f"the extension {argument} is not an existing .py file")
    try:
        if _is_path(argument):
            return import_python_file(Path(argument))
        return importlib.import_module(argument)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{argument}.".startswith(f"{error.name}."):
            hint = "-p also takes a module or a .py file"
            if Path(f"{argument}.py").exists():
                hint = f"to load the file, pass {argument}.py"
            raise UsageError(
                f"{format_unknown_name('extension', argument, installed_names)} ({hint})"
            ) from None
        reason = f"{type(error).__name__}: {error}"
        raise PluginError(f"cannot load the extension {argument}: {reason}") from error
