"""Runs one check on a dataset, and redacts and records what it reports."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.defects import Defect
from benchrun.data_checks.plugin_checks import run_plugin_check
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.findings import Finding, SplitFinding
from benchrun.datatypes.rules import Skip
from benchrun.hooks.registration import RegisteredPlugin
from benchrun.results.redaction.findings import redact_finding


def run_check(check: Check, owner: RegisteredPlugin, dataset: Dataset) -> list[SplitFinding]:
    """Return the findings of `check`, or one skipped finding if it could not run at all."""
    try:
        if isinstance(check, CoreCheck):
            return list(_run_core_check(check, dataset))
        return run_plugin_check(check, owner, dataset)
    except Skip as skip:
        dataset.coverage.not_checked[check.name] = str(skip)
        return [SplitFinding(check=check.name, severity="skipped", message=str(skip))]


def assign_split(finding: Finding, split: str | None) -> SplitFinding:
    """Return `finding` as a finding about `split`, or about the release if that is `None`."""
    return replace(SplitFinding(**asdict(finding)), split=split)


def _run_core_check(check: CoreCheck, dataset: Dataset) -> Iterator[SplitFinding]:
    if not check.function:
        return
    for result in check.function(dataset):
        if isinstance(result, Defect):
            yield result.to_finding(check)
        elif result.split in dataset.private and not check.safe_for_private:
            yield redact_finding(result)
        else:
            yield result
