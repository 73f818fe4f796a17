"""Builds predictions from a run's replies, for `run` and for `--predictions RUN_DIRECTORY`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from benchrun.benchmarks.blinding import build_prompt_view, build_view
from benchrun.benchmarks.job import Job
from benchrun.benchmarks.record_ids import build_prediction
from benchrun.datatypes.benchmark import REPEAT, REPLY, ROW, UNANSWERED
from benchrun.datatypes.completions import check_finish_reasons
from benchrun.datatypes.findings import Finding, make_file_error
from benchrun.datatypes.prompts import Prompt, Reply, hash_choices
from benchrun.datatypes.records import Case, Source
from benchrun.datatypes.values import Data, assign_field, copy_without_nulls, hash_content, listing
from benchrun.readers.run_log import LOG_FILE_NAME, LogEvent, RunHistory, is_run_directory
from benchrun.readers.sources import open_source
from benchrun.replies.closed_choice import ClosedChoice
from benchrun.replies.hidden_options import get_hidden_options
from benchrun.replies.reader import ReplyReader
from benchrun.results import migrations
from benchrun.validation.gold import Gold
from benchrun.validation.predictions import PROVISIONAL

FAILURE_MESSAGES: Mapping[str, str] = {
    "unparsable": "no answer could be parsed",
    "refused": "the model refused",
    "truncated": "the reply was cut off; raise --max-tokens",
    "too_long": "the prompt was too long for the model",
    "rejected": "the server repeatedly rejected the request, while it answered others",
}


class PredictionBuilder:
    """Converts the replies for a case into rows of a predictions file."""

    def __init__(self, job: Job, cases: Gold) -> None:
        self._job = job
        self._has_gold = cases.source.role == "gold"
        self._reader = ReplyReader(job, cases.references, cases if self._has_gold else None)
        self._closed_choice = ClosedChoice(job.benchmark)

    def build_plugin_prompts(self, case: Case) -> list[Prompt] | None:
        """Return the plugin's prompts, or `None` if the case uses the default prompt."""
        job = self._job
        if not job.plugin.implements("benchrun_prompt"):
            return None
        return job.plugin.build_prompts(build_prompt_view(job, case), case, job.context)

    def build_rows(
        self, case: Case, row: int, repeat: int | None, replies: Sequence[Reply]
    ) -> tuple[list[Data], list[str]]:
        """Return the prediction rows, and the `failure` of each failed reply.

        `row` is the 1-based position of the case. `repeat` is `None` in a run without repeats.
        """
        job = self._job
        prompts = self.build_plugin_prompts(case)
        if prompts is None:
            replies = [self._closed_choice.to_json_reply(reply) for reply in replies]
        answers, parsed_replies = self._reader.read(case, replies, prompts)
        failures: list[str] = [reply.failure for reply in parsed_replies if reply.failure]

        if not answers:
            if not failures:
                failures = ["unparsable"]
            answers = job.plugin.build_template(build_view(job, case), case, job.context)
            # Leave an unparsable reply unmarked so that scoring parses it again, unless the
            # plugin's template has placeholders that could be scored as answers.
            if failures[0] != "unparsable" or job.plugin.implements("benchrun_template"):
                answers[UNANSWERED] = FAILURE_MESSAGES[failures[0]]

        prediction = answers | {REPLY: _serialize_replies(replies)}
        if not self._has_gold:
            prediction[PROVISIONAL] = True  # gold may change the answer's inferred type
        if repeat is not None:
            assign_field(prediction, job.benchmark.repeat or REPEAT, repeat)
        record = build_prediction(job.benchmark, prediction, case, row)
        return job.plugin.dump_record(record, "predictions", case, job.context), failures


def _serialize_replies(replies: Sequence[Reply]) -> Any:
    """Return the value of `$reply`: only the text, if that is enough to parse it again."""
    if len(replies) == 1 and replies[0].choice is None and not replies[0].failure:
        return replies[0].text
    fields = ("text", "failure", "choice", "probabilities", "model")
    return [
        copy_without_nulls({name: getattr(reply, name) for name in fields}) for reply in replies
    ]


def open_run_predictions(job: Job, source: Source, gold: Gold) -> tuple[Source, list[Finding]]:
    """Return the predictions in a run directory and warnings about them, or else `source`.

    They are built from the log, so they include the replies of an unfinished run.
    """
    if not is_run_directory(source.path):
        return source, []
    log = source.file(LOG_FILE_NAME)
    with log.path.open("rb") as file:
        history = RunHistory(file)
    predictions = open_source(_iter_prediction_rows(job, gold, history, log.name), "predictions")
    endings = [
        (event.case, event.reply.unknown_ending) for event in history.latest.values() if event.reply
    ]
    warnings = list(check_finish_reasons(endings, log.name))
    return replace(predictions, name=source.name, fields=source.fields), warnings


