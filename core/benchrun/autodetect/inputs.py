"""Infers which fields of a record are visible to a model.

Both errors have a cost. An id or a model's output that is treated as visible makes every case
unique, which hides duplicates. An input that is treated as hidden makes different cases look like
duplicates. So a field is visible unless its name or its values give a reason to hide it.
"""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from benchrun.autodetect.draft import Draft
from benchrun.autodetect.sample import is_majority
from benchrun.datatypes.choices import get_case_options
from benchrun.datatypes.labels import fold_label
from benchrun.datatypes.values import Data, as_text, is_within, lookup, make_hashable
from benchrun.extraction.numbers import parse_number
from benchrun.stats.association import find_majority_answers

# The reasons to hide a field.
ID = "an id"
ANSWER_COPY = "repeats the answer"
ANSWER = "named like an answer"
ANSWER_BOUND = "bounds the answer"
OUTPUT = "a model's output"
REASONING = "explains the answer"
METADATA = "describes the case"
_ID_SUFFIXES = "id ids uid uuid guid qid idx ind index key hash url link unnamed"
_KEYWORDS_BY_REASON = {
    OUTPUT: (
        "pred preds prediction predictions predicted generated generation logits logprobs "
        "confidence"
    ),
    REASONING: "explanation rationale reasoning cot solution solutions justification exp",
    ANSWER: (
        "answer answers label labels target targets gold truth correct incorrect impossible "
        "reference references output outputs response responses completion score scores"
    ),
    METADATA: (
        "category subcategory subject topic domain source src split subset dataset config task "
        "type level difficulty meta metadata canary version license annotator author worker model "
        "date timestamp created updated"
    ),
}
_INPUT_NAME = re.compile(
    r"(?i)(question|query|text|passage|context|prompt|input|sentence|problem|premise|hypothesis)_?\d?"
)
_BOUND_NAME = re.compile(r"(?i)(lower|upper)[ _-]?(limit|bound)")
_AMBIGUOUS_REASONS = (ANSWER, METADATA)
"""Such a field is an input in some tasks, for example an `answer` that a model must judge."""
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CODE = re.compile(r"(?=.*\d)[\w.:/#~-]+")
_SAMPLE_SIZE = 20_000
_MIN_RECORDS = 10
"""Fewer records are too little evidence to hide a field for its values."""
_MIN_SERIAL_SHARE = 0.9
"""The share of an id's values that must be consecutive integers or distinct codes."""
_MAX_NAME_LENGTH = 40
"""Values with a greater mean length are prose, not classes, codes or categories."""


class FieldVisibility(NamedTuple):
    visible: list[str]
    hidden: dict[str, str]
    """The reason for hiding each of the other fields."""


def infer_visibility(draft: Draft) -> FieldVisibility:
    """Classify each field of `draft.inputs` as visible or hidden."""
    records = draft.records[:_SAMPLE_SIZE]
    raw_answers = [lookup(record, draft.answer) for record in records]
    answers = list(map(make_hashable, raw_answers))
    option_fields = [
        field for field in draft.inputs if any(is_within(path, field) for path in draft.choices)
    ]
    hidden = {}
    ambiguous_fields = []
    for field in draft.inputs:
        if field in option_fields or _INPUT_NAME.fullmatch(field):
            continue
        values = [record.get(field) for record in records]
        if _is_answer_copy(values, answers, records, draft):
            hidden[field] = ANSWER_COPY
        elif _is_answer_bound(field, values, raw_answers):
            hidden[field] = ANSWER_BOUND
        elif reason := _classify_by_name(field, values):
            hidden[field] = reason
            if reason in _AMBIGUOUS_REASONS:
                ambiguous_fields.append(field)
        elif _is_serial(values) and _has_prose(draft):
            hidden[field] = ID
    for field in ambiguous_fields:
        visible = [name for name in draft.inputs if name not in hidden]
        if _is_required_input(field, visible, records, answers):
            del hidden[field]
    visible = [field for field in draft.inputs if field not in hidden]
    nested_options = [path for path in draft.choices if is_within(path, draft.answer_key)]
    return FieldVisibility(visible + nested_options, hidden)


