"""Parses a reply's statements, and selects the one that is its final answer."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from benchrun.extraction.expected import Expected
from benchrun.extraction.inference import CONCLUSION, is_retracted
from benchrun.extraction.labels import LETTER, get_only_label, split_label
from benchrun.extraction.lists import LETTERED_ITEM
from benchrun.extraction.markup import MAX_SPAN_LENGTH, get_first_sentence, strip_markup
from benchrun.extraction.spans import NUMBER, ends_on_other_number, parse_sentence, parse_span
from benchrun.extraction.statements import Statement
from benchrun.extraction.vocabulary import define_pattern

type Attempt = tuple[Statement, Any]
"""A statement and its value, which is `None` if it cannot be parsed."""

# A span that starts otherwise is prose, such as "the answer is well known".
_ATTEMPT = define_pattern(
    r"[^a-zà-ÿ\u0430-\u044f]|@abstentions|@negations|(?:\S++ ){0,5}\S{0,9}?(?:\d|\b[A-Z]\b)"
)
_FORMULA = re.compile(r"[\\=<>^_]|\d\d|\d[./]\d")
_EXPLANATION = define_pattern(r"@explanations|Here(?:'s| is)")
_NUMBERED_STEP = re.compile(r"(?:[* ]*+1|[* ]*+\n[\s*#]*+\d++)\. +[^\s\d]")
_NEXT_CLAUSE = re.compile(r"[\n.!?,;(—。\uff0c].", re.DOTALL)
_BULLET = re.compile(r"[^\n]{0,3}\n\s*+[-•] ")
# `**Lisbon**, the capital`, but not `**Lisbon**, or Porto` or `**Lisbon**, **Porto**`
_BOLD_OPENING = re.compile(r"\*\*([^*]+)\*\*[,.] (?![Oo]r\b|and\b)[^*]*")


def find_attempts(
    statements: Sequence[Statement], expected: Expected, text: str, *, follows_object: bool
) -> list[Attempt]:
    """Return the statements that decide the final answer, last first. Remarks are left out."""
    attempts: list[Attempt] = []
    for statement in reversed(statements):
        if expected.kind == "number" and _opens_solution(statement, expected, text):
            break
        value = _parse_statement(statement, expected, text)
        if not statement.is_denial and expected.labels.resolve_label(value) not in expected.labels:
            if follows_object and (expected.classes or statement.form == "sentence"):
                continue  # a comment on the object
            is_doubtful = value is None or (isinstance(value, str) and statement != statements[0])
            if is_doubtful and _is_remark(statement, expected):
                continue
        attempts.append((statement, value))
        if not (statement.is_denial or statement.is_embedded):
            break
    return attempts


def select_last_answer(attempts: Sequence[Attempt], expected: Expected, text: str) -> Any:
    """Return the value of the last assertion, unless the reply denies or contradicts it."""
    denied = [value for statement, value in attempts if statement.is_denial]
    assertions = [(statement, value) for statement, value in attempts if not statement.is_denial]
    if not assertions or None in denied:
        return None
    statement, value = assertions[0]
    # "For adults the answer is C" may be an aside, so it must agree with the answer before it.
    is_contested = len(assertions) > 1 and get_only_label([value, assertions[1][1]]) is None
    if value is None or value in denied or is_contested:
        return None
    span_start = max(statement.start, text.find(statement.span[:20], statement.start))
    next_clause = _NEXT_CLAUSE.search(text, span_start)
    if next_clause and is_retracted(value, text[next_clause.start() :], expected):
        return None
    return value


def select_first_answer(statements: Sequence[Statement], expected: Expected, text: str) -> Any:
    """Return the value of the first assertion that can be parsed."""
    assertions = (statement for statement in statements if not statement.is_denial)
    values = (_parse_statement(statement, expected, text) for statement in assertions)
    return next((value for value in values if value is not None), None)


def _is_remark(statement: Statement, expected: Expected) -> bool:
    """Return whether a statement that cannot be parsed makes no attempt at an answer."""
    span = statement.span[:MAX_SPAN_LENGTH]
    if statement.form == "box":  # a formula, where a letter is expected
        text = strip_markup(span)
        is_formula = _FORMULA.search(text) and len(LETTER.findall(text)) < 3
        return expected.closed and bool(is_formula) and split_label(span, expected)[0] is None
    is_prose = expected.kind == "text" or not _ATTEMPT().match(get_first_sentence(span))
    return statement.form == "sentence" and is_prose


def _parse_statement(statement: Statement, expected: Expected, text: str) -> Any:
    span = statement.span
    if span.startswith("```"):
        return parse_span(span, expected, text)
    if expected.kind == "number":
        return _parse_stated_number(statement, expected, text)
    if expected.kind == "text" and statement.form == "sentence":
        # A translation or a summary may have "the answer is" anywhere.
        if statement.is_embedded or get_first_sentence(span) != span:
            return None
    elif expected.kind == "list":
        before, _, rest = statement.following.partition(span or "\n")
        if "\n" in before and "\n" not in span and LETTERED_ITEM.match(span):
            span = "\n".join([span, *takewhile(LETTERED_ITEM.match, rest.strip().split("\n\n"))])
    elif expected.kind in ("label", "boolean"):
        span, _, below = span.removeprefix("- " if expected.classes else "").partition("\n")
        if expected.classes and below and split_label(below.lstrip("- "), expected)[0] is not None:
            return None  # a list of the options
        if not expected.classes and (bold := _BOLD_OPENING.fullmatch(span)):
            span = bold[1]
    return parse_span(span, expected, text)


def _parse_stated_number(statement: Statement, expected: Expected, text: str) -> Any:
    """Return a statement's number. `Answer:` may also be followed by a sentence that has one."""
    if statement.form == "box":
        return parse_span(" ".join(statement.span.split()), expected, text)
    sentence, rest = _split_first_sentence(statement)
    number = parse_span(sentence, expected, text)
    if statement.form == "sentence":
        return number
    if number is None:
        return parse_sentence(sentence, expected, text)
    # `3 pens are red` may be a first step, if a calculation or a conclusion follows.
    may_be_step = sentence.count(" ") > 2 and ("=" in rest or CONCLUSION().search(rest))
    return None if may_be_step and ends_on_other_number(rest, number, expected) else number


def _opens_solution(statement: Statement, expected: Expected, text: str) -> bool:
    """Return whether `statement` is a heading above a worked solution, and not a number."""
    if statement.form != "heading":
        return False
    sentence, rest = _split_first_sentence(statement)
    if not sentence or not NUMBER.search(rest):
        return False
    if _NUMBERED_STEP.match(statement.following):
        return True
    is_step = re.match(r"[^(]{3,}=", sentence) or parse_span(sentence, expected, text) is None
    return bool(is_step) and "**" not in sentence.rstrip("*")


def _split_first_sentence(statement: Statement) -> tuple[str, str]:
    """Return the first sentence of the span, and the text after it up to any explanation."""
    line, _, below = statement.span.partition("\n")
    if line and _BULLET.match(statement.following):  # not a minus sign; several are a list
        line = "" if below.startswith(line[0]) else line[2:]
    sentence = get_first_sentence(line)
    rest = statement.following.partition(sentence or "\n")[2]
    return sentence, _EXPLANATION().split(rest, maxsplit=1)[0] if rest else ""
