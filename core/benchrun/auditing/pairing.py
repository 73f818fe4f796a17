"""Compares one metric with one number of an external scorer, across prediction files."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from statistics import StatisticsError, correlation
from typing import NamedTuple

from benchrun.auditing.external_scorer import JsonPath, NumbersByPath, format_json_path
from benchrun.auditing.harness import MetricValues

MIN_DISTINCT_VALUES = 3
"""With fewer distinct values, a metric and a series may agree by coincidence."""
_MIN_CORRELATION = 0.9
"""The Pearson correlation at which a series counts as tracking a metric."""
_MAX_CORRELATED_DISTANCE = 0.5
"""A series whose `distance` from a metric is larger does not track it."""
_MIN_EQUAL_FRACTION = 0.5
"""The `equal_fraction` at which a series counts as mostly equal to a metric."""
_FLOAT_ERROR = 1e-6
"""Covers float32 rounding, and a small epsilon that is added to a denominator."""
_STOP_WORDS = {"value", "score", "mean", "average", "avg", "overall", "percent", "pct"}
_GENERIC_WORDS = {"result", "metric", "total", "final"}
"""Words that do not say what a number measures."""
_MIN_ABBREVIATION_LENGTH = 3


class FileScores(NamedTuple):
    """The results of benchrun (`internal`) and of the external scorer for one predictions file."""

    internal: MetricValues
    external: NumbersByPath
    is_complete: bool
    """Whether the file has a prediction for every case."""


class Series:
    """The values at one path of the external scorer's output, across all files."""

    def __init__(self, path: JsonPath, scores: Sequence[FileScores]) -> None:
        self.path = path
        self.name = format_json_path(path)
        self.values = {file_scores.external.get(path) for file_scores in scores} - {None}
        self.words = _find_last_words(path)
        """The words of the last key in `path` that has any besides stop words."""

    @cached_property
    def digits(self) -> tuple[int, int]:
        """The maximum counts of decimals and of significant digits among the values."""
        numbers = [Decimal(repr(value)).normalize().as_tuple() for value in self.values]
        decimals = max(-int(number.exponent) for number in numbers)
        return decimals, max(len(number.digits) for number in numbers)


