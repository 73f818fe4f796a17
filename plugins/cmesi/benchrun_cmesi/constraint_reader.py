"""Reads a workflow constraint by its values: the items, states and transitions that it names.

The card names eight types, and shows the keys of only two. So keys are used only where values are
insufficient: which of two transitions comes first, and whether a rule is negated. A constraint that
is still ambiguous is left unread. See "Dependencies and constraints" in `spec/cmesi.md`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any

from benchrun_cmesi import ontology
from benchrun_cmesi.constraints import IN_FORCE, Constraint, Dependency, Exclusion, Fact, ParsedRule
from benchrun_cmesi.ontology import split_labels
from benchrun_cmesi.scenario import Data, Scenario

# These types need not name their transition.
_TRANSITION_BY_TYPE = {
    "cancellation": "cancel",
    "escalation": "escalate",
    "resumption": "resume",
    "scheduling": "schedule",
}

# Words in keys and types
_EXCLUSION_WORDS = split_labels("exclusion exclusive excludes mutex incompatible")
_REQUIREMENT_WORDS = split_labels("""
    requires required prerequisite prerequisites precondition preconditions condition conditions
    trigger depends when if prior earlier first preceding previous follow follows
""")
_CONDITIONAL_WORDS = split_labels("requires required unless until except")
_ACTION_WORDS = split_labels("precede precedes then later second next subsequent dependent target")
_MODIFIER_WORDS = split_labels("""
    not no never negate negated unless until except without any or operator logic none neither
    either one least forbidden forbids prohibited prohibits blocked blocks prevents excluded
