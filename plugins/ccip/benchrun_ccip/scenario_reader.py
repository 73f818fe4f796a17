"""Reads a gold record, or its blinded view, into a `Scenario`.

A value of an unknown shape is not an error. It is recorded in `Scenario.unread`, and the rest of
the record is still read. See "Nested shapes" in `spec/ccip.md`.
"""

from collections.abc import Iterator
from typing import Any

import benchrun
from benchrun_ccip import definitions, hints, shapes
from benchrun_ccip.hints import matches_hint
from benchrun_ccip.rule_reader import RuleReader
from benchrun_ccip.rules import VISIBLE_RULE_FIELDS
from benchrun_ccip.scenario import (
    STATES,
    Condition,
    Data,
    Intervention,
    Scenario,
)
from benchrun_ccip.shapes import UnknownShapeError, filter_by_hint, omit_keys
from benchrun_ccip.transition_path import TransitionPathReader
from benchrun_ccip.vocabulary import Vocabulary

_UNSCORED_FIELDS = ("gold_monitoring_plan", "gold_stop_conditions", "gold_fallback_paths")


@benchrun.cache_per_case
def read_scenario(record: Data) -> Scenario:
    """Read a gold record or a blinded view. Callers share the result, and must not modify it."""
    return _ScenarioReader(record).read()


