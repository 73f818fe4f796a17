"""Lay out the evidence of a finding, as lines of text or as passages side by side."""

from collections.abc import Iterator

from benchrun.datatypes.findings import Evidence, Finding
from benchrun.datatypes.views import Line, Passage

_MAX_EXCERPT_LENGTH = 200
"""The number of characters shown around the first marked span of a text."""


def build_evidence_lines(finding: Finding) -> Iterator[Line]:
    """Yield a line for each text, with marked spans in [[brackets]], and one for each answer."""
    sides: tuple[Evidence, ...] = getattr(finding, "evidence", None) or ()
    for side in sides:
        is_repeat = side is not sides[0] and side.text == sides[0].text
        text = "(the same text)" if is_repeat else _format_excerpt(side)
        yield Line(f"  {_format_label(side)}: {text}", "item")
        if side.answer is not None:
            yield Line(f"    answer: {_truncate(side.answer)}", "item")


def build_evidence_passages(finding: Finding) -> list[Passage]:
    sides: tuple[Evidence, ...] = getattr(finding, "evidence", None) or ()
    passages = []
    for side in sides:
        answer = "" if side.answer is None else f"\n\nAnswer: {side.answer}"
        passages.append(Passage(_format_label(side), side.text + answer, side.marks))
    return passages


def _format_label(side: Evidence) -> str:
    return f"{side.split} case {side.case}"


def _format_excerpt(side: Evidence) -> str:
    start = side.marks[0][0] - _MAX_EXCERPT_LENGTH // 3 if side.marks else 0
    start = max(0, min(start, len(side.text) - _MAX_EXCERPT_LENGTH))
    end = start + _MAX_EXCERPT_LENGTH
    text = side.text[start:end]
    for low, high in reversed(side.marks):
        if low <= end:
            before = text[: low - start]
            after = text[high - start :]
            text = f"{before}[[{text[low - start : high - start]}]]{after}"
    if start:
        text = "..." + text
    return text + "..." if end < len(side.text) else text


def _truncate(text: str) -> str:
    return text if len(text) <= _MAX_EXCERPT_LENGTH else text[:_MAX_EXCERPT_LENGTH] + "..."
