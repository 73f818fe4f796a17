"""The baselines. See "Baselines" in `spec/cmesi.md`.

`prior-state` uses only the visible fields, and `oracle` copies gold. The other five are ablations:
each starts from gold and removes one capability.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import NamedTuple

import benchrun
from benchrun_cmesi.constraints import Dependency
from benchrun_cmesi.ontology import HYPOTHESIS_TYPES, IRRELEVANT, NO_CHANGE
from benchrun_cmesi.rules import DEPENDENCIES, read_rules
from benchrun_cmesi.scenario import Data, Path, Scenario, Step, find_last_transition

# The gold field of each prediction field.
_GOLD_FIELDS = {
    "final_state": "gold_final_state",
    "transition_path": "gold_transition_path",
    "final_transition": "gold_final_transition",
    "evidence_role_by_event": "evidence_role_by_event",
    "decisive_evidence": "decisive_evidence",
    "minimal_decisive_subsets": "minimal_decisive_subsets",
    "changed_items": "changed_items",
    "preserved_items": "preserved_items",
}


class Override(NamedTuple):
    """The step and the role that replace gold's for one item at one event, in an ablation."""

    state: str | None
    """`None` for `no_change`, which keeps the previous state."""
    transition: str
    role: str


_IGNORED = Override(None, NO_CHANGE, IRRELEVANT)
_CONFIRMED = Override("active_confirmed", "confirm", "confirms")
_RULED_OUT = Override("ruled_out", "rule_out", "excludes")
_RESOLVED = Override("resolved", "resolve", "resolves_process")


def predict_oracle(case: Data) -> Data:
    """Predict every reference answer."""
    # A deep copy, because the ablations edit the result.
    return {field: deepcopy(case[gold_field]) for field, gold_field in _GOLD_FIELDS.items()}


def predict_prior_state(view: Data) -> Data:
    """Predict that every item keeps its prior state, and that no event is relevant."""
    scenario = Scenario(view)
    items = scenario.items
    events = scenario.events
    states = {item: scenario.prior_state.get(item) for item in items}
    return {
        "final_state": states,
        "transition_path": {
            item: _serialize_path(dict.fromkeys(events, Step(state, NO_CHANGE)))
            for item, state in states.items()
        },
        "final_transition": dict.fromkeys(items, NO_CHANGE),
        "evidence_role_by_event": {event: dict.fromkeys(items, IRRELEVANT) for event in events},
        "decisive_evidence": {item: [] for item in items},
        # [[]] means that the empty set of events is sufficient; [] means that no set is.
        "minimal_decisive_subsets": {item: [[]] for item in items},
        "changed_items": [],
        "preserved_items": list(items),
    }


def predict_final_state_only(case: Data) -> Data:
    """Predict the gold final state, and nothing else."""
    return {"final_state": case["gold_final_state"]}


def predict_last_evidence(case: Data) -> Data:
    """Ignore every event but the last."""
    scenario = Scenario(case)
    earlier_events = list(scenario.events)[:-1]
    overrides = {(item, event): _IGNORED for item in scenario.items for event in earlier_events}
    return _apply_overrides(scenario, overrides)


def predict_monotonic(case: Data) -> Data:
    """Ignore each step that reactivates or reconfirms an item, or returns it to an old state."""
    scenario = Scenario(case)
    overrides = {}
    for item, path in scenario.paths.items():
        for event, step in path.items():
            if step.transition in ("reactivate", "reconfirm"):
                overrides[item, event] = _IGNORED
        for event in scenario.find_reversion_events(item):
            overrides[item, event] = _IGNORED
    return _apply_overrides(scenario, overrides)


def predict_independent_item(case: Data) -> Data:
    """Ignore each step that one item takes because of another."""
    scenario = Scenario(case)
    overrides = {}
    for rule in read_rules(scenario, DEPENDENCIES):
        if isinstance(rule.parsed, Dependency):
            overrides[rule.parsed.dependent_item, rule.parsed.trigger_evidence_id] = _IGNORED
    return _apply_overrides(scenario, overrides)


