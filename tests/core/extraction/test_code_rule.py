"""The extraction rule `code`."""

import pytest

from benchrun.extraction.code import extract_code, fit_solution

DRAFT = "def add(a, b):\n    return a - b\n"
SOLUTION = "def add(a, b):\n    return a + b\n"
BODY = "    return a + b\n"
HELPER = "def negate(a):\n    return -a\n"
WITH_HELPER = "def add(a, b):\n    return a - negate(b)\n"
WITH_FENCE = 'def add(a, b):\n    """Use:\n    ```\n    add(1, 2)\n    ```\n    """\n' + BODY


def fence_blocks(*blocks, language="python"):
    return "".join(f"Next:\n\n```{language}\n{block}```\n" for block in blocks)


REPLIES = {
    "plain": (SOLUTION, SOLUTION),
    "indented body": (BODY, BODY),
    "fenced body": (fence_blocks(BODY, "print(add(1, 2))\n"), BODY),
    "draft and usage": (fence_blocks(DRAFT, SOLUTION, "print(add(1, 2))\n"), SOLUTION),
    "usage function": (fence_blocks(SOLUTION, "def test_add():\n    assert add(1, 1)\n"), SOLUTION),
    "helper": (fence_blocks(HELPER, DRAFT, WITH_HELPER), f"{HELPER}\n{WITH_HELPER}"),
    "imports": (fence_blocks("import math\n", SOLUTION), f"import math\n\n{SOLUTION}"),
    "other language": (fence_blocks(SOLUTION) + fence_blocks(DRAFT, language="text"), SOLUTION),
    "reasoning": (f"{fence_blocks(SOLUTION)}<think>{fence_blocks(DRAFT)}</think>", SOLUTION),
    "unclosed fence": (f"```py\n{SOLUTION.rstrip()}", SOLUTION),
    "fence opened by prompt": (f"{BODY}```\nThis adds them.", BODY),
    "fence after text": (f"Sure: ```python\n{SOLUTION}```", SOLUTION),
    "fence in a list": ("1. Do:\n  ~~~\n  def add(a, b):\n      return a + b\n  ~~~", SOLUTION),
    "fence in a docstring": (WITH_FENCE, WITH_FENCE),
    "nested fence": (fence_blocks(WITH_FENCE), WITH_FENCE),
    "CRLF": (fence_blocks(SOLUTION).replace("\n", "\r\n"), SOLUTION),
}


@pytest.mark.parametrize(("reply", "expected"), REPLIES.values(), ids=REPLIES)
def test_program_is_extracted(reply, expected):
    assert extract_code(reply) == expected


@pytest.mark.parametrize("prefix", ["def add(a, b):\n", 'def add(a, b):\n    """Add."""'])
@pytest.mark.parametrize("solution", [SOLUTION, BODY, "c = a + b\nreturn c", "  return a + b"])
def test_solution_is_fitted_after_signature(prefix, solution):
    namespace = {}
    exec(prefix + fit_solution(prefix, solution), namespace)
    assert namespace["add"](1, 2) == 3
