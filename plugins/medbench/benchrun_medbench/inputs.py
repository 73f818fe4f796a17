"""Read requests without gold, as written by `benchrun blind` or by the hub's dataset viewer.

A viewer row has `body_json`, the body as text, instead of `body`.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal

import benchrun
from benchrun import listing, show
from benchrun_medbench import conversion
from benchrun_medbench.layout import VARIANTS, Data, encode_json, hash_text, load_schema
from benchrun_medbench.manifest import parse_name_list

_RESTRICTED_KEY = "$restricted"
_ID_FIELDS = ("dataset", "variant", "id", "parent_id")
# Read a table's body as text, because the cell parser would reformat its numbers.
_FIELDS: Mapping[str, Literal["id", "text"]] = {
    **dict.fromkeys(_ID_FIELDS, "id"),
    "body": "text",
    "body_json": "text",
    "request_sha256": "text",
}


def load_views(
    source: benchrun.Source, context: benchrun.Context
) -> Iterator[benchrun.Record | benchrun.Finding]:
    """Yield one view per parent, identical to the view that `benchrun_blind` builds from gold."""
    parents: dict[tuple[str, str], benchrun.Record] = {}
    line_by_key: dict[tuple[str, ...], int | None] = {}
    for row in benchrun.read_records(replace(source, fields=_FIELDS)):
        if isinstance(row, benchrun.Finding):
            yield row
            continue
        try:
            request = _parse_request(row)
        except ValueError as error:
            yield row.finding("inputs.malformed", "error", str(error))
            continue
        dataset = row.data["dataset"]
        parent = row.data["parent_id"]
        key = (dataset, request["variant"], request["id"])
        if key in line_by_key:
            message = f"the request {show('/'.join(key), 200)} is also at line {line_by_key[key]}"
            yield row.finding("inputs.ids", "error", f"{message}; remove the duplicate")
            continue
        line_by_key[key] = row.line
        if (dataset, parent) not in parents:
            case = {"dataset": dataset, "parent_id": parent, "requests": []}
            parents[dataset, parent] = benchrun.Record(case, row.path, row.line)
        case = parents[dataset, parent].data
        case["requests"].append(request)
        if row.data.get(_RESTRICTED_KEY):
            case[_RESTRICTED_KEY] = True
    if parents:
        yield from _select_views(list(parents.values()), context)


def _parse_request(row: benchrun.Record) -> Data:
    """Convert a row to an entry of a case's `requests`. Raise `ValueError` if it is invalid."""
    data = row.data
    if row.problem:
        raise ValueError(row.problem)
    body = data.get("body_json") or data.get("body")
    missing = [name for name in _ID_FIELDS if not isinstance(data.get(name), str)]
    if body is None:
        missing.append("body or body_json")
    if missing:
        raise ValueError(f"the row lacks {listing(missing)}; found {listing(data)}")
    if data["variant"] not in VARIANTS:
        raise ValueError(f"the variant {show(data['variant'])} is not one of {listing(VARIANTS)}")
    try:
        body = json.loads(body) if isinstance(body, str) else body
        text = encode_json(body)
    except ValueError, RecursionError:
        raise ValueError("the body is not valid JSON") from None
    digest = hash_text(text)
    if data.get("request_sha256") not in (None, digest):
        raise ValueError(
            "the body does not match request_sha256: it was modified or its keys were sorted; "
            "export it again"
        )
    fields = {"id": data["id"], "parent_id": data["parent_id"], "request_sha256": digest}
    if violations := load_schema("request").violations(fields | {"body": body}):
        # The violation's own message could quote a restricted input.
        raise ValueError(f"{violations[0].field} is not valid in a System One request")
    return {"variant": data["variant"], "id": data["id"], "request_sha256": digest, "body": text}


def _select_views(
    parents: list[benchrun.Record], context: benchrun.Context
) -> Iterator[benchrun.Record]:
    """Yield the views that the options select, with their requests in gold's order."""
    available_datasets = list(dict.fromkeys(record.data["dataset"] for record in parents))
    datasets = parse_name_list("dataset", context.options["datasets"], available_datasets)
    variants = parse_name_list("variant", context.options["variants"], VARIANTS)
    for record in parents:
        case = record.data
        case["requests"] = sorted(
            (request for request in case["requests"] if request["variant"] in variants),
            key=lambda request: (VARIANTS.index(request["variant"]), request["id"]),
        )
        if case["dataset"] in datasets and case["requests"]:
            view = {"id": f"{case['dataset']}/{case['parent_id']}"} | conversion.blind_case(case)
            if _RESTRICTED_KEY in case:
                view[_RESTRICTED_KEY] = True
            yield replace(record, data=view)
