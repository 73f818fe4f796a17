"""The baseline predictors. `BASELINES` registers and describes them."""

from math import fsum

import benchrun
from benchrun_medbench.cases import (
    get_canonical_mapping,
    get_question,
    get_requests,
    get_variant_accepted_labels,
)
from benchrun_medbench.conversion import build_prediction
from benchrun_medbench.layout import OBS, Data, hash_text
from benchrun_medbench.scoring import find_gold_errors


def predict_oracle(case: Data) -> Data:
    if errors := find_gold_errors(case):
        raise benchrun.DataError(f"case {case['id']} has no valid reference", errors)

    def make_answer(request: Data) -> Data:
        variant = request["variant"]
        correct_label = get_variant_accepted_labels(case, variant)[0]
        display_label = next(
            key
            for key, label in get_canonical_mapping(case, variant).items()
            if label == correct_label
        )
        return _make_certain_answer(request, display_label)

    return build_prediction(case, [make_answer(request) for request in case["requests"]])


def predict_uniform(view: Data) -> Data:
    def make_answer(request: Data) -> Data:
        if request["variant"] == OBS:
            return {"noul": 0.5}
        return _make_weighted_choice(dict.fromkeys(get_question(request).criteria, 1))

    return build_prediction(view, [make_answer(request) for request in view["requests"]])


def predict_last_option(view: Data) -> Data:
    def get_last_option(request: Data) -> str:
        if request["variant"] == OBS:
            return str(get_requests(view, OBS)[-1]["id"])
        return list(get_question(request).criteria)[-1]

    return build_prediction(
        view,
        [_make_certain_answer(request, get_last_option(request)) for request in view["requests"]],
    )


def predict_random(view: Data) -> Data:
    def make_answer(request: Data) -> Data:
        def draw_number(key: str) -> float:
            """Return a pseudo-random number in (0, 1], derived from the request hash and `key`."""
            return (int(hash_text(request["request_sha256"] + key)[:8], 16) + 1) / 16**8

        if request["variant"] == OBS:
            return {"noul": draw_number("")}
        return _make_weighted_choice(
            {label: draw_number(label) for label in get_question(request).criteria}
        )

    return build_prediction(view, [make_answer(request) for request in view["requests"]])


def _make_certain_answer(request: Data, selected: str) -> Data:
    """Return an answer with probability 1 for `selected`, a displayed label or an OBS query id."""
    if request["variant"] == OBS:
        return {"noul": float(request["id"] == selected)}
    return _make_weighted_choice(
        {label: label == selected for label in get_question(request).criteria}
    )


def _make_weighted_choice(weights: dict[str, float]) -> Data:
    """Return an answer that chooses the first largest weight, with the weights normalized."""
    total = fsum(weights.values())
    return {
        "choice": max(weights, key=weights.__getitem__),
        "probabilities": {label: weight / total for label, weight in weights.items()},
    }


BASELINES = (
    benchrun.Baseline(
        "oracle", predict_oracle, "The first accepted option, with certainty.", reads_gold=True
    ),
    benchrun.Baseline(
        "uniform", predict_uniform, "Equal probabilities, and the first option shown."
    ),
    benchrun.Baseline("last-option", predict_last_option, "The last option shown, with certainty."),
    benchrun.Baseline("random", predict_random, "Probabilities drawn from each request's hash."),
)
