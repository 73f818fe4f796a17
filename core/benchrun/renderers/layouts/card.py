"""The layout of a benchmark card."""

import re

from benchrun.datatypes.changes import VersionChanges
from benchrun.datatypes.composite_ids import FIELD_NAME_SEPARATOR
from benchrun.datatypes.values import figure, is_within
from benchrun.datatypes.views import Line, Table
from benchrun.renderers.layouts.components.blocks import Layout, Medium
from benchrun.renderers.layouts.components.changes import CHANGE_TITLES
from benchrun.renderers.layouts.components.formatting import format_interval
from benchrun.results.audit import Resolution
from benchrun.results.card import CardContent

NOT_SUPPLIED = "not supplied"


def build_layout(card: CardContent, medium: Medium) -> Layout:
    description = card.description
    yield Line(f"{description.benchmark.name} {card.version}", "title")
    yield from _split_paragraphs(description.description)
    yield from _split_paragraphs(description.notice)
    facts = {
        "Licence": card.supplied.get("license", NOT_SUPPLIED),
        "Tasks available since": card.supplied.get("available_since", NOT_SUPPLIED),
        "Benchmark version": description.benchmark.version,
        "Scorer version": description.benchmark.scorer_version,
        "Release gate": _format_verdict(card),
    }
    if card.languages:
        facts["Language"] = ", ".join(card.languages)
    yield from (Line(f"{name}: {_unwrap_text(value)}", "item") for name, value in facts.items())
    if source := card.supplied.get("source"):
        yield Line("Where the tasks come from", "heading")
        yield from _split_paragraphs(source)
    yield from _build_inputs_section(card)
    yield from _build_metrics_section(card)
    yield from _build_splits_section(card)
    if card.changes:
        yield from _build_changes_section(card.changes)
    yield from _build_baselines_section(card)
    yield from _build_findings_section(card)
    yield from _build_checks_section(card)
    yield from _build_limitations_section(card)
    if card.missing:
        yield Line("Missing from this card", "heading")
        yield from (Line(f"{key}: {what}", "item") for key, what in card.missing.items())


def _format_verdict(card: CardContent) -> str:
    open_count = sum(group.count for group in card.findings if group.reason is None)
    accepted_count = sum(group.count for group in card.findings) - open_count
    verdict = "passes" if card.ok else "fails"
    return f"{verdict} (findings: {open_count:,} open, {accepted_count:,} accepted)"


def _build_inputs_section(card: CardContent) -> Layout:
    description = card.description
    hidden: list[str] = []
    for name in description.hidden:
        if not any(is_within(name, outer) for outer in (*card.visible, *hidden)):
            hidden.append(name)
    yield Line("What the model sees", "heading")
    yield Line(f"Shown: {', '.join(card.visible) or 'nothing but the id'}", "item")
    yield Line(f"Hidden: {', '.join([*hidden, 'any other field'])}", "item")
    for name, meaning in description.conditions.items():
        yield Line(f"Under the condition {name}: {_unwrap_text(meaning) or 'another view'}", "item")


def _build_metrics_section(card: CardContent) -> Layout:
    description = card.description
    yield Line("What is measured", "heading")
    yield f"The primary metric is {description.primary}."
    if card.has_choices:
        yield (
            "Where a case has options, a score shows whether the model can select the right "
            "one. It does not show whether the model could produce that answer unaided."
        )
    rows = [
        [name, _unwrap_text(rule), card.better[name] or "neither"]
        for name, rule in description.metrics.items()
    ]
    yield Table(["metric", "rule", "better"], rows)
    if description.slices:
        yield f"Scores are also given by {', '.join(description.slices)}."


def _build_splits_section(card: CardContent) -> Layout:
    yield Line("Splits and resolution", "heading")
    rows = []
    for split in card.splits:
        cases = "unknown" if split.cases is None else f"{split.cases:,}"
        groups, difference = "-", "-"
        if split.resolution:
            groups = f"{split.resolution.groups:,}"
            difference = _format_resolution(split.resolution)
        rows.append([split.name, split.access, cases, groups, difference])
    yield Table(["split", "access", "cases", "independent groups", "resolution"], rows)
    fields = card.description.fields
    if unit := fields.get("group") or fields.get("pair"):
        unit = unit.replace(FIELD_NAME_SEPARATOR, " or ")
        yield f"Cases that share their {unit} are related, and count as one group."
    else:
        yield "The benchmark declares no groups, so every case is taken to be independent."
    yield (
        "The resolution is the smallest difference in a rate, such as accuracy, that a paired "
        "test of two models finds 80% of the time at the 5% level. It assumes that only one "
        "of the two is right in at least a quarter of the cases."
    )


