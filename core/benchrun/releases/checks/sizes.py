"""`release.expect`: a split whose size differs from `expect` in release.yaml."""

from collections.abc import Iterator

from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.findings import SplitFinding
from benchrun.datatypes.values import counted
from benchrun.hooks.markers import hookimpl
from benchrun.releases.release_data import ReleaseData


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="release.expect",
            summary="Each split has the expected number of cases.",
            failure="a split has another size than expected",
            function=find_size_mismatches,
            scope="split",
            severity="error",
            order=210,
            safe_for_private=True,
            applies=lambda data: data.opened.release.expect,
        ),
    ]


def find_size_mismatches(data: ReleaseData) -> Iterator[SplitFinding]:
    release = data.opened.release
    for split, gold in data.golds.items():
        expected_count = release.expect.get(split, len(gold))
        if expected_count != len(gold):
            actual = counted(len(gold), "case")
            yield SplitFinding(
                check="release.expect",
                message=f"{split} has {actual}, not the {expected_count:,} expected",
                split=split,
                path=str(release.file),
                line=release.lines.get(("expect", split)),
            )
