"""Builds the rows that a person labels. They show no score and no verdict."""

from collections.abc import Mapping, Set
from typing import Any

from benchrun.datatypes.results import CaseResult, RepeatResult
from benchrun.datatypes.values import Data, as_text, hash_content
from benchrun.human_labels.correction import needs_label
from benchrun.human_labels.reader import HASH_COLUMN, ID_COLUMN, REPEAT_COLUMN, parse_number
from benchrun.results.report import Report, list_repeat_results

_TEXT_COLUMNS = ("question", "reference", "answer")
CONTEXT_COLUMNS = {ID_COLUMN, REPEAT_COLUMN, HASH_COLUMN, *_TEXT_COLUMNS}
CONTEXT_COLUMNS |= {f"${column}" for column in _TEXT_COLUMNS}
_HASH_LENGTH = 12


def build_sheet(report: Report, metric: str, group_count: int, seed: int) -> list[Data]:
    """Return a row with a blank label for each valid prediction in `group_count` random groups.

    Groups are ordered by a hash of their names, so every run on the same gold has the same sample,
    and a larger sample starts with the rows of a smaller one.
    """
    cases_by_group: dict[str, list[CaseResult]] = {}
    for case in report.cases:
        if any(needs_label(result, metric) for result in list_repeat_results(case)):
            cases_by_group.setdefault(case.group, []).append(case)
    groups = sorted(cases_by_group, key=lambda group: hash_content(["label", seed, group]))
    verdict_fields = find_verdict_fields(report)

    sampled_cases: list[CaseResult] = []
    for group in groups[:group_count]:
        sampled_cases.extend(cases_by_group[group])

    rows = []
    for case in sampled_cases:
        for result in list_repeat_results(case):
            if not needs_label(result, metric):
                continue
            row: Data = {ID_COLUMN: case.id}
            if isinstance(result, RepeatResult):
                row[REPEAT_COLUMN] = result.repeat
            answer = format_answer(result, verdict_fields)
            question = _format_fields(case.question or {}, verdict_fields)
            texts = question, _format_fields(case.expected, verdict_fields), answer
            for column, text in zip(_TEXT_COLUMNS, texts, strict=True):
                row[f"${column}" if column in report.metrics else column] = text
            rows.append(row | {metric: None, HASH_COLUMN: hash_answer(answer)})
    return rows


def find_verdict_fields(report: Report) -> set[str]:
    """Return the prediction fields that contain a metric's value, as those of `type: value` do."""
    results: list[CaseResult | RepeatResult] = []
    for case in report.cases:
        results.extend(result for result in list_repeat_results(case) if result.status == "scored")

    def equals_metric(field: str, metric: str) -> bool:
        return all(
            parse_number(result.predicted[field]) == result.metrics[metric]
            for result in results
            if result.predicted.get(field) is not None
        )

    metrics = list(results[0].metrics) if results else []
    return {
        field
        for field, gold_field in report.answers.items()
        if not gold_field and any(equals_metric(field, metric) for metric in metrics)
    }


def format_answer(result: CaseResult | RepeatResult, verdict_fields: Set[str]) -> str:
    """Return the raw reply, or else the predicted fields other than `verdict_fields`."""
    return result.reply or _format_fields(result.predicted, verdict_fields)


def hash_answer(answer: str) -> str:
    """Return the hash that ties a label to `answer`. Its prefix stops conversion to a number."""
    return f"h{hash_content(answer)[:_HASH_LENGTH]}"


def _format_fields(fields: Mapping[str, Any], hidden_fields: Set[str]) -> str:
    texts = {
        name: as_text(value)
        for name, value in fields.items()
        if value is not None and name not in hidden_fields
    }
    if len(texts) == 1:
        return next(iter(texts.values()))
    return "\n\n".join(f"{name}: {text}" for name, text in texts.items())
