"""Finds the labels that prose mentions or puts forward, outside any answer statement."""

import re
from typing import Any

from benchrun.extraction.expected import Expected
from benchrun.extraction.labels import LETTER, parse_label, parse_option_text, resolve_label
from benchrun.extraction.markup import strip_markup
from benchrun.extraction.vocabulary import define_pattern

_CONFLICT = "?"
"""Stands for a claim that names no single label, so that it agrees with no other."""
_VERDICT = define_pattern(r"[)\uff09*]{0,3} ?@verdicts(?![^.\n]{0,40}\?)")
_COORDINATED = re.compile(r"[A-Z]\)?(?: or| and|[,/、和或]) ?\(?\Z")
_COPULA = define_pattern(
    r"@copulas(?: @lead_ins){0,2}(?P<colon>[:\uff1a]?)\s{0,4}(?P<mark>[*(\uff08]{0,3})\Z"
)
_DISCLAIMER = define_pattern("@negations|@disclaimers")
_ITEM_LETTER = re.compile(r"\n[-* (]{0,6}([A-Z])(?:[.):]|$)")
_CLAUSE_END = re.compile(r"[.!,;:\n。\uff0c]")


def find_mentions(text: str, expected: Expected) -> list[Any]:
    """Return, in order, each label that is a lone letter or ends a clause of `text`."""
    names = []
    for clause in _CLAUSE_END.split(text):
        names += LETTER.findall(re.sub(r"\b[AI] (?!is )(?=[a-z])", "", clause))  # not as words
        words = clause.split()[-3:]
        endings = [" ".join(words[index:]) for index in range(len(words))]
        names += [ending for ending in endings if len(ending) > 1]
    labels = {name: resolve_label(name, expected) for name in set(names)}
    return [labels[name] for name in names if labels[name] is not None]


def find_claims(text: str, expected: Expected) -> list[Any]:
    """Return the labels that `text` puts forward: `B is correct`, `the cause is: (B) Gout`."""
    claims = []
    for letter in LETTER.finditer(text):
        before = text[max(0, letter.start() - 200) : letter.start()]
        after = text[letter.end() :]
        line = after.partition("\n")[0]
        has_verdict = _VERDICT().match(after)
        if not (has_verdict or _is_predicate(before, line, not after.strip(")."), expected)):
            continue
        label = resolve_label(letter[0], expected)
        if label is None or _DISCLAIMER().search(_CLAUSE_END.split(before.rstrip(" \n*(:"))[-1]):
            continue
        if has_verdict:
            claims += [label, _CONFLICT] if _COORDINATED.search(before[-9:]) else [label]
        else:
            claims += [label, parse_label(letter[0] + line, expected) or _CONFLICT]
            claims += [resolve_label(name, expected) for name in _ITEM_LETTER.findall(after)]
    return claims


def _is_predicate(before: str, line: str, ends_text: bool, expected: Expected) -> bool:
    """Return whether a letter between `before` and `line` completes a sentence like "it is"."""
    if before[-1:] not in " \n*(\uff08" or not (copula := _COPULA().search(before[-40:])):
        return False
    # In plain type, only a colon or the option's text shows that the letter is not a vitamin's.
    if copula["colon"] or "**" in copula["mark"] or (copula["mark"] and ends_text):
        return True
    return parse_option_text(strip_markup(line), expected) is not None
