"""Warnings for an item whose roles, trace, decisive evidence and minimal subsets disagree.

An item's trace, in `item_evidence_trace`, is the list of all events relevant to it. An item that
is absent from one of these fields is skipped, since `annotations_cover_items` reports it.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations

import benchrun
from benchrun_cmesi.mentions import iter_event_lists
from benchrun_cmesi.ontology import IRRELEVANT, NO_CHANGE
from benchrun_cmesi.scenario import Data, Step, read_scenario


@benchrun.invariant(severity="warning")
def trace_matches_roles(case: Data) -> Iterator[str]:
    """An item's trace has the events that have a role for it, and none that is irrelevant."""
    traces = case["item_evidence_trace"]
    for (item, event), role in read_scenario(case).roles.items():
        # An insufficient event is relevant but not decisive, so the trace may omit it.
        if item not in traces or role == "insufficient":
            continue
        if role == IRRELEVANT and event in traces[item]:
            yield f"{event} has the role {role} for {item}, but is in its trace"
        elif role != IRRELEVANT and event not in traces[item]:
            yield f"{event} has the role {role} for {item}, but is not in its trace"


@benchrun.invariant(severity="warning")
def decisive_evidence_in_trace(case: Data) -> Iterator[str]:
    """Each decisive event, and each event of a minimal subset, is in its item's trace."""
    traces = case["item_evidence_trace"]
    for location, item, events in iter_event_lists(read_scenario(case)):
        if item not in traces:
            continue
        untraced_events = [event for event in events if event not in traces[item]]
        if untraced_events:
            yield f"{location} has {', '.join(untraced_events)}, outside its trace"


@benchrun.invariant(severity="warning")
def changes_have_evidence(case: Data) -> Iterator[str]:
    """For an item that ends in a new state, the event of its final transition is decisive."""
    scenario = read_scenario(case)
    for item, path in scenario.paths.items():
        state = case["gold_final_state"].get(item)
        transition = case["gold_final_transition"].get(item)
        decisive = case["decisive_evidence"].get(item)
        if state == scenario.prior_state.get(item) or transition == NO_CHANGE or decisive is None:
            continue
        # The item may take that step more than once, and any of those events is accepted.
        events = [event for event, step in path.items() if step == Step(state, transition)]
        if events and set(events).isdisjoint(decisive):
            yield (
                f"{item} takes {transition} at {events[-1]}, which is not in its decisive_evidence"
            )


@benchrun.invariant(severity="warning")
def subsets_match_decisive_evidence(case: Data) -> Iterator[str]:
    """Each item has a minimal subset, and each subset shares an event with the decisive ones."""
    for item, subsets in case["minimal_decisive_subsets"].items():
        if not subsets:
            yield f"{item} has no minimal subset; write [[]] if it needs no evidence"
        decisive = case["decisive_evidence"].get(item)
        if decisive is None:
            continue
        for subset in subsets:
            # The empty subset is valid for an item with no decisive evidence, and for a preserved
            # item, whose final state needs no evidence because it is its prior state.
            if not subset and (not decisive or item in case["preserved_items"]):
                continue
            if set(subset).isdisjoint(decisive):
                yield (
                    f"the minimal subset {_format_ids(subset)} of {item} shares no event with its "
                    f"decisive_evidence, {_format_ids(decisive)}"
                )


@benchrun.invariant(severity="warning")
def subsets_reach_final_state(case: Data) -> Iterator[str]:
    """For an item that ends in a new state, some minimal subset has the event at which it first
    reaches that state, or a later one.
    """
    scenario = read_scenario(case)
    for item, path in scenario.paths.items():
        final_state = case["gold_final_state"].get(item)
        events = list(path)
        states = [step.state for step in path.values()]
        if final_state == scenario.prior_state.get(item) or final_state not in states:
            continue
        final_state_index = states.index(final_state)
        subsets = case["minimal_decisive_subsets"].get(item, ())
        cited_events = {event for subset in subsets for event in subset}
        if cited_events and cited_events <= set(events[:final_state_index]):
            yield (
                f"every minimal subset of {item} ends before {events[final_state_index]}, "
                f"where it first becomes {final_state}"
            )


@benchrun.invariant(severity="warning")
def subsets_are_minimal(case: Data) -> Iterator[str]:
    """No minimal subset of an item contains another."""
    for item, subsets in case["minimal_decisive_subsets"].items():
        for smaller, larger in combinations(sorted(subsets, key=len), 2):
            if set(smaller) <= set(larger):
                yield (
                    f"the minimal subset {_format_ids(larger)} of {item} "
                    f"contains {_format_ids(smaller)}"
                )


def _format_ids(events: Iterable[str]) -> str:
    return f"[{', '.join(events)}]"


INVARIANTS = (
    trace_matches_roles,
    decisive_evidence_in_trace,
    changes_have_evidence,
    subsets_match_decisive_evidence,
    subsets_reach_final_state,
    subsets_are_minimal,
)
