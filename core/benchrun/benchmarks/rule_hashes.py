"""Hashes the scoring rules. Saved reports hold these hashes, so the hashed keys must not change."""

from collections.abc import Mapping
from typing import Any

from benchrun.benchmarks.plugin import Plugin
from benchrun.datatypes.benchmark import Metric, restore_original_hashes
from benchrun.datatypes.values import Data, hash_content, show
from benchrun.results.migrations import omit_original_parameters

_HASHED_KEYS = (
    "name",
    "range",
    "better",
    "over",
    "type",
    "gold",
    "prediction",
    "of",
    "combine",
    "lower_bound",
    "tolerance",
    "relative_tolerance",
)
# Keys of `benchmark.yaml` that change no score, or that `build_lock` records in another way.
_NON_RULE_KEYS = (
    "example",
    "published",
    "build_options",
    "incidental",
    "same_rules",
    "schemas",
    "scorer_version",
)
_PROSE_KEYS = ("description", "title", "notice", "$comment")
_RULE_HASH_LENGTH = 12
"""The number of leading characters of each rule's hash that a report stores."""


def hash_scoring_rules(
    plugin: Plugin, metrics: Mapping[str, Metric] | None = None
) -> dict[str, str]:
    """Return the hashes by which `compare` detects a rule change without a version bump.

    `metrics` replaces the declared metrics, to include the parameters that were inferred from gold.
    """
    benchmark = plugin.benchmark
    schema = plugin.schemas.get("prediction")
    metrics = metrics or benchmark.metrics
    rules = {
        "metrics": {name: _serialize_metric(metric) for name, metric in metrics.items()},
        "answers": {
            f"{answer.field} {answer.gold}": answer.serialize() for answer in benchmark.answers
        },
        "labels": {field: sorted(map(show, labels)) for field, labels in benchmark.labels.items()},
        "grouping": [benchmark.id, benchmark.group, benchmark.pair],
        "the prediction schema": list(schema.documents.values()) if schema else None,
    }
    if benchmark.extract_gold or benchmark.extract_prediction:
        rules["extract"] = [
            {rule.field: rule.serialize() for rule in benchmark.extract_gold},
            {rule.field: rule.serialize() for rule in benchmark.extract_prediction},
        ]
    hashes = {name: hash_content(rule)[:_RULE_HASH_LENGTH] for name, rule in rules.items()}
    return restore_original_hashes(benchmark, hashes)


def _serialize_metric(metric: Metric) -> Data:
    rule = {key: getattr(metric, key) for key in _HASHED_KEYS}
    rule |= {"description": "", "on_screen": True, **omit_original_parameters(metric)}
    if metric.answered_only:
        rule["answered_only"] = True
    return rule


def hash_rules(plugin: Plugin) -> dict[str, str]:
    """Return a lock's `rules`: the scorer version, and the hash of each key and each schema."""
    declared = _remove_prose(plugin.raw_declaration)
    rules = {"scorer_version": plugin.benchmark.scorer_version}
    for key in sorted(declared):
        if key not in _NON_RULE_KEYS:
            rules[key] = hash_content(declared[key])

    for role, schema in plugin.schemas.items():
        hashes = sorted(
            hash_content(_remove_prose(document)) for document in schema.documents.values()
        )
        rules[f"schemas.{role}"] = hash_content(hashes)
    return rules


def _remove_prose(value: Any) -> Any:
    """Return `value` without descriptions, titles and comments, which affect no score."""
    if isinstance(value, list):
        return [_remove_prose(item) for item in value]
    if not isinstance(value, dict):
        return value

    kept: dict[Any, Any] = {}
    for key, item in value.items():
        is_prose = key in _PROSE_KEYS and isinstance(item, str)
        if not is_prose:
            kept[key] = _remove_prose(item)
    return kept
