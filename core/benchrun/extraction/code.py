"""The rule `code`, which gives the Python program in a reply."""

import re
import textwrap
import warnings
from typing import NamedTuple

from benchrun.extraction.reasoning import remove_reasoning

_MAX_COMPILED_LENGTH = 200_000
_FENCE = re.compile(r"([ \t]*+)(`{3,}+|~{3,}+)[ \t]*+([\w+#.-]*+)[^`]*")
_INLINE_FENCE = re.compile(r"(?m)(?<=[:.!]) ?(?=```(?:python3?|py)[ \t\r]*$)")
_PYTHON_LANGUAGES = ("", "py", "py3", "python", "python3")
_DEFINITION = re.compile(r"(?m)^(?:(?:async +)?def|class) +(\w+)")
_RETURN = re.compile(r"(?m)^[ \t]*+(?:return|yield)\b")
_IMPORT = re.compile(r"(?:import|from) ")
_USAGE_NAME = re.compile(r"(?i)main|(?:run_)?(?:test|check|demo|example)\w*")
_FUTURE_IMPORT = re.compile(r"(?m)^from __future__ import .*$")
_FIRST_INDENT = re.compile(r"(?m)^([ \t]*+)[^\s#]")


class _Block(NamedTuple):
    language: str
    code: str


def extract_code(reply: str) -> str:
    """Return the solution in the fenced blocks of `reply`, or else the reply itself."""
    text = remove_reasoning(reply)
    has_fence = "```" in text or "~~~" in text
    if (has_fence or text != reply) and _is_python(reply):
        return reply  # the fence or the tag is inside a string
    if not has_fence:
        return text
    leading_text, blocks = _split_blocks(_INLINE_FENCE.sub("\n", text.replace("\r\n", "\n")))
    candidates = [block.code for block in blocks if block.language in _PYTHON_LANGUAGES]
    candidates = candidates or [block.code for block in blocks]
    if _RETURN.search(leading_text) and _is_python(leading_text):
        candidates.insert(0, leading_text)  # the prompt opened the fence
    return _select_solution(candidates) if candidates else text


def fit_solution(prefix: str, solution: str) -> str:
    """Return `solution` in a form that can follow `prefix`, which may end in a signature.

    A solution that is valid there is unchanged, and so is one that no indentation makes valid.
    """
    if prefix.strip():
        solution = _FUTURE_IMPORT.sub("", solution)  # it is valid only at the start of a file
    if _compiles(prefix + solution):
        return solution
    candidates = [
        f"\n{solution}",
        f"\n    pass\n{solution}",  # it repeats a signature that has no docstring
        "\n" + textwrap.indent(solution, "    "),
        f"\n    {solution}",  # only the first line has lost its indentation
        "\n" + textwrap.indent(textwrap.dedent(solution), "    "),
        textwrap.dedent(solution),
    ]
    return next((code for code in candidates if _compiles(prefix + code)), solution)


def _split_blocks(text: str) -> tuple[str, list[_Block]]:
    """Return the text before the first fence, and the blocks. The last may be unclosed."""
    leading_lines: list[str] = []
    blocks: list[tuple[str, list[str]]] = []
    opening = None
    for line in text.split("\n"):
        fence = _FENCE.fullmatch(line)
        if opening is None and fence:
            opening = fence
            blocks.append((fence[3].lower(), []))
        elif opening is None:
            if not blocks:
                leading_lines.append(line)
        elif fence and _is_closing_fence(fence, opening):
            opening = None
        else:
            blocks[-1][1].append(line.removeprefix(opening[1]))
    joined = [_Block(language, "\n".join(lines) + "\n") for language, lines in blocks]
    return "\n".join(leading_lines) + "\n", [block for block in joined if block.code.strip()]


def _is_closing_fence(fence: re.Match[str], opening: re.Match[str]) -> bool:
    is_nested = len(fence[1]) >= len(opening[1]) + 4  # as in a docstring
    return fence[2].startswith(opening[2]) and not fence[3] and not is_nested


def _select_solution(blocks: list[str]) -> str:
    """Return the last definition of each function, without drafts and usage examples."""
    solutions: list[str] = []
    earlier_names: set[str] = set()
    for block in blocks:
        names = set(_DEFINITION.findall(block))
        uses_earlier_block = (set(re.findall(r"\w+", block)) - names) & earlier_names
        is_usage = uses_earlier_block and all(map(_USAGE_NAME.fullmatch, names))
        if (names or _RETURN.search(block)) and not is_usage:
            solutions.append(block)
            earlier_names |= names
    if not solutions:
        return blocks[0]
    *earlier_blocks, last_block = solutions
    defined_names = set(_DEFINITION.findall(last_block))
    if not defined_names:  # a function's body
        return last_block
    selected = [last_block]
    for block in reversed(earlier_blocks):
        names = set(_DEFINITION.findall(block))
        if names - defined_names and _compiles(block):
            selected.insert(0, block)
            defined_names |= names
    imports = [block for block in blocks[: blocks.index(last_block)] if _has_only_imports(block)]
    return "\n".join([*imports, *selected])


def _has_only_imports(block: str) -> bool:
    return all(_IMPORT.match(line) for line in block.splitlines() if line.strip())


def _is_python(text: str) -> bool:
    """Return whether `text` is a module, or the indented body of a function."""
    indent = _FIRST_INDENT.search(text)
    return _compiles(f"def function():\n{text}" if indent and indent[1] else text)


def _compiles(source: str) -> bool:
    """Return whether `source` is valid Python. Nothing is executed."""
    if len(source) > _MAX_COMPILED_LENGTH:
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "<solution>", "exec")
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return False
    return True
