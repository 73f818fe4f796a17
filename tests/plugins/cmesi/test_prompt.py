"""The prompt and the reply schema that `benchrun run` sends, and that they allow a score of 1."""

import json
import re
import sys
from types import ModuleType, SimpleNamespace

import pytest
from jsonschema import Draft202012Validator

import benchrun
from benchrun_cmesi.reply_schema import build_reply_schema
from helpers import assert_strict_schema
from plugins.cmesi.cmesi_helpers import (
    CASE,
    EXAMPLE,
    GOLD,
    TRAIN,
    edit_record,
    make_correct_prediction,
    make_path,
)

VISIBLE_FIELDS = ["domain", "prior_context", "tracked_items", "prior_state", "evidence_sequence"]
SCHEMA_KEYWORDS = {"type", "properties", "required", "additionalProperties", "$defs", "$ref"}
SCHEMA_KEYWORDS |= {"enum", "items", "minItems", "maxItems"}


def make_reply(case):
    return {
        key: value for key, value in make_correct_prediction(case).items() if key != "scenario_id"
    }


def find_case_in_prompt(prompt):
    """Return the only gold case whose context and events are all in `prompt`."""

    def list_texts(case):
        return [case["prior_context"], *(event["text"] for event in case["evidence_sequence"])]

    (case,) = [case for case in GOLD if all(text in prompt for text in list_texts(case))]
    return case


@pytest.fixture
def run_oracle(monkeypatch):
    """Run a model that answers correctly. Return the report and the requests it received."""
    requests = []

    def ask(messages, schema):
        answer = make_reply(find_case_in_prompt(messages[-1]["content"]))
        requests.append(SimpleNamespace(messages=messages, schema=schema, reply=answer))
        return json.dumps(answer)

    def run(gold=GOLD, **kwargs):
        return benchrun.run("cmesi", gold, "python:oracle_model:ask", "out", **kwargs), requests

    module = ModuleType("oracle_model")
    module.ask = ask
    monkeypatch.setitem(sys.modules, "oracle_model", module)
    return run


@pytest.mark.parametrize(
    ("condition", "extra_fields"),
    [
        pytest.param(None, [], id="default"),
        pytest.param("oracle-quality", ["evidence_quality_by_event"], id="oracle quality"),
    ],
)
def test_oracle_scores_one_from_visible_fields(run_oracle, condition, extra_fields):
    report, requests = run_oracle(condition=condition)
    assert (report.value, report.findings, len(requests)) == (1, [], 16)
    for request in requests:
        assert_strict_schema(request.schema, SCHEMA_KEYWORDS)
        Draft202012Validator(request.schema).validate(request.reply)
        assert (
            re.findall(r"(?m)^(\w+):", request.messages[-1]["content"])
            == VISIBLE_FIELDS + extra_fields
        )
        assert not re.search(
            r"EX-|scenario_id|pair_id|gold_", json.dumps([request.messages, request.schema])
        )
    system = requests[0].messages[0]["content"]
    assert json.loads(system[system.index("{") :]).keys() == requests[0].reply.keys()


def test_one_shot_run_fills_reporting_form(run_oracle):
    report, requests = run_oracle(EXAMPLE / "data/test.jsonl", shots=1)
    _, question, answer, _ = (message["content"] for message in requests[0].messages)
    assert find_case_in_prompt(question) in TRAIN
    assert json.loads(answer) == make_reply(find_case_in_prompt(question))
    page = report.render("markdown")
    assert "| Number of in-context examples | 1 |" in page
    assert "not given" not in page


def test_prompt_definitions_match_example_answers():
    for case in GOLD:
        for item, steps in case["gold_transition_path"].items():
            is_preserved = steps[-1]["state"] == case["prior_state"][item]
            assert (item in case["preserved_items"]) == is_preserved
            transitions = ["no_change"] + [
                step["transition"] for step in steps if step["transition"] != "no_change"
            ]
            assert not is_preserved or case["gold_final_transition"][item] == transitions[-1]


@pytest.mark.parametrize(
    ("gold", "changes", "is_valid"),
    [
        pytest.param({}, {}, True, id="correct answer"),
        pytest.param({}, {"final_state.P1": "initiated"}, False, id="state of another type"),
        pytest.param({}, {"changed_items": ["P9"]}, False, id="unknown item"),
        pytest.param(
            {}, {"transition_path.T1": make_path("planned planned")}, False, id="short path"
        ),
        pytest.param(
            {}, {"minimal_decisive_subsets.P1": [["E1"], ["E2"], ["E3"]]}, True, id="three subsets"
        ),
        pytest.param(
            {}, {"minimal_decisive_subsets.P1": [["E1"]] * 4}, False, id="too many subsets"
        ),
        pytest.param(
            {"tracked_items.0.item_type": "symptom"},
            {"final_state.P1": "initiated"},
            True,
            id="unknown type takes any state",
        ),
        pytest.param(
            {"prior_state.P1": "dormant"},
            {"final_state.P1": "dormant"},
            True,
            id="unknown prior state",
        ),
    ],
)
def test_schema_accepts_only_valid_replies(gold, changes, is_valid):
    case = edit_record(CASE, gold)
    schema = build_reply_schema({field: case[field] for field in VISIBLE_FIELDS})
    assert Draft202012Validator(schema).is_valid(edit_record(make_reply(case), changes)) == is_valid


def test_schema_is_omitted_above_id_limit():
    events = [{"evidence_id": f"E{number}", "text": "An event."} for number in range(251)]
    assert build_reply_schema(CASE | {"evidence_sequence": events}) is None
