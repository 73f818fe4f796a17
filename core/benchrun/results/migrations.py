"""Interpret the files that earlier releases of benchrun saved.

All logic that exists only for old files is in this module. A key that was merely added later needs
none: its field has a default. `tests/formats/` has the files of each release.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import UNSET

from benchrun.datatypes.benchmark import Metric
from benchrun.datatypes.prompts import Prompt, Reply, serialize_request
from benchrun.datatypes.values import Data, hash_content
from benchrun.results.limits import (
    ScoreLimit,
    iter_count_limits,
    iter_gold_limits,
    make_coverage_limit,
    make_repeats_limit,
)
from benchrun.results.report import Report, list_repeat_results

if TYPE_CHECKING:
    from benchrun.config.lock_file import Lock
    from benchrun.readers.run_log import LogEvent
    from benchrun.results.comparison import ComparedCase, Comparison

_ORIGINAL_PARAMETERS = {
    "normalized_match": ("normalizer", "squad"),
    "token_f1": ("normalizer", "squad"),
    "rouge_l": ("tokenize", "ascii"),
}
"""For a metric type, the parameter and value that select the only rule that 0.1.0 had."""


def omit_original_parameters(metric: Metric) -> Data:
    """Return the parameters to hash, so that the rule of 0.1.0 keeps the hash that it had."""
    original = _ORIGINAL_PARAMETERS.get(str(metric.type))
    return dict(item for item in metric.parameters.items() if item != original)


def infer_kind(data: Data, default_kind: str) -> str:
    """Return the kind of a result that was saved without `kind`.

    `default_kind` is the kind that its `format` implies. `validate`, `check` and `audit` share one
    format, so only the other keys distinguish their files.
    """
    if default_kind == "validation" and "release" in data:
        return "release_check"
    if default_kind == "validation" and "caught" in data:
        return "audit"
    return default_kind


def get_compared_cases(comparison: Comparison) -> list[ComparedCase]:
    """Return the `cases` of `comparison`, or rebuild them from `changes` if it has none.

    Only the worse run's notes were saved in `changes`.
    """
    from benchrun.results.comparison import CaseInRun, ComparedCase  # only `compare` needs these

    if comparison.cases:
        return comparison.cases
    cases = []
    for case in comparison.changes:
        notes_a, notes_b = ([], case.notes) if case.change == "fixed" else (case.notes, [])
        runs = [
            CaseInRun(value=case.a, predicted=case.predicted_a, notes=notes_a, replies=[]),
            CaseInRun(value=case.b, predicted=case.predicted_b, notes=notes_b, replies=[]),
        ]
        cases.append(
            ComparedCase(id=case.id, question={}, slices={}, expected=case.expected, runs=runs)
        )
    return cases


def get_limits(report: Report) -> list[ScoreLimit]:
    """Return the `limits` of `report`, or derive them from its other keys if it has none."""
    if report.limits is not UNSET:
        return report.limits
    limits = [
        *iter_count_limits(report.counts),
        *iter_gold_limits(report.release or None, report.findings),
    ]
    for finding in report.findings:
        match = re.match(r"(.+?) leaves out ([\d,]+) ", finding.message)
        if finding.check == "metrics.coverage" and match:
            count = int(match[2].replace(",", ""))
            limits.append(make_coverage_limit(match[1], count, _find_skipped_ids(report, count)))
    for name, metric in report.metrics.items():
        if metric.over == "repeats":  # the report does not say whether `k` was declared
            limits.append(make_repeats_limit(name, report.counts.repeats))
    return limits


def _find_skipped_ids(report: Report, skipped_count: int) -> list[str] | None:
    """Return the ids of the cases that a metric skipped, or `None` if the counts do not tell."""
    for statuses in ({"missing"}, {"missing", "invalid"}):
        case_ids = [
            case.id
            for case in report.cases
            for result in list_repeat_results(case)
            if result.status in statuses
        ]
        if len(case_ids) == skipped_count:
            return list(dict.fromkeys(case_ids))
    return None


def matches_saved_digest(lock: Lock, digest: str) -> bool:
    """Return whether `digest` is that of `lock`, as saved now or before locks had `primary`."""
    return digest in (lock.compute_digest(), replace(lock, primary=UNSET).compute_digest())


def lacks_request_hash(event: LogEvent) -> bool:
    """Return whether `event` was logged before each event had the hash of its request."""
    return event.request is None


def list_changed_view_fields(event: LogEvent, view: Data) -> list[str]:
    """Return the fields that may have changed since an event without `inputs` was logged.

    Such an event has at most one exact hash of the whole view, so any field may be the cause.
    """
    return [] if event.view in (None, hash_content(view)) else [" or ".join(view)]


def match_unhashed_events(
    events: Iterable[LogEvent],
    prompts_by_case: Iterable[tuple[str, Sequence[Prompt]]],
    prompts_sha256: str | None,
) -> list[tuple[LogEvent, Prompt | None]] | None:
    """Pair each event that lacks a request hash with its prompt, or with `None` if it has none.

    Such a run saved only `prompts_sha256`, one hash over the prompts of gold's first cases. Return
    `None` if no prefix of `prompts_by_case` has that hash.
    """
    unmatched = {event.key: event for event in events if lacks_request_hash(event)}
    repeats = sorted({repeat for _, repeat, _ in unmatched})
    matches: list[tuple[LogEvent, Prompt | None]] = []
    digest = hashlib.sha256()
    for case_id, prompts in prompts_by_case:
        for part, prompt in enumerate(prompts):
            digest.update(serialize_request(prompt).encode())
            for repeat in repeats:
                if event := unmatched.pop((case_id, repeat, part), None):
                    matches.append((event, prompt))
        if digest.hexdigest() == prompts_sha256:
            return matches + [(event, None) for event in unmatched.values()]
    return None


def is_misclassified_limit_error(
    reply: Reply | None, classify_error: Callable[[int, str], str | None]
) -> bool:
    """Return whether `reply` is an error about `max_tokens` that was saved as `too_long`."""
    if reply is None or reply.failure != "too_long":
        return False
    return classify_error(400, reply.text) == "token_limit"


def redact_saved_parameters(settings: Data, redact: Callable[[Data], Data]) -> Data:
    """Return a run's saved `parameters` with secrets redacted. They were once saved in clear."""
    return redact(settings.get("parameters") or {})
