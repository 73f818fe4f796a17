"""Balanced accuracy, Cohen's kappa and MCC: agreement metrics for imbalanced classes."""

from collections.abc import Hashable, Mapping
from heapq import nlargest
from math import fsum, sqrt
from typing import Any

from benchrun.datatypes.values import make_hashable
from benchrun.hooks.markers import hookimpl
from benchrun.metrics.registry import MetricType

Totals = Mapping[tuple[str, Hashable], float]
ClassCounts = dict[Hashable, float]


@hookimpl
def benchrun_metric_types() -> list[MetricType]:
    balanced = MetricType(
        name="balanced_accuracy",
        takes="class",
        counts=_count_margins,
        pool=compute_balanced_accuracy,
    )
    corrected_pools = {"mcc": compute_mcc, "kappa": compute_kappa}
    corrected_types = [
        MetricType(
            name=name,
            takes="class",
            counts=_count_margins,
            pool=pool,
            range=(-1, 1),
            undefined="gold has only one class",
        )
        for name, pool in corrected_pools.items()
    ]
    return [balanced, *corrected_types]


def _count_margins(gold: Any, answer: Any) -> dict[Hashable, int]:
    """Count the margins and diagonal of the confusion matrix, which are linear in the classes."""
    truth = make_hashable(gold)
    if answer is None:
        return {("gold", truth): 1, ("unanswered", truth): 1}
    is_correct = make_hashable(answer) == truth
    return {
        ("gold", truth): 1,
        ("predicted", make_hashable(answer)): 1,
        ("right", truth): int(is_correct),
    }


class _ConfusionMatrix:
    def __init__(self, totals: Totals) -> None:
        parts: dict[str, ClassCounts] = {"gold": {}, "predicted": {}, "right": {}, "unanswered": {}}
        for (part, label), count in totals.items():
            parts[part][label] = count
        self.gold, self.predicted, self.correct, self.unanswered = parts.values()
        self.case_count = fsum(self.gold.values())

    def impute_wrong_answers(self) -> ClassCounts:
        """Return the predicted counts, giving unanswered cases the most frequent wrong class."""
        majority_label, runner_up = nlargest(2, self.gold, key=self.gold.__getitem__)
        predicted = dict(self.predicted)
        for label, count in self.unanswered.items():
            wrong_label = runner_up if label == majority_label else majority_label
            predicted[wrong_label] = predicted.get(wrong_label, 0) + count
        return predicted

    def compute_expected_agreement(self, predicted: ClassCounts) -> float:
        """Return the expected correct count under independence, times the case count."""
        return fsum(count * self.gold.get(label, 0) for label, count in predicted.items())

    def compute_variance(self, by_class: ClassCounts) -> float:
        """Return the variance term of MCC for one margin."""
        return self.case_count**2 - fsum(count**2 for count in by_class.values())


def compute_balanced_accuracy(totals: Totals) -> float:
    """Return the mean recall of the gold classes."""
    confusion = _ConfusionMatrix(totals)
    recalls = [confusion.correct.get(label, 0) / cases for label, cases in confusion.gold.items()]
    return fsum(recalls) / len(recalls)


def compute_kappa(totals: Totals) -> float | None:
    """Return Cohen's kappa, minimized over all possible answers to the unanswered cases."""
    confusion = _ConfusionMatrix(totals)
    if len(confusion.gold) < 2:
        return None
    if not confusion.predicted:
        return -1

    def compute_value(correct: float, predicted: ClassCounts) -> float:
        expected = confusion.compute_expected_agreement(predicted)
        return (correct * confusion.case_count - expected) / (confusion.case_count**2 - expected)

    # Below zero, imputing the majority class can give a lower kappa, although some are correct.
    majority_label = max(confusion.gold, key=confusion.gold.__getitem__)
    correct = fsum(confusion.correct.values())
    wrong_class_kappa = compute_value(correct, confusion.impute_wrong_answers())
    majority_correct = correct + confusion.unanswered.get(majority_label, 0)
    majority_class_kappa = compute_value(majority_correct, _impute_label(confusion, majority_label))
    return min(wrong_class_kappa, majority_class_kappa)


def compute_mcc(totals: Totals) -> float | None:
    """Return a lower bound of Matthews' correlation over all answers to the unanswered cases."""
    confusion = _ConfusionMatrix(totals)
    if len(confusion.gold) < 2:
        return None
    if not confusion.predicted:
        return -1
    predicted = confusion.impute_wrong_answers()
    correct = fsum(confusion.correct.values())
    covariance = correct * confusion.case_count - confusion.compute_expected_agreement(predicted)
    if len(confusion.gold) > 2:
        # There are several wrong classes, so bound the denominator and covariance separately.
        predicted = confusion.predicted
        if covariance < 0:
            predicted = _impute_label(confusion, max(predicted, key=predicted.__getitem__))

    gold_variance = confusion.compute_variance(confusion.gold)
    predicted_variance = confusion.compute_variance(predicted)
    denominator = sqrt(gold_variance * predicted_variance)
    if not denominator:  # scikit-learn returns 0 for constant predictions
        return -1 if covariance < 0 else 0
    return max(-1, covariance / denominator)


def _impute_label(confusion: _ConfusionMatrix, label: Hashable) -> ClassCounts:
    """Return the predicted counts, with every unanswered case imputed as `label`."""
    count = confusion.predicted.get(label, 0) + fsum(confusion.unanswered.values())
    return confusion.predicted | {label: count}
