"""Drafts the JSON Schemas of a new benchmark's gold and predictions."""

from collections.abc import Collection, Sequence

from benchrun.autodetect.draft import Draft
from benchrun.autodetect.field_types import FieldNode, infer_field_types
from benchrun.datatypes.values import Data

_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def infer_schemas(records: Sequence[Data], draft: Draft) -> dict[str, Data]:
    """Return the JSON Schemas of the roles `gold` and `prediction`."""
    gold: Data = {"$schema": _DIALECT} | build_schema(infer_field_types(records))
    gold["required"] = sorted({*gold.get("required", ()), draft.answer_key})
    if draft.answer in draft.extract_gold:
        # The answer is a string in the file, but may be a number after extraction.
        gold["properties"][draft.answer_key] = {}

    # Widen integers to numbers, so that a prediction of 2.5 is incorrect rather than invalid.
    gold_types = infer_field_types(draft.answers).type_counts
    answer_types = {"number" if name == "integer" else name for name in gold_types}
    if draft.metric_type == "math_match":  # a reply, or a bare number
        answer_types = {"string", "number"}
    prediction = {
        "$schema": _DIALECT,
        "type": "object",
        "properties": {"answer": _build_type_schema(answer_types)},
    }
    return {"gold": gold, "prediction": prediction}


def build_schema(node: FieldNode) -> Data:
    """Return a JSON Schema that accepts every value that `node` summarizes."""
    unconstrained_types = node.get_scalar_types()
    alternatives = []
    for json_type in node.type_counts:
        if keywords := _build_keywords(node, json_type):
            alternatives.append({"type": json_type} | keywords)
        elif json_type in ("array", "object"):  # always empty
            unconstrained_types.add(json_type)
    if unconstrained_types:
        alternatives.insert(0, _build_type_schema(unconstrained_types))
    return alternatives[0] if len(alternatives) == 1 else {"anyOf": alternatives}


def _build_keywords(node: FieldNode, json_type: str) -> Data:
    """Return the keywords that constrain the content of the node's arrays or objects."""
    keywords: Data = {}
    if json_type == "array" and node.items and node.items.count:
        keywords["items"] = build_schema(node.items)
    if json_type == "object" and node.properties:
        keywords["properties"] = {
            key: build_schema(child) for key, child in node.properties.items()
        }
        object_count = node.type_counts["object"]
        required = [key for key, child in node.properties.items() if child.count == object_count]
        if required:
            keywords["required"] = sorted(required)
    return keywords


def _build_type_schema(types: Collection[str]) -> Data:
    names = sorted(types)
    return {"type": names[0] if len(names) == 1 else names}
