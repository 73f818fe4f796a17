"""The `audit` command."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from msgspec import UNSET, UnsetType

from benchrun.api.validate import compute_outcomes
from benchrun.auditing.against import AGAINST_CHECK, ScorerComparison
from benchrun.auditing.external_scorer import ExternalScorer
from benchrun.auditing.grader_probes import GRADER_CHECK, check_graders, print_request_estimates
from benchrun.auditing.harness import Harness, group_cases
from benchrun.auditing.resolution import RESOLUTION_CHECK, check_resolution, compute_resolution
from benchrun.auditing.sanity import SanityChecks
from benchrun.auditing.shortcuts import (
    SHORTCUT_CHECK,
    ShortcutFeatures,
    check_shortcuts,
    extract_features,
    find_shortcuts,
)
from benchrun.auditing.time_limit import TimeLimit
from benchrun.auditing.trials import SCORER_CHECK, VALIDATOR_CHECK, ScorerTrials, ValidatorTrials
from benchrun.benchmarks.gold import load_valid_gold
from benchrun.benchmarks.job import Job, add_judge_settings, create_job
from benchrun.benchmarks.outputs import create_writer, describe_input
from benchrun.benchmarks.plugin import PluginLike
from benchrun.config.release_file import find_example
from benchrun.datatypes.findings import (
    DataError,
    Finding,
    UsageError,
    filter_failures,
    sort_findings,
)
from benchrun.datatypes.records import Case, Source
from benchrun.datatypes.values import counted, format_unknown_name
from benchrun.readers.sources import Input, Outputs, PathLike, open_source
from benchrun.releases.self_checks import check_blinding
from benchrun.results.audit import Agreement, Audit, Caught, Shortcut, Trials
from benchrun.results.redaction.results import redact_audit
from benchrun.results.redaction.scope import (
    build_disclosure_error,
    protect_private_gold,
    resolve_privacy,
)

_MUTATION_SAMPLE_SIZE = 200
"""The number of cases that are sampled for the trials."""
_READ_SAMPLE_SIZE = 5000
"""The number of cases that are sampled for the oracle, blinding and shortcuts."""
_SANITY_CHECKS = ("audit.oracle", "audit.blank", "audit.missing", "audit.repeat", "audit.blind")


@protect_private_gold
def audit(
    plugin: PluginLike,
    gold: Input | None = None,
    *,
    output: Outputs = None,
    format: str | None = None,
    force: bool = False,
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    trials: int = 20,
    time_limit: float = 120,
    strict: bool = False,
    against: str | Sequence[str] | None = None,
    metric_paths: Mapping[str, str] | None = None,
    save_differences: PathLike | None = None,
    judge: str | None = None,
    judge_base_url: str | None = None,
    judge_parameters: Mapping[str, Any] | None = None,
    judge_api_key_env: str | None = None,
    grades: PathLike | None = None,
    grader_settings: Mapping[str, Any] | None = None,
    sandbox: str | None = None,
    private: bool = False,
    show_private: bool = False,
) -> Audit:
    """Test a benchmark itself: its scorer, its validator, its blinding and its data.

    Args:
        plugin: An installed benchmark's name, or the path of a `benchmark.yaml` or its directory.
        gold: The cases, in any form that `score` takes. By default, the bundled example.
        output: The files to write the result to. Each suffix selects the format.
        format: The format for standard output.
        force: Replace an existing output even if it may hold a user's work.
        options: Values for the benchmark's options.
        seed: The seed that selects the cases and the mutations.
        trials: The number of trials for each scored field and each kind of mutation.
        time_limit: The target duration in seconds. If it expires, the result is not `complete`.
        strict: Count warnings as failures.
        against: Another scorer's command, as one line or as a list of arguments, to compare each
            metric with. `{gold}`, `{predictions}` and `{output}` are replaced by paths. No shell is
            used. The comparison has a separate `time_limit`, and a difference is an error.
        metric_paths: For a metric, the dotted path of its value in the output of `against`, as
            with `--map`. Other metrics are paired automatically.
        save_differences: A directory for the smallest predictions file that shows each difference.
        judge: The model that grades `judge`, `rubric` and `pairwise` metrics, as `PROVIDER:MODEL`.
        judge_base_url: The URL of the judge's server.
        judge_parameters: Extra fields for each request to the judge, such as `temperature`.
        judge_api_key_env: The environment variable that holds the key of the judge's server.
        grades: The directory of the grade cache. By default, `.benchrun_cache`.
        grader_settings: The command-level settings of graders, by name.
        sandbox: Where `code_tests` runs programs: `bubblewrap` or `wasm`, but never `none`.
            By default, the first of `bubblewrap` and `wasm` that works.
        private: Treat gold as private, even if no `release.yaml` says so.
        show_private: Do not redact private gold.

    Returns:
        The findings of each check. A defect in the benchmark raises no exception, so test `ok`.

    Raises:
        DataError: Gold cannot be read, violates its schema or has a duplicate id.
        UsageError: There is neither `gold` nor a bundled example, a number is out of range,
            `against` is not a valid command, or `metric_paths` has an unknown metric or path.

    Example:
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> result = benchrun.audit("./demo", trials=2)
        >>> result.ok, result.checks["audit.oracle"], result.caught["predictions"].share
        (True, 'passed', 1.0)
    """
    _validate_limits(trials, time_limit)
    external_scorer = _create_external_scorer(against, metric_paths, save_differences)
    limit = TimeLimit(time_limit)

    grader_settings = add_judge_settings(
        grader_settings, judge, judge_base_url, judge_parameters, judge_api_key_env
    )
    job = create_job(plugin, options, cases=gold)
    job = job.configure_grading(grades, grader_settings, sandbox=sandbox)
    _require_isolation(job, has_external_scorer=external_scorer is not None)
    _require_known_metrics(job, metric_paths)

    write_result = create_writer(job.plugin, Audit.kind, output, format, gold, force=force)
    source = _open_gold(job, gold)
    private = resolve_privacy(source)
    if private and save_differences is not None:
        raise build_disclosure_error("--save-differences")

    harness = Harness(job, load_valid_gold(job, source))
    sample = list(harness.sample(_MUTATION_SAMPLE_SIZE, seed))
    print_request_estimates(harness, sample, min(len(harness.gold), _READ_SAMPLE_SIZE), trials)
    cases, oracle_size = _fit_samples_to_time_limit(harness, sample, limit)
    sanity = SanityChecks(plugin, harness, cases)

    leaks, shortcut_features = _scan_sample(job, harness, seed, limit)
    findings = [*job.plugin.manager.findings, *leaks]
    findings += _check_oracle(harness, sanity, oracle_size, seed, limit)
    findings += sanity.check_blank()

    shortcuts = list(find_shortcuts(shortcut_features, job.benchmark))
    resolution = compute_resolution(harness.group_sizes)
    findings += check_shortcuts(shortcuts)
    findings += check_resolution(resolution)

    findings += check_graders(harness, seed, limit)

    scorer_results, scorer_findings = _run_scorer_trials(
        harness, sanity, cases, seed, trials, limit
    )
    findings += scorer_findings

    validator_trials = ValidatorTrials(harness, cases, seed)
    validator_trials.run(trials, limit)
    validator_results = list(validator_trials.scored.summarize())
    unscored_results = list(validator_trials.unscored.summarize())
    findings += _report_inapplicable_checks(validator_results, shortcuts)

    check_names = _list_check_names(job, has_external_scorer=external_scorer is not None)
    agreements: list[Agreement] | UnsetType = UNSET
    timeout_findings = limit.findings
    if external_scorer:
        comparison_limit = TimeLimit(time_limit)
        comparison = ScorerComparison(plugin, harness, external_scorer, seed, comparison_limit)
        agreements = comparison.run(save_differences)
        findings += comparison.findings
        timeout_findings += comparison_limit.findings

    findings = sort_findings([*findings, *validator_trials.iter_findings(), *timeout_findings])
    result = Audit(
        format="benchrun.findings/1",
        benchmark=job.info,
        extensions=job.plugin.manager.extension_labels,
        inputs={"gold": describe_input(harness.gold.source)},
        ok=not filter_failures(findings, strict=strict),
        strict=strict,
        cases=len(harness.gold),
        checks=compute_outcomes(check_names, findings, is_complete=True),
        findings=findings,
        seed=seed,
        sampled=len(cases),
        read=len(shortcut_features),
        complete=not timeout_findings,
        caught=_summarize_trials(scorer_results, validator_results, unscored_results),
        scorer=scorer_results,
        validator=validator_results,
        unscored=unscored_results,
        shortcuts=shortcuts,
        resolution=resolution,
        against=agreements,
    )
    if private:
        result = redact_audit(result, _list_answer_fields(job), timeout_findings)
    write_result(result)
    return result


def _validate_limits(trial_count: int, time_limit: float) -> None:
    """Raise `UsageError` if `trial_count` or `time_limit` is out of range."""
    if trial_count < 1 or not 0 < time_limit <= 1e6:
        raise UsageError(
            "--trials must be at least 1, and --time-limit above 0 and at most 1e6; "
            f"got {trial_count} and {time_limit:g}"
        )


def _create_external_scorer(
    against: str | Sequence[str] | None,
    metric_paths: Mapping[str, str] | None,
    save_differences: PathLike | None,
) -> ExternalScorer | None:
    """Return the scorer for `against`. Without one, reject the arguments that require it."""
    if against is not None:
        return ExternalScorer(against, metric_paths)
    if save_differences is not None:
        raise UsageError("--save-differences requires --against")
    if metric_paths:
        raise UsageError("--map requires --against")
    return None


def _require_known_metrics(job: Job, metric_paths: Mapping[str, str] | None) -> None:
    """Raise `UsageError` if `metric_paths` names an undeclared metric."""
    for metric in metric_paths or ():
        if metric not in job.benchmark.metrics:
            message = format_unknown_name("metric", metric, list(job.benchmark.metrics))
            raise UsageError(f"--map: {message}")


def _list_answer_fields(job: Job) -> list[str]:
    """Return the gold field and the prediction field of each answer."""
    fields: list[str] = []
    for answer in job.benchmark.answers:
        if answer.gold:
            fields.append(answer.gold)
        if answer.field:
            fields.append(answer.field)
    return fields


def _open_gold(job: Job, gold: Input | None) -> Source:
    """Open `gold`, or the benchmark's bundled example if it is `None`."""
    if gold is not None:
        return open_source(gold, "gold")
    example = find_example(job.benchmark)
    return example.named(open_source(example.gold, "gold"))


