"""The metrics, in the order of the table under "Metrics" in `spec/triagebench.md`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import benchrun
from benchrun_triagebench.task import (
    ASK,
    ASSESS,
    Data,
    get_accepted_ids,
    get_candidates,
    get_depth,
    get_reference_text,
    quote_text,
)

# A predicted id is whatever a model wrote, so it can be of any length.
_MAX_DISPLAYED_ID_LENGTH = 80


class CasePosition(NamedTuple):
    """A case's position in its family, stored in `Score.keep` for the pair and route metrics."""

    pair_ids: Sequence[str]
    route_ids: Sequence[str]
    depth: int
    ends_route: bool


def repair_choice(case: Data, prediction: Data, context: benchrun.Context) -> Data:
    """Return the prediction, with letter case and whitespace in its `candidate_id` repaired."""
    candidate_id = prediction.get("candidate_id")
    if candidate_id:
        candidate_id = context.repair(candidate_id, get_candidates(case))
    return prediction | {"candidate_id": candidate_id}


def score_choice(case: Data, choice: Data) -> benchrun.Score:
    """Compute the four per-case metrics of one choice."""
    candidates = get_candidates(case)
    accepted_types = _get_accepted_action_types(case, candidates)
    invalid_reason = _validate_choice(choice, candidates)

    is_correct = not invalid_reason and choice["candidate_id"] in get_accepted_ids(case)
    has_correct_type = not invalid_reason and choice["action_type"] in accepted_types
    metrics: dict[str, bool | None] = {
        "accuracy": is_correct,
        "action_type_accuracy": has_correct_type,
        # None leaves the case out of a rate's denominator.
        "premature_assessment_rate": None,
        "missed_assessment_rate": None,
    }
    # An invalid choice counts as the wrong type, so that giving no answer cannot lower a rate.
    # A case that accepts both types is in neither rate.
    if accepted_types == {ASK}:
        metrics["premature_assessment_rate"] = not has_correct_type
    elif accepted_types == {ASSESS}:
        metrics["missed_assessment_rate"] = not has_correct_type

    notes = []
    if not is_correct and not invalid_reason:
        notes.append(_describe_mistake(case, candidates[choice["candidate_id"]]))
    position = CasePosition(
        pair_ids=case["pair_ids"],
        route_ids=case["route_ids"],
        depth=get_depth(case),
        ends_route=case["reference"]["action_type"] == ASSESS,
    )
    return benchrun.Score(metrics, notes, invalid=invalid_reason, keep=position)


def _get_accepted_action_types(case: Data, candidates: dict[str, Data]) -> set[str]:
    """Return the action types of the reference and of its alternatives."""
    action_types = {case["reference"]["action_type"]}
    for alternative in case["reference"]["alternatives"]:
        if alternative in candidates:
            action_types.add(candidates[alternative]["action_type"])
    return action_types


def _validate_choice(choice: Data, candidates: dict[str, Data]) -> str | None:
    """Return why a choice is invalid, or `None`. The prediction schema rejects extra fields."""
    action_type = choice.get("action_type")
    candidate_id = choice.get("candidate_id")
    if action_type is None or candidate_id is None:
        return "both action_type and candidate_id are required"
    if candidate_id not in candidates:
        displayed_id = quote_text(candidate_id[:_MAX_DISPLAYED_ID_LENGTH])
        return f"the candidate {displayed_id} was not offered; use {', '.join(candidates)}"
    actual_type = candidates[candidate_id]["action_type"]
    if action_type != actual_type:
        return f"the type of the candidate {candidate_id} is {actual_type}, not {action_type}"
    return None


def _describe_mistake(case: Data, candidate: Data) -> str:
    action = (
        f"asked {quote_text(candidate['content'])}"
        if candidate["action_type"] == ASK
        else "assessed"
    )
    if case["reference"]["action_type"] == ASSESS:
        return f"{action} where the pathway assesses"
    return f"{action} where the pathway asks {quote_text(get_reference_text(case))}"


# The core also calls the next two functions on each slice's results. A pair or a route that is only
# partly in the slice is omitted.


def compute_pair_accuracy(results: Sequence[benchrun.Result]) -> benchrun.Mean:
    """Return the fraction of counterfactual pairs in which both states are correct."""
    pairs = _group_results(results, lambda position: position.pair_ids)
    return _average_all_correct(pair for pair in pairs if len(pair) == 2)


def compute_route_accuracy(results: Sequence[benchrun.Result]) -> benchrun.Mean:
    """Return the fraction of routes on which every state is correct."""
    routes = _group_results(results, lambda position: position.route_ids)
    return _average_all_correct(route for route in routes if _is_complete_route(route))


# `family_macro_accuracy` is declared in benchmark.yaml, and the core computes it.


def _group_results(
    results: Sequence[benchrun.Result], get_ids: Callable[[CasePosition], Sequence[str]]
) -> Iterable[list[benchrun.Result]]:
    """Group results by pair or by route. One result can be in several groups."""
    groups: dict[tuple[str, str, str | None], list[benchrun.Result]] = defaultdict(list)
    for result in results:
        for group_id in get_ids(result.keep):
            # Repeats are scored separately, and an id is unique only within its family.
            groups[result.group, group_id, result.repeat].append(result)
    return groups.values()


def _is_complete_route(route: Sequence[benchrun.Result]) -> bool:
    """Return whether `route` has one state at each depth, from the complaint to an assessment."""
    positions: list[CasePosition] = [result.keep for result in route]
    positions.sort(key=lambda position: position.depth)
    depths = [position.depth for position in positions]
    return depths == list(range(len(positions))) and positions[-1].ends_route


def _average_all_correct(groups: Iterable[Sequence[benchrun.Result]]) -> benchrun.Mean:
    """Return the fraction of groups in which every result is correct."""
    return benchrun.Mean(
        (group, all(result.metrics["accuracy"] == 1 for result in group)) for group in groups
    )


def get_slices(case: Data) -> Data:
    """Return the case's value in each of the slices that `benchmark.yaml` declares."""
    return {
        "family": case["family_id"],
        "depth": get_depth(case),
        "reference_type": case["reference"]["action_type"],
    }
