"""Detects a plugin's pooled metric type that scores a missing answer above a wrong one.

The built-in types give a missing answer its worst value. For any other type that is unknown, so
answers are substituted for the missing ones. If that makes the value worse, omitting an answer
would pay, and the metric gets no value.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from benchrun.datatypes.benchmark import Metric
from benchrun.datatypes.records import Record
from benchrun.datatypes.values import Data, assign_field
from benchrun.scoring.evaluation import Evaluation
from benchrun.scoring.result_table import Counts, list_pooled_metrics
from benchrun.stats.pools import compute_pooled_value, sum_counts

# Each candidate answer is scored against each gold value, so both counts are limited.
_MAX_GOLD_VALUES = 30
_MAX_CANDIDATES = 30
_TOLERANCE = 1e-9


def find_inflated_metrics(evaluation: Evaluation) -> dict[str, str]:
    """Return the reason for each metric that scores a missing answer above some other."""
    if not any(outcome.reasons for outcome, _ in evaluation.table.outcome_counts):
        return {}
    job = evaluation.job
    reasons = {}
    metric_types = job.plugin.metric_types
    for index, metric in enumerate(list_pooled_metrics(job.benchmark)):
        if metric_types.is_builtin(metric) or metric.answered_only or not metric.counts_unanswered:
            continue
        if _rewards_omission(evaluation, metric, index):
            reasons[metric.name] = (
                f"its type {metric.type} scores a missing or invalid answer above a wrong one"
            )
    return reasons


def _rewards_omission(evaluation: Evaluation, metric: Metric, index: int) -> bool:
    """Return whether any substitution makes the pooled metric at `index` worse."""
    values = _iter_values(evaluation, metric, index)
    actual = next(values)
    if actual is None:
        return False

    sign = 1 if metric.better == "higher" else -1
    return any(value is not None and sign * (actual - value) > _TOLERANCE for value in values)


def _iter_values(evaluation: Evaluation, metric: Metric, index: int) -> Iterator[float | None]:
    """Yield the actual value, and then the value after each substitution.

    A candidate replaces one unanswered prediction, all that have one gold value, and all of them.
    """
    scorer = evaluation.scorer
    gold_values = evaluation.gold.answers.distinct
    totals = sum_counts(
        _scale_counts(outcome.counts[index], frequency)
        for outcome, frequency in evaluation.table.outcome_counts
    )

    def compute_value(*changes: Counts) -> float | None:
        return compute_pooled_value(
            sum_counts([totals.items(), *changes]),
            lambda sums: evaluation.job.plugin.metric_types.pool_counts(metric, sums),
        )

    yield compute_value()

    frequencies = _count_unanswered(evaluation, index).most_common(_MAX_GOLD_VALUES)
    for record in _list_candidates(evaluation, metric):
        all_changes = []
        for (gold_code, missing_counts), frequency in frequencies:
            counts = scorer.score_declared_metrics(gold_values[gold_code], record).counts[index]
            change = _scale_counts(counts, 1) + _scale_counts(missing_counts, -1)
            all_changes.append(_scale_counts(change, frequency))
            yield compute_value(change)
            if frequency > 1:
                yield compute_value(all_changes[-1])
        yield compute_value(*all_changes)


def _count_unanswered(evaluation: Evaluation, index: int) -> Counter[tuple[int, Counts | None]]:
    """Count the results without an answer for the metric at `index`, by gold code and counts."""
    table = evaluation.table
    gold_column = evaluation.gold.answers
    has_reasons = table.broadcast([bool(outcome.reasons) for outcome in table.outcomes])
    positions, repeats = np.nonzero(has_reasons[table.cohort])
    rows = table.cohort[positions]
    cells = zip(gold_column.codes[rows].tolist(), table.codes[rows, repeats].tolist(), strict=True)

    frequencies: Counter[tuple[int, Counts | None]] = Counter()
    for (gold_code, code), frequency in Counter(cells).items():
        missing = evaluation.scorer.score_declared_metrics(gold_column.distinct[gold_code], None)
        if table.outcomes[code].counts[index] == missing.counts[index]:  # not another field's error
            frequencies[gold_code, missing.counts[index]] += frequency
    return frequencies


def _list_candidates(evaluation: Evaluation, metric: Metric) -> list[Record]:
    """Return the run's first predictions, and one for each label of a single-label metric."""
    candidates = evaluation.answers.records[:_MAX_CANDIDATES]
    for reference in evaluation.gold.references:
        if reference.answer == metric.answer and reference.answer.kind == "label":
            for label in islice(reference.labels, _MAX_CANDIDATES):
                data: Data = {}
                assign_field(data, metric.prediction, label)
                candidates.append(Record(data, "<substitute>"))
    return candidates


def _scale_counts(counts: Counts | None, factor: int) -> Counts:
    return tuple((key, count * factor) for key, count in counts or ())
