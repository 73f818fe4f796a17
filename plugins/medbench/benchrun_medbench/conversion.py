"""Convert between benchrun's per-case records and the per-request rows of MedBench's files."""

import json
from collections.abc import Iterator

from benchrun_medbench.layout import OBS, Data


def blind_case(case: Data) -> Data:
    """Return the part of a case that a model may see."""
    visible = {key: case[key] for key in ("dataset", "parent_id", "requests")}
    if case["requests"]:
        # Leakage checks compare `task`. Duplicate questions can differ in their ids, shuffles and
        # model, so `task` is only the first request's body, without the model.
        visible["task"] = json.loads(case["requests"][0]["body"]) | {"model": None}
    return visible


def build_prediction(view: Data, answers: list[Data]) -> Data:
    """Build a prediction from one answer per request of `view`."""
    responses = [
        {key: request[key] for key in ("variant", "id", "request_sha256")} | answer
        for request, answer in zip(view["requests"], answers, strict=True)
    ]
    return {"responses": responses}


def build_template(view: Data) -> Data:
    """Return a prediction whose answers are all `null`."""
    blank_answers = [
        dict.fromkeys(["noul"] if request["variant"] == OBS else ["choice", "probabilities"])
        for request in view["requests"]
    ]
    return build_prediction(view, blank_answers)


def dump_requests(view: Data) -> Iterator[Data]:
    """Yield the rows that `benchrun blind` writes for one case."""
    for request in view["requests"]:
        yield {
            "dataset": view["dataset"],
            "variant": request["variant"],
            "id": request["id"],
            "parent_id": view["parent_id"],
            "body": json.loads(request["body"]),
            "request_sha256": request["request_sha256"],
        }


def dump_responses(record: Data) -> Iterator[Data]:
    """Return the rows of a predictions file for one case."""
    dataset = record["id"].partition("/")[0]
    return ({"dataset": dataset} | response for response in record["responses"])
