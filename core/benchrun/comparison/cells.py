"""Estimates one run's cells in `table`, with the influence values that paired tests need."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchrun.comparison.corrections import (
    compute_compared_mean,
    is_corrected,
    substitute_correction,
)
from benchrun.comparison.significance import compute_influence
from benchrun.comparison.slices import CaseColumns
from benchrun.datatypes.columns import renumber_codes
from benchrun.datatypes.directions import Direction
from benchrun.datatypes.findings import PluginError
from benchrun.datatypes.results import Estimate, Influence
from benchrun.datatypes.table_entry import TableEntry
from benchrun.results.report import Report, is_case_mean
from benchrun.stats.estimates import compute_mean_influence
from benchrun.stats.intervals import Range
from benchrun.stats.methods import Method, Pooled, Units, estimate_with_influence
from benchrun.stats.prediction_powered import CorrectedMean
from benchrun.stats.strata import Stratified

_TOLERANCE = 1e-6


class CellEstimate(NamedTuple):
    estimate: Estimate
    better: Direction | None
    range: Range
    influence: Influence | None = None
    is_corrected: bool = False
    corrected_mean: CorrectedMean | None = None
    """The input of the paired test of a corrected cell, in place of `influence`."""


class CellEstimator:
    """Computes one run's cells. Groups are numbered by name, so influences pair across runs."""

    def __init__(self, report: Report, column_reports: Sequence[Report] = ()) -> None:
        """`column_reports` are the runs that must all have a correction for it to be used."""
        self.report = report
        self._column_reports = column_reports
        self._columns = CaseColumns({"": report})

    def estimate_metric(self, name: str) -> CellEstimate:
        metric = self.report.metrics[name]
        if metric.corrected and is_corrected(self._column_reports, name):
            return CellEstimate(
                substitute_correction(metric),
                metric.better,
                metric.range,
                is_corrected=True,
                corrected_mean=compute_compared_mean(self.report, name),
            )
        return CellEstimate(
            metric, metric.better, metric.range, compute_influence(self.report, name)
        )

    def estimate_slice(self, name: str, slice_name: str, value: str) -> CellEstimate | None:
        """Return the cell of metric `name` in a slice value, or `None` if the report lacks it."""
        metric = self.report.metrics[name]
        slice_result = self.report.slices.get(slice_name, {}).get(value)
        if slice_result is None or name not in slice_result.metrics:
            return None
        influence = None
        rows = self._columns.slices.get(slice_name, {}).get(value)
        if is_case_mean(self.report, name) and rows is not None:
            distinct_groups, groups = renumber_codes(self._columns.groups[rows])
            values = self._columns.get_values("", name)[rows]
            influence = compute_mean_influence(groups, values, len(distinct_groups))
        return CellEstimate(slice_result.metrics[name], metric.better, metric.range, influence)

    def estimate_entry(self, entry: TableEntry) -> CellEstimate:
        """Return the cell of a plugin's table entry, checking its value against `by_case`."""
        if entry.metric is not None:
            if entry.metric not in self.report.metrics:
                raise self._build_error(entry, f"unknown metric {entry.metric}")
            return self.estimate_metric(entry.metric)
        cases = self.report.cases
        if entry.value is None or not cases or not entry.by_case:
            return CellEstimate(
                Estimate(value=entry.value, n=0, groups=0), entry.better, entry.range
            )
        if len(entry.by_case) != len(cases):
            raise self._build_error(
                entry, f"by_case has {len(entry.by_case)} values for {len(cases)} cases"
            )
        group_count = int(self._columns.groups.max()) + 1
        method = self._build_method(entry)
        estimate, influence = estimate_with_influence(method, entry.range, group_count)
        if estimate.value is None or abs(estimate.value - entry.value) > _TOLERANCE:
            raise self._build_error(
                entry, f"value is {entry.value}, but by_case gives {estimate.value}"
            )
        return CellEstimate(
            replace(estimate, value=entry.value), entry.better, entry.range, influence
        )

    def _build_method(self, entry: TableEntry) -> Method:
        groups = self._columns.groups
        if entry.function:
            counted_rows = [row for row, counts in enumerate(entry.by_case) if counts is not None]
            counts = [entry.by_case[row].items() for row in counted_rows]
            rows = np.array(counted_rows, dtype=np.intp)
            return Pooled(rows, np.arange(len(rows)), counts, entry.function, groups)
        values = np.array(entry.by_case, dtype=float)
        if entry.equal_weight is None:
            return Units(groups, values)
        if entry.equal_weight not in self._columns.slices:
            raise self._build_error(entry, f"unknown slice {entry.equal_weight}")
        rows_by_stratum = [
            rows[~np.isnan(values[rows])]
            for rows in self._columns.slices[entry.equal_weight].values()
        ]
        rows = np.concatenate(rows_by_stratum)
        strata = np.repeat(
            np.arange(len(rows_by_stratum)), [len(stratum_rows) for stratum_rows in rows_by_stratum]
        )
        return Stratified(strata, groups[rows], values[rows], len(np.unique(rows)))

    def _build_error(self, entry: TableEntry, problem: str) -> PluginError:
        location = f'"{entry.column}" of "{entry.table}"'
        name = self.report.benchmark.name
        return PluginError(f"{name} failed in benchrun_tables, in the column {location}: {problem}")
