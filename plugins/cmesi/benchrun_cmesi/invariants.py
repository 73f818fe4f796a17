"""The invariants about a record's structure, and the list of all invariants.

The first paragraph of each docstring is the description that `benchrun describe` shows.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import benchrun
from benchrun_cmesi import evidence_checks, label_checks, metadata_checks
from benchrun_cmesi.mentions import (
    EVIDENCE_FIELDS,
    STATE_FIELDS,
    iter_event_lists,
    iter_event_mentions,
    iter_item_mentions,
)
from benchrun_cmesi.ontology import NO_CHANGE
from benchrun_cmesi.rules import read_all_rules
from benchrun_cmesi.scenario import Data, Step, find_last_transition, read_scenario


@benchrun.invariant()
def ids_are_unique(case: Data) -> Iterator[str]:
    """No item or event is defined twice, or is duplicated in a list."""
    id_lists = [
        ("tracked_items", [item["item_id"] for item in case["tracked_items"]]),
        ("evidence_sequence", [event["evidence_id"] for event in case["evidence_sequence"]]),
        ("changed_items", case["changed_items"]),
        ("preserved_items", case["preserved_items"]),
        *((location, events) for location, _, events in iter_event_lists(read_scenario(case))),
    ]
    for location, ids in id_lists:
        for name, count in Counter(ids).items():
            if count > 1:
                yield f"{location} has {name} {count} times"


@benchrun.invariant()
def references_exist(case: Data) -> Iterator[str]:
    """Each item and event that is named is defined."""
    scenario = read_scenario(case)
    # dict.fromkeys deduplicates in order, so that each error is reported once.
    for location, item in dict.fromkeys(iter_item_mentions(scenario)):
        if item not in scenario.items:
            yield f"{location} names the item {item}, which is not in tracked_items"
    for location, event in dict.fromkeys(iter_event_mentions(scenario)):
        if event not in scenario.events:
            yield f"{location} names the event {event}, which is not in evidence_sequence"


@benchrun.invariant()
def states_cover_items(case: Data) -> Iterator[str]:
    """Each item has a prior state, a path, a final state and a final transition."""
    yield from _report_missing_items(case, STATE_FIELDS)


@benchrun.invariant()
def paths_follow_events(case: Data) -> Iterator[str]:
    """Each path has exactly one step for each event, in order."""
    scenario = read_scenario(case)
    expected = list(scenario.events)
    for path in scenario.raw_paths:
        events = [step["after_evidence_id"] for step in path.steps]
        if events != expected:
            yield f"{path.description} has steps for {', '.join(events)}, not {', '.join(expected)}"


@benchrun.invariant()
def final_state_ends_path(case: Data) -> Iterator[str]:
    """Each final state is the last state of its path."""
    for description, _, steps, final_state in read_scenario(case).raw_paths:
        last_state = steps[-1]["state"]
        # A missing final state is reported by states_cover_items.
        if final_state is not None and final_state != last_state:
            yield f"{description} ends in {last_state}, but its final state is {final_state}"


@benchrun.invariant()
def no_change_keeps_state(case: Data) -> Iterator[str]:
    """A no_change step leaves the state as it was."""
    for step in read_scenario(case).raw_steps:
        before = step.previous_state
        after = step.state
        # A missing prior state is reported by states_cover_items.
        if step.transition == NO_CHANGE and before is not None and before != after:
            yield f"{step.description} is no_change, but goes from {before} to {after}"


@benchrun.invariant()
def changed_is_not_preserved(case: Data) -> Iterator[str]:
    """No item is both changed and preserved."""
    for item in case["changed_items"]:
        if item in case["preserved_items"]:
            yield f"{item} is in both changed_items and preserved_items"


@benchrun.invariant(severity="warning")
def items_are_partitioned(case: Data) -> Iterator[str]:
    """Each item is changed or preserved."""
    for item in read_scenario(case).items:
        if item not in case["changed_items"] + case["preserved_items"]:
            yield f"{item} is in neither changed_items nor preserved_items"


@benchrun.invariant(severity="warning")
def changed_items_match_paths(case: Data) -> Iterator[str]:
    """A preserved item ends in its prior state, and a changed one takes some transition."""
    scenario = read_scenario(case)
    for item in case["preserved_items"]:
        prior = scenario.prior_state.get(item)
        final = case["gold_final_state"].get(item)
        if prior and final and prior != final:
            yield f"{item} is in preserved_items, but goes from {prior} to {final}"
    # An item that leaves its prior state and comes back may be listed either way.
    for item in case["changed_items"]:
        if item in scenario.paths and find_last_transition(scenario.paths[item]) == NO_CHANGE:
            yield f"{item} is in changed_items, but all its steps are no_change"


@benchrun.invariant(severity="warning")
def final_transition_is_on_path(case: Data) -> Iterator[str]:
    """A final transition is one by which the item's path reaches its last state."""
    scenario = read_scenario(case)
    for item, path in scenario.paths.items():
        transition = case["gold_final_transition"].get(item)
        state = list(path.values())[-1].state
        if transition == NO_CHANGE:
            if item in scenario.prior_state and scenario.prior_state[item] != state:
                yield f"{item} has the final transition no_change, but ends in a new state, {state}"
        # It need not be the last transition: an item can be confirmed and later reconfirmed.
        elif transition and Step(state, transition) not in path.values():
            yield f"{item} has the final transition {transition}, which never takes it to {state}"


