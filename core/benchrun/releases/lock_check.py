"""Reports how a release differs from its saved lock, for `check` and `freeze`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from benchrun.config.lock_file import KEY_VARIABLE, Lock, read_lock_key
from benchrun.config.release_file import Release
from benchrun.data_checks.entries import Entry
from benchrun.datatypes.findings import Severity, SplitFinding
from benchrun.datatypes.values import counted, listing
from benchrun.releases.lock import build_lock, find_unprotected_splits, format_same_rules_entry
from benchrun.releases.lock_diff import diff_locks
from benchrun.releases.open_release import OpenRelease
from benchrun.results import migrations
from benchrun.results.diff import Change, Diff

_LOCK_HINT = "undo it, or raise `version` and run `benchrun freeze`"


def compare_with_lock(
    opened: OpenRelease,
    entries: Sequence[Entry],
    saved_lock: Lock | None,
    absent: Sequence[str] = (),
) -> Iterator[SplitFinding]:
    """Yield a `release.lock` finding for each difference between the release and `saved_lock`.

    `absent` lists the private splits whose files are not in this checkout. The message of a finding
    without a case is hashed into its key, so rewording one changes saved results.
    """
    release = opened.release
    key = read_lock_key()

    def make_finding(message: str, severity: Severity = "error") -> SplitFinding:
        finding = SplitFinding(check="release.lock", severity=severity, message=message)
        return replace(finding, path=str(release.file), line=release.lines.get(("version",)))

    if saved_lock is None or release.version not in (saved_lock.version, *saved_lock.earlier):
        message = f"version {release.version} has no lock yet; run `benchrun freeze`"
        # The key limits an acceptance of this warning to one version.
        yield replace(make_finding(message, "warning"), key=release.version)
        return

    current_lock = build_lock(opened, entries)
    if absent:
        yield make_finding(f"the cases of {listing(absent)} were not compared", "skipped")
    if saved_lock.version != current_lock.version:
        # The release has returned to an earlier version, of which only a digest is saved.
        if absent or (release.private and not key):
            needs = f"the private splits and {KEY_VARIABLE}"
            yield make_finding(f"an earlier version cannot be compared without {needs}", "skipped")
            return
        sealed_lock = current_lock.seal_private_splits(release.private, key)
        if not migrations.matches_saved_digest(sealed_lock, saved_lock.earlier[release.version]):
            message = (
                f"version {current_lock.version} was frozen before, with other content; "
                "use a new one"
            )
            yield make_finding(message)
        return

    since = f"since version {saved_lock.version} was frozen; {_LOCK_HINT}"
    if unprotected := find_unprotected_splits(release, saved_lock):
        yield make_finding(f"{listing(unprotected)} was taken out of `private` {since}")
    lock_diff = diff_locks(saved_lock.omit_splits(absent), current_lock, key)
    for rule in lock_diff.rules:
        message = f"the benchmark's `{rule}` changed {since}"
        if entry := format_same_rules_entry(opened.job.plugin, saved_lock, rule):
            message += f". If no score can change, add {entry} to `same_rules` in benchmark.yaml"
        yield make_finding(message)
    yield from report_case_changes(release, entries, lock_diff, saved_lock, since)

    if key and saved_lock.key_id not in (None, key.id):
        yield make_finding(f"{KEY_VARIABLE} is not the key that this lock was made with")
    elif lock_diff.uncompared:
        message = (
            f"the answers of {counted(lock_diff.uncompared, 'private case')} were not compared"
        )
        yield make_finding(message + ("" if key else f"; set {KEY_VARIABLE}"), "skipped")
    unkeyed_splits = saved_lock.splits.keys() - saved_lock.private
    if exposed := [name for name in release.private if name in unkeyed_splits]:
        message = f"{listing(exposed)} was locked without a key; run `benchrun freeze` again"
        yield make_finding(message, "warning")


def report_case_changes(
    release: Release, entries: Sequence[Entry], lock_diff: Diff, old_lock: Lock, since: str
) -> Iterator[SplitFinding]:
    """Yield a `release.lock` finding for each changed case. `since` ends each message."""
    entries_by_id = {(entry.split, entry.id): entry for entry in entries}
    for change in lock_diff.changes:
        if change.kind == "removed":
            yield SplitFinding(
                check="release.lock",
                message=f"it was removed from {change.split} {since}",
                path=str(release.paths.get(change.split, [release.file])[0]),
                split=change.split,
                case=change.case,
            )
        else:
            message = f"{_describe_change(change, old_lock)} {since}"
            yield entries_by_id[change.split, change.case].make_finding("release.lock", message)


def _describe_change(change: Change, saved_lock: Lock) -> str:
    id_description = "the row number, which is the id," if saved_lock.by_row else "the id"
    return {
        "added": "the case was added",
        "moved": f"the case moved from {change.old_split} to {change.split}",
        "renamed": f"{id_description} changed from {change.old_case}",
        "input": "the visible input changed",
        "answer": "the answer changed",
        "other": "a hidden field changed",
    }[change.kind]
