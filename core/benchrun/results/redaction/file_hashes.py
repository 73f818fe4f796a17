"""Truncate the hash of a private file, from which its answers could be brute-forced."""

from collections.abc import Mapping
from dataclasses import replace

from benchrun.results.base import InputInfo

_MAX_HASH_LENGTH = 4
_CASES_PER_DIGIT = 10


def truncate_hash(info: InputInfo, case_count: int = 0) -> InputInfo:
    """Keep enough hex digits to tell most files apart, and too few to identify the answers.

    A digit has 4 bits, and stands for 10 cases, whose answers have at least 10 bits.
    """
    length = min(max(case_count // _CASES_PER_DIGIT, 1), _MAX_HASH_LENGTH)
    return replace(info, sha256=info.sha256[:length])


def truncate_gold_hashes(
    inputs: Mapping[str, InputInfo], case_count: int = 0
) -> dict[str, InputInfo]:
    """Truncate the hash of gold, and of any other input that is read from gold's file."""
    gold = inputs["gold"]
    gold_file = gold.path.partition("#")[0]
    redacted = dict(inputs)
    for role, info in inputs.items():
        if info.sha256 == gold.sha256 or info.path.partition("#")[0] == gold_file:
            redacted[role] = truncate_hash(info, case_count)
    return redacted
