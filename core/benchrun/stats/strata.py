"""The mean of several strata's means, each with equal weight. The strata are fixed, not sampled."""

from math import fsum, sqrt

import numpy as np

from benchrun.datatypes.columns import Codes, renumber_codes
from benchrun.datatypes.results import Estimate, Influence
from benchrun.stats.estimates import (
    Values,
    average_by_group,
    build_estimate,
    compute_mean,
    sum_by_group,
)
from benchrun.stats.intervals import Leverage, Range, Support, compute_satterthwaite_df
from benchrun.stats.sizes import count_effective_groups


class Stratified:
    """Each array has an entry for each case in each of its strata. No value is NaN."""

    def __init__(self, strata: Codes, groups: Codes, values: Values, case_count: int) -> None:
        distinct, self._strata = renumber_codes(strata)
        self._stratum_count = len(distinct)
        self._groups = groups
        self._values = values
        self._case_count = case_count
        self._means = average_by_group(self._strata, values, self._stratum_count)
        self._weights = 1 / (self._stratum_count * np.bincount(self._strata)[self._strata])
        self.value = compute_mean(self._means)

    def estimate(self, bounds: Range) -> Estimate:
        distinct, groups = renumber_codes(self._groups)
        group_count = len(distinct)
        if self.value is None or group_count < 2:
            return build_estimate(self.value, None, self._case_count, group_count, bounds)

        variances = (sum_by_group(groups, self._compute_effects(), group_count) ** 2).tolist()
        # Small strata carry much of the weight, so the interval uses Kish's effective number.
        weights = sum_by_group(groups, self._weights, group_count)
        effective_group_count = count_effective_groups(weights)

        finite_bounds = [bound for bound in bounds if bound is not None]
        mean = self.value
        nearest_bound = min(finite_bounds, key=lambda bound: abs(bound - mean), default=np.nan)
        is_at_end = np.bincount(groups, self._values != nearest_bound) == 0
        share_at_end = fsum(weights[is_at_end].data)

        stderr = sqrt(fsum(variances))
        degrees_of_freedom = min(self._compute_degrees_of_freedom(), effective_group_count - 1)
        max_weight = float(weights.max())
        leverage = self._compute_leverage()
        support = Support(
            effective_group_count,
            share_at_end,
            max_weight,
            Leverage(leverage, leverage),
            degrees_of_freedom,
            max_effect=sqrt(max(variances)),
        )
        return build_estimate(mean, stderr, self._case_count, group_count, bounds, support)

    def compute_influence(self, block_count: int) -> Influence | None:
        """Return the influence of each block. Group `g` is in block `g % block_count`."""
        if self.value is None:
            return None
        block_indexes = self._groups % block_count
        units = np.bincount(block_indexes, minlength=block_count)
        nonempty_count = np.count_nonzero(units)
        # A paired test corrects for few blocks, and the effects are corrected already.
        correction = sqrt((nonempty_count - 1) / nonempty_count)
        effects = sum_by_group(block_indexes, self._compute_effects(), block_count) * correction
        parts = sum_by_group(block_indexes, self._weights * self._values, block_count)
        return Influence(
            effects=effects.tolist(),
            units=units.tolist(),
            parts=parts.tolist(),
            leverage=self._compute_leverage(),
        )

    def _compute_leverage(self) -> float:
        """Return the weight of a case in the smallest stratum."""
        return float(self._weights.max())

    def _compute_degrees_of_freedom(self) -> int:
        """Return Satterthwaite's degrees of freedom. The groups of a stratum share its variance."""
        cells, cell_indexes = np.unique(
            self._groups * self._stratum_count + self._strata, return_inverse=True
        )
        strata = cells % self._stratum_count
        squares = sum_by_group(cell_indexes, self._compute_effects(), len(cells)) ** 2
        variances = sum_by_group(strata, squares, self._stratum_count)
        stratum_dfs = np.maximum(np.bincount(strata) - 1, 1)
        shared = np.repeat(variances / stratum_dfs, stratum_dfs)
        # `stratum_dfs` already subtracts 1 for each mean, so pad to avoid subtracting it again.
        return compute_satterthwaite_df([*shared.tolist(), 0])

    def _compute_effects(self) -> Values:
        """Return each entry's weighted, jackknife-corrected deviation from its stratum's mean.

        A stratum with one group has no within-stratum variance, so the overall mean is used.
        """
        cells, cell_indexes, cell_sizes = np.unique(
            self._groups * self._stratum_count + self._strata,
            return_inverse=True,
            return_counts=True,
        )
        groups = np.bincount(cells % self._stratum_count)[self._strata]
        total = np.bincount(self._strata)[self._strata]
        other_counts = np.maximum(total - cell_sizes[cell_indexes], 1)
        overall_mean = self.value if self.value else 0
        means = np.where(groups > 1, self._means[self._strata], overall_mean)
        corrections = np.where(groups > 1, np.sqrt((groups - 1) / groups) * total / other_counts, 1)
        effects: Values = self._weights * (self._values - means) * corrections
        return effects