""")


class _UnknownShapeError(Exception):
    """The constraint has no interpretation, or more than one."""


@dataclass
class _Node:
    """A constraint, or an object nested in one, with its members classified by value."""

    key: str
    """The key under which it is nested, or "" for the constraint itself."""
    items: dict[str, tuple[str, ...]] = field(default_factory=dict)
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)
    transitions: dict[str, tuple[str, ...]] = field(default_factory=dict)
    events: dict[str, tuple[str, ...]] = field(default_factory=dict)
    other_words: list[str] = field(default_factory=list)
    """Its other one-word values, such as its type."""


def read_dependency(entry: Data) -> Dependency | None:
    """Read a dependency by its keys, which the card specifies. Return `None` if one is invalid."""
    values: list[Any] = [entry.get(member.name) for member in fields(Dependency)]
    if not all(isinstance(value, str) and value for value in values):
        return None
    return Dependency(*values)


def read_constraint(entry: Data, scenario: Scenario) -> ParsedRule | None:
    """Return the rule that an entry of `workflow_constraints` states, or `None` if it is unread."""
    try:
        nodes = _collect_nodes("", entry, scenario)
        type_words = _collect_words(nodes[0].other_words)
        key_words = _collect_words(key for node in nodes for key in _list_keys(node))
        all_words = type_words | key_words
        # Whatever its type, a constraint that `requires` something is read as a requirement.
        if _EXCLUSION_WORDS & all_words and not _CONDITIONAL_WORDS & key_words:
            return _read_exclusion(nodes)
        if _MODIFIER_WORDS & all_words or _EXCLUSION_WORDS & key_words:
            return None
        constraint = _read_requirement(nodes, type_words, scenario)
        if "dependency" in type_words or "trigger" in key_words:
            return _convert_to_dependency(constraint, nodes)
    except _UnknownShapeError:
        return None
    return constraint


def _collect_words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _split_words(text)}


@lru_cache(maxsize=1024)
def _split_words(key: str) -> frozenset[str]:
    """Split a snake case or camel case key into words."""
    return frozenset(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", key))


def _list_keys(node: _Node) -> list[str]:
    return [node.key, *node.items, *node.states, *node.transitions]


def _collect_nodes(key: str, entry: Data, scenario: Scenario) -> list[_Node]:
    """Return the node for `entry`, followed by the nodes of its nested objects."""
    node = _Node(key)
    nested = []
    for name, value in entry.items():
        values = value if isinstance(value, list) else [value]
        # A rule's own id may equal an item id. A columnar export pads with "" or [].
        if name == "constraint_id" or not values or value in ("", {}):
            continue
        if name in scenario.items:  # as in {"P1": "active_confirmed"}
            nested += _collect_nodes(key, {"item": name, "": value}, scenario)
        elif all(isinstance(element, dict) for element in values):
            for element in values:
                nested += _collect_nodes(f"{key} {name}".strip(), element, scenario)
        elif all(isinstance(element, str) for element in values):
            _classify_member(node, name, tuple(values), scenario)
        elif key or value is False or _split_words(name) & (_MODIFIER_WORDS | _REQUIREMENT_WORDS):
            raise _UnknownShapeError  # a flag or a number may change what is required
    return [node, *nested]


def _classify_member(node: _Node, key: str, values: tuple[str, ...], scenario: Scenario) -> None:
    """Add a member to the items, states, transitions, events or other words of `node`."""
    key_words = _split_words(key)
    # The key classifies a misspelled name, so that an invariant can report it. Prose is not a name.
    is_prose = any(" " in value for value in values)
    nouns = frozenset() if is_prose else key_words - {"type"}
    if scenario.items.keys() >= set(values):
        node.items[key] = values
    elif ontology.STATES.issuperset(values):
        node.states[key] = values
    elif ontology.TRANSITIONS.issuperset(values):
        node.transitions[key] = values
    elif scenario.events.keys() >= set(values):
        node.events[key] = values
    elif nouns & {"state", "states"}:
        node.states[key] = values
    elif nouns & {"transition", "transitions"}:
        node.transitions[key] = values
    elif nouns & {"item", "items"} and "type" not in key_words:
        node.items[key] = values
    elif "requires" in key_words or (node.key and _MODIFIER_WORDS & {*key_words, *values}):
        raise _UnknownShapeError
    elif nouns or "type" in key_words:
        node.other_words += [text for text in values if not text[-1:].isdigit()]


def _get_single_value(members: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    if len(members) != 1:
        raise _UnknownShapeError
    return next(iter(members.values()))


def _read_exclusion(nodes: list[_Node]) -> Exclusion:
    """Read a mutual exclusion: a fact for each item, with its states or its transitions."""
    facts = []
    root = nodes[0]
    for node in nodes:
        # Nested items with no states or transitions inherit those of the constraint.
        source_node = node if node.states or node.transitions else root
        members = source_node.states | source_node.transitions
        for key, items in node.items.items():
            values = _select_item_values(key, list(node.items), members)
            for item in items:
                if values in source_node.transitions.values():
                    facts.append(Fact(item, transitions=values))
                else:
                    facts.append(Fact(item, states=values or IN_FORCE))
    if len(facts) == 1 and len(facts[0].transitions) > 1:
        # The transitions of a single item exclude each other.
        (fact,) = facts
        facts = [Fact(fact.item, transitions=(transition,)) for transition in fact.transitions]
    if len(facts) < 2:
        raise _UnknownShapeError
    return Exclusion(tuple(facts))


def _select_item_values(
    item_key: str, item_keys: list[str], members: dict[str, tuple[str, ...]]
) -> tuple[str, ...]:
    """Return the states or transitions in `members` that belong to the item under `item_key`.

    `other_state` belongs to `other_item`, and a plain `state` to an item that has no such match.
    """
    matched_values = set()
    shared_values = set()
    for key, values in members.items():
        stem = _split_words(key) - {"item", "items", "id", "ids"}
        matching_keys = [other for other in item_keys if stem & _split_words(other)]
        if item_key in matching_keys:
            matched_values.add(values)
        elif not matching_keys:
            shared_values.add(values)
    candidates = matched_values or shared_values
    if len(candidates) > 1:
        raise _UnknownShapeError
    return candidates.pop() if candidates else ()


def _read_requirement(nodes: list[_Node], type_words: set[str], scenario: Scenario) -> Constraint:
    """Read any type but an exclusion: one item's transition, and what it requires."""
    root, *nested_nodes = nodes
    subject = _find_subject(root, type_words, scenario)
    other_items = [item for items in root.items.values() for item in items if item != subject]
    if len(other_items) > 1:
        raise _UnknownShapeError
    other_item = other_items[0] if other_items else None

    keyed_facts = _read_root_facts(root, subject, other_item)
    for node in nested_nodes:
        if node.items or node.states or node.transitions:
            keyed_facts.append((node.key, _read_nested_fact(node, subject)))
    if other_item is not None and all(fact.item != other_item for _, fact in keyed_facts):
        raise _UnknownShapeError

    action = _select_action(keyed_facts, subject, type_words)
    requirements = tuple(fact for _, fact in keyed_facts if fact is not action)
    if not requirements:
        raise _UnknownShapeError
    return Constraint(action, requirements)


