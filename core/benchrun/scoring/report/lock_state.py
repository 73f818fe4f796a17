"""Compares gold with the lock file of its release."""

from collections.abc import Iterator

from benchrun.benchmarks.job import Job
from benchrun.benchmarks.rule_hashes import hash_rules
from benchrun.config.lock_file import (
    Lock,
    hash_record,
    list_changed_rules,
    read_lock,
    read_lock_header,
    read_lock_key,
)
from benchrun.config.release_file import LOCK_FILE, Release
from benchrun.datatypes.benchmark import restore_original_hashes
from benchrun.datatypes.findings import DataError, UsageError
from benchrun.datatypes.values import listing
from benchrun.readers.naming import needs_file_field
from benchrun.readers.sources import sha256
from benchrun.results.scored_release import LockState
from benchrun.validation.gold import Gold


def compare_with_lock(
    job: Job, gold: Gold, release: Release, split: str
) -> tuple[LockState, str | None]:
    """Return the lock state of gold, and a warning message if there is one."""
    lock_path = release.file.with_name(LOCK_FILE)
    rules = restore_original_hashes(job.benchmark, hash_rules(job.plugin))
    if _depends_only_on_bytes(job, gold):
        header = read_lock_header(lock_path)
        if header:
            locked = (header.benchmark, header.version, header.rules, header.files.get(split))
            current = (job.benchmark.name, release.version, rules, sha256(gold.source))
            if locked == current:
                return "matches", None

    try:
        lock = read_lock(lock_path)
        key = read_lock_key()
    except (DataError, UsageError) as error:
        reason = error.findings[0].message if error.findings else error.message
        return "not compared", f"it could not be compared with {LOCK_FILE}: {reason}"
    if lock.version != release.version:
        return "absent", None
    if lock.benchmark != job.benchmark.name or _may_load_other_cases(job):
        return "not compared", None

    locked_cases = lock.splits.get(split, {})
    ids_by_change = {
        "added": [case_id for case_id in gold.ids if case_id not in locked_cases],
        "removed": [case_id for case_id in locked_cases if case_id not in gold.row_by_id],
    }
    can_compare = split not in lock.private or (key is not None and key.id == lock.key_id)
    if can_compare:
        ids_by_change["changed"] = list(_iter_changed_ids(job, gold, lock, split))

    case_changes = [f"{change} {listing(ids, 3)}" for change, ids in ids_by_change.items() if ids]
    parts: list[str] = []
    if case_changes:
        parts.append(f"cases {'; '.join(case_changes)}")
    if changed_rules := list_changed_rules(lock.rules, rules):
        parts.append(f"the benchmark's {listing(changed_rules)} changed")
    if parts:
        return "differs", (
            f"it no longer matches the lock of version {lock.version} ({'; '.join(parts)}), "
            "so this is not a score on that version; `benchrun check` says what changed"
        )
    if not can_compare:
        return "not compared", None
    return "matches", None


def _depends_only_on_bytes(job: Job, gold: Gold) -> bool:
    """Return whether the same rules and file hash imply the same cases.

    A plugin's code may change or read other files, and the hash omits the names behind `$file`.
    """
    manager = job.plugin.manager
    has_plugin_reader = any(
        job.plugin.implements(hook_name) or manager.get_extensions(hook_name)
        for hook_name in ("benchrun_load", "benchrun_readers")
    )
    return not (has_plugin_reader or needs_file_field(gold.source))


def _may_load_other_cases(job: Job) -> bool:
    """Return whether a non-default option may make the plugin load other cases than `freeze`."""
    options = job.benchmark.options.items()
    is_changed = any(job.context.options[name] != option.default for name, option in options)
    return is_changed and job.plugin.implements("benchrun_load")


def _iter_changed_ids(job: Job, gold: Gold, lock: Lock, split: str) -> Iterator[str]:
    """Yield the id of each case whose content hash differs from the one in the lock."""
    locked_cases = lock.splits.get(split, {})
    key = read_lock_key() if split in lock.private else None
    for case in gold.read_cases():
        if hashes := locked_cases.get(case.id):
            content = hash_record(case.data, job.benchmark)
            if key:
                content = key.hash_with_salt(content, lock.get_salt(case.id, hashes))
            if content != hashes.content:
                yield case.id
