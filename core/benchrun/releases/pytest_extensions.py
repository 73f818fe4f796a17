"""Finds the pytest plugins, such as `conftest.py`, that hold invariants or benchrun's hooks."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, ModuleType

import pytest

from benchrun.config.release_file import RELEASE_FILE
from benchrun.hooks.extensions import ExtensionSpec
from benchrun.hooks.manager import HOOK_NAMES
from benchrun.hooks.registration import is_invariant

_USED_MODULES = pytest.StashKey[set[ModuleType]]()


def find_release_extensions(config: pytest.Config, release_path: Path) -> list[ExtensionSpec]:
    """Return the loaded pytest plugins that apply to a release, as extensions."""
    specs: dict[str, ExtensionSpec] = {}
    for module in _list_extension_modules(config):
        name = origin = module.__name__
        path = Path(getattr(module, "__file__", None) or "")
        if path.name == "conftest.py":
            # A conftest.py with no release below it, as in tests/, applies to every release.
            is_above_release = release_path.is_relative_to(path.parent)
            if not is_above_release and any(path.parent.rglob(RELEASE_FILE)):
                continue
            origin = Path(os.path.relpath(path, config.rootpath)).as_posix()
            name = origin.removesuffix(".py") if "conftest" in specs else "conftest"
        specs[name] = ExtensionSpec(name, origin, _make_loader(module), is_required=True)
        config.stash.setdefault(_USED_MODULES, set()).add(module)
    return list(specs.values())


def warn_about_unused_extensions(config: pytest.Config) -> None:
    """Warn about each pytest plugin whose invariants no collected release has used."""
    for module in _list_extension_modules(config):
        if module not in config.stash.get(_USED_MODULES, set()):
            message = (
                f"the invariants of {getattr(module, '__file__', module.__name__)} did not run: no "
                f"{RELEASE_FILE} that they apply to was collected; pass one, or set the ini option "
                "benchrun_releases"
            )
            # `-W error` must not abort a run of unrelated tests.
            with warnings.catch_warnings(action="always"):
                warnings.warn(pytest.PytestWarning(message), stacklevel=1)


def _list_extension_modules(config: pytest.Config) -> list[ModuleType]:
    """Return the modules in registration order, so a parent directory's conftest.py is first."""
    modules: list[ModuleType] = []
    for _, plugin in config.pluginmanager.list_name_plugin():
        if not isinstance(plugin, ModuleType):
            continue
        if any(_is_extension_member(name, value) for name, value in vars(plugin).items()):
            modules.append(plugin)
    return modules


def _is_extension_member(name: str, value: object) -> bool:
    is_function = isinstance(value, FunctionType)
    if is_function and "benchrun_impl" in vars(value):
        return True
    return is_invariant(value) or (is_function and name in HOOK_NAMES)


def _make_loader(module: ModuleType) -> Callable[[], ModuleType]:
    return lambda: module
