"""Mutation tests: a mutated prediction must lose points, and mutated gold must fail validation.

An undetected mutant is a survivor. Each survivor shows something that the benchmark does not check.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from benchrun.auditing.harness import CASE_SCOPE, Harness, MetricValues, group_cases
from benchrun.auditing.mutator import PREDICTION, Mutant, Mutator, generate_prediction_mutants
from benchrun.auditing.time_limit import TimeLimit
from benchrun.datatypes.benchmark import FILE
from benchrun.datatypes.case_cache import case_cache_scope
from benchrun.datatypes.findings import DataError, Finding, PluginError, Severity
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import Data, is_within, listing
from benchrun.output.progress import track_progress
from benchrun.results.audit import MutationKind, Trials

SCORER_CHECK = "audit.scorer"
VALIDATOR_CHECK = "audit.validator"
_DAMAGE_DESCRIPTIONS: dict[MutationKind, str] = {
    "dangling": "an unknown value",
    "legal": "another legal value",
    "dropped": "dropping it",
    "added": "one more item",
}
_GOLD_DAMAGES: tuple[MutationKind, ...] = ("dangling", "legal", "dropped")
_SCORER_TIME_FRACTION = 0.4
"""The fraction of the remaining time that the scorer's trials may use."""
_ROUNDING_TOLERANCE = 1e-12
"""A smaller change in a metric is floating-point error, and neither a gain nor a penalty."""


class TrialCounter:
    """Counts the trials of each field and damage, and keeps the first survivor as an example."""

    def __init__(self) -> None:
        # For each trial: a description of the survivor, or `None` if the mutant was detected.
        self._results: dict[tuple[str, MutationKind], list[str | None]] = defaultdict(list)

    def add(self, field: str, mutant: Mutant, case: Case, *, noticed: bool) -> None:
        survivor = None if noticed else f"{mutant.change} in case {case.id}"
        self._results[field, mutant.damage].append(survivor)

    def summarize(self) -> Iterator[Trials]:
        for (field, damage), results in sorted(self._results.items()):
            trial_count = len(results)
            detected_count = results.count(None)
            survivors = [result for result in results if result]
            first_survivor = survivors[0] if survivors else None
            yield Trials(
                field=field,
                damage=damage,
                tried=trial_count,
                noticed=detected_count,
                survivor=first_survivor,
            )


