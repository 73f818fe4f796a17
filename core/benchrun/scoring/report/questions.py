"""Formats the visible fields of a case as readable text."""

from collections.abc import Iterator
from typing import Any

from benchrun.benchmarks.blinding import build_prompt_view
from benchrun.datatypes.choices import NAMINGS, get_case_options, infer_naming
from benchrun.datatypes.fields import omit_fields
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import Data, as_text, lookup
from benchrun.scoring.evaluation import Evaluation

_MAX_LINE_LENGTH = 200


class QuestionFormatter:
    """Formats the `question` of each case in a report."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._job = evaluation.job
        benchmark = self._job.benchmark
        self._choices = benchmark.choices
        self._incidental = list(benchmark.incidental)

        # Options are numbered if gold's answers are numbers, so that a reader can find the answer.
        self._option_label = NAMINGS["letter"]
        if self._choices and benchmark.answers:
            field = benchmark.answers[0].gold
            cases = evaluation.gold.read_cases()
            naming = infer_naming(
                (get_case_options(case.data, self._choices), lookup(case.data, field))
                for case in cases
            )
            if naming and naming in (NAMINGS["index from 0"], NAMINGS["index from 1"]):
                self._option_label = naming

    def format_case(self, case: Case) -> dict[str, str]:
        """Return the text of each visible field, excluding ids."""
        view = omit_fields(build_prompt_view(self._job, case), self._incidental)
        return dict(self._format_fields(view, ""))

    def _format_fields(self, data: Data, prefix: str) -> Iterator[tuple[str, str]]:
        for key, value in data.items():
            name = f"{prefix}{key}"
            if value is None:
                continue
            if isinstance(value, list) and name in self._choices:
                yield name, self._format_options(value)
            elif isinstance(value, dict) and any(map(_is_too_large_to_inline, value.values())):
                yield from self._format_fields(value, f"{name}.")
            else:
                yield name, _format_multiline(value)

    def _format_options(self, texts: list[Any]) -> str:
        lines = []
        for option in get_case_options({"options": texts}, ["options"]):
            label = self._option_label(option)
            prefix = "" if label is None else f"{label}. "
            lines.append(prefix + _format_inline(option.text))
        return "\n".join(lines)


def _is_too_large_to_inline(value: Any) -> bool:
    """Return whether an object's member is too large for one line, and needs its own field."""
    return isinstance(value, dict) or (isinstance(value, str) and len(value) > _MAX_LINE_LENGTH)


def _format_multiline(value: Any) -> str:
    """Format a value, with one line for each member of a list or an object."""
    if value and isinstance(value, dict):
        return "\n".join(f"{key}: {_format_inline(item)}" for key, item in value.items())
    if value and isinstance(value, list):
        return "\n".join(map(_format_item, value))
    return as_text(value)


def _format_item(item: Any) -> str:
    if not isinstance(item, dict):
        return _format_inline(item)
    if item.keys() == {"role", "content"}:  # a chat message
        return f"{_format_inline(item['role'])}: {_format_inline(item['content'])}"
    return _format_inline(item)[1:-1]  # without the braces


def _format_inline(value: Any) -> str:
    """Format a value on one line. Unlike JSON, nothing is escaped, so text search works."""
    if isinstance(value, dict):
        members = [f"{key}: {_format_inline(item)}" for key, item in value.items()]
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_format_inline, value)) + "]"
    return as_text(value)
