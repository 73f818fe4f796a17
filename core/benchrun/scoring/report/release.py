"""Finds the release that gold is a split of, and compares gold with that release's lock."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchrun.benchmarks.job import Job
from benchrun.config.release_file import LOCK_FILE, RELEASE_FILE, Release, read_release
from benchrun.datatypes.findings import Finding, UsageError
from benchrun.datatypes.records import Source, get_inner_path, get_location, get_shards
from benchrun.readers.sources import open_source
from benchrun.results.scored_release import LockState, ScoredRelease
from benchrun.validation.gold import Gold


def find_release(job: Job, gold: Gold) -> tuple[ScoredRelease | None, list[Finding]]:
    """Return the nearest enclosing release that has gold as a split, and any lock warning."""
    for release, display_path in _iter_enclosing_releases(gold.source):
        for split in release.splits:
            if not _is_split(gold.source, release, split):
                continue

            state, warning = _get_lock_state(job, gold, release, split)
            scored_release = ScoredRelease(
                path=display_path,
                version=release.version,
                split=split,
                lock=state,
                private=split in release.private,
            )
            if warning is None:
                return scored_release, []
            finding = Finding(
                check="release.lock", severity="warning", message=warning, path=gold.source.name
            )
            return scored_release, [finding]
    return None, []


def _iter_enclosing_releases(source: Source) -> Iterator[tuple[Release, str]]:
    """Yield each enclosing release, with its path relative to the user's path for gold."""
    first_shard = get_shards(source)[0]
    if get_location(first_shard).temporary_file:  # a copy of standard input, or of Python records
        return
    path = Path(os.path.abspath(first_shard.path))  # noqa: PTH100 - keeps symlinks
    name = first_shard.name
    for directory in (path, *path.parents):
        if os.path.isfile(directory / RELEASE_FILE):  # noqa: PTH113 - it never raises
            try:
                release = read_release(directory)
            except UsageError:  # it may be another tool's file; `check` reports invalid ones
                pass
            else:
                yield release, Path(os.path.normpath(f"{name}/{RELEASE_FILE}")).as_posix()
        name += "/.."


def _is_split(source: Source, release: Release, split: str) -> bool:
    """Return whether `source` consists of the same files as `split`."""

    def list_files(split_source: Source) -> list[tuple[Path, str]]:
        return [(shard.path.resolve(), get_inner_path(shard)) for shard in get_shards(split_source)]

    try:
        return list_files(open_source(release.paths[split], "gold")) == list_files(source)
    except UsageError:  # the file is absent, like a private split in a public checkout
        return False


def _get_lock_state(
    job: Job, gold: Gold, release: Release, split: str
) -> tuple[LockState, str | None]:
    """Return the lock state of gold, and a warning message if there is one."""
    if not release.file.with_name(LOCK_FILE).exists():
        return "absent", None
    from benchrun.scoring.report.lock_state import compare_with_lock  # slow to import

    return compare_with_lock(job, gold, release, split)
