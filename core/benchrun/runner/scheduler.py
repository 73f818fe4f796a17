"""Send requests within a concurrency limit and a rate limit, and retry transient errors."""

import heapq
import math
import queue
import random
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from threading import Thread

import msgspec

from benchrun.datatypes.findings import BenchrunError, UsageError
from benchrun.datatypes.prompts import ModelFunction, ModelSettings, Prompt, Reply, Retry
from benchrun.datatypes.providers import Provider
from benchrun.datatypes.values import as_text, is_finite, to_python_value
from benchrun.readers.run_log import RequestKey

DEFAULT_TIMEOUT_SECONDS = 300
DEFAULT_RETRIES = 5
INITIAL_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30
_MAX_BACKOFF_EXPONENT = 20  # so that many retries cannot overflow a float
MAX_RETRY_AFTER_SECONDS = 900
DRAIN_TIMEOUT_SECONDS = 10  # for the replies in flight, after a fatal error
_POLL_INTERVAL_SECONDS = 0.5  # short, so that Ctrl-C is noticed on every platform

Outcome = Reply | BaseException
Requests = Iterable[tuple[RequestKey, Prompt]]
Send = Callable[[Requests], Iterator[tuple[RequestKey, Outcome]]]
"""A function that yields the outcome of each request, in any order."""


@dataclass
class _Request:
    key: RequestKey
    prompt: Prompt
    attempt_count: int = 0
    deadline: float = math.inf


def _validate_reply(reply: object) -> Reply:
    """Convert a provider's return value to a `Reply` that the log can store and read back."""
    if isinstance(reply, str):
        return Reply(reply)
    if not isinstance(reply, Reply):
        raise TypeError(f"expected text or a Reply, found {type(reply).__name__}")
    fields = {name: to_python_value(value) for name, value in vars(reply).items()}
    if reply.choice is not None:
        fields["choice"] = as_text(fields["choice"])  # a label may be a number
    probabilities = {
        as_text(to_python_value(key)): to_python_value(p)
        for key, p in (reply.probabilities or {}).items()
    }
    fields["probabilities"] = probabilities if probabilities and is_finite(probabilities) else None
    return msgspec.convert(fields, Reply)


