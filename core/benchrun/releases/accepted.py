"""`release.accepted.json`: the findings that a maintainer has accepted, identified by key."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import UNSET, UnsetType

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import make_natural_key
from benchrun.output.writing import write_output
from benchrun.readers.limits import MAX_SAVED_BYTES
from benchrun.readers.text import read_text_prefix


@dataclass(frozen=True, kw_only=True)
class AcceptedFinding:
    """One finding that no longer fails. It holds no text of the case, and no answer."""

    check: str
    split: str | None
    case: str | None
    """The case's id when it was accepted. A finding is recognised by its `key` alone."""
    key: str
    reason: str
    values: str | UnsetType = UNSET
    """For a finding without a case, the hash of the numbers that it had, such as a split's size."""


@dataclass(frozen=True, kw_only=True)
class Accepted:
    """The findings that `check --accept` has recorded."""

    format: Literal["benchrun.accepted/1"]
    findings: list[AcceptedFinding]


def read_accepted(path: Path) -> list[AcceptedFinding]:
    """Return the findings recorded in `path`, or an empty list if the file does not exist."""
    if not path.exists():
        return []
    try:
        return msgspec.convert(
            json.loads(read_text_prefix(path, MAX_SAVED_BYTES)), Accepted
        ).findings
    except OSError as error:
        raise UsageError(f"cannot open {path}: {error.strerror}") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        hint = "restore it, or upgrade benchrun"
        raise UsageError(
            f"{path} is not a valid accepted-findings file ({error}); {hint}"
        ) from error


def remove_accepted_lock_warning(path: Path) -> None:
    """Remove an accepted "no lock yet" warning, which would hide a later deletion of the lock."""
    accepted = read_accepted(path)
    remaining = [finding for finding in accepted if finding.check != "release.lock"]
    if len(remaining) < len(accepted):
        write_accepted(path, remaining)


def write_accepted(path: Path, findings: Iterable[AcceptedFinding]) -> None:
    """Write one line per finding, sorted, so that diffs are easy to review."""

    def get_sort_key(finding: AcceptedFinding) -> tuple[object, ...]:
        return finding.check, finding.split or "", make_natural_key(finding.case or ""), finding.key

    lines = [
        f"\n    {json.dumps(msgspec.to_builtins(finding))}"
        for finding in sorted(findings, key=get_sort_key)
    ]
    header = '{\n  "format": "benchrun.accepted/1",\n  "findings": ['
    write_output(str(path), [header, ",".join(lines), "\n  ]\n}\n"])
