"""Detects the kinds of task that no comparison with a reference value can score."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from benchrun.autodetect.draft import Draft
from benchrun.autodetect.sample import is_majority
from benchrun.datatypes.labels import get_answer_labels
from benchrun.datatypes.values import Data, lookup
from benchrun.metrics.math_notation import has_latex, has_math_notation
from benchrun.metrics.tokenization import tokenize_words
from benchrun.readers.cells import parse_json_cell

TaskKind = Literal["mathematics", "code", "rubric", "function_calls", "free_text", "no_reference"]

_SAMPLE_SIZE = 200
_MIN_MATH_SHARE = 0.1
_MAX_SHORT_ANSWER_TOKENS = 8
_MAX_SHORT_ANSWER_LENGTH = 15
_REFERENCE_NAME = re.compile(
    r"(?i)gold|label|answer|target|reference|correct|truth|expected|output"
)
PROMPT_NAME = re.compile(r"(?i)prompt|turns|messages|conversations?|instruction|question|query")
_PROBLEM_NAME = re.compile(r"(?i)problem(?:_statement)?|text|description|input")
_METADATA_NAME = re.compile(
    r"(?i)category|cluster|source|dataset|subset|split|difficulty|db_id|database|repo"
)
_TEST_NAME = re.compile(r"(?i)(?:^|_)(?:unit_?)?tests?(?:_?(?:list|cases|code|patch))?$|_to_pass$")
_TEST_CODE = re.compile(r"(?m)^\s*(?:assert\b.*[(=]|(?:self\.|console\.)?assert\w*[.(!])")
_RUBRIC_NAME = re.compile(r"(?i)rubric|criteri|checklist")
_CALL = re.compile(r"\[?[A-Za-z_][\w.]+\(\w+ ?=.*\)\]?")
_SENTENCE_PUNCTUATION = re.compile("[.!?\u3002]")
_ZERO_PADDED_INTEGER = re.compile(r"0\d+")


class DetectedTask(NamedTuple):
    kind: TaskKind
    field: str
    """The field that shows the kind."""


def detect_task(draft: Draft) -> DetectedTask | None:
    """Return the kind of task, or `None` if the metric of `draft` suits its answers."""
    if draft.choices or draft.metric_type in ("token_f1", "span_f1"):
        return None
    records = _sample_evenly(draft.records)
    answers = _sample_evenly(draft.answers)
    has_reference_name = bool(_REFERENCE_NAME.search(draft.answer))
    if is_majority(_is_function_call, answers):
        return DetectedTask("function_calls", draft.answer)
    if _is_mathematics(answers, records):
        return DetectedTask("mathematics", draft.answer)
    is_free_text = (
        not draft.labels
        and is_majority(_is_long_text, answers)
        and not is_majority(lambda case: _is_word_list(lookup(case, draft.answer), case), records)
    )
    if is_free_text or not (has_reference_name or draft.extract_gold):
        for field in (*draft.inputs, draft.answer_key):
            if kind := _detect_field_kind(field, [record.get(field) for record in records]):
                return DetectedTask(kind, field)
    if not has_reference_name and _lacks_reference(draft, records):
        return DetectedTask("no_reference", draft.answer)
    return DetectedTask("free_text", draft.answer) if is_free_text else None


def find_problem_fields(fields: Sequence[str]) -> list[str]:
    """Return the `fields` whose names show that they state a problem of mathematics or code."""
    return [
        field for field in fields if PROMPT_NAME.fullmatch(field) or _PROBLEM_NAME.fullmatch(field)
    ]


def _sample_evenly[T](values: Sequence[T]) -> Sequence[T]:
    """Return at most `_SAMPLE_SIZE` evenly spaced `values`."""
    step = len(values) // _SAMPLE_SIZE + 1
    return values[::step]


def _detect_field_kind(field: str, values: Sequence[Any]) -> TaskKind | None:
    """Return the kind of task if `field` holds tests, a rubric or the definitions of functions."""
    values = list(map(parse_json_cell, values))
    is_structured = is_majority(lambda value: isinstance(value, list | dict), values)
    if is_majority(_has_test_code, values) or (is_structured and _TEST_NAME.search(field)):
        return "code"
    has_rubric_name = _RUBRIC_NAME.search(field) and is_majority(_is_long_text, values)
    if has_rubric_name or is_majority(_is_rubric, values):
        return "rubric"
    return "function_calls" if is_majority(_is_function_call, values) else None


def _lacks_reference(draft: Draft, records: Sequence[Data]) -> bool:
    """Return whether the inferred answer is a prompt, its metadata or a checker's arguments."""
    if PROMPT_NAME.fullmatch(draft.answer):
        return True
    if not any(map(PROMPT_NAME.fullmatch, draft.inputs)):
        return False
    if _METADATA_NAME.fullmatch(draft.answer):
        return True
    # A list of constraints comes with a list of their arguments, as objects.
    if not isinstance(draft.answers[0], list):
        return False
    other_inputs = [field for field in draft.inputs if not PROMPT_NAME.fullmatch(field)]
    for field in (draft.answer_key, *other_inputs):
        if is_majority(_is_object_list, [record.get(field) for record in records]):
            return True
    return False


