"""Loads the splits of a release into the dataset that its checks receive."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from benchrun.api.validate import get_error_findings
from benchrun.benchmarks.outputs import describe_input
from benchrun.config.lock_file import Lock, read_lock
from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.entries import EntryBuilder
from benchrun.data_checks.runner import assign_split
from benchrun.datatypes.findings import DataError, Finding, SplitFinding
from benchrun.datatypes.probe_scores import ProbeScores
from benchrun.datatypes.restricted import find_restriction
from benchrun.datatypes.values import listing
from benchrun.output.progress import track_progress
from benchrun.releases.git import Revision
from benchrun.releases.locked_scorer import probe_release
from benchrun.releases.open_release import OpenRelease
from benchrun.results.base import InputInfo
from benchrun.results.redaction.errors import redact_errors
from benchrun.results.redaction.file_hashes import truncate_hash
from benchrun.results.redaction.findings import redact_finding
from benchrun.results.release_check import BaseComparison
from benchrun.validation.gold import Gold
from benchrun.validation.invariants import iter_checked_cases

_MIN_MERGED_ERRORS = 5
_ABSENT_MESSAGE = "it is private, and its file is not here, so its checks are skipped"


@dataclass(kw_only=True)
class ReleaseData(Dataset):
    """A dataset with its release, which the `release.*` checks need."""

    opened: OpenRelease
    golds: dict[str, Gold] = field(default_factory=dict)
    """The gold of each split whose records are all usable."""
    inputs: dict[str, InputInfo] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)
    """The private splits whose files are not in this checkout."""
    deselected: list[str] = field(default_factory=list)
    """The checks that `-k` excludes."""
    lock: Lock | None = None
    lock_errors: list[Finding] = field(default_factory=list)
    base_revision: Revision | None = None
    allow_unfrozen: bool = False
    base_comparison: BaseComparison | None = None
    """What changed since `base_revision`, once `release.base` has run."""

    @cached_property
    def probe_scores(self) -> ProbeScores:
        return probe_release(self.opened, self.entries, self.golds)

    @property
    def is_versioned(self) -> bool:
        """Data with no release.yaml has no version, no lock, and no plugin of its own to test."""
        return bool(self.opened.release.version)

    @property
    def broken(self) -> list[str]:
        """The splits that have unusable records."""
        return [name for name in self.split_names if name not in (*self.golds, *self.absent)]


def load_release(data: ReleaseData) -> list[SplitFinding]:
    """Fill `data` with the lock and the cases, and return the findings of validating gold."""
    release = data.opened.release
    try:
        if data.is_versioned and data.opened.lock_file.exists():
            data.lock = read_lock(data.opened.lock_file)
    except DataError as error:
        data.lock_errors = get_error_findings(error)
    data.private = data.opened.redacted_splits
    data.absent = [
        split
        for split in release.private
        if len(release.find_missing_paths(split)) == len(release.paths[split])
    ]
    findings = []
    for split in release.splits:
        with redact_errors(split in data.private):
            split_findings = list(_load_split(data, split))
        for finding in split_findings:
            redacted = redact_finding(finding) if split in data.private else finding
            findings.append(assign_split(redacted, split))
    return findings


def _merge_file_errors(gold: Gold) -> list[Finding]:
    """Return the fatal errors, with one finding for an error that every record of a file has."""
    if not gold.fatal_errors:
        return []
    record_counts = Counter(gold.locations.list_paths())
    errors_by_cause: dict[tuple[str, str, str], list[Finding]] = defaultdict(list)
    for error in gold.fatal_errors:
        # What follows the semicolon lists the record's own fields, or is a hint.
        cause = error.message.partition(";")[0]
        errors_by_cause[error.path or "", error.check, cause].append(error)

    replacements: dict[Finding, Finding | None] = {}
    for (path, _, _), errors in errors_by_cause.items():
        if len(errors) == record_counts[path] >= _MIN_MERGED_ERRORS:
            message = f"in all {len(errors):,} records of this file, {errors[0].message}"
            replacements |= dict.fromkeys(errors)
            replacements[errors[0]] = replace(errors[0], message=message, case=None)

    merged_errors: list[Finding] = []
    for error in gold.fatal_errors:
        replacement = replacements.get(error, error)
        if replacement:
            merged_errors.append(replacement)
    return merged_errors


def _load_split(data: ReleaseData, split: str) -> Iterator[Finding]:
    release = data.opened.release
    job = data.opened.job

    def make_file_finding(message: str, severity: Literal["error", "skipped"]) -> Finding:
        path = str(release.file)
        line = release.lines.get(("splits", split))
        return Finding(check="gold.file", severity=severity, message=message, path=path, line=line)

    if split in data.absent:
        yield make_file_finding(f"{split}: {_ABSENT_MESSAGE}", "skipped")
        return
    if missing_paths := release.find_missing_paths(split):
        yield make_file_finding(f"there is no {listing(map(str, missing_paths))}", "error")
        return
    try:
        gold = data.opened.load_gold(split)
        info = describe_input(gold.source)
        data.inputs[split] = truncate_hash(info) if split in data.private else info
        # `data.answer` reports withheld answers here.
        findings = _merge_file_errors(gold) + [
            finding for finding in gold.findings if finding.check != "gold.withheld"
        ]
        is_hidden = split in data.private or find_restriction(gold.findings) is not None
        build_entry = EntryBuilder(
            job,
            split,
            is_hidden=is_hidden,
            is_private=split in data.opened.private_splits,
            counts_positions=not gold.invalid_rows,
        )
        invariants = [
            invariant
            for invariant in job.plugin.get_invariants(job.context)
            if invariant.name not in data.deselected
        ]
        cases = iter_checked_cases(gold, invariants, findings)
        for case in track_progress(cases, f"Checking {split}", len(gold)):
            data.entries.append(build_entry(case))
    except DataError as error:
        yield from get_error_findings(error)
        return
    yield from findings
    if not gold.fatal_errors:
        data.golds[split] = gold
