"""Lay out the table of a report's cases for its HTML page."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import UNSET

from benchrun.datatypes.directions import get_best_value, orient_value
from benchrun.datatypes.graders import Grade
from benchrun.datatypes.results import CaseResult, MetricResult
from benchrun.datatypes.values import figure
from benchrun.datatypes.views import Line, Part, Passage, Table
from benchrun.renderers.layouts.components.blocks import Browser, BrowserRow, Layout
from benchrun.renderers.layouts.components.cells import (
    build_answer_cells,
    build_question_passages,
    excerpt_questions,
)
from benchrun.results.report import VISIBLE_FIELDS, Report, list_predictions

_OUTCOME = "outcome"
_LOST_POINTS = "lost points"
_MAX_NOTES_PER_CELL = 2
_BEST_VALUE_TOLERANCE = 1e-9  # allows for floating-point error


def build_case_section(report: Report) -> Layout:
    """Yield a browser with a row for each case, sorted from worst to best."""
    if not report.cases:
        return
    names = sorted(report.cases[0].metrics, key=lambda name: name != report.primary)
    metrics = {name: report.metrics[name] for name in names if report.metrics[name].better}
    cases = sorted(report.cases, key=lambda case: (_get_sort_score(case, metrics), not case.notes))

    view_filters = _collect_view_filters(report)
    outcomes = view_filters.pop(_OUTCOME, {})
    question_excerpts = excerpt_questions([case.question for case in cases])
    has_questions = any(question_excerpts)
    shows_answers = _should_show_answers(cases)
    answer_columns = ["gold", "prediction", "why"] if shows_answers else ["what differed"]

    rows = []
    drawings = {}
    for index, case in enumerate(cases):
        tags = [_list_outcomes(case, metrics, outcomes.get(case.id))]
        tags += [by_case.get(case.id, []) for by_case in view_filters.values()]
        tags += case.slices.values()
        excerpt = question_excerpts[index] if has_questions else None
        rows.append(_build_row(report, case, names, excerpt, tags, shows_answers=shows_answers))
        if drawing := _get_drawing(report, case):
            drawings[index] = drawing

    columns = ["case", *names[:1]]
    if has_questions:
        columns.append("question")
    columns += answer_columns

    filters = [_OUTCOME, *view_filters, *report.cases[0].slices]
    yield Line("Cases", "heading")
    yield Line(_format_caption(cases, len(drawings)), "faint")
    yield Browser(
        noun="cases",
        columns=columns,
        numeric=[1] if names else [],
        filters=filters,
        data_filters=list(range(1 + len(view_filters), len(filters))),
        rows=rows,
        sides=["answer", "gold", "prediction"],
        facts=names,
        drawings=drawings,
    )


def _should_show_answers(cases: list[CaseResult]) -> bool:
    """Return whether the table has columns for gold and the prediction."""
    # No cell can hold an object, so for such answers the notes say what differed.
    has_objects = any(isinstance(value, dict) for value in cases[0].expected.values())
    if not has_objects:
        return True
    return not any(case.notes for case in cases)


def _build_row(
    report: Report,
    case: CaseResult,
    metric_names: list[str],
    question_excerpt: str | None,
    tags: list[list[str]],
    *,
    shows_answers: bool,
) -> BrowserRow:
    """Return the row of `case`. `question_excerpt` is `None` if there is no question column."""
    answers, sides = build_answer_cells(report.answers, case.expected, list_predictions(case))
    values = [figure(case.metrics.get(name)) for name in metric_names]

    notes = _merge_notes(case)
    notes_cell = "; ".join(notes[:_MAX_NOTES_PER_CELL])
    if len(notes) > _MAX_NOTES_PER_CELL:
        notes_cell += " ..."

    cells = [case.id, *values[:1]]
    if question_excerpt is not None:
        cells.append(question_excerpt)
    if shows_answers:
        cells += answers
    elif not sides:
        sides = [[", ".join(report.answers), *answers]]
    cells.append(notes_cell)

    return BrowserRow(
        cells=cells,
        tags=tags,
        sides=sides,
        # An open row shows only what its cells leave out.
        notes=notes if len(notes) > 1 else None,
        facts=values if len(values) > 1 else None,
        passages=build_question_passages(case.question),
        replies=list(_iter_replies(case)),
    )


def _format_caption(cases: list[CaseResult], drawing_count: int) -> str:
    caption = "The worst come first. Open a case to see it in full."
    if 0 < drawing_count < len(cases):
        caption += (
            f" The {drawing_count:,} that lost most are also drawn; score --explain draws any."
        )
    question_count = sum(case.question is not UNSET for case in cases)
    if 0 < question_count < len(cases):
        caption += (
            f" The report had room for only the first {question_count:,} of gold's questions."
        )
    elif not question_count and not drawing_count:
        caption += " This report holds no questions."
    return caption


def _get_drawing(report: Report, case: CaseResult) -> list[Part]:
    """Return the drawing of `case`, or no parts if it would only repeat the question."""
    parts = report.drawings.get(case.id, [])
    is_default = any(isinstance(part, Table) and part.columns == VISIBLE_FIELDS for part in parts)
    return [] if is_default and case.question else parts


def _merge_notes(case: CaseResult) -> list[str]:
    """Return the notes of `case`. A note that several repeats share appears once."""
    repeats_by_note: dict[str, list[str]] = defaultdict(list)
    for repeat in case.repeats:
        for note in repeat.notes:
            repeats_by_note[note].append(str(repeat.repeat))
    shared = [f"{note} (repeat {', '.join(repeats)})" for note, repeats in repeats_by_note.items()]
    return shared or case.notes


def _iter_replies(case: CaseResult) -> Iterator[Passage]:
    if case.reply:
        yield Passage("reply", case.reply)
    yield from _iter_grades(case.grades or {}, "")
    for repeat in case.repeats:
        if repeat.reply:
            yield Passage(f"reply in repeat {repeat.repeat}", repeat.reply)
        yield from _iter_grades(repeat.grades or {}, f" in repeat {repeat.repeat}")


def _iter_grades(grades: dict[str, Grade], suffix: str) -> Iterator[Passage]:
    for name, grade in grades.items():
        text = "\n\n".join(part for part in (grade.reason, grade.output) if part)
        if text:
            yield Passage(f"grade of {name}{suffix}", text)


def _collect_view_filters(report: Report) -> dict[str, dict[str, list[str]]]:
    """Return the filters that the benchmark's views add, as `filters[name][case_id]`."""
    filters: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for view in report.views:
        for name, ids_by_value in (view.filters or {}).items():
            for value, ids in ids_by_value.items():
                for case_id in ids:
                    filters[name][case_id].append(value)
    return filters


