"""The plugin manager, which holds the built-in plugins, the selected benchmark and the extensions.

Built-in features implement the same hooks as a third party's. An extension differs from the
benchmark in two ways: it may implement only `EXTENSION_HOOKS`, and it is called after the
benchmark, with copies of the arguments, so that it can add to a result but not alter it.
"""

import copy
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from types import ModuleType
from typing import Any

import pluggy

from benchrun.datatypes.findings import Finding, PluginError, UsageError
from benchrun.datatypes.reader import Reader, get_reserved_suffixes
from benchrun.datatypes.renderer import Renderer, get_result_kinds
from benchrun.datatypes.values import format_unknown_name, listing
from benchrun.hooks import contracts, hookspec
from benchrun.hooks.contracts import HookContractError
from benchrun.hooks.extensions import ExtensionSpec, find_extensions
from benchrun.hooks.markers import PROJECT_NAME
from benchrun.hooks.registration import BUILTIN, RegisteredPlugin, discover_invariants, hash_source

HOOK_NAMES = [name for name in vars(hookspec) if name.startswith("benchrun_")]

EXTENSION_HOOKS = (
    "benchrun_checks",
    "benchrun_graders",
    "benchrun_load",
    "benchrun_log_formats",
    "benchrun_metric_types",
    "benchrun_model",
    "benchrun_providers",
    "benchrun_readers",
    "benchrun_renderers",
    "benchrun_report",
    "benchrun_sandboxes",
    "benchrun_validate",
)

BUILTIN_PACKAGES: dict[str, tuple[str, ...]] = {
    "benchrun_checks": (
        "benchrun.validation.checks",
        "benchrun.data_checks",
        "benchrun.data_checks.leakage",
        "benchrun.releases.checks",
        "benchrun.auditing.checks",
    ),
    "benchrun_graders": ("benchrun.graders",),
    "benchrun_log_formats": ("benchrun.harness_logs.formats",),
    "benchrun_metric_types": ("benchrun.metrics",),
    "benchrun_providers": ("benchrun.providers",),
    "benchrun_readers": ("benchrun.readers.formats",),
    "benchrun_renderers": ("benchrun.renderers.formats",),
    "benchrun_report": ("benchrun.renderers.defaults",),
    "benchrun_sandboxes": ("benchrun.sandboxes",),
}
"""The built-in plugins of each hook: a module, or every module of a package. They are imported
when the hook is first called, so that a command imports only the features that it uses."""


