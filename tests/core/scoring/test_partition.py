"""Tests of `benchrun.partition`, which assigns groups to splits in given ratios."""

from collections import Counter
from itertools import product

from hypothesis import given
from hypothesis import strategies as st

import benchrun

RATIOS = {"train": 8, "validation": 1, "test": 1}


def sum_split_sizes(sizes, splits):
    counts = Counter()
    for group, size in sizes.items():
        counts[splits[group]] += size
    return [counts[name] for name in RATIOS]


def test_equal_groups_meet_ratios_and_depend_only_on_seed():
    sizes = {f"g{index}": 2 for index in range(50)}
    first, second = (benchrun.partition(sizes, RATIOS, seed) for seed in (0, 1))
    assert sum_split_sizes(sizes, first) == sum_split_sizes(sizes, second) == [80, 10, 10]
    assert first != second
    assert first == benchrun.partition(dict(reversed(sizes.items())), RATIOS, 0)


@given(st.lists(st.integers(1, 40), min_size=3, max_size=7), st.integers(0, 9))
def test_partition_is_as_close_as_exhaustive_search(group_sizes, seed):
    sizes = {f"g{index}": size for index, size in enumerate(group_sizes)}
    target_sizes = [sum(group_sizes) * ratio / 10 for ratio in RATIOS.values()]

    def compute_distance(splits):
        return sum(
            (actual - target) ** 2
            for actual, target in zip(sum_split_sizes(sizes, splits), target_sizes, strict=True)
        )

    assignments = (
        assignment for assignment in product(RATIOS, repeat=len(sizes)) if len(set(assignment)) == 3
    )
    min_distance = min(
        compute_distance(dict(zip(sizes, assignment, strict=True))) for assignment in assignments
    )
    partition = benchrun.partition(sizes, RATIOS, seed)
    assert set(partition.values()) == set(RATIOS)
    assert compute_distance(partition) <= min_distance + 1e-6
