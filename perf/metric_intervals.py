"""Measures how often the intervals cover the true value, and how often equal models differ.

python perf/metric_intervals.py [DRAWS [METRIC_TYPE...]]

Every registered metric type is simulated in every design. A population is a finite list of
outcomes (gold and answer) with probabilities, so the true value is computed, not estimated.
A metric with a grader, such as `judge`, is a mean of grades, which `value` and `exact_match` cover.
"""

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import benchrun
from benchrun.datatypes.labels import Labels
from benchrun.datatypes.results import Estimate, Influence
from benchrun.hooks.manager import create_plugin_manager
from benchrun.metrics.registry import MetricType
from benchrun.stats.methods import Pooled, Units, estimate_with_influence
from benchrun.stats.paired import SIGNIFICANCE_LEVEL, run_paired_test
from benchrun.stats.pools import WeightedPool, compute_pooled_value, sum_counts
from benchrun.stats.strata import Stratified


class Design(NamedTuple):
    group_sizes: Sequence[int]
    accuracy: float
    positive_share: float = 0.5
    clustering: float = 0
    """The probability that all cases of a group are correct or incorrect together."""
    negative_accuracy: float | None = None


DESIGNS = {
    "100 cases": Design([1] * 100, 0.75),
    "rare class": Design([1] * 300, 0.9, positive_share=1 / 30, negative_accuracy=0.99),
    "near-perfect": Design([1] * 50, 0.97),
    "8 cases": Design([1] * 8, 0.7),
    "45 groups of 5": Design([5] * 45, 0.95, clustering=0.5),
    "unequal groups": Design([100] + [4] * 30, 0.8, clustering=0.5),
}
STRATIFIED = "over_slice"
CALIBRATED = "calibrated_model"
REPEAT_METRICS = {"pass_at_2": {"combine": "any", "k": 2}, "majority": {"combine": "majority"}}
REPEAT_COUNT = 5
OPTIONS = {"numeric_match": {"tolerance": 0.45}}
"""Parameters whose defaults would give every outcome the same score."""
VARIANT_COUNT = 12
WEAKER_RUN_LOSS = 0.15
"""The share of its correct answers that the weaker model loses."""
WORDS = "the patient reports mild chest pain since early this morning and no fever".split()  # noqa: SIM905


class CalibrationResult(NamedTuple):
    score_coverage: float
    difference_coverage: float
    false_alarm_rate: float
    contradiction_count: int
    """The number of differences whose interval and test disagree."""


def list_metric_types() -> list[MetricType]:
    """Return the registered types, and types that stand for the derived metrics and edge cases."""
    registered = create_plugin_manager().collect("benchrun_metric_types", MetricType)
    types = {metric_type.name: metric_type for metric_type in registered}
    by_class = MetricType(name=STRATIFIED, takes="class", score=lambda gold, answer: gold == answer)
    over_repeats = [
        MetricType(name=name, takes="label", score=partial(score_repeats, name))
        for name in REPEAT_METRICS
    ]
    calibrated = replace(types["calibration_error"], name=CALIBRATED)
    return [*registered, by_class, *over_repeats, calibrated]


@cache
def score_repeats(name: str, gold: str, answers: str) -> float:
    """Return benchrun's value for one case. Each character of `answers` is one repeat's answer."""
    metrics = {
        "combined": {"of": "accuracy", "over": "repeats"} | REPEAT_METRICS[name],
        "accuracy": {"type": "exact_match", "gold": "label", "prediction": "label"},
    }
    declaration = {"name": "repeats", "version": 1, "repeat": "run", "metrics": metrics}
    predictions = [{"id": 0, "run": run, "label": answer} for run, answer in enumerate(answers)]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "benchmark.yaml"
        path.write_text(json.dumps(declaration))
        report = benchrun.score(path, [{"id": 0, "label": gold}], predictions)
    return report.metrics["combined"].value


