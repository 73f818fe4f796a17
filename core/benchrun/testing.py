"""The test kit for benchmarks. It needs pytest.

`conformance` provides the tests that every benchmark should pass, and `Bench` is for the
benchmark's own tests:

    TestConformance = conformance("demo")
    bench = bench_fixture("demo")
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import pytest

from benchrun.api.records import baseline
from benchrun.api.score import score
from benchrun.api.validate import validate
from benchrun.auditing.harness import ALL_SCOPES, CASE_SCOPE, Harness, ScoredCase
from benchrun.auditing.sanity import SanityChecks
from benchrun.auditing.time_limit import TimeLimit
from benchrun.auditing.trials import ScorerTrials
from benchrun.benchmarks.gold import load_gold, load_valid_gold
from benchrun.benchmarks.job import create_job
from benchrun.benchmarks.plugin import PluginLike
from benchrun.config.release_file import find_example
from benchrun.datatypes.findings import DataError, Finding, UsageError, filter_failures
from benchrun.datatypes.records import Case, Record
from benchrun.datatypes.results import CaseResult
from benchrun.datatypes.values import Data, assign_field, lookup, replace_non_finite
from benchrun.hooks.rendering import list_formats, render_result
from benchrun.readers.sources import Input, open_source
from benchrun.releases.self_checks import check_blinding
from benchrun.scoring.result_table import list_case_metrics
from benchrun.validation.grouping import parse_slice_values

__all__ = ["Bench", "bench_fixture", "conformance"]

_SAMPLE_SIZE = 50  # the number of gold cases that the conformance tests sample
_MAX_MUTANT_COUNT = 3  # for each prediction field and type of mutation
_TRIALS_TIMEOUT_SECONDS = 60
# Answers of every JSON type, which a model could return in any field.
_MALFORMED_ANSWERS: tuple[Any, ...] = ("?", -1, 0.5, True, [], ["?"], [None], [{}], {}, {"?": "?"})


class Bench:
    """A benchmark under test, on cases and predictions that the test writes out.

    Args:
        plugin: The benchmark's name, or the path of its `benchmark.yaml`.
        gold: Cases to start from; by default, those of the bundled example. Undeclared labels
            are inferred from them.
        options: Values of the benchmark's options.
        condition: The condition under which cases are blinded.

    Example:
        >>> from benchrun.testing import Bench
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> bench = Bench("./demo")
        >>> case = bench.case()
        >>> bench.score(case, bench.oracle(case)).status
        'scored'
        >>> bench.metrics([case], [None])["accuracy"]
        0.0
    """

    def __init__(
        self,
        plugin: PluginLike,
        gold: Input | None = None,
        *,
        options: Mapping[str, Any] | None = None,
        condition: str | None = None,
    ) -> None:
        self._job = job = create_job(plugin, options, condition, cases=gold)
        if gold is None and job.benchmark.example:
            gold = find_example(job.benchmark).gold
        loaded_gold = load_gold(job, open_source([{}] if gold is None else gold, "gold"))
        self._harness = Harness(job, loaded_gold)
        self._base_cases: list[Data] = []
        if gold is not None:
            self._base_cases = [case.original for case in loaded_gold.read_cases()]

    @property
    def cases(self) -> list[Data]:
        """Copies of the example's cases, or of those of `gold`."""
        return copy.deepcopy(self._base_cases)

    def case(self, **changes: Any) -> Data:
        """Make a case from the first of `cases`.

        Args:
            **changes: The fields to replace. A field may be dotted.

        Returns:
            A changed copy.
        """
        if not self._base_cases:
            raise UsageError(f"{self._job.benchmark.name} has no valid example; pass `gold`")
        case = copy.deepcopy(self._base_cases[0])
        for field, value in changes.items():
            assign_field(case, field, value)
        return case

    def faults(self, gold: Data | Sequence[Data]) -> dict[str, list[str]]:
        """Run the core's checks and the invariants.

        Args:
            gold: A list of cases, or one case, which gets only the checks of a single case.

        Returns:
            The messages of each check that fails or warns.
        """
        cases, scopes = ([gold], CASE_SCOPE) if isinstance(gold, dict) else (gold, ALL_SCOPES)
        messages_by_check: dict[str, list[str]] = {}
        for finding in self._harness.collect_failures(_make_records(cases), scopes):
            messages_by_check.setdefault(finding.check, []).append(finding.message)
        return messages_by_check

    def blind(self, case: Data) -> Data:
        """Blind a case.

        Args:
            case: A gold record.

        Returns:
            The fields that a model may see.
        """
        return self._job.plugin.blind_case(self._load_cases([case])[0], self._job.context)

    def oracle(self, case: Data) -> Data:
        """Answer a case from its gold.

        Args:
            case: A gold record.

        Returns:
            The correct answers.
        """
        return self._harness.get_oracle_answers(self._load_cases([case])[0])

    def score(self, case: Data, prediction: Data | None) -> CaseResult:
        """Score one case.

        Args:
            case: A gold record.
            prediction: Its answers, which need no id. `None` is a missing prediction.

        Returns:
            The case's entry in a report, with its per-case metrics.

        Raises:
            DataError: If the benchmark reports an error for the case or the prediction.
        """
        job = self._job
        harness, scored = self._score_all([case], [prediction])
        loaded_case, record, outcome, _ = scored[0]
        metric_names = [metric.name for metric in list_case_metrics(job.benchmark)]
        slices = {name: lookup(loaded_case.data, name) for name in job.benchmark.slices}
        slices |= job.plugin.get_slices(loaded_case, job.context)
        return CaseResult(
            id=loaded_case.id,
            group=loaded_case.group,
            pair=loaded_case.pair,
            status=outcome.status,
            metrics=dict(zip(metric_names, outcome.values, strict=True)),
            slices={name: parse_slice_values(value) for name, value in slices.items()},
            expected={
                answer.gold: lookup(loaded_case.data, answer.gold)
                for answer in job.benchmark.answers
                if answer.gold
            },
            predicted=replace_non_finite(harness.scorer.get_submitted_answers(record)),
            notes=outcome.get_all_notes(),
        )

    def metrics(
        self, gold: Sequence[Data], predictions: Sequence[Data | None]
    ) -> dict[str, float | None]:
        """Score several cases together, to test a metric that is pooled, or over pairs or groups.

        Args:
            gold: The cases, each with a unique id.
            predictions: The answers for each case, in order, or `None` for a missing prediction.

        Returns:
            The value of every metric over these cases.

        Raises:
            DataError: If the benchmark reports an error for the case or the prediction.
        """
        if not gold or len(gold) != len(predictions):
            raise UsageError(
                "expected at least one case, and a prediction or None for each; "
                f"got {len(gold)} cases and {len(predictions)} predictions"
            )
        harness, scored = self._score_all(gold, predictions)
        return harness.compute_metrics(scored)

    def _load_cases(self, cases: Sequence[Data]) -> list[Case]:
        gold = self._harness.validate_as_gold(_make_records(cases))
        if gold.fatal_errors:
            raise DataError("invalid gold case", gold.fatal_errors)
        return list(gold.read_cases())

    def _score_all(
        self, cases: Sequence[Data], predictions: Sequence[Data | None]
    ) -> tuple[Harness, list[ScoredCase]]:
        # Include the base cases, because undeclared labels are inferred from all of gold.
        records = _make_records([*cases, *self._base_cases])
        harness = Harness(self._job, self._harness.validate_as_gold(records))

        scored: list[ScoredCase] = []
        errors: list[Finding] = []
        for case, prediction in zip(self._load_cases(cases), predictions, strict=True):
            scored_case = harness.score(case, prediction)
            scored.append(scored_case)
            errors.extend(scored_case.errors)
        if errors:
            raise DataError("the benchmark produced no score for this prediction", errors)
        return harness, scored


