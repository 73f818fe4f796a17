"""Selection, the fourth dimension: the accuracy of the most confident decisions.

Unlike the other three, it pools the cases of all datasets.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, pstdev
from typing import NamedTuple

from benchrun_medbench.averages import filter_by_variants, mean
from benchrun_medbench.layout import LETTERS, OBS, Data, hash_text
from benchrun_medbench.scoring import Outcome

RANKED_VARIANTS = (LETTERS, OBS)
THRESHOLDS = (0.70, 0.75, 0.80, 0.85, 0.90)
TOP_PERCENTS = (5, 10, 15, 20, 25)
ROUNDING_TOLERANCE = 1e-12
"""A confidence that is at most this far below a threshold meets it."""
_HISTOGRAM_BINS = 20


class RankedDecision(NamedTuple):
    dataset: str
    confidence: float
    is_correct: bool


Rankings = Mapping[str, list[RankedDecision] | None]
"""The decisions with letters and with OBS, by descending confidence.

A variant that is out of scope is absent. It maps to `None` if any decision lacks probabilities.
"""


def build_rankings(outcomes: Sequence[Outcome]) -> Rankings:
    return {
        name: _rank_decisions(subset, name)
        for name in RANKED_VARIANTS
        if (subset := filter_by_variants(outcomes, name))
    }


def _rank_decisions(outcomes: Sequence[Outcome], variant: str) -> list[RankedDecision] | None:
    keyed_decisions = []
    for outcome in outcomes:
        verdict = outcome.verdicts[variant]
        if verdict.confidence is None:
            return None
        decision = RankedDecision(outcome.dataset, verdict.confidence, verdict.is_correct)
        keyed_decisions.append((get_rank_key(outcome, variant), decision))
    return [decision for _, decision in sorted(keyed_decisions)]


def get_rank_key(outcome: Outcome, variant: str) -> tuple[float, str]:
    """Return a sort key that orders outcomes by descending confidence."""
    # The protocol breaks ties by this hash, so that the order of the files does not matter.
    tie_break = hash_text(f"fixed-coverage-v1\0{outcome.dataset}\0{outcome.parent_id}")
    return -(outcome.verdicts[variant].confidence or 0), tie_break


def meets_threshold(confidence: float, threshold: float) -> bool:
    return threshold - confidence <= ROUNDING_TOLERANCE


def compute_selection(outcomes: Sequence[Outcome], rankings: Rankings) -> Data:
    """Compute the protocol's `thresholds`, `global_top` and `distributions`."""
    thresholds: Data = dict.fromkeys(rankings)
    global_top: Data = dict.fromkeys(rankings)
    distributions: Data = dict.fromkeys(rankings)
    for variant, ranked in rankings.items():
        if ranked is None:
            continue
        dataset_sizes = Counter(
            outcome.dataset for outcome in filter_by_variants(outcomes, variant)
        )
        thresholds[variant] = {}
        for threshold in THRESHOLDS:
            selected = [
                decision for decision in ranked if meets_threshold(decision.confidence, threshold)
            ]
            thresholds[variant][str(threshold)] = _summarize_selected(selected, dataset_sizes)
        global_top[variant] = {
            str(percent): _summarize_selected(ranked[: len(ranked) * percent // 100], dataset_sizes)
            for percent in TOP_PERCENTS
        }
        distributions[variant] = _summarize_confidences(ranked)
    return {"thresholds": thresholds, "global_top": global_top, "distributions": distributions}


def _summarize_selected(selected: Sequence[RankedDecision], dataset_sizes: Counter[str]) -> Data:
    """Return the count, accuracy and coverage of the selected decisions, overall and by dataset."""

    def summarize(correctness: list[bool], size: int) -> Data:
        return {
            "n": len(correctness),
            "accuracy": mean(correctness),
            "coverage": len(correctness) / size,
        }

    correctness_by_dataset: dict[str, list[bool]] = {name: [] for name in dataset_sizes}
    for decision in selected:
        correctness_by_dataset[decision.dataset].append(decision.is_correct)
    overall = summarize([decision.is_correct for decision in selected], dataset_sizes.total())
    by_dataset = {
        name: summarize(correctness_by_dataset[name], size) for name, size in dataset_sizes.items()
    }
    return overall | {"by_dataset": by_dataset}


def _summarize_confidences(ranked: Sequence[RankedDecision]) -> Data:
    confidences = [decision.confidence for decision in ranked]
    certain = [decision for decision in ranked if decision.confidence == 1]
    bins = Counter(
        min(_HISTOGRAM_BINS - 1, int(_HISTOGRAM_BINS * confidence)) for confidence in confidences
    )
    return {
        "mean": fmean(confidences),
        "std": pstdev(confidences),
        "exact_one": len(certain),
        "errors_at_one": sum(not decision.is_correct for decision in certain),
        "histogram_width_005": [bins[index] for index in range(_HISTOGRAM_BINS)],
    }