class Pairing:
    """A metric paired with an external series. `scale` is their expected ratio."""

    def __init__(
        self, metric: str, series: Series, scale: float, scores: Sequence[FileScores]
    ) -> None:
        self.metric = metric
        self.series = series
        self.scale = scale
        self.compared_scores = [
            file_scores for file_scores in scores if series.path in file_scores.external
        ]

    def get_values(self, scores: FileScores) -> tuple[float | None, float | None]:
        return scores.internal.get(self.metric), scores.external.get(self.series.path)

    def differs_on(self, scores: FileScores) -> bool:
        internal, external = self.get_values(scores)
        if self.series.path not in scores.external:
            return False
        if internal is None or external is None:
            return bool(internal or external)  # many scorers write 0 for an undefined value
        expected = internal * self.scale
        return abs(expected - external) > self._compute_tolerance(expected)

    def _compute_tolerance(self, expected: float) -> float:
        """Return half a unit of the series' last digit, assuming a precision of 1% or finer."""
        decimals, significant = self.series.digits
        if expected:
            last_significant = max(significant, 3) - 1 - math.floor(math.log10(abs(expected)))
            decimals = min(decimals, last_significant)

        min_decimals = 0 if self.scale == 100 else 2  # the digit that stands for 1%
        decimals = max(decimals, min_decimals)
        return 0.5 * 10.0**-decimals + _FLOAT_ERROR * max(self.scale, abs(expected))

    @cached_property
    def is_equal(self) -> bool:
        return not any(self.differs_on(scores) for scores in self.compared_scores)

    @cached_property
    def may_be_count(self) -> bool:
        """Whether the series may be a count, which equals a percentage if there are 100 cases."""
        internal_values, _ = self._complete_file_values
        percentages = [value * self.scale for value in internal_values]
        are_integers = all(abs(value - round(value)) < _FLOAT_ERROR for value in percentages)
        return are_integers and all(isinstance(value, int) for value in self.series.values)

    def count_shared_values(self, *, complete_only: bool = False) -> int:
        """Count the distinct values on which the metric and the series agree."""
        shared_values = set()
        for scores in self.compared_scores:
            if complete_only and not scores.is_complete:
                continue
            internal, external = self.get_values(scores)
            if internal is not None and external is not None and not self.differs_on(scores):
                shared_values.add(external)
        return len(shared_values)

    @cached_property
    def equal_fraction(self) -> float:
        """The fraction of complete files on which the metric equals the series.

        Equality at the metric's minimum or maximum is ignored, because most metrics agree there.
        """
        values = [self.get_values(file_scores)[0] for file_scores in self.compared_scores]
        defined_values = [value for value in values if value is not None]
        extremes = (None, min(defined_values, default=None), max(defined_values, default=None))

        equal_count = 0
        unequal_count = 0
        for scores, value in zip(self.compared_scores, values, strict=True):
            if not scores.is_complete:
                continue
            if self.differs_on(scores):
                unequal_count += 1
            elif value not in extremes:
                equal_count += 1
        return equal_count / max(equal_count + unequal_count, 1)

    @cached_property
    def _complete_file_values(self) -> tuple[list[float], list[float]]:
        """The metric's and the series' values on complete files, both on the metric's scale."""
        internal = []
        external = []
        for scores in self.compared_scores:
            internal_value, external_value = self.get_values(scores)
            if scores.is_complete and internal_value is not None and external_value is not None:
                internal.append(internal_value)
                external.append(external_value / self.scale)
        return internal, external

    @cached_property
    def distance(self) -> float:
        """The mean difference on complete files, relative to the larger value."""
        internal_values, external_values = self._complete_file_values
        differences: list[float] = []
        for internal, external in zip(internal_values, external_values, strict=True):
            magnitude = max(abs(internal), abs(external))
            if magnitude == 0:
                magnitude = 1
            differences.append(abs(internal - external) / magnitude)
        return sum(differences) / len(differences) if differences else math.inf

    @property
    def is_mostly_equal(self) -> bool:
        return (
            self.equal_fraction >= _MIN_EQUAL_FRACTION
            and self.count_shared_values(complete_only=True) >= MIN_DISTINCT_VALUES
        )

    @property
    def is_correlated(self) -> bool:
        internal, external = self._complete_file_values
        if len(set(external)) < MIN_DISTINCT_VALUES or self.distance > _MAX_CORRELATED_DISTANCE:
            return False
        try:
            return correlation(internal, external) >= _MIN_CORRELATION
        except StatisticsError:  # the metric is constant
            return False


def is_named_after(series: Series, metric: str) -> bool:
    """Return whether the last key of `series` has the same words as `metric`."""
    words = _split_words(metric)
    if words:
        return series.words == words
    return series.path[-1:] == (metric,)  # such as `score`, which is a stop word


def has_compatible_name(series: Series, metric: str) -> bool:
    """Return whether the last key of `series` is generic, or shortens `metric` as `acc` does."""
    metric_words = _split_words(metric)
    for word in series.words - _GENERIC_WORDS - metric_words:
        is_abbreviation = len(word) >= _MIN_ABBREVIATION_LENGTH and any(
            metric_word.startswith(word) for metric_word in metric_words
        )
        if len(word) > 1 and not is_abbreviation:  # a single letter has no meaning
            return False
    return True


def _find_last_words(path: JsonPath) -> set[str]:
    """Return the words of the last key in `path` that has any, or an empty set."""
    for key in reversed(path):
        words = _split_words(key)
        if words:
            return words
    return set()


def _split_words(key: str | int) -> set[str]:
    """Split `key` into words, so that `macroF1` and `f1_macro_score` compare equal."""
    if isinstance(key, int):
        return set()
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key)
    return set(re.findall(r"[^\W_]+", spaced.lower())) - _STOP_WORDS
