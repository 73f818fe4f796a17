"""Parses single expressions with math-verify's LaTeX parser, and compares them with SymPy.

A call may take unbounded time, so only the worker process imports this module. No text reaches
`sympify` or `parse_expr`, which would evaluate it as Python.
"""

import random
import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy
from latex2sympy2_extended.latex2sympy2 import ConversionConfig, _Latex2Sympy

from benchrun.graders.mathematics.comparison import SPACED_DIGITS

_POINT_COUNT = 12  # the number of test points at which two expressions are compared
_CONFIG = ConversionConfig(lowercase_symbols=False)
_ARGUMENT = r"(\{(?:[^{}]|\{[^{}]*\})*\}|\\[a-zA-Z]+|\w)"
_FUNCTIONS = "sqrt|pi|sin|cos|tan|cot|sec|csc|log|ln|exp"
_SYMBOLS = str.maketrans(
    {"\u2212": "-", "\u00d7": "*", "·": "*", "÷": "/", "²": "^2", "³": "^3", "°": r"^\circ"}
    | {"π": r"\pi ", "∞": r"\infty ", "√": r"\sqrt "}
)


def _format_decimal(match: re.Match[str]) -> str:
    """Return a decimal as an exact fraction. The parser would round it to a float."""
    value = Fraction(match[0])
    return rf"(\frac{{{value.numerator}}}{{{value.denominator}}})"


def _format_repeating_decimal(match: re.Match[str]) -> str:
    whole, fixed, repeating = match.groups()
    denominator = "9" * len(repeating) + "0" * len(fixed)
    return rf"({whole or 0}.{fixed or 0}+\frac{{{int(repeating)}}}{{{denominator}}})"


def _add_fraction_braces(match: re.Match[str]) -> str:
    """Return a fraction with both of its arguments in braces."""
    arguments = [part if part.startswith("{") else f"{{{part}}}" for part in match.groups()]
    return r"\frac" + "".join(arguments)


# Applied in order, these convert plain text and loose LaTeX to what the parser accepts.
_REWRITES: list[tuple[str, Any]] = [
    (r"\*\*", "^"),
    (rf"(?<![\\a-zA-Z])({_FUNCTIONS})(?![a-zA-Z])", r"\\\1 "),
    (r"\\math(?:rm|bf|it) ?\{ ?([a-zA-Z]) ?\}|\\text\{ ?([ie]) ?\}", r" \1\2 "),
    (r"\\[dtc]frac", r"\\frac"),
    (r"(\\(?:sin|cos|tan|cot|sec|csc) ?\(? ?)([\d.]+) ?\^\{?\\circ\}?", r"\1{\2\\pi/180}"),
    (r"\^ ?\{?\\circ\}?", ""),
    (r"\\sqrt *\(((?:[^()]|\([^()]*\))*)\)", r"\\sqrt{\1}"),
    (r"\\sqrt(\[\w+\])? *(\d+|[a-zA-Z]|\\pi)", r"\\sqrt\1{\2}"),
    (rf"\\frac ?{_ARGUMENT} ?{_ARGUMENT}", _add_fraction_braces),
    (r"\^ ?(-?\d+(?:\.\d+)?)", r"^{\1}"),
    (r"\^ ?\(([^()]*)\)", r"^{\1}"),
    (r"(?<![\d.^_])(\d+) (\d+)/(\d+)", r"(\1+\\frac{\2}{\3})"),
    (r"(?<![\d.^_])(\d+) ?(\\frac\{\d+\}\{\d+\})", r"(\1+\2)"),
    (r"(\d*)\.(\d*)\\overline\{(\d+)\}", _format_repeating_decimal),
    (r"\d*\.\d+(?:[eE][-+]?\d{1,3})?|\d+[eE]-?\d{1,3}", _format_decimal),
]  # fmt: skip


class ParseError(Exception):
    """Raised with the text of an expression that cannot be parsed."""


class _Converter(_Latex2Sympy):  # type: ignore[misc]
    """Multiplies adjacent factors. The base class adds two numbers, so that `2(3)` would be 5."""

    def convert_postfix_list(self, arr: list[Any], i: int = 0) -> Any:
        factors = [self.convert_postfix(factor) for factor in arr[i:]]
        return factors[0] if len(factors) == 1 else sympy.Mul(*factors, evaluate=False)


