"""Run a task over shards.

Results come back in the order of the shards, so merging them gives the same output for any
number of workers.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from msgspec import Struct

from benchrun.datatypes.findings import UsageError

WORKER_START_DELAY_SECONDS = 1.0
"""How long a task runs in this process before local workers are started."""
MAX_RESTARTS = 3
"""The maximum number of times that a shard is resubmitted after its worker dies."""


class Workers(Struct, frozen=True):
    """Where shards run: in this process, in `jobs` local processes, or on a Dask cluster."""

    jobs: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.jobs <= 1024:
            raise UsageError(f"--jobs must be from 1 to 1,024, not {self.jobs}")
        if self.scheduler is not None and (self.jobs > 1 or not self.scheduler.strip()):
            raise UsageError("--scheduler takes the address of a Dask scheduler, and no --jobs")

    def map[Shard, Result](
        self, task: Callable[[Shard], Result], shards: Iterable[Shard]
    ) -> Iterator[Result]:
        """Yield `task(shard)` for each shard, in order.

        Starting processes costs more than a small job does, so the first shards run in this
        process. The rest go to workers once the task has taken `WORKER_START_DELAY_SECONDS`.
        """
        remaining = iter(shards)
        elapsed_seconds = 0.0
        for shard in remaining:
            if self.scheduler or (self.jobs > 1 and elapsed_seconds >= WORKER_START_DELAY_SECONDS):
                from benchrun.parallel.executors import map_on_workers  # slow to import

                unsent = chain([shard], remaining)
                yield from map_on_workers(task, unsent, self.jobs, self.scheduler, MAX_RESTARTS)
                return
            started = time.monotonic()
            result = task(shard)
            elapsed_seconds += time.monotonic() - started
            yield result


SERIAL = Workers()
"""Runs every shard in this process."""
