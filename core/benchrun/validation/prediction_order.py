"""Detects predictions that are matched by position but are not in gold's order."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise, product, zip_longest
from typing import Any

from benchrun.datatypes.benchmark import ROW, Benchmark
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.labels import normalize_integer_text
from benchrun.datatypes.records import Batch, Source, make_source_error, make_source_finding
from benchrun.datatypes.values import Data, as_text, show
from benchrun.readers.columns import normalize_column_name
from benchrun.validation.gold import Gold

_UNNAMED_INDEX = "Unnamed: 0"
"""The name that pandas gives to an index column that was saved without a name."""
_INDEX_NAME_PATTERN = re.compile(r"idx|index|row|unnamed:0|(index)?level0")
_ID_NAME_PATTERN = re.compile(
    rf".*(id|idx|index|row|case|item|number|counter)|(sample|example|question|line|seq)(no|num)"
    rf"|no?|{_INDEX_NAME_PATTERN.pattern}"
)
_NUMBER_PATTERN = re.compile(r"(?:[^\W\d]{1,20}[-_/]?)?([0-9]{1,18})")
"""A number with an optional prefix, such as `7` or `request-7`."""
# The row counts from which consecutive numbers, reversed or shuffled, are taken for a counter.
_MIN_REVERSED_ROWS = 3
_MIN_SHUFFLED_ROWS = 7

Items = Iterable[Batch | Finding]
RowsByRepeat = list[list[int]]
"""For each repeat, the row of each case's prediction."""
ValuesByRow = dict[int, int]
"""A field's values by row. `7` and `request-7` are 7, and any other value is a negative hash."""


def check_order(
    source: Source, items: Items, repeats: RowsByRepeat, gold: Gold, benchmark: Benchmark
) -> Iterator[Finding]:
    """Raise `DataError` if an unscored field shows that the predictions are in another order.

    A field that copies a gold field must agree with it. If there is no such field, a field that
    numbers the rows must increase. Weaker evidence yields a warning.
    """
    scored_fields: set[str] = set()
    for answer in benchmark.answers:
        scored_fields.update([answer.field, answer.gold, *answer.aliases])

    prediction_fields = _read_fields(items, scored_fields)
    gold_fields = _read_fields(gold.load(), scored_fields) if prediction_fields else {}
    is_in_order = _compare_with_gold(prediction_fields, gold_fields, benchmark.visible, repeats)

    suspect_fields = []
    index_differs = is_in_order.get(_UNNAMED_INDEX) is False
    if index_differs and _is_increasing(prediction_fields[_UNNAMED_INDEX], repeats):
        del is_in_order[_UNNAMED_INDEX]  # a new data frame has a new index, whatever gold's was
        suspect_fields = [] if is_in_order else [_UNNAMED_INDEX]
    if not is_in_order:  # no field copies one of gold's
        counter_fields, index_fields = _find_unordered_numbering(prediction_fields, repeats)
        is_in_order = dict.fromkeys(counter_fields, False)
        suspect_fields += index_fields

    unordered_fields = [name for name, is_ordered in is_in_order.items() if not is_ordered]
    if unordered_fields:
        name = unordered_fields[0]
        verb = "numbers" if min(prediction_fields[name].values()) >= 0 else "lists"
        message = (
            f"predictions are matched by position, but {_describe_field(name)} {verb} them in "
            f"another order; put them in gold's order, or give row numbers from 1 in {ROW}"
        )
        raise make_source_error(source, "ids", message)
    if suspect_fields:
        name = suspect_fields[0]
        message = (
            f"predictions are matched by position, but {_describe_field(name)} suggests that they "
            "may not be in gold's order; if they are, remove it"
        )
        yield make_source_finding(source, "ids", "warning", message)


def _find_unordered_numbering(
    prediction_fields: dict[str, ValuesByRow], repeats: RowsByRepeat
) -> tuple[list[str], list[str]]:
    """Return the row counters that do not increase, and the possible indices that do not."""
    case_count = len(repeats[0])
    counter_fields: list[str] = []
    index_fields: list[str] = []
    for name, values in prediction_fields.items():
        numbers = set(values.values())
        key = normalize_column_name(name)
        if min(numbers) < 0 or _is_increasing(values, repeats):
            continue

        is_consecutive = len(numbers) == max(numbers) - min(numbers) + 1
        is_counter = _ID_NAME_PATTERN.fullmatch(key) or _counts_rows(values, repeats)
        if is_counter and is_consecutive and len(numbers) >= case_count:
            counter_fields.append(name)
        elif _INDEX_NAME_PATTERN.fullmatch(key) and 2 * len(numbers) > case_count:
            index_fields.append(name)  # with gaps, it may be the index of a shuffled sample
    return counter_fields, index_fields


