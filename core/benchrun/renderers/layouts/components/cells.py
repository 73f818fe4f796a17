"""Format a case's question and answers for a row of a browser."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from msgspec import UnsetType

from benchrun.datatypes.values import Data, as_text
from benchrun.datatypes.views import Passage

_MAX_INLINE_ANSWER_LENGTH = 60
_MAX_CELL_LENGTH = 200
_MAX_EXCERPT_LENGTH = 120
_MAX_DIFFERENCES_PER_CELL = 3
_QUESTION_SAMPLE_SIZE = 500
_MAX_VARIETY_PER_TEXT = 40
"""The number of characters of one distinct text that count towards the variety of its field."""


def build_question_passages(question: Mapping[str, str] | UnsetType) -> list[Passage]:
    """Return a passage for each visible field of a case."""
    return [Passage(name, text) for name, text in (question or {}).items()]


def excerpt_questions(questions: Sequence[Mapping[str, str] | UnsetType]) -> list[str]:
    """Return the start of each question, for a cell of a browser.

    The excerpt comes from a field that varies between cases, not from a shared instruction.
    """
    step = len(questions) // _QUESTION_SAMPLE_SIZE + 1
    texts_by_field: dict[str, set[str]] = defaultdict(set)
    for question in questions[::step]:
        for name, text in (question or {}).items():
            texts_by_field[name].add(" ".join(text.split()))

    names = _rank_fields(texts_by_field)
    preamble = _find_common_prefix(texts_by_field[names[0]]) if names else ""

    def make_excerpt(question: Mapping[str, str]) -> str:
        text = _select_question_text(question, names)
        text = " ".join(text[: 2 * (len(preamble) + _MAX_EXCERPT_LENGTH)].split())
        if len(preamble) > _MAX_EXCERPT_LENGTH / 3 and text.startswith(preamble):
            text = f"...{text.removeprefix(preamble)}"
        return text if len(text) <= _MAX_EXCERPT_LENGTH else f"{text[:_MAX_EXCERPT_LENGTH]}..."

    return [make_excerpt(question or {}) for question in questions]


def _rank_fields(texts_by_field: Mapping[str, set[str]]) -> list[str]:
    """Return the field names, starting with the most suitable one for an excerpt."""
    variety: dict[str, int] = {}
    for name, texts in texts_by_field.items():
        variety[name] = sum(min(len(text), _MAX_VARIETY_PER_TEXT) for text in texts)

    # Among the fields with high variety, prefer a name that ends in "question", then the first.
    min_variety = max(variety.values(), default=0) / 3
    return sorted(
        variety, key=lambda name: (variety[name] < min_variety, not name.endswith("question"))
    )


def _select_question_text(question: Mapping[str, str], preferred_names: list[str]) -> str:
    """Return the first nonempty field among `preferred_names`, or else among all fields."""
    for name in chain(preferred_names, question):
        text = question.get(name)
        if text:
            return text
    return ""


def _find_common_prefix(texts: set[str]) -> str:
    """Return the leading words that all `texts` share, or "" if there is only one text."""
    prefix = ""
    for words in zip(*(text.split() for text in texts), strict=False):
        if len(texts) == 1 or len(set(words)) > 1:
            break
        prefix += f"{words[0]} "
    return prefix


def build_answer_cells(
    answers: Mapping[str, str], expected: Data, *runs: list[Data]
) -> tuple[list[str], list[list[str]] | None]:
    """Format one case's gold value and each run's predictions for a row of a browser.

    Return a short cell for gold and for each run, and the row's `sides`. The `sides` are `None`
    if the cells already show the full answers.
    """
    sides: list[list[str]] = []
    for name, gold_field in answers.items():
        gold_text = _format_answer(expected.get(gold_field))
        run_texts = [_format_repeats(run, name) for run in runs]
        sides.append([name, gold_text, *run_texts])

    cells = [", ".join(side[column] for side in sides) for column in range(1, len(runs) + 2)]
    is_long = max(map(len, cells)) > _MAX_INLINE_ANSWER_LENGTH
    if is_long:
        cells = _build_difference_cells(answers, expected, runs) or sides[0][1:]
    cells = [text[:_MAX_CELL_LENGTH].replace("\n", ", ") for text in cells]

    if is_long or len(sides) > 1:
        return cells, sides
    return cells, None


def _build_difference_cells(
    answers: Mapping[str, str], expected: Data, runs: Sequence[list[Data]]
) -> list[str]:
    """Return cells with the first nested values in which a run differs from gold."""
    for name, gold_field in answers.items():
        gold = dict(_iter_leaves(expected.get(gold_field), ""))
        predicted: list[list[Data]] = []
        for run in runs:
            predicted.append([dict(_iter_leaves(prediction.get(name), "")) for prediction in run])

        attempts = [attempt for run in predicted for attempt in run]
        paths = [
            path
            for path in gold
            if any(prediction.get(path) != gold[path] for prediction in attempts)
        ]
        if not paths or not any(gold.keys() & attempt.keys() for attempt in attempts):
            continue
        title = "" if name == next(iter(answers)) else f"{gold_field}: "
        cells = []
        for column in [[gold], *predicted]:
            shown = paths[:_MAX_DIFFERENCES_PER_CELL]
            parts = (f"{path} {_format_repeats(column, path)}".strip() for path in shown)
            cells.append("; ".join(parts))
        return [title + cells[0], *cells[1:]]
    return []


def _iter_leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yield the dotted path and the value of each leaf in nested objects and lists of objects."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _iter_leaves(item, f"{path}.{key}" if path else str(key))
    elif value is not None:
        yield path, value


def _format_repeats(predictions: list[Data], field: str) -> str:
    """Format the distinct answers among a case's repeats, each with its count."""
    if len(predictions) == 1:
        return _format_answer(predictions[0].get(field))
    counts = Counter(_format_answer(prediction.get(field)) for prediction in predictions)
    texts: list[str] = []
    for text, count in counts.items():
        texts.append(f"{text} \N{MULTIPLICATION SIGN}{count}" if count > 1 else text)
    is_multiline = any("\n" in text for text in texts)
    separator = "\n\n" if is_multiline else " | "
    return separator.join(texts)


def _format_answer(value: Any) -> str:
    if value is None:
        return "(none)"
    if isinstance(value, list) and value and all(isinstance(v, str) and v.isalnum() for v in value):
        return f"[{', '.join(value)}]"
    text = as_text(value)
    if len(text) > _MAX_INLINE_ANSWER_LENGTH and isinstance(value, dict):
        return "\n".join(f"{key}: {as_text(item)}" for key, item in value.items())
    if len(text) > _MAX_INLINE_ANSWER_LENGTH and isinstance(value, list):
        return "\n".join(json.dumps(item, ensure_ascii=False) for item in value)
    return text
