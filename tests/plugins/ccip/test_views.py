"""The `--explain` output for one plan, and the report's section on violated rules."""

import pytest

import benchrun
from benchrun import Cell
from plugins.ccip.ccip_helpers import (
    ACTIVE,
    GOLD,
    PREDICTIONS,
    make_pair,
    make_prediction,
    run_baseline,
)


def explain_case(*predictions):
    report = benchrun.score("ccip", make_pair(), [PREDICTIONS[1], *predictions], explain="EX-01-A")
    return report.explanation.parts


def filter_by_type(part_type, parts):
    return [part for part in parts if isinstance(part, part_type)]


def test_explain_marks_violations_and_missing_steps():
    plan, reference = filter_by_type(benchrun.Steps, explain_case(make_prediction("A3 A1 A2")))
    assert [step.mark for step in plan.steps] == [None, "bad", None]
    assert list(plan.steps[1].notes) == [
        f"UNSAFE, active constraint: C1 (Bleeding stomach ulcer) blocks it while {ACTIVE}",
        "T1 becomes initiated",
    ]
    assert [(step.text[:2], step.mark) for step in reference.steps] == [
        ("A3", None),
        ("A4", "bad"),
        ("A1", None),
        ("A2", None),
    ]


def test_explain_marks_and_lists_wrong_final_states():
    parts = explain_case(
        make_prediction("A3 A4 A1", final_state={"P1": ACTIVE, "C1": ACTIVE, "T1": ACTIVE})
    )
    assert "The final state is wrong after the plan for T1, and as predicted for C1, M1:" in parts
    rows = filter_by_type(benchrun.Table, parts)[0].rows
    assert list(rows[2][1:]) == [Cell("initiated", "bad"), Cell(ACTIVE, "good"), ACTIVE, "withheld"]
    assert rows[3][2] == Cell("no answer", "bad")


def test_explain_lists_accepted_order_once():
    parts = explain_case(make_prediction())
    assert len(filter_by_type(benchrun.Steps, parts)) == 1
    assert "Its order is the gold order." in parts


@pytest.mark.parametrize(
    "predictions",
    [
        pytest.param([], id="missing prediction"),
        pytest.param(
            [{"scenario_id": "EX-01-A", "predicted_intervention_order": 7}], id="invalid prediction"
        ),
    ],
)
def test_explain_shows_only_reference_without_plan(predictions):
    parts = explain_case(*predictions)
    (reference,) = filter_by_type(benchrun.Steps, parts)
    assert [step.mark for step in reference.steps] == [None] * 4
    assert list(filter_by_type(benchrun.Table, parts)[0].columns) == [
        "item",
        "reference",
        "at the start",
    ]


def test_explain_truncates_long_plan():
    parts = explain_case(make_prediction("x" * 5000 + " A3" * 999))
    steps = filter_by_type(benchrun.Steps, parts)[0].steps
    assert (len(steps), steps[0].text) == (40, "x" * 200 + "...")
    assert "The first 40 of 1,000 steps are shown." in parts


def test_violations_view_has_bar_per_violated_rule():
    report = benchrun.score("ccip", make_pair(), [PREDICTIONS[1], make_prediction("A3 A1 A4 A2")])
    (view,) = report.views
    assert list(view.parts[1].bars) == [benchrun.Bar("active constraint", 0.5, note="1 of 2 plans")]
    assert not benchrun.score("ccip", GOLD, run_baseline("oracle")).views
