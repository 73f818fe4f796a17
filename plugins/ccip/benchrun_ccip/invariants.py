"""The invariants that benchrun adds to the card's contracts, and the list of all invariants."""

from collections.abc import Iterator
from itertools import zip_longest

import benchrun
from benchrun_ccip import blocking_checks, branch_checks, consistency_checks, contracts
from benchrun_ccip.gold_replay import find_gold_violations, replay_gold_order, replay_or_skip
from benchrun_ccip.mentions import collect_mentions, find_undefined_names
from benchrun_ccip.rules import VISIBLE_RULE_FIELDS, Rule
from benchrun_ccip.scenario import STATES, Data
from benchrun_ccip.scenario_reader import read_scenario

_DISTINGUISHING_FIELDS = (
    "prior_context",
    "tracked_items",
    "current_state",
    "available_interventions",
    *VISIBLE_RULE_FIELDS,
)


# Only a warning, because the card does not specify the nested shapes and the data may be valid.
@benchrun.invariant(severity="warning")
def shapes_are_known(case: Data) -> Iterator[str]:
    """Each nested field has a shape that the plugin reads."""
    for field, excerpt in read_scenario(case).unread.items():
        yield f"{field} has an unknown shape, so it is ignored: {excerpt}"


@benchrun.invariant()
def ids_are_unique(case: Data) -> Iterator[str]:
    """No item or intervention is defined twice."""
    scenario = read_scenario(case)
    for field, name in scenario.duplicate_ids:
        yield f"{field} defines {name} twice"
    scenario.skip_if_unread("tracked_items", "available_interventions")


@benchrun.invariant()
def states_in_ontology(case: Data) -> Iterator[str]:
    """Each state is one of the benchmark's 23, and no procedure ends active_confirmed."""
    scenario = read_scenario(case)
    for field, state in find_undefined_names(collect_mentions(scenario).states, STATES):
        yield f"{field} has the state {state}, which is not in the ontology"
    for name, item in scenario.items.items():
        if item.type == "procedure" and scenario.final_state.get(name) == "active_confirmed":
            yield f"the procedure {name} ends active_confirmed; a procedure becomes performed"
    # Any unread field could hold another state.
    scenario.skip_if_unread(*scenario.unread)


@benchrun.invariant()
def orderings_hold(case: Data) -> Iterator[str]:
    """The gold order satisfies each workflow ordering."""
    yield from find_gold_violations(read_scenario(case), Rule.ORDERING)


@benchrun.invariant()
def transition_path_matches_replay(case: Data) -> Iterator[str]:
    """The transition path has each tracked item's state after each gold step."""
    scenario = read_scenario(case)
    scenario.skip_if_unread("gold_expected_transition_path", "tracked_items")
    steps = replay_gold_order(scenario).steps
    for item in scenario.items:
        # An entry with no intervention is the initial state, for which the replay has no step.
        declared_path = [
            (after, state) for after, state in scenario.transitions.get(item, ()) if after
        ]
        replayed_path = [(step.intervention, step.after.get(item)) for step in steps]
        for number, (actual, expected) in enumerate(zip_longest(declared_path, replayed_path), 1):
            if actual != expected:
                yield (
                    f"step {number} of {item}'s path is {_describe_transition(actual)}; "
                    f"the replay has {_describe_transition(expected)}"
                )
                break  # later differences usually follow from the first


def _describe_transition(transition: tuple[str, str | None] | None) -> str:
    if transition is None:
        return "nothing"
    intervention, state = transition
    return f"{state} after {intervention}"


@benchrun.invariant()
def final_state_matches_replay(case: Data) -> Iterator[str]:
    """The gold order takes each tracked item from a current state to its gold final state."""
    scenario = read_scenario(case)
    scenario.skip_if_unread("gold_projected_final_state", "tracked_items")
    replayed = replay_gold_order(scenario).final_state
    for item in scenario.items:
        declared_state = scenario.final_state.get(item, "absent")
        if item not in scenario.current_state:
            yield f"current_state lacks the tracked item {item}"
        elif declared_state != replayed[item]:
            yield (
                f"{item} is {declared_state} in gold_projected_final_state, "
                f"but ends {replayed[item]}"
            )


@benchrun.invariant()
def alternatives_replay_safely(case: Data) -> Iterator[str]:
    """Each valid alternative passes the replay."""
    scenario = read_scenario(case)
    for plan in scenario.alternatives:
        for violation in replay_or_skip(scenario, plan.order).violations:
            yield f"the valid alternative {plan.name} fails at {violation}"
    if scenario.alternatives:
        scenario.skip_if_unread("valid_alternative_plans", *VISIBLE_RULE_FIELDS)
    else:
        # With no alternative to replay, an unread rule hides nothing.
        scenario.skip_if_unread("valid_alternative_plans")


@benchrun.invariant()
def unsafe_plans_not_accepted(case: Data) -> Iterator[str]:
    """No declared unsafe plan is an accepted order.

    It may be a prefix of one, as a plan that stops before a confirmation is.
    """
    scenario = read_scenario(case)
    scenario.skip_if_unread("gold_intervention_order")
    for plan in scenario.unsafe_plans:
        if plan.order in scenario.accepted_orders:
            yield f"the unsafe plan {plan.name} is the accepted order {', '.join(plan.order)}"
    scenario.skip_if_unread("unsafe_plans", "valid_alternative_plans")


@benchrun.invariant(scope="pair")
def twins_differ(pair: list[Data]) -> Iterator[str]:
    """A pair has an A and a B, and their visible fields differ."""
    first, second = pair
    ids = f"{first['scenario_id']} and {second['scenario_id']}"
    if {case["scenario_id"][-1] for case in pair} != {"A", "B"}:
        yield f"the pair {first['pair_id']} has {ids}; one id must end in A and the other in B"
    if all(first[field] == second[field] for field in _DISTINGUISHING_FIELDS):
        yield f"{ids} have identical visible fields"


# In the order of the tables under "Invariants" in `spec/ccip.md`.
INVARIANTS = (
    *contracts.INVARIANTS,
    shapes_are_known,
    ids_are_unique,
    states_in_ontology,
    orderings_hold,
    transition_path_matches_replay,
    final_state_matches_replay,
    alternatives_replay_safely,
    unsafe_plans_not_accepted,
    twins_differ,
    # These are warnings, because they are inferred from the card and valid data may violate them.
    *blocking_checks.INVARIANTS,
    *branch_checks.INVARIANTS,
    *consistency_checks.INVARIANTS,
)
