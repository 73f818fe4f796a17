"""Bounds each metric over the grades that the ungraded answers could have."""

from dataclasses import replace

from msgspec import structs

from benchrun.scoring.aggregation import Aggregates, Aggregator
from benchrun.scoring.evaluation import Evaluation
from benchrun.scoring.scores import score_answers


def add_ungraded_bounds(evaluation: Evaluation, aggregates: Aggregates) -> Aggregates:
    """Return `aggregates` with `bounds` on each metric that depends on an ungraded answer.

    Those answers have the worst value so far. The other bound is the score with the best one.
    """
    if not any(outcome.status == "ungraded" for outcome, _ in evaluation.table.outcome_counts):
        return aggregates
    job = evaluation.job
    best_table, _ = score_answers(
        job,
        evaluation.gold,
        evaluation.join,
        evaluation.answers,
        evaluation.grades.replace_ungraded_with_best(job.benchmark),
        evaluation.scorer,
        evaluation.workers,
        run_invariants=False,
    )
    worst_values = Aggregator(job, evaluation.table).compute_values()
    metrics = dict(aggregates.metrics)
    for name, best_value in Aggregator(job, best_table).compute_values().items():
        value = metrics[name].value
        if value is not None and best_value is not None and best_value != worst_values[name]:
            bounds = min(value, best_value), max(value, best_value)
            metrics[name] = replace(metrics[name], bounds=bounds)
    return structs.replace(aggregates, metrics=metrics)
