"""One run's entries in the multi-model tables of `benchrun table`.

Every value comes from `details.protocol`. `details.by_case` adds its interval and paired test.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import benchrun
from benchrun import TableEntry
from benchrun_medbench.cases import get_accepted_labels
from benchrun_medbench.layout import ABSTAIN, FAMILIES, LETTERS, NONE, REFORMATTED_VARIANTS, Data
from benchrun_medbench.messages import DISPLAY_NAMES
from benchrun_medbench.metrics import compute_macro_f1, make_f1_counts

Entries = Iterator[TableEntry]
CaseValues = Sequence[Any]

_make_averaged_entry = partial(TableEntry, equal_weight="dataset")
_make_delta_entry = partial(_make_averaged_entry, better=None, range=(-100, 100))


def build_table_entries(report: benchrun.Report) -> Entries:
    """Return the entries, with the scope in each title: subset scores differ from the paper's."""
    scope = report.details["scope"]["name"]
    return (replace(entry, table=f"{entry.table} ({scope})") for entry in _build_entries(report))


def _build_entries(report: benchrun.Report) -> Entries:
    protocol = report.details["protocol"]
    # A report without cases, or saved before `by_case` existed, has values but no intervals.
    by_case = report.details.get("by_case", {}) if report.cases else {}
    if LETTERS in protocol["categories"]["Overall"]:
        yield from _build_performance_entries(report, protocol, by_case)
    yield from _build_robustness_entries(protocol["robustness"], by_case)
    if protocol["none"]["total_n"]:
        yield from _build_none_entries(protocol["none"], by_case)
    if protocol["abstain"]["total_n"]:
        yield from _build_abstain_entries(protocol["abstain"], by_case)
    yield from _build_selection_entries(protocol, by_case)


def _build_performance_entries(report: benchrun.Report, protocol: Data, by_case: Data) -> Entries:
    correctness = _get_case_values(by_case, "right", LETTERS)
    counts = _get_f1_counts(report, protocol, by_case)
    families = {name: protocol["categories"][name][LETTERS] for name in FAMILIES}
    datasets = {
        name: result["variants"].get(LETTERS) for name, result in protocol["datasets"].items()
    }
    for slice_name, metrics_by_name in (("family", families), ("dataset", datasets)):
        accuracy_title = f"accuracy by {slice_name}"
        f1_title = f"macro-F1 by {slice_name}"
        for name, metrics in metrics_by_name.items():
            if metrics is None:
                continue
            is_member = [name in case.slices[slice_name] for case in report.cases]
            yield _make_averaged_entry(
                accuracy_title,
                name,
                metrics["accuracy"],
                by_case=_apply_mask(correctness, is_member),
            )
            member_counts = _apply_mask(counts, is_member)
            yield TableEntry(
                f1_title,
                name,
                metrics["macro_f1"],
                by_case=member_counts,
                function=compute_macro_f1,
            )
        yield TableEntry(accuracy_title, "overall", metric="accuracy")
        yield TableEntry(f1_title, "overall", metric="macro_f1")


def _get_f1_counts(report: benchrun.Report, protocol: Data, by_case: Data) -> CaseValues:
    """Return each case's F1 counts, or `None` for a case that does not count in macro-F1."""
    predicted_labels = by_case.get("decided", [])
    correctness = _get_case_values(by_case, "right", LETTERS)
    counts = []
    for case, predicted, is_correct in zip(
        report.cases, predicted_labels, correctness, strict=False
    ):
        (name,) = case.slices["dataset"]
        labels = get_accepted_labels(case.expected["reference"])
        dataset = (name, protocol["datasets"][name]["classes"])
        is_counted = is_correct is not None and len(labels) == 1
        counts.append(make_f1_counts(dataset, labels[0], predicted) if is_counted else None)
    return counts


def _build_robustness_entries(robustness: Data, by_case: Data) -> Entries:
    metrics_by_variant = {
        variant: robustness[variant] for variant in REFORMATTED_VARIANTS if variant in robustness
    }
    title = "robustness, change in accuracy from letters, in points"
    for variant, metrics in metrics_by_variant.items():
        before = _get_case_values(by_case, "right", LETTERS)
        after = _get_case_values(by_case, "right", variant)
        deltas = _compute_case_deltas(before, after)
        yield _make_delta_entry(
            title, DISPLAY_NAMES[variant], metrics["accuracy_delta_pp"], by_case=deltas
        )
    variance = robustness["accuracy_variance_pp2"]
    yield TableEntry(title, "variance of the four", variance, better="lower")
    titles = {
        "flipped": "robustness, share of decisions that flip",
        "tv": "robustness, total variation",
        "js_bits": "robustness, Jensen-Shannon divergence in bits",
    }
    for key, title in titles.items():
        for variant, metrics in metrics_by_variant.items():
            values = _get_case_values(by_case, key, variant)
            yield _make_averaged_entry(
                title, DISPLAY_NAMES[variant], metrics[key], by_case=values, better="lower"
            )
    yield TableEntry(titles["flipped"], "mean", metric="flip_rate")


