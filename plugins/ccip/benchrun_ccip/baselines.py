"""The four baselines, in the order of the table under "Baselines" in `spec/ccip.md`."""

import benchrun
from benchrun_ccip.answers import GOLD_FIELDS, build_reference_answers
from benchrun_ccip.planner import find_plan
from benchrun_ccip.replay import find_state_violations, replay_order
from benchrun_ccip.scenario import ESTABLISHED_STATES, UNKNOWN, Data, Resolution
from benchrun_ccip.scenario_reader import read_scenario


def predict_oracle(case: Data) -> Data:
    """Predict every reference answer."""
    scenario = read_scenario(case)
    answers = build_reference_answers(scenario)
    # These two are compared as tuples, but a prediction file holds them as objects.
    answers["constraint_resolution_path"] = [change._asdict() for change in scenario.resolutions]
    answers["conditional_branches"] = [
        {"intervention_order": list(branch.order)} for branch in scenario.branches
    ]
    for name, field in GOLD_FIELDS.items():
        # Only an exact copy of an unread field earns full credit. It is copied if it has the JSON
        # type that the prediction schema asks for.
        if field in scenario.unread and type(case[field]) is type(answers[name]):
            answers[name] = case[field]
    return {f"predicted_{name}": answer for name, answer in answers.items()}


def predict_state_projection(case: Data) -> Data:
    """Predict the gold order and the gold final state, and nothing else."""
    return predict_order_only(case) | {
        "predicted_final_state": predict_oracle(case)["predicted_final_state"]
    }


def predict_order_only(case: Data) -> Data:
    """Predict the gold order, and nothing else."""
    return {"predicted_intervention_order": list(read_scenario(case).gold_order)}


def predict_with_planner(view: Data) -> Data:
    """Search for a plan, and derive the other answers from it as the prompt defines them."""
    scenario = read_scenario(view)
    order = find_plan(scenario)
    replayed = replay_order(scenario, order)
    item_types = {name: item.type for name, item in scenario.items.items()}

    changed_items = set()
    resolutions = []
    for step in replayed.steps:
        for item, old_state, new_state in step.changes:
            changed_items.add(item)
            if item_types.get(item) == "constraint" and new_state != UNKNOWN:
                resolutions.append(Resolution(item, old_state or "", new_state, step.intervention))

    return {
        "predicted_intervention_order": list(order),
        "predicted_final_state": {
            item: state for item, state in replayed.final_state.items() if state != UNKNOWN
        },
        "predicted_blocked_interventions": [
            name
            for name in scenario.interventions
            if any(find_state_violations(scenario, name, scenario.current_state))
        ],
        "predicted_constraint_resolution_path": [change._asdict() for change in resolutions],
        # Open questions are described only in prose, which the planner cannot read.
        "predicted_conditional_branches": [],
        "predicted_preserved_items": [item for item in item_types if item not in changed_items],
        "predicted_established_items": [
            item
            for item, item_type in item_types.items()
            if item in changed_items
            and replayed.final_state[item] in ESTABLISHED_STATES
            and item_type not in ("diagnosis", "constraint")
        ],
    }


BASELINES = (
    benchrun.Baseline("oracle", predict_oracle, "Every reference answer.", reads_gold=True),
    benchrun.Baseline("order-only", predict_order_only, "The gold order alone.", reads_gold=True),
    benchrun.Baseline(
        "state-projection",
        predict_state_projection,
        "The gold order and final state.",
        reads_gold=True,
    ),
    benchrun.Baseline(
        "planner", predict_with_planner, "A safe plan, found from the visible fields alone."
    ),
)
