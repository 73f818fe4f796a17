"""Tests a benchmark on its own data: gold's answers score best, and no hidden field is shown."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from benchrun.api.records import build_prediction_rows
from benchrun.benchmarks.blinding import build_view
from benchrun.benchmarks.job import Job, create_job
from benchrun.benchmarks.plugin import PluginLike
from benchrun.datatypes.benchmark import LOCATIONS, Condition
from benchrun.datatypes.fields import omit_fields, select_fields
from benchrun.datatypes.findings import DataError, Finding, PluginError
from benchrun.datatypes.graders import Ungraded
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import Data, listing, show
from benchrun.grading.session import GradingSession
from benchrun.parallel.mapping import SERIAL
from benchrun.scoring.aggregation import Aggregator, aggregate_scores
from benchrun.scoring.evaluation import Evaluation, raise_for_errors
from benchrun.scoring.join_rules import JoinRules
from benchrun.scoring.pipeline import evaluate_predictions
from benchrun.scoring.prediction_sources import open_predictions
from benchrun.scoring.report.builder import build_report
from benchrun.scoring.report.case_details import build_case_results
from benchrun.validation.gold import Gold

_TOLERANCE = 1e-9


def check_oracle_scores(plugin: PluginLike, job: Job, gold: Gold) -> list[Finding]:
    """Score the reference answers, and report each case or metric that misses its best value.

    Metrics that are `null`, have no direction or have no best value are exempt.
    """
    with GradingSession(job, gold, is_optional=True) as session:
        skipped_reasons = dict(session.iter_unverifiable_metrics())
        findings = [
            Finding(
                severity="skipped",
                message=f"{name} is not checked: {reason}",
                path=gold.source.name,
            )
            for name, reason in skipped_reasons.items()
        ]
        findings += _check_graded_gold(gold, session)
        if len(skipped_reasons) < len(job.benchmark.metrics):
            session.graders = {
                name: grader
                for name, grader in session.graders.items()
                if name not in skipped_reasons
            }
            findings += _check_reference_answers(plugin, job, gold, session, skipped_reasons.keys())
    return findings


def _check_graded_gold(gold: Gold, session: GradingSession) -> Iterator[Finding]:
    """Yield the defects that each grader finds in gold."""
    for name, grader in session.graders.items():
        if not grader.grader.find_gold_errors:
            continue
        cases = list(gold.read_cases())
        for case, result in zip(cases, grader.find_gold_errors(cases), strict=True):
            messages = [f"ungraded: {result}"] if isinstance(result, Ungraded) else result
            for message in messages:
                yield gold.locate(Finding(message=f"{name}: {message}"), case.id)


def _check_reference_answers(
    plugin: PluginLike,
    job: Job,
    gold: Gold,
    session: GradingSession,
    skipped_metrics: Iterable[str],
) -> list[Finding]:
    gold_name = gold.source.name
    # Without Python or a schema, the oracle's score depends only on gold's scored fields, so one
    # case represents all cases with the same answers.
    answer_codes = gold.answers.codes
    if job.plugin.has_python or "prediction" in job.plugin.schemas or job.benchmark.graded_metrics:
        answer_codes = np.arange(len(gold))
    rows = np.unique(answer_codes, return_index=True)[1].tolist()
    try:
        evaluation = _evaluate_oracle(plugin, job, gold, rows, session)
    except DataError as error:
        reason = error.findings[0].message if error.findings else error.message
        return [Finding(message=f"the reference answers get no score: {reason}", path=gold_name)]

    metrics, _ = Aggregator(evaluation.job, evaluation.table).estimate_metrics()
    best_values = _get_best_values(job, evaluation)
    best_values |= dict.fromkeys(skipped_metrics)

    def is_suboptimal(key: str, value: float | None) -> bool:
        best_value = best_values[key]
        return value is not None and best_value is not None and abs(value - best_value) > _TOLERANCE

    suboptimal = [key for key, metric in metrics.items() if is_suboptimal(key, metric.value)]
    if not suboptimal:
        return []

    messages = {}
    for case in build_case_results(evaluation, evaluation.table.cohort):
        failed = [key for key in suboptimal if is_suboptimal(key, case.metrics.get(key))]
        if failed:
            notes = f": {'; '.join(case.notes)}" if case.notes else ""
            answer_code = answer_codes[gold.row_by_id[case.id]]
            messages[answer_code] = (
                f"the reference answer does not get the best value of {listing(failed, 4)}{notes}"
            )
    findings = [
        gold.locate(Finding(message=messages[answer_code]), case_id)
        for case_id, answer_code in zip(gold.ids, answer_codes, strict=True)
        if answer_code in messages
    ]
    if not findings:
        for key in suboptimal:  # a pooled metric has no values for single cases
            message = f"the reference answers get {key} {metrics[key].value:.6g}"
            findings.append(Finding(message=f"{message}, not {best_values[key]}", path=gold_name))
    return findings


def _get_best_values(job: Job, evaluation: Evaluation) -> dict[str, float | None]:
    """Return each metric's best value, or the best that the plugin says is attainable."""
    best_values = {key: metric.best for key, metric in job.benchmark.metrics.items()}
    if job.plugin.implements("benchrun_attainable"):  # only that hook needs a whole report
        aggregates = aggregate_scores(evaluation.job, evaluation.table)
        report = build_report(evaluation, aggregates, "results")
        best_values |= job.plugin.get_attainable_values(report, job.context)
    return best_values


