"""Finds and loads the entry points of installed benchmarks and extensions."""

import sys
from functools import lru_cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from pathlib import Path

from benchrun.datatypes.findings import PluginError

BENCHMARK_GROUP = "benchrun.benchmarks"
EXTENSION_GROUP = "benchrun.extensions"


def find_entry_points(group: str = BENCHMARK_GROUP) -> dict[str, list[EntryPoint]]:
    """Return the installed entry points of `group` by name. Packages may share a name."""
    entries_by_name: dict[str, list[EntryPoint]] = {}
    entries = _read_entry_points(_get_import_path_state()).select(group=group)
    for entry in sorted(entries, key=lambda entry: (entry.name, entry.value)):
        entries_by_name.setdefault(entry.name, []).append(entry)
    return entries_by_name


def _get_import_path_state() -> tuple[tuple[Path, int], ...]:
    """Return the mtimes of `sys.path`, which change when a package is installed or removed."""
    directories = [Path(name).absolute() for name in sys.path]
    return tuple(
        (directory, directory.stat().st_mtime_ns) for directory in directories if directory.exists()
    )


@lru_cache(maxsize=4)
def _read_entry_points(import_path_state: object) -> EntryPoints:
    """Scan every installed package, which is slow. `import_path_state` is only a cache key."""
    return entry_points()


def describe_package(entry: EntryPoint) -> str:
    """Return the name and version of the distribution that provides `entry`."""
    return f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.value


def load_entry_point(kind: str, name: str, entries: list[EntryPoint]) -> object:
    """Import the entry point `name`, or raise `PluginError` if it is ambiguous or fails."""
    if len(entries) > 1:
        packages = " and ".join(map(describe_package, entries))
        raise PluginError(f"the {kind} {name} is in both {packages}; uninstall one")
    try:
        return entries[0].load()
    except (Exception, SystemExit) as error:
        reason = f"{type(error).__name__}: {error}"
        package = describe_package(entries[0])
        # For an extension, this is hashed into the key of an accepted finding: do not reword.
        raise PluginError(f"the {kind} {name}, of {package}, does not load: {reason}") from error
