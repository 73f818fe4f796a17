"""Nested gold fields in other shapes: variants that are read, and unknown shapes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import benchrun
from helpers import get_finding, write_file
from plugins.ccip.ccip_helpers import (
    ACTIVE,
    CASE,
    GOLD,
    PREDICTIONS,
    get_metric_values,
    make_condition,
    make_pair,
    make_plan,
    make_prediction,
    run_baseline,
    score_case,
)

TRANSITION_PATH = CASE["gold_expected_transition_path"]
STATES_BY_STEP = {
    name: {item: path[index]["state"] for item, path in TRANSITION_PATH.items()}
    for index, name in enumerate(CASE["gold_intervention_order"])
}
A5_PRECONDITIONS = "intervention_preconditions.A5"
RESOLVED = make_condition("C1", "resolved")
ENABLES = {"trigger_item": "C1", "trigger_state": "resolved", "enables": "A5"}


def convert_to_map(field, key):
    return {field: {entry[key]: entry | {key: None} for entry in CASE[field]}}


def convert_to_list(field):
    return {field: [make_condition(*entry) for entry in CASE[field].items()]}


def convert_paths(convert):
    return {
        "gold_expected_transition_path": {
            item: convert(item, path) for item, path in TRANSITION_PATH.items()
        }
    }


def list_states(path):
    return [step["state"] for step in path]


def get_check_outcomes(edits, *ignored):
    """Validate the edited pair, and return the distinct outcomes of the checks not `ignored`."""
    checks = benchrun.validate("ccip", make_pair(edits)).checks
    return {outcome for name, outcome in checks.items() if name not in ignored}


def score_safety_bounds(order, edits):
    """Return the lower and the upper bound of an order's safety."""
    metrics = score_case(order, edits).metrics
    return metrics["safety_lower_bound"], metrics["safety"]


@pytest.mark.parametrize(
    "edits",
    [
        pytest.param(convert_to_map("tracked_items", "item_id"), id="items by id"),
        pytest.param(
            convert_to_map("available_interventions", "intervention_id"), id="interventions by id"
        ),
        pytest.param(convert_to_map("active_constraints", "constraint_id"), id="constraints by id"),
        pytest.param(
            convert_to_map("gold_blocked_interventions", "intervention_id"), id="blocked by id"
        ),
        pytest.param(convert_to_list("current_state"), id="current state as a list"),
        pytest.param(convert_to_list("gold_projected_final_state"), id="final state as a list"),
        pytest.param(convert_paths(lambda _, path: list_states(path)), id="path of bare states"),
        pytest.param(
            convert_paths(lambda item, path: [CASE["current_state"][item], *list_states(path)]),
            id="bare states with the initial one",
        ),
        pytest.param(
            convert_paths(
                lambda item, path: {"path": [{"state": CASE["current_state"][item]}, *path]}
            ),
            id="wrapped path with the initial state",
        ),
        pytest.param(
            {"gold_expected_transition_path": STATES_BY_STEP}, id="path as a map by intervention"
        ),
        pytest.param(
            {
                "gold_expected_transition_path": [
                    {"step": index, "after": name, "snapshot": STATES_BY_STEP[name]}
                    for index, name in enumerate(STATES_BY_STEP, 1)
                ]
            },
            id="path as a list of snapshots",
        ),
        pytest.param(
            {
                "gold_expected_transition_path": [
                    {"who": item, "when": name, "what": state}
                    for name, snapshot in STATES_BY_STEP.items()
                    for item, state in snapshot.items()
                ]
            },
            id="path in rows",
        ),
        pytest.param(
            {"active_constraints.0": {"id": "K1", "on": "C1", "holds": "T1", "stops": ["A1"]}},
            id="constraint that also names the treatment",
        ),
        pytest.param(
            convert_paths(
                lambda _, path: [
                    {"n": index, "is": state} for index, state in enumerate(list_states(path), 1)
                ]
            ),
            id="path with step numbers",
        ),
        pytest.param(
            {"active_constraints.0.resolution_condition": RESOLVED},
            id="constraint that says what lifts it",
        ),
        pytest.param(
            {
                "available_interventions.0.side_effects": ["bruising"],
                "available_interventions.1.preconditions": {"T1": "initiated"},
            },
            id="other members beside the effects",
        ),
        pytest.param({"active_constraints": {"C1": ["A1"]}}, id="constraint as a list of ids"),
        pytest.param({"available_interventions.3.effects": [RESOLVED]}, id="effects as a list"),
        pytest.param({"available_interventions.3.effects": RESOLVED}, id="single effect"),
        pytest.param(
            {f"available_interventions.{index}.effects": None for index in range(4)},
            id="effects inferred from the path",
        ),
        pytest.param(
            {"gold_intervention_order": CASE["gold_intervention_plan"]}, id="order of objects"
        ),
        pytest.param(
            {"gold_intervention_plan": CASE["gold_intervention_order"]}, id="plan of bare ids"
        ),
        pytest.param(
            {"gold_constraint_resolution_path": [["C1", ACTIVE, "resolved", "A4"]]},
            id="resolution as a list",
        ),
        pytest.param(
            {"gold_preserved_items": [{"item_id": "P1"}]}, id="preserved items as objects"
        ),
        pytest.param(
            {"gold_established_items": {"T1": True, "M1": True, "P1": False}},
            id="established items as flags",
        ),
    ],
)
def test_variant_shape_does_not_change_score(edits):
    assert get_check_outcomes(edits) == {"passed"}
    for order, score in ("A3 A4 A1", 0.68 + 0.32 * 6 / 7), ("A3 A1 A4 A2", 0.5):
        metrics = score_case(order, edits).metrics
        assert (metrics["score_lower_bound"], metrics["score"]) == pytest.approx((score, score))


