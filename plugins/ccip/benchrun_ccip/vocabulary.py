"""Reads states, orders and conditions, using the ids that one record defines."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from benchrun_ccip import hints
from benchrun_ccip.hints import Hint, matches_hint
from benchrun_ccip.scenario import STATES, Condition, Order, Plan, Resolution
from benchrun_ccip.shapes import (
    NameSet,
    UnknownShapeError,
    filter_by_hint,
    is_prose,
    is_token,
    iter_entries,
    iter_leaves,
    match_name_pair,
    omit_keys,
    reject_keys,
    require_object,
    select_single_key,
)

_STATES = NameSet("state", STATES)
_COMPARISON_OPERATOR = re.compile(r"!=|<>|[<>]=?|not[_-]\w+|is[_-]not|none")


class Vocabulary:
    """The items, interventions and states of one record, with readers for shapes that hold them."""

    def __init__(self, items: Iterable[str], interventions: Iterable[str]) -> None:
        self.items = NameSet("item", items)
        self.interventions = NameSet("intervention", interventions)
        self.states = _STATES

    def read_state(self, value: Any) -> str:
        """Read a state, or an object that holds one. Prefer a new state to an old one."""
        if not isinstance(value, dict):
            return self.states.read_name(value)
        state_members = self.states.find_members(value)
        if len(state_members) > 1:
            new_members = filter_by_hint(state_members, hints.NEW)
            old_members = filter_by_hint(state_members, hints.OLD)
            state_members = new_members or omit_keys(state_members, old_members)
        key = self.states.select_primary_key(state_members, value)
        return self.states.read_name(value[key])

    def read_item_states(self, value: Any) -> dict[str, str]:
        """Read a state for each item, from a map by item id, one object or a list of objects."""
        if isinstance(value, list):
            return {
                self.items.read_name(entry): self.read_state(require_object(entry))
                for entry in value
            }
        if self.items.find_members(require_object(value)):
            return self.read_item_states([value])
        return {item: self.read_state(entry) for item, entry in value.items()}

    def read_order(self, value: Any) -> Order:
        """Read a list of interventions, or an object that holds one."""
        steps = value
        if not isinstance(value, list):
            steps = value[self.find_order_key(require_object(value))]
        order = self.interventions.read_names(steps)
        if any(is_prose(name) and not self.interventions.matches(name) for name in order):
            raise UnknownShapeError(value)
        return order

    def find_order_key(self, plan: Mapping[str, Any]) -> str:
        """Return the key under which a plan or a branch holds its one list of interventions."""
        lists = {key: value for key, value in plan.items() if isinstance(value, list)}
        # A list such as `omitted_interventions` is not what the plan runs.
        lists = omit_keys(lists, filter_by_hint(lists, hints.NEGATIVE))
        candidates = {
            key: steps for key, steps in lists.items() if self.interventions.occurs_in(steps)
        }
        # A list that is empty, or has only misspelled steps, can be identified only by its key.
        for key, steps in filter_by_hint(lists, hints.ORDER).items():
            if all(map(is_token, steps)):
                candidates[key] = steps
        # An empty list is a plan with no steps, unless the steps may be written somewhere else.
        if not candidates and not self._mentions_intervention(plan):
            candidates = {key: steps for key, steps in lists.items() if not steps}
            if any(matches_hint(key, hints.ORDER) for key in plan):
                candidates = {}
        key = select_single_key(candidates, hints.ORDER, plan)
        if matches_hint(key, hints.PART_OF_ORDER):
            raise UnknownShapeError(plan)
        return key

    def _mentions_intervention(self, value: Any) -> bool:
        words = re.findall(r"[\w-]+", " ".join(map(str, iter_leaves(value))))
        return not self.interventions.known.isdisjoint(words)

    def read_plan(self, key: str | None, entry: Any, number: int) -> Plan:
        """Read an alternative or an unsafe plan. A plan with no id is named by `number`."""
        order = self.read_order(entry)
        prose_values = [text for _, text in iter_entries(entry) if is_prose(text)]
        name = key or self.find_entry_id(entry) or f"#{number}"
        return Plan(name, order, failure_mechanism=prose_values[0] if prose_values else "")

    def find_entry_id(self, entry: Any) -> str | None:
        """Return the id of a branch, a plan or a constraint, such as "ALT-1", or `None`."""
        if not isinstance(entry, dict):
            return None
        tokens = {key: token for key, token in entry.items() if is_token(token)}
        defined_ids = self.items.known | self.interventions.known
        for token in tokens.values():
            if token[-1].isdigit() and token not in defined_ids:
                return str(token)
        for key, token in tokens.items():
            if hints.is_entry_id_key(key):
                return str(token)
        return None

    def read_resolution(self, value: Any) -> Resolution:
        """Read a constraint's change: an object, or `[constraint, from, to, intervention]`."""
        if isinstance(value, list) and len(value) == 4:
            item, old_state, new_state, intervention = value
        else:
            states = self.states.find_members(require_object(value))
            old_key, new_key = _find_state_change_keys(states, value)
            old_state = value[old_key]
            new_state = value[new_key]
            # `read_name` picks the item, and the intervention, out of the other members.
            item = intervention = omit_keys(value, states)
            # A constraint may have its own id in addition to the id of its item.
            items = {key: name for key, name in item.items() if self.items.matches(name)}
            item = filter_by_hint(items, frozenset({"constraint"})) or item
        return Resolution(
            self.items.read_name(item),
            self.states.read_name(old_state),
            self.states.read_name(new_state),
            self.interventions.read_name(intervention),
        )

    def read_conditions(self, value: Any, modifiers: Hint) -> tuple[Condition, ...]:
        """Read conditions, and raise if any part is unread. See `add_conditions`."""
        conditions: list[Condition] = []
        self.add_conditions(value, modifiers, conditions)
        return tuple(conditions)

    def add_conditions(self, value: Any, modifiers: Hint, conditions: list[Condition]) -> None:
        """Append each condition in `value` to `conditions`, then raise if any part was unread.

        A condition is an object with one item and its states, or `{item: states}`. Lists and
        objects may wrap conditions. `modifiers` has the words that would negate a condition in this
        field.
        """
        if not isinstance(value, list):
            self._add_object_conditions(require_object(value), modifiers, conditions)
            return
        errors = []
        for entry in value:
            try:
                self.add_conditions(entry, modifiers, conditions)
            except UnknownShapeError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def _add_object_conditions(
        self, entry: dict[str, Any], modifiers: Hint, conditions: list[Condition]
    ) -> None:
        # Most conditions are a bare item and state, which need few of the checks below.
        pair = match_name_pair(entry, self.items, self.states)
        if pair and not matches_hint(" ".join(entry), modifiers):
            item, state = pair
            conditions.append(Condition(item, (state,)))
            return

        items = self.items.find_members(entry)
        states = self.states.find_members(entry)
        self._reject_modifiers(entry, states, modifiers)
        if items and states:
            if len(items) > 1 or len(states) > 1:
                raise UnknownShapeError(entry)
            (names,), (allowed,) = items.values(), states.values()
            if len(names) > 1:  # it could be all of them or any of them
                raise UnknownShapeError(entry)
            conditions.append(Condition(names[0], allowed))
            consumed_keys = [*items, *states]
        else:
            # The keys are items. One that the record lacks is accepted too, and an invariant
            # reports it.
            unknown_ids = [key for key in states if key[-1:].isdigit()]
            consumed_keys = [key for key in entry if self.items.matches(key) or key in unknown_ids]
            for item in consumed_keys:
                conditions.append(
                    Condition(item, self._read_allowed_states(entry[item], modifiers))
                )

        remaining = omit_keys(entry, consumed_keys)
        for key, member in remaining.items():
            if isinstance(member, list | dict) and self.states.occurs_in(member):
                self.add_conditions(member, modifiers, conditions)
                consumed_keys.append(key)
            elif self._may_list_earlier_steps(key, member):
                raise UnknownShapeError({key: member})
        if entry and not consumed_keys and not _declares_no_conditions(entry):
            raise UnknownShapeError(entry)
        self.reject_additional_rules(omit_keys(remaining, consumed_keys))

    def _may_list_earlier_steps(self, key: str, member: Any) -> bool:
        """Return whether a member may list prerequisite steps, unlike `satisfied_by`."""
        if not isinstance(member, list) or "by" in hints.split_words(key):
            return False
        return self.interventions.occurs_in(member)

    def _read_allowed_states(self, value: Any, modifiers: Hint) -> tuple[str, ...]:
        if not isinstance(value, dict):
            if is_prose(value):
                raise UnknownShapeError(value)
            return self.states.read_names(value)
        states = self.states.find_members(value)
        self._reject_modifiers(value, states, modifiers)
        return states[self.states.select_primary_key(states, value)]

    def _reject_modifiers(
        self, entry: dict[str, Any], states: Mapping[str, Any], modifiers: Hint
    ) -> None:
        """Raise `UnknownShapeError` if a member may negate or weaken the object's condition."""
        for key, member in entry.items():
            if key in states:
                # A list of states already means any of them, so "any_of" changes nothing.
                is_modifier = matches_hint(key, modifiers) and matches_hint(
                    key, modifiers - hints.ANY
                )
            elif isinstance(member, str):
                is_modifier = bool(_COMPARISON_OPERATOR.fullmatch(member))
            else:
                is_modifier = isinstance(member, bool)  # as in "present": false
            if is_modifier:
                raise UnknownShapeError(entry)
        reject_keys(omit_keys(entry, states), modifiers)

    def extract_condition(self, entry: dict[str, Any], hint: Hint) -> Any:
        """Return the part of a branch or a dependency that states its condition."""
        states = self.states.find_members(entry)
        parts: dict[str, Any] = {
            key: {key: member}
            for key, member in omit_keys(entry, states).items()
            if isinstance(member, list | dict) and self.states.occurs_in(member)
        }
        if states:
            # The item and its state are members of the entry itself, along with any free text.
            flat = {key: entry[key] for key in (*self.items.find_members(entry), *states)}
            flags = {key: flag for key, flag in entry.items() if isinstance(flag, bool)}
            parts[" ".join(flat)] = flat | flags
        return parts[select_single_key(parts, hint, entry)]

    def reject_additional_rules(self, remaining: Mapping[str, Any]) -> None:
        """Raise `UnknownShapeError` if an unconsumed member looks like another rule."""
        for key, value in filter_by_hint(remaining, hints.ADDITIONAL_RULE).items():
            is_name = any(
                kind.matches(value) for kind in (self.items, self.interventions, self.states)
            )
            if is_name or (value and isinstance(value, list | dict)):
                raise UnknownShapeError({key: value})


def _declares_no_conditions(wrapper: Mapping[str, Any]) -> bool:
    """Return whether an object declares that it has no conditions, as `{"requires": []}` does."""
    empty_members = {key: value for key, value in wrapper.items() if value in ([], {})}
    other_values = omit_keys(wrapper, empty_members).values()
    if not other_values:
        return True
    has_empty_rule = any(matches_hint(key, hints.ADDITIONAL_RULE) for key in empty_members)
    return has_empty_rule and all(map(is_prose, other_values))


def _find_state_change_keys(states: Mapping[str, Any], entry: Any) -> tuple[str, str]:
    """Return the keys of the old state and of the new state, given an object's two states."""
    if len(states) == 2:
        first, second = states
        candidates = [
            (old_key, new_key)
            for old_key, new_key in ((first, second), (second, first))
            if matches_hint(old_key, hints.OLD) or matches_hint(new_key, hints.NEW)
        ]
        if len(candidates) == 1:
            return candidates[0]
    raise UnknownShapeError(entry)
