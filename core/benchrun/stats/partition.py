"""Assigns groups to splits without dividing any group."""

import hashlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from itertools import permutations

_TOLERANCE = 1e-9
"""An exchange must gain more than this, so that rounding errors cannot cause an endless loop."""
# Beyond either limit, a greedy assignment replaces the exhaustive search.
_MAX_SEARCH_GROUPS = 20
_MAX_ASSIGNMENTS = 20_000


def partition(
    sizes: Mapping[str, int], ratios: Mapping[str, float], seed: int = 0
) -> dict[str, str]:
    """Assign each group to a split, so that the split sizes approximate `ratios`.

    No split is left empty while there are enough groups.

    Args:
        sizes: The number of cases in each group. The result does not depend on their order.
        ratios: The share that each split should have.
        seed: Selects among the possible assignments.

    Returns:
        The split of each group.

    Example:
        >>> sorted(benchrun.partition({"a": 8, "b": 2}, {"train": 0.8, "test": 0.2}).items())
        [('a', 'train'), ('b', 'test')]
    """
    total = sum(sizes.values()) / sum(ratios.values())
    target_sizes = {name: ratio * total for name, ratio in ratios.items() if ratio > 0}

    def hash_group(group: str) -> bytes:
        return hashlib.sha256(f"{seed}\0{group}".encode("utf-8", "surrogatepass")).digest()

    # Use a seeded order, so that a group's size does not determine its split.
    order = sorted(sizes, key=hash_group)
    assignment = _search_assignments([sizes[group] for group in order], target_sizes)
    if assignment:
        return dict(zip(order, assignment, strict=True))
    return _assign_greedily(order, sizes, target_sizes)


def _assign_greedily(
    order: list[str], sizes: Mapping[str, int], target_sizes: Mapping[str, float]
) -> dict[str, str]:
    """Add each group to the split with the largest relative deficit, then exchange groups."""
    deficits = dict(target_sizes)
    groups_by_split: dict[str, dict[int, list[str]]] = {
        name: defaultdict(list) for name in deficits
    }
    for group in order:
        name = max(deficits, key=lambda name: deficits[name] / target_sizes[name])
        groups_by_split[name][sizes[group]].append(group)
        deficits[name] -= sizes[group]

    def move_group(source: str, target: str, size: int) -> None:
        groups_by_split[target][size].append(groups_by_split[source][size].pop())
        deficits[source] += size
        deficits[target] -= size

    while exchange := _find_best_exchange(groups_by_split, deficits):
        donor, recipient, sent_size, returned_size = exchange
        if sent_size:
            move_group(donor, recipient, sent_size)
        if returned_size:
            move_group(recipient, donor, returned_size)

    split_by_group: dict[str, str] = {}
    for name, groups_by_size in groups_by_split.items():
        for groups in groups_by_size.values():
            for group in groups:
                split_by_group[group] = name
    return split_by_group


def _search_assignments(
    sizes: list[int], target_sizes: Mapping[str, float]
) -> tuple[str, ...] | None:
    """Return the best assignment by exhaustive search, or `None` if there are too many."""
    assignments: dict[tuple[int, ...], tuple[str, ...]] = {(0,) * len(target_sizes): ()}
    for size in sizes:
        if len(assignments) > _MAX_ASSIGNMENTS or len(sizes) > _MAX_SEARCH_GROUPS:
            return None
        extended: dict[tuple[int, ...], tuple[str, ...]] = {}
        for totals, assignment in assignments.items():
            for index, name in enumerate(target_sizes):
                new_totals = list(totals)
                new_totals[index] += size
                extended[tuple(new_totals)] = (*assignment, name)
        assignments = extended

    def compute_distance(totals: tuple[int, ...]) -> tuple[int, float]:
        gaps = (
            actual - target for actual, target in zip(totals, target_sizes.values(), strict=True)
        )
        return totals.count(0), sum(gap * gap for gap in gaps)

    return assignments[min(assignments, key=compute_distance)]


def _find_best_exchange(
    groups_by_split: Mapping[str, Mapping[int, list[str]]], deficits: Mapping[str, float]
) -> tuple[str, str, int, int] | None:
    """Return the move or swap that most reduces the squared distance from the target sizes."""
    best: tuple[str, str, int, int] | None = None
    best_gain = _TOLERANCE
    for donor, recipient in permutations(groups_by_split, 2):
        gap = deficits[recipient] - deficits[donor]
        return_sizes = sorted(size for size, groups in groups_by_split[recipient].items() if groups)
        donor_group_count = sum(len(groups) for groups in groups_by_split[donor].values())
        if donor_group_count > 1:  # a one-way move leaves the donor non-empty
            return_sizes.insert(0, 0)
        for sent_size in sorted(size for size, groups in groups_by_split[donor].items() if groups):
            nearest = bisect_left(return_sizes, sent_size - gap / 2)
            for returned_size in return_sizes[max(nearest - 1, 0) : nearest + 1]:
                gain = (sent_size - returned_size) * (gap - sent_size + returned_size)
                if gain > best_gain:
                    best = (donor, recipient, sent_size, returned_size)
                    best_gain = gain
    return best
