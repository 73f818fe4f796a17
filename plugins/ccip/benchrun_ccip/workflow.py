"""Reads one entry of `workflow_constraints`: an ordering or a mutual exclusion."""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise, product
from typing import Any, NamedTuple

from benchrun_ccip import hints
from benchrun_ccip.hints import matches_hint, split_words
from benchrun_ccip.scenario import Branch, Order
from benchrun_ccip.shapes import (
    UnknownShapeError,
    filter_by_hint,
    is_token,
    omit_keys,
    require_object,
)
from benchrun_ccip.vocabulary import Vocabulary


class WorkflowRules(NamedTuple):
    """What one entry adds to `Scenario.orderings` and `Scenario.exclusions`."""

    orderings: list[tuple[str, str]]
    exclusions: list[tuple[str, ...]]
    remaining: dict[str, Any]
    """The members that were not read."""


def read_workflow_constraint(
    value: Any, vocabulary: Vocabulary, branches: Sequence[Branch]
) -> WorkflowRules:
    """Read one entry. Raise `UnknownShapeError` if its type or its direction is ambiguous."""
    entry = require_object(value)
    # A state would make the rule conditional.
    if vocabulary.states.occurs_in(entry):
        raise UnknownShapeError(entry)
    groups = _read_intervention_groups(entry, vocabulary)
    remaining = omit_keys(entry, groups)
    tokens = {key: token for key, token in remaining.items() if is_token(token)}
    # The key of an id such as "rule_id": "W1" also looks like that of a type.
    types = [
        token for token in filter_by_hint(tokens, hints.TYPE).values() if not token[-1].isdigit()
    ]
    # With no stated type, any one-word value or the key of a group may name the type.
    type_candidates = types or [*tokens.values(), *groups]

    if any(matches_hint(token, hints.EXCLUSION) for token in type_candidates):
        if {"before", "after"} <= groups.keys():
            raise UnknownShapeError(entry)  # its type and its keys disagree
        sides = [side for group in groups.values() for side in group]
        if not sides:
            sides = _resolve_branch_orders(entry, branches)
            remaining = {}
        return WorkflowRules([], _build_exclusions(sides, entry), remaining)

    is_other_type = types and not any(matches_hint(token, hints.ORDERING) for token in types)
    is_negated = any(matches_hint(token, hints.NEGATIVE) for token in (*types, *groups))
    if is_other_type or is_negated or any(len(group) > 1 for group in groups.values()):
        raise UnknownShapeError(entry)
    members = {key: names for key, (names,) in groups.items()}
    return WorkflowRules(_build_orderings(members, entry), [], remaining)


def _read_intervention_groups(
    entry: dict[str, Any], vocabulary: Vocabulary
) -> dict[str, list[Order]]:
    """Return the members that name interventions. A list of lists is several groups."""
    interventions = vocabulary.interventions
    groups = {
        key: [interventions.read_names(group) for group in value]
        for key, value in entry.items()
        if isinstance(value, list) and value and all(isinstance(group, list) for group in value)
    }
    for key, names in interventions.find_nested_members(omit_keys(entry, groups)).items():
        groups[key] = [names]
    return groups


def _resolve_branch_orders(entry: dict[str, Any], branches: Sequence[Branch]) -> list[Order]:
    """Return the steps of each branch in the entry's list of branch ids."""
    orders = {branch.name: branch.order for branch in branches}
    for value in entry.values():
        is_list_of_ids = isinstance(value, list) and all(map(is_token, value))
        if is_list_of_ids and len(value) > 1 and orders.keys() >= set(value):
            return [orders[name] for name in value]
    raise UnknownShapeError(entry)


def _build_exclusions(sides: list[Order], entry: Any) -> list[tuple[str, ...]]:
    """Return the groups of interventions of which at most one may run.

    A single side is one such group. With several sides, steps of different sides exclude each
    other.
    """
    if len(sides) == 1:
        if len(sides[0]) < 2:
            raise UnknownShapeError(entry)
        return [sides[0]]
    exclusions: list[tuple[str, ...]] = []
    for first, second in combinations(sides, 2):
        # A step that two sides share does not show which of them was taken.
        only_in_first = [name for name in first if name not in second]
        only_in_second = [name for name in second if name not in first]
        exclusions += product(only_in_first, only_in_second)
    return exclusions


def _build_orderings(members: Mapping[str, Order], entry: Any) -> list[tuple[str, str]]:
    """Return (earlier, later) pairs. The direction comes from the keys, since values lack it."""
    if len(members) == 1:
        ((key, names),) = members.items()
        if matches_hint(key, hints.ORDER) and len(names) > 1:
            return list(pairwise(names))
    elif len(members) == 2:
        first, second = members
        ordered_pairs = [
            pair for pair in ((first, second), (second, first)) if _implies_order(*pair)
        ]
        if len(ordered_pairs) == 1:
            earlier, later = ordered_pairs[0]
            return [(before, after) for before in members[earlier] for after in members[later]]
    raise UnknownShapeError(entry)


def _implies_order(earlier_key: str, later_key: str) -> bool:
    """Return whether the key names imply that `earlier_key` runs before `later_key`."""
    earlier = split_words(earlier_key)
    later = split_words(later_key)
    if any(start in earlier and end in later for start, end in hints.ORDERING_KEY_PAIRS):
        return True
    # These read as sentences, as in {"intervention": "A3", "must_occur_before": "A5"}.
    if {"must", "before"} <= set(later) or {"must", "after"} <= set(earlier):
        return True
    # A preposition reverses a word's direction, as in `prior_to` or `prerequisite_for`.
    if matches_hint(earlier_key, hints.PREPOSITION) or matches_hint(later_key, hints.PREPOSITION):
        return False
    return matches_hint(earlier_key, hints.EARLIER) or matches_hint(later_key, hints.LATER)
