"""The result table: the outcome of each case in each repeat."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from benchrun.datatypes.benchmark import Benchmark, Metric
from benchrun.datatypes.columns import Categories, Codes, find_rows
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.results import LowerBound, Result, Status
from benchrun.stats.estimates import Values, average_rows
from benchrun.validation.grouping import Slice

Counts = tuple[tuple[Hashable, float], ...]


class Outcome(Struct, frozen=True, gc=False):
    """The result of scoring one prediction. It has no case id, so equal results share it."""

    status: Status
    values: tuple[float | None, ...]
    """One value for each metric of `list_case_metrics`."""
    counts: tuple[Counts | None, ...]
    """The counts for each metric of `list_pooled_metrics`, or `None` if it skips the case."""
    class_pairs: tuple[tuple[Hashable, Hashable] | None, ...]
    """For each field with classes: the true class, and the predicted class or `None`."""
    votes: tuple[Hashable, ...] = ()
    """For each metric of `list_voting_metrics`: the answer, or `None`."""
    reasons: tuple[str, ...] = ()
    """Why the prediction, or one of its answers, is invalid or missing."""
    notes: tuple[str, ...] = ()
    """Why other points were lost."""
    repairs: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    """Findings without a location. Each row with this outcome adds its file, line and case."""
    is_unmodified: bool = False
    """Whether validation neither removed nor changed any field of the prediction."""
    excluded: str | None = None
    weights: tuple[float, ...] = ()
    """One weight for each metric of `list_weighted_metrics`."""

    @property
    def is_answered(self) -> bool:
        """Whether the prediction is valid, even if a grader then failed."""
        return self.status in ("scored", "ungraded")

    def get_all_notes(self) -> list[str]:
        """Return the reasons, followed by the notes and repairs if the prediction was scored."""
        if not self.is_answered:
            return list(self.reasons)
        return [*self.reasons, *self.notes, *self.repairs]


def get_tag_slice_name(metric_name: str) -> str:
    return f"{metric_name}_tags"


def _get_base_name(metric: Metric) -> str:
    return str(metric.of) if metric.is_derived else metric.name


def list_case_metrics(benchmark: Benchmark) -> list[Metric]:
    """Return the per-case metrics: those with a `type` first, then the plugin's."""
    over_cases = [metric for metric in benchmark.metrics.values() if metric.over == "case"]
    return sorted(over_cases, key=lambda metric: metric.from_plugin)


def list_pooled_metrics(benchmark: Benchmark) -> list[Metric]:
    """Return the metrics with a `type` that are computed from counts summed over cases."""
    return [
        metric for metric in benchmark.metrics.values() if metric.type and metric.over != "case"
    ]


def list_weighted_metrics(benchmark: Benchmark) -> list[Metric]:
    """Return the metrics whose grader gives each answer a weight."""
    return [
        metric
        for metric in benchmark.metrics.values()
        if metric.grading and metric.grading.max_weight
    ]


def list_voting_metrics(benchmark: Benchmark) -> list[Metric]:
    """Return the base metrics of the majority-vote metrics."""
    base_names = {
        metric.of for metric in benchmark.metrics.values() if metric.combine == "majority"
    }
    return [metric for metric in benchmark.metrics.values() if metric.name in base_names]


@dataclass(frozen=True, kw_only=True)
class ResultTable:
    """A row for each case, in gold's order, and a column for each repeat."""

    benchmark: Benchmark
    ids: Sequence[str]
    groups: Categories
    pairs: Categories
    repeats: Sequence[str | None]
    outcomes: list[Outcome]
    """The distinct outcomes."""
    codes: Codes
    """The index in `outcomes` of each case's outcome in each repeat."""
    kept_values: list[Any]
    """Each `Score.keep`, row by row. Empty if the plugin has no `benchrun_score` hook."""
    slices: Mapping[str, Slice] = field(default_factory=dict)
    has_unlabelled_repeats: bool = False
    """Whether the columns are arbitrary: no field says which predictions belong to one run."""
    tag_values: Mapping[tuple[str, str], Mapping[tuple[int, int], float]] = field(
        default_factory=dict
    )
    """By metric and tag: the value of each cell whose grade has a separate value for that tag."""

    def broadcast(self, outcome_values: Sequence[Any], dtype: type = bool) -> NDArray[Any]:
        """Expand one value per distinct outcome to one value per case and repeat."""
        return np.array(outcome_values, dtype=dtype)[self.codes]

    @cached_property
    def cohort(self) -> Codes:
        """The rows of the cases that no hook has excluded."""
        is_excluded = self.broadcast([bool(outcome.excluded) for outcome in self.outcomes])
        return np.flatnonzero(~is_excluded.any(axis=1))

    @cached_property
    def outcome_counts(self) -> list[tuple[Outcome, int]]:
        """Each outcome in the cohort, with its number of occurrences."""
        counts = np.bincount(self.codes[self.cohort].ravel())
        return [(self.outcomes[code], int(counts[code])) for code in find_rows(counts)]

    @cached_property
    def values(self) -> dict[str, Values]:
        """For each per-case metric, its values by case and repeat. NaN represents `None`."""
        return {
            metric.name: self.broadcast([outcome.values[index] for outcome in self.outcomes], float)
            for index, metric in enumerate(list_case_metrics(self.benchmark))
        }

    @cached_property
    def case_values(self) -> dict[str, Values]:
        """For each per-case metric, its values averaged over the repeats."""
        return {name: average_rows(values) for name, values in self.values.items()}

    def get_lower_bound(self, metric: Metric) -> LowerBound | None:
        """Return the lower bound of `metric`, with the number of cases in which they differ."""
        if metric.lower_bound is None:
            return None
        bound = self.benchmark.metrics[metric.lower_bound]
        all_nan = np.full(self.codes.shape, np.nan)
        metric_values = self.values.get(_get_base_name(metric), all_nan)
        bound_values = self.values.get(_get_base_name(bound), all_nan)

        are_both_nan = np.isnan(metric_values) & np.isnan(bound_values)
        differs = (metric_values != bound_values) & ~are_both_nan
        return LowerBound(metric=bound.name, cases=int(differs[self.cohort].any(axis=1).sum()))

    def get_results(self, rows: Codes) -> list[Result]:
        """Return `rows` as the `Result` objects that plugin hooks receive."""
        return [result for row in rows.tolist() for result in self._results_by_row[row]]

    @cached_property
    def _results_by_row(self) -> list[list[Result]]:
        rows = range(len(self.codes))
        kept_values = iter(self.kept_values)
        names = [metric.name for metric in list_case_metrics(self.benchmark)]
        cases = zip(self.ids, self.groups.get_names(rows), self.pairs.get_names(rows), strict=False)
        results = []
        for (case_id, group, pair), codes in zip(cases, self.codes.tolist(), strict=True):
            case_results = []
            for repeat, code in zip(self.repeats, codes, strict=True):
                outcome = self.outcomes[code]
                kept_value = next(kept_values, None)
                values = dict(zip(names, outcome.values, strict=True))
                case_results.append(
                    Result(case_id, group, pair, repeat, outcome.status, values, kept_value)
                )
            results.append(case_results)
        return results
