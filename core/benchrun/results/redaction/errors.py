"""Redact the exceptions whose messages could reveal a private answer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from benchrun.datatypes.findings import (
    BenchrunError,
    DataError,
    GateError,
    PluginError,
    UsageError,
)


@contextmanager
def redact_errors(is_private: bool | Callable[[], bool]) -> Iterator[None]:
    """Redact any exception if `is_private`, which may be a function. The traceback stays."""
    try:
        yield
    except GateError:  # it is built from a result that is already redacted
        raise
    except Exception as error:
        must_redact = is_private() if callable(is_private) else is_private
        if isinstance(error, OSError) or not must_redact:
            raise
        raise _redact_error(error).with_traceback(error.__traceback__) from None


def _redact_error(error: Exception) -> BenchrunError:
    from benchrun.results.redaction.findings import REDACTED_HINT, summarize_findings

    if isinstance(error, DataError | UsageError):
        error_type = DataError if isinstance(error, DataError) else UsageError
        if _is_raised_by_plugin(error):
            message = f"a plugin rejected the input; {REDACTED_HINT}"
            return error_type(message, summarize_findings(error.findings))
        if isinstance(error, UsageError):  # its findings are about a configuration file
            return UsageError(error.message, error.findings)
        return DataError(error.message, summarize_findings(error.findings))
    if isinstance(error, PluginError) and not _is_raised_by_plugin(error):
        location = error.message.partition(": ")[0].removesuffix(f"; {REDACTED_HINT}")
        return PluginError(f"{location}; {REDACTED_HINT}")
    return BenchrunError(f"unexpected {type(error).__name__}; {REDACTED_HINT}")


def _is_raised_by_plugin(error: Exception) -> bool:
    """Return whether code outside benchrun raised `error`, so that its message is arbitrary."""
    from traceback import walk_tb  # slow to import, and only an error needs it

    frame = [frame for frame, _ in walk_tb(error.__traceback__)][-1]
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    # An error from a worker process is raised again by its executor.
    return package not in ("benchrun", "concurrent", "distributed")
