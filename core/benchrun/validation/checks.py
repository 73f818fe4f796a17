"""Descriptors of the checks that run while gold and predictions are loaded."""

from collections.abc import Callable
from dataclasses import dataclass

from benchrun.datatypes.benchmark import Benchmark
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.hooks.markers import hookimpl


@dataclass(frozen=True, kw_only=True)
class GoldCheck(CoreCheck):
    """A check that `describe` and `validate` list for a benchmark if `is_listed` accepts it."""

    is_listed: Callable[[Benchmark], object] = lambda benchmark: True


def _infers_labels(benchmark: Benchmark) -> bool:
    return not benchmark.labels and any(answer.kind == "label" for answer in benchmark.answers)


GOLD_CHECKS = (
    GoldCheck(
        name="gold.malformed",
        summary="Every record can be read.",
        failure="a record cannot be read",
        severity="error",
        is_fatal=True,
    ),
    GoldCheck(
        name="gold.schema",
        summary="Every record fits the schema, and has a value in each scored field.",
        failure="a record lacks an answer or breaks the schema",
        severity="error",
        is_fatal=True,
    ),
    GoldCheck(
        name="gold.ids",
        summary="Every case has an id of its own.",
        failure="an id is absent or repeated",
        scope="split",
        severity="error",
        safe_for_private=True,
        is_fatal=True,
    ),
    GoldCheck(name="gold.repeated_keys", summary="No object gives the same key twice."),
    GoldCheck(
        name="gold.fields",
        summary="Every visible field and slice occurs in some case.",
        scope="split",
    ),
    GoldCheck(
        name="gold.extract",
        summary="`extract` finds every case's answer, and leaves none visible.",
        severity="error",
        is_listed=lambda benchmark: benchmark.extract_gold,
    ),
    GoldCheck(
        name="gold.groups",
        summary="Every case has its group.",
        severity="error",
        safe_for_private=True,
        is_listed=lambda benchmark: benchmark.group,
    ),
    GoldCheck(
        name="gold.pairs",
        summary="Every case is in a pair of two.",
        scope="pair",
        severity="error",
        safe_for_private=True,
        is_listed=lambda benchmark: benchmark.pair,
    ),
    GoldCheck(
        name="gold.spellings",
        summary="No two groups, pairs or values of a slice differ only in case.",
        scope="split",
        is_listed=lambda benchmark: benchmark.group or benchmark.pair or benchmark.slices,
    ),
    GoldCheck(
        name="gold.labels",
        summary="No two labels differ only in spelling.",
        scope="split",
        is_listed=_infers_labels,
    ),
)


def _describe_safe_check(name: str, summary: str) -> Check:
    """Describe a check of a whole file whose messages never quote an answer."""
    return Check(name=name, summary=summary, scope="split", safe_for_private=True)


# A check without a descriptor has the summary of its family, and is redacted in private output.
VALIDATION_CHECKS = (
    *GOLD_CHECKS,
    Check(name="gold", summary="The gold files can be read and scored.", scope="split"),
    CoreCheck(
        name="gold.file",
        summary="Every gold file can be read.",
        failure="a split cannot be read",
        scope="split",
        severity="error",
        safe_for_private=True,
        is_fatal=True,
    ),
    CoreCheck(
        name="gold.limit",
        summary="Gold is within the size limits.",
        severity="error",
        safe_for_private=True,
        is_fatal=True,
    ),
    _describe_safe_check("gold.encoding", "The encoding of every gold file is known."),
    _describe_safe_check("gold.format", "The format of every gold file is known."),
    _describe_safe_check("invariants", "The invariants ran on every record."),
    _describe_safe_check("extensions", "Every installed extension can be loaded."),
    _describe_safe_check("cohort.limit", "No limit leaves cases out of the score."),
    Check(
        name="predictions",
        summary="The predictions can be read and matched with gold.",
        scope="split",
    ),
    _describe_safe_check("predictions.file", "Every predictions file can be read."),
    _describe_safe_check("predictions.encoding", "The encoding of the predictions is known."),
    _describe_safe_check("predictions.limit", "The predictions are within the size limits."),
    _describe_safe_check("predictions.malformed", "Every prediction can be read."),
    _describe_safe_check("predictions.ids", "Every prediction has an id."),
    _describe_safe_check("predictions.unknown", "Every prediction has the id of a gold case."),
    _describe_safe_check("predictions.duplicate", "No case has duplicate predictions."),
    _describe_safe_check("predictions.missing", "Every case has a prediction."),
    _describe_safe_check("predictions.blank", "No prediction is blank."),
    _describe_safe_check("predictions.fields", "The predictions have the scored fields."),
    _describe_safe_check("predictions.repeats", "The repeats of each case can be told apart."),
    _describe_safe_check("predictions.uneven", "All cases have the same number of repeats."),
    _describe_safe_check("predictions.replies", "An answer can be extracted from the replies."),
)


@hookimpl
def benchrun_checks() -> list[Check]:
    return list(VALIDATION_CHECKS)
