"""The card's nine diagnostic slices, as they are defined under "Slices" in `spec/cmesi.md`."""

from benchrun_cmesi.scenario import Scenario


def list_diagnostic_slices(scenario: Scenario) -> list[str]:
    """Return the slices that a scenario is in, derived from its gold answers."""
    roles = set(scenario.roles.values())
    transitions = {step.transition for path in scenario.paths.values() for step in path.values()}
    changed_item_types = {
        item_type for item, item_type in scenario.items.items() if scenario.has_state_change(item)
    }
    has_reversion = any(any(scenario.find_reversion_events(item)) for item in scenario.items)
    membership = {
        "evidence_quality_override": bool(scenario.low_quality_events),
        "contradiction_handling": "contradicts" in roles,
        "non_monotonic": has_reversion,
        "reconfirmation": "reconfirm" in transitions,
        "investigation_workflow": "investigation" in changed_item_types,
        "treatment_workflow": "treatment" in changed_item_types,
        "cross_item_cascade": bool(scenario.case["cross_item_dependencies"]),
        "historical_reinterpretation": "reinterprets_prior_evidence" in roles,
        "calibrated_ambiguity": bool(scenario.alternatives),
    }
    return [name for name, is_member in membership.items() if is_member]
