"""The saved scores of probe predictions, by which an edited scorer is detected."""

from itertools import batched
from typing import NamedTuple

ProbeScores = dict[str, str]
"""Each key hashes a case, its probe predictions and the scoring rules. Its value concatenates a
hash of the scores of each prediction. So only equal inputs are ever compared."""

PROBE_HASH_LENGTH = 4
FAILED_PROBE = "-" * PROBE_HASH_LENGTH
"""Replaces the hash of a probe for which the scorer raised an error."""


class ProbeComparison(NamedTuple):
    compared_count: int
    changed_count: int

    def describe_changes(self) -> str:
        return f"{self.changed_count} of {self.compared_count} probe predictions score differently"


def compare_probe_scores(old: ProbeScores, new: ProbeScores) -> ProbeComparison:
    """Count the probes that have a score on both sides, and those whose scores differ."""
    compared_count = 0
    changed_count = 0
    for key in old.keys() & new.keys():
        old_hashes = split_probe_hashes(old[key])
        new_hashes = split_probe_hashes(new[key])
        for old_hash, new_hash in zip(old_hashes, new_hashes, strict=False):
            if FAILED_PROBE in (old_hash, new_hash):
                continue
            compared_count += 1
            if old_hash != new_hash:
                changed_count += 1
    return ProbeComparison(compared_count, changed_count)


def split_probe_hashes(text: str) -> list[str]:
    return ["".join(part) for part in batched(text, PROBE_HASH_LENGTH, strict=False)]
