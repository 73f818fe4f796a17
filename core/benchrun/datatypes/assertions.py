"""Recompiles the `assert` statements of an invariant, so that a failure shows its operands.

pytest does this with an import hook. Here the function's code is replaced instead, which needs
neither pytest nor control over the import, and keeps the statements under `python -O`.
"""

import ast
import inspect
import linecache
import re
import reprlib
import sys
from collections.abc import Iterator
from functools import cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

# No identifier contains "@", so these names cannot collide with the user's.
_RECORDER_TYPE_NAME = "@AssertionRecorder"
_RECORDER_NAME = "@recorder"
_ASSERT_PATTERN = re.compile(r"(?:^|[:;])[ \t]*assert\b", re.MULTILINE)
_MAX_VALUE_LENGTH = 100
_VALUE_FORMATTER = reprlib.Repr(
    maxlevel=3, maxlist=10, maxtuple=10, maxset=10, maxstring=_MAX_VALUE_LENGTH, maxother=60
)

type _CodeKey = tuple[str, int, tuple[str, ...]]


def rewrite_assertions(function: object) -> None:
    """Recompile `function` in place, with the functions of the same file that it calls.

    Raise `ValueError` if `python -O` may have removed statements that cannot be restored.
    """
    for layer in _iter_wrapped_functions(function):
        filename = layer.__code__.co_filename
        linecache.checkcache(filename)
        source = "".join(linecache.getlines(filename, layer.__globals__))
        if "assert" in source and _ASSERT_PATTERN.search(source):
            _replace_code(layer, _compile_source(source, filename), set())
        elif not source and sys.flags.optimize and not inspect.isgeneratorfunction(layer):
            raise ValueError(
                f"the source of {layer.__name__} is unavailable, and python -O removes its assert "
                "statements; define it in a .py file, or run without -O"
            )


def describe_assertion_error(error: AssertionError) -> str:
    """Return the message of `error`, or else the statement that raised it."""
    import traceback  # slow to import, and only a failed assertion needs it

    message = str(error)
    if message:
        return message
    last_frame = traceback.extract_tb(error.__traceback__)[-1]
    return last_frame.line or "assert failed"


class _AssertionRecorder:
    """Holds the operands that one execution of an `assert` statement has evaluated."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def record_value(self, expression: str, value: Any) -> Any:
        self._values[expression] = value
        return value

    def build_error(self, condition: str, message: object = "") -> AssertionError:
        clauses = [
            f"{expression} is {_format_value(value)}"
            for expression, value in self._values.items()
            if not (callable(value) or isinstance(value, Iterator | ModuleType))
        ]
        explanation = f"assert {condition}"
        if clauses:
            explanation += f", where {' and '.join(clauses)}"
        return AssertionError(f"{message}: {explanation}" if str(message) else explanation)


def _format_value(value: Any) -> str:
    # A memory address would change the finding's key on every run.
    return re.sub(r" at 0x[0-9a-fA-F]+>", ">", _VALUE_FORMATTER.repr(value))


class _AssertTransformer(ast.NodeTransformer):
    """Replaces `assert condition` with an `if` statement that records the operands."""

    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        arguments: list[ast.expr] = [ast.Constant(ast.unparse(node.test))]
        if node.msg is not None:
            arguments.append(node.msg)

        create_recorder = ast.Assign(
            [ast.Name(_RECORDER_NAME, ast.Store())], ast.Call(ast.Name(_RECORDER_TYPE_NAME))
        )
        check_condition = ast.If(
            ast.UnaryOp(ast.Not(), _instrument_expression(node.test, is_condition=True)),
            [ast.Raise(_call_recorder("build_error", arguments))],
        )
        return [ast.copy_location(new, node) for new in (create_recorder, check_condition)]


def _call_recorder(method_name: str, arguments: list[ast.expr]) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(_RECORDER_NAME), method_name), arguments)


def _instrument_expression(node: ast.expr, *, is_condition: bool = False) -> ast.expr:
    """Return `node` with calls that record its operands. Each is still evaluated only once."""
    if not any(isinstance(child, ast.Name) for child in ast.walk(node)):
        return node  # a literal shows its own value
    expression = ast.unparse(node)
    match node:
        case ast.BoolOp():
            node.values = [_instrument_expression(item, is_condition=True) for item in node.values]
            if is_condition:
                return node
        case ast.UnaryOp(op=ast.Not()):
            node.operand = _instrument_expression(node.operand, is_condition=True)
            return node
        case ast.Compare():
            node.left = _instrument_expression(node.left)
            node.comparators = [_instrument_expression(item) for item in node.comparators]
            return node
        case ast.BinOp():
            node.left = _instrument_expression(node.left)
            node.right = _instrument_expression(node.right)
        case ast.Call():
            # `case.get("dose")` needs no copy of the whole case in the message.
            if isinstance(node.func, ast.Attribute) and node.func.attr != "get":
                node.func.value = _instrument_expression(node.func.value)
            node.args = [_instrument_expression(item) for item in node.args]
        case ast.GeneratorExp() | ast.ListComp() | ast.SetComp():
            # Only the first iterable is evaluated in the scope of the statement.
            node.generators[0].iter = _instrument_expression(node.generators[0].iter)
        case ast.Starred():
            return node
    return ast.copy_location(_call_recorder("record_value", [ast.Constant(expression), node]), node)


@cache
def _compile_source(source: str, filename: str) -> dict[_CodeKey, CodeType]:
    """Return the rewritten code of every function in `source`. Nothing is executed."""
    tree = ast.fix_missing_locations(_AssertTransformer().visit(ast.parse(source, filename)))
    module_code = compile(tree, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return {_get_code_key(code): code for code in _iter_nested_code(module_code)}


def _replace_code(
    function: FunctionType, code_by_key: dict[_CodeKey, CodeType], visited: set[FunctionType]
) -> None:
    code = code_by_key.get(_get_code_key(function.__code__))
    if code is None or function in visited or function.__name__ == "<lambda>":
        return  # two lambdas on one line have the same key, and neither can hold a statement
    visited.add(function)
    function.__globals__[_RECORDER_TYPE_NAME] = _AssertionRecorder
    function.__code__ = code

    referenced_names: set[str] = set()
    for nested_code in _iter_nested_code(code):
        referenced_names.update(nested_code.co_names)
    for name in referenced_names:
        for callee in _iter_wrapped_functions(function.__globals__.get(name)):
            if callee.__code__.co_filename == code.co_filename:
                _replace_code(callee, code_by_key, visited)


def _iter_wrapped_functions(function: object) -> Iterator[FunctionType]:
    """Yield the Python functions in a chain of decorators, bound methods and partials."""
    if isinstance(function, partial):
        yield from _iter_wrapped_functions(function.func)
    elif inspect.ismethod(function):
        yield from _iter_wrapped_functions(function.__func__)
    elif callable(function):
        if isinstance(function, FunctionType):
            yield function
        yield from _iter_wrapped_functions(inspect.getattr_static(function, "__wrapped__", None))


def _iter_nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_nested_code(constant)


def _get_code_key(code: CodeType) -> _CodeKey:
    return code.co_qualname, code.co_firstlineno, code.co_freevars
