"""Reads `gold_expected_transition_path`, whether it is arranged by item, by step or in rows."""

from typing import Any

from benchrun_ccip.scenario import Order, Transition
from benchrun_ccip.shapes import UnknownShapeError, match_name_pair, require_object
from benchrun_ccip.vocabulary import Vocabulary


class TransitionPathReader:
    """Recurses to each state, tracking the enclosing item and intervention."""

    def __init__(self, vocabulary: Vocabulary, gold_order: Order) -> None:
        self._vocabulary = vocabulary
        self._gold_order = gold_order
        self.paths: dict[str, list[Transition]] = {}

    def add_entry(self, key: str | None, entry: Any) -> None:
        """Read one top-level entry, whose key may be an item id or an intervention id."""
        if key is None:
            self._add_value(entry, None, None)
        elif key in self._vocabulary.interventions.known:
            self._add_value(entry, None, key)
        else:
            self._add_value(entry, key, None)

    def _add_value(self, value: Any, item: str | None, intervention: str | None) -> None:
        if isinstance(value, str):
            self._add_state(value, item, intervention, value)
        elif not isinstance(value, list):
            self._add_object(require_object(value), item, intervention)
        elif value and all(isinstance(state, str) for state in value):
            self._add_bare_states(value, item)
        elif item and not intervention and self._is_positional_path(value):
            self._add_bare_states([self._vocabulary.read_state(entry) for entry in value], item)
        else:
            for entry in value:
                self._add_value(entry, item, intervention)

    def _is_positional_path(self, entries: list[Any]) -> bool:
        """Return whether `entries` are several steps, none of which names its intervention."""
        return len(entries) > 1 and not self._vocabulary.interventions.occurs_in(entries)

    def _add_bare_states(self, states: list[str], item: str | None) -> None:
        """Match states to the gold order by index. One extra state is the initial state."""
        steps: tuple[str | None, ...] = self._gold_order
        if len(states) == len(steps) + 1:
            steps = (None, *steps)
        if len(states) != len(steps):
            raise UnknownShapeError(states)
        for intervention, state in zip(steps, states, strict=True):
            self._add_state(state, item, intervention, states)

    def _add_object(
        self, entry: dict[str, Any], item: str | None, intervention: str | None
    ) -> None:
        """Read an object, whose keys or values may name the item and the intervention."""
        items = self._vocabulary.items
        interventions = self._vocabulary.interventions
        states = self._vocabulary.states
        # Fast path: most objects hold only an intervention and a state.
        if pair := match_name_pair(entry, interventions, states):
            intervention, state = pair
            self._add_state(state, item, intervention, entry)
            return

        item_members = {}
        intervention_members = {}
        state_members = {}
        nested: list[tuple[Any, str | None, str | None]] = []
        for key, member in entry.items():
            if key in items.known:
                nested.append((member, key, None))
            elif key in interventions.known:
                nested.append((member, None, key))
            elif isinstance(member, list | dict):
                if states.occurs_in(member):
                    nested.append((member, None, None))
            elif isinstance(member, str) and member in states.known:
                state_members[key] = member
            elif interventions.matches(member):
                intervention_members[key] = member
            elif items.matches(member):
                item_members[key] = member
        if item_members:
            item = items.read_name(item_members)
        if intervention_members:
            intervention = interventions.read_name(intervention_members)

        for member, nested_item, nested_intervention in nested:
            self._add_value(member, nested_item or item, nested_intervention or intervention)
        if len(state_members) == 1 and not nested:
            (state,) = state_members.values()
            self._add_state(state, item, intervention, entry)
        elif not nested:
            self._add_state(self._vocabulary.read_state(entry), item, intervention, entry)

    def _add_state(
        self, state: str, item: str | None, intervention: str | None, raw_value: Any
    ) -> None:
        if item is None or " " in state:
            raise UnknownShapeError(raw_value)
        path = self.paths.setdefault(item, [])
        # Only the first entry, which then gives the initial state, may name no intervention. A
        # step's number does not name one, since it could count from 0 or from 1.
        if intervention is None and (path or _has_step_number(raw_value)):
            raise UnknownShapeError(raw_value)
        path.append((intervention, state))


def _has_step_number(entry: Any) -> bool:
    return isinstance(entry, dict) and any(
        type(value) is int and value > 0 for value in entry.values()
    )
