"""The `table` command."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import NamedTuple

from benchrun.benchmarks.plugin import load_plugin
from benchrun.comparison.cells import CellEstimate
from benchrun.comparison.limits import find_limit, has_same_coverage
from benchrun.comparison.magnitudes import get_reflection, reflect_influence
from benchrun.comparison.run_groups import (
    RunGroup,
    group_runs,
    iter_group_warnings,
    load_named_runs,
)
from benchrun.datatypes.directions import orient_value
from benchrun.datatypes.findings import Finding, UsageError, sort_findings
from benchrun.datatypes.values import format_unknown_name, listing
from benchrun.hooks.discovery import find_entry_points
from benchrun.hooks.manager import create_plugin_manager
from benchrun.readers.sources import Outputs, PathLike
from benchrun.renderers.result_writer import create_result_writer
from benchrun.results.migrations import get_limits
from benchrun.results.report import Report
from benchrun.results.score_table import (
    ScoreCell,
    ScoreColumn,
    ScoreMark,
    ScoreRow,
    ScoreSection,
    ScoreTable,
)
from benchrun.stats.paired import SIGNIFICANCE_LEVEL, adjust_holm, run_paired_test
from benchrun.stats.prediction_powered import run_corrected_test

MAX_SLICE_VALUES = 200
"""The maximum number of slice values that get a column, for one group of runs."""

# Two scores that agree to this precision differ only by floating-point error.
_TIE_DECIMALS = 12
_TIE_TOLERANCE = 1e-12


class _Column(NamedTuple):
    header: ScoreColumn
    run_group: RunGroup
    estimates: dict[str, CellEstimate]
    """Keyed by model name."""


def table(
    *reports: Report | PathLike,
    output: Outputs = None,
    format: str | None = None,
    force: bool = False,
    metrics: Sequence[str] | str = (),
    slices: Sequence[str] | str = (),
    show_private: bool = False,
) -> ScoreTable:
    """Build a table of several models' scores, with a column for each benchmark.

    Bold marks the best score in a column and every score not significantly different from it.
    Runs that differ in their gold, rules or options get separate columns. If all runs share one
    benchmark and `metrics` and `slices` are empty, the benchmark's own tables are appended.

    Args:
        *reports: The runs. Each is a `Report`, a saved JSON report or a run directory. Runs
            with the same `model` in their `meta` share a row.
        output: A file or several to write: `.md`, `.tex`, `.csv`, `.html`, `.json` or `.txt`.
        format: The format for standard output, and for a file without a suffix.
        force: Replace an existing output even if it may hold a user's work.
        metrics: The metrics that get a column. By default, each benchmark's primary.
        slices: The slices whose values each get a column too. `NAME=VALUE` picks one value.
        show_private: Do not redact a report that holds the answers of private gold.

    Returns:
        The tables, with each cell's value and interval.

    Raises:
        DataError: If a file is not a saved report.
        UsageError: If no benchmark has a metric or slice, or two runs would fill the same cell.

    Example:
        >>> _ = benchrun.new("quiz", yaml_only=True)
        >>> gold = "quiz/example/data/test.jsonl"
        >>> oracle = benchrun.baseline("quiz", gold, "oracle")
        >>> large = benchrun.score("quiz", gold, oracle, meta={"model": "large"})
        >>> small = benchrun.score("quiz", meta={"model": "small"})
        >>> scores = benchrun.table(large, small, output="scores.tex")
        >>> [(row.model, row.cells[0].bold) for row in scores.tables[0].rows]  # too few cases
        [('large', True), ('small', True)]
    """
    write_result = create_result_writer(
        create_plugin_manager(), ScoreTable.kind, output, format, *reports, force=force
    )
    metrics = _to_unique_list(metrics)
    slices = _to_unique_list(slices)
    runs, findings = load_named_runs(reports, show_private=show_private)
    run_groups, grouping_findings = group_runs(runs, metrics)
    findings += [
        *grouping_findings,
        *iter_group_warnings(run_groups, metrics),
        *_check_names(run_groups, metrics, slices),
    ]
    overview_title = run_groups[0].label if len(run_groups) == 1 else "Scores by benchmark"
    columns = {overview_title: list(_iter_requested_columns(run_groups, metrics, slices))}
    if not (metrics or slices) and len({run.report.benchmark.name for run in runs}) == 1:
        for run_group in run_groups:
            for title, plugin_columns in _build_plugin_columns(run_group).items():
                columns[f"{run_group.label}: {title}"] = plugin_columns
    models = list(dict.fromkeys(run.model for run in runs))
    result = ScoreTable(
        format="benchrun.table/1",
        tables=[
            _build_section(title, section_columns, models)
            for title, section_columns in columns.items()
        ],
        notices=list(dict.fromkeys(run.report.notice for run in runs if run.report.notice)),
        findings=sort_findings(findings),
    )
    write_result(result)
    return result


def _to_unique_list(names: Sequence[str] | str) -> list[str]:
    if isinstance(names, str):
        return [names]
    return list(dict.fromkeys(names))


def _check_names(
    run_groups: Sequence[RunGroup], metrics: Sequence[str], slices: Sequence[str]
) -> Iterator[Finding]:
    """Raise `UsageError` for an unknown metric or slice; warn of a benchmark with no column."""
    _check_metric_names(run_groups, metrics)
    _check_slice_selectors(run_groups, slices)
    for run_group in run_groups:
        if metrics and not run_group.first_report.metrics.keys() & set(metrics):
            message = f"{run_group.label} is omitted: it has none of the metrics {listing(metrics)}"
            yield Finding(check="table.metric", severity="warning", message=message)


def _check_metric_names(run_groups: Sequence[RunGroup], metrics: Sequence[str]) -> None:
    known_names: list[str] = []
    for run_group in run_groups:
        known_names += run_group.first_report.metrics
    for name in metrics:
        if name not in known_names:
            raise UsageError(format_unknown_name("metric", name, _to_unique_list(known_names)))


def _check_slice_selectors(run_groups: Sequence[RunGroup], selectors: Sequence[str]) -> None:
    """Raise `UsageError` if a selector, `NAME` or `NAME=VALUE`, matches no slice value."""
    values: list[tuple[str, str]] = []
    for run_group in run_groups:
        values += _list_slice_values(run_group)
    known_names = _to_unique_list([name for name, _ in values])

    for selector in selectors:
        if _select_slice_values(values, [selector]):
            continue
        if not known_names:
            raise UsageError(f"unknown slice {selector}: these reports have no slices")
        candidates = [
            f"{name}={value}" for name, value in values if selector.startswith(f"{name}=")
        ]
        raise UsageError(format_unknown_name("slice", selector, candidates or known_names))


def _list_slice_values(run_group: RunGroup) -> list[tuple[str, str]]:
    """Return the distinct (slice name, value) pairs of the runs in `run_group`."""
    pairs: list[tuple[str, str]] = []
    for run in run_group.runs.values():
        for name, values in run.report.slices.items():
            pairs += [(name, value) for value in values]
    return list(dict.fromkeys(pairs))


def _select_slice_values(
    values: Sequence[tuple[str, str]], selectors: Sequence[str]
) -> list[tuple[str, str]]:
    """Return the `values` that each selector, `NAME` or `NAME=VALUE`, matches."""
    selected_values: list[tuple[str, str]] = []
    for selector in selectors:
        for name, value in values:
            if selector in (name, f"{name}={value}"):
                selected_values.append((name, value))
    return selected_values


def _iter_requested_columns(
    run_groups: Sequence[RunGroup], metrics: Sequence[str], slices: Sequence[str]
) -> Iterator[_Column]:
    """Yield a column for each requested metric, and for each requested slice value."""
    for run_group in run_groups:
        first = run_group.first_report
        runs = run_group.runs.items()
        selected_values = _select_slice_values(_list_slice_values(run_group), slices)
        if len(selected_values) > MAX_SLICE_VALUES:
            raise UsageError(
                f"the slices have {len(selected_values):,} values in {run_group.label}, but the "
                f"limit is {MAX_SLICE_VALUES}; select values with --slice NAME=VALUE"
            )
        names = [name for name in metrics or [first.primary] if name in first.metrics]
        label = f"{run_group.label} " if len(run_groups) > 1 else ""
        for name in names:
            overall_header = ScoreColumn(
                heading=label + name,
                benchmark=first.benchmark.name,
                metric=name,
                better=first.metrics[name].better,
            )
            yield _Column(
                overall_header, run_group, {model: run.estimate_metric(name) for model, run in runs}
            )
            prefix = f"{label}{name}, " if len(names) > 1 else label
            for slice_name, value in dict.fromkeys(selected_values):
                heading = f"{prefix}{slice_name} = {value}"
                header = replace(
                    overall_header, heading=heading, slice=slice_name, slice_value=value
                )
                estimates = {
                    model: run.estimate_slice(name, slice_name, value) for model, run in runs
                }
                yield _Column(
                    header, run_group, {model: cell for model, cell in estimates.items() if cell}
                )


def _build_plugin_columns(run_group: RunGroup) -> dict[str, list[_Column]]:
    """Return the columns of the plugin's tables by title, omitting columns with no values."""
    benchmark = run_group.first_report.benchmark
    if benchmark.name not in find_entry_points():
        return {}
    plugin = load_plugin(benchmark.name)
    if plugin.benchmark.version != benchmark.version:
        return {}
    columns: dict[tuple[str, str], _Column] = {}
    for model, run in run_group.runs.items():
        if run.report.settings.private:
            continue
        for entry in plugin.build_table_entries(run.report):
            cell = run.estimate_entry(entry)
            header = ScoreColumn(
                heading=entry.column,
                benchmark=benchmark.name,
                metric=entry.metric,
                better=cell.better,
            )
            column = columns.setdefault((entry.table, entry.column), _Column(header, run_group, {}))
            column.estimates[model] = cell
    tables: dict[str, list[_Column]] = {}
    for (title, _), column in columns.items():
        if any(cell.estimate.value is not None for cell in column.estimates.values()):
            tables.setdefault(title, []).append(column)
    return tables


