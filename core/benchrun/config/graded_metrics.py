"""Parses the parts of a `benchmark.yaml` that are particular to metrics with a grader."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchrun.config.yaml_file import ConfigProblem, YamlFile
from benchrun.datatypes.benchmark import Grading, Metric
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.graders import Grader
from benchrun.datatypes.templates import find_template_variables
from benchrun.datatypes.values import show
from benchrun.readers.limits import MAX_YAML_BYTES
from benchrun.readers.text import read_text_prefix


def get_grader_defaults(grader: Grader, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Return the attributes that a metric inherits from its grader."""
    schemas = grader.parameters.items()
    parameters = {key: keys.get(key, schema.get("default")) for key, schema in schemas}
    reference_field = keys.get(grader.reference_key or "")
    max_weight = None
    if grader.get_max_weight:
        max_weight = grader.get_max_weight(parameters)

    grading = Grading(
        gold_kind=grader.gold_kind or "text",
        reference_field=reference_field or "",
        extract=grader.extract,
        templates=grader.templates,
        clips_mean=grader.clips_mean,
        max_weight=max_weight,
    )
    return {
        "takes": "text",
        "range": grader.range,
        "better": grader.better,
        "parameters": parameters,
        "grading": grading,
    }


def find_template_problems(
    file: YamlFile, metrics: Mapping[str, Metric]
) -> Iterator[ConfigProblem]:
    """Yield each template whose file cannot be read, or whose syntax is invalid."""
    for name, metric in metrics.items():
        for key, value in _get_templates(metric).items():
            try:
                source = _read_template(value, file.path.parent)
                find_template_variables(source, key if source is value else value)
            except UsageError as error:
                yield ("metrics", name, key), error.message


def inline_templates(metric: Metric, directory: Path) -> Metric:
    """Return `metric` with the text of each template file in place of its path."""
    texts = {key: _read_template(value, directory) for key, value in _get_templates(metric).items()}
    return replace(metric, parameters={**metric.parameters, **texts}) if texts else metric


def read_template_file(path: Path, name: str) -> str:
    """Return the text of a template file. `name` identifies it in a `UsageError`."""
    try:
        source = read_text_prefix(path, MAX_YAML_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot open {name}: {error.strerror}") from None
    if len(source) > MAX_YAML_BYTES:
        raise UsageError(f"{name} is over the limit of 1 MiB")
    return source


def _get_templates(metric: Metric) -> dict[str, str]:
    keys = metric.grading.templates if metric.grading else ()
    return {key: metric.parameters[key] for key in keys if isinstance(metric.parameters[key], str)}


def _read_template(value: str, directory: Path) -> str:
    """Return the text of a template. A value without Jinja markup is the path of a file."""
    if "{{" in value or "{%" in value:
        return value
    name = f"the template file {show(value)} (text without `{{{{ }}}}` is a path)"
    # A downloaded benchmark must not be able to send another file of the user's to a judge.
    if "\0" in value or Path(value).anchor or ".." in Path(value).parts:
        raise UsageError(f"{name} must be inside the directory of benchmark.yaml")
    return read_template_file(directory / value, name)