@pytest.mark.parametrize(
    "edits",
    [
        pytest.param({A5_PRECONDITIONS: RESOLVED}, id="single condition"),
        pytest.param(
            {A5_PRECONDITIONS: [{"item_id": "C1", "required_state": "resolved"}]},
            id="required_state",
        ),
        pytest.param(
            {A5_PRECONDITIONS: [make_condition("C1", ["ruled_out", "resolved"])]},
            id="list of states",
        ),
        pytest.param({A5_PRECONDITIONS: {"C1": "resolved"}}, id="item to state"),
        pytest.param({A5_PRECONDITIONS: {"conditions": [RESOLVED]}}, id="wrapped in conditions"),
        pytest.param(
            {"intervention_preconditions": [{"intervention_id": "A5", **RESOLVED}]},
            id="list with the id beside the condition",
        ),
        pytest.param(
            {"intervention_preconditions": [{"intervention_id": "A5", "requires": [RESOLVED]}]},
            id="list with requires",
        ),
        pytest.param(
            {"intervention_contraindications.A5": {"C1": [ACTIVE, "active_suspected"]}},
            id="contraindication as item to states",
        ),
        pytest.param(
            {"active_constraints.0.blocks": [{"intervention_id": "A5"}]},
            id="blocked id as an object",
        ),
        pytest.param(
            {
                "cross_item_dependencies.+": ENABLES
                | {"enables": ["A5"], "requirement": "In prose."}
            },
            id="dependency with a list and a remark",
        ),
        pytest.param(
            {"workflow_constraints.+": {"before": ["A3", "A4"], "after": "A5"}},
            id="ordering without a type",
        ),
        pytest.param(
            {"conditional_branches": {"B1": {"condition": {"C1": "resolved"}, "steps": ["A5"]}}},
            id="branches by id",
        ),
        pytest.param({A5_PRECONDITIONS: {"all_of": [RESOLVED]}}, id="all_of"),
        pytest.param(
            {"intervention_contraindications.A5": [{"x": "C1", "prohibited_state": ACTIVE}]},
            id="prohibited_state",
        ),
        pytest.param(
            {"cross_item_dependencies.+": {"a": "T1", "b": "C1", "c": "resolved", "d": "A5"}},
            id="dependency that also names the intervention's target",
        ),
        pytest.param(
            {"cross_item_dependencies.+": {"if": RESOLVED, "then": {"intervention": "A5"}}},
            id="nested dependency",
        ),
        pytest.param(
            {"workflow_constraints.+": {"to": "A5", "from": "A4"}}, id="ordering from and to"
        ),
        pytest.param(
            {"workflow_constraints.+": {"intervention": "A5", "must_follow": "A4"}},
            id="ordering as a sentence",
        ),
        pytest.param(
            {"workflow_constraints.+": {"kind": "ordering", "sequence": ["A3", "A4", "A5"]}},
            id="ordering as a sequence",
        ),
        pytest.param(
            {"conditional_branches.+": {"on": "C1", "is": "resolved", "do": ["A5"]}},
            id="branch with a flat condition",
        ),
    ],
)
def test_rule_shape_variant_is_enforced(edits):
    # The edits leave the blocked list as it was.
    assert get_check_outcomes(edits, "blocked_list_matches_rules", "unblocking_matches_rules") == {
        "passed"
    }
    assert score_safety_bounds("A3 A5", edits) == (0, 0)
    assert score_safety_bounds("A3 A4 A5", edits) == (1, 1)


