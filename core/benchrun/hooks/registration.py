"""Records who owns a hook implementation, so that an error can name its plugin."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Literal

from benchrun.datatypes.findings import BenchrunError, PluginError
from benchrun.datatypes.records import Case
from benchrun.datatypes.rules import Invariant
from benchrun.hooks.contracts import HookContractError

type PluginKind = Literal["builtin", "plugin", "extension"]
"""`plugin` is the selected benchmark, as `--plugin` names it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class RegisteredPlugin:
    """The selected benchmark, an extension, or the built-in plugins together.

    Attributes:
        origin: The file or distribution that an extension was loaded from.
        module: The object that holds the hook implementations. A benchmark that is only a
            `benchmark.yaml` has none.
        hook_names: The hooks that `module` implements.
        invariants: The invariants of a `module` that has no `benchrun_validate`.
        source_hash: A hash of the source code, as it was when this process first loaded it.
    """

    kind: PluginKind
    name: str
    origin: str = ""
    module: object = None
    hook_names: tuple[str, ...] = ()
    invariants: tuple[Invariant, ...] = ()
    source_hash: str = ""

    @contextmanager
    def wrap_errors(self, where: str, case: Case | None = None) -> Iterator[None]:
        """Convert an unexpected exception to a `PluginError`, as `build_error` does."""
        try:
            yield
        except BenchrunError:
            raise
        except (Exception, SystemExit) as error:
            if self.kind == "builtin":  # a bug in benchrun keeps its traceback
                raise
            raise self.build_error(where, case, error) from error

    def build_error(self, where: str, case: Case | None, error: BaseException) -> PluginError:
        """Return an error that names this plugin, the hook (`where`) and the case."""
        location = f", on case {case.id} at {case.path}:{case.line}" if case else ""
        prefix = "" if isinstance(error, HookContractError) else f"{type(error).__name__}: "
        return PluginError(f"the {self.kind} {self.name} failed {where}{location}: {prefix}{error}")


BUILTIN = RegisteredPlugin(kind="builtin", name="benchrun")


def discover_invariants(module: object) -> tuple[Invariant, ...]:
    """Return the invariants that `module` defines or imports, in definition order."""
    invariants = {}
    for name, value in getattr(module, "__dict__", {}).items():
        if isinstance(value, Invariant):
            invariants[id(value)] = value
        elif is_invariant(value):
            raise HookContractError(
                f"the pytest mark of {name} replaces the invariant; move the mark below "
                "@benchrun.invariant"
            )
    return tuple(invariants.values())


def is_invariant(value: object) -> bool:
    """Return whether `value` is an invariant, or a pytest mark that was applied to one."""
    if type(value).__name__ == "MarkDecorator":
        return any(map(is_invariant, getattr(value, "args", ())))
    return issubclass(type(value), Invariant)  # `isinstance` would evaluate a lazy proxy


@cache
def hash_source(module: ModuleType | None) -> str:
    """Hash the source of `module`, or of the whole package that contains it."""
    files: list[Path] = []
    if module is not None:
        package = sys.modules.get(module.__name__.partition(".")[0])
        for directory in getattr(package, "__path__", ()):
            files.extend(Path(directory).rglob("*.py"))
    module_file = None if files else getattr(module, "__file__", None)
    if module_file:
        files.append(Path(module_file))

    sources = sorted(file.read_bytes().replace(b"\r", b"") for file in files if file.is_file())
    return hashlib.sha256(b"\0".join(sources)).hexdigest()
