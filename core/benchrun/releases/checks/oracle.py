"""`release.oracle`: reference answers that do not get the best score."""

from collections.abc import Iterator
from dataclasses import replace

from benchrun.data_checks.runner import assign_split
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.findings import SplitFinding
from benchrun.hooks.markers import hookimpl
from benchrun.releases.release_data import ReleaseData
from benchrun.releases.self_checks import check_oracle_scores
from benchrun.results.redaction.errors import redact_errors


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="release.oracle",
            summary="The reference answers get the best score.",
            failure="the reference answers do not get the best score",
            function=find_oracle_errors,
            scope="split",
            severity="error",
            order=230,
            applies=lambda data: data.is_versioned or bool(data.benchmark.graded_metrics),
        ),
    ]


def find_oracle_errors(data: ReleaseData) -> Iterator[SplitFinding]:
    for split, gold in data.golds.items():
        with redact_errors(split in data.private):
            findings = check_oracle_scores(data.opened.plugin, data.opened.job, gold)
        for finding in findings:
            yield assign_split(replace(finding, check="release.oracle"), split)
