"""Finds, for each metric, the number in an external scorer's output that corresponds to it.

docs/audit.md gives the rules and their reasons.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import median

from benchrun.auditing.pairing import (
    MIN_DISTINCT_VALUES,
    FileScores,
    Pairing,
    Series,
    has_compatible_name,
    is_named_after,
)
from benchrun.datatypes.values import counted
from benchrun.results.audit import AgreementStatus

_SCALES = (1, 100, 0.01)
"""Ratios of the external value to the metric. 0.01 is for a metric that is a percentage."""


@dataclass(frozen=True)
class Match:
    """A metric's match. `note` explains a missing counterpart or a suspicious agreement."""

    status: AgreementStatus
    pairing: Pairing | None = None
    note: str = ""
    is_suspicious: bool = False
    """Whether the note is a warning, although the metric has no counterpart."""


class Matcher:
    """Matches metrics with external series. `scores[0]` must be the oracle's scores."""

    def __init__(
        self,
        metrics: Sequence[str],
        primary: str,
        scores: Sequence[FileScores],
        metric_paths: Mapping[str, str] | None = None,
    ) -> None:
        self._metrics = metrics
        self._primary = primary
        self._scores = scores
        paths = dict.fromkeys(path for file_scores in scores for path in file_scores.external)
        all_series = [Series(path, scores) for path in paths]
        self._series = [series for series in all_series if series.values]
        varying = [series for series in self._series if len(series.values) > 1]
        self._min_depth = min((len(series.path) for series in varying), default=0)

        series_by_name = {series.name: series for series in all_series}
        self._mapped_pairings = {
            metric: self._create_pairing(metric, series_by_name[path])
            for metric, path in (metric_paths or {}).items()
        }

        self._pairings: dict[str, list[Pairing]] = {}
        for metric in metrics:
            self._pairings[metric] = [self._create_pairing(metric, series) for series in varying]
        self._named_pairings = {metric: self._find_pairing_by_name(metric) for metric in metrics}
        self._assigned_pairings: dict[Series, list[Pairing]] = defaultdict(list)
        """The pairings that each series is already assigned to."""

    def match_metrics(self) -> dict[str, Match]:
        """Match each metric. Stronger rules run first, so that they get priority for a series."""
        matches: dict[str, Match] = {}
        for metric, pairing in self._mapped_pairings.items():
            matches[metric] = _build_mapped_match(pairing)
            self._assigned_pairings[pairing.series].append(pairing)
        rules = (
            self._find_equal,
            self._find_same_name,
            self._find_mostly_equal,
            self._find_equal_counts,
            self._find_primary_candidates,
        )
        for rule in rules:
            unmatched = [name for name in self._metrics if name not in matches]
            candidates: list[Pairing] = []
            for metric in unmatched:
                candidates.extend(rule(metric))
            for pairing in sorted(candidates, key=self._rank):
                if pairing.metric not in matches and self._is_available(pairing):
                    matches[pairing.metric] = self._build_match(pairing)
                    self._assigned_pairings[pairing.series].append(pairing)

        for metric in self._metrics:
            if metric not in matches:
                matches[metric] = self._explain_no_match(metric)
        return {metric: matches[metric] for metric in self._metrics}

    def _find_equal(self, metric: str) -> Iterator[Pairing]:
        for pairing in self._pairings[metric]:
            is_ambiguous = pairing.may_be_count and not self._has_matching_name(pairing)
            if not is_ambiguous and self._is_confirmed_equal(pairing):
                yield pairing

    def _find_same_name(self, metric: str) -> Iterator[Pairing]:
        pairing = self._named_pairings[metric]
        if pairing and not pairing.is_equal:
            yield pairing

    def _find_mostly_equal(self, metric: str) -> Iterator[Pairing]:
        for pairing in self._pairings[metric]:
            if not self._is_inexact_counterpart(pairing):
                continue
            if not pairing.is_equal and not pairing.may_be_count:
                yield pairing

    def _is_inexact_counterpart(self, pairing: Pairing) -> bool:
        """Return whether the values are mostly equal, and the series may be the same metric.

        Unless they are equal on every complete file, values alone are not enough: a mean
        confidence equals the accuracy wherever all probabilities are 0 or 1.
        """
        if not pairing.is_mostly_equal:
            return False
        series = pairing.series
        if pairing.equal_fraction == 1 or has_compatible_name(series, pairing.metric):
            return True
        return pairing.metric == self._primary and len(series.path) == self._min_depth

    def _find_equal_counts(self, metric: str) -> Iterator[Pairing]:
        for pairing in self._pairings[metric]:
            if self._is_confirmed_equal(pairing):
                yield pairing

    def _find_primary_candidates(self, metric: str) -> Iterator[Pairing]:
        """Yield weaker matches for the primary metric, which every scorer should report."""
        pairings = self._pairings[metric]
        if metric != self._primary:
            return
        if any(self._is_always_equal(pairing) for pairing in pairings):
            return

        mostly_equal = [pairing for pairing in pairings if self._is_inexact_counterpart(pairing)]
        if mostly_equal:
            yield from mostly_equal
            return
        # Correlation is no evidence by itself. Several compatible names are slices.
        compatible = [
            pairing
            for pairing in pairings
            if pairing.is_correlated and has_compatible_name(pairing.series, metric)
        ]
        if len(compatible) == 1 and len(compatible[0].series.path) == self._min_depth:
            yield from compatible

    def _is_confirmed_equal(self, pairing: Pairing) -> bool:
        if not pairing.is_equal or pairing.count_shared_values() < MIN_DISTINCT_VALUES:
            return False
        # A metric that no mutation affects equals the fraction of answered cases by coincidence.
        return (
            self._has_matching_name(pairing) or pairing.count_shared_values(complete_only=True) > 1
        )

    def _is_always_equal(self, pairing: Pairing) -> bool:
        return pairing.is_equal and len(pairing.compared_scores) == len(self._scores)

    def _is_available(self, pairing: Pairing) -> bool:
        """Return whether the series can be assigned to this metric, given its other matches."""
        all_pairings = chain.from_iterable(self._pairings.values())
        exact = [
            other
            for other in all_pairings
            if other.series is pairing.series and self._is_confirmed_equal(other)
        ]
        assigned = self._assigned_pairings[pairing.series]
        if self._has_matching_name(pairing) or not (assigned or exact):
            return True
        if any(self._has_matching_name(other) for other in assigned):
            return False
        if pairing.is_equal:
            return True
        # Two metrics may be equal on complete files. A series that equals one exactly is not a
        # buggy version of the other, unless the scorer would then lack the primary metric.
        return pairing.equal_fraction == 1 and (not exact or pairing.metric == self._primary)

    def _rank(self, pairing: Pairing) -> tuple[float, ...]:
        penalties = (not self._has_matching_name(pairing), pairing.may_be_count)
        # Two metrics that differ only by float error must tie, so that the primary one wins.
        proximity = (-pairing.equal_fraction, len(pairing.series.path), round(pairing.distance, 9))
        return (*penalties, *proximity, pairing.metric != self._primary)

    def _has_matching_name(self, pairing: Pairing) -> bool:
        named_pairing = self._named_pairings[pairing.metric]
        return named_pairing is not None and named_pairing.series is pairing.series

    def _create_pairing(self, metric: str, series: Series) -> Pairing:
        """Pair `metric` with `series` at the scale that is nearest to their median ratio."""
        ratios: list[float] = []
        for file_scores in self._scores:
            internal = file_scores.internal.get(metric)
            external = file_scores.external.get(series.path)
            if internal and external:
                ratios.append(abs(external / internal))

        ratio = median(ratios) if ratios else 1
        scale = min(_SCALES, key=lambda scale: max(ratio / scale, scale / ratio))
        return Pairing(metric, series, scale, self._scores)

    def _find_pairing_by_name(self, metric: str) -> Pairing | None:
        """Return the shallowest series named after `metric`, or None if several tie (slices)."""
        named_series = [series for series in self._series if is_named_after(series, metric)]
        pairings = [self._create_pairing(metric, series) for series in named_series]
        # A constant may be a setting, such as the metric's weight, unless it is the oracle's score.
        pairings = [
            pairing
            for pairing in pairings
            if len(pairing.series.values) > 1 or not pairing.differs_on(self._scores[0])
        ]
        depth = min((len(pairing.series.path) for pairing in pairings), default=0)
        shallowest = [pairing for pairing in pairings if len(pairing.series.path) == depth]
        return shallowest[0] if len(shallowest) == 1 else None

    def _build_match(self, pairing: Pairing) -> Match:
        if not pairing.is_equal:
            return Match("differs", pairing)
        named_pairing = self._named_pairings[pairing.metric]
        if named_pairing and not named_pairing.is_equal:
            note = f"it equals {pairing.series.name}, but not {named_pairing.series.name}"
            return Match("agrees", pairing, f"{note}, which has the same name")
        return Match("agrees", pairing)

    def _explain_no_match(self, metric: str) -> Match:
        values = {file_scores.internal.get(metric) for file_scores in self._scores} - {None}
        pairings = sorted(self._pairings[metric], key=self._rank)
        if len(values) < MIN_DISTINCT_VALUES:
            note = f"it took {counted(len(values), 'distinct value')}, too few to match"
            return Match("no counterpart", note=note)

        equal = [pairing for pairing in pairings if self._is_always_equal(pairing)]
        if equal:
            note = f"it equals {equal[0].series.name} on these files, perhaps by coincidence"
            return Match("no counterpart", note=note)

        correlated = [pairing for pairing in pairings if pairing.is_correlated]
        if correlated:
            return self._suggest_nearest(metric, min(correlated, key=_rank_nearest))
        return Match("no counterpart", note="no number in the scorer's output tracks it")

    def _suggest_nearest(self, metric: str, nearest: Pairing) -> Match:
        """Return a match without a counterpart, whose note names the series of `nearest`."""
        if nearest.equal_fraction == 1:
            note = f"{nearest.series.name} equals it only where every case is answered"
        else:
            note = f"the nearest is {nearest.series.name}, whose values differ"

        assigned = self._assigned_pairings[nearest.series]
        if assigned:
            note += f", and is matched with the metric {assigned[0].metric}"
        else:
            note += f"; if it is the same metric, pass --map {metric}={nearest.series.name}"

        # Every scorer should report the primary metric, so its formula may differ.
        is_suspicious = metric == self._primary and nearest.equal_fraction < 1
        return Match("no counterpart", note=note, is_suspicious=is_suspicious)


def _rank_nearest(pairing: Pairing) -> tuple[bool, bool, int, float]:
    """Return the sort key of the series to suggest for a metric that has no counterpart."""
    has_other_name = not has_compatible_name(pairing.series, pairing.metric)
    return pairing.equal_fraction < 1, has_other_name, len(pairing.series.path), pairing.distance


def _build_mapped_match(pairing: Pairing) -> Match:
    """Judge a pairing from `--map`, which needs no evidence that the two belong together."""
    if not pairing.is_equal:
        return Match("differs", pairing)
    value_count = pairing.count_shared_values()
    if value_count < 2:
        values = counted(value_count, "distinct value")
        note = f"it equals {pairing.series.name}, but they have only {values}"
        return Match("inconclusive", pairing, note)
    return Match("agrees", pairing)
