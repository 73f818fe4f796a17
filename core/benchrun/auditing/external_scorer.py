"""Runs an external scorer's command line, and reads the numbers in its JSON output."""

import json
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from benchrun.auditing.fields import iter_members
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import is_number, listing, show
from benchrun.output.data_files import RECORD_FORMATS

JsonPath = tuple[str | int, ...]
"""The keys and indices that lead to a value in a JSON document."""
NumbersByPath = dict[JsonPath, float | None]

_PLACEHOLDER = re.compile(r"\{(gold|predictions|output)(?::(\w+))?\}")
_SHELL_OPERATORS = ("|", "||", "&&", ";", "<", ">", ">>", "2>", "2>&1")
_NUMBER_AS_TEXT = re.compile(r"(-?[0-9]{1,15}(?:\.[0-9]+)?) ?%?")
# Matches the text before the first `{` of a line, or the start of a line with a list or a number.
_JSON_START = re.compile(r"(?m)^[^{\n]*(?=\{)|^(?=[-\[0-9])")
_MAX_NUMBERS = 5000
"""The search is breadth-first, so this limit drops per-case details and keeps the totals."""


class NoScoreError(Exception):
    """A scorer produced no score for a predictions file. The message gives the reason."""

    last_line = ""
    """The last line of the scorer's output, which often names the cause."""


class ScorerTimeoutError(NoScoreError):
    """The external scorer exceeded its timeout and was killed."""


class ExternalScorer:
    """A command with placeholders for its files.

    Attributes:
        format: The predictions format that the command reads.
        metric_paths: The dotted path in the command's output of each metric that `--map` names.
    """

    def __init__(
        self, command: str | Sequence[str], metric_paths: Mapping[str, str] | None = None
    ) -> None:
        self.metric_paths = dict(metric_paths or {})
        self._arguments = _split_command(command)
        formats: set[str] = set()
        for argument in self._arguments:
            for name, format in _PLACEHOLDER.findall(argument):
                if name == "predictions":
                    formats.add(format or "jsonl")

        if not formats:
            example = "python scorer.py {gold} {predictions} {output}"
            raise UsageError(
                f"--against requires {{predictions}} in its command, as in '{example}'"
            )
        self.format: str = formats.pop()
        if formats or self.format not in RECORD_FORMATS:
            choices = listing(RECORD_FORMATS)
            raise UsageError(f"in --against, {{predictions:FORMAT}} takes one of {choices}")
        if not shutil.which(self._arguments[0]):
            raise UsageError(f"--against: executable {show(self._arguments[0], 200)} not found")

    def score(self, gold: Sequence[Path], predictions: Path, timeout: float) -> NumbersByPath:
        """Run the command. Its output goes to the directory of `predictions`, which must be new."""
        directory = predictions.parent
        output = directory / "output.json"
        stdout = directory / "stdout"
        stderr = directory / "stderr"
        arguments = self._build_arguments(gold, predictions, output)

        # Use files, because an orphaned child of the scorer would hold a pipe open.
        with stdout.open("wb") as stdout_file, stderr.open("wb") as stderr_file:
            exit_code = _run_process(arguments, stdout_file, stderr_file, timeout)
        if exit_code == 0:
            for file in (output, stdout):
                numbers = _read_numbers(file, self.metric_paths.values())
                if numbers:
                    return numbers

        message = f"exited with code {exit_code}"
        if exit_code == 0:
            message = "wrote no JSON with a number to {output} or to standard output"
        error = NoScoreError(message)
        output_text = _read_text(stderr).strip()
        if not output_text:
            output_text = _read_text(stdout).strip()
        lines = output_text.splitlines()
        if lines:
            # The directory name is random, and the same seed must give the same report.
            error.last_line = lines[-1].replace(f"{directory}{os.sep}", "")
        raise error

    def _build_arguments(self, gold: Sequence[Path], predictions: Path, output: Path) -> list[str]:
        """Return the command's arguments, with each placeholder replaced by its path."""
        arguments: list[str] = []
        for argument in self._arguments:
            # An argument with `{gold}` is repeated for each of gold's files.
            gold_files = gold if "{gold}" in argument else gold[:1]
            for file in gold_files:
                substituted = _substitute_placeholders(
                    argument, gold=file, predictions=predictions, output=output
                )
                arguments.append(substituted)
        return arguments


