"""Runs a benchmark in memory, for the audit checks and `benchrun.testing`."""

import copy
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from benchrun.api.records import build_prediction_rows
from benchrun.api.validate import get_error_findings
from benchrun.benchmarks.job import Job
from benchrun.benchmarks.record_ids import build_prediction
from benchrun.datatypes.benchmark import ROW, get_strata_fields
from benchrun.datatypes.columns import Categories
from benchrun.datatypes.directions import orient_value
from benchrun.datatypes.findings import DataError, Finding, filter_failures
from benchrun.datatypes.records import Case, Record, to_batches
from benchrun.datatypes.restricted import find_restriction
from benchrun.datatypes.values import Data, lookup
from benchrun.grading.session import GradingSession
from benchrun.scoring.aggregation import Aggregator
from benchrun.scoring.join_rules import JoinRules
from benchrun.scoring.prediction_sources import open_predictions, read_prediction_batches
from benchrun.scoring.result_table import Outcome, ResultTable
from benchrun.scoring.sampling import Group, sample_groups
from benchrun.scoring.scorer import create_checker, create_scorer
from benchrun.validation.gold import Gold
from benchrun.validation.gold_validator import validate_gold
from benchrun.validation.grouping import Slice, parse_slice_values
from benchrun.validation.invariants import iter_checked_cases

MetricValues = dict[str, float | None]

# The scopes of invariants.
CASE_SCOPE = ("case",)
ALL_SCOPES = ("case", "pair", "group", "set")


class ScoredCase(NamedTuple):
    """One prediction for one case, with its outcome and the `keep` of the plugin's `Score`."""

    case: Case
    record: Record | None
    outcome: Outcome
    keep: Any

    @property
    def errors(self) -> list[Finding]:
        """The error findings, which would make `score` fail."""
        return [self.case.locate(finding) for finding in filter_failures(self.outcome.findings)]