def _build_changes_section(changes: VersionChanges) -> Layout:
    yield Line(f"Changes since version {changes.since}", "heading")
    if changes.rules:
        yield f"The benchmark changed in: {', '.join(changes.rules)}."
    rows = []
    for group in changes.groups:
        case_ids = ", ".join(group.cases) + (", …" if group.count > len(group.cases) else "")
        rows.append([CHANGE_TITLES[group.kind], group.split, f"{group.count:,}", case_ids])
    if rows:
        yield Table(["change", "split", "cases", "ids"], rows)
    else:
        yield "No public case changed."


def _build_baselines_section(card: CardContent) -> Layout:
    yield Line("Baselines", "heading")
    if not card.baselines:
        yield "None are given: no split is public, and their scores would reveal answers."
        return
    description = card.description
    yield f"These were measured on the split {card.baselines.split}. No model was run."
    rows = []
    for name, score in card.baselines.scores.items():
        cells = [figure(score.value), format_interval(score.ci95)] if score else ["no score", "-"]
        rows.append([name, _unwrap_text(description.baselines[name]), *cells])
    yield Table(["baseline", "what it predicts", description.primary, "95% interval"], rows)
    if shortcuts := card.baselines.shortcuts:
        yield (
            "A shortcut guesses an answer without solving the case. Each is the best of its "
            "kind. Its floor is chance or, for a guess from the id, the majority answer."
        )
        rows = []
        for shortcut in shortcuts:
            cells = [
                figure(shortcut.accuracy),
                format_interval(shortcut.ci95),
                figure(shortcut.chance),
            ]
            rows.append([shortcut.field, shortcut.rule, f"{shortcut.n:,}", *cells])
        yield Table(["answer", "shortcut", "cases", "right", "95% interval", "floor"], rows)


def _build_findings_section(card: CardContent) -> Layout:
    yield Line("What the release gate found", "heading")
    if not card.findings:
        yield "The checks below found nothing."
        return
    rows = []
    for group in card.findings:
        status = "open" if group.reason is None else f"accepted: {_unwrap_text(group.reason)}"
        cells = [group.split or "-", group.severity, f"{group.count:,}", group.cases]
        rows.append([group.check, *cells, status])
    yield Table(["check", "split", "severity", "findings", "cases", "status"], rows)
    examples = [f"{group.check}: {text}" for group in card.findings for text in group.examples]
    if examples:
        yield "Some of them, in the gate's words:"
        yield from (Line(text, "item") for text in examples)


def _build_checks_section(card: CardContent) -> Layout:
    yield Line("What was checked", "heading")
    rows = [
        [name, _unwrap_text(summary), outcome] for name, (summary, outcome) in card.checked.items()
    ]
    yield Table(["check", "what must hold", "result"], rows)
    yield Line("What was not checked", "heading")
    for reason in dict.fromkeys(card.not_checked.values()):
        names = ", ".join(
            name for name, skip_reason in card.not_checked.items() if skip_reason == reason
        )
        yield Line(f"{names}: {reason}", "item")


def _build_limitations_section(card: CardContent) -> Layout:
    limitations = card.supplied.get("limitations")
    if limitations:
        yield Line("Limitations", "heading")
        if isinstance(limitations, str):
            yield from _split_paragraphs(limitations)
        else:
            yield from (Line(_unwrap_text(item), "item") for item in limitations)


def _format_resolution(resolution: Resolution) -> str:
    if resolution.difference is None:
        return "none: too few groups"
    if resolution.at_best == resolution.difference:
        return figure(resolution.difference)
    best = figure(resolution.at_best)
    return f"{figure(resolution.difference)}, or {best} if related cases vary independently"


def _split_paragraphs(text: str) -> list[str]:
    return [_unwrap_text(paragraph) for paragraph in re.split(r"\n\s*\n", text)]


def _unwrap_text(text: str) -> str:
    """Join `text` into one line, since YAML keeps the line breaks of wrapped text."""
    return " ".join(text.split())
