"""Reads JSON Lines, JSON arrays and pretty-printed objects, in batches.

The reader makes one pass over the text. At each record boundary, it passes the following run of
well-formed records to msgspec. A record that msgspec cannot decode (it is malformed, contains
`NaN` or repeats a key) is parsed by `LenientJsonParser`, and the next run starts after it.
"""

import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any, TextIO

import msgspec

from benchrun.datatypes import records
from benchrun.datatypes.findings import DataError, Finding, Severity
from benchrun.datatypes.records import Batch, Record, Source, make_source_error, make_source_finding
from benchrun.datatypes.values import Data, show
from benchrun.readers import limits
from benchrun.readers.json_values import LenientJsonParser, has_unique_keys, recover_ids

JSON_SUFFIXES = (".json",)
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")

BARE_VALUE_KEY = "\0"
"""The key that holds an array or a scalar until `nested.py` converts it to records."""

_READ_SIZE = 1 << 16
_RUN_ROWS = 128
"""A run has up to about four times as many rows."""
_MIN_BATCH_LENGTH = 1 << 12
_MAX_RUN_LENGTH = 1 << 18
"""In characters. The maximum keeps a batch of long records in the CPU cache."""
_LOOKAHEAD = 256
"""A token this close to the end of the buffer may continue in text that is not yet read."""

