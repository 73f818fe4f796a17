"""The files that hold the standard streams of a sandboxed process."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from benchrun.datatypes.sandboxes import OUTPUT_TAIL_BYTES


@contextmanager
def open_stream(text: str = "") -> Iterator[IO[bytes]]:
    """Yield an unnamed file that holds `text`, positioned at its start."""
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(text.encode())
        file.seek(0)
        yield file


def read_tail(file: IO[bytes]) -> str:
    """Return the last `OUTPUT_TAIL_BYTES` of `file` as text."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - OUTPUT_TAIL_BYTES))
    return file.read(OUTPUT_TAIL_BYTES).decode(errors="replace")
