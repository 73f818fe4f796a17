"""Findings about benchrun's input, and the exceptions that carry them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Literal

from msgspec import UNSET, UnsetType

from benchrun.datatypes.values import make_natural_key

Severity = Literal["error", "warning", "skipped", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "skipped", "note")
_MAX_SHOWN_FINDINGS = 10
"""The number of findings that the text of an exception lists."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """One problem or note that a check reports, with its location.

    Args:
        check: The check's name. benchrun fills it in for a finding that an invariant yields.
        severity: `error`, `warning`, `skipped` (the check could not run) or `note`.
        message: The expected value and the actual value.
        path: The file.
        line: The line or row in the file, from 1.
        case: The id of the case.

    Example:
        >>> print(benchrun.Finding(message="the dose is 0", path="gold.jsonl", line=3, case="d3"))
        gold.jsonl:3: case d3: the dose is 0
    """

    check: str = ""
    severity: Severity = "error"
    message: str
    path: str | None = None
    line: int | None = None
    case: str | None = None

    def __str__(self) -> str:
        location = ":".join(str(part) for part in (self.path, self.line) if part is not None)
        case = None if self.case is None else f"case {self.case}"
        return ": ".join(part for part in (location, case, self.message) if part)


@dataclass(frozen=True, kw_only=True)
class Match:
    """Another case that a finding is about."""

    split: str
    case: str
    path: str
    line: int | None
    position: int | UnsetType = UNSET
    """The 1-based index of the record in its file."""

    def __str__(self) -> str:
        return f"{self.split} case {self.case} ({format_location(self)})"


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """An excerpt from one of the cases of a finding."""

    split: str
    case: str
    text: str
    """The input, or the field that the finding is about. Long text is truncated around `marks`."""
    marks: tuple[tuple[int, int], ...] = ()
    """The start and end offsets in `text` of each span that differs or is invalid."""
    answer: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class SplitFinding(Finding):
    """A finding about a release."""

    split: str | None = None
    matches: tuple[Match, ...] = ()
    conflict: bool | None = False
    """Whether a match has a different answer. `None` if that would reveal a private answer."""
    reason: str | None = None
    """The reason from the waiver that accepts the finding."""
    position: int | UnsetType = UNSET
    """The 1-based index of the case's record in its file."""
    evidence: tuple[Evidence, ...] | UnsetType = UNSET
    """The case, then its closest match. Unset if either is private or restricted."""
    remedy: str | UnsetType = UNSET
    """The suggested fix, which is also the end of `message`."""
    key: str | UnsetType = UNSET
    """Identifies the finding by the content of its cases, independently of their order and ids."""

    def __str__(self) -> str:
        case = None if self.case is None else f"case {self.case}"
        return ": ".join(part for part in (format_location(self), case, self.message) if part)


def format_location(item: Match | Finding) -> str:
    """Return `path:line`, followed by the record's index if several records share a line."""
    location = ":".join(str(part) for part in (item.path, item.line) if part is not None)
    position = getattr(item, "position", None)
    shares_line = position and item.line and item.line < position
    if shares_line and str(position) != item.case:
        return f"{location}, record {position}"
    return location


def sort_findings[FindingT: Finding](findings: Iterable[FindingT]) -> list[FindingT]:
    """Sort findings by severity and drop duplicates, independently of the input order."""

    def get_sort_key(finding: Finding) -> tuple[Any, ...]:
        return (
            SEVERITIES.index(finding.severity),
            finding.check,
            make_natural_key(finding.case or ""),
            finding.message,
            finding.path or "",
            finding.line or 0,
        )

    return sorted(dict.fromkeys(findings), key=get_sort_key)


def filter_failures[FindingT: Finding](
    findings: Iterable[FindingT], *, strict: bool = False
) -> list[FindingT]:
    """Return the errors, and also the warnings if `strict` is true."""
    failing_severities = ("error", "warning") if strict else ("error",)
    return [finding for finding in findings if finding.severity in failing_severities]


def downgrade_errors[FindingT: Finding](findings: Iterable[FindingT]) -> list[FindingT]:
    """Downgrade errors to warnings, for problems that need not stop the current command."""
    return [
        replace(finding, severity="warning") if finding.severity == "error" else finding
        for finding in findings
    ]


