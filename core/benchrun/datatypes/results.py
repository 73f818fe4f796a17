"""The results of scoring, from the metrics of one prediction to an estimate over all cases."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import UNSET, UnsetType

from benchrun.datatypes.directions import Direction
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.graders import Grade
from benchrun.datatypes.values import Data

Status = Literal["scored", "missing", "invalid", "ungraded"]


@dataclass  # not frozen, which would double the time of a simple hook
class Score:
    """The result of `benchrun_score` for one prediction.

    Args:
        metrics: A value for each of the plugin's metrics over cases, or `None` where the metric
            does not apply to the case.
        notes: Why points were lost.
        invalid: Why the prediction is unusable. It then gets the worst value of every metric.
        findings: Additional findings; an error aborts the report. Each is located at the
            prediction, or at the case if its check's name starts with `gold.`.
        keep: Any value for `benchrun_aggregate` and `benchrun_details`, as `Result.keep`. It
            stays in memory, so keep it small.
        excluded: Why the case is excluded from every metric, as requested by an option.

    Example:
        >>> def benchrun_score(case, prediction):
        ...     if prediction.get("drug") in case["allergies"]:
        ...         return benchrun.Score({"safe": 0}, notes=["the patient is allergic to it"])
        ...     return benchrun.Score({"safe": 1})
        >>> benchrun_score({"allergies": ["penicillin"]}, {"drug": "penicillin"}).metrics
        {'safe': 0}
    """

    metrics: Mapping[str, float | None]
    notes: Sequence[str] = ()
    invalid: str | None = None
    findings: Sequence[Finding] = ()
    keep: Any = None
    excluded: str | None = None


@dataclass(slots=True)
class Result:
    """One case in one repeat, as `benchrun_aggregate` and `benchrun_details` receive it.

    Args:
        id: The case's id.
        group: Its group, which defaults to its pair and then to its id.
        pair: Its pair, if it has one.
        repeat: The repeat's name, if the predictions have repeats.
        status: `scored`, `missing`, `invalid` or `ungraded`.
        metrics: Its value of each metric over cases.
        keep: The `keep` of its `Score`.

    Example:
        >>> result = benchrun.Result("c1", "c1", None, None, "missing", {"accuracy": 0.0})
        >>> result.status, result.metrics["accuracy"]
        ('missing', 0.0)
    """

    id: str
    group: str
    pair: str | None
    repeat: str | None
    status: Status
    metrics: dict[str, float | None]
    keep: Any = None


def pairs(results: Iterable[Result]) -> Iterator[tuple[Result, Result]]:
    """Yield the two results of each complete pair, once for each repeat.

    Args:
        results: The argument of `benchrun_aggregate`. In a slice, a pair may be incomplete.

    Yields:
        The two results, in gold's order.

    Example:
        >>> results = [benchrun.Result(id, "p", "p", None, "scored", {}) for id in ("a", "b")]
        >>> [(first.id, second.id) for first, second in benchrun.pairs(results)]
        [('a', 'b')]
    """
    results_by_pair = defaultdict(list)
    for result in results:
        if result.pair is not None:
            results_by_pair[result.pair, result.repeat].append(result)
    return ((members[0], members[1]) for members in results_by_pair.values() if len(members) == 2)


@dataclass(frozen=True)
class Mean:
    """A metric that is a mean over units other than cases, such as pairs.

    `benchrun_aggregate` returns one for a metric that is declared with `over: pair`, or with any
    other word for its unit. benchrun averages each unit over the repeats, takes the mean, and
    clusters its error by group.

    Args:
        units: For each unit, the results that it is made of and its value. `None` is for a unit
            to which the metric does not apply. One with a missing or invalid result must get a
            value, so that a model gains nothing by not answering.

    Example:
        The share of pairs whose two cases got the same answer. `benchrun_score` has kept each
        answer with `Score(..., keep=prediction.get("answer"))`.

        >>> def benchrun_aggregate(results):
        ...     units = []
        ...     for first, second in benchrun.pairs(results):
        ...         answered = first.status == second.status == "scored"
        ...         units.append(([first, second], float(answered and first.keep == second.keep)))
        ...     return {"consistency": benchrun.Mean(units)}
        >>> results = [
        ...     benchrun.Result("a1", "a", "a", None, "scored", {}, keep="yes"),
        ...     benchrun.Result("a2", "a", "a", None, "scored", {}, keep="yes"),
        ...     benchrun.Result("b1", "b", "b", None, "missing", {}),
        ...     benchrun.Result("b2", "b", "b", None, "missing", {}),
        ... ]
        >>> [value for _, value in benchrun_aggregate(results)["consistency"].units]
        [1.0, 0.0]
    """

    units: Iterable[tuple[Sequence[Result], float | None]]


@dataclass(frozen=True)
class Statistic:
    """A pooled metric: a function of counts that are summed over results, as macro-F1 is.

    `benchrun_aggregate` returns one for a metric that is declared with `over: set`. It gives the
    counts and the function rather than the value, so that benchrun can resample the groups for
    an interval and a paired test.

    Args:
        counts: For each result, the numbers that it adds to the totals, by any hashable key.
            Omit a result only if the metric does not apply to its case. A missing or invalid
            one must count as wrong, or benchrun warns that the metric omitted it.
        function: Takes the non-zero totals, and returns the metric's value, or `None` if
            it is undefined. It is called for each resample, so read the totals with `get`.
            It is also probed with one total increased; an error on such totals is ignored.

    Example:
        The share of all required tests that were ordered. `benchrun_score` has kept two numbers
        with `Score(..., keep={"ordered": 1, "required": 2})`. For a missing prediction it gets
        `{}`, and so keeps 0 ordered.

        >>> def compute_recall(totals):
        ...     if "required" not in totals:
        ...         return None
        ...     return totals.get("ordered", 0) / totals["required"]
        >>> def benchrun_aggregate(results):
        ...     counts = [(result, result.keep) for result in results]
        ...     return {"test_recall": benchrun.Statistic(counts, compute_recall)}
        >>> compute_recall({"ordered": 1 + 0, "required": 2 + 3})  # the totals of two cases
        0.2
    """

    counts: Iterable[tuple[Result, Mapping[Any, float]]]
    function: Callable[[Mapping[Any, float]], float | None]


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A metric's value, with its clustered standard error and 95% interval."""

    value: float | None
    n: int
    groups: int
    stderr: float | None = None
    ci95: tuple[float, float] | None = None
    reason: str | None = None
    """Why `value`, `stderr` or `ci95` is `None`."""


