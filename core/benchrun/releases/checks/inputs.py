"""`release.inputs`: a case, or a whole benchmark, that shows a model no input."""

from collections.abc import Iterator

from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.findings import SplitFinding
from benchrun.hooks.markers import hookimpl
from benchrun.releases.release_data import ReleaseData

_EMPTY_INPUT_MESSAGE = (
    "every visible field is empty, so the leakage checks skip the case; fill a visible field"
)
_NO_VISIBLE_FIELDS_MESSAGE = (
    "no input is visible, so leakage and duplicates cannot be looked for; list the fields that "
    "a model sees under `visible`"
)


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="release.inputs",
            summary="Every case shows the model some input.",
            failure="a model would see nothing of a case",
            function=find_missing_inputs,
            scope="case",
            severity="error",
            order=220,
            safe_for_private=True,
            applies=_needs_input,
        ),
    ]


def _needs_input(data: ReleaseData) -> bool:
    return data.has_input or len(data.split_names) > 1 or not data.is_versioned


def find_missing_inputs(data: ReleaseData) -> Iterator[SplitFinding]:
    if not data.has_input:
        path = data.benchmark.file if data.is_versioned else data.opened.release.file.parent
        yield SplitFinding(
            check="release.inputs",
            severity="warning",
            message=_NO_VISIBLE_FIELDS_MESSAGE,
            path=str(path),
        )
        return
    for entry in data.entries:
        if not entry.texts:
            yield entry.make_finding("release.inputs", _EMPTY_INPUT_MESSAGE)
