"""The step that builds the report."""

from collections import Counter
from dataclasses import replace
from typing import Literal

import numpy as np
from msgspec import UNSET

from benchrun.benchmarks.outputs import describe_input
from benchrun.benchmarks.prediction_fields import reads_answer_from_gold
from benchrun.benchmarks.rule_hashes import hash_scoring_rules
from benchrun.datatypes.columns import MISSING_INDEX
from benchrun.datatypes.findings import (
    UsageError,
    downgrade_errors,
    sort_findings,
)
from benchrun.datatypes.records import make_source_finding
from benchrun.datatypes.results import Counts
from benchrun.datatypes.values import hash_content, show
from benchrun.results.limits import iter_count_limits, iter_gold_limits
from benchrun.results.report import Report, Settings
from benchrun.scoring.aggregation import Aggregates
from benchrun.scoring.evaluation import Evaluation
from benchrun.scoring.report.case_details import (
    add_case_details,
    build_case_results,
    explain_case,
)
from benchrun.scoring.report.confusion import build_confusion_views
from benchrun.scoring.report.coverage import check_coverage, find_skipped_cells
from benchrun.scoring.report.exclusions import has_model_dependent_exclusions
from benchrun.scoring.report.limits import iter_metric_limits
from benchrun.scoring.report.release import find_release
from benchrun.scoring.report.reply_summary import summarize_replies
from benchrun.validation.case_ids import CaseIdIndex
from benchrun.validation.gold import Gold
from benchrun.version import __version__

CaseDetail = Literal["none", "results", "full"]
"""The detail for each case: none, its result, or also its question, hash and drawing."""


def build_report(
    evaluation: Evaluation,
    aggregates: Aggregates,
    case_detail: CaseDetail,
    explained_row: int | None = None,
) -> Report:
    """Return the report. `explained_row` is the row in gold of the case for `--explain`."""
    job = evaluation.job
    gold = evaluation.gold
    table = evaluation.table
    benchmark = job.benchmark
    context = job.context
    rules = evaluation.rules

    findings = (
        downgrade_errors(evaluation.gold_findings)
        + evaluation.findings
        + job.plugin.manager.findings
    )
    inputs = {"gold": describe_input(gold.source), "predictions": describe_input(evaluation.source)}
    is_same_file = inputs["gold"].sha256 == inputs["predictions"].sha256
    if is_same_file and reads_answer_from_gold(benchmark, rules.fields):
        message = "the predictions file is the same as gold, so the score measures no model"
        findings.append(make_source_finding(evaluation.source, "file", "warning", message))
    release, lock_warnings = find_release(job, gold)
    findings += lock_warnings
    skipped_cells = find_skipped_cells(job, gold, evaluation.scorer, table, aggregates.metrics)
    findings += check_coverage(job, skipped_cells)

    counts = _count_outcomes(evaluation)
    is_cohort_biased = len(table.codes) < len(gold) or has_model_dependent_exclusions(evaluation)
    is_sample = context.sample is not None
    limits = [
        *iter_count_limits(counts, is_cohort_biased=is_cohort_biased, is_sample=is_sample),
        *iter_gold_limits(release, findings),
        *iter_metric_limits(table, skipped_cells),
    ]

    details = {}
    if job.plugin.implements("benchrun_details"):
        details = job.plugin.build_details(table.get_results(table.cohort), context)

    report = Report(
        format="benchrun.report/1",
        benchrun_version=__version__,
        benchmark=job.info,
        extensions=job.plugin.manager.extension_labels,
        example=False,
        notice=benchmark.notice,
        inputs=inputs,
        options=dict(context.options),
        condition=context.condition,
        settings=_build_settings(evaluation),
        meta={},
        counts=counts,
        answers={answer.field: answer.gold for answer in benchmark.answers},
        primary=benchmark.primary,
        metrics=aggregates.metrics,
        slices=aggregates.slices,
        cases=[],
        findings=sort_findings(findings),
        details=details,
        views=build_confusion_views(gold.references, table),
        drawings={},
        influence=aggregates.influence,
        explanation=None if explained_row is None else explain_case(evaluation, explained_row),
        replies=summarize_replies(evaluation, aggregates.metrics[benchmark.primary].value),
        release=release or UNSET,
        limits=limits,
        graders=evaluation.grades.graders or UNSET,
    )

    if case_detail == "full":
        return add_case_details(report, evaluation)
    if case_detail == "results":
        return replace(report, cases=list(build_case_results(evaluation, table.cohort)))
    return report


def find_row_to_explain(gold: Gold, case_id: str | None) -> int | None:
    """Return the row of the case that `--explain` names. Raise `UsageError` if there is none."""
    if case_id is None:
        return None
    case_ids = CaseIdIndex(gold.row_by_id, exact=False)
    (row,) = case_ids.find_rows([case_id])
    if row == MISSING_INDEX:
        nearest = show(case_ids.find_nearest(case_id, []))
        raise UsageError(
            f"{gold.source.name} has no case {show(case_id)}; the nearest is {nearest}"
        )
    return row


def _build_settings(evaluation: Evaluation) -> Settings:
    """Return the settings that affect the scores."""
    job = evaluation.job
    benchmark = job.benchmark
    rule_hashes = hash_scoring_rules(job.plugin, evaluation.scorer.metrics)
    changed_options = [
        name
        for name, option in benchmark.options.items()
        if job.context.options[name] != option.default
    ]
    return Settings(
        clustered_by="group" if benchmark.pair_is_optional else benchmark.independent_unit,
        exact=job.context.exact,
        private=False,
        duplicates=evaluation.rules.duplicates,
        repeat_field=evaluation.join.repeat_field,
        rules=rule_hashes | _hash_graders(evaluation),
        tokenizers=_get_tokenizers(evaluation) or UNSET,
        fields=dict(evaluation.rules.fields) or UNSET,
        changed_options=changed_options,
    )


def _get_tokenizers(evaluation: Evaluation) -> dict[str, str]:
    """Return the tokenizer or normalizer of each metric that has one."""
    tokenizers: dict[str, str] = {}
    for name, metric in evaluation.scorer.metrics.items():
        for key in ("tokenize", "normalizer"):
            if key in metric.parameters:
                tokenizers[name] = str(metric.parameters[key])
    return tokenizers


def _hash_graders(evaluation: Evaluation) -> dict[str, str]:
    """Return the rule hash of each grader, so that `compare` rejects runs with other settings."""
    return {
        f"the grader of {name}": hash_content([grader.version, grader.settings])[:12]
        for name, grader in evaluation.grades.graders.items()
    }


def _count_outcomes(evaluation: Evaluation) -> Counts:
    table = evaluation.table
    status_counts: Counter[str] = Counter()
    for outcome, count in table.outcome_counts:
        status_counts[outcome.status] += count
    repair_counts = table.broadcast([len(outcome.repairs) for outcome in table.outcomes], int)
    return Counts(
        cases=len(table.cohort),
        groups=int(np.count_nonzero(np.bincount(table.groups.codes[table.cohort]))),
        repeats=len(table.repeats),
        scored=status_counts["scored"],
        missing=status_counts["missing"],
        invalid=status_counts["invalid"],
        ungraded=status_counts["ungraded"],
        excluded=len(evaluation.gold) - len(table.cohort),
        unknown=evaluation.join.unknown_count,
        unreadable=evaluation.join.unreadable_count,
        repaired=int(repair_counts.sum()),
    )
