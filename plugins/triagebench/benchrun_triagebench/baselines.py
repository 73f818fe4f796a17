"""The baselines that use only the visible fields. The core adds `oracle`."""

import benchrun
from benchrun_triagebench import ids
from benchrun_triagebench.task import ASK, ASSESS, Data


def predict_random(view: Data) -> Data:
    """Choose a pseudo-random candidate, seeded by the case id so that runs are reproducible."""
    candidates = view["candidate_actions"]
    index = ids.draw_stable_index(len(candidates), "baseline", view["case_id"])
    return _make_prediction(candidates[index])


def predict_first_candidate(view: Data) -> Data:
    return _make_prediction(view["candidate_actions"][0])


def predict_ask(view: Data) -> Data:
    return _predict_first_of_type(view, ASK)


def predict_assess(view: Data) -> Data:
    return _predict_first_of_type(view, ASSESS)


def _predict_first_of_type(view: Data, action_type: str) -> Data:
    for candidate in view["candidate_actions"]:
        if candidate["action_type"] == action_type:
            return _make_prediction(candidate)
    # A malformed case may have no candidate of this type, but still needs a prediction.
    return predict_first_candidate(view)


def _make_prediction(candidate: Data) -> Data:
    return {"action_type": candidate["action_type"], "candidate_id": candidate["candidate_id"]}


BASELINES = (
    benchrun.Baseline("random", predict_random, "Any candidate, drawn from the case's id."),
    benchrun.Baseline(
        "first-candidate", predict_first_candidate, "The candidate that is listed first."
    ),
    benchrun.Baseline("always-ask", predict_ask, "The first question that is listed."),
    benchrun.Baseline("always-assess", predict_assess, "The assessment."),
)
