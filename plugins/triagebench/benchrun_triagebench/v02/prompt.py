"""Present a task to a model, and parse the reply as strictly as the authors' runner does."""

import json

import benchrun
from benchrun_triagebench.task import Data
from benchrun_triagebench.v02.task import ANSWER_FIELD, LETTERS, get_options

REPLY_FORMAT = (
    f'Reply with {{"{ANSWER_FIELD}": "LETTER"}} and nothing else, where LETTER is A, B, C or D. '
    "Any other text, or a code fence, makes the reply invalid."
)


def build_prompt(view: Data) -> benchrun.Prompt:
    model_input = view["model_input"]
    choices = get_options(view)
    lines = [f"Country: {model_input['geography']}. Language: {model_input['language']}.", ""]
    lines += [f"{turn['role'].title()}: {turn['content']}" for turn in model_input["conversation"]]
    lines += ["", model_input["instruction"]]
    lines += [f"{letter}. {text}" for letter, text in choices.items()]
    return benchrun.Prompt(
        "\n".join(lines),
        instructions="This is a clinical triage task. Choose one of its four options.",
        shape=REPLY_FORMAT,
        schema=benchrun.strict_object({ANSWER_FIELD: {"type": "string", "enum": list(LETTERS)}}),
        choices=choices,
    )


def parse_reply(reply: benchrun.Reply) -> Data:
    """Return the reply's prediction, or `{}` for an invalid reply.

    Returning `None` would fall back to benchrun's answer extraction, which accepts a letter in
    prose.
    """
    # A provider that ranks the options writes no reply that could break the format.
    if reply.chosen_by_provider:
        letter = reply.choice
    elif reply.failure in (None, "unparsable"):  # "unparsable" is only the core's verdict
        letter = _parse_letter(reply.text)
    else:
        letter = None
    if letter not in LETTERS:
        return {}
    return {ANSWER_FIELD: letter}


def _parse_letter(text: str) -> str | None:
    """Return the upper-case answer if `text` is a JSON object with only the answer field."""
    try:
        value = json.loads(text.strip())
    except ValueError, RecursionError:
        return None
    if not isinstance(value, dict) or list(value) != [ANSWER_FIELD]:
        return None
    letter = value[ANSWER_FIELD]
    if not isinstance(letter, str):
        return None
    return letter.strip().upper()
