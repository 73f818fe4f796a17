"""Finds the cases that share a value across splits, and describes their matches."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from benchrun.data_checks.entries import Entry
from benchrun.datatypes.findings import Match
from benchrun.datatypes.values import listing

MAX_NAMED_MATCHES = 5
"""How many matching cases a message names, and how many near duplicates a finding lists."""
_MAX_REPEATED_MATCHES = 20


def group_across_splits(
    entries: Sequence[Entry], get_value: Callable[[Entry], str | None]
) -> Iterator[tuple[list[Entry], ...]]:
    """Yield (cases in earlier splits, cases in this split) for each shared value."""
    entries_by_value: dict[str | None, dict[str, list[Entry]]] = defaultdict(
        lambda: defaultdict(list)
    )
    values = list(map(get_value, entries))
    counts = Counter(values)
    for value, entry in zip(values, entries, strict=True):
        if counts[value] > 1:
            entries_by_value[value][entry.split].append(entry)
    entries_by_value.pop(None, None)
    for splits in entries_by_value.values():
        earlier: list[Entry] = []
        for members in splits.values():
            if earlier:
                yield earlier, members
            earlier = earlier + members


def attach_matches(
    earlier: list[Entry], later: list[Entry]
) -> Iterator[tuple[Entry, tuple[Match, ...], str]]:
    """Yield each later case with its matches and their formatted locations.

    Only the first case gets a long list in full, so that the report does not grow quadratically.
    """
    matches = tuple(entry.to_match() for entry in earlier)
    locations = listing(map(str, matches), MAX_NAMED_MATCHES)
    yield later[0], matches, locations
    if len(matches) > _MAX_REPEATED_MATCHES:
        matches = matches[:MAX_NAMED_MATCHES]
        locations = f"{locations} (all are listed for case {later[0].id})"
    for entry in later[1:]:
        yield entry, matches, locations
