"""Reads a results file that has several repeats of each case as gold."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import compress

from benchrun.datatypes.benchmark import REPEAT, ROW, Benchmark
from benchrun.datatypes.columns import as_ids, get_field_values
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.records import Batch
from benchrun.datatypes.values import Data, copy_without_nulls, listing, lookup, show
from benchrun.validation.gold import Gold, read_ids


def drop_later_repeats(
    load: Callable[[], Iterable[Batch | Finding]], benchmark: Benchmark, case_fields: list[str]
) -> Iterator[Batch | Finding]:
    """Yield the items of `load`, with only the first repeat of each case.

    Yield an error for a later repeat that differs from the first in any of `case_fields`. A row
    with the id and the repeat of an earlier row is kept, so that it is rejected as a duplicate.
    """
    repeat_field = benchmark.repeat or REPEAT
    first_rows: dict[str, Data] = {}
    seen_repeats: set[tuple[str, str]] = set()
    for item in load():
        if isinstance(item, Finding) or item.problem or benchmark.id == ROW:
            yield item
            continue
        if not seen_repeats and not _starts_with_repeat(item, repeat_field):
            yield item
            continue

        ids = read_ids(item.rows, benchmark.id_fields, 0)
        repeats = as_ids(get_field_values(item.rows, repeat_field))
        is_kept = []
        for row, line, case_id, repeat in zip(item.rows, item.lines, ids, repeats, strict=True):
            values = copy_without_nulls({field: lookup(row, field) for field in case_fields})
            first_values = first_rows.setdefault(case_id, values)
            is_new_repeat = bool(case_id and repeat) and (case_id, repeat) not in seen_repeats
            is_kept.append(first_values is values or not is_new_repeat)
            seen_repeats.add((case_id, repeat))

            if not is_kept[-1] and values != first_values:
                fields = [
                    name for name in case_fields if values.get(name) != first_values.get(name)
                ]
                message = (
                    f"{repeat_field} {show(repeat)} differs from the first repeat of this case in "
                    f"{listing(map(show, fields))}; repeats must agree on every gold field"
                )
                yield Finding(
                    check="gold.ids", message=message, path=item.path, line=line, case=case_id
                )

        if any(is_kept):
            yield replace(
                item,
                rows=list(compress(item.rows, is_kept)),
                lines=list(compress(item.lines, is_kept)),
                targets=list(compress(item.targets, is_kept)),
                row_labels=list(compress(item.row_labels, is_kept)),
            )


def _starts_with_repeat(batch: Batch, repeat_field: str) -> bool:
    """Return whether the first row of `batch` has a value in `repeat_field`."""
    if not batch.rows:
        return False
    return lookup(batch.rows[0], repeat_field) is not None


def iter_later_repeats(items: Iterable[Batch | Finding], gold: Gold) -> Iterator[tuple[str, Data]]:
    """Yield each row of `items` that the valid `gold` omits as a later repeat, with its case id."""
    remaining_ids = iter(gold.ids)
    case_ids: dict[str, str] = {}
    row_count = 0
    for item in items:
        if isinstance(item, Finding):
            continue
        raw_ids = read_ids(item.rows, gold.id_fields, row_count)
        row_count += len(raw_ids)
        for raw_id, row in zip(raw_ids, item.rows, strict=True):
            if raw_id and raw_id in case_ids:
                yield case_ids[raw_id], row
            else:  # an `extract` rule may have changed the id
                case_ids[raw_id] = next(remaining_ids)