def locate_finding(
    finding: Finding, case_id: str | None, path: str | None, line: int | None
) -> Finding:
    """Return `finding` with `case_id`, and with `path` and `line` unless it already has a path."""
    if finding.path is not None:
        path = finding.path
        line = finding.line
    return replace(finding, case=case_id, path=path, line=line)


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    """The data or a gate failed."""
    USAGE_ERROR = 2
    """Invalid arguments, or a file that cannot be opened or written."""
    INTERNAL_ERROR = 3
    """A bug in a plugin or in benchrun."""
    INTERRUPTED = 130


class BenchrunError(Exception):
    """The base class of every error that benchrun raises intentionally.

    Args:
        message: A summary of the error.
        findings: The details, each with its file, line and case.

    Attributes:
        exit_code: The exit code of a command that fails with this error.

    Example:
        >>> finding = benchrun.Finding(message="the id is missing", path="gold.jsonl", line=7)
        >>> print(benchrun.BenchrunError("cannot use gold.jsonl", [finding]))
        cannot use gold.jsonl
          gold.jsonl:7: the id is missing
    """

    exit_code = ExitCode.INTERNAL_ERROR

    def __init__(self, message: str, findings: Iterable[Finding] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.findings = sort_findings(findings)

    def __str__(self) -> str:
        lines = [self.message]
        for finding in self.findings[:_MAX_SHOWN_FINDINGS]:
            lines.append(f"  {finding}")
        omitted_count = len(self.findings) - _MAX_SHOWN_FINDINGS
        if omitted_count > 0:
            lines.append(f"  and {omitted_count:,} more, in .findings")
        return "\n".join(lines)


class UsageError(BenchrunError):
    """Invalid arguments, an invalid `benchmark.yaml`, or a file that cannot be opened or written.

    The exit code is 2.

    Args:
        message: A summary of the error.
        findings: The details, each with its file, line and case.

    Example:
        >>> try:
        ...     benchrun.describe("./no-such-directory")
        ... except benchrun.UsageError as error:
        ...     print(int(error.exit_code))
        2
    """

    exit_code = ExitCode.USAGE_ERROR


class DataError(BenchrunError):
    """The gold or the predictions have errors that prevent a reliable result.

    The exit code is 1.

    Args:
        message: A summary of the error.
        findings: The details, each with its file, line and case.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("benchmark.yaml").write_text('''
        ... name: sums
        ... version: "1"
        ... visible: [question]
        ... metrics: {accuracy: {type: numeric_match, gold: sum, prediction: answer}}
        ... ''')
        >>> gold = [{"id": "a", "question": "2 + 2", "sum": 4}] * 2  # the same id twice
        >>> try:
        ...     benchrun.score("benchmark.yaml", gold, [{"id": "a", "answer": 4}])
        ... except benchrun.DataError as error:
        ...     print(error.findings[0].case, error.findings[0].line)
        a 2
    """

    exit_code = ExitCode.FAILED


class GateError(BenchrunError):
    """A result was computed, but it failed a gate such as `fail_under` or `strict`.

    The exit code is 1.

    Args:
        message: A summary of the error.
        findings: The details, each with its file, line and case.

    Attributes:
        report: The result that failed the gate.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("benchmark.yaml").write_text('''
        ... name: sums
        ... version: "1"
        ... visible: [question]
        ... metrics: {accuracy: {type: numeric_match, gold: sum, prediction: answer}}
        ... ''')
        >>> gold = [{"id": "a", "question": "2 + 2", "sum": 4}]
        >>> predictions = [{"id": "a", "answer": 5}]
        >>> try:
        ...     benchrun.score("benchmark.yaml", gold, predictions, fail_under={"accuracy": 0.9})
        ... except benchrun.GateError as error:
        ...     print(error.report.value)
        0.0
    """

    exit_code = ExitCode.FAILED
    report: Any = None


class PluginError(BenchrunError):
    """A plugin or an extension crashed, or violated the contract of a hook.

    The exit code is 3.

    Args:
        message: A summary of the error.
        findings: The details, each with its file, line and case.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("broken.py").write_text("1 / 0")
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> try:
        ...     with benchrun.extensions("broken.py"):
        ...         benchrun.score("./demo")
        ... except benchrun.PluginError as error:
        ...     print("ZeroDivisionError" in error.message)
        True
    """


def make_file_error(check: str, message: str, path: str, line: int | None = None) -> DataError:
    """Return the `DataError` for a file that cannot be used at all."""
    finding = Finding(check=check, message=message, path=path, line=line)
    return DataError(f"cannot use {path}", [finding])
