"""The `label` command."""

from functools import partial

from benchrun.api.saved import load_report
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import Data, format_unknown_name
from benchrun.human_labels.correction import explain_uncorrectable
from benchrun.human_labels.sheet import CONTEXT_COLUMNS, build_sheet
from benchrun.output.data_files import RECORD_FORMATS, serialize_records
from benchrun.output.guard import are_blank, check_records_output
from benchrun.output.writing import plan_outputs, write_output
from benchrun.readers.sources import Outputs, PathLike
from benchrun.results.redaction.reports import reveals_private_gold
from benchrun.results.redaction.scope import (
    build_disclosure_error,
    protect_private_gold,
    resolve_privacy,
)
from benchrun.results.report import Report
from benchrun.stats.prediction_powered import MIN_LABELLED_GROUPS


@protect_private_gold
def label(
    report: Report | PathLike,
    *,
    metric: str | None = None,
    sample: int = 100,
    seed: int = 0,
    output: Outputs = None,
    format: str | None = None,
    force: bool = False,
    show_private: bool = False,
) -> list[Data]:
    """Draw a random sample of answers for a person to label, without their scores.

    Pass the filled rows to `score` as `labels`, to correct the metric.

    Args:
        report: A `Report` with its cases, a saved JSON report or a run directory.
        metric: The metric to label. Defaults to the primary metric.
        sample: The number of whole groups to draw. A case without a group is a group of one.
        seed: The seed of the sample.
        output: A file to write, or several: `.csv`, `.tsv`, `.jsonl` or `.json`. `-` is standard
            output. By default nothing is written.
        format: The format for standard output: `csv`, `tsv`, `jsonl` or `json`.
        force: Replace an existing output even if it may hold a user's work.
        show_private: Allow a report that holds the answers of private gold.

    Returns:
        A dict for each sampled answer, with `id`, `question`, `reference`, `answer`, a blank
        label under the metric's name, and `answer_hash`. With repeats, it also has `repeat`.

    Raises:
        UsageError: If the report has no cases, the metric is not a mean over cases, or an output
            already has labels.

    Example:
        >>> _ = benchrun.new("quiz", yaml_only=True)
        >>> rows = benchrun.label(benchrun.score("quiz"), sample=5, output="labels.csv")
        >>> list(rows[0])
        ['id', 'question', 'reference', 'answer', 'accuracy', 'answer_hash']
    """
    if sample < MIN_LABELLED_GROUPS:
        raise UsageError(f"--sample must be at least {MIN_LABELLED_GROUPS}, not {sample}")
    formats = plan_outputs(output, format, [report], RECORD_FORMATS, "csv")
    report = load_report(report)
    if resolve_privacy(None, is_listed=reveals_private_gold(report)):
        raise build_disclosure_error("label")
    if not report.cases:
        hint = "with --show-private" if report.settings.private else "without --no-scenario-details"
        raise UsageError(f"this report has no cases to label; score again {hint}")
    metric = metric or report.primary
    if metric not in report.metrics:
        raise UsageError(format_unknown_name("metric", metric, list(report.metrics)))
    reason = explain_uncorrectable(report, metric)
    if reason:
        raise UsageError(f"{reason}; choose another --metric")
    rows = build_sheet(report, metric, sample, seed)
    if not rows:
        raise UsageError(f"this report has no valid prediction to label for {metric}")

    texts = {name: "".join(serialize_records(rows, formats[name])) for name in formats}
    if not force:
        is_blank = partial(are_blank, id_fields=CONTEXT_COLUMNS - report.metrics.keys())
        for name, text in texts.items():
            check_records_output(name, formats[name], text, "a sheet of blank labels", is_blank)
    for name, text in texts.items():
        write_output(name, [text])
    return rows