@benchrun.invariant(severity="warning")
def events_are_in_order(case: Data) -> Iterator[str]:
    """Each event's sequence_index is above that of the event before it."""
    for earlier, later in pairwise(case["evidence_sequence"]):
        if later["sequence_index"] <= earlier["sequence_index"]:
            yield (
                f"{later['evidence_id']} is listed after {earlier['evidence_id']}, but its "
                "sequence_index is not higher; the order of the list is used"
            )


@benchrun.invariant(severity="warning")
def annotations_cover_items(case: Data) -> Iterator[str]:
    """Each item has a trace, decisive evidence, minimal subsets and a role for each event."""
    scenario = read_scenario(case)
    yield from _report_missing_items(case, EVIDENCE_FIELDS)
    missing_roles = [
        f"{item} at {event}"
        for event in scenario.events
        for item in scenario.items
        if (item, event) not in scenario.roles
    ]
    if missing_roles:
        message = f"evidence_role_by_event has no role for {missing_roles[0]}"
        if len(missing_roles) > 1:
            message += f" and {len(missing_roles) - 1} more"
        yield message


@benchrun.invariant(severity="warning")
def rules_are_readable(case: Data) -> Iterator[str]:
    """Each dependency and constraint has a shape that the plugin reads."""
    for rule in read_all_rules(read_scenario(case)):
        if rule.parsed is None:
            excerpt = json.dumps(rule.raw, ensure_ascii=False)[:160]
            yield f"{rule.name} has an unknown shape, so only correct paths satisfy it: {excerpt}"


@benchrun.invariant(severity="warning")
def rules_hold_in_gold(case: Data) -> Iterator[str]:
    """The canonical paths satisfy each dependency and constraint."""
    scenario = read_scenario(case)
    rules = read_all_rules(scenario)
    for rule in rules:
        violation = rule.find_gold_violation(scenario)
        if violation:
            yield f"gold violates {rule.name}, so only correct paths satisfy it: {violation}"
    # This comes last, so that the rules that can be read are still checked.
    unread_rules = [rule.name for rule in rules if rule.parsed is None]
    if unread_rules:
        raise benchrun.Skip(f"{', '.join(unread_rules)} cannot be read")


@benchrun.invariant(scope="pair", severity="warning")
def twins_differ(pair: Sequence[Data]) -> Iterator[str]:
    """The scenarios of a pair differ in their visible fields, and in their final states."""
    first, second = pair
    visible_fields = ("prior_context", "tracked_items", "prior_state", "evidence_sequence")
    if all(first[field] == second[field] for field in visible_fields):
        yield f"the context, items and evidence equal those of the twin {second['scenario_id']}"
    if first["gold_final_state"] == second["gold_final_state"]:
        yield f"gold_final_state equals that of the twin {second['scenario_id']}"


def _report_missing_items(case: Data, fields: Sequence[str]) -> Iterator[str]:
    """Yield a message for each of these fields that lacks an entry for some item."""
    items = read_scenario(case).items
    for field in fields:
        missing_items = [item for item in items if item not in case[field]]
        if missing_items:
            yield f"{field} has no entry for {', '.join(missing_items)}"


# In the order of the tables under "Invariants" in `spec/cmesi.md`.
INVARIANTS = (
    ids_are_unique,
    references_exist,
    states_cover_items,
    paths_follow_events,
    final_state_ends_path,
    no_change_keeps_state,
    changed_is_not_preserved,
    items_are_partitioned,
    changed_items_match_paths,
    final_transition_is_on_path,
    events_are_in_order,
    annotations_cover_items,
    *label_checks.INVARIANTS,
    *evidence_checks.INVARIANTS,
    rules_are_readable,
    rules_hold_in_gold,
    *metadata_checks.INVARIANTS,
    twins_differ,
)
