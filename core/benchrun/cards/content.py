"""Collects a card's content from `release.yaml`, the result of `check` and the audit's measures."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from benchrun.api.catalogue import describe
from benchrun.api.records import baseline
from benchrun.api.score import score
from benchrun.auditing.harness import Harness
from benchrun.auditing.resolution import compute_resolution
from benchrun.auditing.shortcuts import extract_features, find_shortcuts
from benchrun.benchmarks.blinding import build_prompt_view
from benchrun.config.lock_file import read_lock
from benchrun.datatypes.changes import VersionChanges
from benchrun.datatypes.findings import DataError, SplitFinding, UsageError
from benchrun.datatypes.restricted import RESTRICTED_CHECK, find_restriction
from benchrun.datatypes.results import Estimate
from benchrun.datatypes.values import counted, listing, make_natural_key
from benchrun.hooks.checks import get_check_summary, get_core_check
from benchrun.readers.sources import open_source
from benchrun.releases.lock import build_lock
from benchrun.releases.open_release import OpenRelease
from benchrun.releases.version_changes import summarize_version_changes
from benchrun.results.card import Baselines, CardContent, FindingGroup, SplitSummary
from benchrun.results.redaction.errors import redact_errors
from benchrun.results.release_check import ReleaseCheck

_RECOMMENDED_KEYS = {
    "license": "the licence of the data",
    "available_since": "the date from which the tasks were available, to set beside a model's",
    "homepage": "the benchmark's address",
    "citation": "how to cite it",
    "limitations": "what was left out, and which claims a score does not support",
}
_SHORTCUT_SAMPLE_SIZE = 5000
"""With the seed 0, this is the sample that `audit` reads, so the two report the same values."""
_MIN_SHORTCUT_CASES = 10
"""On fewer cases, the best of several rules is often always correct by chance."""
_MAX_LISTED_CASES = 5
"""The number of case ids that the card lists for one group of findings."""
_MAX_QUOTED_FINDINGS = 5
"""The card quotes only the first finding of a larger group."""
_MAX_EXAMPLE_LENGTH = 400
"""A quoted finding is truncated to this number of characters."""
_WITHHELD = "withheld"


def collect_content(open_release: OpenRelease, check_result: ReleaseCheck) -> CardContent:
    """Collect the card's content. Raise `DataError` for an invalid or missing public split."""
    release = open_release.release
    benchmark = open_release.job.benchmark
    description = describe(open_release.plugin)
    splits = []
    last_public = None
    for name in release.splits:
        summary, harness = _read_split(open_release, name)
        splits.append(summary)
        if harness and summary.access == "public":
            last_public = name, harness
    non_public_splits = {split.name for split in splits if split.access != "public"}

    supplied = {key: value for key, value in release.card.items() if _has_text(value)}
    missing = {
        key: f"{key_description} (under card, in release.yaml)"
        for key, key_description in _RECOMMENDED_KEYS.items()
        if key not in supplied
    }
    if not description.description:
        missing["description"] = "what the benchmark is for (in benchmark.yaml)"

    visible = description.visible
    if last_public and open_release.job.plugin.implements("benchrun_blind"):
        visible = _collect_visible_fields(last_public[1])
    return CardContent(
        description=description,
        version=release.version,
        supplied=supplied,
        missing=missing,
        visible=visible,
        has_choices=bool(benchmark.choices),
        better={name: metric.better for name, metric in benchmark.metrics.items()},
        splits=splits,
        ok=check_result.ok,
        checked=_describe_checks(
            check_result, {**description.checks, **(check_result.summaries or {})}
        ),
        not_checked=_describe_skipped_checks(check_result, non_public_splits),
        findings=list(_group_findings(check_result, non_public_splits)),
        baselines=_score_baselines(open_release, *last_public) if last_public else None,
        changes=_collect_changes(open_release, non_public_splits),
    )


def _collect_changes(
    open_release: OpenRelease, non_public_splits: Collection[str]
) -> VersionChanges | None:
    """Return what changed in the public splits since the previous frozen version, if any."""
    try:
        saved_lock = read_lock(open_release.lock_file)
    except DataError, UsageError:  # the card has the finding about an absent or damaged lock
        return None
    changes = saved_lock.changes or None
    if saved_lock.version != open_release.release.version:
        public_splits = [
            name for name in open_release.release.splits if name not in non_public_splits
        ]
        current_lock = build_lock(open_release, open_release.iter_entries(public_splits))
        changes = summarize_version_changes(
            saved_lock, replace(current_lock, private=[*non_public_splits])
        )
    if changes is None:
        return None
    public_groups = [group for group in changes.groups if group.split not in non_public_splits]
    return replace(changes, groups=public_groups)


def _has_text(value: Any) -> bool:
    return bool("".join(value).strip())


def _read_split(open_release: OpenRelease, name: str) -> tuple[SplitSummary, Harness | None]:
    release = open_release.release
    is_private = name in release.private
    if is_private and release.find_missing_paths(name):
        cases = release.expect.get(name)
        return SplitSummary(name=name, access="private", cases=cases, resolution=None), None
    with redact_errors(is_private):
        gold = open_release.load_gold(name)
        if gold.fatal_errors:
            raise DataError(f"the split {name} is invalid, so no card was made", gold.fatal_errors)
        harness = Harness(open_release.job, gold)
        resolution = compute_resolution(harness.group_sizes)
    access = "private" if is_private else "public"
    if find_restriction(gold.findings):
        access = "restricted"
    return SplitSummary(name=name, access=access, cases=len(gold), resolution=resolution), harness


