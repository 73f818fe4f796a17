"""Build a report's `details`: the scope, the protocol's result, and additional metrics."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import benchrun
from benchrun import counted, listing
from benchrun_medbench.averages import filter_by_variants, get_rate_keys, group_by_dataset, mean
from benchrun_medbench.by_case import build_by_case
from benchrun_medbench.calibration import compute_calibration
from benchrun_medbench.layout import FORMAT_VARIANTS, LETTERS, VARIANTS, Data
from benchrun_medbench.protocol import compute_protocol
from benchrun_medbench.scoring import Outcome
from benchrun_medbench.selection import build_rankings


def build_details(outcomes: Sequence[Outcome], context: benchrun.Context) -> Data:
    rankings = build_rankings(outcomes)
    result = compute_protocol(outcomes, rankings)
    variants = [name for name in VARIANTS if filter_by_variants(outcomes, name)]
    return {
        "scope": {
            "name": outcomes[0].scope,
            "narrowed": any(context.options[name].strip() for name in ("datasets", "variants")),
            "datasets": list(result["datasets"]),
            "variants": variants,
            "cases": len(outcomes),
            "requests": sum(outcome.request_count for outcome in outcomes),
        },
        "model": outcomes[0].model,
        "departures": list(_describe_departures(outcomes, context)),
        "undefined": list(_describe_undefined_metrics(outcomes, variants)),
        "datasets_averaged": _count_averaged_datasets(result["datasets"]),
        "best_macro_f1": mean(
            map(
                _compute_best_macro_f1,
                group_by_dataset(filter_by_variants(outcomes, LETTERS)).values(),
            )
        ),
        "protocol": result,
        "beyond_protocol": compute_calibration(rankings),
        "by_case": build_by_case(outcomes, rankings),
    }


def _compute_best_macro_f1(dataset: Sequence[Outcome]) -> float | None:
    """Return a perfect model's macro-F1. A class that is never the sole reference has F1 0."""
    gold_labels = {outcome.sole_label for outcome in dataset} - {None}
    return len(gold_labels) / len(dataset[0].classes) if gold_labels else None


def _describe_departures(outcomes: Sequence[Outcome], context: benchrun.Context) -> Iterator[str]:
    """Yield each way in which the options or the responses depart from the authors' protocol."""
    if context.options["unanswered"] == "wrong":
        count = sum(
            verdict.label is None for outcome in outcomes for verdict in outcome.verdicts.values()
        )
        yield f"{counted(count, 'unanswered decision')} counted as wrong"
    if boolean_answer_count := sum(outcome.boolean_answer_count for outcome in outcomes):
        yield f"{counted(boolean_answer_count, 'OBS answer')} of true or false counted as 1 or 0"
    tolerance = context.options["probability_tolerance"]
    if tolerance != (default := context.benchmark.options["probability_tolerance"].default):
        yield f"probabilities sum to 1 within {tolerance:g}, not {default}"


def _describe_undefined_metrics(outcomes: Sequence[Outcome], variants: list[str]) -> Iterator[str]:
    """Yield each reason that a metric is `null` or absent."""
    missing_variants = [name for name in VARIANTS if name not in variants]
    if missing_variants:
        yield f"the scope has no {listing(missing_variants)}"
    for name in FORMAT_VARIANTS:
        verdicts = [outcome.verdicts[name] for outcome in filter_by_variants(outcomes, name)]
        if missing_count := sum(verdict.confidence is None for verdict in verdicts):
            yield (
                f"{name} has no probabilities in {missing_count:,} of "
                f"{counted(len(verdicts), 'case')}"
            )


def _count_averaged_datasets(datasets: Mapping[str, Any]) -> Data:
    """Count the datasets that have a value for each NONE and ABSTAIN metric."""
    counts = {}
    for section in ("none", "abstain"):
        results = [result[section] for result in datasets.values() if section in result]
        counts[section] = {
            key: sum(result[key] is not None for result in results)
            for key in get_rate_keys(results)
        }
    return counts
