"""The `validate` command."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from benchrun.benchmarks.gold import load_gold
from benchrun.benchmarks.job import Job, create_job
from benchrun.benchmarks.outputs import create_writer, describe_input
from benchrun.benchmarks.plugin import PluginLike
from benchrun.benchmarks.prediction_fields import resolve_field_paths
from benchrun.datatypes.findings import DataError, Finding, filter_failures, sort_findings
from benchrun.datatypes.records import Source
from benchrun.parallel.mapping import Workers
from benchrun.readers.sources import Input, Outputs, open_source
from benchrun.results.redaction.results import redact_validation
from benchrun.results.redaction.scope import (
    protect_private_gold,
    resolve_privacy,
)
from benchrun.results.validation import Validation
from benchrun.scoring.join_rules import JoinRules
from benchrun.scoring.pipeline import evaluate_predictions
from benchrun.scoring.prediction_sources import open_predictions
from benchrun.scoring.shards import check_invariants
from benchrun.validation.gold import Gold, list_core_checks

Outcome = Literal["passed", "failed", "warned", "skipped"]
_OUTCOME_BY_SEVERITY: dict[str, Outcome] = {
    "error": "failed",
    "warning": "warned",
    "skipped": "skipped",
}


@protect_private_gold
def validate(
    plugin: PluginLike,
    gold: Input,
    predictions: Input | None = None,
    *,
    output: Outputs = None,
    format: str | None = None,
    force: bool = False,
    options: Mapping[str, Any] | None = None,
    fields: Mapping[str, str] | None = None,
    exact: bool = False,
    duplicates: Literal["first", "last"] | None = None,
    repeat_field: str | None = None,
    repeats: int | None = None,
    strict: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    private: bool = False,
    show_private: bool = False,
) -> Validation:
    """Check gold against its schema and invariants, and predictions as `score` would.

    Args:
        plugin: The benchmark's name; the path of its `benchmark.yaml`, of that file's directory or
            of its Python file; or its declaration as a dict.
        gold: A path, `-` for standard input, or an iterable of dicts.
        predictions: Predictions to check too.
        output: The files to write the result to. Each suffix selects the format.
        format: The format of the outputs, overriding their suffixes.
        force: Replace an existing output even if it may hold a user's work.
        options: Values of the benchmark's options.
        fields: The dotted path in each prediction of an answer or of the id, by field name.
        exact: Do not normalize whitespace, case or Unicode form.
        duplicates: Which of two predictions for one case to use. By default they are an error.
        repeat_field: The prediction field that distinguishes repeated runs.
        repeats: The number of repeats.
        strict: Count warnings as failures.
        jobs: The number of local processes for large work.
        scheduler: The address of a Dask scheduler to use instead.
        private: Treat gold as private, even if no `release.yaml` says so.
        show_private: Do not redact private gold.

    Returns:
        The findings. Invalid data raises no exception, so test its `ok`.

    Example:
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> result = benchrun.validate("./demo", [{"id": "T01", "text": "It is down."}])
        >>> result.ok, result.findings[0].check
        (False, 'gold.schema')
    """
    job = create_job(plugin, options, exact=exact, cases=gold)
    workers = Workers(jobs, scheduler)
    fields = resolve_field_paths(fields, job.benchmark, job.plugin.schemas.get("prediction"))
    rules = JoinRules(
        duplicates=duplicates, repeat_field=repeat_field, repeats=repeats, fields=fields
    )
    write_result = create_writer(
        job.plugin, Validation.kind, output, format, gold, predictions, force=force
    )
    private = resolve_privacy(gold)

    sources = [open_source(gold, "gold")]
    if predictions is not None:
        sources.append(open_predictions(job.benchmark, predictions, repeat_field))
    invariants = job.plugin.get_invariants(job.context)

    case_count = 0
    is_complete = False
    try:
        loaded_gold = load_gold(job, sources[0])
        case_count = len(loaded_gold)
        is_complete = not loaded_gold.fatal_errors
        findings = (
            loaded_gold.fatal_errors
            + loaded_gold.findings
            + check_invariants(job, loaded_gold, workers)
        )
        for source in sources[1:]:
            findings += _validate_predictions(job, loaded_gold, source, rules, workers)
    except DataError as error:
        findings = get_error_findings(error)

    findings = sort_findings(findings + job.plugin.manager.findings)
    check_names = [*list_core_checks(job.benchmark), *(invariant.name for invariant in invariants)]
    validation = Validation(
        format="benchrun.findings/1",
        benchmark=job.info,
        extensions=job.plugin.manager.extension_labels,
        inputs={source.role: describe_input(source) for source in sources},
        ok=not filter_failures(findings, strict=strict),
        strict=strict,
        cases=case_count,
        checks=compute_outcomes(check_names, findings, is_complete),
        findings=findings,
    )
    if private:
        validation = redact_validation(validation)
    write_result(validation)
    return validation


def _validate_predictions(
    job: Job, gold: Gold, source: Source, rules: JoinRules, workers: Workers
) -> list[Finding]:
    if gold.fatal_errors:
        message = "predictions are not checked until the errors in gold are fixed"
        return [Finding(check="predictions", severity="skipped", message=message, path=source.name)]
    try:
        evaluation = evaluate_predictions(
            job, gold, source, rules, workers, run_invariants=False, with_notes=False
        )
    except DataError as error:
        return get_error_findings(error)
    return evaluation.findings


def get_error_findings(error: DataError) -> list[Finding]:
    """Return the findings of `error`, adding its message if none of them is an error."""
    if filter_failures(error.findings):
        return error.findings
    return [Finding(check="data", message=error.message), *error.findings]


def compute_outcomes(
    names: Iterable[str], findings: Iterable[Finding], is_complete: bool
) -> dict[str, Outcome]:
    """Return each check's outcome. One without findings passes only if `is_complete`."""
    outcomes: dict[str, Outcome] = {}
    for finding in findings:  # sorted by severity, errors first
        if finding.severity in _OUTCOME_BY_SEVERITY:
            outcomes.setdefault(finding.check, _OUTCOME_BY_SEVERITY[finding.severity])
    default_outcome: Outcome = "passed" if is_complete else "skipped"
    return dict.fromkeys(names, default_outcome) | outcomes
