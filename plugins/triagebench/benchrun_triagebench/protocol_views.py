"""The report's sections on the authors' result, which v0.1 and v0.2 share."""

from collections.abc import Callable, Iterator

import benchrun
from benchrun import Cell, counted, figure
from benchrun_triagebench.task import Data

PROTOCOL_COLUMNS = ["metric", "value", "95% interval", "over"]


def build_views(
    report: benchrun.Report, build_table: Callable[[Data], benchrun.Table]
) -> Iterator[benchrun.View]:
    if report.counts.missing:
        yield benchrun.View("A partial run", list(_describe_partial_run(report)), on_screen=True)
    if "protocol" in report.details:
        table = build_table(report.details["protocol"])
        remark = "As their scorer gives it: over attempted tasks, with Wilson intervals."
        yield benchrun.View("The authors' result", [remark, table])


def _describe_partial_run(report: benchrun.Report) -> Iterator[str]:
    """Explain why the two accuracies differ: only one is comparable with a complete run."""
    counts = report.counts
    attempt_count = counts.scored + counts.invalid
    total = attempt_count + counts.missing
    overall_accuracy = figure(report.metrics["accuracy"].value)
    attempted_accuracy = figure(report.metrics["exact_decision_accuracy"].value)
    noun = "task"
    if counts.repeats > 1:
        noun = "task repeat"
    yield (
        f"This run is partial: {attempt_count:,} of {counted(total, noun)} attempted. "
        f"accuracy ({overall_accuracy}) counts the missing {counts.missing:,} as wrong. "
        f"exact_decision_accuracy ({attempted_accuracy}), by which the authors rank, "
        "leaves them out. "
        "Where the two differ, compare runs by accuracy."
    )


def build_metric_row(protocol: Data, metric: str, size: str) -> list[str]:
    """Return the cells of `metric` under `PROTOCOL_COLUMNS`."""
    interval = ""
    if bounds := protocol["confidence_intervals_95"][metric]:
        interval = f"{figure(bounds['low'])} to {figure(bounds['high'])}"
    return [metric, figure(protocol[metric]), interval, size]


def make_role_cell(is_reference: bool, is_selected: bool) -> Cell:
    if is_reference and is_selected:
        return Cell("reference, chosen", "good")
    if is_reference:
        return Cell("reference", "good")
    if is_selected:
        return Cell("chosen, wrong", "bad")
    return Cell("")
