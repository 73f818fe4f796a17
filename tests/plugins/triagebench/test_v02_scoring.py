"""The metrics of v0.2, the authors' result, and the rule for replies."""

import json
import sys

import pytest
from scipy.stats import binomtest

import benchrun
from helpers import get_status_counts, write_file
from plugins.triagebench.triagebench_helpers import ASK, ASSESS, get_metric_values
from plugins.triagebench.v02_helpers import PLUGIN, make_predictions, make_tasks, write_release

# Five attempts: three correct, one incorrect and one invalid. Only p1 has both tasks attempted.
PARTIAL = {"q": "B", "a": "B", "p1-ask": "C", "p1-end": None, "p2-ask": "A"}


def test_partial_run_matches_hand_computed_values():
    report = benchrun.score(PLUGIN, write_release(), make_predictions(PARTIAL))
    expected = {
        "exact_decision_accuracy": 3 / 5,
        "coverage": 5 / 6,
        "valid_output_rate": 4 / 5,
        "matched_pair_accuracy": 0,
    }
    assert get_metric_values(report.metrics) == pytest.approx({"accuracy": 3 / 6} | expected)
    protocol = dict(report.details["protocol"])
    intervals = protocol.pop("confidence_intervals_95")
    assert protocol == expected | {
        "benchmark_version": "v0.2",
        "total_tasks": 6,
        "submitted_tasks": 5,
        "valid_predictions": 4,
        "evaluated_pairs": 1,
        "by_required_action": {
            ASK: {"correct": 2, "total": 3, "accuracy": 2 / 3},
            ASSESS: {"correct": 1, "total": 2, "accuracy": 1 / 2},
        },
    }
    for name, counts in zip(intervals, [(3, 5), (4, 5), (0, 1)], strict=True):
        low, high = binomtest(*counts).proportion_ci(method="wilson")
        assert intervals[name] == pytest.approx({"low": low, "high": high}, abs=1e-4)
    forms = {
        name: result.metrics["accuracy"].value
        for name, result in report.slices["task_form"].items()
    }
    assert forms == {"next_question": 0, "assessment": 1, "stop_or_continue": 2 / 4}


def test_partial_run_notice_appears_only_for_partial_run(cli):
    command = f"score --plugin {PLUGIN} --gold {write_release()} --predictions"
    text = " ".join(cli(command, write_file("p.jsonl", make_predictions(PARTIAL))).out.split())
    assert "5 of 6 tasks attempted. accuracy (0.500) counts the missing 1 as wrong." in text
    assert "exact_decision_accuracy (0.600), by which the authors rank, leaves them out" in text
    assert (
        "partial"
        not in cli(command, write_file("p.jsonl", make_predictions(PARTIAL | {"p2-end": "E"}))).out
    )


def test_rate_with_zero_denominator_is_null():
    protocol = benchrun.score(PLUGIN, write_release(), make_predictions({"q": "A"})).details[
        "protocol"
    ]
    assert protocol["matched_pair_accuracy"] is None
    assert protocol["confidence_intervals_95"]["matched_pair_accuracy"] is None
    assert protocol["by_required_action"][ASSESS] == {"correct": 0, "total": 0, "accuracy": None}


def test_case_and_whitespace_are_repaired_and_other_answers_are_invalid():
    predictions = make_predictions({"q": " a", "a": "E", "p1-ask": 2}) + make_predictions(
        {"p1-end": "D"}, why="extra field"
    )
    report = benchrun.score(PLUGIN, write_release(), predictions)
    assert (get_status_counts(report), report.metrics["exact_decision_accuracy"].value) == (
        (1, 2, 3),
        1 / 4,
    )
    assert benchrun.score(PLUGIN, "r", predictions, exact=True).value == 0


def test_repeats_have_separate_protocol_results():
    complete = PARTIAL | {"p1-end": "D", "p2-end": "A"}
    predictions = make_predictions(complete, run=1) + make_predictions(
        dict.fromkeys(complete, "A"), run=2
    )
    report = benchrun.score(PLUGIN, write_release(), predictions, repeat_field="run")
    results = report.details["protocol_by_repeat"]
    assert [result["exact_decision_accuracy"] for result in results.values()] == [4 / 6, 2 / 6]
    assert report.metrics["matched_pair_accuracy"].value == 1 / 4


