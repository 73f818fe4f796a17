"""Sends a plugin to a worker process, and verifies that the worker has the same code."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchrun.benchmarks.plugin import Plugin, load_plugin
from benchrun.benchmarks.rule_hashes import hash_scoring_rules
from benchrun.config.schemas import Schema
from benchrun.datatypes.context import Context
from benchrun.datatypes.findings import PluginError
from benchrun.hooks.discovery import find_entry_points
from benchrun.hooks.extensions import extensions, resolve_extension_arguments


@dataclass(frozen=True)
class PluginReference:
    """Unpickles as the `Plugin` itself.

    A worker imports a plugin that has Python code. A YAML-only plugin is sent whole.
    """

    plugin: Plugin
    context: Context

    def __reduce__(self) -> tuple[Any, ...]:
        plugin = self.plugin
        context = self.context
        schemas = None if plugin.has_python else plugin.schemas
        name = plugin.python_file or plugin.name
        fingerprint = _compute_fingerprint(plugin, context)
        extension_names = resolve_extension_arguments()
        variant = plugin.variant_module_name
        return _load_on_worker, (name, variant, schemas, context, extension_names, fingerprint)


def _load_on_worker(
    name: str | Path,
    variant_module_name: str | None,
    schemas: dict[str, Schema] | None,
    context: Context,
    extension_names: list[str],
    expected_fingerprint: tuple[Any, ...],
) -> Plugin:
    """Load the plugin again. Raise `PluginError` if it is absent or its code differs."""
    with extensions(*extension_names):
        if schemas is not None:
            plugin = Plugin(str(name))
            plugin.benchmark = context.benchmark
            plugin.schemas = schemas
        elif isinstance(name, Path) or name in find_entry_points():
            plugin = load_plugin(name)
            if variant_module_name:
                plugin = plugin.load_variant(importlib.import_module(variant_module_name))
        else:
            raise PluginError(f"a worker does not have the plugin {name}; install it there")
        if _compute_fingerprint(plugin, context) != expected_fingerprint:
            raise PluginError(
                f"a worker has different code for {name} or its extensions; install the same "
                "version on the worker, and restart it"
            )
    return plugin


def _compute_fingerprint(plugin: Plugin, context: Context) -> tuple[Any, ...]:
    """Return the versions and hashes that must match between the main process and a worker."""
    benchmark = plugin.benchmark
    versions = benchmark.name, benchmark.version, benchmark.scorer_version
    invariant_names = [invariant.name for invariant in plugin.get_invariants(context)]
    source_hashes = [
        owner.source_hash for owner in (plugin.registration, *plugin.manager.extensions)
    ]
    return versions, hash_scoring_rules(plugin), invariant_names, source_hashes
