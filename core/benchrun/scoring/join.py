"""The join step: assigns a prediction to each case in each repeat, and rejects ambiguity."""

from collections.abc import Collection, Iterator

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from benchrun.benchmarks.job import Job
from benchrun.datatypes.columns import MISSING_INDEX, Codes, find_rows
from benchrun.datatypes.context import Context
from benchrun.datatypes.findings import DataError, Finding
from benchrun.datatypes.records import collect_field_names, make_source_error, make_source_finding
from benchrun.datatypes.values import counted, hash_content, listing, lookup, make_natural_key, show
from benchrun.scoring.join_rules import JoinRules
from benchrun.scoring.matching import Matches, match_predictions
from benchrun.scoring.prediction_sources import read_prediction_batches
from benchrun.scoring.predictions import Predictions
from benchrun.validation.gold import Gold
from benchrun.validation.prediction_order import check_order

_MAX_SUGGESTIONS = 20
"""The number of unknown ids for which the nearest id in gold is searched."""


class Join(Struct, frozen=True, kw_only=True):
    """The assignment of predictions to cases.

    Attributes:
        rows: For each case within `--limit` and each repeat, its prediction's row, or
            `MISSING_INDEX`.
        case_rows: For each prediction, its case's row in gold, or `MISSING_INDEX`.
        unsampled: For each case within `--limit`, whether `--sample` leaves it out.
        repeats: Each repeat's name, in order; `[None]` if there is no repeat field.
        has_unlabelled_repeats: Whether only `--repeats`, and no field, distinguishes the repeats.
    """

    rows: Codes
    case_rows: Codes
    unsampled: NDArray[np.bool_]
    repeats: list[str | None]
    repeat_field: str | None
    by_position: bool
    has_unlabelled_repeats: bool
    unknown_count: int
    unreadable_count: int
    findings: list[Finding]

    def filter_rows(self, prediction_rows: Collection[int], case_rows: Codes) -> list[int]:
        """Return the `prediction_rows` that are assigned to any of `case_rows`, in gold's order."""
        if not prediction_rows:
            return []
        assigned_rows = self.rows[case_rows].ravel()
        rows: list[int] = assigned_rows[np.isin(assigned_rows, list(prediction_rows))].tolist()
        return rows


def join_predictions(job: Job, gold: Gold, predictions: Predictions, rules: JoinRules) -> Join:
    """Assign the predictions to cases. Raise `DataError` if the assignment is ambiguous."""
    source = predictions.source
    id_field = job.benchmark.prediction_id
    unsampled, findings = _select_cases(gold, job.context)
    matches = match_predictions(job.benchmark, gold, predictions, rules, unsampled)
    findings += _report_malformed(matches, id_field)
    selected_rows, duplicate_notes = _resolve_duplicates(matches, rules, len(unsampled))
    findings += duplicate_notes

    if not predictions.examples:
        message = "the file has no readable prediction; check the step that wrote it"
        error = make_source_finding(source, "file", "error", message)
        raise DataError(f"cannot use {source.name}", [error, *findings])
    _check_ids(matches, selected_rows, id_field)

    repeats, rows = _arrange_rows(matches, selected_rows, unsampled, rules.repeats)
    is_missing = (rows == MISSING_INDEX) & ~unsampled[:, None]
    missing_ids = [gold.ids[row] for row in find_rows(is_missing.any(axis=1))]
    findings += _report_unknown_ids(matches, missing_ids)
    if missing_ids:
        # Only the first ids are displayed, so the others are not formatted.
        names = listing([*map(show, missing_ids[:5]), *missing_ids[5:]], 5)
        total = counted(int(np.count_nonzero(~unsampled)) * len(repeats), "prediction")
        message = f"{np.count_nonzero(is_missing):,} of {total} missing, counted as wrong: {names}"
        findings.append(make_source_finding(source, "missing", "warning", message))

    if matches.by_position:
        batches = read_prediction_batches(job, source, gold, rules)
        findings = [*check_order(source, batches, rows.T.tolist(), gold, job.benchmark), *findings]

    return Join(
        rows=rows,
        case_rows=matches.case_rows,
        unsampled=unsampled,
        repeats=repeats,
        repeat_field=matches.repeat_field,
        by_position=matches.by_position,
        has_unlabelled_repeats=matches.has_unlabelled_repeats,
        unknown_count=len(matches.unknown_ids),
        unreadable_count=int(matches.is_malformed.sum()),
        findings=findings,
    )


