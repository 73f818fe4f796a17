"""Locates the line and the repeated keys of each value in a JSON document."""

import json
import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

JsonPath = tuple[str | int, ...]
"""The object keys and array indexes that locate a value."""

_SEPARATORS = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder(strict=False).raw_decode


class LineFinder:
    """Finds line numbers lazily, scanning only the containers on each requested path."""

    def __init__(self, text: str, first_line: int) -> None:
        self._text = text
        self._line_ends = [match.start() for match in re.finditer("\n", text)]
        self.set_root(first_line)

    def set_root(self, line: int) -> None:
        """Resolve later paths from the first object or array on `line`."""
        line_start = len(self._text)  # the text may be only the start of a file
        if line - 2 < len(self._line_ends):
            line_start = self._line_ends[line - 2] if line > 1 else 0
        opening = re.compile(r"[{\[]").search(self._text, line_start)
        self._start = opening.start() if opening else line_start
        self._member_offsets: dict[int, dict[str | int, int]] = {}

    def find_line(self, json_path: JsonPath) -> int | None:
        """Return the line of a value, or `None` in single-line or non-strict JSON."""
        position = self._start
        for segment in json_path:
            if position not in self._member_offsets:
                self._member_offsets[position] = self._scan_members(position)
            if segment not in self._member_offsets[position]:
                return None
            position = self._member_offsets[position][segment]
        return bisect_left(self._line_ends, position) + 1

    def _scan_members(self, start: int) -> dict[str | int, int]:
        """Return the offset of each member of the object or array at `start`."""
        text = self._text
        members = dict[str | int, int]()
        position = self._skip_separators(start + 1)
        try:
            while text[position] not in "]}":
                key: str | int = len(members)
                if text[start] == "{":
                    key, position = _decode(text, position)
                members[key] = position = self._skip_separators(position)
                position = self._skip_separators(_decode(text, position)[1])
        except ValueError, IndexError, TypeError:  # predictions may be non-strict JSON
            return {}
        if start == self._start and text.find("\n", start, position) < 0:
            return {}
        return members

    def _skip_separators(self, position: int) -> int:
        match = _SEPARATORS.match(self._text, position)
        return match.end() if match else position


class RepeatedKeys:
    """Assigns a document's repeated keys, given as dotted paths, to its records."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = sorted(paths)
        self.unmatched_paths = dict.fromkeys(self._paths)

    def match_descendants(self, json_path: JsonPath) -> tuple[str, ...]:
        """Return the repeated keys below `json_path`, relative to it, and mark them as matched."""
        if not self._paths:
            return ()
        prefix = "".join(f"{segment}." for segment in json_path)
        matches = self._match_range(prefix, prefix + chr(sys.maxunicode))
        return tuple(path.removeprefix(prefix) for path in matches)

    def match_exact(self, json_path: JsonPath) -> bool:
        """Return whether `json_path` itself is a repeated key, and mark it as matched."""
        path = ".".join(map(str, json_path))
        return bool(self._match_range(path, path))

    def _match_range(self, low: str, high: str) -> list[str]:
        matches = self._paths[bisect_left(self._paths, low) : bisect_right(self._paths, high)]
        for path in matches:
            self.unmatched_paths.pop(path, None)
        return matches
