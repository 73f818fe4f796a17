"""Builds the per-case parts of a report: results, drawings and the `--explain` output."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import isnan

import numpy as np
from msgspec import UNSET

from benchrun.benchmarks.job import Job
from benchrun.datatypes.benchmark import Benchmark
from benchrun.datatypes.columns import Codes
from benchrun.datatypes.directions import orient_value
from benchrun.datatypes.graders import Grade
from benchrun.datatypes.records import Case
from benchrun.datatypes.results import CaseResult, RepeatResult, Status
from benchrun.datatypes.templates import find_template_variables
from benchrun.datatypes.values import Data, as_text, figure, lookup, replace_non_finite, show
from benchrun.datatypes.views import Part, Table
from benchrun.results.report import VISIBLE_FIELDS, Explanation, Report
from benchrun.scoring.evaluation import Evaluation
from benchrun.scoring.report.case_hashes import create_case_hasher
from benchrun.scoring.report.questions import QuestionFormatter
from benchrun.scoring.result_table import Outcome, list_case_metrics

MAX_DRAWINGS = 2000
"""A plugin's view of a case can take as long as scoring it, and can be several kilobytes."""
_MIN_DRAWINGS = 200
"""Beyond this count, only plugin views are drawn, and only for cases that lost points."""
MAX_QUESTION_CHARACTERS = 250_000_000
"""A report holds its questions in memory, and gold may be far larger than that."""
_MAX_DRAWN_FIELD_LENGTH = 2000
_MAX_EXPLAINED_VALUE_LENGTH = 500
_STATUS_ORDER: tuple[Status, ...] = ("ungraded", "scored", "invalid", "missing")
"""A case has the first of these statuses that any of its repeats has."""


def add_case_details(report: Report, evaluation: Evaluation) -> Report:
    """Return `report` with its cases, questions, drawings and hashes. This reads gold again."""
    cohort = evaluation.table.cohort
    rows = cohort.tolist()
    hash_case = create_case_hasher(evaluation.job)
    formatter = QuestionFormatter(evaluation)
    repeat_by_row = _select_cases_to_draw(evaluation)

    hashes = []
    questions = {}
    drawings = {}
    references = {}
    reference_fields = _list_judge_fields(evaluation.job)
    remaining_characters = MAX_QUESTION_CHARACTERS

    for row, case in zip(rows, evaluation.gold.read_cases(set(rows)), strict=True):
        hashes.append(hash_case(case))
        if evaluation.is_restricted:
            continue
        if reference_fields:
            values = {field: lookup(case.data, field) for field in reference_fields}
            references[case.id] = {
                field: replace_non_finite(value)
                for field, value in values.items()
                if value is not None
            }
        if remaining_characters > 0:
            questions[row] = formatter.format_case(case)
            remaining_characters -= sum(map(len, questions[row].values()))
        if row in repeat_by_row:
            parts = _draw_case(evaluation, case, row, repeat_by_row[row])
            if parts:
                drawings[case.id] = parts

    cases = list(build_case_results(evaluation, cohort, questions))
    if references:
        cases = [replace(case, expected=references[case.id] | case.expected) for case in cases]
    return replace(report, cases=cases, drawings=drawings, case_hashes=hashes)


def _list_judge_fields(job: Job) -> list[str]:
    """Return the hidden fields that a judge may read. A person needs them to label an answer."""
    fields: set[str] = set()
    for metric in job.benchmark.graded_metrics:
        grader = job.plugin.metric_types.graders[str(metric.type)]
        if "judge" not in grader.setting_names:
            continue
        fields.add(metric.gold)
        for key in grader.templates:
            fields |= find_template_variables(metric.parameters[key] or "", key)
    return sorted(fields - {"", "prediction", job.benchmark.id, *job.benchmark.visible})


