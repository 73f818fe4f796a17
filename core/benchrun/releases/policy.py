"""Applies a maintainer's policy to findings: severities, waivers and accepted findings."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import product

from msgspec import UNSET

from benchrun.config.lock_file import LOCK_KEY_CHECK
from benchrun.config.release_file import ACCEPTED_FILE, BASE_CHECK, Release, Waiver
from benchrun.data_checks.keys import hash_values
from benchrun.datatypes.findings import (
    DataError,
    SplitFinding,
    UsageError,
    filter_failures,
    sort_findings,
)
from benchrun.datatypes.values import format_unknown_name, listing
from benchrun.releases.accepted import AcceptedFinding, read_accepted, write_accepted
from benchrun.releases.locked_scorer import SCORER_CHECK


class Policy:
    """Partitions the findings of one run into remaining and waived findings.

    `incomplete` lists the checks that did not run in full, and `cross_split` those that compare
    splits. `absent` lists the private splits whose files are missing. `broken` lists the splits
    with invalid records, which fail regardless of any waiver.
    """

    def __init__(
        self,
        release: Release,
        *,
        incomplete: Collection[str],
        cross_split: Collection[str],
        absent: Sequence[str],
        broken: Sequence[str],
    ) -> None:
        self._release = release
        self._absent = absent
        self._broken = broken
        self._incomplete = incomplete
        self._cross_split = cross_split
        self._file = release.file.with_name(ACCEPTED_FILE)
        self._accepted = {record.key: record for record in read_accepted(self._file)}
        self._recorded_cases = {
            (record.check, record.split, record.case) for record in self._accepted.values()
        }
        self._waivers = {
            (waiver.check, waiver.split, waiver.case): waiver for waiver in release.waivers
        }

    def accept(self, findings: Iterable[SplitFinding], reason: str) -> None:
        """Record `findings` as accepted, and remove the records of those that no longer occur."""
        if self._broken:  # most checks have not seen every case, and the release fails regardless
            hint = f"fix the invalid records of {listing(self._broken)}"
            broken_findings = [finding for finding in findings if finding.split in self._broken]
            raise DataError(f"nothing was accepted; first {hint}", filter_failures(broken_findings))
        accepted = {
            key: record for key, record in self._accepted.items() if not self._was_checked(record)
        }
        for finding in filter(_can_be_accepted, findings):
            # A note never fails, and one such as `data.unseen_label` would hint at an answer.
            if finding.severity == "note" and finding.split in self._release.private:
                continue
            key = str(finding.key)
            exemptions = self._find_exemptions(finding)
            accepted[key] = AcceptedFinding(
                check=finding.check,
                split=finding.split,
                case=finding.case,
                key=key,
                reason=exemptions[0].reason if exemptions else reason,
                values=hash_values(finding),
            )
        write_accepted(self._file, accepted.values())
        self._accepted = accepted

    def apply(
        self, findings: Sequence[SplitFinding]
    ) -> tuple[list[SplitFinding], list[SplitFinding]]:
        """Return the remaining findings, and the waived findings with their reasons."""
        remaining = []
        waived = []
        for finding in findings:
            if exemptions := self._find_exemptions(finding):
                waived.append(replace(finding, reason=exemptions[0].reason))
            else:
                remaining.append(finding)
        remaining += [*self._report_unused_waivers(findings), *self._report_stale_records(findings)]
        if self._broken and not filter_failures(remaining):
            message = (
                f"{listing(self._broken)} cannot be scored or compared with the lock, which no "
                "waiver or severity changes; fix or remove its invalid records"
            )
            remaining.append(
                self._make_waiver_finding(message, self._release.lines.get(("waivers",)))
            )
        return sort_findings(remaining), sort_findings(waived)

    def _find_exemptions(self, finding: SplitFinding) -> list[AcceptedFinding | Waiver]:
        """Return the accepted record or the waivers that cover `finding`."""
        accepted = self._accepted.get(str(finding.key))
        if accepted and accepted.values in (UNSET, hash_values(finding)):
            return [accepted] if _can_be_accepted(finding) else []
        # Once a waived finding is recorded, the waiver does not cover a new one with the same id.
        is_different_finding = (finding.check, finding.split, finding.case) in self._recorded_cases
        return [
            waiver
            for waiver in self._find_waivers(finding)
            if not (is_different_finding and waiver.case)
        ]

    def _find_waivers(self, finding: SplitFinding) -> list[Waiver]:
        keys = product([finding.check], [finding.split, None], [finding.case, None])
        matching = [self._waivers[key] for key in keys if key in self._waivers]
        return [] if finding.severity == "skipped" else matching

    def _report_unused_waivers(self, findings: Sequence[SplitFinding]) -> Iterator[SplitFinding]:
        used = {waiver for finding in findings for waiver in self._find_waivers(finding)}
        for waiver in self._waivers.values():
            is_off = self._release.checks.get(waiver.check) == "off"
            if waiver not in used and not is_off and not self._depends_on(self._absent, waiver):
                message = f"this waiver of {waiver.check} matches no finding; fix or remove it"
                yield replace(self._make_waiver_finding(message, waiver.line), severity="warning")

    def _report_stale_records(self, findings: Sequence[SplitFinding]) -> Iterator[SplitFinding]:
        current_keys = {finding.key for finding in findings}
        for record in self._accepted.values():
            if record.key not in current_keys and self._was_checked(record):
                yield SplitFinding(
                    check="release.accepted",
                    severity="note",
                    message=(
                        f"an accepted {record.check} no longer occurs; `check --accept` drops it"
                    ),
                    path=str(self._file),
                    split=record.split,
                    case=record.case,
                    key=record.key,
                )

    def _was_checked(self, record: AcceptedFinding) -> bool:
        """Return whether this run would have reported the finding if it still occurred."""
        is_off = self._release.checks.get(record.check) == "off"
        if is_off or record.check in self._incomplete:
            return False
        return not self._depends_on([*self._absent, *self._broken], record)

    def _make_waiver_finding(self, message: str, line: int | None) -> SplitFinding:
        path = str(self._release.file)
        return SplitFinding(check="release.waivers", message=message, path=path, line=line)

    def _depends_on(self, splits: Sequence[str], waiver: AcceptedFinding | Waiver) -> bool:
        """Return whether the finding that `waiver` is for may depend on any of `splits`."""
        is_cross_split = waiver.check in self._cross_split
        return bool(splits) and (is_cross_split or waiver.split in (None, *splits))


def _can_be_accepted(finding: SplitFinding) -> bool:
    """Return `False` for a skipped check, and for a change that needs a new version."""
    if finding.check == LOCK_KEY_CHECK.name:  # a fact about the environment, not about the data
        return False
    is_change = finding.check in ("release.lock", SCORER_CHECK, BASE_CHECK)
    return finding.severity != "skipped" and not (is_change and finding.severity == "error")


def apply_severities(findings: Iterable[SplitFinding], release: Release) -> Iterator[SplitFinding]:
    """Yield the findings with the severities set under `checks`, omitting disabled checks."""
    for finding in findings:
        severity = release.checks.get(finding.check, finding.severity)
        if severity == "off":
            continue
        if severity == finding.severity or finding.severity == "skipped":
            yield finding
        else:
            yield replace(finding, severity=severity)


def raise_for_unknown_checks(release: Release, known_names: Sequence[str]) -> None:
    """Raise `UsageError` for an unknown name under `checks`, which would silently do nothing."""
    for name in release.checks:
        if name not in known_names and not _can_be_reader_check(name, known_names):
            line = release.lines["checks", name]
            raise UsageError(
                f"{release.file}:{line}: {format_unknown_name('check', name, known_names)}"
            )


def _can_be_reader_check(name: str, known_names: Sequence[str]) -> bool:
    """Return whether `name` could be a `gold.*` check of a reader or a plugin's loader.

    Those checks are not registered. A name that closely matches a known check counts as a typo.
    """
    if not name.startswith("gold."):
        return False
    suffixes = [
        known_name.removeprefix("gold.")
        for known_name in known_names
        if known_name.startswith("gold.")
    ]
    return not get_close_matches(name.removeprefix("gold."), suffixes, cutoff=0.8)
