"""`leakage.group` and `leakage.pair`: a group or a pair that spans splits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from msgspec import structs

from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.entries import Entry
from benchrun.data_checks.evidence import quote_pair
from benchrun.data_checks.keys import hash_entries
from benchrun.data_checks.leakage.matches import attach_matches, group_across_splits
from benchrun.data_checks.leakage.preconditions import require_two_splits
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.findings import SplitFinding
from benchrun.datatypes.rules import Skip
from benchrun.datatypes.values import show
from benchrun.hooks.markers import hookimpl
from benchrun.validation.connected_groups import list_group_keys


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="leakage.group",
            summary="No group spans two splits.",
            failure="a group may span splits",
            function=find_group_leaks,
            scope="release",
            severity="error",
            order=130,
            applies=lambda dataset: dataset.benchmark.group,
            safe_for_private=True,
            runs_when_disabled=True,
            # A case without its group could belong to a group of another split.
            replaces="gold.groups",
        ),
        CoreCheck(
            name="leakage.pair",
            summary="No pair spans two splits.",
            failure="a pair spans splits",
            function=find_pair_leaks,
            scope="release",
            severity="error",
            order=140,
            applies=lambda dataset: dataset.benchmark.pair,
            safe_for_private=True,
            runs_when_disabled=True,
        ),
    ]


def find_group_leaks(dataset: Dataset) -> list[SplitFinding]:
    """Return one finding for each case that shares any group key with an earlier split."""
    # A connected component is named within one split, so only its keys compare across splits.
    entries: list[Entry] = []
    for entry in dataset.entries:
        for key in list_group_keys(dataset.benchmark, entry.data):
            if key == entry.group:
                entries.append(entry)
            else:
                entries.append(structs.replace(entry, group=key))

    leaks: dict[tuple[str | None, str | None], SplitFinding] = {}
    for leak in _find_spanning_units(dataset, entries, "group"):
        leaks.setdefault((leak.split, leak.case), leak)
    return list(leaks.values())


def find_pair_leaks(dataset: Dataset) -> list[SplitFinding]:
    leaks = list(_find_spanning_units(dataset, dataset.entries, "pair"))
    # A pair that spans splits is reported as a leak, and not also as incomplete.
    for leak in leaks:
        dataset.coverage.superseded.add(("gold.pairs", leak.split, leak.case))
        for match in leak.matches:
            dataset.coverage.superseded.add(("gold.pairs", match.split, match.case))
    return leaks


def _find_spanning_units(
    dataset: Dataset, entries: Sequence[Entry], unit: str
) -> Iterator[SplitFinding]:
    """Yield the cases whose `unit`, which is `group` or `pair`, is also in an earlier split."""
    require_two_splits(dataset)
    field = getattr(dataset.benchmark, unit)
    if not field:
        raise Skip(f"the benchmark declares no {unit}")
    dataset.coverage.checked[f"leakage.{unit}"] = f"one {field} in two splits"
    hint = f"move the whole {unit} to one split"
    for earlier, later in group_across_splits(entries, attrgetter(unit)):
        earlier_content = hash_entries(earlier)
        for entry, matches, locations in attach_matches(earlier, later):
            # A group may be a passage of the input, which must not be quoted if that is hidden.
            is_hidden = entry.is_hidden or earlier[0].is_hidden
            name = "" if is_hidden else f" {show(getattr(entry, unit))}"
            message = f"the {unit}{name} is also in {locations}"
            yield replace(
                entry.make_finding(f"leakage.{unit}", message, remedy=hint),
                matches=matches,
                evidence=quote_pair(entry, earlier[0], dataset.answers),
                key=hash_entries([entry]) + earlier_content,
            )
