"""The result of `audit`."""

from dataclasses import dataclass
from typing import Any, Literal

from msgspec import UNSET, UnsetType

from benchrun.results.validation import Validation

MutationKind = Literal["dangling", "legal", "dropped", "added"]
AgreementStatus = Literal["agrees", "differs", "no counterpart", "inconclusive"]


@dataclass(frozen=True, kw_only=True)
class Trials:
    """How often one kind of mutation of one field was detected, and one undetected example."""

    field: str
    damage: MutationKind
    tried: int
    noticed: int
    survivor: str | None


@dataclass(frozen=True, kw_only=True)
class Caught:
    """The totals of a family of trials."""

    tried: int
    noticed: int
    share: float | None


@dataclass(frozen=True, kw_only=True)
class Shortcut:
    """The best rule of one kind for guessing a gold field. For `id`, chance is the majority."""

    field: str
    kind: Literal["majority", "position", "length", "id"]
    rule: str
    accuracy: float
    ci95: tuple[float, float] | None
    chance: float
    n: int


@dataclass(frozen=True, kw_only=True)
class Resolution:
    """The smallest detectable difference in a rate; `at_best` if cases vary independently."""

    groups: int
    difference: float | None
    at_best: float | None


@dataclass(frozen=True, kw_only=True)
class Difference:
    """The smallest predictions file found on which the two scorers disagree.

    `predictions` holds its rows, unless there are over 1,000. `saved` is its path, if it was kept.
    """

    ours: float | None
    theirs: float | None
    description: str
    predictions: list[dict[str, Any]] | None
    saved: str | None

    def __str__(self) -> str:
        ours = _format_precisely(self.ours)
        theirs = _format_precisely(self.theirs)
        scores = f"benchrun gives {ours} and the other scorer {theirs}"
        saved = f" (saved as {self.saved})" if self.saved else ""
        return f"{scores} for {self.description}{saved}"


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """How one metric compares with another scorer, over `files` predictions files.

    `counterpart` is the path of a number in that scorer's JSON. `scale` is 100 for a percentage.
    """

    metric: str
    verdict: AgreementStatus
    counterpart: str | None = None
    scale: float | None = None
    files: int | None = None
    difference: Difference | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit(Validation):
    """The result of auditing a benchmark.

    It extends `Validation`, and is true if it is `ok`.

    Args:
        format: The version of the saved format.
        kind: Always `"audit"`.
        benchmark: The benchmark's `name`, `version` and `scorer_version`.
        extensions: The extensions that were active.
        inputs: The `path` and `sha256` of `"gold"`.
        ok: Whether there is no error, and with `strict` no warning either.
        strict: Whether warnings count as failures.
        cases: The number of cases in gold.
        checks: The outcome of each check: `"passed"`, `"failed"`, `"warned"` or `"skipped"`.
        findings: What the checks found, the most severe first.
        seed: The seed that chose the cases and the changes.
        sampled: The number of cases that were changed in trials.
        read: The number of cases that were read.
        complete: Whether the audit finished within its time limit.
        caught: For each family of changes, how many were `tried` and `noticed`, and the `share`.
        scorer: The trials that damaged a perfect prediction, which should lower its score.
        validator: The trials that corrupted a scored field of gold, which should fail validation.
        unscored: The trials that corrupted the other fields of gold.
        shortcuts: The accuracy of rules that guess the answer without solving the case.
        resolution: The smallest `difference` between two runs that this many `groups` can detect.
        against: For each `metric`, the `verdict` of the comparison with another scorer: `"agrees"`,
            `"differs"`, `"no counterpart"` or `"inconclusive"`.
            It is empty if that scorer gave no score. With no
            other scorer it is unset, which is false, and the JSON lacks the key.

    Example:
        >>> _ = benchrun.new("quiz", yaml_only=True)
        >>> benchrun.audit("quiz", trials=2).caught["predictions"].share
        1.0
    """

    kind: Literal["audit"] = "audit"
    seed: int
    sampled: int
    read: int
    complete: bool
    caught: dict[str, Caught]
    scorer: list[Trials]
    validator: list[Trials]
    unscored: list[Trials]
    shortcuts: list[Shortcut]
    resolution: Resolution
    against: list[Agreement] | UnsetType = UNSET


def _format_precisely(value: float | None) -> str:
    """Format `value` with seven significant digits, since two scores may differ only slightly."""
    return "no value" if value is None else f"{value:.7g}"