# Ignored between records: whitespace, commas, the byte order marks of concatenated files, NUL and
# Ctrl-Z padding, comments, Markdown code fences, and a `\n` that was escaped by mistake.
_FILLER = r"[\s,\ufeff\x00\x1a]++|//.*+|\#.*+|```.*+|\\n"
_GAP = re.compile(rf"(?:{_FILLER})*+")
_ARRAY_START = re.compile(rf"\[(?=(?:{_FILLER})*+(?:[{{\]]|\Z))")
_SIMPLE_GAP = re.compile(r"[\s,]{0,20}")
_LINE_END = re.compile("\n")
_FIRST_KEY = re.compile(r'\{\s*"\w{0,40}')
_decode_object = msgspec.json.Decoder(dict).decode
_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class JsonReader:
    """Finds the records of a JSON text in any layout, holding about one batch in memory."""

    def __init__(
        self,
        text: TextIO,
        source: Source,
        unparsed_field: str = "",
        line: int = 1,
        *,
        allow_bare_values: bool = False,
    ) -> None:
        """With `allow_bare_values`, store a non-object value under `BARE_VALUE_KEY`."""
        self.has_array = False
        self.allows_bare_values = allow_bare_values
        self._text = text
        self._unparsed_field = unparsed_field  # kept as raw JSON text
        self._source = source
        # Predictions are often handwritten or generated, so parse them leniently. Gold is strict.
        self._is_lenient = source.role == "predictions"
        self._parser = LenientJsonParser(only_conflicts=self._is_lenient)
        self._buffer = ""
        self._position = 0
        self._line = line
        self._indent: int | None = 0  # None once a record has been read on this line
        self._gap = ""  # the text between the last record and the next
        self._run_size = _READ_SIZE  # how many characters the next run may span
        self._in_array = False
        self._fatal_error: DataError | None = None

    def iter_batches(self) -> Iterator[Batch | Finding]:
        """Yield the records in order. A malformed or repeated-key record is in its own batch."""
        yield from records.to_batches(self._iter_items())
        if self._fatal_error:  # deferred, so that the preceding records are yielded
            raise self._fatal_error

    def _iter_items(self) -> Iterator[Batch | Record | Finding]:
        """Yield a batch for each long run of well-formed records, and other records singly."""
        is_last_malformed = False
        try:
            while self._skip_gap():
                if self._in_array and self._buffer[self._position] == "]":
                    self._in_array = False
                    self._position += 1
                elif not (self._in_array or self.allows_bare_values) and self._starts_array():
                    self._in_array = self.has_array = True
                    self._position += 1
                    self._indent = None
                elif not self._unparsed_field and (run := self._read_run()):
                    is_last_malformed = False
                    yield from run
                else:
                    record = self._read_record()
                    is_last_malformed = bool(record.problem)
                    yield record
        except RecursionError:
            self._fatal_error = limits.make_depth_error(self._source, self._line)
        except DataError as error:
            self._fatal_error = error
        # Truncation inside the last record is already reported as that record's problem.
        if self._in_array and not (is_last_malformed or self._fatal_error):
            message = "the array is never closed, so the file may be cut short; copy it again"
            severity: Severity = "warning" if self._is_lenient else "error"
            yield make_source_finding(self._source, "malformed", severity, message, self._line)

    def _starts_array(self) -> bool:
        return bool(_ARRAY_START.match(self._buffer, self._position))

    def _read_run(self) -> Iterable[Batch | Record | Finding] | None:
        """Read consecutive well-formed records. Return `None` if the first one is irregular."""
        while len(self._buffer) - self._position < self._run_size and self._read_more():
            pass
        chunks = self._split_records(self._buffer[self._position : self._position + self._run_size])
        rows: list[Data] = []
        with suppress(ValueError, RecursionError):
            rows.extend(map(_decode_object, chunks))  # keeps the rows before the first failure
        del chunks[len(rows) :]
        text = self._gap.join(chunks)
        if rows and not _is_valid_run(rows, chunks, text):
            count = _count_leading_valid_rows(rows, chunks)
            rows = rows[:count]
            chunks = chunks[:count]
            text = self._gap.join(chunks)
        if not rows:
            return None
        first_line, text = self._consume(self._position + len(text.rstrip()), len(rows))
        lines = _compute_start_lines(chunks, self._gap, first_line, self._line)
        batch = Batch(rows, self._source.name, lines, has_nulls="null" in text)
        # Scoring has a fixed cost per batch, so short runs are merged with the following records.
        return [batch] if len(text) > _MIN_BATCH_LENGTH else records.to_records([batch])

    def _split_records(self, text: str) -> list[str]:
        """Split `text` into records, assuming that the last gap also separates the next records.

        A wrong assumption is safe: a chunk that is not one complete object ends the run.
        """
        # Within a line, only the first key distinguishes a record from a nested object.
        opening = "{"
        if "\n" not in self._gap:
            first_key = _FIRST_KEY.match(text)
            if first_key:
                opening = first_key[0]

        # Marking each boundary with NUL, which JSON cannot contain, is faster than a regex.
        rest = text[1:].partition("\0")[0].replace(self._gap + opening, "\0" + opening)
        return (text[:1] + rest).split("\0")

    def _read_record(self) -> Record:
        """Read the record at the current position, even if it is malformed."""
        while True:
            try:
                value, end = self._parser.parse(self._buffer, self._position)
            except json.JSONDecodeError as error:
                is_near_end = error.pos > len(self._buffer) - _LOOKAHEAD
                is_truncated = is_near_end or error.msg.startswith("Unterminated")
                if not (is_truncated and self._read_more()):
                    cause = _describe_syntax_error(error, self._position, self._line)
                    return self._consume_malformed(cause, is_truncated)
            except ValueError:
                return self._consume_malformed("a number has too many digits", is_truncated=False)
            else:
                return self._consume_value(value, end)

    def _consume_value(self, value: Any, end: int) -> Record:
        if self.allows_bare_values and not isinstance(value, dict):
            value = {BARE_VALUE_KEY: value}
        if not isinstance(value, dict) and not self._in_array:
            # A log line such as `42 requests failed` starts with a value. Report it only once.
            length = end - self._position  # searching may read more, which moves the buffer
            line_end = self._find_pattern(_LINE_END)
            end = max(self._position + length, line_end)
        line, text = self._consume(end)
        if self._unparsed_field and isinstance(value, dict) and self._unparsed_field in value:
            try:
                raw_value = _decode_members(text)[self._unparsed_field]
                value[self._unparsed_field] = str(raw_value, "utf-8")
            except ValueError as error:  # such as NaN, which only the lenient parser accepts
                return Record({}, self._source.name, line, f"not valid JSON: {error}")
        if isinstance(value, dict | list) and limits.is_too_deep(value, text):
            raise limits.make_depth_error(self._source, line)
        if not isinstance(value, dict):
            problem = f"expected a JSON object such as {{...}}, found {show(text, 40)}"
            return Record({}, self._source.name, line, problem)
        repeated_keys = self._parser.find_repeated_keys(value.get(BARE_VALUE_KEY, value))
        return Record(value, self._source.name, line, None, repeated_keys)

    def _consume_malformed(self, cause: str, is_truncated: bool) -> Record:
        """Consume a malformed record, up to the next line that does not continue it."""
        is_object = self._buffer[self._position] == "{"
        end_pattern = _LINE_END
        if is_object:
            # A line continues the object if it is indented further, or starts with a quote or a
            # closing bracket.
            end_pattern = re.compile(rf"""\n(?=[ \t]{{0,{self._indent or 0}}}[^\s"'}}\]])""")
        end = self._find_pattern(end_pattern)
        if self._is_lenient and is_object:
            parsed = self._parser.parse_loosely(self._buffer, self._position, end)
            if parsed:
                return self._consume_value(*parsed)

        if self._in_array and self._indent is None and not is_truncated:
            # In a single-line array, the start of the next record cannot be located.
            message = (
                f"not valid JSON: {cause}. The rest of the array is unreadable; fix the syntax"
            )
            raise make_source_error(self._source, "malformed", message, self._line)
        line, text = self._consume(end)
        id_fields = [field for field, kind in self._source.fields.items() if kind == "id"]
        if not is_object:
            cause = f"found {show(text, 40)}"
        ids = recover_ids(text, id_fields)
        return Record(ids, self._source.name, line, f"not valid JSON: {cause}")

    def _skip_gap(self) -> bool:
        """Advance to the next record or bracket. Return `False` at the end of the file."""
        while True:
            match = _GAP.match(self._buffer, self._position)
            end = match.end() if match else self._position
            if end < len(self._buffer) - _LOOKAHEAD or not self._read_more():
                break
        gap = self._buffer[self._position : end]
        # A comment is unlikely to recur, so assume a newline between the next records.
        self._gap = gap if _SIMPLE_GAP.fullmatch(gap) else "\n"
        self._position = end
        self._line += gap.count("\n")
        if "\n" in gap:
            self._indent = len(gap.rpartition("\n")[2])
        elif self._indent is not None:
            self._indent += len(gap)
        return end < len(self._buffer)

    def _consume(self, end: int, record_count: int = 1) -> tuple[int, str]:
        """Advance to `end`. Return the start line and the text of the consumed span."""
        line = self._line
        text = self._buffer[self._position : end]
        if limits.is_too_large(text):
            raise limits.make_record_size_error(self._source, line)
        self._position = end
        self._line = line + text.count("\n")
        self._indent = None
        # Limiting the next run to four times the last one's length keeps wasted work linear when
        # many records are irregular.
        run_length = len(text) * min(record_count, _RUN_ROWS) // record_count
        self._run_size = min(4 * run_length + _LOOKAHEAD, _MAX_RUN_LENGTH)
        return line, text

    def _find_pattern(self, pattern: re.Pattern[str]) -> int:
        """Return the buffer offset of the next match of `pattern`, or of the end of the file."""
        while not (match := pattern.search(self._buffer, self._position)):
            if not self._read_more():
                return len(self._buffer)
        return match.start()

    def _read_more(self) -> bool:
        """Append text to the buffer. Return `False` at the end of the file."""
        unread_length = len(self._buffer) - self._position
        capacity = limits.MAX_RECORD_BYTES + _READ_SIZE - unread_length
        if capacity <= 0:
            raise limits.make_record_size_error(self._source, self._line)
        # A long record is parsed again after each read. Doubling keeps the total work linear.
        read_size = max(_READ_SIZE, unread_length, self._run_size)
        new_text = self._text.read(min(read_size, capacity))
        if new_text:
            self._buffer = self._buffer[self._position :] + new_text
            self._position = 0
        return bool(new_text)


