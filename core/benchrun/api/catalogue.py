"""The commands that list and describe benchmarks: `plugins`, `describe` and `example`."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import EntryPoint
from pathlib import Path

from benchrun.api.records import ABLATION
from benchrun.benchmarks.job import create_job
from benchrun.benchmarks.plugin import PluginLike, load_plugin
from benchrun.config.release_file import Example, find_example
from benchrun.datatypes.benchmark import Metric, Option
from benchrun.datatypes.findings import BenchrunError
from benchrun.datatypes.rules import get_docstring_summary
from benchrun.datatypes.values import Data, is_within
from benchrun.hooks.discovery import (
    BENCHMARK_GROUP,
    EXTENSION_GROUP,
    describe_package,
    find_entry_points,
    load_entry_point,
)
from benchrun.hooks.manager import PluginManager
from benchrun.output.writing import copy_directory
from benchrun.readers.sources import PathLike
from benchrun.results.description import Description, PluginInfo
from benchrun.validation.gold import list_core_checks


def plugins() -> list[PluginInfo]:
    """List the installed benchmarks and extensions.

    Returns:
        The benchmarks, then the extensions. One that fails to load is listed with its `error`.

    Example:
        >>> installed = benchrun.plugins()
        >>> [plugin.name for plugin in installed if plugin.error]  # none is broken
        []
    """
    plugin_infos = []
    for group in (BENCHMARK_GROUP, EXTENSION_GROUP):
        for name, entries in find_entry_points(group).items():
            info = PluginInfo(name=name, package=describe_package(entries[0]))
            if group == EXTENSION_GROUP:
                info = replace(info, kind="extension")
            try:
                plugin_infos.append(_load_plugin_info(info, entries))
            except BenchrunError as error:
                plugin_infos.append(replace(info, error=error.message))
    return plugin_infos


def _load_plugin_info(info: PluginInfo, entries: list[EntryPoint]) -> PluginInfo:
    """Load a benchmark or an extension, and add its version and description to `info`."""
    if info.kind == "benchmark":
        benchmark = load_plugin(info.name).benchmark
        return replace(info, version=benchmark.version, description=benchmark.description)
    module = load_entry_point("extension", info.name, entries)
    PluginManager().register_extension(info.name, module, info.package)  # checks its hooks
    return replace(info, description=get_docstring_summary(module))


def describe(plugin: PluginLike) -> Description:
    """Describe a benchmark.

    Args:
        plugin: An installed benchmark's name, or the path of a `benchmark.yaml` or its directory.

    Returns:
        Its fields, metrics, checks, options, conditions and baselines.

    Raises:
        UsageError: There is no such benchmark, or its `benchmark.yaml` is invalid.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("benchmark.yaml").write_text('''
        ... name: sums
        ... version: "1"
        ... visible: [question]
        ... metrics: {accuracy: {type: numeric_match, gold: sum, prediction: answer}}
        ... ''')
        >>> description = benchrun.describe("benchmark.yaml")
        >>> description.primary, description.visible, description.hidden
        ('accuracy', ['question'], ['sum'])
    """
    job = create_job(plugin)
    benchmark = job.benchmark
    schema = job.plugin.schemas.get("gold")

    fields_by_role: dict[str, str] = {}
    for role in ("id", "prediction_id", "group", "pair", "repeat"):
        field = getattr(benchmark, role)
        if field:
            fields_by_role[role] = field

    gold_fields = [*schema.kinds()] if schema else []
    gold_fields += [answer.gold for answer in benchmark.answers if answer.gold]
    visible_fields = (*benchmark.id_fields, *benchmark.visible)
    hidden_fields: list[str] = []
    for name in dict.fromkeys(gold_fields):
        if not any(is_within(name, visible_field) for visible_field in visible_fields):
            hidden_fields.append(name)

    invariants = job.plugin.get_invariants(job.context)
    return Description(
        benchmark=job.info,
        description=benchmark.description,
        notice=benchmark.notice,
        instructions=benchmark.instructions,
        fields=fields_by_role,
        visible=list(benchmark.visible),
        hidden=hidden_fields,
        answers={answer.field: answer.gold or "(no gold)" for answer in benchmark.answers},
        slices=list(benchmark.slices),
        primary=benchmark.primary,
        metrics={name: _describe_metric(metric) for name, metric in benchmark.metrics.items()},
        checks=list_core_checks(benchmark)
        | {check.name: check.description for check in invariants},
        options=_describe_options(benchmark.options),
        build_options=_describe_options(benchmark.build_options),
        conditions={name: item.description for name, item in benchmark.conditions.items()},
        baselines={
            name: f"{item.description} {ABLATION}" if item.reads_gold else item.description
            for name, item in job.plugin.get_baselines(job.context).items()
        },
    )


def example(plugin: PluginLike, folder: PathLike) -> Example:
    """Copy a benchmark's bundled example into a directory.

    Args:
        plugin: An installed benchmark's name, or the path of a `benchmark.yaml` or its directory.
        folder: The destination directory. It is created if necessary.

    Returns:
        The paths of the copied gold and predictions.

    Raises:
        UsageError: There is no example, or copying would replace a file with other content.

    Example:
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> files = benchrun.example("./demo", "copy")
        >>> benchrun.score("./demo", files.gold, files.predictions).counts.scored
        12
    """
    bundled = find_example(load_plugin(plugin).benchmark)
    copy_directory(bundled.folder, Path(folder))
    return Example(*(Path(folder) / path.relative_to(bundled.folder) for path in bundled))


def _describe_options(options: Mapping[str, Option]) -> dict[str, Data]:
    return {
        key: {"default": option.default, "description": option.description}
        for key, option in options.items()
    }


def _describe_metric(metric: Metric) -> str:
    """Return a metric's description, or else a summary of its declaration."""
    if metric.description or metric.from_plugin:
        return metric.description
    if metric.type and metric.of:
        return f"{metric.type} of {metric.prediction}, as the chance that {metric.of} is right"
    if metric.type and not metric.gold:
        return f"{metric.type} of {metric.prediction}"
    if metric.type:
        return f"{metric.type} of {metric.prediction} against {metric.gold}"
    if metric.over == "slice":
        return f"mean of {metric.of} with equal weight for each {metric.parameters['slice']}"
    if metric.over == "repeats":
        return f"{metric.of} by {metric.combine} of {metric.parameters.get('k', 'the')} repeats"
    return f"{metric.combine} of {metric.of} in each {metric.over}"
