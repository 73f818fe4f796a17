"""Looks up the descriptors of built-in checks, for code that only has a check's name."""

from functools import cache

from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.hooks.manager import get_builtin_manager


@cache
def get_builtin_checks() -> dict[str, Check]:
    """Return every built-in check by name. This imports the modules that define them."""
    return {check.name: check for check in get_builtin_manager().collect("benchrun_checks", Check)}


def get_core_check(name: str) -> CoreCheck:
    """Return the `CoreCheck` named `name`, or one with default values for any other check."""
    check = get_builtin_checks().get(name)
    return check if isinstance(check, CoreCheck) else CoreCheck(name=name, summary="")


def get_check_summary(name: str) -> str | None:
    """Return the summary of a built-in check, or else of its family, such as `gold`."""
    checks = get_builtin_checks()
    check = checks.get(name) or checks.get(name.partition(".")[0])
    return check.summary if check else None
