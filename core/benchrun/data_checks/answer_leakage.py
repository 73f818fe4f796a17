"""`data.answer_visible`: a visible field from which the answer can be read."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from benchrun.data_checks.answers import AnswerResolver
from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.defects import Defect
from benchrun.data_checks.entries import Entry
from benchrun.data_checks.evidence import quote_text
from benchrun.data_checks.invalid_answers import select_answered_splits
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.choices import get_option_fields
from benchrun.datatypes.columns import get_field_values
from benchrun.datatypes.values import Data, as_text, show
from benchrun.hooks.markers import hookimpl
from benchrun.stats.association import find_majority_answers

_MAX_P_VALUE = 1e-4
_MAX_EXCEPTION_RATE = 0.01
"""Relative to the cases outside the majority class, so that a few typos do not hide a leak."""
_MAX_CODE_LENGTH = 60
"""A field with a longer value is text, not a code."""
_MIN_CASES_PER_CODE = 10
"""Codes that repeat less often would determine any answer."""
_SMALL_CODE_COUNT = 10
"""Up to this many codes, one for each answer, are tested even in a small split."""
_SAMPLE_SIZE = 100
_ANSWER_STATEMENT = re.compile(
    r"(?i)(?:\b(?:answer|label|solution)(?: is\b|\W{0,2}[:=])|####)[\s:(\[*\"']*"
)


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="data.answer_visible",
            summary="No visible field gives the answer away.",
            failure="a visible field gives the answer away",
            function=find_answer_leakage,
            scope="split",
            severity="warning",
            order=50,
            applies=lambda dataset: dataset.has_input,
        ),
    ]


def find_answer_leakage(dataset: Dataset) -> Iterator[Defect]:
    for split in select_answered_splits(dataset):
        # Duplicates are not independent evidence, so the statistics count each input once.
        by_input = {case.normalized_hash or case.id: case for case in reversed(split.cases)}
        yield from _find_in_split(list(reversed(by_input.values())), dataset.answers)


def _find_in_split(cases: Sequence[Entry], answers: AnswerResolver) -> Iterator[Defect]:
    """Yield a defect for each field that leaks an answer. `cases` must have distinct inputs."""
    inputs = [case.visible_input for case in cases]
    fields = list(
        dict.fromkeys(name for data in inputs[:_SAMPLE_SIZE] for name in _iter_leaf_fields(data))
    )
    fields = [name for name in fields if name not in get_option_fields(cases[0].benchmark)]
    columns = {name: _get_field_texts(inputs, name) for name in fields}

    # A field with few values counts as a leaked code only if another field holds the real input.
    # Otherwise it may be the question itself, in several phrasings.
    has_input = any(2 * len(set(values)) > len(cases) for values in columns.values())
    for answer in answers.scored:
        golds = _get_field_texts([case.data for case in cases], answer.gold)
        answer_forms = [golds]
        if answer == answers.choice_answer:
            answer_forms.append([_get_correct_text(case, answers) for case in cases])
        for name, values in columns.items():
            leak = _find_leak(values, answer_forms, check_encoding=has_input)
            if leak:
                relation, rows = leak
                case = cases[rows[0]]
                text = f"{name}: {values[rows[0]]}"
                marks = [(len(name) + 2, len(text))]
                yield Defect(
                    check="data.answer_visible",
                    case=case,
                    message=(
                        f"the visible {show(name)} {relation} {show(answer.gold)} in "
                        f"{len(rows):,} of {len(cases):,} distinct cases"
                    ),
                    remedy="take it out of `visible`, or take the answer out of it",
                    evidence=(quote_text(case, text, marks, answers.format_answer(case)),),
                    subject=f"{name} gives {answer.gold}",
                )


def _iter_leaf_fields(data: Data, prefix: str = "") -> Iterator[str]:
    for key, value in data.items():
        if isinstance(value, dict):
            yield from _iter_leaf_fields(value, f"{prefix}{key}.")
        else:
            yield prefix + key


def _to_stripped_text(value: Any) -> str:
    return "" if value is None else as_text(value).strip()


def _get_correct_text(case: Entry, answers: AnswerResolver) -> str:
    correct_options = answers.get_correct_options(case)
    return _to_stripped_text(correct_options[0].text) if correct_options else ""


def _find_leak(
    values: list[str], answer_forms: list[list[str]], *, check_encoding: bool
) -> tuple[str, list[int]] | None:
    """Return a literal leak of any form of the answer, or else an encoded leak of the first."""
    for golds in answer_forms:
        leak = _find_literal_leak(values, golds)
        if leak:
            return leak
    if check_encoding:
        return _find_encoded_leak(values, answer_forms[0])
    return None


def _get_field_texts(records: list[Data], field: str) -> list[str]:
    return [_to_stripped_text(value) for value in get_field_values(records, field)]


def _find_literal_leak(values: list[str], golds: list[str]) -> tuple[str, list[int]] | None:
    """Return the relation and the matching rows, if the field equals or states the answer.

    A text that merely contains the answer is not a leak: an extractive passage always does.
    """
    counts = Counter(golds)
    for relation, predicate in (("equals", str.__eq__), ("states", _has_answer_statement)):
        max_exceptions = _get_max_exceptions(counts)
        rows = []
        for row, (value, gold) in enumerate(zip(values, golds, strict=True)):
            if gold and predicate(value, gold):
                rows.append(row)
            elif row - len(rows) >= max_exceptions:
                break
        else:
            if _is_significant(Counter(golds[row] for row in rows), counts):
                return relation, rows
    return None


def _has_answer_statement(text: str, gold: str) -> bool:
    """Return whether the last answer statement gives `gold`. Earlier ones may be examples."""
    starts = [match.end() for match in _ANSWER_STATEMENT.finditer(text)]
    gold = gold.lstrip("([")
    if not starts or not text.startswith(gold, starts[-1]):
        return False
    end = starts[-1] + len(gold)
    return not text[end : end + 1].isalnum()


def _find_encoded_leak(values: list[str], golds: list[str]) -> tuple[str, list[int]] | None:
    """Return the relation and the matching rows, if the field is a code that maps to the answer."""
    counts = Counter(golds)
    max_codes = max(min(len(counts), _SMALL_CODE_COUNT), len(values) // _MIN_CASES_PER_CODE)
    if max(map(len, values)) > _MAX_CODE_LENGTH or len(set(values)) > max_codes:
        return None
    majority, exception_count = find_majority_answers(values, golds)
    if exception_count > _get_max_exceptions(counts):
        return None
    rows = [row for row, value in enumerate(values) if majority[value] == golds[row]]
    # The first case with each code defines the mapping, so it is not evidence.
    predicted = Counter(golds[row] for row in rows) - Counter(majority.values())
    return ("determines", rows) if _is_significant(predicted, counts) else None


def _get_max_exceptions(counts: Counter[str]) -> int:
    return int(_MAX_EXCEPTION_RATE * (counts.total() - max(counts.values())))


def _is_significant(predicted: Counter[str], counts: Counter[str]) -> bool:
    """Return whether guessing by answer frequency is unlikely to match all of `predicted`."""
    total = counts.total()
    log_probability = sum(
        count * math.log(counts[gold] / total) for gold, count in predicted.items()
    )
    return log_probability < math.log(_MAX_P_VALUE)
