"""Names the runs of `table`, and groups the runs that are comparable in one column."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from benchrun.api.saved import load_report
from benchrun.comparison.cells import CellEstimator
from benchrun.comparison.corrections import iter_correction_findings
from benchrun.comparison.runs import (
    has_same_gold,
    is_partial,
    iter_case_mismatches,
    iter_rule_mismatches,
    iter_run_warnings,
)
from benchrun.datatypes.findings import Finding, UsageError
from benchrun.datatypes.values import as_text, listing, show
from benchrun.readers.registry import remove_known_suffixes
from benchrun.readers.sources import PathLike
from benchrun.renderers.layouts.components.formatting import shorten_paths
from benchrun.results.redaction.reports import redact_saved_report
from benchrun.results.report import Report


@dataclass
class Run:
    model: str
    source: str
    """The report's path, for messages."""
    report: Report


@dataclass
class RunGroup:
    """Runs with the same gold and scoring rules. The first run has the most cases."""

    label: str
    runs: dict[str, CellEstimator] = field(default_factory=dict)
    """Keyed by model name."""
    paired_models: set[str] = field(default_factory=set)
    """The models that have the same cases as the first."""

    @property
    def first_report(self) -> Report:
        return next(iter(self.runs.values())).report


def load_named_runs(
    sources: Sequence[Report | PathLike], *, show_private: bool
) -> tuple[list[Run], list[Finding]]:
    """Load the reports, naming each by `model`, else its predictions file, else its report file."""
    if not sources:
        raise UsageError("table requires at least one report")
    runs = []
    for number, raw_source in enumerate(sources, 1):
        report = load_report(raw_source)
        if not show_private:
            report = redact_saved_report(report)
        source = f"report {number}" if isinstance(raw_source, Report) else str(raw_source)
        runs.append(Run(report.meta.get("model", ""), source, report))

    findings: list[Finding] = []
    unnamed_runs = [run for run in runs if not run.model]
    if unnamed_runs:
        names = _choose_names_from_files(unnamed_runs)
        for run, name in zip(unnamed_runs, names, strict=True):
            run.model = name
        message = (
            f"{listing(dict.fromkeys(names))}: named after a file, since no model is recorded; "
            "name each with `score --meta model=NAME`"
        )
        findings.append(Finding(check="table.names", severity="note", message=message))

    conditions = defaultdict(set)
    for run in runs:
        conditions[run.report.benchmark.name].add(run.report.condition)
    for run in runs:
        if run.report.condition and len(conditions[run.report.benchmark.name]) > 1:
            run.model += f" ({run.report.condition})"
    return runs, findings


def _choose_names_from_files(runs: Sequence[Run]) -> list[str]:
    """Return the first file stems that are unique within each benchmark, or else the paths."""
    prediction_stems = [_get_file_stem(run.report.inputs["predictions"].path) for run in runs]
    report_stems = [_get_file_stem(run.source) for run in runs]
    benchmark_names = [run.report.benchmark.name for run in runs]
    for stems in (prediction_stems, report_stems):
        keys = set(zip(benchmark_names, stems, strict=True))
        if all(stems) and len(keys) == len(runs):
            return stems
    return shorten_paths([run.source for run in runs])


def _get_file_stem(path: str) -> str:
    """Return the file name without suffixes, or "" for standard input and in-memory records."""
    if path == "-" or path.startswith("<"):
        return ""
    return remove_known_suffixes(PurePath(path).name)  # a model name may contain a dot


