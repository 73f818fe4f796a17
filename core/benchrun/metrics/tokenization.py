"""Normalizes and tokenizes text in any script, for the text metrics."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

# Scripts that are tokenized by character: they have no spaces, or attach particles as Korean does.
_UNSPACED = (
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    r"\p{Tibetan}]&&[\p{L}\p{Nl}]--\p{Block=Spacing_Modifier_Letters}]"
)
_CHARACTER = rf"{_UNSPACED}\p{{M}}*"
_WORD_CHARACTER = rf"[\p{{L}}\p{{M}}\p{{N}}--{_UNSPACED}]"
_MIN_UNSPACED_SHARE = 0.05
"""The share of gold's tokens from which BLEU tokenizes by character."""

# Ligatures, presentation forms and width variants. NFKC on all text would turn `10²` into `102`.
_COMPATIBILITY_FORMS = re.compile("[\ufb00-\ufdff\ufe50-\uffef]+")
_NON_ASCII_DIGIT = re.compile(r"[^\D0-9]")
_ASCII_EQUIVALENTS = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc", "'")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | {"\u066b": ".", "\u066c": ",", "\u2044": "/", "\u200b": " "}
)
_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\u0640]|(?<=i)\u0307"  # casefold adds U+0307 to İ
_ASCII_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_REMOVABLE_PUNCTUATION = "|".join(
    (
        r"(?<=\d),(?=\d{3}(?!\d))",  # a thousands separator
        r"(?<!\S)\+(?=\d)",
        # The next four alternatives match punctuation that changes a value, and skip it.
        r"(?:(?<=\d)[-.,:/*](?=\d)",  # 3.14, 1/2, 3:30
        rf"(?<!{_WORD_CHARACTER}|[-.])(?:-(?=\p{{Sc}}?\.?\d)|(?<!\w)\.(?=\d))",  # -5, .5
        r"(?<=\b[a-z])[-#](?![-\w])",  # C#, the grade B-
        r"[+<=>^])(*SKIP)(*FAIL)",
        r"[!-/:-@\[-`{-~]",
    )
)
_ARTICLES = frozenset(("a", "an", "the"))
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")


def tokenize_squad_answer(text: str) -> list[str]:
    """Return the lowercase words of `text`, without ASCII punctuation and English articles."""
    return _ARTICLE.sub(" ", _ASCII_PUNCTUATION.sub("", text.lower())).split()


def tokenize_answer(text: str) -> list[str]:
    """Return the tokens of a short answer. Only blank `text` has none.

    This extends SQuAD's rule to all scripts, but keeps the punctuation that is part of a value,
    and an article that precedes no word, as in `vitamin A`.
    """
    folded = stripped = _fold_text(text)
    if _ASCII_PUNCTUATION.search(stripped):
        stripped = _compile_pattern(_REMOVABLE_PUNCTUATION).sub("", stripped)
    if not stripped.isascii():
        stripped = _compile_pattern(r"[\p{P}--\p{ASCII}]").sub(" ", stripped)
        stripped = _compile_pattern(_CHARACTER).sub(r" \g<0> ", stripped)
    tokens = stripped.split() or folded.split()
    return [token for token in tokens[:-1] if token not in _ARTICLES] + tokens[-1:]


ANSWER_TOKENIZERS: Mapping[str, Callable[[str], list[str]]] = {
    "unicode": tokenize_answer,
    "squad": tokenize_squad_answer,
}
"""The tokenizer for each value of the parameter `normalizer`."""


def tokenize_words(text: str) -> list[str]:
    """Return the case-folded runs of letters and digits, and each unspaced character."""
    pattern = _compile_pattern(f"{_CHARACTER}|{_WORD_CHARACTER}+")
    tokens: list[str] = pattern.findall(_fold_text(text))
    return tokens


def select_bleu_tokenizer(references: Iterable[str]) -> str:
    """Return the name of the sacrebleu tokenizer that suits the scripts of `references`."""
    token_count = unspaced_count = han_count = 0
    for text in references:
        if not text.isascii():
            composed = unicodedata.normalize("NFC", text)
            han_count += len(_compile_pattern(r"\p{Han}").findall(composed))
            text, character_count = _compile_pattern(_CHARACTER).subn(" ", composed)
            unspaced_count += character_count
            token_count += character_count
        token_count += len(text.split())
    min_count = _MIN_UNSPACED_SHARE * token_count
    if unspaced_count - han_count > min_count:
        return "char"
    return "zh" if unspaced_count > min_count else "13a"


def _fold_text(text: str) -> str:
    """Return `text` without differences in case, Unicode form, width and typography."""
    if text.isascii():
        return text.lower()
    text = _COMPATIBILITY_FORMS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    text = _NON_ASCII_DIGIT.sub(lambda match: str(int(match[0])), text)
    text = unicodedata.normalize("NFD", text.translate(_ASCII_EQUIVALENTS)).casefold()
    return unicodedata.normalize("NFC", _compile_pattern(_INVISIBLE).sub("", text))


@cache
def _compile_pattern(pattern: str) -> Any:
    import regex  # it is slow to import, and `re` has no Unicode properties

    return regex.compile(pattern, regex.VERSION1)
