"""`leakage.text`: the same long text in two splits, with different short fields."""

from collections.abc import Iterator
from dataclasses import replace

from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.entries import Entry, normalize_input
from benchrun.data_checks.evidence import quote_pair
from benchrun.data_checks.keys import hash_entries
from benchrun.data_checks.leakage.matches import attach_matches, group_across_splits
from benchrun.data_checks.leakage.preconditions import require_two_splits, require_visible_input
from benchrun.data_checks.text_fields import find_text_fields
from benchrun.data_checks.tokenization import split_words
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.choices import get_option_fields
from benchrun.datatypes.fields import select_fields
from benchrun.datatypes.findings import SplitFinding
from benchrun.datatypes.rules import Skip
from benchrun.datatypes.values import hash_content, iter_strings, listing
from benchrun.hooks.markers import hookimpl

TEXT_CHECK = "leakage.text"
_MIN_WORD_COUNT = 8
_MIN_DISTINCT_SHARE = 0.8
"""Text that repeats more often within a split is a shared passage, and does not identify a case."""


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name=TEXT_CHECK,
            summary="No two splits share all the long text fields of an input.",
            failure="the same text is in two splits",
            function=find_text_leaks,
            scope="release",
            severity="warning",
            order=122,
            # A declared benchmark may vary only its short fields on purpose.
            applies=lambda dataset: TEXT_CHECK in dataset.configured_checks,
            safe_for_private=True,
        ),
    ]


def find_text_leaks(dataset: Dataset) -> Iterator[SplitFinding]:
    require_two_splits(dataset)
    require_visible_input(dataset)
    entries = dataset.entries
    option_fields = get_option_fields(dataset.benchmark)
    fields = find_text_fields([entry.visible_input for entry in entries], option_fields)
    hashes = {(entry.split, entry.id): _hash_text(entry, fields) for entry in entries}
    long_entries = [entry for entry in entries if hashes[entry.split, entry.id]]
    texts = {(entry.split, hashes[entry.split, entry.id]) for entry in long_entries}
    inputs = {(entry.split, entry.normalized_hash) for entry in long_entries}
    if not texts or len(texts) < _MIN_DISTINCT_SHARE * len(inputs):
        raise Skip("the long text fields do not identify a case")
    dataset.coverage.checked[TEXT_CHECK] = f"the same {listing(fields)}, other fields aside"
    groups = group_across_splits(long_entries, lambda entry: hashes[entry.split, entry.id])
    for earlier, later in groups:
        earlier_inputs = {entry.normalized_hash for entry in earlier}
        earlier_content = hash_entries(earlier)
        # Quoting a public copy of a hidden case would reveal that case's text.
        counterpart = next((entry for entry in earlier if entry.is_hidden), earlier[0])
        for entry, matches, locations in attach_matches(earlier, later):
            if entry.normalized_hash in earlier_inputs:
                continue  # `leakage.exact` or `leakage.normalised` reports it
            dataset.coverage.text_leaks.add((entry.split, entry.id))
            message = f"the same text in {listing(fields)} is in {locations}"
            yield replace(
                entry.make_finding(TEXT_CHECK, message, "warning", "remove one"),
                matches=matches,
                evidence=quote_pair(entry, counterpart, dataset.answers),
                key=hash_entries([entry]) + earlier_content,
            )


def _hash_text(entry: Entry, fields: list[str]) -> str | None:
    """Return the hash of the normalized `fields`, or `None` if they have too few words."""
    selected = select_fields(entry.visible_input, fields)
    normalized = normalize_input(selected, entry.options, entry.benchmark)
    word_count = sum(len(split_words(text)) for text in iter_strings(normalized))
    return hash_content(normalized) if word_count >= _MIN_WORD_COUNT else None
