"""Select, label and annotate the rows of a table of metrics."""

from collections.abc import Iterable, Mapping

from benchrun.datatypes.results import MetricResult
from benchrun.datatypes.values import listing
from benchrun.datatypes.views import Line
from benchrun.renderers.layouts.components.blocks import Layout, Medium


def select_metrics(metrics: Mapping[str, MetricResult], medium: Medium) -> list[str]:
    """Return the names of the metrics to show, without lower bounds that equal their metric."""
    bounds = (metric.lower_bound for metric in metrics.values())
    redundant = {bound.metric for bound in bounds if bound and not bound.cases}
    names = [name for name in metrics if name not in redundant]
    return [name for name in names if medium != "terminal" or metrics[name].on_screen]


def format_metric_label(name: str, metric: MetricResult) -> str:
    if metric.better == "zero":
        return f"{name} (0 is best)"
    return f"{name} *" if metric.better == "lower" else name


def build_footnotes(
    metrics: Iterable[MetricResult], remark: str, reasons: Mapping[str, str | None]
) -> Layout:
    """Yield the lines under a table of metrics. `reasons` says why a metric lacks a value."""
    if any(metric.better == "lower" for metric in metrics):
        remark = f"* Lower is better. {remark}".rstrip()
    if remark:
        yield Line(remark, "faint")
    for reason in dict.fromkeys(filter(None, reasons.values())):
        names = listing((name for name in reasons if reasons[name] == reason), 3)
        yield Line(f"{names}: {reason}", "faint")