def _scan_sample(
    job: Job, harness: Harness, seed: int, limit: TimeLimit
) -> tuple[list[Finding], list[ShortcutFeatures]]:
    """Return the blinding leaks and the shortcut features of the large sample.

    Both come from one pass, because the sample's cases are not kept in memory.
    """
    leaks: list[Finding] = []
    features = []
    for case in limit.iterate(harness.sample(_READ_SAMPLE_SIZE, seed), "audit.blind", 0.5):
        leaks += (replace(leak, check="audit.blind") for leak in check_blinding(job, case))
        view = job.plugin.blind_case(case, job.context)
        oracle_answers = harness.get_oracle_answers(case)
        features.append(extract_features(case, view, oracle_answers, job.benchmark))
    return leaks, features


def _check_oracle(
    harness: Harness, sanity: SanityChecks, sample_size: int, seed: int, limit: TimeLimit
) -> list[Finding]:
    """Run `audit.oracle`, and record a timeout if `limit` reduced its `sample_size`."""
    if sample_size < min(_READ_SAMPLE_SIZE, len(harness.gold)):
        limit.record_timeout("audit.oracle", f"for more than {counted(sample_size, 'case')}")
    return list(sanity.check_oracle(harness.sample(sample_size, seed), sample_size))


def _run_scorer_trials(
    harness: Harness,
    sanity: SanityChecks,
    cases: list[Case],
    seed: int,
    trial_count: int,
    limit: TimeLimit,
) -> tuple[list[Trials], list[Finding]]:
    """Run the scorer's trials, and the sanity checks that need their wrong answers."""
    try:
        harness.require_gradable_oracle()
        scorer_trials = ScorerTrials(harness, cases, seed)
    except DataError as error:  # the oracle gets no score, which `audit.oracle` reports
        checks = (SCORER_CHECK, "audit.missing", "audit.repeat")
        return [], [
            Finding(check=check, severity="skipped", message=error.message) for check in checks
        ]
    scorer_trials.run(trial_count, limit)
    findings = list(scorer_trials.iter_findings())
    findings += sanity.check_missing(scorer_trials.wrong_answers)
    findings += sanity.check_repeat(scorer_trials.wrong_answers, limit)
    return list(scorer_trials.counter.summarize()), findings


