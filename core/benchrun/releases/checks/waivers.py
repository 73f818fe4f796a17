"""Descriptors of the checks that `Policy` runs on the findings of all the others."""

from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.hooks.markers import hookimpl


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="release.waivers",
            summary="Every waiver matches a finding.",
            scope="release",
            order=260,
            applies=lambda data: data.opened.release.waivers,
        ),
        CoreCheck(
            name="release.accepted",
            summary="Every accepted finding still occurs.",
            scope="release",
            severity="note",
            order=270,
            applies=lambda data: False,  # release.yaml may name it, but no report lists it
        ),
    ]
