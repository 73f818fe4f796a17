"""Accessors for the parts of a case: its requests, options, mappings and accepted labels.

A *displayed* label is the label that a variant shows to the model, such as `2`. A *canonical* label
is the label of the same option in the dataset's reference, such as `B`.
"""

import json
from collections.abc import Collection, Mapping

from benchrun_medbench.bodies import Question, parse_question
from benchrun_medbench.layout import ABSTAIN, NONE, OBS, Data


def get_question(request: Data) -> Question:
    """Return the request's question. An invalid question has no type and no criteria."""
    return parse_question(request["body"])


def format_state_lines(request: Data, excluded_keys: Collection[str] = ()) -> list[str]:
    """Format a request's `state` as lines, omitting fields that repeat the question or options."""
    state = json.loads(request["body"]).get("state")
    if state is None:
        return []
    if not isinstance(state, dict):
        return [_format_value(state)]
    question = get_question(request)
    return [
        f"{key}: {_format_value(value)}"
        for key, value in state.items()
        if key not in excluded_keys and value not in (question.instructions, question.criteria)
    ]


def _format_value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def get_requests(case: Data, variant: str) -> list[Data]:
    return [request for request in case["requests"] if request["variant"] == variant]


def get_accepted_labels(reference: Data) -> list[str]:
    """Return the labels that are correct. For `option_scores`, these have the highest score."""
    if "label" in reference:
        return [reference["label"]]
    if "acceptable_labels" in reference:
        return sorted(reference["acceptable_labels"])
    scores = reference["option_scores"]
    highest = max(scores.values())
    return sorted(label for label, score in scores.items() if score == highest)


def get_variant_accepted_labels(case: Data, variant: str) -> list[str]:
    """Return the canonical labels that are correct in `variant`.

    Every variant uses the dataset's reference, except NONE, which asks a different question.
    """
    return get_accepted_labels(
        case["variant_references"][NONE] if variant == NONE else case["reference"]
    )


def get_displayed_options(case: Data, variant: str) -> Mapping[str, str]:
    """Return the text of each option of a choice variant, by displayed label."""
    for request in case["requests"]:
        if request["variant"] == variant:
            return parse_question(request["body"]).criteria
    return {}


def get_canonical_mapping(case: Data, variant: str) -> Mapping[str, str]:
    """Return the canonical label of each displayed label or, for OBS, of each query id."""
    mapping = case["mappings"].get(variant, {})
    if variant == OBS:
        return {query: label for label, query in mapping.get("option_to_query_id", {}).items()}
    if "display_to_canonical" in mapping:
        explicit_mapping: Mapping[str, str] = mapping["display_to_canonical"]
        return explicit_mapping
    # A label that is absent from the mapping maps to itself.
    identity = {
        display_label: display_label for display_label in get_displayed_options(case, variant)
    }
    inverse = {
        display_label: label
        for label, display_label in mapping.get("canonical_to_display", {}).items()
    }
    return identity | inverse


def get_abstention_label(case: Data) -> str | None:
    """Return the canonical label of the option that ABSTAIN adds."""
    mapping = case["mappings"].get(ABSTAIN, {})
    if "none_id" in mapping:
        return str(mapping["none_id"])
    return get_canonical_mapping(case, ABSTAIN).get(mapping.get("none_display_id", ""))


def get_variant_labels(case: Data, variant: str) -> set[str]:
    """Return the canonical labels that `variant` offers, excluding the abstention option."""
    labels = set(get_canonical_mapping(case, variant).values())
    return labels - {get_abstention_label(case)} if variant == ABSTAIN else labels


def get_choice_variants(case: Data) -> list[str]:
    """Return the case's non-OBS variants that have both a request and a mapping."""
    requested = {request["variant"] for request in case["requests"]}
    mappings = case["mappings"]
    return [
        name for name in case["variants"] if name != OBS and name in requested and name in mappings
    ]


def get_canonical_labels(case: Data) -> set[str]:
    """Return the canonical labels of the case's options, taken from its first variant."""
    return get_variant_labels(case, case["variants"][0])
