"""Reads a reply that has no statement, and the text after a statement, for other answers."""

import re
from typing import Any

from msgspec.structs import replace

from benchrun.extraction.claims import find_claims, find_mentions
from benchrun.extraction.expected import Expected
from benchrun.extraction.labels import (
    LETTER,
    get_only_label,
    parse_label,
    resolve_label,
    split_label,
)
from benchrun.extraction.markup import MAX_SPAN_LENGTH, SENTENCE_END, get_first_sentence, unwrap
from benchrun.extraction.numbers import normalize_numbers
from benchrun.extraction.spans import NUMBER, ends_on_other_number, parse_sentence, parse_span
from benchrun.extraction.vocabulary import define_pattern

REFUSAL = define_pattern("@refusals")
CONCLUSION = define_pattern("@conclusions")

_MAX_TAIL_LENGTH = 1500
"""How much of the end of a reply is searched for a conclusion."""
_COMPLETE = re.compile(r"[.!。।][*_$)\s]*+\Z|\\\]\Z|\*\*\Z")
_SIGN_OFF = define_pattern(r"\n@sign_offs[^\n]{0,200}\Z")
_BARE_NUMBER = re.compile(r"(?:A: )?[-*$ ]{0,4}\d[\d,.]{0,30}(?<!\.)[*% ]{0,4}")
_RESULT = re.compile(rf"= ?(-?{NUMBER.pattern})(?! ?[-+\u00d7÷/])")
_INTRODUCTION = define_pattern(r"(?:[:\uff1a]|@copulas)[\s*$\\\[]*+\Z")
_MARKED_RESULT = define_pattern(r"=|\*\*[^*\d]{0,4}\d|@conclusions")
# A lone number is an answer as a quantity or a predicate, but not as in "it returned 502".
_QUANTITY = define_pattern(r"[$€£¥]|\d ?(?:%|[^\W\d])|(?:@copulas|:) ?(?:@minus ?)?-?\d")
_FIRST_PART = re.compile(r"\(?[a1i][.)]\s|A: \S+ \S+ \S+")
_HEDGE = define_pattern(
    r"[\n.!?,;(—。\uff0c][ *]{0,3}(?:(?:[Bb]ut|Oh,?) )?(?:(?P<retraction>@retractions)|@hedges)"
)


def parse_whole_reply(text: str, expected: Expected) -> Any:
    """Return the answer if `text` is nothing else."""
    if not text or text.startswith("{"):
        return None
    if text.startswith("```") or (text.startswith("[") and expected.kind in ("list", None)):
        value = parse_span(text, expected)
        return value if expected.kind or isinstance(value, list) else None
    if expected.kind in ("mapping", None):
        return None
    if expected.kind == "list":
        items = parse_span(text, expected) or [None]
        is_known = all(expected.labels.resolve_label(item) in expected.labels for item in items)
        return items if is_known else None
    if expected.kind == "number":
        is_bare = get_first_sentence(text) == text and not REFUSAL().search(text[:MAX_SPAN_LENGTH])
        return parse_span(text, expected, text) if is_bare else None
    label = resolve_label(text, expected)
    if label is not None or expected.is_choice:
        return label
    return (unwrap(text) or None) if expected.kind == "text" or "\n" not in text else None


def infer_answer(text: str, expected: Expected) -> Any:
    """Return the answer of a reply with no statement, if nothing else in it could be one."""
    if not text or text.startswith("{") or expected.kind in ("list", "mapping", None):
        return None
    if expected.kind == "number":
        return _infer_number(text, expected)
    if not expected.is_choice:
        return resolve_label(text.rpartition("\n")[2].strip(), expected)
    label = _infer_label(text, expected)
    if label is not None:
        return None if is_retracted(label, text, expected) else label
    # A short reply may be a class that gold lacks, but prose is not.
    is_prose = "\n" in text or (expected.classes and text.count(" ") > 2)
    return None if expected.closed or is_prose else unwrap(text) or None


