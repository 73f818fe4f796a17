"""Send the pending requests of a run, and log their outcomes."""

from dataclasses import dataclass, field

from benchrun.datatypes.findings import BenchrunError, DataError, UsageError
from benchrun.datatypes.prompts import Prompt, Reply
from benchrun.datatypes.values import show
from benchrun.output.progress import track_progress
from benchrun.providers.errors import (
    BadRequestError,
    list_suspect_flags,
)
from benchrun.readers.run_log import RequestKey
from benchrun.runner.outcomes import MAX_ERROR_LENGTH, limit_reply_size, redact_error, redact_reply
from benchrun.runner.plan import RequestPlan
from benchrun.runner.run_directory import NEW_DIRECTORY_HINT, RunLog
from benchrun.runner.scheduler import Outcome, Requests, Send
from benchrun.runner.secrets import Secrets

MAX_CONSECUTIVE_FAILURES = 10
# Rejected requests count as their cases' failures only up to the larger of these two limits.
_MAX_REJECTED_CASES = 10
_MAX_REJECTED_SHARE = 0.05


@dataclass
class _Attempt:
    """The outcome of sending each pending request once, with its retries."""

    bad_requests: dict[RequestKey, Prompt] = field(default_factory=dict)
    """The requests that failed with a `BadRequestError`."""
    failure_count: int = 0
    last_key: RequestKey | None = None
    """The request that was started last."""
    is_finished: bool = False


