"""Applies a rule's `pattern` to text, within a time limit."""

import math
import re
import time
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from benchrun.datatypes.benchmark import Benchmark, Extraction
from benchrun.datatypes.findings import make_file_error
from benchrun.datatypes.values import show
from benchrun.extraction.expected import Expected
from benchrun.extraction.reasoning import remove_reasoning
from benchrun.extraction.replies import Extracted
from benchrun.extraction.spans import parse_span

if TYPE_CHECKING:
    import regex

_SPARE_SECONDS = 2.0
_SECONDS_PER_CHARACTER = 1e-5
"""A hundred times what an ordinary pattern takes, so only runaway backtracking meets the limit."""
_MAX_EXPANSION = 100_000
_COUNTED_REPEAT = re.compile(r"(\)\s*)?\{([0-9]{1,20})[,}]")


def compile_pattern(pattern: str) -> regex.Pattern[str]:
    """Return the compiled `pattern`. Raise `ValueError` if it is invalid or too large."""
    import regex

    # Compiling expands `x{n}` to n copies, and no timeout covers that.
    counts = [(bool(group), int(count) or 1) for group, count in _COUNTED_REPEAT.findall(pattern)]
    group_copies = math.prod(count for is_group, count in counts if is_group)
    atom_copies = sum(count for is_group, count in counts if not is_group) or 1
    if group_copies * atom_copies > _MAX_EXPANSION:
        raise ValueError(f"its counts in braces multiply to more than {_MAX_EXPANSION:,}")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        raise ValueError(str(error)) from None


class Pattern:
    """One rule's pattern. Its total time is bounded in proportion to the length of the texts."""

    def __init__(self, rule: Extraction, benchmark: Benchmark) -> None:
        self.rule = rule
        self._compiled = compile_pattern(rule.pattern or "")
        self._file = str(benchmark.file)
        self._seconds_left = _SPARE_SECONDS

    def find_matches(self, text: str) -> list[str]:
        """Return each match's first participating group, or else the whole match."""
        timeout = self._seconds_left + _SECONDS_PER_CHARACTER * (len(text) + 100)
        started = time.thread_time()
        try:
            matches = list(self._compiled.finditer(text.replace("\r\n", "\n"), timeout=timeout))
        except TimeoutError, MemoryError:
            message = (
                f"the pattern for {show(self.rule.field)} takes too long; rewrite it so that it "
                "cannot match the same text in many ways, as (a+)+ can"
            )
            raise make_file_error("extract.limit", message, self._file) from None
        elapsed = time.thread_time() - started
        self._seconds_left = min(_SPARE_SECONDS, max(0, timeout - elapsed))
        return [
            next((group for group in match.groups() if group is not None), match[0])
            for match in matches
        ]

    def find_ends(self, text: str, expected: Expected | None, context: str = "") -> tuple[Any, Any]:
        """Return the first and last matches, parsed as `expected`. With `all`, both are lists."""
        matches = self.find_matches(text)
        if not matches:
            return None, None
        if self.rule.match == "all":
            if expected is None:
                return matches, matches
            kind = "label" if expected.kind == "list" else expected.kind
            item = replace(expected, kind=kind, classes=False, options=None)
            items = [parse_span(match, item, context) for match in matches]
            return (None, None) if None in items else (items, items)
        if expected is None:
            return matches[0], matches[-1]
        last = parse_span(matches[-1], expected, context)
        return last if len(matches) == 1 else parse_span(matches[0], expected, context), last

    def extract_answers(self, reply: str, expected: Expected) -> Extracted:
        """Return the answers in a model's `reply`. A hook gets a match exactly as it is."""
        text = reply if self.rule.reasoning else remove_reasoning(reply)
        first, last = self.find_ends(text, expected if expected.kind else None, text)
        return Extracted(expected.wrap_answer(first), expected.wrap_answer(last), "pattern")
