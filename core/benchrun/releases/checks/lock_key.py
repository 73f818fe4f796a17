"""`release.lock_key`: locked private answers that cannot be compared without the lock's key."""

from collections.abc import Iterator
from dataclasses import replace

from benchrun.config.lock_file import KEY_VARIABLE, LOCK_KEY_CHECK, read_lock_key
from benchrun.datatypes.checks import Check
from benchrun.datatypes.findings import SplitFinding
from benchrun.hooks.markers import hookimpl
from benchrun.releases.release_data import ReleaseData


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        replace(
            LOCK_KEY_CHECK,
            function=find_unverified_private_splits,
            order=251,
            applies=lambda data: data.is_versioned and bool(data.opened.release.private),
        )
    ]


def find_unverified_private_splits(data: ReleaseData) -> Iterator[SplitFinding]:
    release = data.opened.release
    lock = data.lock
    if lock is None or release.version not in (lock.version, *lock.earlier) or read_lock_key():
        return
    for split in release.private:
        if split in data.absent:
            continue
        message = (
            f"the answers of the private split {split} were not compared with the lock; set "
            f'{KEY_VARIABLE}, or pass -k "not lock_key" where the secret is unavailable'
        )
        yield SplitFinding(
            check=LOCK_KEY_CHECK.name,
            severity="warning",
            message=message,
            path=str(release.file),
            line=release.lines.get(("private",)),
        )