def format_json_path(path: JsonPath) -> str:
    """Format `path` with dots. The path is empty if the document is a bare number."""
    dotted_path = ".".join(str(key) for key in path)
    return dotted_path or "(the output)"


def _split_command(command: str | Sequence[str]) -> list[str]:
    if not isinstance(command, str):
        return [os.fspath(argument) for argument in command]
    if os.name == "nt":
        command = command.replace("\\", "\\\\")  # a backslash is a path separator, not an escape
    try:
        arguments = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"cannot parse the --against command: {error}") from error
    for argument in arguments:
        if argument in _SHELL_OPERATORS:
            raise UsageError(
                f"--against uses no shell, so {show(argument)} would not work; "
                "print JSON to standard output, or wrap the command in a script"
            )
    return arguments


def _substitute_placeholders(argument: str, **paths: Path) -> str:
    return _PLACEHOLDER.sub(lambda match: str(paths[match[1]]), argument)


def _run_process(
    arguments: list[str], stdout_file: IO[bytes], stderr_file: IO[bytes], timeout: float
) -> int:
    """Run a program, and return its exit code. Kill it after `timeout` seconds."""
    try:
        process = subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=stdout_file,
            stderr=stderr_file,
            start_new_session=True,
        )
    except OSError as error:
        raise NoScoreError(f"could not be started: {error.strerror}") from error
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        raise ScorerTimeoutError(f"timed out after {timeout:.3g} s and was killed") from None
    finally:
        if process.poll() is None:
            if sys.platform == "win32":
                process.kill()
            else:  # kill the process group, since the command may be a wrapper script
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _read_text(file: Path) -> str:
    return file.read_text("utf-8-sig", errors="replace")


def _read_numbers(output_path: Path, required_paths: Collection[str]) -> NumbersByPath:
    """Read the numbers and nulls in a file or a directory's JSON files, or {} if no number.

    The dotted `required_paths` are read even after `_MAX_NUMBERS` is reached.
    """
    queue: deque[tuple[JsonPath, Any]] = deque()
    if output_path.is_dir():
        for file in sorted(output_path.rglob("*.json")):
            queue.extend(_iter_json_documents(file, (file.name,)))
    elif output_path.is_file():
        queue.extend(_iter_json_documents(output_path, ()))

    numbers: NumbersByPath = {}
    while queue:
        path, value = queue.popleft()
        if len(numbers) >= _MAX_NUMBERS:
            prefix = f"{format_json_path(path)}."
            if not any(f"{required}.".startswith(prefix) for required in required_paths):
                continue

        for key, item in iter_members(value):
            queue.append(((*path, key), item))

        if isinstance(value, str):
            match = _NUMBER_AS_TEXT.fullmatch(value)
            if match:
                value = float(match[1])
        if is_number(value) and abs(value) < math.inf:
            numbers[path] = value
        elif value is None or is_number(value):
            numbers[path] = None

    if all(number is None for number in numbers.values()):
        return {}
    return numbers


def _iter_json_documents(file: Path, path: JsonPath) -> Iterator[tuple[JsonPath, Any]]:
    """Yield each JSON value that ends a line of `file`, which may also contain log lines.

    Values before the last are indexed from the end (-2, -3, ...), because logs vary in length.
    """
    text = _read_text(file)
    starts: set[int] = set()
    for match in _JSON_START.finditer(text):
        starts.update(match.span())

    decoder = json.JSONDecoder()
    documents: list[Any] = []
    previous_end = 0
    for start in sorted(starts):
        if start < previous_end:
            continue
        with suppress(ValueError, RecursionError):
            document, end = decoder.raw_decode(text, start)
            if text[end : end + 1] in ("", "\n"):
                documents.append(document)
                previous_end = end

    if documents:
        yield path, documents.pop()
    for position, document in enumerate(reversed(documents), 2):
        yield (*path, -position), document
