"""The scoring work that is sent to worker processes one shard at a time. It does no I/O."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct

from benchrun.benchmarks.job import Job
from benchrun.datatypes.case_cache import case_cache_scope
from benchrun.datatypes.findings import Finding, PluginError
from benchrun.datatypes.graders import Grades
from benchrun.datatypes.records import Case, Record
from benchrun.datatypes.values import Data
from benchrun.output.progress import track_progress
from benchrun.parallel.mapping import SERIAL, Workers
from benchrun.readers.sources import get_source_size
from benchrun.scoring.result_table import Outcome
from benchrun.scoring.scorer import Scorer
from benchrun.validation.gold import Gold
from benchrun.validation.invariants import Unit, UnitCollector, check_case, locate_findings

SHARD_BYTES = 1 << 19
"""The approximate size of the gold in one shard: 512 KiB."""
MAX_SHARD_SIZE = 500

DistinctPair = tuple[str, Data, Record | None, Grades | None]
"""The id of the first case with this pair, gold's answers, a prediction and its grades."""
CaseItem = tuple[Case, list[Unit], Sequence[tuple[Data, Outcome]]]
"""A case, the pair and group that it completes, and for each repeat its prediction with the
outcome of the declared metrics."""


def split_into_shards[T](items: Iterable[T], gold: Gold) -> Iterator[list[T]]:
    """Yield shards of about `SHARD_BYTES` of gold, so larger cases give shorter shards."""
    cases_per_shard = SHARD_BYTES * len(gold) // max(1, get_source_size(gold.source))
    iterator = iter(items)
    shard_size = max(1, min(MAX_SHARD_SIZE, cases_per_shard))
    while shard := list(islice(iterator, shard_size)):
        yield shard


def score_distinct(scorer: Scorer, shard: list[DistinctPair]) -> list[Outcome]:
    """Score each item with the declared metrics. A `PluginError` names the failing case."""
    outcomes = []
    for case_id, gold, record, grades in shard:
        try:
            outcomes.append(scorer.score_declared_metrics(gold, record, grades))
        except PluginError as error:
            raise PluginError(f"{error.message} (on case {case_id})") from error
    return outcomes


class CaseResults(Struct):
    """The results of `CaseWork` for one shard."""

    findings: list[Finding] = []
    outcomes: list[Outcome] = []
    kept_values: list[Any] = []
    slices: list[Data] = []


class CaseWork:
    """Runs the plugin code that needs full cases: invariants, and the score and slice hooks."""

    def __init__(self, job: Job, scorer: Scorer | None, run_invariants: bool) -> None:
        self.invariants = job.plugin.get_invariants(job.context) if run_invariants else []
        self._job = job
        self._scorer = scorer
        self._run_invariants = run_invariants

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the arguments, so that a worker gets invariants from its own plugins."""
        return CaseWork, (self._job, self._scorer, self._run_invariants)

    @case_cache_scope()
    def __call__(self, shard: list[CaseItem]) -> CaseResults:
        job = self._job
        results = CaseResults()
        score_with_hook = (
            self._scorer.score_with_hook if self._scorer and self._scorer.has_hook else None
        )
        has_slices = job.plugin.implements("benchrun_slices")
        for case, units, attempts in shard:
            if self.invariants:
                results.findings += check_case(self.invariants, case, units)
            is_excluded = False
            if score_with_hook:
                for prediction, declared in attempts:
                    outcome, kept_value = score_with_hook(case, prediction, declared)
                    results.outcomes.append(outcome)
                    results.kept_values.append(kept_value)
                    if outcome.excluded:
                        is_excluded = True
            if has_slices and attempts:
                results.slices.append(
                    {} if is_excluded else job.plugin.get_slices(case, job.context)
                )
        return results


def check_invariants(job: Job, gold: Gold, workers: Workers = SERIAL) -> list[Finding]:
    """Run only the invariants, for a command that does not score predictions."""
    work = CaseWork(job, None, run_invariants=True)
    if not work.invariants:
        return []
    units = UnitCollector(gold, work.invariants)
    cases = track_progress(gold.read_cases(), "Checking invariants", len(gold))
    items: Iterator[CaseItem] = ((case, units.add_case(case), []) for case in cases)
    findings: list[Finding] = []
    for results in workers.map(work, split_into_shards(items, gold)):
        findings += results.findings
    return [*locate_findings(findings, gold), *units.finish()]
