"""The metric types that a benchmark can use, and the calls to their functions."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from benchrun.datatypes.benchmark import Metric
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.graders import Grader
from benchrun.datatypes.labels import Labels
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import copy_without_nulls
from benchrun.hooks import contracts
from benchrun.hooks.manager import PluginManager
from benchrun.hooks.registration import BUILTIN
from benchrun.metrics.registry import MetricType, WeightedStatistic

type _Check[T] = Callable[[Any, Metric], T]


class MetricTypes:
    """Calls the functions of metric types, checks their results, and attributes their errors."""

    def __init__(self, manager: PluginManager) -> None:
        self._manager = manager
        metric_types = manager.collect("benchrun_metric_types", MetricType)
        self.by_name = {metric_type.name: metric_type for metric_type in metric_types}

    def infer_parameters(self, metric: Metric, gold_values: Sequence[Any]) -> Metric:
        """Return `metric` with the parameters that its type infers from `gold_values`."""
        infer = self.get_type(metric).infer_parameters
        inferred = self._call(metric, _skip_check, infer, gold_values, **metric.parameters)
        return replace(metric, parameters={**metric.parameters, **inferred})

    @cached_property
    def graders(self) -> dict[str, Grader]:
        """The graders by name. The first use imports the built-in ones."""
        graders = self._manager.collect("benchrun_graders", Grader)
        for grader in graders:
            if grader.name in self.by_name:
                error = contracts.HookContractError(f"duplicate metric type name {grader.name!r}")
                raise self._manager.get_owner(grader).build_error(
                    "in benchrun_graders", None, error
                )
        return {grader.name: grader for grader in graders}

    def select_for_declaration(self, metrics: Mapping[str, Any]) -> dict[str, MetricType | Grader]:
        """Return the types that `metrics` may name. Graders are imported only if needed."""
        has_other_type = any(
            "type" in keys and keys["type"] not in self.by_name for keys in metrics.values()
        )
        if has_other_type or self._manager.get_implementers("benchrun_graders"):
            return {**self.by_name, **self.graders}
        return {**self.by_name}

    def wrap_grader_errors(
        self, grader: Grader, case: Case | None = None
    ) -> AbstractContextManager[None]:
        """Return a context in which an exception is attributed to the plugin that has `grader`."""
        return self._manager.get_owner(grader).wrap_errors(f"in the grader {grader.name}", case)

    def score_case(self, metric: Metric, gold: Any, answer: Any, labels: Labels) -> float | None:
        """Return the metric's value for one answer."""
        return self._call_for_case(
            metric, "score", contracts.check_required_metric_value, gold, answer, labels
        )

    def compute_counts(
        self, metric: Metric, gold: Any, answer: Any, labels: Labels
    ) -> tuple[tuple[Any, float], ...]:
        """Return the `(key, count)` pairs that one answer adds to the totals of a pooled metric."""
        if self.get_type(metric).weighted:  # the key is the pair of gold and answer
            key = (_normalize_float(gold), _normalize_float(answer))
            return ((key, 1),)
        return self._call_for_case(metric, "counts", contracts.check_counts, gold, answer, labels)

    def pool_counts(self, metric: Metric, totals: Mapping[Any, float]) -> float | None:
        """Return the value of a pooled metric, or `None` if `totals` is empty."""
        if not totals:
            return None
        pool: Any = self.get_type(metric).pool
        return self._call(metric, contracts.check_metric_value, pool, totals, **metric.parameters)

    def compute_noise(
        self, metric: Metric, totals: Mapping[Any, float], sample: Mapping[Any, float]
    ) -> Any:
        if not sample:
            return None
        noise = self.get_type(metric).noise
        return self._call(metric, _skip_check, noise, totals, sample, **metric.parameters)

    def prepare_weighted(self, metric: Metric, pairs: Sequence[Any]) -> WeightedStatistic:
        """Return the metric as a function of the weights of `pairs`, the keys of its counts."""
        gold, answers = np.array(pairs, dtype=float).reshape(-1, 2).T.copy()
        prepare: Any = self.get_type(metric).weighted
        function = self._call(metric, _skip_check, prepare, gold, answers, **metric.parameters)
        return partial(self._call, metric, contracts.check_metric_value, function)

    def get_type(self, metric: Metric) -> MetricType:
        return self.by_name[str(metric.type)]

    def is_builtin(self, metric: Metric) -> bool:
        return self._manager.get_owner(self.get_type(metric)) is BUILTIN

    def _call_for_case[T](
        self,
        metric: Metric,
        function_name: str,
        check: _Check[T],
        gold: Any,
        answer: Any,
        labels: Labels,
    ) -> T:
        metric_type = self.get_type(metric)
        kwargs = metric.parameters
        if metric_type.needs_labels:
            kwargs = {**kwargs, "labels": labels}
        # The function may mutate its arguments, which must not affect the next metric.
        copies = copy_without_nulls([gold, answer])
        return self._call(metric, check, getattr(metric_type, function_name), *copies, **kwargs)

    def _call[T](
        self, metric: Metric, check: _Check[T], function: Any, /, *args: Any, **kwargs: Any
    ) -> T:
        try:
            return check(function(*args, **kwargs), metric)
        except UsageError:  # an optional dependency is missing
            raise
        except (Exception, SystemExit) as error:
            owner = self._manager.get_owner(self.get_type(metric))
            if owner is BUILTIN:  # a built-in type fails only on the benchmark's input
                owner = self._manager.benchmark or owner
            raise owner.build_error(f"in the metric type {metric.type}", None, error) from error


def _normalize_float(number: float | None) -> float | None:
    """Convert `1` to `1.0` and `-0.0` to `0.0`, so that equal keys sort the same way."""
    return None if number is None else number + 0.0


def _skip_check(value: Any, metric: Metric) -> Any:
    return value
