"""Builds the JSON Schema that a model's reply must follow, from a scenario's blinded view."""

from collections.abc import Iterable
from math import comb

from benchrun import strict_object
from benchrun_cmesi.ontology import ROLES, STATES, STATES_BY_TYPE, TRANSITIONS
from benchrun_cmesi.scenario import Data, Scenario

_MAX_IDS = 250
"""This many items, and as many events, are within the limits of OpenAI's structured output."""
_MAX_SUBSETS = 10
_ANY_TYPE = "any"
"""A placeholder for the type of an item that may take any state."""


def build_reply_schema(view: Data) -> Data | None:
    """Return the schema, or `None` if the scenario would exceed a provider's schema limits."""
    scenario = Scenario(view)
    items = scenario.items
    events = scenario.events
    if max(len(items), len(events), len(scenario.prior_state)) > _MAX_IDS:
        return None
    item_types = {item: _get_schema_type(scenario, item) for item in items}
    definitions = {
        "item": _make_enum_schema(items),
        "event": _make_enum_schema(events),
        "events": _make_array_schema(_make_ref("event"), len(events)),
        "transition": _make_enum_schema(sorted(TRANSITIONS)),
        "role": _make_enum_schema(sorted(ROLES)),
        "roles": strict_object(dict.fromkeys(items, _make_ref("role"))),
    }
    # States and paths are defined once for each item type, to keep the schema small.
    for item_type in dict.fromkeys(item_types.values()):
        states = STATES_BY_TYPE.get(item_type) or STATES.union(scenario.prior_state.values())
        step = {
            "after_evidence_id": _make_ref("event"),
            "state": _make_ref(f"{item_type}_state"),
            "transition": _make_ref("transition"),
        }
        path = _make_array_schema(strict_object(step), len(events)) | {"minItems": len(events)}
        definitions |= {
            f"{item_type}_state": _make_enum_schema(sorted(states)),
            f"{item_type}_path": path,
        }
    # No minimal subset contains another. By Sperner's theorem, n events then allow at most
    # C(n, n // 2) subsets, so this bound excludes no valid answer below _MAX_SUBSETS.
    max_subsets = min(comb(len(events), len(events) // 2), _MAX_SUBSETS)
    answers = {
        "final_state": strict_object(
            {item: _make_ref(f"{item_types[item]}_state") for item in items}
        ),
        "transition_path": strict_object(
            {item: _make_ref(f"{item_types[item]}_path") for item in items}
        ),
        "final_transition": strict_object(dict.fromkeys(items, _make_ref("transition"))),
        "evidence_role_by_event": strict_object(dict.fromkeys(events, _make_ref("roles"))),
        "decisive_evidence": strict_object(dict.fromkeys(items, _make_ref("events"))),
        "minimal_decisive_subsets": strict_object(
            dict.fromkeys(items, _make_array_schema(_make_ref("events"), max_subsets))
        ),
        "changed_items": _make_array_schema(_make_ref("item"), len(items)),
        "preserved_items": _make_array_schema(_make_ref("item"), len(items)),
    }
    return strict_object(answers) | {"$defs": definitions}


def _get_schema_type(scenario: Scenario, item: str) -> str:
    """Return the type whose states the schema allows an item to take."""
    item_type = scenario.items[item]
    if scenario.prior_state.get(item) in STATES_BY_TYPE.get(item_type, ()):
        return item_type
    # Its type or its prior state is outside the ontology, so its correct answers may be too.
    return _ANY_TYPE


def _make_ref(name: str) -> Data:
    return {"$ref": f"#/$defs/{name}"}


def _make_enum_schema(values: Iterable[str]) -> Data:
    return {"type": "string", "enum": list(values)}


def _make_array_schema(item_schema: Data, max_items: int) -> Data:
    # Without maxItems, a small model may add entries until it reaches max_tokens.
    return {"type": "array", "items": item_schema, "maxItems": max_items}
