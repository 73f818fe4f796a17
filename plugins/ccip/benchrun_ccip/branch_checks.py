"""Warnings for conditional branches that can never be taken, or that can be taken together."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import benchrun
from benchrun_ccip.gold_replay import replay_gold_order
from benchrun_ccip.replay import apply_effects, find_violations
from benchrun_ccip.rules import FIELD_BY_RULE, VISIBLE_RULE_FIELDS
from benchrun_ccip.scenario import UNKNOWN, Branch, Data, ItemStates, Scenario
from benchrun_ccip.scenario_reader import read_scenario


@benchrun.invariant(severity="warning")
def branches_replay_safely(case: Data) -> Iterator[str]:
    """Once its condition holds, each branch can run from some point of the gold order."""
    scenario = read_scenario(case)
    order_length = len(scenario.gold_order)
    for branch in _get_branches_or_skip(scenario):
        if set(branch.order) <= set(scenario.gold_order):
            continue  # these are gold steps, which the contracts already check
        violation = _find_first_violation(scenario, [branch], gold_step_count=order_length)
        if not violation:
            continue
        # Gold does not specify where a branch leaves the gold order, so try every position.
        if all(
            _find_first_violation(scenario, [branch], gold_step_count=count)
            for count in range(order_length)
        ):
            yield (
                f"the branch {branch.name} cannot run; after the gold order it fails at {violation}"
            )


@benchrun.invariant(severity="warning")
def branches_exclude_each_other(case: Data) -> Iterator[str]:
    """Any two branches have different conditions, and cannot both be taken."""
    scenario = read_scenario(case)
    order_length = len(scenario.gold_order)
    for first, second in combinations(_get_branches_or_skip(scenario), 2):
        names = f"the branches {first.name} and {second.name}"
        if set(first.conditions or ()) == set(second.conditions or ()):
            yield f"{names} have the same condition"
        elif first.excludes(second):
            continue
        elif not _find_first_violation(scenario, [first, second], gold_step_count=order_length):
            yield f"{names} can both be taken: neither their conditions nor a rule excludes that"


def _get_branches_or_skip(scenario: Scenario) -> list[Branch]:
    """Return the branches. Skip the invariant if a branch or a visible rule is unread."""
    scenario.skip_if_unread("conditional_branches", "conditional_branches.condition")
    if scenario.branches:
        scenario.skip_if_unread(*VISIBLE_RULE_FIELDS)
    return scenario.branches


def _find_first_violation(
    scenario: Scenario, branches: Sequence[Branch], *, gold_step_count: int
) -> str | None:
    """Run the branches after `gold_step_count` gold steps, and describe the first violation.

    Only visible rules count. Skip the invariant if none is violated but one cannot be evaluated.
    """
    item_states = _compute_entry_states(scenario, branches, gold_step_count)
    run_counts = Counter(scenario.gold_order[:gold_step_count])
    unknown_items = []
    for branch in branches:
        for name in branch.order:
            for rule, cause in find_violations(scenario, name, item_states, run_counts):
                if rule in FIELD_BY_RULE:  # a rule that the scenario states in a visible field
                    return f"{name}, {rule}: {cause}"
            for _, condition in scenario.state_rules.get(name, ()):
                if not condition.is_decidable(item_states):
                    unknown_items.append(condition.item)
            item_states = apply_effects(scenario, name, item_states)
            run_counts[name] += 1
    if unknown_items:
        raise benchrun.Skip(f"the state of {unknown_items[0]} in a branch is not known")
    return None


def _compute_entry_states(
    scenario: Scenario, branches: Sequence[Branch], gold_step_count: int
) -> ItemStates:
    """Return the item states after `gold_step_count` gold steps, with the conditions applied."""
    gold_steps = replay_gold_order(scenario).steps
    if gold_step_count:
        item_states = dict(gold_steps[gold_step_count - 1].after)
    else:
        item_states = dict(scenario.current_state)
    for branch in branches:
        for item, states in branch.conditions or ():
            # A condition that allows several states does not determine which one the item is in.
            item_states[item] = states[0] if len(states) == 1 else UNKNOWN
    return item_states


INVARIANTS = (branches_replay_safely, branches_exclude_each_other)