@dataclass
class RequestDispatcher:
    """Sends requests, logs their redacted outcomes, and aborts if the model version changes."""

    log: RunLog
    secrets: Secrets
    expected_model: str | None
    is_restricted: bool
    _version: str | None = field(default=None, init=False)
    """The model version that the first reply named."""

    def send_all(self, plan: RequestPlan, send: Send) -> None:
        """Send every request that has no reply, and log each outcome as it arrives."""
        self._version = None
        for event in self.log.latest.values():
            if event.reply:
                self._check_version(event.reply)
        attempt = self._send_pending(plan, send)
        if not attempt.bad_requests:
            return

        successful_keys = [key for key in plan.hashes if self._has_succeeded(key)]
        successful_ids = {case_id for case_id, _, _ in successful_keys}
        rejected_ids = {case_id for case_id, _, _ in attempt.bad_requests}
        are_all_failures_rejections = len(attempt.bad_requests) == attempt.failure_count
        if not successful_ids and are_all_failures_rejections and attempt.failure_count > 1:
            raise self._build_settings_error(list(attempt.bad_requests))

        max_rejected = max(_MAX_REJECTED_CASES, _MAX_REJECTED_SHARE * plan.case_count)
        if attempt.is_finished and len(rejected_ids) <= min(max_rejected, len(successful_ids)):
            self._confirm_rejections(plan, send, attempt)

    def _has_succeeded(self, key: RequestKey) -> bool:
        reply = self.log.get_reply(key)
        return reply is not None and reply.failure is None

    def _send_pending(self, plan: RequestPlan, send: Send) -> _Attempt:
        """Send each request without a reply, and abort after `MAX_CONSECUTIVE_FAILURES`.

        Requests that already failed in an earlier run do not count, or a few bad cases could stop
        every resumed run before it reached the rest.
        """
        log = self.log
        attempt = _Attempt()
        failed_before = {key for key, event in log.latest.items() if event.error}
        in_flight: dict[RequestKey, Prompt] = {}

        def iter_requests() -> Requests:
            for key, prompt in _iter_pending(plan, log, failed_before):
                in_flight[key] = prompt
                attempt.last_key = key
                yield key, prompt

        pending_count = sum(log.get_reply(key) is None for key in plan.hashes)
        consecutive_failures: set[RequestKey | str] = set()
        for key, outcome in track_progress(send(iter_requests()), "Asking", pending_count):
            prompt = in_flight.pop(key)
            if self._log_outcome(key, prompt, outcome):
                consecutive_failures.clear()
                continue
            attempt.failure_count += 1
            if isinstance(outcome, BadRequestError):
                attempt.bad_requests[key] = prompt
            if key not in failed_before:
                # The repeats of one rejected case count once.
                case_id, _, _ = key
                consecutive_failures.add(case_id if key in attempt.bad_requests else key)
            if len(consecutive_failures) >= MAX_CONSECUTIVE_FAILURES:
                return attempt
        attempt.is_finished = True
        return attempt

    def _confirm_rejections(self, plan: RequestPlan, send: Send, attempt: _Attempt) -> None:
        """Resend the rejected requests, and log a repeated rejection as that case's failure."""
        rejections = {}
        for key, outcome in send(attempt.bad_requests.items()):
            if isinstance(outcome, BadRequestError):
                rejections[key] = Reply(str(outcome), failure="rejected")
            else:
                self._log_outcome(key, attempt.bad_requests[key], outcome)
        if rejections and self._is_server_answering(plan, send, attempt):
            for key, reply in rejections.items():
                self._log_outcome(key, attempt.bad_requests[key], reply)

    def _is_server_answering(self, plan: RequestPlan, send: Send, attempt: _Attempt) -> bool:
        """Return whether a request succeeds after the rejections. Exhausted credit is a 400 too."""
        last_key = attempt.last_key
        if last_key and last_key not in attempt.bad_requests and self._has_succeeded(last_key):
            return True
        # Resend one request that succeeded before, as a control. Its reply is discarded.
        control = next(
            (key, prompt) for key, prompt in plan.iter_requests() if self._has_succeeded(key)
        )
        ((_, outcome),) = send([control])
        return isinstance(outcome, Reply)

    def _build_settings_error(self, keys: list[RequestKey]) -> UsageError:
        server_error = self.log.latest[keys[0]].error or ""
        status = server_error.partition(":")[0]
        flags = list_suspect_flags(self.secrets.parameters, server_error)
        message = (
            f"the server rejected {len(keys):,} requests with {status} and answered none, which "
            f"indicates an invalid setting; check {flags}"
        )
        # The server's error may quote the input.
        return UsageError(message if self.is_restricted else f"{message}\n{server_error}")

    def _log_outcome(self, key: RequestKey, prompt: Prompt, outcome: Outcome) -> bool:
        """Log `outcome` and return whether it is a reply. Re-raise a fatal `BenchrunError`."""
        outcome = limit_reply_size(outcome)
        if isinstance(outcome, Reply):
            reply = redact_reply(outcome, self.secrets)
            self._check_version(reply)
            self.log.add(key, prompt, reply)
            return True
        if isinstance(outcome, BenchrunError):
            message = redact_error(outcome, self.secrets)
            self.log.add(key, prompt, message[:MAX_ERROR_LENGTH])
            if self.is_restricted:  # later lines quote the server, which may quote the input
                message = message.partition("\n")[0]
            raise type(outcome)(message) from None
        self.log.add(key, prompt, redact_error(outcome, self.secrets))
        return False

    def _check_version(self, reply: Reply) -> None:
        """Raise `DataError` if the reply's model is not the expected one, or changed mid-run."""
        # A saved version may have been written with other keys in the environment.
        expected = self.expected_model
        if expected:
            expected = self.secrets.redact(expected)
        model = reply.model
        if model:
            model = self.secrets.redact(model)

        # An error from the server names no model.
        if expected is not None and model != expected and (model or not reply.failure):
            actual = f"{show(model, 200)} answered" if model else "a reply does not name its model"
            raise DataError(f"--expect-model is {show(expected, 200)}, but {actual}")
        if self._version and model and model != self._version:
            raise DataError(
                f"the model version changed from {show(self._version)} to {show(model)} during "
                f"the run; pin a version in --model, and {NEW_DIRECTORY_HINT}"
            )
        if not self._version:
            self._version = model


def _iter_pending(plan: RequestPlan, log: RunLog, failed_before: set[RequestKey]) -> Requests:
    """Yield the requests without a reply. Earlier failures go last, as they may end the run."""
    deferred = []
    for key, prompt in plan.iter_requests():
        if log.get_reply(key) is not None:
            continue
        if key in failed_before:
            deferred.append((key, prompt))
        else:
            yield key, prompt
    yield from deferred
