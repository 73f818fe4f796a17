"""The release that a report's gold belongs to."""

from dataclasses import dataclass
from typing import Literal

LockState = Literal["matches", "differs", "not compared", "absent"]
_LOCK_STATE_LABELS: dict[LockState, str] = {
    "matches": "as frozen",
    "differs": "changed since it was frozen",
    "not compared": "not compared with its lock",
    "absent": "not frozen",
}


@dataclass(frozen=True, kw_only=True)
class ScoredRelease:
    """The `release.yaml` that has gold as a split, and whether gold matches its lock."""

    path: str
    version: str
    split: str
    lock: LockState
    private: bool = False
    """`release.yaml` lists the split under `private`."""

    def __str__(self) -> str:
        lock_state = _LOCK_STATE_LABELS[self.lock]
        return f"Release {self.version} ({self.path}), split {self.split}, {lock_state}"
