"""Imports the optional dependencies of benchrun's extras."""

import importlib
from typing import Any

from benchrun.datatypes.findings import UsageError


def import_optional(module: str, extra: str, purpose: str, packages: str | None = None) -> Any:
    """Import `module`, or raise `UsageError` with the command that installs it.

    `purpose` names the feature that needs it. `packages` defaults to the top-level module name.
    """
    try:
        return importlib.import_module(module)
    except ImportError as error:
        packages = packages or module.partition(".")[0]
        raise build_missing_extra_error(extra, purpose, packages) from error


def build_missing_extra_error(extra: str, purpose: str, packages: str) -> UsageError:
    return UsageError(f"{purpose} needs benchrun's {extra} extra. Run: pip install {packages}")