class PluginManager(pluggy.PluginManager):
    """A pluggy manager that validates plugins, and attributes each result to its plugin.

    Attributes:
        benchmark: The selected benchmark, if the command has one.
        extensions: The active extensions, in the order in which they are called.
        findings: A warning for each installed extension that failed to load.
    """

    def __init__(self) -> None:
        super().__init__(PROJECT_NAME)
        self.add_hookspecs(hookspec)
        self.benchmark: RegisteredPlugin | None = None
        self.extensions: list[RegisteredPlugin] = []
        self.findings: list[Finding] = []
        self._descriptors: dict[str, list[Any]] = {}
        self._owners: dict[int, RegisteredPlugin] = {}

    @property
    def extension_labels(self) -> list[str]:
        """The active extensions as reports list them, such as `house (house.py)`."""
        labels: list[str] = []
        for plugin in self.extensions:
            if plugin.origin == plugin.name:
                labels.append(plugin.name)
            else:
                labels.append(f"{plugin.name} ({plugin.origin})")
        return labels

    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        """Inspect only the `benchrun_` names of a built-in plugin, since inspecting is slow."""
        is_builtin = isinstance(plugin, ModuleType) and plugin.__name__.startswith("benchrun.")
        if is_builtin and not name.startswith("benchrun_"):
            return None
        return super().parse_hookimpl_opts(plugin, name)

    def register_benchmark(self, name: str, module: object = None) -> RegisteredPlugin:
        """Register the selected benchmark. `module` is `None` if it has no Python code."""
        plugin = RegisteredPlugin(kind="plugin", name=name)
        if module is not None:
            with plugin.wrap_errors("when loaded"):
                plugin = self._inspect_module(plugin, module)
                if "benchrun_renderers" in plugin.hook_names:
                    raise HookContractError("only an extension may have benchrun_renderers")
                self.register(module, f"plugin:{name}")
        self.benchmark = plugin
        self._descriptors.clear()
        return plugin

    def register_extension(self, name: str, module: object, origin: str) -> None:
        """Register an extension, or raise `PluginError` and leave the manager unchanged."""
        if any(extension.name == name for extension in self.extensions):
            raise UsageError(f"duplicate extension name {name!r}; rename or remove {origin}")
        plugin = RegisteredPlugin(kind="extension", name=name, origin=origin)
        with plugin.wrap_errors("when loaded"):
            plugin = self._inspect_module(plugin, module)
            _check_extension_hooks(plugin.hook_names)
            self.extensions.append(plugin)
            self._descriptors.clear()
            try:
                self.register(module, f"extension:{name}")
                if "benchrun_renderers" in plugin.hook_names:
                    self.get_renderers()  # a duplicate format must fail before any work starts
                if "benchrun_readers" in plugin.hook_names:
                    self.get_readers()
            except BaseException:
                self.extensions.pop()
                self.unregister(name=f"extension:{name}")
                raise

    def load_extension(self, spec: ExtensionSpec) -> None:
        """Import and register an extension. If it is optional, a failure is only a warning."""
        try:
            self.register_extension(spec.name, spec.import_module(), spec.origin)
        except PluginError as error:
            if spec.is_required:
                raise
            # Hashed into the key of an accepted finding: do not reword.
            message = f"{error.message}. It is left out; `-p no:{spec.name}` ends this warning"
            self.findings.append(Finding(check="extensions", severity="warning", message=message))

    def get_implementers(self, hook_name: str) -> list[RegisteredPlugin]:
        """Return the benchmark and then the extensions, omitting any that lack the hook."""
        plugins = [self.benchmark, *self.extensions]
        return [plugin for plugin in plugins if plugin and hook_name in plugin.hook_names]

    def get_extensions(self, hook_name: str) -> list[RegisteredPlugin]:
        """Return the extensions that implement a hook."""
        return [plugin for plugin in self.extensions if hook_name in plugin.hook_names]

    def get_caller(self, hook_name: str, *plugins: RegisteredPlugin) -> pluggy.HookCaller:
        """Return a caller for only the implementations of `plugins`."""
        self._register_builtins(hook_name)
        excluded = []
        for implementation in getattr(self.hook, hook_name).get_hookimpls():
            if self._find_plugin(implementation.plugin) not in plugins:
                excluded.append(implementation.plugin)
        return self.subset_hook_caller(hook_name, excluded)

    def call_plugin(
        self, plugin: RegisteredPlugin, hook_name: str, previous: Any, **arguments: Any
    ) -> Any:
        """Call one plugin's implementations of a hook, passing `previous` to its wrappers.

        `previous` is the result of the plugins that were called before this one. An extension gets
        copies of `arguments`.
        """
        if plugin.kind == "extension":
            arguments = copy.deepcopy(arguments)
        return self.get_caller(hook_name, plugin).call_extra([lambda: previous], arguments)

    def collect[T](
        self,
        hook_name: str,
        descriptor_type: type[T],
        get_keys: Callable[[T], Iterable[str]] | None = None,
    ) -> list[T]:
        """Return the descriptors that all plugins add through a hook, built-in ones first.

        Two descriptors may not share a key. By default, the only key is the descriptor's `name`.
        """
        if hook_name not in self._descriptors:
            descriptors: list[T] = []
            for plugin in (BUILTIN, *self.get_implementers(hook_name)):
                added = self.collect_from(plugin, hook_name, descriptor_type, descriptors)
                descriptors += added
                with plugin.wrap_errors(f"in {hook_name}"):
                    _check_unique(descriptors, get_keys or _get_name_key)
                self._owners.update({id(descriptor): plugin for descriptor in added})
            self._descriptors[hook_name] = descriptors
        return self._descriptors[hook_name]

    def collect_from[T](
        self,
        plugin: RegisteredPlugin,
        hook_name: str,
        item_type: type[T],
        existing: Sequence[T],
        **arguments: Any,
    ) -> list[T]:
        """Return the items that one plugin adds to `existing`, through a hook that returns lists.

        The plugin's wrappers see `existing`, but may not remove or replace any of its items.
        """
        with plugin.wrap_errors(f"in {hook_name}"):
            results = self.call_plugin(plugin, hook_name, list(existing) or None, **arguments)
            if plugin is BUILTIN:
                results.reverse()  # pluggy calls the last registered module first

            items: dict[int, T] = {}
            for result in results:
                for item in result:
                    items[id(item)] = contracts.check_type(item, item_type)

            for item in existing:
                if items.pop(id(item), None) is None:
                    (name,) = _get_name_key(item)
                    raise HookContractError(f"a wrapper cannot remove or replace {name}")
            return list(items.values())

    def get_owner(self, descriptor: object) -> RegisteredPlugin:
        """Return the plugin that added a descriptor which `collect` returned."""
        return self._owners[id(descriptor)]

    def get_readers(self) -> list[Reader]:
        """Return all file formats. No two have the same name or suffix."""
        return self.collect("benchrun_readers", Reader, _get_reader_keys)

    def get_renderers(self) -> list[Renderer]:
        """Return all output formats. A name may be reused for another kind of result."""
        return self.collect("benchrun_renderers", Renderer, _get_renderer_keys)

    def _register_builtins(self, hook_name: str) -> None:
        for package_name in BUILTIN_PACKAGES.get(hook_name, ()):
            for module in _import_modules(package_name):
                if not self.has_plugin(module.__name__):
                    self.register(module)

    def _find_plugin(self, module: object) -> RegisteredPlugin:
        for plugin in (self.benchmark, *self.extensions):
            if plugin and plugin.module is module:
                return plugin
        return BUILTIN

    def _inspect_module(self, plugin: RegisteredPlugin, module: object) -> RegisteredPlugin:
        """Return `plugin` with the hooks of `module`. Reject a hook that would never be called."""
        hook_names = []
        for name in dir(module):
            options = self.parse_hookimpl_opts(module, name)
            if options is not None:
                hook_name = options.get("specname") or name
                if hook_name not in HOOK_NAMES:
                    raise HookContractError(format_unknown_name("hook", hook_name, HOOK_NAMES))
                hook_names.append(hook_name)
            elif name.startswith("benchrun_") and callable(getattr(module, name)):
                raise HookContractError(f"{name} lacks the decorator @benchrun.hookimpl")

        if "benchrun_validate" not in hook_names:
            invariants = discover_invariants(module)
            if invariants:
                plugin = replace(plugin, invariants=invariants)
                hook_names.append("benchrun_validate")

        source_hash = hash_source(inspect.getmodule(module))
        return replace(plugin, module=module, hook_names=tuple(hook_names), source_hash=source_hash)


