"""Uses the scores that human labels have corrected, if every compared run has one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from msgspec import UNSET

from benchrun.comparison.magnitudes import get_reflection
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.results import MetricResult
from benchrun.datatypes.values import listing
from benchrun.human_labels.correction import compute_corrected_mean
from benchrun.results.report import Report
from benchrun.stats.prediction_powered import CorrectedMean


def is_corrected(reports: Iterable[Report], metric: str) -> bool:
    """Return whether `metric` has a corrected value in all of `reports`."""
    return all(report.metrics[metric].corrected for report in reports)


def substitute_correction(metric: MetricResult) -> MetricResult:
    """Return `metric` with its corrected value, error and interval, if it has them."""
    if not (corrected := metric.corrected):
        return metric
    return replace(
        metric, value=corrected.value, stderr=corrected.stderr, ci95=corrected.ci95, bounds=UNSET
    )


def compute_compared_mean(report: Report, metric: str) -> CorrectedMean | None:
    """Return the input of a corrected test. With `better: zero`, it is that of the magnitude."""
    mean = compute_corrected_mean(report, metric)
    if mean and get_reflection(mean.value, report.metrics[metric].better) < 0:
        return mean._replace(value=-mean.value, effects=-mean.effects)
    return mean


def select_compared_metrics(report: Report, runs: Mapping[str, Report]) -> dict[str, MetricResult]:
    """Return the metrics of `report`, with a corrected value only where all `runs` have one."""
    metrics: dict[str, MetricResult] = {}
    for name, metric in report.metrics.items():
        if metric.corrected and is_corrected(runs.values(), name):
            metrics[name] = substitute_correction(metric)
        else:
            metrics[name] = replace(metric, corrected=UNSET)
    return metrics


def iter_correction_findings(
    runs: Mapping[str, Report], metrics: Iterable[str], check: str
) -> Iterator[Finding]:
    """Yield a note for each metric that all runs correct, and a warning if only some do."""
    for metric in metrics:
        uncorrected = [name for name, run in runs.items() if not run.metrics[metric].corrected]
        benchmark = next(iter(runs.values())).benchmark.name
        subject = f"{metric} of {benchmark}"
        if not uncorrected:
            message = f"{subject} is corrected by human labels; its slices and cases are not"
            yield Finding(check=check, severity="note", message=message)
        elif len(uncorrected) < len(runs):
            message = (
                f"{subject} is uncorrected in every run, because of the runs without labels: "
                f"{listing(uncorrected)}; score those with --labels"
            )
            yield Finding(check=check, severity="warning", message=message)
