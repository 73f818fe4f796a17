"""Joins the fields of a composite id, such as `[category, example_id]`, into one case id."""

from collections.abc import Sequence

from benchrun.datatypes.columns import as_ids, get_field_values
from benchrun.datatypes.labels import normalize_integer_text
from benchrun.datatypes.values import Data, normalize_text

FIELD_NAME_SEPARATOR = " + "
"""Joins the names of several fields into the one name that messages and reports show."""


def read_composite_ids(rows: Sequence[Data], fields: Sequence[str]) -> list[str]:
    """Return each row's id, such as `Age/17`, or `""` if any of `fields` holds no valid id."""
    part_columns = []
    for field in fields:
        parts = as_ids(get_field_values(rows, field))
        encoded_parts = {part: _encode_part(part) for part in set(parts)}
        part_columns.append(map(encoded_parts.__getitem__, parts))
    return ["/".join(parts) if all(parts) else "" for parts in zip(*part_columns, strict=True)]


def _encode_part(part: str) -> str:
    """Normalize `part`, and escape it so that `a/b` and `c` differ from `a` and `b/c`."""
    normalized = normalize_integer_text(normalize_text(part))
    return normalized.replace("\\", "\\\\").replace("/", "\\/")