class ScorerTrials:
    """Mutates each field of the oracle's predictions, and checks that a metric gets worse."""

    def __init__(self, harness: Harness, cases: Sequence[Case], seed: int) -> None:
        self.counter = TrialCounter()
        self.wrong_answers: dict[str, Data] = {}
        """By case id: a mutated prediction that is still scorable, for the sanity checks."""
        self.anomalies: dict[tuple[str, str], Finding] = {}
        """For each field, the first mutant that crashed the plugin and the first that gained."""
        self._harness = harness
        self._cases = cases
        self._groups = group_cases(cases)
        self._oracle_results = {
            case.id: harness.score(case, harness.get_oracle_answers(case)) for case in cases
        }
        self._oracle_metrics: dict[str, MetricValues] = {}
        self._seed = seed

    @case_cache_scope()  # only predictions are mutated here, never cases
    def run(self, max_count: int, time_limit: TimeLimit) -> None:
        """Try up to `max_count` mutants of each field and damage."""
        mutants = generate_prediction_mutants(
            self._harness, self._cases, _DAMAGE_DESCRIPTIONS, max_count, self._seed
        )
        tracked_mutants = track_progress(mutants, "Mutating predictions")
        for mutant in time_limit.iterate(tracked_mutants, SCORER_CHECK, _SCORER_TIME_FRACTION):
            self._run_trial(mutant)

    def iter_findings(self) -> Iterator[Finding]:
        yield from self.anomalies.values()
        for trials in self.counter.summarize():
            if trials.survivor:
                # Partial survival is only a note: a case may have two correct answers.
                severity: Severity = "note" if trials.noticed else "warning"
                yield _build_survivor_finding(SCORER_CHECK, severity, trials, "was not penalized")

    def _run_trial(self, mutant: Mutant) -> None:
        case = self._cases[mutant.record_index]
        prediction = mutant.data[PREDICTION]
        field = mutant.field.removeprefix(f"{PREDICTION}.")
        if not self._is_measured(field, case.group):
            return

        def warn(anomaly_kind: str, outcome: str) -> None:
            message = f"{field}: with {mutant.change}, {outcome}"
            finding = Finding(check=SCORER_CHECK, severity="warning", message=message)
            finding = self._harness.gold.locate(finding, case.id)
            self.anomalies.setdefault((field, anomaly_kind), finding)

        try:
            gains = self._compute_gains(case, prediction)
            if gains is None:
                is_penalized = True
                improved_metrics: list[str] = []
                should_keep = False
            else:
                is_penalized = any(gain < -_ROUNDING_TOLERANCE for gain in gains.values())
                improved_metrics = [
                    name for name, gain in gains.items() if gain > _ROUNDING_TOLERANCE
                ]
                should_keep = mutant.damage == "legal" and case.id not in self.wrong_answers

            # The plugin's loader is slow, so call it only if a rejection would change the result.
            needs_loader = improved_metrics or should_keep or not is_penalized
            if needs_loader and self._harness.is_rejected_by_loader(case, prediction):
                is_penalized = True
                improved_metrics = []
                should_keep = False
        except PluginError as error:
            warn("crash", error.message)
            return

        if improved_metrics:
            warn("gain", f"{listing(improved_metrics, 4)} beats the reference")
        if should_keep:
            self.wrong_answers[case.id] = prediction
        self.counter.add(field, mutant, case, noticed=is_penalized)

    def _get_oracle_metrics(self, group: str) -> MetricValues:
        if group not in self._oracle_metrics:
            oracle_results = [self._oracle_results[member.id] for member in self._groups[group]]
            self._oracle_metrics[group] = self._harness.compute_metrics(oracle_results)
        return self._oracle_metrics[group]

    def _is_measured(self, field: str, group: str) -> bool:
        """Return False if all the field's metrics, e.g. a correlation, are undefined in `group`."""
        metrics = self._harness.job.benchmark.metrics.values()
        metric_names = [
            metric.name for metric in metrics if metric.type and is_within(field, metric.prediction)
        ]
        if not metric_names:
            return True
        oracle_metrics = self._get_oracle_metrics(group)
        return any(oracle_metrics[name] is not None for name in metric_names)

    def _compute_gains(self, case: Case, prediction: Data) -> dict[str, float] | None:
        """Return each metric's gain over the oracle in the case's group, or None if unscorable."""
        harness = self._harness
        try:
            scored = harness.score(case, prediction)
        except DataError:
            return None
        if scored.errors or scored.outcome.excluded:
            return None
        group = {member.id: self._oracle_results[member.id] for member in self._groups[case.group]}
        group[case.id] = scored
        oracle_metrics = self._get_oracle_metrics(case.group)
        mutant_metrics = harness.compute_metrics(group.values())
        gains = harness.compute_gains(oracle_metrics, mutant_metrics)
        # A metric with no worst value, such as a mean error, is undefined without an answer.
        if scored.outcome.reasons:
            for name, oracle_value in oracle_metrics.items():
                if oracle_value is not None and mutant_metrics[name] is None:
                    gains[name] = -math.inf
        return gains


