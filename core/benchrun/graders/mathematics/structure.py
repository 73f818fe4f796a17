"""Splits an answer into its structure: lists, tuples, intervals, matrices, relations and units.

This needs no algebra. What remains are single expressions, as LaTeX.
"""

import re
from typing import Any, NamedTuple

from benchrun.metrics.math_notation import parse_math_number

UNORDERED_KINDS = ("set", "union")

_REWRITES: list[tuple[re.Pattern[str], Any]] = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\\\(?:\[\d+\w\w\])?", " @ "),  # a row separator
        (r"(?<=\d)(?:,\\! ?|\{,\}|\\,)(?=\d{3})", ""),
        (r"\\(?:left|right|[bB]igg?[lr]?|displaystyle|q?quad|boxed)(?![a-zA-Z])", " "),
        (r"\\[!,;: ()\[\]]|\\?\$|~|\\?%", " "),
        (r"\\text\w* ?\{ ?,? ?(?:and|or) ?\}|\s(?:and|or)\s|;", ","),
        (r"(?<=[=<>])\s*-?[1-9]\d{0,2}(?:,\d{3})+(?!\d)", lambda match: match[0].replace(",", "")),
        (r",\s*,", ","),
        (r"\\leq?(?:slant)?(?![a-zA-Z])|<=", "≤"),
        (r"\\geq?(?:slant)?(?![a-zA-Z])|>=", "≥"),
        (r"\\neq?(?![a-zA-Z])", "≠"),
        (r"\\lt(?![a-zA-Z])", "<"),
        (r"\\gt(?![a-zA-Z])", ">"),
        (r"\\cup(?![a-zA-Z])|(?<=[)\]]) ?U(?= ?[(\[])", "\N{UNION}"),
        (r"\\pm(?![a-zA-Z])", "±"),
        (r"\\langle", "("),
        (r"\\rangle", ")"),
        (r"\\(?:emptyset|varnothing)|∅", r"\\{\\}"),
        (r"\\mathbb ?\{R\}", r"(-\\infty,\\infty)"),
        (r"(?<=[\d})]) ?(?:\\approx|≈) ?-?[\d.]+$", ""),
        (r"(?<=\d)\^\{\\(?:text|mathrm)\{(?:st|nd|rd|th)\}\}", ""),  # an ordinal
        (r"\s+", " "),
    )
]
_MATRIX = re.compile(r"\\begin\{([pb]?matrix)\}((?:(?!\\begin).)*)\\end\{\1\}")
_MEMBERSHIP = re.compile(r"(?:[a-zA-Z]|\\[a-z]+) ?(?:\\in(?![a-z])|∈)")
VARIABLE = re.compile(r"(?:[a-zA-Z]|\\(?!pi|infty)[a-z]+)(?:_\{?\w+\}?)?")
_UNIT = re.compile(
    r"(?P<value>.*[\d})]|.*\\pi) ?"
    r"(?:\\(?:text\w*|mbox|mathrm) ?\{ ?(?P<text>[a-zA-Z][a-zA-Z ./]*)\}"
    r"|(?<= )(?P<plain>(?:[ckm]m|[km]g|m[lL]|ft|in|mph|[a-z]{4,})(?: [a-z]+){0,3}))"
    r"(?P<power>\^\{?[23]\}?)?"
)
# Such a word changes the value, so it cannot be dropped as a unit can.
_NON_UNIT = re.compile(
    r"(?i)^[ie]$|illion|thousand|hundred|dozen|factorial|\b(?:not?|more|less|fewer|least|most|pi"
    r"|plus|minus|times|root|sqrt|alpha|beta|theta|infinity"
    r"|squared$|cubed$|halves|thirds|quarters|wrong|incorrect|maybe)\b"
)
_UNIT_NAMES = {
    "centimeter": "cm", "millimeter": "mm", "kilometer": "km", "meter": "m", "kilogram": "kg",
    "gram": "g", "inche": "in", "inch": "in", "feet": "ft", "foot": "ft", "second": "s",
    "minute": "min", "hour": "h", "square": "2", "sq": "2", "cubic": "3",
}  # fmt: skip
_REVERSED_OPERATORS = str.maketrans("><≥≤", "<>≤≥")


class Node(NamedTuple):
    """A compound answer. `kind` is `set`, `union`, `matrix`, `row`, or a pair of brackets."""

    kind: str
    items: list[Structure]


class Relation(NamedTuple):
    """An equation or inequality, with one character of `operators` between each two `sides`."""

    operators: str
    sides: list[Structure]


class Expression(NamedTuple):
    text: str
    unit: str = ""


type Structure = Node | Relation | Expression


