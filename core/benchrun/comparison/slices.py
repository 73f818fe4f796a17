"""Computes the difference between two runs within each slice."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from benchrun.comparison.limits import has_same_coverage, has_same_repeats
from benchrun.comparison.magnitudes import reflect_influence, subtract_values
from benchrun.datatypes.columns import Codes, renumber_codes
from benchrun.datatypes.results import MetricResult
from benchrun.datatypes.values import make_natural_key
from benchrun.results.comparison import Pair, SliceDifference
from benchrun.results.report import Report, is_case_mean
from benchrun.stats.estimates import Values, compute_mean, compute_mean_influence, rank_names
from benchrun.stats.paired import PairedTest, adjust_holm, run_paired_test

Differences = dict[str, dict[str, SliceDifference]]
"""Keyed by slice name, then by slice value."""


class CaseColumns:
    """The cases of runs on one cohort, in the order of the first run."""

    def __init__(self, runs: Mapping[str, Report]) -> None:
        self._cases = next(iter(runs.values())).cases
        self._runs = runs
        self._values: dict[tuple[str, str], Values] = {}

    def get_values(self, run: str, metric: str) -> Values:
        if (run, metric) not in self._values:
            values_by_id = {case.id: case.metrics.get(metric) for case in self._runs[run].cases}
            self._values[run, metric] = np.array(
                [values_by_id[case.id] for case in self._cases], dtype=float
            )
        return self._values[run, metric]

    @cached_property
    def groups(self) -> Codes:
        return rank_names([case.group for case in self._cases])

    @cached_property
    def slices(self) -> dict[str, dict[str, Codes]]:
        """The row indexes of each value of each slice."""
        rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row, case in enumerate(self._cases):
            for name, values in case.slices.items():
                for value in values:
                    rows[name][value].append(row)
        return {
            name: {
                value: np.array(rows_by_value[value])
                for value in sorted(rows_by_value, key=make_natural_key)
            }
            for name, rows_by_value in rows.items()
        }


def compute_slice_differences(
    pair: Pair, runs: Mapping[str, Report], columns: CaseColumns
) -> Differences:
    """Return the per-slice differences of `pair`.

    Only per-case means are tested: a report saves no per-slice influence for other metrics.
    """
    a = runs[pair.a]
    b = runs[pair.b]
    if not has_same_repeats(a, b, pair.metric):
        return {}
    has_cases = all(report.cases for report in runs.values())
    can_test = has_cases and has_same_coverage(a, b, pair.metric) and is_case_mean(a, pair.metric)
    if not can_test or pair.difference is None:
        return _compute_untested_differences(a, b, pair.metric)

    values_a = columns.get_values(pair.a, pair.metric)
    values_b = columns.get_values(pair.b, pair.metric)
    metric = a.metrics[pair.metric]
    total_gap = np.nansum(values_a - values_b)
    is_decomposable = abs(total_gap) > 1e-9 and (np.isnan(values_a) == np.isnan(values_b)).all()
    is_decomposable &= metric.better != "zero"  # absolute values do not add up over slices
    results = {}
    for name, rows_by_value in columns.slices.items():
        for value, rows in rows_by_value.items():
            result = _test_slice(values_a[rows], values_b[rows], columns.groups[rows], metric)
            if is_decomposable:
                slice_gap = np.nansum(values_a[rows] - values_b[rows])
                result = replace(result, share=float(slice_gap / total_gap))
            results[name, value] = result

    differences: Differences = {name: {} for name in columns.slices}
    adjusted_p_values = adjust_holm([result.p_value for result in results.values()])
    for (name, value), p_adjusted in zip(results, adjusted_p_values, strict=True):
        differences[name][value] = replace(results[name, value], p_adjusted=p_adjusted)
    return differences


def _test_slice(
    values_a: Values, values_b: Values, groups: Codes, metric: MetricResult
) -> SliceDifference:
    """Return the difference between two runs' means over one slice, with its paired test."""
    distinct_groups, groups = renumber_codes(groups)
    mean_a = compute_mean(values_a)
    mean_b = compute_mean(values_b)
    difference = subtract_values(mean_a, mean_b, metric.better)
    influence_a = compute_mean_influence(groups, values_a, len(distinct_groups))
    influence_b = compute_mean_influence(groups, values_b, len(distinct_groups))
    influence_a = reflect_influence(influence_a, mean_a, metric.better)
    influence_b = reflect_influence(influence_b, mean_b, metric.better)
    test = PairedTest(0)
    if difference is not None and influence_a and influence_b:
        test = run_paired_test(difference, influence_a, influence_b, metric.range)
    return SliceDifference(
        n=len(values_a),
        a=mean_a,
        b=mean_b,
        difference=difference,
        ci95=test.ci95,
        p_value=test.p_value,
    )


def _compute_untested_differences(a: Report, b: Report, metric: str) -> Differences:
    differences: Differences = defaultdict(dict)
    for name, values in a.slices.items():
        for value, slice_a in values.items():
            slice_b = b.slices.get(name, {}).get(value)
            if slice_b and metric in slice_a.metrics and metric in slice_b.metrics:
                value_a = slice_a.metrics[metric].value
                value_b = slice_b.metrics[metric].value
                differences[name][value] = SliceDifference(
                    n=slice_a.n,
                    a=value_a,
                    b=value_b,
                    difference=subtract_values(value_a, value_b, a.metrics[metric].better),
                )
    return dict(differences)
