"""Build a report's views: a summary for the terminal, and per-dataset tables for documents."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any

import benchrun
from benchrun import counted, figure, listing
from benchrun_medbench import charts
from benchrun_medbench.charts import Parts
from benchrun_medbench.layout import FORMAT_VARIANTS, Data
from benchrun_medbench.messages import DIMENSION_DESCRIPTIONS, DISPLAY_NAMES, TERMS, format_points
from benchrun_medbench.selection import THRESHOLDS, TOP_PERCENTS

_NOT_MEASURED_MESSAGES = {
    "Performance": "Not measured: this scope has none of the four formats.",
    "Robustness": "Not measured: it needs letters and at least one other format.",
    "Abstention": "Not measured: it needs the variant NONE or ABSTAIN.",
    "Selection": "Not measured: it needs probabilities with letters or OBS.",
}
_ABSTENTION_COLUMNS = {
    "none": {
        "original_accuracy": "original",
        "none_accuracy": "NONE",
        "delta_pp": "points",
        "slot_flip": "slot flips",
        "correct_to_incorrect_rate": "right to wrong",
        "incorrect_to_correct_rate": "wrong to right",
        "conditional_none_accuracy": "NONE if right before",
    },
    "abstain": {
        "abstention_rate": "withheld",
        "retained_accuracy": "retained accuracy",
        "original_accuracy": "original, all",
        "delta_pp": "points, all",
        "same_subset_original_accuracy": "original, retained",
        "same_subset_delta_pp": "points, retained",
    },
}


def build_views(report: benchrun.Report) -> Iterator[benchrun.View]:
    details = report.details
    result = details["protocol"]
    beyond_protocol = details["beyond_protocol"]
    yield benchrun.View(
        "Scope", list(_describe_scope(report)), on_screen=True, filters=_build_filters(report)
    )
    summaries = {
        "Performance and robustness": _build_format_table(result, "performance, robustness"),
        "Abstention and selection": _summarize_abstention_and_selection(details),
    }
    for title, parts in summaries.items():
        if content := list(parts):
            yield benchrun.View(title, content, on_screen=True, screen_only=True)
    dimensions = {
        "Performance": chain(charts.draw_performance(result), _build_performance_tables(result)),
        "Robustness": chain(charts.draw_robustness(result), _build_robustness_tables(result)),
        "Abstention": chain(charts.draw_abstention(result), _build_abstention_tables(details)),
        "Selection": chain(charts.draw_selection(result), _summarize_most_confident(result)),
    }
    for title, parts in dimensions.items():
        content = list(parts) or [_NOT_MEASURED_MESSAGES[title]]
        yield benchrun.View(title, [DIMENSION_DESCRIPTIONS[title], *content])
    extra_charts = [
        *charts.draw_reliability(beyond_protocol),
        *charts.draw_risk_coverage(beyond_protocol),
    ]
    if extra_charts:
        yield benchrun.View("Beyond the protocol", extra_charts)
    yield benchrun.View("Terms", [benchrun.Table(["term", "meaning"], list(TERMS.items()))])


def _build_filters(report: benchrun.Report) -> dict[str, dict[str, list[str]]]:
    """Group case ids by the variants that they fail. A case that fails any variant loses points."""
    by_variant: dict[str, list[str]] = {}
    failed_ids = []
    for case in report.cases:
        attempts: list[Any] = [*case.repeats] or [case]
        # Each wrong or unanswered variant has a note that starts with its name.
        noted_variants = {
            note.split()[0].rstrip(":") for attempt in attempts for note in attempt.notes
        }
        wrong_variants = [name for name in DISPLAY_NAMES if name in noted_variants]
        for variant in wrong_variants:
            by_variant.setdefault(DISPLAY_NAMES[variant], []).append(case.id)
        if wrong_variants and case.status == "scored":
            failed_ids.append(case.id)
    if not by_variant:
        return {}
    return {"outcome": {"lost points": failed_ids}, "wrong with": by_variant}


def _describe_scope(report: benchrun.Report) -> Parts:
    """Yield what was scored, and each reason that it may not be comparable with the paper."""
    details = report.details
    scope = details["scope"]
    sizes = [counted(len(scope["datasets"]), "dataset"), counted(len(scope["variants"]), "variant")]
    sizes += [counted(scope["cases"], "case"), counted(scope["requests"], "request")]
    is_limited = any(finding.check == "cohort.limit" for finding in report.findings)
    connector = ", narrowed to" if scope["narrowed"] or is_limited else ", with"
    yield f"Scope: {scope['name']}{connector} {', '.join(sizes)}"
    excluded_ids = [
        finding.case for finding in report.findings if finding.check == "cohort.excluded"
    ]
    if excluded_ids:
        affected_datasets = {str(case_id).partition("/")[0] for case_id in excluded_ids}
        emptied_datasets = affected_datasets - set(scope["datasets"])
        suffix = f", and so all of {listing(sorted(emptied_datasets))}" if emptied_datasets else ""
        cases = counted(len(excluded_ids), "case")
        yield f"A smaller cohort: length errors drop {cases}{suffix}"
    if any(finding.check in ("file_hashes", "manifest_counts") for finding in report.findings):
        yield "The files do not match the manifest, so this may not be the scope that it names"
    if details["departures"]:
        yield f"This departs from the protocol: {'; '.join(details['departures'])}"
    if details["undefined"]:
        yield f"Some figures are undefined: {'; '.join(details['undefined'])}"
    yield "Beyond the protocol: intervals, case_accuracy, calibration_error and brier_score"


def _build_format_table(result: Data, title: str) -> Parts:
    """Yield a table of each format's performance and robustness, averaged over datasets."""
    rows = []
    for variant, metrics in result["categories"]["Overall"].items():
        robustness = result["robustness"].get(variant, {})
        row = [DISPLAY_NAMES[variant], figure(metrics["accuracy"]), figure(metrics["macro_f1"])]
        row += [format_points(robustness.get("accuracy_delta_pp"))]
        rows.append(row + [figure(robustness.get(key)) for key in ("flipped", "tv", "js_bits")])
    columns = ["accuracy", "macro-F1", "points", "flips", "variation", "JS bits"]
    if rows:
        yield benchrun.Table([title, *columns], rows)


