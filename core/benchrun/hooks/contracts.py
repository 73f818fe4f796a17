"""Validates the return values of hooks, so that a bug in a plugin cannot produce a wrong score."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from math import isfinite
from pathlib import PureWindowsPath
from typing import Any

import msgspec

from benchrun.datatypes.benchmark import Benchmark, Metric
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.records import File, Record
from benchrun.datatypes.results import Mean, Score, Statistic
from benchrun.datatypes.values import Data, listing
from benchrun.datatypes.views import Bars, Cell, Curves, Part, Steps, Table, View, is_ragged

_ErrorWrapper = Callable[[str], AbstractContextManager[None]]
_ROUNDING_TOLERANCE = 1e-9
"""A value at most this far outside its metric's range is clamped instead of rejected."""


class HookContractError(Exception):
    """A hook violated its contract."""


def check_type(value: Any, *types: type) -> Any:
    """Return `value`, or raise `HookContractError` if it is not an instance of `types`."""
    if not isinstance(value, types):
        expected = " or ".join(kind.__name__ for kind in types)
        raise HookContractError(f"expected {expected}, found {type(value).__name__}")
    return value


def check_record(value: Any) -> Data:
    """Return a mapping as a new dict."""
    return dict(check_type(value, Mapping))


def check_invariant_result(value: Any) -> Iterable[Any]:
    """Return the messages that an invariant returned. One that only asserts returns `None`."""
    if value is None:
        return ()
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        type_name = type(value).__name__
        raise HookContractError(
            f"an invariant must assert or yield its messages, not return {type_name}"
        )
    messages: Iterable[Any] = value
    return messages


def check_view_part(part: Any) -> Part:
    """Return `part` as it would be loaded from a saved report."""
    check_type(part, str, Table, Steps, Bars, Curves)
    if isinstance(part, str):
        return str(part)
    if isinstance(part, Table):
        rows = []
        for row in part.rows:
            rows.append([cell if isinstance(cell, Cell) else str(cell) for cell in row])
        part = Table(list(part.columns), rows)
        if is_ragged(part):
            raise HookContractError("each row of a table needs one cell for each column")
    json_value = json.loads(json.dumps(msgspec.to_builtins(part), allow_nan=False))
    loaded: Part = msgspec.convert(json_value, type(part))
    return loaded


def check_view(value: Any) -> View:
    view: View = check_type(value, View)
    return replace(view, parts=[check_view_part(part) for part in view.parts])


def check_file(file: File) -> File:
    """Return `file` with its records copied. Its path must be inside the release."""
    path = PureWindowsPath(file.name)  # accepts both path separators
    if path.anchor or ".." in path.parts or not path.parts:
        raise HookContractError(f"the file {file.name} is outside the release directory")
    if isinstance(file.content, str):
        return file
    return File(file.name, [check_record(row) for row in file.content])


def index_by_name(results: Iterable[Iterable[Any]], item_type: type) -> dict[str, Any]:
    """Return the items that the implementations of a hook returned, by unique name."""
    items: dict[str, Any] = {}
    for result in results:
        for item in result:
            check_type(item, item_type)
            if items.setdefault(item.name, item) is not item:
                raise HookContractError(f"duplicate {item_type.__name__} name {item.name!r}")
    return items


def require_hooks(benchmark: Benchmark, implements: Callable[[str], bool]) -> None:
    """Raise `HookContractError` if a declared metric has no hook to compute it."""
    for hook, over_cases in (("benchrun_score", True), ("benchrun_aggregate", False)):
        names = get_plugin_metrics(benchmark, over_cases)
        if names and not implements(hook):
            raise HookContractError(f"missing hook {hook} for the metrics {listing(names)}")


class CheckedScore(msgspec.Struct):
    """A validated `Score`. `values` are in declaration order."""

    values: tuple[float | None, ...]
    notes: tuple[str, ...]
    invalid: str | None
    findings: tuple[Finding, ...]
    keep: Any
    excluded: str | None


