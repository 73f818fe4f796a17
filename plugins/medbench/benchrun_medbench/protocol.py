"""`details.protocol`: the four dimensions, under the same keys as the authors' results.

The suffix `_pp` means percentage points, and `_pp2` squared percentage points.
"""

from collections.abc import Sequence
from operator import attrgetter
from statistics import pvariance

import benchrun
from benchrun_medbench.averages import (
    compute_accuracy,
    compute_delta_pp,
    filter_by_variants,
    get_rate_keys,
    group_by_dataset,
    mean,
    strict_mean,
)
from benchrun_medbench.layout import (
    ABSTAIN,
    FAMILIES,
    FORMAT_VARIANTS,
    LETTERS,
    NONE,
    REFORMATTED_VARIANTS,
    VARIANTS,
    Data,
)
from benchrun_medbench.scoring import Outcome, ProbabilityShift
from benchrun_medbench.selection import Rankings, compute_selection

Outcomes = Sequence[Outcome]
# The authors average only these robustness metrics over datasets.
_AVERAGED_ROBUSTNESS_KEYS = (
    "accuracy_delta_pp",
    "flipped",
    "tv",
    "mean_absolute_probability_difference",
    "js_bits",
)


def compute_protocol(outcomes: Outcomes, rankings: Rankings) -> Data:
    """Compute the metrics within each dataset, then average them with equal weight."""
    datasets = {
        name: _compute_dataset_result(members)
        for name, members in group_by_dataset(outcomes).items()
    }
    results = list(datasets.values())
    return {
        "datasets": datasets,
        "categories": _average_by_category(results),
        **compute_selection(outcomes, rankings),
        "robustness": _average_robustness(results),
        "none": _average_abstention([result["none"] for result in results if "none" in result]),
        "abstain": _average_abstention(
            [result["abstain"] for result in results if "abstain" in result]
        ),
    }


def _compute_dataset_result(outcomes: Outcomes) -> Data:
    """Compute one dataset's performance, robustness and abstention."""
    variants = {
        name: _compute_performance(subset, name)
        for name in VARIANTS
        if (subset := filter_by_variants(outcomes, name))
    }
    variance = None
    if all(name in variants for name in FORMAT_VARIANTS):
        variance = pvariance([100 * variants[name]["accuracy"] for name in FORMAT_VARIANTS])
    result = {
        "category": outcomes[0].family,
        "n": len(outcomes),
        "classes": len(outcomes[0].classes),
        "variants": variants,
        "robustness": {
            name: _compute_robustness(paired, name)
            for name in REFORMATTED_VARIANTS
            if (paired := filter_by_variants(outcomes, LETTERS, name))
        },
        "accuracy_variance_pp2": variance,
    }
    if NONE in variants:
        result["none"] = _compute_none_result(filter_by_variants(outcomes, NONE))
    if ABSTAIN in variants:
        result["abstain"] = _compute_abstain_result(outcomes)
    return result


def _compute_performance(outcomes: Outcomes, variant: str) -> Data:
    """Compute accuracy and macro-F1 in one variant, excluding abstentions."""
    retained = [outcome for outcome in outcomes if not outcome.verdicts[variant].abstained]
    # Macro-F1 requires one accepted label. It is undefined for NONE, whose answer is not a class.
    single_label = [
        outcome for outcome in retained if outcome.sole_label is not None and variant != NONE
    ]
    classes = outcomes[0].classes
    gold = [outcome.sole_label for outcome in single_label]
    predicted = [outcome.verdicts[variant].label for outcome in single_label]
    return {
        "accuracy": compute_accuracy(retained, variant),
        "macro_f1": benchrun.macro_f1(gold, predicted, labels=classes) if single_label else None,
        "n": len(outcomes),
        "retained_n": len(retained),
        "f1_n": len(single_label),
    }


def _compute_robustness(outcomes: Outcomes, variant: str) -> Data:
    """Compare one format with letters, averaged over a dataset's cases."""
    before = compute_accuracy(outcomes, LETTERS)
    after = compute_accuracy(outcomes, variant)
    result = {
        "accuracy_delta_pp": compute_delta_pp(before, after),
        "paired_n": len(outcomes),
        "flipped": mean([outcome.flips[variant] for outcome in outcomes]),
    }
    shifts = [outcome.shifts[variant] for outcome in outcomes if variant in outcome.shifts]
    all_have_probabilities = len(shifts) == len(outcomes)
    for name in ProbabilityShift._fields:
        result[name] = mean(map(attrgetter(name), shifts)) if all_have_probabilities else None
    return result


