"""Generates seeded predictions that are right, wrong and partly right, to probe a scorer."""

from collections import defaultdict
from random import Random
from typing import Any

from benchrun.datatypes.values import Data

_MUTATION_RATES = (0.1, 0.25, 0.5, 1.0, 1.0)
"""For each mutated prediction, the probability that a value is changed."""
_RELATIVE_ERRORS = (-0.4, -0.15, -0.04, -0.005, 0.0005, 0.02, 0.08, 0.3)
"""The changes to a float. They vary in size, so that a change of tolerance changes a score."""
PROBE_COUNT = 3 + len(_MUTATION_RATES)
"""The oracle, a missing prediction, the oracle of another case, and the mutations."""


def generate_probe_predictions(oracle: Data, other_oracle: Data, seed: str) -> list[Data | None]:
    """Return `PROBE_COUNT` predictions for one case. `None` is a missing prediction.

    `oracle` has the reference answers of the case, and `other_oracle` those of another case.
    """
    mutator = _Mutator(seed, [oracle, other_oracle])
    mutations = [mutator.mutate_value(oracle, "", rate) for rate in _MUTATION_RATES]
    return [oracle, None, other_oracle, *mutations]


class _Mutator:
    """Changes values but not their types, so that most results pass the prediction schema.

    It calls only `Random.random`, whose sequence is the same in every version of Python.
    """

    def __init__(self, seed: str, examples: list[Data]) -> None:
        self._random = Random(seed).random
        self._strings_by_field: dict[str, set[str]] = defaultdict(set)
        self._collect_strings(examples, "")

    def mutate_value(self, value: Any, field: str, rate: float) -> Any:
        """Return a copy of `value` in which each part is changed with the probability `rate`."""
        if isinstance(value, dict):
            return {key: self.mutate_value(value[key], key, rate) for key in sorted(value)}
        if isinstance(value, list):
            kept_items = [item for item in value if self._random() >= rate / 3]
            return [self.mutate_value(item, field, rate / 2) for item in kept_items]
        if value is None or self._random() >= rate:
            return value
        if isinstance(value, bool):
            return not value
        if isinstance(value, int):
            return value + self._choose_item([-2, -1, 1, 2, value // 10, value // 3])
        if isinstance(value, float):
            return value + (value or 1) * self._choose_item(list(_RELATIVE_ERRORS))
        if isinstance(value, str):
            alternatives = sorted(self._strings_by_field[field] - {value})
            if alternatives and self._random() < 2 / 3:
                return self._choose_item(alternatives)
            return self._choose_item([value.swapcase(), value[: len(value) // 2], f" {value}."])
        return value

    def _choose_item(self, items: list[Any]) -> Any:
        return items[int(self._random() * len(items))]

    def _collect_strings(self, value: Any, field: str) -> None:
        if isinstance(value, dict):
            for key, item in value.items():
                self._collect_strings(item, key)
        elif isinstance(value, list):
            for item in value:
                self._collect_strings(item, field)
        elif isinstance(value, str):
            self._strings_by_field[field].add(value)
