"""Generates mutants: copies of a record with one small, seeded change."""

import copy
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, count, zip_longest
from random import Random
from typing import Any, NamedTuple

from benchrun.auditing.fields import FieldSurvey, Occurrence
from benchrun.auditing.harness import Harness
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import Data, is_number, make_hashable, show
from benchrun.results.audit import MutationKind

PREDICTION = "$prediction"
"""The field of a mutant's `data` that holds a mutated prediction."""

_OVERSAMPLING_FACTOR = 20
"""The number of values sampled per mutant, because a damage does not apply to every value."""
_UNKNOWN_NUMBER_OFFSET = 97
"""An arbitrary number, large enough that a value or an id made from it is probably unused."""

_Mutation = tuple[Any, str] | None
"""The mutated parent of a value and a description, or `None` if the mutation does not apply."""


class Mutant(NamedTuple):
    field: str
    damage: MutationKind
    record_index: int
    """The index of the mutated record."""
    data: Data
    change: str
    """A description of the mutation."""


class Mutator:
    """Has one `_mutate_*` method per `Damage`, which changes a shallow copy of a value's parent.

    Their argument `field_values` holds the distinct values of the same field in all records.
    """

    def __init__(self, records: Sequence[Data], harness: Harness, seed: int) -> None:
        self.fields = FieldSurvey(records, harness.labels)
        self._records: Sequence[Any] = records
        self._labels = harness.labels
        self._may_quote = harness.may_quote
        self._seed = seed

    def generate_mutants(
        self, field_names: list[str], damages: Collection[MutationKind], max_count: int
    ) -> Iterator[Mutant]:
        """Yield up to `max_count` mutants per field and damage, interleaved in case of timeout."""
        series: list[Iterator[Mutant]] = []
        for name in field_names:
            for damage in damages:
                series.append(self._generate_series(name, damage, max_count))

        # `zip_longest` pads the shorter series with `None`.
        interleaved = chain.from_iterable(zip_longest(*series))
        return (mutant for mutant in interleaved if mutant is not None)

    def _generate_series(
        self, field: str, damage: MutationKind, max_count: int
    ) -> Iterator[Mutant]:
        # Each series has a separate generator, so it is independent of the other series.
        random = Random(f"{self._seed} {field} {damage}")
        occurrences = self.fields.occurrences[field]
        distinct_values = {
            make_hashable(occurrence.value): occurrence.value for occurrence in occurrences
        }
        field_values = list(distinct_values.values())
        mutate = getattr(self, f"_mutate_{damage}")

        sample_size = min(len(occurrences), _OVERSAMPLING_FACTOR * max_count)
        for occurrence in random.sample(occurrences, sample_size):
            record = self._records[occurrence.record_index]
            path = occurrence.path[:-1]
            parent = record
            for key in path:
                parent = parent[key]
            if not max_count:
                continue
            mutation = mutate(occurrence, copy.copy(parent), field_values, random)
            if not mutation:
                continue

            max_count -= 1
            mutated_parent, description = mutation
            if not self._may_quote:
                description = "a restricted value changed"
            mutated_record = _copy_with_replacement(record, path, mutated_parent)
            yield Mutant(field, damage, occurrence.record_index, mutated_record, description)

    def _mutate_dangling(
        self, occurrence: Occurrence, parent: Any, field_values: list[Any], random: Random
    ) -> _Mutation:
        """Replace the value, or the id that is its key, with one that occurs in no record."""
        key = occurrence.path[-1]
        value = occurrence.value
        if occurrence.role == "entry" and (isinstance(value, dict | list) or random.random() < 0.5):
            unknown = self._make_unknown_text(str(key))
            renamed = {unknown if name == key else name: item for name, item in parent.items()}
            return renamed, f"the key {show(key)} made {show(unknown)}"
        if isinstance(value, str):
            return _set_value(parent, key, self._make_unknown_text(value))
        if type(value) is int:
            maximum = max(other for other in field_values if is_number(other))
            return _set_value(parent, key, maximum + _UNKNOWN_NUMBER_OFFSET)
        return None

    def _mutate_legal(
        self, occurrence: Occurrence, parent: Any, field_values: list[Any], random: Random
    ) -> _Mutation:
        """Swap the value for another that the field could hold."""
        if isinstance(occurrence.value, dict | list | None):
            return None

        if isinstance(occurrence.value, bool):
            substitutes = [not occurrence.value]
        else:
            substitutes = self._find_substitutes(occurrence, parent, field_values)
        if not substitutes:
            return None
        return _set_value(parent, occurrence.path[-1], random.choice(substitutes))

    def _mutate_dropped(
        self, occurrence: Occurrence, parent: Any, field_values: list[Any], random: Random
    ) -> _Mutation:
        if occurrence.role == "field" and occurrence.value in ([], {}, ""):
            return None  # an empty field and an absent one may be equivalent
        del parent[occurrence.path[-1]]
        return parent, f"{show(occurrence.value)} dropped"

    def _mutate_added(
        self, occurrence: Occurrence, parent: Any, field_values: list[Any], random: Random
    ) -> _Mutation:
        """Append a plausible item to a list of strings."""
        if occurrence.role != "item" or not isinstance(occurrence.value, str):
            return None

        substitutes = self._find_substitutes(occurrence, parent, field_values)
        unused = [other for other in substitutes if other not in parent]
        if not unused:
            return None
        extra = random.choice(unused)
        return [*parent, extra], f"{show(extra)} added"

    def _find_substitutes(
        self, occurrence: Occurrence, parent: Any, field_values: list[Any]
    ) -> list[Any]:
        """Return plausible substitutes: an id's siblings, or else the field's other values."""
        value = occurrence.value
        pool = self.fields.get_sibling_ids(occurrence.record_index, value)
        if not pool:
            labels = list(self._labels) if value in self._labels else []
            pool = field_values + labels
        substitutes = [other for other in pool if other != value and _have_same_type(other, value)]

        # A duplicate list item would be a second kind of error, so avoid it if possible.
        if occurrence.role == "item":
            unused = [other for other in substitutes if other not in parent]
            if unused:
                return unused
        return substitutes

    def _make_unknown_text(self, text: str) -> str:
        """Return a string that is in no record but resembles `text`, to pass id patterns."""
        match = re.fullmatch(r"(?s)(.*)[0-9](.*)", text)  # around the last digit
        if match:
            prefix, suffix = match.groups()
            numbers = chain(range(9, 0, -1), count(_UNKNOWN_NUMBER_OFFSET))
            candidates = (f"{prefix}{number}{suffix}" for number in numbers)
        else:
            candidates = (text + "x" * length for length in count(1))

        candidate = next(candidates)
        while any(candidate in texts for texts in self.fields.texts):
            candidate = next(candidates)
        return candidate


