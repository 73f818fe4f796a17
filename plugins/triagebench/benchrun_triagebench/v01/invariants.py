"""The invariants of a v0.1 release in the authors' layout."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import benchrun
from benchrun import Finding, show
from benchrun_triagebench.release_files import get_attached_findings
from benchrun_triagebench.task import Data
from benchrun_triagebench.v01.case import (
    CASES_FILE,
    PAIRS_FILE,
    Action,
    compute_effect,
    get_action,
    has_effect,
)

_FILE_NAMES = (CASES_FILE, PAIRS_FILE)


@benchrun.invariant(blocks_scoring=True)
def reference_is_offered(case: Data) -> Iterator[str]:
    """The reference is one of the candidates."""
    reference = get_action(case["reference"])
    if reference not in map(get_action, case["candidates"]):
        yield f"the reference {reference} is not among the candidates"


@benchrun.invariant()
def candidates_are_distinct(case: Data) -> Iterator[str]:
    """No two candidates have the same action type and target."""
    for action, count in Counter(map(get_action, case["candidates"])).items():
        if count > 1:
            yield f"{count} candidates are {action}"


@benchrun.invariant(scope="set")
def effects_match_references(cases: Iterator[Data]) -> Iterator[Finding]:
    """The references of a pair's two cases differ as its `expected_effect` says."""
    members_by_pair: dict[str, list[Action]] = defaultdict(list)
    for case in cases:
        for pair in case.get("pairs", ()):
            members = members_by_pair[pair["pair_id"]]
            members.append(get_action(case["reference"]))
            expected_effect = pair["expected_effect"]
            if len(members) == 2 and not has_effect(members[0], members[1], expected_effect):
                message = (
                    f"the pair {show(pair['pair_id'])} expects {show(expected_effect, 100)}, "
                    f"but its references give {show(compute_effect(*members), 100)}"
                )
                yield Finding(message=message, case=case["case_id"])


@benchrun.invariant(scope="set")
def pairs_are_distinct(cases: Iterator[Data]) -> Iterator[Finding]:
    """No two pairs have the same two cases."""
    case_ids_by_pair = defaultdict(list)
    for case in cases:
        for pair in case.get("pairs", ()):
            case_ids_by_pair[pair["pair_id"]].append(case["case_id"])
    first_pair_ids: dict[frozenset[str], str] = {}
    for pair_id, case_ids in case_ids_by_pair.items():
        first_pair_id = first_pair_ids.setdefault(frozenset(case_ids), pair_id)
        if len(case_ids) == 2 and first_pair_id != pair_id:
            message = (
                f"the pairs {show(first_pair_id)} and {show(pair_id)} have the same cases; "
                "counterfactual_pair_accuracy counts them once, and details.protocol twice"
            )
            yield Finding(message=message, case=case_ids[0])


@benchrun.invariant(scope="set", blocks_scoring=True)
def pairs_name_cases(cases: Iterator[Data]) -> Iterator[Finding]:
    """Each row of `counterfactual-pairs.jsonl` has a unique id, and names two existing cases."""
    return get_attached_findings(cases, "pairs_name_cases", _FILE_NAMES)


@benchrun.invariant(scope="set")
def manifest_schema(cases: Iterator[Data]) -> Iterator[Finding]:
    """`manifest.json` is for v0.1, and has the count of cases and both files' hashes."""
    return get_attached_findings(cases, "manifest_schema", _FILE_NAMES)


@benchrun.invariant(scope="set", blocks_scoring=True)
def file_hashes(cases: Iterator[Data]) -> Iterator[Finding]:
    """Each file has the SHA-256 that the manifest gives it."""
    return get_attached_findings(cases, "file_hashes", _FILE_NAMES)


@benchrun.invariant(scope="set", blocks_scoring=True)
def manifest_counts(cases: Iterator[Data]) -> Iterator[Finding]:
    """The manifest's counts of cases and pairs are true."""
    return get_attached_findings(cases, "manifest_counts", _FILE_NAMES)


INVARIANTS = (
    reference_is_offered,
    candidates_are_distinct,
    effects_match_references,
    pairs_are_distinct,
    pairs_name_cases,
    manifest_schema,
    file_hashes,
    manifest_counts,
)
