"""Computes the differences between two locks."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from benchrun.config.lock_file import Hashes, Lock, LockKey, list_changed_rules
from benchrun.datatypes.changes import ChangeKind
from benchrun.results.diff import Change, Diff


class _LockedCase(NamedTuple):
    """One case, as a lock holds it."""

    split: str
    id: str
    hashes: Hashes
    seal: tuple[str | None, str] | None
    """For a case of a private split, the key id and the salt that protect its hashes."""


_CaseSet = dict[_LockedCase, None]
"""An ordered set of cases."""


_Pair = tuple[_LockedCase, _LockedCase]
_MatchKey = Callable[[_LockedCase], Hashable]
# Keys that match a new case to an old one, from the most to the least reliable.
_MATCH_KEYS_BY_ID: tuple[_MatchKey, ...] = (
    lambda case: (case.split, case.id, case.hashes.input),
    lambda case: (case.id, case.hashes.input),
    lambda case: (case.split, case.id),
    lambda case: case.hashes.input,
    lambda case: case.id,
)
# With row numbers as ids, content takes precedence: one inserted row renumbers all later rows.
_MATCH_KEYS_BY_ROW: tuple[_MatchKey, ...] = (
    lambda case: (case.split, case.id, case.hashes.content),
    lambda case: (case.split, case.hashes.content),
    lambda case: (case.split, case.hashes.input),
    lambda case: case.hashes.input,
)


def diff_locks(old: Lock, new: Lock, key: LockKey | None) -> Diff:
    """Return the rules and cases that changed. `key` is needed only for private answers."""
    rules = list_changed_rules(old.rules, new.rules)
    # Without `primary` the first metric is the headline, and no hash holds their order.
    if old.primary and new.primary and old.primary != new.primary and "primary" not in rules:
        rules.append("primary")
    # Matching is slow, and usually no split has changed.
    unchanged_splits = {name for name in old.splits if old.splits[name] == new.splits.get(name)}
    before = dict.fromkeys(_iter_locked_cases(old, exclude=unchanged_splits))
    after = dict.fromkeys(_iter_locked_cases(new, exclude=unchanged_splits))

    changes = []
    uncompared = 0
    for old_case, new_case in _match_cases(before, after, new.by_row):
        comparable = _get_comparable_hashes(old_case, new_case, key)
        if comparable is None:
            uncompared += 1
        kinds = _classify_changes(old_case, new_case, comparable)
        changes += [
            Change(kind, new_case.split, new_case.id, old_case.split, old_case.id) for kind in kinds
        ]
    changes += [Change("added", case.split, case.id) for case in after]
    changes += [Change("removed", case.split, case.id) for case in before]
    return Diff(
        format="benchrun.diff/1",
        benchmark=new.benchmark,
        old_version=old.version,
        new_version=new.version,
        rules=sorted(rules),
        changes=changes,
        uncompared=uncompared,
    )


def _classify_changes(
    old_case: _LockedCase, new_case: _LockedCase, comparable: tuple[Hashes, ...] | None
) -> list[ChangeKind]:
    """Return how a matched case changed. Without `comparable` hashes, ignore its hidden fields."""
    kinds: list[ChangeKind] = []
    if old_case.split != new_case.split:
        kinds.append("moved")
    elif old_case.id != new_case.id:
        kinds.append("renamed")
    if old_case.hashes.input != new_case.hashes.input:
        kinds.append("input")
    if comparable is None:
        return kinds

    old_hashes, new_hashes = comparable
    if old_hashes.answer != new_hashes.answer:
        kinds.append("answer")
    elif old_hashes.content != new_hashes.content and "input" not in kinds:
        kinds.append("other")
    return kinds


def _iter_locked_cases(lock: Lock, *, exclude: set[str]) -> Iterator[_LockedCase]:
    for split in lock.splits:
        if split in exclude:
            continue
        for case_id, hashes in lock.splits[split].items():
            seal = (lock.key_id, lock.get_salt(case_id, hashes)) if split in lock.private else None
            yield _LockedCase(split, case_id, hashes, seal)


def _match_cases(before: _CaseSet, after: _CaseSet, by_row: bool) -> list[_Pair]:
    """Return the matching pairs, leaving removed cases in `before` and added ones in `after`."""
    old_order = list(before)
    new_order = list(after)
    pairs: list[_Pair] = []
    match_keys = _MATCH_KEYS_BY_ROW if by_row else _MATCH_KEYS_BY_ID
    for match_key in match_keys:
        pairs += _pop_pairs(before, after, match_key, match_key)
    if by_row and before and after:
        # A row whose input was edited is matched by its answer and by the preceding row.
        old_anchors = _compute_anchors(old_order, dict(pairs))
        new_anchors = _compute_anchors(new_order, {new_case: new_case for _, new_case in pairs})
        pairs += _pop_pairs(before, after, old_anchors.__getitem__, new_anchors.__getitem__)
    return pairs


def _pop_pairs(
    before: _CaseSet, after: _CaseSet, old_key: _MatchKey, new_key: _MatchKey
) -> Iterator[_Pair]:
    """Remove and yield the pairs of cases whose keys are equal."""
    unmatched: dict[Hashable, deque[_LockedCase]] = defaultdict(deque)
    for case in before:
        unmatched[old_key(case)].append(case)
    for case in list(after):
        if partners := unmatched.get(new_key(case)):
            partner = partners.popleft()
            del before[partner], after[case]
            yield partner, case


def _compute_anchors(
    cases: list[_LockedCase], paired: dict[_LockedCase, _LockedCase]
) -> dict[_LockedCase, Hashable]:
    """Map each unmatched case to its split, the new id of the previous match, and its answer."""
    anchors: dict[_LockedCase, Hashable] = {}
    previous_ids: dict[str, str] = {}
    for case in cases:
        if case not in paired:
            anchors[case] = case.split, previous_ids.get(case.split), case.hashes.answer
        elif paired[case].split == case.split:
            previous_ids[case.split] = paired[case].id
    return anchors


def _get_comparable_hashes(
    old_case: _LockedCase, new_case: _LockedCase, key: LockKey | None
) -> tuple[Hashes, ...] | None:
    """Return the hashes of both cases in a comparable form, or `None` if there is none.

    A private split's hashes are keyed and salted. If only one side is private, the other is keyed
    in the same way, which needs the key.
    """
    if old_case.seal == new_case.seal:
        return old_case.hashes, new_case.hashes
    key_id, salt = old_case.seal or new_case.seal or (None, "")
    if (old_case.seal and new_case.seal) or not key or key.id != key_id:
        return None
    if old_case.seal:
        return old_case.hashes, key.seal_hashes(new_case.hashes, salt)
    return key.seal_hashes(old_case.hashes, salt), new_case.hashes
