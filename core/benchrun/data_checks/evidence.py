"""Quotes the cases of a finding, with the differing or defective spans marked."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

from msgspec import UNSET, UnsetType

from benchrun.data_checks.answers import AnswerResolver
from benchrun.data_checks.entries import Entry
from benchrun.datatypes.choices import get_option_fields
from benchrun.datatypes.fields import omit_fields
from benchrun.datatypes.findings import Evidence
from benchrun.datatypes.values import as_text

Span = tuple[int, int]

_MAX_QUOTE_LENGTH = 1000
"""A longer text is truncated to this many characters around its first mark."""
_MAX_QUESTION_LENGTH = 400
_MAX_DIFF_TOKENS = 2000
"""Diffing takes quadratic time, so only this many tokens after the common prefix are compared."""
_TOKEN = re.compile(r"\w+|\W")


def quote_pair(
    entry: Entry, other: Entry, answers: AnswerResolver
) -> tuple[Evidence, ...] | UnsetType:
    """Quote both inputs with their differences marked, and both answers. Omit hidden cases."""
    if entry.is_hidden or other.is_hidden:
        return UNSET
    text = format_input(entry)
    other_text = format_input(other)
    marks, other_marks = _find_differing_spans(text, other_text)
    return (
        quote_text(entry, text, marks, answers.format_answer(entry)),
        quote_text(other, other_text, other_marks, answers.format_answer(other)),
    )


def quote_options(
    entry: Entry, marked_positions: Iterable[int], answers: AnswerResolver
) -> Evidence:
    """Quote a case's question and options, marking those at `marked_positions`, and its answer."""
    marked_positions = set(marked_positions)
    text = _format_question(entry)
    marks = []
    for option in entry.options:
        if text:
            text += "\n"
        if not option.label:
            text += f"({option.key or option.letter or option.position + 1}) "
        start = len(text)
        if option.text is not None:
            text += as_text(option.text)
        if option.position in marked_positions:
            marks.append((start, len(text)))
    return quote_text(entry, text, marks, answers.format_answer(entry))


def _format_question(entry: Entry) -> str:
    """Format the visible input without its option fields, truncated to leave room for options."""
    fields = omit_fields(entry.visible_input, list(get_option_fields(entry.benchmark)))
    question = "\n".join(map(as_text, fields.values()))
    if len(question) <= _MAX_QUESTION_LENGTH:
        return question
    return question[:_MAX_QUESTION_LENGTH] + "..."


def quote_text(
    entry: Entry, text: str, marks: Sequence[Span], answer: str | None = None
) -> Evidence:
    """Return evidence for `text`, truncated to `_MAX_QUOTE_LENGTH` with `marks` adjusted."""
    if len(text) > _MAX_QUOTE_LENGTH:
        start = max(0, marks[0][0] - _MAX_QUOTE_LENGTH // 4) if marks else 0
        end = start + _MAX_QUOTE_LENGTH
        prefix = "..." if start else ""
        suffix = "..." if end < len(text) else ""
        shift = len(prefix) - start
        marks = [(low + shift, min(high, end) + shift) for low, high in marks if low < end]
        text = prefix + text[start:end] + suffix
    if answer and len(answer) > _MAX_QUOTE_LENGTH:
        answer = answer[:_MAX_QUOTE_LENGTH] + "..."
    return Evidence(split=entry.split, case=entry.id, text=text, marks=tuple(marks), answer=answer)


def format_input(entry: Entry) -> str:
    """Format the visible input, with one line per field and the options last."""
    if len(entry.visible_input) == 1:
        return as_text(*entry.visible_input.values())
    option_fields = get_option_fields(entry.benchmark)
    names = sorted(entry.visible_input, key=lambda name: name in option_fields)
    return "\n".join(f"{name}: {as_text(entry.visible_input[name])}" for name in names)


def _find_differing_spans(text: str, other_text: str) -> tuple[list[Span], list[Span]]:
    """Return the spans of each text's tokens that the other text lacks."""
    if text == other_text:
        return [], []
    from rapidfuzz.distance import Indel, Prefix

    tokens = _TOKEN.findall(text)
    other_tokens = _TOKEN.findall(other_text)
    prefix_length = Prefix.similarity(tokens, other_tokens)
    compared = slice(prefix_length, prefix_length + _MAX_DIFF_TOKENS)
    offsets = _compute_offsets(tokens)[prefix_length:]
    other_offsets = _compute_offsets(other_tokens)[prefix_length:]
    marks: list[Span] = []
    other_marks: list[Span] = []
    for opcode in Indel.opcodes(tokens[compared], other_tokens[compared]):
        if opcode.tag == "delete":
            _append_span(marks, text, offsets[opcode.src_start], offsets[opcode.src_end])
        elif opcode.tag == "insert":
            start = other_offsets[opcode.dest_start]
            end = other_offsets[opcode.dest_end]
            _append_span(other_marks, other_text, start, end)
    return marks, other_marks


def _compute_offsets(tokens: list[str]) -> list[int]:
    """Return the character offset of each token, followed by the total length."""
    return list(accumulate(map(len, tokens), initial=0))


def _append_span(marks: list[Span], text: str, start: int, end: int) -> None:
    """Append a span to `marks`, merging it with the last if at most a space separates them."""
    if marks and text[marks[-1][1] : start] in ("", " "):
        start = marks.pop()[0]
    marks.append((start, end))
