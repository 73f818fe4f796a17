"""Warnings for a `gold_blocked_interventions` that disagrees with the scenario's rules."""

from collections.abc import Iterator

import benchrun
from benchrun_ccip.gold_replay import replay_gold_order
from benchrun_ccip.replay import is_forbidden
from benchrun_ccip.rules import REQUIREMENTS, VISIBLE_RULE_FIELDS, Rule
from benchrun_ccip.scenario import Condition, Data, Scenario, StateRule
from benchrun_ccip.scenario_reader import read_scenario

_FIELD = "gold_blocked_interventions"


@benchrun.invariant(severity="warning")
def blocked_list_matches_rules(case: Data) -> Iterator[str]:
    """Each intervention that is blocked at the start is listed as blocked, and each listed one has
    a rule that could block it.
    """
    scenario = read_scenario(case)
    for name, rules in _find_initial_blocking_rules(scenario).items():
        if rules and name not in scenario.blocked:
            rule, condition = rules[0]
            yield f"{_FIELD} lacks {name}, which its {rule} on {condition.item} blocks at the start"
        elif not rules and name in scenario.blocked and not _may_be_blocked(scenario, name):
            # An unread branch could be what blocks it.
            scenario.skip_if_unread("conditional_branches")
            yield f"{_FIELD} has {name}, which no rule blocks"


@benchrun.invariant(severity="warning")
def unblocking_matches_rules(case: Data) -> Iterator[str]:
    """Each unblock_when agrees with the rules of its intervention, and holds when the gold order
    first runs that intervention.
    """
    scenario = read_scenario(case)
    blocking_rules = _find_initial_blocking_rules(scenario)
    if scenario.has_unread_unblocking or (scenario.blocked and not any(scenario.blocked.values())):
        raise benchrun.Skip(f"{_FIELD} does not give the states that unblock each intervention")

    for name, unblock_when in scenario.blocked.items():
        # It must name the item of each rule that blocks the intervention at the start.
        named_items = {unblocking.item for unblocking in unblock_when}
        for rule, condition in blocking_rules.get(name, ()):
            if condition.item not in named_items:
                yield f"the unblock_when of {name} omits its {rule} on {condition.item}"
        # It must not wait for a state in which a rule would still forbid the intervention.
        for rule, condition in scenario.state_rules.get(name, ()):
            for unblocking in unblock_when:
                if unblocking.item == condition.item and _forbids_every_state(
                    rule, condition, unblocking
                ):
                    yield f"the unblock_when of {name} has {unblocking}, which its {rule} forbids"

    # It must hold when the gold order first runs the intervention. `pop` skips later runs.
    pending = dict(scenario.blocked)
    for step in replay_gold_order(scenario).steps:
        for unblocking in pending.pop(step.intervention, ()):
            if unblocking.is_decidable(step.before) and not unblocking.is_satisfied(step.before):
                yield (
                    f"the unblock_when of {step.intervention} has {unblocking}, "
                    f"but step {step.number} runs it while that item is "
                    f"{step.before[unblocking.item]}"
                )


@benchrun.cache_per_case
def _find_initial_blocking_rules(scenario: Scenario) -> dict[str, list[StateRule]]:
    """Return the rules that block each intervention in `current_state`.

    A contraindication or an active constraint always blocks. The card does not specify whether an
    unmet precondition or dependency does. Assume that it does if gold lists a blocked intervention
    that no other rule forbids.
    """
    scenario.skip_if_unread(_FIELD, "current_state", "available_interventions")
    scenario.skip_if_unread(*VISIBLE_RULE_FIELDS)
    with_requirements: dict[str, list[StateRule]] = {}
    without_requirements: dict[str, list[StateRule]] = {}
    for name in scenario.interventions:
        with_requirements[name], without_requirements[name] = [], []
        for rule, condition in scenario.state_rules.get(name, ()):
            if is_forbidden(rule, condition, scenario.current_state):
                with_requirements[name].append((rule, condition))
                if rule not in REQUIREMENTS:
                    without_requirements[name].append((rule, condition))
    for name in scenario.blocked:
        if with_requirements.get(name) and not without_requirements[name]:
            return with_requirements
    return without_requirements


def _may_be_blocked(scenario: Scenario, name: str) -> bool:
    """Return whether any rule may block the intervention at some point of the gold order."""
    if (
        any(name in group for group in scenario.exclusions)
        or any(name in branch.order for branch in scenario.branches)
        or any(name == after for _, after in scenario.orderings)
    ):
        return True
    snapshots = [
        scenario.current_state,
        *(step.after for step in replay_gold_order(scenario).steps),
    ]
    return any(
        is_forbidden(rule, condition, item_states) or not condition.is_decidable(item_states)
        for rule, condition in scenario.state_rules.get(name, ())
        for item_states in snapshots
    )


def _forbids_every_state(rule: Rule, condition: Condition, unblocking: Condition) -> bool:
    """Return whether `rule` forbids its intervention in every state that `unblocking` allows."""
    return all(
        is_forbidden(rule, condition, {unblocking.item: state}) for state in unblocking.states
    )


INVARIANTS = (blocked_list_matches_rules, unblocking_matches_rules)