def _is_object_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_word_list(answer: Any, record: Data) -> bool:
    """Return whether `answer` only lists words of the inputs, as the result of sorting does."""
    if not isinstance(answer, str) or _SENTENCE_PUNCTUATION.search(answer):
        return False
    inputs = [value for value in record.values() if isinstance(value, str) and value != answer]
    return set(tokenize_words(answer)) <= set(tokenize_words(" ".join(inputs)))


def _is_mathematics(answers: Sequence[Any], records: Sequence[Data]) -> bool:
    texts = [answer for answer in answers if isinstance(answer, str)]
    if sum(map(has_math_notation, texts)) >= _MIN_MATH_SHARE * len(answers):
        return True
    # `025` is a code, unless the problems are written in LaTeX.
    return any(map(_ZERO_PADDED_INTEGER.fullmatch, texts)) and is_majority(_has_formula, records)


def _has_formula(record: Data) -> bool:
    texts = [value for value in record.values() if isinstance(value, str)]
    return any(has_latex(text) or re.search(r"\$\S[^$]*(?<=\S)\$", text) for text in texts)


def _has_test_code(value: Any) -> bool:
    texts = get_answer_labels(value, None)
    return any(isinstance(text, str) and _TEST_CODE.search(text) for text in texts)


def _is_rubric(value: Any) -> bool:
    for item in _iter_objects(value):
        if any(_RUBRIC_NAME.search(key) for key in item):
            return True
        has_weight = "points" in item or "weight" in item
        if has_weight and any(_is_long_text(member) for member in item.values()):
            return True
    return False


def _is_function_call(value: Any) -> bool:
    """Return whether `value` holds calls or definitions of functions, as objects or as code."""
    value = parse_json_cell(value)
    for item in _iter_objects(value):
        if "name" in item and item.keys() & {"arguments", "args", "parameters", "input_schema"}:
            return True
        # A call is also written as `{"function": {...}}`, or in a list as `{NAME: ARGUMENTS}`.
        is_wrapper = isinstance(value, list) and len(item) == 1
        if is_wrapper and isinstance(next(iter(item.values())), dict):
            return True
        if any(_is_function_call(item.get(key)) for key in ("function", "tool_calls")):
            return True
    return any(
        isinstance(text, str) and _CALL.fullmatch(text) for text in get_answer_labels(value, None)
    )


def _is_long_text(value: Any) -> bool:
    return any(
        isinstance(text, str)
        and len(text) > _MAX_SHORT_ANSWER_LENGTH
        and len(tokenize_words(text)) > _MAX_SHORT_ANSWER_TOKENS
        and not (text.isascii() and " " not in text)  # a URL or a structured id
        for text in get_answer_labels(value, None)
    )


def _iter_objects(value: Any) -> Iterator[Data]:
    return (item for item in get_answer_labels(value, None) if isinstance(item, dict))
