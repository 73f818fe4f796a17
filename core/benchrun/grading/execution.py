"""Executes a grader's requests: in this thread, in several threads, or in worker processes."""

import queue
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import islice
from threading import Thread
from typing import Any

from benchrun.benchmarks.job import Job
from benchrun.datatypes.graders import GraderContext, Ungraded
from benchrun.parallel.mapping import Workers

type KeyedValue = tuple[str, Any]
"""The digest of a request, with either the request or its result."""

_POLL_INTERVAL_SECONDS = 0.5  # short, so that Ctrl-C is noticed on every platform


class RequestExecutor:
    """Executes the requests of one metric. It connects on first use, once in each process."""

    def __init__(self, job: Job, grader_name: str, context: GraderContext) -> None:
        self._job = job
        self._grader = job.plugin.metric_types.graders[grader_name]
        self._context = replace(context, plugin=job.plugin)
        self._exit_stack = ExitStack()
        # A worker process never calls `close`, so it also runs on garbage collection or at exit.
        self.close = weakref.finalize(self, self._exit_stack.close)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the arguments, so that a worker gets the grader from its own plugins."""
        return RequestExecutor, (self._job, self._grader.name, replace(self._context, plugin=None))

    def __call__(self, item: KeyedValue) -> KeyedValue:
        digest, request = item
        with self._job.plugin.metric_types.wrap_grader_errors(self._grader):
            try:
                return digest, self._execute(request)
            except Ungraded as cause:
                return digest, cause

    @cached_property
    def _execute(self) -> Callable[[Any], Any]:
        connect: Any = self._grader.connect
        execute: Callable[[Any], Any] = self._exit_stack.enter_context(connect(self._context))
        return execute

    def run_requests(
        self, requests: Sequence[KeyedValue], workers: Workers, *, is_retry: bool
    ) -> Iterator[KeyedValue]:
        """Yield each result, which may be an `Ungraded`, as soon as it is known."""
        grader = self._grader
        if grader.run_requests:
            yield from grader.run_requests(replace(self._context, is_retry=is_retry), requests)
            return

        if grader.concurrency:
            thread_count = grader.concurrency
        elif is_retry:
            thread_count = 1  # a timeout may be due to the load of other requests
        else:
            thread_count = workers.jobs

        uses_workers = grader.executor == "processes" or workers.scheduler
        if uses_workers and not grader.concurrency and not is_retry:
            yield from workers.map(self, requests)
        elif thread_count == 1:
            yield from map(self, requests)
        else:
            _ = self._execute  # connects before the threads start, so that they share it
            yield from _map_in_threads(self, requests, thread_count)


def _map_in_threads(
    execute: Callable[[KeyedValue], KeyedValue], requests: Sequence[KeyedValue], thread_count: int
) -> Iterator[KeyedValue]:
    """Yield results as they complete. After an error, those in flight are still yielded.

    The threads are daemons, unlike those of `ThreadPoolExecutor`, so Ctrl-C does not wait for them.
    """
    completed: queue.SimpleQueue[KeyedValue | BaseException] = queue.SimpleQueue()

    def run_request(request: KeyedValue) -> None:
        try:
            completed.put(execute(request))
        except BaseException as error:
            completed.put(error)

    unsent = iter(requests)
    running_count = 0
    first_error: BaseException | None = None
    while True:
        start_count = 0 if first_error else thread_count - running_count
        for request in islice(unsent, start_count):
            Thread(target=run_request, args=[request], daemon=True).start()
            running_count += 1
        if not running_count:
            break
        try:
            result = completed.get(timeout=_POLL_INTERVAL_SECONDS)
        except queue.Empty:
            continue
        running_count -= 1
        if not isinstance(result, BaseException):
            yield result
        elif not first_error:
            first_error = result
    if first_error:
        raise first_error
