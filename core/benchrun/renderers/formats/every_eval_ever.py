"""The format `eee`: Every Eval Ever, version 0.3.0, with one result for each metric."""

import hashlib
import json
import os
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.renderer import (
    DirectoryRenderer,
    Renderer,
)
from benchrun.datatypes.results import MetricResult
from benchrun.datatypes.values import Data, as_text, copy_without_nulls, listing, show
from benchrun.hooks.markers import hookimpl

if TYPE_CHECKING:
    from benchrun.results.report import Report

_CHOICES = {
    "evaluator_relationship": ("other", "first_party", "third_party", "collaborative"),
    "deployment_type": ("unknown", "self_deployed", "externally_managed"),
    "model_availability": ("unknown", "open_weights", "closed_weights"),
}
"""The allowed values of some keys of `meta`. The first of each is its default."""
_DEVELOPERS = {
    r"(chat)?gpt-([345]|oss)|o[134](-|$)": "openai",
    r"claude-": "anthropic",
    r"gemini-": "google",
}
"""Hosted models, whose names have no prefix. An open model's name may be anyone's fine-tune."""
_INVALID_DIRECTORY_NAME = re.compile(
    r'(?is)|data|unknown|(con|prn|aux|nul|com[1-9]|lpt[1-9])(\..*)?|.*[. ]|.*[<>"\\|?*\x00-\x1f].*'
)
"""The names that the datastore rejects: its own reserved names, and those invalid on Windows."""


@hookimpl
def benchrun_renderers() -> list[Renderer]:
    return [DirectoryRenderer("eee", render_eee, ["report"], get_output_path=get_datastore_path)]


def render_eee(report: Report) -> str:
    meta = report.meta
    if not meta.get("model"):
        raise UsageError("the Every Eval Ever format requires a model name; add --meta model=NAME")
    selected = {key: meta.get(key, choices[0]) for key, choices in _CHOICES.items()}
    for key, value in selected.items():
        if value not in _CHOICES[key]:
            raise UsageError(f"--meta {key} is one of {listing(_CHOICES[key])}, not {show(value)}")
    now = os.environ.get("SOURCE_DATE_EPOCH") or str(int(time.time()))
    model = meta.get("model_id", meta["model"])
    record = {
        "schema_version": "0.3.0",
        "evaluation_id": f"{report.benchmark.name}/{model}/{now}",
        "retrieved_timestamp": now,
        "source_metadata": {
            "source_type": "evaluation_run",
            "source_organization_name": meta.get("organization", "unknown"),
            "evaluator_relationship": selected.pop("evaluator_relationship"),
        },
        "eval_library": {"name": "benchrun", "version": report.benchrun_version},
        "model_info": {
            "name": meta["model"],
            "id": model,
            "developer": meta.get("developer") or _infer_developer(model),
            "additional_details": selected,
        },
        "evaluation_results": [
            _build_metric_result(report, name, metric)
            for name, metric in report.metrics.items()
            if metric.value is not None and metric.better in ("higher", "lower")
        ],
    }
    return json.dumps(copy_without_nulls(record), indent=2) + "\n"


def get_datastore_path(directory: Path, report: Report, text: str) -> Path:
    """Return the datastore's path for an export: `data/BENCHMARK/DEVELOPER/MODEL/UUID.json`."""
    import uuid

    model = json.loads(text)["model_info"]
    developer, slash, name = model["id"].partition("/")
    if not slash:
        developer = model.get("developer")
        name = model["id"]
    if not developer:
        raise UsageError(
            f"the datastore path needs the developer of {show(name)}; add --meta developer=NAME"
        )
    parts = [re.sub("[/:]", "_", part.strip()) for part in (report.benchmark.name, developer, name)]
    for part in parts:
        if _INVALID_DIRECTORY_NAME.fullmatch(part):
            hint = "choose another with --meta model_id=DEVELOPER/MODEL"
            raise UsageError(f"the datastore allows no directory named {show(part)}; {hint}")
    if directory.resolve().name != "data":
        directory /= "data"
    # The UUID comes from the content, so that the same inputs give the same file.
    identifier = uuid.UUID(bytes=hashlib.sha256(text.encode()).digest()[:16], version=4)
    return directory.joinpath(*parts, f"{identifier}.json")


def _infer_developer(model: str) -> str | None:
    prefix, slash, _ = model.partition("/")
    if slash:
        return prefix
    for pattern, developer in _DEVELOPERS.items():
        if re.match(pattern, model):
            return developer
    return None


def _build_metric_result(report: Report, name: str, metric: MetricResult) -> Data:
    from benchrun.results.migrations import get_limits

    benchmark = report.benchmark
    low, high = metric.range
    details = {
        "version": benchmark.version,
        "scorer_version": benchmark.scorer_version,
        "gold_sha256": report.inputs["gold"].sha256,
        "condition": report.condition or "",
        "notice": report.notice,
        "example": "true" if report.example else "",
    }
    details["limits"] = "; ".join(
        limit.message for limit in get_limits(report) if limit.applies_to(name)
    )
    error = {"value": metric.stderr, "method": f"clustered by {report.settings.clustered_by}"}
    score_details = {key: as_text(count) for key, count in vars(report.counts).items()}
    if metric.corrected:
        for key, value in vars(metric.corrected).items():
            score_details[f"corrected_{key}"] = json.dumps(value)

    interval = None
    if metric.ci95:
        lower, upper = metric.ci95
        interval = {"lower": lower, "upper": upper, "confidence_level": 0.95}

    return {
        "evaluation_result_id": f"{benchmark.name}.{name}",
        "evaluation_name": benchmark.name,
        "source_data": {
            "dataset_name": benchmark.name,
            "source_type": "other",
            "additional_details": {key: value for key, value in details.items() if value},
        },
        "metric_config": {
            "metric_id": f"{benchmark.name}.{name}",
            "metric_name": name,
            "evaluation_description": metric.description or None,
            "metric_parameters": report.options or None,
            "lower_is_better": metric.better == "lower",
            "score_type": "continuous",
            "min_score": "-Infinity" if low is None else low,
            "max_score": "Infinity" if high is None else high,
        },
        "score_details": {
            "score": metric.value,
            "uncertainty": {
                "standard_error": None if metric.stderr is None else error,
                "confidence_interval": interval,
                "num_samples": metric.n,
            },
            "additional_details": score_details,
        },
        "generation_config": {"additional_details": report.meta},
    }