def _summarize_abstention_and_selection(details: Data) -> Parts:
    result = details["protocol"]
    dataset_counts = details["datasets_averaged"]
    none = result["none"]
    abstain = result["abstain"]
    if none["total_n"]:
        datasets = counted(dataset_counts["none"]["none_accuracy"], "dataset")
        yield (
            f"Abstention, NONE: accuracy {figure(none['original_accuracy'])} becomes "
            f"{figure(none['none_accuracy'])} ({datasets})"
        )
    if abstain["total_n"]:
        # A dataset in which the model always abstains has no retained accuracy.
        offered_count = dataset_counts["abstain"]["abstention_rate"]
        retained_count = dataset_counts["abstain"]["retained_accuracy"]
        yield (
            f"Abstention, ABSTAIN: on what is retained, "
            f"{figure(abstain['same_subset_original_accuracy'])} becomes "
            f"{figure(abstain['retained_accuracy'])} "
            f"({retained_count} of {counted(offered_count, 'dataset')})"
        )
    columns = [f">= {threshold:.2f}" for threshold in THRESHOLDS]
    yield from _build_selection_table(result["thresholds"], columns)


def _build_selection_table(selected: Data, columns: list[str]) -> Parts:
    rows = []
    for variant, levels in selected.items():
        if levels:
            name = DISPLAY_NAMES[variant]
            results = levels.values()
            rows.append([f"{name} accuracy", *(figure(result["accuracy"]) for result in results)])
            rows.append([f"{name} coverage", *(figure(result["coverage"]) for result in results)])
    if rows:
        yield benchrun.Table(["selection", *columns], rows)


def _build_dataset_table(
    result: Data, format_cell: Callable[[Data, str], str], variants: list[str]
) -> benchrun.Table:
    """Build a table of datasets by variants, with cells from `format_cell(dataset, variant)`."""
    rows = []
    for name, dataset in result["datasets"].items():
        cells = [format_cell(dataset, variant) for variant in variants]
        rows.append([name, dataset["category"], f"{dataset['n']:,}", *cells])
    variant_names = [DISPLAY_NAMES[variant] for variant in variants]
    return benchrun.Table(["dataset", "family", "cases", *variant_names], rows)


def _build_performance_tables(result: Data) -> Parts:
    def format_cell(dataset: Data, variant: str) -> str:
        metrics = dataset["variants"].get(variant, {})
        return f"{figure(metrics.get('accuracy'))} / {figure(metrics.get('macro_f1'))}"

    if formats := list(result["categories"]["Overall"]):
        yield "By dataset: accuracy / macro-F1."
        yield _build_dataset_table(result, format_cell, formats)


def _build_robustness_tables(result: Data) -> Parts:
    def format_cell(dataset: Data, variant: str) -> str:
        metrics = dataset["robustness"].get(variant, {})
        delta = format_points(metrics.get("accuracy_delta_pp"))
        return f"{delta} / {figure(metrics.get('flipped'))}"

    formats = [name for name in FORMAT_VARIANTS if name in result["robustness"]]
    if formats:
        yield "By dataset: the change in accuracy, in points / the share of decisions that flip."
        yield _build_dataset_table(result, format_cell, formats)
        yield "The mean over the datasets:"
        yield from _build_format_table(result, "format")
    if (variance := result["robustness"]["accuracy_variance_pp2"]) is not None:
        yield f"The mean variance of a dataset's four accuracies is {variance:.1f} square points."


def _build_abstention_tables(details: Data) -> Parts:
    def format_cells(metrics: Data, keys: Mapping[str, str]) -> Iterator[str]:
        for key in keys:
            yield format_points(metrics[key]) if key.endswith("_pp") else figure(metrics[key])

    result = details["protocol"]
    for section, columns in _ABSTENTION_COLUMNS.items():
        rows = [
            [name, f"{dataset[section]['n']:,}", *format_cells(dataset[section], columns)]
            for name, dataset in result["datasets"].items()
            if section in dataset
        ]
        if rows:
            means = result[section]
            rows.append(["mean", f"{means['total_n']:,}", *format_cells(means, columns)])
            dataset_counts = [str(details["datasets_averaged"][section][key]) for key in columns]
            rows.append(["datasets in the mean", "-", *dataset_counts])
            yield benchrun.Table([section.upper(), "cases", *columns.values()], rows)


def _summarize_most_confident(result: Data) -> Parts:
    columns = [f"top {percent}%" for percent in TOP_PERCENTS]
    yield from _build_selection_table(result["global_top"], columns)
    for variant, distribution in result["distributions"].items():
        if distribution:
            certain = counted(distribution["exact_one"], "case")
            yield (
                f"With {DISPLAY_NAMES[variant]}, confidence has mean "
                f"{figure(distribution['mean'])} "
                f"and deviation {figure(distribution['std'])}. It is exactly 1 in {certain}, "
                f"with {counted(distribution['errors_at_one'], 'error')}."
            )
