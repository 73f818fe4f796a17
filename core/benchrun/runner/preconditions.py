"""Refuse a run whose score would not measure the model, before any request is sent."""

from collections.abc import Iterator

from benchrun.benchmarks.job import Job
from benchrun.datatypes.benchmark import Answer
from benchrun.datatypes.choices import (
    Choice,
    find_named_options,
    get_case_options,
    get_option_fields,
    infer_naming,
)
from benchrun.datatypes.findings import UsageError, make_file_error
from benchrun.datatypes.labels import get_answer_labels
from benchrun.datatypes.values import counted, listing, lookup, show
from benchrun.replies.hidden_options import list_hidden_option_fields
from benchrun.validation.gold import Gold

_MAX_CHANCE_PROBABILITY = 0.001
"""Shuffled options may share a position by chance, so gold is refused only below this."""


def require_no_grade_metric(job: Job, *, has_template: bool) -> None:
    """Raise `UsageError` if the model would be asked for the grade of its own answer."""
    plugin = job.plugin
    has_custom_prompt = has_template or plugin.implements("benchrun_prompt")
    if has_custom_prompt and plugin.implements("benchrun_parse"):
        return  # the plugin computes the grade from the reply
    for metric in job.benchmark.metrics.values():
        if metric.takes == "grade":
            raise UsageError(
                f"the metric {show(metric.name)} has the type {metric.type}, so "
                f"{show(metric.prediction)} is a grade, which `run` never asks a model for\n"
                "Grade the model's outputs elsewhere and pass the grades to `benchrun score`, or "
                "replace the metric with one that compares an answer with gold."
            )


def require_visible_options(job: Job) -> None:
    """Raise `UsageError` if the output of `blind` lacks the options that a prompt must show."""
    hidden_fields = list_hidden_option_fields(job)
    if hidden_fields and not job.plugin.implements("benchrun_prompt"):
        raise UsageError(
            f"--inputs has no options, because `visible` omits {listing(hidden_fields)}; add the "
            "fields of `choices` to `visible` and run `blind` again, or pass --gold"
        )


def require_shuffled_options(job: Job, cases: Gold) -> None:
    """Raise `DataError` if the right option is always in one position."""
    if job.plugin.implements("benchrun_prompt") or job.plugin.implements("benchrun_blind"):
        return  # the plugin decides which options a model sees, and in which order
    fields = get_option_fields(job.benchmark)
    if not fields:
        return

    for answer in job.benchmark.answers:
        if not answer.gold:
            continue
        problem = _describe_fixed_position(cases, fields, answer)
        if problem:
            message = (
                f"{problem}, so a model that always picks that position scores 100%; shuffle each "
                "case's options in the data, list them in `choices` under neutral field names, "
                "and put the right option's text or new letter in a separate gold field"
            )
            raise make_file_error("run.choices", message, cases.source.name)


def _describe_fixed_position(gold: Gold, fields: tuple[str, ...], answer: Answer) -> str | None:
    """Describe the position that the right option has in every case, if there is one."""
    if len(fields) > 1 and answer.gold in fields:
        position = fields.index(answer.gold) + 1
        return f"the right option is always number {position} of `choices`, {show(answer.gold)}"
    common_positions: set[int] | None = None
    case_count = 0
    probability = 1.0  # that shuffling puts the right option in a given position every time
    max_option_count = 0
    for options, correct_options in _iter_correct_options(gold, fields, answer):
        indexes = {options.index(option) for option in correct_options}
        positions = set(indexes)
        if len(options) - 1 in indexes:
            positions.add(-1)  # the last position, whatever the number of options
        common_positions = positions if common_positions is None else common_positions & positions
        if not common_positions:
            return None
        case_count += 1
        probability *= len(indexes) / len(options)
        max_option_count = max(max_option_count, len(options))
    if not common_positions or probability * max_option_count >= _MAX_CHANCE_PROBABILITY:
        return None
    index = max(common_positions)
    name = "the last" if index < 0 else f"number {index + 1}"
    return f"the right option is {name} in all {counted(case_count, 'case')} with options"


def _iter_correct_options(
    gold: Gold, fields: tuple[str, ...], answer: Answer
) -> Iterator[tuple[list[Choice], list[Choice]]]:
    """Yield the options and the correct options of each case whose gold names some."""
    naming = infer_naming(
        (get_case_options(case.data, fields), lookup(case.data, answer.gold))
        for case in gold.read_cases()
    )
    for case in gold.read_cases():
        options = get_case_options(case.data, fields)
        correct_options = []
        for label in get_answer_labels(lookup(case.data, answer.gold), "label"):
            correct_options += find_named_options(label, options, naming)
        if correct_options:
            yield options, correct_options
