"""Lay out findings, as lines grouped by check or as a browser."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from benchrun.datatypes.findings import Finding, format_location, sort_findings
from benchrun.datatypes.values import counted, listing
from benchrun.datatypes.views import Block, Line
from benchrun.renderers.layouts.components.blocks import Browser, BrowserRow
from benchrun.renderers.layouts.components.evidence import (
    build_evidence_lines,
    build_evidence_passages,
)

_MAX_SKIP_REASONS = 10
_MAX_MATCHES = 20


def build_finding_blocks(
    findings: Iterable[Finding], *, max_per_check: int, max_notes: int = 0
) -> Iterator[Block]:
    """Yield `findings` grouped by check, so that thousands of similar ones stay readable.

    Each check shows at most `max_per_check` findings, or `max_notes` if its severity is `note`.
    """
    ordered = sort_findings(findings)
    reported = (finding for finding in ordered if finding.severity != "skipped")
    for (severity, check), check_findings in groupby(
        reported, lambda finding: (finding.severity, finding.check)
    ):
        group = list(check_findings)
        count_suffix = f" ({len(group):,})" if len(group) > 1 else ""
        limit = max_notes if max_notes and severity == "note" else max_per_check
        truncation_suffix = f", the first {limit}" if len(group) > limit else ""
        text = f"{severity}: {check}{count_suffix}{truncation_suffix}"
        yield Line(text, severity if severity in ("error", "warning") else "faint")
        for finding in group[:limit]:
            yield Line(str(finding), "item")
            yield from build_evidence_lines(finding)
    yield from _build_skipped_blocks(
        finding for finding in ordered if finding.severity == "skipped"
    )


def _build_skipped_blocks(skipped: Iterable[Finding]) -> Iterator[Block]:
    """Yield skipped checks grouped by reason, since one cause may skip many checks and cases."""
    by_reason: dict[str, list[Finding]] = {}
    for finding in skipped:
        by_reason.setdefault(finding.message, []).append(finding)
    for group in list(by_reason.values())[:_MAX_SKIP_REASONS]:
        checks = listing(dict.fromkeys(finding.check for finding in group), 3)
        count_suffix = f" ({len(group):,})" if len(group) > 1 else ""
        yield Line(f"skipped: {checks}{count_suffix}", "faint")
        yield Line(str(group[0]), "item")

    omitted_count = len(by_reason) - _MAX_SKIP_REASONS
    if omitted_count > 0:
        yield Line(f"skipped: checks for {counted(omitted_count, 'more reason')}", "faint")


def build_findings_browser(findings: Sequence[Finding]) -> Browser:
    """Return a searchable table with a row for each finding."""
    # Only the findings of a release check have a split and matches.
    data_filters: list[str] = []
    if any(getattr(finding, "split", None) for finding in findings):
        data_filters.append("split")
    filters = ["severity", "check", *data_filters]
    rows = [_build_finding_row(finding, filters) for finding in findings]

    # The first row that has evidence is expanded initially.
    expanded_indices = [index for index, row in enumerate(rows) if row.compared][:1]
    columns = ["check", "severity", "case", "location", "message"]
    return Browser(
        noun="findings",
        columns=columns,
        filters=filters,
        data_filters=[filters.index(name) for name in data_filters],
        rows=rows,
        opened=expanded_indices,
    )


def _build_finding_row(finding: Finding, filters: Sequence[str]) -> BrowserRow:
    location = format_location(finding)
    cells = [finding.check, finding.severity, finding.case or "", location, finding.message]
    split = getattr(finding, "split", None) or "(all)"
    tag_by_filter: dict[str, str] = {
        "severity": finding.severity,
        "check": finding.check,
        "split": split,
    }
    tags = [[tag_by_filter[name]] for name in filters]

    matches = getattr(finding, "matches", ())
    notes = [f"Matches {match}" for match in matches[:_MAX_MATCHES]]
    if len(matches) > len(notes):
        notes.append(f"and {len(matches) - len(notes):,} more, in the JSON report")

    evidence = build_evidence_passages(finding)
    return BrowserRow(cells, tags, notes=notes or None, compared=evidence)
