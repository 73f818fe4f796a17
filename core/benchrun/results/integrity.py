"""Detect a saved result that is inconsistent although each field has the right type."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import singledispatch

from benchrun.datatypes.results import MetricResult
from benchrun.datatypes.views import Table, is_ragged
from benchrun.results.base import CommandResult
from benchrun.results.comparison import Comparison
from benchrun.results.report import Report
from benchrun.results.score_table import ScoreTable
from benchrun.results.validation import Validation

_MAX_SQUARABLE = 1e150  # `compare` squares these numbers, which must not overflow


@singledispatch
def find_integrity_errors(result: CommandResult) -> Iterator[str]:
    """Yield a message for each inconsistency in `result`.

    Take only the first, because later checks assume that the earlier ones passed.
    """
    yield from ()


@find_integrity_errors.register
def _check_report(report: Report) -> Iterator[str]:
    if report.primary not in report.metrics or not {"gold", "predictions"} <= report.inputs.keys():
        yield "it lacks its primary metric or its inputs"
    yield from _check_metrics(report.metrics)
    for name, values in report.slices.items():
        if any(report.primary not in result.metrics for result in values.values()):
            yield f"the slice {name} lacks the primary metric"
    yield from _check_influences(report)
    yield from _check_cases(report)
    yield from _check_view_tables(report)


def _check_influences(report: Report) -> Iterator[str]:
    for name, influence in report.influence.items():
        shares = influence.parts or []
        size = len(influence.units)
        optional_sizes = {len(influence.marks), len(shares)}
        if len(influence.effects) != size or not optional_sizes <= {0, size}:
            yield f"the influence of {name} has lists of unequal length"

        numbers = [*influence.effects, *influence.units, *influence.resampled, *shares]
        if _exceeds_limit(numbers, _MAX_SQUARABLE):
            yield f"the influence of {name} has a number that is too large"


def _check_cases(report: Report) -> Iterator[str]:
    if report.cases and len({case.id for case in report.cases}) != report.counts.cases:
        yield f"it counts {report.counts.cases:,} cases, and lists {len(report.cases):,}"
    if report.case_hashes and len(report.case_hashes) != len(report.cases):
        yield "it lacks the hash of a case"
    if any(_exceeds_limit(case.metrics.values(), _MAX_SQUARABLE) for case in report.cases):
        yield "a case has a metric that is too large"


def _check_view_tables(report: Report) -> Iterator[str]:
    view_parts = [view.parts for view in report.views]
    explanation_parts = report.explanation.parts if report.explanation else []
    for parts in [*view_parts, *report.drawings.values(), explanation_parts]:
        if any(isinstance(part, Table) and is_ragged(part) for part in parts):
            yield "a table's row lacks a cell, or has one too many"


@find_integrity_errors.register
def _check_comparison(comparison: Comparison) -> Iterator[str]:
    if len(comparison.runs) < 2 or (comparison.case_metric and len(comparison.runs) > 2):
        yield "it has the wrong number of runs"
    compared = {comparison.metric, *(pair.metric for pair in comparison.pairs)}
    for run in comparison.runs:
        if not compared <= run.metrics.keys():
            yield f"the run {run.name} lacks a metric that is compared"
        yield from _check_metrics(run.metrics)
    if any(_exceeds_limit([pair.p_value, pair.p_adjusted], 1) for pair in comparison.pairs):
        yield "a p-value is not from 0 to 1"
    if _exceeds_limit(_iter_slice_p_values(comparison), 1):
        yield "a slice's p-value is not from 0 to 1"
    if any(len(case.runs) != len(comparison.runs) for case in comparison.cases or []):
        yield "a case has the wrong number of runs"

    paired_metrics = {pair.metric for pair in comparison.pairs}
    if not paired_metrics or paired_metrics != comparison.runs[0].metrics.keys():
        yield "it lacks the pairs of a metric"
    names = {run.name for run in comparison.runs}
    if any(not {pair.a, pair.b} <= names for pair in comparison.pairs):
        yield "a pair names a run that it lacks"


def _iter_slice_p_values(comparison: Comparison) -> Iterator[float | None]:
    for pair in comparison.pairs:
        for differences in (pair.slices or {}).values():
            for difference in differences.values():
                yield difference.p_value
                yield difference.p_adjusted


@find_integrity_errors.register
def _check_table(table: ScoreTable) -> Iterator[str]:
    for section in table.tables:
        if not section.columns or not section.rows:
            yield "a table is empty"
        if any(len(row.cells) != len(section.columns) for row in section.rows):
            yield "a table's row lacks a cell, or has one too many"


@find_integrity_errors.register
def _check_validation(result: Validation) -> Iterator[str]:
    # The inputs of a release check are its splits, which have any name.
    if result.kind != "release_check" and "gold" not in result.inputs:
        yield "it lacks its inputs"


def _check_metrics(metrics: Mapping[str, MetricResult]) -> Iterator[str]:
    for name, metric in metrics.items():
        is_range_too_large = _exceeds_limit(metric.range, sys.float_info.max)
        if is_range_too_large or _exceeds_limit([metric.value], _MAX_SQUARABLE):
            yield f"the value or the range of {name} is too large"


def _exceeds_limit(numbers: Iterable[float | None], limit: float) -> bool:
    return any(number is not None and abs(number) > limit for number in numbers)
