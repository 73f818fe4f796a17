"""Finds every item and event that a gold record names, so that the invariants can check each.

Each function also yields `location`, which describes the field for a message.
"""

from collections.abc import Iterator

from benchrun_cmesi.constraints import Dependency
from benchrun_cmesi.rules import list_rule_items, read_all_rules
from benchrun_cmesi.scenario import Scenario

# The gold fields that are keyed by item id.
STATE_FIELDS = ("prior_state", "gold_final_state", "gold_transition_path", "gold_final_transition")
EVIDENCE_FIELDS = ("item_evidence_trace", "decisive_evidence", "minimal_decisive_subsets")


def iter_item_mentions(scenario: Scenario) -> Iterator[tuple[str, str]]:
    """Yield (location, item id) for each mention of an item."""
    for field in (*STATE_FIELDS, *EVIDENCE_FIELDS, "changed_items", "preserved_items"):
        for item in scenario.case[field]:
            yield field, item
    for item, _ in scenario.roles:
        yield "evidence_role_by_event", item
    for alternative in scenario.alternatives:
        yield "valid_alternative_paths", alternative.item
    for rule in read_all_rules(scenario):
        if rule.parsed:
            for item in list_rule_items(rule.parsed):
                yield rule.name, item


def iter_event_mentions(scenario: Scenario) -> Iterator[tuple[str, str]]:
    """Yield (location, event id) for each mention of an event."""
    for path in scenario.raw_paths:
        for step in path.steps:
            yield path.description, step["after_evidence_id"]
    for field in ("evidence_role_by_event", "evidence_quality_by_event"):
        for event, entry in scenario.case[field].items():
            # A columnar export pads a short scenario with empty entries for other cases' events.
            if entry:
                yield field, event
    for location, _, events in iter_event_lists(scenario):
        for event in events:
            yield location, event
    for rule in read_all_rules(scenario):
        if isinstance(rule.parsed, Dependency):
            yield rule.name, rule.parsed.trigger_evidence_id


def iter_event_lists(scenario: Scenario) -> Iterator[tuple[str, str, list[str]]]:
    """Yield (location, item id, event ids) for each trace, decisive set and minimal subset."""
    for field in ("item_evidence_trace", "decisive_evidence"):
        for item, events in scenario.case[field].items():
            yield f"{field} of {item}", item, events
    for item, subsets in scenario.case["minimal_decisive_subsets"].items():
        for events in subsets:
            yield f"a minimal subset of {item}", item, events