def _build_none_entries(none: Data, by_case: Data) -> Entries:
    title = "abstention, NONE in place of the right option"
    after = _get_case_values(by_case, "right", NONE)
    has_none_variant = [value is not None for value in after]
    before = _apply_mask(_get_case_values(by_case, "right", LETTERS), has_none_variant)
    deltas = _compute_case_deltas(before, after)
    became_incorrect = [None if delta is None else delta < 0 for delta in deltas]
    became_correct = [None if delta is None else delta > 0 for delta in deltas]
    make_entry = partial(_make_averaged_entry, title)
    yield make_entry("original accuracy", none["original_accuracy"], by_case=before)
    yield TableEntry(title, "NONE accuracy", metric="none_accuracy")
    yield _make_delta_entry(title, "change in points", none["delta_pp"], by_case=deltas)
    yield make_entry(
        "slot flips",
        none["slot_flip"],
        by_case=_get_case_values(by_case, "flipped", NONE),
        better=None,
    )
    yield make_entry(
        "right to wrong",
        none["correct_to_incorrect_rate"],
        by_case=became_incorrect,
        better="lower",
    )
    yield make_entry(
        "wrong to right", none["incorrect_to_correct_rate"], by_case=became_correct, better=None
    )
    yield make_entry(
        "NONE if right before",
        none["conditional_none_accuracy"],
        by_case=_apply_mask(after, before),
    )


def _build_abstain_entries(abstain: Data, by_case: Data) -> Entries:
    title = "abstention, ABSTAIN as an extra option"
    is_retained = [abstained == 0 for abstained in by_case.get("abstained", [])]
    before = _apply_mask(_get_case_values(by_case, "right", LETTERS), is_retained)
    deltas = _compute_case_deltas(before, _get_case_values(by_case, "right", ABSTAIN))
    yield TableEntry(title, "withheld", metric="abstention_rate")
    yield TableEntry(title, "retained accuracy", metric="retained_accuracy")
    original = abstain["same_subset_original_accuracy"]
    yield _make_averaged_entry(title, "original, retained", original, by_case=before)
    yield _make_delta_entry(
        title, "points, retained", abstain["same_subset_delta_pp"], by_case=deltas
    )
    yield _make_delta_entry(title, "points, all", abstain["delta_pp"])


def _build_selection_entries(protocol: Data, by_case: Data) -> Entries:
    for variant, thresholds in protocol["thresholds"].items():
        title = f"selection with {DISPLAY_NAMES[variant]}"
        correctness = _get_case_values(by_case, "right", variant)
        ranks = _get_case_values(by_case, "rank", variant)
        for threshold, metrics in (thresholds or {}).items():
            column = f"\N{GREATER-THAN OR EQUAL TO} {float(threshold):.2f}"
            selected_count = metrics["n"]
            is_selected = [None if rank is None else rank < selected_count for rank in ranks]
            values = _apply_mask(correctness, is_selected)
            yield TableEntry(
                f"{title}, accuracy by confidence", column, metrics["accuracy"], by_case=values
            )
            yield TableEntry(
                f"{title}, coverage by confidence",
                column,
                metrics["coverage"],
                by_case=is_selected,
                better=None,
            )
        for percent, metrics in (protocol["global_top"][variant] or {}).items():
            is_top_ranked = [rank is not None and rank < metrics["n"] for rank in ranks]
            values = _apply_mask(correctness, is_top_ranked)
            column = f"top {percent}%"
            accuracy = metrics["accuracy"]
            yield TableEntry(f"{title}, accuracy by rank", column, accuracy, by_case=values)


def _get_case_values(by_case: Data, key: str, variant: str) -> CaseValues:
    values: CaseValues = by_case.get(key, {}).get(variant, [])
    return values


def _apply_mask(values: CaseValues, mask: CaseValues) -> CaseValues:
    """Replace unselected values with `None`. The result is empty if either list is empty."""
    return [
        value if is_selected else None for value, is_selected in zip(values, mask, strict=False)
    ]


def _compute_case_deltas(before: CaseValues, after: CaseValues) -> CaseValues:
    """Return each case's change in percentage points, or `None` if either value is `None`."""
    pairs = zip(before, after, strict=False)
    return [None if None in (old, new) else 100 * (new - old) for old, new in pairs]
