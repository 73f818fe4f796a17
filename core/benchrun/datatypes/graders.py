"""The descriptor of a grader, and the values that its functions receive and return."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal

from benchrun.datatypes.templates import render_template
from benchrun.datatypes.values import Data


class Ungraded(Exception):
    """Raise this in a grader that cannot decide. The case is `ungraded`, and nothing is cached.

    Pass the cause as the only argument. Reports show it, so it must not quote the case.

    Example:
        >>> str(benchrun.Ungraded("the service returned status 500"))
        'the service returned status 500'
    """


class ProvisionalResult(Ungraded):
    """A result that may be due to the machine's load. It is final only if the retry gives it too.

    The arguments are the cause and the result.
    """

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True)
class Grade:
    """A grader's result for one answer.

    Args:
        value: The case's value of the metric.
        reason: One line that explains the value. It becomes a note if points were lost.
        output: Longer text for the HTML page, such as a judge's reply or a failed test's output.
        weight: The case's weight in the mean. It requires `Grader.get_max_weight`.
        tags: The case's value within each tag of `Grader.list_tags`, where that is not `value`.
        details: JSON values for `Grader.summarize`. They are saved with the case.
        vote_key: The answer that a majority vote counts, if that is not the whole prediction.
        has_answer: If false, the report counts the reply among those with no answer.

    Example:
        >>> benchrun.Grade(0, "the answer has 12 words; expected at most 10").weight
        1
    """

    value: float
    reason: str = ""
    output: str = ""
    weight: float = 1
    tags: dict[str, float] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    vote_key: str | None = None
    has_answer: bool = True


@dataclass(frozen=True, kw_only=True)
class GradingCase:
    """One answer to grade, with its case.

    Args:
        id: The case's id.
        fields: The whole gold record. Do not modify it.
        visible: The fields that `visible` lists in `benchmark.yaml`.
        gold: The value of the metric's `gold` field, or `None` if it has none.
        prediction: The answer, after extraction. It is empty where only gold is examined.
        parameters: The metric's parameters, with defaults applied and template files read.

    Example:
        >>> case = benchrun.GradingCase(
        ...     id="1",
        ...     fields={"question": "2 + 2"},
        ...     prediction="4",
        ...     parameters={"prompt": "Is {{ question }} equal to {{ prediction }}?"},
        ... )
        >>> case.render(case.parameters["prompt"])
        'Is 2 + 2 equal to 4?'
    """

    id: str
    fields: Data
    visible: Data = field(default_factory=dict)
    gold: Any = None
    prediction: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def render(self, template: str, /, **variables: Any) -> str:
        """Render a Jinja template in a sandbox.

        Args:
            template: The template's text. It sees gold's fields, `prediction`, `gold`, and the
                whole record as `case`.
            **variables: Further variables, which take precedence.

        Returns:
            The rendered text.

        Raises:
            UsageError: If the template fails, for example on a field that the case lacks.
        """
        defaults = {"case": self.fields, "gold": self.gold}
        all_variables = defaults | self.fields | {"prediction": self.prediction} | variables
        return render_template(template, f"the template, on case {self.id}", all_variables)


@dataclass(frozen=True, kw_only=True)
class GraderContext:
    """What a grader knows about its metric and about the command.

    Args:
        parameters: The metric's parameters, with defaults applied and template files read.
        settings: The values that the command has for `Grader.setting_names`.
        resolved_settings: The result of `Grader.resolve_settings`. It is empty during that call.
        jobs: The value of `--jobs`.
        is_restricted: Whether gold's source forbids sending the cases to an outside service.
        is_private: Whether gold is private, so that it must not leave the machine by default.
        is_dry_run: Whether the command only estimates the cost, and executes no request.
        is_retry: Whether these requests were ungraded in the first attempt.
        plugin: The loaded benchmark. Only the built-in graders may rely on its attributes.

    Example:
        >>> benchrun.GraderContext(settings={"region": "eu"}).settings.get("region")
        'eu'
    """

    parameters: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    resolved_settings: Mapping[str, Any] = field(default_factory=dict)
    jobs: int = 1
    is_restricted: bool = False
    is_private: bool = False
    is_dry_run: bool = False
    is_retry: bool = False
    plugin: Any = None


@dataclass(frozen=True, kw_only=True)
class Grader:
    """A way to score an answer by slow or outside means, which a metric names as its `type`.

    The hook `benchrun_graders` returns these. Grading has three steps: `build_requests` describes
    the work for one answer, `connect` does each distinct request once, and `build_grade` combines
    the results. Requests and results are JSON values, and each result is cached. Only the second
    step may do I/O. Any step may raise `Ungraded`; a `UsageError` ends the command.

    Args:
        name: The value of `type` that selects this grader. No metric type may have the same name.
        build_requests: Takes a `GradingCase`, and returns a list of requests, or a `Grade` if it
            can decide at once. It is not called for a missing or invalid answer, which gets the
            worst end of `range`.
        connect: Takes a `GraderContext`, and returns a context manager that yields a function from
            a request to its result. It is called only if a result is not cached, so import heavy
            libraries inside it. The result must depend only on the request, the parameters, the
            resolved settings and `version`.
        run_requests: Replaces `connect` for a grader that schedules its own work. It takes the
            context and a list of `(key, request)`, and yields each `(key, result)` in any order,
            as soon as it is known. A result may be an instance of `Ungraded`.
        build_grade: Takes the `GradingCase` and the list of its results, and returns a `Grade`.
        version: Change it when a grade may change. It is in the cache key and the report's rules.
        parameters: The JSON Schema of each further key of the metric. One without a `default` is
            required.
        templates: The parameters that are Jinja templates, either inline or the path of a file.
        gold_kind: What the metric's `gold` field holds. With `None`, that key is optional.
        validate_gold: Takes the value of that field, and yields a message for each defect that
            prevents a score. Every command that reads gold reports them, so it must be fast.
        reference_key: The metric's key that names a gold field whose value must get the best
            grade. `check` and `audit` grade that value. With `None`, they skip the metric.
        extract: The extraction rule for a prediction field that has no declared one.
        range: The lowest and the highest value.
        better: Which direction is better.
        clips_mean: A case's value may be outside `range`, and only the mean is clipped to it.
        get_max_weight: Takes the parameters, and returns the highest `Grade.weight`, which is also
            the weight of a missing, invalid or ungraded answer. With `None`, every weight is 1.
        list_tags: Takes a `GradingCase` without a prediction, and returns its tags. They become
            the slice `METRIC_tags`.
        summarize: Takes every `Grade`, and returns figures for the report, by name.
        summarize_results: Takes the context and the result of each distinct request, and returns
            further figures, such as their cost.
        setting_names: The command-level settings that it reads, as in `--grader-setting`.
        resolve_settings: Takes the context, and returns the settings that determine a result, as
            JSON values without secrets. They are in the cache key and the report. It raises
            `UsageError` if the grader cannot work. By default, all settings are used.
        executor: Whether `--jobs` is the number of threads or of processes.
        concurrency: A fixed number of local threads, in place of `--jobs` and `--scheduler`.
        estimate_cost: Takes the context and the requests that are not cached, and returns figures
            for `--dry-run`, by name.
        build_injection: Takes a `GradingCase` without a prediction, and returns an answer that
            only claims the best grade. `audit` warns if it gets credit.
        build_gold_requests: Takes a `GradingCase` without a prediction, and returns the requests
            with which `check` examines gold.
        find_gold_errors: Takes that case and the results, and yields a message for each defect.

    Example:
        >>> from contextlib import nullcontext
        >>> def count_words(request):
        ...     return len(request["text"].split())
        >>> brevity = benchrun.Grader(
        ...     name="brevity",
        ...     build_requests=lambda case: [{"text": case.prediction}],
        ...     connect=lambda context: nullcontext(count_words),
        ...     build_grade=lambda case, results: benchrun.Grade(float(results[0] <= 10)),
        ... )
        >>> @benchrun.hookimpl
        ... def benchrun_graders():
        ...     return [brevity]
    """

    name: str
    build_requests: Callable[[GradingCase], Sequence[Any] | Grade]
    connect: Callable[[GraderContext], AbstractContextManager[Callable[[Any], Any]]] | None = None
    run_requests: (
        Callable[[GraderContext, Sequence[tuple[str, Any]]], Iterator[tuple[str, Any]]] | None
    ) = None
    build_grade: Callable[[GradingCase, list[Any]], Grade]
    version: str = "1"
    parameters: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    templates: tuple[str, ...] = ()
    gold_kind: Literal["text", "list"] | None = None
    validate_gold: Callable[[Any], Iterable[str]] | None = None
    reference_key: str | None = "gold"
    extract: str = "verbatim"
    range: tuple[float, float] = (0, 1)
    better: Literal["higher", "lower"] = "higher"
    clips_mean: bool = False
    get_max_weight: Callable[[Mapping[str, Any]], float | None] | None = None
    list_tags: Callable[[GradingCase], Iterable[str]] | None = None
    summarize: Callable[[list[Grade]], Data] | None = None
    summarize_results: Callable[[GraderContext, list[Any]], Data] | None = None
    setting_names: tuple[str, ...] = ()
    resolve_settings: Callable[[GraderContext], Data] | None = None
    executor: Literal["threads", "processes"] = "threads"
    concurrency: int | None = None
    estimate_cost: Callable[[GraderContext, list[Any]], Data] | None = None
    build_injection: Callable[[GradingCase], str] | None = None
    build_gold_requests: Callable[[GradingCase], Sequence[Any]] | None = None
    find_gold_errors: Callable[[GradingCase, list[Any]], Iterable[str]] | None = None

    def __post_init__(self) -> None:
        if (self.connect is None) == (self.run_requests is None):
            raise ValueError(f"{self.name} needs either `connect` or `run_requests`")
        if None in self.range or self.range[0] >= self.range[1]:
            raise ValueError(f"{self.name}: `range` must have low < high, not {self.range}")
        if self.better not in ("higher", "lower"):
            raise ValueError(f"{self.name}: `better` must be higher or lower, not {self.better!r}")
        undeclared = set(self.templates) - self.parameters.keys()
        if undeclared:
            raise ValueError(f"{self.name}: the templates {sorted(undeclared)} are not parameters")


type Grades = Mapping[str, Grade | Ungraded]
"""The grades of one prediction, by metric. A metric whose answer is absent has no entry."""
