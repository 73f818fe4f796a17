"""Present a task as a multiple-choice question, and convert the reply's letter to a prediction."""

from collections.abc import Iterator
from itertools import count, product
from string import ascii_uppercase

import benchrun
from benchrun_triagebench.task import Data

# `instructions` in benchmark.yaml asks for JSON with ids. `benchrun run` asks for a letter instead,
# so that a model is not marked wrong for miscopying a hash.
INSTRUCTIONS = (
    "You are following a clinical triage pathway. You will see the conversation so far between the "
    "assistant and a patient, and lettered options for what the assistant does next. Choose "
    "exactly one. If the pathway needs more information, choose the question that it would ask "
    "next, given every answer so far. If the answers already settle the outcome, whether that is "
    "urgent care or self-care, choose the option that returns the assessment. The order of the "
    "options means nothing."
)


def build_prompt(view: Data) -> benchrun.Prompt:
    turns = [f"{turn['role'].title()}: {turn['content']}" for turn in view["dialogue_prefix"]]
    choices = {letter: format_candidate(action) for letter, action in assign_letters(view).items()}
    options = [f"{letter}. {text}" for letter, text in choices.items()]
    text = "\n".join([*turns, "", "What does the assistant do next?", *options])
    return benchrun.Prompt(text, instructions=INSTRUCTIONS, choices=choices)


def parse_reply(reply: benchrun.Reply, view: Data) -> Data | None:
    """Return the prediction for the candidate that a reply names, or `None` if it names none."""
    candidate = assign_letters(view).get(reply.choice or "")
    if candidate is None:
        return None
    return {"action_type": candidate["action_type"], "candidate_id": candidate["candidate_id"]}


def format_candidate(candidate: Data) -> str:
    """Return a candidate's text as the model sees it."""
    if "label" in candidate:
        return f"{candidate['label']}: {candidate['content']}"
    return str(candidate["content"])


def assign_letters(view: Data) -> dict[str, Data]:
    """Return the candidates in their stored order, keyed by their letter in the prompt."""
    return dict(zip(_iter_letters(), view["candidate_actions"], strict=False))


def _iter_letters() -> Iterator[str]:
    """Yield A to Z, then AA, AB and so on. Gold from another tool may have many candidates."""
    for length in count(1):
        yield from map("".join, product(ascii_uppercase, repeat=length))