def _select_cases(gold: Gold, context: Context) -> tuple[NDArray[np.bool_], list[Finding]]:
    """Return `Join.unsampled`, and a warning if not every case is scored."""
    case_count = min(len(gold), context.limit or len(gold))
    unsampled = np.zeros(case_count, dtype=bool)
    messages = []
    if case_count < len(gold):
        messages.append(f"only the first {case_count:,} of {len(gold):,} cases are scored")

    if context.sample is not None:
        unsampled[:] = [case_id not in context.sample for case_id in gold.ids]
        size = f"{len(context.sample):,} of {len(gold):,} cases"
        sample_hash = hash_content(sorted(context.sample))[:8]  # lets `compare` distinguish samples
        messages.append(f"only a sample of {size} is scored (sample {sample_hash})")

    warnings = [
        Finding(check="cohort.limit", severity="warning", message=text) for text in messages
    ]
    return unsampled, warnings


def _resolve_duplicates(
    matches: Matches, rules: JoinRules, case_count: int
) -> tuple[Codes, list[Finding]]:
    """Return the rows to score, one for each case and repeat, and a note on each duplicate."""
    rows = np.flatnonzero(matches.is_in_scope & ~matches.is_malformed)
    errors = []
    notes = []
    for row in rows[matches.repeat_codes[rows] == MISSING_INDEX].tolist():
        message = (
            f"the repeat field {show(matches.repeat_field)} is missing; add it to every record"
        )
        errors.append(matches.make_finding(row, "repeats", "error", message))
    rows = rows[matches.repeat_codes[rows] != MISSING_INDEX]

    # A slot is one case in one repeat.
    slots = matches.repeat_codes[rows] * case_count + matches.case_rows[rows]
    is_duplicate = _find_duplicates(slots)

    row_by_slot: dict[int, int] = {}
    for row, slot in zip(rows[is_duplicate].tolist(), slots[is_duplicate].tolist(), strict=True):
        earlier_row = row_by_slot.setdefault(slot, row)
        if earlier_row == row:
            continue
        conflict = f"{_format_locations(matches.predictions, earlier_row, row)} both predict it"
        if rules.duplicates is None:
            message = f"{conflict}; {_suggest_duplicate_fix(matches)}"
            errors.append(matches.make_finding(row, "duplicate", "error", message))
        else:
            message = f"{conflict}; the {rules.duplicates} is used"
            notes.append(matches.make_finding(row, "duplicate", "note", message))
            row_by_slot[slot] = row if rules.duplicates == "last" else earlier_row

    if errors:
        name = matches.predictions.source.name
        raise DataError(f"the predictions in {name} are ambiguous", errors)
    resolved_rows = np.array(list(row_by_slot.values()), dtype=np.intp)
    return np.concatenate([rows[~is_duplicate], resolved_rows]), notes


def _find_duplicates(slots: Codes) -> NDArray[np.bool_]:
    """Return a mask of the items of `slots` that occur more than once."""
    sorted_slots = np.sort(slots)
    equals_previous = sorted_slots[1:] == sorted_slots[:-1]
    return np.isin(slots, sorted_slots[1:][equals_previous])


def _format_locations(predictions: Predictions, earlier_row: int, row: int) -> str:
    earlier_path, earlier_line = predictions.locations[earlier_row]
    path, line = predictions.locations[row]
    if earlier_path != path:
        return f"{earlier_path}:{earlier_line} and {path}:{line}"
    if earlier_line == line:  # JSON is often saved on one line
        return f"records {earlier_row + 1} and {row + 1}"
    return f"lines {earlier_line} and {line}"


def _suggest_duplicate_fix(matches: Matches) -> str:
    if not matches.can_repeat:
        return "remove one, or choose with --duplicates first|last"
    hint = "remove one, choose with --duplicates first|last, or average by --repeat-field"
    if matches.repeat_field is None:
        hint += ", or with --repeats N if no field numbers them"
    return hint


def _check_ids(matches: Matches, selected_rows: Codes, id_field: str) -> None:
    """Raise `DataError` if no id matches a case, or if all ids are off by one."""
    predictions = matches.predictions
    source = predictions.source
    case_ids = predictions.case_ids
    unknown_ids = set(matches.unknown_ids.values())
    if not len(selected_rows) and unknown_ids:
        raise make_source_error(source, "ids", case_ids.explain_no_match(unknown_ids))
    if not len(selected_rows):
        field_names = listing(collect_field_names(predictions.examples), 12)
        message = (
            f"no prediction has an id in {show(id_field)}; found {field_names}. Each record or "
            "row must be one prediction, with its id"
        )
        if isinstance(lookup(predictions.examples[0].data, id_field), dict):
            message += '; pandas writes that with to_json(orient="records")'
        raise make_source_error(source, "ids", message)

    if len(unknown_ids) == 1:
        start = case_ids.detect_off_by_one(unknown_ids.pop(), matches.case_rows[selected_rows])
        if start is not None:
            message = (
                f"the ids count from {start} and gold's from {1 - start}, so each "
                "prediction would be scored against the adjacent case; renumber them"
            )
            raise make_source_error(source, "ids", message)