def is_retracted(value: Any, text: str, expected: Expected) -> bool:
    """Return whether `text`, the reply from an answer on, withdraws or replaces `value`."""
    is_label = expected.is_choice and expected.kind != "list"
    tail = text[-_MAX_TAIL_LENGTH:]
    if is_label and get_only_label([value, get_only_label(find_claims(tail, expected))]) is None:
        return True
    if not (is_label or expected.kind == "number") or not (hedges := [*_HEDGE().finditer(text)]):
        return False
    rest = text[hedges[0].end() :][-_MAX_TAIL_LENGTH:]
    if is_label and (mentions := find_mentions(rest, expected)):
        return get_only_label([value, mentions[-1]]) is None
    if not is_label and NUMBER.search(rest):
        return ends_on_other_number(rest, value, expected)
    return any(hedge["retraction"] for hedge in hedges)


def _infer_number(text: str, expected: Expected) -> Any:
    """Return the number in the last sentence, if it is the only one or is marked as the result."""
    tail = _SIGN_OFF().sub("", text[-_MAX_TAIL_LENGTH:]).rstrip()
    first_line = text.partition("\n")[0]
    if _BARE_NUMBER.fullmatch(first_line):  # the rest explains it
        value = parse_span(first_line.removeprefix("A: "), expected, text)
        return None if ends_on_other_number(tail, value, expected) else value
    sentences = [part.strip() for part in SENTENCE_END.split(tail) if part.strip(" \\[]$*")]
    if not sentences or (value := parse_sentence(sentences[-1], expected, text)) is None:
        return None
    sentence = sentences[-1]
    earlier = tail[: tail.rfind(sentences[-1])]
    results = _RESULT.findall(normalize_numbers(earlier))
    if _BARE_NUMBER.fullmatch(sentence):  # it may be cut off, so it must restate a result
        last_line = normalize_numbers(earlier.rstrip().rpartition("\n")[2])
        results += [] if "=" in last_line else NUMBER.findall(last_line)
        is_introduced = sentence.startswith("A: ") or _INTRODUCTION().search(earlier[-40:])
        is_result = any(parse_span(result, expected, text) == value for result in set(results))
        return value if is_introduced or is_result else None
    if results and parse_span(results[-1], expected, text) == value:
        return value
    if earlier and not _COMPLETE.search(tail):  # the token limit may have cut it off
        return None
    is_alone = not (NUMBER.search(earlier) or REFUSAL().search(earlier))
    is_answer = _MARKED_RESULT().search(sentence) or (is_alone and _QUANTITY().search(sentence))
    return value if is_answer else None


def _infer_label(text: str, expected: Expected) -> Any:
    """Return the label that `text` opens with, ends on or calls correct, if it offers no other."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    claims = find_claims(text[-_MAX_TAIL_LENGTH:], expected)
    # A last line counts only after a blank line, since a list of options may have been cut off.
    last = text.rpartition("\n\n")[2].strip() if len(lines) > 2 else lines[-1]
    outer_lines = [line for line in (lines[0], last) if lines.count(line) in (1, 2)]  # no loop
    if any(resolve_label(line, expected) is not None for line in outer_lines):
        claims += [resolve_label(line, expected) for line in set(lines)]
    if claims:
        return get_only_label(claims)
    # Reasoning may start with an option's words, or with `(a)` for its first part.
    is_cut_off = len(text) > MAX_SPAN_LENGTH and not _COMPLETE.search(text[-20:])
    if is_cut_off or _FIRST_PART.match(text) or REFUSAL().search(lines[0][:MAX_SPAN_LENGTH]):
        return None
    is_lettered = LETTER.match(text.lstrip("*(["))
    if (
        split_label(lines[0], expected if is_lettered else replace(expected, options=None))[0]
        is None
    ):
        return None
    opening = parse_label(lines[0], expected)
    return None if opening is None else get_only_label([opening, *find_mentions(text, expected)])
