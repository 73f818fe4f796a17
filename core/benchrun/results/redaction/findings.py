"""Redact the findings whose messages could reveal a private answer."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from benchrun.config.lock_file import LOCK_CHECK
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.values import counted
from benchrun.validation.checks import VALIDATION_CHECKS

REDACTED = "the details are hidden, since the answers are private"
REDACTED_HINT = f"{REDACTED} (see --show-private)"
_SAFE_CHECKS = {
    *(check.name for check in (*VALIDATION_CHECKS, LOCK_CHECK) if check.safe_for_private),
    *("audit.blind", "audit.resolution"),
}
"""The checks whose messages never quote an answer."""
_SAFE_FAMILIES = ("compare.", "gate.", "run.")
"""These checks are about settings, totals and requests, and never read an answer."""


def redact_finding[FindingType: Finding](finding: FindingType) -> FindingType:
    """Redact the message of `finding`. Its location stays, for a maintainer who has the file."""
    if _is_safe(finding):
        return finding
    return replace(finding, message=f"{REDACTED}; `benchrun validate --show-private` shows them")


def summarize_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Keep the findings of safe checks, and replace the rest with a count for each check.

    That also removes the case ids: knowing which predictions are invalid can reveal an answer.
    """
    kept = []
    counts: Counter[Finding] = Counter()
    for finding in findings:
        if _is_safe(finding):
            kept.append(finding)
        else:
            counts[Finding(check=finding.check, severity=finding.severity, message="")] += 1
    for summary, count in counts.items():
        message = f"{counted(count, 'finding')}; {REDACTED_HINT}"
        kept.append(replace(summary, message=message))
    return kept


def _is_safe(finding: Finding) -> bool:
    if finding.check in _SAFE_CHECKS or finding.check.startswith(_SAFE_FAMILIES):
        return True
    return finding.message.endswith(REDACTED_HINT)  # a nested command has summarized it
