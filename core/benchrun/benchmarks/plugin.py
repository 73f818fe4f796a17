"""Loads the plugin of one benchmark, and provides a typed method for each of its hooks."""

import inspect
import json
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, Self

from benchrun.benchmarks import defaults
from benchrun.benchmarks.invariants import collect_invariants
from benchrun.benchmarks.loaders import load_batches
from benchrun.benchmarks.metric_types import MetricTypes
from benchrun.benchmarks.score_hook import ScoreHook, bind_score_hook
from benchrun.config.declaration import parse_declaration
from benchrun.config.schemas import Schema
from benchrun.config.yaml_file import read_config_file
from benchrun.datatypes.benchmark import Benchmark, Metric
from benchrun.datatypes.context import Context, copy_without_repairs
from benchrun.datatypes.findings import BenchrunError, Finding, UsageError
from benchrun.datatypes.prompts import ModelFunction, ModelSettings, Prompt, Reply
from benchrun.datatypes.records import Batch, Case, File, Source
from benchrun.datatypes.results import Mean, Result, Statistic
from benchrun.datatypes.rules import Baseline, Invariant
from benchrun.datatypes.table_entry import TableEntry
from benchrun.datatypes.values import Data, format_unknown_name, listing
from benchrun.datatypes.views import Part, View
from benchrun.hooks import contracts
from benchrun.hooks.discovery import find_entry_points, load_entry_point
from benchrun.hooks.manager import create_plugin_manager
from benchrun.hooks.python_file import import_python_file, is_python_file
from benchrun.hooks.registration import RegisteredPlugin
from benchrun.readers.python_values import to_json
from benchrun.results.report import Report

PluginLike = str | os.PathLike[str] | Mapping[str, Any]
"""An installed name, a path, or the keys of a `benchmark.yaml`."""