def group_runs(runs: Sequence[Run], metrics: Sequence[str]) -> tuple[list[RunGroup], list[Finding]]:
    """Group comparable runs in input order, with a finding for each extra group of a benchmark.

    `metrics` are those that the table shows. If it is empty, each benchmark shows its primary.
    """
    partitions: list[list[Run]] = []
    # Runs with case hashes sort first: only hashes can match two copies of the same gold.
    for run in sorted(runs, key=lambda run: (-run.report.counts.cases, not run.report.case_hashes)):
        for members in partitions:
            if _can_join(members, run, metrics):
                members.append(run)
                break
        else:
            partitions.append([run])

    index_by_run_id = {id(run): index for index, run in enumerate(runs)}
    partitions.sort(key=lambda members: min(index_by_run_id[id(run)] for run in members))

    group_counts = Counter(members[0].report.benchmark.name for members in partitions)
    run_groups: list[RunGroup] = []
    findings = []
    for members in partitions:
        first = members[0].report
        label = name = first.benchmark.name
        earlier_groups = [
            group for group in run_groups if group.first_report.benchmark.name == name
        ]
        if group_counts[name] > 1:
            label = f"{name} ({len(earlier_groups) + 1})"
        if earlier_groups:
            findings.append(_report_incomparable(earlier_groups[0], label, first, metrics))
        run_groups.append(_build_run_group(label, members))
    return run_groups, findings


def _can_join(members: Sequence[Run], run: Run, metrics: Sequence[str]) -> bool:
    """Return whether `run` has the same scoring rules and gold as `members`.

    A partial run matches any gold that contains its cases, so only the first member and the
    complete runs are used as references.
    """
    first, *others = (member.report for member in members)
    if any(iter_rule_mismatches(first, run.report, members[0].source, metrics or [first.primary])):
        return False
    complete_reports = [report for report in others if not is_partial(report)]
    return any(has_same_gold(report, run.report) for report in (first, *complete_reports))


def _report_incomparable(
    earlier: RunGroup, label: str, report: Report, metrics: Sequence[str]
) -> Finding:
    metrics = metrics or [report.primary]
    reasons = [
        text
        for _, text in iter_rule_mismatches(earlier.first_report, report, earlier.label, metrics)
    ]
    gold_path, earlier_gold_path = shorten_paths(
        [report.inputs["gold"].path, earlier.first_report.inputs["gold"].path]
    )
    if reasons:
        reason = reasons[0]
    else:
        reason = f"its gold ({gold_path}) differs from the other's ({earlier_gold_path})"
    message = f"{label} cannot be compared with {earlier.label}: {reason}"
    return Finding(check="table.apart", severity="warning", message=message)


def _build_run_group(label: str, runs: list[Run]) -> RunGroup:
    run_group = RunGroup(label)
    reports = [run.report for run in runs]
    for run in runs:
        if run.model in run_group.runs:
            sources = listing(other.source for other in runs if other.model == run.model)
            raise UsageError(
                f"{sources} are all runs of {show(run.model)} on {label}; remove one, or rename "
                "it with `benchrun report FILE --meta model=NAME --output NEW.json`"
            )
        run_group.runs[run.model] = CellEstimator(run.report, reports)

        paired_reports = [run_group.runs[model].report for model in run_group.paired_models]
        if not paired_reports:
            paired_reports = [run.report]
        if any(_has_same_cases(report, run.report, label) for report in paired_reports):
            run_group.paired_models.add(run.model)
    return run_group


def _has_same_cases(a: Report, b: Report, label: str) -> bool:
    return not any(iter_case_mismatches(a, b, label))


def iter_group_warnings(
    run_groups: Sequence[RunGroup], metrics: Sequence[str]
) -> Iterator[Finding]:
    """Yield warnings about the runs, except those for which the cells' marks suffice."""
    for run_group in run_groups:
        first = run_group.first_report
        reports = {model: run.report for model, run in run_group.runs.items()}
        shown_metrics = [name for name in metrics or [first.primary] if name in first.metrics]
        yield from iter_correction_findings(reports, shown_metrics, "table.corrected")
        if changed := first.settings.changed_options:
            options = ", ".join(f"{name}={as_text(first.options.get(name))}" for name in changed)
            message = f"{run_group.label} was scored with {options}"
            yield Finding(check="table.options", severity="note", message=message)
        for model, run in run_group.runs.items():
            for check, text in iter_run_warnings(
                run.report, first.primary, metrics or [first.primary]
            ):
                if check not in ("unanswered", "partial"):
                    message = f"{model} on {run_group.label}: {text}"
                    yield Finding(check=f"table.{check}", severity="warning", message=message)
