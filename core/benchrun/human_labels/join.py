"""Joins human labels to the cases of a report, and adds the corrected scores."""

from collections.abc import Iterator
from dataclasses import replace

from benchrun.benchmarks.outputs import describe_input
from benchrun.datatypes.columns import MISSING_INDEX
from benchrun.datatypes.findings import Finding, format_location
from benchrun.datatypes.records import make_source_error, make_source_finding
from benchrun.datatypes.results import CaseResult, RepeatResult
from benchrun.datatypes.values import counted, listing, show
from benchrun.human_labels.correction import build_correction, explain_uncorrectable, needs_label
from benchrun.human_labels.reader import (
    HASH_COLUMN,
    REPEAT_COLUMN,
    LabelFile,
    LabelRow,
    raise_for_label_errors,
)
from benchrun.human_labels.sheet import find_verdict_fields, format_answer, hash_answer
from benchrun.results.report import Report, list_repeat_results
from benchrun.stats.prediction_powered import MIN_LABELLED_GROUPS
from benchrun.validation.case_ids import CaseIdIndex

type _RowsByPrediction = dict[tuple[int, int], LabelRow]
"""Keyed by the index of the case and the index of the repeat."""

_MAX_SUGGESTIONS = 20  # only the first errors suggest the nearest id, which takes a search


def apply_labels(report: Report, labels: LabelFile) -> Report:
    """Return `report` with its cases' `labels` and its metrics' `corrected`.

    Raise `DataError` if the labels do not belong to its predictions, or are too few.
    """
    for name in labels.metrics:
        if reason := explain_uncorrectable(report, name):
            raise make_source_error(labels.source, "metric", reason)
    rows = _match_rows(report, labels)
    cases = list(report.cases)
    for (case_index, repeat_index), row in rows.items():
        case = cases[case_index]
        if case.repeats:
            repeats = list(case.repeats)
            repeats[repeat_index] = _attach_labels(repeats[repeat_index], row)
            cases[case_index] = replace(case, repeats=repeats)
        else:
            cases[case_index] = _attach_labels(case, row)
    report = replace(report, cases=cases)

    metrics = dict(report.metrics)
    for name in labels.metrics:
        correction = build_correction(report, name)
        if correction is None:
            message = f"{name} needs labels in at least {MIN_LABELLED_GROUPS} groups; add labels"
            raise make_source_error(labels.source, "count", message)
        metrics[name] = replace(metrics[name], corrected=correction)
    return replace(
        report,
        metrics=metrics,
        inputs=report.inputs | {"labels": describe_input(labels.source)},
        findings=[*report.findings, *labels.findings, *_check_sample(report, labels, rows)],
    )


def _attach_labels[ResultT: (CaseResult, RepeatResult)](result: ResultT, row: LabelRow) -> ResultT:
    values = {name: value for name, value in row.values.items() if needs_label(result, name)}
    return replace(result, labels=values) if values else result


def _match_rows(report: Report, labels: LabelFile) -> _RowsByPrediction:
    """Return each row by its prediction. Raise `DataError` if one has none, or shares one."""
    case_ids = CaseIdIndex(
        {case.id: index for index, case in enumerate(report.cases)}, exact=report.settings.exact
    )
    repeats = [result.repeat for result in report.cases[0].repeats]
    verdict_fields = find_verdict_fields(report)
    rows: _RowsByPrediction = {}
    errors: list[Finding] = []

    def add_error(row: LabelRow, check: str, message: str) -> None:
        errors.append(row.record.finding(f"labels.{check}", "error", message, row.case_id))

    case_indices = case_ids.find_rows([row.case_id for row in labels.rows])
    for row, case_index in zip(labels.rows, case_indices, strict=True):
        if case_index == MISSING_INDEX:
            message = f"no scored case has the id {show(row.case_id)}"
            if len(errors) < _MAX_SUGGESTIONS:
                message += f"; the nearest is {show(case_ids.find_nearest(row.case_id, []))}"
            add_error(row, "unknown_id", message)
            continue
        if repeats and row.repeat not in repeats:
            expected = listing(str(repeat) for repeat in repeats)
            message = f"`{REPEAT_COLUMN}` is {show(row.repeat)}; expected one of {expected}"
            add_error(row, "repeat", message)
            continue
        repeat_index = repeats.index(row.repeat) if repeats else 0
        result = list_repeat_results(report.cases[case_index])[repeat_index]
        first_row = rows.setdefault((case_index, repeat_index), row)
        if first_row is not row:
            location = format_location(first_row.record.finding("labels.duplicate", "note", ""))
            add_error(row, "duplicate", f"duplicate of the row at {location}; keep one of them")
            continue

        expected_hash = hash_answer(format_answer(result, verdict_fields))
        if row.answer_hash is not None and row.answer_hash != expected_hash:
            message = (
                f"`{HASH_COLUMN}` shows that this row was written for another answer; score the "
                "predictions that were labelled, or run `benchrun label` on this run's report"
            )
            add_error(row, "other_predictions", message)
    raise_for_label_errors(labels.source, errors)
    return rows


def _check_sample(report: Report, labels: LabelFile, rows: _RowsByPrediction) -> Iterator[Finding]:
    """Yield a warning for each metric's blank labels, and for its labels that are not used."""
    for name in labels.metrics:
        blank_rows: list[LabelRow] = []
        unused_rows: list[LabelRow] = []
        for (case_index, repeat_index), row in rows.items():
            result = list_repeat_results(report.cases[case_index])[repeat_index]
            is_needed = needs_label(result, name)
            is_labelled = name in row.values
            if is_needed and not is_labelled:
                blank_rows.append(row)
            elif is_labelled and not is_needed:
                unused_rows.append(row)

        if blank_rows:
            message = (
                f"{name} is blank in {counted(len(blank_rows), 'row')}, starting here; the "
                "corrected value is biased if rows were skipped for their content"
            )
            line = blank_rows[0].record.line
            yield make_source_finding(labels.source, "blank", "warning", message, line)
        if unused_rows:
            message = (
                f"ignored {counted(len(unused_rows), 'label')} of {name}, starting here: the "
                "prediction is missing or invalid, or the metric does not apply to the case"
            )
            line = unused_rows[0].record.line
            yield make_source_finding(labels.source, "unused", "warning", message, line)
