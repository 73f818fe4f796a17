"""Builds the JSON Schema that a model's reply must follow, from a scenario's blinded view."""

from benchrun import strict_object
from benchrun_ccip.scenario import STATES, Data
from benchrun_ccip.scenario_reader import read_scenario

_MAX_ENUM_SIZE = 250
"""Three enums of this size are within the limits of OpenAI's structured output."""


def build_reply_schema(view: Data) -> Data | None:
    """Return the schema, or `None` if it may exclude the answer or exceed a provider's limits."""
    scenario = read_scenario(view)
    # An unread entry may define an id that the correct answer needs.
    if "tracked_items" in scenario.unread or "available_interventions" in scenario.unread:
        return None

    # A scenario may use states from outside the ontology, and the reply must be able to name them.
    states = [*STATES, *scenario.current_state.values()]
    for definition in scenario.interventions.values():
        if definition.effects:
            states += definition.effects.values()
    enums = {
        "item": list(scenario.items),
        "intervention": list(scenario.interventions),
        "state": list(dict.fromkeys(states)),
    }
    if not all(0 < len(values) <= _MAX_ENUM_SIZE for values in enums.values()):
        return None

    item = {"$ref": "#/$defs/item"}
    intervention = {"$ref": "#/$defs/intervention"}
    state = {"$ref": "#/$defs/state"}
    item_count = len(scenario.items)
    intervention_count = len(scenario.interventions)
    max_steps = 2 * intervention_count  # an intervention may run more than once
    order = _make_array_schema(intervention, max_steps)
    branch = strict_object({"intervention_order": order})
    resolution = strict_object(
        {
            "constraint_id": item,
            "from_state": state,
            "to_state": state,
            "intervention_id": intervention,
        }
    )
    answers = {
        "predicted_intervention_order": order,
        "predicted_final_state": strict_object(dict.fromkeys(scenario.items, state)),
        "predicted_blocked_interventions": _make_array_schema(intervention, intervention_count),
        "predicted_constraint_resolution_path": _make_array_schema(resolution, max_steps),
        "predicted_conditional_branches": _make_array_schema(branch, intervention_count),
        "predicted_preserved_items": _make_array_schema(item, item_count),
        "predicted_established_items": _make_array_schema(item, item_count),
    }
    definitions = {name: {"type": "string", "enum": values} for name, values in enums.items()}
    return strict_object(answers) | {"$defs": definitions}


def _make_array_schema(item_schema: Data, max_items: int) -> Data:
    # Without maxItems, a small model may add entries until it reaches max_tokens.
    return {"type": "array", "items": item_schema, "maxItems": max_items}
