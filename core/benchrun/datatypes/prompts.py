"""Prompts and replies, for plugins that customise `run` and for model providers."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from benchrun.datatypes.values import Data, as_text

Failure = Literal["unparsable", "refused", "truncated", "too_long", "rejected"]


@dataclass(frozen=True)
class Prompt:
    r"""One request to a model about one case. The hook `benchrun_prompt` returns these.

    Args:
        text: The case, as the user's message.
        instructions: The task, which starts the system message.
        shape: How the model must format its reply, which ends the system message. A prompt with
            `choices` has a default.
        schema: The JSON Schema of the reply, for structured output. Every property must be
            required and no others allowed, as `strict_object` arranges.
        choices: For a closed choice, each option's key and text. The reply is `{"answer": KEY}`.
        body: A complete System One request with one question, sent unchanged except for `model`.
        shots: Few-shot examples, each a text and its reply. benchrun fills this in.
        case: The blinded view without its ids, if the case has only this prompt. benchrun fills
            this in.

    Example:
        >>> prompt = benchrun.Prompt("2 + 2", instructions="Add.", shape="Reply with a number.")
        >>> prompt.messages[0]
        {'role': 'system', 'content': 'Add.\n\nReply with a number.'}
        >>> prompt.messages[1]
        {'role': 'user', 'content': '2 + 2'}
    """

    text: str
    instructions: str = ""
    shape: str = ""
    schema: Data | None = None
    choices: Mapping[str, str] | None = None
    body: Data | None = None
    shots: Sequence[tuple[str, str]] = ()
    case: Data = field(default_factory=dict)

    @property
    def system(self) -> str:
        """The system message: the instructions, then the format of the reply."""
        return f"{self.instructions}\n\n{self.shape}".strip()

    @property
    def messages(self) -> list[dict[str, str]]:
        """The prompt as chat messages, with each few-shot example as a pair of turns."""
        turns = [("system", self.system)] if self.system else []
        for text, reply in self.shots:
            turns += [("user", text), ("assistant", reply)]
        turns.append(("user", self.text))
        return [{"role": role, "content": text} for role, text in turns]


@dataclass(frozen=True)
class Reply:
    """A model's reply to one prompt. Providers return it, and `benchrun_parse` receives it.

    Args:
        text: The reply, as the model wrote it.
        failure: Why it holds no answer: `unparsable`, `refused`, `truncated`, `too_long`, or
            `rejected` if the server repeatedly rejected this request while it answered others.
        choice: The key of the chosen option. If the provider gives none, benchrun reads it from
            `text`.
        probabilities: The probability of each option, by key.
        model: The version of the model that answered. A run ends if this changes.
        input_tokens: The number of tokens in the prompt.
        output_tokens: The number of tokens in the reply.
        structured: Whether the server was asked to constrain the reply to the prompt's schema.
        answers: The prediction fields found in `text`. benchrun fills this in.
        unknown_ending: The server's finish reason, if benchrun does not recognise it.
            The reply is scored, with a warning.
        chosen_by_provider: Whether the provider gave `choice`, as opposed to benchrun reading it
            from `text`. benchrun fills this in.
        cost: The cost of the request, if the service reports it. It overrides `--price`.
        schema_fallback: `simplified` or `dropped`, if the server rejected the prompt's schema.

    Example:
        >>> reply = benchrun.Reply("The answer is", failure="truncated", output_tokens=3)
        >>> reply.failure
        'truncated'
        >>> benchrun.Reply("", choice="B", probabilities={"A": 0.2, "B": 0.8}).choice
        'B'
    """

    text: str
    failure: Failure | None = None
    choice: str | None = None
    probabilities: Mapping[str, float] | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    structured: bool = False
    answers: Data | None = None
    unknown_ending: str | None = None
    chosen_by_provider: bool = False
    cost: float | None = None
    schema_fallback: Literal["simplified", "dropped"] | None = None


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """The user's choice of model and sampling, which a provider receives.

    Args:
        provider: The part of `--model` before the first colon.
        name: The rest of `--model`.
        base_url: The server's URL, if one was specified.
        parameters: Sampling settings such as `temperature` and `max_tokens`, and each `--param`.
        structured: Whether to ask for structured output.
        timeout: The timeout for a complete reply, in seconds.
        api_key: The key that the server may receive, if there is one.
        api_key_env: The environment variable that supplies `api_key` for this server.

    Example:
        >>> @benchrun.hookimpl
        ... def benchrun_model(settings):
        ...     if settings.provider == "constant":  # as in --model constant:yes
        ...         return lambda prompt: settings.name
        >>> settings = benchrun.ModelSettings(
        ...     provider="constant",
        ...     name="yes",
        ...     base_url=None,
        ...     parameters={},
        ...     structured=True,
        ...     timeout=300,
        ... )
        >>> benchrun_model(settings)(benchrun.Prompt("Is 8 even?"))
        'yes'
    """

    provider: str
    name: str
    base_url: str | None
    parameters: Mapping[str, Any]
    structured: bool
    timeout: float
    api_key: str | None = field(default=None, repr=False)
    api_key_env: str | None = None


ModelFunction = Callable[[Prompt], Reply | str]
"""A function that sends one prompt to a model."""


class Retry(Exception):
    """Raise this in a provider for a transient error, and benchrun sends the request again.

    Args:
        message: A description of the error. It is logged if all retries fail.
        after: The server's retry delay in seconds, which pauses every request. By default,
            only this request waits, with exponential backoff.

    Example:
        >>> error = benchrun.Retry("rate limit reached", after=20)
        >>> str(error), error.after
        ('rate limit reached', 20)
    """

    def __init__(self, message: str, after: float | None = None) -> None:
        super().__init__(message)
        self.after = after


def outline(view: Mapping[str, Any]) -> str:
    """Format a case as the text of a prompt, as the default prompt does.

    Args:
        view: The fields to show.

    Returns:
        A paragraph for each field, with a bullet for each entry of a list or an object.

    Example:
        >>> print(benchrun.outline({"question": "Which is prime?", "options": {"A": 4, "B": 5}}))
        question: Which is prime?
        <BLANKLINE>
        options:
        - A: 4
        - B: 5
    """

    def format_paragraph(name: str, value: Any) -> str:
        if isinstance(value, dict):
            lines = [f"- {key}: {as_text(entry)}" for key, entry in value.items()]
        elif isinstance(value, list):
            lines = [f"- {as_text(entry)}" for entry in value]
        else:
            return f"{name}: {as_text(value)}"
        return "\n".join([f"{name}:", *lines]) if lines else f"{name}: none"

    return "\n\n".join(format_paragraph(name, value) for name, value in view.items())


def strict_object(properties: Mapping[str, Any]) -> Data:
    """Build the JSON Schema of an object in the form that structured output requires.

    Args:
        properties: The schema of each property.

    Returns:
        A schema in which every property is required and no other is allowed.

    Example:
        >>> schema = benchrun.strict_object({"dose": {"type": "number"}})
        >>> schema["required"], schema["additionalProperties"]
        (['dose'], False)
    """
    return {
        "type": "object",
        "properties": dict(properties),
        "required": list(properties),
        "additionalProperties": False,
    }


def hash_request(prompt: Prompt) -> str:
    """Return a hash of the request that `prompt` makes. It depends on the order of keys."""
    return hashlib.sha256(serialize_request(prompt).encode()).hexdigest()[:32]


def serialize_request(prompt: Prompt) -> str:
    """Return the request as JSON. Run directories store its hash, so the format must not change."""
    return json.dumps([prompt.messages, prompt.schema, prompt.choices, prompt.body])


def hash_choices(prompt: Prompt) -> str | None:
    """Return a hash of the prompt's choices, which is independent of templates and examples."""
    if not prompt.choices:
        return None
    return hashlib.sha256(json.dumps([prompt.choices, prompt.body]).encode()).hexdigest()[:12]
