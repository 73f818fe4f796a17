"""Redact the cases and scores of a report that could reveal a private answer."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from msgspec import UNSET

from benchrun.datatypes.columns import Codes
from benchrun.datatypes.findings import DataError
from benchrun.datatypes.results import Estimate, MetricResult, SliceResult
from benchrun.datatypes.values import is_within
from benchrun.results.redaction.file_hashes import truncate_gold_hashes
from benchrun.results.redaction.findings import summarize_findings
from benchrun.results.redaction.slices import select_safe_values
from benchrun.results.report import Report
from benchrun.validation.grouping import Slice

MIN_CASES = 5
"""The minimum number of cases behind any score that is shown."""


def require_min_cases(case_count: int) -> None:
    """Raise `DataError` if a score over `case_count` private cases would reveal their answers."""
    if case_count < MIN_CASES:
        raise DataError(
            f"a score of fewer than {MIN_CASES} cases would reveal their private answers; "
            "use more cases, or pass --show-private"
        )


def reveals_private_gold(report: Report) -> bool:
    """Return whether `report` is an unredacted report of private gold."""
    is_private = report.settings.show_private or (report.release and report.release.private)
    return bool(is_private) and not report.settings.private


def redact_saved_report(report: Report) -> Report:
    """Redact a report that was saved with private answers, and return any other unchanged."""
    if not reveals_private_gold(report):
        return report
    if not report.cases:  # without cases, the overlap between slices is unknown
        report = replace(report, slices={})
    members = {}
    for name in report.slices:
        code_by_values: dict[tuple[str, ...], int] = {}
        codes = [
            code_by_values.setdefault(tuple(case.slices.get(name, ())), len(code_by_values))
            for case in report.cases
        ]
        members[name] = Slice(np.array(codes), list(map(list, code_by_values)))
    return redact_report(report, members, np.arange(len(report.cases)))


def redact_report(report: Report, members: Mapping[str, Slice], cohort: Codes) -> Report:
    """Return `report` without the details and scores from which answers could be derived.

    `members` gives the cases of each slice, and `cohort` the cases that were scored.
    """
    case_count = report.counts.cases
    require_min_cases(case_count)
    slices = {}
    for name, values in report.slices.items():
        # The values of a slice by a scored field are answers.
        if not any(is_within(name, field) for field in report.answers.values() if field):
            slices[name] = _redact_slice(values, case_count)
    sizes = {(name, value): result.n for name in slices for value, result in slices[name].items()}
    safe_values = select_safe_values(sizes, members, cohort, MIN_CASES)
    for name, value in sizes.keys() - safe_values:
        del slices[name][value]
    replies = report.replies
    if replies:
        # These scores differ from the report's in a few cases, whose answers they would reveal.
        replies = replace(replies, first=None, last=None, example=None, without_inferred=None)
    graders = report.graders
    if graders:
        graders = {name: replace(grader, summary={}) for name, grader in graders.items()}
    return replace(
        report,
        inputs=truncate_gold_hashes(report.inputs, case_count + report.counts.excluded),
        replies=replies,
        settings=replace(report.settings, private=True, show_private=UNSET, probes=UNSET),
        metrics=redact_metrics(report.metrics, case_count),
        slices={name: values for name, values in slices.items() if values},
        findings=summarize_findings(report.findings),
        cases=[],
        case_hashes=UNSET,
        drawings={},
        explanation=None,
        details={},
        graders=graders,
        views=[],
        influence={},
    )


def redact_metrics(metrics: Mapping[str, MetricResult], case_count: int) -> dict[str, MetricResult]:
    """Withhold the metrics that apply to few cases, and the corrections from few labels."""
    redacted = redact_estimates(metrics, case_count)
    for name, metric in redacted.items():
        if metric.corrected and (metric.value is None or metric.corrected.label_count < MIN_CASES):
            redacted[name] = replace(metric, corrected=UNSET)
    return redacted


def redact_estimates[EstimateType: Estimate](
    estimates: Mapping[str, EstimateType], case_count: int
) -> dict[str, EstimateType]:
    """Withhold each metric that applies to only a few of the `case_count` cases."""
    reason = f"private, since it rests on fewer than {MIN_CASES}"
    redacted = dict(estimates)
    for name, estimate in estimates.items():
        if 0 < estimate.n < min(MIN_CASES, case_count / 2):
            redacted[name] = replace(
                estimate, value=None, stderr=None, ci95=None, n=0, groups=0, reason=reason
            )
    return redacted


def _redact_slice(values: Mapping[str, SliceResult], case_count: int) -> dict[str, SliceResult]:
    """Drop a slice's small values, and then more, until subtracting from the total reveals none."""
    kept = {}
    for name, result in values.items():
        complement_count = case_count - result.n
        if result.n >= MIN_CASES and not 0 < complement_count < MIN_CASES:
            kept[name] = result

    def is_remainder_too_small() -> bool:
        dropped_count = sum(result.n for name, result in values.items() if name not in kept)
        return 0 < dropped_count < MIN_CASES

    while kept and is_remainder_too_small():
        smallest_name = min(kept, key=lambda name: kept[name].n)
        del kept[smallest_name]
    for name, result in kept.items():
        # With this case count, every metric over fewer than `MIN_CASES` cases is withheld.
        kept[name] = replace(result, metrics=redact_estimates(result.metrics, 2 * MIN_CASES))
    return kept
