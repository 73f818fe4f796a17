"""The layout of an `Audit`."""

import json
from collections.abc import Sequence

from benchrun.datatypes.values import counted, figure, listing
from benchrun.datatypes.views import Cell, Line, Mark, Table
from benchrun.renderers.layouts.components.blocks import (
    Layout,
    Medium,
    build_extension_lines,
    build_heading,
)
from benchrun.renderers.layouts.components.checks import (
    build_closing_section,
    build_findings_section,
    build_verdict,
)
from benchrun.renderers.layouts.components.formatting import format_title_path
from benchrun.renderers.layouts.components.suggested_fixes import build_ranked_findings
from benchrun.results.audit import Agreement, Audit, Resolution, Shortcut, Trials

_TRIAL_LABELS = {
    "predictions": "damage to a perfect prediction",
    "structural": "scored gold: an unknown value, or a part dropped",
    "legal": "scored gold: another legal value",
    "unscored": "the rest of gold, free text aside",
}
_MAX_TERMINAL_SHORTCUTS = 8
_MAX_PREDICTION_ROWS = {"terminal": 3, "markdown": 20, "html": 20}
_MARKS: dict[str, Mark] = {
    "agrees": "good",
    "differs": "bad",
    "no counterpart": "doubt",
    "inconclusive": "doubt",
}


def build_layout(audit: Audit, medium: Medium) -> Layout:
    benchmark = audit.benchmark
    gold = format_title_path(audit.inputs["gold"].path, medium)
    passed = "The audit passes" if audit.complete else "Time ran out, with no error found so far"
    verdict = build_verdict(audit, passed, "The audit fails")
    yield Line(f"{benchmark.name} {benchmark.version}: an audit on {gold}", "title")
    if medium != "terminal":
        yield verdict
    used = f"{audit.read:,} were read and {audit.sampled:,} were changed"
    yield f"Of {counted(audit.cases, 'case')}, {used}, with seed {audit.seed}."
    yield from build_extension_lines(audit.extensions)
    if medium != "terminal":
        yield from (*build_ranked_findings(audit), Line("Trials", "heading"))
    rows = [
        [_TRIAL_LABELS[name], f"{caught.tried:,}", f"{caught.noticed:,}", figure(caught.share)]
        for name, caught in audit.caught.items()
    ]
    yield from ("", Table(["change", "tried", "noticed", "share"], rows))
    yield from ("", _format_resolution(audit.resolution))
    yield from _build_shortcuts_section(audit.shortcuts, medium)
    yield from _build_agreement_section(audit.against or [], medium)
    yield from build_findings_section(
        audit, audit.findings, medium, max_per_check=200, max_notes=200
    )
    if medium != "terminal":
        yield from _build_trials_section("Damage to predictions", audit.scorer)
        yield from _build_trials_section("Corruption of scored gold", audit.validator)
        yield from _build_trials_section("Corruption of the rest of gold", audit.unscored)
    yield from build_closing_section(audit, medium, "", verdict)


def _build_shortcuts_section(shortcuts: Sequence[Shortcut], medium: Medium) -> Layout:
    rows = [
        [shortcut.field, shortcut.rule, figure(shortcut.accuracy), figure(shortcut.chance)]
        for shortcut in shortcuts
    ]
    if medium == "terminal" and len(rows) > _MAX_TERMINAL_SHORTCUTS:
        yield from ("", f"The full report has all {len(rows)} shortcuts that were tried.")
    elif rows:
        yield build_heading("Shortcuts", medium)
        yield Table(["gold field", "shortcut", "right", "floor"], rows)
        yield Line("The floor is chance; for the id, it is the majority answer.", "faint")


def _build_agreement_section(agreements: Sequence[Agreement], medium: Medium) -> Layout:
    if not agreements:
        return
    rows: list[list[str | Cell]] = []
    for agreement in agreements:
        counterpart = agreement.counterpart or "-"
        if agreement.scale == 100:
            counterpart += " (%)"
        verdict = Cell(agreement.verdict, _MARKS[agreement.verdict])
        rows.append([agreement.metric, verdict, counterpart, str(agreement.files or "-")])
    yield build_heading("Against the other scorer", medium)
    yield Table(["metric", "verdict", "the other scorer's number", "files"], rows)

    # One file often shows the difference in several metrics.
    metrics_by_file: dict[tuple[str, ...], list[str]] = {}
    for agreement in agreements:
        if not agreement.difference:
            continue
        predictions = agreement.difference.predictions
        if predictions and len(predictions) <= _MAX_PREDICTION_ROWS[medium]:
            lines = tuple(json.dumps(row, ensure_ascii=False) for row in predictions)
            metrics_by_file.setdefault(lines, []).append(agreement.metric)
    for lines, metrics in metrics_by_file.items():
        yield from ("", f"These predictions show the difference in {listing(metrics)}:")
        yield from (Line(line, "item") for line in lines)
    if any(agreement.difference and not agreement.difference.saved for agreement in agreements):
        yield Line("To score them again, keep them with --save-differences DIR.", "faint")


def _format_resolution(resolution: Resolution) -> str:
    groups = counted(resolution.groups, "group")
    if resolution.difference is None:
        return f"Resolution: none, with {groups}."
    text = f"Resolution: {groups} can show a difference of {figure(resolution.difference)}"
    if resolution.at_best == resolution.difference:
        return f"{text}."
    return f"{text}, or of {figure(resolution.at_best)} if their cases vary independently."


def _build_trials_section(title: str, trials: Sequence[Trials]) -> Layout:
    if trials:
        rows = [
            [trial.field, trial.damage, str(trial.tried), str(trial.noticed), trial.survivor or ""]
            for trial in trials
        ]
        yield Line(title, "heading")
        yield Table(["field", "change", "tried", "noticed", "one that survived"], rows)
