"""Runs every registered check on one release, and applies the maintainer's policy."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from benchrun.data_checks.embeddings import Embedder
from benchrun.data_checks.entries import has_visible_input
from benchrun.data_checks.keys import assign_keys
from benchrun.data_checks.runner import assign_split, run_check
from benchrun.datatypes.checks import Check, CoreCheck, compares_splits
from benchrun.datatypes.findings import PluginError, SplitFinding
from benchrun.datatypes.records import Source
from benchrun.datatypes.values import listing
from benchrun.hooks.checks import get_core_check
from benchrun.parallel.mapping import SERIAL, Workers
from benchrun.releases.git import Revision
from benchrun.releases.open_release import OpenRelease
from benchrun.releases.policy import Policy, apply_severities, raise_for_unknown_checks
from benchrun.releases.release_data import ReleaseData, load_release
from benchrun.results.base import InputInfo
from benchrun.results.release_check import BaseComparison, Leakage
from benchrun.validation.gold import list_core_checks


@dataclass
class CheckResults:
    """The results of checking one release."""

    checks: list[str]
    findings: list[SplitFinding]
    sizes: dict[str, int]
    inputs: dict[str, InputInfo]
    leakage: Leakage
    is_complete: bool
    """Every record of every split was checked."""
    waived: list[SplitFinding] = field(default_factory=list)
    deselected: list[str] = field(default_factory=list)
    base: BaseComparison | None = None


class ReleaseChecker:
    """One run of the checks on one release. No case is loaded until `run` is called.

    Attributes:
        checks: The descriptors of the checks that this class runs or lists, in report order.
        enabled_names: The checks that apply and are not off, with those of gold first.
    """

    def __init__(
        self,
        opened: OpenRelease,
        corpus: Sequence[Source] = (),
        embedder: Embedder | None = None,
        workers: Workers = SERIAL,
        *,
        base_revision: Revision | None = None,
        allow_unfrozen: bool = False,
    ) -> None:
        job = opened.job
        self._release = opened.release
        self._manager = job.plugin.manager
        self._data = ReleaseData(
            opened=opened,
            benchmark=job.benchmark,
            split_names=opened.release.splits,
            has_input=has_visible_input(job),
            is_inferred=not opened.release.version,
            configured_checks=opened.release.checks,
            corpus=corpus,
            embedder=embedder,
            workers=workers,
            base_revision=base_revision,
            allow_unfrozen=allow_unfrozen,
        )
        descriptors = self._manager.collect("benchrun_checks", Check)
        self.checks = sorted(filter(_is_run_by_checker, descriptors), key=_get_report_order)
        self._replacements = {
            check.replaces: check.name
            for check in self.checks
            if isinstance(check, CoreCheck) and check.replaces
        }
        invariant_names = [invariant.name for invariant in job.plugin.get_invariants(job.context)]
        self._raise_for_name_clash(invariant_names)
        self._gold_names = [*list_core_checks(job.benchmark), *invariant_names]
        names = [name for name in self._gold_names if name not in self._replacements]
        names += [check.name for check in self.checks if self._is_applicable(check)]
        self.enabled_names = [name for name in names if self._release.checks.get(name) != "off"]

    def deselect_checks(self, selected_names: Collection[str]) -> None:
        """Disable the other checks, except those that decide whether a record can be read."""
        self._data.deselected = [
            name
            for name in self.enabled_names
            if name not in selected_names and not get_core_check(name).is_fatal
        ]
        self.enabled_names = [
            name for name in self.enabled_names if name not in self._data.deselected
        ]
        # As for a check that is off, its waivers and accepted findings do not become stale.
        checks = dict(self._release.checks)
        for name in self._data.deselected:
            checks[name] = "off"
        self._release = replace(self._release, checks=checks)

    def run(self, accept: str | None = None) -> CheckResults:
        """Run the checks. With `accept`, first record the findings as accepted for that reason."""
        release = self._release
        data = self._data
        raise_for_unknown_checks(
            release, [*self._gold_names, *(check.name for check in self.checks)]
        )
        keyed_findings = assign_keys(self._collect_findings(), data.entries)
        findings = list(apply_severities(keyed_findings, release))

        policy = Policy(
            release,
            incomplete=data.coverage.incomplete,
            cross_split={check.name for check in self.checks if compares_splits(check)},
            absent=data.absent,
            broken=data.broken,
        )
        if accept:
            policy.accept(findings, accept)
        remaining, waived = policy.apply(findings)
        return CheckResults(
            checks=self.enabled_names,
            findings=remaining,
            waived=waived,
            deselected=data.deselected,
            base=data.base_comparison,
            sizes=dict.fromkeys(release.splits, 0) | Counter(entry.split for entry in data.entries),
            inputs=data.inputs,
            leakage=self._build_leakage_report(),
            is_complete=not (data.broken or data.absent),
        )

    def _raise_for_name_clash(self, invariant_names: Sequence[str]) -> None:
        for check in self.checks:
            if check.name in invariant_names:
                owner = self._manager.get_owner(check)
                raise PluginError(
                    f"duplicate check name {check.name!r}: the {owner.kind} {owner.name} declares "
                    "it, and so does an invariant; rename one"
                )

    def _is_applicable(self, check: Check) -> bool:
        if isinstance(check, CoreCheck) and check.applies:
            return bool(check.applies(self._data))
        return True

    def _collect_findings(self) -> list[SplitFinding]:
        data = self._data
        gold_findings = load_release(data)
        findings: list[SplitFinding] = []
        for check in sorted(self.checks, key=_get_run_order):
            is_enabled = check.name in self.enabled_names
            if is_enabled or (isinstance(check, CoreCheck) and check.runs_when_disabled):
                results = run_check(check, self._manager.get_owner(check), data)
                if is_enabled:
                    findings += results

        kept = [
            replace(finding, check=self._replacements.get(finding.check, finding.check))
            for finding in gold_findings
            if (finding.check, finding.split, finding.case) not in data.coverage.superseded
        ]
        load_warnings = data.opened.job.plugin.manager.findings
        return [*kept, *findings, *(assign_split(finding, None) for finding in load_warnings)]

    def _build_leakage_report(self) -> Leakage:
        data = self._data
        checked = data.coverage.checked
        not_checked = data.coverage.not_checked
        not_checked["training data"] = "what a model was trained on cannot be known from here"
        if data.broken:
            not_checked["broken records"] = f"some of {', '.join(data.broken)} cannot be used"
        if data.absent:
            not_checked["private splits"] = f"the files of {listing(data.absent)} are not here"
        for name, severity in self._release.checks.items():
            if severity == "off":
                checked.pop(name, None)
                not_checked[name] = (
                    "deselected by -k" if name in data.deselected else "turned off in release.yaml"
                )
        return Leakage(checked=checked, not_checked=not_checked)


def _is_run_by_checker(check: Check) -> bool:
    """Return whether `check` has a function, or else an `applies` that asks to list it."""
    return bool(check.function or (isinstance(check, CoreCheck) and check.applies))


def _get_report_order(check: Check) -> float:
    return check.order if isinstance(check, CoreCheck) else math.inf


def _get_run_order(check: Check) -> float:
    if isinstance(check, CoreCheck) and check.run_order is not None:
        return check.run_order
    return _get_report_order(check)
