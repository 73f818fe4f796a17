"""Classify the error responses of model services. No other module matches their wording."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any, Literal, NamedTuple

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.prompts import ModelSettings, Reply, Retry
from benchrun.datatypes.values import lookup, show

ErrorCategory = Literal[
    "too_long",  # this and the next two fail the case, and the run continues
    "refused",
    "truncated",
    "transient",  # the request is sent again
    "account_limit",  # the request stays without a reply until the run is resumed
    "token_limit",  # this and the rest abort the run
    "bad_parameter",
    "bad_key",
    "no_credit",
    "forbidden",
    "not_found",
]


class Rule(NamedTuple):
    """An error that has one of the `statuses`, and whose body matches `pattern`."""

    name: str
    statuses: tuple[int, ...] | range
    pattern: str
    category: ErrorCategory


# Some services put an error in a response with the status 200.
_BAD_REQUEST = (200, 400, 422)
_FILTERED = (*_BAD_REQUEST, 403, 451)
_ANY_STATUS = range(200, 600)
_BELOW_500 = range(200, 500)

_CREDIT_ERROR = (
    r"(spend(ing)?|billing.hard).limit|credit.balance.(is.too.low|exhausted)"
    r"|insufficient.(balance|credit|funds)"
)
_POLICY_ERROR = r'"(code|type)": ?"\w+_policy"|(cyber|bio|safety|usage)_policy|policy_violation'
_CONTEXT_ERROR = (
    r"(longer than|exceed(s|ed)?) .{0,40}context.(length|window|size)"
    r"|(prompt|input)[\w ]{0,20}too.(long|large)"
    r"|maximum (prompt|input) length|input length .{0,30}exceeds"
    r"|reduce the length of the (messages|prompt|input)|exceeded model token limit"
)
_PARAMETER_ERROR = r"unsupported.(value|parameter)|unknown.parameter|unrecognized request argument"

# The first matching rule applies. In a `token_limit` pattern, the group is the limit.
RULES = (
    Rule("key in a 400", _BAD_REQUEST, r"api.key.(is.)?(not.valid|invalid)", "bad_key"),
    Rule("OpenAI key in a 400", _BAD_REQUEST, r"(invalid|incorrect).api.key", "bad_key"),
    Rule("OpenAI quota", _ANY_STATUS, r"insufficient_quota", "no_credit"),
    Rule("OpenRouter in-flight budget", _ANY_STATUS, r"in_flight_budget", "transient"),
    Rule("credit or spend limit", (*_BAD_REQUEST, 403, 429), _CREDIT_ERROR, "no_credit"),
    Rule("Groq tokens per minute", (413,), r"rate.limit|tokens per min", "account_limit"),
    Rule(
        "OpenRouter moderation", _FILTERED, r"(input|prompt|content) (\w+ ){0,2}flagged", "refused"
    ),
    Rule("content policy", _FILTERED, r"content.policy.violation|flagged_input", "refused"),
    Rule("Azure filter", _FILTERED, r"content.filter", "refused"),
    Rule("OpenAI prompt filter", _FILTERED, r"invalid_prompt", "refused"),
    Rule("policy code", _FILTERED, _POLICY_ERROR, "refused"),
    Rule("OpenRouter parameters", (404,), r"handle the requested parameters", "bad_parameter"),
    Rule("401", (401,), "", "bad_key"),
    Rule("402", (402,), "", "no_credit"),
    Rule("403", (403,), "", "forbidden"),
    Rule("404", (404,), "", "not_found"),
    Rule("timeout or rate limit", (408, 409, 429), "", "transient"),
    Rule("server error", range(500, 600), "", "transient"),
    Rule(
        "OpenAI completion",
        _BAD_REQUEST,
        r"\b(\d{1,9}) (?:tokens )?(?:in|for) the completion",
        "token_limit",
    ),
    Rule("OpenRouter output", _BAD_REQUEST, r"\b(\d{1,9}) in the output", "token_limit"),
    Rule("vLLM output", _BAD_REQUEST, r"requested (\d{1,9}) output tokens", "token_limit"),
    Rule(
        "limit too large",
        _BAD_REQUEST,
        r"max_\w*tokens'? is too large(?:: (\d{1,9}))?",
        "token_limit",
    ),
    Rule("Anthropic output", _BAD_REQUEST, r"max_tokens: (\d{1,9}) > \d", "token_limit"),
    Rule("Anthropic total", _BAD_REQUEST, r"context limit: \d+ \+ (\d{1,9}) >", "token_limit"),
    Rule("TGI total", _BAD_REQUEST, r"tokens and (\d{1,9}) `max_new_tokens`", "token_limit"),
    Rule("vLLM limit", _BAD_REQUEST, r"max_\w*tokens=(\d{1,9}) cannot be greater", "token_limit"),
    Rule("output limit reached", _BAD_REQUEST, r"output limit was reached", "truncated"),
    Rule("413", (413,), "", "too_long"),
    Rule("OpenAI context", _BELOW_500, r"context_length_exceeded", "too_long"),
    Rule("OpenAI string", _BELOW_500, r"string_above_max_length", "too_long"),
    Rule("context length", _BELOW_500, r"maximum context length", "too_long"),
    Rule("vLLM model length", _BELOW_500, r"longer than the maximum model length", "too_long"),
    Rule("llama.cpp context", _BELOW_500, r"exceed_context_size", "too_long"),
    Rule("System One context", _BELOW_500, r"max_tokens_exceeded", "too_long"),
    Rule("Anthropic context", _BELOW_500, r"(prompt|input) is too long", "too_long"),
    Rule("Gemini context", _BELOW_500, r"input token count \S* ?exceeds the maximum", "too_long"),
    Rule("other context errors", _BAD_REQUEST, _CONTEXT_ERROR, "too_long"),
    Rule("parameter", _BAD_REQUEST, _PARAMETER_ERROR, "bad_parameter"),
)

MAX_REPLY_BYTES = 16 * 1024 * 1024
REPLY_TOO_LARGE = "the reply is over the limit of 16 MiB"
TOKEN_LIMIT_PARAMETERS = ("max_tokens", "max_completion_tokens")
# A resumed run recognizes this message in its log, so it must not change.
TOKEN_LIMIT_TOO_HIGH = "the limit on a reply leaves the model no room; lower --max-tokens"
_MAX_QUOTED_LENGTH = 2000  # characters of a response body in an error message
_MAX_SCANNED_LENGTH = 10_000  # characters of a response body from which that excerpt is taken
_FATAL_HINTS: Mapping[ErrorCategory | None, str] = {
    "bad_key": "check {key}",
    "no_credit": "the account needs credit",
    "forbidden": "check {key}, and that it may use this model",
    "not_found": "check the model's name and the base URL",
}
_CONTEXT_TOKENS = re.compile(
    r"(?:context length (?:is only|is|of)|context limit: \d+ \+ \d+ >|must be <=) (\d{1,9})"
)
_PROMPT_TOKENS = re.compile(
    r"\b(\d{1,9}) "
    r"(?:in the messages|in your prompt|of text input|input tok|tokens from the|`inputs`|\+ \d)"
)


class RequestError(Exception):
    """The server rejected this request, and an immediate retry would not help."""


class BadRequestError(RequestError):
    """An HTTP 400 or 422 that no rule matches. Either the case or a setting may be invalid."""


def classify_error(status: int, body: str) -> ErrorCategory | None:
    """Return the category of an error response, or `None` if no rule matches."""
    for rule in RULES:
        if status not in rule.statuses:
            continue
        match = re.search(rule.pattern, body, re.IGNORECASE)
        if not match:
            continue
        if rule.category == "token_limit" and _is_prompt_too_long(body, match[1]):
            return "too_long"
        return rule.category
    return None


def is_token_limit_error(body: str) -> bool:
    """Return whether `body` reports that prompt tokens plus `max_tokens` exceed the context."""
    patterns = (rule.pattern for rule in RULES if rule.category == "token_limit")
    return any(re.search(pattern, body, re.IGNORECASE) for pattern in patterns)


def _is_prompt_too_long(body: str, reply_limit: str | None) -> bool:
    """Return whether the prompt, rather than `reply_limit`, overflows the context window.

    Servers use the same wording for both, so this compares the token counts in `body`.
    """
    context = _CONTEXT_TOKENS.search(body)
    prompt = _PROMPT_TOKENS.search(body)
    if not context or not reply_limit:
        return False

    context_tokens = int(context[1])
    reply_tokens = int(reply_limit)
    if reply_tokens >= context_tokens:
        return False
    if prompt and int(prompt[1]) >= context_tokens:
        return True
    return 2 * reply_tokens < context_tokens  # the prompt is then the larger of the two


def handle_error(
    status: int, body: str, headers: Mapping[str, str], settings: ModelSettings
) -> Reply:
    """Convert an error response to a failed reply or an exception.

    Returns:
        A failed reply, if the error is about this case: too long, refused or truncated.

    Raises:
        UsageError: No request can succeed, so the run must abort.
        Retry: The error is transient.
        RequestError: Any other error.
    """
    collapsed_body = " ".join(body[:_MAX_SCANNED_LENGTH].split())
    summary = f"HTTP {status}: {collapsed_body[:_MAX_QUOTED_LENGTH]}"

    category = classify_error(status, body)
    if category in ("too_long", "refused", "truncated"):
        return Reply(body, failure=category)
    if category == "token_limit":
        raise UsageError(f"{TOKEN_LIMIT_TOO_HIGH}\n{summary}")
    if category == "bad_parameter":
        flags = list_suspect_flags(settings.parameters, body)
        raise UsageError(f"the server does not support a setting; check {flags}\n{summary}")
    if hint := _FATAL_HINTS.get(category):
        raise UsageError(
            f"the server refused the run; {hint.format(key=_describe_key(settings))}\n{summary}"
        )
    if category == "account_limit":
        raise RequestError(f"the request is over a limit of the account: {summary}")
    if category == "transient" or status == 200:
        raise Retry(summary, parse_retry_after(headers))
    if status in _BAD_REQUEST:
        raise BadRequestError(summary)
    raise RequestError(summary)


def list_suspect_flags(parameters: Mapping[str, Any], error_text: str) -> str:
    """Return the flags of the parameters that an error names, or else all that shape a request."""
    flags = {name: f"--param {name}" for name in parameters}
    for name in flags.keys() & {"temperature", "max_tokens"}:
        flags[name] = f"--{name.replace('_', '-')}"
    words = set(re.findall(r"\w+", error_text))
    if "max_completion_tokens" in words:  # `max_tokens` may have been sent under this name
        words.add("max_tokens")
    named_flags = [flag for name, flag in flags.items() if name in words]
    if named_flags:
        return ", ".join(named_flags)
    return ", ".join([*flags.values(), "--model", "--no-structured"])


def _describe_key(settings: ModelSettings) -> str:
    if settings.api_key_env:
        return settings.api_key_env
    return "--api-key-env, without which this host receives no key"


def handle_embedded_error(data: Any, text: str, settings: ModelSettings) -> Reply:
    """Handle an HTTP 200 response without an answer. OpenRouter embeds a status in the body."""
    error = lookup(data, "error") or lookup(data, "0.error") or lookup(data, "choices.0.error")
    if not error:
        raise Retry(f"HTTP 200 holds no answer: {show(text, _MAX_QUOTED_LENGTH)}")
    code = str(lookup(error, "code"))
    status = int(code) if re.fullmatch(r"[45][0-9][0-9]", code) else 200
    return handle_error(status, text, {}, settings)


def parse_retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the requested delay in seconds. `Retry-After` may be a number or a date."""
    for name, units_per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        text = headers.get(name, "")
        try:
            seconds = float(text) / units_per_second
        except ValueError:
            try:
                seconds = parsedate_to_datetime(text).timestamp() - time.time()
            except ValueError, OverflowError:
                continue
        if math.isfinite(seconds):
            return max(0.0, seconds)
    return None