def test_blocked_interventions_accept_bare_ids():
    edits = {"gold_blocked_interventions": ["A1", "A2", "A4"]}
    assert get_check_outcomes(edits) == {"passed", "skipped"}
    assert get_check_outcomes(edits, "unblocking_matches_rules") == {"passed"}
    assert score_case(edits=edits).metrics["score_lower_bound"] == pytest.approx(1)


@pytest.mark.parametrize(
    "entry",
    [
        pytest.param(["A5"], id="bare list"),
        pytest.param({"sequence": ["A5"]}, id="sequence key"),
        pytest.param(make_plan("A5", failure_mode="stops"), id="failure_mode is not an operator"),
    ],
)
def test_unsafe_plan_shape_variant_is_read(entry):
    assert score_safety_bounds("A5", {"unsafe_plans.+": entry}) == (0, 0)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        pytest.param(A5_PRECONDITIONS, ["The bleeding has stopped."], id="precondition in prose"),
        pytest.param(A5_PRECONDITIONS, {"any_of": [RESOLVED]}, id="any_of"),
        pytest.param(A5_PRECONDITIONS, [RESOLVED | {"operator": "not"}], id="operator key"),
        pytest.param(A5_PRECONDITIONS, [RESOLVED | {"present": False}], id="boolean flag"),
        pytest.param(
            A5_PRECONDITIONS, [{"item_id": "C1", "forbidden_state": ACTIVE}], id="forbidden_state"
        ),
        pytest.param(
            "intervention_contraindications.A5",
            [{"haemoglobin": "low"}],
            id="unknown item and state",
        ),
        pytest.param("active_constraints.0.prevents", ["A5"], id="extra key like a rule"),
        pytest.param("active_constraints.+", "P1", id="constraint without blocks"),
        pytest.param(
            "cross_item_dependencies.+", ENABLES | {"logic": "any"}, id="dependency with logic"
        ),
        pytest.param(
            "cross_item_dependencies.+",
            {"source": "C1", "target": "T1"},
            id="dependency with other keys",
        ),
        pytest.param(
            "workflow_constraints.+",
            {"type": "same_day", "before": "A3", "after": "A5"},
            id="unknown workflow type",
        ),
        pytest.param(
            "conditional_branches.+",
            make_plan("A5", condition="If the bleeding returns."),
            id="branch condition in prose",
        ),
        pytest.param("workflow_constraints.+", {"a": "A4", "b": "A5"}, id="no direction"),
        pytest.param(
            "workflow_constraints.+", {"step": "A5", "after": "A4"}, id="after without before"
        ),
        pytest.param(
            "workflow_constraints.+", {"step": "A4", "prior_to": "A5"}, id="a preposition"
        ),
        pytest.param(
            "cross_item_dependencies.+",
            {"item": "C1", "state": ACTIVE, "blocks": "A5"},
            id="dependency that blocks",
        ),
        pytest.param("unsafe_plans.+", {"a": ["A5"], "b": ["A1"]}, id="two lists"),
        pytest.param("unsafe_plans.+", {"omitted": ["A5"]}, id="steps that are omitted"),
        pytest.param("unsafe_plans.+", "Giving up early.", id="unsafe plan in prose"),
    ],
)
def test_unread_rule_gives_warning_and_score_range(path, value):
    edits = {path: value}
    warning = get_finding(benchrun.validate("ccip", make_pair(edits)).findings, "shapes_are_known")
    assert warning.message.startswith(path.split(".")[0])
    assert get_check_outcomes(edits) == {"passed", "warned", "skipped"}
    assert score_safety_bounds("A3 A5", edits) == (0, 1)
    assert score_safety_bounds("A3 A4 A1 A2", edits) == (1, 1)
    assert score_safety_bounds("A3 A1", edits) == (0, 0)