def build_case_results(
    evaluation: Evaluation, rows: Codes, questions: Mapping[int, dict[str, str]] | None = None
) -> Iterator[CaseResult]:
    """Yield the `CaseResult` for each of `rows`. `questions` is keyed by row."""
    table = evaluation.table
    gold = evaluation.gold
    benchmark = evaluation.job.benchmark
    all_rows = range(len(table.codes))
    groups = table.groups.get_names(all_rows)
    pairs = table.pairs.get_names(all_rows)

    names = [metric.name for metric in list_case_metrics(benchmark)]
    means = {name: table.case_values[name].tolist() for name in benchmark.metrics if name in names}
    gold_codes = gold.answers.codes
    answer_codes = evaluation.answers.get_codes(evaluation.join.rows)
    gold_fields = [answer.gold for answer in benchmark.answers if answer.gold]
    predicted_by_code: dict[int, Data] = {}
    slices = table.slices.items()
    texts = evaluation.replies.texts
    methods = evaluation.replies.methods
    prediction_rows = evaluation.join.rows

    for row in rows.tolist():
        repeats = []
        for repeat_index, repeat in enumerate(table.repeats):
            outcome = table.outcomes[table.codes[row, repeat_index]]
            answer_code = answer_codes[row, repeat_index]
            prediction_row = prediction_rows[row, repeat_index]
            if answer_code not in predicted_by_code:
                record = evaluation.get_prediction(row, repeat_index)
                answers = evaluation.scorer.get_submitted_answers(record)
                predicted_by_code[answer_code] = replace_non_finite(answers)
            repeats.append(
                RepeatResult(
                    repeat=repeat,
                    status=outcome.status,
                    metrics=dict(zip(names, outcome.values, strict=True)),
                    predicted=dict(predicted_by_code[answer_code]),
                    notes=outcome.get_all_notes(),
                    reply=texts.get(prediction_row, UNSET),
                    extraction_method=methods.get(prediction_row, UNSET),
                    grades=_get_shown_grades(evaluation, row, repeat_index) or UNSET,
                )
            )

        expected = gold.answers.distinct[gold_codes[row]]
        is_single = len(repeats) == 1
        yield CaseResult(
            id=table.ids[row],
            group=groups[row],
            pair=pairs[row],
            status=min((result.status for result in repeats), key=_STATUS_ORDER.index),
            metrics={
                name: None if isnan(values[row]) else values[row] for name, values in means.items()
            },
            slices={name: list(values[codes[row]]) for name, (codes, values) in slices},
            expected={field: lookup(expected, field) for field in gold_fields},
            predicted=repeats[0].predicted if is_single else {},
            notes=repeats[0].notes if is_single else _merge_repeat_notes(repeats),
            repeats=[] if is_single else repeats,
            reply=repeats[0].reply if is_single else UNSET,
            question=questions.get(row, UNSET) if questions else UNSET,
            extraction_method=repeats[0].extraction_method if is_single else UNSET,
            grades=repeats[0].grades if is_single else UNSET,
        )


def _get_shown_grades(evaluation: Evaluation, row: int, repeat_index: int) -> dict[str, Grade]:
    if not evaluation.grades.cells or evaluation.is_restricted:  # a grade may quote the question
        return {}
    grades = evaluation.grades.cells.get((row, repeat_index), {})
    return {name: grade for name, grade in grades.items() if isinstance(grade, Grade)}


def _merge_repeat_notes(repeats: list[RepeatResult]) -> list[str]:
    notes: list[str] = []
    for result in repeats:
        for note in result.notes:
            notes.append(f"repeat {result.repeat}: {note}")
    return notes


def _select_cases_to_draw(evaluation: Evaluation) -> dict[int, int]:
    """Return the rows with the highest losses, each with the index of its worst repeat."""
    job = evaluation.job
    table = evaluation.table
    losses = table.broadcast(_compute_losses(table.outcomes, job.benchmark), float)
    sort_keys = -losses[table.cohort].max(axis=1)
    if job.plugin.implements("benchrun_explain"):
        # A note may describe a loss that the metric does not count.
        repeat_has_notes = table.broadcast(
            [bool(outcome.get_all_notes()) for outcome in table.outcomes]
        )
        has_notes = repeat_has_notes[table.cohort].any(axis=1)
        imperfect_count = int(np.count_nonzero(has_notes | (sort_keys < sort_keys.max())))
        drawing_count = min(max(imperfect_count, _MIN_DRAWINGS), MAX_DRAWINGS)
        order = np.lexsort((~has_notes, sort_keys))[:drawing_count]
    else:
        order = np.argsort(sort_keys, kind="stable")[:_MIN_DRAWINGS]
    return {row: int(losses[row].argmax()) for row in table.cohort[order].tolist()}


