"""Helpers for the invariants that check all the cases of one family together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import benchrun
from benchrun_triagebench.task import Data, get_turns

Family = Sequence[Data]
"""All the cases that were built from one pathway."""
Findings = Iterator[benchrun.Finding]


def make_case_finding(case: Data, message: str) -> benchrun.Finding:
    """Return a finding about one case of the family, so that the report shows that case's line."""
    return benchrun.Finding(message=message, case=case["case_id"])


def skip_if_pack(family: Family) -> None:
    """Skip the running invariant for the five-task pack, which contains only part of a family."""
    if all("pack_role" in case for case in family):
        raise benchrun.Skip("the five-task pack contains no complete routes")


def group_by_ids(family: Family, field: str) -> dict[str, list[Data]]:
    """Group cases by each id in `field` (`route_ids` or `pair_ids`), shortest dialogue first."""
    groups = defaultdict(list)
    for case in sorted(family, key=lambda case: len(case["dialogue_prefix"])):
        for group_id in case[field]:
            groups[group_id].append(case)
    return groups


def group_by_parent_dialogue(family: Family) -> dict[tuple[str, ...], list[Data]]:
    """Map each dialogue to the cases that extend it by one question and one answer."""
    children = defaultdict(list)
    for case in family:
        children[get_turns(case)[:-2]].append(case)
    return children


def find_outliers(
    cases_and_values: Iterable[tuple[Data, object]],
) -> Iterator[tuple[Data, object, object]]:
    """Yield (case, its value, the most common value) for each case with an uncommon value.

    When cases that should agree do not, the minority are the likely errors.
    """
    cases_by_value = defaultdict(list)
    for case, value in cases_and_values:
        cases_by_value[value].append(case)
    most_common = max(cases_by_value, key=lambda value: len(cases_by_value[value]), default=None)
    for value, cases in cases_by_value.items():
        if value != most_common:
            for case in cases:
                yield case, value, most_common
