"""The first half of the join: finds each prediction's case and repeat."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from benchrun.datatypes.benchmark import LOCATIONS, REPEAT, ROW, Benchmark
from benchrun.datatypes.columns import MISSING_INDEX, Codes
from benchrun.datatypes.findings import Finding, Severity
from benchrun.datatypes.records import collect_field_names, make_source_error
from benchrun.datatypes.values import counted, listing, show
from benchrun.scoring.join_rules import JoinRules
from benchrun.scoring.predictions import Predictions
from benchrun.scoring.shard_matching import match_shards
from benchrun.validation.gold import Gold
from benchrun.validation.grouping import build_categories


class Matches(Struct, frozen=True, kw_only=True):
    """Each array has one entry for each prediction. Several may have the same case and repeat.

    Attributes:
        case_rows: Its case's row in gold, or `MISSING_INDEX`.
        repeat_codes: Its repeat's index in `repeat_names`, or `MISSING_INDEX`.
        is_malformed: Whether it is unreadable or has no id.
        is_in_scope: Whether its case is within `--limit` and `--sample`.
        unknown_ids: By row, each id that gold does not have.
        by_position: Whether predictions have no ids, and are matched by their order.
        can_repeat: Whether the benchmark's loader can distinguish repeats.
        has_unlabelled_repeats: Whether only `--repeats`, and no field, distinguishes the repeats.
    """

    predictions: Predictions
    gold_ids: Sequence[str]
    case_rows: Codes
    repeat_codes: Codes
    repeat_names: list[str | None]
    repeat_field: str | None
    is_malformed: NDArray[np.bool_]
    is_in_scope: NDArray[np.bool_]
    unknown_ids: dict[int, str]
    by_position: bool
    can_repeat: bool
    has_unlabelled_repeats: bool

    def make_finding(self, row: int, check: str, severity: Severity, message: str) -> Finding:
        """Return a `predictions.{check}` finding that is located at one prediction."""
        case_row = self.case_rows[row]
        case_id = None if case_row == MISSING_INDEX else self.gold_ids[case_row]
        finding = Finding(check=f"predictions.{check}", severity=severity, message=message)
        return self.predictions.locations.locate(row, finding, case_id)


def match_predictions(
    benchmark: Benchmark,
    gold: Gold,
    predictions: Predictions,
    rules: JoinRules,
    unsampled: NDArray[np.bool_],
) -> Matches:
    """Match by id, or else by position. `unsampled` has an entry for each case within `--limit`."""
    # A loader that merges several rows into one prediction cannot distinguish repeats.
    is_merged = any(LOCATIONS in record.data for record in predictions.examples[:1])
    can_repeat = bool(benchmark.repeat) or not is_merged
    is_malformed = np.zeros(len(predictions.case_rows), dtype=bool)
    is_malformed[list(predictions.problems)] = True

    repeat_field, repeat_codes, repeat_names = _read_repeats(
        benchmark, predictions, rules, is_malformed, can_repeat=can_repeat
    )

    by_position = benchmark.prediction_id == ROW and not predictions.has_row_numbers
    unknown_ids: dict[int, str] = {}
    if by_position:
        case_rows = _match_by_position(predictions, repeat_codes, len(unsampled), gold)
    else:
        case_rows = predictions.case_rows
        for row, case_id in predictions.unmatched_ids.items():
            if not case_id:
                is_malformed[row] = True
            elif not is_malformed[row]:
                unknown_ids[row] = case_id

    is_in_scope = (case_rows != MISSING_INDEX) & (case_rows < len(unsampled))
    if unsampled.any():
        is_in_scope &= ~unsampled[case_rows]

    expects_repeats = rules.repeats is not None and rules.repeats > 1
    has_unlabelled_repeats = repeat_field is None and expects_repeats and can_repeat
    if has_unlabelled_repeats:
        # With no repeat field, a case's nth prediction is its nth repeat.
        positions, sizes = _enumerate_within_groups(case_rows[is_in_scope])
        repeat_count = int(sizes.max(initial=1))
        if repeat_count > 1:
            repeat_field = REPEAT
            repeat_codes[is_in_scope] = positions
            repeat_names = [str(number) for number in range(1, repeat_count + 1)]

    return Matches(
        predictions=predictions,
        gold_ids=gold.ids,
        case_rows=case_rows,
        repeat_codes=repeat_codes,
        repeat_names=repeat_names,
        repeat_field=repeat_field,
        is_malformed=is_malformed,
        is_in_scope=is_in_scope,
        unknown_ids=unknown_ids,
        by_position=by_position,
        can_repeat=can_repeat,
        has_unlabelled_repeats=has_unlabelled_repeats,
    )


def _read_repeats(
    benchmark: Benchmark,
    predictions: Predictions,
    rules: JoinRules,
    is_malformed: NDArray[np.bool_],
    *,
    can_repeat: bool,
) -> tuple[str | None, Codes, list[str | None]]:
    """Return the repeat field, each prediction's repeat code, and the names of the repeats.

    Raise `DataError` if no prediction has `rules.repeat_field`.
    """
    has_value = np.array([value is not None for value in predictions.repeats.distinct], dtype=bool)
    if (has_value[predictions.repeats.codes] & ~is_malformed).any():
        repeat_field = rules.repeat_field or benchmark.repeat or REPEAT
        repeat_codes, names = build_categories(predictions.repeats)
        return repeat_field, repeat_codes, [name.removesuffix(".0") for name in names]

    if rules.repeat_field and predictions.examples:
        fields = listing(collect_field_names(predictions.examples), 12)
        message = f"no prediction has the repeat field {show(rules.repeat_field)}; found {fields}"
        if not can_repeat:
            message = "this benchmark does not average repeated runs; score each on its own"
        raise make_source_error(predictions.source, "repeats", message)

    return None, np.zeros(len(predictions.case_rows), dtype=np.intp), [None]


def _match_by_position(
    predictions: Predictions, repeat_codes: Codes, case_count: int, gold: Gold
) -> Codes:
    """Return each prediction's position within its repeat.

    Raise `DataError` unless each repeat is complete, since one lost line shifts all later ones.
    """
    gold_size = len(gold)
    positions, sizes = _enumerate_within_groups(repeat_codes)
    for size in sorted(sizes.tolist(), reverse=True):
        if size not in (case_count, gold_size) and predictions.examples:
            message = (
                f"{counted(size, 'prediction')} cannot be matched by position to "
                f"{counted(case_count, 'case')}; give one for each case, or give each "
                f"its row number in a field named {ROW}, as `benchrun template` does"
            )
            raise make_source_error(predictions.source, "ids", message)

    paths = predictions.locations.list_paths()
    gold_paths = gold.locations.list_paths()
    if predictions.examples and len(set(paths)) > 1:
        for code in np.unique(repeat_codes):
            rows = np.flatnonzero(repeat_codes == code)
            repeat_paths = [paths[row] for row in rows.tolist()]
            positions[rows] = match_shards(
                predictions.source, repeat_paths, gold_paths[: len(rows)]
            )
    return np.where(positions < gold_size, positions, MISSING_INDEX)


def _enumerate_within_groups(groups: Codes) -> tuple[Codes, Codes]:
    """Return each item's 0-based position within its group, and the size of each group."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order)) - np.repeat(starts, sizes)
    return positions, sizes
