"""The authors' two baselines. The core adds `oracle`."""

import benchrun
from benchrun_triagebench import ids
from benchrun_triagebench.task import Data
from benchrun_triagebench.v02.task import ANSWER_FIELD, LETTERS


def predict_first_option(view: Data) -> Data:
    return {ANSWER_FIELD: view["model_input"]["options"][0]["option_id"]}


def predict_random(view: Data) -> Data:
    """Choose a pseudo-random option, seeded by the task id so that runs are reproducible."""
    return {ANSWER_FIELD: LETTERS[ids.draw_stable_index(len(LETTERS), "baseline", view["task_id"])]}


BASELINES = (
    benchrun.Baseline("first-option", predict_first_option, "The option that is listed first."),
    benchrun.Baseline("random", predict_random, "Any option, drawn from the task's id."),
)
