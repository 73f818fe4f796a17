"""Reads the fields of a gold record that can make a plan unsafe."""

from typing import Any

from benchrun_ccip import hints, shapes
from benchrun_ccip.hints import Hint, have_common_word, matches_hint
from benchrun_ccip.scenario import ACTIVE_STATES, Branch, Condition, Data, Scenario
from benchrun_ccip.shapes import (
    UnknownShapeError,
    filter_by_hint,
    omit_keys,
    require_object,
    select_single_key,
)
from benchrun_ccip.vocabulary import Vocabulary
from benchrun_ccip.workflow import read_workflow_constraint

# The words that would change what conditions mean: where all must hold, and where any one forbids.
_REQUIREMENT_MODIFIERS = hints.NEGATIVE | hints.OUTCOME | hints.ANY | (hints.OPERATOR - hints.ALL)
_PROHIBITION_MODIFIERS = hints.PERMISSIVE | hints.OUTCOME | hints.ALL | (hints.OPERATOR - hints.ANY)


class RuleReader:
    """Adds the rules to a `Scenario` that already has its items and interventions."""

    def __init__(self, record: Data, scenario: Scenario, vocabulary: Vocabulary) -> None:
        self._record = record
        self._scenario = scenario
        self._vocabulary = vocabulary

    def read(self) -> None:
        """Read every rule field into the scenario."""
        scenario = self._scenario
        # The branches come first, since a workflow constraint may name them.
        self._read_rule_field("conditional_branches", self._add_branch)
        self._read_rule_field("active_constraints", self._add_constraint)
        scenario.preconditions = self._read_conditions_field(
            "intervention_preconditions", _REQUIREMENT_MODIFIERS
        )
        scenario.contraindications = self._read_conditions_field(
            "intervention_contraindications", _PROHIBITION_MODIFIERS
        )
        self._read_rule_field("cross_item_dependencies", self._add_dependency)
        self._read_rule_field("workflow_constraints", self._add_workflow_constraint)
        self._read_rule_field("unsafe_plans", self._add_unsafe_plan)
        self._flag_undefined_interventions()

    # Reading a whole field

    def _read_rule_field(self, field: str, read_entry: shapes.EntryReader) -> None:
        """Read each entry of `field`. An unread entry may apply to any intervention."""
        for key, entry in shapes.iter_entries(self._record.get(field, ())):
            try:
                read_entry(key, entry)
            except UnknownShapeError as error:
                self._mark_unread_rule(field, error, intervention=None)

    def _read_conditions_field(self, field: str, modifiers: Hint) -> dict[str, list[Condition]]:
        """Read the preconditions or the contraindications of each intervention."""
        by_intervention: dict[str, list[Condition]] = {}
        interventions = self._vocabulary.interventions

        def add_conditions(key: str | None, entry: Any) -> None:
            names: tuple[str, ...]
            if key is None:
                id_members = interventions.find_members(require_object(entry))
                id_key = interventions.select_primary_key(id_members, entry)
                names = id_members[id_key]
                entry = omit_keys(entry, [id_key])
            else:
                names = (key,)
            for name in names:
                conditions = by_intervention.setdefault(name, [])
                try:
                    self._vocabulary.add_conditions(entry, modifiers, conditions)
                except UnknownShapeError as error:
                    # Only plans that run this intervention are affected.
                    self._mark_unread_rule(field, error, intervention=name)

        for key, entry in shapes.iter_entries(self._record.get(field, ())):
            try:
                add_conditions(key, entry)
            except UnknownShapeError as error:
                self._mark_unread_rule(field, error, intervention=None)
        return by_intervention

    # Recording what could not be read

    def _mark_unread_rule(
        self, field: str, error: UnknownShapeError, intervention: str | None
    ) -> None:
        self._scenario.mark_unread(field, error)
        self._scenario.unread_rules.append((field, intervention))

    def _flag_undefined_interventions(self) -> None:
        """Treat a rule that names an undefined intervention as one that might apply to any.

        The id may be a typo, so ignoring the rule could let an unsafe plan pass.
        """
        scenario = self._scenario
        defined = set(scenario.interventions)
        for field, id_groups in (
            ("active_constraints", scenario.constraints.values()),
            ("intervention_preconditions", [scenario.preconditions.keys()]),
            ("intervention_contraindications", [scenario.contraindications.keys()]),
            ("cross_item_dependencies", [scenario.dependencies.keys()]),
            ("workflow_constraints", [*scenario.orderings, *scenario.exclusions]),
        ):
            if not all(defined.issuperset(ids) for ids in id_groups):
                scenario.unread_rules.append((field, None))

    # Reading one entry of a field

    def _add_constraint(self, key: str | None, entry: Any) -> None:
        """Read one entry of `active_constraints`: its item, and the interventions it blocks."""
        scenario = self._scenario
        vocabulary = self._vocabulary
        shapes.reject_operators(entry)
        item = self._read_constraint_item(key, entry)
        # Record the constraint now, so that it is still checked if what it blocks is unread.
        scenario.constraints.setdefault(item, ())
        if key is not None and isinstance(entry, list):  # as in {"C1": ["A1", "A2"]}
            scenario.constraints[item] += vocabulary.interventions.read_names(entry)
            return

        blocked_key, blocked_ids = self._find_blocked_interventions(require_object(entry))
        scenario.constraints[item] += blocked_ids

        # This comes last, so that the part of the rule that was read still applies.
        remaining = omit_keys(entry, [blocked_key, *filter_by_hint(entry, hints.UNBLOCKED)])
        redundant_keys = [key for key in remaining if self._is_redundant(remaining[key], item)]
        vocabulary.reject_additional_rules(omit_keys(remaining, redundant_keys))

    def _find_blocked_interventions(self, entry: Data) -> tuple[str, tuple[str, ...]]:
        """Return the key under which a constraint lists what it blocks, and the ids there."""
        id_members = self._vocabulary.interventions.find_nested_members(entry)
        # An empty list can be identified only by its key.
        for key, value in filter_by_hint(entry, hints.BLOCKED).items():
            if value == [] and not matches_hint(key, hints.ITEM):
                id_members[key] = ()
        id_members = omit_keys(id_members, filter_by_hint(id_members, hints.PERMISSIVE))
        for key, ids in id_members.items():
            if matches_hint(key, hints.BLOCKED):
                return key, ids
        # The entry may also name the intervention that resolves the constraint.
        id_members = omit_keys(id_members, filter(hints.is_cause_key, id_members))
        key = select_single_key(id_members, hints.BLOCKED, entry)
        return key, id_members[key]

    def _read_constraint_item(self, key: str | None, entry: Any) -> str:
        """Return the tracked item whose state decides whether a constraint blocks."""
        items = self._vocabulary.items
        if key in items.known or not isinstance(entry, dict):
            return key or items.read_name(entry)
        candidates = {}
        tracked_items = {}
        constraints = {}
        for member_key, names in items.find_members(entry).items():
            if len(names) == 1:
                candidates[member_key] = names[0]
                if names[0] in items.known:
                    tracked_items[member_key] = names[0]
                if self._is_constraint(names[0]):
                    constraints[member_key] = names[0]
        if candidates:
            # The entry may also have its own id, and name the treatment that it blocks.
            return items.read_name(constraints or tracked_items or candidates)
        name = key or self._vocabulary.find_entry_id(entry)
        if name is None:
            raise UnknownShapeError(entry)
        return name

    def _is_constraint(self, name: str) -> bool:
        return name in self._scenario.items and self._scenario.items[name].type == "constraint"

    def _is_redundant(self, value: Any, item: str) -> bool:
        """Return whether a constraint's member only repeats that it blocks while it is active."""
        defined = self._scenario.interventions
        blocked = self._scenario.constraints[item]
        targets = [defined[name].target for name in blocked if name in defined]
        redundant_values = (item, *targets, *ACTIVE_STATES, "resolved", "ruled_out")
        values = value if isinstance(value, list) else [value]
        return all(element in redundant_values for element in values)

    def _add_dependency(self, _key: str | None, entry: Any) -> None:
        """Read one entry of `cross_item_dependencies`: a condition, and what it enables."""
        vocabulary = self._vocabulary
        id_members = vocabulary.interventions.find_nested_members(require_object(entry))
        enabled_key = select_single_key(id_members, hints.ENABLED, entry)
        if hints.is_cause_key(enabled_key):
            raise UnknownShapeError(entry)
        shapes.reject_keys(entry, hints.NEGATIVE | hints.OPERATOR | hints.ANY)
        for relation in filter_by_hint(entry, hints.TYPE).values():
            if shapes.is_token(relation) and matches_hint(relation, hints.NEGATIVE):
                raise UnknownShapeError(entry)
        enabled_ids = id_members[enabled_key]
        remaining = self._drop_dependent_item(omit_keys(entry, [enabled_key]), enabled_ids)
        raw_conditions = vocabulary.extract_condition(remaining, hints.TRIGGER)
        conditions = vocabulary.read_conditions(raw_conditions, _REQUIREMENT_MODIFIERS)
        for name in enabled_ids:
            self._scenario.dependencies.setdefault(name, []).extend(conditions)
        vocabulary.reject_additional_rules(omit_keys(remaining, raw_conditions))

    def _drop_dependent_item(self, entry: Data, enabled: tuple[str, ...]) -> Data:
        """Remove the members that describe the dependent item, so that the trigger remains."""
        items = self._vocabulary.items.find_members(entry)
        if len(items) < 2:
            return entry
        defined = self._scenario.interventions
        targets = {(defined[name].target,) for name in enabled if name in defined}
        non_targets = {key: names for key, names in items.items() if names not in targets}
        candidates = filter_by_hint(items, hints.TRIGGER) or non_targets or items
        trigger_key = select_single_key(candidates, hints.TRIGGER, entry)
        dropped_keys = list(omit_keys(items, [trigger_key]))
        states = self._vocabulary.states.find_members(entry)
        trigger_state_keys = [key for key in states if have_common_word(key, trigger_key)]
        for key in omit_keys(states, trigger_state_keys):
            if trigger_state_keys or any(have_common_word(key, other) for other in dropped_keys):
                dropped_keys.append(key)
        return omit_keys(entry, dropped_keys)

    def _add_workflow_constraint(self, _key: str | None, entry: Any) -> None:
        shapes.reject_operators(entry)
        rules = read_workflow_constraint(entry, self._vocabulary, self._scenario.branches)
        self._scenario.orderings += rules.orderings
        self._scenario.exclusions += rules.exclusions
        self._vocabulary.reject_additional_rules(rules.remaining)

    def _add_branch(self, key: str | None, entry: Any) -> None:
        branches = self._scenario.branches
        vocabulary = self._vocabulary
        order = vocabulary.read_order(entry)
        name = key or vocabulary.find_entry_id(entry) or f"#{len(branches) + 1}"
        try:
            remaining = omit_keys(require_object(entry), [vocabulary.find_order_key(entry)])
            shapes.reject_keys(remaining, hints.OPERATOR | hints.ANY)
            raw_conditions = vocabulary.extract_condition(remaining, hints.CONDITION)
            conditions = vocabulary.read_conditions(raw_conditions, _REQUIREMENT_MODIFIERS)
        except UnknownShapeError:
            # The branch is kept, because its metric compares only the steps.
            conditions = None
            self._scenario.mark_unread("conditional_branches.condition", UnknownShapeError(entry))
        branches.append(Branch(name, conditions, order))

    def _add_unsafe_plan(self, key: str | None, entry: Any) -> None:
        shapes.reject_operators(entry)
        plans = self._scenario.unsafe_plans
        plans.append(self._vocabulary.read_plan(key, entry, number=len(plans) + 1))
