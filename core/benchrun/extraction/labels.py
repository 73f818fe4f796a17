"""Step 3 for labels: parses a span such as `(B)`, `B) Lisbon` or `yes, because it rained`."""

import re
from collections.abc import Iterable
from typing import Any

from benchrun.datatypes.labels import fold_label
from benchrun.extraction.expected import Expected
from benchrun.extraction.markup import MAX_SPAN_LENGTH, strip_markup, unwrap, unwrap_sentence
from benchrun.extraction.vocabulary import define_pattern

LETTER = re.compile(r"[A-Z](?<![A-Za-z0-9'\u2019\\_^-].)(?![A-Za-z0-9À-ÿ'\u2019_^-])")
"""A capital letter that is not part of a word."""

_BOOLEANS = {"yes": "true", "no": "false"}
"""Models say yes or no where gold has true or false."""
_LONE_LETTER = re.compile(r"\(?([A-Za-z])\)?\.?")
_LEAD_IN = define_pattern(r"(?:@lead_ins[:,]? ?){1,5}")
# A label ends at punctuation, or before a word that cannot be part of it.
_LABEL_END = define_pattern(
    r"$|[)\]/&?—]|(?<!['_.,;:!])['_.,;:!]++(?![\d'_.,;:!a-z])|,(?=[a-z])| ?\(| (?=[/&\u2013-])"
    r"| ?(?:@alternatives|@conjunctions|@reasons|@endings|@verdicts)"
)
_JOINER = define_pattern(
    r"(?:[)\]'_. ]|@endings)*+(?:(?:[,;/&+]|->) ?|\(?(?:(?P<hedge>@alternatives)|@conjunctions),? ?"
    r"|(?=\(\w\)))+"
)
_SECOND_LETTER = define_pattern(
    r"(?:@alternatives|@conjunctions)(?: [a-z]+){0,3} ?[(\[]?([A-Z])(?![A-Za-z'\d-]| [a-z])"
    r"|\(([A-Z])\)"
)
_CLAUSE_END = define_pattern(r"\w\w\. (?!@alternatives)|^\)?\. \(|@reasons|@negations")
_DENIAL = define_pattern(
    r"(?:[)\] ]|@endings)*+(?:\?|(?:@copulas ?)?(?:[이가] )?@negations(?! \(?[A-Z]\b))"
)


def resolve_label(span: str, expected: Expected) -> Any:
    """Return the label or option that all of `span` names, or `None`."""
    if (letter := _LONE_LETTER.fullmatch(span)) and letter[1] in expected.labels:
        return _look_up_label(letter[1], expected)
    bare = unwrap_sentence(span)
    for spelling in dict.fromkeys((span, unwrap(span), bare, bare.strip("()[]'_"))):
        if (label := _look_up_label(spelling, expected)) is not None:
            return label
    return None


def parse_label(span: str, expected: Expected) -> Any:
    """Return the label that `span` starts with, unless the rest denies it or offers another."""
    if (label := resolve_label(span, expected)) is not None:
        return label
    label, rest = split_label(span, expected)
    return None if label is None or _is_contradicted(label, rest, expected) else label


def split_label(span: str, expected: Expected) -> tuple[Any, str]:
    """Return the longest label or option that `span` starts with, or `None`, and the rest."""
    text = strip_markup(span[:MAX_SPAN_LENGTH])
    lead_in = _LEAD_IN().match(text)
    for candidate in (text, text[lead_in.end() :]) if lead_in else (text,):
        candidate = candidate.lstrip("([' _")
        label, rest = _split_longest_label(candidate, expected)
        if label is not None:
            return label, rest
        # `B cells` is no label, so only the option's own text may follow a bare letter.
        if candidate[1:2] == " " and parse_option_text(candidate[1:], expected) is not None:
            return _look_up_label(candidate[0], expected), candidate[1:]
    return None, text


def parse_option_text(text: str, expected: Expected) -> Any:
    """Return the option whose text follows a label, as in `B) Lisbon`, or `None`."""
    text = text.lstrip(")].:-\u2013( ").removesuffix(".")
    if expected.options is None or len(text) < 2:
        return None
    option = expected.options.resolve_name(text)
    return expected.options.resolve_name(text.removesuffix(")")) if option is None else option


def get_only_label(labels: Iterable[Any]) -> Any:
    """Return the label that all of `labels` are, ignoring `None`; `None` if they differ."""
    known = [label for label in labels if label is not None]
    return known[0] if len(set(map(fold_label, known))) == 1 else None


def _split_longest_label(text: str, expected: Expected) -> tuple[Any, str]:
    for end in reversed([match.start() for match in _LABEL_END().finditer(text)]):
        name = text[:end].strip()
        rest = text[end:]
        # `2 - x` and `2 (x + 1)` start with a number in gold, but are not that number.
        is_expression = name[-1:].isdigit() and rest[:1] in (" ", "/", "(") and not expected.closed
        if name and not is_expression and (label := _look_up_label(name, expected)) is not None:
            return label, rest
    return None, text


def _look_up_label(name: str, expected: Expected) -> Any:
    """Return the label that `name` spells, or else gold's name for the option that it spells."""
    labels = expected.labels
    options = expected.options
    # `2` may be an index or another option's text, and `B` may be the option with the key 2.
    may_differ = name.isdecimal() or expected.has_numbered_options
    if name in labels and not may_differ:
        return name
    option = options.resolve_name(name) if options else None
    # Gold may write its letters as `(B)`, where the reply has `B`.
    for spelling in (name, f"({name})") if len(name) == 1 and name.isalpha() else (name,):
        label = labels.resolve_label(spelling)
        if label not in labels:
            continue
        if may_differ and option is not None and fold_label(option) != fold_label(label):
            return None if name.isdecimal() else option
        # A different case or spacing is kept, so that scoring reports the repair.
        return spelling if isinstance(label, str) and spelling.isascii() else label
    if len(labels) <= len(_BOOLEANS) and name.lower() in _BOOLEANS:
        boolean = labels.resolve_label(_BOOLEANS[name.lower()])
        return boolean if boolean in labels else option
    return option


def _is_contradicted(label: Any, rest: str, expected: Expected) -> bool:
    """Return whether `rest` denies `label`, adds another, or is another option's text."""
    if not rest.strip(")]. "):
        return False
    if (option := parse_option_text(rest, expected)) is not None:
        return fold_label(option) != fold_label(label)
    if _DENIAL().match(rest):
        return True
    clause = _CLAUSE_END().split(rest, maxsplit=1)[0]
    letters = ["".join(groups) for groups in _SECOND_LETTER().findall(clause)]
    others = [_look_up_label(letter, expected) for letter in letters]
    others.append(parse_option_text(re.split(r"[.,] ", rest.lstrip(")]. "))[0], expected))
    if joiner := _JOINER().match(rest):
        remainder = rest[joiner.end() :]
        other = split_label(remainder, expected)[0]
        # Whatever follows "or" is another answer, and an undeclared label may be absent from gold.
        is_hedge = joiner["hedge"] or ("," not in joiner[0] and not expected.closed)
        if other is None and (is_hedge or _LONE_LETTER.fullmatch(remainder)):
            return True
        others.append(other)
    return get_only_label([label, *others]) is None
