"""Scores one prediction: first by the declared metrics, then by the plugin's hook."""

from collections.abc import Hashable, Mapping
from typing import Any

from msgspec.structs import replace

from benchrun.benchmarks.job import Job
from benchrun.datatypes.benchmark import UNANSWERED, Answer, Metric
from benchrun.datatypes.context import pop_repairs
from benchrun.datatypes.fields import omit_fields
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.graders import Grade, Grades, Ungraded
from benchrun.datatypes.labels import Reference, get_answer_labels
from benchrun.datatypes.records import Case, Record
from benchrun.datatypes.results import Status
from benchrun.datatypes.values import (
    Data,
    as_text,
    assign_field,
    copy_without_nulls,
    figure,
    lookup,
    make_hashable,
    show,
)
from benchrun.metrics import kinds
from benchrun.scoring.answers import AnswerReader, ParsedAnswer
from benchrun.scoring.result_table import (
    Counts,
    Outcome,
    list_case_metrics,
    list_pooled_metrics,
    list_voting_metrics,
    list_weighted_metrics,
)
from benchrun.validation.gold import Gold
from benchrun.validation.predictions import PredictionChecker, ValidatedPrediction

ParsedAnswers = dict[Answer, ParsedAnswer]


def create_checker(job: Job, gold: Gold, repeat_field: str | None = None) -> PredictionChecker:
    schema = job.plugin.schemas.get("prediction")
    return PredictionChecker(job.context, schema, gold.references, repeat_field)


def create_scorer(job: Job, gold: Gold, checker: PredictionChecker, with_notes: bool) -> Scorer:
    """Return a scorer whose metrics have the parameters that their types infer from `gold`."""
    metric_types = job.plugin.metric_types
    metrics = dict(job.benchmark.metrics)
    for name, metric in job.benchmark.metrics.items():
        if metric.type and not metric.grading and metric_types.get_type(metric).infer_parameters:
            gold_values = [lookup(case, metric.gold) for case in gold.answers.distinct]
            metrics[name] = metric_types.infer_parameters(metric, gold_values)
    return Scorer(job, metrics, gold.references, checker, with_notes)


