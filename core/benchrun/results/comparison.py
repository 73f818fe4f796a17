"""The result of `compare`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import UNSET, UnsetType

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.results import Counts, MetricResult
from benchrun.datatypes.values import Data
from benchrun.results.base import BenchmarkInfo, CommandResult, InputInfo
from benchrun.results.limits import ScoreLimit

MIN_AGREEING_RUNS = 3
"""The minimum number of agreeing runs that makes a label suspect."""
MAX_REPLIES = 20_000
"""The maximum number of raw replies that a comparison keeps."""


@dataclass(frozen=True)
class RunInfo:
    """One of the runs that are compared."""

    name: str
    condition: str | None
    meta: dict[str, str]
    counts: Counts
    metrics: dict[str, MetricResult]
    limits: list[ScoreLimit] | UnsetType = UNSET


@dataclass(frozen=True, kw_only=True)
class SliceDifference:
    """The difference a - b in one value of a slice, which has `n` cases.

    `p_adjusted` corrects for every other value of every slice, in the same pair and metric.
    """

    n: int
    a: float | None
    b: float | None
    difference: float | None
    share: float | None = None
    """How much of the whole difference lies in these cases."""
    ci95: tuple[float, float] | None = None
    p_value: float | None = None
    p_adjusted: float | None = None


@dataclass(frozen=True, kw_only=True)
class Pair:
    """The difference a - b in one metric. `p_adjusted` corrects for that metric's other pairs."""

    a: str
    b: str
    metric: str
    difference: float | None
    stderr: float | None
    ci95: tuple[float, float] | None
    p_value: float | None
    p_adjusted: float | None = None
    groups: int
    reason: str | None
    slices: dict[str, dict[str, SliceDifference]] | UnsetType = UNSET
    corrected: bool | UnsetType = UNSET
    """Set if the difference is between values that human labels have corrected."""


@dataclass(frozen=True)
class Standing:
    """A run's rank, its best and worst possible rank, and the runs not significantly different."""

    run: str
    rank: int
    value: float | None
    ci95: tuple[float, float] | None
    ranks: tuple[int, int]
    tied_with: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class CaseChange:
    """A case that is better (`fixed`) or worse in a than in b, with the worse run's notes."""

    id: str
    change: Literal["fixed", "broken"]
    a: float
    b: float
    expected: Data
    predicted_a: list[Data]
    predicted_b: list[Data]
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class Suspect:
    """A case in which `runs` runs, named in `agreeing`, gave one answer that is not gold's."""

    case: str
    field: str
    gold: Any
    answer: Any
    runs: int
    agreeing: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class CaseInRun:
    """The result of one run for one case. `predicted` has an entry for each repeat."""

    value: float | None
    predicted: list[Data]
    notes: list[str]
    replies: list[str] | None
    """`None` if they were left out, to keep the comparison small."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ComparedCase:
    """A case and each run's result for it, in the order of the runs."""

    id: str
    question: dict[str, str]
    slices: dict[str, list[str]]
    expected: Data
    runs: list[CaseInRun]


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(CommandResult):
    """The result of comparing runs.

    Args:
        format: The version of the saved format.
        kind: Always `"comparison"`.
        benchmark: The benchmark's `name`, `version` and `scorer_version`.
        notice: The benchmark's caveat about its results.
        gold: The `path` and `sha256` of the gold that the first run was scored against.
        answers: The gold field that each prediction field is scored against.
        runs: Each run's `name`, `condition`, `meta`, `counts`, `metrics` and `limits`, in order.
        metric: The metric that the verdict and the leaderboard use.
        verdict: One sentence that says which run is better, and whether that is significant.
        pairs: For each metric and each two runs `a` and `b`, the `difference` a - b with its
            `stderr`, `ci95`, `p_value` and `p_adjusted`. `reason` says why a value is `None`.
            `slices[name][value]` has the difference within one value of a slice.
        leaderboard: Each `run` with its `rank`, best first, and the runs that it is `tied_with`.
        case_metric: The metric by which `changes` are judged. It is `None` unless there are
            exactly two runs and both have their cases.
        changes: The cases that the first run `fixed` or has `broken`, relative to the second.
        findings: Caveats about the runs, and the outcome of the regression gate.
        suspects: Each `case` in which most of three or more runs agree on an `answer` that is not
            `gold`, with the number of those `runs`. The strongest come first.
        cases: The cases in which runs differ, and the suspects, each with its `question` and each
            run's answer, notes and replies.

    Example:
        >>> _ = benchrun.new("quiz", yaml_only=True)
        >>> gold = "quiz/example/data/test.jsonl"
        >>> perfect = benchrun.score("quiz", gold, benchrun.baseline("quiz", gold, "oracle"))
        >>> comparison = benchrun.compare(perfect, benchrun.score("quiz"))
        >>> [case.change for case in comparison.changes]
        ['fixed', 'fixed', 'fixed', 'fixed']
    """

    format: Literal["benchrun.comparison/1"]
    kind: Literal["comparison"] = "comparison"
    benchmark: BenchmarkInfo
    notice: str
    gold: InputInfo
    answers: dict[str, str]
    runs: list[RunInfo]
    metric: str
    verdict: str
    pairs: list[Pair]
    leaderboard: list[Standing]
    case_metric: str | None
    changes: list[CaseChange]
    findings: list[Finding]
    suspects: list[Suspect] | UnsetType = UNSET
    cases: list[ComparedCase] | UnsetType = UNSET


def select_case_metric(metrics: Mapping[str, MetricResult], preferred_name: str) -> str | None:
    """Return `preferred_name` if it is a directed per-case metric, or else the first that is."""
    names = sorted(metrics, key=lambda name: name != preferred_name)
    for name in names:
        if metrics[name].over == "case" and metrics[name].better:
            return name
    return None
