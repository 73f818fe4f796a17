"""The content of a benchmark card."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from benchrun.datatypes.changes import VersionChanges
from benchrun.datatypes.results import Estimate
from benchrun.results.audit import Resolution, Shortcut
from benchrun.results.base import CommandResult
from benchrun.results.description import Description


@dataclass(frozen=True, kw_only=True)
class SplitSummary:
    """`access` is `public`, `private` or `restricted`. A split that is absent has no resolution."""

    name: str
    access: str
    cases: int | None
    resolution: Resolution | None


@dataclass(frozen=True, kw_only=True)
class FindingGroup:
    """The findings of one check in one split. It has no `examples` if they are withheld."""

    check: str
    split: str | None
    severity: str
    count: int
    cases: str
    examples: list[str]
    reason: str | None
    """Why the findings were accepted, or `None` if they are open."""


@dataclass(frozen=True, kw_only=True)
class Baselines:
    """What can be scored without a model on one split, by the primary metric."""

    split: str
    scores: dict[str, Estimate | None]
    shortcuts: list[Shortcut]


@dataclass(frozen=True, kw_only=True, repr=False)
class CardContent(CommandResult):
    """Everything that a card states. It holds nothing of a split that is not public."""

    kind = "card"  # not a field, because `report` does not open this result

    description: Description
    version: str
    supplied: Mapping[str, Any]
    """The key `card` of `release.yaml`."""
    missing: dict[str, str]
    """Each key that the maintainer has not supplied, with what it means and where it goes."""
    visible: list[str]
    has_choices: bool
    better: dict[str, str | None]
    splits: list[SplitSummary]
    ok: bool
    checked: dict[str, tuple[str, str]]
    """The summary and the outcome of each check that ran."""
    not_checked: dict[str, str]
    findings: list[FindingGroup]
    baselines: Baselines | None
    changes: VersionChanges | None

    @property
    def languages(self) -> list[str]:
        language = self.supplied.get("language", [])
        return [language] if isinstance(language, str) else list(language)
