"""Serializes Python, NumPy and Arrow values as JSON."""

import json
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from typing import Any


def to_json(value: Any) -> str:
    """Serialize a value of built-in, NumPy or Arrow types as JSON."""
    return json.dumps(value, default=_to_builtin)


def _to_builtin(value: Any) -> Any:
    """Convert `value` to a type that `json` can serialize, without importing optional libraries."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if type(value).__name__ in ("NAType", "NaTType"):  # the missing values of pandas
        return None
    if str(getattr(value, "dtype", "")) in ("float16", "float32") and hasattr(value, "astype"):
        return value.astype(str).astype(float).tolist()  # so that 0.1 stays 0.1
    for method in ("isoformat", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return str(value)
