"""Reads `tracked_items` and `available_interventions`, which define the ids for other fields."""

from collections import Counter
from collections.abc import Collection, Container, Iterator
from typing import Any

from benchrun_ccip import hints
from benchrun_ccip.hints import split_words
from benchrun_ccip.scenario import ITEM_TYPES, Item
from benchrun_ccip.shapes import (
    UnknownShapeError,
    filter_by_hint,
    is_prose,
    iter_entries,
    omit_keys,
)
from benchrun_ccip.vocabulary import Vocabulary

_TYPE_BY_NAME = {name: name for name in ITEM_TYPES} | {"monitoring_process": "monitoring"}


def infer_ids(
    definitions: Any, referenced_ids: Container[Any], excluded_names: Container[str]
) -> Iterator[tuple[str | None, Any]]:
    """Yield (id, definition) for each definition. The id is `None` if it cannot be inferred.

    In an object, the id is under the key whose values occur most often in `referenced_ids`.
    `excluded_names` are strings that are known not to be ids.
    """
    entries = list(iter_entries(definitions))
    candidates_by_entry = [_find_id_candidates(entry, excluded_names) for _, entry in entries]
    distinct_members = {item for candidates in candidates_by_entry for item in candidates.items()}
    reference_counts = Counter(key for key, name in distinct_members if name in referenced_ids)
    for (name, entry), candidates in zip(entries, candidates_by_entry, strict=True):
        if name is None and candidates:
            name = _select_id(entry, candidates, reference_counts)
        yield name, entry


def _select_id(
    entry: Any, candidates: dict[str, str], reference_counts: Counter[str]
) -> str | None:
    """Return the best of an entry's id candidates, or `None` if there is a tie or no evidence."""
    # An id that nothing references still has a key such as `item_id`, or ends in a digit.
    ranks = {
        key: (reference_counts[key], key.lower().endswith("id"), text[-1].isdigit())
        for key, text in candidates.items()
    }
    best_rank = max(ranks.values())
    best_ids = {candidates[key] for key, rank in ranks.items() if rank == best_rank}
    has_evidence = any(best_rank) or not isinstance(entry, dict)
    return best_ids.pop() if len(best_ids) == 1 and has_evidence else None


def _find_id_candidates(entry: Any, excluded_names: Container[str]) -> dict[str, str]:
    """Return the values of `entry` that could be its id, by key."""
    if isinstance(entry, str) or type(entry) is int:
        return {"": str(entry)} if entry != "" else {}
    if not isinstance(entry, dict):
        return {}
    candidates = {}
    for key, value in entry.items():
        if isinstance(value, str) and value and value not in excluded_names:
            candidates[key] = value
        elif type(value) is int and key.lower().endswith("id"):
            candidates[key] = str(value)
    return candidates


def read_item(name: str, entry: Any) -> Item:
    """Read the label and the type of a tracked item."""
    texts = _get_string_members(entry, name)
    types = {key: _TYPE_BY_NAME.get("_".join(split_words(text))) for key, text in texts.items()}
    types = {key: item_type for key, item_type in types.items() if item_type}
    # A label such as "Referral" may happen to be the name of a type.
    type_members = filter_by_hint(texts, hints.TYPE) or types
    item_types = {types.get(key) for key in type_members}
    item_type = item_types.pop() if len(item_types) == 1 else None
    return Item(label=_select_label(omit_keys(texts, type_members).values()), type=item_type)


def read_label(name: str, entry: Any, vocabulary: Vocabulary) -> str:
    """Read the label of an intervention."""
    texts = _get_string_members(entry, name).values()
    return _select_label([text for text in texts if text not in vocabulary.items.known])


def _get_string_members(entry: Any, name: str) -> dict[str, str]:
    """Return the string values of `entry` other than its id `name`, by key."""
    if not isinstance(entry, dict):
        return {}
    return {key: text for key, text in entry.items() if isinstance(text, str) and text != name}


def _select_label(texts: Collection[str]) -> str:
    """Return the first human-readable text, skipping keywords such as "initiate"."""
    for text in texts:
        if is_prose(text) or not text.islower():
            return text
    return ""


def read_target(entry: Any, vocabulary: Vocabulary) -> str | None:
    """Return the item that an intervention targets, or `None` unless there is exactly one."""
    if not isinstance(entry, dict):
        return None
    item_members = vocabulary.items.find_members(entry)
    target_members = filter_by_hint(item_members, hints.TARGET)
    if not target_members:
        rule_members = filter_by_hint(item_members, hints.ADDITIONAL_RULE)
        target_members = omit_keys(item_members, rule_members)
    targets = {item for items in target_members.values() for item in items}
    return targets.pop() if len(targets) == 1 else None


def read_effects(entry: Any, target: str | None, vocabulary: Vocabulary) -> dict[str, str] | None:
    """Return the new states that an intervention declares, or `None` if it declares none."""
    if not isinstance(entry, dict):
        return None
    # An intervention's requirements have the same shape as its effects.
    entry = omit_keys(entry, filter_by_hint(entry, hints.ADDITIONAL_RULE - hints.NEW))
    if effect_members := _find_effect_members(entry, vocabulary):
        outcome_members = filter_by_hint(effect_members, hints.OUTCOME)
        candidates = outcome_members or effect_members
        if len(candidates) > 1:
            raise UnknownShapeError(effect_members)
        (raw_effects,) = candidates.values()
        effects = vocabulary.read_item_states(raw_effects)
        # States that omit the target are more likely a precondition.
        if not outcome_members and target is not None and target not in effects:
            raise UnknownShapeError(effect_members)
        return effects

    # A single state next to the target could be the old one, or a verb such as "completed".
    state_members = vocabulary.states.find_members(entry)
    new_states = filter_by_hint(state_members, hints.NEW | hints.OUTCOME | hints.TARGET)
    if target is not None and new_states:
        return {target: vocabulary.read_state({key: entry[key] for key in new_states})}
    return None


def _find_effect_members(entry: dict[str, Any], vocabulary: Vocabulary) -> dict[str, Any]:
    """Return the lists and objects in an intervention that may hold its effects."""
    containers = {key: value for key, value in entry.items() if isinstance(value, list | dict)}
    members = {
        key: value for key, value in containers.items() if vocabulary.states.occurs_in(value)
    }
    if members:
        return members
    # With no state in them, effects are identified by their key. A list of comments is ignored.
    for key, value in filter_by_hint(containers, hints.EFFECT).items():
        if split_words(key) in (("effect",), ("effects",)) or vocabulary.items.occurs_in(value):
            members[key] = value
    return members
