"""The rules `auto`, `verbatim` and `code`, which give the answers in a whole reply."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from benchrun.datatypes.values import Data
from benchrun.extraction.code import extract_code
from benchrun.extraction.expected import Expected
from benchrun.extraction.inference import CONCLUSION, REFUSAL, infer_answer, parse_whole_reply
from benchrun.extraction.markup import MAX_SPAN_LENGTH
from benchrun.extraction.objects import extract_objects
from benchrun.extraction.reasoning import extract_message, remove_reasoning
from benchrun.extraction.selection import find_attempts, select_first_answer, select_last_answer
from benchrun.extraction.statements import find_statements
from benchrun.extraction.vocabulary import define_pattern

_NEXT_QUESTION = define_pattern(r"\n(?<!:\n)[#* ]{0,6}@questions(?: ?\d{1,3})?\*{0,2} ?[:\uff1a]")
_LEADING_OBJECT = re.compile(r'(?:[^\n{]{0,80}:)?\s*+(?:```\w*+\s*+)?\{\s*+"')


class Extracted(NamedTuple):
    """A reply's first and last answers by field, and the `extraction_method` that found them."""

    first: Data
    last: Data
    method: str


def extract_answers(reply: str, fields: Sequence[Expected]) -> Extracted:
    """Return the answers in `reply`. Only a JSON object can give more than one field."""
    text = extract_message(reply).strip()
    # A base model goes on to invent the next question, but only after it has answered this one.
    if "\n" in text and (question := _NEXT_QUESTION().search(text)):
        before = text[: question.start()]
        extracted = _extract_from_message(before.rstrip(), fields)
        is_operand = extracted.method == "inferred" and fields[0].kind == "number"
        is_concluded = before.endswith("\n") and CONCLUSION().search(before)
        if extracted.first and (is_concluded or not is_operand):
            return extracted
        if REFUSAL().search(before[-MAX_SPAN_LENGTH:]):
            return extracted
        statements = find_statements(text)
        if statements and (question := _NEXT_QUESTION().search(text, statements[0].start)):
            text = text[: question.start()].rstrip()
    return _extract_from_message(text, fields)


def extract_verbatim(reply: str, expected: Expected, *, accepts_json: bool) -> Extracted:
    """Return `reply` without its reasoning. With `accepts_json`, an object may hold the answer."""
    text = remove_reasoning(reply)
    if accepts_json and _LEADING_OBJECT.match(text):
        objects = extract_objects(text, [expected], expected)
        if objects.last or f'"{expected.answer.field}"' in text:
            return Extracted(objects.first, objects.last, "json")
    answers = expected.wrap_answer(text if text.strip() else None)
    return Extracted(answers, answers, "verbatim")


def extract_program(reply: str, expected: Expected) -> Extracted:
    """Return the program in `reply`, with its indentation."""
    program = extract_code(reply)
    answers = expected.wrap_answer(program if program.strip() else None)
    return Extracted(answers, answers, "code")


def _extract_from_message(text: str, fields: Sequence[Expected]) -> Extracted:
    required = [expected for expected in fields if not expected.answer.optional] or fields
    only = required[0] if len(required) == 1 else None
    objects = extract_objects(text, fields, only)
    if only is None or (objects.start, objects.end) == (0, len(text)):
        return Extracted(objects.first, objects.last, "json")
    statements = [] if text in only.labels else find_statements(text)
    earlier = [item for item in statements if item.start < objects.start]
    later = [item for item in statements if item.start >= objects.end]
    if attempts := find_attempts(later, only, text, follows_object=bool(objects.last)):
        last = only.wrap_answer(select_last_answer(attempts, only, text))
        if len(statements) == 1 and last and not objects.end:
            return Extracted(last, last, "statement")
        first = only.wrap_answer(select_first_answer(earlier if objects.end else later, only, text))
        return Extracted(first or objects.first or last, last, "statement")
    if objects.end:
        earlier = [item for item in earlier if "{" not in item.span]
        first = only.wrap_answer(select_first_answer(earlier, only, text))
        return Extracted(first or objects.first, objects.last, "json")
    if answers := only.wrap_answer(parse_whole_reply(text, only)):
        return Extracted(answers, answers, "whole")
    answers = only.wrap_answer(infer_answer(text, only))
    return Extracted(answers, answers, "inferred" if answers else "none")
