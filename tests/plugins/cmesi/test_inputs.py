"""Malformed predictions and gold, and the properties that must hold for any input."""

import contextlib
import json
import random
from functools import cache

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import benchrun
from helpers import get_finding, get_status_counts
from plugins.cmesi.cmesi_helpers import (
    CASE,
    GOLD,
    SAMPLE_PREDICTIONS,
    TEST,
    TWIN,
    edit_record,
    get_imperfect_metrics,
    get_metric_values,
    make_correct_prediction,
    score_baseline,
    score_pair,
)
from plugins.cmesi.corruptions import generate_corruptions, iter_nested_values

WORDS = st.sampled_from(["P1", "E1", "e3 ", "", "planned", "state", "after_evidence_id", "\ud83d"])
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


def list_dotted_paths(record):
    return [".".join(map(str, key_path)) for key_path, _ in iter_nested_values(record, ())][1:]


@given(
    st.lists(
        st.tuples(st.sampled_from(list_dotted_paths(CASE)), JSON_VALUES), min_size=3, max_size=3
    )
)
def test_malformed_gold_scores_or_raises_data_error(changes):
    for dotted_path, value in changes:
        gold = [edit_record(CASE, {dotted_path: value}), TWIN]
        is_schema_valid = benchrun.validate("cmesi", gold).checks["gold.schema"] == "passed"
        with contextlib.nullcontext() if is_schema_valid else pytest.raises(benchrun.DataError):
            assert score_baseline("oracle", gold).cases[1].metrics["composite"] == 1


ANSWER_PATHS = [
    dotted_path
    for dotted_path in list_dotted_paths({"id": 0} | make_correct_prediction(CASE))
    if dotted_path != "scenario_id"
]


@given(st.lists(st.tuples(st.sampled_from(ANSWER_PATHS), JSON_VALUES), min_size=5, max_size=5))
def test_malformed_answer_does_not_crash_or_affect_others(changes):
    for dotted_path, value in changes:
        report = score_pair({dotted_path: value}, explain="A")
        assert get_status_counts(report) == (2, 0, 0)
        assert report.cases[0].metrics["composite"] >= 0.5
        assert "Case A" in report.render("markdown")


@cache
def get_corrupted_cases(index):
    return [case for _, _, case in generate_corruptions(GOLD[index], random.Random(index))]


@given(st.integers())
def test_baselines_handle_corrupted_gold(seed):
    rng = random.Random(seed)
    index = rng.choice([0, 5, 15])
    gold = [rng.choice(get_corrupted_cases(index))]
    if benchrun.validate("cmesi", gold).checks["gold.schema"] == "passed":
        assert set(get_metric_values(score_baseline("oracle", gold)).values()) - {None} == {1}
        name = rng.choice(["prior-state", "last-evidence", "monotonic", "equal-evidence"])
        assert get_status_counts(score_baseline(name, gold)) == (1, 0, 0)


def test_report_is_independent_of_line_order():
    rng = random.Random(0)
    gold, predictions = (rng.sample(rows, len(rows)) for rows in (TEST, SAMPLE_PREDICTIONS))
    shuffled = benchrun.score("cmesi", gold, predictions)
    original = benchrun.score("cmesi", TEST, SAMPLE_PREDICTIONS)
    assert (shuffled.metrics, shuffled.slices, shuffled.views) == (
        original.metrics,
        original.slices,
        original.views,
    )


@pytest.mark.parametrize(
    "blank", [pytest.param("null", id="null"), pytest.param('""', id="empty string")]
)
def test_blank_template_scores_zero_with_warning(blank):
    text = json.dumps(list(benchrun.template("cmesi", GOLD))).replace("null", blank)
    report = benchrun.score("cmesi", GOLD, json.loads(text))
    assert (set(get_metric_values(report).values()), get_status_counts(report)) == (
        {0},
        (0, 0, len(GOLD)),
    )
    assert "blank template" in report.render()


