"""Read the tasks of a release, and check them against the pairs file and the manifest."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import benchrun
from benchrun import Finding, Record, Source, listing, show
from benchrun_triagebench.release_files import (
    ActualCount,
    attach_findings,
    check_manifest,
    locate_release,
    read_validated,
)
from benchrun_triagebench.task import ASK, ASSESS
from benchrun_triagebench.v02.task import PAIRS_FILE, TASKS_FILE

_SCHEMAS = Path(__file__).with_name("schemas")


def load_tasks(source: Source) -> Iterable[Record | Finding] | None:
    """Load a release directory or `tasks.jsonl`. Return `None` for any other source."""
    release = locate_release(source, TASKS_FILE)
    if release is None:
        return None
    directory, tasks_file = release
    items = list(benchrun.read_records(tasks_file))
    tasks = [item for item in items if isinstance(item, Record)]
    findings: dict[str, Iterable[Finding]] = {}
    if (directory.path / PAIRS_FILE).is_file():
        findings["pairs_are_listed"] = _check_pairs_file(directory.file(PAIRS_FILE), tasks)
    counts = {name: ActualCount(TASKS_FILE, count) for name, count in _count_tasks(tasks).items()}
    findings |= check_manifest(
        directory, _SCHEMAS / "manifest.schema.json", (TASKS_FILE, PAIRS_FILE), counts
    )
    attach_findings(tasks, findings)
    return items


def _count_tasks(tasks: Sequence[Record]) -> dict[str, int]:
    action_counts = Counter(_get_reference_field(task, "required_action") for task in tasks)
    return {
        "tasks": len(tasks),
        "matched_pairs": len(_group_tasks_by_pair(tasks)),
        ASK: action_counts[ASK],
        ASSESS: action_counts[ASSESS],
    }


def _check_pairs_file(file: Source, tasks: Sequence[Record]) -> Iterator[Finding]:
    """Check that the pairs file, which the authors' scorer uses, agrees with the tasks."""
    rows, errors = read_validated(file, _SCHEMAS / "pair.schema.json")
    if errors:
        yield from errors
        return
    tasks_by_pair = _group_tasks_by_pair(tasks)
    seen_pairs: set[str] = set()
    for row in rows:
        pair = row.data["pair_id"]
        declared_ids = row.data["task_ids"]
        actual_ids = [str(task.data.get("task_id")) for task in tasks_by_pair.get(pair, [])]
        if pair in seen_pairs:
            # Both messages are hashed into the key of an accepted finding: do not reword.
            yield row.finding("", "error", f"the pair {show(pair)} is listed twice; keep one")
        elif sorted(declared_ids) != sorted(actual_ids):
            message = (
                f"the pair {show(pair)} lists {listing(declared_ids)}, but the tasks with that "
                f"matched_pair_id are: {listing(actual_ids) if actual_ids else 'none'}"
            )
            yield row.finding("", "error", message)
        seen_pairs.add(pair)
    for pair, members in tasks_by_pair.items():
        if pair not in seen_pairs:
            message = f"the pair {show(pair)} is not in {PAIRS_FILE}; add it there"
            yield members[0].finding("", "error", message)


def _group_tasks_by_pair(tasks: Sequence[Record]) -> dict[str, list[Record]]:
    members = defaultdict(list)
    for task in tasks:
        if pair := _get_reference_field(task, "matched_pair_id"):
            members[pair].append(task)
    return members


def _get_reference_field(task: Record, name: str) -> str | None:
    """Return a string field of `reference`, or `None`. The task has not been validated yet."""
    reference = task.data.get("reference")
    if isinstance(reference, dict) and isinstance(value := reference.get(name), str):
        return value
    return None
