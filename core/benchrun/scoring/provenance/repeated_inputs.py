"""Rejects predictions that repeat a visible field with another value than gold's."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from benchrun.benchmarks.job import Job
from benchrun.datatypes.columns import MISSING_INDEX, find_rows, get_field_values
from benchrun.datatypes.findings import DataError, Finding
from benchrun.datatypes.records import Batch, Case, make_source_finding
from benchrun.datatypes.values import as_text, counted, listing, lookup, show
from benchrun.readers.sources import sha256
from benchrun.scoring.input_columns import ABSENT, hash_values
from benchrun.scoring.join import Join
from benchrun.scoring.predictions import Predictions
from benchrun.validation.gold import Gold
from benchrun.validation.input_values import Relation, compare_inputs

_COMPLETION_FIELD = "text"
"""Completion APIs return the model's reply under this name."""
_RELATIONS_BY_CLOSENESS = ("differs", "prefix", "wraps")


class _Difference(NamedTuple):
    row: int
    relation: Relation
    value: Any


def make_changed_inputs_error(
    gold: Gold, predictions: Predictions, join: Join, field: str, rows: list[int], hint: str = ""
) -> DataError:
    """Return the error for the prediction `rows` whose `field` differs. It quotes no input."""
    case_ids = list(dict.fromkeys(gold.ids[join.case_rows[row]] for row in sorted(rows)))
    message = (
        f"the input {show(field)} differs from that in {gold.source.name} in "
        f"{counted(len(case_ids), 'case')} ({listing(case_ids, 3)}); pass the gold that these "
        f"predictions answer{hint}"
    )
    finding = Finding(check="predictions.changed", severity="error", message=message)
    located = predictions.locations.locate(min(rows), finding, case_ids[0])
    return DataError(f"cannot use {predictions.source.name}", [located])


def check_repeated_inputs(
    job: Job, gold: Gold, predictions: Predictions, join: Join, batches: Iterator[Batch]
) -> Iterator[Finding]:
    """Raise `DataError` if a prediction's copy of a visible field differs from its case's.

    `batches` reads the predictions again. It is consumed only if some hashes differ.
    """
    if not predictions.input_hashes or sha256(predictions.source) == sha256(gold.source):
        return

    is_assigned = np.zeros(len(join.case_rows), dtype=bool)
    is_assigned[join.rows[join.rows != MISSING_INDEX]] = True
    gold_hashes = _hash_gold_fields(gold, list(predictions.input_hashes))

    suspect_rows = {}
    row_counts = {}
    for field, column in predictions.input_hashes.items():
        hashes = np.array(column)
        expected = np.array(gold_hashes[field])[join.case_rows]
        is_compared = is_assigned & (hashes != ABSENT) & (expected != ABSENT)
        row_counts[field] = int(is_compared.sum())
        if rows := find_rows(is_compared & (hashes != expected)):
            suspect_rows[field] = set(rows)
    if not suspect_rows:
        return

    for field, differences in _compare_rows(job, gold, join, suspect_rows, batches).items():
        rows = _select_changed_rows(differences, row_counts[field])
        if join.by_position and field == _COMPLETION_FIELD and len(rows) == row_counts[field]:
            message = (
                f"{show(field)} never equals gold's, so it is assumed to hold replies; if it holds "
                "inputs, these predictions answer other gold"
            )
            yield make_source_finding(predictions.source, "changed", "warning", message)
        elif rows:
            hint = ", or rename the field if it is not the input"
            raise make_changed_inputs_error(gold, predictions, join, field, rows, hint)


def _hash_gold_fields(gold: Gold, fields: list[str]) -> dict[str, list[int]]:
    hashes: dict[str, list[int]] = {field: [] for field in fields}
    for batch in gold.load():
        if isinstance(batch, Batch):
            for field in fields:
                hashes[field] += hash_values(get_field_values(batch.rows, field))
    return hashes


def _compare_rows(
    job: Job, gold: Gold, join: Join, rows_by_field: dict[str, set[int]], batches: Iterator[Batch]
) -> dict[str, list[_Difference]]:
    """Return, for each field, those of its rows that are not equal to gold's when normalized."""
    case_rows: set[int] = set()
    for rows in rows_by_field.values():
        case_rows.update(int(join.case_rows[row]) for row in rows)

    originals: dict[int, dict[str, list[Any]]] = {}
    for case in gold.read_cases(case_rows):
        forms_by_field = {field: _list_forms(job, case, field) for field in rows_by_field}
        originals[gold.row_by_id[case.id]] = forms_by_field

    differences: dict[str, list[_Difference]] = {field: [] for field in rows_by_field}
    for row, data in enumerate(data for batch in batches for data in batch.rows):
        for field, rows in rows_by_field.items():
            if row not in rows:
                continue
            value = lookup(data, field)
            forms = originals[int(join.case_rows[row])][field]
            relations = {compare_inputs(value, form) for form in forms}
            if "equal" not in relations:
                closest: Relation = max(relations, key=_RELATIONS_BY_CLOSENESS.index)
                differences[field].append(_Difference(row, closest, value))
    return differences


def _list_forms(job: Job, case: Case, field: str) -> list[Any]:
    """Return a field as gold's file has it, and as `extract` or `benchrun_blind` rewrites it."""
    has_hook = job.plugin.implements("benchrun_blind")
    view = job.plugin.blind_case(case, job.context) if has_hook else case.data
    original = lookup(case.original, field)
    visible = lookup(view, field)
    return [original] if visible in (None, original) else [original, visible]


def _select_changed_rows(differences: list[_Difference], row_count: int) -> list[int]:
    """Return the rows whose difference is not one that a program makes throughout a file.

    A prompt template wraps most inputs, and truncation cuts several to the same length.
    """
    wrapped_count = sum(difference.relation == "wraps" for difference in differences)
    prefix_lengths = Counter(
        len(as_text(value)) for _, relation, value in differences if relation == "prefix"
    )

    changed_rows = []
    for row, relation, value in differences:
        text = as_text(value)
        is_template = relation == "wraps" and 2 * wrapped_count > row_count
        is_truncated = relation == "prefix" and (
            prefix_lengths[len(text)] > 1 or text.endswith(("...", "…"))
        )
        if not (is_template or is_truncated):
            changed_rows.append(row)
    return changed_rows
