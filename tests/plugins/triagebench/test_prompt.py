"""The prompts that `benchrun run` sends, and how a reply is parsed into a prediction."""

import json
import sys

import pytest

import benchrun
from benchrun_triagebench.prompt import INSTRUCTIONS, assign_letters
from helpers import read_jsonl, write_file
from plugins.triagebench.triagebench_helpers import (
    ASK,
    ASSESS,
    ASSESSMENT_TEXT,
    EXAMPLE,
    HEADACHE,
    PLUGIN,
    build_cases,
    index_by_name,
)

TEST_SPLIT = EXAMPLE / "data/test.jsonl"
PATHWAY_MODEL = """\
def answer(case, choices):
    assert "_id" not in str(case)
    answers = [turn["content"] for turn in case["dialogue_prefix"][3::2]]
    keyword = {"": "suddenly", "No": "fever"}.get("".join(answers), "Return")
    return next(letter for letter, text in choices.items() if keyword in text)
"""


def run_model(source, gold, **kwargs):
    write_file("triage_model.py", source)
    try:
        return benchrun.run(PLUGIN, gold, "python:triage_model.py:answer", "run", **kwargs)
    finally:
        sys.modules.pop("triage_model", None)


def get_first_request(model, gold, **kwargs):
    return benchrun.run(PLUGIN, gold, model, dry_run=True, **kwargs).first


def test_run_with_correct_model_gets_perfect_scores():
    report = run_model(PATHWAY_MODEL, build_cases(HEADACHE))
    assert report.counts.scored == 5
    assert (report.value, report.metrics["route_accuracy"].value) == (1, 1)


def test_prompt_has_dialogue_and_lettered_options_but_no_ids():
    system, user = get_first_request("openai:m", TEST_SPLIT)["messages"]
    assert system["content"].startswith(INSTRUCTIONS)
    assert user["content"].splitlines() == [
        "Assistant: What brought you here today?",
        "Patient: I twisted my ankle on the stairs.",
        "",
        "What does the assistant do next?",
        "A. Is it getting better from day to day?",
        f"B. {ASSESSMENT_TEXT}",
        "C. Do you take a medicine that thins the blood?",
        "D. Is the ankle out of shape, or the foot cold and numb?",
    ]
    body = get_first_request("systemone:m", TEST_SPLIT)
    assert body["state"] == {"case": user["content"]}
    criteria = body["questions"]["decision"]["criteria"]
    assert (list(criteria), criteria["B"]) == (list("ABCD"), ASSESSMENT_TEXT)


@pytest.mark.parametrize(
    ("reply", "action_type", "candidate_id"),
    [
        pytest.param('{"answer": "B"}', ASSESS, "c-4df78f70", id="letter in JSON"),
        pytest.param("Answer: **C**", ASK, "c-4eaaac83", id="letter in prose"),
        pytest.param("E", None, None, id="letter not offered"),
        pytest.param(
            '{"action_type": "ask_question", "candidate_id": "c-4eaaac83"}',
            None,
            None,
            id="candidate id in place of a letter",
        ),
        pytest.param(benchrun.Reply("C", failure="truncated"), None, None, id="truncated reply"),
    ],
)
def test_reply_letter_maps_to_candidate_and_other_replies_are_invalid(
    reply, action_type, candidate_id
):
    source = f"""\
from benchrun import Reply
def answer(prompt):
    return {reply!r} if prompt.count("Patient:") == 1 else "A"
"""
    report = run_model(source, TEST_SPLIT, limit=2)
    row = read_jsonl("run/predictions.jsonl")[0]
    assert (row["action_type"], row["candidate_id"]) == (action_type, candidate_id)
    assert report.counts.invalid == (action_type is None)


def test_few_shot_example_is_answered_with_correct_letter():
    opening = index_by_name(build_cases(HEADACHE))["h"]
    request = get_first_request("openai:m", TEST_SPLIT, shots=1, shots_from=[opening])
    _, shot, reply, _ = (message["content"] for message in request["messages"])
    assert f"{json.loads(reply)['answer']}. Did it start suddenly?" in shot.splitlines()
    assert len(get_first_request("systemone:m", TEST_SPLIT, shots=2)["state"]["examples"]) == 2


def test_option_letters_continue_past_z():
    assert list(assign_letters({"candidate_actions": [{}] * 28}))[25:] == ["Z", "AA", "AB"]
