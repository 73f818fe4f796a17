"""The aggregation step: estimates each metric over all cases and over each slice."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from msgspec import Struct, structs

from benchrun.benchmarks.job import Job
from benchrun.datatypes.benchmark import Metric, get_strata_fields
from benchrun.datatypes.columns import MISSING_INDEX, Codes, renumber_codes
from benchrun.datatypes.directions import get_best_value
from benchrun.datatypes.results import (
    Estimate,
    Influence,
    Mean,
    MetricResult,
    SliceResult,
    Statistic,
)
from benchrun.datatypes.values import counted, make_natural_key
from benchrun.scoring.repeats import combine_repeats
from benchrun.scoring.result_table import (
    ResultTable,
    get_tag_slice_name,
    list_case_metrics,
    list_pooled_metrics,
    list_weighted_metrics,
)
from benchrun.stats import estimates
from benchrun.stats.bootstrap import MAX_BLOCKS
from benchrun.stats.estimates import Values, average_by_group, average_rows
from benchrun.stats.intervals import Range
from benchrun.stats.methods import (
    Method,
    Pooled,
    Units,
    compute_value,
    estimate_with_influence,
    estimate_without_resampling,
)
from benchrun.stats.pools import Pool, WeightedPool
from benchrun.stats.strata import Stratified


class Aggregates(Struct, frozen=True):
    """The aggregated results. Each attribute becomes the `Report` attribute of the same name."""

    metrics: dict[str, MetricResult]
    influence: dict[str, Influence]
    slices: dict[str, dict[str, SliceResult]]


def aggregate_scores(
    job: Job, table: ResultTable, undefined_reasons: Mapping[str, str] | None = None
) -> Aggregates:
    """Estimate each metric over all cases, and over each value of each slice.

    The metrics in `undefined_reasons` get no value.
    """
    aggregator = Aggregator(job, table, undefined_reasons)
    metrics, influence = aggregator.estimate_metrics()
    slices = {name: aggregator.estimate_slice(name) for name in table.slices}
    return Aggregates(metrics, influence, slices)


class Aggregator:
    """Estimates metrics from a `ResultTable`. A `rows` parameter selects the table rows to use."""

    def __init__(
        self, job: Job, table: ResultTable, undefined_reasons: Mapping[str, str] | None = None
    ) -> None:
        self._undefined_reasons = undefined_reasons or {}
        self._job = job
        self._table = table
        self._metrics = job.benchmark.metrics

    def compute_values(self) -> dict[str, float | None]:
        """Return each metric's value, without errors or intervals."""
        values = {}
        for metric, method in self._iter_methods(self._table.cohort):
            values[metric.name] = None if isinstance(method, str) else compute_value(method)
            if self._is_clipped(metric):
                values[metric.name] = self._estimate(metric, method).value
        return values

    def estimate_metrics(self) -> tuple[dict[str, MetricResult], dict[str, Influence]]:
        """Return each metric's result, and the influence of those that are not means over cases."""
        results = {}
        influences = {}
        for metric, method in self._iter_methods(self._table.cohort):
            is_clipped = self._is_clipped(metric)
            is_case_mean = isinstance(method, Units) and metric.over == "case" and not is_clipped
            if isinstance(method, str) or is_case_mean:
                estimate = self._estimate(metric, method)
            else:
                estimate, influence = estimate_with_influence(
                    method, self._get_value_range(metric, method), self._block_count
                )
                if is_clipped:
                    estimate = _clip_estimate(estimate, metric)
                estimate = self._add_undefined_reason(metric, method, estimate)
                if influence:
                    influences[metric.name] = influence

            results[metric.name] = MetricResult(
                value=estimate.value,
                n=estimate.n,
                groups=estimate.groups,
                stderr=estimate.stderr,
                ci95=estimate.ci95,
                reason=estimate.reason,
                range=metric.range,
                better=metric.better,
                over=metric.over,
                description=metric.description,
                lower_bound=self._table.get_lower_bound(metric),
                on_screen=metric.on_screen,
            )
        return results, influences

    def estimate_slice(self, name: str) -> dict[str, SliceResult]:
        """Return the results for each value of a slice."""
        cohort = self._table.cohort
        column = self._table.slices[name]
        sorted_rows = cohort[np.argsort(column.codes[cohort], kind="stable")]
        codes, starts = np.unique(column.codes[sorted_rows], return_index=True)

        rows_by_value = defaultdict(list)
        for code, rows in zip(codes.tolist(), np.split(sorted_rows, starts[1:]), strict=True):
            for value in column.values[code]:
                rows_by_value[value].append(rows)

        results = {}
        for value in sorted(rows_by_value, key=make_natural_key):
            rows = np.sort(np.concatenate(rows_by_value[value]))
            metric_estimates = {
                metric.name: self._estimate(metric, method)
                for metric, method in self._select_tag(name, value)._iter_methods(rows)
            }
            results[value] = SliceResult(n=len(rows), metrics=metric_estimates)
        return results

    def _select_tag(self, slice_name: str, tag: str) -> Aggregator:
        """Return an aggregator with the grades within `tag`, if a grader supplied the slice."""
        table = self._table
        for index, metric in enumerate(list_case_metrics(table.benchmark)):
            cell_values = table.tag_values.get((metric.name, tag))
            if not cell_values or slice_name != get_tag_slice_name(metric.name):
                continue

            outcomes = list(table.outcomes)
            codes = table.codes.copy()
            for cell, value in cell_values.items():
                outcome = outcomes[codes[cell]]
                if outcome.is_answered:  # a hook may have rejected it
                    values = (*outcome.values[:index], value, *outcome.values[index + 1 :])
                    codes[cell] = len(outcomes)
                    outcomes.append(structs.replace(outcome, values=values))
            return Aggregator(self._job, replace(table, outcomes=outcomes, codes=codes))
        return self

    def _is_clipped(self, metric: Metric) -> bool:
        """Return whether `metric` is a mean of grades that may be outside its range."""
        while metric.is_derived and metric.combine in ("mean", "majority"):
            metric = self._metrics[str(metric.of)]
        return bool(metric.grading and metric.grading.clips_mean)

    def _get_value_range(self, metric: Metric, method: Method) -> Range:
        """Return the range for the interval, which must contain every value."""
        if not self._is_clipped(metric):
            return metric.range
        if isinstance(method, Units):
            clipped_amounts = np.clip(method.values, *metric.range) - method.values
            if not clipped_amounts.any():
                return metric.range
        return None, None

    def _iter_methods(self, rows: Codes) -> Iterator[tuple[Metric, Method | str]]:
        """Yield each metric with its estimation method, or with the reason that it is undefined."""
        plugin = self._job.plugin
        table = self._table
        plugin_methods: Mapping[str, Mean | Statistic] = {}
        if plugin.implements("benchrun_aggregate"):
            plugin_methods = plugin.aggregate_results(table.get_results(rows), self._job.context)
        for name, metric in self._metrics.items():
            if name in plugin_methods:
                yield metric, self._convert_plugin_method(plugin_methods[name])
            else:
                yield metric, self._build_method(name, metric, rows)

    def _build_method(self, name: str, metric: Metric, rows: Codes) -> Method | str:
        """Return the estimation method of a declared metric, or the reason that it is undefined."""
        reason = self._get_undefined_reason(metric, rows)
        if reason:
            return reason

        if name in self._values_over_repeats:
            return Units(self._group_ranks[rows], self._values_over_repeats[name][rows])
        if metric.is_derived and metric.over == "slice":
            return self._build_stratified(metric, rows)
        if metric.is_derived:
            return self._build_combined_units(metric, str(metric.of), rows)
        if metric.grading and metric.grading.max_weight:
            return self._build_weighted_mean(metric, rows)
        if metric.over == "case":
            return Units(self._table.groups.codes[rows], self._table.case_values[name][rows])
        return self._build_pooled(metric, rows)

    def _get_undefined_reason(self, metric: Metric, rows: Codes) -> str | None:
        """Return the reason that `metric` is undefined on `rows`, or `None` if it has a value.

        A metric without a worst value cannot score an unanswered case, and must not skip it.
        """
        if metric.name in self._undefined_reasons:
            return self._undefined_reasons[metric.name]
        if metric.is_derived:
            if not self._has_enough_repeats(metric):
                repeat_count = len(self._table.repeats)
                k = metric.parameters["k"]
                return f"it needs {k} repeats of each case, and has {repeat_count}"
            return self._get_undefined_reason(self._metrics[str(metric.of)], rows)

        if metric.needs_every_case:
            unjudged_count = int(np.isnan(self._table.values[metric.name][rows]).any(axis=1).sum())
            cases = counted(unjudged_count, "case")
            return f"{cases} could not be judged" if unjudged_count else None

        if not metric.type or metric.counts_unanswered or metric.answered_only:
            return None
        if metric.over == "case":
            unanswered_count = int(np.isnan(self._table.values[metric.name][rows]).sum())
        else:
            answered_count = len(self._build_pooled(metric, rows).rows)
            unanswered_count = self._table.codes[rows].size - answered_count
        answers = counted(unanswered_count, "missing or invalid answer")
        return f"it has no worst value to give {answers}" if unanswered_count else None

    def _has_enough_repeats(self, metric: Metric) -> bool:
        return bool(metric.parameters.get("k", 1) <= len(self._table.repeats))

    def _build_stratified(self, metric: Metric, rows: Codes) -> Stratified:
        """Build the strata. A case whose slice field is a list is in the stratum of each item."""
        table = self._table
        base = str(metric.of)
        values = (table.case_values | self._values_over_repeats)[base]
        rows = rows[~np.isnan(values[rows])]
        codes, strata, starts = self._strata[metric.parameters["slice"]]

        # Expand each case to one entry per stratum, and look up each entry's stratum.
        case_starts = starts[codes[rows]]
        sizes = np.diff(starts)[codes[rows]]
        entry_rows = np.repeat(rows, sizes)
        offsets = np.arange(len(entry_rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        entry_strata = strata[np.repeat(case_starts, sizes) + offsets]
        return Stratified(
            entry_strata, self._group_ranks[entry_rows], values[entry_rows], len(rows)
        )

    def _build_combined_units(self, metric: Metric, base: str, rows: Codes) -> Units:
        """Build the units of a pair or group metric: combine within each repeat, then average."""
        table = self._table
        units = table.pairs if metric.over == "pair" else table.groups
        codes, unit_indices = renumber_codes(units.codes[rows])
        values = table.values[base][rows]
        repeat_count = len(table.repeats)
        if metric.combine == "all":
            best = get_best_value(self._metrics[base].range, self._metrics[base].better or "higher")
            # An unanswered case fails its unit, even if the base metric is `answered_only`.
            nan_replacement = 0 if self._metrics[base].answered_only else np.nan
            values = np.where(np.isnan(values), nan_replacement, values == best)

        if table.has_unlabelled_repeats:
            # Take the expected value over every way to assign the predictions to repeats.
            case_means = average_rows(values)
            combined = average_by_group(unit_indices, case_means, len(codes))
            if metric.combine == "all":
                combined = np.where(np.isnan(combined), np.nan, 1.0)
                np.multiply.at(combined, unit_indices, np.nan_to_num(case_means, nan=1))
        else:
            cells = (unit_indices[:, None] * repeat_count + np.arange(repeat_count)).ravel()
            combined = average_by_group(cells, values.ravel(), len(codes) * repeat_count)
            if metric.combine == "all":
                combined = np.floor(combined)
            combined = average_rows(combined.reshape(len(codes), repeat_count))

        if metric.over == "pair":
            combined[(np.bincount(unit_indices) != 2) | (codes == MISSING_INDEX)] = np.nan

        # A pair that spans two groups counts in the first.
        groups = np.full(len(codes), len(table.ids))
        np.minimum.at(groups, unit_indices, self._group_ranks[rows])
        return Units(groups, combined)

    def _build_weighted_mean(self, metric: Metric, rows: Codes) -> Pooled:
        """Build the mean of weighted grades, as a ratio of two sums."""
        table = self._table
        value_index = list_case_metrics(table.benchmark).index(metric)
        weight_index = list_weighted_metrics(table.benchmark).index(metric)
        counts = []
        for outcome in table.outcomes:
            value = outcome.values[value_index] or 0
            weight = outcome.weights[weight_index]
            counts.append([("sum", value * weight), ("weight", weight)])

        has_value = ~np.isnan(table.values[metric.name][rows].ravel())
        codes = table.codes[rows].ravel()
        rows = np.repeat(rows, len(table.repeats))
        return Pooled(
            rows[has_value], codes[has_value], counts, _divide_by_weight, self._group_ranks
        )

    def _build_pooled(self, metric: Metric, rows: Codes) -> Pooled:
        """Build the method of a pooled metric from the outcomes that have counts."""
        counts, has_counts = self._pooled_counts[metric.name]
        codes = self._table.codes[rows].ravel()
        rows = np.repeat(rows, len(self._table.repeats))
        types = self._job.plugin.metric_types
        metric_type = types.get_type(metric)

        pool: Pool = partial(types.pool_counts, metric)
        if metric_type.weighted:
            pool = WeightedPool(partial(types.prepare_weighted, metric))
        noise = partial(types.compute_noise, metric) if metric_type.noise else None

        is_counted = has_counts[codes]
        scale = metric_type.interval_scale
        return Pooled(
            rows[is_counted], codes[is_counted], counts, pool, self._group_ranks, noise, scale
        )

    def _convert_plugin_method(self, method: Mean | Statistic) -> Units | Pooled:
        """Convert a result of `benchrun_aggregate` to an estimation method."""
        if isinstance(method, Statistic):
            rows = np.array(
                [self._row_by_id[result.id] for result, _ in method.counts], dtype=np.intp
            )
            counts = [counts.items() for _, counts in method.counts]
            return Pooled(rows, np.arange(len(rows)), counts, method.function, self._group_ranks)

        # The same cases in another repeat are the same unit.
        index_by_ids: dict[frozenset[str], int] = {}
        unit_indices = []
        for results, _ in method.units:
            ids = frozenset(result.id for result in results)
            unit_indices.append(index_by_ids.setdefault(ids, len(index_by_ids)))

        groups = []
        for ids in index_by_ids:
            ranks = [self._group_ranks[self._row_by_id[case_id]] for case_id in ids]
            groups.append(min(ranks))

        values = np.array([value for _, value in method.units], dtype=float)
        means = average_by_group(np.array(unit_indices, dtype=np.intp), values, len(index_by_ids))
        return Units(np.array(groups, dtype=np.intp), means)

    def _estimate(self, metric: Metric, method: Method | str) -> Estimate:
        """Estimate without resampling, which would take too long for every slice."""
        if isinstance(method, str):
            return Estimate(value=None, n=0, groups=0, reason=method)
        estimate = estimate_without_resampling(method, self._get_value_range(metric, method))
        if self._is_clipped(metric):
            estimate = _clip_estimate(estimate, metric)
        return self._add_undefined_reason(metric, method, estimate)

    def _add_undefined_reason(self, metric: Metric, method: Method, estimate: Estimate) -> Estimate:
        """Add the metric type's reason if a pooled metric has cases but no value."""
        has_type = metric.type and not metric.grading
        if isinstance(method, Pooled) and estimate.value is None and estimate.n and has_type:
            reason = self._job.plugin.metric_types.get_type(metric).undefined
            return replace(estimate, reason=reason or estimate.reason)
        return estimate

    @cached_property
    def _values_over_repeats(self) -> dict[str, Values]:
        """For each metric with `over: repeats`, the value of each case."""
        return {
            name: combine_repeats(self._table, metric)
            for name, metric in self._metrics.items()
            if metric.is_derived and metric.over == "repeats" and self._has_enough_repeats(metric)
        }

    @cached_property
    def _strata(self) -> dict[str, tuple[Codes, Codes, Codes]]:
        """By slice name: each case's code, the concatenated strata of all codes, and offsets."""
        strata_by_slice = {}
        for name in get_strata_fields(self._metrics):
            codes, values = self._table.slices[name]
            names: list[str] = []
            offsets = [0]
            for code_values in values:
                names.extend(code_values)
                offsets.append(len(names))
            strata_by_slice[name] = codes, estimates.rank_names(names), np.array(offsets)
        return strata_by_slice

    @cached_property
    def _row_by_id(self) -> dict[str, int]:
        return {case_id: row for row, case_id in enumerate(self._table.ids)}

    @cached_property
    def _pooled_counts(self) -> dict[str, tuple[list[Any], Any]]:
        """For each pooled metric: each outcome's counts, and a mask of the outcomes with counts."""
        counts_by_metric = {}
        for index, metric in enumerate(list_pooled_metrics(self._job.benchmark)):
            counts = [outcome.counts[index] for outcome in self._table.outcomes]
            has_counts = np.array([outcome_counts is not None for outcome_counts in counts])
            counts_by_metric[metric.name] = counts, has_counts
        return counts_by_metric

    @cached_property
    def _group_ranks(self) -> Codes:
        """Each case's group rank by name, so that two runs assign groups to the same blocks."""
        table = self._table
        codes, inverse = renumber_codes(table.groups.codes[table.cohort])
        ranks = np.full(len(table.codes), MISSING_INDEX)
        names = [table.groups.names[code] for code in codes.tolist()]
        ranks[table.cohort] = estimates.rank_names(names)[inverse]
        return ranks

    @cached_property
    def _block_count(self) -> int:
        return min(int(self._group_ranks.max()) + 1, MAX_BLOCKS)


def _divide_by_weight(totals: Mapping[Any, float]) -> float | None:
    return totals.get("sum", 0) / totals["weight"] if "weight" in totals else None


def _clip_estimate(estimate: Estimate, metric: Metric) -> Estimate:
    def clip(value: float) -> float:
        return float(np.clip(value, *metric.range))

    value = None if estimate.value is None else clip(estimate.value)
    interval = estimate.ci95
    if interval:
        interval = (clip(interval[0]), clip(interval[1]))
    return replace(estimate, value=value, ci95=interval)
