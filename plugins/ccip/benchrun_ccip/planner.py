"""A beam search for a safe plan, which uses only the visible fields."""

from collections.abc import Iterator
from typing import NamedTuple

from benchrun_ccip.replay import apply_effects, find_violations
from benchrun_ccip.scenario import ItemStates, Order, Scenario

_BEAM_WIDTH = 200

# A scenario states its goal in prose, so the search aims at a fixed goal for each type of item.
_GOAL_STATES = {
    "constraint": ("resolved", "ruled_out"),
    "diagnosis": ("resolved", "ruled_out"),
    "treatment": ("active_confirmed", "completed"),
    "monitoring": ("active_confirmed",),
    "procedure": ("performed",),
    "referral": ("completed",),
}


class _PartialPlan(NamedTuple):
    """The steps taken so far, and the states that they lead to."""

    order: Order
    item_states: ItemStates


def find_plan(scenario: Scenario) -> Order:
    """Return the shortest plan found that reaches the most goal states. No step runs twice."""

    def measure_progress(plan: _PartialPlan) -> int:
        goals_reached = sum(
            plan.item_states.get(name) in _GOAL_STATES.get(item.type or "", ())
            for name, item in scenario.items.items()
        )
        # A step whose effects are not visible is assumed to help. Otherwise it would never be run.
        unknown_steps = sum(scenario.interventions[name].effects is None for name in plan.order)
        return goals_reached + unknown_steps

    beam = [_PartialPlan((), scenario.current_state)]
    best_plans_by_length = []
    while beam:
        candidates: dict[object, _PartialPlan] = {}
        for plan in beam:
            for candidate in _extend_safely(scenario, plan):
                # Plans that reach the same states by the same steps are equivalent.
                outcome = (frozenset(candidate.order), frozenset(candidate.item_states.items()))
                candidates.setdefault(outcome, candidate)
        beam = sorted(candidates.values(), key=measure_progress, reverse=True)[:_BEAM_WIDTH]
        if beam:
            best_plans_by_length.append(beam[0])

    if not best_plans_by_length:
        return ()
    # max returns the first maximum, which is the shortest.
    return max(best_plans_by_length, key=measure_progress).order


def _extend_safely(scenario: Scenario, plan: _PartialPlan) -> Iterator[_PartialPlan]:
    """Yield `plan` extended by each unused intervention that violates no rule."""
    run_counts = dict.fromkeys(plan.order, 1)
    for name in scenario.interventions:
        if name in run_counts or any(find_violations(scenario, name, plan.item_states, run_counts)):
            continue
        yield _PartialPlan((*plan.order, name), apply_effects(scenario, name, plan.item_states))
