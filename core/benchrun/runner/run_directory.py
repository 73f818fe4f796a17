"""A run directory: its settings, its lock, and the log from which a run resumes."""

import datetime
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import filelock
import msgspec

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.prompts import Prompt, Reply, hash_choices, hash_request
from benchrun.datatypes.values import Data, copy_without_nulls, hash_content, parse_json_or
from benchrun.output.data_files import format_json_line, render_json
from benchrun.output.writing import write_output
from benchrun.readers.run_log import (
    LOG_FILE_NAME,
    PREDICTIONS_FILE_NAME,
    RUN_FORMAT,
    SETTINGS_FILE_NAME,
    LogEvent,
    RequestKey,
    RunHistory,
    parse_event,
)

REPORT_FILE_NAME = "report.json"
NEW_DIRECTORY_HINT = "choose another --output directory"


class RunLog(RunHistory):
    """The append-only log of replies and errors.

    A crash can leave a truncated line. It stays in the file, and its request is sent again.

    Attributes:
        input_hashes: The `inputs` to log for each case id.
    """

    def __init__(self, file: IO[bytes], directory: Path) -> None:
        file.seek(0)
        super().__init__(file)
        self._file = file
        self._directory = directory
        self._is_modified = False
        self.input_hashes: Mapping[str, dict[str, str]] = {}
        # The next event must not be joined to a truncated last line.
        file.seek(max(0, file.tell() - 1))
        self._separator = b"" if file.read(1) in (b"", b"\n") else b"\n"

    def add(
        self, key: RequestKey, prompt: Prompt, outcome: Reply | str, time: str | None = None
    ) -> None:
        """Log a request's reply, or the message of its error. A reused reply keeps its `time`."""
        time = time or datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        event = LogEvent(*key, time, hash_request(prompt), hash_choices(prompt))
        event.inputs = self.input_hashes.get(event.case)
        if prompt.case:
            event.view = hash_content(prompt.case)
        if isinstance(outcome, str):
            event.error = outcome
        else:
            event.reply = outcome
        self._append(event)

    def invalidate_reply(self, event: LogEvent, reason: str) -> None:
        """Append an event that invalidates the reply in `event`. The original line is kept."""
        self._append(msgspec.structs.replace(event, reply=None, set_aside=reason))

    def _append(self, event: LogEvent) -> None:
        """Write `event` and flush it, so that it survives a crash."""
        data = copy_without_nulls(msgspec.to_builtins(event))
        data.get("reply", {}).pop("chosen_by_provider", None)  # reading the reply sets it
        line = format_json_line(data)
        # Read the line back, so that this run sees exactly what a resumed run would.
        self.record(parse_event(line))
        try:
            self._file.write(self._separator + line.encode() + b"\n")
            self._file.flush()
        except OSError as error:
            raise _build_write_error(self._directory, error) from error
        self._separator = b""
        # An earlier run's results are stale only once the log has changed, so a run that cannot
        # write keeps them.
        if not self._is_modified:
            self._is_modified = True
            for name in (REPORT_FILE_NAME, PREDICTIONS_FILE_NAME):
                (self._directory / name).unlink(missing_ok=True)


@contextmanager
def open_run(directory: Path, settings: Data) -> Iterator[tuple[RunLog, Data]]:
    """Lock `directory`, and yield its log and its saved settings. A new run saves `settings`.

    The operating system releases the lock when the process ends, even after a crash.
    """
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(directory / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(
            f"another benchrun is running in {directory}; wait for it to finish"
        ) from None
    except OSError as error:
        raise _build_write_error(directory, error) from error
    with lock:
        if not (directory / SETTINGS_FILE_NAME).exists():
            _require_no_run_files(directory)
            save_settings(directory, settings)
        saved_settings = _load_settings(directory / SETTINGS_FILE_NAME)
        try:
            file = (directory / LOG_FILE_NAME).open("a+b")
        except OSError as error:
            raise _build_write_error(directory, error) from error
        try:
            yield RunLog(file, directory), saved_settings
        finally:
            os.fsync(file.fileno())
            with suppress(OSError):  # closing repeats a failed write, which is already reported
                file.close()


def _build_write_error(directory: Path, error: OSError) -> UsageError:
    return UsageError(f"cannot write in {directory}: {error.strerror}")


def save_settings(directory: Path, settings: Data) -> None:
    write_output(
        str(directory / SETTINGS_FILE_NAME), [render_json({"format": RUN_FORMAT} | settings)]
    )


def _load_settings(path: Path) -> Data:
    settings = parse_json_or(path.read_bytes(), None)
    if not isinstance(settings, dict) or settings.pop("format", None) != RUN_FORMAT:
        raise UsageError(f"{path} is not of the format {RUN_FORMAT}; {NEW_DIRECTORY_HINT}")
    return settings


def _require_no_run_files(directory: Path) -> None:
    """Raise `UsageError` if a new run would overwrite a file in `directory`."""
    for name in (LOG_FILE_NAME, PREDICTIONS_FILE_NAME, REPORT_FILE_NAME):
        if (directory / name).exists():
            raise UsageError(
                f"{directory} has a {name} but no {SETTINGS_FILE_NAME}; {NEW_DIRECTORY_HINT}"
            )
