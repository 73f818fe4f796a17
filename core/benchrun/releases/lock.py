"""Builds the lock of a release."""

import json
from collections.abc import Iterable
from dataclasses import replace

from benchrun.benchmarks.plugin import Plugin
from benchrun.benchmarks.rule_hashes import hash_rules
from benchrun.config.lock_file import Hashes, Lock, number_rows
from benchrun.config.release_file import Release
from benchrun.data_checks.entries import Entry
from benchrun.datatypes.benchmark import ROW, restore_original_hashes
from benchrun.output.data_files import render_json
from benchrun.releases.open_release import OpenRelease


def build_lock(opened: OpenRelease, entries: Iterable[Entry]) -> Lock:
    """Return a lock of the current content. Seal its private splits before saving it."""
    splits: dict[str, dict[str, Hashes]] = {name: {} for name in opened.release.splits}
    for entry in entries:
        splits[entry.split][entry.id] = Hashes(
            entry.input_hash, entry.answer_hash, entry.content_hash
        )
    benchmark = opened.job.benchmark
    return Lock(
        format="benchrun.lock/1",
        benchmark=benchmark.name,
        version=opened.release.version,
        rules=restore_original_hashes(benchmark, hash_rules(opened.job.plugin)),
        by_row=benchmark.id == ROW,
        private=[],
        key_id=None,
        earlier={},
        primary=benchmark.primary,
        splits=splits,
    )


def render_lock(lock: Lock) -> str:
    """Return the text of a lock file, which has one line for each case and for each probe."""
    rows = {
        name: list(cases.values())
        for name, cases in lock.splits.items()
        if lock.by_row and list(cases) == list(number_rows(cases.values()))
    }
    if rows:
        splits = {name: {} if name in rows else cases for name, cases in lock.splits.items()}
        lock = replace(lock, format="benchrun.lock/2", splits=splits, rows=rows)
    return render_json(lock, expanded_keys=("probes", "rows"))


def find_unprotected_splits(release: Release, lock: Lock | None) -> list[str]:
    """Return the splits that are private in this version's lock, but not in `release`."""
    if lock is None or lock.version != release.version:
        return []
    return [name for name in lock.private if name in release.splits and name not in release.private]


def format_same_rules_entry(plugin: Plugin, old: Lock, rule: str) -> str | None:
    """Return the `same_rules` entry that would match an edited `rule` to the old lock."""
    current_hash = hash_rules(plugin).get(rule)
    if current_hash is None or rule == "scorer_version":
        return None
    return (
        f"{{rule: {rule}, now: {json.dumps(current_hash)}, was: {json.dumps(old.rules.get(rule))}}}"
    )
