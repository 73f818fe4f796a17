"""Parses the `metrics` of a `benchmark.yaml`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from benchrun.config.graded_metrics import get_grader_defaults
from benchrun.datatypes.benchmark import Metric
from benchrun.datatypes.graders import Grader
from benchrun.datatypes.values import Data
from benchrun.metrics.registry import MetricType

TYPED_KEYS = {"type", "gold", "prediction"}
DERIVED_KEYS = {"of", "over", "combine"}
PLUGIN_KEYS = {"over", "range", "better", "answered_only", "needs_every_case"}
COMMON_KEYS = {"description", "lower_bound", "on_screen"}
CORE_KEYS = TYPED_KEYS | DERIVED_KEYS | PLUGIN_KEYS | COMMON_KEYS

# These are not in CORE_KEYS, so that a metric type may have a parameter of the same name.
DERIVED_PARAMETERS: Mapping[str, Data] = {
    "k": {"type": "integer", "minimum": 1},
    "slice": {"type": "string", "minLength": 1},
}

MetricTypesByName = Mapping[str, MetricType | Grader]


def convert_lists_to_tuples(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in keys.items()}


def parse_metrics(declared: Mapping[str, Any], types: MetricTypesByName) -> dict[str, Metric]:
    """Return the metrics by name. `declared` must have passed `find_key_problems`."""
    metrics = {}
    for name, keys in declared.items():
        explicit = {key: value for key, value in keys.items() if key in CORE_KEYS}
        implied: dict[str, Any] = {}
        if "type" in keys:
            implied = _get_type_defaults(types[keys["type"]], keys)
        elif "of" in keys:
            implied = {"parameters": {key: keys[key] for key in DERIVED_PARAMETERS if key in keys}}
        metrics[name] = Metric(name=name, **convert_lists_to_tuples(implied | explicit))
    # A mean over slices may derive from a metric over repeats, so it is resolved last.
    for metric in sorted(metrics.values(), key=lambda metric: metric.over == "slice"):
        if metric.is_derived and metric.combine in ("mean", "majority"):
            base = metrics[str(metric.of)]
            metrics[metric.name] = replace(metric, range=base.range, better=base.better)
    return metrics


def _get_type_defaults(metric_type: MetricType | Grader, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Return the attributes that a metric inherits from its type."""
    if isinstance(metric_type, Grader):
        return get_grader_defaults(metric_type, keys)
    parameters = metric_type.parameters.items()
    return {
        "takes": metric_type.takes,
        "range": metric_type.range,
        "better": metric_type.better,
        "over": "case" if metric_type.score else "set",
        "needs_every_answer": metric_type.needs_every_answer,
        "parameters": {key: keys.get(key, schema.get("default")) for key, schema in parameters},
    }


def derive_group_metric(primary: Metric, metrics: Mapping[str, Metric]) -> dict[str, Metric]:
    """Return the primary metric with equal weight per group, if it is not declared already."""
    name = f"{primary.name}_by_group"
    declared = {(metric.of, metric.over, metric.combine) for metric in metrics.values()}
    if primary.over != "case" or name in metrics or (primary.name, "group", "mean") in declared:
        return {}
    return {
        name: Metric(
            name=name,
            description=f"{primary.name} with equal weight for each group, not pooled over cases",
            range=primary.range,
            better=primary.better,
            of=primary.name,
            over="group",
        )
    }
