"""A plugin implements any of these hooks, and names only the arguments that it needs.

Each takes the decorator `@benchrun.hookimpl`. A `context` has `benchmark`, `options`, `condition`,
`limit` and `repair(value, labels)`.

Unless a hook says that results are collected, the first result that is not `None` wins, and
`None` falls back to the core's default.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import benchrun
from benchrun.datatypes.context import Context
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.log_format import LogFormat
from benchrun.datatypes.prompts import ModelFunction, ModelSettings, Prompt, Reply
from benchrun.datatypes.reader import Reader
from benchrun.datatypes.records import File, Record, Source
from benchrun.datatypes.renderer import Renderer
from benchrun.datatypes.results import Mean, Result, Score, Statistic
from benchrun.datatypes.rules import Baseline, Invariant
from benchrun.datatypes.table_entry import TableEntry
from benchrun.datatypes.values import Data
from benchrun.datatypes.views import Part, View
from benchrun.hooks.markers import hookspec


@hookspec(firstresult=True)
def benchrun_declare() -> Path | None:
    """Return the path of `benchmark.yaml`. Runs once, when the plugin is loaded.

    Default: `benchmark.yaml` in the directory of the plugin's module.
    """


@hookspec(firstresult=True)
def benchrun_variant(source: Source) -> ModuleType | None:
    """Return the module of hooks to use instead, if `source` is in another layout of the benchmark.

    The module has its own `benchmark.yaml`, and so its own schemas and metrics. It must be
    importable by name. Runs once for each command, on gold, on `--inputs` or on the first split of
    a release. It does not run on a pipe or an iterator, which can be read only once.
    """


@hookspec(firstresult=True)
def benchrun_load(source: Source, context: Context) -> Iterable[Record | Finding] | None:
    """Yield one record for each case, or for each case's prediction, from a file or directory.

    Gold is loaded more than once, so loading must be deterministic. A finding that is an error
    rejects the source. A note with the check `gold.restricted` keeps gold's inputs out of reports,
    and makes `run` require `--allow-restricted`.

    A plugin that has `benchrun_dump` is also called for `--inputs`, with the `role` `inputs`. It
    yields each case's blinded view with its id, and with the rows' `$restricted` if they have it.

    Default: the core's readers. An extension is called for each file whose suffix is not that of a
    core reader, and declines by yielding nothing.
    """


@hookspec(firstresult=True)
def benchrun_dump(
    record: Data, role: Literal["inputs", "predictions"], context: Context
) -> Iterable[Data] | None:
    """Return the rows to write for a blinded view or a prediction. It inverts `benchrun_load`.

    Default: the record itself.
    """


@hookspec
def benchrun_validate(context: Context) -> Iterable[Invariant] | None:
    """Return the benchmark's invariants. Results are collected.

    They receive only records that passed the core's checks, without their `null` members.

    Default: the invariants that the plugin's module defines or imports.
    """


@hookspec(firstresult=True)
def benchrun_blind(case: Data, context: Context) -> Data | None:
    """Return the fields of a case that a model may see. The core adds the id.

    Default: the fields that are declared visible, under `context.condition`.
    """


@hookspec(firstresult=True)
def benchrun_template(view: Data, context: Context) -> Data | None:
    """Return a blank prediction, built from the blinded view. The core adds the id.

    Default: `null` in each declared prediction field.
    """


@hookspec(firstresult=True)
def benchrun_score(case: Data, prediction: Data, context: Context) -> Score | None:
    """Return the plugin's metrics for one case and repeat. The core adds those with a `type`.

    `prediction` omits every answer that is blank or violates the schema, and is `{}` if there is
    none. A missing or invalid prediction gets the worst value of each metric that is not `None`.

    A wrapper (`@hookimpl(wrapper=True)`) receives the `Score` of the plugin's plain implementation.
    If there is none, it receives the core's default: a `Score` with this case's value of each
    metric over cases that has a `type`, from which it can derive its own. It may return those
    values unchanged or omit them. Changing one is an error.
    """


@hookspec
def benchrun_metric_types() -> Iterable[benchrun.MetricType] | None:
    """Return metric types that `benchmark.yaml` can name as a `type`. Results are collected.

    Runs before the declaration is read. The built-in types come through this hook too. A type may
    be added, but never replaced: a duplicate name is an error.
    """


@hookspec
def benchrun_graders() -> Iterable[benchrun.Grader] | None:
    """Return graders that `benchmark.yaml` can name as a metric's `type`. Results are collected.

    Runs before the declaration is read. The built-in graders come through this hook too. A name
    that a metric type or another grader has is an error.
    """


@hookspec
def benchrun_sandboxes() -> Iterable[benchrun.Sandbox] | None:
    """Return sandboxes that `--sandbox` can select for `code_tests`. Results are collected.

    The built-in sandboxes come through this hook too. A name that is taken is an error.
    """


@hookspec(firstresult=True)
def benchrun_slices(case: Data, context: Context) -> Mapping[str, Any] | None:
    """Return a case's value, or list of values, in each declared slice that is not a gold field."""


