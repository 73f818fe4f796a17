"""The invariants about how a release is stored: its files, and the text of its requests."""

from collections.abc import Iterator

import benchrun
from benchrun import listing, show
from benchrun_medbench.bodies import BodyInspection, inspect_bodies
from benchrun_medbench.layout import ANSWERS, LOCATIONS_KEY, Data
from benchrun_medbench.locations import Findings, get_locations, make_request_finding


@benchrun.invariant(scope="set")
def file_hashes(cases: Iterator[Data]) -> Findings:
    """Each file has the SHA-256 that the manifest gives it."""
    return _get_load_findings(cases, "file_hashes")


@benchrun.invariant(scope="set")
def manifest_counts(cases: Iterator[Data]) -> Findings:
    """The manifest's counts of datasets, parents, classes and requests are true."""
    return _get_load_findings(cases, "manifest_counts")


@benchrun.invariant()
def request_hashes(case: Data) -> Findings:
    """Each `request_sha256` is the hash of its body."""
    for request, inspection in _inspect_requests(case):
        actual_hash = inspection.sha256
        if actual_hash is None:
            yield make_request_finding(
                case, request, "the body is not strict JSON, so it has no hash"
            )
        elif actual_hash != request["request_sha256"]:
            message = (
                f"request_sha256 starts {request['request_sha256'][:12]}, but the hash of "
                f"json.dumps(body, ensure_ascii=False) starts {actual_hash[:12]}"
            )
            yield make_request_finding(case, request, message)


@benchrun.invariant()
def no_reference_in_requests(case: Data) -> Findings:
    """No request contains a field that is named like a reference."""
    for request, inspection in _inspect_requests(case):
        row_fields = get_locations(case, request["variant"]).get("references_in_rows", {})
        if fields := [*row_fields.get(request["id"], ()), *inspection.reference_fields]:
            message = (
                f"the request contains {listing(map(show, fields))}; keep references in {ANSWERS}"
            )
            yield make_request_finding(case, request, message)


@benchrun.cache_per_case
def _inspect_requests(case: Data) -> list[tuple[Data, BodyInspection]]:
    """Pair each request with the inspection of its body. Two invariants share the result."""
    bodies = [request["body"] for request in case["requests"]]
    return list(zip(case["requests"], inspect_bodies(bodies), strict=True))


def _get_load_findings(cases: Iterator[Data], check: str) -> Findings:
    """Return the findings for `check` that `load_cases` attached to the first case."""
    findings = next(cases, {}).get(LOCATIONS_KEY, {}).get(check)
    if findings is None:
        raise benchrun.Skip("requires the release's files and a valid first case")
    return (benchrun.Finding(**fields) for fields in findings)