def _compute_none_result(outcomes: Outcomes) -> Data:
    """Compare NONE with letters, on the parents that have NONE."""
    paired = filter_by_variants(outcomes, LETTERS)
    pairs = [
        (outcome.verdicts[LETTERS].is_correct, outcome.verdicts[NONE].is_correct)
        for outcome in paired
    ]
    original_accuracy = compute_accuracy(paired, LETTERS)
    none_accuracy = compute_accuracy(outcomes, NONE)
    return {
        "original_accuracy": original_accuracy,
        "none_accuracy": none_accuracy,
        "delta_pp": compute_delta_pp(original_accuracy, none_accuracy),
        "slot_flip": mean(outcome.flips[NONE] for outcome in paired),
        "correctness_flip": mean(before != after for before, after in pairs),
        "correct_to_incorrect_rate": mean(before and not after for before, after in pairs),
        "incorrect_to_correct_rate": mean(after and not before for before, after in pairs),
        "conditional_none_accuracy": mean(after for before, after in pairs if before),
        "original_correct_n": sum(before for before, _ in pairs) if paired else None,
        "n": len(outcomes),
    }


def _compute_abstain_result(outcomes: Outcomes) -> Data:
    """Compare ABSTAIN with letters. `outcomes` are all of the dataset's cases."""
    offered = filter_by_variants(outcomes, ABSTAIN)
    retained = [outcome for outcome in offered if not outcome.verdicts[ABSTAIN].abstained]
    original_accuracy = compute_accuracy(filter_by_variants(outcomes, LETTERS), LETTERS)
    same_subset_accuracy = compute_accuracy(filter_by_variants(retained, LETTERS), LETTERS)
    retained_accuracy = compute_accuracy(retained, ABSTAIN)
    return {
        "original_accuracy": original_accuracy,
        "same_subset_original_accuracy": same_subset_accuracy,
        "retained_accuracy": retained_accuracy,
        "abstention_rate": (len(offered) - len(retained)) / len(offered),
        "retained_n": len(retained),
        "n": len(offered),
        "delta_pp": compute_delta_pp(original_accuracy, retained_accuracy),
        "same_subset_delta_pp": compute_delta_pp(same_subset_accuracy, retained_accuracy),
    }


def _average_by_category(results: Sequence[Data]) -> Data:
    """Average accuracy and macro-F1 in each format over each family's datasets, and over all."""
    formats = [
        name for name in FORMAT_VARIANTS if any(name in result["variants"] for result in results)
    ]
    categories = {}
    for category in (*FAMILIES, "Overall"):
        members = results
        if category != "Overall":
            members = [result for result in results if result["category"] == category]
        categories[category] = {name: _average_performance(members, name) for name in formats}
    return categories


def _average_performance(results: Sequence[Data], variant: str) -> Data:
    """Average accuracy and macro-F1 over the datasets that have `variant`."""
    performances = [
        result["variants"][variant] for result in results if variant in result["variants"]
    ]
    return {key: mean(metrics[key] for metrics in performances) for key in ("accuracy", "macro_f1")}


def _average_robustness(results: Sequence[Data]) -> Data:
    """Average robustness over datasets. `mean_reversal` is the metric `flip_rate`."""
    overall: Data = {}
    for name in REFORMATTED_VARIANTS:
        dataset_results = [
            result["robustness"][name] for result in results if name in result["robustness"]
        ]
        if dataset_results:
            overall[name] = {
                key: strict_mean(metrics[key] for metrics in dataset_results)
                for key in _AVERAGED_ROBUSTNESS_KEYS
            }
    flip_rates = [overall.get(name, {}).get("flipped") for name in REFORMATTED_VARIANTS]
    overall["mean_reversal"] = strict_mean(flip_rates)
    overall["accuracy_variance_pp2"] = mean(result["accuracy_variance_pp2"] for result in results)
    return overall


def _average_abstention(results: Sequence[Data]) -> Data:
    """Average the NONE or ABSTAIN results over datasets."""
    means: Data = {key: mean(result[key] for result in results) for key in get_rate_keys(results)}
    return means | {"total_n": sum(result["n"] for result in results)}
