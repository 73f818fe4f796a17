"""`release.scorer`: a scorer whose scores changed under the same `scorer_version`."""

from collections.abc import Iterator

from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.findings import SplitFinding
from benchrun.hooks.markers import hookimpl
from benchrun.releases.locked_scorer import SCORER_CHECK, compare_with_locked_scorer
from benchrun.releases.release_data import ReleaseData
from benchrun.scoring.scorer_probes import list_probed_metrics


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name=SCORER_CHECK,
            summary="Seeded probe predictions get the scores that the lock has.",
            failure="the scorer changed without a new scorer_version",
            function=find_scorer_changes,
            scope="release",
            severity="error",
            safe_for_private=True,
            order=255,
            applies=_is_applicable,
        )
    ]


def _is_applicable(data: ReleaseData) -> bool:
    is_locked = data.is_versioned and data.opened.lock_file.exists()
    return is_locked and bool(list_probed_metrics(data.opened.job))


def find_scorer_changes(data: ReleaseData) -> Iterator[SplitFinding]:
    if data.broken:
        message = "the scorer is not probed until every record can be used"
    elif data.lock and data.lock.probes:
        yield from compare_with_locked_scorer(data.opened, data.probe_scores, data.lock)
        return
    else:
        message = "the lock has no scores of probe predictions; run `benchrun freeze` to add them"
    yield SplitFinding(check=SCORER_CHECK, severity="skipped", message=message)
