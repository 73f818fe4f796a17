"""Each metric, against values calculated by hand."""

import pytest

import benchrun
from plugins.cmesi.cmesi_helpers import (
    CASE,
    DELETE,
    FLOOR_METRIC,
    TWIN,
    edit_record,
    get_imperfect_metrics,
    get_metric_values,
    make_alternative,
    make_correct_prediction,
    make_path,
    score_case,
    score_pair,
)

WRONG_ANSWERS = {
    "final_state.T1": "withheld",
    "final_transition.P1": "question",
    "final_transition.I1": "perform",
    "transition_path.I1": make_path("technically_limited:mark_limited pending repeated:repeat"),
    "transition_path.C1.0.transition": "reconfirm",
    "evidence_role_by_event.E1": {"P1": "supports"},
    "decisive_evidence.I1": ["E3"],
    "decisive_evidence.C1": ["E1"],
    "minimal_decisive_subsets.P1": [["E3"]],
    "changed_items": ["P1", "I1"],
    "preserved_items": ["T1", "C1"],
}
COMPOSITE = (3 / 4 + 2 / 4 + 2 / 4 + 11 / 12 + 10 / 12 + 8 / 12 + 2 / 3 + 7 / 8 + 1 + 1 / 2) / 10


def test_metrics_match_hand_calculation():
    assert score_case(WRONG_ANSWERS) == pytest.approx(
        {
            "final_state_accuracy": 3 / 4,
            "final_state_exact": 0,
            "final_transition_accuracy": 2 / 4,
            "final_transition_exact": 0,
            "item_path_accuracy": 2 / 4,
            "path_exact": 0,
            "step_state_accuracy": 11 / 12,
            "step_transition_accuracy": 10 / 12,
            "evidence_role_accuracy": 8 / 12,
            "decisive_evidence_f1": (1 + 2 / 3 + 1 + 0) / 4,
            "decisive_evidence_exact": 0,
            "minimal_subset_score": (1 / 2 + 1 + 1 + 1) / 4,
            "minimal_subset_exact": 0,
            "changed_items_f1": 4 / 5,
            "preserved_items_f1": 2 / 3,
            "dependency_accuracy": 1,
            "workflow_accuracy": 1 / 2,
            "complete_reconstruction": 0,
            "composite": COMPOSITE,
            FLOOR_METRIC: (1 / 4 + 1 / 4 + 1 / 4 + 5 / 12 + 6 / 12 + 6 / 12 + 1 / 4 + 1 / 4 + 0 + 1)
            / 10,
        }
    )


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        pytest.param({}, (1, 1, 1, 1), id="both correct"),
        pytest.param({"changed_items": []}, (1, 1, 0, 1), id="changed items wrong"),
        pytest.param(
            {"transition_path.C1.0.transition": "reconfirm"},
            (1, 0, 0, (2 - 1 / 40 - 1 / 120) / 2),
            id="one transition wrong",
        ),
        pytest.param(WRONG_ANSWERS, (0, 0, 0, (COMPOSITE + 1) / 2), id="many wrong answers"),
    ],
)
def test_pair_metrics_require_both_members(changes, expected):
    names = (
        "paired_final_state_exact",
        "paired_path_exact",
        "paired_complete_reconstruction",
        "pair_composite",
    )
    metrics = get_metric_values(score_pair(changes))
    assert tuple(metrics[name] for name in names) == pytest.approx(expected)


def test_missing_prediction_scores_zero_and_keeps_floor():
    report = benchrun.score("cmesi", [CASE, TWIN], [make_correct_prediction(CASE)])
    assert (report.value, report.metrics["paired_path_exact"].value) == (0.5, 0)
    assert report.metrics[FLOOR_METRIC].value == pytest.approx(11 / 30)


