"""Judged metrics together with other metrics, `audit`, `label` and type checkers."""

import inspect
import json
import re
from pathlib import Path

import pytest

import benchrun
from benchrun.api.score import _ScoreKeywords
from helpers import write_file

JUDGE_SOURCE = """
def reply(prompt):
    with open("requests.log", "a") as log:
        print("request", file=log)
    return "NOT_MET" if "NOT_MET" in prompt else "TIE" if "TIE" in prompt else "CORRECT"
"""
METRICS = {
    "exact": {"type": "exact_match", "gold": "answer"},
    "reference": {"type": "judge", "gold": "answer"},
    "template": {"type": "judge", "prompt": "{{ question }} {{ answer }} {{ prediction }}"},
    "rubric": {"type": "rubric", "gold": "criteria"},
    "pairwise": {"type": "pairwise", "gold": "baseline"},
}
GOLD = [
    {
        "id": index,
        "question": f"question {index}",
        "answer": f"answer {index}",
        "criteria": [{"criterion": "is polite", "points": 1}],
        "baseline": f"baseline {index}",
    }
    for index in range(12)
]


@pytest.fixture
def judge():
    write_file("counting_judge.py", JUDGE_SOURCE)
    return "python:counting_judge.py:reply"


def declare_metrics(*names):
    metrics = {name: METRICS[name] | {"prediction": "response"} for name in names}
    return {"name": "quiz", "version": "1", "visible": ["question"], "metrics": metrics}


@pytest.mark.parametrize("name", ["template", "rubric", "pairwise"])
def test_oracle_uses_reference_if_metric_without_one_shares_field(name):
    rows = benchrun.baseline(declare_metrics("exact", name), GOLD, "oracle")
    assert [row["response"] for row in rows] == [case["answer"] for case in GOLD]


@pytest.mark.parametrize(("name", "expected"), [("template", "answer"), ("rubric", "is polite")])
def test_label_sheet_has_hidden_fields_that_judge_reads(judge, name, expected):
    predictions = [{"id": case["id"], "response": "hello"} for case in GOLD]
    report = benchrun.score(declare_metrics(name), GOLD, predictions, judge=judge)
    row = benchrun.label(report, sample=2)[0]
    assert expected in row["reference"]
    assert "baseline" not in row["reference"]


@pytest.mark.parametrize("name", ["reference", "pairwise"])
def test_audit_prints_upper_estimate_of_judge_requests(judge, name, capsys):
    benchrun.audit(declare_metrics(name), GOLD, trials=1, judge=judge)
    estimate = int(re.search(r"(\d+) requests", capsys.readouterr().err)[1])
    request_count = len(Path("requests.log").read_text().splitlines())
    assert estimate / 2 <= request_count <= estimate


def test_score_overloads_match_signature():
    parameters = inspect.signature(benchrun.score).parameters.values()
    keywords = {item.name: item.annotation for item in parameters if item.kind is item.KEYWORD_ONLY}
    assert keywords == _ScoreKeywords.__annotations__ | {"dry_run": bool}


@pytest.mark.parametrize("reply_format", ["{}", "```json\n{}\n```"])
@pytest.mark.parametrize("rule", ["verbatim", "code"])
def test_grader_sees_its_member_of_json_reply(judge, reply_format, rule):
    benchmark = declare_metrics("reference") | {"extract": {"prediction": {"response": rule}}}
    benchmark["metrics"]["exact"] = METRICS["exact"] | {"prediction": "short"}
    members = {"response": "    x = 1\n    return x", "short": "answer 0"}
    predictions = [{"id": 0, "$reply": reply_format.format(json.dumps(members))}]
    report = benchrun.score(benchmark, GOLD[:1], predictions, judge=judge)
    assert report.cases[0].predicted == members
