"""Blinding, the template, the instructions, the report's views and the spec page."""

import re
import shlex
from functools import partial

import pytest
from ruamel.yaml import YAML

import benchrun
from benchrun import Cell
from benchrun_cmesi import ontology
from helpers import ROOT
from plugins.cmesi.cmesi_helpers import (
    CASE,
    EXAMPLE,
    GOLD,
    TWIN,
    key_by_item,
    make_path,
    score_baseline,
    score_pair,
)

VISIBLE_FIELDS = {
    "scenario_id",
    "pair_id",
    "domain",
    "prior_context",
    "tracked_items",
    "prior_state",
}
VISIBLE_FIELDS |= {"evidence_sequence"}
SPEC = (ROOT / "spec/cmesi.md").read_text("utf-8")


def test_blind_outputs_only_visible_fields():
    assert {frozenset(view) for view in benchrun.blind("cmesi", GOLD)} == {
        frozenset(VISIBLE_FIELDS)
    }
    view = next(iter(benchrun.blind("cmesi", GOLD, condition="oracle-quality")))
    assert view == {
        field: GOLD[0][field] for field in (*VISIBLE_FIELDS, "evidence_quality_by_event")
    }


def test_template_has_null_for_every_item_and_event():
    empty = key_by_item(None, None, None, None)
    steps = [
        {"after_evidence_id": f"E{number}", "state": None, "transition": None}
        for number in (1, 2, 3)
    ]
    assert next(iter(benchrun.template("cmesi", [CASE, TWIN]))) == {
        "scenario_id": "A",
        "final_state": empty,
        "transition_path": dict.fromkeys(empty, steps),
        "final_transition": empty,
        "evidence_role_by_event": {"E1": empty, "E2": empty, "E3": empty},
        "decisive_evidence": empty,
        "minimal_decisive_subsets": empty,
        "changed_items": None,
        "preserved_items": None,
    }


def test_instructions_list_ontologies():
    text = YAML(typ="safe").load(EXAMPLE.parent / "benchmark.yaml")["instructions"]

    def extract_names(listing):
        return set(re.findall(r"\w+", listing))

    states_by_type = {}
    for bullet in re.search(r"(?s)item_type:\n- (.*?)\n\n", text)[1].split("\n- "):
        item_types, states = bullet.split(":")
        states_by_type |= dict.fromkeys(extract_names(item_types), extract_names(states))
    assert states_by_type == ontology.STATES_BY_TYPE
    assert extract_names(re.search(r"(?s)Transitions:(.*?)\n\n", text)[1]) == ontology.TRANSITIONS
    assert extract_names(re.search(r"(?s)Evidence roles:(.*?)\n\n", text)[1]) == ontology.ROLES


def test_explain_marks_each_first_wrong_step():
    changes = {
        "transition_path.P1.2.transition": "reconfirm",
        "transition_path.T1": make_path("planned withheld:withhold"),
        "evidence_role_by_event.E1.T1": "supports",
    }
    report = score_pair(changes, explain="A")
    grid, mismatch_table, _ = (
        part for part in report.explanation.parts if isinstance(part, benchrun.Table)
    )
    ok = Cell("ok", "good")
    make_first_cell = partial(Cell, mark="bad", shade=1)
    both = "state, transition"
    assert [list(row) for row in grid.rows] == [
        ["P1 The diagnosis", ok, ok, make_first_cell("FIRST: transition")],
        ["I1 The investigation", ok, ok, ok],
        [
            "T1 The treatment",
            Cell("role", "bad"),
            make_first_cell(f"FIRST: {both}"),
            Cell(both, "bad"),
        ],
        ["C1 The constraint", ok, ok, ok],
    ]
    predicted = Cell("withheld (withhold)", "bad")
    assert list(mismatch_table.rows[0]) == ["T1 at E2", predicted, "planned (no_change)"]
    (events,) = (part for part in report.explanation.parts if isinstance(part, benchrun.Steps))
    assert [step.mark for step in events.steps] == [None, "bad", None]
    assert list(events.steps[1].notes) == [
        "reference: I1 repeat_required",
        "the prediction first goes WRONG here",
    ]
    assert "The first wrong step is T1 at E2." in report.explanation.parts
    assert report.cases[0].notes == [
        "transition_path is wrong for P1 from E3, T1 from E2",
        "evidence_role_by_event: T1 at E1 should be irrelevant, not supports",
        "dependency 1 is not satisfied: the path of T1 is incomplete",
        "constraint W2 is not satisfied: the path of T1 is incomplete",
    ]


@pytest.mark.parametrize(
    ("changes", "expected_text"),
    [
        pytest.param({}, "Every step has the right state and transition.", id="all correct"),
        pytest.param(
            {"transition_path": "none"},
            "There is no path to compare.",
            id="paths of the wrong type",
        ),
        pytest.param(
            {"scenario_id": "unknown"}, "There is no path to compare.", id="missing prediction"
        ),
        pytest.param(
            {"transition_path.C1": [], "evidence_role_by_event.E1": {}},
            "FIRST: no answer",
            id="unanswered step",
        ),
        pytest.param(
            {"transition_path.C1": [], "evidence_role_by_event.E1.C1": "weakens"},
            "FIRST: all three",
            id="state, transition and role wrong",
        ),
    ],
)
def test_explain_handles_any_prediction(changes, expected_text):
    assert expected_text in str(score_pair(changes, explain="A").explanation.parts)


def test_terminal_report_shows_floor():
    output = score_pair({}).render()
    assert "nothing changes earns a composite of 0.367" in output
    assert "not above" not in output
    assert "Reporting form" not in output
    assert "This result is not above it." in score_baseline("prior-state").render()


def test_reporting_form_has_metadata_and_metrics():
    page = score_pair({"final_state.P1": "resolved"}, meta={"model": "m1", "shots": 0}).render(
        "markdown"
    )
    form = page.split("## Reporting form")[1].split("##")[0]
    rows = dict(re.findall(r"(?m)^\| (.+?) \| (.+) \|$", form)[1:])
    assert len(rows) == 26
    assert (rows["Model"], rows["Number of in-context examples"]) == ("m1", "0")
    assert rows["Temperature"] == "not given: add --meta temperature=VALUE"
    assert rows["Missing predictions"] == "0 of 2; invalid: 0; unreadable records: 0"
    assert (rows["Final-state accuracy"], rows["Final-state exact rate"]) == ("0.875", "0.500")
    assert rows["Paired final-state exact rate"] == "0.000"
    assert "unverified. Not for clinical use." in page


def test_spec_documents_every_metric_baseline_and_invariant():
    description = benchrun.describe("cmesi")
    names = [
        *description.metrics,
        *description.baselines,
        *(name for name in description.checks if "." not in name),
    ]
    assert [name for name in names if f"`{name}`" not in SPEC] == []


def test_spec_commands_run_and_print_documented_floor(cli):
    commands = re.search(r"(?s)```sh\n(.*?)```", SPEC)[1].splitlines()
    runs = [cli("", *shlex.split(command)[1:]) for command in commands]
    assert [run.code for run in runs] == [0, 0, 0]
    floor = re.search(r"composite: ([0-9.]+) on the", SPEC)[1]
    assert f"composite of {floor} here" in runs[0].out
