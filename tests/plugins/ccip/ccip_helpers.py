"""The bundled example, and variations of its first case.

EX-01-A, whose gold order is A3 A4 A1 A2:

    item            starts            step  effect               rules
    P1 diagnosis    active_confirmed  A1    T1 initiated         needs M1; C1 blocks it
    C1 constraint   active_confirmed  A2    T1 active_confirmed  needs T1 initiated
    T1 treatment    withheld          A3    M1 active_confirmed
    M1 monitoring   inactive          A4    C1 resolved          needs M1, and C1 active
                                      A5    T1 discontinued      excludes A1

In its twin, C1 starts resolved and the gold order is A3 A1 A2.
"""

from copy import deepcopy

import benchrun
from helpers import ROOT, read_jsonl

EXAMPLE = ROOT / "plugins/ccip/benchrun_ccip/example"
GOLD = read_jsonl(EXAMPLE / "data/train.jsonl")
PREDICTIONS = read_jsonl(EXAMPLE / "predictions.jsonl")
CASE, TWIN = GOLD[:2]
ACTIVE = "active_confirmed"


def make_condition(item, state):
    """Return the condition that `item` is in `state`."""
    return {"item_id": item, "state": state}


def make_plan(order, **members):
    """Return a plan object, from intervention ids that are separated by spaces."""
    return {"intervention_order": order.split(), **members}


def make_branch(name, item, state, order):
    return make_plan(order, branch_id=name, condition=make_condition(item, state))


def make_resolution(old_state, new_state, intervention):
    """Return an entry of the resolution path, for the constraint C1."""
    return {
        "constraint_id": "C1",
        "from_state": old_state,
        "to_state": new_state,
        "intervention_id": intervention,
    }


CORRECT_ANSWERS = {
    "final_state": {"P1": ACTIVE, "C1": "resolved", "T1": ACTIVE, "M1": ACTIVE},
    "blocked_interventions": ["A1", "A2", "A4"],
    "constraint_resolution_path": [make_resolution(ACTIVE, "resolved", "A4")],
    "conditional_branches": [],
    "preserved_items": ["P1"],
    "established_items": ["T1", "M1"],
}


def edit_case(edits):
    """Return EX-01-A with a new value at each dotted path. `+` appends; `None` means absent.

    The counts of branches and rules in `complexity_components` follow the edits.
    """
    case = deepcopy(CASE)
    for path, value in edits.items():
        *parents, last_key = (int(key) if key.isdigit() else key for key in path.split("."))
        node = case
        for key in parents:
            node = node[key]
        if last_key == "+":
            node.append(deepcopy(value))
        else:
            node[last_key] = deepcopy(value)
    if not any(path.startswith("complexity_components") for path in edits):
        counts = case["complexity_components"]
        counts.update({field: len(case[field] or ()) for field in counts if field in case})
    return case


def make_pair(edits=None):
    """Return the gold records of the pair EX-01. The edited case, EX-01-A, is on line 2."""
    return [TWIN, edit_case(edits or {})]


def make_prediction(order="A3 A4 A1 A2", **answers):
    """Return a prediction for EX-01-A that is correct except for `order` and `answers`."""
    answers = make_plan(order) | CORRECT_ANSWERS | answers
    return {"scenario_id": "EX-01-A"} | {
        f"predicted_{name}": answer for name, answer in answers.items()
    }


def score_case(order="A3 A4 A1 A2", edits=None, options=None, **answers):
    """Score `make_prediction(order, **answers)` against the edited case; return its result."""
    predictions = [PREDICTIONS[1], make_prediction(order, **answers)]
    return get_case_result(benchrun.score("ccip", make_pair(edits), predictions, options=options))


def get_case_result(report, case_id="EX-01-A"):
    (case,) = [case for case in report.cases if case.id == case_id]
    return case


def get_metric_values(report):
    return {name: metric.value for name, metric in report.metrics.items()}


def run_baseline(name, gold=GOLD, **kwargs):
    return list(benchrun.baseline("ccip", gold, name, **kwargs))