def _iter_prediction_rows(job: Job, gold: Gold, history: RunHistory, path: str) -> Iterator[Data]:
    """Yield the prediction rows for each case and repeat that has a reply to every prompt."""
    events_by_case = _group_reply_events(history)
    _require_known_case(gold, events_by_case, path)
    if job.benchmark.id == ROW:
        _require_same_rows(job, gold, history, path)

    has_repeats = any(repeat > 1 for _, repeat, _ in history.latest)
    builder = PredictionBuilder(job, gold)
    closed_choice = ClosedChoice(job.benchmark)
    for row, case in enumerate(gold.read_cases(), 1):
        if case.id not in events_by_case:
            continue
        prompts = builder.build_plugin_prompts(case)
        if prompts is None:
            view = build_prompt_view(job, case)
            hidden_options = get_hidden_options(job, case)
            prompts = [Prompt("", choices=closed_choice.get_choices(view, hidden_options))]
        for repeat, events in sorted(events_by_case[case.id].items()):
            _require_same_choices(case, prompts, events, path)
            replies = [event.reply for _, event in sorted(events.items()) if event.reply]
            if events.keys() >= set(range(len(prompts))) and prompts:
                repeat_number = repeat if has_repeats else None
                rows, _ = builder.build_rows(case, row, repeat_number, replies[: len(prompts)])
                yield from rows


def _group_reply_events(history: RunHistory) -> dict[str, dict[int, dict[int, LogEvent]]]:
    """Return the latest events that have a reply, by case id, repeat and prompt index."""
    events_by_case: dict[str, dict[int, dict[int, LogEvent]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for (case_id, repeat, part), event in history.latest.items():
        if event.reply:
            events_by_case[case_id][repeat][part] = event
    return events_by_case


def _require_known_case(gold: Gold, events_by_case: Mapping[str, object], path: str) -> None:
    """Raise `DataError` if the run has no reply to any case of `gold`."""
    if not events_by_case.keys().isdisjoint(gold.row_by_id):
        return
    message = "the run log has no replies; resume the run"
    if events_by_case:
        message = (
            f"none of its cases is in {gold.source.name}; the run has the ids "
            f"{listing(events_by_case, 3)}; pass the gold that the run used"
        )
    raise make_file_error("predictions.ids", message, path)


def _require_same_rows(job: Job, gold: Gold, history: RunHistory, path: str) -> None:
    """Raise `DataError` if a case has moved to another row, and so would get the wrong reply."""
    hash_by_id = {case.id: hash_content(build_prompt_view(job, case)) for case in gold.read_cases()}
    id_by_hash = {view_hash: case_id for case_id, view_hash in hash_by_id.items()}
    for event in history.latest.values():
        if not (event.reply and event.view and event.case in hash_by_id):
            continue
        if event.view in id_by_hash and event.view != hash_by_id[event.case]:
            message = (
                f"the case in row {event.case} during the run is now in row "
                f"{id_by_hash[event.view]}; pass the gold that the run used, or resume the run, "
                "which reuses the reply"
            )
            raise make_file_error("predictions.changed", message, path)


def _have_choices_changed(prompt: Prompt, event: LogEvent) -> bool:
    """Return whether the options of `prompt` differ from those that `event` recorded."""
    if not prompt.choices:
        return False
    are_labels = all(key == text for key, text in prompt.choices.items())
    if are_labels:
        return False
    return event.choices not in (None, hash_choices(prompt))


def _require_same_choices(
    case: Case, prompts: Sequence[Prompt], events: Mapping[int, LogEvent], path: str
) -> None:
    """Raise `DataError` if the options have changed, which invalidates a saved reply like "B"."""
    for part, event in events.items():
        if part >= len(prompts):
            # Without a request hash, the number of prompts is the only evidence of a change.
            has_changed = migrations.lacks_request_hash(event)
        else:
            has_changed = _have_choices_changed(prompts[part], event)
        if has_changed:
            message = (
                f"the options of case {case.id} have changed since the run; pass the gold and the "
                "--set values that the run used, or resume the run"
            )
            raise make_file_error("predictions.changed", message, path)
