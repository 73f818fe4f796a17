"""Builds the groups, pairs and slices of cases, and detects variants of the same name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from benchrun.datatypes.columns import Categories, Codes, Column, as_ids
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.labels import normalize_integer_text
from benchrun.datatypes.values import as_text, normalize_text, show

NO_VALUE = "(none)"


class Slice(NamedTuple):
    """The values of one slice field. Row `i` has the slice values `values[codes[i]]`.

    Attributes:
        codes: For each row, an index into `values`.
        values: For each distinct field value, its slice values. A list gives one for each item.
    """

    codes: Codes
    values: list[list[str]]

    def list_names(self) -> list[str]:
        return list({name for names in self.values for name in names})


def build_categories(column: Column[Any]) -> Categories:
    """Return the group, pair or repeat of each row of `column`.

    In the result, `names` holds the distinct values, normalized like ids, and `codes` holds each
    row's index into `names`. The code is `MISSING_INDEX` if the row's value is not a valid id.
    """
    names = list(map(normalize_text, as_ids(column.distinct)))
    canonical_names = _canonicalize_numbers(filter(None, names))
    merged = Categories.from_names(canonical_names.get(name, name) for name in names)
    return Categories(merged.codes[column.codes], merged.names)


def build_slice(column: Column[Any]) -> Slice:
    """Return the slice values of each row, with variants of a number merged."""
    raw_values = [parse_slice_values(value) for value in column.distinct]
    canonical_names = _canonicalize_numbers(name for names in raw_values for name in names)

    values: list[list[str]] = []
    for raw_names in raw_values:
        names = [canonical_names.get(name, name) for name in raw_names]
        values.append(list(dict.fromkeys(names)))
    return Slice(column.codes, values)


def parse_slice_values(value: Any) -> list[str]:
    """Return the slice values of a field. A list gives one value for each item."""
    items = value if isinstance(value, list | tuple) else [value]
    names = [normalize_text(as_text(item)) for item in items if item is not None]
    if not names:
        return [NO_VALUE]
    return list(dict.fromkeys(names))


def check_case_variants(
    names: Sequence[str], field: str, noun: str, path: str
) -> Iterator[Finding]:
    """Warn about names that differ only in case. They may be intended, so they stay distinct."""
    if len(set(map(str.casefold, names))) == len(names):
        return
    variants_by_key = defaultdict(set)
    for name in names:
        variants_by_key[name.casefold()].add(name)
    for variants in variants_by_key.values():
        if len(variants) > 1:
            spellings = " and ".join(show(name) for name in sorted(variants))
            message = (
                f"{spellings} in {show(field)} count as different "
                f"{noun}s; if they are one, spell them alike"
            )
            yield Finding(check="gold.spellings", severity="warning", message=message, path=path)


def _canonicalize_numbers(names: Iterable[str]) -> dict[str, str]:
    """Map variants such as `7` and `7.0` to the shortest that occurs. A lone `7.0` is kept."""
    distinct = set(names)
    variants_by_number = defaultdict(list)
    for name in distinct:
        if name[:1] not in "-0123456789":
            continue
        number = normalize_integer_text(name)
        if number != name:
            variants_by_number[number].append(name)

    canonical_names: dict[str, str] = {}
    for number, variants in variants_by_number.items():
        shortest = min(variants, key=lambda name: (len(name), name))
        canonical_names |= dict.fromkeys(variants, number if number in distinct else shortest)
    return canonical_names
