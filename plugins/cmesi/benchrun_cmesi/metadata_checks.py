"""Warnings about the metadata of a scenario, such as its counts and labels (not scored)."""

from collections import Counter
from collections.abc import Iterator, Sequence

import benchrun
from benchrun import show
from benchrun_cmesi.scenario import Data

# For each key of complexity_components that can be checked exactly, the field that it counts.
_COUNTED_FIELDS = {
    "tracked_item_count": "tracked_items",
    "evidence_event_count": "evidence_sequence",
    "cross_item_dependency_count": "cross_item_dependencies",
}
# The card does not define these counts, but none can exceed the number of steps.
_STEP_COUNTS = (
    "contradictory_evidence_count",
    "non_monotonic_transition_count",
    "workflow_transition_count",
    "historical_reinterpretation_count",
)


@benchrun.invariant(severity="warning")
def counts_match_components(case: Data) -> Iterator[str]:
    """The counts of items, events and dependencies in complexity_components are correct."""
    declared_counts = case.get("complexity_components", {})
    if not declared_counts.keys() & _COUNTED_FIELDS.keys():
        raise benchrun.Skip("complexity_components counts no items, events or dependencies")
    for key, field in _COUNTED_FIELDS.items():
        if key in declared_counts and declared_counts[key] != len(case[field]):
            yield f"{key} is {declared_counts[key]}, but {field} has {len(case[field])}"


@benchrun.invariant(severity="warning")
def components_are_possible(case: Data) -> Iterator[str]:
    """The other counts in complexity_components are integers in a possible range."""
    declared_counts = case.get("complexity_components", {})
    item_count = len(case["tracked_items"])
    step_count = item_count * len(case["evidence_sequence"])
    limits = {"competing_hypothesis_count": (item_count, "items")}
    for key in _STEP_COUNTS:
        limits[key] = (step_count, "steps")
    if not declared_counts.keys() & limits.keys():
        raise benchrun.Skip("complexity_components has none of the card's other counts")
    for key, (limit, noun) in limits.items():
        value = declared_counts.get(key, 0)
        # True and False equal 1 and 0, so the range alone would accept them.
        if isinstance(value, bool) or value not in range(limit + 1):
            yield f"{key} is {show(value)}, not a count from 0 to {limit}, the number of {noun}"


@benchrun.invariant(severity="warning")
def names_are_distinct(case: Data) -> Iterator[str]:
    """No constraint id, alternative path of an item, or integration label is duplicated."""
    names_by_field = {
        "workflow_constraints": [
            entry["constraint_id"]
            for entry in case["workflow_constraints"]
            if isinstance(entry, dict) and isinstance(entry.get("constraint_id"), str)
        ],
        # Different items may each have an ALT-1, so the item is part of the name.
        "valid_alternative_paths": [
            f"{entry['path_id']} of {entry['applies_to_item']}"
            for entry in case["valid_alternative_paths"]
            if entry.get("path_id")
        ],
        "integration_types": case.get("integration_types", ()),
        "reasoning_patterns": case.get("reasoning_patterns", ()),
    }
    for field, names in names_by_field.items():
        for name, count in Counter(names).items():
            if name and count > 1:
                yield f"{field} has {name} {count} times"


@benchrun.invariant(scope="pair", severity="warning")
def twins_share_domain(pair: Sequence[Data]) -> Iterator[str]:
    """The scenarios of a pair have the same domain, so that it cannot reveal which is which."""
    first, second = pair
    if first["domain"] != second["domain"]:
        yield (
            f"domain is {show(first['domain'])}, but the twin {second['scenario_id']} "
            f"has {show(second['domain'])}"
        )


INVARIANTS = (
    counts_match_components,
    components_are_possible,
    names_are_distinct,
    twins_share_domain,
)
