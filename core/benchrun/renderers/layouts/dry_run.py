"""The layout of a `DryRun`."""

from benchrun.datatypes.values import as_text, counted
from benchrun.datatypes.views import Line
from benchrun.renderers.layouts.components.blocks import Layout, Medium
from benchrun.renderers.layouts.components.formatting import format_assignments, format_cost
from benchrun.results.dry_run import DryRun


def build_layout(dry_run: DryRun, medium: Medium) -> Layout:
    if dry_run.model:
        yield from _build_model_layout(dry_run)
    elif not dry_run.graders:
        yield "No metric has a grader, so scoring sends no request."
    for name, estimates in dry_run.graders.items():
        costs = {
            key: format_cost(value)
            for key, value in estimates.items()
            if key.endswith("_cost") and isinstance(value, float)
        }
        yield f"Grading {name}: {format_assignments(estimates | costs)}."


def _build_model_layout(dry_run: DryRun) -> Layout:
    size = f"{counted(dry_run.requests, 'request')} about {counted(dry_run.cases, 'case')}"
    shown = "The first:" if dry_run.first else "They are restricted, so none is shown."
    yield Line(f"{dry_run.model} would get {size}. {shown}", "title")
    for key, value in dry_run.first.items():
        sections = [(key, value)]
        if key == "messages":
            sections = [(message["role"], message["content"]) for message in value]
        for name, content in sections:
            yield Line(name, "heading")
            yield from (Line(text, "item") for text in as_text(content).split("\n"))
    yield ""
    yield f"Input: about {dry_run.input_tokens:,} tokens{_format_cost_clause(dry_run.input_cost)}."
    if dry_run.max_output_tokens is None:
        yield "Output: not estimated, since --max-tokens is not set."
    else:
        cost = _format_cost_clause(dry_run.max_output_cost)
        yield f"Output: at most {dry_run.max_output_tokens:,} tokens{cost}."


def _format_cost_clause(cost: float | None) -> str:
    return "" if cost is None else f", costing {format_cost(cost)}"
