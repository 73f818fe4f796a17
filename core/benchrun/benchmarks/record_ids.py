"""Adds a case's ids to the records that are made from it: views and predictions."""

from typing import Any

from benchrun.datatypes.benchmark import REPLY, ROW, Benchmark
from benchrun.datatypes.fields import omit_fields
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import Data, assign_field, has_field, lookup
from benchrun.validation.predictions import EXTRACTED


def build_prediction(benchmark: Benchmark, answers: Data, case: Case, row_number: int) -> Data:
    """Return a prediction with `answers` for `case`. `row_number` is its 1-based row in gold."""
    is_matched_by_row = benchmark.prediction_id == ROW and benchmark.id != ROW
    ids: Data
    if is_matched_by_row:
        ids = {ROW: row_number}
    elif benchmark.composite_id and not benchmark.composite_prediction_id:
        ids = {benchmark.prediction_id: case.id}
    else:
        values = [get_typed_id(case, field) for field in benchmark.id_fields]
        ids = dict(zip(benchmark.prediction_id_fields, values, strict=True))
    if benchmark.repeat and not has_field(answers, benchmark.repeat):
        ids[benchmark.repeat] = 1

    rules = benchmark.extract_prediction
    if any(lookup(answers, rule.field) is not None for rule in rules):
        answers = answers | {EXTRACTED: True}
    elif rules and REPLY not in answers:  # a blank template has the fields that the rules read
        answers = omit_fields(answers, [rule.field for rule in rules])
        for rule in rules:
            assign_field(answers, rule.source, None)
    return prepend_ids(answers, ids)


def get_typed_id(case: Case, field: str) -> Any:
    """Return the id of `case` with the type that it has in gold."""
    if field == ROW:
        return int(case.id)
    value = lookup(case.data, field)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def prepend_ids(data: Data, ids: Data) -> Data:
    """Return a copy of `data` that has `ids` as its first fields."""
    record: Data = {}
    for field in ids:
        assign_field(record, field, None)
    record |= data
    for field, value in ids.items():
        assign_field(record, field, value)
    return record
