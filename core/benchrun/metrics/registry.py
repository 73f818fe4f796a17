"""The descriptor of a metric type."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import jsonschema_rs
import numpy as np

from benchrun.datatypes.benchmark import AnswerKind
from benchrun.datatypes.directions import Direction

Numbers = np.ndarray[Any, np.dtype[np.float64]]  # NDArray's repr varies by NumPy version
WeightedStatistic = Callable[[Numbers], float | None]
_RANGE_BY_SCALE = {"log": (0, None), "fisher": (-1, 1)}


@dataclass(frozen=True, kw_only=True)
class MetricType:
    """A way to score one field, which any `benchmark.yaml` can then name as a metric's `type`.

    A type scores each case, with `score`; or pools counts, with `counts` and `pool`; or needs all
    the numbers at once, as ranks do, with `weighted`. benchrun adds the interval, the slices and
    the paired test. It calls the functions once for each distinct pair of gold and answer, so they
    must depend on their arguments alone.

    Args:
        name: The value of `type` that selects this metric type. It must be unique.
        takes: The kind of answer. A `label` is one value, matched to gold's spelling, and its
            gold may be a list of correct answers. A `class` is a label from a closed set: cases
            with several correct answers are excluded, and an answer outside the set is `None`.
            `text` is passed as it was written, and its gold may be a list of texts. A `quote`
            is text whose gold may also be an empty list, for a question with no answer. A
            `probability` is a number from 0 to 1, and its gold is passed as 1 or 0. A `grade` is a
            number or a boolean with no gold. A `set` is a list whose order does not count, and
            `tags` are a list of BIO tags. The others are `number`, `list` and `mapping`.
        score: Gets gold, the answer and the parameters, and returns the case's value. It is not
            called for a missing or invalid answer, which gets the worst end of `range`.
        counts: Gets the same, and returns the numbers that the case adds to the totals, by any
            hashable key. A missing or invalid answer is `None`, and must count as wrong.
        pool: Gets the totals that are not zero and the parameters, and returns the metric's
            value, or `None` if it is undefined. It is not called if every total is zero.
        noise: For a `pool` that noise biases upwards, such as a sum of absolute gaps. Gets the
            totals, those of a bootstrap sample and the parameters, and returns the distance between
            the two. The interval extends down by the 97.5th percentile of that distance.
        weighted: Gets two NumPy arrays, with gold and the answer of each distinct pair, and the
            parameters. A missing or invalid answer is NaN. It returns a function from each pair's
            number of cases to the value or `None`, which is called for every bootstrap sample.
        interval_scale: For a `pool` or `weighted` of squared errors: `log` for a root mean square,
            with `range=(0, None)`, or `fisher` for a correlation, with `range=(-1, 1)`. On that
            scale, the interval is extended for rare, large errors that a small sample may lack.
        parameters: The JSON Schema of each further key that the metric's declaration may have.
            One without a `default` is required.
        infer_parameters: Gets the distinct values of gold and the parameters, once. It returns the
            parameters to add or replace for `score` and `counts`, such as a tokenizer.
        range: The lowest and the highest value, with `None` for no bound. If the worst end is
            open, or `better` is `None`, one missing or invalid answer makes the metric `null`.
        better: Which direction is better, or `None` for neither.
        needs_every_answer: A missing or invalid answer makes the metric `null`: none is worst.
        needs_labels: `score` or `counts` also gets `labels`, the collection of the field's labels.
        undefined: The reason that reports give when the value is `None`.

    Example:
        >>> def match_prefix(gold, answer, length):
        ...     return float(gold[:length] == answer[:length])
        >>> prefix_match = benchrun.MetricType(
        ...     name="prefix_match",
        ...     takes="text",
        ...     score=match_prefix,
        ...     parameters={"length": {"type": "integer", "minimum": 1, "default": 3}},
        ... )
        >>> @benchrun.hookimpl
        ... def benchrun_metric_types():
        ...     return [prefix_match]
        >>> prefix_match.score("E11.9", "E11.2", length=3)
        1.0
    """

    name: str
    takes: AnswerKind
    score: Callable[..., float] | None = None
    counts: Callable[..., Mapping[Any, float]] | None = None
    pool: Callable[..., float | None] | None = None
    noise: Callable[..., float] | None = None
    weighted: Callable[..., WeightedStatistic] | None = None
    interval_scale: Literal["log", "fisher"] | None = None
    parameters: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    infer_parameters: Callable[..., Mapping[str, Any]] | None = None
    range: tuple[float | None, float | None] = (0, 1)
    better: Direction | None = "higher"
    needs_every_answer: bool = False
    needs_labels: bool = False
    undefined: str = ""

    def __post_init__(self) -> None:
        implementations = [
            function
            for function in (self.score, self.counts, self.weighted)
            if function is not None
        ]
        if len(implementations) != 1 or (self.counts is None) != (self.pool is None):
            raise ValueError(
                f"{self.name} needs either `score`, or both `counts` and `pool`, or `weighted`"
            )
        if self.weighted and self.takes not in ("number", "probability"):
            raise ValueError(f"{self.name}: `weighted` takes a number or a probability")
        if self.takes not in get_args(AnswerKind):
            kinds = ", ".join(get_args(AnswerKind))
            raise ValueError(f"{self.name}: `takes` must be one of {kinds}, not {self.takes!r}")
        if self.better not in ("higher", "lower", "zero", None):
            raise ValueError(
                f"{self.name}: `better` must be higher, lower, zero or None, not {self.better!r}"
            )
        if self.interval_scale and (
            self.score or _RANGE_BY_SCALE.get(self.interval_scale) != tuple(self.range)
        ):
            raise ValueError(
                f"{self.name}: `interval_scale` needs `pool` or `weighted`, and a scale and "
                f"`range` from {_RANGE_BY_SCALE}, not {self.interval_scale!r} and {self.range}"
            )
        for key, schema in self.parameters.items():
            validator = jsonschema_rs.validator_for(dict(schema))
            if schema.get("default") is not None and not validator.is_valid(schema["default"]):
                raise ValueError(f"{self.name}: the default of {key} does not match its schema")
        low, high = self.range
        if low is not None and high is not None and low >= high:
            raise ValueError(f"{self.name}: `range` must have low < high, not {self.range}")