def make_outcome(kind: str, label: int, is_correct: int, variant: int) -> tuple[Any, Any]:
    """Return gold and an answer of `kind`. `variant` varies how good or bad the answer is."""
    predicted = label if is_correct else 1 - label
    level = (variant + 0.5) / VARIANT_COUNT
    words = WORDS[label : label + 6 + variant // 2]
    kept_words = words if is_correct else [*words[: variant // 2], "other", "words"]
    match kind:
        case "label" | "class":
            return "ab"[label], "ab"[predicted]
        case "repeats":  # a 2-2 vote is a tie
            hit_count = variant % 3 + (3 if is_correct else 0)
            return "a", ("a" * hit_count + "bbccd")[:REPEAT_COUNT]
        case "probability":
            return label, (predicted + level) / 2
        case "number":
            gold = 4 * label + variant % 4
            return gold, gold + (level - 0.5) * (1 if is_correct else 4)
        case "grade":
            return None, (is_correct + level) / 2
        case "text" | "quote":
            return " ".join(words), " ".join(kept_words)
        case "list" | "set":
            return words, kept_words
        case "mapping":
            return dict(enumerate(words)), dict(enumerate(kept_words))
        case "tags":
            return ["B-X", "OB"[label]], ["B-X", "OB"[predicted]]
    raise ValueError(f"no outcomes are defined for the answer kind {kind!r}")


class Simulator:
    """Estimates one metric type from outcome codes, by the functions that scoring calls."""

    def __init__(self, metric_type: MetricType, design: Design) -> None:
        self.type = metric_type
        self.design = design
        self.range = (0, 1) if metric_type.takes == "grade" else metric_type.range
        options = {
            key: schema.get("default", "b") for key, schema in metric_type.parameters.items()
        } | OPTIONS.get(metric_type.name, {})
        labels = {"labels": Labels(["a", "b"])} if metric_type.needs_labels else {}
        outcomes = self.list_outcomes()
        case_options = dict(options)
        if metric_type.infer_parameters:
            gold_values = [gold for gold, _ in outcomes]
            case_options |= metric_type.infer_parameters(gold_values, **options)
        self.noise = metric_type.noise and partial(metric_type.noise, **options)
        if metric_type.score:
            self.scores = np.array(
                [metric_type.score(*pair, **case_options) for pair in outcomes], float
            )
        elif metric_type.counts:
            self.counts = [
                metric_type.counts(*pair, **case_options, **labels).items() for pair in outcomes
            ]
            self.pool = lambda totals: metric_type.pool(totals, **options) if totals else None
        else:
            self.counts = [[(pair, 1)] for pair in outcomes]
            self.pool = WeightedPool(
                lambda pairs: metric_type.weighted(*np.array(pairs, float).T, **options)
            )

    def list_outcomes(self) -> list[tuple[Any, Any]]:
        kind = "repeats" if self.type.name in REPEAT_METRICS else self.type.takes
        return [make_outcome(kind, *cell) for cell in product((0, 1), (0, 1), range(VARIANT_COUNT))]

    def encode_outcomes(
        self, labels: np.ndarray, difficulty: np.ndarray, variants: np.ndarray, loss: float
    ) -> np.ndarray:
        """Return each case's index into the outcomes. `difficulty` is uniform from 0 to 1."""
        is_correct = difficulty < get_accuracies(self.design, loss)[labels]
        return (2 * labels + is_correct) * VARIANT_COUNT + variants

    def compute_true_value(self, probabilities: np.ndarray) -> float:
        if self.type.name == STRATIFIED:  # each class gets half of the weight
            by_class = probabilities.reshape(2, -1)
            probabilities = (by_class / by_class.sum(axis=1, keepdims=True) / 2).ravel()
        if self.type.score:
            return float(self.scores @ probabilities)
        totals = sum_counts(
            [(key, count * round(1e7 * probability)) for key, count in counts]
            for counts, probability in zip(self.counts, probabilities, strict=True)
        )
        return compute_pooled_value(totals, self.pool)

    def estimate(self, groups: np.ndarray, codes: np.ndarray) -> tuple[Estimate, Influence | None]:
        if self.type.name == STRATIFIED:
            classes = codes // (2 * VARIANT_COUNT)
            method = Stratified(classes, groups, self.scores[codes], len(codes))
        elif self.type.score:
            method = Units(groups, self.scores[codes])
        else:
            rows, scale = np.arange(len(codes)), self.type.interval_scale
            method = Pooled(rows, codes, self.counts, self.pool, groups, self.noise, scale)
        return estimate_with_influence(method, self.range, int(groups[-1]) + 1)


class CalibratedSimulator(Simulator):
    """A perfectly calibrated model: it sees a noisy signal, and answers with Bayes' posterior."""

    SIGNALS = (np.arange(VARIANT_COUNT) + 0.5) / VARIANT_COUNT
    LIKELIHOODS = np.stack([1 - SIGNALS, SIGNALS]) / SIGNALS.sum()
    """The probability of each signal, by label."""

    def list_outcomes(self) -> list[tuple[Any, Any]]:
        share = self.design.positive_share
        negative, positive = self.LIKELIHOODS * [[1 - share], [share]]
        return list(product((0, 1), (positive / (negative + positive)).tolist()))

    def encode_outcomes(
        self, labels: np.ndarray, difficulty: np.ndarray, _variants: np.ndarray, _loss: float
    ) -> np.ndarray:
        thresholds = self.LIKELIHOODS.cumsum(axis=1)[labels, :-1]
        return labels * VARIANT_COUNT + (difficulty[:, None] > thresholds).sum(axis=1)

    def compute_true_value(self, _probabilities: np.ndarray) -> float:
        return 0


def create_simulator(metric_type: MetricType, design: Design) -> Simulator:
    simulator_class = CalibratedSimulator if metric_type.name == CALIBRATED else Simulator
    return simulator_class(metric_type, design)


def get_accuracies(design: Design, loss: float) -> np.ndarray:
    """Return the accuracy on negative and on positive cases."""
    if design.negative_accuracy:
        return np.array([design.negative_accuracy, design.accuracy * (1 - loss)])
    return np.full(2, design.accuracy * (1 - loss))


def compute_probabilities(design: Design, loss: float) -> np.ndarray:
    accuracies = get_accuracies(design, loss)
    shares = np.array([1 - design.positive_share, design.positive_share])
    table = shares[:, None] * np.stack([1 - accuracies, accuracies], axis=1)
    return np.repeat(table.ravel(), VARIANT_COUNT) / VARIANT_COUNT


def draw_runs(
    simulator: Simulator, groups: np.ndarray, rng: np.random.RandomState
) -> Iterator[np.ndarray]:
    """Yield the outcome codes of two equal models and a weaker one, on the same gold."""
    design = simulator.design

    def draw_by_group() -> np.ndarray:
        return rng.random_sample(len(design.group_sizes))[groups]

    def draw_difficulty() -> np.ndarray:
        is_shared = draw_by_group() < design.clustering
        return np.where(is_shared, draw_by_group(), rng.random_sample(len(groups)))

    labels = (rng.random_sample(len(groups)) < design.positive_share).astype(int)
    common_difficulty, common_variants = (
        draw_difficulty(),
        rng.randint(VARIANT_COUNT, size=len(groups)),
    )
    for loss in (0, 0, WEAKER_RUN_LOSS):
        is_common = draw_by_group() < 0.7  # two runs are alike on about half of the groups
        difficulty = np.where(is_common, common_difficulty, draw_difficulty())
        variants = np.where(
            is_common, common_variants, rng.randint(VARIANT_COUNT, size=len(groups))
        )
        yield simulator.encode_outcomes(labels, difficulty, variants, loss)


def simulate(metric_type: MetricType, design: Design, draw_count: int) -> CalibrationResult:
    """Return the result of `draw_count` draws. An estimate without an interval claims nothing."""
    simulator, rng = create_simulator(metric_type, design), np.random.RandomState(0)
    groups = np.repeat(np.arange(len(design.group_sizes)), design.group_sizes)
    truths = [
        simulator.compute_true_value(compute_probabilities(design, loss))
        for loss in (0, 0, WEAKER_RUN_LOSS)
    ]
    scores, differences, alarms, contradiction_count = [], [], [], 0
    for _ in range(draw_count):
        runs = [simulator.estimate(groups, codes) for codes in draw_runs(simulator, groups, rng)]
        for (estimate, _), truth in zip(runs, truths, strict=True):
            if estimate.ci95:
                scores.append(estimate.ci95[0] <= truth <= estimate.ci95[1])
        for first, second in ((0, 1), (0, 2), (1, 2)):
            (a, influence_a), (b, influence_b) = runs[first], runs[second]
            if not (influence_a and influence_b):
                continue
            test = run_paired_test(
                a.value - b.value, influence_a, influence_b, simulator.range, a.groups
            )
            if test.ci95:
                low, high = test.ci95
                is_rejected = test.p_value < SIGNIFICANCE_LEVEL
                differences.append(low <= truths[first] - truths[second] <= high)
                contradiction_count += is_rejected == (low <= 0 <= high)
                if second == 1:
                    alarms.append(is_rejected)
    return CalibrationResult(
        np.mean(scores), np.mean(differences), np.mean(alarms), contradiction_count
    )


def main(draw_count: int, names: Sequence[str]) -> None:
    print("Each cell: score covered, difference covered, false alarms (%)\n")
    print(f"| Metric type | {' | '.join(DESIGNS)} |\n{'|---' * (len(DESIGNS) + 1)}|")
    for metric_type in list_metric_types():
        if not names or metric_type.name in names:
            cells = [
                " ".join(
                    f"{100 * share:.1f}" for share in simulate(metric_type, design, draw_count)[:3]
                )
                for design in DESIGNS.values()
            ]
            print(f"| {metric_type.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000, sys.argv[2:])
