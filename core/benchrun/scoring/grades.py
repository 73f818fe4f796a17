"""The grading step: gets each answer's grades, so that the scoring step needs no I/O."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

import numpy as np
from msgspec import Struct, field, structs

from benchrun.datatypes.benchmark import Benchmark
from benchrun.datatypes.columns import MISSING_INDEX, Column
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.graders import Grade, Grades, Ungraded
from benchrun.datatypes.records import Case
from benchrun.datatypes.restricted import find_restriction
from benchrun.datatypes.results import GraderInfo
from benchrun.grading.session import GradingSession
from benchrun.scoring.answer_column import Answers
from benchrun.scoring.join import Join
from benchrun.scoring.scorer import Scorer
from benchrun.validation.gold import Gold
from benchrun.validation.grouping import Slice, build_slice

UNGRADED_CHECK = "grading.ungraded"


class GradeTable(Struct, frozen=True, kw_only=True):
    """The results of the grading step. All are empty if no metric has a grader.

    Attributes:
        cells: The grades by gold row and repeat index.
        tags: By metric, the tags of each case.
        graders: By metric, the grader's settings and its summary of the grades.
    """

    cells: Mapping[tuple[int, int], Grades] = field(default_factory=dict)
    tags: Mapping[str, Slice] = field(default_factory=dict)
    graders: dict[str, GraderInfo] = field(default_factory=dict)

    def collect_tag_values(self) -> dict[tuple[str, str], dict[tuple[int, int], float]]:
        """Return each value of `Grade.tags`, by metric and tag and then by cell."""
        values: dict[tuple[str, str], dict[tuple[int, int], float]] = {}
        for cell, grades in self.cells.items():
            for name, grade in grades.items():
                if not isinstance(grade, Grade):
                    continue
                for tag, value in grade.tags.items():
                    values.setdefault((name, tag), {})[cell] = value
        return values

    def replace_ungraded_with_best(self, benchmark: Benchmark) -> GradeTable:
        """Return a copy in which every ungraded answer has the best grade."""
        best_grades = {
            metric.name: Grade(metric.best or 0, weight=metric.grading.max_weight or 1)
            for metric in benchmark.graded_metrics
            if metric.grading
        }
        cells: dict[tuple[int, int], Grades] = {}
        for cell, grades in self.cells.items():
            cells[cell] = {
                name: best_grades[name] if isinstance(grade, Ungraded) else grade
                for name, grade in grades.items()
            }
        return structs.replace(self, cells=cells)


def collect_answers_to_grade(
    gold: Gold, join: Join, answers: Answers, scorer: Scorer
) -> dict[tuple[int, int], tuple[Case, dict[str, str]]]:
    """Return each cell's case, and its valid answers by field. This reads gold again."""

    @cache
    def get_answers(code: int) -> dict[str, str]:
        return {} if code == MISSING_INDEX else scorer.get_answers_to_grade(answers.records[code])

    rows = np.flatnonzero(~join.unsampled).tolist()
    cases = dict(zip(rows, gold.read_cases(set(rows)), strict=True))
    answer_codes = answers.get_codes(join.rows).tolist()
    answers_by_cell: dict[tuple[int, int], tuple[Case, dict[str, str]]] = {}
    for row, case in cases.items():
        for repeat_index, code in enumerate(answer_codes[row]):
            answers_by_cell[row, repeat_index] = (case, get_answers(code))
    return answers_by_cell


def grade_answers(
    gold: Gold, join: Join, answers: Answers, scorer: Scorer, session: GradingSession
) -> GradeTable:
    """Grade every valid answer of the cases that are scored."""
    items = collect_answers_to_grade(gold, join, answers, scorer)
    cases = {row: case for (row, _), (case, _) in items.items()}
    cells = dict(zip(items, session.grade_predictions(list(items.values())), strict=True))

    if find_restriction(gold.findings):  # a reason becomes a note, and may quote the question
        cells = {cell: _remove_reasons(grades) for cell, grades in cells.items()}

    tags = {}
    graders = {}
    for name, grader in session.graders.items():
        if grader.grader.list_tags:
            case_tags: list[list[str]] = []
            for row in range(len(gold)):
                case_tags.append(grader.list_tags(cases[row]) if row in cases else [])
            column = Column[list[str]]()
            column.extend(case_tags)
            tags[name] = build_slice(column)

        metric_grades = [grades.get(name) for grades in cells.values()]
        valid_grades = [grade for grade in metric_grades if isinstance(grade, Grade)]
        graders[name] = GraderInfo(
            type=grader.grader.name,
            version=grader.grader.version,
            settings=dict(grader.settings),
            summary=grader.summarize_grades(valid_grades),
        )
    return GradeTable(cells=cells, tags=tags, graders=graders)


def _remove_reasons(grades: Grades) -> Grades:
    return {
        name: replace(grade, reason="") if isinstance(grade, Grade) else grade
        for name, grade in grades.items()
    }


def report_ungraded_answers(gold: Gold, grades: GradeTable) -> Iterator[Finding]:
    """Yield a warning with the cause of each answer that is ungraded."""
    for (row, _), cell_grades in grades.cells.items():
        for name, grade in cell_grades.items():
            if isinstance(grade, Ungraded):
                message = f"{name} is ungraded: {grade}"
                finding = Finding(check=UNGRADED_CHECK, severity="warning", message=message)
                yield gold.locate(finding, gold.ids[row])
