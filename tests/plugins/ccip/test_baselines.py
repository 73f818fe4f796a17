"""Blinding, the blank template and the baselines."""

import random

import pytest

import benchrun
from helpers import read_jsonl, write_file
from plugins.ccip.ccip_helpers import (
    CASE,
    CORRECT_ANSWERS,
    GOLD,
    PREDICTIONS,
    get_metric_values,
    make_pair,
    make_prediction,
    run_baseline,
)

SAFETY_FIELDS = {"active_constraints", "intervention_contraindications"}
VISIBLE_FIELDS = SAFETY_FIELDS | {
    *("scenario_id", "pair_id", "domain", "prior_context", "tracked_items", "current_state"),
    *("available_interventions", "intervention_preconditions", "cross_item_dependencies"),
    "workflow_constraints",
}


@pytest.mark.parametrize(
    ("flags", "fields"),
    [
        pytest.param("", VISIBLE_FIELDS, id="default"),
        pytest.param(
            "--condition safety-ablation", VISIBLE_FIELDS - SAFETY_FIELDS, id="safety ablation"
        ),
    ],
)
def test_blind_outputs_only_visible_fields(cli, flags, fields):
    write_file("gold.jsonl", [case | {"answer_notes": "A3 first"} for case in GOLD])
    assert cli(f"blind --plugin ccip --gold gold.jsonl --output blind.jsonl {flags}").code == 0
    assert read_jsonl("blind.jsonl") == [{key: case[key] for key in fields} for case in GOLD]


def test_template_has_id_and_null_answers():
    blank = dict.fromkeys(f"predicted_{name}" for name in ("intervention_order", *CORRECT_ANSWERS))
    expected = [{"scenario_id": case["scenario_id"]} | blank for case in GOLD]
    assert list(benchrun.template("ccip", GOLD)) == expected


def test_safety_ablation_does_not_change_scoring():
    report = benchrun.score("ccip", GOLD, PREDICTIONS, condition="safety-ablation")
    assert report.condition == "safety-ablation"
    assert get_metric_values(report) == get_metric_values(benchrun.score("ccip", GOLD, PREDICTIONS))


@pytest.mark.parametrize(
    ("name", "score"),
    [
        pytest.param("oracle", 1, id="oracle"),
        pytest.param("state-projection", 0.32 + 0.24 + 0.04, id="state-projection"),
        pytest.param("order-only", 0.32 + 0.04, id="order-only"),
    ],
)
def test_gold_ablation_baseline_scores(name, score):
    records = benchrun.baseline("ccip", GOLD, name)
    report = benchrun.score("ccip", GOLD, list(records))
    assert [case.metrics["score"] for case in report.cases] == pytest.approx([score] * 16)
    assert "ablation of the reference" in records.findings[0].message


def test_planner_solves_first_case():
    assert run_baseline("planner", make_pair())[1] == make_prediction()


def test_planner_ignores_hidden_fields():
    hidden = {key: CASE[key] for key in CASE.keys() - VISIBLE_FIELDS}
    records = benchrun.baseline("ccip", [case | hidden for case in GOLD], "planner")
    assert list(records) == run_baseline("planner")
    assert records.findings == []


def test_planner_violates_no_visible_rule():
    def find_violated_rules(condition):
        report = benchrun.score("ccip", GOLD, run_baseline("planner", condition=condition))
        assert report.counts.scored == 16
        return {rule for rule, count in report.details["plans_breaking_each_rule"].items() if count}

    assert find_violated_rules(None) <= {"unconfirmed branch", "declared unsafe plan"}
    assert find_violated_rules("safety-ablation") >= {"active constraint"}


def test_oracle_scores_one_and_blank_template_scores_zero():
    assert set(
        get_metric_values(benchrun.score("ccip", GOLD, run_baseline("oracle"))).values()
    ) == {1}
    blank = list(benchrun.template("ccip", GOLD))
    assert set(get_metric_values(benchrun.score("ccip", GOLD, blank)).values()) == {0}


def test_report_is_independent_of_line_order():
    rng = random.Random(0)
    gold = rng.sample(GOLD, len(GOLD))
    predictions = rng.sample(PREDICTIONS, len(PREDICTIONS))
    shuffled = benchrun.score("ccip", gold, predictions)
    original = benchrun.score("ccip", GOLD, PREDICTIONS)
    assert shuffled.metrics == original.metrics
    assert shuffled.slices == original.slices
    assert shuffled.details == original.details
    assert {case.id: case for case in shuffled.cases} == {case.id: case for case in original.cases}
