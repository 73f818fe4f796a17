"""Simplify a reply's JSON Schema for a service whose structured output rejects parts of it."""

import re
from typing import Any

# Anthropic rejects these. Scoring validates an answer whether or not the service enforced them.
_CONSTRAINT_KEYWORDS = {
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format"),
}
_SCHEMA_MAPPING_KEYWORDS = {"properties", "$defs", "definitions"}
_SUBSCHEMA_KEYWORDS = {"items", "prefixItems", "anyOf", "allOf", "oneOf", "additionalProperties"}
_ESCAPED_CHARACTER = re.compile(r'["\\\x00-\x1f]')  # OpenAI rejects these in an enum value


def simplify_schema(schema: Any) -> Any:
    """Return a copy of `schema` that keeps its structure, without the constraints that may fail."""
    if isinstance(schema, list):
        return [simplify_schema(subschema) for subschema in schema]
    if not isinstance(schema, dict):
        return schema
    simplified = {}
    for keyword, value in schema.items():
        if keyword in _CONSTRAINT_KEYWORDS:
            continue
        if keyword == "enum" and any(map(_needs_escaping, value)):
            simplified["type"] = schema.get("type", "string")
        elif keyword in _SCHEMA_MAPPING_KEYWORDS:
            simplified[keyword] = {name: simplify_schema(child) for name, child in value.items()}
        elif keyword in _SUBSCHEMA_KEYWORDS:
            simplified[keyword] = simplify_schema(value)
        else:
            simplified[keyword] = value
    return simplified


def _needs_escaping(value: Any) -> bool:
    return isinstance(value, str) and _ESCAPED_CHARACTER.search(value) is not None
