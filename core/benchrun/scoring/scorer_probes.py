"""Identifies a plugin's scoring code by its behaviour: the scores of seeded predictions."""

import heapq
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

from msgspec import structs

from benchrun.benchmarks.blinding import build_view
from benchrun.benchmarks.job import Job
from benchrun.benchmarks.record_ids import build_prediction
from benchrun.benchmarks.rule_hashes import hash_scoring_rules
from benchrun.datatypes.benchmark import Metric
from benchrun.datatypes.findings import BenchrunError
from benchrun.datatypes.probe_scores import FAILED_PROBE, PROBE_HASH_LENGTH, ProbeScores
from benchrun.datatypes.records import Case, Record
from benchrun.datatypes.results import Mean, Result, Statistic
from benchrun.datatypes.values import Data, hash_content
from benchrun.scoring.probe_predictions import PROBE_COUNT, generate_probe_predictions
from benchrun.scoring.result_table import list_case_metrics, list_pooled_metrics
from benchrun.scoring.scorer import create_checker, create_scorer
from benchrun.stats.pools import sum_counts
from benchrun.validation.gold import Gold

_REPORT_CASE_COUNT = 16
"""The number of cases that are probed for a report."""
_KEY_LENGTH = 16


def list_probed_metrics(job: Job) -> list[Metric]:
    """Return the metrics that a plugin's code computes. The hashes of the rules cover the rest.

    A grader is never probed, because it may call a model or run a program.
    """
    if not job.plugin.raw_declaration.get("probe_scorer", True):
        return []
    metric_types = job.plugin.metric_types
    metrics: list[Metric] = []
    for metric in job.benchmark.metrics.values():
        has_ungraded_type = metric.type and not metric.grading
        if metric.from_plugin or (has_ungraded_type and not metric_types.is_builtin(metric)):
            metrics.append(metric)
    return metrics


def probe_gold_sample(job: Job, gold: Gold) -> ProbeScores:
    """Return the probe scores for a report, on cases that do not depend on the order of gold."""
    if not list_probed_metrics(job):
        return {}
    case_ids = heapq.nsmallest(_REPORT_CASE_COUNT, gold.ids, key=_hash_case_id)
    cases = gold.read_cases({gold.row_by_id[case_id] for case_id in case_ids})
    return compute_probe_scores(job, gold, sorted(cases, key=lambda case: _hash_case_id(case.id)))


def _hash_case_id(case_id: str) -> int:
    return zlib.crc32(case_id.encode("utf-8", "surrogatepass"))


def compute_probe_scores(job: Job, gold: Gold, cases: Sequence[Case]) -> ProbeScores:
    """Score the probe predictions of each case, and those of all `cases` together."""
    from benchrun.config.lock_file import hash_record  # a YAML-only benchmark needs no probes

    context = replace(job.context, condition=None, sample=None, limit=None)
    prober = _Prober(replace(job, context=context), gold)
    settings = [hash_scoring_rules(job.plugin), dict(context.options), context.exact]
    oracles = list(prober.iter_oracle_answers(cases))

    scores: ProbeScores = {}
    results_by_case = []
    for index, (case, oracle) in enumerate(oracles):
        content_hash = hash_record(case.data, job.benchmark)
        _, previous_oracle = oracles[index - 1]
        predictions = generate_probe_predictions(oracle, previous_oracle, content_hash)
        scored = [prober.score_prediction(case, answers) for answers in predictions]
        key = hash_content([settings, content_hash, predictions])[:_KEY_LENGTH]
        scores[key] = "".join(score_hash for score_hash, _ in scored)
        results_by_case.append([result for _, result in scored])

    if scores and job.plugin.implements("benchrun_aggregate"):
        hashes = []
        for offset in range(PROBE_COUNT):
            # Each case contributes another kind of prediction, so that the scores are mixed.
            mixed_results = [
                results[(offset + index) % PROBE_COUNT]
                for index, results in enumerate(results_by_case)
            ]
            hashes.append(prober.hash_aggregates(mixed_results))
        scores[hash_content(list(scores))[:_KEY_LENGTH]] = "".join(hashes)
    return scores


class _Prober:
    """Calls a plugin's scoring code. It may reject a probe, which never fails the command."""

    def __init__(self, job: Job, gold: Gold) -> None:
        self._job = job
        self._gold = gold
        self._scorer = create_scorer(job, gold, create_checker(job, gold), with_notes=False)
        self._probed_names = {metric.name for metric in list_probed_metrics(job)}
        self._case_metric_names = [metric.name for metric in list_case_metrics(job.benchmark)]
        self._pooled_metrics = list_pooled_metrics(job.benchmark)

    def iter_oracle_answers(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Data]]:
        job = self._job
        for case in cases:
            with suppress(BenchrunError):
                oracle = job.plugin.get_baselines(job.context)["oracle"]
                data = deepcopy(case.data) if oracle.reads_gold else build_view(job, case)
                yield case, job.plugin.run_baseline(oracle, data, case)

    def score_prediction(self, case: Case, answers: Data | None) -> tuple[str, Result | None]:
        """Return the hash of the scores of `answers`, and the result that a hook would receive."""
        record = None
        if answers is not None:
            row_number = self._gold.row_by_id[case.id] + 1
            prediction = build_prediction(self._job.benchmark, deepcopy(answers), case, row_number)
            record = Record(prediction, "<probe>")
        try:
            case_copy = structs.replace(case, data=deepcopy(case.data))  # a hook may modify it
            outcome, kept_value = self._scorer.score(case_copy, record)
            values = dict(zip(self._case_metric_names, outcome.values, strict=True))
            scores = {name: values[name] for name in values if name in self._probed_names}
            for metric, counts in zip(self._pooled_metrics, outcome.counts, strict=True):
                if counts and metric.name in self._probed_names:
                    totals = sum_counts([counts])
                    scores[metric.name] = self._job.plugin.metric_types.pool_counts(metric, totals)
        except BenchrunError:
            return FAILED_PROBE, None

        if outcome.excluded:
            return _hash_scores("excluded"), None
        result = Result(case.id, case.group, case.pair, None, outcome.status, values, kept_value)
        return _hash_scores([_round_scores(scores), self.hash_aggregates([result])]), result

    def hash_aggregates(self, results: Sequence[Result | None]) -> str:
        """Return the hash of the values that `benchrun_aggregate` gives to `results`."""
        plugin = self._job.plugin
        valid_results = [result for result in results if result]
        if not (valid_results and plugin.implements("benchrun_aggregate")):
            return FAILED_PROBE
        try:
            methods = plugin.aggregate_results(valid_results, self._job.context)
            scores = {name: _evaluate_method(method) for name, method in methods.items()}
        except BenchrunError:
            return FAILED_PROBE
        return _hash_scores(_round_scores(scores))


def _evaluate_method(method: Mean | Statistic) -> float | None:
    if isinstance(method, Statistic):
        totals = sum_counts(counts.items() for _, counts in method.counts)
        return method.function(totals) if totals else None
    values = [value for _, value in method.units if value is not None]
    return sum(values) / len(values) if values else None


def _round_scores(scores: dict[str, float | None]) -> dict[str, float | None]:
    """Remove the rounding errors by which equivalent formulas, or two platforms, may differ."""
    rounded_scores = dict(scores)
    for name, value in scores.items():
        if value:
            rounded_scores[name] = float(f"{round(value, 9):.9g}")
    return rounded_scores


def _hash_scores(scores: Any) -> str:
    return hash_content(scores)[:PROBE_HASH_LENGTH]
