"""Warnings for a list, a count or a name in gold that is inconsistent with the rest of its case."""

from collections import Counter
from collections.abc import Iterator

import benchrun
from benchrun_ccip import hints, shapes
from benchrun_ccip.contracts import select_items_by_type
from benchrun_ccip.gold_replay import find_changed_items, replay_gold_order
from benchrun_ccip.scenario import ESTABLISHED_STATES, Data
from benchrun_ccip.scenario_reader import read_scenario

# For each key of complexity_components that can be checked, the field whose entries it counts.
_COUNTED_FIELDS = {
    "plan_steps": "gold_intervention_order",
    "active_constraints": "active_constraints",
    "cross_item_dependencies": "cross_item_dependencies",
    "workflow_constraints": "workflow_constraints",
    "conditional_branches": "conditional_branches",
}


@benchrun.invariant(severity="warning")
def unchanged_items_are_preserved(case: Data) -> Iterator[str]:
    """Each tracked item that no gold step changes is listed as preserved."""
    scenario = read_scenario(case)
    scenario.skip_if_unread("gold_preserved_items", "tracked_items")
    changed = find_changed_items(scenario)
    for item in scenario.items:
        if item not in changed and item not in scenario.preserved:
            yield f"gold_preserved_items lacks {item}, which no gold step changes"


@benchrun.invariant(severity="warning")
def confirmed_items_are_established(case: Data) -> Iterator[str]:
    """Each treatment, monitoring or procedure that the plan confirms or performs is established."""
    scenario = read_scenario(case)
    scenario.skip_if_unread("gold_established_items")
    eligible = select_items_by_type(scenario, "treatment", "monitoring", "procedure")
    final_state = replay_gold_order(scenario).final_state
    for item in sorted(eligible & find_changed_items(scenario).keys()):
        state = final_state[item]
        if state in ESTABLISHED_STATES and item not in scenario.established:
            yield f"gold_established_items lacks {item}, which the gold order makes {state}"


@benchrun.invariant(severity="warning")
def monitoring_is_activated(case: Data) -> Iterator[str]:
    """The intervention that activates an item of the monitoring plan targets or affects it."""
    scenario = read_scenario(case)
    scenario.skip_if_unread("tracked_items", "available_interventions")
    monitoring = {name for name, item in scenario.items.items() if item.type == "monitoring"}
    for key, entry in shapes.iter_entries(case["gold_monitoring_plan"]):
        if not isinstance(entry, dict):
            continue
        tokens = {
            member_key: token for member_key, token in entry.items() if shapes.is_token(token)
        }
        # The entry may also name what is monitored, and the step that the monitoring is for.
        mentioned_items = [token for token in (key, *tokens.values()) if token in scenario.items]
        items = [token for token in mentioned_items if token in monitoring] or mentioned_items
        activation_values = shapes.filter_by_hint(tokens, hints.ACTIVATION).values()
        intervention_ids = [token for token in activation_values if token in scenario.interventions]
        if len(set(items)) != 1 or len(intervention_ids) != 1:
            continue
        item = items[0]
        name = intervention_ids[0]
        intervention = scenario.interventions[name]
        if intervention.target == item or item in (intervention.effects or {}):
            continue
        # Inferred effects omit an item that was already in the state that the step sets.
        if not intervention.has_explicit_effects:
            raise benchrun.Skip(f"the effects of {name} are not stated")
        yield f"gold_monitoring_plan has {item} activated by {name}, which does not affect it"


@benchrun.invariant(severity="warning")
def complexity_counts_match(case: Data) -> Iterator[str]:
    """Each complexity component that is named after a field counts that field's entries."""
    counts = dict(shapes.iter_entries(case["complexity_components"]))
    # isinstance would accept a boolean, such as `"conditional_branches": true`, as the count 1.
    keys = [key for key in _COUNTED_FIELDS if type(counts.get(key)) is int]
    if not keys:
        raise benchrun.Skip(f"complexity_components counts none of {', '.join(_COUNTED_FIELDS)}")
    for key in keys:
        field = _COUNTED_FIELDS[key]
        declared_count = counts[key]
        actual_count = len(case[field])
        if declared_count != actual_count:
            yield (
                f"complexity_components gives {key} as {declared_count}, "
                f"but {field} has {actual_count}"
            )


@benchrun.invariant(severity="warning")
def plan_names_are_unique(case: Data) -> Iterator[str]:
    """No two branches, valid alternatives or unsafe plans share an id, since notes cite it."""
    scenario = read_scenario(case)
    for field, plans in (
        ("conditional_branches", scenario.branches),
        ("valid_alternative_plans", scenario.alternatives),
        ("unsafe_plans", scenario.unsafe_plans),
    ):
        for name, count in Counter(plan.name for plan in plans).items():
            if count > 1:
                yield f"{field} has {count} entries named {name}"
    scenario.skip_if_unread("conditional_branches", "valid_alternative_plans", "unsafe_plans")


INVARIANTS = (
    unchanged_items_are_preserved,
    confirmed_items_are_established,
    monitoring_is_activated,
    complexity_counts_match,
    plan_names_are_unique,
)
