"""The layout of a `Description`."""

from typing import Any

from benchrun.datatypes.values import as_text
from benchrun.datatypes.views import Line, Table
from benchrun.renderers.layouts.components.blocks import Layout, Medium
from benchrun.results.description import Description


def build_layout(description: Description, medium: Medium) -> Layout:
    info = description.benchmark
    yield Line(f"{info.name} {info.version}, scorer version {info.scorer_version}", "title")
    if description.description:
        yield description.description
    if description.notice:
        yield description.notice
    fields = description.fields | {
        "visible": ", ".join(description.visible) or "nothing but the id",
        "hidden": ", ".join([*description.hidden, "any other field"]),
        "slices": ", ".join(description.slices) or "none",
    }
    labels = {description.primary: f"{description.primary} (primary)"}
    metrics = {labels.get(name, name): rule for name, rule in description.metrics.items()}
    for columns, rows in (
        (["role", "fields"], fields),
        (["prediction field", "scored against"], description.answers),
        (["metric", "rule"], metrics),
        (["option", "meaning"], _format_options(description.options)),
        (["option of build", "meaning"], _format_options(description.build_options)),
        (["condition", "meaning"], description.conditions),
        (["baseline", "what it predicts"], description.baselines),
        (["check", "what must hold"], description.checks),
    ):
        if rows:
            yield from ("", Table(columns, list(rows.items())))


def _format_options(options: dict[str, dict[str, Any]]) -> dict[str, str]:
    descriptions: dict[str, str] = {}
    for name, option in options.items():
        default = as_text(option["default"])
        descriptions[f"{name}={default}"] = option["description"]
    return descriptions
