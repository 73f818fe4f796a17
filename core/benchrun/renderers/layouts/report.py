"""The layout of a `Report`."""

import sys
from collections.abc import Iterable
from dataclasses import replace

from benchrun.datatypes.directions import orient_value
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.results import Counts
from benchrun.datatypes.values import as_text, counted, figure, show
from benchrun.datatypes.views import Bar, Bars, Line, Table, View
from benchrun.renderers.layouts.components.blocks import (
    Layout,
    Medium,
    build_extension_lines,
    build_heading,
)
from benchrun.renderers.layouts.components.case_browser import build_case_section
from benchrun.renderers.layouts.components.findings import (
    build_finding_blocks,
    build_findings_browser,
)
from benchrun.renderers.layouts.components.formatting import (
    format_assignments,
    format_case_count,
    format_interval,
    format_title_path,
)
from benchrun.renderers.layouts.components.metrics import (
    build_footnotes,
    format_metric_label,
    select_metrics,
)
from benchrun.results.report import ReplySummary, Report

# `run` records more keys in `meta` than fit on a line. The header shows only these.
_MODEL_META_KEYS = ("model", "model_version", "input_tokens", "output_tokens", "cost")
_FAILURE_META_KEYS = ("unparsable", "refused", "truncated", "too_long", "rejected")
_TERMINAL_WIDTH = 80
_MAX_TERMINAL_SLICE_VALUES = 10
_MAX_SLICE_VALUES = 100
_MAX_WORST_CASES = 20
_MAX_FINDINGS_WITHOUT_BROWSER = 10


def build_layout(report: Report, medium: Medium) -> Layout:
    paths = [report.inputs[role].path for role in ("predictions", "gold")]
    subject = " against ".join(format_title_path(path, medium) for path in paths)
    if report.example:
        subject = "the bundled example, not a real model's result"
    yield Line(f"{report.benchmark.name} {report.benchmark.version}: {subject}", "title")
    if medium == "terminal":
        yield from _build_terminal_summary(report)
    else:
        yield from _build_document(report, medium)


def _build_terminal_summary(report: Report) -> Layout:
    if report.explanation:
        yield ""
        yield from report.explanation.parts
    else:
        yield from _build_header(report, "terminal")
        yield from _build_metrics_section(report, "terminal")
        yield from _build_views((view for view in report.views if view.on_screen), "terminal")
        yield from _build_first_slice(report)
    if report.findings:
        yield from ("", *build_finding_blocks(report.findings, max_per_check=2))
    if report.notice:
        yield Line(report.notice, "faint")


def _build_document(report: Report, medium: Medium) -> Layout:
    yield from _build_header(report, medium)
    if report.notice:
        yield Line(report.notice, "faint")
    views = [view for view in report.views if not view.screen_only]
    if medium == "html":
        # A view that is short enough for the terminal qualifies the score, so it stays beside it.
        yield from _build_views((view for view in views if view.on_screen), medium)
        yield from build_case_section(report)
        yield from _build_metrics_section(report, medium)
        yield from _build_views((view for view in views if not view.on_screen), medium)
        yield from _build_slices_section(report)
    else:
        yield from _build_metrics_section(report, medium)
        yield from _build_views(views, medium)
        yield from _build_slices_section(report)
        yield from _build_worst_cases(report)
    if report.explanation:
        yield Line("One case in full", "heading")
        yield from report.explanation.parts
    yield from _build_inputs_section(report)
    yield from _build_findings_section(report, medium)


def _build_inputs_section(report: Report) -> Layout:
    yield Line("Inputs", "heading")
    if report.meta:
        yield Table(["fact", "value"], list(report.meta.items()))
    rows = [[role, source.path, source.sha256] for role, source in report.inputs.items()]
    yield Table(["input", "path", "SHA-256"], rows)
    yield f"Scorer version {report.benchmark.scorer_version}, benchrun {report.benchrun_version}."


def _build_findings_section(report: Report, medium: Medium) -> Layout:
    if report.findings:
        yield Line("Findings", "heading")
    if medium == "html" and len(report.findings) > _MAX_FINDINGS_WITHOUT_BROWSER:
        yield build_findings_browser(report.findings)
    else:
        yield from build_finding_blocks(report.findings, max_per_check=20)