def predict_equal_evidence(case: Data) -> Data:
    """Treat each low-quality event as conclusive, in the direction of its role."""
    scenario = Scenario(case)
    overrides = {}
    for (item, event), role in scenario.roles.items():
        if event not in scenario.low_quality_events:
            continue
        item_type = scenario.items.get(item)
        if item_type in HYPOTHESIS_TYPES and role == "supports":
            overrides[item, event] = _CONFIRMED
        # Of the hypothesis types, only a diagnosis has the state ruled_out.
        elif item_type == "diagnosis" and role in ("weakens", "questions", "contradicts"):
            overrides[item, event] = _RULED_OUT
        elif item_type == "investigation" and role in ("limits_process", "requires_repeat"):
            overrides[item, event] = _RESOLVED
    return _apply_overrides(scenario, overrides)


def _apply_overrides(scenario: Scenario, overrides: Mapping[tuple[str, str], Override]) -> Data:
    """Return the gold answers with `overrides` applied, and the dependent answers updated."""
    prediction = predict_oracle(scenario.case)
    for (item, event), override in overrides.items():
        if (item, event) in scenario.roles:
            prediction["evidence_role_by_event"][event][item] = override.role

    for item, gold_path in scenario.paths.items():
        item_overrides = {
            event: overrides[item, event] for event in gold_path if (item, event) in overrides
        }
        if not item_overrides:
            continue
        ignored = {event for event, override in item_overrides.items() if override == _IGNORED}
        _remove_evidence(prediction, item, ignored)

        initial_state = state = scenario.prior_state.get(item)
        path: Path = {}
        for event, gold_step in gold_path.items():
            step = item_overrides.get(event, gold_step)
            # A no_change step carries the ablation's own state forward, which may not be gold's.
            if step.transition != NO_CHANGE:
                state = step.state
            path[event] = Step(state, step.transition)
        if path != gold_path:
            _replace_path(prediction, item, path, is_changed=state != initial_state)
    return prediction


def _remove_evidence(prediction: Data, item: str, ignored: set[str]) -> None:
    """Remove the `ignored` events from an item's decisive evidence and minimal subsets."""

    def drop_ignored(events: list[str]) -> list[str]:
        return [event for event in events if event not in ignored]

    decisive = prediction["decisive_evidence"]
    subsets = prediction["minimal_decisive_subsets"]
    decisive[item] = drop_ignored(decisive.get(item, []))
    subsets[item] = [drop_ignored(subset) for subset in subsets.get(item, [[]])]


def _replace_path(prediction: Data, item: str, path: Path, *, is_changed: bool) -> None:
    """Replace an item's path, and update the answers that derive from it."""
    prediction["transition_path"][item] = _serialize_path(path)
    prediction["final_state"][item] = list(path.values())[-1].state
    prediction["final_transition"][item] = find_last_transition(path)
    for field in ("changed_items", "preserved_items"):
        prediction[field] = [other for other in prediction[field] if other != item]
    if is_changed:
        prediction["changed_items"].append(item)
    else:
        prediction["preserved_items"].append(item)


def _serialize_path(path: Path) -> list[Data]:
    return [
        {"after_evidence_id": event, "state": step.state, "transition": step.transition}
        for event, step in path.items()
    ]


BASELINES = (
    benchrun.Baseline("oracle", predict_oracle, "Every reference answer.", reads_gold=True),
    benchrun.Baseline(
        "prior-state", predict_prior_state, "Nothing changes, and no event is relevant."
    ),
    benchrun.Baseline(
        "final-state-only", predict_final_state_only, "The gold final state alone.", reads_gold=True
    ),
    benchrun.Baseline(
        "last-evidence",
        predict_last_evidence,
        "Gold, ignoring every event but the last.",
        reads_gold=True,
    ),
    benchrun.Baseline(
        "monotonic",
        predict_monotonic,
        "Gold, without returns, reactivation or reconfirmation.",
        reads_gold=True,
    ),
    benchrun.Baseline(
        "independent-item",
        predict_independent_item,
        "Gold, without its dependent transitions.",
        reads_gold=True,
    ),
    benchrun.Baseline(
        "equal-evidence",
        predict_equal_evidence,
        "Gold, taking poor evidence as conclusive.",
        reads_gold=True,
    ),
)
