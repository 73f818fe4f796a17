"""Collects the findings about predictions that are known only after scoring."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchrun.datatypes.columns import MISSING_INDEX, find_rows
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.records import Source, make_source_finding
from benchrun.datatypes.values import counted, listing, lookup, show
from benchrun.scoring.answer_column import Answers
from benchrun.scoring.extraction import Replies
from benchrun.scoring.join import Join
from benchrun.scoring.log_agreement import check_log_agreement
from benchrun.scoring.predictions import Predictions
from benchrun.scoring.result_table import ResultTable
from benchrun.scoring.scorer import BLANK_WARNING
from benchrun.validation.gold import Gold
from benchrun.validation.plausibility import describe_label_mismatch


def collect_findings(
    gold: Gold,
    predictions: Predictions,
    join: Join,
    answers: Answers,
    replies: Replies,
    table: ResultTable,
) -> list[Finding]:
    return [
        *_report_unanswered_replies(predictions.source, join, replies, table),
        *_report_mismatched_labels(predictions.source, gold, join, answers),
        *_locate_outcome_findings(gold, predictions, join, replies, table),
        *_report_exclusions(gold, join, table),
        *check_log_agreement(predictions, gold, join, table),
    ]


def _report_unanswered_replies(
    source: Source, join: Join, replies: Replies, table: ResultTable
) -> Iterator[Finding]:
    unanswered_rows = join.filter_rows(replies.unanswered, table.cohort)
    if not unanswered_rows:
        return

    is_unanswered = np.isin(join.rows, unanswered_rows).any(axis=1)
    case_ids = listing((show(table.ids[row]) for row in find_rows(is_unanswered)), 5)
    reply_count = len(join.filter_rows(replies.rows, table.cohort))
    message = (
        f"no answer was found in {len(unanswered_rows):,} of {reply_count:,} replies, "
        f"counted as wrong: {case_ids}"
    )
    yield make_source_finding(source, "replies", "warning", message)


def _report_mismatched_labels(
    source: Source, gold: Gold, join: Join, answers: Answers
) -> Iterator[Finding]:
    """Warn about each label field in which no answer equals any gold value."""
    for reference in gold.references:
        field = reference.answer.field
        gold_field = reference.answer.gold
        if reference.answer.kind != "label" or not gold_field:
            continue
        pairs = _iter_label_pairs(gold, join, answers, gold_field, field)
        distinct_answers = (lookup(record.data, field) for record in answers.records)
        if message := describe_label_mismatch(reference, distinct_answers, pairs):
            yield make_source_finding(source, "mismatch", "warning", message)


def _iter_label_pairs(
    gold: Gold, join: Join, answers: Answers, gold_field: str, field: str
) -> Iterator[tuple[object, object]]:
    """Yield gold's value and the answer of each case that has a prediction in the first repeat."""
    answer_codes = answers.get_codes(join.rows)[:, 0]
    for gold_code, answer_code in zip(gold.answers.codes, answer_codes, strict=False):
        if answer_code != MISSING_INDEX:
            expected = lookup(gold.answers.distinct[gold_code], gold_field)
            yield expected, lookup(answers.records[answer_code].data, field)


def _locate_outcome_findings(
    gold: Gold, predictions: Predictions, join: Join, replies: Replies, table: ResultTable
) -> Iterator[Finding]:
    """Yield each outcome's findings once for each prediction that has that outcome."""
    submitted = [
        (outcome, count) for outcome, count in table.outcome_counts if outcome.status != "missing"
    ]
    is_template = bool(submitted) and all(
        BLANK_WARNING in outcome.findings for outcome, _ in submitted
    )
    if is_template:
        blank_count = counted(sum(count for _, count in submitted), "prediction")
        message = (
            f"this is a blank template: none of its {blank_count} has an answer, so it receives "
            "the worst score"
        )
        yield replace(BLANK_WARNING, message=message, path=predictions.source.name)

    has_findings = table.broadcast([bool(outcome.findings) for outcome in table.outcomes])
    for case_row, column in np.argwhere(has_findings).tolist():
        case_id = table.ids[case_row]
        row = int(join.rows[case_row, column])
        for finding in table.outcomes[table.codes[case_row, column]].findings:
            finding = replace(finding, check=finding.check or "score")
            if row == MISSING_INDEX or finding.check.startswith("gold."):
                yield gold.locate(finding, case_id)
            elif row in replies.unanswered:
                continue  # `_report_unanswered_replies` gives one finding for all of these
            elif not (is_template and finding == BLANK_WARNING):
                yield predictions.locations.locate(row, finding, case_id)


def _report_exclusions(gold: Gold, join: Join, table: ResultTable) -> Iterator[Finding]:
    is_excluded = table.broadcast([bool(outcome.excluded) for outcome in table.outcomes])
    for row in find_rows(is_excluded.any(axis=1) & ~join.unsampled):
        reason = table.outcomes[table.codes[row, is_excluded[row].argmax()]].excluded
        finding = Finding(check="cohort.excluded", severity="note", message=str(reason))
        yield gold.locate(finding, table.ids[row])
