"""Hashes the visible fields that predictions repeat, so that their text is not kept in memory."""

from array import array
from collections.abc import Iterable
from typing import Any

from benchrun.benchmarks.gold import list_visible_fields
from benchrun.datatypes.benchmark import FILE, REPEAT, REPLY, ROW, Benchmark
from benchrun.datatypes.columns import get_field_values
from benchrun.datatypes.records import Batch
from benchrun.datatypes.values import is_within
from benchrun.scoring.join_rules import JoinRules

ABSENT = 0
"""The hash that represents a field without a value."""


def hash_values(values: Iterable[Any]) -> list[int]:
    """Return a hash of each value that is valid within this process, or `ABSENT` for `None`."""
    return [
        ABSENT if value is None else hash(value if type(value) is str else repr(value))
        for value in values
    ]


def list_input_fields(benchmark: Benchmark) -> list[str]:
    """Return the visible fields that are a case's content, and do not merely identify it."""
    id_fields = {*benchmark.id_fields, *benchmark.prediction_id_fields, benchmark.pair, ROW, FILE}
    id_fields |= {*benchmark.other_ids, *benchmark.incidental}
    visible_fields = dict.fromkeys(list_visible_fields(benchmark))
    return [field for field in visible_fields if field not in id_fields]


def list_scored_fields(benchmark: Benchmark, rules: JoinRules) -> list[str]:
    """Return the fields of a prediction that scoring reads, other than its id."""
    fields: list[str] = []
    for answer in benchmark.answers:
        fields += [answer.field, *answer.aliases]
    fields += [rule.source for rule in benchmark.extract_prediction]
    return [*fields, REPLY, rules.repeat_field or benchmark.repeat or REPEAT]


class InputColumns:
    """Collects the hashes one batch at a time.

    Attributes:
        hashes: For each visible field that any prediction has, the hash of each row's value.
        field_names: The top-level fields of all predictions.
    """

    def __init__(self, benchmark: Benchmark, rules: JoinRules) -> None:
        scored_fields = list_scored_fields(benchmark, rules)
        self._fields: list[str] = []
        for field in list_input_fields(benchmark):
            if not any(is_within(field, name) or is_within(name, field) for name in scored_fields):
                self._fields.append(field)
        self.hashes: dict[str, array[int]] = {}
        self.field_names: set[str] = set()

    def add(self, batch: Batch, start: int) -> None:
        """Add `batch`, whose first row has the index `start`."""
        self.field_names.update(*batch.rows)
        for field in self._fields:
            if field in self.field_names or field.partition(".")[0] in self.field_names:
                if field not in self.hashes:
                    self.hashes[field] = array("q", [ABSENT]) * start
                self.hashes[field].fromlist(hash_values(get_field_values(batch.rows, field)))
