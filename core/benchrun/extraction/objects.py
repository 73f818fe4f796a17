"""Finds the JSON objects in a reply, and the answers in them."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchrun.datatypes.values import Data, has_field, lookup
from benchrun.extraction.expected import Expected
from benchrun.extraction.spans import convert_answer
from benchrun.extraction.statements import BRACE
from benchrun.readers.json_values import LenientJsonParser, find_closing_bracket
from benchrun.readers.limits import is_too_deep

_OBJECT_START = re.compile(r'\{\s*+"')
_ANSWER_KEY = re.compile(r"(?:final[_ ]?)?answer", re.IGNORECASE)
_MAX_OBJECT_COUNT = 1000
"""A reply with more objects comes from a model that is stuck in a loop, and has no answer."""


class Objects(NamedTuple):
    """The answers in a reply's first and last objects, and the span from one to the other."""

    first: Data
    last: Data
    start: int
    end: int


def extract_objects(text: str, fields: Sequence[Expected], only: Expected | None) -> Objects:
    """Return the answers in the objects of `text`. The `only` required one may be `answer`."""
    objects = Objects({}, {}, len(text), 0)
    for value, start, end in _find_objects(text):
        answers = _get_answers(value or {}, fields, only)
        # An invalid object cancels earlier ones, since it may be the model's final answer.
        if answers or value is None:
            objects = Objects(objects.first or answers, answers, min(objects.start, start), end)
    return objects


def _find_objects(text: str) -> Iterator[tuple[Data | None, int, int]]:
    """Yield each outermost object, its start and its end. An invalid object is `None`."""
    end = 0
    for _ in range(_MAX_OBJECT_COUNT):
        if not (match := _OBJECT_START.search(text, end)):
            return
        parser = LenientJsonParser(only_conflicts=True)
        start = match.start()
        try:
            value, end = parser.parse(text, start)
        except json.JSONDecodeError as error:
            # Skip all of an invalid object, so that no object inside it is taken for the answer.
            end = max(error.pos, find_closing_bracket(BRACE.finditer(text, start)) or len(text))
            yield None, start, end
        except ValueError, RecursionError:
            break
        else:
            is_invalid = is_too_deep(value, text[start:end]) or parser.find_repeated_keys(value)
            yield None if is_invalid else value, start, end
    yield None, end, len(text)


def _get_answers(value: Data, fields: Sequence[Expected], only: Expected | None) -> Data:
    answers: Data = {}
    for expected in fields:
        names = [expected.answer.field, *expected.answer.aliases]
        if expected is only:
            names += filter(_ANSWER_KEY.fullmatch, value)
        if name := next((name for name in names if has_field(value, name)), None):
            answers[expected.answer.field] = convert_answer(lookup(value, name), expected)
    return answers
