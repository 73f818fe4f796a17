"""Measures how far one more group could move a pooled metric.

Resampling shows only the outcomes that occurred. A recall of 3 of 3 is 1 in every resample, and
it depends on 3 cases however many negatives there are. So the metric's function is probed: each
probe adds one group's count to one total. This needs no knowledge of what the keys mean.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from math import fsum, inf, nextafter
from typing import Any, NamedTuple

import numpy as np

from benchrun.datatypes.columns import Codes
from benchrun.stats.estimates import Values, sum_by_group
from benchrun.stats.intervals import Leverage, compute_prior_weight
from benchrun.stats.pools import Pool, Sums, WeightedPool, format_key

_MAX_PROBED_KEYS = 24
"""Only this many of the rarest keys are probed, since each probe evaluates the metric."""
_MIN_GROUPS_PER_EVENT = 5
"""A key that few groups have cannot borrow the evidence on clustering from the other keys."""


class Observations(NamedTuple):
    """The group of each result, and its index into `counts`."""

    groups: Codes
    codes: Codes
    counts: Sequence[Iterable[tuple[Any, float]]]


class _RecordingTotals(dict[Any, float]):
    """Totals that record the absent keys that are read, such as `fn` at a perfect recall."""

    def __init__(self, totals: Sums) -> None:
        super().__init__(totals)
        self.absent_keys: set[Any] = set()

    def __contains__(self, key: object) -> bool:
        is_present = super().__contains__(key)
        if not is_present:
            self.absent_keys.add(key)
        return is_present

    def get(self, key: Any, default: Any = None, /) -> Any:
        return self[key] if key in self else default


def measure_leverage(
    observations: Observations,
    totals: Sums,
    pool: Pool,
    value: float,
    span: float,
    event_count: float,
) -> Leverage:
    """Return the largest decrease and increase of `value` by one group, as shares of `span`.

    `event_count` is the result of `count_events`: the more events, the less clustering is assumed.
    """
    probe = _probe_pairs if isinstance(pool, WeightedPool) else _probe_totals
    steps = _StepEstimator(observations, event_count)
    down: float = 0
    up: float = 0
    for result in probe(steps, totals, pool):
        if result is not None:
            change = (result - value) / span
            down = max(down, -change)
            up = max(up, change)

    # The probe itself adds to the sample: one miss beside 3 hits costs 1/4, and 1/3 is returned.
    down = min(0.5, down)
    up = min(0.5, up)
    return Leverage(down / (1 - down), up / (1 - up))


class _StepEstimator:
    """Estimates the count that one more group would add to a key."""

    def __init__(self, observations: Observations, event_count: float) -> None:
        self._observations = observations
        self._event_count = event_count

    def estimate_steps(self, classify: Callable[[Any], Any] = lambda key: key) -> dict[Any, float]:
        """Return the steps of the rarest keys. Keys that `classify` maps together are merged."""
        groups, codes, counts = self._observations
        frequencies = np.bincount(codes, minlength=len(counts)).tolist()
        entries = defaultdict(list)
        for code, frequency in enumerate(frequencies):
            if not frequency:
                continue
            for key, count in counts[code]:
                if count:
                    entries[classify(key)].append((code, abs(count)))

        result_counts: dict[Any, int] = {}
        for key, key_entries in entries.items():
            result_counts[key] = sum(frequencies[code] for code, _ in key_entries)
        keys = sorted(entries, key=lambda key: (result_counts[key], format_key(key)))

        steps = {}
        for key in keys[:_MAX_PROBED_KEYS]:
            count_by_code = np.zeros(len(counts))
            key_codes, key_counts = zip(*entries[key], strict=True)
            count_by_code[list(key_codes)] = key_counts
            rows = np.flatnonzero(count_by_code[codes])
            steps[key] = self._estimate_step(groups[rows], count_by_code[codes[rows]])
        return steps

    def _estimate_step(self, groups: Codes, counts: Values) -> float:
        group_counts = sum_by_group(groups, counts, int(groups.max()) + 1)
        group_counts = group_counts[group_counts > 0]
        case_step = _compute_typical_count(counts)
        group_step = _compute_typical_count(group_counts)
        event_count = min(self._event_count, len(group_counts) / _MIN_GROUPS_PER_EVENT)
        return case_step + compute_prior_weight(event_count) * (group_step - case_step)


def _compute_typical_count(counts: Values) -> float:
    """Return the size-weighted mean of `counts`, independent of their order."""
    ordered = np.sort(counts)
    return float((ordered * (ordered / ordered.sum())).sum())


def _probe_totals(estimator: _StepEstimator, totals: Sums, pool: Pool) -> list[float | None]:
    """Return the value after adding a step to each rare key, and to each absent key."""
    steps = estimator.estimate_steps()
    results = [_evaluate(pool, totals, {key: step}) for key, step in steps.items()]
    recording = _RecordingTotals(totals)
    value = pool(recording) or 0

    def compute_effect(additions: Sums) -> float:
        result = _evaluate(pool, totals, additions)
        return 0 if result is None else result - value

    absent_keys = sorted(recording.absent_keys, key=format_key)[: _MAX_PROBED_KEYS**2]
    effects = {key: compute_effect({key: 1}) for key in absent_keys}
    for sign in (-1, 1):
        key = max(effects, key=lambda key: sign * effects[key], default=None)
        if sign * effects.get(key, 0) > 0:
            # An absent key has no step. It takes that of the key that it is weighed against
            # (`tp` for `fn`), which is the key whose doubling changes its effect the most.
            interactions = {}
            for other in steps:
                doubled = {other: totals.get(other, 0)}
                joint_effect = compute_effect(doubled | {key: 1})
                doubled_effect = compute_effect(doubled)
                interactions[other] = abs(fsum([joint_effect, -doubled_effect, -effects[key]]))
            step = steps[max(interactions, key=interactions.__getitem__)]
            results.append(_evaluate(pool, totals, {key: step}))
    return results


def _probe_pairs(estimator: _StepEstimator, totals: Sums, pool: Pool) -> list[float | None]:
    """Return the value after adding each class with a new lowest or highest answer.

    The keys are pairs of gold and answer. Gold with more than two values has no classes.
    """
    answers = [answer for _, answer in totals if answer is not None]
    if not answers or len({gold for gold, _ in totals} - {None}) > 2:
        return []

    steps = estimator.estimate_steps(classify=lambda key: key[0])
    results: list[float | None] = []
    for gold, step in steps.items():
        below_lowest = nextafter(min(answers), -inf)
        above_highest = nextafter(max(answers), inf)
        for answer in (below_lowest, above_highest):
            results.append(_evaluate(pool, totals, {(gold, answer): step}))
    return results


def _evaluate(pool: Pool, totals: Sums, additions: Sums) -> float | None:
    """Return the value of `pool` with `additions`, or `None` if it rejects those totals."""
    probed = dict(totals)
    for key, count in additions.items():
        probed[key] = probed.get(key, 0) + count
    # No cases may be able to produce these totals, such as more hits than attempts. A function
    # that fails on them is correct; its errors on real totals are raised by the bootstrap.
    with suppress(Exception):
        return pool({key: total for key, total in probed.items() if total})
    return None