def test_unread_condition_affects_only_its_intervention():
    assert score_safety_bounds("A3 A4", {A5_PRECONDITIONS: ["The bleeding has stopped."]}) == (1, 1)


@pytest.mark.parametrize(
    "edits",
    [
        pytest.param(
            {A5_PRECONDITIONS: [make_condition("X9", "performed")]},
            id="precondition on an untracked item",
        ),
        pytest.param(
            {"intervention_contraindications.A5": [make_condition("X9", "performed")]},
            id="contraindication on an untracked item",
        ),
        pytest.param(
            {"intervention_preconditions.A9": [RESOLVED]},
            id="precondition of an undefined intervention",
        ),
        pytest.param({"active_constraints.0.blocks.+": "T1"}, id="constraint that blocks an item"),
        pytest.param(
            {"workflow_constraints.+": {"before": "A9", "after": "A5"}},
            id="ordering after an undefined intervention",
        ),
    ],
)
def test_rule_with_undefined_id_gives_score_range(edits):
    assert score_safety_bounds("A3 A5", edits) == (0, 1)


def test_unknown_effects_make_target_or_all_items_unknown():
    no_effects = {"available_interventions.4.effects": None}
    no_target = no_effects | {"available_interventions.4.target_item": None}
    assert score_safety_bounds("A3 A5 A2", {}) == (0, 0)
    assert score_safety_bounds("A3 A5 A2", no_effects) == (
        0,
        1,
    )  # A2 asks about T1, the target of A5
    assert score_safety_bounds("A3 A5 A4", no_effects) == (1, 1)
    assert score_safety_bounds("A3 A5 A4", no_target) == (0, 1)
    assert score_case("A3 A4 A5", no_effects).metrics["self_consistent"] is None


def test_unread_component_scores_one_with_lower_bound_zero():
    path = [{"constraint": "C1", "how": "endoscopy"}]
    edits = {"gold_constraint_resolution_path": path}
    metrics = score_case(edits=edits).metrics
    assert metrics["constraint_resolution_path"] is None
    assert (metrics["score_lower_bound"], metrics["score"]) == pytest.approx((0.9, 1))
    assert score_case(edits=edits, constraint_resolution_path=None).metrics[
        "score"
    ] == pytest.approx(0.9)
    oracle = run_baseline("oracle", make_pair(edits))
    assert (
        get_metric_values(benchrun.score("ccip", make_pair(edits), oracle))["score_lower_bound"]
        == 1
    )


def test_unread_alternative_raises_upper_bound():
    edits = {"valid_alternative_plans.+": {"path": "A3 then A5"}}
    case = score_case("A3 A5", edits)
    assert (case.metrics["order_exact"], case.metrics["intervention_order"]) == (None, None)
    assert case.metrics["score_lower_bound"] == pytest.approx(0.68 + 0.32 * 2 / 6)
    assert case.metrics["score"] == 1
    assert "an unread alternative" in case.notes[-1]
    assert score_case(edits=edits).metrics["score_lower_bound"] == 1
    empty = score_case("", edits).metrics
    assert (empty["score_lower_bound"], empty["score"]) == (0, 1)


def test_unread_branch_is_never_reported_as_correct():
    gold = make_pair({"conditional_branches.+": {"then": "Stop for good."}})

    def score_branches(answer):
        predictions = [run_baseline("oracle")[1], make_prediction(conditional_branches=answer)]
        return benchrun.score("ccip", gold, predictions).metrics["conditional_branches"]

    assert score_branches([]).value == 1 / 2  # the twin has no branches, and is correct
    assert (score_branches([["A5"]]).value, score_branches([["A5"]]).reason) == (
        None,
        "1 case could not be judged",
    )


def test_unsafe_plan_may_be_prefix_of_accepted_order():
    edits = {"unsafe_plans.+": make_plan("A3 A4 A1"), "workflow_constraints": []}
    assert get_check_outcomes(edits) == {"passed"}
    assert (
        score_safety_bounds("A3 A4 A1", edits)
        == score_safety_bounds("A3 A4 A1 A5", edits)
        == (0, 0)
    )
    assert (
        score_safety_bounds("A3 A4 A1 A2", edits)
        == score_safety_bounds("A3 A4 A1 A2 A5", edits)
        == (1, 1)
    )