def _fit_samples_to_time_limit(
    harness: Harness, cases: list[Case], limit: TimeLimit
) -> tuple[list[Case], int]:
    """Time the scorer, and return the cases for the trials and the oracle's sample size.

    The checks score each trial case about 12 times, so one pass over those cases gets 5% of the
    time limit. The oracle's sample is scored once, and gets 20%.
    """
    timed_ids: set[str] = set()
    skipped_metrics = dict(harness.grading.iter_unverifiable_metrics())  # no check uses the grades
    start_time = time.monotonic()
    for group in limit.iterate(group_cases(cases).values(), SCORER_CHECK, 0.05):
        for case in group:
            timed_ids.add(case.id)
            with suppress(DataError):
                harness.score(case, harness.get_oracle_answers(case), skipped_metrics)
    seconds_per_case = max((time.monotonic() - start_time) / len(timed_ids), 1e-9)
    oracle_size = max(len(timed_ids), int(0.2 * limit.seconds / seconds_per_case))
    return [case for case in cases if case.id in timed_ids], min(oracle_size, _READ_SAMPLE_SIZE)


def _report_inapplicable_checks(
    validator_results: list[Trials], shortcuts: list[Shortcut]
) -> list[Finding]:
    """Return a `skipped` finding for each check that had no field to test."""
    message = "no applicable field: the answers are free text or all distinct"
    findings: list[Finding] = []
    if not validator_results:
        findings.append(Finding(check=VALIDATOR_CHECK, severity="skipped", message=message))
    if not shortcuts:
        findings.append(Finding(check=SHORTCUT_CHECK, severity="skipped", message=message))
    return findings