def _build_header(report: Report, medium: Medium) -> Layout:
    """Yield the primary metric, the counts, and the settings that differ from their defaults."""
    metric = report.metrics[report.primary]
    settings = report.settings
    if report.replies and report.replies.unanswered == report.replies.count:
        yield from _build_unanswered_warning(report.replies, report.findings)
    if metric.lower_bound and metric.lower_bound.cases:
        low = report.metrics[metric.lower_bound.metric]
        undecided = counted(metric.lower_bound.cases, "case")
        span = f"between {figure(low.value)} and {figure(metric.value)}"
        yield Line(f"{report.primary} {span}: {undecided} could not be judged in full", "strong")
    else:
        uncertainty = (
            f"95% interval {format_interval(metric.ci95)}" if metric.ci95 else metric.reason
        )
        yield Line(f"{report.primary} {figure(metric.value)} ({uncertainty})", "strong")

    yield from _build_corrections(report)
    yield _format_counts(report.counts, settings.clustered_by)
    yield from _build_grading_summary(report)
    if report.release and not report.example:
        yield str(replace(report.release, path=format_title_path(report.release.path, medium)))
    if report.replies:
        yield from _build_reply_summary(report.replies, report.primary)
    yield from _build_settings_lines(report)
    yield from build_extension_lines(report.extensions)


def _build_settings_lines(report: Report) -> Layout:
    """Yield a line each for the non-default settings, the tokenizers and the run's metadata."""
    settings = report.settings
    choices = {name: report.options[name] for name in settings.changed_options}
    choices |= {f"field {name}": path for name, path in (settings.fields or {}).items()}
    choices["condition"] = report.condition
    choices["exact"] = True if settings.exact else None
    choices["private"] = True if settings.private else None
    choices["duplicates"] = settings.duplicates

    meta = report.meta
    if "prompts_sha256" in meta:  # it was recorded by `run`
        keys = _MODEL_META_KEYS + _FAILURE_META_KEYS
        meta = {key: meta[key] for key in keys if meta.get(key, "0") != "0"}
    for label, facts in (
        ("With", choices),
        ("Tokenizer", settings.tokenizers or {}),
        ("Run", meta),
    ):
        pairs = [f"{key}={as_text(value)}" for key, value in facts.items() if value is not None]
        if pairs:
            yield f"{label}: {', '.join(pairs)}"


def _build_corrections(report: Report) -> Layout:
    for name, metric in report.metrics.items():
        if corrected := metric.corrected:
            line = f"{name} corrected by human labels: {figure(corrected.value)}"
            if corrected.ci95:
                line += f" (95% interval {format_interval(corrected.ci95)})"
            yield Line(line, "strong")
            yield (
                f"{counted(corrected.label_count, 'label')}: agreement "
                f"{figure(corrected.agreement)}, kappa {figure(corrected.kappa)}"
            )


def _build_grading_summary(report: Report) -> Layout:
    for name, metric in report.metrics.items():
        if metric.bounds and metric.on_screen:
            low, high = map(figure, metric.bounds)
            yield f"Depending on the ungraded answers, {name} is between {low} and {high}"
    for name, grader in (report.graders or {}).items():
        if facts := grader.settings | grader.summary:
            yield f"Grader of {name}: {format_assignments(facts)}"


def _build_unanswered_warning(replies: ReplySummary, findings: list[Finding]) -> Layout:
    yield Line(
        "No answer was found in any reply, so this score says nothing of the model.", "warning"
    )
    if replies.example is not None:
        yield from ("One reply is:", Line(show(replies.example, sys.maxsize), "item"))
    # No rule can find an answer in replies that were all refused or cut off.
    if any(finding.check in ("predictions.replies", "run.unparsable") for finding in findings):
        yield "Say where its answer is, with `extract` in benchmark.yaml."
    yield ""


def _build_reply_summary(replies: ReplySummary, primary: str) -> Layout:
    line = f"Replies: {replies.count:,} read, {replies.unanswered:,} with no answer"
    if replies.differing:
        line += f", {replies.differing:,} whose first and last answers differ"
    yield line
    if replies.first is not None and replies.last is not None:
        first = figure(replies.first)
        last = figure(replies.last)
        if first == last and replies.first != replies.last:
            first = f"{replies.first:.6f}"
            last = f"{replies.last:.6f}"
        yield f"Taking the first answer, {primary} is {first}; taking the last, {last}"
    if replies.without_inferred is not None:
        inferred = counted(replies.inferred, "inferred answer")
        yield f"Without the {inferred}, {primary} is {figure(replies.without_inferred)}"