def _read_root_facts(
    root: _Node, subject: str | None, other_item: str | None
) -> list[tuple[str, Fact]]:
    """Return (key, fact) for each transition and state at the top level of a constraint."""
    keyed_facts = []
    other_has_transition = other_item is not None and not root.states and len(root.transitions) > 1
    for key, transitions in root.transitions.items():
        item = other_item if other_has_transition and _is_requirement_key(key) else subject
        if item is None:
            raise _UnknownShapeError
        keyed_facts.append((key, Fact(item, transitions=transitions)))

    required = {key: states for key, states in root.states.items() if _is_requirement_key(key)}
    if other_item is not None and root.states:
        states = _get_single_value(required or root.states)
        keyed_facts.append(("requires", Fact(other_item, states=states)))
    elif subject and required:
        # The subject's state could also be the result of the action, so the key must mark it as
        # required.
        keyed_facts.append(("requires", Fact(subject, states=_get_single_value(required))))
    return keyed_facts


def _is_requirement_key(key: str) -> bool:
    return bool(_split_words(key) & _REQUIREMENT_WORDS)


def _find_subject(root: _Node, type_words: set[str], scenario: Scenario) -> str | None:
    """Return the item that takes the transition, among those that `root` names directly."""
    if not root.items:
        return None
    members = root.items
    if len(members) > 1:
        members = {key: items for key, items in members.items() if not _is_requirement_key(key)}
    if len(members) > 1:
        # The keys are ambiguous, so select the item that takes the transition in gold.
        transitions = {transition for values in root.transitions.values() for transition in values}
        transitions = transitions or set(_infer_transitions(type_words))
        members = {
            key: items
            for key, items in members.items()
            if _takes_transition(scenario, items[0], transitions)
        }
    items = _get_single_value(members)
    if len(items) > 1:
        raise _UnknownShapeError
    return items[0]


def _takes_transition(scenario: Scenario, item: str, transitions: set[str]) -> bool:
    """Return whether the canonical path of `item` has any of `transitions`."""
    return any(step.transition in transitions for step in scenario.paths.get(item, {}).values())


def _infer_transitions(type_words: set[str]) -> tuple[str, ...]:
    """Return the transitions that a constraint's type implies, as "cancellation" does `cancel`."""
    return tuple(
        transition for word, transition in _TRANSITION_BY_TYPE.items() if word in type_words
    )


def _read_nested_fact(node: _Node, subject: str | None) -> Fact:
    """Read a nested object as a fact. Its item defaults to `subject`."""
    items = _get_single_value(node.items) if node.items or subject is None else (subject,)
    if len(items) > 1 or (node.states and node.transitions):
        raise _UnknownShapeError
    if node.states:
        return Fact(items[0], states=_get_single_value(node.states))
    return Fact(items[0], transitions=_get_single_value(node.transitions))


def _select_action(
    keyed_facts: list[tuple[str, Fact]], subject: str | None, type_words: set[str]
) -> Fact:
    """Return the constrained transition. Every other fact is a requirement of it."""
    candidates = [(key, fact) for key, fact in keyed_facts if fact.transitions]
    if subject is not None:
        candidates = [(key, fact) for key, fact in candidates if fact.item == subject]
    implied = _infer_transitions(type_words)
    if subject is not None and len(implied) == 1:
        explicit_actions = [fact for _, fact in candidates if fact.transitions == implied]
        if explicit_actions:
            return explicit_actions[0]
        if all(_is_requirement_key(key) for key, _ in candidates):
            return Fact(subject, transitions=implied)

    if len(candidates) > 1:
        # `before` and `after` count only together, since either alone is ambiguous.
        has_before = any("before" in _split_words(key) for key, _ in candidates)
        later = [
            (key, fact)
            for key, fact in candidates
            if _split_words(key) & _ACTION_WORDS or (has_before and "after" in _split_words(key))
        ]
        candidates = later or [
            (key, fact) for key, fact in candidates if not _is_requirement_key(key)
        ]
    if len(candidates) != 1:
        raise _UnknownShapeError
    key, action = candidates[0]
    if _split_words(key) & {"prior", "earlier", "previous"}:
        raise _UnknownShapeError
    return action


def _convert_to_dependency(constraint: Constraint, nodes: list[_Node]) -> ParsedRule:
    """Convert a constraint that names an event to a `Dependency`. Return any other unchanged."""
    events: list[str] = []
    for node in nodes:
        for event_ids in node.events.values():
            events += event_ids
    if not events:
        return constraint
    if len(events) > 1 or len(constraint.requirements) > 1:
        raise _UnknownShapeError
    action = constraint.action
    trigger = constraint.requirements[0]
    if len(trigger.states) != 1 or len(action.transitions) > 1:
        raise _UnknownShapeError
    return Dependency(
        trigger_item=trigger.item,
        trigger_state=trigger.states[0],
        dependent_item=action.item,
        required_transition=action.transitions[0],
        trigger_evidence_id=events[0],
    )