def _get_sort_score(case: CaseResult, metrics: dict[str, MetricResult]) -> float:
    """Return a sort key where higher is better. A case without the first metric sorts last."""
    for name, metric in metrics.items():
        value = case.metrics.get(name)
        if value is None:
            return float("inf" if case.status == "scored" else "-inf")
        return orient_value(value, metric.better)
    return 0


def _list_outcomes(
    case: CaseResult, metrics: dict[str, MetricResult], view_outcomes: list[str] | None
) -> list[str]:
    """Return the values of the "outcome" filter. A missing or invalid case has lost points too."""
    outcomes = view_outcomes or [_classify_outcome(case, metrics)]
    if case.status != "scored" and _LOST_POINTS not in outcomes:
        return [*outcomes, _LOST_POINTS]
    return outcomes


def _classify_outcome(case: CaseResult, metrics: dict[str, MetricResult]) -> str:
    """Return the value of the "outcome" filter, from the first metric that has a best value."""
    if case.status != "scored":
        return case.status
    for name, metric in metrics.items():
        value = case.metrics.get(name)
        best = get_best_value(metric.range, metric.better)
        if value is not None and best is not None:
            return "full marks" if abs(value - best) < _BEST_VALUE_TOLERANCE else _LOST_POINTS
    return _LOST_POINTS if case.notes else "scored"
