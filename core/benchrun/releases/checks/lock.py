"""`release.lock`: content that differs from the lock of its version."""

from collections.abc import Iterator
from dataclasses import replace

from benchrun.config.lock_file import LOCK_CHECK
from benchrun.data_checks.runner import assign_split
from benchrun.datatypes.checks import Check
from benchrun.datatypes.findings import SplitFinding
from benchrun.hooks.markers import hookimpl
from benchrun.releases.lock_check import compare_with_lock
from benchrun.releases.release_data import ReleaseData


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        replace(
            LOCK_CHECK,
            function=find_lock_mismatches,
            order=250,
            applies=lambda data: data.is_versioned,
        )
    ]


def find_lock_mismatches(data: ReleaseData) -> Iterator[SplitFinding]:
    if data.broken:
        message = "the lock is not compared until every record can be used"
        yield SplitFinding(check=LOCK_CHECK.name, severity="skipped", message=message)
    elif data.lock_errors:
        yield from (assign_split(finding, None) for finding in data.lock_errors)
    else:
        yield from compare_with_lock(data.opened, data.entries, data.lock, data.absent)
