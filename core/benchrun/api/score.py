"""The `score` command."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, overload

from benchrun.benchmarks.gold import load_valid_gold
from benchrun.benchmarks.job import Job, add_judge_settings, create_job
from benchrun.benchmarks.outputs import create_writer
from benchrun.benchmarks.plugin import PluginLike
from benchrun.benchmarks.prediction_fields import resolve_field_paths
from benchrun.config.release_file import Example, find_example
from benchrun.datatypes.findings import (
    UsageError,
    sort_findings,
)
from benchrun.datatypes.values import as_text
from benchrun.grading.cache_paths import find_run_cache
from benchrun.parallel.mapping import Workers
from benchrun.readers.sources import Input, Outputs, PathLike, hash_in_background, open_source
from benchrun.results.dry_run import DryRun
from benchrun.results.redaction.scope import (
    build_disclosure_error,
    has_private_gold,
    protect_private_gold,
    resolve_privacy,
)
from benchrun.results.report import Report
from benchrun.scoring.join_rules import JoinRules
from benchrun.scoring.pipeline import PipelineOptions, run_pipeline
from benchrun.scoring.prediction_sources import open_predictions
from benchrun.scoring.report.builder import CaseDetail
from benchrun.scoring.report.thresholds import Thresholds, build_gate_error
from benchrun.scoring.run_settings import add_run_meta, resolve_run_condition
from benchrun.scoring.sampling import choose_sample

if TYPE_CHECKING:
    from benchrun.datatypes.records import Source
    from benchrun.human_labels.reader import LabelFile
    from benchrun.scoring.evaluation import Evaluation


class _ScoreKeywords(TypedDict, total=False):
    """The keyword arguments of `score`, for the overloads that select its return type."""

    output: Outputs
    format: str | None
    force: bool
    options: Mapping[str, Any] | None
    condition: str | None
    meta: Mapping[str, Any] | None
    fields: Mapping[str, str] | None
    exact: bool
    duplicates: Literal["first", "last"] | None
    repeat_field: str | None
    repeats: int | None
    limit: int | None
    sample: int | None
    seed: int
    explain: str | int | None
    case_details: bool | None
    fail_under: Mapping[str, float] | None
    fail_over: Mapping[str, float] | None
    strict: bool
    strict_validation: bool
    private: bool
    show_private: bool
    judge: str | None
    judge_base_url: str | None
    judge_parameters: Mapping[str, Any] | None
    judge_api_key_env: str | None
    labels: Input | None
    grades: PathLike | None
    grader_settings: Mapping[str, Any] | None
    sandbox: str | None
    jobs: int
    scheduler: str | None


@overload
def score(
    plugin: PluginLike,
    gold: Input | None = None,
    predictions: Input | None = None,
    *,
    dry_run: Literal[False] = False,
    **kwargs: Unpack[_ScoreKeywords],
) -> Report: ...
@overload
def score(
    plugin: PluginLike,
    gold: Input | None = None,
    predictions: Input | None = None,
    *,
    dry_run: bool,
    **kwargs: Unpack[_ScoreKeywords],
) -> Report | DryRun: ...
@protect_private_gold
def score(
    plugin: PluginLike,
    gold: Input | None = None,
    predictions: Input | None = None,
    *,
    output: Outputs = None,
    format: str | None = None,
    force: bool = False,
    options: Mapping[str, Any] | None = None,
    condition: str | None = None,
    meta: Mapping[str, Any] | None = None,
    fields: Mapping[str, str] | None = None,
    exact: bool = False,
    duplicates: Literal["first", "last"] | None = None,
    repeat_field: str | None = None,
    repeats: int | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    explain: str | int | None = None,
    case_details: bool | None = True,
    fail_under: Mapping[str, float] | None = None,
    fail_over: Mapping[str, float] | None = None,
    strict: bool = False,
    strict_validation: bool = False,
    private: bool = False,
    show_private: bool = False,
    judge: str | None = None,
    judge_base_url: str | None = None,
    judge_parameters: Mapping[str, Any] | None = None,
    judge_api_key_env: str | None = None,
    labels: Input | None = None,
    grades: PathLike | None = None,
    grader_settings: Mapping[str, Any] | None = None,
    sandbox: str | None = None,
    dry_run: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Report | DryRun:
    """Score predictions against gold; with neither, score the benchmark's bundled example.

    Args:
        plugin: The benchmark's name; the path of its `benchmark.yaml`, of that file's directory or
            of its Python file; or its declaration as a dict.
        gold: A path, `-` for standard input, or an iterable of dicts.
        predictions: The same, or another tool's log.
        output: The files to write the report to. Each suffix selects the format.
        format: The format of the outputs, overriding their suffixes.
        force: Replace an existing output even if it may hold a user's work.
        options: Values of the benchmark's options.
        condition: The condition under which the model saw the cases. By default, the run's.
        meta: Metadata to save in the report, such as the model's name.
        fields: The dotted path in each prediction of an answer or of the id, by field name.
        exact: Do not normalize whitespace, case or Unicode form.
        duplicates: Which of two predictions for one case to use. By default they are an error.
        repeat_field: The prediction field that distinguishes repeated runs.
        repeats: The number of repeats, so that a mostly absent repeat counts as missing.
        limit: Score only the first `limit` cases of gold.
        sample: Score only a sample of this many cases, the same as `run` draws.
        seed: The seed of that sample.
        explain: The id of a case to show in full.
        case_details: Whether the report has an entry for each case. With `None`, it has them only
            if an output or one of the benchmark's views may need them.
        fail_under: The lowest value that each of these metrics may have. A metric also fails if
            one of the report's `limits` may inflate it, as a sample may.
        fail_over: The highest value that each of these metrics may have.
        strict: Fail on any warning.
        strict_validation: Reject gold that violates an invariant, instead of warning.
        private: Treat gold as private, even if no `release.yaml` says so. The report of private
            gold omits everything that could reveal an answer.
        show_private: Do not redact private gold.
        judge: The model that grades `judge`, `rubric` and `pairwise` metrics, as `PROVIDER:MODEL`.
        judge_base_url: The URL of the judge's server.
        judge_parameters: Extra fields for each request to the judge, such as `temperature`.
        judge_api_key_env: The environment variable that holds the key of the judge's server.
        labels: Human labels of a random sample, as `label` draws it: a path or an iterable of
            dicts, with `id` and a field named after a metric. That metric gets `corrected`.
        grades: The directory of the grade cache. By default, that of the run that made the
            predictions, or else `.benchrun_cache`.
        grader_settings: The command-level settings of graders, by name.
        sandbox: Where `code_tests` runs programs: `bubblewrap`, `wasm`, or `none` for no isolation.
            By default, the first of `bubblewrap` and `wasm` that works.
        dry_run: Grade and write nothing, and estimate the requests that are not cached.
        jobs: The number of local processes for large work.
        scheduler: The address of a Dask scheduler to use instead.

    Returns:
        The report. Its `value` is that of the primary metric. With `dry_run`, a `DryRun`.

    Raises:
        DataError: If the data does not allow a valid score.
        GateError: If the score fails `fail_under`, `fail_over` or `strict`. Every output has been
            written by then, and the error holds the report.

    Example:
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> gold, predictions = "demo/example/data/test.jsonl", "demo/example/predictions.jsonl"
        >>> report = benchrun.score("./demo", gold, predictions)
        >>> round(report.value, 3), report.counts.scored
        (0.667, 12)
    """
    condition = resolve_run_condition(predictions, condition)
    meta = add_run_meta(predictions, meta)
    job = create_job(plugin, options, condition, exact, limit=limit, cases=gold)
    grader_settings = add_judge_settings(
        grader_settings, judge, judge_base_url, judge_parameters, judge_api_key_env
    )
    job = job.configure_grading(
        grades or find_run_cache(predictions), grader_settings, sandbox=sandbox, is_dry_run=dry_run
    )

    thresholds = Thresholds(fail_under or {}, fail_over or {}, strict)
    thresholds.validate(job.benchmark)
    if dry_run and thresholds:
        raise UsageError("--dry-run computes no score, so it takes no threshold and no --strict")

    fields = resolve_field_paths(fields, job.benchmark, job.plugin.schemas.get("prediction"))
    rules = JoinRules(
        duplicates=duplicates, repeat_field=repeat_field, repeats=repeats, fields=fields
    )
    workers = Workers(jobs, scheduler)

    allow_example = not (thresholds or strict_validation)
    gold, predictions, example = _resolve_inputs(job, gold, predictions, allow_example)
    write_report = create_writer(
        job.plugin, Report.kind, output, format, gold, predictions, labels, force=force
    )
    gold_source, prediction_source = _open_sources(job, gold, predictions, repeat_field, example)
    private = resolve_privacy(gold)
    if dry_run:
        return _estimate_requests(job, gold_source, prediction_source, rules, sample, seed)
    if private and explain is not None:
        raise build_disclosure_error("--explain")

    has_output = bool(output or format)
    case_detail = _choose_case_detail(job, case_details, has_output=has_output, is_private=private)
    label_file = _read_label_file(job, labels)  # before grading, which may cost money
    pipeline_options = PipelineOptions(
        rules=rules,
        workers=workers,
        sample_size=sample,
        seed=seed,
        strict_validation=strict_validation,
        explain_id=None if explain is None else as_text(explain),
        # Labels are joined to each case's results, even if the report then omits its cases.
        case_detail="results" if label_file and case_detail == "none" else case_detail,
    )
    report, evaluation = _build_report(
        job, gold_source, prediction_source, pipeline_options, label_file, case_detail
    )

    report = _apply_privacy(report, evaluation, is_private=private)
    is_only_printed = case_details is None and not has_output  # so it is never compared
    if not private and not is_only_printed:
        report = _add_scorer_probes(report, evaluation)

    threshold_failures = list(thresholds.check_report(report))
    report = replace(
        report,
        example=example is not None,
        meta=_format_meta(meta),
        findings=sort_findings(report.findings + threshold_failures),
    )
    if not private:
        views = job.plugin.build_views(report, evaluation.job.context)
        report = replace(report, views=views + report.views)

    write_report(report)
    if threshold_failures:
        raise build_gate_error(threshold_failures, report)
    return report


def _resolve_inputs(
    job: Job, gold: Input | None, predictions: Input | None, allow_example: bool
) -> tuple[Input, Input, Example | None]:
    """Return gold, the predictions, and the bundled example if they come from it."""
    example = None
    if gold is None and predictions is None and allow_example:
        example = find_example(job.benchmark)
        gold = example.gold
        predictions = example.predictions

    if gold is None or predictions is None:
        message = "pass both --gold and --predictions"
        if gold is None and predictions is None:
            message += " to use --fail-under, --fail-over, --strict or --strict-validation"
        raise UsageError(message)
    return gold, predictions, example


def _open_sources(
    job: Job, gold: Input, predictions: Input, repeat_field: str | None, example: Example | None
) -> tuple[Source, Source]:
    """Return the source of `gold` and the source of `predictions`."""
    gold_source = open_source(gold, "gold")
    prediction_source = open_predictions(job.benchmark, predictions, repeat_field)
    if example:
        return example.named(gold_source), example.named(prediction_source)
    return gold_source, prediction_source


def _estimate_requests(
    job: Job,
    gold_source: Source,
    prediction_source: Source,
    rules: JoinRules,
    sample_size: int | None,
    seed: int,
) -> DryRun:
    """Estimate the grading requests that are not cached, without sending any."""
    from benchrun.scoring.grading_estimate import estimate_grading

    valid_gold = load_valid_gold(job, gold_source, prediction_source)
    job = choose_sample(job, valid_gold, sample_size, seed)
    return estimate_grading(job, valid_gold, prediction_source, rules)


def _choose_case_detail(
    job: Job, case_details: bool | None, *, has_output: bool, is_private: bool
) -> CaseDetail:
    """Return how much of each case the report includes."""
    if is_private:
        return "none"
    if case_details:
        return "full"
    if case_details is None:
        if has_output:
            return "full"
        if job.plugin.implements("benchrun_views"):
            return "results"
    return "none"


def _read_label_file(job: Job, labels: Input | None) -> LabelFile | None:
    if labels is None:
        return None

    from benchrun.human_labels.reader import read_labels

    return read_labels(open_source(labels, "labels"), job.benchmark)


def _build_report(
    job: Job,
    gold_source: Source,
    prediction_source: Source,
    options: PipelineOptions,
    label_file: LabelFile | None,
    case_detail: CaseDetail,
) -> tuple[Report, Evaluation]:
    """Run the pipeline, and correct the report's metrics with `label_file` if there is one."""
    hash_in_background(gold_source)
    hash_in_background(prediction_source)
    report, evaluation = run_pipeline(job, gold_source, prediction_source, options)

    if label_file:
        from benchrun.human_labels.join import apply_labels

        report = apply_labels(report, label_file)
        if case_detail == "none":
            report = replace(report, cases=[])
    return report, evaluation


def _apply_privacy(report: Report, evaluation: Evaluation, *, is_private: bool) -> Report:
    """Redact `report` if `is_private`. Otherwise, record whether it shows private gold."""
    if is_private:
        from benchrun.results.redaction.reports import redact_report

        return redact_report(report, evaluation.table.slices, evaluation.table.cohort)
    if has_private_gold():
        return replace(report, settings=replace(report.settings, show_private=True))
    return report


def _add_scorer_probes(report: Report, evaluation: Evaluation) -> Report:
    """Save the scorer's results on a sample of gold in the settings of `report`."""
    from benchrun.scoring.scorer_probes import probe_gold_sample

    probes = probe_gold_sample(evaluation.job, evaluation.gold)
    if not probes:
        return report
    return replace(report, settings=replace(report.settings, probes=probes))


def _format_meta(meta: Mapping[str, Any] | None) -> dict[str, str]:
    """Return `meta` sorted by key, with each value as text."""
    if not meta:
        return {}
    return {key: as_text(value) for key, value in sorted(meta.items())}
