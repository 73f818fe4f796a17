"""The options that `choices` names and `visible` omits. A prompt must still show them."""

from benchrun.benchmarks.job import Job
from benchrun.datatypes.choices import Choice, get_case_options
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import as_text, is_within, listing


def list_hidden_option_fields(job: Job) -> list[str]:
    """Return the fields of `choices` that are not visible. A plugin's blinding hook overrides."""
    benchmark = job.benchmark
    if not benchmark.choices or job.plugin.implements("benchrun_blind"):
        return []
    shown_by_conditions = [
        field for condition in benchmark.conditions.values() for field in condition.show
    ]
    # If a condition reveals the options, they are hidden on purpose without it.
    declared_fields = [*benchmark.visible, *shown_by_conditions]
    hidden_fields: list[str] = []
    for field in benchmark.choices:
        if not any(is_within(field, other) or is_within(other, field) for other in declared_fields):
            hidden_fields.append(field)
    return hidden_fields


def get_hidden_options(job: Job, case: Case) -> list[Choice]:
    """Return all the options of `case` if any is not visible, or else `[]`.

    A column's name, such as `distractor1`, may reveal the answer, so it is kept as the option's
    key only if it is a declared label or a single character.
    """
    if not list_hidden_option_fields(job):
        return []
    benchmark = job.benchmark
    fields = benchmark.choices
    options = get_case_options(case.data, fields)
    gold_fields = [answer.gold for answer in benchmark.answers if answer.gold]
    contains_gold = len(fields) == 1 and any(is_within(gold, fields[0]) for gold in gold_fields)
    if contains_gold or any(isinstance(option.text, dict) for option in options):
        raise UsageError(
            f"cannot show the options of case {case.id}, because {listing(fields)} may also hold "
            "the answer; set `choices` to the field that has only their texts, as in options.text"
        )
    labels = {as_text(label) for labels in benchmark.labels.values() for label in labels}
    if all(option.key in labels or len(option.key or "") == 1 for option in options):
        return options
    return [option._replace(key=None) for option in options]