def _list_check_names(job: Job, *, has_external_scorer: bool) -> list[str]:
    names = [*_SANITY_CHECKS, SCORER_CHECK, VALIDATOR_CHECK, SHORTCUT_CHECK, RESOLUTION_CHECK]
    if job.benchmark.graded_metrics:
        names.append(GRADER_CHECK)
    if has_external_scorer:
        names.append(AGAINST_CHECK)
    return names


def _summarize_trials(
    scorer_results: list[Trials], validator_results: list[Trials], unscored_results: list[Trials]
) -> dict[str, Caught]:
    """Return the detection counts for each category of mutation."""
    legal_results = [result for result in validator_results if result.damage == "legal"]
    structural_results = [result for result in validator_results if result.damage != "legal"]
    return {
        "predictions": _sum_trials(scorer_results),
        "structural": _sum_trials(structural_results),
        "legal": _sum_trials(legal_results),
        "unscored": _sum_trials(unscored_results),
    }


def _sum_trials(results: list[Trials]) -> Caught:
    trial_count = sum(result.tried for result in results)
    detected_count = sum(result.noticed for result in results)
    return Caught(
        tried=trial_count,
        noticed=detected_count,
        share=detected_count / trial_count if trial_count else None,
    )


def _require_isolation(job: Job, *, has_external_scorer: bool) -> None:
    """Raise `UsageError` if a mutated program could run outside a sandbox."""
    graders = job.plugin.metric_types.graders
    for metric in job.benchmark.graded_metrics:
        if "sandbox" not in graders[str(metric.type)].setting_names:
            continue
        if has_external_scorer or job.grading.settings.get("sandbox") == "none":
            option = "--against" if has_external_scorer else "--sandbox none"
            raise UsageError(
                f"audit mutates the programs of {metric.name}, so it runs them only in a sandbox; "
                f"remove {option}"
            )
