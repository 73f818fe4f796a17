"""Detects a missing shard from names such as `test-00001-of-00003.jsonl`."""

import re
from collections import defaultdict
from collections.abc import Iterable

from benchrun.datatypes.values import listing

_NUMBERED_SHARD = re.compile(
    r"(?P<prefix>.*?)(?<!\d)(?P<index>\d{1,6})(?P<infix>[-_]of[-_](?P<total>\d{1,6}))(?!\d)[^/]*"
)
_SHARD_WORD = re.compile(r"(shard|part|chunk|train|dev|val\w*|test)[-_.]?$", re.IGNORECASE)


def list_missing_shards(names: Iterable[str]) -> list[str]:
    """Return the name, up to its total, of each shard that `names` imply and lack."""
    matches_by_set = defaultdict(list)
    for name in names:
        match = _NUMBERED_SHARD.fullmatch(name)
        # A name such as `best-1-of-5` has no padding, and is not a shard's.
        if match and (match["total"].startswith("0") or _SHARD_WORD.search(match["prefix"])):
            matches_by_set[match["prefix"], match["infix"]].append(match)
    missing_names = []
    for (prefix, infix), matches in matches_by_set.items():
        indexes = {int(match["index"]) for match in matches}
        total = int(matches[0]["total"])
        width = min(len(match["index"]) for match in matches)
        is_one_based = 0 not in indexes and (total in indexes or width == 1)
        expected_indexes = range(1, total + 1) if is_one_based else range(total)
        missing_names += [
            f"{prefix}{index:0{width}}{infix}" for index in expected_indexes if index not in indexes
        ]
    return missing_names


def describe_missing_shards(missing_names: Iterable[str]) -> str:
    return (
        f"the set of shards lacks {listing(missing_names, 4)}; restore what is missing, or rename "
        "the other files to read only those"
    )