@dataclass
class Scheduler:
    """Runs each attempt in a separate thread, which is abandoned at its deadline.

    A client's timeout restarts with each byte received. With our own deadline, a slow response
    cannot block the run past the timeout.

    Its settings do not affect answers, so a resumed run may change them.
    """

    concurrency: int
    requests_per_minute: float | None
    timeout: float
    retries: int

    def __post_init__(self) -> None:
        if not 1 <= self.concurrency <= 1000:
            raise UsageError(f"--concurrency must be from 1 to 1,000, found {self.concurrency}")
        rate = 1 if self.requests_per_minute is None else self.requests_per_minute
        if not (0 < self.timeout < 1e6 and rate > 0 and self.retries >= 0):
            raise UsageError("--timeout and --rate-limit must be above zero; --retries may be 0")
        self._id_counter = count()
        # A heap of (earliest start, tie-breaker, request).
        self._waiting: list[tuple[float, int, _Request]] = []
        self._in_flight: dict[int, _Request] = {}
        self._outcomes: queue.SimpleQueue[tuple[int, Outcome]] = queue.SimpleQueue()
        self._next_start = 0.0

    def run(self, ask: ModelFunction, requests: Requests) -> Iterator[tuple[RequestKey, Outcome]]:
        """Yield each request's reply or last error. A request keeps its slot during backoff."""
        unsent = iter(requests)
        while True:
            free_slots = self.concurrency - len(self._waiting) - len(self._in_flight)
            for key, prompt in islice(unsent, free_slots):
                heapq.heappush(self._waiting, (0, next(self._id_counter), _Request(key, prompt)))
            if not self._waiting and not self._in_flight:
                return
            for attempt_id, outcome in self._wait_for_outcomes(self._start_due_requests(ask)):
                finished = self._in_flight.pop(attempt_id, None)
                if finished is None:
                    continue  # a late reply to an attempt that has timed out
                if isinstance(outcome, Retry) and (outcome.after or 0) > MAX_RETRY_AFTER_SECONDS:
                    outcome = UsageError(
                        f"the server's Retry-After is {outcome.after:,.0f} s, over the limit of "
                        f"{MAX_RETRY_AFTER_SECONDS} s; resume the run after that delay"
                    )
                if isinstance(outcome, BenchrunError):
                    yield from self._drain_replies()
                if not (isinstance(outcome, Retry) and self._schedule_retry(finished, outcome)):
                    yield finished.key, outcome

    def _drain_replies(self) -> Iterator[tuple[RequestKey, Reply]]:
        """Yield the replies that are in flight after a fatal error, since they are paid for."""
        deadline = time.monotonic() + DRAIN_TIMEOUT_SECONDS
        while self._in_flight and time.monotonic() < deadline:
            for attempt_id, outcome in self._wait_for_outcomes(deadline):
                request = self._in_flight.pop(attempt_id, None)
                if request and isinstance(outcome, Reply):
                    yield request.key, outcome

    def _start_due_requests(self, ask: ModelFunction) -> float:
        """Start the requests that are due, and return the time at which the next one is."""
        while self._waiting:
            now = time.monotonic()
            due = max(self._waiting[0][0], self._next_start)
            if due > now:
                return due
            request = heapq.heappop(self._waiting)[2]
            attempt_id = next(self._id_counter)
            request.attempt_count += 1
            request.deadline = now + self.timeout
            self._in_flight[attempt_id] = request

            interval_seconds = 60 / self.requests_per_minute if self.requests_per_minute else 0
            self._next_start = now + interval_seconds
            Thread(
                target=self._run_attempt, args=(ask, attempt_id, request.prompt), daemon=True
            ).start()
        return math.inf

    def _run_attempt(self, ask: ModelFunction, attempt_id: int, prompt: Prompt) -> None:
        try:
            self._outcomes.put((attempt_id, _validate_reply(ask(prompt))))
        except BaseException as error:
            self._outcomes.put((attempt_id, error))

    def _wait_for_outcomes(self, deadline: float) -> Iterator[tuple[int, Outcome]]:
        """Yield the attempts that finish or time out, waiting until `deadline` at the latest."""
        deadline = min([deadline, *(request.deadline for request in self._in_flight.values())])
        try:
            yield self._outcomes.get(
                timeout=min(_POLL_INTERVAL_SECONDS, max(0.0, deadline - time.monotonic()))
            )
        except queue.Empty:
            now = time.monotonic()
            timeout_error = Retry(f"timeout after {self.timeout:g} s with no reply")
            attempts = list(self._in_flight.items())
            yield from [
                (attempt_id, timeout_error)
                for attempt_id, request in attempts
                if request.deadline <= now
            ]

    def _schedule_retry(self, request: _Request, error: Retry) -> bool:
        """Queue a retry, and return whether one was left. `Retry-After` pauses every request."""
        now = time.monotonic()
        if error.after is not None:
            self._next_start = max(self._next_start, now + error.after)
        if request.attempt_count > self.retries:
            return False

        exponent = min(request.attempt_count - 1, _MAX_BACKOFF_EXPONENT)
        backoff = min(MAX_BACKOFF_SECONDS, INITIAL_BACKOFF_SECONDS * 2**exponent)
        delay = random.uniform(0.5, 1) * backoff if error.after is None else error.after
        heapq.heappush(self._waiting, (now + delay, next(self._id_counter), request))
        return True


def create_sender(
    provider: Provider, settings: ModelSettings, scheduler: Scheduler, ask: ModelFunction
) -> Send:
    """Return the provider's own batch function if it has one, and otherwise the scheduler's."""
    if run_batches := provider.run_batches:
        return lambda requests: run_batches(settings, requests, scheduler.concurrency)
    return partial(scheduler.run, ask)
