"""Recognizes mathematical notation, and reduces it to a normal form without doing algebra."""

import re
from fractions import Fraction

MAX_EXPRESSION_LENGTH = 500
"""Longer text is no final answer, and is not normalized."""

_TEXT_COMMANDS = r"(?:text(?:bf|it|rm|normal)?|math(?:rm|bf|it)|mbox|boxed|operatorname)"
_LATEX = re.compile(
    r"\\(?:[dt]?frac|sqrt|pi|infty|cdot|times|pm|circ|cup|le|leq|ge|geq|left|right|begin|binom"
    r"|sin|cos|tan|log|ln|alpha|beta|theta|lambda|overline|mathbb)(?![a-zA-Z]|\\\w{4})"
    r"|\d(?:\\%|,\\!|\{,\})|\\\$\d|\d ?\\text\{"
)
_WINDOWS_PATH = re.compile(r"[A-Za-z]:\\|\w{3}\\\w+\.[a-z]{2,4}$")
# Digits, operators and one-letter variables, with an operator that ids and dates do not have
_ALGEBRA = re.compile(r"(?=.*[\w)}] ?[+*^=<>≤≥] ?[-\w({])(?!.*[a-z]{3})[-+*/^=<>≤≥(){}., 0-9a-z]+")
_ARGUMENT = r"(\{[^{}]*\}|\\[a-zA-Z]+|[^\s{}\\])"
_SYMBOL_COMMANDS = str.maketrans(
    {"\u2212": "-", "\u00d7": "*", "·": "*", "²": "^2", "³": "^3", "°": ""}
    | {"π": r"\pi ", "∞": r"\infty ", "√": r"\sqrt ", "≤": "<=", "≥": ">=", "±": r"\pm "}
)
_REWRITES = [
    (r"(?<=\d)(?:,\\! ?|\{,\})(?=\d{3})", ""),
    (r"\\\\", ";"),  # a row separator, whose second backslash starts no command
    (r"\\(?:left|right|displaystyle|q?quad)(?![a-zA-Z])|\\[!,;: ()\[\]]|\\?\$|~", " "),
    (r"\^ ?(?:\\circ|\{\\circ\})|\\?%", ""),
    (rf"\\{_TEXT_COMMANDS} ?\{{((?:[^{{}}]|\{{(?:[^{{}}]|\{{[^{{}}]*\}})*\}})*)\}}", r" \1"),
    (r"\\[dt]frac", r"\\frac"),
    (r"\\(?:cdot|times)(?![a-zA-Z])", "*"),
    (r"\\leq?(?![a-zA-Z])", "<="),
    (r"\\geq?(?![a-zA-Z])", ">="),
    (r"(?<=\d) +(?=\d+/\d)", "&"),  # `1 1/2` must not become `11/2`
    (r"(?<=\d) *(?=\\frac)", "&"),
    (rf"\\frac ?{_ARGUMENT} ?{_ARGUMENT}", r"\\frac{\1}{\2}"),
    (r"\s+", ""),
    (r"\{(\{[^{}]*\})\}", r"\1"),
    (r"(\\sqrt|[_^])\{(\w)\}", r"\1\2"),
    (r"\\frac\{-([\w\\]+)\}", r"-\\frac{\1}"),
    (r"\\frac\{([\w\\]+)\}\{(\d+|[a-zA-Z])\}(?![\w\\(^])", r"\1/\2"),
    (r"\.$", ""),
]
"""Each pattern and its replacement. `re` compiles them on first use; most jobs need none."""
_GROUPED_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_NUMBER = re.compile(r"[-+]?(?:\d+/0*[1-9]\d*|(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d\d?)?)")
_SPACED_DIGITS = re.compile(r"\d\s+\d")
_MAX_MAGNITUDE = 10**300


def has_math_notation(text: str) -> bool:
    """Return whether `text` is a short LaTeX or algebraic expression. A bare number is neither."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        return False
    return has_latex(text) or bool(_ALGEBRA.fullmatch(text.strip("$ ")))


def has_latex(text: str) -> bool:
    """Return whether `text` has a mathematical LaTeX command."""
    return bool(_LATEX.search(text)) and not _WINDOWS_PATH.search(text)


def normalize_math(text: str) -> str:
    r"""Return a key that is equal for notations of one answer, such as `\dfrac12` and `0.5`.

    Delimiters, spacing, fonts and the signs for dollars, percent and degrees are removed. Terms are
    not reordered or simplified, so different keys do not prove that the answers differ.
    """
    if len(text) > MAX_EXPRESSION_LENGTH:
        return text
    text = _rewrite_notation(text)
    number = _parse_fraction(text)
    return text if number is None else str(number)


def parse_math_number(text: str) -> int | float | None:
    r"""Return the number that all of `text` is, as `18`, `28\%` or `\frac{1}{2}`, or `None`.

    A comma separates thousands, and a percent sign does not scale the value.
    """
    if len(text) > MAX_EXPRESSION_LENGTH or _SPACED_DIGITS.search(text):
        return None
    number = _parse_fraction(text if _NUMBER.fullmatch(text) else _rewrite_notation(text))
    if number is None or abs(number) >= _MAX_MAGNITUDE:
        return None
    return int(number) if number.denominator == 1 else float(number)


def _rewrite_notation(text: str) -> str:
    text = text.translate(_SYMBOL_COMMANDS)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


def _parse_fraction(text: str) -> Fraction | None:
    if _GROUPED_NUMBER.fullmatch(text):
        text = text.replace(",", "")
    return Fraction(text) if _NUMBER.fullmatch(text) else None