def _build_section(title: str, columns: Sequence[_Column], models: Sequence[str]) -> ScoreSection:
    cells = [_build_cells(column) for column in columns]
    rows = [ScoreRow(model, [column.get(model) for column in cells]) for model in models]
    nonempty_rows = [row for row in rows if any(row.cells)]
    return ScoreSection(title, [column.header for column in columns], nonempty_rows)


def _build_cells(column: _Column) -> dict[str, ScoreCell]:
    defined = {
        model: cell for model, cell in column.estimates.items() if cell.estimate.value is not None
    }
    is_ranked = column.header.better is not None and len(defined) > 1
    comparable = _select_comparable(column, defined)
    ties = _find_ties_with_best(comparable) if is_ranked and comparable else {}
    cells = {}
    for model, cell in column.estimates.items():
        report = column.run_group.runs[model].report
        estimate = cell.estimate
        limits = [limit for limit in get_limits(report) if limit.applies_to(column.header.metric)]
        marks: list[ScoreMark] = list(dict.fromkeys(limit.kind for limit in limits))
        if cell.is_corrected:
            marks.append("corrected")
        if is_ranked and model in defined and model not in ties:
            marks.append("untested")
        cells[model] = ScoreCell(
            value=estimate.value,
            ci95=estimate.ci95,
            n=estimate.n or None,
            bold=ties.get(model, False),
            marks=marks,
            limits=[limit.message for limit in limits],
        )
    return cells