def _compare_with_gold(
    prediction_fields: dict[str, ValuesByRow],
    gold_fields: dict[str, ValuesByRow],
    visible: Collection[str],
    repeats: RowsByRepeat,
) -> dict[str, bool]:
    """Return, for each prediction field that copies a gold field, whether the two agree."""
    agreement_by_field = {}
    for name, gold_name in product(prediction_fields, gold_fields):
        key = normalize_column_name(name.rpartition(".")[2])
        gold_key = normalize_column_name(gold_name.rpartition(".")[2])
        are_ids = bool(_ID_NAME_PATTERN.fullmatch(key) and _ID_NAME_PATTERN.fullmatch(gold_key))
        min_value = min(prediction_fields[name].values())
        if min_value < 0:
            may_be_copy = key == gold_key or are_ids or gold_name in visible or not visible
        elif key == gold_key:  # numbers such as token counts can match gold's by chance
            is_counter = _counts_rows(prediction_fields[name], repeats)
            may_be_copy = are_ids or is_counter or gold_name in visible
        else:  # any two counters that start at 0 or 1 overlap
            may_be_copy = are_ids and min_value > 1
        if not may_be_copy:
            continue
        agrees = _matches_gold(prediction_fields[name], gold_fields[gold_name], repeats)
        if agrees is not None:
            agreement_by_field[name] = agrees
    return agreement_by_field


def _counts_rows(values: ValuesByRow, repeats: RowsByRepeat) -> bool:
    """Return whether a numeric field is a counter, judging by its values alone.

    In a few rows, a measurement can be consecutive by chance, but rarely in reverse order too.
    """
    numbers = [values[row] for row in repeats[0] if row in values]
    if len(set(numbers)) < max(len(numbers), _MIN_REVERSED_ROWS):
        return False
    if max(numbers) - min(numbers) >= len(values):  # it has gaps
        return False
    return len(numbers) >= _MIN_SHUFFLED_ROWS or numbers == sorted(numbers, reverse=True)


def _describe_field(name: str) -> str:
    return f"the unnamed index column ({show(name)})" if name == _UNNAMED_INDEX else show(name)


def _read_fields(items: Items, skipped: Collection[str]) -> dict[str, ValuesByRow]:
    """Return the encoded values of each leaf field, except the `skipped` fields."""
    fields: dict[str, ValuesByRow] = defaultdict(dict)
    for row, (data, label) in enumerate(_iter_labelled_rows(items)):
        for name, value in _iter_leaves({_UNNAMED_INDEX: label} | data, "", skipped):
            text = normalize_integer_text(as_text(value).strip())  # the same in JSON and in a table
            number = _NUMBER_PATTERN.fullmatch(text)
            fields[name][row] = int(number[1]) if number else -1 - abs(hash(text))
    return fields


def _iter_labelled_rows(items: Items) -> Iterator[tuple[Data, Any]]:
    """Yield each row with its label in an unnamed index column, or with `None`."""
    for item in items:
        if isinstance(item, Batch):
            yield from zip_longest(item.rows, item.row_labels)


def _iter_leaves(data: Data, prefix: str, skipped: Collection[str]) -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if value is None or prefix + key in skipped:
            continue
        if isinstance(value, dict):
            yield from _iter_leaves(value, f"{prefix}{key}.", skipped)
        else:
            yield prefix + key, value


def _matches_gold(
    prediction_values: ValuesByRow, gold_values: ValuesByRow, repeats: RowsByRepeat
) -> bool | None:
    """Return whether each prediction has its case's value, or `None` if the field is no key."""
    distinct_gold = set(gold_values.values())
    shared = distinct_gold.intersection(prediction_values.values())
    is_mostly_unique = 2 * len(distinct_gold) >= len(gold_values)
    is_mostly_shared = 2 * len(shared) > min(len(distinct_gold), len(repeats[0]))
    if not (is_mostly_unique and is_mostly_shared):
        return None

    offsets = set()
    for rows in repeats:
        for case_row, row in enumerate(rows):
            value = prediction_values.get(row, -1)
            if value in distinct_gold:
                offsets.add(value - gold_values.get(case_row, 0))

    start = min(prediction_values.values())
    gold_start = min(distinct_gold)
    if {start, gold_start} == {0, 1}:  # one side may count from 0, and the other from 1
        return offsets in ({0}, {start - gold_start})
    return offsets == {0}


def _is_increasing(values: ValuesByRow, repeats: RowsByRepeat) -> bool:
    for rows in repeats:
        numbers = (values[row] for row in rows if row in values)
        if any(earlier >= later for earlier, later in pairwise(numbers)):
            return False
    return True
