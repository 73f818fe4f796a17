"""Step 2: finds a reply's answer statements, such as `Answer: B` or `the answer is B`."""

import re
from functools import cache, lru_cache
from itertools import zip_longest
from typing import Literal, NamedTuple

from benchrun.extraction.markup import SENTENCE_END
from benchrun.extraction.vocabulary import define_pattern, join_words
from benchrun.readers.json_values import find_closing_bracket

BRACE = re.compile("[{}]")

_MAX_PREFIX_LENGTH = 60
_MAX_SENTENCE_LENGTH = 200
_MARKER = define_pattern(
    r"(?P<box>\\(?:boxed|fbox) ?\{)"
    r"|(?P<tag>(?i:<(?:final_)?answer>|<\|begin_of_box\|>))"
    r"|(?P<hashes>(?<!\S)#### ?(?=[-$]{0,2}\d[\d,./]{0,40} {0,9}(?:\n|\Z)))"
    r"|@selections(?:择|擇)?[ :\uff1a]{0,2}(?=(?:@lead_ins ?)?[(\uff08*$]{0,3}[A-Z\uff21-\uff3a])"
    r"|@answers(?:,? ?@modifiers,?){0,3}[*_}]{0,2}(?:"
    r"(?P<heading>[】\]][*_]{0,2}(?: ?[:\uff1a])?| ?[:\uff1a=→]| [-\u2013](?= [A-Z(\d]))"
    r"|(?P<title>[*_ ]{0,3}(?=\n))"
    r"| ?(?P<copula>@copulas)(?:[*_]{0,2} ?[:\uff1a])?|(?= \(?(?:[A-Z]|\d{1,20})\)?\.\Z))"
)
_DISCLAIMER = define_pattern(
    r"(?:@disclaimers|@qualifiers)(?:[ *_-]{0,3}@fillers){0,3}[ *_-]{0,3}\Z"
)
_MAIN_CLAUSE = define_pattern(r"(?:^|:|@conclusions|@hedges|@retractions)(?:\W|@fillers){0,12}\Z")
_HYPOTHETICAL = define_pattern("@hypotheticals")
_NEGATION = define_pattern("@negations")
_LEADING_NEGATION = define_pattern(r"[*_ ]*(?:@lead_ins )?@negations(?: pas)?")
_NEGATED_BOX = define_pattern(r"@negations[ $*(\\]{0,5}\Z")
_ALTERNATIVE = define_pattern("@alternatives")
_TITLE_PREFIX = re.compile(r"(?:[^:]*:)?[\W\d_]*+(?:\w++ ?){0,2}")
_KEY_PREFIX = re.compile(r"(?<![\w}])\{\s*+(?:\w+:[^{}]*,\s*)?\Z")
_CLOSING_TAG = re.compile(r"</(?:final_)?answer>|<\|end_of_box\|>", re.IGNORECASE)
# `\boxed{3} or 4` and `\boxed{3}\pi` continue outside the box.
_BOX_CONTINUATION = define_pattern(r"[$\\)\] ]{0,9}@alternatives[^\n]*| ?(?:\\pi|\\sqrt|\^\{?\d)")
# Between a marker and its span: the end of bold type, spaces, a quote mark, a tick, or `$$`.
_GAP = re.compile(r"(?:[*_}]{1,2}(?=\s))?(?:\n> (?!\d)|\s|[✅✔👉\ufe0f]|(?:\$\$|\\\[)(?=\n))*+")
_PARAGRAPH_END = define_pattern(r"\n(?:\n|[*_【]{0,2}@explanations)")


class Statement(NamedTuple):
    """A marker and the text that it introduces."""

    form: Literal["box", "heading", "sentence"]
    """`Answer:` is a heading and "the answer is" a sentence. A tag counts as a box."""
    start: int
    span: str
    """The text that holds the answer. It may have several lines if it is below the marker."""
    following: str
    """All text from the marker to the next marker."""
    is_denial: bool = False
    is_embedded: bool = False
    """Its sentence has words before it that may qualify it."""


@cache
def _compile_keywords() -> re.Pattern[str]:
    """Return the pattern for where a marker may start. It is far quicker than `_MARKER`."""
    words = f"{join_words('answers')}|{join_words('selections')}"
    initials = "".join(sorted(set(re.findall(r"(?:^|\|)(\w)", words))))
    symbols = r"(?P<symbol>boxed|fbox|answer>|final_|\|begin_of_box|###)"
    return re.compile(rf"[^a-z](?=[{initials}bf|#])(?={symbols}|{words})")


