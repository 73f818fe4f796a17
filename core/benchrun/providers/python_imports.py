"""Find the user's source files that a module imports, hash them, and reload the edited ones."""

import ast
import hashlib
import importlib
import site
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import cache_from_source, find_spec, resolve_name
from pathlib import Path
from types import FunctionType, ModuleType

_IMPORT_FUNCTIONS = ("import_module", "__import__")
_loaded_hashes: dict[Path, str] = {}
"""The hash that each file had at the previous run in this process."""


def find_source_files(module: ModuleType) -> dict[str, Path]:
    """Return the file of `module` and of each user's module that it imports, at any depth.

    Imports inside functions count, although they have not run yet. The keys are module names, and
    a module comes after those that it imports.
    """
    files: dict[str, Path] = {}
    visited = {"__main__"}

    def visit_module(name: str, file: Path | None, loaded: ModuleType | None) -> None:
        visited.add(name)
        for imported_name, imported in _iter_imports(name, file, loaded):
            if imported_name not in visited:
                imported_file = _get_file(imported) if imported else _find_file(imported_name)
                if imported_file and _is_user_file(imported_file):
                    visit_module(imported_name, imported_file, imported)
                visited.add(imported_name)
        if file and name != "__main__":
            files[name] = file

    visit_module(module.__name__, _get_file(module), module)
    return files


def hash_source_files(files: dict[str, Path]) -> dict[str, str]:
    """Return the hash of each file, keyed by its path below its import root."""
    hashes = {}
    for name, file in files.items():
        depth = name.count(".") + (2 if file.stem == "__init__" else 1)
        hashes["/".join(file.parts[-depth:])] = _hash_file(file)
    return hashes


def reload_edited_modules(module: ModuleType) -> None:
    """Reload `module` and its imports, from the first one edited since the previous run.

    The old code would otherwise answer under the hash of the new file.
    """
    is_stale = False
    for name, file in find_source_files(module).items():
        digest = _hash_file(file)
        if _loaded_hashes.setdefault(file, digest) != digest:
            is_stale = True
            # Cached bytecode survives an edit that keeps the size, within the same second.
            with suppress(OSError):
                Path(cache_from_source(str(file))).unlink()
        if is_stale and name in sys.modules:
            importlib.reload(sys.modules[name])
        _loaded_hashes[file] = digest


def _hash_file(file: Path) -> str:
    return hashlib.sha256(file.read_bytes().replace(b"\r", b"")).hexdigest()


def _iter_imports(
    name: str, file: Path | None, module: ModuleType | None
) -> Iterator[tuple[str, ModuleType | None]]:
    """Yield each name that a module may import, and its module if that is loaded."""
    package = name if file and file.stem == "__init__" else name.rpartition(".")[0]
    names = [package, *_parse_imported_names(file, package)] if file else []
    # The globals show the imports whose names are computed, and those of a notebook. A package's
    # submodules become its globals when any code imports them, so they are no evidence.
    global_values = list(vars(module).values()) if module and name != package else []
    for value in global_values:
        if type(value) is ModuleType:
            yield value.__name__, value
        elif type(value) in (FunctionType, type):
            names.append(value.__module__ or "")
    for imported_name in names:
        parts = imported_name.split(".") if imported_name else []
        for depth in range(1, len(parts) + 1):  # importing a module runs its parent packages
            prefix = ".".join(parts[:depth])
            yield prefix, sys.modules.get(prefix)


def _parse_imported_names(file: Path, package: str) -> Iterator[str]:
    """Yield the absolute name in each import of `file`. A name may be an attribute of a module."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.read_bytes())
    except SyntaxError, ValueError:
        return  # importing the file reports the error
    for node in ast.walk(tree):
        names = []
        match node:
            case ast.Import():
                names = [alias.name for alias in node.names]
            case ast.ImportFrom():
                parent = "." * node.level + (f"{node.module}." if node.module else "")
                names = [parent + alias.name for alias in node.names]
            case ast.Call(
                func=ast.Name(id=function) | ast.Attribute(attr=function),
                args=[ast.Constant(value=str(literal)), *_],
            ) if function in _IMPORT_FUNCTIONS:
                names = [literal]
        for name in names:
            with suppress(ImportError):  # a relative import outside a package
                yield resolve_name(name, package)


def _get_file(module: ModuleType) -> Path | None:
    file = Path(getattr(module, "__file__", None) or "")
    return file if file.is_file() else None


def _find_file(name: str) -> Path | None:
    spec = _find_module_spec(name)
    if not (spec and spec.has_location and spec.origin):
        return None
    file = Path(spec.origin)
    return file if file.is_file() else None


def _find_module_spec(name: str) -> ModuleSpec | None:
    """Locate a module without importing its parent packages, which `find_spec` would do."""
    parent_name, _, child_name = name.rpartition(".")
    if not parent_name:
        with suppress(ImportError, ValueError):
            return find_spec(name)
        return None
    parent = _find_module_spec(parent_name)
    if parent is None or parent.submodule_search_locations is None:
        return None
    directories = list(parent.submodule_search_locations)
    spec = PathFinder.find_spec(child_name, directories)
    if spec and spec.origin is None:  # a namespace package would recompute its path from sys.path
        spec.submodule_search_locations = [str(Path(path, child_name)) for path in directories]
    return spec


def _is_user_file(file: Path) -> bool:
    path = file.resolve()
    return not any(path.is_relative_to(directory) for directory in _list_library_directories())


@cache
def _list_library_directories() -> list[Path]:
    """Return the directories of the standard library, of installed packages and of benchrun."""
    directories = [sysconfig.get_path("stdlib"), site.getusersitepackages()]
    directories += site.getsitepackages()
    directories.append(str(Path(__file__).parent.parent))
    return [Path(path).resolve() for path in directories]
