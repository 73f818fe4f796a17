"""The layout of a `ReleaseCheck`."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from benchrun.datatypes.findings import SplitFinding, filter_failures
from benchrun.datatypes.values import counted
from benchrun.datatypes.views import Line, Table
from benchrun.hooks.checks import get_core_check
from benchrun.renderers.layouts.components.blocks import (
    Layout,
    Medium,
    build_extension_lines,
    build_heading,
)
from benchrun.renderers.layouts.components.changes import build_change_blocks
from benchrun.renderers.layouts.components.checks import (
    build_closing_section,
    build_findings_section,
    build_verdict,
)
from benchrun.renderers.layouts.components.findings import build_finding_blocks
from benchrun.results.release_check import BaseComparison, ReleaseCheck

_MAX_TERMINAL_FINDINGS = 3
"""How many findings of one check a terminal shows."""
_MAX_CAUSES = 3
_LOCK_CAUSES = {
    "has no lock yet": "this version has no lock",
    "was locked without a key": "a private split was locked without a key",
    "is not the key that": "the lock was made with another key",
}
"""Maps a fragment of a `release.lock` message to the cause that the verdict shows.

Each fragment must occur in a message of `releases/lock_check.py`.
"""


def build_layout(result: ReleaseCheck, medium: Medium) -> Layout:
    splits = ", ".join(f"{name} {count:,}" for name, count in result.release.splits.items())
    name = f"{result.benchmark.name} {result.release.version}".strip()
    yield Line(f"{name}: {splits}", "title")
    yield from build_extension_lines(result.extensions)
    if result.assumed:
        yield "Assumed:"
        yield from (Line(f"{key}: {fact}", "item") for key, fact in result.assumed.facts.items())
    tally, verdict = _build_outcome(result)
    if medium != "terminal":
        yield verdict
        yield from tally
    # The leakage section already says why a check did not run.
    shown = [
        finding
        for finding in result.findings
        if finding.check not in result.leakage.not_checked or finding.path
    ]
    yield from _build_summary_section(shown, medium)
    if medium == "terminal" and shown:
        yield ""
        for limit, group in groupby(shown, _get_terminal_limit):
            yield from build_finding_blocks(group, max_per_check=limit, max_notes=limit)
    else:
        yield from build_findings_section(result, shown, medium, max_per_check=50, max_notes=20)
    if result.waived:
        yield from _build_waived_section(result.waived, medium)
    if result.base:
        yield from _build_base_section(result.base, medium)
    yield from _build_leakage_section(result, medium)
    if result.assumed and medium == "terminal":  # a document would lose YAML's indentation
        for file, text in result.assumed.files.items():
            action = "Wrote" if result.assumed.is_written else "To write this down, save as"
            yield from ("", f"{action} {file}:", *text.splitlines())
    yield from build_closing_section(result, medium, "", *tally, verdict)


def _build_waived_section(waived: Sequence[SplitFinding], medium: Medium) -> Layout:
    if medium == "terminal":
        yield ""
        yield "Waived:"
    else:
        yield Line("Waived", "heading")

    counts = Counter((finding.check, finding.reason) for finding in waived)
    for (check, reason), count in counts.items():
        yield Line(f"{check} ({count:,}): {reason}", "item")


def _build_outcome(result: ReleaseCheck) -> tuple[list[str], Line]:
    """Return the tally lines and the verdict. A passing verdict includes its own tally."""
    subject = "The data" if result.assumed else "The release"
    if result.ok:
        return [], build_verdict(result, f"{subject} passes", "")
    failed = filter_failures(result.findings, strict=result.strict)
    causes = []
    counts = Counter((_describe_failure(finding), finding.check) for finding in failed)
    for (failure, check), count in counts.items():
        causes.append(f"{failure} ({check}, {counted(count, 'finding')})")
    omitted_count = len(causes) - _MAX_CAUSES
    if omitted_count > 0:
        causes[_MAX_CAUSES:] = [f"and {counted(omitted_count, 'more check')}"]

    errors = filter_failures(failed)
    strict_note = ""
    if not errors:
        strict_note = ", since warnings fail a strict run"
    elif len(errors) < len(failed):
        strict_note = " on errors, and on warnings because the run is strict"
    outcomes = ", ".join(f"{n} {outcome}" for outcome, n in Counter(result.checks.values()).items())
    tally = f"{counted(result.cases, 'case')}; checks: {outcomes}."
    return [tally], Line(f"{subject} fails{strict_note}: {'; '.join(causes)}.", "error")


def _describe_failure(finding: SplitFinding) -> str:
    """Return the cause that `finding` adds to the verdict."""
    # The default cause of `release.lock` is a difference from the lock. A saved finding has no
    # field that identifies the other causes, so match a fragment of its message.
    if finding.check == "release.lock":
        for fragment, cause in _LOCK_CAUSES.items():
            if fragment in finding.message:
                return cause
    return get_core_check(finding.check).failure or "a check did not pass"


def _build_base_section(base: BaseComparison, medium: Medium) -> Layout:
    yield from ("", Line(f"Changes since {base.ref}", "heading"))
    if base.path is None:
        yield "The release is new."
    elif base.diff:
        if base.diff.old_version != base.diff.new_version:
            yield f"The version was {base.diff.old_version}, and is {base.diff.new_version}."
        yield from build_change_blocks(base.diff, medium)
    else:
        yield "They cannot be listed, because some records cannot be read."


def _build_leakage_section(result: ReleaseCheck, medium: Medium) -> Layout:
    counts = Counter(
        finding.check
        for finding in (*result.findings, *result.waived)
        if finding.severity != "skipped"
    )
    checked = result.leakage.checked
    not_checked = result.leakage.not_checked
    yield build_heading("Leakage report", medium)
    if checked and medium == "terminal":
        parts = (f"{name.removeprefix('leakage.')} {counts[name]:,}" for name in checked)
        yield f"Leakage found: {', '.join(parts)}"
    elif checked:
        rows = [[name, method, f"{counts[name]:,}"] for name, method in checked.items()]
        yield Table(["check", "what it looks for across splits", "cases found"], rows)
    yield "Not checked:"
    for reason in dict.fromkeys(not_checked.values()):
        names = ", ".join(name for name in not_checked if not_checked[name] == reason)
        yield Line(f"{names}: {reason}", "item")


def _build_summary_section(findings: Sequence[SplitFinding], medium: Medium) -> Layout:
    """Yield the number of findings of each check in each split or pair of splits."""
    counts: Counter[tuple[str, str, str]] = Counter()
    for finding in findings:
        if finding.severity != "skipped":
            for splits in _list_split_labels(finding):
                counts[finding.severity, finding.check, splits] += 1
    if counts.total() > 1:
        yield build_heading("Summary", medium)
        rows = [[*names, f"{count:,}"] for names, count in counts.items()]
        yield Table(["severity", "check", "splits", "findings"], rows)


def _list_split_labels(finding: SplitFinding) -> list[str]:
    """Return a label for each pair of splits that `finding` spans, or else for its own split."""
    split = finding.split or "(all)"
    other_splits = [match.split for match in finding.matches if match.split != finding.split]
    if not other_splits:
        return [split]
    return [f"{other} and {split}" for other in dict.fromkeys(other_splits)]


def _get_terminal_limit(finding: SplitFinding) -> int:
    return get_core_check(finding.check).terminal_limit or _MAX_TERMINAL_FINDINGS
