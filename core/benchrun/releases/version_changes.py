"""Summarizes what changed since the previous version, for the lock and the card."""

from collections import defaultdict

from benchrun.config.lock_file import Lock
from benchrun.datatypes.changes import ChangeGroup, VersionChanges
from benchrun.releases.lock_diff import diff_locks

_MAX_LISTED_CASES = 10


def summarize_version_changes(saved_lock: Lock, current_lock: Lock) -> VersionChanges | None:
    """Return the changes since the last version that was frozen before that of `current_lock`.

    They omit the splits that `private` lists in either lock.
    """
    if saved_lock.version == current_lock.version:
        return saved_lock.changes or None
    private = {*saved_lock.private, *current_lock.private}
    lock_diff = diff_locks(saved_lock.omit_splits(private), current_lock.omit_splits(private), None)
    case_ids = defaultdict(list)
    for change in lock_diff.changes:
        if not (change.kind == "renamed" and current_lock.by_row):  # a row only shifted
            case_ids[change.kind, change.split].append(change.case)
    groups = [
        ChangeGroup(kind=kind, split=split, count=len(ids), cases=ids[:_MAX_LISTED_CASES])
        for (kind, split), ids in case_ids.items()
    ]
    return VersionChanges(since=saved_lock.version, rules=lock_diff.rules, groups=groups)
