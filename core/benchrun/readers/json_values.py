"""Parses one JSON value that a strict parser would reject, or whose repeated keys it would hide."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from benchrun.datatypes.values import Data, make_hashable
from benchrun.readers.python_values import to_json

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])", re.DOTALL)
_QUOTED = rf"""{_STRING}|'(?:[^'\\]++|\\.)*+'"""
_BRACKETS = re.compile(rf"{_QUOTED}|[{{\[(]|[}}\])]", re.DOTALL)
_DEPTH_CHANGE = {"{": 1, "[": 1, "(": 1, "}": -1, "]": -1, ")": -1}
_BEFORE_QUOTE = re.compile(rf"""({_QUOTED})(\s*(?=["']))?""", re.DOTALL)
# NumPy output that is not a Python literal. Strings are matched first, to leave them unchanged.
_NUMPY_SYNTAX = re.compile(
    rf"({_QUOTED})|\b(?:np\.\w+|array(?=\()|nan|inf)\b|,\s*dtype=(?:\w+|{_QUOTED})", re.DOTALL
)
_NOT_FINITE = ("nan", "inf", "np.nan", "np.inf")
_LITERALS = {"np.True_": "True", "np.False_": "False"} | dict.fromkeys(_NOT_FINITE, "1e999")
_ESCAPED_COLON = re.compile(r"\\u003[aA]")
_MAX_LITERAL_LENGTH = 1_000_000
"""The limit for `ast.literal_eval`, which needs far more memory than its input."""


class LenientJsonParser:
    """A JSON parser that accepts NaN, lone surrogates and raw tabs, and detects repeated keys.

    With `only_conflicts`, a key that is repeated with the same value is not reported.
    """

    def __init__(self, *, only_conflicts: bool) -> None:
        self._only_conflicts = only_conflicts
        self._repeated_keys_by_id: dict[int, tuple[Data, list[str]]] = {}
        self._decoder = json.JSONDecoder(object_pairs_hook=self._build_object, strict=False)

    def parse(self, text: str, start: int = 0) -> tuple[Any, int]:
        """Return the value at `start` and its end offset."""
        self._repeated_keys_by_id.clear()
        return self._decoder.raw_decode(text, start)

    def parse_loosely(self, text: str, start: int, stop: int) -> tuple[Any, int] | None:
        """Parse unambiguous non-standard JSON like `parse`. Return `None` on failure.

        Accept trailing commas, and the repr of a Python or NumPy dict or list.
        """
        end = find_closing_bracket(_BRACKETS.finditer(text, start, stop))
        if end is None:
            return None
        text = text[start:end]
        try:
            return self.parse(_TRAILING_COMMA.sub(lambda match: match[1] or " ", text))[0], end
        except ValueError:
            if len(text) > _MAX_LITERAL_LENGTH:
                return None
        # Python concatenates adjacent strings, which is correct only for strings wrapped by pprint.
        if text.startswith("["):
            separator = ","  # NumPy prints an array without commas
        elif text.startswith("{'"):
            separator = ""
        else:
            separator = "?"  # a syntax error: in JSON, adjacent strings mean an unescaped quote
        text = _NUMPY_SYNTAX.sub(lambda match: match[1] or _LITERALS.get(match[0], ""), text)
        text = _BEFORE_QUOTE.sub(
            lambda match: match[1] if match[2] is None else match[1] + separator, text
        )
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return self.parse(to_json(ast.literal_eval(text)))[0], end
        except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
            return None

    def find_repeated_keys(self, value: Any) -> tuple[str, ...]:
        """Return the dotted paths of the repeated keys in `value`, the last parsed value."""
        return tuple(self._iter_repeated_paths(value, "")) if self._repeated_keys_by_id else ()

    def _build_object(self, pairs: list[tuple[str, Any]]) -> Data:
        data = dict(pairs)
        if len(data) < len(pairs):
            first_values: Data = {}
            repeated_keys = []
            for key, value in pairs:
                if key not in first_values:
                    first_values[key] = value
                elif self._is_reported(value, first_values[key]):
                    repeated_keys.append(key)
            # Holding `data` keeps its id unique.
            self._repeated_keys_by_id[id(data)] = (data, repeated_keys)
        return data

    def _is_reported(self, value: Any, first_value: Any) -> bool:
        """Return whether to report a key that is repeated with `value`."""
        if not self._only_conflicts:
            return True
        return make_hashable(value) != make_hashable(first_value)

    def _iter_repeated_paths(self, value: Any, prefix: str) -> Iterator[str]:
        if id(value) in self._repeated_keys_by_id:
            _, repeated_keys = self._repeated_keys_by_id[id(value)]
            for repeated_key in dict.fromkeys(repeated_keys):
                yield prefix + repeated_key
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from self._iter_repeated_paths(item, f"{prefix}{key}.")


def find_closing_bracket(tokens: Iterator[re.Match[str]]) -> int | None:
    """Return the offset after the bracket that closes the first of `tokens`, or `None`."""
    depth = 0
    for token in tokens:
        depth += _DEPTH_CHANGE.get(token[0], 0)
        if depth == 0:
            return token.end()
    return None


def has_unique_keys(text: str, records: list[Data]) -> bool:
    """Return `True` only if `text`, which was parsed into `records`, repeats no key.

    Each key is followed by a colon, and a parser keeps only one of two equal keys. So if the
    records account for every colon in `text`, no key was dropped. For flat records, counting the
    top-level keys suffices. Other records are serialized again, which unescapes escaped colons
    and could hide a dropped key, so text with an escaped colon returns `False`.
    """
    colon_count = text.count(":")
    if colon_count == sum(map(len, records)):
        return True
    encoded_colon_count = msgspec.json.encode(records).count(b":")
    return colon_count == encoded_colon_count and not _ESCAPED_COLON.search(text)


def recover_ids(text: str, fields: list[str]) -> Data:
    """Extract the id `fields` from a malformed record. Omit a field that occurs twice."""
    ids = {}
    for field in fields:
        key = re.escape(json.dumps(field.rpartition(".")[2], ensure_ascii=False))
        values = re.findall(rf"{key}\s*:\s*({_STRING}|-?[0-9]{{1,100}}(?=\s*[,}}]))", text)
        if len(values) == 1:
            with suppress(ValueError):
                ids[field] = json.loads(values[0])
    return ids
