"""Read the cases of a release, add each case's pairs to it, and check the manifest."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import benchrun
from benchrun import Finding, Record, Source, show
from benchrun_triagebench.release_files import (
    ActualCount,
    attach_findings,
    check_manifest,
    locate_release,
    read_validated,
)
from benchrun_triagebench.v01.case import CASES_FILE, PAIRS_FILE

_SCHEMAS = Path(__file__).with_name("schemas")


def load_cases(source: Source) -> Iterable[Record | Finding] | None:
    """Load a release directory or `cases.jsonl`. Return `None` for any other source."""
    release = locate_release(source, CASES_FILE)
    if release is None:
        return None
    directory, cases_file = release
    items = list(benchrun.read_records(cases_file))
    cases = [item for item in items if isinstance(item, Record)]
    counts = {"cases": ActualCount(CASES_FILE, len(cases))}
    findings: dict[str, Iterable[Finding]] = {}
    if (directory.path / PAIRS_FILE).is_file():
        pairs, errors = read_validated(directory.file(PAIRS_FILE), _SCHEMAS / "pair.schema.json")
        errors = errors or list(_check_pairs(pairs, cases))
        findings["pairs_name_cases"] = errors
        if not errors:
            counts["counterfactual_pairs"] = ActualCount(PAIRS_FILE, len(pairs))
            _attach_pairs(pairs, cases)
    findings |= check_manifest(
        directory, _SCHEMAS / "manifest.schema.json", (CASES_FILE, PAIRS_FILE), counts
    )
    attach_findings(cases, findings)
    return items


def _check_pairs(pairs: Sequence[Record], cases: Sequence[Record]) -> Iterator[Finding]:
    case_ids = set(map(_get_case_id, cases))
    seen_pair_ids = set()
    for pair in pairs:
        pair_id = pair.data["pair_id"]
        if pair_id in seen_pair_ids:
            yield pair.finding("", "error", f"duplicate pair {show(pair_id)}; remove one row")
        seen_pair_ids.add(pair_id)
        member_ids = _get_member_ids(pair)
        if len(set(member_ids)) == 1:
            message = f"the pair {show(pair_id)} names the case {show(member_ids[0])} twice"
            yield pair.finding("", "error", message)
        for case_id in member_ids:
            if case_id not in case_ids:
                message = f"the pair {show(pair_id)} names {show(case_id)}, not in {CASES_FILE}"
                yield pair.finding("", "error", message)


def _attach_pairs(pairs: Sequence[Record], cases: Sequence[Record]) -> None:
    """Set each case's `pairs`, so that the scorer receives them and a lock covers them."""
    pairs_by_case = defaultdict(list)
    for pair in sorted(pairs, key=lambda pair: pair.data["pair_id"]):
        for case_id in _get_member_ids(pair):
            effect = dict(pair.data["expected_effect"])
            pairs_by_case[case_id].append(
                {"pair_id": pair.data["pair_id"], "expected_effect": effect}
            )
    for case in cases:
        case.data["pairs"] = pairs_by_case[_get_case_id(case)]


def _get_case_id(case: Record) -> str:
    return str(case.data.get("case_id"))  # the case has not been validated yet


def _get_member_ids(pair: Record) -> list[str]:
    return [pair.data[role]["case_id"] for role in ("baseline", "counterfactual")]
