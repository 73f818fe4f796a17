"""Average and group outcomes. Sums use `fsum`, so results do not depend on the case order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import fsum

from benchrun_medbench.scoring import Outcome


def mean(values: Iterable[float | None]) -> float | None:
    """Return the mean of the values that are not `None`, or `None` if there are none."""
    defined = [value for value in values if value is not None]
    return fsum(defined) / len(defined) if defined else None


def strict_mean(values: Iterable[float | None]) -> float | None:
    """Return the mean, or `None` if any value is `None`.

    A mean over only the cases that have probabilities would be misleading.
    """
    all_values = list(values)
    return None if None in all_values else mean(all_values)


def compute_accuracy(outcomes: Iterable[Outcome], variant: str) -> float | None:
    return mean([outcome.verdicts[variant].is_correct for outcome in outcomes])


def compute_delta_pp(before: float | None, after: float | None) -> float | None:
    """Return `after - before` in percentage points, or `None` if either is `None`."""
    return None if before is None or after is None else 100 * (after - before)


def filter_by_variants(outcomes: Iterable[Outcome], *variants: str) -> list[Outcome]:
    """Return the outcomes that have all of `variants`."""
    matches = list(outcomes)
    for variant in variants:
        matches = [outcome for outcome in matches if variant in outcome.verdicts]
    return matches


def group_by_dataset(outcomes: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    datasets = defaultdict(list)
    for outcome in outcomes:
        datasets[outcome.dataset].append(outcome)
    return dict(datasets)


def get_rate_keys(results: Sequence[Mapping[str, object]]) -> list[str]:
    """Return the keys of the per-dataset results that are averaged: all except the counts."""
    if not results:
        return []
    return [key for key in results[0] if key != "n" and not key.endswith("_n")]