def _draw_case(evaluation: Evaluation, case: Case, row: int, repeat: int) -> list[Part]:
    """Return the plugin's view of a case in one repeat, or else its visible fields."""
    job = evaluation.job
    repeat_name = evaluation.table.repeats[repeat]
    parts = _get_plugin_view(evaluation, case, row, repeat)
    if parts and repeat_name:
        return [f"Repeat {repeat_name}:", *parts]
    if parts:
        return parts
    return _draw_visible_fields(job.plugin.blind_case(case, job.context))


def explain_case(evaluation: Evaluation, row: int) -> Explanation:
    """Lay out one case for `--explain`: each repeat's answer and notes, and then the metrics."""
    (case,) = evaluation.gold.read_cases({row})
    (result,) = build_case_results(evaluation, np.array([row]))
    benchmark = evaluation.job.benchmark
    metrics = result.metrics
    primary = benchmark.primary
    value = f", {primary} {figure(metrics[primary])}" if primary in metrics else ""
    parts: list[Part] = [f"Case {result.id}: {result.status}{value}"]
    expected = {
        field: show(value, _MAX_EXPLAINED_VALUE_LENGTH) for field, value in result.expected.items()
    }

    attempts: list[CaseResult | RepeatResult] = list(result.repeats)
    if not attempts:
        attempts.append(result)
    for repeat, attempt in enumerate(attempts):
        if isinstance(attempt, RepeatResult):
            parts += ["", f"Repeat {attempt.repeat}: {attempt.status}"]
        rows = []
        for answer in benchmark.answers:
            predicted = show(attempt.predicted.get(answer.field), _MAX_EXPLAINED_VALUE_LENGTH)
            rows.append([answer.field, expected.get(answer.gold, "-"), predicted])

        view = _get_plugin_view(evaluation, case, row, repeat)
        if not view:
            view = [Table(["field", "expected", "predicted"], rows)]
        parts += ["", *view]

        if attempt.reply:
            parts += ["", "Reply:", *(f"> {line}" for line in attempt.reply.strip().splitlines())]
        if attempt.notes:
            parts += ["", "Notes:", *(f"- {note}" for note in attempt.notes)]

    table = _build_metrics_table(benchmark, metrics)
    return Explanation(case=result.id, parts=[*parts, "", table])


def _build_metrics_table(benchmark: Benchmark, values: Mapping[str, float | None]) -> Table:
    """Return a case's metrics. Omit a lower bound that equals the metric that it bounds."""
    name_by_bound = {metric.lower_bound: name for name, metric in benchmark.metrics.items()}
    rows: list[list[str]] = []
    for name, value in values.items():
        if name not in name_by_bound or values.get(name_by_bound[name]) != value:
            rows.append([name, figure(value)])
    return Table(["metric", "value"], rows)


def _get_plugin_view(evaluation: Evaluation, case: Case, row: int, repeat: int) -> list[Part]:
    """Return the result of `benchrun_explain` for one repeat, which may be empty."""
    if evaluation.is_restricted:
        return []
    prediction = evaluation.scorer.get_valid_content(evaluation.get_prediction(row, repeat))
    return evaluation.job.plugin.explain_case(case, prediction, evaluation.job.context)


def _compute_losses(outcomes: list[Outcome], benchmark: Benchmark) -> list[float]:
    """Return each outcome's loss, where higher is worse.

    Use the primary metric, or else the first per-case metric, or else the number of notes.
    """
    for metric in (benchmark.metrics[benchmark.primary], *benchmark.metrics.values()):
        if metric.over == "case" and metric.better:
            index = list_case_metrics(benchmark).index(metric)
            return [
                -orient_value(outcome.values[index] or 0, metric.better) for outcome in outcomes
            ]
    return [len(outcome.get_all_notes()) for outcome in outcomes]


def _draw_visible_fields(view: Data) -> list[Part]:
    """Return the default drawing. HTML pages show `question`, but programs may read this."""
    rows = []
    for name, value in view.items():
        text = as_text(value)
        if len(text) > _MAX_DRAWN_FIELD_LENGTH:
            text = f"{text[:_MAX_DRAWN_FIELD_LENGTH]}..."
        rows.append([name, text])
    return [Table(VISIBLE_FIELDS, rows)] if rows else []
