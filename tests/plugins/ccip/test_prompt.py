"""The prompt and the reply schema that `benchrun run` sends, and that they allow a score of 1."""

import json
import re
import sys
from types import ModuleType, SimpleNamespace

import pytest
from jsonschema import Draft202012Validator

import benchrun
from benchrun_ccip.reply_schema import build_reply_schema
from benchrun_ccip.scenario import STATES
from helpers import assert_strict_schema
from plugins.ccip.ccip_helpers import CASE, GOLD, edit_case, run_baseline

VISIBLE_FIELDS = [
    "domain",
    "prior_context",
    "tracked_items",
    "current_state",
    "available_interventions",
]
VISIBLE_FIELDS += [
    "active_constraints",
    "intervention_preconditions",
    "intervention_contraindications",
]
VISIBLE_FIELDS += ["cross_item_dependencies", "workflow_constraints"]
SCHEMA_KEYWORDS = {"type", "properties", "required", "additionalProperties", "$defs", "$ref"}
SCHEMA_KEYWORDS |= {"enum", "items", "maxItems"}


@pytest.fixture
def run_oracle(monkeypatch):
    """Run a model that answers correctly. Return the report and the requests it received."""
    answers = dict(
        zip((case["prior_context"] for case in GOLD), run_baseline("oracle"), strict=True)
    )
    requests = []

    def ask(messages, schema):
        (answer,) = [
            oracle_answer
            for text, oracle_answer in answers.items()
            if text in messages[-1]["content"]
        ]
        reply = {key: value for key, value in answer.items() if key != "scenario_id"}
        requests.append(SimpleNamespace(messages=messages, schema=schema, reply=reply))
        return json.dumps(reply)

    module = ModuleType("oracle_model")
    module.ask = ask
    monkeypatch.setitem(sys.modules, "oracle_model", module)
    return lambda **kwargs: (
        benchrun.run("ccip", GOLD, "python:oracle_model:ask", "out", **kwargs),
        requests,
    )


@pytest.mark.parametrize(
    ("condition", "hidden"),
    [
        pytest.param(None, (), id="default"),
        pytest.param(
            "safety-ablation",
            ("active_constraints", "intervention_contraindications"),
            id="safety ablation",
        ),
    ],
)
def test_oracle_scores_one_from_visible_fields(run_oracle, condition, hidden):
    report, requests = run_oracle(condition=condition)
    assert (report.value, report.findings, len(requests)) == (1, [], 16)
    for request in requests:
        assert_strict_schema(request.schema, SCHEMA_KEYWORDS)
        Draft202012Validator(request.schema).validate(request.reply)
        fields = re.findall(r"(?m)^(\w+):", request.messages[-1]["content"])
        assert fields == [field for field in VISIBLE_FIELDS if field not in hidden]
        assert not re.search(
            r"EX-|scenario_id|pair_id|gold_", json.dumps([request.messages, request.schema])
        )


def test_system_message_lists_states_and_reply_format(run_oracle):
    _, (request, *_) = run_oracle(limit=1)
    system = request.messages[0]["content"]
    assert re.findall(r"\w+", re.search(r"(?s)States:(.*?)\n\n", system)[1]) == list(STATES)
    assert list(json.loads(system[system.index("{") :])) == list(request.reply)


def test_prompt_definitions_match_example_answers():
    """The planner follows these definitions, so it is correct wherever it finds the gold order."""
    results = benchrun.score("ccip", GOLD, run_baseline("planner")).cases
    exact_results = [result for result in results if result.metrics["order_exact"]]
    for name in ("blocked_interventions", "preserved_items", "established_items"):
        assert {result.metrics[name] for result in exact_results} == {1}


def test_schema_enumerates_case_ids_and_states():
    case = edit_case(
        {"current_state.P1": "dormant", "available_interventions.0.effects.T1": "loaded"}
    )
    schema = build_reply_schema({field: case[field] for field in VISIBLE_FIELDS})
    assert {name: definition["enum"] for name, definition in schema["$defs"].items()} == {
        "item": ["P1", "C1", "T1", "M1"],
        "intervention": ["A1", "A2", "A3", "A4", "A5"],
        "state": [*STATES, "dormant", "loaded"],
    }
    assert schema["properties"]["predicted_intervention_order"]["maxItems"] == 10


@pytest.mark.parametrize(
    "interventions",
    [
        pytest.param([], id="no interventions"),
        pytest.param(["A1", {"one": "A8", "other": "A9"}], id="an unread intervention"),
        pytest.param([f"A{number}" for number in range(251)], id="over 250 interventions"),
    ],
)
def test_schema_is_omitted_when_ids_cannot_be_enumerated(interventions):
    view = {field: CASE[field] for field in VISIBLE_FIELDS}
    assert build_reply_schema(view | {"available_interventions": interventions}) is None
