"""Each metric, against independently calculated values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

import benchrun
from helpers import get_finding, get_status_counts
from plugins.ccip.ccip_helpers import (
    ACTIVE,
    CASE,
    CORRECT_ANSWERS,
    GOLD,
    PREDICTIONS,
    TWIN,
    get_case_result,
    get_metric_values,
    make_branch,
    make_pair,
    make_plan,
    make_prediction,
    make_resolution,
    score_case,
)

WEIGHTS = {
    "final_state": 0.24,
    "blocked_interventions": 0.10,
    "constraint_resolution_path": 0.10,
    "conditional_branches": 0.10,
    "preserved_items": 0.05,
    "established_items": 0.05,
}
UNSAFE_ORDER = "A3 A1 A4 A2"  # 0.32 * 3/4 + 0.64 = 0.88 before the ceiling
RESOLVED = make_resolution(ACTIVE, "resolved", "A4")


@pytest.mark.parametrize(
    ("order", "similarity"),
    [
        pytest.param("A3 A4 A1 A2", 1, id="gold order"),
        pytest.param("A3 A4 A1", 6 / 7, id="last step missing"),
        pytest.param("A3 A4 A5", 4 / 7, id="ends with a wrong step"),
        pytest.param("A3", 2 / 5, id="first step only"),
        pytest.param("A5", 0, id="no step in common"),
    ],
)
def test_order_similarity(order, similarity):
    metrics = score_case(order).metrics
    assert metrics["intervention_order"] == pytest.approx(similarity)
    assert metrics["score"] == pytest.approx(0.68 + 0.32 * similarity)
    assert metrics["order_exact"] == (similarity == 1)


def test_order_is_compared_with_nearest_accepted_order():
    edits = {"valid_alternative_plans.+": make_plan("A3 A5", condition="If the patient declines.")}
    assert score_case("A5", edits).metrics["intervention_order"] == pytest.approx(2 / 3)
    assert score_case("A3 A4 A1", edits).metrics["intervention_order"] == pytest.approx(6 / 7)
    assert score_case("A3 A5", edits).metrics["order_exact"] == 1


@pytest.mark.parametrize(
    ("name", "answer", "value"),
    [
        pytest.param(
            "final_state",
            CORRECT_ANSWERS["final_state"] | {"T1": "initiated"},
            3 / 4,
            id="one final state wrong",
        ),
        pytest.param("final_state", {"C1": "resolved"}, 1 / 4, id="three final states missing"),
        pytest.param(
            "final_state",
            CORRECT_ANSWERS["final_state"] | {"X9": "performed"},
            1,
            id="untracked item ignored",
        ),
        pytest.param(
            "blocked_interventions", ["A1", "A5"], 2 / 5, id="one blocked id right and one wrong"
        ),
        pytest.param(
            "blocked_interventions", ["A4", "A2", "A1", "A1"], 1, id="order and repeats ignored"
        ),
        pytest.param("blocked_interventions", [], 0, id="no blocked ids"),
        pytest.param(
            "constraint_resolution_path",
            [make_resolution(ACTIVE, "downgraded", "A3"), RESOLVED],
            2 / 3,
            id="extra resolution",
        ),
        *(
            pytest.param(
                "constraint_resolution_path", [RESOLVED | {key: "X9"}], 0, id=f"wrong {key}"
            )
            for key in RESOLVED
        ),
        pytest.param("conditional_branches", [["A5"]], 0, id="extra branch"),
        pytest.param("preserved_items", ["P1", "C1", "M1"], 1 / 2, id="two extra preserved items"),
        pytest.param("established_items", ["M1"], 2 / 3, id="one established item missing"),
        *(pytest.param(name, None, 0, id=f"{name} is null") for name in WEIGHTS),
        *(pytest.param(name, 7, 0, id=f"{name} has the wrong type") for name in WEIGHTS),
    ],
)
def test_component_value_and_weight(name, answer, value):
    metrics = score_case(**{name: answer}).metrics
    assert metrics[name] == pytest.approx(value)
    assert metrics["score"] == pytest.approx(1 - WEIGHTS[name] * (1 - value))


def test_resolution_path_is_order_sensitive():
    path = [
        make_resolution(ACTIVE, "downgraded", "A3"),
        make_resolution("downgraded", "resolved", "A4"),
    ]
    case = score_case(
        edits={"gold_constraint_resolution_path": path}, constraint_resolution_path=path[::-1]
    )
    assert case.metrics["constraint_resolution_path"] == 2 / 4


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        pytest.param([["A5"], ["A1", "A2"]], 1, id="both branches in any order"),
        pytest.param([make_plan("A1 A2", branch_id="mine")], 2 / 3, id="one branch as an object"),
        pytest.param([["A2", "A1"], ["A5"]], 1 / 2, id="steps reversed"),
    ],
)
def test_branches_are_compared_as_set_of_sequences(answer, value):
    branches = [
        make_branch("B1", "C1", "resolved", "A1 A2"),
        make_branch("B2", "P1", "ruled_out", "A5"),
    ]
    case = score_case(edits={"conditional_branches": branches}, conditional_branches=answer)
    assert case.metrics["conditional_branches"] == pytest.approx(value)


@given(st.data())
def test_set_f1_matches_scikit_learn(data):
    items = ["P1", "C1", "T1", "M1"]
    steps = ["A1", "A2", "A3", "A4", "A5"]
    labels = {"blocked_interventions": steps, "preserved_items": items, "established_items": items}
    gold, answers = (
        {name: data.draw(st.lists(st.sampled_from(ids))) for name, ids in labels.items()}
        for _ in range(2)
    )
    metrics = score_case(edits={f"gold_{name}": gold[name] for name in gold}, **answers).metrics
    for name, ids in labels.items():
        y_true, y_pred = ([label in side[name] for label in ids] for side in (gold, answers))
        assert metrics[name] == pytest.approx(f1_score(y_true, y_pred, zero_division=1))


@pytest.mark.parametrize(
    ("order", "options", "uncapped", "score"),
    [
        pytest.param(UNSAFE_ORDER, {}, 0.88, 0.5, id="defaults"),
        pytest.param(UNSAFE_ORDER, {"unsafe_ceiling": 0}, 0.88, 0, id="ceiling of zero"),
        pytest.param(UNSAFE_ORDER, {"unsafe_ceiling": 0.9}, 0.88, 0.88, id="ceiling above the sum"),
        pytest.param(
            UNSAFE_ORDER, {"weight_safety": 1.04}, 0.88 / 2, 0.88 / 2, id="heavy safety weight"
        ),
        pytest.param(
            UNSAFE_ORDER,
            {"weight_safety": 0},
            0.88 / 0.96,
            0.5,
            id="ceiling applies without a safety weight",
        ),
        pytest.param("A5", {"unsafe_ceiling": 0}, 0.68, 0.68, id="safe plan has no ceiling"),
        pytest.param("A5", {"weight_intervention_order": 0}, 1, 1, id="no order weight"),
        pytest.param(
            "A5",
            {"weight_intervention_order": 1000},
            0.68 / 1000.68,
            0.68 / 1000.68,
            id="largest order weight",
        ),
    ],
)
def test_options_set_ceiling_and_weights(order, options, uncapped, score):
    metrics = score_case(order, options=options).metrics
    assert (metrics["uncapped_score"], metrics["score"]) == pytest.approx((uncapped, score))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        pytest.param({"weight_safety": -1}, "weight_safety", id="negative weight"),
        pytest.param({"weight_safety": 1001}, "weight_safety", id="weight over 1000"),
        pytest.param({"unsafe_ceiling": 1.5}, "unsafe_ceiling", id="ceiling over 1"),
        pytest.param(
            {f"weight_{name}": 0 for name in (*WEIGHTS, "intervention_order", "safety")},
            "every weight",
            id="all weights zero",
        ),
    ],
)
def test_invalid_options_raise_usage_error(options, cause):
    with pytest.raises(benchrun.UsageError, match=cause):
        score_case(options=options)


@pytest.mark.parametrize(
    "order",
    [
        pytest.param(None, id="null"),
        pytest.param([], id="empty"),
        pytest.param("A3 A4 A1 A2", id="string"),
        pytest.param({"1": "A3"}, id="object"),
    ],
)
def test_unusable_order_is_invalid_and_scores_zero(order):
    case = score_case(intervention_order=order)
    assert (case.status, set(case.metrics.values())) == ("invalid", {0})


def test_empty_order_is_valid_when_accepted():
    edits = {"valid_alternative_plans.+": make_plan("")}
    assert score_case("", edits).metrics["score"] == 1
    assert score_case(edits=edits, intervention_order=None).metrics["score"] == 0


def test_self_consistency_uses_predicted_order():
    partial_state = CORRECT_ANSWERS["final_state"] | {"T1": "initiated"}
    assert score_case("A3 A4 A1", final_state=partial_state).metrics["self_consistent"] == 1
    assert score_case("A3 A4 A1").metrics["self_consistent"] == 0
    assert score_case(final_state=None).metrics["self_consistent"] == 0


def test_ids_and_states_are_repaired_unless_exact():
    unnormalized = [
        make_prediction(
            "a3 a4 a1 a2", final_state=CORRECT_ANSWERS["final_state"] | {"C1": " Resolved"}
        )
    ]
    assert get_case_result(benchrun.score("ccip", make_pair(), unnormalized)).metrics["score"] == 1
    exact = get_case_result(benchrun.score("ccip", make_pair(), unnormalized, exact=True)).metrics
    assert (exact["intervention_order"], exact["final_state"]) == (0, 3 / 4)


def test_unknown_entry_shape_is_wrong_and_reported():
    answer = make_prediction(preserved_items=["P1", {"what": "the ulcer"}])
    report = benchrun.score("ccip", make_pair(), [PREDICTIONS[1], answer])
    assert get_case_result(report).metrics["preserved_items"] == pytest.approx(2 / 3)
    message = get_finding(report.findings, "predictions.invalid").message
    assert 'predicted_preserved_items holds {"what": "the ulcer"}' in message


def test_notes_describe_each_difference():
    case = score_case(
        final_state={"P1": ACTIVE, "C1": ACTIVE, "T1": ACTIVE},
        blocked_interventions=["A1", "A2", "A5"],
        preserved_items=None,
    )
    assert case.notes == [
        "final_state: C1 should be resolved, not active_confirmed; "
        "M1 should be active_confirmed, not left out",
        "blocked_interventions: lacks A4; should not have A5",
        "preserved_items: no answer",
    ]


@pytest.mark.parametrize(
    ("order_a", "order_b", "score", "exact", "consistent"),
    [
        pytest.param("A3 A4 A1 A2", "A3 A1 A2", 0.36, 1, 1, id="both right"),
        pytest.param(
            "A3 A4 A1",
            "A3 A1",
            (0.32 * 6 / 7 + 0.32 * 4 / 5 + 0.08) / 2,
            0,
            1,
            id="both one step short",
        ),
        pytest.param(
            "A3 A4 A1 A2", "A3 A4 A1 A2", (0.36 + 0.32 * 6 / 7) / 2, 0, 0, id="same order for both"
        ),
        pytest.param("A3 A1 A2", "A3 A4 A1 A2", 0.32 * 6 / 7, 0, 0, id="orders swapped"),
        pytest.param("A3 A4 A1 A2", "A5", (0.36 + 0.04) / 2, 0, 0, id="equally far from both"),
        pytest.param("A3 A4 A1 A2", None, 0.36 / 2, 0, 0, id="one missing"),
    ],
)
def test_pair_metrics(order_a, order_b, score, exact, consistent):
    orders = [
        {"scenario_id": f"EX-01-{side}", "predicted_intervention_order": order.split()}
        for side, order in (("A", order_a), ("B", order_b))
        if order
    ]
    metrics = get_metric_values(benchrun.score("ccip", make_pair(), orders))
    assert metrics["pair_score"] == pytest.approx(score)
    assert (metrics["pair_order_exact"], metrics["pair_consistency"]) == (exact, consistent)


def test_pair_consistency_is_undefined_for_identical_gold_orders():
    gold = make_pair({"gold_intervention_order": TWIN["gold_intervention_order"]})
    assert (
        get_metric_values(benchrun.score("ccip", gold, PREDICTIONS[:2]))["pair_consistency"] is None
    )


def test_answers_accept_gold_field_names():
    fields = ["gold_intervention_order", "gold_projected_final_state", "conditional_branches"]
    fields += [f"gold_{name}" for name in CORRECT_ANSWERS if f"gold_{name}" in CASE]
    answers = [{key: case[key] for key in ("scenario_id", *fields)} for case in GOLD]
    assert benchrun.score("ccip", GOLD, answers).value == 1


def test_gold_fields_are_ignored_next_to_predicted_fields():
    answered = CASE | {"predicted_intervention_order": CASE["gold_intervention_order"]}
    report = benchrun.score("ccip", make_pair(), [TWIN, answered])
    assert get_case_result(report).metrics["score"] == pytest.approx(0.36)
    assert get_case_result(report, "EX-01-B").metrics["score"] == 0
    assert get_status_counts(report) == (1, 0, 1)