def create_plugin_manager() -> PluginManager:
    """Create the manager of one command, with the installed and the selected extensions."""
    manager = PluginManager()
    for spec in find_extensions():
        manager.load_extension(spec)
    return manager


@cache
def get_builtin_manager() -> PluginManager:
    """Return a shared manager that has only the built-in plugins."""
    return PluginManager()


def has_wrapper(caller: pluggy.HookCaller) -> bool:
    """Return whether any implementation of a hook is a wrapper, of either style."""
    return any(hookimpl.wrapper or hookimpl.hookwrapper for hookimpl in caller.get_hookimpls())


@cache
def _import_modules(name: str) -> list[ModuleType]:
    """Import a module, or every module of a package in alphabetical order."""
    module = importlib.import_module(name)
    if not hasattr(module, "__path__"):
        return [module]
    children = pkgutil.iter_modules(module.__path__, f"{name}.")
    return [importlib.import_module(child.name) for child in children]


def _check_extension_hooks(hook_names: Sequence[str]) -> None:
    allowed = f"it may implement {listing(EXTENSION_HOOKS, len(EXTENSION_HOOKS))}"
    if not hook_names:
        raise HookContractError(f"it implements no hook and has no invariant; {allowed}")
    forbidden = [name for name in hook_names if name not in EXTENSION_HOOKS]
    if forbidden:
        raise HookContractError(
            "an extension cannot change scoring or blinding, so it cannot implement "
            f"{listing(forbidden)}; {allowed}"
        )


def _check_unique[T](descriptors: Iterable[T], get_keys: Callable[[T], Iterable[str]]) -> None:
    seen: set[str] = set()
    for descriptor in descriptors:
        for key in get_keys(descriptor):
            if key in seen:
                type_name = type(descriptor).__name__
                raise HookContractError(
                    f"duplicate {type_name} name {key}; a plugin cannot replace an existing one"
                )
            seen.add(key)


def _get_name_key(descriptor: Any) -> list[str]:
    return [descriptor.name]


def _get_reader_keys(reader: Reader) -> list[str]:
    return [reader.name, *(f"or suffix {suffix}" for suffix in get_reserved_suffixes(reader))]


def _get_renderer_keys(renderer: Renderer) -> list[str]:
    return [f"{renderer.name} for the kind {kind}" for kind in get_result_kinds(renderer)]