class _ScenarioReader:
    """Fills in one `Scenario`, field by field."""

    def __init__(self, record: Data) -> None:
        self._record = record
        # The ids come first, since reading every other field needs them.
        self._items = self._read_definitions("tracked_items", ["current_state"], set(STATES))
        item_ids = {name for name, _ in self._items if name is not None}
        self._interventions = self._read_definitions(
            "available_interventions",
            ["gold_intervention_order", *VISIBLE_RULE_FIELDS],
            item_ids | set(STATES),
        )
        names = [name for name, _ in self._interventions if name is not None]
        self._vocabulary = Vocabulary(item_ids, names)
        self._scenario = Scenario()

    def _read_definitions(
        self, field: str, referencing_fields: list[str], excluded_names: set[str]
    ) -> list[tuple[str | None, Any]]:
        """Return (id, definition) for each entry of `field`. See `definitions.infer_ids`."""
        referenced_ids = set(
            shapes.iter_leaves([self._record.get(name) for name in referencing_fields])
        )
        return list(
            definitions.infer_ids(self._record.get(field, ()), referenced_ids, excluded_names)
        )

    def read(self) -> Scenario:
        scenario = self._scenario
        # The order matters: the transition path needs the gold order, an intervention without
        # effects takes them from the transition path, and rules need the interventions' targets.
        for name, entry in self._items:
            self._add_item(name, entry)
        scenario.current_state = self._read_item_states("current_state")
        self._read_field("gold_intervention_order", self._add_gold_step)
        path_reader = TransitionPathReader(self._vocabulary, scenario.gold_order)
        self._read_field("gold_expected_transition_path", path_reader.add_entry)
        scenario.transitions = path_reader.paths
        for name, entry in self._interventions:
            self._add_intervention(name, entry)
        RuleReader(self._record, scenario, self._vocabulary).read()

        self._read_field("gold_intervention_plan", self._add_plan_step)
        self._read_field("gold_blocked_interventions", self._add_blocked)
        self._read_field("gold_constraint_resolution_path", self._add_resolution)
        scenario.final_state = self._read_item_states("gold_projected_final_state")
        scenario.preserved = self._read_item_ids("gold_preserved_items")
        scenario.established = self._read_item_ids("gold_established_items")
        self._read_field("valid_alternative_plans", self._add_alternative)
        scenario.unscored_fields = {
            field: self._record[field] for field in _UNSCORED_FIELDS if field in self._record
        }

        return scenario

    # Reading a whole field

    def _read_field(self, field: str, read_entry: shapes.EntryReader) -> None:
        """Read each entry of `field`. An unread entry does not stop the others being read."""
        for key, entry in shapes.iter_entries(self._record.get(field, ())):
            try:
                read_entry(key, entry)
            except UnknownShapeError as error:
                self._scenario.mark_unread(field, error)

    def _read_item_states(self, field: str) -> dict[str, str]:
        """Read a field that holds a state for each item."""
        item_states: dict[str, str] = {}

        def add_state(key: str | None, entry: Any) -> None:
            if shapes.is_prose(entry) or (key is None and not isinstance(entry, dict)):
                raise UnknownShapeError(entry)
            state = self._vocabulary.read_state(entry)
            item_states[key or self._vocabulary.items.read_name(entry)] = state

        self._read_field(field, add_state)
        return item_states

    def _read_item_ids(self, field: str) -> tuple[str, ...]:
        items: list[str] = []

        def add_id(key: str | None, entry: Any) -> None:
            # The field may be a map of flags, as in {"T1": true, "P1": false}.
            if entry is not False:
                items.append(_read_id(key, entry, self._vocabulary.items))

        self._read_field(field, add_id)
        return tuple(items)

    # Reading one entry of a field

    def _add_item(self, name: str | None, entry: Any) -> None:
        if name is None:
            self._scenario.mark_unread("tracked_items", UnknownShapeError(entry))
            return
        if name in self._scenario.items:
            self._scenario.duplicate_ids.append(("tracked_items", name))
        self._scenario.items[name] = definitions.read_item(name, entry)

    def _add_gold_step(self, _key: str | None, entry: Any) -> None:
        self._scenario.gold_order += (self._vocabulary.interventions.read_name(entry),)

    def _add_intervention(self, name: str | None, entry: Any) -> None:
        scenario = self._scenario
        if name is None:
            self._scenario.mark_unread("available_interventions", UnknownShapeError(entry))
            return
        if name in scenario.interventions:
            scenario.duplicate_ids.append(("available_interventions", name))
        target = definitions.read_target(entry, self._vocabulary)
        effects, has_explicit_effects, has_unread_effects = None, False, False
        try:
            effects = definitions.read_effects(entry, target, self._vocabulary)
        except UnknownShapeError as error:
            self._scenario.mark_unread("available_interventions.effects", error)
            has_unread_effects = True
        else:
            has_explicit_effects = effects is not None
            if not has_explicit_effects:
                effects = self._infer_effects(name)
                has_unread_effects = "gold_expected_transition_path" in scenario.unread
        label = definitions.read_label(name, entry, self._vocabulary)
        scenario.interventions[name] = Intervention(
            label, target, effects, has_explicit_effects, has_unread_effects
        )

    def _infer_effects(self, name: str) -> dict[str, str] | None:
        """Infer an intervention's effects from the gold transition path. `None` if unknown."""
        scenario = self._scenario
        # If any item's path is unread, one of the intervention's effects could be missed.
        if "gold_expected_transition_path" in scenario.unread:
            return None
        if not any(after == name for path in scenario.transitions.values() for after, _ in path):
            return None
        effects = {}
        for item, path in scenario.transitions.items():
            previous_state = scenario.current_state.get(item)
            for after, state in path:
                if after == name and state != previous_state:
                    effects[item] = state
                previous_state = state
        return effects

    def _add_plan_step(self, _key: str | None, entry: Any) -> None:
        numbers = []
        if isinstance(entry, dict):
            # Another number, such as a dose, can be distinguished from the step number only by its
            # key.
            numbers = [
                value
                for key, value in entry.items()
                if type(value) is int and matches_hint(key, hints.STEP)
            ]
        number = numbers[0] if numbers else None
        self._scenario.gold_plan.append((number, self._vocabulary.interventions.read_name(entry)))

    def _add_blocked(self, key: str | None, entry: Any) -> None:
        scenario = self._scenario
        vocabulary = self._vocabulary
        # A map by constraint, such as {"C1": ["A1"]}, must not be read as "C1 is blocked".
        if key in scenario.items and key not in scenario.interventions:
            raise UnknownShapeError({key: entry})
        subject = entry
        if isinstance(entry, dict):
            subject = omit_keys(entry, filter_by_hint(entry, hints.UNBLOCKED))
        name = _read_id(key, subject, vocabulary.interventions)
        unblock_when = scenario.blocked.setdefault(name, [])
        try:
            unblock_when += self._read_unblocking_conditions(entry)
        except UnknownShapeError:
            # No score depends on these, so report only a malformed condition, and not prose.
            scenario.has_unread_unblocking = True
            if any(isinstance(part, dict) for part in _flatten_values(entry)):
                field = "gold_blocked_interventions.unblock_when"
                scenario.mark_unread(field, UnknownShapeError(entry))

    def _read_unblocking_conditions(self, entry: Any) -> tuple[Condition, ...]:
        """Read the conditions under which a blocked intervention may run."""
        if not isinstance(entry, dict):
            return ()
        # What blocks an intervention has the same shape as what unblocks it.
        unblocking_members = filter_by_hint(entry, hints.UNBLOCKED)
        if not unblocking_members:
            unblocking_members = omit_keys(entry, filter_by_hint(entry, hints.BLOCKING))
            if not self._vocabulary.states.occurs_in(unblocking_members):
                return ()
        if not any(unblocking_members.values()):
            return ()
        raw_conditions = self._vocabulary.extract_condition(unblocking_members, hints.UNBLOCKED)
        modifiers = hints.ANY | (hints.OPERATOR - hints.ALL)
        return self._vocabulary.read_conditions(raw_conditions, modifiers)

    def _add_resolution(self, _key: str | None, entry: Any) -> None:
        self._scenario.resolutions.append(self._vocabulary.read_resolution(entry))

    def _add_alternative(self, key: str | None, entry: Any) -> None:
        plans = self._scenario.alternatives
        plans.append(self._vocabulary.read_plan(key, entry, number=len(plans) + 1))


def _flatten_values(entry: Data) -> Iterator[Any]:
    """Yield the values of `entry`, with each list replaced by its elements."""
    for member in entry.values():
        if isinstance(member, list):
            yield from member
        else:
            yield member


def _read_id(key: str | None, entry: Any, names: shapes.NameSet) -> str:
    """Return the id of a pair from `shapes.iter_entries`: its key, or else the id in `entry`."""
    name = key or names.read_name(entry)
    if shapes.is_prose(name) and name not in names.known:
        raise UnknownShapeError(entry)
    return name
