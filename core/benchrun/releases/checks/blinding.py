"""`release.blind`: a blinded view or a template that depends on a hidden field."""

from collections.abc import Iterator
from dataclasses import replace

from benchrun.data_checks.runner import assign_split
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.findings import SplitFinding
from benchrun.hooks.markers import hookimpl
from benchrun.releases.release_data import ReleaseData
from benchrun.releases.self_checks import check_blinding
from benchrun.results.redaction.errors import redact_errors


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="release.blind",
            summary="What the model sees holds no hidden field.",
            failure="what a model sees depends on a hidden field",
            function=find_blinding_errors,
            scope="case",
            severity="error",
            order=240,
            safe_for_private=True,
            applies=lambda data: data.is_versioned,
        ),
    ]


def find_blinding_errors(data: ReleaseData) -> Iterator[SplitFinding]:
    for split in data.splits:
        with redact_errors(split.name in data.private):
            for entry in split.cases:
                for finding in check_blinding(data.opened.job, entry.case):
                    yield assign_split(replace(finding, check="release.blind"), split.name)