def _arrange_rows(
    matches: Matches, selected_rows: Codes, unsampled: NDArray[np.bool_], repeat_count: int | None
) -> tuple[list[str | None], Codes]:
    """Return `Join.repeats` and `Join.rows`. `repeat_count` is the value of `--repeats`."""
    predictions = matches.predictions
    names = matches.repeat_names
    repeat_codes = matches.repeat_codes
    # An unreadable record makes its case invalid, unless that case has another prediction.
    fallback_rows = np.flatnonzero(
        matches.is_in_scope & matches.is_malformed & (repeat_codes != MISSING_INDEX)
    )
    used_rows = np.concatenate([selected_rows, fallback_rows])
    sizes = np.bincount(repeat_codes[used_rows])
    codes = sorted(find_rows(sizes), key=lambda code: make_natural_key(names[code] or ""))
    repeats = [names[code] for code in codes]

    if repeat_count is None:
        case_count = int(np.count_nonzero(~unsampled))
        _check_repeat_sizes(matches, used_rows, codes, sizes, case_count)
    elif repeat_count < len(codes) or (repeat_count > 1 and not matches.repeat_field):
        actual = listing(map(show, repeats)) if matches.repeat_field else "no --repeat-field"
        actual_count = counted(len(codes), "repeat")
        message = f"--repeats is {repeat_count}, but it has {actual_count}: {actual}"
        raise make_source_error(predictions.source, "repeats", message)
    else:
        repeats += [f"(absent {number})" for number in range(1, repeat_count - len(codes) + 1)]

    column_by_code = np.zeros(len(names), dtype=np.intp)
    column_by_code[codes] = np.arange(len(codes))
    table = np.full((len(unsampled), len(repeats)), MISSING_INDEX)
    for rows in (fallback_rows, selected_rows):
        table[matches.case_rows[rows], column_by_code[repeat_codes[rows]]] = rows
    return repeats, table


def _check_repeat_sizes(
    matches: Matches, used_rows: Codes, codes: list[int], sizes: Codes, case_count: int
) -> None:
    """Raise `DataError` if one of several repeats covers fewer than half of the cases."""
    predictions = matches.predictions
    names = matches.repeat_names
    sparse_codes = [code for code in codes if sizes[code] < case_count / 2]
    if sparse_codes and len(codes) > 1:
        code = sparse_codes[0]
        message = (
            f"the repeat {show(names[code])} covers only {sizes[code]:,} of "
            f"{counted(case_count, 'case')}, so it may be a mistake; remove it, "
            f"or count the rest as missing with --repeats {len(codes)}"
        )
        repeat_rows = used_rows[matches.repeat_codes[used_rows] == code]
        _, line = predictions.locations[repeat_rows[0]]
        raise make_source_error(predictions.source, "repeats", message, line)


def _report_malformed(matches: Matches, id_field: str) -> Iterator[Finding]:
    no_id = f"no text or number in the id field {show(id_field)}"
    for row in find_rows(matches.is_malformed):
        problem = matches.predictions.problems.get(row, no_id)
        message = f"{problem}; this invalid prediction receives the worst score"
        yield matches.make_finding(row, "malformed", "warning", message)


def _report_unknown_ids(matches: Matches, missing_ids: list[str]) -> Iterator[Finding]:
    unknown_ids = sorted(set(matches.unknown_ids.values()), key=make_natural_key)
    suggestions = {}
    # A mistyped id leaves its case missing. Any more unknown ids suggest a different split.
    if len(unknown_ids) <= max(_MAX_SUGGESTIONS, len(missing_ids)):
        for case_id in unknown_ids[:_MAX_SUGGESTIONS]:
            suggestions[case_id] = matches.predictions.case_ids.suggest_correction(
                case_id, missing_ids
            )

    for row, case_id in matches.unknown_ids.items():
        message = f"gold has no id {show(case_id)}, so this prediction is not scored"
        if suggestions.get(case_id):
            message += f"; the nearest is {show(suggestions[case_id])}"
        yield matches.make_finding(row, "unknown", "warning", message)
