"""Each baseline predicts what the spec says, and fails only on the cases that it should."""

import pytest

import benchrun
from plugins.cmesi.cmesi_helpers import (
    CASE,
    FLOOR_METRIC,
    GOLD,
    TWIN,
    edit_record,
    get_metric_values,
    make_path,
    score_baseline,
)


def predict_case(name, case=CASE):
    return next(iter(benchrun.baseline("cmesi", [case, TWIN], name)))


def find_failing_case_ids(name, metric="path_exact"):
    return {case.id for case in score_baseline(name).cases if case.metrics[metric] < 1}


def find_case_ids_in_slices(*names):
    cases = score_baseline("oracle").cases
    return {case.id for case in cases if set(names) & set(case.slices["diagnostic"])}


def test_oracle_scores_one_on_every_metric():
    report = score_baseline("oracle")
    assert (set(get_metric_values(report).values()), report.findings) == ({1}, [])
    assert [case.notes for case in report.cases] == [[]] * len(GOLD)


def test_prior_state_composite_equals_floor():
    assert score_baseline("prior-state", [CASE, TWIN]).value == pytest.approx(11 / 30)
    assert (
        score_baseline("prior-state").value == score_baseline("oracle").metrics[FLOOR_METRIC].value
    )


def test_prior_state_is_only_baseline_not_reading_gold():
    names = benchrun.describe("cmesi").baselines
    assert [name for name in names if not benchrun.baseline("cmesi", GOLD, name).findings] == [
        "prior-state"
    ]


def test_final_state_only_scores_zero_on_other_metrics():
    nonzero_metrics = {
        name: value
        for name, value in get_metric_values(score_baseline("final-state-only")).items()
        if value
    }
    exact = dict.fromkeys(["final_state_accuracy", "final_state_exact"], 1)
    exact["paired_final_state_exact"] = 1
    assert nonzero_metrics == pytest.approx(exact | {"composite": 0.1, "pair_composite": 0.1})


def test_last_evidence_ignores_earlier_events():
    prediction = predict_case("last-evidence")
    assert prediction["transition_path"]["I1"] == make_path("pending pending repeated:repeat")
    assert prediction["evidence_role_by_event"]["E1"]["P1"] == "irrelevant"
    assert prediction["minimal_decisive_subsets"]["P1"] == [["E3"]]
    assert find_failing_case_ids("last-evidence") == {case["scenario_id"] for case in GOLD}


def test_monotonic_fails_only_on_reversion_or_reconfirmation():
    reverting_path = make_path("questioned:question active_confirmed:confirm active_confirmed")
    prediction = predict_case(
        "monotonic", edit_record(CASE, {"gold_transition_path.C1": reverting_path})
    )
    assert prediction["transition_path"]["C1"] == make_path(
        "questioned:question questioned questioned"
    )
    assert (prediction["final_state"]["C1"], prediction["final_transition"]["C1"]) == (
        "questioned",
        "question",
    )
    assert (prediction["changed_items"][-1], prediction["preserved_items"]) == ("C1", [])
    assert find_failing_case_ids("monotonic") == find_case_ids_in_slices(
        "non_monotonic", "reconfirmation"
    )


def test_independent_item_fails_only_on_cascades():
    prediction = predict_case("independent-item")
    assert prediction["transition_path"]["T1"] == make_path("planned planned planned")
    assert (prediction["preserved_items"], prediction["decisive_evidence"]["T1"]) == (
        ["C1", "T1"],
        [],
    )
    assert find_failing_case_ids(
        "independent-item", "dependency_accuracy"
    ) == find_case_ids_in_slices("cross_item_cascade")
    assert find_failing_case_ids("independent-item", "composite") == find_case_ids_in_slices(
        "cross_item_cascade"
    )


def test_equal_evidence_fails_only_on_low_quality_evidence():
    paths = predict_case("equal-evidence")["transition_path"]
    assert paths["P1"] == make_path("ruled_out:rule_out ruled_out active_confirmed:confirm")
    assert paths["I1"][:1] == make_path("resolved:resolve")
    assert find_failing_case_ids("equal-evidence") == find_case_ids_in_slices(
        "evidence_quality_override"
    )
