"""Reads the samples of an Inspect log."""

import re
import warnings
from collections.abc import Iterator
from functools import cache
from string import ascii_uppercase
from typing import Any

from benchrun.datatypes.completions import get_content_text, parse_choice
from benchrun.datatypes.log_format import LogFormat, LogSample, MultipleChoice
from benchrun.datatypes.records import Record
from benchrun.datatypes.values import Data, as_text, lookup, show
from benchrun.harness_logs.samples import as_list, describe_failure
from benchrun.hooks.markers import hookimpl
from benchrun.readers.formats.inspect_archive import HEADER_KEY

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_BOOLEAN_GRADES = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_EXTRACTING_SCORER = re.compile(r"(choice|answer|pattern)[0-9]*")
"""Inspect appends a number to the name of a scorer that a task uses twice."""


@hookimpl
def benchrun_log_formats() -> list[LogFormat]:
    empty_message = "this log has no samples; run Inspect again without --no-log-samples"
    return [LogFormat("an Inspect log", is_inspect_record, read_inspect, empty_message)]


def is_inspect_record(data: Data) -> bool:
    has_sample_keys = {"id", "epoch", "input", "target"} <= data.keys()
    is_sample = has_sample_keys and isinstance(data.get("output"), dict)
    return is_sample or _is_full_log(data) or _is_manifest(data)


def _is_manifest(data: Data) -> bool:
    """Return whether this is the `eval-set.json`, `logs.json` or `listing.json` beside logs."""
    if {"eval_set_id", "tasks"} <= data.keys():
        return True
    if not data:
        return False

    for name, header in data.items():
        if not (isinstance(header, dict) and name.endswith((".eval", ".json"))):
            return False
        if "eval" not in header and "eval_id" not in header:
            return False
    return True


def _is_full_log(data: Data) -> bool:
    return isinstance(data.get("eval"), dict) and {"version", "status"} <= data.keys()


def read_inspect(record: Record, id_field: str) -> Iterator[LogSample]:
    """Yield the samples of `record`, which is a full `.json` log or one sample of an archive."""
    data = record.data
    if _is_manifest(data):
        return
    if _is_full_log(data):
        header = data
        samples = as_list(data.get("samples"))
    else:
        header = data.get(HEADER_KEY, {})
        samples = [data]
    for sample in samples:
        yield _parse_sample(sample if isinstance(sample, dict) else {}, header)


def _parse_sample(sample: Data, header: Any) -> LogSample:
    scores = sample.get("scores")
    if not isinstance(scores, dict):
        scores = {}
    grades = _parse_grades(scores)
    extracted, rejection = _get_extraction(scores, grades, header)

    completion = parse_choice(lookup(sample, "output.choices.0"))
    failure = describe_failure(completion)
    if sample.get("error"):
        failure = f"the sample failed: {show(lookup(sample, 'error.message'), 100)}"
    # Agents and solvers set the completion. Older logs have only the message.
    reply = get_content_text(lookup(sample, "output.completion"))
    is_submitted = bool(reply) and completion.finish_reason == "tool_calls"  # as an agent does
    return LogSample(
        id=sample.get("id"),
        row=sample.get("id"),
        task=as_text(lookup(header, "eval.task", "")),
        repeat=sample.get("epoch"),
        input=_get_input(sample),
        reply=reply or completion.text,
        failure=failure,
        extracted=extracted,
        rejection=rejection,
        choice=_parse_multiple_choice(sample, extracted),
        target=sample.get("target"),
        scores=grades,
        reduced=_get_reduced_score(header),
        unknown_ending=None if is_submitted else completion.unknown_ending,
        invalidated=sample.get("invalidation") is not None,
        attempt=_get_attempt(header),
    )


def _get_extraction(
    scores: Data, grades: dict[str, float], header: Any
) -> tuple[str | None, str | None]:
    """Return the answer that the first extracting scorer found, and why it found none."""
    for scorer, score in scores.items():
        if not _ignores_target(scorer, header):
            continue
        answer = lookup(score, "answer")
        if isinstance(answer, str) and answer.strip():
            return answer, None
        if grades.get(scorer) == 0:
            return None, f"Inspect's {scorer} scorer found no answer in the reply"
        break
    return None, None


