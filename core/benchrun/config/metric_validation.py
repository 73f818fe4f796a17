"""Finds the problems in the `metrics` of a `benchmark.yaml` that its schema cannot detect."""

from collections.abc import Iterator, Mapping
from typing import Any

import jsonschema_rs

from benchrun.config.declared_metrics import (
    COMMON_KEYS,
    CORE_KEYS,
    DERIVED_KEYS,
    DERIVED_PARAMETERS,
    PLUGIN_KEYS,
    TYPED_KEYS,
    MetricTypesByName,
)
from benchrun.config.yaml_file import ConfigProblem, KeyPath
from benchrun.datatypes.benchmark import Metric
from benchrun.datatypes.graders import Grader
from benchrun.datatypes.values import Data, format_unknown_name, listing, show
from benchrun.metrics.registry import MetricType

_COMBINATIONS = {
    "pair": ("mean", "all"),
    "group": ("mean", "all"),
    "slice": ("mean",),
    "repeats": ("any", "all", "majority"),
}


def find_key_problems(
    metrics: Mapping[str, Any], types: MetricTypesByName, has_python: bool
) -> Iterator[ConfigProblem]:
    """Yield a problem for each missing, unknown or inapplicable key of each metric."""
    known_keys = CORE_KEYS.union(
        DERIVED_PARAMETERS, *(metric_type.parameters for metric_type in types.values())
    )
    for name, keys in metrics.items():
        key_path = ("metrics", name)
        required = set[str]()
        allowed = PLUGIN_KEYS
        if "type" in keys:
            if keys["type"] not in types:
                hint = "an extension's type needs that extension installed, or selected with -p"
                message = format_unknown_name("metric type", keys["type"], sorted(types))
                yield (*key_path, "type"), f"{message} ({hint})"
                continue
            metric_type = types[keys["type"]]
            required, allowed = _get_typed_metric_keys(metric_type, keys)
            for key in sorted(CORE_KEYS & metric_type.parameters.keys()):
                message = f"the type {metric_type.name} cannot have a parameter named {show(key)}"
                yield key_path, message
            yield from _find_parameter_problems(key_path, keys, metric_type.parameters)
        elif "of" in keys:
            required, allowed = _get_derived_metric_keys(keys)
            yield from _find_parameter_problems(key_path, keys, DERIVED_PARAMETERS)
        elif not has_python and keys.keys() <= CORE_KEYS:
            hint = "add a `type`, or pass the benchmark's .py file or installed name as --plugin"
            yield key_path, f"the metric {show(name)} needs Python; {hint}"
            continue
        for key in sorted(required - keys.keys()):
            yield key_path, f"the metric {show(name)} needs the key {show(key)}"
        for key in sorted(keys.keys() - allowed - COMMON_KEYS):
            message = f"the key {show(key)} does not apply to the metric {show(name)}"
            if key not in known_keys:
                hint = format_unknown_name("key", key, sorted(CORE_KEYS | allowed))
                message = f"metrics.{name}.{key}: {hint}"
            yield (*key_path, key), message
        for key in ("of", "lower_bound"):
            if key in keys and keys[key] not in metrics:
                yield (*key_path, key), format_unknown_name("metric", keys[key], list(metrics))


def _get_typed_metric_keys(
    metric_type: MetricType | Grader, keys: Data
) -> tuple[set[str], set[str]]:
    """Return the required keys and all the allowed keys of a metric of `metric_type`."""
    parameters = metric_type.parameters
    required = TYPED_KEYS | {key for key in parameters if "default" not in parameters[key]}
    optional = {"answered_only", *parameters}
    if isinstance(metric_type, Grader):
        allowed = required | optional
        if not metric_type.gold_kind:
            required = required - {"gold"}
        return required, allowed

    if metric_type.takes == "grade":
        required.remove("gold")
        optional |= {"range", "better"}
    if metric_type.takes == "probability" and "of" in keys:
        required = required - {"gold"} | {"of"}
        optional.discard("positive")
    return required, required | optional


def _get_derived_metric_keys(keys: Data) -> tuple[set[str], set[str]]:
    """Return the required keys and all the allowed keys of a derived metric."""
    required = {"over"}
    optional = set(DERIVED_KEYS)
    if keys.get("over") == "slice":
        required.add("slice")
    if keys.get("over") == "repeats":
        required.add("combine")
        if keys.get("combine") != "majority":
            optional.add("k")
    return required, required | optional


def _find_parameter_problems(
    key_path: KeyPath, keys: Data, schemas: Mapping[str, Any]
) -> Iterator[ConfigProblem]:
    for key, schema in schemas.items():
        if key in keys:
            for error in jsonschema_rs.iter_errors(dict(schema), keys[key]):
                yield (*key_path, key), f"{key}: {error.message}"


def find_relation_problems(
    metrics: Mapping[str, Metric], declaration: Mapping[str, Any]
) -> Iterator[ConfigProblem]:
    """Yield each inconsistency within a metric, between metrics, or with `declaration`."""
    for name, metric in metrics.items():
        key_path = ("metrics", name)
        low, high = metric.range
        if low is not None and high is not None and low >= high:
            yield (*key_path, "range"), f"expected `range` to be ascending, found [{low}, {high}]"
        if metric.better == "zero" and not (low or 0) <= 0 <= (high or 0):
            yield (*key_path, "better"), f"`better: zero` needs 0 in `range`, found [{low}, {high}]"
        if metric.needs_every_case and metric.over != "case":
            yield (*key_path, "needs_every_case"), "`needs_every_case` requires a mean over cases"
        if metric.of is None:
            continue
        if problem := _find_base_problem(metric, metrics[metric.of]):
            yield (*key_path, "of"), f"{show(metric.of)} {problem}"
        if metric.type:
            continue
        combinations = _COMBINATIONS.get(metric.over)
        is_undeclared = metric.over in ("pair", "group") and metric.over not in declaration
        if not combinations or is_undeclared:
            message = "`over` must be a declared `pair` or `group`, or `slice` or `repeats`"
            yield (*key_path, "over"), message
        elif metric.combine not in combinations:
            message = f"over {metric.over}, `combine` is one of: {listing(combinations)}"
            yield (*key_path, "combine"), message


def _find_base_problem(metric: Metric, base: Metric) -> str | None:
    """Return why `metric` cannot be derived from `base`, or `None` if it can."""
    if metric.over == "slice" and base.is_derived and base.over == "repeats":
        return None
    if base.over != "case":
        return "is not a mean over cases"
    needs_answers = metric.type or metric.combine == "majority"
    if needs_answers and (not base.type or base.takes == "probability"):
        return "must be a metric with a `type` that scores an answer"
    needs_best = metric.type or (metric.over == "repeats" and metric.combine != "majority")
    if needs_best and base.best is None:
        return "has no best value, so no case can count as correct"
    return None
