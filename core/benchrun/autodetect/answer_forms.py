"""Detects the fields that hold options, and final answers inside worked solutions."""

import re
from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

from benchrun.datatypes.benchmark import Answer
from benchrun.datatypes.choices import (
    OPTION_NAME_PATTERN,
    Choice,
    get_case_options,
    group_numbered_fields,
    infer_naming,
)
from benchrun.datatypes.labels import Labels
from benchrun.datatypes.values import Data, lookup
from benchrun.extraction.expected import Expected
from benchrun.extraction.numbers import parse_number
from benchrun.extraction.replies import extract_answers
from benchrun.metrics.math_notation import parse_math_number

_SAMPLE_SIZE = 500
_OPTION_LINE_PATTERNS = (r"(?m)^\([A-Z]\) ?(.*)$", r"(?m)^[A-Z][.)] (.*)$")
_HASH_MARKER_PATTERN = r"#### (.+)"
_ANSWER_STATEMENT = re.compile(r"(?i)\\boxed\{|\banswer(?: is|:)")
# A code has a leading zero, or more digits.
_QUANTITY = re.compile(r"-?\$?(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?(?:\\?%)?")
_MAX_NUMBERED_CLASSES = 10
"""Up to this many distinct numbers written as text are class names, not quantities."""


class OptionFields(NamedTuple):
    fields: list[str]
    rule: Data | None = None
    """The `extract` rule that creates the field, if the options are lines of a text."""


class SolutionAnswers(NamedTuple):
    """The final answers of worked solutions, and the rule that extracts them."""

    rule: Data | str
    answers: list[Any]
    """For each record, its answer, or `None` if the rule finds none."""


def find_option_fields(records: Sequence[Data], answer_field: str) -> OptionFields | None:
    """Return the fields whose items most answers name, by text, key, letter or index."""
    sample = records[:: len(records) // _SAMPLE_SIZE + 1]
    for fields in _iter_candidate_fields(sample, answer_field):
        cases = [(get_case_options(case, fields), lookup(case, answer_field)) for case in sample]
        if _are_options(fields, cases):
            return OptionFields(fields)
    return _find_options_in_text(sample, answer_field)


def _are_options(fields: list[str], cases: list[tuple[list[Choice], Any]]) -> bool:
    """Return whether `fields` hold options. `cases` has each record's items and answer."""
    has_option_name = bool(OPTION_NAME_PATTERN.search(fields[0]))
    # Per-token tags and small integers fit any list, so the field name must also match.
    if all(isinstance(answer, list) and len(answer) == len(items) for items, answer in cases):
        is_mask = all(flag in (0, 1) for _, answer in cases for flag in answer)
        return has_option_name and (is_mask or infer_naming(cases) is not None)
    if all(type(answer) is int for _, answer in cases):
        is_index = all(-1 <= answer <= len(items) for items, answer in cases)
        return has_option_name and (is_index or infer_naming(cases) is not None)
    return infer_naming(cases) is not None


def _iter_candidate_fields(sample: Sequence[Data], answer_field: str) -> Iterator[list[str]]:
    """Yield each list of fields that could hold the options."""
    keys = dict.fromkeys(key for case in sample for key in case)
    fields = [key for key in keys if key != answer_field.partition(".")[0]]
    if answer_field.endswith(".labels"):  # as in TruthfulQA, `labels` is a mask over `choices`
        yield [answer_field.removesuffix("labels") + "choices"]
    for field in fields:
        for path in _iter_option_paths(field, sample[0].get(field)):
            values = [lookup(case, path) for case in sample]
            if 2 * sum(map(_is_option_collection, values)) > len(sample):
                yield [path]
    answers = [lookup(case, answer_field) for case in sample]
    for stem, names in group_numbered_fields(fields).items():
        if stem == "column_":
            # A table without a header has the question first, and then a column for each letter.
            # Up to 10% of the answers may be invalid; `data.answer` reports those.
            letters = list(ascii_uppercase[: len(names) - 1])
            match_count = sum(answer in letters for answer in answers)
            if len(letters) > 1 and letters[-1] in answers and match_count >= 0.9 * len(answers):
                yield names[1:]
        elif OPTION_NAME_PATTERN.search(names[0]):
            yield names


def _iter_option_paths(field: str, value: Any) -> Iterator[str]:
    """Yield the paths under `field` that could hold options, such as `question.choices.text`."""
    parents = [field]
    if isinstance(value, dict):
        parents += [f"{field}.{key}" for key in value if OPTION_NAME_PATTERN.search(key)]
    for parent in parents:
        yield f"{parent}.text"
        yield parent


def _is_option_collection(value: Any) -> bool:
    items = list(value.values()) if isinstance(value, dict) else value
    if not isinstance(items, list) or len(items) < 2:
        return False
    return not any(isinstance(item, list | dict) for item in items)


def _find_options_in_text(sample: Sequence[Data], answer_field: str) -> OptionFields | None:
    """Return the rule that extracts options from the lettered lines of a text field, if any."""
    name = "options" if "options" not in sample[0] else "extracted_options"
    text_fields = [
        field
        for field, value in sample[0].items()
        if isinstance(value, str) and field != answer_field
    ]
    for field in text_fields:
        for pattern in _OPTION_LINE_PATTERNS:
            cases = []
            for case in sample:
                lines = re.findall(pattern, str(case.get(field)))
                cases.append((get_case_options({name: lines}, [name]), lookup(case, answer_field)))
            is_common = 4 * sum(len(options) > 1 for options, _ in cases) >= len(sample)
            if is_common and infer_naming(cases):
                return OptionFields([name], {"from": field, "pattern": pattern, "match": "all"})
    return None


def find_solution_answers(values: Sequence[Any]) -> SolutionAnswers | None:
    """Return the final answer of each value, if at least 90% of `values` are worked solutions."""
    if not all(isinstance(value, str) for value in values):
        return None
    if _are_mostly_present([re.search(_HASH_MARKER_PATTERN, value) for value in values]):
        last_matches: list[str | None] = []
        for value in values:
            matches = re.findall(_HASH_MARKER_PATTERN, value)
            last_matches.append(matches[-1] if matches else None)
        rule = {"pattern": _HASH_MARKER_PATTERN}
        return SolutionAnswers(rule, _convert_if_all_numeric(last_matches))

    if _are_mostly_present([_ANSWER_STATEMENT.search(value) for value in values]):
        answer = Answer(field="answer", gold="answer", kind="label")
        expected = [Expected(answer=answer, kind="label", labels=Labels(()))]
        answers = [extract_answers(value, expected).last.get("answer") for value in values]
        if _are_mostly_present(answers):
            return SolutionAnswers("auto", _convert_if_all_numeric(answers))
    return None


def convert_numeric_texts(values: list[Any]) -> list[Any]:
    """Return `values` as numbers if all are quantities written as text, and otherwise unchanged."""
    if not all(isinstance(value, str) and _QUANTITY.fullmatch(value) for value in values):
        return values
    if len(set(values)) <= _MAX_NUMBERED_CLASSES:
        return values
    return [parse_math_number(value) for value in values]


def _are_mostly_present(values: Sequence[Any]) -> bool:
    return sum(value is not None for value in values) >= 0.9 * len(values)


def _convert_if_all_numeric(answers: list[Any]) -> list[Any]:
    numbers = [None if answer is None else parse_number(str(answer)) for answer in answers]
    return numbers if numbers.count(None) == answers.count(None) else answers
