"""Inputs that may not leave the user's machine, such as credentialed patient records.

A loader marks its source by yielding a finding with the check `gold.restricted`. Then `run` needs
`--allow-restricted`, and no report shows an input or a reply. `blind` writes the field
`$restricted` in each row, so the mark stays with the exported inputs.
"""

from collections.abc import Iterable

from benchrun.datatypes.findings import Finding

RESTRICTED = "$restricted"
RESTRICTED_CHECK = "gold.restricted"


def find_restriction(findings: Iterable[Finding]) -> Finding | None:
    """Return the finding that marks a source as restricted, or `None` if there is none."""
    for finding in findings:
        if finding.check == RESTRICTED_CHECK:
            return finding
    return None
