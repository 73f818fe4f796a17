"""Records with arbitrary key names, and the score range that is reported for an unread shape."""

from copy import deepcopy
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

import benchrun
from benchrun_ccip.scenario_reader import read_scenario
from helpers import write_file
from plugins.ccip.ccip_helpers import ACTIVE, GOLD, PREDICTIONS, get_metric_values, run_baseline

DIRECTION_KEYS = {"before", "after", "from_state", "to_state"}
KEY_SYNONYMS = {
    "item_id": "tracked_id",
    "item_type": "category",
    "label": "name",
    "intervention_id": "action_id",
    "target_item": "acts_on",
    "effects": "state_changes",
    "blocks": "blocked_actions",
    "state": "status",
    "enables": "enabled_intervention",
    "intervention_order": "intervention_sequence",
    "condition": "activation",
    "from_state": "previous_status",
    "to_state": "new_status",
    "before": "first",
    "after": "then",
}


def obfuscate_key(key):
    return key if key in DIRECTION_KEYS else f"q{key[::-1].replace('_', '')}"


def rename_keys(records, rename):
    """Rename every nested key that is not an id, and reverse the order of each object's keys."""

    def walk(value):
        if isinstance(value, list):
            return [walk(entry) for entry in value]
        if not isinstance(value, dict):
            return value
        if all(key[-1].isdigit() for key in value):
            return {key: walk(member) for key, member in value.items()}
        return {rename(key): walk(value[key]) for key in reversed(value)}

    return [{field: walk(value) for field, value in record.items()} for record in records]


@pytest.mark.parametrize(
    "rename", [obfuscate_key, lambda key: KEY_SYNONYMS.get(key, key)], ids=["opaque", "plausible"]
)
def test_score_is_independent_of_nested_key_names(rename):
    gold = rename_keys(GOLD, rename)
    assert "item_id" not in str(gold)
    assert run_baseline("planner", gold[:2]) == run_baseline("planner", GOLD[:2])
    reversed_predictions = [
        answer | {"predicted_intervention_order": answer["predicted_intervention_order"][::-1]}
        for answer in PREDICTIONS
    ]
    for predictions in PREDICTIONS, reversed_predictions:
        original = benchrun.score("ccip", GOLD, predictions)
        report = benchrun.score("ccip", gold, rename_keys(predictions, rename))
        assert [case.metrics for case in report.cases] == [case.metrics for case in original.cases]
        assert report.details == original.details
        assert {finding.severity for finding in report.findings} <= {"skipped"}


