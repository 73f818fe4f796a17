"""A defect that a data check reports, and its conversion to a redacted finding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import UNSET, UnsetType

from benchrun.data_checks.entries import Entry
from benchrun.data_checks.keys import hash_entries
from benchrun.datatypes.checks import CoreCheck
from benchrun.datatypes.findings import Evidence, SplitFinding

_REDACTED = "the details are hidden, since the data is private or restricted"


@dataclass(frozen=True, kw_only=True)
class Defect:
    """The result of a data check. Only `to_finding` decides what to redact."""

    check: str
    case: Entry
    message: str
    remedy: str
    others: Sequence[Entry] = ()
    evidence: tuple[Evidence, ...] | UnsetType = UNSET
    subject: str | None = None
    """The identity for `--accept`, by default the content hash of `case`. Hashed: never reword."""
    needs_review: bool = False
    """Downgrades the finding to a note, because it may be a false positive."""
    is_conflict: bool = False
    reveals_answers: bool = False
    """Listing the cases would reveal their answers, for example because they share a class."""
    reads_hidden_split: bool = False
    """The defect also depends on another split that is private or restricted."""

    def to_finding(self, check: CoreCheck) -> SplitFinding:
        """Return the finding, redacted if it depends on a private or restricted split."""
        must_redact = self.case.is_hidden or self.reads_hidden_split
        message = f"{check.failure} ({_REDACTED})" if must_redact else self.message
        severity = "note" if self.needs_review else check.severity
        finding = self.case.make_finding(self.check, message, severity, self.remedy)
        if must_redact and self.reveals_answers:
            without_location = replace(finding, case=None, line=None, position=UNSET)
            return replace(without_location, message=message, remedy=UNSET, key=self.check)
        return replace(
            finding,
            matches=tuple(other.to_match() for other in self.others),
            conflict=self.is_conflict,
            evidence=UNSET if must_redact else self.evidence,
            key=self.subject or hash_entries([self.case]),
        )
