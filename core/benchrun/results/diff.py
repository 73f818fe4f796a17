"""The result of `diff`."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec import UNSET, UnsetType

from benchrun.datatypes.changes import ChangeKind
from benchrun.datatypes.values import Data
from benchrun.results.base import CommandResult


@dataclass(frozen=True, slots=True)
class Change:
    """One way in which a case differs."""

    kind: ChangeKind
    split: str
    case: str
    old_split: str | None = None
    old_case: str | None = None
    old: Data | UnsetType = field(default=UNSET, hash=False)
    """The fields that changed, as they were. It is absent for a lock file or a private split."""
    new: Data | UnsetType = field(default=UNSET, hash=False)
    """The same fields, as they are now."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Diff(CommandResult):
    """What changed between two releases.

    Args:
        format: The version of the saved format.
        kind: Always `"diff"`.
        benchmark: The benchmark's name.
        old_version: The version of the older release.
        new_version: The version of the newer release.
        rules: The keys of the declaration, and the schemas, that changed.
        changes: Each changed `case`, its `split`, and the `kind` of change: `"added"`,
            `"removed"`, `"moved"`, `"renamed"`, `"input"`, `"answer"` or `"other"`.
            `old` and `new` hold the fields that changed, where they can be shown.
        uncompared: The number of private cases whose answers could not be compared.

    Example:
        >>> _ = benchrun.new("quiz", yaml_only=True)
        >>> benchrun.diff("quiz/example", "quiz/example").changes
        []
    """

    format: Literal["benchrun.diff/1"]
    kind: Literal["diff"] = "diff"
    benchmark: str
    old_version: str
    new_version: str
    rules: list[str]
    changes: list[Change]
    uncompared: int
