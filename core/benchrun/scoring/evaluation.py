"""The result of scoring one file of predictions, before it is aggregated."""

from dataclasses import dataclass
from functools import cached_property

from benchrun.benchmarks.job import Job
from benchrun.datatypes.findings import DataError, Finding, filter_failures
from benchrun.datatypes.records import Record, Source
from benchrun.datatypes.restricted import find_restriction
from benchrun.datatypes.values import show
from benchrun.parallel.mapping import Workers
from benchrun.scoring.answer_column import Answers
from benchrun.scoring.extraction import Replies
from benchrun.scoring.grades import UNGRADED_CHECK, GradeTable
from benchrun.scoring.join import Join
from benchrun.scoring.join_rules import JoinRules
from benchrun.scoring.result_table import ResultTable
from benchrun.scoring.scorer import Scorer
from benchrun.validation.gold import Gold

MAX_UNGRADED_SHARE = 0.05


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The inputs and the results of the steps from loading predictions to scoring them.

    Attributes:
        source: The predictions.
        table: Each case's outcome in each repeat.
        findings: The findings about the predictions.
        gold_findings: The findings about gold, including those of the invariants if they ran.
    """

    job: Job
    gold: Gold
    source: Source
    rules: JoinRules
    join: Join
    answers: Answers
    replies: Replies
    grades: GradeTable
    scorer: Scorer
    workers: Workers
    table: ResultTable
    findings: list[Finding]
    gold_findings: list[Finding]

    @cached_property
    def is_restricted(self) -> bool:
        """Whether a report must omit the inputs, and the replies, which may quote them."""
        return find_restriction(self.gold.findings) is not None

    def get_prediction(self, case_row: int, repeat_index: int) -> Record | None:
        return self.answers.get_record(self.join.rows[case_row, repeat_index])


def raise_for_errors(
    evaluation: Evaluation, strict_validation: bool = False, explained_row: int | None = None
) -> None:
    """Raise `DataError` if no report can be made.

    Without `strict_validation`, a finding in gold is only a warning, so that published data can
    still be scored, unless its invariant has `blocks_scoring`.
    """
    gold = evaluation.gold
    cohort = evaluation.table.cohort
    if strict_validation:
        errors = filter_failures(evaluation.gold_findings, strict=True)
        if errors:
            raise DataError(f"the gold in {gold.source.name} fails strict validation", errors)

    job = evaluation.job
    invariants = job.plugin.get_invariants(job.context)
    blocking_checks = {rule.name for rule in invariants if rule.blocks_scoring}
    violations = [item for item in evaluation.gold_findings if item.check in blocking_checks]
    if errors := filter_failures(violations):
        raise DataError(f"the gold in {gold.source.name} cannot be used", errors)
    if errors := filter_failures(evaluation.findings):
        raise DataError(f"the benchmark gives no score for {evaluation.source.name}", errors)

    notes = [finding for finding in evaluation.findings if finding.check == "cohort.excluded"]
    if not len(cohort):
        raise DataError("every case is excluded, so there is nothing to report", notes)
    if explained_row is not None and explained_row not in cohort:
        case_id = show(gold.ids[explained_row])
        raise DataError(f"the case {case_id} is excluded, so there is nothing to report", notes)


def raise_for_ungraded(evaluation: Evaluation) -> None:
    """Raise `DataError` if the share of ungraded predictions exceeds `MAX_UNGRADED_SHARE`."""
    counts = evaluation.table.outcome_counts
    total_count = sum(count for _, count in counts)
    ungraded_count = sum(count for outcome, count in counts if outcome.status == "ungraded")
    if ungraded_count > MAX_UNGRADED_SHARE * total_count:
        message = (
            f"{ungraded_count:,} of {total_count:,} predictions are ungraded, over the limit of "
            f"{MAX_UNGRADED_SHARE:.0%}, so there is no score; the other grades are cached, so run "
            "the command again to retry only these"
        )
        causes = [finding for finding in evaluation.findings if finding.check == UNGRADED_CHECK]
        raise DataError(message, causes)