@lru_cache(maxsize=256)
def parse_expression(text: str) -> Any:
    """Return the SymPy expression for `text`, in which `i` is the imaginary unit."""
    latex = text.translate(_SYMBOLS)
    for pattern, replacement in _REWRITES:
        latex = re.sub(pattern, replacement, latex)
    try:
        # The parser would drop the base of a numeral, and `3 4` is no product.
        if re.search(r"\d_", latex) or SPACED_DIGITS.search(latex):
            raise ValueError(latex)
        expression = _Converter(config=_CONFIG).parse(latex)
    except MemoryError:
        raise
    except Exception as error:  # the parser raises plain `Exception`
        raise ParseError(text) from error
    if not isinstance(expression, sympy.Expr):
        raise ParseError(text)
    return expression


class SympyAlgebra:
    """Decides equality exactly for rational numbers, and otherwise by evaluating at test points.

    An answer that cannot be parsed equals nothing. Such gold raises `ParseError`.
    """

    def are_equal(self, gold: str, answer: str) -> bool:
        gold_value = _evaluate_text(gold)
        try:
            return _are_equal(gold_value, _evaluate_text(answer))
        except ParseError:
            return False

    def are_proportional(self, gold: list[str], answer: list[str], *, keeps_sign: bool) -> bool:
        gold_difference = _evaluate_text(gold[0]) - _evaluate_text(gold[1])
        try:
            ratio = (_evaluate_text(answer[0]) - _evaluate_text(answer[1])) / gold_difference
        except ParseError:
            return False
        factor = ratio.subs(next(_iter_points(ratio.free_symbols)))
        if not gold_difference.free_symbols or not factor.is_finite or _is_zero(factor):
            return False
        return _are_equal(ratio, factor) and bool(factor.is_positive or not keeps_sign)


def _evaluate_text(text: str) -> Any:
    expression = parse_expression(text).replace(_is_odd_root_of_negative, _take_real_root)
    expression = expression.xreplace({sympy.Symbol("i"): sympy.I}).doit()
    # An undefined function, such as `f(x)`, has no value at a test point, so it is a variable.
    calls = expression.atoms(sympy.core.function.AppliedUndef)
    return expression.xreplace({call: sympy.Symbol(str(call)) for call in calls})


def _is_odd_root_of_negative(expression: Any) -> bool:
    is_root = expression.is_Pow and expression.exp.is_Rational and expression.exp.q > 1
    return bool(is_root and expression.exp.q % 2 and expression.base.is_negative)


def _take_real_root(power: Any) -> Any:
    """Return the real value of `power`. SymPy's own cube root of -8 is complex."""
    return (-1) ** power.exp.p * (-power.base) ** power.exp


def _are_equal(gold: Any, answer: Any) -> bool:
    if answer.has(sympy.nan, sympy.zoo):
        return False
    if gold == answer:
        return True
    symbols = gold.free_symbols | answer.free_symbols
    pairs = [(gold.subs(point), answer.subs(point)) for point in _iter_points(symbols)]
    # An identity such as `\ln x^3 = 3 \ln x` need hold only where both sides are real.
    real_pairs = [pair for pair in pairs if all(value.evalf().is_real for value in pair)]
    return all(_is_zero(first - second) for first, second in real_pairs or pairs)


def _iter_points(symbols: set[Any]) -> Iterator[dict[Any, Any]]:
    """Yield seeded values for `symbols`: first positive ones, then ones of either sign."""
    generator = random.Random(0)
    for index in range(_POINT_COUNT if symbols else 1):
        limit = 101 * 3 ** (index % 4)
        low = 1 if index < _POINT_COUNT // 3 else -limit
        yield {
            symbol: sympy.Rational(2 * generator.randrange(low, limit) + 1, 202)
            for symbol in sorted(symbols, key=str)
        }


def _is_zero(number: Any) -> bool:
    """Return whether `number` is zero. There is no tolerance, so `2^{-80}` is not."""
    if number.is_Rational:
        return bool(number == 0)

    coarse = abs(number.evalf(30, maxn=300))  # 30 significant digits
    fine = abs(number.evalf(60, maxn=600))
    if not (coarse.is_Number and fine.is_Number and fine.is_finite):
        return False
    # A rounding error shrinks with the precision, and a true difference does not.
    return bool(fine == 0 or fine < coarse / 10**10)
