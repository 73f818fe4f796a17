"""Derive a run's predictions, metadata and findings from its log."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from benchrun.api.records import Records
from benchrun.datatypes.completions import check_finish_reasons
from benchrun.datatypes.findings import DataError, Finding, UsageError
from benchrun.datatypes.prompts import Reply
from benchrun.datatypes.values import Data, counted, listing
from benchrun.output.data_files import serialize_records
from benchrun.output.writing import write_output
from benchrun.readers.run_log import LOG_FILE_NAME, PREDICTIONS_FILE_NAME, RequestKey
from benchrun.replies.run_directory import FAILURE_MESSAGES, PredictionBuilder
from benchrun.runner.plan import RequestPlan
from benchrun.runner.prompt_truncation import PROMPT_TRUNCATED, is_prompt_truncated
from benchrun.runner.resuming import find_common_rejection
from benchrun.runner.run_directory import NEW_DIRECTORY_HINT, REPORT_FILE_NAME, RunLog
from benchrun.runner.usage import Price, summarize_usage

_TRUNCATION_WARNING = f"{PROMPT_TRUNCATED}, as its token count shows; raise its context length"


class RunResults:
    """The replies to the planned requests. The log may hold others, from a larger run."""

    def __init__(self, plan: RequestPlan, log: RunLog, directory: Path) -> None:
        self._plan = plan
        self._log = log
        self._directory = directory
        self._replies: dict[RequestKey, Reply] = {}
        for key in plan.hashes:
            reply = log.get_reply(key)
            if reply:
                self._replies[key] = reply
        self._failures: dict[str, list[str]] = defaultdict(list)
        """The case id of each failed reply, by the kind of failure."""
        self._rows_by_case: dict[str, list[Data]] = {}
        self._read_replies()

    def to_records(self, price: Price | None) -> Records:
        """Return the prediction rows, which are the result of a run without gold."""
        rows = self._rows_by_case
        notes = list(self.iter_findings())
        if usage := summarize_usage(self._replies.values(), price):
            message = "; ".join(f"{name}: {value}" for name, value in usage.items())
            notes.append(Finding(check="run.usage", severity="note", message=message))
        records = Records(self._plan.gold, lambda case, _: rows.get(case.id, []), notes)
        records.cases = self._plan.case_count
        return records

    def write_predictions(self) -> None:
        """Replace the predictions file, and delete the report if it is of other predictions."""
        path = self._directory / PREDICTIONS_FILE_NAME
        previous_content = path.read_bytes() if path.is_file() else None
        rows = chain.from_iterable(self._rows_by_case.values())
        write_output(str(path), serialize_records(rows, "jsonl"))
        if previous_content is None or path.read_bytes() != previous_content:
            (self._directory / REPORT_FILE_NAME).unlink(missing_ok=True)

    def _read_replies(self) -> None:
        """Build the prediction rows of each case that has all its replies, in gold's order."""
        plan = self._plan
        keys_by_repeat: dict[tuple[str, int], list[RequestKey]] = defaultdict(list)
        for key in plan.hashes:
            keys_by_repeat[key[:2]].append(key)
        builder = PredictionBuilder(plan.job, plan.gold)
        for row, case in plan.iter_cases():
            for repeat in range(1, plan.repeats + 1):
                keys = keys_by_repeat[case.id, repeat]
                if not keys or any(key not in self._replies for key in keys):
                    continue

                replies = [self._replies[key] for key in keys]
                repeat_number = repeat if plan.repeats > 1 else None
                rows, failures = builder.build_rows(case, row, repeat_number, replies)
                for failure in failures:
                    self._failures[failure].append(case.id)
                self._rows_by_case.setdefault(case.id, []).extend(rows)

    def require_complete(self, *, is_restricted: bool) -> None:
        """Raise if a request has no reply, or if a setting caused every request to be rejected."""
        total = len(self._plan.hashes)
        predictions = self._directory / PREDICTIONS_FILE_NAME
        if missing_count := total - len(self._replies):
            message = f"{missing_count:,} of {counted(total, 'request')} have no reply"
            message += ", so no report is written\nRun the same command to resend them."
            if self._replies:
                message += f" To count them as missing, score {predictions}."
            raise DataError(message, self._list_error_findings(is_restricted=is_restricted))
        if failure := find_common_rejection(self._log):
            description = FAILURE_MESSAGES[failure]
            if any(is_prompt_truncated(reply) for reply in self._replies.values()):
                description += f": {_TRUNCATION_WARNING}"
            raise UsageError(
                f"in all {total:,} requests, {description}\n"
                "This indicates an invalid setting, so no report is written. The replies are in "
                f"{self._directory / LOG_FILE_NAME}. A rerun with any settings resends them all.\n"
                f"To count them as wrong, score {predictions}."
            )

    def _list_error_findings(self, *, is_restricted: bool) -> list[Finding]:
        """Return a finding for each distinct error, listing the cases that it affected."""
        case_ids_by_error = defaultdict(list)
        for key in self._plan.hashes:
            event = self._log.latest.get(key)
            if not event or not event.error:
                continue
            error = event.error
            if is_restricted:  # what follows the status or the exception may quote the input
                error = f"{error.partition(':')[0]}; {LOG_FILE_NAME} has the details"
            case_ids_by_error[error].append(event.case)

        messages = [f"{error} (case {listing(ids, 3)})" for error, ids in case_ids_by_error.items()]
        return [Finding(check="run.error", message=message) for message in messages]

    def build_meta(self, settings: Data, price: Price | None) -> Data:
        """Return the report's `meta`, which records what is needed to reproduce the run."""
        replies: list[Reply] = list(self._replies.values())
        provider, _, model = settings["model"].partition(":")
        shots = settings["shots"]["count"] if settings["shots"] else 0
        prompt_source = "a template" if settings["prompt"] else "the benchmark's prompt"
        versions = (reply.model for reply in replies if reply.model)
        start_time = min(self._log.latest[key].time for key in self._replies)

        meta: Data = settings["parameters"] | {
            "model": model,
            "provider": provider,
            "model_version": next(versions, "not reported"),
            "date": start_time[: len("YYYY-MM-DD")],
            "prompting": f"{'few' if shots else 'zero'}-shot, with {prompt_source}",
            "prompt": settings["prompt"] or self._plan.first_prompt.system,
            "prompts_sha256": settings["prompts_sha256"],
            "shots": shots,
            "structured_output": _describe_structured_output(replies),
            "parsing": "benchrun's, with no repair",
        }
        meta |= summarize_usage(replies, price)
        return meta | {name: len(self._failures.get(name, ())) for name in FAILURE_MESSAGES}

    def iter_findings(self) -> Iterator[Finding]:
        """Yield the warnings and notes about the run."""
        yield from self._check_replies()

        endings = [(key[0], reply.unknown_ending) for key, reply in self._replies.items()]
        yield from check_finish_reasons(endings, LOG_FILE_NAME)

        yield from self._check_extract_patterns()

        if count := self._log.truncated_lines:
            message = (
                f"ignored {counted(count, 'truncated line')}, and resent the affected requests"
            )
            yield Finding(check="run.log", severity="note", message=message, path=LOG_FILE_NAME)

    def _check_replies(self) -> Iterator[Finding]:
        """Yield a warning for each kind of failure, for truncated prompts and dropped schemas."""
        case_ids_by_warning = {
            (failure, description): self._failures.get(failure, [])
            for failure, description in FAILURE_MESSAGES.items()
        }
        for (case_id, _, _), reply in self._replies.items():
            if is_prompt_truncated(reply):
                case_ids_by_warning.setdefault(("context", _TRUNCATION_WARNING), []).append(case_id)
            if reply.schema_fallback == "dropped":
                description = "the server rejected the reply's JSON Schema, so none was sent"
                case_ids_by_warning.setdefault(("schema", description), []).append(case_id)

        for (check, description), ids in case_ids_by_warning.items():
            if not ids:
                continue
            cases = listing(dict.fromkeys(ids), 5)
            message = f"in {len(ids):,} of {len(self._replies):,} requests, {description}: {cases}"
            yield Finding(
                check=f"run.{check}", severity="warning", message=message, path=LOG_FILE_NAME
            )

    def _check_extract_patterns(self) -> Iterator[Finding]:
        """Yield a note if the prompts quote other patterns than the benchmark's current ones."""
        job = self._plan.job
        prompted_patterns = [rule.pattern for rule in self._plan.prompt_builder.rules]
        current_patterns = [
            rule.pattern for rule in job.benchmark.extract_prediction if rule.pattern
        ]
        if prompted_patterns != current_patterns and not job.plugin.implements("benchrun_prompt"):
            message = (
                "`extract` has changed since this run began. Replies are parsed with the new "
                f"rules, but prompts quote the old ones; to change them, {NEW_DIRECTORY_HINT}"
            )
            yield Finding(check="run.extract", severity="note", message=message)


def _describe_structured_output(replies: list[Reply]) -> str:
    # A request that the server rejected generated nothing, with or without a schema.
    generated = [reply for reply in replies if reply.structured or not reply.failure]
    structured_count = sum(reply.structured for reply in generated)
    if not structured_count:
        return "no"
    description = f"{structured_count} of {len(generated)}"
    if structured_count == len(generated):
        description = "yes"
    if any(reply.schema_fallback == "simplified" for reply in replies):
        description += ", with a simplified schema"
    return description
