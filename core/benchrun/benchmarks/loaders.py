"""Calls `benchrun_load`, on the benchmark's plugin and on extensions."""

import copy
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from benchrun.datatypes.context import Context
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.reader import CoreReader
from benchrun.datatypes.records import Batches, Record, Source, replace_options
from benchrun.hooks import contracts
from benchrun.hooks.manager import PluginManager, has_wrapper
from benchrun.hooks.registration import BUILTIN, RegisteredPlugin
from benchrun.readers.paths import get_suffix
from benchrun.readers.records import read_batches
from benchrun.readers.registry import get_data_suffixes

_HOOK_NAME = "benchrun_load"


def load_batches(manager: PluginManager, source: Source, context: Context) -> Batches:
    """Read gold or predictions with the benchmark's loader, or else with the readers."""
    if manager.get_extensions(_HOOK_NAME):
        extension_loader = partial(_call_extension_loaders, manager, context)
        source = replace_options(source, extension_loader=extension_loader)
    benchmark = manager.benchmark
    if benchmark is None or _HOOK_NAME not in benchmark.hook_names:
        return read_batches(source)
    return read_batches(source, partial(_call_loader, manager, benchmark, context))


def _call_extension_loaders(
    manager: PluginManager, context: Context, source: Source
) -> Iterator[Record | Finding] | None:
    """Offer a file to each extension, unless its suffix is that of a built-in format."""
    core_readers = [reader for reader in manager.get_readers() if isinstance(reader, CoreReader)]
    # Records from Python have a suffix only in the path of their temporary file.
    suffixes = {get_suffix(source.name), get_suffix(source.path.name)}
    if suffixes.intersection(get_data_suffixes(core_readers)):
        return None

    source = replace_options(source, extension_loader=None)
    for extension in manager.get_extensions(_HOOK_NAME):
        items = _call_loader(manager, extension, copy.deepcopy(context), source)
        if items is None:
            continue
        first_item = next(items, None)
        if first_item is not None:
            return chain([first_item], items)
    return None


def _call_loader(
    manager: PluginManager, plugin: RegisteredPlugin, context: Context, source: Source
) -> Iterator[Record | Finding] | None:
    """Return the items that one plugin loads, or `None` if it does not load `source`."""
    where = f"in {_HOOK_NAME}, on {source.name}"

    def check_items(items: Iterable[Any]) -> Iterator[Record | Finding]:
        with plugin.wrap_errors(where):
            yield from contracts.check_records(items)

    caller = manager.get_caller(_HOOK_NAME, plugin)
    # Only a wrapper needs the default as records. Without one, the readers' batches are faster.
    if plugin is manager.benchmark and has_wrapper(caller):
        caller = manager.get_caller(_HOOK_NAME, BUILTIN, plugin)
    with plugin.wrap_errors(where):
        items = caller(source=source, context=context)
    return None if items is None else check_items(items)
