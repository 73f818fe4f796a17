"""The steps from gold and predictions to a report, in order. Start reading here.

Each step is a function that returns a frozen value. docs/architecture.md follows one prediction
through them.
"""

from msgspec import Struct

from benchrun.benchmarks.gold import load_valid_gold
from benchrun.benchmarks.job import Job
from benchrun.datatypes.findings import filter_failures
from benchrun.datatypes.records import Source
from benchrun.grading.session import GradingSession
from benchrun.parallel.mapping import Workers
from benchrun.results.report import Report
from benchrun.scoring.aggregation import aggregate_scores
from benchrun.scoring.evaluation import Evaluation, raise_for_errors, raise_for_ungraded
from benchrun.scoring.extraction import extract_answers
from benchrun.scoring.findings import collect_findings
from benchrun.scoring.grades import GradeTable, grade_answers, report_ungraded_answers
from benchrun.scoring.join import join_predictions
from benchrun.scoring.join_rules import JoinRules
from benchrun.scoring.notation_check import check_math_notation
from benchrun.scoring.predictions import load_predictions
from benchrun.scoring.provenance.check import check_provenance
from benchrun.scoring.repeat_order import shuffle_unlabelled_repeats
from benchrun.scoring.report.bounds import add_ungraded_bounds
from benchrun.scoring.report.builder import CaseDetail, build_report, find_row_to_explain
from benchrun.scoring.sampling import choose_sample
from benchrun.scoring.scorer import create_checker, create_scorer
from benchrun.scoring.scores import score_answers
from benchrun.scoring.spool import open_spool
from benchrun.scoring.substitution import find_inflated_metrics
from benchrun.validation.gold import Gold


class PipelineOptions(Struct, frozen=True, kw_only=True):
    """The arguments of `benchrun.score` that affect the pipeline."""

    rules: JoinRules
    workers: Workers
    sample_size: int | None
    seed: int
    strict_validation: bool
    explain_id: str | None
    case_detail: CaseDetail


def run_pipeline(
    job: Job, gold_source: Source, prediction_source: Source, options: PipelineOptions
) -> tuple[Report, Evaluation]:
    """Return the report and the evaluation behind it. Raise `DataError` if there is no score."""
    gold = load_valid_gold(job, gold_source, prediction_source)
    job = choose_sample(job, gold, options.sample_size, options.seed)
    explained_row = find_row_to_explain(gold, options.explain_id)
    with GradingSession(job, gold, options.workers) as session:
        evaluation = evaluate_predictions(
            job,
            gold,
            prediction_source,
            options.rules,
            options.workers,
            session=session,
            run_invariants=True,
            with_notes=options.case_detail != "none" or explained_row is not None,
        )
    evaluation.findings.extend(check_math_notation(evaluation))
    raise_for_errors(evaluation, options.strict_validation, explained_row)
    raise_for_ungraded(evaluation)
    aggregates = aggregate_scores(job, evaluation.table, find_inflated_metrics(evaluation))
    aggregates = add_ungraded_bounds(evaluation, aggregates)
    report = build_report(evaluation, aggregates, options.case_detail, explained_row)
    return report, evaluation


def evaluate_predictions(
    job: Job,
    gold: Gold,
    source: Source,
    rules: JoinRules,
    workers: Workers,
    *,
    session: GradingSession | None = None,
    run_invariants: bool,
    with_notes: bool,
) -> Evaluation:
    """Load, join, extract, grade and score predictions. Raise `DataError` if they are unusable.

    `with_notes` keeps the per-case details of a report: notes, replies and full predictions.
    Without a `session`, nothing is graded, and a graded metric has its worst value.
    """
    checker = create_checker(job, gold, rules.repeat_field)
    with open_spool() as spool:
        predictions = load_predictions(job, gold, source, rules, checker, spool)
        join = join_predictions(job, gold, predictions, rules)
        input_findings = check_provenance(job, gold, predictions, join, rules)
        answers, replies = extract_answers(job, gold, predictions, join, checker, with_notes)

    join = shuffle_unlabelled_repeats(job, gold, join, answers)
    field_findings = list(checker.check_fields(answers.count_distinct(), source))
    scorer = create_scorer(job, gold, checker, with_notes)
    findings = [*predictions.findings, *join.findings, *input_findings, *field_findings]
    grades = GradeTable()
    if session and session.graders and not filter_failures(findings):  # an error means no score
        grades = grade_answers(gold, join, answers, scorer, session)
    table, gold_findings = score_answers(
        job, gold, join, answers, grades, scorer, workers, run_invariants
    )

    findings += report_ungraded_answers(gold, grades)
    findings += collect_findings(gold, predictions, join, answers, replies, table)
    if not (with_notes or replies.alternatives or grades.cells):
        answers = answers.drop_rows()  # no later step reads the full predictions
    return Evaluation(
        job=job,
        gold=gold,
        source=source,
        rules=rules,
        join=join,
        answers=answers,
        replies=replies,
        grades=grades,
        scorer=scorer,
        workers=workers,
        table=table,
        findings=findings,
        gold_findings=gold.findings + gold_findings,
    )
