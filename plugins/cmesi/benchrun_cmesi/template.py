"""Builds the blank prediction that `benchrun template` writes, from the visible fields alone."""

from benchrun_cmesi.scenario import Data, Scenario


def build_blank_prediction(view: Data) -> Data:
    """Return a prediction with a key for every item and event, and `null` for every answer."""
    scenario = Scenario(view)
    items = scenario.items
    events = scenario.events
    return {
        "final_state": dict.fromkeys(items),
        "transition_path": {
            item: [
                {"after_evidence_id": event, "state": None, "transition": None} for event in events
            ]
            for item in items
        },
        "final_transition": dict.fromkeys(items),
        "evidence_role_by_event": {event: dict.fromkeys(items) for event in events},
        # These are null and not [], because an empty list is an answer and can score.
        "decisive_evidence": dict.fromkeys(items),
        "minimal_decisive_subsets": dict.fromkeys(items),
        "changed_items": None,
        "preserved_items": None,
    }