class ValidatorTrials:
    """Mutates each field of gold, and checks that the schema or an invariant detects it."""

    def __init__(self, harness: Harness, cases: Sequence[Case], seed: int) -> None:
        self.scored = TrialCounter()
        self.unscored = TrialCounter()
        self._harness = harness
        self._cases = cases
        self._groups = group_cases(cases)
        # The findings for unmutated gold. Only a new finding counts as detecting a mutant.
        self._baseline_findings: dict[tuple[Sequence[str], str], set[Finding]] = {}
        self._crashes: dict[str, Finding] = {}
        self._mutator = Mutator([case.original for case in cases], harness, seed)

    def run(self, max_count: int, time_limit: TimeLimit) -> None:
        """Try up to `max_count` mutants per scored field and damage, and a fifth for others."""
        survey = self._mutator.fields
        benchmark = self._harness.job.benchmark
        exempt = survey.free_text | {*benchmark.id_fields, FILE}
        fields = [name for name in survey.occurrences if name not in exempt]
        scored = [name for name in fields if self._is_scored(name)]
        unscored = [name for name in fields if name not in scored]
        batches = [
            (self.scored, scored, max_count),
            (self.unscored, unscored, math.ceil(max_count / 5)),
        ]
        for counter, field_names, mutant_count in batches:
            mutants = self._mutator.generate_mutants(field_names, _GOLD_DAMAGES, mutant_count)
            tracked_mutants = track_progress(mutants, "Mutating gold")
            for mutant in time_limit.iterate(tracked_mutants, VALIDATOR_CHECK):
                case = self._cases[mutant.record_index]
                counter.add(mutant.field, mutant, case, noticed=self._is_detected(case, mutant))

    def iter_findings(self) -> Iterator[Finding]:
        yield from self._crashes.values()
        for trials in self.scored.summarize():
            if trials.survivor:
                yield _build_survivor_finding(
                    VALIDATOR_CHECK, "warning", trials, "was not detected"
                )
        unscored_results = list(self.unscored.summarize())
        mutated_fields = {trials.field for trials in unscored_results}
        checked_fields = {trials.field for trials in unscored_results if trials.noticed}
        unchecked_fields = sorted(mutated_fields - checked_fields)
        if unchecked_fields:
            field_list = listing(unchecked_fields, 30)
            message = f"no check detects a change to these unscored fields: {field_list}"
            yield Finding(check=VALIDATOR_CHECK, severity="warning", message=message)

    def _is_scored(self, field: str) -> bool:
        path = field.replace("[]", "")  # a gold path goes through lists
        benchmark = self._harness.job.benchmark
        gold_fields = [answer.gold for answer in benchmark.answers]
        gold_fields += [metric.gold for metric in benchmark.graded_metrics]
        return any(is_within(path, field) for field in gold_fields)

    def _is_detected(self, case: Case, mutant: Mutant) -> bool:
        """Validate the case alone, then its group, then all cases, in order of increasing cost."""
        harness = self._harness
        pair_field = self._harness.job.benchmark.pair
        levels = (
            (CASE_SCOPE, case.id, [case]),
            (("pair", "group"), case.group, self._groups[case.group]),
            (("set",), "", self._cases),
        )
        for scopes, name, cases in levels:
            # With more cases, only a wider invariant or the core's check of pairs can find more.
            has_invariant = any(invariant.scope in scopes for invariant in harness.invariants)
            if not (scopes == CASE_SCOPE or has_invariant or mutant.field == pair_field):
                continue

            if (scopes, name) not in self._baseline_findings:
                unchanged = (harness.make_gold_record(member) for member in cases)
                self._baseline_findings[scopes, name] = set(
                    harness.collect_failures(unchanged, scopes)
                )

            records = [
                harness.make_gold_record(member, mutant.data if member is case else None)
                for member in cases
            ]
            try:
                failures = set(harness.collect_failures(records, scopes))
                if failures - self._baseline_findings[scopes, name]:
                    return True
            except DataError:
                return True
            except PluginError as error:
                message = f"{mutant.field}: with {mutant.change}, {error.message}"
                crash = Finding(
                    check=VALIDATOR_CHECK, severity="warning", message=message, case=case.id
                )
                self._crashes.setdefault(mutant.field, crash)
                return False
        return False


def _build_survivor_finding(
    check: str, severity: Severity, trials: Trials, outcome: str
) -> Finding:
    ratio = f"{trials.tried - trials.noticed} of {trials.tried}"
    description = (
        f"{_DAMAGE_DESCRIPTIONS[trials.damage]} {outcome} in {ratio} trials, e.g. {trials.survivor}"
    )
    return Finding(check=check, severity=severity, message=f"{trials.field}: {description}")
