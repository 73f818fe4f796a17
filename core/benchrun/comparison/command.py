"""The `compare` command."""

from dataclasses import replace

from benchrun.comparison.cases import build_compared_cases, iter_case_changes
from benchrun.comparison.common import NO_CASES_REASON, restrict_to_common_cases
from benchrun.comparison.corrections import iter_correction_findings, select_compared_metrics
from benchrun.comparison.runs import iter_comparison_warnings, load_runs
from benchrun.comparison.significance import (
    build_leaderboard,
    check_regressions,
    compare_pairs,
    format_verdict,
)
from benchrun.comparison.slices import CaseColumns, compute_slice_differences
from benchrun.comparison.suspects import find_suspects
from benchrun.datatypes.findings import (
    DataError,
    Finding,
    GateError,
    UsageError,
    filter_failures,
    sort_findings,
)
from benchrun.datatypes.values import format_unknown_name, listing
from benchrun.hooks.manager import create_plugin_manager
from benchrun.readers.sources import Outputs, PathLike
from benchrun.renderers.result_writer import create_result_writer
from benchrun.results.comparison import Comparison, Pair, RunInfo, select_case_metric
from benchrun.results.migrations import get_limits
from benchrun.results.redaction.reports import reveals_private_gold
from benchrun.results.redaction.results import redact_comparison
from benchrun.results.report import Report


def compare(
    *reports: Report | PathLike,
    output: Outputs = None,
    format: str | None = None,
    force: bool = False,
    metric: str | None = None,
    fail_on_regression: bool = False,
    common: bool = False,
    show_private: bool = False,
) -> Comparison:
    """Test whether runs on the same gold differ significantly.

    The tests are paired and clustered by group. A difference is the earlier run minus the later.

    Args:
        *reports: Two or more runs. Each is a `Report`, a saved JSON report or a run directory.
        output: A file or several to write. Each suffix selects a format; `-` is standard output.
        format: The format for standard output, and for a file without a suffix.
        force: Replace an existing output even if it may hold a user's work.
        metric: The metric for the verdict, leaderboard and gate. Defaults to the primary metric.
        fail_on_regression: Fail if the first run is significantly worse than any other, or if
            there are too few groups to detect a regression.
        common: Compare runs on different versions of gold, on the cases that did not change.
        show_private: Do not redact a report that holds the answers of private gold.

    Returns:
        The differences in every metric and slice, a leaderboard, the cases on which the runs
        differ, and for three or more runs the suspect labels.

    Raises:
        DataError: If the runs differ in their benchmark, scoring rules or options, or without
            `common` in their gold or cases.
        GateError: If `fail_on_regression` fails. The outputs are written first, and the error's
            `report` is the comparison.
        UsageError: If there are fewer than two runs, or the metric or a format is unknown.

    Example:
        >>> _ = benchrun.new("quiz", yaml_only=True)
        >>> gold = "quiz/example/data/test.jsonl"
        >>> perfect = benchrun.score("quiz", gold, benchrun.baseline("quiz", gold, "oracle"))
        >>> comparison = benchrun.compare(perfect, benchrun.score("quiz"))
        >>> pair = comparison.pairs[0]
        >>> round(pair.difference, 3), pair.p_value  # 4 more of 12 is not significant
        (0.333, 0.125)
    """
    write_result = create_result_writer(
        create_plugin_manager(), Comparison.kind, output, format, *reports, force=force
    )
    runs = load_runs(reports, common, metric)
    first = next(iter(runs.values()))
    metric_name = _validate_metric_name(metric or first.primary, first)

    findings: list[Finding] = []
    if common:
        _require_mean_over_cases(metric_name, first)
        runs, findings = restrict_to_common_cases(runs)

    first, second, *other_runs = runs.values()
    metric_result = first.metrics[metric_name]
    pairs = _compare_all_metrics(runs, first, metric_name)

    run_infos = _build_run_infos(runs)
    results_by_run = {run.name: run.metrics[metric_name] for run in run_infos}
    standings = build_leaderboard(results_by_run, pairs[metric_name])

    per_case_metric = select_case_metric(first.metrics, metric_name)
    case_metric = None
    if first.cases and second.cases and not other_runs:
        case_metric = per_case_metric
    suspect_labels = find_suspects(runs, select_case_metric(first.metrics, first.primary))

    findings += iter_comparison_warnings(runs, metric_name)
    findings += iter_correction_findings(runs, list(pairs), "compare.corrected")
    if fail_on_regression:
        findings += check_regressions(pairs[metric_name], metric_result)

    all_pairs = [pair for metric_pairs in pairs.values() for pair in metric_pairs]
    result = Comparison(
        format="benchrun.comparison/1",
        benchmark=first.benchmark,
        notice=first.notice,
        gold=first.inputs["gold"],
        answers=first.answers,
        runs=run_infos,
        metric=metric_name,
        verdict=format_verdict(standings, pairs[metric_name], metric_result),
        pairs=_add_slice_differences(all_pairs, runs, {metric_name, per_case_metric}),
        leaderboard=standings,
        case_metric=case_metric,
        changes=list(iter_case_changes(first, second, case_metric)) if case_metric else [],
        findings=sort_findings(findings),
        suspects=suspect_labels,
        cases=build_compared_cases(runs, per_case_metric, suspect_labels),
    )
    if not show_private and any(reveals_private_gold(report) for report in runs.values()):
        result = redact_comparison(result)

    write_result(result)
    _raise_for_gate_failures(result, findings)
    return result


