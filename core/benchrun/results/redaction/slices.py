"""Find the slices of a private report whose scores can be combined to isolate a few cases.

Each score is a sum over some cases, so a reader can form any linear combination of the scores.
Such a combination depends only on a set of cases exactly if, after regression on the slices, the
residuals of those cases are linearly dependent. Cases with equal slice values form one cell.
"""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from benchrun.datatypes.columns import Codes
from benchrun.validation.grouping import Slice

Matrix = NDArray[np.float64]
Value = tuple[str, str]
"""The name of a slice, and one of its values."""

MAX_OVERLAPPING_VALUES = 300
"""The maximum number of values shown for overlapping slices, since the test takes cubic time."""
_TOLERANCE = 1e-9


def select_safe_values(
    sizes: Mapping[Value, int], slices: Mapping[str, Slice], cohort: Codes, min_cases: int
) -> Collection[Value]:
    """Return the keys of `sizes` from which no score of under `min_cases` cases can be derived."""
    names = list(dict.fromkeys(name for name, _ in sizes))
    if len(names) < 2 and all(
        len(case_values) == 1 for name in names for case_values in slices[name].values
    ):
        return sizes  # no two of them share a case
    # The largest come first, and are the last to be dropped.
    values = sorted(sizes, key=lambda value: -sizes[value])[:MAX_OVERLAPPING_VALUES]
    members, counts = _build_membership_matrix(values, slices, cohort)
    members *= np.sqrt(counts)[:, None]
    kept = list(range(len(values) + 1))
    while True:
        weights = _find_isolating_weights(members[:, kept], counts, min_cases - 1)
        if weights is None:
            break
        del kept[_find_heaviest_column(weights)]
    return {values[column - 1] for column in kept[1:]}


def _find_heaviest_column(weights: Matrix) -> int:
    """Return the last column with the largest absolute weight, other than the total in column 0."""
    magnitudes = np.abs(weights).round(6)  # keeps floating-point error from breaking a tie
    return max(range(1, len(weights)), key=lambda column: (magnitudes[column], column))


def _find_isolating_weights(members: Matrix, counts: Codes, max_cases: int) -> Matrix | None:
    """Return the weights of a combination of columns that covers at most `max_cases` cases."""
    basis, scales, axes = np.linalg.svd(members, full_matrices=False)
    rank = int((scales > scales[0] * _TOLERANCE).sum())
    basis = basis[:, :rank]
    leverages = (basis**2).sum(axis=1)
    # Of the cells in such a combination, one has at least this leverage.
    candidates = (counts <= max_cases) & (leverages > 1 / max_cases - _TOLERANCE)
    for candidate in np.flatnonzero(candidates).tolist():
        if cells := _find_dependent_cells(candidate, basis, counts, max_cases):
            combination = np.linalg.svd(basis[cells], full_matrices=False)[2][0]
            weights: Matrix = (combination / scales[:rank]) @ axes[:rank]
            return weights
    return None


def _find_dependent_cells(first: int, basis: Matrix, counts: Codes, max_cases: int) -> list[int]:
    """Return a few cells with dependent residuals, or none, by greedy forward selection.

    This finds every set of one or two cells, and can miss an unusual larger set.
    """
    cells = [first]
    directions = np.zeros((0, len(counts)))
    variances = 1 - (basis**2).sum(axis=1)

    def compute_covariances(cell: int) -> Matrix:
        """Return each residual's covariance with that of `cell`, given the selected cells."""
        column: Matrix = -basis @ basis[cell] - directions[:, cell] @ directions
        column[cell] += 1
        return column

    while variances[first] > _TOLERANCE:
        fits = (counts <= max_cases - counts[cells].sum()) & (variances > _TOLERANCE)
        fits[cells] = False
        if not fits.any():
            return []
        explained = compute_covariances(first) ** 2 / np.maximum(variances, _TOLERANCE)
        best = int(np.where(fits, explained.round(9), -1).argmax())
        direction = compute_covariances(best) / np.sqrt(variances[best])
        directions = np.vstack([directions, direction])
        variances = variances - direction**2
        cells.append(best)
    return cells


def _build_membership_matrix(
    values: list[Value], slices: Mapping[str, Slice], cohort: Codes
) -> tuple[Matrix, Codes]:
    """Return whether each cell is in the total and in each value, and each cell's case count."""
    names = list(dict.fromkeys(name for name, _ in values))
    codes = np.column_stack([slices[name].codes[cohort] for name in names])
    distinct, counts = np.unique(codes, axis=0, return_counts=True)
    columns = [np.ones(len(distinct), bool)]
    for name, value in values:
        has_value = np.array([value in case_values for case_values in slices[name].values])
        columns.append(has_value[distinct[:, names.index(name)]])
    cells, cell_indexes = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
    return cells.astype(np.float64), np.bincount(cell_indexes.ravel(), counts).astype(np.intp)