@dataclass(frozen=True, kw_only=True)
class LowerBound:
    """The metric that bounds another from below, and the number of cases in which they differ."""

    metric: str
    cases: int


@dataclass(frozen=True, kw_only=True)
class Correction:
    """A metric's value after correction by human labels, and its agreement with those labels."""

    value: float
    stderr: float
    ci95: tuple[float, float] | None
    label_count: int
    agreement: float
    """The share of the labels that equal the metric's value for the same answer."""
    kappa: float | None
    """Cohen's kappa. `None` if all those labels and values are equal."""


@dataclass(frozen=True, kw_only=True)
class MetricResult(Estimate):
    """An estimate over all cases, with the metric's declared attributes."""

    range: tuple[int | float | None, int | float | None]
    better: Direction | None
    over: str
    description: str
    lower_bound: LowerBound | None = None
    on_screen: bool = True
    bounds: tuple[float, float] | UnsetType = UNSET
    """If answers are ungraded: the lowest and the highest value that their grades could give."""
    corrected: Correction | UnsetType = UNSET


@dataclass(frozen=True, kw_only=True)
class GraderInfo:
    """The grader of one metric: the settings that it ran with, and its summary of the grades."""

    type: str
    version: str
    settings: Data
    summary: Data


@dataclass(frozen=True, kw_only=True)
class Influence:
    """The effect of each block of groups on an estimate, and the block's unit count.

    For a statistic, `marks` has a checksum of each block's counts, and `resampled` its value in
    each bootstrap sample. For a mean over slices, whose cases differ in weight, `parts` has each
    block's contribution to the value. For both, `leverage` is the largest share of the range by
    which one group could move the value.
    """

    effects: list[float]
    units: list[int]
    marks: list[int] = field(default_factory=list)
    resampled: list[float | None] = field(default_factory=list)
    parts: list[float] | UnsetType = UNSET
    leverage: float | UnsetType = UNSET


