"""Rank the findings of an audit, and suggest a fix for each check."""

from benchrun.datatypes.findings import SEVERITIES, Finding, filter_failures
from benchrun.datatypes.values import counted
from benchrun.datatypes.views import Line, Step, Steps
from benchrun.renderers.layouts.components.blocks import Layout
from benchrun.results.audit import Audit

_MAX_RANKED_CHECKS = 5
_TIMEOUT_PREFIX = "time ran out"
# The problem and its suggested fix. Checks that detect a wrong score are ranked first.
_SUGGESTED_FIXES = {
    "audit.blind": (
        "The model can see something of the answer",
        "Build the view and the template from visible fields alone.",
    ),
    "audit.oracle": (
        "The reference answers do not earn the best score",
        "Run score --explain on the oracle baseline's answer, and fix gold or the scorer.",
    ),
    "audit.against": (
        "The other scorer does not confirm the score",
        "Keep the predictions with --save-differences, and work out by hand which scorer is right.",
    ),
    "audit.missing": (
        "Leaving answers out raises the score",
        "Count a missing or invalid prediction as wrong, or declare answered_only: true.",
    ),
    "audit.blank": (
        "A blank template earns points, or breaks the scorer",
        "Return Score(invalid=...) for a prediction that has no answer.",
    ),
    "audit.repeat": (
        "The same predictions get different scores",
        "Remove randomness, clocks, shared state and dependence on set order from the scorer.",
    ),
    "audit.scorer": (
        "A damaged prediction loses nothing, or breaks the scorer",
        "Score that part of the answer, or drop it from the prediction schema.",
    ),
    "audit.shortcut": (
        "Answers can be guessed without solving the case",
        "Balance the answers, shuffle the options and ids, or publish this baseline too.",
    ),
    "audit.validator": (
        "Corrupt gold passes validation",
        "List the field's values in labels or the gold schema, or add an invariant that checks it.",
    ),
    "audit.resolution": (
        "There are too few cases to tell close models apart",
        "Add independent groups. Four times as many halve the difference that can be shown.",
    ),
    _TIMEOUT_PREFIX: ("The audit is incomplete", "Raise --time-limit."),
}


def build_ranked_findings(audit: Audit) -> Layout:
    """Yield a list item for each check that has errors or warnings, most severe first."""
    groups: dict[str, list[Finding]] = {}
    for finding in filter_failures(audit.findings, strict=True):
        key = _TIMEOUT_PREFIX if finding.message.startswith(_TIMEOUT_PREFIX) else finding.check
        groups.setdefault(key, []).append(finding)
    order = [*_SUGGESTED_FIXES, *groups]
    ranked = sorted(
        groups, key=lambda key: (SEVERITIES.index(groups[key][0].severity), order.index(key))
    )
    steps = []
    for rank, key in enumerate(ranked[:_MAX_RANKED_CHECKS], 1):
        worst = max(groups[key], key=lambda finding: _measure_impact(finding, audit))
        problem, suggested_fix = _SUGGESTED_FIXES.get(
            key, ("Another check has findings", "Fix what it reports.")
        )
        text = f"{problem} ({worst.check}, {counted(len(groups[key]), 'finding')})"
        notes = [str(worst), f"Remedy: {suggested_fix}"]
        steps.append(Step(str(rank), text, "bad" if worst.severity == "error" else "doubt", notes))
    if steps:
        yield from (Line("What to fix first", "heading"), Steps(steps))
    if len(ranked) > len(steps):
        yield Line(f"{len(ranked) - len(steps)} more checks have findings.", "faint")


def _measure_impact(finding: Finding, audit: Audit) -> tuple[int, float]:
    """Return a key that is highest for a check's worst finding: its severity, then its size."""
    sizes: list[float] = []
    if finding.check == "audit.shortcut":
        for shortcut in audit.shortcuts:
            if finding.message.startswith(f"{shortcut.field}: {shortcut.rule}"):
                sizes.append(shortcut.accuracy - shortcut.chance)
    elif finding.check in ("audit.scorer", "audit.validator"):
        for trials in audit.scorer if finding.check == "audit.scorer" else audit.validator:
            is_same_field = finding.message.startswith(f"{trials.field}: ")
            if is_same_field and trials.survivor and finding.message.endswith(trials.survivor):
                sizes.append(trials.tried - trials.noticed)
    elif finding.check == "audit.against":
        for agreement in audit.against or []:
            difference = agreement.difference
            if difference and finding.message.startswith(f"{agreement.metric} differs"):
                sizes.append(abs((difference.ours or 0) - (difference.theirs or 0)))
    return -SEVERITIES.index(finding.severity), max(sizes, default=0)
