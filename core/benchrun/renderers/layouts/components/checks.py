"""The sections that the layouts of `validate`, `check` and `audit` share."""

from collections import Counter
from collections.abc import Sequence

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.values import counted
from benchrun.datatypes.views import Block, Cell, Line, Mark, Table
from benchrun.renderers.layouts.components.blocks import Layout, Medium, build_heading
from benchrun.renderers.layouts.components.findings import (
    build_finding_blocks,
    build_findings_browser,
)
from benchrun.results.validation import Validation

_MARKS: dict[str, Mark] = {"passed": "good", "failed": "bad", "warned": "doubt"}


def build_verdict(result: Validation, passed: str, failed: str) -> Line:
    """Return the summary line, which starts with the text `passed` or `failed`."""
    tally = ", ".join(f"{n} {outcome}" for outcome, n in Counter(result.checks.values()).items())
    outcome_text = passed if result.ok else failed
    if not result.ok and all(finding.severity != "error" for finding in result.findings):
        outcome_text += ", since warnings fail a strict run"
    summary = f"{outcome_text}: {counted(result.cases, 'case')}; checks: {tally}."
    return Line(summary, "strong" if result.ok else "error")


def build_findings_section(
    result: Validation,
    shown: Sequence[Finding],
    medium: Medium,
    *,
    max_per_check: int,
    max_notes: int,
) -> Layout:
    """Yield the findings. `max_per_check` and `max_notes` apply to Markdown; HTML has no limit."""
    if not shown:
        return
    yield build_heading("Findings", medium)
    if medium == "terminal":
        yield from build_finding_blocks(shown, max_per_check=10, max_notes=3)
    elif medium == "markdown":
        yield from build_finding_blocks(shown, max_per_check=max_per_check, max_notes=max_notes)
    else:
        yield build_findings_browser(result.findings)


def build_closing_section(result: Validation, medium: Medium, *verdict: Block) -> Layout:
    """Yield `verdict` for a terminal, or the outcome of each check for a document.

    A terminal's last line is the most visible. A document has its verdict at the top.
    """
    if medium == "terminal":
        yield from verdict
        return

    rows = [
        [Cell(name), Cell(outcome, _MARKS.get(outcome))] for name, outcome in result.checks.items()
    ]
    yield Line("Checks", "heading")
    yield Table(["check", "result"], rows)