@hookspec(firstresult=True)
def benchrun_aggregate(
    results: Sequence[Result], context: Context
) -> Mapping[str, Mean | Statistic] | None:
    """Return a `Mean` or a `Statistic` for each of the plugin's metrics that is not over cases.

    Runs for all results, and for those of each slice. If some predictions are missing or invalid,
    it also runs with correct answers substituted, to detect whether a metric omits them.
    """


@hookspec(firstresult=True)
def benchrun_details(results: Sequence[Result], context: Context) -> Mapping[str, Any] | None:
    """Return the report's `details`, as JSON values. Runs once, after scoring."""


@hookspec(firstresult=True)
def benchrun_views(report: benchrun.Report, context: Context) -> Iterable[View] | None:
    """Return the benchmark's custom sections, which are saved in the report. Runs once, last."""


@hookspec(firstresult=True)
def benchrun_tables(report: benchrun.Report) -> Iterable[TableEntry] | None:
    """Return one run's entries in the benchmark's custom tables of several models.

    Runs in `table`, once for each saved report, if the benchmark is installed and no metric or
    slice is requested. It is not run for a private report, which has no `details`.
    """


@hookspec(firstresult=True)
def benchrun_attainable(
    report: benchrun.Report, context: Context
) -> Mapping[str, float | None] | None:
    """Return the best value that this gold allows, for each metric where it is not the bound.

    `report` is the oracle's. Runs in `check` and `audit`.
    """


@hookspec(firstresult=True)
def benchrun_explain(case: Data, prediction: Data, context: Context) -> Iterable[Part] | None:
    """Return the parts that show one prediction against the reference.

    Runs for `--explain`, and for the 2,000 lowest-scoring cases, which the HTML report shows.
    Default: each answer beside its gold value.
    """


@hookspec
def benchrun_baselines(context: Context) -> Iterable[Baseline] | None:
    """Return the benchmark's baselines. Results are collected.

    Unless one is named `oracle`, the core adds one that copies each answer from gold.
    """


@hookspec(firstresult=True)
def benchrun_build(source: Source, context: Context) -> Iterable[File | Finding] | None:
    """Yield the files of a release, including `release.yaml`, from a user's file or directory.

    `context.options` holds the `build_options`. Nothing is written if a finding is an error, or
    if the release does not validate. Without this hook, the benchmark cannot be built.
    """


@hookspec(firstresult=True)
def benchrun_prompt(view: Data, context: Context) -> Prompt | Sequence[Prompt] | None:
    """Return the prompt that `run` sends for one case, or one prompt for each request.

    `view` is the blinded view without its ids, including `other_ids`. The result must be
    deterministic. Default: the instructions, the format of the answer, and each field.
    """


@hookspec(firstresult=True)
def benchrun_parse(replies: Sequence[Reply], view: Data, context: Context) -> Data | None:
    """Return a case's answers, from the reply to each of its prompts. `view` includes the ids.

    A reply has its `failure`, or else its `choice` or the `answers` that the core found in its
    `text`. Return `{}` if the replies have no answer. Default: the answers of the only reply, or
    else the blank template.
    """


@hookspec(firstresult=True)
def benchrun_model(settings: ModelSettings) -> ModelFunction | None:
    """Return a function from a `Prompt` to text or a `Reply`, if `settings.provider` matches.

    It is called from several threads. It raises `Retry` for a transient error, and `UsageError` to
    end the run; any other error fails that request. It must return `None` for the name of a
    registered `Provider`, such as `openai`.
    """


@hookspec
def benchrun_providers() -> Iterable[benchrun.Provider] | None:
    """Return the model providers that a plugin adds to `run`. Results are collected.

    A provider may not replace one that has the same name. The built-in ones use this hook too.
    """


@hookspec(firstresult=True)
def benchrun_report(report: benchrun.Report, format: str) -> str | None:
    """Return a report as text, for each `--output`. `format` is the file's suffix, or `--format`.

    It receives only the report of a score. Default: the built-in formats, which only the
    benchmark's plugin can replace. To add a format, an extension can use `benchrun_renderers`.
    """


@hookspec
def benchrun_readers() -> Iterable[Reader] | None:
    """Return the file formats that a plugin adds, for gold and predictions. Results are collected.

    Runs when the plugin is loaded or first reads a file. A reader may not have the name or a suffix
    of another, and never gets a file whose content benchrun recognises.
    """


@hookspec
def benchrun_log_formats() -> Iterable[LogFormat] | None:
    """Return the harness log formats that a plugin converts to predictions. Results are collected.

    Runs before predictions are read. The built-in formats are tried first, and a record that is
    already a prediction for the benchmark is never treated as a log.
    """


@hookspec
def benchrun_renderers() -> Iterable[Renderer] | None:
    """Return an extension's output formats, for any kind of result. Results are collected.

    Runs once, when the extension is loaded. A format may not replace one that exists for the same
    kind of result. A benchmark's plugin cannot have this hook, because `compare` and `diff` load
    no plugin.
    """


@hookspec
def benchrun_checks() -> Iterable[benchrun.Check] | None:
    """Return additional checks for `benchrun check` to run. Results are collected.

    Each receives copies of the cases. A duplicate name is an error.
    """
