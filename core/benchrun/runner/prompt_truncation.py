"""Detect a server that truncates long prompts without an error, from the tokens that it reports."""

import re
from dataclasses import replace
from typing import NamedTuple

from benchrun.datatypes.prompts import Prompt, Reply
from benchrun.readers.run_log import RequestKey
from benchrun.runner.plan import RequestPlan
from benchrun.runner.run_directory import RunLog

# A resumed run recognizes this message in its log, so it must not change.
PROMPT_TRUNCATED = "the server truncated the prompt to its context window"

# No context window is smaller. A lower count is a placeholder, or omits a cached prefix.
_MIN_CONTEXT_TOKENS = 500
# Tokenizers split at word boundaries, so the number of matches is a lower bound on the tokens.
# Whitespace and punctuation do not count, since one token may hold a long run of them.
_WORD = re.compile(rb"[A-Za-z0-9\x80-\xff]{1,16}")
_MAX_WORDS_PER_TOKEN = 2
_MIN_PROMPTS_AT_LIMIT = 3  # fewer may have the same token count by chance
_MIN_SIZE_RATIO = 1.1  # prompts whose byte counts differ by more should differ in tokens too
_CONTEXT_STEP_TOKENS = 1024  # a context window is usually a multiple of this


class _Measurement(NamedTuple):
    input_tokens: int
    word_count: int
    byte_count: int


def fail_truncated_prompts(log: RunLog, plan: RequestPlan, *, is_server: bool) -> None:
    """Log each reply to a truncated prompt again, as a `too_long` failure.

    Without `is_server`, only a constant token count is evidence: a user's function may send its
    model a part of the prompt on purpose.
    """
    measurements = _measure_prompts(log, plan)
    truncated_counts = {
        measurement.input_tokens
        for measurement in measurements.values()
        if is_server and measurement.word_count > _MAX_WORDS_PER_TOKEN * measurement.input_tokens
    }
    context_limit = _find_context_limit(set(measurements.values()))
    if not truncated_counts and context_limit is None:
        return
    max_count = max(measurement.input_tokens for measurement in measurements.values())
    if max_count in truncated_counts:
        context_limit = max_count
    for key, prompt in plan.iter_requests():
        reply = log.get_reply(key)
        measurement = measurements.get(key)
        if reply is None or measurement is None or reply.failure == "too_long":
            continue
        count, word_count, _ = measurement
        if count == context_limit or (count in truncated_counts and word_count > count):
            text = f"{PROMPT_TRUNCATED}: it reported {count:,} tokens for {word_count:,} words"
            failure = replace(reply, text=text, failure="too_long", choice=None, probabilities=None)
            log.add(key, prompt, failure, log.latest[key].time)


def is_prompt_truncated(reply: Reply) -> bool:
    return reply.failure == "too_long" and reply.text.startswith(PROMPT_TRUNCATED)


def _measure_prompts(log: RunLog, plan: RequestPlan) -> dict[RequestKey, _Measurement]:
    """Return the reported tokens and the size of each prompt that may fill a context window."""
    token_counts = {}
    for key in plan.hashes:
        reply = log.get_reply(key)
        if reply and reply.input_tokens and reply.input_tokens >= _MIN_CONTEXT_TOKENS:
            token_counts[key] = reply.input_tokens
    if not token_counts:
        return {}

    measurements = {}
    for key, prompt in plan.iter_requests():
        if key in token_counts:
            content = _encode_prompt(prompt)
            word_count = len(_WORD.findall(content))
            measurements[key] = _Measurement(token_counts[key], word_count, len(content))
    return measurements


def _encode_prompt(prompt: Prompt) -> bytes:
    # A native `body` replaces the system message, so only the case's text is certain to be sent.
    texts = [prompt.text] if prompt.body else [message["content"] for message in prompt.messages]
    return "\n".join(texts).encode(errors="replace")


def _find_context_limit(measurements: set[_Measurement]) -> int | None:
    """Return the highest token count, if several prompts have it and cannot all be that long."""
    limit = max((measurement.input_tokens for measurement in measurements), default=0)
    at_limit = [measurement for measurement in measurements if measurement.input_tokens == limit]
    if len(at_limit) < _MIN_PROMPTS_AT_LIMIT:
        return None
    if any(measurement.word_count > limit for measurement in at_limit):
        return limit
    # A slight overflow shows as a round count, such as 4,096 or 4,095, for unequal prompts.
    sizes = [measurement.byte_count for measurement in at_limit]
    is_round = (limit + 1) % _CONTEXT_STEP_TOKENS <= 1
    are_unequal = max(sizes) > _MIN_SIZE_RATIO * min(sizes)
    return limit if is_round and are_unequal and min(sizes) > 2 * limit else None
