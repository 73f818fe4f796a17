"""The blocks that list the changes between two releases."""

from collections.abc import Iterator
from itertools import groupby, takewhile

from benchrun.datatypes.changes import ChangeKind
from benchrun.datatypes.values import as_text, counted, listing, make_natural_key, show
from benchrun.datatypes.views import Line
from benchrun.renderers.layouts.components.blocks import Layout, Medium
from benchrun.results.diff import Change, Diff

CHANGE_TITLES: dict[ChangeKind, str] = {
    "answer": "Changed answers",
    "input": "Changed inputs",
    "other": "Changed in other hidden fields",
    "added": "Added",
    "removed": "Removed",
    "moved": "Moved to another split",
    "renamed": "Same input under another id",
}
_MAX_EXCERPT_LENGTH = 80
_CONTEXT_LENGTH = 20
_MAX_ROW_NUMBER_LENGTH = 12


def build_change_blocks(diff: Diff, medium: Medium) -> Layout:
    if diff.rules:
        yield f"The benchmark changed in: {', '.join(diff.rules)}."
    limit = 20 if medium == "terminal" else 200
    for kind, title in CHANGE_TITLES.items():
        changes = [change for change in diff.changes if change.kind == kind]
        if changes:
            yield from ("", Line(f"{title} ({len(changes):,})", "heading"))
        for split in dict.fromkeys(change.split for change in changes):
            in_split = [change for change in changes if change.split == split]
            in_split.sort(key=lambda change: make_natural_key(change.case))
            yield from (Line(line, "item") for line in _format_changes(split, in_split, limit))
    if diff.uncompared:
        cases = counted(diff.uncompared, "private case")
        warning = f"The answers of {cases} were not compared; that needs the lock's key."
        yield from ("", Line(warning, "warning"))
    elif not diff.changes:
        yield "No case changed."


def _format_changes(split: str, changes: list[Change], limit: int) -> Iterator[str]:
    """Yield a line for each of the first `limit` changes with values, and one for the rest."""
    with_values = [change for change in changes if change.old or change.new][:limit]
    for change in with_values:
        yield f"{split}: {_format_case_id(change)}: {_format_values(change)}"
    rest = [change for change in changes if change not in with_values]
    if rest and rest[0].kind == "renamed":
        yield f"{split}: {listing(_format_renumbered_rows(rest), limit)}"
    elif rest:
        yield f"{split}: {listing(map(_format_case_id, rest), limit)}"


def _format_case_id(change: Change) -> str:
    if change.kind == "moved":
        return f"{change.case} (from {change.old_split})"
    if change.old_case not in (None, change.case):
        return f"{change.case} (was {change.old_case})"
    return change.case


def _format_renumbered_rows(changes: list[Change]) -> Iterator[str]:
    """Yield one range for consecutive rows with equal shifts, as after an inserted line."""

    def get_offsets(numbered: tuple[int, Change]) -> object:
        index, change = numbered
        ids = change.case, change.old_case or ""
        if all(case_id.isdecimal() and len(case_id) < _MAX_ROW_NUMBER_LENGTH for case_id in ids):
            return [int(case_id) - index for case_id in ids]
        return index

    for _, run in groupby(enumerate(changes), get_offsets):
        first, *others = (change for _, change in run)
        if others:
            last = others[-1]
            yield f"{first.case} to {last.case} (were {first.old_case} to {last.old_case})"
        else:
            yield _format_case_id(first)


def _format_values(change: Change) -> str:
    old = change.old or {}
    new = change.new or {}
    parts = []
    for name in old | new:
        if name in old and name in new:
            old_text, new_text = _excerpt_difference(old[name], new[name])
            parts.append(f"{name} was {old_text}, and is {new_text}")
        elif name in old:
            parts.append(f"{name} was {show(old[name])}")
        else:
            parts.append(f"{name} is {show(new[name])}")
    return "; ".join(parts)


def _excerpt_difference(old: object, new: object) -> list[str]:
    """Return excerpts of `old` and `new` that start shortly before their first difference."""
    texts = [as_text(old), as_text(new)]
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False))
    start = len(list(shared)) - _CONTEXT_LENGTH
    if start <= 0 or max(map(len, texts)) <= _MAX_EXCERPT_LENGTH:
        return [show(value, _MAX_EXCERPT_LENGTH) for value in (old, new)]
    return [show("…" + text[start:], _MAX_EXCERPT_LENGTH) for text in texts]
