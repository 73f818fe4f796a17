"""Corrections for unequal group sizes. Each has no effect if the sizes are equal.

A large group pulls the mean towards itself, so its residual understates its error. It also reduces
the effective number of groups.
"""

import numpy as np
from numpy.typing import NDArray

Sizes = NDArray[np.intp]


def compute_jackknife_factors(sizes: Sizes) -> NDArray[np.float64]:
    """Return the per-group residual factors that make the clustered error the jackknife error.

    At least two groups must be non-empty.
    """
    total = int(sizes.sum())
    group_count = int(np.count_nonzero(sizes))
    factors: NDArray[np.float64] = total * (group_count - 1) / (group_count * (total - sizes))
    return factors


def count_effective_groups(sizes: NDArray[np.intp] | NDArray[np.float64]) -> int:
    """Return Kish's effective count: the number of equal groups with the same variance."""
    weights = sizes / sizes.sum()
    return max(2, round(1 / float(np.square(weights).sum())))


def has_equal_groups(block_sizes: Sizes, group_count: int) -> bool:
    """Return whether `block_sizes` is consistent with `group_count` groups of equal size."""
    size, remainder = divmod(int(block_sizes.sum()), group_count)
    return size > 0 and not remainder and not (block_sizes % size).any()