def _classify_by_name(name: str, values: Sequence[Any]) -> str | None:
    """Return the reason to hide the field that its name implies, or `None`."""
    words = [word.lower() for word in _WORD.findall(name)]
    is_short = _is_short(values)
    is_frame_index = not name.strip() or name.startswith("__index")
    if is_frame_index or (words and words[-1] in _ID_SUFFIXES.split() and is_short):
        return ANSWER_COPY if {"answer", "label"}.intersection(words) else ID
    for reason, keywords in _KEYWORDS_BY_REASON.items():
        # A `source` of many words is the text to translate or to summarise.
        is_input = reason == METADATA and not is_short and _is_varied_text(values)
        if not is_input and not set(words).isdisjoint(keywords.split()):
            return reason
    first_object = next((value for value in values if isinstance(value, dict)), {})
    reasons = [_classify_by_name(key, [item]) for key, item in first_object.items()]
    return reasons[0] if reasons and all(reasons) else None


def _is_short(values: Sequence[Any]) -> bool:
    """Return whether the values are single words or short names rather than prose."""
    texts = [as_text(value) for value in values[:200] if value is not None]
    is_brief = sum(map(len, texts)) <= _MAX_NAME_LENGTH * len(texts)
    return is_brief or not any(" " in text for text in texts)


def _is_varied_text(values: Sequence[Any]) -> bool:
    texts = [value for value in values if isinstance(value, str)]
    return 2 * len(set(texts)) > len(values)


def _is_serial(values: Sequence[Any]) -> bool:
    """Return whether the values are consecutive integers, or codes that are nearly all unique."""
    if len(values) < _MIN_RECORDS:
        return False
    if all(type(value) is int for value in values):
        increment_count = sum(current == previous + 1 for previous, current in pairwise(values))
        return increment_count >= _MIN_SERIAL_SHARE * (len(values) - 1)
    are_codes = all(isinstance(value, str) and _CODE.fullmatch(value) for value in values[:200])
    if not are_codes:
        return False
    # The file name of an image or a recording is an input.
    is_file = re.search(r"\.[a-z]\w{1,3}$", values[0])
    if is_file:
        return False
    distinct_codes = {make_hashable(value) for value in values}
    return len(distinct_codes) >= _MIN_SERIAL_SHARE * len(values)


def _has_prose(draft: Draft) -> bool:
    """Return whether any field has several words, in which case a code need not be the input."""
    cells = (record.get(field) for record in draft.records[:20] for field in draft.inputs)
    return any(" " in as_text(cell).strip() for cell in cells if cell)


def _is_answer_copy(
    values: Sequence[Any], answers: Sequence[Hashable], records: Sequence[Data], draft: Draft
) -> bool:
    """Return whether a field encodes the answer, as its text, its index or a subclass."""
    if len(records) < _MIN_RECORDS or len(set(answers)) < 2 or len(draft.inputs) < 2:
        return False

    def is_copy(value: Any, record: Data) -> bool:
        options = get_case_options(record, draft.choices) if draft.choices else []
        copies = [lookup(record, draft.answer)] + [option.text for option in options]
        if value is None:
            return False
        label = fold_label(as_text(value))
        return any(fold_label(as_text(copy)) == label for copy in copies)

    head = list(zip(values[:200], records, strict=False))
    if sum(is_copy(value, record) for value, record in head) >= 0.95 * len(head):
        return True
    keys = list(map(make_hashable, values))
    if 4 * len(set(keys)) > len(keys) or not _is_short(values):
        return False  # nearly unique values would determine any answer
    baseline_errors = len(answers) - max(Counter(answers).values())
    _, exception_count = find_majority_answers(keys, answers)
    return exception_count <= 0.02 * baseline_errors


def _is_answer_bound(name: str, values: Sequence[Any], answers: Sequence[Any]) -> bool:
    """Return whether a field is a limit of the tolerance around a numeric answer."""
    if not (match := _BOUND_NAME.fullmatch(name)):
        return False
    is_near = []
    for value, answer in zip(values[:200], answers, strict=False):
        bound = parse_number(as_text(value))
        number = parse_number(as_text(answer))
        if bound is not None and number is not None:
            margin = number - bound if match[1].lower() == "lower" else bound - number
            is_near.append(0 <= margin <= abs(number) / 4)
    return is_majority(bool, is_near)


def _is_required_input(
    field: str, visible: Sequence[str], records: Sequence[Data], answers: Sequence[Hashable]
) -> bool:
    """Return whether so many cases conflict without `field` that it must be an input."""

    def count_conflicts(fields: Sequence[str]) -> int:
        inputs = [make_hashable([record.get(name) for name in fields]) for record in records]
        _, exception_count = find_majority_answers(inputs, answers)
        return exception_count

    if not visible:
        return True
    conflict_count = count_conflicts(visible)
    has_many_conflicts = conflict_count >= max(_MIN_RECORDS, 0.02 * len(records))
    return has_many_conflicts and count_conflicts([*visible, field]) <= 0.2 * conflict_count