def _get_attempt(header: Any) -> tuple[str, str] | None:
    """Return the task id, which a retry keeps, and a key that sorts the newest success last."""
    task_id = lookup(header, "eval.task_id")
    if not task_id:
        return None
    is_success = lookup(header, "status") == "success"
    return as_text(task_id), f"{is_success:d} {as_text(lookup(header, 'eval.created'))}"


def _get_input(sample: Data) -> list[Any] | None:
    """Return what may hold the case's text, or `None` if it is stored outside the sample."""
    if not sample.get("input") or "attachment://" in as_text(sample["input"]):
        return None
    return [sample["input"], sample.get("metadata")]


def _ignores_target(scorer: str, header: Any) -> bool:
    """Return whether a scorer extracts its `answer` independently of the target.

    Other scorers search the reply for the target. So does `pattern` with several groups or with
    `match_all`.
    """
    if not _EXTRACTING_SCORER.fullmatch(scorer):
        return False
    if not scorer.startswith("pattern"):
        return True
    for scorer_config in as_list(lookup(header, "eval.scorers")):
        if lookup(scorer_config, "name") in (scorer, "pattern"):
            pattern = as_text(lookup(scorer_config, "options.pattern", ""))
            if lookup(scorer_config, "options.match_all") or _has_several_groups(pattern):
                return False
    return True


@cache
def _has_several_groups(pattern: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):  # about syntax, such as `[[`
            return re.compile(pattern).groups > 1
    except re.error, RecursionError, OverflowError:
        return True


def _parse_grades(scores: Data) -> dict[str, float]:
    """Return the scores in [0, 1] as floats. A scorer may return several scores in an object."""
    values: Data = {}
    for scorer, score in scores.items():
        value = lookup(score, "value")
        values |= value if isinstance(value, dict) else {scorer: value}
    grades = {}
    for name, value in values.items():
        if isinstance(value, str):
            value = _parse_text_grade(value)
        if isinstance(value, int | float) and 0 <= value <= 1:
            grades[name] = float(value)
    return grades


def _parse_text_grade(text: str) -> float | None:
    """Convert a grade as Inspect's `value_to_float` does, or return `None` if it is not one."""
    try:
        return float(text)
    except ValueError:
        return _GRADES.get(text, _BOOLEAN_GRADES.get(text.lower()))


def _get_reduced_score(header: Any) -> tuple[str, float] | None:
    """Return the reducer and value of the log's first score, unless the reducer is the mean."""
    reducer = lookup(header, "results.scores.0.reducer")
    metrics = lookup(header, "results.scores.0.metrics")
    value = lookup(metrics, "accuracy.value", lookup(metrics, "mean.value"))
    if isinstance(reducer, str) and reducer != "mean" and isinstance(value, float):
        return reducer, value
    return None


def _parse_multiple_choice(sample: Data, extracted: str | None) -> MultipleChoice | None:
    """Return the multiple-choice data, if the sample has options and its target is letters."""
    options = tuple(map(as_text, as_list(sample.get("choices"))))
    target = sample.get("target")
    targets = as_list(target) or [target]
    target_letters = ",".join(map(as_text, targets))
    correct_positions = _parse_option_letters(target_letters, len(options))
    if not correct_positions:
        return None
    return MultipleChoice(
        options=options,
        picked=_parse_option_letters(extracted or "", len(options)),
        right=correct_positions,
    )


def _parse_option_letters(letters: str, option_count: int) -> tuple[int, ...]:
    """Return the option indexes for text such as `A, C`, or `()` if any part is not an option."""
    # Inspect names the options after Z with the numbers from 1.
    names = [*ascii_uppercase, *map(str, range(1, option_count))][:option_count]
    parts = letters.upper().replace(",", " ").split()
    if not set(parts) <= set(names):
        return ()
    return tuple(map(names.index, parts))
