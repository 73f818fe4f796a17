"""Lists the edits of `release.yaml` and `benchmark.yaml` after which the checks demand less."""

from collections.abc import Iterator, Mapping

from benchrun.config.release_file import Release, Waiver
from benchrun.datatypes.values import Data

_SEVERITY_RANKS = {"off": 0, "note": 1, "warning": 2, "error": 3}


def find_weakened_settings(
    old: Release, new: Release, default_severities: Mapping[str, str]
) -> Iterator[tuple[str, int | None]]:
    """Yield a description of each such edit, with its line in the new file if it has one."""
    for name in {**old.checks, **new.checks}:
        default = default_severities.get(name, "error")
        old_severity = old.checks.get(name, default)
        new_severity = new.checks.get(name, default)
        if _SEVERITY_RANKS[new_severity] < _SEVERITY_RANKS[old_severity]:
            description = f"{name} was lowered from {old_severity} to {new_severity}"
            yield description, new.lines.get(("checks", name))
    for waiver in new.waivers:
        if not any(_covers_waiver(old_waiver, waiver) for old_waiver in old.waivers):
            yield f"a waiver of {waiver.check} was added or widened", waiver.line
    for split, count in old.expect.items():
        if new.expect.get(split) != count:
            description = f"`expect` no longer requires {count} cases in {split}"
            yield description, new.lines.get(("expect", split))
    for split in old.private:
        if split not in new.private:
            yield f"{split} was removed from `private`", new.lines.get(("private",))


def find_weakened_declaration_keys(old: Data, new: Data) -> Iterator[str]:
    """Yield a description of each such edit of a declaration, which no lock needs to record."""
    if old.get("probe_scorer", True) and not new.get("probe_scorer", True):
        yield "`probe_scorer` was turned off"
    for entry in old.get("same_rules") or ():
        if entry not in new.get("same_rules", ()):
            yield "`same_rules` lost an entry"


def _covers_waiver(waiver: Waiver, other: Waiver) -> bool:
    return (
        waiver.check == other.check
        and waiver.split in (None, other.split)
        and waiver.case in (None, other.case)
    )
