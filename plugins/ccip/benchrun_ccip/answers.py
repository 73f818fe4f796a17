"""Converts the seven predicted answers and the seven reference answers to one comparable form."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import benchrun
from benchrun_ccip.scenario import STATES, Data, Order, Resolution, Scenario
from benchrun_ccip.shapes import UnknownShapeError
from benchrun_ccip.vocabulary import Vocabulary

GOLD_FIELDS = {
    "intervention_order": "gold_intervention_order",
    "final_state": "gold_projected_final_state",
    "blocked_interventions": "gold_blocked_interventions",
    "constraint_resolution_path": "gold_constraint_resolution_path",
    "conditional_branches": "conditional_branches",
    "preserved_items": "gold_preserved_items",
    "established_items": "gold_established_items",
}
"""The gold field of each component. A prediction has the component under `predicted_<name>`."""


@dataclass
class Answers:
    """The parsed answers of one prediction."""

    by_component: dict[str, Any] = field(default_factory=dict)
    """The answer for each component. A component that was not answered is absent."""
    unread: dict[str, str] = field(default_factory=dict)
    """For each component with an entry of an unknown shape, an excerpt of the first such entry."""

    @property
    def order(self) -> Order:
        return tuple(self.by_component.get("intervention_order", ()))


def build_reference_answers(scenario: Scenario) -> dict[str, Any]:
    """Return the correct answer for each component, in the form of `Answers.by_component`."""
    # Only tracked items are scored. If `tracked_items` is unread, every item is scored.
    final_state = {
        item: state for item, state in scenario.final_state.items() if item in scenario.items
    }
    if "tracked_items" in scenario.unread or not final_state:
        final_state = scenario.final_state
    return {
        "intervention_order": list(scenario.gold_order),
        "final_state": final_state,
        "blocked_interventions": list(scenario.blocked),
        "constraint_resolution_path": scenario.resolutions,
        "conditional_branches": [branch.order for branch in scenario.branches],
        "preserved_items": list(scenario.preserved),
        "established_items": list(scenario.established),
    }


def read_answers(prediction: Data, scenario: Scenario, context: benchrun.Context) -> Answers:
    """Read a prediction, and repair letter case and whitespace in its ids and states."""
    answers = Answers()
    vocabulary = Vocabulary(scenario.items, scenario.interventions)

    def repair(value: str, labels: Iterable[str]) -> str:
        return str(context.repair(value, labels))

    def read_intervention(entry: Any) -> str:
        return repair(vocabulary.interventions.read_name(entry), scenario.interventions)

    def read_item(entry: Any) -> str:
        return repair(vocabulary.items.read_name(entry), scenario.items)

    def read_state(entry: Any) -> str:
        # Gold may use a state from outside the ontology, and then that spelling is correct.
        return repair(vocabulary.read_state(entry), (*STATES, *scenario.final_state.values()))

    def read_resolution(entry: Any) -> Resolution:
        resolution = vocabulary.read_resolution(entry)
        return Resolution(
            constraint_id=read_item(resolution.constraint_id),
            from_state=read_state(resolution.from_state),
            to_state=read_state(resolution.to_state),
            intervention_id=read_intervention(resolution.intervention_id),
        )

    def read_branch(entry: Any) -> Order:
        return tuple(map(read_intervention, vocabulary.read_order(entry)))

    entry_readers: dict[str, Callable[[Any], Any]] = {
        "intervention_order": read_intervention,
        "final_state": read_state,
        "blocked_interventions": read_intervention,
        "constraint_resolution_path": read_resolution,
        "conditional_branches": read_branch,
        "preserved_items": read_item,
        "established_items": read_item,
    }

    def read_entry(component: str, entry: Any) -> Any:
        try:
            return entry_readers[component](entry)
        except UnknownShapeError as error:
            answers.unread.setdefault(component, str(error))
            # The entry stays in the answer as text that matches nothing, so it counts as wrong.
            return json.dumps(entry, ensure_ascii=False)

    for component in GOLD_FIELDS:
        answer = prediction.get(f"predicted_{component}")
        if isinstance(answer, dict):
            # Exact ids are sorted last, so that "C1" wins over a "c1" that is repaired to it.
            keys = sorted(answer, key=lambda key: key in scenario.items)
            answers.by_component[component] = {
                read_item(key): read_entry(component, answer[key]) for key in keys
            }
        elif answer is not None:
            answers.by_component[component] = [read_entry(component, entry) for entry in answer]
    return answers
