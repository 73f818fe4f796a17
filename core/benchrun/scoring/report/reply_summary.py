"""Summarizes raw replies: how many have no answer, and how `match` affects the score."""

from msgspec import UNSET, UnsetType

from benchrun.datatypes.graders import Grade
from benchrun.datatypes.values import Data
from benchrun.results.report import ReplySummary
from benchrun.scoring.aggregation import Aggregator
from benchrun.scoring.evaluation import Evaluation
from benchrun.scoring.scores import score_answers

_MAX_EXAMPLE_LENGTH = 600


def summarize_replies(evaluation: Evaluation, score: float | None) -> ReplySummary | UnsetType:
    """Return the summary, or `UNSET` if there are no replies. `score` is the primary metric."""
    replies = evaluation.replies
    join = evaluation.join
    cohort = evaluation.table.cohort
    reply_count = len(join.filter_rows(replies.rows, cohort))
    if not reply_count:
        return UNSET

    unanswered_rows = replies.unanswered | replies.failed | _find_graded_unanswered(evaluation)
    unanswered_count = len(join.filter_rows(unanswered_rows, cohort))

    differing_rows = join.filter_rows(replies.alternatives, cohort)
    first_score = last_score = None
    if differing_rows:
        first_answers = {row: replies.alternatives[row][0] for row in differing_rows}
        first_score = _rescore_primary(evaluation, first_answers)
        last_answers = {row: replies.alternatives[row][1] for row in differing_rows}
        last_score = _rescore_primary(evaluation, last_answers)

    inferred_rows = join.filter_rows(replies.without_inferred, cohort)
    strict_score = None
    if inferred_rows:
        replacements = {row: replies.without_inferred[row] for row in inferred_rows}
        strict_score = _rescore_primary(evaluation, replacements)

    example = None
    is_all_unanswered = unanswered_count == reply_count
    if (
        is_all_unanswered
        and replies.unanswered_example is not None
        and not evaluation.is_restricted
    ):
        example = _truncate_example(replies.unanswered_example)

    return ReplySummary(
        count=reply_count,
        unanswered=unanswered_count,
        differing=len(differing_rows),
        first=first_score,
        last=last_score,
        example=example,
        inferred=len(inferred_rows),
        without_inferred=None if strict_score == score else strict_score,
    )


def _truncate_example(reply: str) -> str:
    """Cut the middle of a long `reply`. The answer is usually at its end."""
    if len(reply) <= _MAX_EXAMPLE_LENGTH:
        return reply
    half_length = _MAX_EXAMPLE_LENGTH // 2
    return f"{reply[:half_length]} [...] {reply[-half_length:]}"


def _find_graded_unanswered(evaluation: Evaluation) -> set[int]:
    """Return the prediction rows of the replies in which a grader found no answer."""
    rows: set[int] = set()
    for cell, grades in evaluation.grades.cells.items():
        if any(isinstance(grade, Grade) and not grade.has_answer for grade in grades.values()):
            rows.add(int(evaluation.join.rows[cell]))
    return rows.intersection(evaluation.replies.rows) if rows else rows


def _rescore_primary(evaluation: Evaluation, replacements: dict[int, Data]) -> float | None:
    """Return the primary metric with `replacements` in place of the predictions in their rows."""
    job = evaluation.job
    if job.benchmark.graded_metrics:  # other answers would need more grades, at a cost
        return None
    answers = evaluation.answers.replace_rows(replacements)
    gold = evaluation.gold
    join = evaluation.join
    scorer = evaluation.scorer
    table, _ = score_answers(
        job,
        gold,
        join,
        answers,
        evaluation.grades,
        scorer,
        evaluation.workers,
        run_invariants=False,
    )
    metrics, _ = Aggregator(job, table).estimate_metrics()
    return metrics[job.benchmark.primary].value
