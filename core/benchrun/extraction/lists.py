"""Step 3 for sets and lists: parses a span such as `A, B, and D`, `AC` or a bulleted list."""

import re
from typing import Any

from benchrun.extraction.expected import Expected
from benchrun.extraction.labels import parse_option_text, resolve_label
from benchrun.extraction.markup import strip_markup, unwrap, unwrap_sentence
from benchrun.extraction.vocabulary import define_pattern

LETTERED_ITEM = re.compile(r"(?:^|\n|[,;] | and )[*(]{0,3}([A-Z])[.):]\*{0,2} (?!and\b)(?=\S)")
"""The start of an item of a list such as `A. Madrid, C. Oslo`."""

_MAX_ITEM_COUNT = 2000
"""A longer list comes from a model that is stuck in a loop."""
_BULLET = re.compile(r"(?m)^[-*•] ")
_LIST_END = re.compile(r"\n\n|(?<=[.!?])[*_]{0,2}\s|。")
_SEPARATOR = define_pattern(r" ?[,;\uff0c、\n] ?(?:@conjunctions )?")
_CONJUNCTION = define_pattern(" ?@conjunctions ?")
_AFFIX = define_pattern(r"^@lead_ins ?|(?: ?@endings){1,2}\.?$")
_NOT_AN_ITEM = re.compile(r"(?i)\bor\b|^none\b")
_JUDGEMENT = define_pattern(r"@truth_values|@negations|@copulas|@alternatives|[✓✔✗✘❌✅]")
_LETTERS = re.compile(r"[A-Z](?:[ /&+]*+[A-Z])++")


def parse_list(span: str, expected: Expected) -> list[Any] | None:
    """Return the items of `span`, or `None` if any item cannot be parsed."""
    span = _BULLET.sub("", span)
    if expected.is_choice:
        if LETTERED_ITEM.match(span):
            return _parse_lettered_items(span, expected)
        if LETTERED_ITEM.search(span.partition("\n\n")[0].partition("\n")[2]):
            return None
        span = _LIST_END.split(span, maxsplit=1)[0]
    text = unwrap_sentence(span)
    if text[:1] + text[-1:] in ("[]", "{}"):
        text = text[1:-1]
    parts = [part for part in _SEPARATOR().split(re.sub(" +", " ", text)) if part]
    if len(parts) > _MAX_ITEM_COUNT:
        return None
    items = []
    for part in expected.labels.rejoin_items(parts):
        if (labels := _parse_labels(part, expected)) is not None:
            items += labels
        elif expected.closed or _NOT_AN_ITEM.search(part):
            return None
        else:
            items.append(unwrap(part))
    return items or None


def _parse_lettered_items(span: str, expected: Expected) -> list[Any] | None:
    """Return the letters of `A. Madrid, C. Oslo`, or `None` if it reviews options one by one."""
    _, *pieces = LETTERED_ITEM.split(span)
    labels = [resolve_label(letter, expected) for letter in pieces[::2]]
    for label, text in zip(labels, pieces[1::2], strict=True):
        line = text.partition("\n")[0].rstrip(",")
        option = parse_option_text(strip_markup(line), expected)
        if label is None or option not in (None, label):
            return None
        if option is None and _JUDGEMENT().search(line):
            return None
    return None if len(labels) >= len(expected.labels) > 1 else labels


def _parse_labels(part: str, expected: Expected) -> list[Any] | None:
    """Return the labels in one part of a list: a single one, `A and C`, or letters as in `AC`."""
    if (label := resolve_label(part, expected)) is not None:
        return [label]
    text = _AFFIX().sub("", strip_markup(part))
    names = re.findall("[A-Z]", text) if _LETTERS.fullmatch(text) else _CONJUNCTION().split(text)
    labels = [resolve_label(name, expected) for name in names]
    return None if None in labels else labels