def generate_prediction_mutants(
    harness: Harness,
    cases: Sequence[Case],
    damages: Collection[MutationKind],
    max_count: int,
    seed: int,
) -> Iterator[Mutant]:
    """Mutate the oracle's predictions, up to `max_count` times for each field and damage."""
    # A prediction refers to the ids in its case, so the two are surveyed as one record.
    records = [case.data | {PREDICTION: harness.get_oracle_answers(case)} for case in cases]
    mutator = Mutator(records, harness, seed)
    answer_fields = {f"{PREDICTION}.{answer.field}" for answer in harness.job.benchmark.answers}
    # Free text, such as a rationale, is not expected to affect the score unless it is an answer.
    exempt = mutator.fields.free_text - answer_fields
    fields = [name for name in mutator.fields.occurrences if name.startswith(f"{PREDICTION}.")]
    return mutator.generate_mutants(
        [name for name in fields if name not in exempt], damages, max_count
    )


def _have_same_type(first: Any, second: Any) -> bool:
    return type(first) is type(second) or (is_number(first) and is_number(second))


def _set_value(parent: Any, key: str | int, value: Any) -> _Mutation:
    change = f"{show(parent[key])} made {show(value)}"
    parent[key] = value
    return parent, change


def _copy_with_replacement(value: Any, path: Sequence[str | int], new: Any) -> Any:
    """Return `value` with `new` at `path`. Only the containers along the path are copied."""
    if not path:
        return new
    changed = copy.copy(value)
    changed[path[0]] = _copy_with_replacement(value[path[0]], path[1:], new)
    return changed