def bench_fixture(plugin: PluginLike, gold: Input | None = None) -> Any:
    """Make the pytest fixture `bench`, which gives the tests of a module one `Bench`.

    Args:
        plugin: The benchmark's name, or the path of its `benchmark.yaml`.
        gold: Cases to start from; by default, those of the bundled example.

    Returns:
        The fixture. Assign it to a name in the test module.

    Example:
        >>> from benchrun.testing import bench_fixture
        >>> bench = bench_fixture("./demo")
        >>> def test_no_prediction_is_missing(bench):
        ...     assert bench.score(bench.case(), None).status == "missing"
    """

    @pytest.fixture(scope="module", name="bench")
    def bench() -> Bench:
        return Bench(plugin, gold)

    return bench


def _make_records(cases: Sequence[Data]) -> list[Record]:
    return [Record(case, "<gold>", line) for line, case in enumerate(cases, 1)]


class _ConformanceSubject:
    """The benchmark under test, and the work that its conformance tests share.

    Each part loads lazily, so that an error fails a test instead of pytest's collection.
    """

    def __init__(self, plugin: PluginLike, gold: Input | None) -> None:
        self.plugin = plugin
        self._gold = gold

    @cached_property
    def harness(self) -> Harness:
        job = create_job(self.plugin, cases=self._gold)
        gold = find_example(job.benchmark).gold if self._gold is None else self._gold
        return Harness(job, load_valid_gold(job, open_source(gold, "gold")))

    @cached_property
    def cases(self) -> list[Case]:
        return list(self.harness.sample(_SAMPLE_SIZE, seed=0))

    @cached_property
    def sanity(self) -> SanityChecks:
        return SanityChecks(self.plugin, self.harness, self.cases)

    @cached_property
    def trials(self) -> ScorerTrials:
        trials = ScorerTrials(self.harness, self.cases, seed=0)
        trials.run(_MAX_MUTANT_COUNT, TimeLimit(_TRIALS_TIMEOUT_SECONDS))
        return trials


