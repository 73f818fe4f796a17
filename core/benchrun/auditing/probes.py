"""Generates the prediction files that two scorers are compared on, and shrinks failing ones."""

import copy
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

from benchrun.api.records import build_prediction_rows
from benchrun.auditing.harness import Harness
from benchrun.auditing.mutator import PREDICTION, generate_prediction_mutants
from benchrun.benchmarks.blinding import build_view
from benchrun.datatypes.benchmark import ROW
from benchrun.datatypes.findings import BenchrunError
from benchrun.datatypes.values import Data, assign_field, counted, is_number, lookup, show
from benchrun.results.audit import MutationKind

_MUTATION_SAMPLE_SIZE = 1000
"""The number of cases that are sampled for mutation. Any case may be swapped, blank or absent."""
_MAX_SHRINKING_STEPS = 40
"""Limits `_minimize`, because each step may run both scorers."""
_NUMERIC_KINDS = ("number", "probability", "grade")

# Each kind of probe, with the fraction of cases that it changes. The kinds are interleaved, so that
# a run that times out has covered several.
_PROBE_PLAN = (
    ("legal", 0.5),
    ("partial", 0.5),
    ("legal", 0.25),
    ("legal", 0.8),
    ("dangling", 0.3),
    ("partial", 1.0),
    ("swapped", 0.6),
    ("blank", 0.3),
    ("legal", 0.0),
    ("partial", 0.2),
    ("dropped", 0.4),
    ("legal", 1.0),
    ("added", 0.5),
    ("legal", 0.4),
    ("partial", 0.75),
    ("swapped", 0.3),
    ("legal", 0.65),
    ("dangling", 0.7),
    ("legal", 0.1),
    ("partial", 0.0),
    ("numbers", 0.2),
    ("numbers", 0.5),
    ("numbers", 0.7),
    ("numbers", 1.0),
    ("dropped", 0.8),
    ("swapped", 1.0),
    ("legal", 0.9),
    ("added", 0.9),
)
_KIND_DESCRIPTIONS = {
    "legal": "other legal values",
    "dangling": "unknown values",
    "dropped": "parts dropped",
    "added": "items added",
    "numbers": "other numbers",
    "swapped": "the answers of other cases",
    "blank": "blank answers",
    "partial": "cases left out",
}


@dataclass(frozen=True)
class Probe:
    """One file of predictions."""

    kind: str
    """A description of the file's content."""
    answers: dict[int, Data]
    """The answers for each included case, keyed by the case's position in gold."""


