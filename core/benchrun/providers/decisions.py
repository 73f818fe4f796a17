"""System One's request and response formats, which several providers share."""

import json
from dataclasses import replace
from typing import Any

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.prompts import ModelSettings, Prompt, Reply
from benchrun.datatypes.values import Data, as_text, is_finite, is_number, lookup
from benchrun.providers.errors import handle_embedded_error
from benchrun.providers.usage import add_usage

_MAX_OPTIONS = 255  # the limit of System One


def build_decision_request(settings: ModelSettings, prompt: Prompt) -> Data:
    """Return the prompt's frozen request unchanged, or else its closed choice as a question."""
    user_fields = {"model": settings.name, **settings.parameters}
    if prompt.body:
        return prompt.body | user_fields
    if not prompt.choices or len(prompt.choices) > _MAX_OPTIONS:
        raise UsageError(
            f"{settings.provider} needs a closed choice of at most {_MAX_OPTIONS} "
            "options; declare `labels` or `choices`, or use openai:NAME for a chat model"
        )
    state: Data = {}
    if prompt.shots:
        state["examples"] = [{"case": text, "reply": reply} for text, reply in prompt.shots]
    state["case"] = prompt.text
    instructions = prompt.instructions or "Choose the right option."
    question = {"type": "choice", "instructions": instructions, "criteria": dict(prompt.choices)}
    return user_fields | {"state": state, "questions": {"decision": question}}


def parse_decision_response(response: Any, question_name: str, settings: ModelSettings) -> Reply:
    """Return the reply to `question_name`, or handle the error that `response` holds instead."""
    answer = lookup(lookup(response, "answers"), question_name)
    if not isinstance(answer, dict):
        return handle_embedded_error(response, as_text(response), settings)
    return parse_decision(answer, response)


def parse_decision(answer: Data, response: Data) -> Reply:
    """Parse and validate one answer of `response`. The SDK accepts malformed answers."""
    reply = Reply(json.dumps(response, ensure_ascii=False), structured=True)
    reply = add_usage(reply, response, "usage.input_tokens", "usage.output_tokens")
    if answer.get("type") == "refusal":
        return replace(reply, failure="refused")
    choice = answer.get("choice")
    probabilities = answer.get("probabilities")
    # A yes-or-no question ("noul") is answered with the probability of yes.
    yes_probability: Any = answer.get("noul")
    if is_number(yes_probability) and 0 <= yes_probability <= 1:
        choice = as_text(yes_probability >= 0.5)
        probabilities = {"true": yes_probability, "false": 1 - yes_probability}
    if isinstance(choice, str) and (probabilities is None or _is_number_mapping(probabilities)):
        return replace(reply, choice=choice, probabilities=probabilities)
    return replace(reply, failure="unparsable")


def _is_number_mapping(value: Any) -> bool:
    return isinstance(value, dict) and all(map(is_number, value.values())) and is_finite(value)
