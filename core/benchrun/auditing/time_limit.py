"""The deadline that the audit checks share."""

import time
from collections.abc import Iterable, Iterator

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.values import counted


class TimeLimit:
    """A deadline for checks. `findings` has a warning for each check that timed out."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.findings: list[Finding] = []
        self._deadline = time.monotonic() + seconds

    def get_remaining_seconds(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def iterate[T](self, items: Iterable[T], check: str, fraction: float = 1) -> Iterator[T]:
        """Yield items until `fraction` of the remaining time has passed, and at least one."""
        deadline = time.monotonic() + fraction * self.get_remaining_seconds()
        for completed_count, item in enumerate(items):
            if completed_count and time.monotonic() >= deadline:
                self.record_timeout(check, f"after {counted(completed_count, 'trial')}")
                return
            yield item

    def record_timeout(self, check: str, detail: str) -> None:
        hint = f"raise --time-limit from {self.seconds:g}"
        # The report layout detects this prefix, also in saved audits.
        message = f"time ran out {detail}, so this check is incomplete; {hint}"
        self.findings.append(Finding(check=check, severity="warning", message=message))