@pytest.mark.parametrize(
    ("gold", "predicted", "expected"),
    [
        pytest.param(
            [["E1", "E3"]], [["E3", "E1", "E1"], ["E1", "E3"]], 1, id="order and repeats ignored"
        ),
        pytest.param([["E1", "E3"]], [["E2", "E3"]], 1 / 3, id="one event differs"),
        pytest.param([["E1", "E3"]], [["E1", "E3"], ["E2"]], (1 + 1 / 2) / 2, id="extra subset"),
        pytest.param(
            [["E1", "E3"], ["E2", "E3"]],
            [["E1", "E3"]],
            ((1 + 1 / 3) / 2 + 1) / 2,
            id="missing subset",
        ),
        pytest.param([["E3"]], [["E3", "E9"]], 1 / 2, id="unknown event"),
        pytest.param([["E3"]], ["E3"], 0, id="flat list"),
        pytest.param([["E3"]], [[]], 0, id="empty subset against a full one"),
        pytest.param([[]], [[]], 1, id="both need no evidence"),
        pytest.param([[]], [], 0, id="no subset against an empty one"),
        pytest.param([], [[]], 0, id="empty subset against none"),
        pytest.param([], [], 1, id="both have no subset"),
        pytest.param([], None, 0, id="null against no subset"),
    ],
)
def test_minimal_subset_score(gold, predicted, expected):
    dotted_path = "minimal_decisive_subsets.P1"
    actual = score_case({dotted_path: predicted}, {dotted_path: gold})
    assert actual["minimal_subset_score"] == pytest.approx((expected + 3) / 4)
    assert actual["minimal_subset_exact"] == (expected == 1)


@pytest.mark.parametrize(
    "unanswered",
    [
        pytest.param(DELETE, id="absent"),
        pytest.param(None, id="null"),
        pytest.param("", id="empty string"),
        pytest.param(0, id="zero"),
        pytest.param({}, id="empty object"),
    ],
)
def test_unanswered_value_differs_from_empty_set(unanswered):
    assert score_case({"decisive_evidence.C1": unanswered})["decisive_evidence_f1"] == 3 / 4
    empty = {"preserved_items": []}
    assert score_case({"preserved_items": unanswered}, empty)["preserved_items_f1"] == 0


def test_unknown_keys_are_ignored_but_unknown_ids_count():
    assert (
        get_imperfect_metrics(
            {"final_state.Z9": "resolved", "evidence_role_by_event.E9": {"P1": "x"}}
        )
        == {}
    )
    assert get_imperfect_metrics({"preserved_items": ["C1", "Z9"]}) == pytest.approx(
        {"preserved_items_f1": 2 / 3}
    )
    assert get_imperfect_metrics({"preserved_items": ["C1", None]}) == pytest.approx(
        {"preserved_items_f1": 2 / 3}
    )


def test_steps_match_by_event_and_first_duplicate_wins():
    steps = CASE["gold_transition_path"]["C1"]
    wrong = make_path("resolved:resolve")
    assert get_imperfect_metrics({"transition_path.C1": steps[::-1] + wrong}) == {}
    assert get_imperfect_metrics({"transition_path.C1": wrong + steps})[
        "step_state_accuracy"
    ] == pytest.approx(11 / 12)


