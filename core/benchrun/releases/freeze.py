"""The `freeze` command, which writes the lock of a release."""

from dataclasses import replace
from pathlib import Path

from msgspec import UNSET

from benchrun.benchmarks.plugin import PluginLike
from benchrun.config.lock_file import KEY_VARIABLE, Lock, read_lock, read_lock_key
from benchrun.config.release_file import ACCEPTED_FILE
from benchrun.datatypes.findings import DataError, UsageError, filter_failures
from benchrun.datatypes.values import listing
from benchrun.output.locking import lock_directory
from benchrun.output.writing import write_output
from benchrun.readers.sources import PathLike, open_source, sha256
from benchrun.releases.accepted import remove_accepted_lock_warning
from benchrun.releases.lock import build_lock, render_lock
from benchrun.releases.lock_check import compare_with_lock
from benchrun.releases.locked_scorer import compare_with_locked_scorer, probe_release
from benchrun.releases.open_release import OpenRelease
from benchrun.releases.version_changes import summarize_version_changes
from benchrun.results.redaction.scope import (
    protect_private_gold,
)
from benchrun.scoring.scorer_probes import list_probed_metrics


@protect_private_gold
def freeze(folder: PathLike = ".", *, plugin: PluginLike | None = None) -> Path:
    """Write a release's lock, after which `check` fails on any change without a new version.

    It does not run the checks, so call `check` first.

    Args:
        folder: The release directory, or its `release.yaml`.
        plugin: A benchmark to use instead of the declared one, such as a `.py` file.

    Returns:
        The path of the lock, `release.lock.json`.

    Raises:
        DataError: If a split cannot be read, or this version was frozen with other content.
        UsageError: If the release has a private split and `BENCHRUN_LOCK_KEY` is not set.

    Example:
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> benchrun.freeze("demo/example").as_posix()
        'demo/example/release.lock.json'
    """
    opened = OpenRelease(folder, plugin)
    with lock_directory(opened.lock_file.parent):  # `check --accept` rewrites the same files
        return _write_lock(opened)


def _write_lock(opened: OpenRelease) -> Path:
    key = read_lock_key()
    release = opened.release
    entries = list(opened.iter_entries())
    if release.private and not key:
        raise UsageError(f"set {KEY_VARIABLE} to a secret, to lock {listing(release.private)}")

    path = opened.lock_file
    lock = build_lock(opened, entries)
    if list_probed_metrics(opened.job):
        golds = {split: opened.load_gold(split) for split in release.splits}
        lock = replace(lock, probes=probe_release(opened, entries, golds) or UNSET)

    if path.exists():
        saved_lock = read_lock(path)
        findings = list(compare_with_lock(opened, entries, saved_lock))
        errors = filter_failures(findings)
        if not errors:
            # A skipped comparison could hide a change, so it also stops the freeze.
            errors = [finding for finding in findings if finding.severity == "skipped"]
        if errors:
            raise DataError(f"version {release.version} is frozen, and cannot be replaced", errors)
        if errors := list(compare_with_locked_scorer(opened, lock.probes or {}, saved_lock)):
            raise DataError("the scorer differs from the one that was frozen", errors)
        lock = _add_version_history(lock, saved_lock, private_splits=[*release.private])

    # With its inputs known, a private split's answers could be brute-forced from its file hash.
    public_splits = (name for name in release.splits if name not in release.private)
    files = {name: sha256(open_source(release.paths[name], "gold")) for name in public_splits}
    sealed_lock = replace(lock, files=files).seal_private_splits(release.private, key)
    write_output(str(path), [render_lock(sealed_lock)])
    remove_accepted_lock_warning(path.with_name(ACCEPTED_FILE))
    return path


def _add_version_history(lock: Lock, saved_lock: Lock, private_splits: list[str]) -> Lock:
    """Return `lock` with the changes since `saved_lock`, and the digests of other versions."""
    changes = summarize_version_changes(saved_lock, replace(lock, private=private_splits))
    earlier = saved_lock.earlier | {saved_lock.version: saved_lock.compute_digest()}
    earlier.pop(lock.version, None)
    return replace(lock, changes=changes or UNSET, earlier=earlier)
