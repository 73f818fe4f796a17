"""Reads the log in a run directory. `runner/run_directory.py` writes it."""

import json
from collections.abc import Iterable
from pathlib import Path

import msgspec

from benchrun.datatypes.prompts import Reply
from benchrun.datatypes.values import parse_json_or

RUN_FORMAT = "benchrun.run/1"
SETTINGS_FILE_NAME = "settings.json"
LOG_FILE_NAME = "log.jsonl"
PREDICTIONS_FILE_NAME = "predictions.jsonl"

RequestKey = tuple[str, int, int]
"""Identifies a request: the case id, the repeat (from 1) and the index of the case's prompt."""


class LogEvent(msgspec.Struct):
    """One line of the log: the reply to a request, or its error."""

    case: str
    repeat: int
    part: int
    time: str
    request: str | None = None
    """The `request_hash` of its prompt. Missing in logs from benchrun 0.1."""
    choices: str | None = None
    """The `choices_hash` of its prompt."""
    view: str | None = None
    """The hash of the case's visible fields, used to detect a case whose id changed."""
    reply: Reply | None = None
    error: str | None = None
    set_aside: str | None = None
    """The reason for invalidating the earlier reply to this request."""
    inputs: dict[str, str] | None = None
    """The normalized hash of each visible field, used to detect a case whose input changed."""

    @property
    def key(self) -> RequestKey:
        return self.case, self.repeat, self.part


def parse_event(line: bytes | str) -> LogEvent:
    return msgspec.convert(json.loads(line), LogEvent)


class RunHistory:
    """The state of a run, replayed from its log. The last event of a key takes precedence.

    Attributes:
        latest: The last event of each key.
        completed: The event with the reply to each (request hash, repeat), under any key.
        truncated_lines: The number of lines that a crash truncated.
    """

    def __init__(self, lines: Iterable[bytes]) -> None:
        self.latest: dict[RequestKey, LogEvent] = {}
        self.completed: dict[tuple[str | None, int], LogEvent] = {}
        self.truncated_lines = 0
        for line in lines:
            try:
                self.record(parse_event(line))
            except ValueError, RecursionError:
                self.truncated_lines += 1

    def record(self, event: LogEvent) -> None:
        if event.set_aside:
            self.completed.pop((event.request, event.repeat), None)
            if event.key in self.latest and self.latest[event.key].request == event.request:
                del self.latest[event.key]
            return
        self.latest[event.key] = event
        if event.reply:
            self.completed[event.request, event.repeat] = event

    def get_reply(self, key: RequestKey) -> Reply | None:
        event = self.latest.get(key)
        return event.reply if event else None


def is_run_directory(directory: Path) -> bool:
    if not ((directory / SETTINGS_FILE_NAME).is_file() and (directory / LOG_FILE_NAME).is_file()):
        return False
    settings = parse_json_or((directory / SETTINGS_FILE_NAME).read_bytes(), None)
    return isinstance(settings, dict) and settings.get("format") == RUN_FORMAT
