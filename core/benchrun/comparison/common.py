"""Implements `--common`: restricts runs on different gold versions to the unchanged cases."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np
from msgspec import UNSET

from benchrun.datatypes.findings import DataError, Finding
from benchrun.datatypes.results import CaseResult, MetricResult
from benchrun.datatypes.values import counted, hash_content, listing
from benchrun.human_labels.correction import build_correction
from benchrun.results.limits import ScoreLimit, iter_count_limits, make_coverage_limit
from benchrun.results.migrations import get_limits
from benchrun.results.report import Report, is_case_mean, list_repeat_results
from benchrun.scoring.report.case_hashes import erase_types
from benchrun.stats.estimates import estimate_mean, rank_names

CHECK_NAME = "compare.common"
NO_CASES_REASON = "a report lacks its cases; score again without --no-scenario-details"


def restrict_to_common_cases(runs: dict[str, Report]) -> tuple[dict[str, Report], list[Finding]]:
    """Return the runs restricted to their shared, unchanged cases, and findings for the rest."""
    runs_without_cases = [name for name, report in runs.items() if not report.cases]
    if runs_without_cases:
        errors = [
            Finding(check=CHECK_NAME, message=NO_CASES_REASON, path=name)
            for name in runs_without_cases
        ]
        raise DataError("--common needs each run's cases", errors)

    has_hashes = all(report.case_hashes for report in runs.values())
    cases_by_run = {name: _index_by_content(report, has_hashes) for name, report in runs.items()}
    first, *others = cases_by_run.values()
    shared_keys = [key for key in first if all(key in other for other in others)]
    if not shared_keys:
        raise DataError("these runs have no unchanged case in common")

    findings = list(_report_excluded_cases(cases_by_run, set(shared_keys)))
    if len({report.inputs["gold"].sha256 for report in runs.values()}) > 1 and not has_hashes:
        message = (
            "a report has no case hashes, so cases are matched by id and gold answer "
            "and a changed question is not detected; score it again"
        )
        findings.append(Finding(check=CHECK_NAME, severity="warning", message=message))

    restricted_runs = {}
    for name, report in runs.items():
        # Row numbers shift between versions, so every run uses the first run's ids.
        cases = [
            replace(cases_by_run[name][key], id=first[key].id, group=first[key].group)
            for key in shared_keys
        ]
        restricted_runs[name] = _restrict_report(report, cases)

    report = next(iter(runs.values()))
    omitted_metrics = [name for name in report.metrics if not is_case_mean(report, name)]
    if omitted_metrics:
        message = (
            f"--common recomputes only per-case means; omitted metrics: {listing(omitted_metrics)}"
        )
        findings.append(Finding(check=CHECK_NAME, severity="note", message=message))
    return restricted_runs, findings


def _index_by_content(report: Report, has_hashes: bool) -> dict[Hashable, CaseResult]:
    """Index the cases by content hash and occurrence number, which are equal across runs."""
    if has_hashes and report.case_hashes:
        hashes = report.case_hashes
    else:
        hashes = [
            hash_content([case.id, case.group, case.pair, erase_types(case.expected)])
            for case in report.cases
        ]
    occurrences: Counter[Hashable] = Counter()
    cases_by_key: dict[Hashable, CaseResult] = {}
    for content_hash, case in zip(hashes, report.cases, strict=True):
        occurrences[content_hash] += 1
        cases_by_key[content_hash, occurrences[content_hash]] = case
    return cases_by_key


def _report_excluded_cases(
    cases_by_run: dict[str, dict[Hashable, CaseResult]], shared_keys: set[Hashable]
) -> Iterator[Finding]:
    for name, cases in cases_by_run.items():
        if ids := [case.id for key, case in cases.items() if key not in shared_keys]:
            message = (
                f"excluded {len(ids):,} of {counted(len(cases), 'case')}, "
                f"missing or changed in another run: {listing(ids)}"
            )
            yield Finding(check=CHECK_NAME, severity="note", message=message, path=name)


def _restrict_report(report: Report, cases: list[CaseResult]) -> Report:
    """Return `report` restricted to `cases`, with its counts and per-case means recomputed."""
    groups = rank_names([case.group for case in cases])
    statuses = Counter(repeat.status for case in cases for repeat in case.repeats)
    statuses.update(case.status for case in cases if not case.repeats)
    counts = replace(
        report.counts,
        cases=len(cases),
        groups=int(groups.max()) + 1,
        scored=statuses["scored"],
        missing=statuses["missing"],
        invalid=statuses["invalid"],
        ungraded=statuses["ungraded"],
        excluded=report.counts.excluded + report.counts.cases - len(cases),
    )

    metrics: dict[str, MetricResult] = {}
    for name, metric in report.metrics.items():
        if not is_case_mean(report, name):
            continue
        values = np.array([case.metrics.get(name) for case in cases], dtype=float)
        restricted = metric
        if metric.value is not None:  # `None` after a missing answer on an unbounded metric
            estimate = estimate_mean(groups, values, metric.range)
            restricted = replace(metric, **vars(estimate))
        metrics[name] = _restrict_annotations(restricted, name, report, cases)

    limits = [*iter_count_limits(counts), *_restrict_limits(report, cases, metrics)]
    return replace(
        report, cases=cases, counts=counts, metrics=metrics, slices={}, influence={}, limits=limits
    )


def _restrict_annotations(
    metric: MetricResult, name: str, report: Report, cases: list[CaseResult]
) -> MetricResult:
    """Return `metric` with its `bounds`, `corrected` and `lower_bound` updated for `cases`."""
    if metric.bounds:  # the share of ungraded answers differs among these cases
        metric = replace(metric, bounds=UNSET)

    if metric.corrected:
        correction = build_correction(replace(report, cases=cases), name)
        metric = replace(metric, corrected=correction or UNSET)

    bound = metric.lower_bound
    if bound:
        undecided_count = sum(
            case.metrics.get(name) != case.metrics.get(bound.metric) for case in cases
        )
        metric = replace(metric, lower_bound=replace(bound, cases=undecided_count))
    return metric


def _restrict_limits(
    report: Report, cases: list[CaseResult], metrics: dict[str, MetricResult]
) -> Iterator[ScoreLimit]:
    """Yield the limits that do not follow from the counts, for `cases` and `metrics` only."""
    for limit in get_limits(report):
        if limit.kind == "changed_gold":
            yield limit
        elif limit.kind == "answered_only" and limit.metrics[0] in metrics:
            name = limit.metrics[0]
            skipped_ids: list[str] = []
            for case in cases:
                for result in list_repeat_results(case):
                    if result.metrics.get(name) is None:
                        skipped_ids.append(case.id)
            if skipped_ids:
                yield make_coverage_limit(name, len(skipped_ids), set(skipped_ids))
