"""Finds the judge's own verdict in its reply. A reply that is ambiguous has none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from benchrun.extraction.reasoning import extract_message

_CONTEXT_LENGTH = 80
"""The number of characters on each side of a verdict that are examined."""
_MIN_COPIED_LENGTH = 16
"""A verdict is a quotation if it and this many preceding characters are also in an answer."""

_OPENERS = r"""[ \t"'\u201c\u2018\[(<{#]*"""
_CLOSERS = r"""[ \t"'\u201d\u2019\])>}]*"""
_LABEL = r"\b(?:verdict|grade|judge?ment|decision|winner|rating)"
_AFTER_LABEL = re.compile(
    rf"(?:{_LABEL}(?: is:?|\W?\s*[:=>])|\b(?:answer|result|score|conclusion)\W?\s*[:=])\s*"
    rf"{_OPENERS}(?:(?:answer|response|assistant) )?\Z",
    re.IGNORECASE,
)
_VERDICT_LINE = re.compile(rf"(?:^|[.!?] ){_OPENERS}(?:final )?verdict:", re.IGNORECASE | re.M)
_AT_LINE_START = re.compile(rf"\n{_OPENERS}\Z")
_AT_LINE_END = re.compile(rf"{_CLOSERS}[.!]?\s*?(?:\n|\Z)")
_AT_CLAUSE_END = re.compile(
    rf"{_CLOSERS}(?:[.,;:!](?!\w)|\n|\Z|</|(?<= )(?:[-\u2013\u2014(]|because|since|as\b))"
)
_AFTER_QUALIFIER = re.compile(
    r"(?:(?i:\b(?:not|never|n?or|neither|than|partially|partly|mostly|almost|somewhat|half)|n't)"
    r"(?i: (?:be|been|quite|fully|entirely|completely))?[ _-]"
    rf"|\b(?!IS |VERDICT )[A-Z]{{2,}} |/ ?){_OPENERS}\Z"
)
_BEFORE_ALTERNATIVE = re.compile(rf"{_CLOSERS}(?:\?|,? ?(?<= )n?or\b|/(?!\d)|[<>=]+\w)")
_BEFORE_PREFERENCE = re.compile(r" is (?:\w+ly |much |the )?(?:better|best|winner)\b")
_CONTRAST = re.compile(r"[.!?;]\s|\n|\b(?:but|however|so|therefore)\b")
_QUOTATION = re.compile(r'"([^"]+)"|\u201c([^\u201d]+)\u201d|^> ?(.+)', re.MULTILINE)


@dataclass(frozen=True)
class _Mention:
    """One occurrence of a declared verdict in a reply."""

    verdict: str
    start: int
    end: int
    is_statement: bool
    """Whether it opens the reply, follows a label, is in double brackets or fills a line."""
    is_qualified: bool
    """Whether it is negated, hedged or one of several alternatives."""


def find_verdict(reply: str, verdicts: Sequence[str], answers: Sequence[str] = ()) -> str | None:
    """Return the verdict that `reply` gives, ignoring those that it quotes from `answers`."""
    text = _remove_emphasis(extract_message(reply)).strip()
    for verdict in verdicts:
        if normalize_verdict(text) == normalize_verdict(verdict):
            return verdict
    mentions = list(_iter_mentions(text, tuple(verdicts)))
    answers_text = _collapse_whitespace(_remove_emphasis("\n".join(answers)))
    quoted_spans = _find_quoted_spans(text, answers_text, verdicts)

    def is_quoted(start: int, end: int) -> bool:
        context = _collapse_whitespace(text[max(0, start - _CONTEXT_LENGTH) : start])
        copied_text = context[-_MIN_COPIED_LENGTH:] + _collapse_whitespace(text[start:end])
        is_copied = len(context) >= _MIN_COPIED_LENGTH and copied_text in answers_text
        return is_copied or any(low < end <= high for low, high in quoted_spans)

    own_mentions = [mention for mention in mentions if not is_quoted(mention.start, mention.end)]
    selected = _select_mention(text, own_mentions, answers_text)
    if selected is None:
        return None

    # A later line such as `Verdict: UNSURE` overrides it with a verdict that is not declared.
    for label in _VERDICT_LINE.finditer(text, selected.end):
        if is_quoted(label.start(), label.end()):
            continue
        if not any(mention.start >= label.end() for mention in mentions):
            return None

    # What looks like a quotation may be the judge's own words, which an answer has predicted.
    later_verdicts = {mention.verdict for mention in mentions if mention.start > selected.start}
    if later_verdicts - {selected.verdict} and not selected.is_statement:
        return None
    return selected.verdict


def normalize_verdict(text: str) -> str:
    """Return `text` without the case, separators and enclosing punctuation of a bare verdict."""
    return re.sub(r"[\s_]+", " ", text.strip(" \t\n\"'`*_#.!:[]()")).casefold()


def _select_mention(text: str, mentions: list[_Mention], answers_text: str) -> _Mention | None:
    """Return the mention that is the judge's conclusion, or `None` if that is ambiguous."""
    candidates = [mention for mention in mentions if not mention.is_qualified]
    if not candidates:
        return None
    last = candidates[-1]
    statements = [mention for mention in candidates if mention.is_statement]
    statement = statements[-1] if statements else None
    if statement and statement.verdict == last.verdict:
        return statement
    if statement:
        may_be_quoted = statement.start > 0 and statement.verdict in answers_text
        if not may_be_quoted:
            ends_with_other_verdict = not any(char.isalnum() for char in text[last.end :])
            return None if ends_with_other_verdict else statement

    if mentions[-1].is_qualified and mentions[-1].verdict == last.verdict:
        return None
    others = [mention for mention in candidates if mention.verdict != last.verdict]
    if not others:
        return last
    is_conclusion = _AT_CLAUSE_END.match(text, last.end)
    if is_conclusion and _CONTRAST.search(text, others[-1].end, last.start):
        return last
    return None


def _iter_mentions(text: str, verdicts: tuple[str, ...]) -> Iterator[_Mention]:
    sorted_verdicts, pattern = _compile_verdicts(verdicts)
    for match in pattern.finditer(text):
        group_number = match.lastindex or 1
        verdict = sorted_verdicts[group_number - 1]
        start, end = match.span()
        before = text[max(0, start - _CONTEXT_LENGTH) : start]
        after = text[end : end + _CONTEXT_LENGTH]
        is_exact = match[0].replace(" ", "_") == verdict.replace(" ", "_")
        # A letter or a number occurs in ordinary prose, and as the heading of a paragraph.
        is_short = len(verdict) == 1 or verdict.isdigit()
        ends_clause = bool(_AT_CLAUSE_END.match(after) or re.match(r"/\d", after))
        is_opening = start < _CONTEXT_LENGTH and not any(char.isalnum() for char in before)
        is_distinct = is_exact and not is_short and (verdict.isupper() or not verdict.isalpha())

        is_heading = is_short and after.startswith((":", ")"))
        opens_reply = is_opening and ends_clause and not is_heading
        follows_label = bool(_AFTER_LABEL.search(before)) and (ends_clause or is_distinct)
        is_bracketed = before.endswith("[[") and after.startswith("]]")
        fills_line = bool(_AT_LINE_START.search(before) and _AT_LINE_END.match(after))
        is_statement = opens_reply or follows_label or is_bracketed or fills_line

        if is_short:
            is_mention = is_exact and bool(_BEFORE_PREFERENCE.match(after))
        else:
            is_mention = is_distinct or (is_exact and ends_clause)
        is_qualified = bool(_AFTER_QUALIFIER.search(before) or _BEFORE_ALTERNATIVE.match(after))
        if is_statement or is_mention:
            yield _Mention(verdict, start, end, is_statement, is_qualified)


@lru_cache(maxsize=16)
def _compile_verdicts(verdicts: tuple[str, ...]) -> tuple[list[str], re.Pattern[str]]:
    """Return the verdicts, longest first, and a pattern with a group for each of them."""
    sorted_verdicts = sorted(verdicts, key=len, reverse=True)
    groups = []
    for verdict in sorted_verdicts:
        words = re.split(r"[ _]", _remove_emphasis(verdict))
        # Scripts such as Chinese have no word boundaries.
        prefix = r"(?<![A-Za-z0-9_])(?<!\w[-.])" if verdict[0].isalnum() else ""
        suffix = r"(?![A-Za-z0-9_]|[-.]\w)" if verdict[-1].isalnum() else ""
        words_pattern = "[ _-]".join(re.escape(word) for word in words)
        groups.append(f"{prefix}({words_pattern}){suffix}")
    return sorted_verdicts, re.compile("|".join(groups), re.IGNORECASE)


def _find_quoted_spans(
    text: str, answers_text: str, verdicts: Sequence[str]
) -> list[tuple[int, int]]:
    """Return the start and end index of each quotation from an answer in `text`."""
    spans: list[tuple[int, int]] = []
    for match in _QUOTATION.finditer(text):
        quoted_text = match[match.lastindex or 0]
        if _is_quotation(quoted_text, answers_text, verdicts):
            spans.append(match.span())
    return spans


def _is_quotation(text: str, answers_text: str, verdicts: Sequence[str]) -> bool:
    """Return whether `text` is from an answer. A bare verdict in quotes may be the judge's own."""
    is_bare = normalize_verdict(text) in map(normalize_verdict, verdicts)
    return not is_bare and _collapse_whitespace(text).strip(" .,") in answers_text


def _remove_emphasis(text: str) -> str:
    return text.replace("*", "").replace("`", "").replace("\\_", "_")


def _collapse_whitespace(text: str) -> str:
    return re.sub(r"\s+", " ", text)
