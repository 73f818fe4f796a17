"""`leakage.exact` and `leakage.normalised`: the same input in two splits."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.evidence import quote_pair
from benchrun.data_checks.keys import hash_entries
from benchrun.data_checks.leakage.matches import attach_matches, group_across_splits
from benchrun.data_checks.leakage.preconditions import require_two_splits, require_visible_input
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.findings import SplitFinding
from benchrun.datatypes.values import counted
from benchrun.hooks.markers import hookimpl


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="leakage.exact",
            summary="No visible input occurs in two splits.",
            failure="the same input is in two splits",
            function=find_exact_leaks,
            scope="release",
            severity="error",
            order=110,
            safe_for_private=True,
            runs_when_disabled=True,
        ),
        CoreCheck(
            name="leakage.normalised",
            summary="No two splits share an input, case, spacing and markup aside.",
            failure="nearly the same input is in two splits",
            function=find_normalized_leaks,
            scope="release",
            severity="error",
            order=120,
            safe_for_private=True,
            runs_when_disabled=True,
        ),
    ]


def find_exact_leaks(dataset: Dataset) -> list[SplitFinding]:
    blank_count = sum(not entry.texts for entry in dataset.entries)
    if 0 < blank_count < len(dataset.entries):
        reason = f"{counted(blank_count, 'case')} with no visible input"
        dataset.coverage.not_checked["blank inputs"] = reason
    return _find_leaks(dataset, "leakage.exact", "the same visible input, ids aside")


def find_normalized_leaks(dataset: Dataset) -> list[SplitFinding]:
    method = "the same but for case, spacing, Unicode form, markup or the order of options"
    return _find_leaks(dataset, "leakage.normalised", method)


def _find_leaks(dataset: Dataset, name: str, method: str) -> list[SplitFinding]:
    require_two_splits(dataset)
    require_visible_input(dataset)
    dataset.coverage.checked[name] = method
    return dataset.select_results(_find_duplicates, name)


def _find_duplicates(dataset: Dataset) -> Iterator[SplitFinding]:
    """Yield the inputs that are also in an earlier split, exactly or after normalization.

    Private answers are never compared, because a conflict would leak information about them.
    """
    private = dataset.private
    answers = dataset.answers
    for earlier, later in group_across_splits(dataset.entries, attrgetter("normalized_hash")):
        by_exact_hash = {entry.exact_hash: entry for entry in reversed(earlier)}
        public_by_answer = {
            entry.answer_hash: entry for entry in earlier if entry.split not in private
        }
        is_private = any(entry.split in private for entry in (*earlier, later[0]))
        hidden_entry = next((entry for entry in earlier if entry.is_hidden), None)
        earlier_content = hash_entries(earlier)
        for entry, matches, locations in attach_matches(earlier, later):
            identical = by_exact_hash.get(entry.exact_hash)
            check = "leakage.exact" if identical else "leakage.normalised"
            message = f"the same visible input is in {locations}"
            if not identical:
                message = f"apart from case, spacing, markup or option order, {message}"
            compared = () if entry.split in private else public_by_answer.values()
            conflicts = (other for other in compared if not answers.have_same_answers(entry, other))
            conflicting = next(conflicts, None)
            if conflicting:
                message += ", and the answers conflict"
            # Quoting a public copy of a hidden case would reveal that case's text.
            counterpart = hidden_entry or conflicting or identical or earlier[0]
            yield replace(
                entry.make_finding(check, message, remedy="remove one"),
                matches=matches,
                conflict=None if is_private and not conflicting else bool(conflicting),
                evidence=quote_pair(entry, counterpart, answers),
                key=hash_entries([entry]) + earlier_content,
            )