def find_statements(text: str) -> list[Statement]:
    """Return the statements in `text`. A span ends at the next marker, so none is read twice."""
    markers: list[re.Match[str]] = []
    # Only the dotted capital I changes its length in lower case. With the leading space, the
    # index of the character before a keyword is the keyword's index in `text`. A box, a tag or
    # `####` starts at that character instead.
    for keyword in _compile_keywords().finditer(" " + text.replace("İ", "I").lower()):
        start = max(0, keyword.start() - (keyword["symbol"] is not None))
        if markers and start < markers[-1].end():
            continue
        marker = _MARKER().match(text, start)
        if marker and _is_own_answer(marker, is_first=not markers):
            markers.append(marker)
    statements: list[Statement] = []
    joined: list[str] = []
    for marker, next_marker in zip_longest(markers, markers[1:]):
        following = text[marker.end() : next_marker.start() if next_marker else None]
        if marker["box"]:
            span, rest = _split_box(following)
            if next_marker and next_marker["box"] and _joins_boxes(rest):
                joined.append(span + (" or " if _ALTERNATIVE().search(rest) else ", "))
                continue
        elif marker["tag"]:
            span = _CLOSING_TAG.split(following, maxsplit=1)[0].strip()
        else:
            span = _get_span(following)
            if next_marker and following.rstrip(" ").endswith(span) and _is_unfinished(span):
                if _ALTERNATIVE().search(span):  # "the answer is 3 or \boxed{4}"
                    joined.append(f"{span} ")
                continue
        if span.strip(" \t*_$([\\:"):
            if any(part.strip(" ,") != span for part in joined):
                span = "".join([*joined, span])
            statements.append(_build_statement(marker, span, following))
        joined.clear()
    return statements


def _get_prefix(marker: re.Match[str], length: int = _MAX_PREFIX_LENGTH) -> str:
    return marker.string[max(0, marker.start() - length) : marker.start()]


def _get_sentence_prefix(marker: re.Match[str], length: int = _MAX_PREFIX_LENGTH) -> str:
    return SENTENCE_END.split(_get_prefix(marker, length))[-1]


@lru_cache(maxsize=256)
def _classify_prefix(prefix: str) -> Literal["denial", "disclaimer", "main", "embedded"]:
    """Return the role of the words before a marker. Most replies share a few prefixes."""
    if disclaimer := _DISCLAIMER().search(prefix):
        return "denial" if _NEGATION().search(disclaimer[0]) else "disclaimer"
    return "main" if _MAIN_CLAUSE().search(prefix) else "embedded"


def _is_own_answer(marker: re.Match[str], *, is_first: bool) -> bool:
    """Return whether `marker` introduces the reply's answer, and not one that it discusses."""
    if marker["box"] or marker["tag"] or marker["hashes"]:
        return True
    prefix = _get_sentence_prefix(marker)
    if marker["title"] is not None and not _TITLE_PREFIX.fullmatch(prefix):
        return False
    if (role := _classify_prefix(prefix)) in ("denial", "disclaimer"):
        return role == "denial"
    if is_first or marker["copula"] is None:
        return True
    # After an answer, "if it were Spain, the answer would be A" is about another question.
    sentence = _get_sentence_prefix(marker, _MAX_SENTENCE_LENGTH) + marker[0]
    return not _HYPOTHETICAL().search(sentence)


def _build_statement(marker: re.Match[str], span: str, following: str) -> Statement:
    start = marker.start()
    if marker["box"] or marker["tag"] or marker["hashes"]:
        is_denial = bool(_NEGATED_BOX().search(_get_prefix(marker, 16)))
        return Statement("box", start, span, following, is_denial)
    role = _classify_prefix(_get_sentence_prefix(marker))
    is_denial = role == "denial" or bool(marker["copula"] and _NEGATION().search(marker[0]))
    is_embedded = role != "main"
    if marker["heading"] or marker["title"] is not None:
        if _KEY_PREFIX.search(_get_prefix(marker)):  # a key of an object that is not valid JSON
            span = ""
        return Statement("heading", start, span, following, is_denial, is_embedded)
    if negation := _LEADING_NEGATION().match(span):
        span = span[negation.end() :]
        is_denial = True
    return Statement("sentence", start, span, following, is_denial, is_embedded)


def _split_box(text: str) -> tuple[str, str]:
    """Return a box's content and the text after it, given the text after its opening brace."""
    end = find_closing_bracket(BRACE.finditer("{" + text))
    if not end:
        return "", "\n\n."
    content = text[: end - 2]
    rest = text[end - 1 :]
    continuation = _BOX_CONTINUATION().match(rest)
    return content + (continuation[0] if continuation else ""), rest


def _joins_boxes(gap: str) -> bool:
    """Return whether the text between two boxes leaves them in one sentence."""
    return len(gap) < _MAX_PREFIX_LENGTH and not re.search(
        r"[.!?:](?!\w)|[。\uff1a]|\n\n\w+,? \w", gap
    )


def _get_span(text: str) -> str:
    """Return the rest of a marker's line, or the paragraph below a marker that ends its line."""
    gap = _GAP.match(text)
    rest = text[gap.end() :] if gap else text
    if gap and "\n" in gap[0]:
        return _PARAGRAPH_END().split(rest, maxsplit=1)[0].strip()
    return rest.partition("\n")[0].strip()


def _is_unfinished(span: str) -> bool:
    """Return whether `span` only leads to the next marker, as in `Answer: So the`."""
    return not SENTENCE_END.search(f"{span} ") and ";" not in span