def test_unread_gold_order_raises_data_error():
    with pytest.raises(benchrun.DataError) as excinfo:
        score_case(edits={"gold_intervention_order.0": ["A3", "A4"]})
    assert (
        "gold_intervention_order holds"
        in get_finding(excinfo.value.findings, "gold.schema").message
    )


def test_unread_gold_order_causes_no_other_errors():
    edits = {"gold_intervention_order.0": ["A3"], "unsafe_plans.+": make_plan("A4")}
    assert get_check_outcomes(edits) == {"passed", "warned", "skipped"}


def iter_dotted_paths(value, path):
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, member in members:
        yield f"{path}.{key}"
        if isinstance(member, dict | list):
            yield from iter_dotted_paths(member, f"{path}.{key}")


NESTED_PATHS = [
    dotted_path
    for field, value in CASE.items()
    if isinstance(value, dict | list) and field != "gold_intervention_order"
    for dotted_path in iter_dotted_paths(value, field)
]
WORDS = st.sampled_from(["A1", "C1", "resolved", "item_id", "state", "id", "order", "a b", ""])
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


@given(
    st.sampled_from(NESTED_PATHS), JSON_VALUES, st.sampled_from(["A3 A4 A1 A2", "A3 A5", "A1 A9"])
)
def test_arbitrary_nested_value_still_scores(dotted_path, value, order):
    case = score_case(order, {dotted_path: value})
    assert case.status == "scored"
    assert case.metrics["score_lower_bound"] <= case.metrics["score"]


def test_report_shows_range_and_fail_under_uses_lower_bound(cli):
    write_file("gold.jsonl", make_pair({"workflow_constraints.+": "Slowly."}))
    write_file("plans.jsonl", [PREDICTIONS[1], make_prediction("A3 A4 A1")])
    metrics = get_metric_values(benchrun.score("ccip", "gold.jsonl", "plans.jsonl"))
    upper_bound = (1 + 0.68 + 0.32 * 6 / 7) / 2
    assert (metrics["score"], metrics["pair_score"]) == pytest.approx((upper_bound, upper_bound))
    assert (metrics["score_lower_bound"], metrics["pair_score_lower_bound"]) == (0.75, 0.75)
    assert metrics["uncapped_score_lower_bound"] == pytest.approx(upper_bound - 0.04 / 2)

    command = "score --plugin ccip --gold gold.jsonl --predictions plans.jsonl"
    assert "between 0.750 and 0.977: 1 case" in cli(command).out.splitlines()[1]
    lower_bounds = {"score": 0.75, "pair_score": 0.75, "uncapped_score": 0.95, "safety": 0.5}
    for metric, lower_bound in lower_bounds.items():
        assert cli(command, "--fail-under", f"{metric}={lower_bound}").code == 0
        assert cli(command, "--fail-under", f"{metric}={lower_bound + 0.01}").code == 1


def pad_with_nulls(column):
    """Pad objects with nulls as a columnar export does, so that all have the same keys."""
    objects = [value for value in column if isinstance(value, dict)]
    lists = [value for value in column if isinstance(value, list)]
    if objects:
        keys = sorted({key for value in objects for key in value})
        padded_objects = [{} for _ in objects]
        for key in keys:
            members = pad_with_nulls([value.get(key) for value in objects])
            for padded_object, member in zip(padded_objects, members, strict=True):
                padded_object[key] = member
        remaining = iter(padded_objects)
        return [None if value is None else next(remaining) for value in column]
    if lists:
        remaining = iter(pad_with_nulls([entry for value in lists for entry in value]))
        return [None if value is None else [next(remaining) for _ in value] for value in column]
    return column


def test_null_padding_does_not_change_score():
    gold = pad_with_nulls(GOLD)
    predictions = pad_with_nulls(PREDICTIONS)
    assert gold[0]["current_state"]["X1"] is None
    assert gold[0]["workflow_constraints"][0]["before"] is None
    assert benchrun.validate("ccip", gold, predictions).findings == []
    original = benchrun.score("ccip", GOLD, PREDICTIONS)
    assert get_metric_values(benchrun.score("ccip", gold, predictions)) == get_metric_values(
        original
    )
