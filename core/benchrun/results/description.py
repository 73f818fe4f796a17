"""The results of `plugins` and `describe`."""

from dataclasses import dataclass
from typing import Any, Literal

from benchrun.results.base import BenchmarkInfo, CommandResult


@dataclass(frozen=True, kw_only=True)
class PluginInfo:
    """An installed benchmark or extension, as `plugins` lists it.

    Args:
        name: The name to give to `--plugin`, or for an extension to `-p`.
        kind: `"benchmark"` or `"extension"`.
        package: The name and version of the distribution that provides it.
        version: The benchmark's version. It is `None` for an extension, or if it does not load.
        description: What it is, in one line.
        error: Why it does not load, or `None` if it does.

    Example:
        >>> usable = [info for info in benchrun.plugins() if info.error is None]
        >>> "benchmark" in {info.kind for info in usable}
        True
    """

    name: str
    kind: Literal["benchmark", "extension"] = "benchmark"
    package: str
    version: str | None = None
    description: str = ""
    error: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Description(CommandResult):
    """A benchmark's fields, metrics, checks and options, as `describe` returns them.

    Args:
        benchmark: Its `name`, `version` and `scorer_version`.
        description: What it measures.
        notice: Its caveat about its results.
        instructions: What a model is told about the task.
        fields: The field that has each role, such as `"id"`, `"group"` or `"pair"`.
        visible: The fields that a model may see.
        hidden: The hidden fields that are known. Any field that is not visible is hidden.
        answers: The gold field that each prediction field is scored against.
        slices: The names of its slices.
        primary: The name of its primary metric.
        metrics: The rule of each metric.
        checks: What each check requires.
        options: The `"default"` and the `"description"` of each option.
        build_options: The same for the options of `build`.
        conditions: The description of each blinding condition.
        baselines: The description of each baseline.

    Example:
        >>> _ = benchrun.new("quiz", yaml_only=True)
        >>> description = benchrun.describe("quiz")
        >>> description.visible, description.answers
        (['text'], {'answer': 'priority'})
    """

    kind = "description"  # not a field, because `report` does not open this result

    benchmark: BenchmarkInfo
    description: str
    notice: str
    instructions: str
    fields: dict[str, str]
    visible: list[str]
    hidden: list[str]
    answers: dict[str, str]
    slices: list[str]
    primary: str
    metrics: dict[str, str]
    checks: dict[str, str]
    options: dict[str, dict[str, Any]]
    build_options: dict[str, dict[str, Any]]
    conditions: dict[str, str]
    baselines: dict[str, str]
