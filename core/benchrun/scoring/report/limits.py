"""Finds the limits of a new report that depend on the definitions of its metrics."""

from collections.abc import Iterator, Mapping

import numpy as np

from benchrun.datatypes.benchmark import Metric
from benchrun.datatypes.columns import find_rows
from benchrun.results.limits import ScoreLimit, make_coverage_limit, make_repeats_limit
from benchrun.scoring.report.coverage import CellMask
from benchrun.scoring.result_table import ResultTable, list_pooled_metrics


def iter_metric_limits(
    table: ResultTable, skipped_cells: Mapping[str, CellMask]
) -> Iterator[ScoreLimit]:
    """Yield each metric's limits. `skipped_cells` is the result of `find_skipped_cells`."""
    metrics = table.benchmark.metrics
    skipped_cells = {**skipped_cells, **_find_unanswered_cells(table)}
    for name, metric in metrics.items():
        cells = _get_inherited_cells(metric, metrics, skipped_cells)
        if cells is not None and cells.any():
            case_ids = [table.ids[row] for row in find_rows(cells.any(axis=1))]
            yield make_coverage_limit(name, int(cells.sum()), case_ids)

        base = metric
        if metric.is_derived and metric.over == "slice":
            base = metrics[str(metric.of)]
        if base.is_derived and base.over == "repeats" and "k" not in base.parameters:
            may_inflate = base.combine == "any" and len(table.repeats) > 1
            yield make_repeats_limit(name, len(table.repeats), may_inflate=may_inflate)


def _get_inherited_cells(
    metric: Metric, metrics: Mapping[str, Metric], skipped_cells: Mapping[str, CellMask]
) -> CellMask | None:
    """Return the results that `metric` skips. A derived metric skips those of its base."""
    if not metric.is_derived:
        return skipped_cells.get(metric.name)
    base = metrics[str(metric.of)]
    if metric.combine == "all" and metric.over != "repeats" and base.answered_only:
        return None  # an unanswered case fails its pair or group
    return _get_inherited_cells(base, metrics, skipped_cells)


def _find_unanswered_cells(table: ResultTable) -> dict[str, CellMask]:
    """Return the results that each metric with a `type` and `answered_only` skips.

    A prediction that answers only some of its fields has the status `scored`, so this uses each
    metric's own values.
    """
    in_cohort = np.zeros(table.codes.shape, dtype=bool)
    in_cohort[table.cohort] = True
    masks = {}
    for name, metric in table.benchmark.metrics.items():
        if metric.type and metric.answered_only and metric.over == "case":
            masks[name] = in_cohort & np.isnan(table.values[name])

    for index, metric in enumerate(list_pooled_metrics(table.benchmark)):
        if metric.answered_only:
            # A metric of classes also has no counts for a case with several correct answers.
            is_skipped = [
                outcome.counts[index] is None and (metric.takes != "class" or bool(outcome.reasons))
                for outcome in table.outcomes
            ]
            masks[metric.name] = in_cohort & table.broadcast(is_skipped)
    return masks
