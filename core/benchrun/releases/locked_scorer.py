"""Probes the scorer of a release, and compares the scores with those in a lock."""

import heapq
from collections.abc import Iterator, Mapping, Sequence

from benchrun.config.lock_file import Lock, read_lock_key
from benchrun.data_checks.entries import Entry
from benchrun.datatypes.findings import SplitFinding
from benchrun.datatypes.probe_scores import ProbeScores, compare_probe_scores
from benchrun.releases.open_release import OpenRelease
from benchrun.results.redaction.errors import redact_errors
from benchrun.scoring.scorer_probes import compute_probe_scores, list_probed_metrics
from benchrun.validation.gold import Gold

SCORER_CHECK = "release.scorer"
_CASES_PER_SPLIT = 64


def probe_release(
    opened: OpenRelease, entries: Sequence[Entry], golds: Mapping[str, Gold]
) -> ProbeScores:
    """Return the probe scores of the splits in `golds`. A private split needs the lock's key."""
    if not list_probed_metrics(opened.job):
        return {}
    key = read_lock_key()
    scores: ProbeScores = {}
    for split, gold in golds.items():
        is_private = split in opened.private_splits
        if is_private and not key:
            continue
        # Selecting by input keeps most probes when cases are added, reordered or renumbered.
        split_entries = (entry for entry in entries if entry.split == split)
        selected = heapq.nsmallest(_CASES_PER_SPLIT, split_entries, key=_get_selection_key)
        with redact_errors(is_private):
            split_scores = compute_probe_scores(
                opened.job, gold, [entry.case for entry in selected]
            )
        if key and is_private:
            split_scores = key.seal_probe_scores(split_scores)
        scores |= split_scores
    return dict(sorted(scores.items()))


def _get_selection_key(entry: Entry) -> tuple[str, str]:
    return entry.input_hash, entry.id


def compare_with_locked_scorer(
    opened: OpenRelease, scores: ProbeScores, lock: Lock
) -> Iterator[SplitFinding]:
    """Yield a finding if `scores` differ from those in `lock` under the same `scorer_version`."""
    benchmark = opened.job.benchmark
    if not lock.probes or lock.rules.get("scorer_version") != benchmark.scorer_version:
        return
    comparison = compare_probe_scores(lock.probes, scores)
    path = str(opened.job.plugin.python_file or benchmark.file)
    if comparison.changed_count:
        message = (
            f"{comparison.describe_changes()} than when version {lock.version} was frozen, but "
            f"`scorer_version` is still {benchmark.scorer_version}; undo the change to the scorer, "
            "or raise `scorer_version` and the release's `version`, and run `benchrun freeze`"
        )
        yield SplitFinding(check=SCORER_CHECK, message=message, path=path)
    elif not comparison.compared_count and lock.version == opened.release.version:
        if opened.private_splits and not scores:
            message = "the scorer is not probed without the private splits and the lock's key"
            yield SplitFinding(check=SCORER_CHECK, severity="skipped", message=message)
        else:
            message = (
                "no probe in the lock can be repeated, because the cases, the rules or the "
                "`oracle` baseline changed, or the scorer rejects every probe; undo that, or raise "
                "`version` and run `benchrun freeze`"
            )
            yield SplitFinding(check=SCORER_CHECK, message=message, path=path)