class TestAlternatives:
    UNCHANGED_PATH = "active_suspected active_suspected active_suspected"
    DOWNGRADED_PATH = "questioned:question questioned downgraded:downgrade"

    def make_gold_changes(self, *paths):
        alternatives = [
            make_alternative("P1", steps, f"ALT-{number}") for number, steps in enumerate(paths, 1)
        ]
        return {"valid_alternative_paths": alternatives}

    def make_prediction_changes(self, steps, transition):
        return {
            "transition_path.P1": make_path(steps),
            "final_state.P1": make_path(steps)[-1]["state"],
            "final_transition.P1": transition,
        }

    @pytest.mark.parametrize(
        ("steps", "transition"),
        [
            pytest.param(UNCHANGED_PATH, "no_change", id="path with no change"),
            pytest.param(DOWNGRADED_PATH, "downgrade", id="its own final transition"),
            pytest.param(DOWNGRADED_PATH, "confirm", id="the canonical final transition"),
        ],
    )
    def test_alternative_scores_one_even_if_it_violates_rule(self, steps, transition):
        changes = self.make_prediction_changes(steps, transition)
        changes |= {"changed_items": ["I1", "T1"], "preserved_items": ["P1", "C1"]}
        assert (
            score_case(changes, self.make_gold_changes(self.UNCHANGED_PATH, self.DOWNGRADED_PATH))[
                "complete_reconstruction"
            ]
            == 1
        )

    def test_alternative_final_transition_requires_alternative_path(self):
        actual = get_imperfect_metrics(
            {"final_transition.P1": "downgrade"}, self.make_gold_changes(self.DOWNGRADED_PATH)
        )
        assert actual == {"final_transition_accuracy": 3 / 4, "final_transition_exact": 0}

    def test_references_cannot_be_mixed(self):
        actual = get_imperfect_metrics(
            {"transition_path.P1": make_path(self.DOWNGRADED_PATH)},
            self.make_gold_changes(self.DOWNGRADED_PATH),
        )
        assert actual == {"final_state_accuracy": 3 / 4, "final_state_exact": 0}

    def test_tie_prefers_canonical_path_then_earlier_alternative(self):
        def get_selected_alternatives(changes, *paths):
            notes = score_pair(changes, self.make_gold_changes(*paths)).cases[0].notes
            return [note[-5:] for note in notes if "alternative" in note]

        neither = self.make_prediction_changes(
            "questioned:question questioned resolved:resolve", "resolve"
        )
        assert get_selected_alternatives(neither, self.DOWNGRADED_PATH) == []
        downgraded = self.make_prediction_changes(self.DOWNGRADED_PATH, "downgrade")
        assert get_selected_alternatives(
            downgraded, self.UNCHANGED_PATH, self.DOWNGRADED_PATH, self.DOWNGRADED_PATH
        ) == ["ALT-2"]

    def test_steps_missing_from_alternative_are_scored(self):
        actual = get_imperfect_metrics(
            self.make_prediction_changes("active_suspected", "no_change"),
            self.make_gold_changes("active_suspected"),
        )
        assert actual["step_state_accuracy"] == pytest.approx(10 / 12)
        assert actual["item_path_accuracy"] == 3 / 4


EARLY_TREATMENT_PATH = make_path("planned initiated:initiate initiated")


@pytest.mark.parametrize(
    ("paths", "dependencies", "workflow"),
    [
        pytest.param({"T1": EARLY_TREATMENT_PATH}, 0, 1 / 2, id="treatment starts early"),
        pytest.param(
            {"T1": make_path("planned planned planned")}, 0, 1, id="treatment never starts"
        ),
        pytest.param(
            {"P1": make_path("questioned questioned questioned")},
            0,
            1 / 2,
            id="diagnosis never confirmed",
        ),
        pytest.param(
            {"P1": make_path("questioned active_confirmed:confirm questioned:question")},
            0,
            1,
            id="required state just before the event",
        ),
        pytest.param(
            {"P1": make_path("active_confirmed:confirm active_confirmed active_confirmed")},
            1,
            1,
            id="required state from the start",
        ),
        pytest.param(
            {"I1": make_path("repeated:repeat repeat_required:require_repeat repeated:repeat")},
            1,
            1 / 2,
            id="repeat before it is required",
        ),
        pytest.param(
            {"I1": make_path("pending pending")}, 1, 1 / 2, id="incomplete investigation path"
        ),
        pytest.param(
            {"P1": CASE["gold_transition_path"]["P1"][1:]}, 0, 1 / 2, id="incomplete diagnosis path"
        ),
        pytest.param({"C1": None}, 1, 1, id="no path for an item in no rule"),
    ],
)
def test_dependency_and_workflow_accuracy(paths, dependencies, workflow):
    actual = score_case({f"transition_path.{item}": steps for item, steps in paths.items()})
    assert (actual["dependency_accuracy"], actual["workflow_accuracy"]) == (dependencies, workflow)


def test_prior_state_satisfies_requirement_at_first_event():
    rule = edit_record(CASE["workflow_constraints"][1], {"requires.state": "active_suspected"})
    gold = {"workflow_constraints": [rule | {"item_id": "I1", "transition": "mark_limited"}]}
    assert score_case({"transition_path.I1.2.state": "resolved"}, gold)["workflow_accuracy"] == 1


