"""Evaluates the expression of `check -k`, which has the syntax of pytest's option."""

import ast
import re
from collections.abc import Sequence

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import listing

_SYNTAX_TOKENS = ("and", "or", "not", "(", ")")


def select_checks(expression: str, check_names: Sequence[str]) -> list[str]:
    """Return the names that match `expression`. A word matches a substring, ignoring case.

    Raise `UsageError` if the expression is invalid or matches no name.
    """
    tokens = re.findall(r"[()]|[^\s()]+", expression)
    # Each word becomes a one-element list, since adjacent string literals would be concatenated.
    source = " ".join(token if token in _SYNTAX_TOKENS else repr([token]) for token in tokens)
    try:
        tree = ast.parse(source, mode="eval").body
        selected = [name for name in check_names if _evaluate_node(tree, name.casefold())]
    except SyntaxError, RecursionError, MemoryError:
        raise UsageError(
            f"invalid -k expression {expression!r}; expected parts of check names, combined with "
            "and, or, not and parentheses"
        ) from None
    if not selected:
        names = listing(check_names, len(check_names))
        raise UsageError(f"-k {expression!r} matches no check; the checks are {names}")
    return selected


def _evaluate_node(node: ast.expr, check_name: str) -> bool:
    match node:
        case ast.List(elts=[ast.Constant(value=str(word))]):
            return word.casefold() in check_name
        case ast.UnaryOp():
            return not _evaluate_node(node.operand, check_name)
        case ast.BoolOp():
            results = [_evaluate_node(operand, check_name) for operand in node.values]
            return all(results) if isinstance(node.op, ast.And) else any(results)
    raise SyntaxError
