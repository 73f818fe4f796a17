"""The removal of reasoning from a reply."""

import pytest

from benchrun.extraction.reasoning import remove_reasoning
from reply_helpers import LETTER, NUMBER, read_answer

DELIMITERS = [
    ("<think>", "</think>"),
    ('<think signature="a">', "</think>"),
    ("<mm:think>", "</mm:think>"),
    ("<longcat_think>", "</longcat_think>"),
    ("<Thought>", "</Thought>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
]
UNKNOWN_NAMES = [("<ponder>", "</ponder>"), ("<x:plan>", "</x:plan>"), ("<plan>", "</plan>")]


@pytest.mark.parametrize(("opening", "closing"), DELIMITERS + UNKNOWN_NAMES)
def test_draft_answer_in_reasoning_is_ignored(opening, closing):
    assert read_answer(f"{opening}Maybe the answer is 19.{closing}20", NUMBER) == 20
    assert read_answer(f"{opening}Maybe the answer is 19.", NUMBER) is None


@pytest.mark.parametrize(("opening", "closing"), DELIMITERS)
def test_message_keeps_indentation_and_markup(opening, closing):
    message = '    return "**a**"\r\n\n'
    assert remove_reasoning(f"{opening}Hmm.{closing}\n\n{message}") == message


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: B\n\nI needed no <think> block.",
        "Answer: B\n\nUse `<think>` and `</think>` tags.",
        "[Analysis]\nLisbon is a port.\n[Answer] B",
        "<<Thoughts>>\nAnswer: B",
        "<p>Answer: B</p>",
        "<response>B</response>",
    ],
)
def test_mentioned_or_unrelated_tag_is_kept(reply):
    assert remove_reasoning(reply) == reply
    assert read_answer(reply, LETTER) == "B"
