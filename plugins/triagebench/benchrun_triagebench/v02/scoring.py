"""The authors' metrics, and their scorer's result. See "Metrics" in `spec/triagebench-0.2.md`.

The core computes `accuracy` for each task. `Result.keep` is the task's required action.
"""

import benchrun
from benchrun_triagebench.protocol import (
    Results,
    Units,
    compute_rate,
    compute_wilson_interval,
    is_attempted,
    is_correct,
)
from benchrun_triagebench.task import ASK, ASSESS, Data
from benchrun_triagebench.v02.task import VERSION


def compute_metrics(results: Results) -> dict[str, benchrun.Mean]:
    return {name: benchrun.Mean(units) for name, units in _get_units_by_metric(results).items()}


def _get_units_by_metric(results: Results) -> dict[str, Units]:
    attempts = [result for result in results if is_attempted(result)]
    return {
        "exact_decision_accuracy": [([result], is_correct(result)) for result in attempts],
        "coverage": [([result], is_attempted(result)) for result in results],
        "valid_output_rate": [([result], result.status == "scored") for result in attempts],
        "matched_pair_accuracy": [
            (pair, all(map(is_correct, pair))) for pair in benchrun.pairs(attempts)
        ],
    }


def compute_protocol(results: Results) -> Data:
    units = _get_units_by_metric(results)
    attempts = [result for result in results if is_attempted(result)]
    by_action = {}
    for action in (ASK, ASSESS):
        correctness = [is_correct(result) for result in attempts if result.keep == action]
        by_action[action] = {
            "correct": sum(correctness),
            "total": len(correctness),
            "accuracy": compute_rate(correctness),
        }

    outcomes = {
        name: [outcome for _, outcome in metric_units] for name, metric_units in units.items()
    }
    interval_metrics = ("exact_decision_accuracy", "valid_output_rate", "matched_pair_accuracy")
    return {
        "benchmark_version": VERSION,
        "total_tasks": len(results),
        "submitted_tasks": len(attempts),
        "valid_predictions": sum(outcomes["valid_output_rate"]),
        "evaluated_pairs": len(outcomes["matched_pair_accuracy"]),
        **{name: compute_rate(values) for name, values in outcomes.items()},
        "by_required_action": by_action,
        "confidence_intervals_95": {
            name: compute_wilson_interval(outcomes[name]) for name in interval_metrics
        },
    }