def parse_structure(text: str) -> Structure:
    """Return the structure of an answer. Text that has none is a single `Expression`."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return _parse(text.strip().removesuffix("."))


def _parse(text: str) -> Structure:
    text = text.strip()
    expression = _split_unit(text)
    if ", " not in text and parse_math_number(expression.text) is not None:  # `1,000` is no list
        return expression
    items, _ = _split_outside_brackets(text, ",")
    if len(items) > 1 or (text.count("±") == 1 and not _is_enclosed(text)):
        return _parse_set(items)
    if membership := _MEMBERSHIP.match(text):
        return _parse(text[membership.end() :])
    sides, operators = _split_outside_brackets(text, "=<>≤≥≠")
    if operators:
        return _parse_relation(operators, sides)

    items, _ = _split_outside_brackets(text, "\N{UNION}")
    if len(items) > 1:
        return Node("union", list(map(_parse, items)))
    if matrix := _MATRIX.fullmatch(text):
        return _parse_matrix(matrix[2])
    if not _is_enclosed(text):
        return expression

    if text.endswith("}"):
        content = text.removeprefix("\\")[1:-1].removesuffix("\\")
        if text.startswith("{"):  # unescaped braces are a LaTeX group, not a set
            return _parse(content)
        items, _ = _split_outside_brackets(content, ",")
        return _parse_set(items)

    items, _ = _split_outside_brackets(text[1:-1], ",")
    if len(items) > 1:
        brackets = text[0] + text[-1]
        return Node(brackets, list(map(_parse, items)))
    return expression


def _split_outside_brackets(text: str, separators: str) -> tuple[list[str], str]:
    """Return the parts between `separators`, and the separators that were found."""
    parts = []
    found_separators = ""
    depth = 0
    start = 0
    for index, character in enumerate(text):
        if character in "([{":
            depth += 1
        elif character in ")]}":
            depth -= 1
        if depth == 0 and character in separators:
            parts.append(text[start:index])
            found_separators += character
            start = index + 1
    return [*parts, text[start:]], found_separators


def _is_enclosed(text: str) -> bool:
    """Return whether the bracket that starts `text` closes at its end."""
    text = text[1:] if text.startswith("\\{") else text
    _, closing_brackets = _split_outside_brackets(text, ")]}")
    return text.startswith(("(", "[", "{")) and text[-1] in ")]}" and len(closing_brackets) == 1


def _parse_set(items: list[str]) -> Structure:
    members: list[Structure] = []
    for item in items:
        if not item.strip():
            continue
        signs = "+-" if item.count("±") == 1 else "±"
        members += [_parse(item.replace("±", sign)) for sign in signs]
    return members[0] if len(members) == 1 else Node("set", members)


def _parse_matrix(content: str) -> Node:
    """Return a matrix. A column vector is the same as a tuple."""
    rows = [list(map(_parse, row.split("&"))) for row in content.split("@") if row.strip()]
    if all(len(row) == 1 for row in rows):
        return Node("()", [row[0] for row in rows])
    return Node("matrix", [Node("row", row) for row in rows])


def _parse_relation(operators: str, sides: list[str]) -> Structure:
    """Return a relation with ascending sides. Bounds on one variable are an interval."""
    sides = [side.strip() for side in sides]
    if set(operators) <= set(">≥"):
        operators = operators[::-1].translate(_REVERSED_OPERATORS)
        sides = sides[::-1]
    if set(operators) <= set("<≤"):
        variable_indices = [index for index, side in enumerate(sides) if VARIABLE.fullmatch(side)]
        bounds = sides
        bound_operators = operators
        if len(sides) == 2 and variable_indices == [0]:
            bounds = [r"-\infty", *sides]
            bound_operators = "<" + operators
        elif len(sides) == 2 and variable_indices == [1]:
            bounds = [*sides, r"\infty"]
            bound_operators = operators + "<"
        if len(bounds) == 3 and len(variable_indices) == 1 and VARIABLE.fullmatch(bounds[1]):
            opening = "(" if bound_operators[0] == "<" else "["
            closing = ")" if bound_operators[1] == "<" else "]"
            return Node(opening + closing, [_parse(bounds[0]), _parse(bounds[2])])
    return Relation(operators, list(map(_parse, sides)))


def _split_unit(text: str) -> Expression:
    match = _UNIT.fullmatch(text)
    if not match:
        return Expression(text)

    unit = (match["text"] or match["plain"]).strip()
    if not unit or _NON_UNIT.search(unit):
        return Expression(text)

    power = match["power"] or ""
    normalized_unit = f"{unit} {power}".lower().replace("tre", "ter")  # `metre` is `meter`
    words = re.findall(r"[a-z]+|\d", normalized_unit)
    singular_words = [word.removesuffix("s") if len(word) > 2 else word for word in words]
    names = sorted(_UNIT_NAMES.get(word, word) for word in singular_words if word != "per")
    return Expression(match["value"], " ".join(names))
