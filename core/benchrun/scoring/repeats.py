"""Metrics over repeats: pass@k, pass^k and majority vote. Each gives one value per case."""

from collections import Counter
from collections.abc import Hashable, Sequence
from math import comb, fsum, nan
from typing import Any

import numpy as np

from benchrun.datatypes.benchmark import Metric
from benchrun.datatypes.directions import orient_value
from benchrun.metrics.matches import numeric_match
from benchrun.scoring.result_table import ResultTable, list_case_metrics, list_voting_metrics
from benchrun.stats.estimates import Values


def combine_repeats(table: ResultTable, metric: Metric) -> Values:
    """Return each case's value, or NaN where the base metric (`metric.of`) does not apply."""
    base = table.benchmark.metrics[str(metric.of)]
    if metric.combine == "majority":
        return _compute_majority_values(table, base)

    values = table.values[base.name]
    repeat_count = len(table.repeats)
    k = int(metric.parameters.get("k", repeat_count))
    # By `count`: the probability that k repeats, drawn without replacement, are all in a given
    # subset of `count` repeats.
    subset_probabilities = np.array(
        [comb(count, k) / comb(repeat_count, k) for count in range(repeat_count + 1)]
    )

    pass_counts = (values == base.best).sum(axis=1)
    probabilities: Values = subset_probabilities[pass_counts]
    if metric.combine == "any":
        probabilities = 1 - subset_probabilities[repeat_count - pass_counts]
    probabilities[np.isnan(values).all(axis=1)] = nan
    return probabilities


def _compute_majority_values(table: ResultTable, base: Metric) -> Values:
    """Return, for each case, the value of `base` for the majority answer."""
    value_index = list_case_metrics(table.benchmark).index(base)
    vote_index = list_voting_metrics(table.benchmark).index(base)
    votes = [(outcome.votes[vote_index], outcome.values[value_index]) for outcome in table.outcomes]
    # Many cases have the same outcomes in another order, and are counted once.
    rows, inverse = np.unique(np.sort(table.codes, axis=1), axis=0, return_inverse=True)
    majority_values = [
        _compute_majority_value([votes[code] for code in row], base) for row in rows.tolist()
    ]
    return np.array(majority_values)[inverse.ravel()]


def _compute_majority_value(votes: Sequence[tuple[Hashable, float | None]], base: Metric) -> float:
    """Return the value of the most common answer, or the mean value of tied answers.

    Each vote is an answer (`None` if it is missing or invalid) and its value. Missing answers all
    count for the answer that gives the worst result, so omitting an answer never improves a score.
    """
    vote_counts: Counter[Any] = Counter(
        (answer, value) for answer, value in votes if value is not None
    )
    if base.type == "numeric_match":
        vote_counts = _merge_numeric_votes(vote_counts, base)

    unanswered = (None, base.worst)
    unanswered_count = vote_counts.pop(unanswered, 0)
    if not unanswered_count:
        return _average_most_common(vote_counts)
    results = [
        _average_most_common(vote_counts + Counter({candidate: unanswered_count}))
        for candidate in [*vote_counts, unanswered]
    ]
    return min(results, key=lambda value: orient_value(value, base.better or "lower"))


def _merge_numeric_votes(vote_counts: Counter[Any], base: Metric) -> Counter[Any]:
    """Count numbers as one answer if they are all within the tolerance of one number.

    The correct votes are such a cluster, around gold. Of the wrong votes, only the largest
    clusters can win, so the others are dropped.
    """
    merged: Counter[Any] = Counter()
    wrong_numbers = []
    for (answer, value), count in vote_counts.items():
        if answer is None:
            merged[answer, value] = count
        elif value == base.best:
            merged["correct", value] += count
        else:
            wrong_numbers += [answer] * count
    wrong_numbers.sort()

    start = 0
    windows = []
    for end, number in enumerate(wrong_numbers):
        while not _is_within_double_tolerance(wrong_numbers[start], number, base):
            start += 1
        windows.append(range(start, end + 1))

    max_size = max(map(len, windows), default=0)
    previous_stop = 0
    for window in windows:
        if len(window) == max_size and window.start >= previous_stop:
            merged[window, base.worst] = max_size
            previous_stop = window.stop
    return merged


def _is_within_double_tolerance(low: float, high: float, base: Metric) -> bool:
    """Return whether `low` and `high` are at most twice the tolerance of `base` apart."""
    if low == high:
        return True
    smaller, larger = sorted((low, high), key=abs)
    tolerance = 2 * base.tolerance
    relative_tolerance = 2 * base.relative_tolerance
    return bool(
        numeric_match(larger, smaller, tolerance=tolerance, relative_tolerance=relative_tolerance)
    )


def _average_most_common(vote_counts: Counter[Any]) -> float:
    max_count = max(vote_counts.values(), default=0)
    values = [value for (_, value), count in vote_counts.items() if count == max_count]
    return fsum(values) / len(values) if values else nan