def _select_comparable(
    column: _Column, estimates: Mapping[str, CellEstimate]
) -> dict[str, CellEstimate]:
    """Return the `estimates` that cover the same cases as the run with the widest coverage."""
    metric = column.header.metric
    run_group = column.run_group
    reports = {
        model: run_group.runs[model].report
        for model in estimates
        if model in run_group.paired_models
    }
    if not reports:
        return {}

    def get_coverage_key(report: Report) -> tuple[int, str]:
        limit = find_limit(report, "answered_only", metric)
        if not limit:
            return 0, ""
        return limit.count or 0, limit.cases_hash or ""

    reference = min(reports.values(), key=get_coverage_key)
    models = [model for model in reports if has_same_coverage(reference, reports[model], metric)]
    if len(models) == 1 and len(reports) > 1:
        return {}  # no test is possible, so no run is the best
    return {model: estimates[model] for model in models}


def _find_ties_with_best(estimates: Mapping[str, CellEstimate]) -> dict[str, bool]:
    """Return, for each model, whether it is statistically tied with the best model.

    A model that cannot be tested against the best is omitted.
    """
    better = next(iter(estimates.values())).better
    values = {}
    influences = {}
    for model, cell in estimates.items():
        value = cell.estimate.value or 0
        values[model] = get_reflection(value, better) * value
        influences[model] = reflect_influence(cell.influence, value, better)

    def get_rank_key(model: str) -> tuple[float, bool]:
        # Among models with the top value, prefer one with influence values, which the test needs.
        is_testable = bool(estimates[model].influence or estimates[model].corrected_mean)
        return round(orient_value(values[model], better), _TIE_DECIMALS), is_testable

    best = max(estimates, key=get_rank_key)

    @cache
    def compute_p_value(a: str, b: str) -> float | None:
        cell_a = estimates[a]
        influence_a = influences[a]
        influence_b = influences[b]
        mean_a = cell_a.corrected_mean
        mean_b = estimates[b].corrected_mean
        if mean_a and mean_b:
            return run_corrected_test(mean_a, mean_b, cell_a.range).p_value
        if not (influence_a and influence_b):
            return None
        difference = values[a] - values[b]
        groups = cell_a.estimate.groups
        return run_paired_test(difference, influence_a, influence_b, cell_a.range, groups).p_value

    pairs = list(combinations(estimates, 2))
    p_values = {pair: compute_p_value(*pair) for pair in pairs if best in pair}
    # Holm's adjustment needs every pair's test, but affects the outcome only in this range.
    if any(_is_borderline(p_value, len(pairs)) for p_value in p_values.values()):
        adjusted = adjust_holm([compute_p_value(*pair) for pair in pairs])
        p_values = dict(zip(pairs, adjusted, strict=True))

    ties = {}
    for (a, b), p_value in p_values.items():
        if best in (a, b) and p_value is not None:
            other_model = a if b == best else b
            ties[other_model] = p_value >= SIGNIFICANCE_LEVEL
    for model in estimates:
        if abs(values[model] - values[best]) < _TIE_TOLERANCE:
            ties[model] = True
    return ties


def _is_borderline(p_value: float | None, test_count: int) -> bool:
    """Return whether an adjustment for `test_count` tests could make `p_value` insignificant."""
    if p_value is None:
        return False
    return SIGNIFICANCE_LEVEL / test_count <= p_value < SIGNIFICANCE_LEVEL