def _format_counts(counts: Counts, clustered_by: str) -> str:
    size = format_case_count(counts, clustered_by)
    if counts.repeats > 1:
        size += f", {counts.repeats} repeats"
    statuses = f"{counts.scored:,} scored, {counts.missing:,} missing, {counts.invalid:,} invalid"
    if counts.ungraded:
        statuses += f", {counts.ungraded:,} ungraded"
    others = {
        "excluded case": counts.excluded,
        "unknown id": counts.unknown,
        "unreadable record": counts.unreadable,
        "repaired spelling": counts.repaired,
    }
    extras = [counted(count, noun) for noun, count in others.items() if count]
    return "; ".join([f"{size}: {statuses}", *extras])


def _build_metrics_section(report: Report, medium: Medium) -> Layout:
    shown = {name: report.metrics[name] for name in select_metrics(report.metrics, medium)}
    columns = ["metric", "value", "stderr", "95% interval", "over"]
    if medium != "terminal" and any(metric.description for metric in shown.values()):
        columns.append("rule")
    rows = []
    bars = []
    for name, metric in shown.items():
        label = format_metric_label(name, metric)
        unit = "case" if metric.over in ("set", "slice", "repeats") else metric.over
        size = counted(metric.n, unit)
        cells = [figure(metric.value), figure(metric.stderr), format_interval(metric.ci95)]
        rows.append([label, *cells, size, metric.description][: len(columns)])
        note = f"{metric.description} ({size})" if metric.description else size
        bars.append(Bar(label, metric.value, metric.ci95, note, metric.range))
    yield build_heading("Metrics", medium)
    yield Bars("metric", "value", bars) if medium == "html" else Table(columns, rows)
    hidden_count = len(select_metrics(report.metrics, "markdown")) - len(shown)
    remark = f"The full report has {counted(hidden_count, 'more metric')}." if hidden_count else ""
    reasons = {name: metric.reason for name, metric in shown.items()}
    yield from build_footnotes(shown.values(), remark, reasons)


def _build_views(views: Iterable[View], medium: Medium) -> Layout:
    for view in views:
        yield build_heading(view.title, medium)
        yield from view.parts


def _build_first_slice(report: Report) -> Layout:
    """Yield the first slice as wrapped text, which stays readable when pasted without a table."""
    if not report.slices:
        return
    name, values = next(iter(report.slices.items()))

    parts: list[str] = []
    for value, result in values.items():
        score = figure(result.metrics[report.primary].value)
        parts.append(f"{value} {score} (n={result.n:,})")
    omitted_count = len(parts) - _MAX_TERMINAL_SLICE_VALUES
    if omitted_count > 0:
        parts[_MAX_TERMINAL_SLICE_VALUES:] = [f"and {omitted_count:,} more in the full report"]

    yield ""
    yield from _wrap_list(f"{report.primary} by {name}:", parts)


def _wrap_list(label: str, items: list[str]) -> list[str]:
    """Wrap `label` and the comma-separated `items`. Unlike textwrap, never split an item."""
    lines = [label]
    for number, item in enumerate(items, 1):
        text = item if number == len(items) else f"{item},"
        if len(lines[-1]) + len(text) >= _TERMINAL_WIDTH:
            lines.append(" ")
        lines[-1] += f" {text}"
    return lines


def _build_slices_section(report: Report) -> Layout:
    bounds = report.metrics[report.primary].range
    if report.slices:
        yield Line("Slices", "heading")
    for name, values in report.slices.items():
        bars = []
        for value, result in list(values.items())[:_MAX_SLICE_VALUES]:
            estimate = result.metrics[report.primary]
            size = counted(result.n, "case")
            bars.append(Bar(value, estimate.value, estimate.ci95, size, bounds))
        yield Bars(name, report.primary, bars)
        if len(values) > len(bars):
            yield f"The JSON report has the other {len(values) - len(bars):,}."


def _build_worst_cases(report: Report) -> Layout:
    primary = report.primary
    cases_with_notes = [case for case in report.cases if case.notes]
    better = report.metrics[primary].better
    cases_with_notes.sort(key=lambda case: orient_value(case.metrics.get(primary) or 0, better))
    worst = cases_with_notes[:_MAX_WORST_CASES]
    rows = [[case.id, figure(case.metrics.get(primary)), "; ".join(case.notes)] for case in worst]
    if rows:
        yield from (Line("Cases", "heading"), "Where most points were lost:")
        yield Table(["case", primary, "why"], rows)
    if len(cases_with_notes) > len(rows):
        yield f"The JSON report has the other {len(cases_with_notes) - len(rows):,}."