class Scorer:
    """Scores single predictions. It does no I/O, so it can run in any worker process."""

    def __init__(
        self,
        job: Job,
        metrics: Mapping[str, Metric],
        references: list[Reference],
        checker: PredictionChecker,
        with_notes: bool,
    ) -> None:
        """Without `with_notes`, far more predictions share an outcome, which saves memory."""
        self.has_hook = job.plugin.implements("benchrun_score")
        self.metrics = metrics
        self._arguments = job, metrics, references, checker, with_notes
        self._job = job
        self._checker = checker
        self._with_notes = with_notes

        self._references = {reference.answer.field: reference for reference in references}
        typed_references = [reference for reference in references if reference.answer.kind]
        self._readers = {
            reference.answer: AnswerReader(reference, job.context) for reference in typed_references
        }
        self._class_answers = [
            reference.answer for reference in references if reference.has_confusion_matrix
        ]

        case_metrics = list_case_metrics(job.benchmark)
        self._declared_metrics = [(metric, metric.answer) for metric in case_metrics if metric.type]
        self._pooled_metrics = [
            (metric, metric.answer) for metric in list_pooled_metrics(job.benchmark)
        ]
        self._plugin_metrics = [metric for metric in case_metrics if metric.from_plugin]
        self._voting_metrics = [
            (metric, metric.answer) for metric in list_voting_metrics(job.benchmark)
        ]
        typed_metrics = self._declared_metrics + self._pooled_metrics
        self._graded_metrics = job.benchmark.graded_metrics
        self._weighted_metrics = list_weighted_metrics(job.benchmark)
        self._metric_types = job.plugin.metric_types

        self._labels = {
            metric.name: self._readers[answer].reference.labels for metric, answer in typed_metrics
        }
        self._validating_metrics = [
            (metric, answer) for metric, answer in typed_metrics if kinds.needs_value_checks(metric)
        ]
        self._grade_fields = [
            answer.field for metric, answer in typed_metrics if metric.takes == "grade"
        ]
        self._probability_answers = {
            answer for metric, answer in typed_metrics if metric.takes == "probability"
        }

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the arguments, so that a worker gets metric types from its own plugins."""
        return Scorer, self._arguments

    def score(
        self, case: Case, record: Record | None, grades: Grades | None = None
    ) -> tuple[Outcome, Any]:
        """Run both scoring steps. Return the outcome and the hook's `Score.keep`."""
        outcome = self.score_declared_metrics(case.data, record, grades)
        if not self.has_hook:
            return outcome, None
        return self.score_with_hook(case, self.get_valid_content(record), outcome)

    def get_answers_to_grade(self, record: Record | None) -> dict[str, str]:
        """Return the valid answer in each field that a grader reads."""
        content = self.get_valid_content(record)
        values = {
            metric.prediction: lookup(content, metric.prediction) for metric in self._graded_metrics
        }
        return {
            field: as_text(value)
            for field, value in values.items()
            if value is not None and not isinstance(value, list | dict)
        }

    def score_declared_metrics(
        self, gold: Data, record: Record | None, grades: Grades | None = None
    ) -> Outcome:
        """Run the first step, which depends only on gold's scored fields, answers and `grades`.

        A graded metric gets its worst value if `grades` has no grade for it.
        """
        if record is None:
            return self._score_missing(gold)
        validated = self._checker.validate(record)
        empty_fields = self._find_empty_fields(validated)
        prediction = {} if validated.invalid_reason else omit_fields(validated.data, empty_fields)
        parsed_answers = self._parse_answers(gold, prediction, untyped=record.untyped)

        errors = dict(validated.errors)
        answered_fields = set()
        for answer, parsed in parsed_answers.items():
            if parsed.error:
                errors[answer.field] = parsed.error
            elif parsed.answer is not None:
                answered_fields.add(answer.field)
        answered_fields |= self._references.keys() - errors.keys() - set(empty_fields)
        is_invalid = validated.invalid_reason or (self._references and not answered_fields)

        reasons, findings = self._describe_errors(record, validated, empty_fields, errors)
        for parsed in parsed_answers.values():
            findings += [_make_warning("predictions.label", message) for message in parsed.warnings]

        status: Status = "invalid" if is_invalid else "scored"
        if grades:
            for parsed in parsed_answers.values():
                parsed.grades = grades
            if any(isinstance(grade, Ungraded) for grade in grades.values()):
                status = "ungraded"

        values, counts, class_pairs, votes = self._compute_metrics(parsed_answers)
        notes: tuple[str, ...] = ()
        if self._with_notes:
            notes = self._build_notes(parsed_answers, values)
            notes += self._build_grade_notes(grades or {})

        has_removals = validated.invalid_reason or validated.errors or empty_fields
        return Outcome(
            status,
            values,
            counts,
            class_pairs,
            votes,
            reasons=tuple(reasons),
            notes=notes,
            repairs=pop_repairs(self._job.context),
            findings=tuple(findings),
            is_unmodified=not (has_removals or validated.is_changed),
            weights=self._get_weights(grades or {}) if self._weighted_metrics else (),
        )

    def score_with_hook(
        self, case: Case, prediction: Data, declared: Outcome
    ) -> tuple[Outcome, Any]:
        """Run the second step, which adds the plugin's metrics to the `declared` outcome."""
        score = self._job.plugin.score_case(case, prediction, self._job.context, declared.values)
        outcome = declared
        if repairs := pop_repairs(self._job.context):
            outcome = replace(outcome, repairs=tuple(sorted({*outcome.repairs, *repairs})))
        if score.excluded:
            outcome = replace(outcome, status="missing", findings=(), excluded=score.excluded)
        elif score.invalid and outcome.status != "missing":
            outcome = self._invalidate(outcome, case, score.invalid)

        values = score.values
        if not outcome.is_answered:
            values = tuple(map(_replace_with_worst, self._plugin_metrics, values, strict=True))
        notes = outcome.notes + score.notes if self._with_notes else ()
        values = outcome.values + values
        findings = outcome.findings + score.findings
        return replace(outcome, values=values, notes=notes, findings=findings), score.keep

    def _invalidate(self, outcome: Outcome, case: Case, reason: str) -> Outcome:
        """Return the worst outcome in all declared metrics, after the hook rejected the answer."""
        reasons = outcome.reasons
        findings = outcome.findings
        if not reasons:
            reasons = (reason,)
            findings = (*findings, _make_invalid_warning(reason))
        worst = replace(self._score_missing(case.data), status="invalid", reasons=reasons)
        return replace(worst, repairs=outcome.repairs, findings=findings)

    def get_valid_content(self, record: Record | None) -> Data:
        """Return the prediction as hooks receive it: without blank or invalid answers."""
        validated = self._revalidate(record)
        if validated.invalid_reason:
            return {}
        content: Data = omit_fields(validated.data, self._find_empty_fields(validated))
        return content

    def get_submitted_answers(self, record: Record | None) -> Data:
        """Return the answers as a report shows them, including invalid ones."""
        validated = self._revalidate(record)
        answers = {}
        for name in self._references:
            # Validation removed the invalid answers, so take those from the original record.
            data = record.data if record and name in validated.errors else validated.data
            value = lookup(data, name)
            if value is not None:
                answers[name] = value
        return answers

    def _revalidate(self, record: Record | None) -> ValidatedPrediction:
        validated = self._checker.validate(record) if record else ValidatedPrediction({})
        pop_repairs(self._job.context)  # discard them: the first step already counted them
        return validated

    def _find_empty_fields(self, validated: ValidatedPrediction) -> list[str]:
        """Return the fields that are absent, `null`, or blank text that is not a gold label."""
        empty_fields = []
        for name, reference in self._references.items():
            value = lookup(validated.data, name)
            is_blank = value is None or (isinstance(value, str) and not value.strip())
            if is_blank and value not in reference.labels and name not in validated.errors:
                empty_fields.append(name)
        return empty_fields

    def _describe_errors(
        self,
        record: Record,
        validated: ValidatedPrediction,
        empty_fields: list[str],
        errors: dict[str, str],
    ) -> tuple[list[str], list[Finding]]:
        """Return the reasons that answers are invalid, and the corresponding warnings."""
        if record.problem:
            return ["the prediction cannot be read"], []  # the join already reported it

        has_stated_reason = (
            validated.invalid_reason and validated.invalid_reason == record.data.get(UNANSWERED)
        )
        if empty_fields and len(empty_fields) == len(self._references) and not has_stated_reason:
            return ["the prediction is blank"], [BLANK_WARNING]

        reasons = [validated.invalid_reason] if validated.invalid_reason else list(errors.values())
        if not has_stated_reason:
            required_fields = [
                name for name in empty_fields if not self._references[name].answer.optional
            ]
            reasons += [f"{name} has no answer" for name in required_fields]
        return reasons, [_make_invalid_warning(reason) for reason in reasons]

    def _parse_answers(self, gold: Data, prediction: Data, *, untyped: bool) -> ParsedAnswers:
        """Parse each answer, and discard those that a metric rejects."""
        if self._grade_fields:
            prediction = _convert_boolean_grades(prediction, self._grade_fields)
        readers = self._readers.items()
        parsed_answers = {
            answer: reader.read(gold, prediction, untyped=untyped) for answer, reader in readers
        }

        for metric, answer in self._validating_metrics:
            parsed = parsed_answers[answer]
            if parsed.answer is None:
                continue
            if error := kinds.find_answer_error(metric, parsed.gold, parsed.answer):
                parsed.answer = None
                parsed.error = f"{answer.field} {error}"
        return parsed_answers

    def _score_missing(self, gold: Data) -> Outcome:
        measures = self._compute_metrics(self._parse_answers(gold, {}, untyped=False))
        return Outcome(
            "missing", *measures, reasons=("there is no prediction",), weights=self._get_weights({})
        )

    def _get_weights(self, grades: Grades) -> tuple[float, ...]:
        """Return the weights. Without a grade it is the highest, so that omission gains nothing."""
        weights = []
        for metric in self._weighted_metrics:
            grade = grades.get(metric.name)
            if isinstance(grade, Grade):
                weights.append(grade.weight)
            elif metric.grading and metric.grading.max_weight:
                weights.append(metric.grading.max_weight)
            else:
                weights.append(1)
        return tuple(weights)

    def _compute_metrics(self, parsed_answers: ParsedAnswers) -> tuple[Any, Any, Any, Any]:
        """Return the `values`, `counts`, `class_pairs` and `votes` of an `Outcome`."""
        values = [
            self._compute_value(metric, answer, parsed_answers)
            for metric, answer in self._declared_metrics
        ]
        counts = [
            self._compute_counts(metric, answer, parsed_answers)
            for metric, answer in self._pooled_metrics
        ]
        class_pairs: list[tuple[Hashable, Hashable] | None] = []
        for answer in self._class_answers:
            pair = self._readers[answer].as_classes(parsed_answers[answer])
            if pair is None:
                class_pairs.append(None)
            else:
                class_pairs.append((make_hashable(pair[0]), make_hashable(pair[1])))
        votes = [
            self._get_vote(metric, answer, parsed_answers[answer])
            for metric, answer in self._voting_metrics
        ]
        return tuple(values), tuple(counts), tuple(class_pairs), tuple(votes)

    def _compute_value(
        self, metric: Metric, answer: Answer, parsed_answers: ParsedAnswers
    ) -> float | None:
        pair = self._get_metric_inputs(metric, answer, parsed_answers)
        if pair is None:
            return None

        gold, predicted = pair
        if predicted is None:
            return _get_unanswered_value(metric)
        if metric.grading:
            grade = parsed_answers[answer].grades.get(metric.name)
            return float(grade.value) if isinstance(grade, Grade) else _get_unanswered_value(metric)
        return self._metric_types.score_case(
            self.metrics[metric.name], gold, predicted, self._labels[metric.name]
        )

    def _compute_counts(
        self, metric: Metric, answer: Answer, parsed_answers: ParsedAnswers
    ) -> Counts | None:
        pair = self._get_metric_inputs(metric, answer, parsed_answers)
        if pair is None:
            return None

        gold, predicted = pair
        if predicted is None and not metric.counts_unanswered:
            return None
        return self._metric_types.compute_counts(
            self.metrics[metric.name], gold, predicted, self._labels[metric.name]
        )

    def _get_vote(self, metric: Metric, answer: Answer, parsed: ParsedAnswer) -> Hashable:
        if parsed.answer is None:
            return None
        grade = parsed.grades.get(metric.name)
        if isinstance(grade, Grade) and grade.vote_key is not None:
            return grade.vote_key
        return kinds.get_vote_key(metric, parsed.answer, self._labels[metric.name])

    def _get_metric_inputs(
        self, metric: Metric, answer: Answer, parsed_answers: ParsedAnswers
    ) -> tuple[Any, Any] | None:
        """Return the gold value and the answer for `metric`, or `None` if it skips the case."""
        parsed = parsed_answers[answer]
        gold = parsed.gold
        predicted = parsed.answer
        if metric.of:
            base = self._job.benchmark.metrics[metric.of]
            if parsed_answers[base.answer].answer is None:
                gold = predicted = None  # a confidence without an answer is unanswered
            else:
                gold = int(self._compute_value(base, base.answer, parsed_answers) == base.best)
        elif metric.takes == "probability":
            gold = kinds.get_binary_outcome(gold, metric)
        if metric.answered_only and predicted is None:
            return None
        if metric.takes == "class":
            return self._readers[answer].as_classes(parsed)
        return gold, predicted

    def _build_grade_notes(self, grades: Grades) -> tuple[str, ...]:
        notes = []
        for name, grade in grades.items():
            if isinstance(grade, Ungraded):
                notes.append(f"{name} is ungraded: {grade}")
            elif grade.value != self._job.benchmark.metrics[name].best:
                notes.append(f"{name}: {grade.reason or figure(grade.value)}")
        return tuple(notes)

    def _build_notes(
        self, parsed_answers: ParsedAnswers, values: tuple[Any, ...]
    ) -> tuple[str, ...]:
        """Return a note for each answer that loses points or differs in a pooled metric."""
        imperfect_answers = {
            answer
            for (metric, answer), value in zip(self._declared_metrics, values, strict=True)
            if metric.better and value != metric.best and not metric.grading
        }
        for _, answer in self._pooled_metrics:
            parsed = parsed_answers[answer]
            accepted_values = [parsed.gold, *get_answer_labels(parsed.gold, "label")]
            if make_hashable(parsed.answer) not in map(make_hashable, accepted_values):
                imperfect_answers.add(answer)
        imperfect_answers -= self._probability_answers
        return tuple(
            _format_note(answer, parsed)
            for answer, parsed in parsed_answers.items()
            if answer in imperfect_answers and parsed.answer is not None
        )


