"""Read the model version, the token counts and the cost that a service reports with a reply."""

import math
from dataclasses import replace

from benchrun.datatypes.prompts import Reply
from benchrun.datatypes.values import Data, is_number, lookup

_CACHED_TOKEN_FIELDS = (
    "usage.prompt_tokens_details.cached_tokens",
    "usage.cache_read_input_tokens",
    "usage.cache_creation_input_tokens",
)


def add_usage(reply: Reply, response: Data, input_field: str, output_field: str) -> Reply:
    """Return `reply` with the usage in `response`, whose fields each service names differently."""
    model = response.get("model")
    input_tokens = _get_token_count(response, input_field)
    output_tokens = _get_token_count(response, output_field)
    total_tokens = _get_token_count(response, "usage.total_tokens")
    if total_tokens is not None and input_tokens is not None:
        # xAI and Gemini count reasoning tokens only in the total.
        output_tokens = max(output_tokens or 0, total_tokens - input_tokens)
    # Some gateways report a cached prefix apart from the input, which must not look truncated.
    cached_tokens = max(_get_token_count(response, field) or 0 for field in _CACHED_TOKEN_FIELDS)
    if input_tokens is not None and cached_tokens > input_tokens:
        input_tokens += cached_tokens
    cost = lookup(response, "usage.cost")
    return replace(
        reply,
        model=model if isinstance(model, str) else None,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost=cost if is_number(cost) and 0 <= cost < math.inf else None,
    )


def _get_token_count(response: Data, field: str) -> int | None:
    value = lookup(response, field)
    return value if type(value) is int and value >= 0 else None
