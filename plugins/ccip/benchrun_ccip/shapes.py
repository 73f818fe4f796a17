"""Finds items, interventions and states in nested JSON by their values, whatever the keys are.

The card specifies the top-level fields but not the keys inside them. A record does define its item
and intervention ids, and the card lists the states. If the values are ambiguous and the keys do not
resolve that, a function raises `UnknownShapeError`, because a guess could give a wrong score.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import repeat
from string import digits
from typing import Any

from benchrun import show
from benchrun_ccip import hints
from benchrun_ccip.hints import Hint, matches_hint, split_words

EntryReader = Callable[[str | None, Any], None]
"""A callback that adds one pair from `iter_entries` to a scenario."""


class UnknownShapeError(Exception):
    """A value has none of the shapes that the plugin reads. The message is an excerpt of it."""

    def __init__(self, value: Any) -> None:
        super().__init__(show(value, 70))


class NameSet:
    """The names of one kind in a record: item ids, intervention ids or states."""

    def __init__(self, noun: str, known: Iterable[str]) -> None:
        self.known = frozenset(known)
        self._nouns = (noun, f"{noun}s")
        self._folded = {name.casefold() for name in self.known}
        # The non-numeric part of each numbered id, such as "a" for "A1".
        self._prefixes = {name.rstrip(digits) for name in self._folded} - self._folded - {""}

    def matches(self, value: Any) -> bool:
        """Return whether `value` is a known name, or resembles one, as "A9" or " a1" does.

        A misspelled name must match too, so that it can be repaired or reported.
        """
        if not isinstance(value, str):
            return type(value) is int and str(value) in self.known
        if value in self.known:
            return True
        folded = value.strip().casefold()
        if folded in self._folded:
            return True
        prefix = folded.rstrip(digits)
        return prefix != folded and prefix in self._prefixes

    def occurs_in(self, value: Any) -> bool:
        """Return whether a name, or a key that denotes one, is anywhere in nested JSON."""
        if isinstance(value, list):
            return any(map(self.occurs_in, value))
        if not isinstance(value, dict):
            return self.matches(value)
        return any(
            self.occurs_in(member)
            or self.matches(key)
            or (self._is_kind_key(key) and is_token(member))
            for key, member in value.items()
        )

    def find_members(self, entry: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
        """Return the members of an object that hold one name or a plain list of them, by key."""
        members = {}
        for key, value in entry.items():
            if isinstance(value, list):
                holds_names = any(map(self.matches, value)) or (value and self._is_kind_key(key))
                if holds_names and all(is_token(name) or self.matches(name) for name in value):
                    members[key] = tuple(map(str, value))
            elif self.matches(value) or (self._is_kind_key(key) and is_token(value)):
                members[key] = (str(value),)
        return members

    def find_nested_members(self, entry: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
        """Return what `find_members` does, plus the names that are wrapped in objects."""
        members = self.find_members(entry)
        for key, value in entry.items():
            if key not in members and isinstance(value, list | dict) and self.occurs_in(value):
                members[key] = self.read_names(value)
        return members

    def read_name(self, value: Any) -> str:
        """Read a bare name, or an object that identifies one."""
        if isinstance(value, str):
            return value
        if type(value) is int:  # isinstance would also accept True and False
            return str(value)
        if not isinstance(value, dict):
            raise UnknownShapeError(value)
        members = self.find_members(value)
        scalar_members = {
            key: names[0] for key, names in members.items() if not isinstance(value[key], list)
        }
        return scalar_members[self.select_primary_key(scalar_members, value)]

    def read_names(self, value: Any) -> tuple[str, ...]:
        """Read one name, as `read_name` does, or a list of names."""
        if isinstance(value, list):
            return tuple(map(self.read_name, value))
        return (self.read_name(value),)

    def select_primary_key(self, members: Mapping[str, Any], entry: Any) -> str:
        """Return the key among `members` that identifies `entry`, such as a plain `item_id`."""
        if len(set(members.values())) == 1:
            return next(iter(members))
        plain_keys = [key for key in members if " ".join(split_words(key)) in (*self._nouns, "id")]
        if len(plain_keys) != 1:
            raise UnknownShapeError(entry)
        return plain_keys[0]

    def _is_kind_key(self, key: str) -> bool:
        """Return whether `key` ends in this kind's noun, as `trigger_state` does for states.

        Its value is then accepted even if it is not a known name, and an invariant reports it.
        """
        words = split_words(key)
        return bool(words) and words[-1] in self._nouns


def match_name_pair(
    entry: Mapping[str, Any], first: NameSet, second: NameSet
) -> tuple[str, str] | None:
    """Return the values of an object that holds exactly one name of each kind, or `None`."""
    if len(entry) == 2:
        left, right = entry.values()
        if isinstance(left, str) and isinstance(right, str):
            if left in first.known and right in second.known:
                return left, right
            if right in first.known and left in second.known:
                return right, left
    return None


def is_token(value: Any) -> bool:
    """Return whether `value` could be an id or a state: a non-empty string with no space."""
    return isinstance(value, str) and value != "" and " " not in value


def is_prose(value: Any) -> bool:
    return isinstance(value, str) and " " in value.strip()


def iter_leaves(value: Any) -> Iterator[Any]:
    """Yield every key and every scalar in nested JSON, in no particular order."""
    stack = [value]
    while stack:
        value = stack.pop()
        if isinstance(value, dict):
            stack += value
            stack += value.values()
        elif isinstance(value, list):
            stack += value
        else:
            yield value


def iter_entries(value: Any) -> Iterable[tuple[str | None, Any]]:
    """Return the (key, entry) pairs of a map by id, or of a list, whose keys are all `None`."""
    if isinstance(value, dict):
        return value.items()
    return zip(repeat(None), value)


def require_object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UnknownShapeError(value)
    return value


def omit_keys[Member](entry: Mapping[str, Member], keys: Iterable[str]) -> dict[str, Member]:
    omitted = set(keys)
    return {key: value for key, value in entry.items() if key not in omitted}


def filter_by_hint[Member](members: Mapping[str, Member], hint: Hint) -> dict[str, Member]:
    """Return the members whose keys contain a word of `hint`."""
    return {key: value for key, value in members.items() if matches_hint(key, hint)}


def select_single_key(members: Mapping[str, Any], hint: Hint, entry: Any) -> str:
    """Return the only key of `members`, or else the only one that matches `hint`."""
    if len(members) > 1:
        members = filter_by_hint(members, hint)
    if len(members) != 1:
        raise UnknownShapeError(entry)
    return next(iter(members))


def reject_keys(entry: Mapping[str, Any], hint: Hint) -> None:
    """Raise `UnknownShapeError` if a key, or a token such as "any", matches `hint`."""
    for key, value in entry.items():
        if matches_hint(key, hint) and not is_prose(value) and value not in ("", [], {}):
            raise UnknownShapeError(entry)
        if is_token(value) and hints.has_only_hint_words(value, hint):
            raise UnknownShapeError(entry)


def reject_operators(rule: Any) -> None:
    """Raise `UnknownShapeError` if `rule` has an operator, such as `"logic": "any"`."""
    if isinstance(rule, dict):
        reject_keys(rule, hints.OPERATOR)
