"""`math_match`: the final answer equals gold mathematically."""

from contextlib import closing
from functools import cache
from importlib import metadata
from typing import Any, NoReturn

from benchrun.datatypes.graders import Grade, Grader, GraderContext, GradingCase, Ungraded
from benchrun.datatypes.values import Data, as_text, show
from benchrun.extras import build_missing_extra_error
from benchrun.graders.mathematics.comparison import are_equivalent, list_expressions
from benchrun.graders.mathematics.final_answer import find_final_answer
from benchrun.graders.mathematics.process import AlgebraProcess
from benchrun.graders.mathematics.structure import parse_structure
from benchrun.hooks.markers import hookimpl
from benchrun.metrics.math_notation import MAX_EXPRESSION_LENGTH, normalize_math

_LIBRARIES = ("latex2sympy2-extended", "sympy")
_NO_ANSWER_REASON = "the reply has no final answer"


@hookimpl
def benchrun_graders() -> list[Grader]:
    timeout_schema = {"type": "number", "exclusiveMinimum": 0, "maximum": 3600, "default": 5}
    grader = Grader(
        name="math_match",
        gold_kind="text",
        parameters={"timeout": timeout_schema},
        resolve_settings=_require_libraries,
        build_requests=build_requests,
        connect=lambda context: closing(AlgebraProcess(context.parameters["timeout"])),
        executor="processes",
        build_grade=build_grade,
        build_gold_requests=build_gold_requests,
        find_gold_errors=find_gold_errors,
    )
    return [grader]


class _AlgebraRequiredError(Exception):
    """Raised if normal forms cannot decide a comparison."""


class _NoAlgebra:
    def are_equal(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise _AlgebraRequiredError

    are_proportional = are_equal


def build_requests(case: GradingCase) -> list[Data] | Grade:
    """Return the grade if normal forms decide it, and otherwise a request for each hard pair."""
    answer = find_final_answer(case.prediction)
    if answer is None:
        return Grade(0, _NO_ANSWER_REASON, has_answer=False)
    requests = []
    for gold in _list_gold_answers(case):
        if gold == answer:
            return _create_grade(case, answer, is_equal=True)
        if len(gold) > MAX_EXPRESSION_LENGTH:
            raise Ungraded(f"gold is over the limit of {MAX_EXPRESSION_LENGTH} characters")
        try:
            if len(answer) <= MAX_EXPRESSION_LENGTH and are_equivalent(gold, answer, _NoAlgebra()):
                return _create_grade(case, answer, is_equal=True)
        except _AlgebraRequiredError:
            requests.append(_create_request(gold, answer))
        except RecursionError:
            raise Ungraded("the brackets are too deeply nested") from None

    if requests:
        return requests
    return _create_grade(case, answer, is_equal=False)


def build_grade(case: GradingCase, results: list[Data]) -> Grade:
    is_equal = any(result.get("is_equal") for result in results)
    if not is_equal and any(result.get("is_gold_invalid") for result in results):
        raise Ungraded("gold cannot be parsed, and the answer is written differently")
    return _create_grade(case, find_final_answer(case.prediction) or "", is_equal=is_equal)


def build_gold_requests(case: GradingCase) -> list[Data]:
    golds = [gold for gold in _list_gold_answers(case) if len(gold) <= MAX_EXPRESSION_LENGTH]
    return [
        _create_request(gold, None) for gold in golds if list_expressions(parse_structure(gold))
    ]


def find_gold_errors(case: GradingCase, results: list[Data]) -> list[str]:
    is_too_long = any(len(gold) > MAX_EXPRESSION_LENGTH for gold in _list_gold_answers(case))
    if is_too_long or any(result.get("is_gold_invalid") for result in results):
        return [
            f"gold {show(case.gold)} cannot be parsed; write it as LaTeX, or as \\text{{words}}"
        ]
    return []


def _list_gold_answers(case: GradingCase) -> list[str]:
    """Return the accepted answers. Gold may be a worked solution with its answer in a box."""
    values = case.gold if isinstance(case.gold, list) else [case.gold]
    answers: list[str] = []
    for value in values:
        text = as_text(value)
        boxed_answer = find_final_answer(text) if r"\boxed" in text else None
        answers.append(boxed_answer or text.strip())
    return answers


def _create_request(gold: str, answer: str | None) -> Data:
    return {"gold": gold, "answer": answer, "libraries": _get_library_versions()}


def _create_grade(case: GradingCase, answer: str, *, is_equal: bool) -> Grade:
    expected = " or ".join(map(show, _list_gold_answers(case)))
    reason = "" if is_equal else f"expected {expected}, found {show(answer)}"
    return Grade(int(is_equal), reason, vote_key=normalize_math(answer))


@cache
def _get_library_versions() -> list[str]:
    return [metadata.version(library) for library in _LIBRARIES]


def _require_libraries(context: GraderContext) -> Data:
    """Raise `UsageError` if the extra is not installed. Importing it here would take a second."""
    try:
        _get_library_versions()
    except metadata.PackageNotFoundError as error:
        raise build_missing_extra_error("math", "math_match", _LIBRARIES[0]) from error
    return {}
