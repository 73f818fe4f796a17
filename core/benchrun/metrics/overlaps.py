"""Metrics that give partial credit for a set, a mapping or a sequence."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from benchrun.datatypes.values import make_hashable, to_python_value
from benchrun.hooks.markers import hookimpl
from benchrun.metrics.registry import MetricType

_MAX_PAIRS_WITHOUT_RAPIDFUZZ = 100
"""Importing rapidfuzz takes longer than comparing thousands of sequences this short."""


@hookimpl
def benchrun_metric_types() -> list[MetricType]:
    return [
        MetricType(name="set_f1", takes="list", score=set_f1),
        MetricType(name="mapping_accuracy", takes="mapping", score=mapping_accuracy),
        MetricType(name="sequence_similarity", takes="list", score=sequence_similarity),
    ]


def set_f1(gold: Collection[Any], predicted: Any) -> float:
    """Return the F1 of two sets. Order and duplicates are ignored.

    Args:
        gold: The correct items.
        predicted: The predicted items. Anything but a list, a tuple or a set scores 0.

    Returns:
        A value from 0 to 1. Two empty sets score 1.

    Example:
        >>> benchrun.set_f1(["ecg", "troponin"], ["troponin", "ct"])
        0.5
    """
    if not isinstance(to_python_value(predicted), list | tuple | set | frozenset):
        return 0.0
    expected = set(map(make_hashable, gold))
    actual = set(map(make_hashable, predicted))
    return _compute_dice(len(expected & actual), len(expected) + len(actual))


def mapping_accuracy(gold: Mapping[str, Any], predicted: Any) -> float:
    """Return the share of gold's keys that have the correct value. Other keys are ignored.

    Args:
        gold: The correct value of each key.
        predicted: The predicted values. Anything but a mapping scores 0.

    Returns:
        A value from 0 to 1. If gold has no keys, any mapping scores 1.

    Example:
        >>> benchrun.mapping_accuracy({"bp": "low", "hr": "high"}, {"bp": "low"})
        0.5
    """
    if not isinstance(predicted, Mapping):
        return 0.0
    keys = [key for key in gold if gold[key] is not None]
    matches = [make_hashable(predicted.get(key)) == make_hashable(gold[key]) for key in keys]
    return sum(matches) / len(matches) if matches else 1.0


def sequence_similarity(gold: Sequence[Any], predicted: Any) -> float:
    """Return twice the length of the longest common subsequence, divided by the total length.

    Args:
        gold: The correct items, in order.
        predicted: The predicted items. Anything but a list or a tuple scores 0.

    Returns:
        A value from 0 to 1. Two empty sequences score 1.

    Example:
        >>> benchrun.sequence_similarity(["a", "b", "c", "d"], ["b", "a", "c", "d"])
        0.75
    """
    if not isinstance(to_python_value(predicted), list | tuple):
        return 0.0
    return _compute_dice(_compute_lcs_length(gold, predicted), len(gold) + len(predicted))


def _compute_dice(shared: int, total: int) -> float:
    return 2 * shared / total if total else 1.0


def _list_matching_indexes(first: Sequence[int], second: Sequence[int]) -> list[int]:
    """Replace each item of `second` with all its indexes in `first`, in descending order.

    An increasing subsequence of the result then uses at most one index for each item.
    """
    descending_indexes = range(len(first) - 1, -1, -1)
    matching_indexes = []
    for item in second:
        for index in descending_indexes:
            if first[index] == item:
                matching_indexes.append(index)
    return matching_indexes


def _compute_lcs_length(first: Sequence[Any], second: Sequence[Any]) -> int:
    """Return the length of the longest common subsequence."""
    # rapidfuzz compares other objects by their hashes, which can collide, so items are numbered.
    first_keys = [make_hashable(item) for item in first]
    index_by_item = {key: index for index, key in enumerate(first_keys)}
    second_indexes = [
        index_by_item[key] for key in map(make_hashable, second) if key in index_by_item
    ]
    if len(index_by_item) < len(first):
        first_indexes = [index_by_item[key] for key in first_keys]
        if len(first) * len(second_indexes) > _MAX_PAIRS_WITHOUT_RAPIDFUZZ:
            from rapidfuzz.distance import LCSseq

            return LCSseq.similarity(first_indexes, second_indexes)
        second_indexes = _list_matching_indexes(first_indexes, second_indexes)
    # Find the longest increasing subsequence of the indexes. Without duplicates, as in a ranking,
    # that is O(n log n), whereas the general algorithm is O(n^2).
    smallest_tails: list[int] = []
    for index in second_indexes:
        length = bisect_left(smallest_tails, index)
        smallest_tails[length : length + 1] = [index]
    return len(smallest_tails)