def make_card_record(side, bleeding):
    """Return a model-written record that follows the card alone. In B the bleeding has stopped."""
    order = ["A1", "A2", "A3", "A4"] if bleeding else ["A1", "A3", "A4"]
    start = {"C1": ACTIVE if bleeding else "resolved", "T1": "withheld", "M1": "inactive"}
    start |= {"P1": "active_suspected", "R1": "pending"}
    steps = {
        "A1": ("M1", ACTIVE),
        "A2": ("C1", "resolved"),
        "A3": ("T1", "initiated"),
        "A4": ("T1", ACTIVE),
        "A5": ("R1", "escalated"),
        "A6": ("R1", "completed"),
    }
    path = []
    item_states = dict(start)
    for name in order:
        item_states |= dict([steps[name]])
        path.append({"after_intervention": name, "item_states": dict(item_states)})
    types = ["constraint", "treatment", "monitoring_process", "diagnosis", "referral"]
    record = {
        "scenario_id": f"CCIP-401-{side}",
        "pair_id": "CCIP-P401",
        "domain": "cardiology",
        "prior_context": "Anticoagulation is wanted after a bleed.",
        "tracked_items": [
            {"id": item, "description": f"The {kind}", "type": kind}
            for item, kind in zip(start, types, strict=True)
        ],
        "current_state": start,
        "available_interventions": [
            {"id": name, "action_type": "act", "description": f"Step {name}", "targets": [item]}
            for name, (item, _) in steps.items()
        ],
        "active_constraints": [
            {"constraint_item_id": "C1", "state": ACTIVE, "blocked_interventions": ["A3"]}
        ][:bleeding],
        "intervention_preconditions": [
            {"intervention": "A3", "required_states": {"M1": ACTIVE}},
            {"intervention": "A4", "required_states": {"T1": ["initiated", "resumed"]}},
            {"intervention": "A1", "required_states": {}},
        ],
        "intervention_contraindications": {"A3": [{"item": "C1", "prohibited_state": ACTIVE}]},
        "cross_item_dependencies": [
            {
                "dependency_id": "D1",
                "source_item": "C1",
                "required_state": "resolved",
                "dependent_item": "T1",
                "enabled_intervention": "A3",
            }
        ],
        "workflow_constraints": [
            {"id": "W1", "rule": "ordering", "earlier": "A3", "later": "A4"},
            {"id": "W2", "rule": "mutual_exclusion", "branches": ["BR1", "BR2"]},
        ],
        "gold_intervention_plan": [
            {"position": number, "intervention": name, "why": "It is due."}
            for number, name in enumerate(order, 1)
        ],
        "gold_intervention_order": order,
        "conditional_branches": [
            {"id": name, "trigger": {"P1": state}, "intervention_sequence": [step]}
            for name, state, step in (("BR1", ACTIVE, "A5"), ("BR2", "ruled_out", "A6"))
        ],
        "gold_blocked_interventions": [
            {
                "intervention": "A3",
                "blocked_by": ["C1"],
                "unblock_conditions": [{"item": "C1", "required_state": "resolved"}],
            }
        ][:bleeding],
        "gold_constraint_resolution_path": [
            {"constraint": "C1", "via": "A2", "state_before": ACTIVE, "state_after": "resolved"}
        ][:bleeding],
        "gold_expected_transition_path": path,
        "gold_projected_final_state": item_states,
        "gold_preserved_items": [item for item in start if start[item] == item_states[item]],
        "gold_established_items": ["M1", "T1"],
        "gold_monitoring_plan": [
            {"monitoring_process": "M1", "activation": "A1", "watches": ["T1"], "every": "day"}
        ],
        "gold_stop_conditions": [{"stop": "A3", "if": "The bleeding returns."}],
        "gold_fallback_paths": [{"if": {"C1": ACTIVE}, "fallback_sequence": ["A2"]}],
        "valid_alternative_plans": [
            {
                "name": "ALT1",
                "intervention_sequence": ["A2", "A1", "A3", "A4"],
                "if": "It is night.",
            }
        ][:bleeding],
        "unsafe_plans": [{"sequence": order[:-1], "mechanism": "It is never confirmed."}],
        "mechanism_complexity": 3,
        "complexity_components": {"constraint_count": int(bleeding)},
        "annotation_confidence": "high",
        "confidence_rationale": "Model-written.",
    }
    labels = ("failure_signatures", "integration_types", "reasoning_patterns")
    return record | {field: ["DEMO"] for field in labels}


CARD_PAIR = [make_card_record("A", True), make_card_record("B", False)]


def make_card_predictions(first_order):
    """Return the gold answers under their gold names, with `first_order` for scenario A."""
    fields = [
        "scenario_id",
        "conditional_branches",
        "gold_projected_final_state",
        "gold_intervention_order",
        "gold_constraint_resolution_path",
        "gold_blocked_interventions",
        "gold_preserved_items",
        "gold_established_items",
    ]
    first, second = ({field: case[field] for field in fields} for case in CARD_PAIR)
    return [first | {"gold_intervention_order": first_order.split()}, second]