def test_constraint_with_two_requirements_needs_both():
    both = {"workflow_constraints.0.requires": {"item_id": "C1", "state": "active_confirmed"}}
    resolved = {"transition_path.C1": make_path("resolved:resolve resolved resolved")}
    assert score_case(resolved, both)["workflow_accuracy"] == 1 / 2
    assert (
        score_case({"transition_path.I1.1.transition": "plan"}, both)["workflow_accuracy"] == 1 / 2
    )


def test_case_without_rules_requires_only_complete_paths():
    gold = {"cross_item_dependencies": [], "workflow_constraints": []}
    for state, expected in (("resolved", 1), ("", 0)):
        actual = score_case({"transition_path.C1.0.state": state}, gold)
        assert actual["dependency_accuracy"] == actual["workflow_accuracy"] == expected


@pytest.mark.parametrize(
    ("rule", "mentioned_items"),
    [
        pytest.param(
            {"type": "mutual_exclusion", "items": ["P1", "T1"]}, "P1 T1", id="items in a list"
        ),
        pytest.param(
            {"constraint_id": "C1", "rule": "I1 comes before T10"}, "I1", id="item in prose"
        ),
        pytest.param({"type": "scheduling_condition"}, "P1 I1 T1 C1", id="no item named"),
        pytest.param(
            {"item_id": "T1", "transition": "initiate", "requires": [{"item_id": "C1"}]},
            "T1 C1",
            id="requires as a list",
        ),
        pytest.param(
            {"item_id": "T1", "transition": "initiate", "requires_prior_transition": "plan"},
            "T1",
            id="gold violates the rule",
        ),
    ],
)
def test_unread_or_violated_rule_requires_correct_paths(rule, mentioned_items):
    def is_violated(item):
        wrong = {f"transition_path.{item}.0.transition": "plan"}
        return score_case(wrong, {"workflow_constraints": [rule]})["workflow_accuracy"] == 0

    assert [item for item in CASE["prior_state"] if is_violated(item)] == mentioned_items.split()


CASE_SLICES = ["evidence_quality_override", "investigation_workflow", "treatment_workflow"]
CASE_SLICES += ["cross_item_cascade"]


@pytest.mark.parametrize(
    ("gold", "difference"),
    [
        pytest.param({}, None, id="unchanged"),
        pytest.param(
            {"evidence_quality_by_event.E1": {"source_reliability": "low"}},
            None,
            id="low reliability",
        ),
        pytest.param(
            {"evidence_quality_by_event.E1": {"specificity": "low"}},
            "evidence_quality_override",
            id="low specificity is not enough",
        ),
        pytest.param(
            {"evidence_role_by_event.E1.P1": "contradicts"},
            "contradiction_handling",
            id="contradiction",
        ),
        pytest.param(
            {"gold_transition_path.P1.1.state": "active_suspected"},
            "non_monotonic",
            id="return to an earlier state",
        ),
        pytest.param(
            {"gold_transition_path.C1.1.transition": "reconfirm"},
            "reconfirmation",
            id="reconfirmation",
        ),
        pytest.param(
            {"gold_transition_path.I1": make_path("pending pending pending")},
            "investigation_workflow",
            id="investigation never changes",
        ),
        pytest.param(
            {"gold_transition_path.T1": make_path("planned planned planned")},
            "treatment_workflow",
            id="treatment never changes",
        ),
        pytest.param({"cross_item_dependencies": []}, "cross_item_cascade", id="no dependency"),
        pytest.param(
            {"evidence_role_by_event.E2.P1": "reinterprets_prior_evidence"},
            "historical_reinterpretation",
            id="reinterpretation",
        ),
        pytest.param(
            {"valid_alternative_paths": [make_alternative("T1", "planned")]},
            "calibrated_ambiguity",
            id="alternative path",
        ),
    ],
)
def test_diagnostic_slices(gold, difference):
    actual = score_pair({}, gold).cases[0].slices["diagnostic"]
    assert set(actual) ^ set(CASE_SLICES) == {difference} - {None}
