"""Decides whether the limits of two runs allow a comparison of one metric."""

from benchrun.results.limits import LimitKind, ScoreLimit
from benchrun.results.migrations import get_limits
from benchrun.results.report import Report

COVERAGE_REASON = "the runs answered different cases, and the metric skips the unanswered ones"


def find_limit(report: Report, kind: LimitKind, metric: str | None) -> ScoreLimit | None:
    """Return the limit of `kind` that applies to `metric`, if there is one."""
    for limit in get_limits(report):
        if limit.kind == kind and limit.applies_to(metric):
            return limit
    return None


def has_same_coverage(a: Report, b: Report, metric: str | None) -> bool:
    """Return whether `metric` is known to skip the same unanswered cases in both runs."""
    limit_a = find_limit(a, "answered_only", metric)
    limit_b = find_limit(b, "answered_only", metric)
    if a is b or not (limit_a or limit_b):
        return True
    if not (limit_a and limit_b):
        return False
    return limit_a.cases_hash is not None and limit_a.cases_hash == limit_b.cases_hash


def has_same_repeats(a: Report, b: Report, metric: str) -> bool:
    """Return `False` if `metric` depends on the number of repeats, and the runs differ in it."""
    if a.counts.repeats == b.counts.repeats:
        return True
    return not (find_limit(a, "repeats", metric) and find_limit(b, "repeats", metric))


def explain_incomparable(a: Report, b: Report, metric: str) -> str | None:
    """Return why the runs' values of `metric` have no meaningful difference, or `None`."""
    if not has_same_repeats(a, b, metric):
        return f"it depends on the number of repeats: {a.counts.repeats} and {b.counts.repeats}"
    return None if has_same_coverage(a, b, metric) else COVERAGE_REASON
