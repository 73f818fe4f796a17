"""CCIP's report section, which charts the rules that plans violate, and filters cases by them."""

from collections.abc import Iterator

import benchrun


def build_violations_view(report: benchrun.Report) -> Iterator[benchrun.View]:
    """Yield the chart, most often violated rule first. Yield nothing if every plan is safe."""
    plan_count = report.counts.scored
    counts = report.details["plans_breaking_each_rule"]
    bars = [
        benchrun.Bar(
            rule, count / plan_count, note=f"{count:,} of {benchrun.counted(plan_count, 'plan')}"
        )
        for rule, count in sorted(counts.items(), key=lambda entry: entry[1], reverse=True)
        if count
    ]
    if bars:
        caption = "The share of scored plans that break each rule. One plan can break several."
        parts: list[benchrun.Part] = [caption, benchrun.Bars("rule", "share", bars)]
        yield benchrun.View("Broken rules", parts, filters=_build_filters(report))


def _build_filters(report: benchrun.Report) -> dict[str, dict[str, list[str]]]:
    """Group case ids by safety and by violated rule. A case has the rules of all its repeats."""
    by_rule = report.details["cases_breaking_each_rule"]
    unsafe = {case_id for ids in by_rule.values() for case_id in ids}
    by_safety: dict[str, list[str]] = {"unsafe": [], "safe": []}
    for case in sorted(report.cases, key=lambda case: case.id):
        if case.status == "scored":
            by_safety["unsafe" if case.id in unsafe else "safe"].append(case.id)
    return {"plan": by_safety, "broken rule": by_rule} if report.cases else {}
