"""The result of `score`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from msgspec import UNSET, UnsetType

from benchrun.datatypes.findings import Finding, UsageError
from benchrun.datatypes.results import (
    CaseResult,
    Counts,
    GraderInfo,
    Influence,
    MetricResult,
    RepeatResult,
    SliceResult,
)
from benchrun.datatypes.values import Data
from benchrun.datatypes.views import Part, View
from benchrun.results.base import BenchmarkInfo, CommandResult, InputInfo
from benchrun.results.limits import ScoreLimit
from benchrun.results.scored_release import ScoredRelease

if TYPE_CHECKING:
    import pandas

VISIBLE_FIELDS = ["visible field", "value"]
"""The columns of the drawing of a case whose benchmark has no view of its own."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How cases were clustered and joined, and which options are not at their default."""

    clustered_by: Literal["group", "pair", "case"]
    exact: bool
    private: bool
    duplicates: Literal["first", "last"] | None
    repeat_field: str | None
    changed_options: list[str]
    rules: dict[str, str]
    """A hash of each part of the declaration that affects a score."""
    fields: dict[str, str] | UnsetType = UNSET
    """Where `--field` said that the predictions keep each of these fields."""
    show_private: bool | UnsetType = UNSET
    """Set if gold is private, and the report is not redacted."""
    probes: dict[str, str] | UnsetType = UNSET
    """The hashed scores of seeded predictions, by which `compare` detects an edited scorer."""
    tokenizers: dict[str, str] | UnsetType = UNSET
    """The tokenizer of each text metric: its `tokenize` or `normalizer`, with `auto` resolved."""


@dataclass(frozen=True, kw_only=True)
class ReplySummary:
    """How the answers were found in raw replies."""

    count: int
    unanswered: int
    """The replies with no answer, including those that were refused or cut off."""
    differing: int
    """The replies whose first and last answers differ."""
    first: float | None
    """The primary metric if every reply's first answer is taken. `None` if no two differ."""
    last: float | None
    """The same for every reply's last answer."""
    example: str | None
    """One of the replies, if none has an answer."""
    inferred: int = 0
    """The replies whose answer was inferred, since they have no answer statement."""
    without_inferred: float | None = None
    """The primary metric if those had no answer. `None` if that is the same value."""


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """One case in full, as lines of text and tables."""

    case: str
    parts: list[Part]


@dataclass(frozen=True, kw_only=True, repr=False)
class Report(CommandResult):
    """The result of scoring predictions.

    `score`, `run` and `report` return one. Its attributes are the keys of the JSON report.

    Args:
        format: The version of the saved format.
        kind: Always `"report"`.
        benchrun_version: The version of benchrun that scored.
        benchmark: The benchmark's `name`, `version` and `scorer_version`.
        extensions: The extensions that were active.
        example: Whether this scores the bundled example, and so is no real model's result.
        notice: The benchmark's caveat about its results.
        inputs: The `path` and `sha256` of `"gold"`, of `"predictions"` and of any `"labels"`.
        options: The value of each of the benchmark's options.
        condition: The blinding condition, if one was named.
        settings: How cases were joined and clustered, and hashes of the scoring rules.
        meta: Facts that the user recorded about the run, such as the model.
        counts: How many cases there are, and how many were scored, missing, invalid or ungraded.
        answers: The gold field that each prediction field is scored against.
        primary: The name of the primary metric.
        metrics: Each metric's `value`, `stderr`, `ci95`, `n`, `range` and direction (`better`).
            With human labels, `corrected` has its corrected `value`, `stderr` and `ci95`, and the
            `label_count`, `agreement` and `kappa`.
        slices: The metrics for each value of each slice, as `slices[name][value].metrics`.
        cases: Each case's `id`, `status`, `metrics`, `expected`, `predicted` and `notes`, and
            its `question` and any raw `reply`. It is empty in a private report, and without
            `case_details`.
        findings: The warnings and notes about the inputs, and any gate that failed.
        details: What the plugin's `benchrun_details` returned.
        views: Further sections, such as a confusion matrix or the plugin's own.
        drawings: The benchmark's view of each of the cases that lost most, by id.
        influence: For each metric that is not over cases, what `compare` needs to test it.
        explanation: The case that `explain` asked for.
        replies: If answers were read from raw replies: their `count`, how many were `unanswered`,
            how many have `differing` first and last answers, and the primary metric with the
            `first` and with the `last`; how many answers were `inferred`, and the primary metric
            `without_inferred`. Otherwise it is unset, which is false.
        case_hashes: A hash of the content of each of `cases`, by which `compare` knows gold that
            was saved another way. It is unset without cases.
        release: If gold is a split of a release: the `path` of its `release.yaml`, its `version`,
            the `split`, and whether the `lock` `"matches"`, `"differs"`, was `"not compared"` or
            is `"absent"`. Otherwise it is unset.
        limits: What limits the score. Each has a `kind` (`missing`, `invalid`, `ungraded`,
            `partial`, `answered_only`, `repeats` or `changed_gold`), a `message`, the `metrics`
            that it applies to (empty for all), and whether it `may_inflate` them. It is unset in a
            report of 0.1.0.
        graders: For each metric that has a grader: its `type` and `version`, its `settings`, and
            its `summary` of the grades. It is unset if there is none.

    Example:
        >>> _ = benchrun.new("quiz", yaml_only=True)
        >>> report = benchrun.score("quiz")
        >>> report.primary, round(report.value, 3), report.counts.scored
        ('accuracy', 0.667, 12)
        >>> [round(end, 2) for end in report.metrics["accuracy"].ci95]
        [0.37, 0.88]
    """

    format: Literal["benchrun.report/1"]
    kind: Literal["report"] = "report"
    benchrun_version: str
    benchmark: BenchmarkInfo
    extensions: list[str]
    example: bool
    notice: str
    inputs: dict[str, InputInfo]
    options: dict[str, Any]
    condition: str | None
    settings: Settings
    meta: dict[str, str]
    counts: Counts
    answers: dict[str, str]
    primary: str
    metrics: dict[str, MetricResult]
    slices: dict[str, dict[str, SliceResult]]
    cases: list[CaseResult]
    findings: list[Finding]
    details: dict[str, Any]
    views: list[View]
    drawings: dict[str, list[Part]]
    influence: dict[str, Influence]
    explanation: Explanation | None
    replies: ReplySummary | UnsetType = UNSET
    case_hashes: list[str] | UnsetType = UNSET
    release: ScoredRelease | UnsetType = UNSET
    limits: list[ScoreLimit] | UnsetType = UNSET
    graders: dict[str, GraderInfo] | UnsetType = UNSET

    @property
    def value(self) -> float | None:
        """The value of the primary metric, or `None` if it is undefined."""
        return self.metrics[self.primary].value

    def to_pandas(self) -> "pandas.DataFrame":  # noqa: UP037 - pandas is optional
        """The cases as a data frame, with the columns of the CSV report.

        Returns:
            A row for each case: its `id`, `group` and `status`, each metric, and its slices, gold
            values, answers and notes.

        Raises:
            UsageError: If pandas is not installed, or the report has no cases.

        Example:
            >>> _ = benchrun.new("tickets", yaml_only=True)
            >>> frame = benchrun.score("./tickets").to_pandas()
            >>> frame.loc[frame["accuracy"] == 0, "id"].tolist()[0]
            'T03'
        """
        if not self.cases:
            raise UsageError(
                "this report has no cases; score with case_details=True, and for private gold "
                "with show_private=True"
            )
        try:
            import pandas
        except ImportError:
            raise UsageError("to_pandas() needs pandas; run `pip install pandas`") from None
        return pandas.DataFrame(iter_case_rows(self))


