"""Rejects the replies of a run that had other inputs than the cases with their ids."""

from collections import defaultdict
from pathlib import Path

from benchrun.benchmarks.blinding import build_prompt_view
from benchrun.benchmarks.job import Job
from benchrun.datatypes.columns import MISSING_INDEX
from benchrun.datatypes.records import Source
from benchrun.datatypes.values import parse_json_or
from benchrun.readers.run_log import (
    LOG_FILE_NAME,
    PREDICTIONS_FILE_NAME,
    SETTINGS_FILE_NAME,
    LogEvent,
    RunHistory,
    is_run_directory,
)
from benchrun.readers.sources import sha256
from benchrun.results import migrations
from benchrun.scoring.join import Join
from benchrun.scoring.predictions import Predictions
from benchrun.scoring.provenance.repeated_inputs import make_changed_inputs_error
from benchrun.validation.gold import Gold
from benchrun.validation.input_values import hash_inputs


def check_run_inputs(job: Job, gold: Gold, predictions: Predictions, join: Join) -> None:
    """Raise `DataError` if the predictions are a run's, and its log has other input hashes."""
    directory = _find_run_directory(predictions.source, gold)
    if directory is None:
        return

    events_by_case: dict[str, list[LogEvent]] = defaultdict(list)
    with (directory / LOG_FILE_NAME).open("rb") as file:
        for event in RunHistory(file).latest.values():
            if event.reply:
                events_by_case[event.case].append(event)

    rows_by_field: dict[str, list[int]] = defaultdict(list)
    for case, rows in zip(gold.read_cases(), join.rows.tolist(), strict=False):
        if max(rows) == MISSING_INDEX:
            continue
        view = build_prompt_view(job, case)
        hashes = hash_inputs(view)
        for event in events_by_case[case.id]:
            if event.inputs is None:
                changed_fields = migrations.list_changed_view_fields(event, view)
            else:
                shared_fields = [field for field in hashes if field in event.inputs]
                changed_fields = [
                    field for field in shared_fields if hashes[field] != event.inputs[field]
                ]
            for field in changed_fields:
                rows_by_field[field].append(max(rows))

    for field, rows in rows_by_field.items():
        hint = ", or resume the run, which resends the changed cases"
        raise make_changed_inputs_error(gold, predictions, join, field, rows, hint)


def _find_run_directory(source: Source, gold: Gold) -> Path | None:
    """Return the run directory that `source` is, or whose predictions file it is."""
    if source.path.name != PREDICTIONS_FILE_NAME:
        return source.path if is_run_directory(source.path) else None
    directory = source.path.parent
    if not is_run_directory(directory):
        return None

    # That file has only the replies to the requests for the gold of the last run.
    settings = parse_json_or((directory / SETTINGS_FILE_NAME).read_bytes(), {})
    return None if settings.get("gold_sha256") == sha256(gold.source) else directory
