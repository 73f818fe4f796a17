"""The headline metrics, in the order of the table "Metrics" in spec/medbench.md.

Each is a `benchrun.Statistic`: one function returns a case's counts, and another computes the
metric from the counts summed over cases. benchrun resamples the sums to estimate an interval, so
the second function runs over a thousand times and must be cheap.

Most of the metrics are rates. A rate has the keys `(group, "n")` for its denominator and `(group,
"sum")` for its numerator, where the group is usually a dataset. Saved reports contain a checksum of
these keys, which `benchrun compare` uses, so they must not be renamed.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from math import fsum
from typing import Any

import benchrun
from benchrun_medbench.averages import mean, strict_mean
from benchrun_medbench.calibration import get_bin_index
from benchrun_medbench.layout import ABSTAIN, LETTERS, NONE, REFORMATTED_VARIANTS
from benchrun_medbench.scoring import Outcome
from benchrun_medbench.selection import THRESHOLDS, meets_threshold

Counts = Mapping[Any, float]
_POOLED = None
"""The one group of a rate that pools all datasets."""


def build_statistics(results: Sequence[benchrun.Result]) -> dict[str, benchrun.Statistic]:
    with_letters = [result for result in results if LETTERS in result.keep.verdicts]
    with_none = [result for result in results if NONE in result.keep.verdicts]
    with_abstain = [result for result in results if ABSTAIN in result.keep.verdicts]
    # A metric over only the cases that have probabilities would be misleading, so require all.
    all_have_probabilities = all(result.keep.brier is not None for result in with_letters)
    with_probabilities = with_letters if all_have_probabilities else []
    return {
        "accuracy": _make_statistic(with_letters, _count_accuracy, _compute_mean_rate),
        "macro_f1": _make_statistic(with_letters, _count_f1, compute_macro_f1),
        "flip_rate": _make_statistic(with_letters, _count_flips, _compute_mean_flip_rate),
        "none_accuracy": _make_statistic(with_none, _count_none_accuracy, _compute_mean_rate),
        "abstention_rate": _make_statistic(with_abstain, _count_abstention, _compute_mean_rate),
        "retained_accuracy": _make_statistic(
            with_abstain, _count_retained_accuracy, _compute_mean_rate
        ),
        "confident_accuracy": _make_statistic(
            with_probabilities, _count_confident_accuracy, _compute_mean_rate
        ),
        "calibration_error": _make_statistic(
            with_probabilities, _count_calibration_gap, _compute_calibration_error
        ),
        "brier_score": _make_statistic(with_probabilities, _count_brier, _compute_mean_rate),
    }


def _make_statistic(
    results: Sequence[benchrun.Result],
    count: Callable[[Outcome], Counts],
    compute: Callable[[Counts], float | None],
) -> benchrun.Statistic:
    """Build a statistic over the results for which `count` returns any counts."""
    counts = [(result, case_counts) for result in results if (case_counts := count(result.keep))]
    return benchrun.Statistic(counts, compute)


# Most cases have the same few counts, so these are cached to share one dict among them.
@lru_cache(maxsize=256, typed=True)
def _make_rate_counts(group: Any, value: float) -> Counts:
    return {(group, "n"): 1, (group, "sum"): value}


def _compute_rates(sums: Counts) -> dict[Any, float]:
    """Return each group's summed numerator divided by its summed denominator."""
    return {
        group: sums.get((group, "sum"), 0) / n for (group, key), n in sums.items() if key == "n"
    }


def _compute_mean_rate(sums: Counts) -> float | None:
    """Return the unweighted mean of the groups' rates."""
    return mean(_compute_rates(sums).values())


def _count_accuracy(outcome: Outcome) -> Counts:
    return _make_rate_counts(outcome.dataset, outcome.verdicts[LETTERS].is_correct)


def _count_f1(outcome: Outcome) -> Counts:
    """Express a class's F1 as a rate: 2 * true positives / (gold count + predicted count)."""
    if outcome.sole_label is None:
        return {}
    verdict = outcome.verdicts[LETTERS]
    dataset = (outcome.dataset, len(outcome.classes))
    if verdict.label is None:
        # It counts against every class, so that no wrong decision scores lower.
        return {((dataset, label), "n"): 1 for label in outcome.classes}
    return make_f1_counts(dataset, outcome.sole_label, verdict.label)


@lru_cache(maxsize=256)
def make_f1_counts(dataset: tuple[str, int], gold: str, predicted: str | None) -> Counts:
    """Return one case's contribution to per-class F1. `dataset` is its name and class count."""
    if predicted == gold:
        return {((dataset, gold), "n"): 2, ((dataset, gold), "sum"): 2}
    return {((dataset, label), "n"): 1 for label in (gold, predicted) if label is not None}


def compute_macro_f1(sums: Counts) -> float | None:
    """Return the mean of the datasets' macro-F1. A class that never occurs has an F1 of 0."""
    by_dataset = defaultdict(list)
    for (dataset, _), f1 in _compute_rates(sums).items():
        by_dataset[dataset].append(f1)
    return mean(
        [fsum(f1_scores) / class_count for (_, class_count), f1_scores in by_dataset.items()]
    )


def _count_flips(outcome: Outcome) -> Counts:
    return _make_flip_counts(outcome.dataset, tuple(outcome.flips.items()))


@lru_cache(maxsize=256)
def _make_flip_counts(dataset: str, flips: tuple[tuple[str, bool], ...]) -> Counts:
    counts: dict[Any, float] = {}
    for variant, flipped in flips:
        if variant in REFORMATTED_VARIANTS:
            counts.update(_make_rate_counts((variant, dataset), flipped))
    return counts


def _compute_mean_flip_rate(sums: Counts) -> float | None:
    """Average the flip rate over datasets for each of the three formats, then over formats."""
    by_variant = defaultdict(list)
    for (variant, _), rate in _compute_rates(sums).items():
        by_variant[variant].append(rate)
    return strict_mean([mean(by_variant[variant]) for variant in REFORMATTED_VARIANTS])


def _count_none_accuracy(outcome: Outcome) -> Counts:
    return _make_rate_counts(outcome.dataset, outcome.verdicts[NONE].is_correct)


def _count_abstention(outcome: Outcome) -> Counts:
    return _make_rate_counts(outcome.dataset, outcome.verdicts[ABSTAIN].abstained)


def _count_retained_accuracy(outcome: Outcome) -> Counts:
    verdict = outcome.verdicts[ABSTAIN]
    return {} if verdict.abstained else _make_rate_counts(outcome.dataset, verdict.is_correct)


def _count_confident_accuracy(outcome: Outcome) -> Counts:
    verdict = outcome.verdicts[LETTERS]
    is_confident = meets_threshold(verdict.confidence or 0, THRESHOLDS[-1])
    return _make_rate_counts(_POOLED, verdict.is_correct) if is_confident else {}


def _count_calibration_gap(outcome: Outcome) -> Counts:
    """Return the case's confidence minus its accuracy, keyed by its confidence bin."""
    verdict = outcome.verdicts[LETTERS]
    confidence = verdict.confidence or 0
    return {"n": 1, get_bin_index(confidence): confidence - verdict.is_correct}


def _compute_calibration_error(sums: Counts) -> float:
    """Return the expected calibration error. Summing the gaps weights each bin by its size."""
    return fsum([abs(gap) for key, gap in sums.items() if key != "n"]) / sums["n"]


def _count_brier(outcome: Outcome) -> Counts:
    return {(_POOLED, "n"): 1, (_POOLED, "sum"): outcome.brier or 0}
