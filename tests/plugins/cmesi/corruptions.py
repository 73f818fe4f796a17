"""Generates every corruption of a single value in a scored gold field."""

import copy

from benchrun_cmesi import ontology

SCORED_FIELDS = (
    "gold_final_state",
    "gold_transition_path",
    "gold_final_transition",
    "evidence_role_by_event",
    "decisive_evidence",
    "minimal_decisive_subsets",
    "changed_items",
    "preserved_items",
)


def iter_nested_values(value, key_path):
    """Yield the keys that lead to each nested value, with the value."""
    for key, entry in value.items() if isinstance(value, dict) else enumerate(value):
        yield (*key_path, key), entry
        if isinstance(entry, dict | list):
            yield from iter_nested_values(entry, (*key_path, key))


def generate_corruptions(case, rng):
    """Yield copies of a case with one value dropped, replaced by an undefined id, or changed."""
    types = {item["item_id"]: item["item_type"] for item in case["tracked_items"]}
    events = [event["evidence_id"] for event in case["evidence_sequence"]]
    for field in SCORED_FIELDS:
        for key_path, value in iter_nested_values(case[field], (field,)):
            yield (
                "dropped",
                key_path,
                apply_change(case, key_path, lambda parent, key: parent.pop(key)),
            )
            if key_path[-1] in (*types, *events):
                yield "dangling", key_path, apply_change(case, key_path, rename_key)
            if not isinstance(value, str):
                continue
            if value in (*types, *events):
                valid_values = types if value in types else events
                yield "dangling", key_path, apply_change(case, key_path, make_setter("Z9"))
            elif field == "evidence_role_by_event":
                valid_values = ontology.ROLES
            elif field == "gold_final_transition" or key_path[-1] == "transition":
                valid_values = ontology.TRANSITIONS
            else:
                valid_values = ontology.STATES_BY_TYPE[types[key_path[1]]]
            other = rng.choice(sorted(set(valid_values) - {value}))
            yield "other value", key_path, apply_change(case, key_path, make_setter(other))


def rename_key(parent, key):
    parent["Z9"] = parent.pop(key)


def make_setter(value):
    return lambda parent, key: parent.__setitem__(key, value)


def apply_change(case, key_path, change):
    """Return a copy of `case` in which `change(parent, key)` was called at `key_path`."""
    parent = field = copy.deepcopy(case[key_path[0]])
    for key in key_path[1:-1]:
        parent = parent[key]
    change(parent, key_path[-1])
    return case | {key_path[0]: field}
