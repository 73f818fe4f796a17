"""Hashes each case's content, so that `compare` recognizes the same gold in another format."""

from collections.abc import Callable
from typing import Any

from benchrun.benchmarks.job import Job
from benchrun.datatypes.benchmark import FILE, LOCATIONS, ROW
from benchrun.datatypes.fields import freeze_key_order
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import as_text, hash_content, lookup, parse_json_or
from benchrun.readers.cells import parse_json_cell

_HASH_LENGTH = 16
_MAX_NUMBER_LENGTH = 25
"""A longer text that ends in `.0` is not a float that a table stored for an integer."""
_BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}


def create_case_hasher(job: Job) -> Callable[[Case], str]:
    """Return a function that hashes a case's visible fields and scored fields.

    Saved reports contain these hashes, so any change here stops them from matching new reports.
    """
    benchmark = job.benchmark
    shown_fields = list(benchmark.visible)
    for condition in benchmark.conditions.values():
        shown_fields.extend(condition.show)
    inputs = [field for field in shown_fields if field not in (ROW, FILE)]
    fields = [*inputs, *(answer.gold for answer in benchmark.answers if answer.gold)]

    # These hooks may read any field, so all fields are hashed if either is implemented.
    hook_names = ("benchrun_score", "benchrun_blind")
    hash_all_fields = any(job.plugin.implements(name) for name in hook_names)
    for metric in benchmark.graded_metrics:
        if metric.gold:
            fields.append(metric.gold)
        if metric.grading and metric.grading.templates:  # a template may read any field too
            hash_all_fields = True

    def hash_case(case: Case) -> str:
        data = freeze_key_order(case.data, benchmark.ordered)
        if hash_all_fields:
            content = {
                key: value for key, value in data.items() if key not in (ROW, FILE, LOCATIONS)
            }
        else:
            content = {field: lookup(data, field) for field in fields}

        # A row number changes when an earlier row is removed, so hash it only if the case has no
        # input that identifies it.
        has_input = any(lookup(data, field) is not None for field in inputs)
        identifier = None if benchmark.id == ROW and has_input else case.id
        group = case.group if benchmark.group and case.group != f"case {case.id}" else None
        return hash_content([identifier, group, case.pair, erase_types(content)])[:_HASH_LENGTH]

    return hash_case


def erase_types(value: Any) -> Any:
    """Return `value` without what CSV loses: types, and empty as distinct from absent."""
    if isinstance(value, str):
        value = _parse_cell(value)
    if isinstance(value, dict):
        members = {str(key): erase_types(item) for key, item in value.items()}
        return {key: item for key, item in members.items() if item not in ("", {})}
    if isinstance(value, list | tuple):
        return [erase_types(item) for item in value]
    return "" if value is None else as_text(value)


def _parse_cell(text: str) -> Any:
    if text.endswith(".0") and len(text) <= _MAX_NUMBER_LENGTH:
        return parse_json_or(text, text)
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    return parse_json_cell(text)