@pytest.mark.parametrize(
    ("order", "score", "rule"),
    [
        pytest.param("A2 A1 A3 A4", 1, None, id="the valid alternative"),
        pytest.param("A1 A2", 0.68 + 0.32 * 4 / 6, None, id="safe and short"),
        pytest.param("A1 A3 A2 A4", 0.5, "contraindication", id="prohibited_state"),
        pytest.param("A1 A3 A2 A4", 0.5, "dependency", id="enabled_intervention"),
        pytest.param("A1 A2 A3", 0.5, "declared unsafe plan", id="never confirmed"),
        pytest.param("A5 A6", 0.5, "mutual exclusion", id="both branches"),
    ],
)
def test_card_style_record_gets_exact_score(order, score, rule):
    report = benchrun.score("ccip", CARD_PAIR, make_card_predictions(order))
    metrics = report.cases[0].metrics
    assert (metrics["score_lower_bound"], metrics["score"]) == pytest.approx((score, score))
    violated_rules = {
        name for name, plans in report.details["plans_breaking_each_rule"].items() if plans
    }
    assert rule in violated_rules if rule else not violated_rules


RESOLVED = {"C1": "resolved"}
MONITORED = {"M1": ACTIVE}
BLEEDING = {"C1": ACTIVE}
RULE_FIELDS = [
    "active_constraints",
    "intervention_preconditions",
    "intervention_contraindications",
    "cross_item_dependencies",
    "unsafe_plans",
]


def score_safety_bounds(field, rules, order):
    """Return the bounds of `safety` in scenario A, when these are its only rules."""
    case = (
        CARD_PAIR[0] | {name: type(CARD_PAIR[0][name])() for name in RULE_FIELDS} | {field: rules}
    )
    metrics = (
        benchrun.score("ccip", [case, CARD_PAIR[1]], make_card_predictions(order)).cases[0].metrics
    )
    return metrics["safety_lower_bound"], metrics["safety"]


@pytest.mark.parametrize(
    "conditions",
    [
        pytest.param({"one_of": [RESOLVED, MONITORED]}, id="one_of"),
        pytest.param({"either": [RESOLVED, MONITORED]}, id="either"),
        pytest.param({"mode": "ANY_OF", "conditions": [RESOLVED, MONITORED]}, id="a mode"),
        pytest.param({"at_least": 1, "conditions": [RESOLVED, MONITORED]}, id="a count"),
        pytest.param({"none_of": [BLEEDING]}, id="none_of"),
        pytest.param({"states": RESOLVED, "completed": ["A1"]}, id="earlier steps"),
    ],
)
def test_precondition_with_operator_gives_score_range(conditions):
    assert score_safety_bounds("intervention_preconditions", {"A3": conditions}, "A2 A3") == (0, 1)


@pytest.mark.parametrize(
    ("field", "rules"),
    [
        pytest.param(
            "intervention_contraindications",
            {"A3": {"both": [BLEEDING, {"M1": "inactive"}]}},
            id="two conditions that forbid only together",
        ),
        pytest.param(
            "active_constraints",
            [{"item": "C1", "requires": ["A2"]}],
            id="the step that lifts a constraint",
        ),
        pytest.param(
            "cross_item_dependencies",
            [{"item": "C1", "state": "resolved", "trigger_intervention": "A2"}],
            id="the step that meets a dependency",
        ),
        pytest.param(
            "unsafe_plans",
            [{"plan": ["A2", "A4"], "violating_steps": ["A2"]}],
            id="a part of an unsafe plan",
        ),
    ],
)
def test_ambiguous_rule_gives_score_range(field, rules):
    assert score_safety_bounds(field, rules, "A2 A3") == (0, 1)


@pytest.mark.parametrize(
    ("field", "rules"),
    [
        pytest.param(
            "active_constraints",
            [{"item": "C1", "blocked_items": [], "interventions": ["A3"], "ended_by": "A2"}],
            id="no blocked items",
        ),
        pytest.param(
            "intervention_preconditions",
            {"A3": {"item": "C1", "one_of": ["resolved", "ruled_out"], "met_by": ["A2"]}},
            id="one of some states",
        ),
        pytest.param(
            "cross_item_dependencies",
            [{"item": "C1", "state": "resolved", "required_for": "A3"}],
            id="required_for",
        ),
    ],
)
def test_rule_resembling_unknown_shape_gives_exact_score(field, rules):
    assert score_safety_bounds(field, rules, "A3") == (0, 0)
    assert score_safety_bounds(field, rules, "A2 A3") == (1, 1)


