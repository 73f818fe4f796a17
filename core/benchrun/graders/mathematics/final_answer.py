"""Finds the final answer in a reply, as LaTeX or plain text."""

import re

from benchrun.datatypes.benchmark import Answer
from benchrun.datatypes.values import as_text, parse_json_or
from benchrun.extraction.expected import Expected
from benchrun.extraction.markup import unwrap_sentence
from benchrun.extraction.replies import extract_answers
from benchrun.extraction.statements import find_statements
from benchrun.metrics.math_notation import MAX_EXPRESSION_LENGTH

_MAX_PHRASE_WORDS = 3  # as in "no solution"
_MAX_ANSWER_WORDS = 12  # a longer text is prose
_FORMULA = re.compile(
    r"(?s)\$\$(.{1,500}?)\$\$|(?<!\\)\$((?:[^$\\]|\\.){1,500})\$|\\\((.{1,500}?)\\\)|\\\[(.{1,500}?)\\\]"
)
_COMMAND = re.compile(r"\\(?:text\w*|mbox|mathrm|operatorname|begin|end) ?\{[^{}]*\}|\\[a-zA-Z]+")
_WORD = re.compile(r"[^\W\d_]{2,}")
_LEADING_WORDS = re.compile(
    r"\W*[^\W\d_]{2,}[,:]? +[^\W\d_]{2,}|\W*[A-Z][a-z]+[,:]? "
    r"|\W*(?:I(?:['\u2019][a-z]+)?|A) (?!and |or )[a-z]{2,} "  # "A or B" is an answer
)
_SENTENCE_END = re.compile(r"(?<=[.])[*_]{0,2}\s|。")
_NUMBER = Expected(answer=Answer(field="answer"), kind="number")


def find_final_answer(reply: str) -> str | None:
    """Return the last stated answer, or else the only thing in `reply` that could be one."""
    data = parse_json_or(reply, None) if reply.lstrip().startswith("{") else None
    if isinstance(data, dict):
        if "answer" not in data:
            return None
        reply = as_text(data["answer"])
    statements = find_statements(reply)
    has_box = any(statement.form == "box" for statement in statements)
    denied_answers = []
    for statement in reversed(statements):
        answer = statement.span if statement.form == "box" else _parse_span(statement.span)
        if statement.is_denial:
            denied_answers.append(answer)
        # After a box, "the answer is correct" is a remark, but "the answer is 5" replaces it.
        elif answer and not (has_box and statement.form != "box" and _has_words(answer)):
            return None if answer in denied_answers else answer.strip()
    return None if statements else _infer_answer(reply.strip())


def _has_words(text: str) -> bool:
    return bool(_WORD.search(_COMMAND.sub("", text)))


def _parse_span(span: str) -> str | None:
    """Return the answer in the text after a marker such as `Answer:`."""
    sentence = unwrap_sentence(_SENTENCE_END.split(span, maxsplit=1)[0])
    if formula := _get_only_formula(sentence):
        return formula
    return sentence if _is_bare_answer(sentence) else None


def _infer_answer(reply: str) -> str | None:
    """Return the answer in a reply that states none: all of it, its formula or its number."""
    bare_answer = unwrap_sentence(reply)
    if _is_bare_answer(bare_answer):
        return bare_answer
    if formula := _get_only_formula(reply):
        return formula
    number = extract_answers(reply, [_NUMBER]).last.get("answer")
    return None if number is None else as_text(number)


def _is_bare_answer(text: str) -> bool:
    if len(text) > MAX_EXPRESSION_LENGTH:
        return False
    if not _has_words(text):
        return "\n\n" not in text

    word_count = len(text.split())
    if text.replace(" ", "").isalpha() and word_count <= _MAX_PHRASE_WORDS:
        return True
    is_prose = "\n" in text or _LEADING_WORDS.match(text) or word_count > _MAX_ANSWER_WORDS
    return not is_prose


def _get_only_formula(text: str) -> str | None:
    """Return the only formula in prose, if no digit outside it could be part of the answer."""
    formulas = {"".join(groups).strip() for groups in _FORMULA.findall(text)}
    is_only_candidate = len(formulas) == 1 and not re.search(r"\d", _FORMULA.sub("", text))
    return formulas.pop() if is_only_candidate else None