@dataclass(frozen=True, kw_only=True)
class SliceResult:
    """The metrics of the cases that share one value of a slice."""

    n: int
    metrics: dict[str, Estimate]


@dataclass(frozen=True, slots=True, kw_only=True)
class RepeatResult:
    """One repeat of one case."""

    repeat: str | None
    status: Status
    metrics: dict[str, float | None]
    predicted: Data
    notes: list[str]
    reply: str | UnsetType = UNSET
    extraction_method: str | UnsetType = UNSET
    grades: dict[str, Grade] | UnsetType = UNSET
    labels: dict[str, float] | UnsetType = UNSET


@dataclass(frozen=True, slots=True, kw_only=True)
class CaseResult:
    """One case of a report, as `Report.cases` and `Bench.score` return it.

    Args:
        id: The case's id.
        group: Its group, which defaults to its pair and then to its id.
        pair: Its pair, if it has one.
        status: `scored`, `missing`, `invalid` or `ungraded`. With several repeats, it is
            `ungraded` if any is, and otherwise the best of them.
        metrics: Its value of each metric over cases, averaged over the repeats.
        slices: Its values in each slice.
        expected: Gold's scored fields.
        predicted: The answers before any repair. It is empty if there are several repeats.
        notes: Why points were lost, and which answers were repaired.
        repeats: The status, metrics, answers and notes of each repeat, if there are several.
        reply: The raw reply that its answers were read from. Without one it is unset, which is
            false. With several repeats, each has its own.
        question: The text of each field that the model saw, with the options one to a line. It is
            unset, which is false, for restricted gold, a private split and an older report.
        extraction_method: How its answer was found in the reply, such as `statement` or
            `inferred`; `none` if no answer was. It is unset if nothing was extracted. With
            several repeats, each has its own.
        grades: The `Grade` of each metric that has a grader. It is unset if there is none, and for
            restricted gold. With several repeats, each has its own.
        labels: The human label of each metric that has one. It is unset if there is none. With
            several repeats, each has its own.

    Example:
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> case = benchrun.score("./demo").cases[2]
        >>> case.id, case.metrics, case.notes
        ('T03', {'accuracy': 0.0}, ['answer: expected "low", found "high"'])
    """

    id: str
    group: str
    pair: str | None
    status: Status
    metrics: dict[str, float | None]
    slices: dict[str, list[str]]
    expected: Data
    predicted: Data
    notes: list[str]
    repeats: list[RepeatResult] = field(default_factory=list)
    reply: str | UnsetType = UNSET
    question: dict[str, str] | UnsetType = UNSET
    extraction_method: str | UnsetType = UNSET
    grades: dict[str, Grade] | UnsetType = UNSET
    labels: dict[str, float] | UnsetType = UNSET


@dataclass(frozen=True, kw_only=True)
class Counts:
    """The totals of a report, whose four statuses add up to `cases * repeats`."""

    cases: int
    groups: int
    repeats: int
    scored: int
    missing: int
    invalid: int
    ungraded: int = 0
    excluded: int
    """The number of gold cases that the user excluded. They are not counted in `cases`."""
    unknown: int
    unreadable: int
    repaired: int