def test_explain_marks_reference_and_chosen_option():
    parts = benchrun.score(
        PLUGIN, write_release(), make_predictions({"q": "b"}), explain="q"
    ).explanation.parts
    (table,) = [part for part in parts if isinstance(part, benchrun.Table) and len(part.rows) == 4]
    assert [role.text for _, role in table.rows] == ["reference", "chosen, wrong", "", ""]


def test_first_option_and_random_baselines_choose_expected_letters():
    first_predictions, random_predictions = (
        benchrun.baseline(PLUGIN, write_release(), name) for name in ("first-option", "random")
    )
    assert benchrun.score(PLUGIN, "r", first_predictions).value == 2 / 6
    assert len({prediction["selected_option_id"] for prediction in random_predictions}) > 1


def test_prompt_contains_only_model_input():
    system, user = benchrun.run(PLUGIN, write_release(), "openai:m", dry_run=True).first["messages"]
    assert '{"selected_option_id": "LETTER"}' in system["content"]
    assert user["content"].splitlines() == [
        "Country: GB. Language: en-GB.",
        "",
        "Assistant: Do you have sign q?",
        "Patient: No.",
        "",
        "Pick one.",
        *("A. Do a.", "B. Do b.", "C. Do c.", "D. Do d."),
    ]


VALID_REPLY = '{"selected_option_id": "A"}'


@pytest.mark.parametrize(
    ("reply", "is_valid"),
    [
        pytest.param(VALID_REPLY, True, id="the object"),
        pytest.param('\n {"selected_option_id":" a"}\n', True, id="lower case and spacing"),
        pytest.param(benchrun.Reply("A", choice="A"), True, id="chosen by the provider"),
        pytest.param("A", False, id="bare letter"),
        pytest.param(f"```json\n{VALID_REPLY}\n```", False, id="code fence"),
        pytest.param(f"I choose {VALID_REPLY}", False, id="prose"),
        pytest.param('{"selected_option_id": "A", "why": ""}', False, id="another field"),
        pytest.param('{"selected_option_id": ["A"]}', False, id="a list"),
        pytest.param('{"selected_option_id": "E"}', False, id="letter not offered"),
        pytest.param(benchrun.Reply(VALID_REPLY, failure="truncated"), False, id="truncated"),
    ],
)
def test_reply_is_valid_only_as_exact_json_object(reply, is_valid):
    write_file(
        "v02_model.py", f"from benchrun import Reply\ndef answer(prompt):\n return {reply!r}\n"
    )
    try:
        report = benchrun.run(PLUGIN, make_tasks()[:1], "python:v02_model.py:answer", "run")
    finally:
        sys.modules.pop("v02_model", None)
    protocol = report.details["protocol"]
    assert (report.value, protocol["valid_output_rate"]) == (is_valid, is_valid)
    assert protocol["submitted_tasks"] == 1


@pytest.mark.parametrize("gold", ["generated", "generated/tasks.jsonl"])
def test_protocol_matches_authors_scorer(reference_data, gold):
    directory = reference_data / "triagebench-0.2"
    report = benchrun.score(PLUGIN, directory / gold, directory / "generated/predictions.jsonl")
    expected = json.loads((directory / "generated/expected.json").read_text("utf-8"))
    assert report.details["protocol"] == expected
    assert report.value == pytest.approx(0.53)
    for name in report.metrics.keys() - {"accuracy"}:
        assert report.metrics[name].value == pytest.approx(expected[name])


def test_authors_fixture_validates_and_scores(reference_data):
    gold = reference_data / "triagebench-0.2/fixture"
    assert set(benchrun.validate(PLUGIN, gold, strict=True).checks.values()) == {"passed"}
    predictions = [row | {"selected_option_id": "B"} for row in benchrun.template(PLUGIN, gold)]
    report = benchrun.score(PLUGIN, gold, predictions)
    assert (report.value, report.metrics["matched_pair_accuracy"].value) == (0.5, 0)
