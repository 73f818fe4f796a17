"""Detects a metric that skips missing or invalid predictions, which inflates a model's score.

A metric may also skip a case to which it does not apply. To distinguish the two, the skipped cases
are scored again with their reference answers. If the metric then counts a case, it was skipped
because it had no answer.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, product
from math import isclose
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchrun.benchmarks.job import Job
from benchrun.benchmarks.record_ids import build_prediction
from benchrun.datatypes.benchmark import Metric
from benchrun.datatypes.columns import find_rows
from benchrun.datatypes.findings import BenchrunError, Finding
from benchrun.datatypes.records import Record
from benchrun.datatypes.results import Mean, MetricResult, Statistic
from benchrun.datatypes.values import counted
from benchrun.scoring.result_table import ResultTable, list_pooled_metrics
from benchrun.scoring.scorer import Scorer
from benchrun.stats.pools import sum_counts
from benchrun.validation.gold import Gold

CellMask = NDArray[np.bool_]
"""A boolean for each case and repeat."""


def find_skipped_cells(
    job: Job, gold: Gold, scorer: Scorer, table: ResultTable, results: dict[str, MetricResult]
) -> dict[str, CellMask]:
    """Return the unanswered predictions that each metric skips, for the metrics that skip any."""
    is_unanswered = np.zeros(table.codes.shape, dtype=bool)
    is_unscored = table.broadcast([not outcome.is_answered for outcome in table.outcomes])
    is_unanswered[table.cohort] = is_unscored[table.cohort]
    if not is_unanswered.any():
        return {}

    metrics = job.benchmark.metrics
    uncounted_by_metric: dict[str, CellMask] = {}
    for name, is_counted in _find_counted_cells(job, table).items():
        if _can_inflate(metrics[name], results[name].value):
            cells = is_unanswered & ~is_counted
            if cells.any():
                uncounted_by_metric[name] = cells
    if not uncounted_by_metric:
        return {}

    rows = find_rows(np.any(list(uncounted_by_metric.values()), axis=(0, 2)))
    try:
        oracle_table = rescore_with_oracle(job, gold, scorer, table, rows)
        counted_with_oracle = _find_counted_cells(job, oracle_table)
    except BenchrunError:
        # The reference answers cannot be scored, which `check` and `audit` report.
        uncounted = uncounted_by_metric.items()
        return {name: cells for name, cells in uncounted if metrics[name].answered_only}

    skipped_by_metric = {}
    for name, cells in uncounted_by_metric.items():
        cells &= counted_with_oracle[name]
        if cells.any() and _is_unchanged_without(job, table, cells, name, results[name].value):
            skipped_by_metric[name] = cells
    return skipped_by_metric


def check_coverage(job: Job, skipped_cells: dict[str, CellMask]) -> Iterator[Finding]:
    """Yield a `metrics.coverage` finding for each metric that skips unanswered predictions."""
    for name, cells in skipped_cells.items():
        yield _make_finding(job.benchmark.metrics[name], int(cells.sum()), cells.size)


def _can_inflate(metric: Metric, value: float | None) -> bool:
    """Return whether skipping cases could improve `metric`. An unbounded total cannot gain."""
    is_total = metric.better == "higher" and metric.best is None and metric.over != "case"
    return value is not None and metric.better is not None and not is_total


def _make_finding(metric: Metric, skipped_count: int, total_count: int) -> Finding:
    predictions = counted(skipped_count, "missing or invalid prediction")
    message = f"{metric.name} leaves out {predictions} of {total_count:,}"
    if metric.answered_only:
        return Finding(check="metrics.coverage", severity="note", message=message)
    hint = "the plugin must count them as wrong, or declare `answered_only: true`"
    message += f", so it may be inflated; {hint}"
    return Finding(check="metrics.coverage", severity="warning", message=message)


def _find_counted_cells(job: Job, table: ResultTable) -> dict[str, CellMask]:
    """Return which results each metric counts. Metrics with `of` follow their base metric."""
    masks = {name: ~np.isnan(values) for name, values in table.values.items()}
    for index, metric in enumerate(list_pooled_metrics(job.benchmark)):
        counts = [dict(outcome.counts[index] or ()) for outcome in table.outcomes]
        masks[metric.name] = table.broadcast(
            [any(outcome_counts.values()) for outcome_counts in counts]
        )
    if job.plugin.implements("benchrun_aggregate"):
        methods = job.plugin.aggregate_results(table.get_results(table.cohort), job.context)
        cells = list(product(table.ids[: len(table.codes)], table.repeats))
        for name, method in methods.items():
            members = _get_counted_results(method)
            masks[name] = np.array([cell in members for cell in cells]).reshape(table.codes.shape)
    return masks


def _get_counted_results(method: Mean | Statistic) -> set[tuple[str, str | None]]:
    """Return the case id and the repeat of each result that `method` counts."""
    if isinstance(method, Mean):
        results: list[Any] = []
        for unit, value in method.units:
            if value is not None:
                results += unit
    else:
        results = [result for result, counts in method.counts if any(counts.values())]
    return {(result.id, result.repeat) for result in results}


def _is_unchanged_without(
    job: Job, table: ResultTable, cells: CellMask, name: str, value: Any
) -> bool:
    """Return whether the metric has the same value without the results in `cells`.

    A `Statistic` may give a result no counts and still include it in its own denominator.
    """
    metric = job.benchmark.metrics[name]
    if not metric.from_plugin or metric.over == "case":
        return True

    other_results = list(compress(table.get_results(table.cohort), ~cells[table.cohort].ravel()))
    if not other_results:
        return True
    method = job.plugin.aggregate_results(other_results, job.context)[name]
    if not isinstance(method, Statistic):
        return True
    value_without = method.function(sum_counts(counts.items() for _, counts in method.counts))
    return value_without is None or isclose(value_without, value)


def rescore_with_oracle(
    job: Job, gold: Gold, scorer: Scorer, table: ResultTable, rows: list[int]
) -> ResultTable:
    """Return a copy of `table` in which `rows` are scored with the oracle's answers."""
    oracle = job.plugin.get_baselines(job.context)["oracle"]
    outcomes = list(table.outcomes)
    codes = table.codes.copy()
    kept_values = list(table.kept_values)
    repeat_count = len(table.repeats)

    for row, case in zip(rows, gold.read_cases(set(rows)), strict=True):
        answers = job.plugin.run_baseline(oracle, case.data, case)
        prediction = build_prediction(job.benchmark, answers, case, row + 1)
        outcome, kept_value = scorer.score(case, Record(prediction, "<oracle>"))
        codes[row] = len(outcomes)
        outcomes.append(outcome)
        if kept_values:
            kept_values[row * repeat_count : (row + 1) * repeat_count] = [kept_value] * repeat_count
    return replace(table, outcomes=outcomes, codes=codes, kept_values=kept_values)