def read_json_lines(source: Source, unparsed_field: str) -> Iterator[Batch | Finding]:
    """Read UTF-8 JSON Lines, keeping `unparsed_field` as raw JSON text.

    That field is often most of a large file. Slicing it from each line's bytes is six times
    faster than decoding the whole file first. Irregular lines fall back to `JsonReader`.
    """
    with source.path.open("rb", buffering=1 << 20) as file:
        lines = iter(partial(file.readline, limits.MAX_RECORD_BYTES + _READ_SIZE), b"")
        for line_number, line in enumerate(lines, 1):
            if len(line) > limits.MAX_RECORD_BYTES + len(b"\r\n"):
                raise limits.make_record_size_error(source, line_number)
            try:
                yield Batch(
                    [_decode_except_field(unparsed_field, line)], source.name, [line_number]
                )
            except UnicodeDecodeError:
                yield Batch([{}], source.name, [line_number], "not UTF-8; save the file as UTF-8")
            except ValueError, RecursionError:
                text = io.StringIO(line.decode("utf-8", "replace"))
                yield from JsonReader(text, source, unparsed_field, line_number).iter_batches()


def _decode_except_field(field: str, line: bytes) -> Data:
    """Decode a record, except for `field`. Raise `ValueError` if the line is irregular."""
    members = _decode_members(line)
    value = memoryview(members.get(field, b""))
    row = {key: None if key == field else msgspec.json.decode(raw) for key, raw in members.items()}
    # Only the rest of the record is checked. Searching for all of a long value would be slow.
    start = line.find(value[:100])
    rest = line[:start] + line[start + len(value) :]
    if not (line.startswith(value, start) and _is_valid_row(row, rest.decode())):
        raise ValueError("the record may repeat a key or exceed MAX_DEPTH")
    return row | {field: str(value, "utf-8")} if value else row


