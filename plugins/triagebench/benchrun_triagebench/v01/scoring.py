"""The authors' v0.1 metrics, and their scorer's result."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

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
from benchrun_triagebench.v01.case import Action, get_action, has_effect


class Decision(NamedTuple):
    """The `keep` of a case's score. `choice` is `None` unless it is a candidate."""

    reference: Action
    choice: Action | None
    pairs: Sequence[Data]


def read_choice(case: Data, prediction: Data, context: benchrun.Context) -> Action | None:
    """Return the predicted action with its target repaired, or `None` if a field is absent."""
    if "action_type" not in prediction or "target_node_id" not in prediction:
        return None
    targets = [candidate["target_node_id"] for candidate in case["candidates"]]
    # The authors' runner also accepts an integer for a target that is all digits.
    target = context.repair(str(prediction["target_node_id"]), targets)
    return Action(prediction["action_type"], target)


def score_choice(case: Data, choice: Action | None) -> benchrun.Score:
    """Compute `accuracy`. The other metrics are pooled from the score's `keep`."""
    reference = get_action(case["reference"])
    invalid_reason = _validate_choice(case, choice)
    decision = Decision(reference, None if invalid_reason else choice, case.get("pairs", ()))
    notes = []
    if decision.choice not in (None, reference):
        notes.append(f"chose {decision.choice}, not {reference}")
    metrics = {"accuracy": decision.choice == reference}
    return benchrun.Score(metrics, notes, invalid=invalid_reason, keep=decision)


def _validate_choice(case: Data, choice: Action | None) -> str | None:
    """Return why a choice is invalid, or `None`. The prediction schema rejects extra fields."""
    if choice is None:
        return "both action_type and target_node_id are required"
    candidates = [get_action(candidate) for candidate in case["candidates"]]
    if choice not in candidates:
        offered = benchrun.listing(map(str, candidates))
        return f"{choice} was not offered; use one of {offered}"
    return None


def get_slices(case: Data) -> Data:
    """Return the case's value in each of the slices that `benchmark.yaml` declares."""
    patient_turn_count = sum(turn["role"] == "patient" for turn in case["dialogue_prefix"])
    return {
        "family": case["pathway"]["family"],
        "depth": max(patient_turn_count - 1, 0),  # the first turn is the complaint
        "reference_type": case["reference"]["action_type"],
    }


def compute_metrics(results: Results) -> dict[str, benchrun.Mean]:
    return {name: benchrun.Mean(units) for name, units in _get_units_by_metric(results).items()}


def _get_units_by_metric(results: Results) -> dict[str, Units]:
    attempts = [result for result in results if is_attempted(result)]
    questions = [result for result in attempts if result.keep.reference.action_type == ASK]
    assessments = [result for result in attempts if result.keep.reference.action_type == ASSESS]
    return {
        "exact_decision_accuracy": [([result], is_correct(result)) for result in attempts],
        "current_action_accuracy": _compare_field(attempts, "action_type"),
        "target_node_accuracy": _compare_field(attempts, "target_node_id"),
        "next_question_accuracy": _compare_field(questions, "target_node_id"),
        "assessment_route_accuracy": _compare_field(assessments, "target_node_id"),
        "counterfactual_pair_accuracy": _score_pairs(attempts),
        "valid_output_rate": [([result], _is_valid(result)) for result in attempts],
        "coverage": [([result], is_attempted(result)) for result in results],
    }


def _is_valid(result: benchrun.Result) -> bool:
    # The core rejects a prediction that has an extra field, even if its choice is a candidate.
    return result.status == "scored"


def _compare_field(results: Results, field: str) -> Units:
    """Return whether each result's choice equals its reference in `field`."""
    units: Units = []
    for result in results:
        reference, choice, _ = result.keep
        is_equal = _is_valid(result) and getattr(choice, field) == getattr(reference, field)
        units.append(([result], is_equal))
    return units


def _score_pairs(results: Results) -> Units:
    """Return whether the choices in each complete pair differ as expected, right or not."""
    members_by_pair: dict[tuple[str, str | None], list[benchrun.Result]] = defaultdict(list)
    units: Units = []
    for result in results:
        for pair in result.keep.pairs:
            members = members_by_pair[pair["pair_id"], result.repeat]
            members.append(result)
            if len(members) == 2:
                first, second = (member.keep.choice for member in members)
                are_valid = all(map(_is_valid, members))
                units.append(
                    (members, are_valid and has_effect(first, second, pair["expected_effect"]))
                )
    return units


def compute_protocol(results: Results) -> Data:
    outcomes = {
        name: [outcome for _, outcome in units]
        for name, units in _get_units_by_metric(results).items()
    }
    return {
        "benchmark_version": "v0.1",
        "total_cases": len(results),
        "submitted_cases": sum(outcomes["coverage"]),
        "valid_predictions": sum(outcomes["valid_output_rate"]),
        "total_pairs": len(_score_pairs(results)),
        "evaluated_pairs": len(outcomes["counterfactual_pair_accuracy"]),
        **{name: compute_rate(values) for name, values in outcomes.items()},
        "confidence_intervals_95": {
            name: compute_wilson_interval(values) for name, values in outcomes.items()
        },
    }
