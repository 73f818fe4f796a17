"""The descriptor of a check, and the view of a case that a plugin's check receives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from benchrun.datatypes.findings import Finding, Match, SplitFinding
from benchrun.datatypes.values import Data

CheckScope = Literal["case", "pair", "group", "split", "release"]
CheckSeverity = Literal["error", "warning", "note"]


@dataclass(frozen=True, kw_only=True)
class Check:
    """A check that `benchrun check` runs on any data. Return it from the hook `benchrun_checks`.

    Args:
        name: The name in findings and in `release.yaml`. A name that starts with `leakage.` puts
            the check in the leakage report.
        summary: The condition for passing, in one sentence.
        function: Yields a message, or the result of `CheckCase.make_finding`, for each defect.
            It raises `Skip` if it cannot run. `None` describes a check that another step runs.
        scope: What `function` receives: one `CheckCase` for `case`, and a list of them for each
            `pair`, `group` or `split`, or for the whole `release` in the order of its splits.
        severity: `error`, `warning` or `note`. `checks` in `release.yaml` overrides it.
        safe_for_private: The messages never quote or reveal an answer or an input. Otherwise they
            are redacted whenever `function` has received a private or restricted case.

    Raises:
        ValueError: If `name` is empty, or `scope` or `severity` is unknown.

    Example:
        >>> def find_empty_answers(case):
        ...     if "" in case.answers.values():
        ...         yield "the answer is empty"
        >>> check = benchrun.Check(
        ...     name="data.empty", summary="No answer is empty.", function=find_empty_answers
        ... )
        >>> check.scope, check.severity
        ('case', 'warning')
    """

    name: str
    summary: str
    function: Callable[[Any], Iterable[Any]] | None = None
    scope: CheckScope = "case"
    severity: CheckSeverity = "warning"
    safe_for_private: bool = False

    def __post_init__(self) -> None:
        if not self.name:
            raise ValueError("the name of a check must not be empty")
        for parameter, allowed in (("scope", CheckScope), ("severity", CheckSeverity)):
            value = getattr(self, parameter)
            if value not in get_args(allowed):
                expected = ", ".join(get_args(allowed))
                raise ValueError(f"check {self.name}: {parameter}={value!r} is not in {expected}")


@dataclass(frozen=True, kw_only=True)
class CoreCheck(Check):
    """A check that uses private interfaces. Its `function` receives the whole `Dataset` once.

    The dataset holds the original entries, since a copy for each check would be slow. `scope`
    then only specifies which cases one finding depends on.
    """

    failure: str = ""
    """A short description of a finding. It is the whole message of a redacted `Defect`."""
    order: int = 0
    """The sort key of the check in reports. The checks of plugins are listed last."""
    run_order: int | None = None
    """Overrides `order` for execution, and so for the order of the leakage report."""
    applies: Callable[[Any], object] | None = None
    """A predicate on the `Dataset`, called before any case is loaded. `None` always applies."""
    runs_when_disabled: bool = False
    """Whether it runs even if it is off or does not apply, to record what was skipped."""
    replaces: str | None = None
    """A check of gold whose findings `benchrun check` reports under this check's name."""
    is_fatal: bool = False
    """Whether a failure makes the record unusable for all other checks."""
    is_quotable: bool = True
    """Whether a benchmark card may quote its findings."""
    has_method: bool = False
    """Whether a benchmark card states the method that the leakage report records for it."""
    terminal_limit: int | None = None
    """Overrides the maximum number of findings shown in a terminal."""


@dataclass(frozen=True, kw_only=True)
class CheckCase:
    """One case, as the function of a `Check` receives it. Each check gets a separate copy.

    Args:
        id: The case's id, which is unique in its split.
        split: The name of its split.
        input: The fields that a model sees, without the id, group and pair.
        answers: The value of each scored field of gold, by the field's name.
        options: The value of each option, if the case is multiple choice.
        path: Its file.
        line: Its line or row in the file, from 1.

    Example:
        >>> case = benchrun.CheckCase(
        ...     id="q1", split="test", input={"text": "2 + 2"}, answers={"sum": 4}, path="t.jsonl"
        ... )
        >>> case.input["text"], case.answers["sum"]
        ('2 + 2', 4)
    """

    id: str
    split: str
    input: Data
    answers: Data
    options: tuple[Any, ...] = ()
    path: str
    line: int | None = None

    def make_finding(self, message: str, matches: Iterable[CheckCase] = ()) -> Finding:
        """Make a finding about this case, for a check that receives several cases.

        Args:
            message: The expected value, the actual value, and the suggested fix.
            matches: Other cases that the finding is about, such as a duplicate in an earlier split.

        Returns:
            The finding to yield. benchrun fills in the check's name and severity.

        Example:
            >>> case = benchrun.CheckCase(id="q1", split="dev", input={}, answers={}, path="d.csv")
            >>> print(case.make_finding("the input is empty"))
            d.csv: case q1: the input is empty
        """
        locations = tuple(
            Match(split=match.split, case=match.id, path=match.path, line=match.line)
            for match in matches
        )
        return SplitFinding(
            message=message,
            split=self.split,
            case=self.id,
            path=self.path,
            line=self.line,
            matches=locations,
        )


def is_leakage_check(name: str) -> bool:
    """Return whether the check `name` belongs in the leakage report."""
    return name.startswith("leakage.")


def compares_splits(check: Check) -> bool:
    """Return whether a finding of `check` belongs to one split but depends on the others."""
    return check.scope == "release" and not check.name.startswith("release.")
