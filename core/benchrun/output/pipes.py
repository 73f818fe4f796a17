"""Handles a standard stream whose reader has exited."""

import os
from pathlib import Path
from typing import IO


def ignore_closed_pipe(stream: IO[str]) -> None:
    """Discard later writes to a pipe whose reader has closed it, as `head` does."""
    with Path(os.devnull).open("wb") as devnull:
        os.dup2(devnull.fileno(), stream.fileno())
