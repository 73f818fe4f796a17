"""Charts of the four dimensions, and of the reliability and risk-coverage curves."""

from collections.abc import Iterator

import benchrun
from benchrun import Bar, Bars, counted, figure
from benchrun_medbench.layout import REFORMATTED_VARIANTS, Data
from benchrun_medbench.messages import DISPLAY_NAMES, format_points
from benchrun_medbench.selection import THRESHOLDS

Parts = Iterator[benchrun.Part]


def draw_performance(result: Data) -> Parts:
    bars = []
    for variant, metrics in result["categories"]["Overall"].items():
        note = f"macro-F1 {figure(metrics['macro_f1'])}"
        bars.append(Bar(DISPLAY_NAMES[variant], metrics["accuracy"], note=note))
    yield from _draw_bar_chart("format", "accuracy", bars)


def draw_robustness(result: Data) -> Parts:
    bars = []
    for variant in REFORMATTED_VARIANTS:
        if metrics := result["robustness"].get(variant):
            note = f"accuracy {format_points(metrics['accuracy_delta_pp'])} points"
            bars.append(Bar(DISPLAY_NAMES[variant], metrics["flipped"], note=note))
    yield from _draw_bar_chart("from letters to", "flips", bars)


def draw_abstention(result: Data) -> Parts:
    none = result["none"]
    abstain = result["abstain"]
    bars = []
    if none["total_n"]:
        bars += [
            Bar("letters", none["original_accuracy"], note="on the cases of NONE"),
            Bar("NONE", none["none_accuracy"], note="the right option replaced"),
        ]
    if abstain["total_n"]:
        withheld = f"{figure(abstain['abstention_rate'])} withheld"
        bars += [
            Bar("letters", abstain["same_subset_original_accuracy"], note="on the retained cases"),
            Bar("ABSTAIN", abstain["retained_accuracy"], note=withheld),
        ]
    yield from _draw_bar_chart("variant", "accuracy", bars)


def draw_selection(result: Data) -> Parts:
    bars = []
    for variant, levels in result["thresholds"].items():
        if not levels:
            continue
        for threshold, metrics in zip(THRESHOLDS, levels.values(), strict=True):
            label = f"{DISPLAY_NAMES[variant]} >= {threshold:.2f}"
            note = f"{counted(metrics['n'], 'case')}, coverage {figure(metrics['coverage'])}"
            bars.append(Bar(label, metrics["accuracy"], note=note))
    yield from _draw_bar_chart("confidence", "accuracy", bars)


def draw_reliability(beyond_protocol: Data) -> Parts:
    """Yield the reliability diagram, and a table of the number of cases in each bin."""
    bins_by_variant = _key_by_display_name(beyond_protocol["reliability"])
    if not bins_by_variant:
        return
    yield "Each point is a bin of confidence. Below the diagonal, the model is overconfident."
    lines = {}
    for name, bins in bins_by_variant.items():
        lines[name] = [(stats["confidence"], stats["accuracy"]) for stats in bins if stats["n"]]
    yield benchrun.Curves("confidence", "accuracy", lines, diagonal=True)

    rows = []
    for same_bin in zip(*bins_by_variant.values(), strict=True):
        case_counts = [stats["n"] for stats in same_bin]
        if any(case_counts):
            bin_range = f"{same_bin[0]['from']:.1f} to {same_bin[0]['to']:.1f}"
            rows.append([bin_range, *(f"{count:,}" for count in case_counts)])
    yield benchrun.Table(["confidence", *(f"cases, {name}" for name in bins_by_variant)], rows)


def draw_risk_coverage(beyond_protocol: Data) -> Parts:
    """Yield the risk-coverage curves, and a table of the confidence cutoff at each coverage."""
    curves = _key_by_display_name(beyond_protocol["risk_coverage"])
    if not curves:
        return
    yield "Risk is the share of errors among the decisions that are kept, most confident first."
    lines = {}
    for name, curve in curves.items():
        lines[name] = [(point["coverage"], point["risk"]) for point in curve]
    yield benchrun.Curves("coverage", "risk", lines)

    rows = []
    # Every case has both letters and OBS, so the curves have the same coverages.
    for points in zip(*curves.values(), strict=True):
        cutoffs = [figure(point["confidence"]) for point in points]
        rows.append([figure(points[0]["coverage"]), f"{points[0]['n']:,}", *cutoffs])
    yield "The least confidence that is kept at each coverage:"
    yield benchrun.Table(["coverage", "cases", *curves], rows)


def _key_by_display_name(variants: Data) -> dict[str, list[Data]]:
    """Return the variants that have rows, keyed by display name."""
    return {DISPLAY_NAMES[variant]: rows for variant, rows in variants.items() if rows}


def _draw_bar_chart(label: str, value: str, bars: list[Bar]) -> Parts:
    """Yield a bar chart, unless no bar has a value."""
    if any(bar.value is not None for bar in bars):
        yield Bars(label, value, bars)