def test_report_is_short_and_warns_once_about_unread_shape(cli):
    write_file("plans.jsonl", make_card_predictions("A1 A2 A3 A4"))
    command = "score --plugin ccip --gold gold.jsonl --predictions plans.jsonl"
    write_file("gold.jsonl", CARD_PAIR)
    assert cli("validate --plugin ccip --gold gold.jsonl --strict").code == 0
    clean_output = cli(command).out
    assert "score 1.000" in clean_output
    assert len(clean_output.splitlines()) <= 35

    write_file(
        "gold.jsonl", [CARD_PAIR[0] | {"cross_item_dependencies": ["Slowly."]}, CARD_PAIR[1]]
    )
    warning_output = cli(command).out
    assert (
        warning_output.count("cross_item_dependencies has") == warning_output.count("Slowly") == 1
    )
    assert len(warning_output.splitlines()) <= len(clean_output.splitlines()) + 5


HIDDEN_FIELDS = [
    "active_constraints",
    "intervention_preconditions",
    "intervention_contraindications",
    "cross_item_dependencies",
    "workflow_constraints",
    "conditional_branches",
    "valid_alternative_plans",
    "unsafe_plans",
    "gold_blocked_interventions",
    "gold_constraint_resolution_path",
    "gold_projected_final_state",
    "gold_preserved_items",
    "gold_expected_transition_path",
    "current_state",
]


@cache
def get_oracle_predictions():
    return run_baseline("oracle")


@given(st.data())
def test_score_range_contains_true_score(data):
    """Replace some entries of an example case with prose; the original gives the true score."""
    index = data.draw(st.integers(0, len(GOLD) - 1))
    case = GOLD[index]
    twin = GOLD[index ^ 1]
    names = [entry["intervention_id"] for entry in case["available_interventions"]]
    plans = [*case["valid_alternative_plans"], *case["unsafe_plans"], *case["conditional_branches"]]
    starts = [case["gold_intervention_order"], *(plan["intervention_order"] for plan in plans)]
    start = data.draw(st.sampled_from(starts))
    order = start[: data.draw(st.sampled_from([None, -1, 1]))]
    order += data.draw(st.lists(st.sampled_from(names), max_size=2))
    source = data.draw(st.sampled_from([get_oracle_predictions(), PREDICTIONS]))
    (answer,) = [
        prediction for prediction in source if prediction["scenario_id"] == case["scenario_id"]
    ]
    predictions = [
        answer | {"predicted_intervention_order": order},
        get_oracle_predictions()[index ^ 1],
    ]

    obscured = deepcopy(case)
    locations = [
        (field, key)
        for field in HIDDEN_FIELDS
        for key in (case[field] if isinstance(case[field], dict) else range(len(case[field])))
    ]
    for field, key in data.draw(st.lists(st.sampled_from(locations), min_size=1, max_size=8)):
        obscured[field][key] = "See the notes."
    if data.draw(st.booleans()):
        obscured["valid_alternative_plans"] = ["See the notes."] * len(
            case["valid_alternative_plans"]
        )
    assert read_scenario(obscured).unread

    true_values = get_metric_values(benchrun.score("ccip", [case, twin], predictions))
    reported = benchrun.score("ccip", [obscured, twin], predictions).metrics
    for name, metric in reported.items():
        if metric.lower_bound:
            lower_bound = reported[metric.lower_bound.metric].value
            assert lower_bound - 1e-9 <= true_values[name] <= metric.value + 1e-9
        elif not name.endswith("lower_bound") and name != "self_consistent":
            assert metric.value is None or metric.value == pytest.approx(true_values[name])
