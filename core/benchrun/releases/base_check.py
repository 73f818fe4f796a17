"""Reports how a release differs from its base revision without a higher version."""

from collections.abc import Iterator
from dataclasses import replace

from benchrun.config.lock_file import KEY_VARIABLE, Lock, read_lock_key
from benchrun.config.release_file import BASE_CHECK, LOCK_FILE, RELEASE_FILE
from benchrun.datatypes.checks import Check
from benchrun.datatypes.findings import Severity, SplitFinding
from benchrun.datatypes.values import counted, listing
from benchrun.releases.base_release import BaseRelease
from benchrun.releases.lock_check import report_case_changes
from benchrun.releases.lock_diff import diff_locks
from benchrun.releases.locked_scorer import compare_with_locked_scorer
from benchrun.releases.release_data import ReleaseData
from benchrun.releases.versions import is_higher_version, is_same_version
from benchrun.releases.weakening import find_weakened_declaration_keys, find_weakened_settings


class BaseChecker:
    """Compares a loaded release with its base. `current_lock` has its current content."""

    def __init__(
        self, data: ReleaseData, base: BaseRelease, current_lock: Lock, *, allow_unfrozen: bool
    ) -> None:
        self._data = data
        self._base = base
        self._current_lock = current_lock
        self._release = data.opened.release
        self._key = read_lock_key()
        self._allow_unfrozen = allow_unfrozen
        self._label = base.revision.label
        self._since = (
            f"since {self._label}, under the same version {self._release.version}; undo it, or "
            "raise `version` and run `benchrun freeze`"
        )

    def iter_findings(self) -> Iterator[SplitFinding]:
        base = self._base
        version = self._release.version
        if not self._data.is_versioned:
            if base.version and not (base.revision.root / base.path).is_file():
                yield self._make_finding(
                    f"this data is version {base.version} of {base.path} at {self._label}, but "
                    f"it now has no {RELEASE_FILE}; restore that file"
                )
            return
        if is_higher_version(base.version, version):
            yield self._make_finding(
                f"version {version} is lower than version {base.version} of {base.path} at "
                f"{self._label}; use a higher one"
            )
            return
        saved_lock = base.saved_lock
        if saved_lock and is_same_version(saved_lock.version, version):
            yield from self._compare_settings()
            yield from self._compare_lock_files(saved_lock)
            yield from self._compare_content(saved_lock)
        elif is_same_version(base.version, version) and not self._allow_unfrozen:
            yield from self._compare_settings()
            yield from self._compare_content(base.lock)
        yield from self._compare_scorer()

    def _make_finding(self, message: str, severity: Severity = "error") -> SplitFinding:
        path = str(self._release.file)
        line = self._release.lines.get(("version",))
        return SplitFinding(
            check=BASE_CHECK, severity=severity, message=message, path=path, line=line
        )

    def _compare_settings(self) -> Iterator[SplitFinding]:
        plugin = self._data.opened.job.plugin
        base = self._base
        if base.release:
            checks = plugin.manager.collect("benchrun_checks", Check)
            severities = {check.name: check.severity for check in checks}
            for edit, line in find_weakened_settings(base.release, self._release, severities):
                yield replace(self._make_finding(f"{edit} {self._since}"), line=line)
        if base.declaration:
            for edit in find_weakened_declaration_keys(base.declaration, plugin.raw_declaration):
                yield self._make_finding(f"{edit} {self._since}")
        # An entry of `same_rules` hides an edited rule from the lock, as a waiver would.
        for entry in plugin.benchmark.same_rules:
            if base.revision.is_new_yaml_text(entry.now, plugin.benchmark.file):
                yield self._make_finding(f"`same_rules` gained `{entry.rule}` {self._since}")

    def _compare_lock_files(self, old: Lock) -> Iterator[SplitFinding]:
        """Report a lock that says less, or something else. `freeze` may add keys to an old one."""
        new = self._data.lock
        if new is None:
            yield self._make_finding(f"{LOCK_FILE} was deleted or damaged {self._since}")
            return
        lock_diff = diff_locks(old, new, self._key)
        has_changed = {
            "version": old.version != new.version,
            "rules": bool(lock_diff.rules),
            "splits": bool(lock_diff.changes),
            "private": not set(old.private) <= set(new.private),
            "key_id": old.key_id not in (None, new.key_id),
            "earlier": not old.earlier.items() <= new.earlier.items(),
            "probes": bool(old.probes and not new.probes),
        }
        keys = [key for key, is_changed in has_changed.items() if is_changed]
        if keys:
            yield self._make_finding(f"{LOCK_FILE} changed in {listing(keys)} {self._since}")

    def _compare_content(self, old: Lock | None) -> Iterator[SplitFinding]:
        data = self._data
        if data.broken:
            message = "the cases are not compared until every record can be used"
            yield self._make_finding(message, "skipped")
            return
        if old is None:
            message = (
                f"{self._base.path} has no lock at {self._label}, and its data there cannot be "
                "read, so it cannot be compared; raise `version`"
            )
            yield self._make_finding(message)
            return

        # Only a split that was already private may be absent. Any other was removed.
        was_private = set(old.private)
        if self._base.release:
            was_private.update(self._base.release.private)
        skipped = was_private.intersection(data.absent)
        if not self._base.is_frozen:
            skipped |= was_private - old.splits.keys()  # git does not have their files
        if skipped:
            message = f"the cases of {listing(sorted(skipped))} were not compared"
            yield self._make_finding(message, "skipped")

        new = self._current_lock
        lock_diff = diff_locks(old.omit_splits(skipped), new.omit_splits(skipped), self._key)
        for rule in lock_diff.rules:
            yield self._make_finding(f"the benchmark's `{rule}` changed {self._since}")
        for finding in report_case_changes(
            self._release, data.entries, lock_diff, old, self._since
        ):
            yield replace(finding, check=BASE_CHECK)
        if self._key and old.key_id not in (None, self._key.id):
            yield self._make_finding(f"{KEY_VARIABLE} is not the key of the lock at {self._label}")
        elif lock_diff.uncompared:
            cases = counted(lock_diff.uncompared, "private case")
            message = f"the answers of {cases} were not compared; set {KEY_VARIABLE}"
            yield self._make_finding(message, "skipped")

    def _compare_scorer(self) -> Iterator[SplitFinding]:
        """Report an edited scorer, which a higher version of the data does not excuse."""
        data = self._data
        old = self._base.saved_lock
        if not (old and old.probes) or data.broken:
            return
        job = data.opened.job
        scorer_version = job.benchmark.scorer_version
        is_probed = job.plugin.raw_declaration.get("probe_scorer", True)
        if not is_probed and old.rules.get("scorer_version") == scorer_version:
            yield self._make_finding(
                f"`probe_scorer` was turned off since {self._label}, which would hide an edited "
                f"scorer, but `scorer_version` is still {scorer_version}; undo it, or raise "
                "`scorer_version` and `version`, and run `benchrun freeze`"
            )
        else:
            for finding in compare_with_locked_scorer(data.opened, data.probe_scores, old):
                yield replace(finding, check=BASE_CHECK)
