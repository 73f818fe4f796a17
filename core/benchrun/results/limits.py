"""The limits of a score: the reasons why it is not a full measurement on the benchmark's gold."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.results import Counts
from benchrun.datatypes.values import counted, hash_content, listing
from benchrun.results.scored_release import ScoredRelease

LimitKind = Literal[
    "missing", "invalid", "ungraded", "partial", "answered_only", "repeats", "changed_gold"
]

MANIFEST_CHECKS = ("file_hashes", "manifest_counts")
"""The names of the invariants by which a plugin compares gold with its manifest."""


@dataclass(frozen=True, kw_only=True)
class ScoreLimit:
    """One limit. Its `message` quotes no case, so that a private report can keep it."""

    kind: LimitKind
    message: str
    count: int | None = None
    """The number of predictions, cases or repeats that `message` states."""
    may_inflate: bool = False
    """Whether the score could be worse without this limit. Such a score passes no threshold."""
    is_sample: bool = False
    """Whether the cases are a random sample, so that a threshold applies to the 95% interval."""
    metrics: list[str] = field(default_factory=list)
    """The metrics that it applies to. An empty list means all."""
    cases_hash: str | None = None
    """For `answered_only`, a hash of the ids of the skipped cases, if those are known."""

    def applies_to(self, metric: str | None) -> bool:
        return not self.metrics or metric in self.metrics


def iter_count_limits(
    counts: Counts, *, is_cohort_biased: bool = True, is_sample: bool = False
) -> Iterator[ScoreLimit]:
    """Yield the limits that follow from a report's counts.

    `is_cohort_biased` is whether the choice of the excluded cases could favour the model.
    """
    total = counted(counts.cases * counts.repeats, "prediction")
    if counts.missing:
        message = f"{counts.missing:,} of {total} missing"
        yield ScoreLimit(kind="missing", message=message, count=counts.missing)
    if counts.invalid:
        message = f"{counts.invalid:,} of {total} invalid"
        yield ScoreLimit(kind="invalid", message=message, count=counts.invalid)
    if counts.ungraded:
        message = f"{counts.ungraded:,} of {total} ungraded"
        yield ScoreLimit(kind="ungraded", message=message, count=counts.ungraded)
    if counts.excluded:
        message = f"only {counts.cases:,} of {counts.cases + counts.excluded:,} cases were scored"
        yield ScoreLimit(
            kind="partial",
            message=message,
            count=counts.excluded,
            may_inflate=is_cohort_biased,
            is_sample=is_sample,
        )


def iter_gold_limits(
    release: ScoredRelease | None, findings: Sequence[Finding]
) -> Iterator[ScoreLimit]:
    """Yield a limit if gold differs from its lock, and one if it differs from its manifest."""
    if release and release.lock == "differs":
        message = f"gold differs from the lock of version {release.version}"
        yield ScoreLimit(kind="changed_gold", message=message, may_inflate=True)
    failed_checks = {item.check for item in findings if item.severity in ("error", "warning")}
    if manifest_checks := [check for check in MANIFEST_CHECKS if check in failed_checks]:
        message = f"gold differs from its manifest ({listing(manifest_checks)})"
        yield ScoreLimit(kind="changed_gold", message=message, may_inflate=True)


def make_coverage_limit(metric: str, count: int, case_ids: Iterable[str] | None) -> ScoreLimit:
    """Return the limit of a metric that skips `count` predictions, those of `case_ids`."""
    return ScoreLimit(
        kind="answered_only",
        message=f"{metric} skips {counted(count, 'missing or invalid prediction')}",
        count=count,
        may_inflate=True,
        metrics=[metric],
        cases_hash=None if case_ids is None else hash_content(sorted(case_ids))[:12],
    )


def make_repeats_limit(metric: str, count: int, *, may_inflate: bool = False) -> ScoreLimit:
    """Return the limit of a metric whose definition depends on `count`, the number of repeats."""
    message = f"{metric} depends on the number of repeats, which is {count:,}"
    if may_inflate:
        message += ", because it declares no `k`"
    return ScoreLimit(
        kind="repeats", message=message, count=count, may_inflate=may_inflate, metrics=[metric]
    )
