"""Runs invariants over a stream of cases, buffering each pair or group until it is complete."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from benchrun.datatypes.assertions import describe_assertion_error
from benchrun.datatypes.case_cache import case_cache_scope
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.records import Case
from benchrun.datatypes.rules import Invariant, Skip
from benchrun.datatypes.values import Data, counted
from benchrun.validation.gold import Gold

Unit = tuple[str, list[Case]]
"""The scope `pair` or `group`, and the cases in that pair or group."""


def iter_checked_cases(
    gold: Gold, invariants: Sequence[Invariant], findings: list[Finding]
) -> Iterator[Case]:
    """Yield gold's cases, and append the invariants' findings to `findings` while iterating."""
    units = UnitCollector(gold, invariants)
    for case in gold.read_cases():
        with case_cache_scope():
            findings += locate_findings(check_case(invariants, case, units.add_case(case)), gold)
        yield case
    findings += units.finish()


def check_case(invariants: Sequence[Invariant], case: Case, units: Sequence[Unit]) -> list[Finding]:
    """Run the invariants on `case` and on the `units` that it completes.

    This needs no other part of gold, so it can run in a worker. The findings have no location until
    `locate_findings` adds one.
    """
    subjects: list[tuple[str, Any, str]] = [("case", case.data, case.id)]
    for scope, members in units:
        subjects.append((scope, [member.data for member in members], members[0].id))
    findings: list[Finding] = []
    for scope, subject, case_id in subjects:
        for invariant in invariants:
            if invariant.scope == scope:
                findings += _run_invariant(invariant, subject, case_id)
    return findings


def locate_findings(findings: Iterable[Finding], gold: Gold) -> Iterator[Finding]:
    """Yield each finding with the location of its case, or else with gold's path."""
    for finding in findings:
        if finding.case is None:
            yield replace(finding, path=finding.path or gold.source.name)
        else:
            yield gold.locate(finding, finding.case)


class UnitCollector:
    """Collects the cases of each pair and group from a stream of cases."""

    def __init__(self, gold: Gold, invariants: Sequence[Invariant]) -> None:
        self._gold = gold
        self._invariants = invariants
        scopes = {invariant.scope for invariant in invariants}
        self._sizes = {
            scope: Counter(units.get_names(range(len(gold.ids))))
            for scope, units in (("pair", gold.pairs), ("group", gold.groups))
            if scope in scopes
        }
        self._pending: dict[tuple[str, str], list[Case]] = defaultdict(list)

    def add_case(self, case: Case) -> list[Unit]:
        """Add `case`, and return the units that it completes."""
        completed_units: list[Unit] = []
        for scope, sizes in self._sizes.items():
            key = getattr(case, scope)
            if key is None:
                continue
            members = self._pending[scope, key]
            members.append(case)
            # A pair of another size is reported separately, and is never complete.
            if len(members) == sizes[key] and (scope == "group" or len(members) == 2):
                del self._pending[scope, key]
                completed_units.append((scope, members))
        return completed_units

    def finish(self) -> Iterator[Finding]:
        """Report the incomplete units and run the `set` invariants, after the last case."""
        gold = self._gold
        findings = []
        for invariant in self._invariants:
            for (scope, _), members in self._pending.items():
                if scope == invariant.scope:
                    reason = f"its {scope} is not whole"
                    findings.append(_make_skipped_finding(invariant, reason, members[0].id))
            if invariant.scope == "set":
                findings += _run_on_set(invariant, gold)
        if gold.invalid_rows and self._invariants:
            records = counted(len(gold.invalid_rows), "record")
            message = f"no invariant ran on the {records} that failed above"
            findings.append(Finding(check="invariants", severity="skipped", message=message))
        return locate_findings(findings, gold)


def _run_on_set(invariant: Invariant, gold: Gold) -> Iterator[Finding]:
    """Run a `set` invariant. A finding yielded during iteration belongs to the current case.

    Identical findings are numbered, since they would otherwise be deduplicated.
    """
    current_id = None

    def iter_case_data() -> Iterator[Data]:
        nonlocal current_id
        for case in gold.read_cases():
            current_id = case.id
            yield case.data
        current_id = None

    occurrences: Counter[Finding] = Counter()
    findings_with_ids = [
        (raw_finding, current_id)
        for raw_finding in _run_invariant(invariant, iter_case_data(), None, lambda: current_id)
    ]
    stopped_early = current_id is not None  # it only sampled, so the current case is arbitrary
    for raw_finding, case_id in findings_with_ids:
        has_location = (
            raw_finding.case is not None or raw_finding.path or raw_finding.severity == "skipped"
        )
        finding = raw_finding
        if not has_location and not stopped_early:
            finding = replace(finding, case=case_id)

        occurrences[finding] += 1
        if occurrences[finding] > 1:
            message = f"{finding.message} (occurrence {occurrences[finding]})"
            finding = replace(finding, message=message)
        yield finding


def _run_invariant(
    invariant: Invariant,
    subject: Any,
    case_id: str | None,
    get_current_id: Callable[[], str | None] | None = None,
) -> Iterator[Finding]:
    """Yield the findings about `subject`. `get_current_id` locates an assertion over a stream."""
    try:
        results = invariant.function(subject)
        if not results:
            return
        for result in results:
            finding = Finding(message=result) if isinstance(result, str) else result
            severity = invariant.severity if finding.severity == "error" else finding.severity
            case = case_id if finding.case is None else str(finding.case)
            yield replace(finding, check=invariant.name, severity=severity, case=case)
    except AssertionError as error:
        yield Finding(
            check=invariant.name,
            severity=invariant.severity,
            message=describe_assertion_error(error),
            case=get_current_id() if get_current_id else case_id,
        )
    except Skip as reason:
        yield _make_skipped_finding(invariant, str(reason), case_id)


def _make_skipped_finding(invariant: Invariant, reason: str, case_id: str | None) -> Finding:
    return Finding(check=invariant.name, severity="skipped", message=reason, case=case_id)
