"""Holds batches between two steps on disk, since long replies may not fit in memory."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

from benchrun.datatypes.records import Batch

MAX_BYTES_IN_MEMORY = 1 << 20


class BatchSpool:
    """A sequence of batches that is first written, and then read in the same order."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._batch_count = 0

    def __len__(self) -> int:
        return self._batch_count

    def __iter__(self) -> Iterator[Batch]:
        self._file.seek(0)
        for _ in range(self._batch_count):
            yield pickle.load(self._file)

    def append(self, batch: Batch) -> None:
        pickle.dump(batch, self._file)
        self._batch_count += 1


@contextmanager
def open_spool() -> Iterator[BatchSpool]:
    """Yield an empty spool. It moves to an unnamed temporary file when it grows large."""
    with SpooledTemporaryFile(MAX_BYTES_IN_MEMORY) as file:
        yield BatchSpool(file)
