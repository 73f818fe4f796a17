"""Tracks whether the running command reads private gold, and redacts the errors that it raises.

Every command that can read gold has the decorator `protect_private_gold`. It passes its gold to
`resolve_privacy`, and if that returns true, it passes its result to `redaction.results`.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps

from msgspec import Struct

from benchrun.config.private_gold import is_private_gold
from benchrun.datatypes.findings import UsageError
from benchrun.readers.sources import get_input_paths
from benchrun.results.redaction.errors import redact_errors


class _Scope(Struct):
    """The privacy arguments of one command, and whether it has read private gold so far."""

    is_forced: bool = False
    show_private: bool = False
    has_private_gold: bool = False


_current_scope: ContextVar[_Scope] = ContextVar("benchrun_privacy")


def protect_private_gold[**Parameters, Result](
    command: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Apply the keyword arguments `private` and `show_private` of `command` while it runs."""

    @wraps(command)
    def run_command(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        scope = _Scope(bool(kwargs.get("private")), bool(kwargs.get("show_private")))
        with _current_scope.set(scope), redact_errors(must_redact):
            return command(*args, **kwargs)

    return run_command


def resolve_privacy(gold: object, *, is_listed: bool = False) -> bool:
    """Record that the running command reads `gold`, and return whether `gold` must be redacted.

    `is_listed` says that the caller's release lists `gold` as private, even if its file is absent.
    """
    scope = _get_scope()
    try:
        is_private = scope.is_forced or is_listed or is_private_gold(get_input_paths(gold))
    except UsageError:  # an invalid release.yaml, which matters only if answers are to be hidden
        if not scope.show_private:
            raise
        is_private = True
    scope.has_private_gold |= is_private
    return is_private and not scope.show_private


def has_private_gold() -> bool:
    """Return whether the running command has read private gold, even with `show_private`."""
    return _get_scope().has_private_gold


def must_redact() -> bool:
    """Return whether the running command has read private gold without `show_private`."""
    scope = _get_scope()
    return scope.has_private_gold and not scope.show_private


def build_disclosure_error(action: str) -> UsageError:
    """Return the error for an `action` whose purpose is to output answers."""
    return UsageError(f"{action} would reveal private answers; to allow that, pass --show-private")


def _get_scope() -> _Scope:
    return _current_scope.get(None) or _Scope()
