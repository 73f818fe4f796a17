"""Replays the orders in a gold record, for the invariants.

Each function skips the running invariant if the gold record does not determine every state.
"""

from collections.abc import Iterator, Mapping

import benchrun
from benchrun_ccip.replay import Replay, replay_order
from benchrun_ccip.rules import FIELD_BY_RULE, Rule
from benchrun_ccip.scenario import UNKNOWN, Order, Scenario


def replay_or_skip(scenario: Scenario, order: Order) -> Replay:
    """Replay `order`. Skip the invariant if the effects of any step are unknown."""
    scenario.skip_if_unread("gold_intervention_order", "current_state", "available_interventions")
    replayed = replay_order(scenario, order)
    for step in replayed.steps:
        for _, _, new_state in step.changes:
            if new_state == UNKNOWN:
                scenario.skip_if_unread(
                    "available_interventions.effects", "gold_expected_transition_path"
                )
                raise benchrun.Skip(f"the effects of {step.intervention} are not known")
    return replayed


@benchrun.cache_per_case
def replay_gold_order(scenario: Scenario) -> Replay:
    return replay_or_skip(scenario, scenario.gold_order)


@benchrun.cache_per_case
def find_changed_items(scenario: Scenario) -> Mapping[str, str]:
    """Map each item that the gold order changes to the first intervention that changes it."""
    first_changed_by = {}
    # Iterating in reverse lets an earlier step overwrite a later one.
    for step in reversed(replay_gold_order(scenario).steps):
        for item, _, _ in step.changes:
            first_changed_by[item] = step.intervention
    return first_changed_by


def find_gold_violations(scenario: Scenario, *rules: Rule) -> Iterator[str]:
    """Yield a message for each violation of `rules` by the gold order."""
    for violation in replay_gold_order(scenario).violations:
        if violation.rule in rules:
            yield f"gold_intervention_order fails at {violation}"
    scenario.skip_if_unread(*[FIELD_BY_RULE[rule] for rule in rules])
