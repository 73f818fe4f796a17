"""Compares two copies of a visible field, ignoring spacing, case, quotes and a table's types."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any, Literal

from benchrun.datatypes.values import Data, as_text, hash_content, parse_json_or
from benchrun.readers.cells import parse_json_cell

Relation = Literal["equal", "wraps", "prefix", "differs"]

_CJK = "\u3040-\u30ff\u3400-\u9fff"
"""These scripts have no spaces, so each character is a token."""
_TOKEN_PATTERN = rf"""\d+(?:\.\d+)?|[{_CJK}]|[^\W\d{_CJK}]+|[^\s"'\u2018\u2019\u201c\u201d]"""
"""It takes 2 ms to compile, so `re` compiles it on first use."""
_DECIMAL = re.compile(r"-?\d{1,15}\.\d{1,25}")
_MIN_TRUNCATED_LENGTH = 40
"""A shorter prefix may match by chance, so it does not count as a truncated copy."""
_HASH_LENGTH = 12


def tokenize_input(value: Any) -> list[str]:
    """Return the words, numbers and symbols in `value`. Saved runs hash them: do not change it."""
    text = "\n".join(_iter_leaf_texts(value))
    return re.findall(_TOKEN_PATTERN, unicodedata.normalize("NFC", text).casefold())


def hash_inputs(view: Data) -> dict[str, str]:
    """Return the hash of each non-empty field of a blinded view, as a run's log stores it."""
    hash_by_field: dict[str, str] = {}
    for field, value in view.items():
        tokens = tokenize_input(value)
        if tokens:
            hash_by_field[field] = hash_content(tokens)[:_HASH_LENGTH]
    return hash_by_field


def compare_inputs(copy: Any, original: Any) -> Relation:
    """Return whether `copy` equals `original`, contains it, is a long prefix of it, or differs.

    An empty value is no evidence of a difference, and neither is a key that only one side has.
    """
    if isinstance(copy, str) and isinstance(original, str) and _contains_verbatim(copy, original):
        return "wraps"

    copy = parse_json_cell(copy, lenient=True)
    original = parse_json_cell(original, lenient=True)
    if isinstance(copy, dict) and isinstance(original, dict) and copy.keys() & original.keys():
        shared_keys = copy.keys() & original.keys()
        relations = {compare_inputs(copy[key], original[key]) for key in shared_keys}
        return "equal" if relations <= {"equal", "wraps"} else "differs"

    copy_text = _normalize(copy)
    original_text = _normalize(original)
    if copy_text == original_text or not (copy_text.strip() and original_text.strip()):
        return "equal"
    if _contains_in_order(copy_text, original):
        return "wraps"
    prefix = copy_text.rstrip(" .…")
    is_prefix = len(prefix) >= _MIN_TRUNCATED_LENGTH and original_text.startswith(prefix)
    return "prefix" if is_prefix else "differs"


def _contains_verbatim(copy: str, original: str) -> bool:
    """Return whether `copy` is words, whitespace and `original`. This avoids tokenizing both."""
    before, match, after = copy.partition(original or "\0")
    is_delimited = not (before[-1:].strip() or after[:1].strip())
    return bool(match) and is_delimited and any(map(str.isalpha, before + after))


def _normalize(value: Any) -> str:
    """Return the tokens of `value` between spaces, so that a search finds only whole tokens."""
    return f" {' '.join(tokenize_input(value))} "


def _contains_in_order(text: str, value: Any) -> bool:
    """Return whether the normalized `text` has each part of `value`, such as each option."""
    index = 0
    for leaf_text in _iter_leaf_texts(value):
        part = _normalize(leaf_text)
        if not part.strip():
            continue
        index = text.find(part, index)
        if index < 0:
            return False
        index += len(part) - 1
    return True


def _iter_leaf_texts(value: Any) -> Iterator[str]:
    value = parse_json_cell(value, lenient=True)
    if isinstance(value, dict):
        is_chat_message = value.keys() == {"role", "content"}
        keys = ["content"] if is_chat_message else sorted(value)
        for key in keys:
            yield from _iter_leaf_texts(value[key])
    elif isinstance(value, list):
        for item in value:
            yield from _iter_leaf_texts(item)
    elif isinstance(value, str) and _DECIMAL.fullmatch(value):
        yield as_text(parse_json_or(value, value))
    elif value is not None:
        yield as_text(value)
