"""The ways in which a case can change, and the summary of them that a lock holds."""

from dataclasses import dataclass
from typing import Literal

ChangeKind = Literal["added", "removed", "moved", "renamed", "input", "answer", "other"]


@dataclass(frozen=True, kw_only=True)
class ChangeGroup:
    """The changes of one kind in one split. `cases` has the ids of the first few."""

    kind: ChangeKind
    split: str
    count: int
    cases: list[str]


@dataclass(frozen=True, kw_only=True)
class VersionChanges:
    """What changed in the rules and the public splits since the version `since`."""

    since: str
    rules: list[str]
    groups: list[ChangeGroup]
