"""The functions of summed counts that define pooled metrics, such as macro-F1."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from math import fsum
from typing import Any

import numpy as np

from benchrun.stats.estimates import Values

Sums = Mapping[Any, float]
Pool = Callable[[Sums], float | None]
Noise = Callable[[Sums, Sums], float | None]


class WeightedPool:
    """A vectorized pool for metrics with many keys, such as one key per distinct number.

    `prepare` receives the keys once, and returns a function of the array of their totals.
    """

    def __init__(self, prepare: Callable[[list[Any]], Callable[[Values], float | None]]) -> None:
        self.prepare = prepare

    def __call__(self, sums: Sums) -> float | None:
        if not sums:
            return None
        function = self.prepare(list(sums))
        return function(np.array(list(sums.values())))


def sum_counts(counts: Iterable[Iterable[tuple[Any, float]]]) -> Sums:
    """Return the sum of each key's counts, omitting sums that are zero."""
    terms = defaultdict(list)
    for items in counts:
        for key, count in items:
            terms[key].append(count)

    sums: dict[Any, float] = {}
    for key, key_terms in terms.items():
        total = fsum(key_terms)
        if total:
            sums[key] = total
    return sums


def compute_pooled_value(sums: Sums, pool: Pool) -> float | None:
    """Apply `pool` to `sums` in sorted key order, so that rounding is deterministic."""
    return pool({key: sums[key] for key in sorted(sums, key=format_key)})


def format_key(key: Any) -> str:
    """Return a `repr` of `key` that is the same in every process, even for a frozenset."""
    if isinstance(key, frozenset):
        return repr(sorted(map(format_key, key)))
    if isinstance(key, tuple):
        return repr([format_key(item) for item in key])
    return repr(key)
