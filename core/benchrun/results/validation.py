"""The result of `validate`, which the results of `check` and `audit` extend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from benchrun.datatypes.findings import Finding
from benchrun.results.base import BenchmarkInfo, CommandResult, InputInfo


@dataclass(frozen=True, kw_only=True, repr=False)
class Validation(CommandResult):
    """The result of validating gold, and predictions if they were given.

    It is true if it is `ok`, so a test can `assert` it.

    Args:
        format: The version of the saved format.
        kind: `"validation"`. The subclasses `ReleaseCheck` and `Audit` have their own.
        benchmark: The benchmark's `name`, `version` and `scorer_version`.
        extensions: The extensions that were active.
        inputs: The `path` and `sha256` of each input.
        ok: Whether there is no error, and with `strict` no warning either.
        strict: Whether warnings count as failures.
        cases: The number of cases in gold.
        checks: The outcome of each check: `"passed"`, `"failed"`, `"warned"` or `"skipped"`.
        findings: What the checks found, the most severe first.

    Example:
        >>> _ = benchrun.new("quiz", yaml_only=True)
        >>> validation = benchrun.validate("quiz", "quiz/example/data/test.jsonl")
        >>> validation.ok, validation.checks["gold.ids"]
        (True, 'passed')
    """

    format: Literal["benchrun.findings/1"]
    kind: Literal["validation", "release_check", "audit"] = "validation"
    benchmark: BenchmarkInfo
    extensions: list[str]
    inputs: dict[str, InputInfo]
    ok: bool
    strict: bool
    cases: int
    checks: dict[str, Literal["passed", "failed", "warned", "skipped"]]
    findings: Sequence[Finding]

    def __bool__(self) -> bool:
        return self.ok