def _compare_all_metrics(
    runs: dict[str, Report], first: Report, selected_metric: str
) -> dict[str, list[Pair]]:
    """Return the tested pairs of runs for each metric of `first`, with `selected_metric` first."""
    metric_names = sorted(first.metrics, key=lambda name: name != selected_metric)
    pairs = {name: compare_pairs(runs, name) for name in metric_names}
    if any(pair.reason == NO_CASES_REASON for pair in pairs[selected_metric]):
        raise DataError(f"cannot compare {selected_metric}: {NO_CASES_REASON}")
    return pairs


def _build_run_infos(runs: dict[str, Report]) -> list[RunInfo]:
    run_infos: list[RunInfo] = []
    for name, report in runs.items():
        metrics = select_compared_metrics(report, runs)
        limits = get_limits(report)
        run_infos.append(
            RunInfo(name, report.condition, report.meta, report.counts, metrics, limits)
        )
    return run_infos


def _raise_for_gate_failures(result: Comparison, findings: list[Finding]) -> None:
    failures = filter_failures(findings)
    if failures:
        error = GateError("the candidate fails its gate", failures)
        error.report = result
        raise error


def _validate_metric_name(name: str, report: Report) -> str:
    """Return `name`, or raise `UsageError` if the metric is unknown or has no direction."""
    if name not in report.metrics:
        raise UsageError(format_unknown_name("metric", name, list(report.metrics)))
    if report.metrics[name].better is None:
        raise UsageError(
            f"metric {name} has no direction (`better` is null); choose another --metric"
        )
    return name


def _require_mean_over_cases(name: str, report: Report) -> None:
    if report.metrics[name].over != "case":
        case_metrics = [other for other, metric in report.metrics.items() if metric.over == "case"]
        if case_metrics:
            hint = f"choose {listing(case_metrics)} with --metric"
        else:
            hint = "rescore on one gold file"
        raise UsageError(f"--common cannot compute {name}, which is not a per-case mean; {hint}")


def _add_slice_differences(
    pairs: list[Pair], runs: dict[str, Report], displayed_metrics: set[str | None]
) -> list[Pair]:
    """Add per-slice differences. With more than two runs, only `displayed_metrics` get them."""
    columns = CaseColumns(runs)
    sliced_pairs = []
    for pair in pairs:
        needs_slices = len(runs) == 2 or pair.metric in displayed_metrics
        needs_slices &= not pair.corrected  # uncorrected slices would not add up to the difference
        slices = compute_slice_differences(pair, runs, columns) if needs_slices else {}
        sliced_pairs.append(replace(pair, slices=slices))
    return sliced_pairs
