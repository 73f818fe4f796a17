"""Convert requests to prompts and replies to responses, for `benchrun run`."""

import json
from collections.abc import Sequence

import benchrun
from benchrun_medbench.cases import format_state_lines, get_question
from benchrun_medbench.conversion import build_prediction
from benchrun_medbench.decisions import LENGTH_ERRORS
from benchrun_medbench.layout import NOUL_FROM_CHOICE, OBS, Data

INSTRUCTIONS = (
    "Read the case, and answer the question by choosing exactly one of the options under it."
)


def build_prompt(request: Data) -> benchrun.Prompt:
    """Build a prompt with text for a chat model, and the exact `body` for a System One server."""
    question = get_question(request)
    options = [f"{key}: {text}" for key, text in question.criteria.items()]
    paragraphs = (format_state_lines(request), [question.instructions, *options])
    return benchrun.Prompt(
        "\n\n".join("\n".join(lines) for lines in paragraphs if lines),
        instructions=INSTRUCTIONS,
        choices=question.criteria,
        body=json.loads(request["body"]),
    )


def parse_replies(replies: Sequence[benchrun.Reply], view: Data) -> Data:
    answers = []
    for request, reply in zip(view["requests"], replies, strict=True):
        answer = _parse_reply(reply, request["variant"])
        answers.append({"model": reply.model, **answer} if reply.model else answer)
    return build_prediction(view, answers)


def _parse_reply(reply: benchrun.Reply, variant: str) -> Data:
    if reply.failure == "too_long":
        return {"status": "error", "error_kind": LENGTH_ERRORS[0]}
    if reply.failure or reply.choice is None:
        return {"status": "error", "error_kind": reply.failure or "unparsable"}
    probabilities = dict(reply.probabilities or {})
    if variant != OBS:
        return {"choice": reply.choice} | (
            {"probabilities": probabilities} if probabilities else {}
        )
    if "true" in probabilities:
        return {"noul": probabilities["true"]}
    # The protocol requires a probability. This flag makes the report list the departure.
    return {"noul": float(reply.choice == "true"), NOUL_FROM_CHOICE: True}