def check_score(value: Any, plugin_metrics: Mapping[str, Metric]) -> CheckedScore:
    """Validate a result of `benchrun_score` against the plugin's metrics over cases."""
    score: Score = value if type(value) is Score else check_type(value, Score)
    values = score.metrics
    if score.invalid or score.excluded:
        values = {name: metric.worst for name, metric in plugin_metrics.items()} | dict(values)
    if values.keys() != plugin_metrics.keys():
        _check_metric_names(values, plugin_metrics)
    if isinstance(score.notes, str):
        raise HookContractError("notes must be a list of strings")

    ordered_values = map(values.__getitem__, plugin_metrics)  # `map` is faster on this hot path
    checked_values = tuple(
        map(check_metric_value, ordered_values, plugin_metrics.values(), strict=True)
    )
    notes = tuple(map(str, score.notes)) if score.notes else ()
    findings: tuple[Finding, ...] = ()
    if score.findings:
        findings = tuple([check_type(finding, Finding) for finding in score.findings])
    return CheckedScore(checked_values, notes, score.invalid, findings, score.keep, score.excluded)


def check_counts(value: Any, metric: Metric) -> tuple[tuple[Any, float], ...]:
    """Return a metric type's counts as `(key, count)` pairs. Each count must be finite."""
    items = tuple(check_type(value, Mapping).items())
    if not all(isfinite(count) for _, count in items):
        raise HookContractError(f"the counts of {metric.name} must be finite numbers")
    return items


def check_aggregates(
    aggregates: Data, benchmark: Benchmark, wrap_errors: _ErrorWrapper
) -> dict[str, Mean | Statistic]:
    """Validate a result of `benchrun_aggregate`. A `Statistic` is checked on each call."""
    plugin_metrics = get_plugin_metrics(benchmark, over_cases=False)
    _check_metric_names(aggregates, plugin_metrics)

    def check_aggregate(aggregate: Mean | Statistic, metric: Metric) -> Mean | Statistic:
        if isinstance(aggregate, Mean):
            return Mean(
                [(members, check_metric_value(value, metric)) for members, value in aggregate.units]
            )

        def compute_value(totals: Mapping[Any, float]) -> float | None:
            with wrap_errors(f"in the statistic {metric.name}"):
                return check_metric_value(aggregate.function(totals), metric)

        return Statistic(list(aggregate.counts), compute_value)

    checked_aggregates: dict[str, Mean | Statistic] = {}
    for name, metric in plugin_metrics.items():
        aggregate = check_type(aggregates[name], Mean, Statistic)
        checked_aggregates[name] = check_aggregate(aggregate, metric)
    return checked_aggregates


def get_plugin_metrics(benchmark: Benchmark, over_cases: bool) -> dict[str, Metric]:
    """Return the metrics of `benchrun_score` if `over_cases`, else of `benchrun_aggregate`."""
    return {
        name: metric
        for name, metric in benchmark.metrics.items()
        if metric.from_plugin and (metric.over == "case") == over_cases
    }


def _check_metric_names(actual: Mapping[str, Any], declared: Mapping[str, Metric]) -> None:
    if undeclared := sorted(actual.keys() - declared.keys()):
        raise HookContractError(f"metrics not declared for this hook: {listing(undeclared)}")
    if missing := declared.keys() - actual.keys():
        raise HookContractError(f"missing metrics: {listing(sorted(missing))}")


def check_metric_value(value: Any, metric: Metric) -> float | None:
    """Return `value` as a float in the metric's range. A rounding error is clamped."""
    if value is None:
        return None
    if isinstance(value, str) or not isfinite(number := float(value)):
        raise HookContractError(
            f"{metric.name} is {value!r}; expected a finite number, or None if undefined"
        )
    low, high = metric.range
    if low is not None and number < low:
        clamped = float(low)
    elif high is not None and number > high:
        clamped = float(high)
    else:
        return number
    if abs(clamped - number) > _ROUNDING_TOLERANCE:
        raise HookContractError(
            f"{metric.name} is {number}, outside its declared range {list(metric.range)}"
        )
    return clamped


def check_required_metric_value(value: Any, metric: Metric) -> float | None:
    """Like `check_metric_value`, but reject `None`, which would shrink the denominator."""
    if value is None:
        raise HookContractError(f"{metric.name} is None; expected a number for every answer")
    return check_metric_value(value, metric)


def check_records(items: Iterable[Any]) -> Iterator[Record | Finding]:
    """Yield the items of a loader or a reader. Records are copied, since it may reuse a dict."""
    for item in items:
        if isinstance(check_type(item, Record, Finding), Record):
            item = replace(item, data=dict(item.data))
        yield item