def is_case_mean(report: Report, metric: str) -> bool:
    """Return whether `metric` is the plain mean of its cases, neither weighted nor clipped."""
    return report.metrics[metric].over == "case" and metric not in report.influence


def list_repeat_results(case: CaseResult) -> Sequence[CaseResult | RepeatResult]:
    """Return the result of `case` in each repeat."""
    return case.repeats or [case]


def list_predictions(case: CaseResult) -> list[Data]:
    """Return the prediction of `case` in each repeat."""
    if case.repeats:
        return [repeat.predicted for repeat in case.repeats]
    return [case.predicted]


def iter_case_rows(report: Report) -> Iterator[Data]:
    """Yield a flat row for each case. With repeats, a prediction's cell lists each answer."""
    if not report.cases:
        hint = "; for private gold, pass --show-private" if report.settings.private else ""
        raise UsageError(f"CSV has a row for each case, and this report has no cases{hint}")

    reserved_columns = {"id", "group", "status", "notes"}
    if report.replies:
        reserved_columns |= {"reply", "extraction_method"}
    corrected_metrics = [name for name, metric in report.metrics.items() if metric.corrected]
    for case in report.cases:
        row: Data = {"id": case.id, "group": case.group, "status": case.status}
        for name, value in case.metrics.items():
            column = f"metrics.{name}" if name in reserved_columns else name
            row[column] = value
        row |= {f"slices.{name}": "; ".join(values) for name, values in case.slices.items()}
        row |= {f"expected.{name}": value for name, value in case.expected.items()}
        for name in report.answers:
            if case.repeats:
                row[f"predicted.{name}"] = [repeat.predicted.get(name) for repeat in case.repeats]
            else:
                row[f"predicted.{name}"] = case.predicted.get(name)
        for name in corrected_metrics:
            labels = [(result.labels or {}).get(name) for result in list_repeat_results(case)]
            row[f"labels.{name}"] = labels if case.repeats else labels[0]
        if report.replies:
            row |= _build_reply_cells(case)
        yield row | {"notes": "; ".join(case.notes)}


def _build_reply_cells(case: CaseResult) -> Data:
    """Return the reply and the extraction method of `case`, as lists if it has repeats."""
    if not case.repeats:
        return {"reply": case.reply or None, "extraction_method": case.extraction_method or None}
    return {
        "reply": [repeat.reply or None for repeat in case.repeats],
        "extraction_method": [repeat.extraction_method or None for repeat in case.repeats],
    }
