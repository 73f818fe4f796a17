"""Identifies findings by content, so that accepted ones stay accepted when cases are reordered."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from msgspec import UNSET, UnsetType

from benchrun.data_checks.entries import Entry
from benchrun.datatypes.findings import SplitFinding
from benchrun.datatypes.values import hash_content


def hash_entries(entries: Iterable[Entry]) -> str:
    """Return a hash of `entries` that is independent of their order, ids and duplicates.

    A hidden or private case contributes only its input, because its answer could be recovered
    from a content hash by brute force.
    """
    hashes = {
        entry.input_hash if entry.is_hidden or entry.is_private else entry.content_hash
        for entry in entries
    }
    return hash_content(sorted(hashes))


def assign_keys(findings: Iterable[SplitFinding], entries: Sequence[Entry]) -> list[SplitFinding]:
    """Return the findings, each with a unique `key`.

    The key is derived from the subject that the check stored in `key`, or else from the content of
    the case, or from the message if there is no valid case. Findings with the same subject are
    numbered, so that one more copy of a defective case is a new finding.

    Rewording a subject, or the message of a finding without a case, invalidates the keys that users
    have saved. `tests/plugins/test_accepted_keys.py` pins those of the last release.
    """
    findings = list(findings)
    unkeyed_ids = {(finding.split, finding.case) for finding in findings if not finding.key}
    cases = {
        (entry.split, entry.id): entry
        for entry in entries
        if (entry.split, entry.id) in unkeyed_ids
    }
    occurrences: Counter[tuple[str | None, ...]] = Counter()
    keyed = []
    for finding in findings:
        subject = finding.key
        if not subject:
            case = cases.get((finding.split or "", finding.case or ""))
            subject = hash_entries([case]) if case else _normalize_message(finding)
        identity = (finding.check, finding.split, subject)
        occurrences[identity] += 1
        keyed.append(replace(finding, key=hash_content([*identity, occurrences[identity]])))
    return keyed


def hash_values(finding: SplitFinding) -> str | UnsetType:
    """Return the hash of the numbers that the key of a finding without a case omits."""
    words = finding.message.replace(finding.path or "\0", "").split()
    text = " ".join(word for word in words if not ("/" in word and re.search(r"[^\W\d]", word)))
    numbers = re.findall(r"\d+", text)
    return hash_content(numbers) if numbers and finding.case is None else UNSET


def _normalize_message(finding: SplitFinding) -> str:
    """Return the message without paths and numbers, which vary with the directory and the cases."""
    message = finding.message.replace(finding.path or "\0", "")
    message = message.replace(" --show-private", "")  # accepted keys predate this part of the hint
    return " ".join(re.sub(r"[\d,]", "", word) for word in message.split() if "/" not in word)
