"""Serialize the commands that read and then rewrite the files of one directory."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchrun.datatypes.findings import UsageError
from benchrun.output.termination import remove_on_termination

_LOCK_FILE_NAME = ".benchrun.lock"


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Wait until no other process has locked `directory`, and keep it locked in this context."""
    import filelock  # imported lazily, because only `freeze` and `check --accept` need it here

    path = directory / _LOCK_FILE_NAME
    try:
        lock = filelock.FileLock(path).acquire()
    except OSError as error:
        raise UsageError(f"cannot write in {directory}: {error.strerror}") from error
    with lock, remove_on_termination(path):
        try:
            yield
        finally:
            # A waiting process notices that the file is gone, and locks a new one. On Windows an
            # open file cannot be removed, and filelock removes it on release.
            with suppress(PermissionError):
                path.unlink(missing_ok=True)
