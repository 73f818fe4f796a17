"""`release.base`: a change since a git revision, without a higher version."""

from collections.abc import Iterator

from msgspec import UNSET

from benchrun.config.release_file import BASE_CHECK
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.findings import SplitFinding
from benchrun.hooks.markers import hookimpl
from benchrun.releases.base_check import BaseChecker
from benchrun.releases.base_release import open_base_release
from benchrun.releases.diff_sides import DiffSide, diff_with_base
from benchrun.releases.lock import build_lock
from benchrun.releases.release_data import ReleaseData
from benchrun.results.release_check import BaseComparison


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name=BASE_CHECK,
            summary="Nothing changed since the base revision, unless the version rose.",
            failure="the release differs from its base",
            function=find_changes_since_base,
            scope="release",
            severity="error",
            safe_for_private=True,
            order=260,
            applies=lambda data: data.base_revision,
        )
    ]


def find_changes_since_base(data: ReleaseData) -> Iterator[SplitFinding]:
    """Yield the findings, and record what changed in `data.base_comparison`."""
    revision = data.base_revision
    opened = data.opened
    if revision is None:
        return
    current_lock = build_lock(opened, data.entries)
    with open_base_release(revision, opened, current_lock) as base:
        diff = None
        if base:
            checker = BaseChecker(data, base, current_lock, allow_unfrozen=data.allow_unfrozen)
            yield from checker.iter_findings()
            if data.is_versioned and not data.broken:
                current = DiffSide(current_lock, opened.redacted_splits, opened)
                diff = diff_with_base(base, current, data.absent)
    if data.is_versioned:
        data.base_comparison = BaseComparison(
            ref=revision.label,
            commit=revision.commit,
            path=str(base.path) if base else None,
            diff=diff or UNSET,
        )
