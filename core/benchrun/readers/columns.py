"""Matches a table's header to the benchmark's fields."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from benchrun.datatypes.benchmark import Kind
from benchrun.datatypes.records import Source, get_options, make_source_error
from benchrun.datatypes.values import show


class Column(NamedTuple):
    name: str
    key_path: list[str]
    """The keys of the column's value in a nested record."""
    kind: Kind | None


def count_known_columns(cells: Iterable[str], source: Source) -> int:
    """Count the benchmark fields that a row names. The row with the highest count is the header."""
    if source.role == "gold" and not source.fields:
        # `new --from` has no fields yet, so it uses the first row with several non-empty cells.
        return int(sum(bool(cell.strip()) for cell in cells) > 1)
    field_keys = set(map(normalize_column_name, source.fields))
    mapping_keys = {
        normalize_column_name(field) for field, kind in source.fields.items() if kind == "mapping"
    }
    member_keys = {
        normalize_column_name(cell)
        for cell in cells
        if normalize_column_name(cell.partition(".")[0]) in mapping_keys
    }
    return len(field_keys.intersection(map(normalize_column_name, cells)) | member_keys)


@lru_cache(maxsize=1024)  # header detection compares the same names for each line and separator
def normalize_column_name(name: str) -> str:
    """Return a key that is equal for `case_id`, `Case ID` and `# case-id `."""
    return re.sub(r"^#|[\s_\-.\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


def read_header(cells: Sequence[str], line: int, source: Source) -> list[Column]:
    """Match each header cell to a field. Use hash lookups, because there may be thousands."""
    names = [cell.strip() for cell in cells]
    header_names = set(names)
    missing_fields = [field for field in source.fields if field not in header_names]
    fields_by_key = {normalize_column_name(field): field for field in missing_fields}
    fields_by_key |= {_normalize_words(field): field for field in missing_fields}
    fields = [
        name if name in source.fields else _resolve_field_name(name, fields_by_key)
        for name in names
    ]
    counts = Counter(fields)
    for field in source.fields:
        if counts[field] > 1:
            columns = [str(number) for number, name in enumerate(fields, 1) if name == field]
            message = f"columns {' and '.join(columns)} are both {show(field)}; rename one of them"
            raise make_source_error(source, "malformed", message, line)
    parents = [parent for field in source.fields for parent in _get_parent_paths(field)]
    kinds: dict[str, Kind] = {**dict.fromkeys(parents, "mapping"), **source.fields}
    wildcards = {field: kind for field, kind in source.fields.items() if "*" in field}
    header = []
    for field in fields:
        if field in get_options(source).dotted_keys:
            key_path = [field]
        else:
            key_path = _split_key_path(field, counts, kinds)
        kind = kinds.get(field) or _match_wildcard_kind(field, wildcards)
        header.append(Column(field, key_path, kind))
    return header


def _normalize_words(name: str) -> str:
    """Normalize like `normalize_column_name`, but distinguish `Options` from `option_s`.

    The result starts with a space, so that both kinds of key can share one dictionary.
    """
    return " " + " ".join(re.split(r"[\s_\-.]+", name.casefold()))


def _resolve_field_name(name: str, fields_by_key: dict[str, str]) -> str:
    """Replace `name`, or its part before the first dot, with the matching benchmark field."""

    def find_field(text: str) -> str | None:
        field = fields_by_key.get(_normalize_words(text))
        if field:
            return field
        return fields_by_key.get(normalize_column_name(text))

    head, dot, rest = name.partition(".")
    return find_field(name) or (find_field(head) or head) + dot + rest


def _get_parent_paths(field: str) -> list[str]:
    """Return `a` and `a.b` for `a.b.c`."""
    return [field[: dot.start()] for dot in re.finditer(r"\.", field)]


def _match_wildcard_kind(field: str, wildcards: Mapping[str, Kind]) -> Kind | None:
    """Return the kind of the first pattern, such as `codes.*`, that matches `field`."""
    keys = field.split(".")
    for pattern, kind in wildcards.items():
        segments = pattern.split(".")
        if len(segments) == len(keys) > 1 and all(
            segment in ("*", key) for segment, key in zip(segments, keys, strict=True)
        ):
            return kind
    return None


def _split_key_path(field: str, header: Container[str], known_fields: Container[str]) -> list[str]:
    """Split a dotted name into nested keys, if its first segment is in `known_fields`."""
    keys = field.split(".")
    if keys[0] not in known_fields:
        return [field]
    for depth, parent in enumerate(_get_parent_paths(field)[1:], 1):
        # If `codes.E11` is a column, then `codes.E11.9` must refer to the key `E11.9`.
        if parent in header:
            return [*keys[:depth], ".".join(keys[depth:])]
    return keys
