"""Compares two answers by structure and normal form, and asks `Algebra` about the remainder."""

import re
from typing import Protocol

from benchrun.graders.mathematics.structure import (
    UNORDERED_KINDS,
    VARIABLE,
    Expression,
    Node,
    Relation,
    Structure,
    parse_structure,
)
from benchrun.metrics.math_notation import normalize_math, parse_math_number

SPACED_DIGITS = re.compile(r"(?<![_^])\d \d+(?![\d/])")
"""Two numbers in a row, other than in a mixed number such as `3 1/4`."""
_TEXT = re.compile(r"\\(?:text\w*|mbox|mathrm) ?\{([^{}]*)\}")
_WORDS = re.compile(r"[^\W\d_]{4,}[^\d\\^_+*/(]*|(?i:yes|no|odd)(?: [a-z]+)*")
# A numeral in another base, a time of day, or a ratio
_LITERAL = re.compile(r"[0-9][0-9A-F.]*_\{?\d+\}?|\d+(?::\d+)+[a-zA-Z.]*")
_FUNCTION = re.compile(
    r"[a-zA-Z](?:\^\{-1\}|')?\([\w, ]+\)|(?:\\angle ?)?[A-Z]{1,3}|[a-zA-Z]\^\{?\d\}?"
)
_EXACT_NUMBER = re.compile(r"-?\d+(?:/\d+)?")


class Algebra(Protocol):
    """Decides what normal forms cannot."""

    def are_equal(self, gold: str, answer: str) -> bool:
        """Return whether two expressions are equal for all values of their variables."""

    def are_proportional(self, gold: list[str], answer: list[str], *, keeps_sign: bool) -> bool:
        """Return whether the differences of two pairs of sides have a constant, non-zero ratio."""


def are_equivalent(gold: str, answer: str, algebra: Algebra) -> bool:
    return _compare(parse_structure(gold), parse_structure(answer), algebra)


def list_expressions(structure: Structure) -> list[str]:
    """Return the expressions in `structure` that only algebra can compare."""
    if isinstance(structure, Expression):
        text = structure.text
        if _is_literal(text) or parse_math_number(text) is not None:
            return []
        return [text]

    _, parts = structure
    expressions: list[str] = []
    for part in parts:
        expressions.extend(list_expressions(part))
    return expressions


def _compare(gold: Structure, answer: Structure, algebra: Algebra) -> bool:
    if gold == answer:
        return True
    match gold, answer:
        case Expression(), Expression():
            return _compare_expressions(gold, answer, algebra)
        case Relation(), Relation():
            return _compare_relations(gold, answer, algebra)
        case Relation(), _:
            return _is_assignment(gold) and _compare(gold.sides[-1], answer, algebra)
        case _, Relation():
            return _is_assignment(answer) and _compare(gold, answer.sides[-1], algebra)
        case Node(), Node() if gold.kind == answer.kind and len(gold.items) == len(answer.items):
            if gold.kind in UNORDERED_KINDS:
                return _compare_unordered(gold.items, answer.items, algebra)
            return _compare_ordered(gold.items, answer.items, algebra)
    return False


def _compare_ordered(gold: list[Structure], answer: list[Structure], algebra: Algebra) -> bool:
    return all(_compare(*pair, algebra) for pair in zip(gold, answer, strict=True))


def _compare_unordered(gold: list[Structure], answer: list[Structure], algebra: Algebra) -> bool:
    unmatched = list(answer)
    for gold_item in gold:
        candidates = [gold_item] if gold_item in unmatched else unmatched
        for candidate in candidates:
            if _compare(gold_item, candidate, algebra):
                unmatched.remove(candidate)
                break
        else:
            return False
    return True


def _is_assignment(relation: Relation) -> bool:
    """Return whether the last side is the answer, as in `x = 5`, `f(2) = 5` and `2 + 3 = 5`."""
    first = relation.sides[0]
    if set(relation.operators) != {"="}:
        return False
    if isinstance(first, Node):  # `(x, y) = (1, 2)`
        return all(
            isinstance(item, Expression) and VARIABLE.fullmatch(item.text) for item in first.items
        )
    text = first.text if isinstance(first, Expression) else ""
    has_variables = re.search(r"[a-zA-Z]", re.sub(r"\\[a-zA-Z]+", "", text))
    return bool(VARIABLE.fullmatch(text) or _FUNCTION.fullmatch(text) or not has_variables)


def _compare_relations(gold: Relation, answer: Relation, algebra: Algebra) -> bool:
    if gold.operators == "=" and _is_assignment(answer):
        answer = Relation("=", [answer.sides[0], answer.sides[-1]])
    if gold.operators != answer.operators:
        return False
    if _compare_ordered(gold.sides, answer.sides, algebra):
        return True
    texts = [
        side.text
        for side in gold.sides + answer.sides
        if isinstance(side, Expression) and not side.unit
    ]
    if len(gold.sides) != 2 or len(texts) != 4:
        return False
    return algebra.are_proportional(texts[:2], texts[2:], keeps_sign=gold.operators in "<≤")


def _compare_expressions(gold: Expression, answer: Expression, algebra: Algebra) -> bool:
    if gold.unit and answer.unit and gold.unit != answer.unit:
        return False
    if SPACED_DIGITS.search(answer.text):  # the normal form would join `1 2` to `12`
        return False
    gold_form = normalize_math(gold.text)
    answer_form = normalize_math(answer.text)
    # In `3 m`, the letter was not recognized as a unit, since it may be a variable.
    if answer_form == gold_form or answer_form + answer.unit == gold_form + gold.unit:
        return True
    if _is_literal(gold.text) or _is_literal(answer.text):
        return _compare_literals(gold_form, answer_form)
    if _EXACT_NUMBER.fullmatch(gold_form) and _EXACT_NUMBER.fullmatch(answer_form):
        return False
    return algebra.are_equal(gold.text, answer.text)


def _is_literal(text: str) -> bool:
    """Return whether `text` is compared as written, since it is no algebraic expression."""
    wrapped = _TEXT.fullmatch(text)
    is_words = _WORDS.fullmatch(text) or (wrapped and not re.search(r"\d", wrapped[1]))
    return bool(is_words or _LITERAL.fullmatch(normalize_math(text)))


def _compare_literals(gold: str, answer: str) -> bool:
    """Compare normal forms, ignoring case, the parentheses of `(C)`, and a base that is omitted."""
    gold, answer = (re.sub(r"[{}]|^\(|\)$", "", text).casefold() for text in (gold, answer))
    return answer in (gold, gold.partition("_")[0])
