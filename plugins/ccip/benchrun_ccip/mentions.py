"""Collects every item, intervention and state that a scenario names, to check that each exists."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import benchrun
from benchrun_ccip.hints import is_entry_id_key
from benchrun_ccip.scenario import Condition, Scenario
from benchrun_ccip.shapes import is_token
from benchrun_ccip.vocabulary import Vocabulary

NamesByField = dict[str, set[str]]
"""For each gold field, the ids or states that it names."""


class Mentions:
    """The items, interventions and states that are named in each field of one scenario."""

    def __init__(self, scenario: Scenario) -> None:
        self.items: NamesByField = defaultdict(set)
        self.interventions: NamesByField = defaultdict(set)
        self.states: NamesByField = defaultdict(set)
        self._add_definitions(scenario)
        self._add_rules(scenario)
        self._add_orders(scenario)
        self._add_outcomes(scenario)
        vocabulary = Vocabulary(scenario.items, scenario.interventions)
        for field, value in scenario.unscored_fields.items():
            self._add_unscored(field, value, vocabulary)

    def _add_definitions(self, scenario: Scenario) -> None:
        self.items["current_state"].update(scenario.current_state)
        self.states["current_state"].update(scenario.current_state.values())
        field = "available_interventions"
        for intervention in scenario.interventions.values():
            if intervention.target is not None:
                self.items[field].add(intervention.target)
            # Inferred effects come from the transition path, and are reported under that field.
            if intervention.has_explicit_effects and intervention.effects:
                self.items[field].update(intervention.effects)
                self.states[field].update(intervention.effects.values())

    def _add_rules(self, scenario: Scenario) -> None:
        for field, conditions_by_intervention in (
            ("intervention_preconditions", scenario.preconditions),
            ("intervention_contraindications", scenario.contraindications),
            ("cross_item_dependencies", scenario.dependencies),
            ("gold_blocked_interventions", scenario.blocked),
        ):
            for name, conditions in conditions_by_intervention.items():
                self.interventions[field].add(name)
                self._add_conditions(field, conditions)
        for branch in scenario.branches:
            self._add_conditions("conditional_branches", branch.conditions or ())

    def _add_conditions(self, field: str, conditions: Iterable[Condition]) -> None:
        for condition in conditions:
            self.items[field].add(condition.item)
            self.states[field].update(condition.states)

    def _add_orders(self, scenario: Scenario) -> None:
        for field, id_groups in (
            ("active_constraints", scenario.constraints.values()),
            ("workflow_constraints", [*scenario.orderings, *scenario.exclusions]),
            ("gold_intervention_plan", [[name for _, name in scenario.gold_plan]]),
            ("gold_intervention_order", [scenario.gold_order]),
            ("conditional_branches", [branch.order for branch in scenario.branches]),
            ("valid_alternative_plans", [plan.order for plan in scenario.alternatives]),
            ("unsafe_plans", [plan.order for plan in scenario.unsafe_plans]),
        ):
            for ids in id_groups:
                self.interventions[field].update(ids)

    def _add_outcomes(self, scenario: Scenario) -> None:
        self.items["gold_projected_final_state"].update(scenario.final_state)
        self.states["gold_projected_final_state"].update(scenario.final_state.values())
        self.items["gold_preserved_items"].update(scenario.preserved)
        self.items["gold_established_items"].update(scenario.established)

        field = "gold_constraint_resolution_path"
        for change in scenario.resolutions:
            self.items[field].add(change.constraint_id)
            self.states[field].update((change.from_state, change.to_state))
            self.interventions[field].add(change.intervention_id)

        field = "gold_expected_transition_path"
        transitions = [entry for path in scenario.transitions.values() for entry in path]
        self.items[field].update(scenario.transitions)
        self.states[field] = {state for _, state in transitions}
        self.interventions[field] = {after for after, _ in transitions if after is not None}

    def _add_unscored(self, field: str, value: object, vocabulary: Vocabulary) -> None:
        """Search a value of any shape for strings that look like item or intervention ids."""
        if isinstance(value, list):
            for entry in value:
                self._add_unscored(field, entry, vocabulary)
        elif isinstance(value, dict):
            for key, member in value.items():
                if isinstance(member, list | dict) or not is_entry_id_key(key):
                    self._add_unscored(field, member, vocabulary)
                if key == "state" and is_token(member):
                    self.states[field].add(member)
        elif vocabulary.items.matches(value):
            self.items[field].add(str(value))
        elif vocabulary.interventions.matches(value):
            self.interventions[field].add(str(value))


@benchrun.cache_per_case
def collect_mentions(scenario: Scenario) -> Mentions:
    return Mentions(scenario)


def find_undefined_names(
    mentioned: NamesByField, defined: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """Yield (field, name) for each name that is in `mentioned` but not in `defined`."""
    defined_names = set(defined)
    for field, names in mentioned.items():
        for name in sorted(names - defined_names):
            yield field, name
