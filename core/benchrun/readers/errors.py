"""Converts the errors of a file format's library into errors about the file."""

from collections.abc import Iterator
from contextlib import contextmanager

from benchrun.datatypes.findings import BenchrunError
from benchrun.datatypes.records import Source, make_source_error

_DEFAULT_HINT = "save it again, or as CSV or JSON Lines"


@contextmanager
def wrap_read_errors(format_name: str, source: Source, hint: str = _DEFAULT_HINT) -> Iterator[None]:
    """Raise `DataError` about `source` if the library that reads it fails."""
    try:
        yield
    except BenchrunError:
        raise
    except Exception as error:  # the libraries' errors share no narrower base
        message = f"not a readable {format_name} ({error}); {hint}"
        raise make_source_error(source, "file", message) from error