def _collect_visible_fields(harness: Harness) -> list[str]:
    """Return the fields in the blinded views, which may differ from the declared ones."""
    views = (build_prompt_view(harness.job, case) for case in harness.gold.read_cases())
    return list(dict.fromkeys(field for view in views for field in view))


def _score_baselines(open_release: OpenRelease, split: str, harness: Harness) -> Baselines:
    job = open_release.job
    gold = open_source(open_release.release.paths[split], "gold")
    scores: dict[str, Estimate | None] = {}
    for name in job.plugin.get_baselines(job.context):
        try:
            predictions = baseline(open_release.plugin, gold, name, show_private=True)
            report = score(
                open_release.plugin, gold, predictions, case_details=False, show_private=True
            )
            scores[name] = report.metrics[report.primary]
        except DataError:  # a benchmark may reject a baseline, like any other predictions
            scores[name] = None
    features = []
    for case in harness.sample(_SHORTCUT_SAMPLE_SIZE, seed=0):
        view = job.plugin.blind_case(case, job.context)
        oracle_answers = harness.get_oracle_answers(case)
        features.append(extract_features(case, view, oracle_answers, job.benchmark))
    all_shortcuts = find_shortcuts(features, job.benchmark)
    shortcuts = [shortcut for shortcut in all_shortcuts if shortcut.n >= _MIN_SHORTCUT_CASES]
    return Baselines(split=split, scores=scores, shortcuts=shortcuts)


def _describe_checks(
    check_result: ReleaseCheck, plugin_summaries: Mapping[str, str]
) -> dict[str, tuple[str, str]]:
    """Return each check's summary and outcome. A passed check may still have findings."""
    checks_with_findings = {
        finding.check
        for finding in (*check_result.findings, *check_result.waived)
        if finding.severity != "skipped"
    }
    checked = {}
    for name, outcome in check_result.checks.items():
        if name in check_result.leakage.not_checked and name not in checks_with_findings:
            continue
        summary = plugin_summaries.get(name) or get_check_summary(name) or ""
        if get_core_check(name).has_method and name in check_result.leakage.checked:
            summary += f" Method: {check_result.leakage.checked[name]}."
        outcome_text: str = outcome
        if outcome == "skipped":
            outcome_text = "not run in full"
        elif outcome == "passed" and name in checks_with_findings:
            outcome_text = "passed, with findings"
        checked[name] = summary, outcome_text
    return checked


def _describe_skipped_checks(
    check_result: ReleaseCheck, non_public_splits: Collection[str]
) -> dict[str, str]:
    reasons = dict(check_result.leakage.not_checked)
    skipped = defaultdict(list)
    for finding in check_result.findings:
        if finding.severity == "skipped" and finding.check not in reasons:
            skipped[finding.check].append(finding)
    for check, (first, *others) in skipped.items():
        # The reason for skipping a case or a split may quote it.
        reasons[check] = _strip_release_directory(first.message, check_result)
        if non_public_splits and first.split:
            reasons[check] = f"skipped in {first.split}"
        if first.case or others:
            reasons[check] += f" (skipped {counted(1 + len(others), 'time')})"
    reasons["whether the reference answers are true"] = "no check can tell that"
    return reasons


def _group_findings(
    check_result: ReleaseCheck, non_public_splits: Collection[str]
) -> Iterator[FindingGroup]:
    groups: dict[tuple[Any, ...], list[SplitFinding]] = defaultdict(list)
    for finding in (*check_result.findings, *check_result.waived):
        if finding.severity == "skipped" or finding.check == RESTRICTED_CHECK:
            continue
        splits = [finding.split] + [match.split for match in finding.matches]
        is_non_public = any(split in non_public_splits for split in splits)
        # A reason is the maintainer's free text, and may reveal a private case's answer.
        reason = f"reason {_WITHHELD}" if is_non_public and finding.reason else finding.reason
        key = (finding.check, finding.split, finding.severity, reason, is_non_public)
        groups[key].append(finding)

    for (check, split, severity, reason, is_non_public), group in groups.items():
        case_ids = sorted({member.case for member in group if member.case}, key=make_natural_key)
        # A public case may share its text with a private one, so then no finding is quoted.
        examples = []
        if not non_public_splits and get_core_check(check).is_quotable:
            quoted = group if len(group) <= _MAX_QUOTED_FINDINGS else group[:1]
            examples = [_format_example(member, check_result) for member in quoted]
        cases = listing(case_ids, _MAX_LISTED_CASES) if case_ids else "-"
        yield FindingGroup(
            check=check,
            split=split,
            severity=severity,
            count=len(group),
            cases=_WITHHELD if is_non_public else cases,
            examples=examples,
            reason=reason,
        )


def _format_example(finding: SplitFinding, check_result: ReleaseCheck) -> str:
    text = _strip_release_directory(str(finding), check_result)
    return text if len(text) <= _MAX_EXAMPLE_LENGTH else f"{text[:_MAX_EXAMPLE_LENGTH]}…"


def _strip_release_directory(text: str, check_result: ReleaseCheck) -> str:
    """Remove the absolute release directory from `text`, so that the card is reproducible."""
    directory = os.path.dirname(check_result.release.path)  # noqa: PTH120 - it is matched as text
    return text.replace(directory + os.sep, "").replace(directory, ".")
