"""Convert a case's responses into one decision per variant, in canonical labels.

This implements the rules "Choice" and "OBS" of spec/medbench.md.
"""

from collections.abc import Mapping
from math import fsum
from typing import Any, Literal, NamedTuple

import benchrun
from benchrun import listing, show
from benchrun_medbench.cases import get_canonical_mapping, get_question, get_requests
from benchrun_medbench.layout import LOCATIONS_KEY, OBS, Data

LENGTH_ERRORS = ("context_length", "server_input_too_long")
_ROUNDING_TOLERANCE = 1e-12  # so that 3 * 0.33 is within 0.01 of 1
FailureCause = Literal["missing", "invalid", "failed", "too_long"]


class Decision(NamedTuple):
    label: str
    probabilities: dict[str, float] | None
    """By canonical label, summing to 1. `None` if the model gave only a choice."""


class Failure(NamedTuple):
    """The reason that a variant has no decision, and the location of the response."""

    variant: str
    cause: FailureCause
    message: str
    path: str | None
    line: int | None


class _InvalidResponseError(Exception):
    def __init__(self, message: str, cause: FailureCause = "invalid") -> None:
        super().__init__(message)
        self.cause: FailureCause = cause


def read_decisions(
    case: Data, prediction: Data, context: benchrun.Context
) -> tuple[dict[str, Decision], list[Failure]]:
    """Return the decision of each answered variant, and the failures of the other variants."""
    responses = {
        (response["variant"], response["id"]): response
        for response in prediction.get("responses", ())
    }
    decisions = {}
    failures = []
    for variant in case["variants"]:
        requests = get_requests(case, variant)
        to_canonical = get_canonical_mapping(case, variant)
        nouls: dict[str, float] = {}
        for request in requests:
            try:
                answer = _validate_response(responses.get((variant, request["id"])))
                if variant == OBS:
                    nouls[request["id"]] = _read_noul(answer)
                else:
                    decisions[variant] = _read_choice_decision(
                        answer, request, to_canonical, context
                    )
            except _InvalidResponseError as error:
                subject = variant
                if request["id"] != case["parent_id"]:
                    subject += f" {show(request['id'])}"
                failures.append(_make_failure(prediction, request, subject, error))
        if variant == OBS and len(nouls) == len(requests):
            try:
                nouls_by_label = {label: nouls[query] for query, label in to_canonical.items()}
                decisions[variant] = _read_obs_decision(nouls_by_label)
            except _InvalidResponseError as error:
                failures.append(_make_failure(prediction, requests[0], variant, error))
    return decisions, failures


def _validate_response(response: Data | None) -> Data:
    """Return `response`. Raise `_InvalidResponseError` if it is missing, failed or malformed."""
    if response is None:
        raise _InvalidResponseError("there is no response", "missing")
    if "error_kind" in response:
        cause: FailureCause = "too_long" if response["error_kind"] in LENGTH_ERRORS else "failed"
        raise _InvalidResponseError(
            f"the request failed with {show(response['error_kind'])}", cause
        )
    if "problem" in response:
        raise _InvalidResponseError(response["problem"])
    return response


def _read_choice_decision(
    answer: Data, request: Data, to_canonical: Mapping[str, str], context: benchrun.Context
) -> Decision:
    """Return the stated `choice` as the decision, even if another option is more probable."""
    options = get_question(request).criteria
    if answer.get("choice") is None:
        raise _InvalidResponseError("the response has no choice")
    choice = context.repair(answer["choice"], options)
    if not isinstance(choice, str) or choice not in options:
        raise _InvalidResponseError(f"the choice {show(choice)} is not one of {listing(options)}")
    if "probabilities" not in answer:
        return Decision(to_canonical[choice], None)

    # The probabilities must sum to 1 within the tolerance, and are divided by their sum.
    probabilities = _validate_probabilities(answer["probabilities"], options, context)
    total = fsum(probabilities.values())
    tolerance = context.options["probability_tolerance"]
    if abs(total - 1) > tolerance + _ROUNDING_TOLERANCE:
        message = f"the probabilities sum to {total:.6g}, not to 1 within {tolerance:g}"
        raise _InvalidResponseError(message)
    return Decision(
        to_canonical[choice], {to_canonical[key]: p / total for key, p in probabilities.items()}
    )


def _validate_probabilities(
    raw_value: Any, options: Mapping[str, str], context: benchrun.Context
) -> dict[str, float]:
    """Return the probabilities, which must cover exactly the `options` and lie in [0, 1]."""
    if not isinstance(raw_value, dict):
        message = f"the probabilities must be an object keyed by option, not {show(raw_value)}"
        raise _InvalidResponseError(message)
    if raw_value.keys() != options.keys():
        keys = [context.repair(key, options) for key in raw_value]
        if sorted(keys) != sorted(options):
            message = f"the probabilities cover {listing(raw_value)}, not {listing(options)}"
            raise _InvalidResponseError(message)
        raw_value = dict(zip(keys, raw_value.values(), strict=True))
    probabilities: dict[str, float] = raw_value
    for key, value in probabilities.items():
        if not _is_probability(value):
            raise _make_probability_error(value, f"the probability of {key}")
    return probabilities


def _read_obs_decision(nouls: dict[str, float]) -> Decision:
    """Normalize the `noul` values to sum to 1, and return the largest as the decision."""
    total = fsum(nouls.values())
    if total == 0:
        raise _InvalidResponseError("every option's noul is 0")
    probabilities = {label: noul / total for label, noul in nouls.items()}
    # On a tie, `max` takes the first, and `nouls` is in the mapping's order.
    return Decision(max(probabilities, key=probabilities.__getitem__), probabilities)


def _is_probability(value: Any) -> bool:
    return (type(value) is float or type(value) is int) and 0 <= value <= 1


def _make_probability_error(value: Any, name: str) -> _InvalidResponseError:
    if value is None:
        return _InvalidResponseError(f"the response has no {name}")
    return _InvalidResponseError(f"{name} is {show(value)}, not a number from 0 to 1")


def _read_noul(answer: Data) -> float:
    if not _is_probability(answer.get("noul")):
        raise _make_probability_error(answer.get("noul"), "noul")
    return float(answer["noul"])


def _make_failure(
    prediction: Data, request: Data, subject: str, error: _InvalidResponseError
) -> Failure:
    """Return a failure located at the request's response, or at the run if there is none."""
    locations = prediction.get(LOCATIONS_KEY, {})
    path = locations.get("source")
    line = None
    responses = prediction.get("responses", ())
    for response, location in zip(responses, locations.get("responses", ()), strict=False):
        if (response["variant"], response["id"]) == (request["variant"], request["id"]):
            path, line = location
    return Failure(request["variant"], error.cause, f"{subject}: {error}", path, line)