def _is_valid_run(rows: list[Data], chunks: list[str], text: str) -> bool:
    """Return whether a run has no repeated key and no excess nesting. msgspec detects neither."""
    may_be_too_deep = max(map(len, chunks)) > 2 * limits.MAX_DEPTH
    if may_be_too_deep and any(map(limits.is_too_deep, rows, chunks, strict=True)):
        return False
    return has_unique_keys(text, rows)


def _is_valid_row(row: Data, chunk: str) -> bool:
    return _is_valid_run([row], [chunk], chunk)


def _count_leading_valid_rows(rows: list[Data], chunks: list[str]) -> int:
    for index, row in enumerate(rows):
        if not _is_valid_row(row, chunks[index]):
            return index
    return len(rows)


def _compute_start_lines(
    chunks: list[str], gap: str, first_line: int, last_line: int
) -> Sequence[int]:
    """Return the start line of each of `chunks`, which span `first_line` to `last_line`."""
    step = gap.count("\n")
    if step and last_line - first_line == step * (len(chunks) - 1):  # each chunk is one line
        return range(first_line, last_line + 1, step)
    line_counts = (chunk.count("\n") + step for chunk in chunks[:-1])
    return list(accumulate(line_counts, initial=first_line))


def _describe_syntax_error(error: json.JSONDecodeError, start: int, line: int) -> str:
    """Describe why the record at `start` is invalid, quoting the text before the error."""
    parsed_text = error.doc[start : error.pos]
    reaches_next_record = "\n{" in parsed_text or (
        parsed_text.endswith("\n") and error.doc.startswith("{", error.pos)
    )
    reaches_end = error.pos >= len(error.doc.rstrip())
    if reaches_next_record or reaches_end or error.msg.startswith("Unterminated"):
        return "the record is truncated, or a quote or bracket is not closed"
    reason = error.msg[0].lower() + error.msg[1:]
    line_offset = parsed_text.count("\n")
    location = f" on line {line + line_offset}" if line_offset else ""
    return f"{reason}{location} after {show(parsed_text[-30:])}"
