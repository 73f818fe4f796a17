"""Limits a script's output from inside, where the host cannot."""

import io
import os
from typing import TextIO


class CappedOutput(io.StringIO):
    """Keeps the end of the text for `stream`, and ends the script after `max_length` characters."""

    def __init__(self, stream: TextIO, max_length: int, tail_length: int, marker: str) -> None:
        super().__init__()
        self._stream = stream
        self._tail_length = tail_length
        self._marker = marker
        self._remaining_length = max_length

    def write(self, text: str) -> int:
        self._remaining_length -= len(text)
        if self._remaining_length < 0:
            self._stream.write(self._marker)
            self._stream.flush()
            os._exit(1)
        return super().write(text)

    def flush(self) -> None:
        self._stream.write(self.getvalue()[-self._tail_length :])
        self._stream.flush()
        self.seek(0)
        self.truncate()
