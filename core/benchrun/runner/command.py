"""The `run` command: plan the requests, send them, and write the predictions and the report."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from benchrun.api.records import Records
from benchrun.api.score import score
from benchrun.benchmarks.blinded_inputs import load_gold_or_inputs
from benchrun.benchmarks.job import Job, add_judge_settings, create_job
from benchrun.benchmarks.plugin import PluginLike
from benchrun.config.private_gold import is_private_gold
from benchrun.datatypes.findings import DataError, Finding, UsageError, sort_findings
from benchrun.datatypes.prompts import ModelSettings
from benchrun.datatypes.providers import Provider
from benchrun.datatypes.records import Case
from benchrun.datatypes.restricted import find_restriction
from benchrun.datatypes.values import Data
from benchrun.grading.cache_paths import RUN_CACHE_NAME
from benchrun.grading.session import GradingSession
from benchrun.hooks.rendering import render_result
from benchrun.human_labels.reader import read_labels
from benchrun.output.writing import write_output
from benchrun.parallel.mapping import Workers
from benchrun.readers.run_log import PREDICTIONS_FILE_NAME
from benchrun.readers.sources import Input, PathLike, get_input_paths, open_source, sha256
from benchrun.results.dry_run import DryRun
from benchrun.results.redaction.reports import require_min_cases
from benchrun.results.redaction.scope import (
    build_disclosure_error,
    has_private_gold,
    protect_private_gold,
    resolve_privacy,
)
from benchrun.results.report import Report
from benchrun.runner.dispatcher import RequestDispatcher
from benchrun.runner.few_shot import FewShotExamples
from benchrun.runner.plan import RequestPlan
from benchrun.runner.preconditions import (
    require_no_grade_metric,
    require_shuffled_options,
    require_visible_options,
)
from benchrun.runner.prompt_truncation import fail_truncated_prompts
from benchrun.runner.prompting import PromptBuilder, PromptTemplate
from benchrun.runner.providers import build_request, parse_model_settings, resolve_provider
from benchrun.runner.results import RunResults
from benchrun.runner.resuming import resume_run, select_prompt_patterns
from benchrun.runner.run_directory import REPORT_FILE_NAME, open_run
from benchrun.runner.scheduler import (
    DEFAULT_RETRIES,
    DEFAULT_TIMEOUT_SECONDS,
    Scheduler,
    create_sender,
)
from benchrun.runner.secrets import Secrets
from benchrun.runner.usage import Price, estimate_usage, parse_price
from benchrun.scoring.grading_estimate import estimate_grading
from benchrun.scoring.join_rules import JoinRules
from benchrun.scoring.prediction_sources import open_predictions
from benchrun.scoring.sampling import choose_sample
from benchrun.validation.gold import Gold

_SERVER_DEFAULTS = dict.fromkeys(("temperature", "max_tokens"), "the model's default")


@protect_private_gold
def run(
    plugin: PluginLike,
    gold: Input | None = None,
    model: str | None = None,
    output: PathLike | None = None,
    *,
    inputs: Input | None = None,
    base_url: str | None = None,
    api_key_env: str | None = None,
    prompt: PathLike | None = None,
    shots: int = 0,
    shots_from: Input | None = None,
    seed: int = 0,
    temperature: float | None = None,
    max_tokens: int | None = None,
    parameters: Mapping[str, Any] | None = None,
    structured: bool = True,
    limit: int | None = None,
    sample: int | None = None,
    repeats: int = 1,
    concurrency: int | None = None,
    rate_limit: float | None = None,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
    retries: int = DEFAULT_RETRIES,
    expect_model: str | None = None,
    allow_restricted: bool = False,
    price: str | Sequence[float] | None = None,
    dry_run: bool = False,
    options: Mapping[str, Any] | None = None,
    condition: str | None = None,
    meta: Mapping[str, Any] | None = None,
    judge: str | None = None,
    judge_base_url: str | None = None,
    judge_parameters: Mapping[str, Any] | None = None,
    judge_api_key_env: str | None = None,
    labels: Input | None = None,
    grades: PathLike | None = None,
    grader_settings: Mapping[str, Any] | None = None,
    sandbox: str | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    private: bool = False,
    show_private: bool = False,
) -> Report | DryRun | Records:
    """Send each case to a model, save the replies, and score them.

    Calling it again with the same `output` resumes the run: only requests without a saved reply
    are sent.

    Args:
        plugin: An installed benchmark's name, or the path of a `benchmark.yaml` or its directory.
        gold: The cases, as a path or an iterable of dicts.
        model: `openai:NAME`, `systemone:NAME`, `openrouter:NAME`, `hf:NAME`,
            `python:MODULE:FUNCTION`, or `PROVIDER:NAME` for one that a plugin adds.
        output: The run directory. Required unless `dry_run` is true.
        inputs: The output of `blind`, instead of `gold`. The run is then not scored.
        base_url: The URL of a compatible server.
        api_key_env: The environment variable that holds the server's key. By default, a provider's
            own variable is used, and only for the hosts that its key is for.
        prompt: The path of a Jinja template, which replaces the default prompt.
        shots: The number of few-shot examples in each prompt.
        shots_from: The cases to draw examples from. By default, the first split that comes before
            gold in its release.
        seed: The seed for drawing examples and the sample.
        temperature: The sampling temperature. By default, the server's.
        max_tokens: The maximum number of tokens in a reply. By default, the server's.
        parameters: Extra fields for each request.
        structured: Request structured output, constrained by a JSON Schema, if it is supported.
        limit: Run only this many cases from the start of gold.
        sample: Run a sample of this many cases: whole groups, in proportion to the slices.
        repeats: The number of times to send each case.
        concurrency: The number of requests in flight, or in a batch of `hf`. By default 8, or 1
            for a Python function.
        rate_limit: The maximum number of requests per minute.
        timeout: The seconds to wait for a complete reply.
        retries: The number of retries after a transient error.
        expect_model: Abort the run if a reply is not from exactly this version.
        allow_restricted: Send inputs that their source marks as restricted.
        price: The cost of a million input tokens and of a million output tokens, as `(2.5, 10)`.
        dry_run: Send and write nothing, and return what would be sent.
        options: Values for the benchmark's options.
        condition: The name of a blinding condition.
        meta: Extra metadata about the run, to record in the report.
        judge: The model that grades `judge`, `rubric` and `pairwise` metrics, as `PROVIDER:MODEL`.
        judge_base_url: The URL of the judge's server.
        judge_parameters: Extra fields for each request to the judge, such as `temperature`.
        judge_api_key_env: The environment variable that holds the key of the judge's server.
        labels: Human labels of a random sample, as `label` draws it: a path or an iterable of
            dicts, with `id` and a field named after a metric. That metric gets `corrected`.
        grades: The directory of the grade cache. By default, `grades` in `output`.
        grader_settings: The command-level settings of graders, by name.
        sandbox: Where `code_tests` runs programs: `bubblewrap`, `wasm`, or `none` for no isolation.
            By default, the first of `bubblewrap` and `wasm` that works.
        jobs: The number of local processes for grading and scoring.
        scheduler: The address of a Dask scheduler to use instead.
        private: Treat gold as private, even if no `release.yaml` says so.
        show_private: Do not redact private gold, and allow few-shot examples from it.

    Returns:
        The report, which is also saved as `report.json` in `output`. With `dry_run`, a `DryRun`.
        With `inputs`, the rows of `predictions.jsonl`, as `Records`.

    Raises:
        DataError: A request still has no reply. Call again to send it.
        UsageError: `output` holds a run with other settings, the inputs are restricted, or the
            server returned a fatal error.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("always_yes.py").write_text("def answer(prompt): return 'yes'")
        >>> _ = Path("benchmark.yaml").write_text('''
        ... name: even
        ... version: "1"
        ... visible: [number]
        ... metrics: {accuracy: {type: exact_match, gold: even, prediction: answer}}
        ... ''')
        >>> gold = [{"id": 1, "number": 8, "even": "yes"}, {"id": 2, "number": 3, "even": "no"}]
        >>> benchrun.run("benchmark.yaml", gold, "python:always_yes:answer", "run").value
        0.5
    """
    case_input = inputs if gold is None else gold
    job = create_job(plugin, options, condition, limit=limit, cases=case_input)
    run_cache = output and Path(output, RUN_CACHE_NAME)
    grader_settings = add_judge_settings(
        grader_settings, judge, judge_base_url, judge_parameters, judge_api_key_env
    )
    if "judge" in grader_settings:
        shared_settings = {
            "judge_timeout": timeout,
            "judge_retries": retries,
            "allow_restricted": allow_restricted,
        }
        grader_settings = shared_settings | grader_settings
    job = job.configure_grading(
        grades or run_cache, grader_settings, sandbox=sandbox, is_dry_run=dry_run
    )
    workers = Workers(jobs, scheduler)

    JoinRules(repeats=repeats)  # validates `repeats` before any request is paid for
    if model is None:
        raise UsageError("--model is required; expected PROVIDER:NAME")
    if output is None and not dry_run:
        raise UsageError("--output, the run directory, is required unless --dry-run is set")
    if shots < 0 or (shots_from is not None and not shots):
        raise UsageError(f"--shots must be above zero to sample few-shot examples, found {shots}")
    require_no_grade_metric(job, has_template=prompt is not None)
    token_price = parse_price(price)

    sampling = _merge_sampling_parameters(parameters, temperature, max_tokens)
    model_settings = parse_model_settings(model, base_url, sampling, structured, timeout)
    provider, model_settings = resolve_provider(job.plugin, model_settings, api_key_env)
    secrets = Secrets(sampling, model, model_settings.api_key)
    if concurrency is None:
        concurrency = provider.concurrency
    request_scheduler = Scheduler(concurrency, rate_limit, timeout, retries)

    is_redacted = resolve_privacy(case_input)
    if labels is not None:
        if gold is None:
            raise UsageError("--labels requires --gold, because it corrects a score")
        labels = open_source(labels, "labels")
        read_labels(labels, job.benchmark)  # validates them before any request is paid for
    if inputs is not None:
        require_visible_options(job)
    cases = load_gold_or_inputs(job, gold, inputs)
    if gold is not None:
        require_shuffled_options(job, cases)

    job = choose_sample(job, cases, sample, seed)
    template = None if prompt is None else PromptTemplate(prompt)
    rules = select_prompt_patterns(job.benchmark, output)
    examples = None
    if shots:
        if not show_private and is_private_gold(get_input_paths(shots_from)):
            raise build_disclosure_error("--shots-from")
        examples_job = create_job(plugin, options, condition, cases=case_input)
        examples = FewShotExamples(examples_job, cases, template, rules, shots, shots_from, seed)

    restriction_finding = find_restriction(cases.findings)
    if not restriction_finding and examples:
        restriction_finding = examples.restriction
    if restriction_finding and not (allow_restricted or dry_run):
        raise _build_restriction_error(restriction_finding)

    prompt_builder = PromptBuilder(job, cases.references, template, rules)
    plan = RequestPlan(job, cases, prompt_builder, examples, repeats)
    if template and plan.first_prompt.body and provider.sends_body:
        raise UsageError(f"{job.benchmark.name} has frozen requests; remove --prompt")

    # This rejects a grader's invalid settings before any request is paid for.
    session = None if gold is None else GradingSession(job, cases, workers)
    if dry_run or output is None:
        redacted_settings = replace(model_settings, parameters=secrets.parameters)
        result = _build_dry_run(model, plan, provider, redacted_settings, token_price)
        if session and session.graders:
            result = replace(
                result, graders=_estimate_grading(job, cases, session, repeats, output)
            )
        return replace(result, first={}) if restriction_finding else result

    if is_redacted and gold is not None:
        require_min_cases(plan.case_count)  # before any request is paid for
    # This raises for an unsupported kind of prompt.
    build_request(provider, model_settings, plan.first_prompt)

    is_private = is_redacted and gold is not None  # answers could be brute-forced from gold's hash
    settings = {
        "benchmark": f"{job.benchmark.name} {job.benchmark.version}",
        f"{cases.source.role}_sha256": None if is_private else sha256(cases.source),
        "condition": condition,
        "model": model,
        "base_url": model_settings.base_url,
        "parameters": secrets.parameters,
        "structured": structured,
        "prompt": template.source if template else None,
        "patterns": [rule.serialize() for rule in rules],
        "shots": examples.settings if examples else None,
        "limit": limit,
        "sample": sample and {"size": sample, "seed": seed},
        "repeats": repeats,
        "prompts_sha256": plan.sha256,
    }
    settings = json.loads(json.dumps(settings))  # a tuple must equal the list that it is saved as

    directory = Path(output)
    with provider.connect(model_settings) as ask:
        compute_fingerprint = provider.compute_fingerprint
        settings["model_files"] = None
        if compute_fingerprint:
            settings["model_files"] = compute_fingerprint(model_settings)
        send = create_sender(provider, model_settings, request_scheduler, ask)
        with open_run(directory, settings) as (log, saved_settings):
            dispatcher = RequestDispatcher(
                log, secrets, expect_model, is_restricted=bool(restriction_finding)
            )
            resume_run(directory, log, saved_settings, settings, plan)
            try:
                dispatcher.send_all(plan, send)
            finally:  # `score` reads the log of an aborted run too
                is_server = bool(model_settings.base_url or provider.base_url)
                fail_truncated_prompts(log, plan, is_server=is_server)

            results = RunResults(plan, log, directory)
            results.write_predictions()
            results.require_complete(is_restricted=bool(restriction_finding))
            if gold is None:
                return results.to_records(token_price)

            run_meta = _SERVER_DEFAULTS | dict(provider.default_parameters)
            run_meta |= results.build_meta(settings, token_price)
            report = score(
                plugin,
                cases.source,
                directory / PREDICTIONS_FILE_NAME,
                options=options,
                condition=condition,
                limit=limit,
                sample=sample,
                seed=seed,
                labels=labels,
                grades=job.grading.directory,
                grader_settings=job.grading.settings,
                jobs=jobs,
                scheduler=scheduler,
                private=has_private_gold(),
                show_private=show_private,
                meta=run_meta | dict(meta or {}),
            )
            report = _add_run_findings(report, results)
            write_output(
                str(directory / REPORT_FILE_NAME),
                [render_result(job.plugin.manager, report, "json")],
            )
    return report


def _merge_sampling_parameters(
    parameters: Mapping[str, Any] | None, temperature: float | None, max_tokens: int | None
) -> dict[str, Any]:
    """Return `parameters` with `temperature` and `max_tokens`, where those are set."""
    sampling = dict(parameters or {})
    if temperature is not None:
        sampling["temperature"] = temperature
    if max_tokens is not None:
        sampling["max_tokens"] = max_tokens
    return sampling


def _estimate_grading(
    job: Job, gold: Gold, session: GradingSession, repeats: int, output: PathLike | None
) -> dict[str, Data]:
    """Estimate from the run's saved predictions, and from placeholders where it has none."""
    if output is not None and Path(output, PREDICTIONS_FILE_NAME).is_file():
        source = open_predictions(job.benchmark, Path(output, PREDICTIONS_FILE_NAME), None)
        with suppress(DataError):  # an incomplete run may have too few predictions to join
            rules = JoinRules(repeats=repeats if repeats > 1 else None)
            return estimate_grading(job, gold, source, rules, includes_missing=True).graders
    sample = job.context.sample
    items: list[tuple[Case, dict[str, str]]] = [
        (case, {})
        for case in islice(gold.read_cases(), job.context.limit)
        if not sample or case.id in sample
    ]
    return session.estimate_costs(items * repeats, includes_missing=True)


def _add_run_findings(report: Report, results: RunResults) -> Report:
    # `run.unparsable` replaces the warning `predictions.replies`, which would repeat it.
    findings = [finding for finding in report.findings if finding.check != "predictions.replies"]
    findings.extend(results.iter_findings())
    return replace(report, findings=sort_findings(findings))


def _build_restriction_error(finding: Finding) -> UsageError:
    return UsageError(
        f"the inputs are restricted, according to {finding.path}, so nothing is sent\n"
        "If your agreement on their use lets this model receive them, add --allow-restricted."
    )


def _build_dry_run(
    model: str, plan: RequestPlan, provider: Provider, settings: ModelSettings, price: Price | None
) -> DryRun:
    requests = (build_request(provider, settings, prompt) for _, prompt in plan.iter_requests())
    return DryRun(
        model=model,
        cases=plan.case_count,
        requests=len(plan.hashes),
        first=build_request(provider, settings, plan.first_prompt),
        **estimate_usage(requests, settings.parameters, price),
    )
