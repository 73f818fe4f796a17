"""Finds the cases on which runs differ, and collects each run's predictions for them."""

from collections.abc import Iterator, Mapping, Sequence

from benchrun.datatypes.directions import orient_value
from benchrun.datatypes.results import CaseResult
from benchrun.results.comparison import (
    MAX_REPLIES,
    CaseChange,
    CaseInRun,
    ComparedCase,
    Suspect,
)
from benchrun.results.report import Report, list_predictions

# Two scores that agree to this precision differ only by floating-point error.
_TOLERANCE = 1e-12
_GAP_DECIMALS = 12


def iter_case_changes(a: Report, b: Report, metric: str) -> Iterator[CaseChange]:
    """Yield the cases whose value of `metric` differs. Both reports must include cases."""
    cases_b = {case.id: case for case in b.cases}
    for case_a in a.cases:
        case_b = cases_b[case_a.id]
        value_a = case_a.metrics.get(metric)
        value_b = case_b.metrics.get(metric)
        if value_a is None or value_b is None:
            continue
        better = a.metrics[metric].better
        gain = orient_value(value_a, better) - orient_value(value_b, better)
        if abs(gain) <= _TOLERANCE:
            continue
        yield CaseChange(
            id=case_a.id,
            change="fixed" if gain > 0 else "broken",
            a=value_a,
            b=value_b,
            expected=case_a.expected,
            predicted_a=list_predictions(case_a),
            predicted_b=list_predictions(case_b),
            notes=(case_b if gain > 0 else case_a).notes,
        )


def build_compared_cases(
    runs: Mapping[str, Report], metric: str | None, suspects: Sequence[Suspect]
) -> list[ComparedCase]:
    """Return the cases on which runs differ, largest gap first, then the remaining suspects."""
    if not all(report.cases for report in runs.values()):
        return []
    cases_by_run = [{case.id: case for case in report.cases} for report in runs.values()]
    ids_by_gap = _sort_ids_by_gap(cases_by_run, metric) if metric else []
    selected_ids = dict.fromkeys([*ids_by_gap, *(suspect.case for suspect in suspects)])
    max_cases_with_replies = MAX_REPLIES // sum(report.counts.repeats for report in runs.values())

    compared: list[ComparedCase] = []
    for index, case_id in enumerate(selected_ids):
        results = [cases[case_id] for cases in cases_by_run]
        include_replies = index < max_cases_with_replies
        compared_case = ComparedCase(
            id=case_id,
            question=_find_question(results),
            slices=results[0].slices,
            expected=results[0].expected,
            runs=[_build_case_in_run(case, metric, include_replies) for case in results],
        )
        compared.append(compared_case)
    return compared


def _sort_ids_by_gap(cases_by_run: list[dict[str, CaseResult]], metric: str) -> list[str]:
    """Return the ids of the cases whose `metric` differs between runs, largest gap first."""
    gaps: dict[str, float] = {}
    for case_id in cases_by_run[0]:
        values = [cases[case_id].metrics.get(metric) for cases in cases_by_run]
        defined_values = [value for value in values if value is not None]
        if not defined_values:
            continue
        gap = max(defined_values) - min(defined_values)
        if gap > _TOLERANCE:
            gaps[case_id] = round(gap, _GAP_DECIMALS)
    return sorted(gaps, key=lambda case_id: gaps[case_id], reverse=True)


def _find_question(results: list[CaseResult]) -> dict[str, str]:
    """Return the question from the first run that saved it."""
    for case in results:
        if case.question:
            return case.question
    return {}


def _build_case_in_run(case: CaseResult, metric: str | None, include_replies: bool) -> CaseInRun:
    all_replies = [case.reply] + [repeat.reply for repeat in case.repeats]
    replies = [reply for reply in all_replies if reply]
    return CaseInRun(
        value=case.metrics.get(metric) if metric else None,
        predicted=list_predictions(case),
        notes=case.notes,
        replies=None if replies and not include_replies else replies,
    )