def _format_note(answer: Answer, parsed: ParsedAnswer) -> str:
    if not answer.gold:
        return f"{answer.field} is {show(parsed.answer)}"
    return f"{answer.field}: expected {show(parsed.gold)}, found {show(parsed.answer)}"


def _convert_boolean_grades(prediction: Data, grades: list[str]) -> Data:
    """Return a copy in which the grades `true` and `false` are 1 and 0."""
    copy: Data = copy_without_nulls(prediction)
    for field in grades:
        number = kinds.parse_binary(lookup(copy, field))
        if number is not None:
            assign_field(copy, field, number)
    return copy


def _get_unanswered_value(metric: Metric) -> float | None:
    """Return the value of an unanswered case, or `None` if the metric defines none."""
    if metric.worst is None or metric.needs_every_answer:
        return None
    return float(metric.worst)


def _replace_with_worst(metric: Metric, value: float | None) -> float | None:
    """Return the worst value for an unanswered case, unless the hook's `value` is `None`."""
    if value is None or metric.answered_only:
        return None
    return value if metric.worst is None else float(metric.worst)


def _make_invalid_warning(reason: str) -> Finding:
    return _make_warning("predictions.invalid", f"{reason}; it receives the worst score")


def _make_warning(check: str, message: str) -> Finding:
    return Finding(check=check, severity="warning", message=message)


BLANK_WARNING = _make_warning("predictions.blank", "the prediction is blank, and counts as wrong")
