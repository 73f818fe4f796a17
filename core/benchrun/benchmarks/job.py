"""The selected benchmark, with the user's settings for one command."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchrun.benchmarks.pickling import PluginReference
from benchrun.benchmarks.plugin import Plugin, PluginLike, load_plugin
from benchrun.datatypes.benchmark import Benchmark
from benchrun.datatypes.context import Context, resolve_option_values
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import format_unknown_name
from benchrun.readers.sources import Input, PathLike, is_stream, open_source
from benchrun.results.base import BenchmarkInfo


@dataclass(frozen=True)
class GradingOptions:
    """The directory of the grade cache, and the command-level settings of graders."""

    directory: Path = Path(".benchrun_cache")
    settings: Mapping[str, Any] = field(default_factory=dict)
    is_dry_run: bool = False


@dataclass(frozen=True)
class Job:
    """A loaded plugin, and the context that its hooks receive."""

    plugin: Plugin
    context: Context
    grading: GradingOptions = GradingOptions()

    @property
    def benchmark(self) -> Benchmark:
        return self.plugin.benchmark

    @property
    def info(self) -> BenchmarkInfo:
        benchmark = self.benchmark
        return BenchmarkInfo(
            name=benchmark.name, version=benchmark.version, scorer_version=benchmark.scorer_version
        )

    def configure_grading(
        self,
        directory: PathLike | None,
        settings: Mapping[str, Any] | None,
        *,
        sandbox: str | None = None,
        is_dry_run: bool = False,
    ) -> Job:
        """Return a copy with these grading options. A setting that is `None` is omitted."""
        items = [*(settings or {}).items(), ("sandbox", sandbox)]
        settings = {name: value for name, value in items if value is not None}
        for name in settings:  # the graders are imported only if there is a setting
            graders = self.plugin.metric_types.graders.values()
            known_names = sorted({name for grader in graders for name in grader.setting_names})
            if name not in known_names:
                raise UsageError(format_unknown_name("grader setting", name, known_names))
        options = GradingOptions(Path(directory or self.grading.directory), settings, is_dry_run)
        return replace(self, grading=options)

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (PluginReference(self.plugin, self.context), self.context)


def create_job(
    plugin: PluginLike,
    options: Mapping[str, Any] | None = None,
    condition: str | None = None,
    exact: bool = False,
    *,
    building: bool = False,
    limit: int | None = None,
    cases: Input | None = None,
) -> Job:
    """Load `plugin` and validate the options. With `building`, they are its `build_options`.

    `cases` is gold or the blinded inputs. Its layout selects a variant, if the plugin has any.
    """
    loaded_plugin = load_plugin(plugin)
    if cases is not None and loaded_plugin.implements("benchrun_variant") and not is_stream(cases):
        loaded_plugin = loaded_plugin.select_variant(open_source(cases, "gold"))

    benchmark = loaded_plugin.benchmark
    if limit is not None and limit < 1:
        raise UsageError(f"--limit must be at least 1, not {limit}")
    if condition is not None and condition not in benchmark.conditions:
        raise UsageError(format_unknown_name("condition", condition, list(benchmark.conditions)))

    declared_options = benchmark.build_options if building else benchmark.options
    context = Context(
        benchmark=benchmark,
        options=resolve_option_values(declared_options, options or {}),
        condition=condition,
        exact=exact,
        limit=limit,
    )
    return Job(loaded_plugin, context)


def add_judge_settings(
    grader_settings: Mapping[str, Any] | None,
    judge: str | None,
    base_url: str | None,
    parameters: Mapping[str, Any] | None,
    api_key_env: str | None,
) -> dict[str, Any]:
    """Return `grader_settings` with a command's `judge` arguments, which are short for them."""
    judge_settings = {
        "judge": judge,
        "judge_base_url": base_url,
        "judge_parameters": dict(parameters) if parameters else None,
        "judge_api_key_env": api_key_env,
    }
    specified = {name: value for name, value in judge_settings.items() if value is not None}
    return dict(grader_settings or {}) | specified
