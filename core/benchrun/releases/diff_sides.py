"""Compares two sides of a diff, and attaches the old and new values to each change."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from msgspec import UNSET, UnsetType

from benchrun.benchmarks.job import Job
from benchrun.config.lock_file import Lock, read_lock_key
from benchrun.datatypes.benchmark import LOCATIONS, ROW
from benchrun.datatypes.changes import ChangeKind
from benchrun.datatypes.fields import omit_fields
from benchrun.datatypes.findings import BenchrunError
from benchrun.datatypes.records import Case
from benchrun.datatypes.restricted import find_restriction
from benchrun.datatypes.values import Data, hash_content, lookup, replace_non_finite
from benchrun.releases.base_release import BaseRelease
from benchrun.releases.lock_diff import diff_locks
from benchrun.releases.open_release import OpenRelease
from benchrun.results.diff import Change, Diff
from benchrun.results.redaction.scope import (
    resolve_privacy,
)

_KINDS_WITH_VALUES = ("answer", "input", "other", "added", "removed")


class DiffSide(NamedTuple):
    """The old or the new release of a diff. `opened` is `None` for a lock file."""

    lock: Lock
    private: set[str]
    opened: OpenRelease | None = None


def diff_sides(before: DiffSide, after: DiffSide) -> Diff:
    result = diff_locks(before.lock, after.lock, read_lock_key())
    return replace(result, changes=list(_attach_values(result.changes, before, after)))


def diff_with_base(base: BaseRelease, current: DiffSide, absent: Collection[str]) -> Diff | None:
    """Return the changes since `base`, or `None` if it is unreadable. `absent` are not compared."""
    if base.lock is None:
        return None

    private = set(base.lock.private)
    if base.release:
        private.update(base.release.private)
    skipped = {*absent, *(private - base.lock.splits.keys())}
    is_redacted = resolve_privacy(None, is_listed=bool(private))
    before = DiffSide(base.lock.omit_splits(skipped), private if is_redacted else set())
    after = current._replace(lock=current.lock.omit_splits(skipped))
    result = diff_sides(before, after)
    # The base's data is read only for its values, so the result is still valid without them.
    if result.changes and base.opened:
        with suppress(BenchrunError):
            return diff_sides(
                DiffSide(before.lock, before.private | base.opened.redacted_splits, base.opened),
                after,
            )
    return result


def _attach_values(
    changes: Sequence[Change], before: DiffSide, after: DiffSide
) -> Iterator[Change]:
    """Yield `changes` with old and new values, except in a split that is private on either side."""
    private = before.private | after.private
    public_changes = [
        change
        for change in changes
        if change.kind in _KINDS_WITH_VALUES
        and private.isdisjoint({change.split, change.old_split})
    ]
    old_locations = {}
    new_locations = {}
    for change in public_changes:
        if change.kind != "added":
            old_locations[change] = _get_old_location(change)
        if change.kind != "removed":
            new_locations[change] = change.split, change.case
    old_values = _load_values(before, old_locations)
    new_values = _load_values(after, new_locations)
    for change in changes:
        old = old_values.get(change, UNSET)
        new = new_values.get(change, UNSET)
        if old is not UNSET and new is not UNSET:
            old, new = _select_differing_fields(old, new), _select_differing_fields(new, old)
        elif change.kind == "other":  # identifying the changed field needs both sides
            old = new = UNSET
        yield replace(change, old=old, new=new)


def _get_old_location(change: Change) -> tuple[str, str]:
    return change.old_split or change.split, change.old_case or change.case


def _load_values(
    side: DiffSide, locations: dict[Change, tuple[str, str]]
) -> dict[Change, Data | UnsetType]:
    """Return the fields that each change concerns. `locations` gives its split and case id."""
    if side.opened is None:
        return {}
    cases: dict[tuple[str, str], Case] = {}
    for split in {split for split, _ in locations.values()} & set(side.opened.release.splits):
        gold = side.opened.load_gold(split)
        if not find_restriction(gold.findings):
            case_ids = {case for name, case in locations.values() if name == split}
            rows = {gold.row_by_id[case] for case in case_ids if case in gold.row_by_id}
            cases |= {(split, case.id): case for case in gold.read_cases(rows)}
    return {
        change: replace_non_finite(_select_fields(side.opened.job, cases[location], change.kind))
        for change, location in locations.items()
        if location in cases
    }


def _select_fields(job: Job, case: Case, kind: ChangeKind) -> Data:
    benchmark = job.benchmark
    id_fields = [*benchmark.id_fields, ROW, LOCATIONS]
    answers = {
        answer.gold: lookup(case.data, answer.gold) for answer in benchmark.answers if answer.gold
    }
    if kind == "answer":
        return answers
    data = case.data if kind == "other" else job.plugin.blind_case(case, job.context)
    fields: Data = omit_fields(data, id_fields)
    return fields | answers if kind in ("added", "removed") else fields


def _select_differing_fields(fields: Data, others: Data) -> Data:
    """Return the fields that differ from `others`, or all fields if only their order differs."""
    hashes = {name: hash_content(value) for name, value in others.items()}
    differing = {
        name: value for name, value in fields.items() if hash_content(value) != hashes.get(name)
    }
    return fields if hash_content(fields) == hash_content(others) else differing