def _evaluate_oracle(
    plugin: PluginLike, job: Job, gold: Gold, rows: list[int], session: GradingSession
) -> Evaluation:
    """Score the oracle's predictions for `rows` of gold, without validating gold again."""
    job = create_job(plugin, job.context.options, cases=gold.source)
    if len(rows) < len(gold):
        sample = frozenset(gold.ids[row] for row in rows)
        job = replace(job, context=replace(job.context, sample=sample))
    oracle = job.plugin.get_baselines(job.context)["oracle"]

    def iter_predictions() -> Iterator[Data]:
        for case in gold.read_cases(set(rows)):
            data = case.data if oracle.reads_gold else build_view(job, case)
            answers = job.plugin.run_baseline(oracle, data, case)
            yield from build_prediction_rows(job, answers, case, gold.row_by_id[case.id] + 1)

    source = open_predictions(job.benchmark, iter_predictions(), None)
    evaluation = evaluate_predictions(
        job,
        gold,
        source,
        JoinRules(),
        SERIAL,
        session=session,
        run_invariants=False,
        with_notes=True,
    )
    raise_for_errors(evaluation)
    return evaluation


def check_blinding(job: Job, case: Case) -> Iterator[Finding]:
    """Yield a finding if the case's blinded view or template depends on a hidden field.

    Under each condition, the hidden fields are first perturbed and then removed. The view and the
    template must not change.
    """
    if not (job.plugin.implements("benchrun_blind") or job.plugin.implements("benchrun_template")):
        return  # the default hooks copy only the visible fields
    for name, condition in [(None, Condition()), *job.benchmark.conditions.items()]:
        if message := _probe_blinding(job, case, name, condition):
            yield Finding(message=message, path=case.path, line=case.line, case=case.id)
            return


def _probe_blinding(
    job: Job, case: Case, condition_name: str | None, condition: Condition
) -> str | None:
    """Return an error message if the output under `condition` depends on a hidden field."""
    context = replace(job.context, condition=condition_name)
    visible_fields = [*job.benchmark.id_fields, LOCATIONS, *job.benchmark.visible, *condition.show]
    visible_data = omit_fields(select_fields(case.data, visible_fields), list(condition.hide))

    def build_output(data: Data) -> object:
        view = job.plugin.blind_case(msgspec.structs.replace(case, data=data), context)
        return view, job.plugin.build_template(view, case, context)

    expected_output = build_output(case.data)

    def has_different_output(probe: Data) -> bool:
        try:
            return build_output(probe) != expected_output
        except PluginError:  # the plugin needed a hidden field
            return True

    probes = [
        _perturb_hidden(case.data, visible_data, keep_hidden=True),
        _perturb_hidden(case.data, visible_data, keep_hidden=False),
    ]
    leaking_probe = None
    for probe in probes:
        if has_different_output(probe):
            leaking_probe = probe
            break
    if not leaking_probe:
        return None
    leaked_fields = []
    for key in case.data:
        if has_different_output(_apply_field_change(case.data, leaking_probe, key)):
            leaked_fields.append(show(key))
    if has_different_output(case.data):
        return (
            "benchrun_blind or benchrun_template is not deterministic; seed the random generator "
            "with the case id"
        )
    condition_note = f" under the condition {condition_name}" if condition_name else ""
    field_names = listing(leaked_fields or ["fields"])
    return (
        f"what a model sees{condition_note} depends on the hidden {field_names}; "
        "fix the plugin's `benchrun_blind`, or declare it visible"
    )


def _apply_field_change(data: Data, probe: Data, key: str) -> Data:
    """Return `data` with only the field `key` perturbed or removed, as it is in `probe`."""
    if key in probe:
        return data | {key: probe[key]}
    return {name: value for name, value in data.items() if name != key}


def _perturb_hidden(value: Any, visible: Any, *, keep_hidden: bool) -> Any:
    """Perturb the parts of `value` outside `visible`, or remove them unless `keep_hidden`."""
    if visible is value:
        return value
    if isinstance(value, dict):
        visible_members = visible if isinstance(visible, dict) else {}
        kept = (key for key in value if keep_hidden or key in visible_members)
        return {
            key: _perturb_hidden(value[key], visible_members.get(key), keep_hidden=keep_hidden)
            for key in kept
        }
    if isinstance(value, list):
        visible_items = visible if isinstance(visible, list) else [None] * len(value)
        return [
            _perturb_hidden(item, visible_item, keep_hidden=keep_hidden)
            for item, visible_item in zip(value, visible_items, strict=True)
        ]
    if isinstance(value, bool) or value is None:
        return not value
    return value + ("~" if isinstance(value, str) else 1)
