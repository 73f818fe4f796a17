"""The result of `check`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import UNSET, UnsetType

from benchrun.datatypes.findings import SplitFinding
from benchrun.results.diff import Diff
from benchrun.results.validation import Validation


@dataclass(frozen=True, kw_only=True)
class ReleaseInfo:
    """The release's file and version, and the number of usable cases in each split."""

    path: str
    version: str
    splits: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class Leakage:
    """What each leakage check that ran looks for, and why each of the others did not run."""

    checked: dict[str, str]
    not_checked: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Assumed:
    """The settings that `check` inferred for unconfigured data, and YAML files that state them."""

    facts: dict[str, str]
    files: dict[str, str]
    """The text of each file, by its name."""
    is_written: bool | UnsetType = UNSET
    """Set if `--write-config` saved the files."""


@dataclass(frozen=True, kw_only=True)
class BaseComparison:
    """What changed since the git revision `ref`."""

    ref: str
    commit: str | None
    """It is `null` in a repository that has no commit."""
    path: str | None
    """The path that `release.yaml` had in the repository, or `null` if the release is new."""
    diff: Diff | UnsetType = UNSET
    """It is absent if the release is new, or if either side cannot be read."""


@dataclass(frozen=True, kw_only=True, repr=False)
class ReleaseCheck(Validation):
    """The result of the release gate.

    It extends `Validation`, and is true if it is `ok`.

    Args:
        format: The version of the saved format.
        kind: Always `"release_check"`.
        benchmark: The benchmark's `name`, `version` and `scorer_version`.
        extensions: The extensions that were active.
        inputs: The `path` and `sha256` of each split, by its name.
        ok: Whether there is no error, and with `strict` no warning either.
        strict: Whether warnings count as failures.
        cases: The number of usable cases in all splits.
        checks: The outcome of each check: `"passed"`, `"failed"`, `"warned"` or `"skipped"`.
        findings: What the checks found. Each also has its `split` and a `key`, and may have
            `matches`, `evidence` and a `remedy`.
        release: The `path` of `release.yaml`, its `version`, and the size of each of its `splits`.
        waived: The findings that are waived or accepted, each with the `reason`.
        leakage: The leakage checks that ran (`checked`) and those that did not (`not_checked`).
        assumed: For data with no `release.yaml`, the `facts` that were assumed about it, and the
            `files` that would state them.
        base: With `base`, the `ref`, its `commit`, the `path` that the release had there, and the
            `diff` since then.
        summaries: The summary of each check that a plugin added, if there is any.

    Example:
        >>> _ = benchrun.new("quiz", yaml_only=True)
        >>> result = benchrun.check("quiz/example")
        >>> result.ok, result.release.splits
        (True, {'test': 12})
    """

    kind: Literal["release_check"] = "release_check"
    findings: Sequence[SplitFinding]
    release: ReleaseInfo
    waived: Sequence[SplitFinding]
    leakage: Leakage
    assumed: Assumed | UnsetType = UNSET
    base: BaseComparison | UnsetType = UNSET
    summaries: dict[str, str] | UnsetType = UNSET
