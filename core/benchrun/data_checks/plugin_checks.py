"""Runs a check that uses only the public interface: it receives copies of the cases."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace

from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.entries import Entry
from benchrun.data_checks.leakage.preconditions import require_two_splits
from benchrun.datatypes.checks import Check, CheckCase, is_leakage_check
from benchrun.datatypes.findings import BenchrunError, PluginError, SplitFinding
from benchrun.datatypes.rules import Skip
from benchrun.datatypes.values import lookup
from benchrun.hooks.registration import RegisteredPlugin

_REDACTED = "the details are hidden, since the data is private or restricted"


def run_plugin_check(check: Check, owner: RegisteredPlugin, dataset: Dataset) -> list[SplitFinding]:
    """Return the findings of `check`. Raise `Skip` if it ran on no case."""
    findings: list[SplitFinding] = []
    skip_reasons = []
    call_count = 0
    # A function can keep state between calls, so redaction stays on after the first hidden case.
    must_redact = False
    dataset.coverage.incomplete.add(check.name)
    for entries in _partition_entries(check, dataset):
        call_count += 1
        if not check.safe_for_private and any(entry.is_hidden for entry in entries):
            must_redact = True
        call_findings, skip_reason = _call_function(check, owner, entries, must_redact=must_redact)
        findings += call_findings
        if skip_reason is not None:
            skip_reasons.append(skip_reason)
            skipped = _locate_finding(check, skip_reason, entries)
            findings.append(replace(skipped, severity="skipped"))
    if not call_count:
        raise Skip(f"the data has no {check.scope} to check")
    if len(skip_reasons) == call_count == len(findings):
        raise Skip(skip_reasons[0])
    if not skip_reasons:
        dataset.coverage.incomplete.remove(check.name)
    if is_leakage_check(check.name):
        dataset.coverage.checked[check.name] = check.summary
    return findings


def _partition_entries(check: Check, dataset: Dataset) -> Iterator[Sequence[Entry]]:
    """Yield the entries for each call of the check's function."""
    if check.scope == "release":
        if is_leakage_check(check.name):
            require_two_splits(dataset)
        if dataset.entries:
            yield dataset.entries
        return
    for split in dataset.splits:
        if check.scope == "split":
            yield split.cases
        elif check.scope == "case":
            yield from ([entry] for entry in split.cases)
        else:
            members = defaultdict(list)
            for entry in split.cases:
                if (unit_id := getattr(entry, check.scope)) is not None:
                    members[unit_id].append(entry)
            yield from members.values()


def _call_function(
    check: Check, owner: RegisteredPlugin, entries: Sequence[Entry], *, must_redact: bool
) -> tuple[list[SplitFinding], str | None]:
    """Return the findings of one call, and the reason if the function raised `Skip`."""
    cases = [_copy_case(entry) for entry in entries]
    subject = cases[0] if check.scope == "case" else cases
    entries_by_id = {(entry.split, entry.id): entry for entry in entries}
    findings = []
    skip_reason = None
    location = f"in the check {check.name}"
    try:
        with owner.wrap_errors(location):
            try:
                results = check.function(subject) if check.function else ()
                for result in results:
                    findings.append(_convert_result(check, result, entries, entries_by_id))
            except Skip as skip:
                skip_reason = _REDACTED if must_redact else str(skip)
    except BenchrunError:
        if not must_redact:
            raise
        raise PluginError(f"the {owner.kind} {owner.name} failed {location}; {_REDACTED}") from None
    if must_redact:
        findings = [replace(finding, message=_REDACTED, matches=()) for finding in findings]
    return findings, skip_reason


def _copy_case(entry: Entry) -> CheckCase:
    """Return a view that shares no value with `entry`, which other checks and the lock read."""
    fields = [answer.gold for answer in entry.benchmark.answers if answer.gold]
    return CheckCase(
        id=entry.id,
        split=entry.split,
        input=deepcopy(entry.visible_input),
        answers={field: deepcopy(lookup(entry.data, field)) for field in fields},
        options=tuple(deepcopy(option.text) for option in entry.options),
        path=entry.path,
        line=entry.line,
    )


def _convert_result(
    check: Check,
    result: object,
    entries: Sequence[Entry],
    entries_by_id: dict[tuple[str, str], Entry],
) -> SplitFinding:
    """Convert one value that the check's function yielded."""
    if isinstance(result, str):
        return _locate_finding(check, result, entries)
    if isinstance(result, SplitFinding):
        entry = entries_by_id.get((result.split or "", result.case or ""))
        if entry is not None:
            finding = entry.make_finding(check.name, result.message, check.severity)
            return replace(finding, matches=result.matches)
    raise TypeError(
        "expected a message or the result of make_finding on a received case, "
        f"got {type(result).__name__}"
    )


def _locate_finding(check: Check, message: str, entries: Sequence[Entry]) -> SplitFinding:
    """Return a finding about the release, the split, or else the first of `entries`."""
    first = entries[0]
    finding = SplitFinding(check=check.name, severity=check.severity, message=message)
    if check.scope == "release":
        return finding
    if check.scope == "split":
        return replace(finding, split=first.split, path=first.path)
    return first.make_finding(check.name, message, check.severity)