def test_template_with_empty_lists_scores_with_warning():
    blank = next(iter(benchrun.template("cmesi", [CASE, TWIN])))
    report = score_pair(blank | {"decisive_evidence": {item: [] for item in CASE["prior_state"]}})
    assert report.cases[0].metrics["composite"] == 1 / 40
    assert "its empty lists" in get_finding(report.findings, "predictions.blank").message


def test_null_padding_does_not_change_score():
    gold, predictions = (
        pa.Table.from_pylist(rows).to_pylist() for rows in (TEST, SAMPLE_PREDICTIONS)
    )
    assert gold[0]["evidence_role_by_event"]["E8"] is None
    assert predictions[0]["final_state"]["M1"] is None
    padded = benchrun.score("cmesi", gold, predictions)
    original = benchrun.score("cmesi", TEST, SAMPLE_PREDICTIONS)
    assert (padded.metrics, padded.slices, padded.findings) == (
        original.metrics,
        original.slices,
        [],
    )
    assert list(benchrun.template("cmesi", gold)) == list(benchrun.template("cmesi", TEST))


@pytest.mark.parametrize(
    ("changes", "check", "cause"),
    [
        pytest.param(
            {"transition_path.T1": ["planned"] * 3},
            "shape",
            "a step of T1 must be an object",
            id="path of bare states",
        ),
        pytest.param(
            {"transition_path.T1": {"E1": "planned"}},
            "shape",
            "T1 must be a list of steps",
            id="path as an object",
        ),
        pytest.param(
            {"transition_path.T1.0": {"event": "E1"}},
            "shape",
            "no valid event id in after_evidence_id",
            id="misnamed event key",
        ),
        pytest.param(
            {"transition_path.T1.0": {"after_evidence_id": "E1", "status": "planned"}},
            "shape",
            'T1 at E1 has no state; found ["status"]',
            id="misnamed state key",
        ),
        pytest.param(
            {"final_state": {"The diagnosis": "resolved"}},
            "shape",
            "no key is an id",
            id="items by label",
        ),
        pytest.param(
            {"evidence_role_by_event": {"P1": {"E1": "weakens"}}},
            "shape",
            "no key is an id",
            id="roles by item and then event",
        ),
        pytest.param(
            {"minimal_decisive_subsets.T1": ["E3"]},
            "shape",
            "T1 must be a list of lists",
            id="flat list of subsets",
        ),
        pytest.param(
            {"decisive_evidence.T1": "E3"},
            "shape",
            "T1 must be a list of ids",
            id="one id in place of a list",
        ),
        pytest.param(
            {"changed_items": [{"item_id": "P1"}]},
            "shape",
            "the value must be a list of ids",
            id="objects in place of ids",
        ),
        pytest.param(
            {"final_state.P1": "confirmed"},
            "label",
            '"confirmed", which is not a state',
            id="unknown state",
        ),
        pytest.param(
            {"gold_final_state": CASE["gold_final_state"]},
            "fields",
            "may be copies of gold",
            id="gold field in a prediction",
        ),
    ],
)
def test_malformed_prediction_gives_warning(changes, check, cause):
    finding = get_finding(score_pair(changes).findings, f"predictions.{check}")
    assert (finding.severity, finding.case, finding.line) == ("warning", "A", 1)
    assert cause in finding.message


def test_spelling_is_repaired_unless_exact():
    changes = {"final_state.T1": " Initiated", "decisive_evidence.T1": ["e3"]}
    changes["evidence_role_by_event.E2"] = {
        item.lower(): role for item, role in CASE["evidence_role_by_event"]["E2"].items()
    }
    assert (get_imperfect_metrics(changes), score_pair(changes).counts.repaired) == ({}, 6)
    exact = score_pair(changes, exact=True).cases[0].metrics
    assert exact["composite"] == pytest.approx(1 - (1 / 4 + 1 / 4 + 4 / 12) / 10)


def test_gold_accepts_labels_outside_ontology():
    report = score_pair({}, {"evidence_role_by_event.E1.P1": "Hints"})
    assert (report.value, [finding.check for finding in report.findings]) == (
        1,
        ["labels_are_known"],
    )