def _require_no_errors(findings: Iterable[Finding]) -> None:
    """Fail on an error. Skip the test if one of the audit's checks could not finish."""
    all_findings = list(findings)
    if errors := filter_failures(all_findings):
        pytest.fail("\n".join(f"{error.check}: {error}" for error in errors[:20]), pytrace=False)
    if skipped := [finding for finding in all_findings if finding.check.startswith("audit.")]:
        pytest.skip(skipped[0].message)


class _Conformance:
    """The tests. `conformance` makes a subclass that has a `subject`."""

    subject: ClassVar[_ConformanceSubject]

    def test_gold_is_valid(self) -> None:
        gold = self.subject.harness.gold.source
        _require_no_errors(validate(self.subject.plugin, gold).findings)

    def test_the_example_scores_in_every_format(self) -> None:
        job = self.subject.harness.job
        if job.benchmark.example is None:
            pytest.skip("the benchmark has no bundled example")
        report = score(self.subject.plugin)
        if report.value is None or not report.counts.scored:
            pytest.fail(f"the example's predictions get no score:\n{report}", pytrace=False)
        manager = job.plugin.manager
        for format in list_formats(manager, report.kind):
            render_result(manager, replace(report, meta={"model": "example"}), format)

    def test_the_oracle_is_best(self) -> None:
        cases = self.subject.cases
        _require_no_errors(self.subject.sanity.check_oracle(cases, len(cases)))

    def test_a_blank_is_worst_or_refused(self) -> None:
        _require_no_errors(self.subject.sanity.check_blank())

    def test_no_metric_gains_from_missing_predictions(self) -> None:
        _require_no_errors(self.subject.sanity.check_missing(self.subject.trials.wrong_answers))

    def test_results_repeat(self) -> None:
        _require_no_errors(
            self.subject.sanity.check_repeat(self.subject.trials.wrong_answers, TimeLimit(60))
        )

    def test_hidden_fields_stay_hidden(self) -> None:
        job = self.subject.harness.job
        _require_no_errors(
            leak for case in self.subject.cases for leak in check_blinding(job, case)
        )

    def test_damage_neither_crashes_nor_beats_the_oracle(self) -> None:
        if anomalies := self.subject.trials.anomalies:
            pytest.fail("\n".join(map(str, anomalies.values())), pytrace=False)

    def test_nonsense_is_scored_and_explained_without_a_crash(self) -> None:
        harness = self.subject.harness
        job = self.subject.harness.job
        case = self.subject.cases[0]
        predictions: list[Data | None] = [None, {}, harness.get_oracle_answers(case)]
        for answer in job.benchmark.answers:
            for value in _MALFORMED_ANSWERS:
                prediction = harness.get_oracle_answers(case)
                assign_field(prediction, answer.field, value)
                predictions.append(prediction)
        for candidate in predictions:
            with suppress(DataError):  # a rejection is fine; a crash is a PluginError
                scored = harness.score(case, candidate)
                if not scored.errors:
                    job.plugin.explain_case(
                        case, harness.scorer.get_valid_content(scored.record), job.context
                    )

    def test_every_baseline_scores(self) -> None:
        plugin = self.subject.plugin
        job = self.subject.harness.job
        gold = self.subject.harness.gold.source
        for name in job.plugin.get_baselines(job.context):
            predictions = baseline(plugin, gold, name, show_private=True)
            report = score(plugin, gold, predictions, case_details=False, show_private=True)
            counts = report.counts
            if counts.missing or counts.unknown or not counts.scored:
                pytest.fail(f"the baseline {name} does not answer gold: {counts}", pytrace=False)


def conformance(plugin: PluginLike, gold: Input | None = None) -> type:
    """Make the class of tests that every benchmark should pass.

    Args:
        plugin: The benchmark's name, or the path of its `benchmark.yaml`.
        gold: The cases to test on; by default, those of the bundled example.

    Returns:
        The class. Assign it to a name that starts with `Test`, so that pytest collects it.

    Example:
        >>> from benchrun.testing import conformance
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> TestConformance = conformance("./demo")
        >>> TestConformance().test_the_oracle_is_best()
    """
    return type("TestConformance", (_Conformance,), {"subject": _ConformanceSubject(plugin, gold)})
