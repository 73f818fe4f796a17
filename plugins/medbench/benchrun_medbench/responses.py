"""Extract the answer from a prediction row, in any of the accepted formats."""

import math
from typing import Any

import benchrun
from benchrun import listing, show
from benchrun_medbench.layout import NOUL_FROM_CHOICE, OBS, Data

ANSWER_FIELDS = ("choice", "probabilities", "noul")
SCORED_FIELDS = ("response", "choice", "noul", "status")
_USED_FIELDS = {"dataset", "variant", "id", "probabilities", "error_kind", *SCORED_FIELDS}


def extract_answer(row: benchrun.Record, variant: str) -> Data:
    """Return a row's `choice` and `probabilities`, or its `noul`.

    Return `error_kind` for a failed request, `problem` for an invalid row, and an empty dict for a
    row of the blank template. The values are validated later, against the request's options.
    """
    data = row.data
    if row.problem:
        return {"problem": row.problem}
    if row.repeated_keys:
        duplicate_keys = [key for key in row.repeated_keys if key.partition(".")[0] in _USED_FIELDS]
        if duplicate_keys:
            keys = listing(map(show, duplicate_keys))
            return {"problem": f"duplicate key {keys} with different values"}
    status = "ok" if data.get("status") is None else str(data["status"]).strip().lower()
    if status == "error":
        return {"error_kind": str(data.get("error_kind") or "no error_kind").strip()}
    if status != "ok":
        return {"problem": f'the status is {show(data["status"])}, not "ok" or "error"'}
    if data.get("response") is not None:
        return _extract_from_response(data, "noul" if variant == OBS else "choice")
    answer = _select_answer_fields(data)
    if data.get(NOUL_FROM_CHOICE) is True:
        answer[NOUL_FROM_CHOICE] = True
    return answer


def _extract_from_response(data: Data, question_type: str) -> Data:
    """Extract the answer from a row that contains a complete System One reply.

    `question_type` is `choice` or `noul`, which is also the name of the answer field.
    """
    decision = _get_member(_get_member(data["response"], "answers"), "decision")
    if not isinstance(decision, dict):
        return {"problem": f"the response has no answers.decision: {show(data['response'])}"}
    if decision.get("type") not in (None, question_type):
        actual_type = show(decision["type"])
        return {"problem": f"the answer's type is {actual_type}, not {show(question_type)}"}
    if data.get(question_type) not in (None, decision.get(question_type)):
        return {"problem": f"{question_type} differs between the row and its response"}
    answer = _select_answer_fields(decision)
    if not answer:
        return {"problem": f"the response has no {question_type}"}
    # The authors' runner also writes top-level probabilities. Those in the response take
    # precedence.
    row_probabilities = data.get("probabilities")
    if row_probabilities is None:
        return answer
    probabilities = (
        answer["probabilities"] if "probabilities" in answer else _sanitize_value(row_probabilities)
    )
    return {"probabilities": probabilities, **answer}


def extract_model(row: benchrun.Record) -> str | None:
    """Return the name of the model that answered, or `None` for a failed request."""
    if row.data.get("status") == "error":
        return None
    model = _get_member(row.data.get("response"), "model") or row.data.get("model")
    if not isinstance(model, str):
        return None
    return model.strip() or None


def _get_member(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _select_answer_fields(data: Data) -> Data:
    answer = {}
    for field in ANSWER_FIELDS:
        if (value := data.get(field)) is not None:
            answer[field] = _sanitize_value(value)
    return answer


def _sanitize_value(value: Any) -> Any:
    """Convert NaN and infinities in `value` to strings, and drop `null` members.

    benchrun rejects a whole prediction that contains NaN. A string invalidates only one response.
    """
    if isinstance(value, float):
        return value if math.isfinite(value) else show(value)
    if isinstance(value, dict):
        # Fast path: a dict of finite floats, such as the probabilities, needs no copy.
        for member in value.values():
            if type(member) is not float or not math.isfinite(member):
                return {
                    key: _sanitize_value(item) for key, item in value.items() if item is not None
                }
    elif isinstance(value, list):
        return [_sanitize_value(item) for item in value]
    return value
