"""Estimates the cost of the grading step, for `--dry-run`."""

from benchrun.benchmarks.job import Job
from benchrun.datatypes.records import Source
from benchrun.grading.session import GradingSession
from benchrun.parallel.mapping import SERIAL
from benchrun.results.dry_run import DryRun
from benchrun.scoring.evaluation import raise_for_errors
from benchrun.scoring.grades import collect_answers_to_grade
from benchrun.scoring.join_rules import JoinRules
from benchrun.scoring.pipeline import evaluate_predictions
from benchrun.validation.gold import Gold


def estimate_grading(
    job: Job, gold: Gold, source: Source, rules: JoinRules, *, includes_missing: bool = False
) -> DryRun:
    """Return what the graders would be sent for the predictions in `source`, less cached requests.

    With `includes_missing`, a case without an answer counts as having a short one.
    """
    with GradingSession(job, gold) as session:
        evaluation = evaluate_predictions(
            job, gold, source, rules, SERIAL, run_invariants=False, with_notes=True
        )
        raise_for_errors(evaluation)
        items = collect_answers_to_grade(
            gold, evaluation.join, evaluation.answers, evaluation.scorer
        )
        estimates = session.estimate_costs(list(items.values()), includes_missing=includes_missing)
    case_count = len(evaluation.table.cohort)
    return DryRun(model="", cases=case_count, requests=0, first={}, graders=estimates)
