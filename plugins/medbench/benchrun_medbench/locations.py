"""Create findings that point to the file and line from which a part of a case was loaded."""

from collections.abc import Iterator

import benchrun
from benchrun_medbench.layout import LOCATIONS_KEY, REQUESTS, Data

Findings = Iterator[benchrun.Finding]


def get_locations(case: Data, variant: str) -> Data:
    """Return the line numbers of a case's rows in one variant, by file name."""
    locations: Data = case.get(LOCATIONS_KEY, {}).get(variant, {})
    return locations


def quote_input(case: Data, text: str) -> str:
    """Quote input text for a message, or redact it if the release is restricted."""
    return "[restricted]" if case.get(LOCATIONS_KEY, {}).get("restricted") else benchrun.show(text)


def make_case_finding(message: str) -> benchrun.Finding:
    """Return a finding that benchrun locates at the case's row in the dataset's `answers.jsonl`."""
    return benchrun.Finding(message=message)


def make_file_finding(
    case: Data, variant: str, file: str, message: str, request_id: str | None = None
) -> benchrun.Finding:
    """Return a finding at the case's row in one of a variant's files."""
    if LOCATIONS_KEY not in case:  # the case was created in Python, not read from a release
        return make_case_finding(f"{variant}: {message}")
    line = get_locations(case, variant).get(file)
    if isinstance(line, dict):  # a parent has several requests, each with a line
        line = line.get(request_id)
    path = f"{case[LOCATIONS_KEY]['folder']}/{variant}/{file}"
    return benchrun.Finding(message=message, path=path, line=line)


def make_request_finding(case: Data, request: Data, message: str) -> benchrun.Finding:
    return make_file_finding(case, request["variant"], REQUESTS, message, request["id"])