class Harness:
    """Validates and scores cases in memory, fast enough to be called thousands of times.

    It needs all of gold, because undeclared labels are inferred from it.
    """

    def __init__(self, job: Job, gold: Gold) -> None:
        self.job = job
        self.gold = gold
        self.invariants = job.plugin.get_invariants(job.context)
        self.labels = [label for labels in job.benchmark.labels.values() for label in labels]
        self.scorer = create_scorer(job, gold, create_checker(job, gold), with_notes=True)
        self.grading = GradingSession(job, gold, is_optional=True)
        self.may_quote = not find_restriction(gold.findings)
        """False if gold has restricted records, whose values must not appear in the report."""
        self._oracle = job.plugin.get_baselines(job.context)["oracle"]

    @cached_property
    def group_sizes(self) -> Counter[str]:
        return Counter(case.group for case in self.gold.read_cases())

    def sample(self, size: int, seed: int) -> Iterator[Case]:
        """Sample entire groups until they total `size` cases. A larger group is truncated."""
        groups = [Group(name, case_count) for name, case_count in self.group_sizes.items()]
        remaining_counts = dict.fromkeys(sample_groups(groups, size, seed), size)
        for case in self.gold.read_cases():
            if remaining_counts.get(case.group):
                remaining_counts[case.group] -= 1
                yield case

    def get_oracle_answers(self, case: Case) -> Data:
        """Return a copy of the oracle's answers, which may alias parts of the case."""
        return copy.deepcopy(self.job.plugin.run_baseline(self._oracle, case.data, case))

    def require_gradable_oracle(self) -> None:
        """Raise `DataError` if a graded metric has no grader or no reference answer."""
        for name, reason in self.grading.iter_unverifiable_metrics():
            raise DataError(f"{name} is not checked: {reason}")

    def make_gold_record(self, case: Case, data: Data | None = None) -> Record:
        """Return the original record of `case`, or one with `data`. The row number is kept."""
        if data is None:
            data = case.original
        row = {ROW: int(case.id)} if self.job.benchmark.id == ROW else {}
        return Record(data | row, case.path, case.line)

    def validate_as_gold(self, records: Iterable[Record]) -> Gold:
        """Validate `records` as a complete gold dataset."""
        batches = list(to_batches(records))
        schema = self.job.plugin.schemas.get("gold")
        return validate_gold(
            self.gold.source, batches, lambda: batches, schema, self.job.context, ()
        )

    def collect_failures(self, records: Iterable[Record], scopes: Sequence[str]) -> list[Finding]:
        """Return the errors and warnings of the core checks and the invariants in `scopes`."""
        gold = self.validate_as_gold(records)
        findings = gold.fatal_errors + gold.findings
        if not gold.fatal_errors:
            invariants = [invariant for invariant in self.invariants if invariant.scope in scopes]
            list(iter_checked_cases(gold, invariants, findings))  # it adds to `findings` as it runs
        if scopes == CASE_SCOPE:  # a case that is checked alone always lacks its partner
            findings = [finding for finding in findings if finding.check != "gold.pairs"]
        return filter_failures(findings, strict=True)

    def score(
        self, case: Case, answers: Data | None, skipped_metrics: Container[str] = ()
    ) -> ScoredCase:
        """Score `answers`, which need no id. `None` is a missing prediction."""
        record = None
        if answers is not None:
            prediction = build_prediction(self.job.benchmark, answers, case, 1)
            record = Record(prediction, "<predictions>", 1)

        grades = None
        if self.grading.graders:
            answers_to_grade = self.scorer.get_answers_to_grade(record)
            (grades,) = self.grading.grade_predictions([(case, answers_to_grade)], skipped_metrics)

        outcome, keep = self.scorer.score(case, record, grades)
        return ScoredCase(case, record, outcome, keep)

    def is_rejected_by_loader(self, case: Case, answers: Data) -> bool:
        """Return whether the plugin's loader, which `score` bypasses, rejects `answers`.

        A file with one prediction may fail checks anyway, so the oracle's errors are ignored.
        """
        if not self.job.plugin.implements("benchrun_load"):
            return False
        errors = self._collect_loader_errors(case, answers)
        if not errors:
            return False
        oracle_errors = self._collect_loader_errors(case, self.get_oracle_answers(case))
        return bool(errors - oracle_errors)

    def _collect_loader_errors(self, case: Case, answers: Data) -> set[str]:
        source = open_predictions(
            self.job.benchmark, build_prediction_rows(self.job, answers, case, 1), None
        )
        try:
            items = read_prediction_batches(self.job, source, self.gold, JoinRules())
            findings = [item for item in items if isinstance(item, Finding)]
        except DataError as error:
            findings = get_error_findings(error)
        return {finding.check for finding in filter_failures(findings)}

    def compute_metrics(self, scored: Iterable[ScoredCase]) -> MetricValues:
        """Compute every metric over `scored`, including those over pairs, groups and sets."""
        cases, _, outcomes, keeps = zip(*scored, strict=True)  # one column per attribute
        table = ResultTable(
            benchmark=self.job.benchmark,
            ids=[case.id for case in cases],
            groups=Categories.from_names([case.group for case in cases]),
            pairs=Categories.from_names([case.pair for case in cases]),
            repeats=[None],
            outcomes=list(outcomes),
            codes=np.arange(len(cases)).reshape(-1, 1),
            kept_values=list(keeps),
            slices=self._build_strata(cases),
        )
        return Aggregator(self.job, table).compute_values()

    def _build_strata(self, cases: Sequence[Case]) -> dict[str, Slice]:
        """Build the slices that stratified metrics average over."""
        job = self.job
        strata = {}
        for name in get_strata_fields(job.benchmark.metrics):
            values = [
                job.plugin.get_slices(case, job.context).get(name, lookup(case.data, name))
                for case in cases
            ]
            parsed_values = [parse_slice_values(value) for value in values]
            strata[name] = Slice(np.arange(len(cases)), parsed_values)
        return strata

    def compute_gains(self, before: MetricValues, after: MetricValues) -> dict[str, float]:
        """Return the improvement of each metric that has a direction and both values."""
        gains = {}
        for name, metric in self.job.benchmark.metrics.items():
            old = before.get(name)
            new = after.get(name)
            if metric.better and old is not None and new is not None:
                gains[name] = orient_value(new, metric.better) - orient_value(old, metric.better)
        return gains


def group_cases(cases: Iterable[Case]) -> dict[str, list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[case.group].append(case)
    return groups