class ProbeGenerator:
    """Generates probes. Gold is never subset, because the external scorer reads the user's file."""

    def __init__(self, harness: Harness, seed: int) -> None:
        self._harness = harness
        self._seed = seed
        self._cases = list(harness.gold.read_cases())
        self._oracle_answers = {
            position: harness.get_oracle_answers(case) for position, case in enumerate(self._cases)
        }
        # Where rows are joined by position, a file can lack only its last cases.
        self._joins_by_position = harness.job.benchmark.prediction_id == ROW
        metrics = harness.job.benchmark.metrics.values()
        self._numeric_metrics = {
            metric.prediction: metric for metric in metrics if metric.takes in _NUMERIC_KINDS
        }
        self.oracle = Probe("the oracle's answers", self._oracle_answers)

    def __iter__(self) -> Iterator[Probe]:
        """Yield every probe except the oracle."""
        job = self._harness.job
        mutations = self._generate_mutations()
        for number, (kind, fraction) in enumerate(_PROBE_PLAN):
            if kind == "numbers" and not self._numeric_metrics:
                continue
            random = Random(f"{self._seed} {number}")
            if kind == "partial":
                incorrect = self._change_answers("legal", 0.3, mutations, random)
                answers = self._drop_cases(self._oracle_answers | incorrect, fraction, random)
            elif kind == "numbers":
                incorrect = self._change_answers("legal", 0.3, mutations, random)
                answers = self._randomize_numbers(
                    self._oracle_answers | incorrect, fraction, random
                )
            else:
                changed = self._change_answers(kind, fraction, mutations, random)
                answers = self._oracle_answers | changed
            yield Probe(_KIND_DESCRIPTIONS[kind], answers)

        for name, baseline in job.plugin.get_baselines(job.context).items():
            answers = {}
            for position, case in enumerate(self._cases):
                baseline_input = case.data if baseline.reads_gold else build_view(job, case)
                answers[position] = job.plugin.run_baseline(baseline, baseline_input, case)
            yield Probe(f"the baseline {name}", answers)

    def build_rows(self, probe: Probe) -> list[Data]:
        """Build the rows of the predictions file for `probe`."""
        rows = []
        for position, answers in sorted(probe.answers.items()):
            rows += build_prediction_rows(
                self._harness.job, answers, self._cases[position], position + 1
            )
        return rows

    def is_complete(self, probe: Probe) -> bool:
        return len(probe.answers) == len(self._cases)

    def get_size(self, probe: Probe) -> tuple[int, int]:
        """Return the sort key for shrinking: the case count, then the incorrect answer count."""
        return len(probe.answers), len(self._find_incorrect_positions(probe))

    def describe(self, probe: Probe) -> str:
        incorrect = self._find_incorrect_positions(probe)
        cases = counted(len(self._cases), "case")
        extent = f"{len(probe.answers):,} of {cases}"
        if self.is_complete(probe):
            extent = f"all {cases}"
        if not incorrect:
            return f"the oracle's answers to {extent}"
        case_description = f"case {self._cases[incorrect[0]].id}"
        if len(incorrect) > 1:
            case_description += f" and {len(incorrect) - 1:,} more"
        elif len(probe.answers) > 1:  # it would be hard to find among the rest
            case_description += f", with {show(probe.answers[incorrect[0]], 120)}"
        return f"answers to {extent}, which depart from the oracle's in {case_description}"

    def minimize_cases(self, probe: Probe, predicate: Callable[[Probe], bool]) -> Probe:
        """Remove cases from `probe` while `predicate` stays true."""

        def build_probe(kept_positions: list[int]) -> Probe:
            return Probe(
                probe.kind, {position: probe.answers[position] for position in kept_positions}
            )

        def is_reproduced(kept_positions: list[int]) -> bool:
            return predicate(build_probe(kept_positions))

        positions = sorted(probe.answers)
        if self._joins_by_position:
            prefix_lengths = range(1, len(positions))
            shortest_index = bisect_left(
                prefix_lengths, True, key=lambda length: is_reproduced(positions[:length])
            )
            return build_probe(positions[: shortest_index + 1])
        return build_probe(_minimize(positions, is_reproduced))

    def minimize_incorrect_answers(self, probe: Probe, predicate: Callable[[Probe], bool]) -> Probe:
        """Restore the oracle's answers in `probe` while `predicate` stays true."""
        oracle_answers = {position: self._oracle_answers[position] for position in probe.answers}

        def build_probe(kept_positions: list[int]) -> Probe:
            return Probe(
                probe.kind,
                oracle_answers | {position: probe.answers[position] for position in kept_positions},
            )

        def is_reproduced(kept_positions: list[int]) -> bool:
            return predicate(build_probe(kept_positions))

        if is_reproduced([]):
            return build_probe([])
        incorrect_positions = self._find_incorrect_positions(probe)
        return build_probe(_minimize(incorrect_positions, is_reproduced))

    def _find_incorrect_positions(self, probe: Probe) -> list[int]:
        return [
            position
            for position, answers in sorted(probe.answers.items())
            if answers != self._oracle_answers[position]
        ]

    def _generate_mutations(self) -> dict[str, dict[int, list[Data]]]:
        """Return mutated answers, keyed by damage and then by the position of a sampled case."""
        count = min(len(self._cases), _MUTATION_SAMPLE_SIZE)
        positions = sorted(Random(self._seed).sample(range(len(self._cases)), count))
        cases = [self._cases[position] for position in positions]
        damages: tuple[MutationKind, ...] = ("legal", "dangling", "dropped", "added")
        mutations: dict[str, dict[int, list[Data]]] = {name: defaultdict(list) for name in damages}
        for mutant in generate_prediction_mutants(self._harness, cases, damages, count, self._seed):
            position = positions[mutant.record_index]
            mutations[mutant.damage][position].append(mutant.data[PREDICTION])
        return mutations

    def _change_answers(
        self,
        kind: str,
        fraction: float,
        mutations: dict[str, dict[int, list[Data]]],
        random: Random,
    ) -> dict[int, Data]:
        """Return new answers for `fraction` of the cases, and for at least one."""
        job = self._harness.job
        changed = {}
        positions = sorted(mutations.get(kind, self._oracle_answers))
        random.shuffle(positions)
        target_count = max(1, round(fraction * len(positions)))
        for position in positions:
            case = self._cases[position]
            if kind == "swapped":
                answers = self._oracle_answers[random.randrange(len(self._oracle_answers))]
            elif kind == "blank":
                answers = job.plugin.build_template(build_view(job, case), case, job.context)
            else:
                answers = random.choice(mutations[kind][position])
            if self._is_scorable(position, answers):
                changed[position] = answers
            if len(changed) == target_count:
                break
        return changed

    def _randomize_numbers(
        self, answers: dict[int, Data], fraction: float, random: Random
    ) -> dict[int, Data]:
        """Replace the numeric answers in `fraction` of the cases with random numbers.

        The oracle's probabilities are all 0 or 1, where a Brier score equals an error rate.
        """
        changed = copy.deepcopy(answers)
        for prediction in changed.values():
            for field, metric in self._numeric_metrics.items():
                value = lookup(prediction, field)
                if is_number(value) and random.random() < fraction:
                    if metric.takes == "grade":
                        new = metric.worst or 0
                    elif metric.takes == "probability":
                        new = random.uniform(0.01, 0.99)
                    else:
                        new = value + random.gauss(0, abs(value) / 5 or 1)
                    assign_field(prediction, field, round(new, 4))
        return changed

    def _is_scorable(self, position: int, answers: Data) -> bool:
        """Return whether `answers` can be scored. One rejected answer would fail the file."""
        case = self._cases[position]
        try:
            errors = self._harness.score(case, answers).errors
            return not (errors or self._harness.is_rejected_by_loader(case, answers))
        except BenchrunError:  # `audit.scorer` reports a crash
            return False

    def _drop_cases(
        self, answers: dict[int, Data], fraction: float, random: Random
    ) -> dict[int, Data]:
        """Drop `fraction` of the cases, but at least one, and never all."""
        count = max(1, min(round((1 - fraction) * len(answers)), len(answers) - 1))
        kept_positions = list(range(count))
        if not self._joins_by_position:
            kept_positions = random.sample(range(len(answers)), count)
        return {position: answers[position] for position in kept_positions}


def _minimize(items: list[int], predicate: Callable[[list[int]], bool]) -> list[int]:
    """Delta-debug `items`: remove ever smaller chunks while `predicate` holds. Keep one item."""
    chunk_size = len(items) // 2
    step_count = 0
    while chunk_size:
        for start in reversed(range(0, len(items), chunk_size)):
            step_count += 1
            if step_count > _MAX_SHRINKING_STEPS:
                return items
            remaining = items[:start] + items[start + chunk_size :]
            if remaining and predicate(remaining):
                items = remaining
        chunk_size //= 2
    return items
