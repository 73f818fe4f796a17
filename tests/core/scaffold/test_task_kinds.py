"""`new` states that it has no metric for data that a comparison with gold cannot score."""

import json
from pathlib import Path

import pytest

import benchrun

CALL = {"name": "get_time", "arguments": {"zone": "@"}}
TOOL = {"type": "function", "function": {"name": "get_time", "parameters": {}}}
UNSCORABLE_RECORDS = {
    "code": (
        {"prompt": "def f@():", "solution": "  return @", "check": "assert f() == @"},
        "check",
    ),
    "test list": ({"text": "Add @.", "code": "x = @", "test_list": ["f(@) == 1"]}, "test_list"),
    "constraints": ({"prompt": "Q@", "kwargs": [{"n": "@"}], "rule_ids": ["length"]}, "kwargs"),
    "rubric without points": (
        {"prompt": "Q@", "items": [{"criterion": "C@"}], "tag": "x"},
        "items",
    ),
    "call": ({"query": "Q@", "answers": [CALL]}, "answers"),
    "keyed call": ({"question": "Q@", "ground_truth": [{"add": {"x": ["@"]}}]}, "ground_truth"),
    "call as code": ({"question": "Q@", "answer": "get_time(zone='@')"}, "answer"),
    "tools only": ({"question": "Q@", "tools": [TOOL], "note": "n@"}, "tools"),
    "prompts": ({"prompt": "Write poem @.", "category": "writing"}, "category"),
}


def make_records(template):
    text = json.dumps(template)
    return [json.loads(text.replace("@", str(index))) for index in range(12)]


@pytest.mark.parametrize("name", UNSCORABLE_RECORDS)
def test_unscorable_data_is_not_drafted(name):
    template, field = UNSCORABLE_RECORDS[name]
    with pytest.raises(benchrun.UsageError, match=f'no suitable metric.*"{field}"'):
        benchrun.new("demo", data=make_records(template), yaml_only=True)
    assert not Path("demo").exists()


def test_explicit_answer_is_drafted_with_warning():
    data = make_records(UNSCORABLE_RECORDS["code"][0])
    (warning,) = benchrun.new("demo", data=data, answer="solution", yaml_only=True).doubts
    assert '"check"' in warning


@pytest.mark.parametrize(
    ("template", "metric_type"),
    [
        ({"code": "assert f(@)", "label": "bug@"}, "exact_match"),
        ({"note": "N@", "answer": "0@"}, "exact_match"),
        ({"input": "Sort @ i h g f e d c b a", "target": "@ a b c d e f g h i"}, "exact_match"),
        ({"question": "Q@", "answer": "1@"}, "numeric_match"),
    ],
)
def test_scorable_data_is_drafted(template, metric_type):
    project = benchrun.new("demo", data=make_records(template), yaml_only=True)
    assert (project.metric, project.doubts) == (metric_type, [])
    assert benchrun.score("demo").counts.scored == 12


@pytest.mark.parametrize(
    ("template", "metric_type", "field", "verdict", "expected_value"),
    [
        (
            {"prompt": "Q@", "items": [{"criterion": "C@", "points": 5}], "tag": "x"},
            *("rubric", "items", "MET", 1),
        ),
        (
            {
                "example_tags": ["theme:care"],
                "ideal_completions_data": {"ideal_completion": "Rest for @ days."},
                "prompt": [{"role": "user", "content": "Q@"}],
                "prompt_id": "p@",
                "rubrics": [{"criterion": "C@", "points": 5, "tags": ["axis:accuracy"]}],
            },
            *("rubric", "rubrics", "MET", 1),
        ),
        (
            {"text": "T@", "summary": "The council met on day @ and voted no."},
            *("judge", "summary", "CORRECT", 1),
        ),
        (
            {"en": "T@", "zh": "委员会在第@天开会并且投票否决了这项提案"},
            "judge",
            "zh",
            "INCORRECT",
            0,
        ),
        (
            {"prompt": "Q@", "baseline_response": "The council met on day @ and voted no."},
            *("pairwise", "baseline_response", "TIE", 0.5),
        ),
    ],
)
def test_open_ended_data_is_drafted_with_judge(
    template, metric_type, field, verdict, expected_value
):
    project = benchrun.new("demo", data=make_records(template), yaml_only=True)
    assert (project.metric, project.answer) == (metric_type, field)
    assert "--judge" in project.commands[0]
    Path("constant_judge.py").write_text("def reply(prompt, verdict): return verdict")
    judge = "python:constant_judge:reply"
    report = benchrun.score("demo", judge=judge, judge_parameters={"verdict": verdict})
    assert (report.value, report.counts.scored) == (expected_value, 12)
    assert benchrun.check("demo/example").ok
    assert benchrun.audit("demo", trials=1).checks["audit.grader"] == "skipped"


def test_database_name_is_not_drafted_as_answer():
    data = make_records({"question": "Q@", "query": "SELECT @"})
    for index, record in enumerate(data):
        record["db_id"] = ("shop", "school")[index % 2]
    with pytest.raises(benchrun.UsageError, match=r'no suitable metric.*"db_id"'):
        benchrun.new("demo", data=data, yaml_only=True)