class Plugin:
    """The selected benchmark: its declaration, and a typed, checked method for each hook."""

    benchmark: Benchmark
    raw_declaration: Data
    """The content of `benchmark.yaml`, before defaults are applied."""
    schemas: dict[str, Schema]
    python_file: Path | None = None
    """The absolute path of a plugin that is one `.py` file."""
    variant_module_name: str | None = None
    """The name of the module that `benchrun_variant` selected, if any."""

    def __init__(self, name: str, module: object = None) -> None:
        self.name = name
        self.has_python = module is not None
        self.manager = create_plugin_manager()
        self.manager.register(defaults)
        self.registration = self.manager.register_benchmark(name, module)
        self.wrap_errors = self.registration.wrap_errors
        self._hook = self.manager.hook
        self._hook_names = set(self.registration.hook_names)

    @classmethod
    def from_yaml(cls, path: Path, text: str | None = None) -> Self:
        """Load a benchmark that has no Python code. `text` replaces the content of `path`."""
        plugin = cls(str(path))
        plugin._load_declaration(path, plugin.metric_types, text)
        return plugin

    @classmethod
    def from_python_file(cls, path: Path) -> Self:
        """Load a benchmark whose hooks are in one `.py` file."""
        if not path.is_file():
            raise UsageError(f"cannot open the plugin {path}: no such file")
        with RegisteredPlugin(kind="plugin", name=str(path)).wrap_errors("when loaded"):
            module = import_python_file(path)
        plugin = cls.from_module(str(path), module)
        plugin.python_file = path.resolve()
        return plugin

    @classmethod
    def from_module(cls, name: str, module: object) -> Self:
        """Load a benchmark whose hooks are in `module`."""
        plugin = cls(name, module)
        with plugin.wrap_errors("when loaded"):
            path = plugin._hook.benchrun_declare()
            module_path = Path(getattr(inspect.getmodule(module), "__file__", None) or ".")
            file = Path(path or module_path.with_name("benchmark.yaml"))
            types = plugin.metric_types
            try:
                plugin._load_declaration(file, types)
            except UsageError as error:
                raise contracts.HookContractError(error.message) from error
            contracts.require_hooks(plugin.benchmark, plugin.implements)
        return plugin

    @cached_property
    def metric_types(self) -> MetricTypes:
        return MetricTypes(self.manager)

    @cached_property
    def _scored_metrics(self) -> dict[str, Metric]:
        return contracts.get_plugin_metrics(self.benchmark, over_cases=True)

    @cached_property
    def _score_hook(self) -> ScoreHook:
        return bind_score_hook(self.manager, self.registration, self.benchmark)

    def implements(self, hook_name: str) -> bool:
        """Return whether the benchmark's module implements a hook."""
        return hook_name in self._hook_names

    def select_variant(self, source: Source) -> Plugin:
        """Return the variant for the layout of `source`, or this plugin if there is none."""
        with self.wrap_errors("in benchrun_variant"):
            module = self._hook.benchrun_variant(source=source)
            if module is None:
                return self
            contracts.check_type(module, ModuleType)
        return self.load_variant(module)

    def load_variant(self, module: ModuleType) -> Plugin:
        """Load the hooks in `module` under this plugin's name."""
        variant = Plugin.from_module(self.name, module)
        variant.python_file = self.python_file
        variant.variant_module_name = module.__name__
        return variant

    def override_blinding(self, implementation: object) -> None:
        """Register an object whose `benchrun_blind` overrides the benchmark's."""
        self.manager.register(implementation)
        self._hook_names.add("benchrun_blind")

    def list_files(self) -> list[Path]:
        """Return the files that define the benchmark, which no output may overwrite."""
        files = [self.benchmark.file]
        for schema in self.schemas.values():
            files.extend(schema.documents)
        if self.python_file:
            files.append(self.python_file)
        return files

    def read_batches(self, source: Source, context: Context) -> Iterator[Batch | Finding]:
        """Read gold or predictions with the plugin's loader, or else with the readers."""
        return load_batches(self.manager, source, context)

    def dump_record(
        self, record: Data, role: Literal["inputs", "predictions"], case: Case, context: Context
    ) -> list[Data]:
        """Return the rows to write for a blinded view or a prediction."""
        with self.wrap_errors("in benchrun_dump", case):
            rows = self._hook.benchrun_dump(record=record, role=role, context=context)
            return [record] if rows is None else [contracts.check_record(row) for row in rows]

    def get_invariants(self, context: Context) -> list[Invariant]:
        return collect_invariants(self.manager, context)

    def blind_case(self, case: Case, context: Context) -> Data:
        with self.wrap_errors("in benchrun_blind", case):
            return contracts.check_record(
                self._hook.benchrun_blind(case=case.data, context=context)
            )

    def build_template(self, view: Data, case: Case, context: Context) -> Data:
        with self.wrap_errors("in benchrun_template", case):
            return contracts.check_record(self._hook.benchrun_template(view=view, context=context))

    def score_case(
        self,
        case: Case,
        prediction: Data,
        context: Context,
        declared_values: Sequence[float | None],
    ) -> contracts.CheckedScore:
        """Call `benchrun_score`. `declared_values` are the values of the metrics with a `type`."""
        try:  # `wrap_errors` would cost a quarter of a simple hook's time, on every case
            score = self._score_hook(case.data, prediction, context, declared_values)
            return contracts.check_score(score, self._scored_metrics)
        except BenchrunError:
            raise
        except (Exception, SystemExit) as error:
            raise self.registration.build_error("in benchrun_score", case, error) from error

    def get_slices(self, case: Case, context: Context) -> Data:
        with self.wrap_errors("in benchrun_slices", case):
            slices = self._hook.benchrun_slices(case=case.data, context=context) or {}
            undeclared = slices.keys() - set(self.benchmark.slices)
            if undeclared:
                raise contracts.HookContractError(f"undeclared slices: {listing(undeclared)}")
            return dict(slices)

    def aggregate_results(
        self, results: Sequence[Result], context: Context
    ) -> dict[str, Mean | Statistic]:
        with self.wrap_errors("in benchrun_aggregate"):
            aggregates = self._hook.benchrun_aggregate(results=results, context=context) or {}
            return contracts.check_aggregates(aggregates, self.benchmark, self.wrap_errors)

    def build_details(self, results: Sequence[Result], context: Context) -> dict[str, Any]:
        """Return the report's `details`, converted to JSON values."""
        with self.wrap_errors("in benchrun_details"):
            details = self._hook.benchrun_details(results=results, context=context) or {}
            json_details: dict[str, Any] = json.loads(json.dumps(dict(details), allow_nan=False))
            return json_details

    def build_views(self, report: Report, context: Context) -> list[View]:
        with self.wrap_errors("in benchrun_views"):
            views = self._hook.benchrun_views(report=report, context=context) or ()
            return [contracts.check_view(view) for view in views]

    def build_table_entries(self, report: Report) -> list[TableEntry]:
        with self.wrap_errors("in benchrun_tables"):
            entries = self._hook.benchrun_tables(report=report) or ()
            return [contracts.check_type(entry, TableEntry) for entry in entries]

    def get_attainable_values(self, report: Report, context: Context) -> dict[str, float | None]:
        with self.wrap_errors("in benchrun_attainable"):
            return dict(self._hook.benchrun_attainable(report=report, context=context) or {})

    def explain_case(self, case: Case, prediction: Data, context: Context) -> list[Part]:
        with self.wrap_errors("in benchrun_explain", case):
            context = copy_without_repairs(context)  # scoring has counted these repairs
            hook = self._hook.benchrun_explain
            parts = hook(case=case.data, prediction=prediction, context=context)
            return [contracts.check_view_part(part) for part in parts or ()]

    def get_baselines(self, context: Context) -> Mapping[str, Baseline]:
        """Return the baselines by name. The plugin's `oracle` overrides the default one."""
        with self.wrap_errors("in benchrun_baselines"):
            *plugin_results, default_result = self._hook.benchrun_baselines(context=context)
            default_baselines = contracts.index_by_name([default_result], Baseline)
            plugin_baselines = contracts.index_by_name(plugin_results, Baseline)
            return default_baselines | plugin_baselines

    def run_baseline(self, baseline: Baseline, view: Data, case: Case) -> Data:
        with self.wrap_errors(f"in the baseline {baseline.name}", case):
            return contracts.check_record(baseline.predict(view))

    def build_prompts(self, view: Data, case: Case, context: Context) -> list[Prompt] | None:
        """Return the prompts for a case, or `None` to use the default prompt."""
        with self.wrap_errors("in benchrun_prompt", case):
            result = self._hook.benchrun_prompt(view=view, context=context)
            if result is None:
                return None
            if isinstance(result, Prompt):
                return [result]
            contracts.check_type(result, list, tuple)
            return [contracts.check_type(prompt, Prompt) for prompt in result]

    def parse_replies(
        self, replies: Sequence[Reply], view: Data, case: Case, context: Context
    ) -> Data | None:
        """Return the answers in `replies`, or `None` to use the default parser."""
        with self.wrap_errors("in benchrun_parse", case):
            answers = self._hook.benchrun_parse(replies=replies, view=view, context=context)
            return None if answers is None else contracts.check_record(answers)

    def build_release(self, source: Source, context: Context) -> Iterator[File | Finding]:
        with self.wrap_errors(f"in benchrun_build, on {source.name}"):
            for item in self._hook.benchrun_build(source=source, context=context):
                contracts.check_type(item, File, Finding)
                if isinstance(item, File):
                    item = contracts.check_file(item)
                yield item

    def get_model_function(self, settings: ModelSettings) -> ModelFunction | None:
        """Return the first function that the benchmark or an extension has for `settings`."""
        for plugin in self.manager.get_implementers("benchrun_model"):
            with plugin.wrap_errors("in benchrun_model"):
                caller = self.manager.get_caller("benchrun_model", plugin)
                function: ModelFunction | None = caller(settings=settings)
                if function is None:
                    continue
                if not callable(function):
                    message = f"expected a function, found {type(function).__name__}"
                    raise contracts.HookContractError(message)
                return function
        return None

    def _load_declaration(self, path: Path, types: MetricTypes, text: str | None = None) -> None:
        file = read_config_file(path, "benchmark.schema.json", text)
        self.raw_declaration = file.data
        types_by_name = types.select_for_declaration(file.data["metrics"])
        self.benchmark = parse_declaration(file, types_by_name, has_python=self.has_python)
        self.schemas = {role: Schema(file) for role, file in self.benchmark.schemas.items()}


def load_plugin(plugin: PluginLike) -> Plugin:
    """Load a benchmark by installed name, by path, or from a mapping.

    An installed name takes precedence over a path of the same text. A path object, or a string such
    as `./name`, is always a path.
    """
    if isinstance(plugin, Mapping):
        return Plugin.from_yaml(Path("<declaration>"), to_json(plugin))

    may_be_name = isinstance(plugin, str) and not plugin.startswith((".", "/"))
    entry_points = find_entry_points() if may_be_name else {}
    if isinstance(plugin, str) and plugin in entry_points:
        return Plugin.from_module(plugin, load_entry_point("plugin", plugin, entry_points[plugin]))

    path = Path(plugin)
    if is_python_file(path):
        return Plugin.from_python_file(path)
    if path.is_dir():
        if (path / "pyproject.toml").exists() and not (path / "benchmark.yaml").exists():
            command = shlex.join(["pip", "install", "-e", os.path.join(os.curdir, path)])  # noqa: PTH118
            raise UsageError(f"{plugin} is a Python project; run `{command}`, then pass its name")
        path /= "benchmark.yaml"
    elif not path.exists() and os.fspath(plugin) == path.stem:
        hint = "--plugin also takes the path of a benchmark.yaml or of a .py file"
        raise UsageError(f"{format_unknown_name('plugin', path.stem, list(entry_points))} ({hint})")
    return Plugin.from_yaml(path)
