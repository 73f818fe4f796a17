"""Estimate tokens before a run, and total the tokens and their cost after it."""

import json
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.prompts import Reply
from benchrun.datatypes.values import Data
from benchrun.renderers.layouts.components.formatting import format_cost
from benchrun.runner.token_limits import get_token_limit

_BYTES_PER_TOKEN = 4
_UNCHARGED_FAILURES = ("too_long", "refused", "rejected")


class Price(NamedTuple):
    """The cost of one input token and of one output token."""

    input: float
    output: float


def parse_price(raw_price: str | Sequence[float] | None) -> Price | None:
    """Parse `--price`, the cost of a million input tokens and of a million output tokens."""
    if raw_price is None:
        return None
    try:
        parts = raw_price.split(",") if isinstance(raw_price, str) else raw_price
        input_price, output_price = (
            float(str(part).strip().removeprefix("$")) / 1e6 for part in parts
        )
    except TypeError, ValueError:
        input_price = output_price = math.nan
    if not (0 <= input_price < math.inf and 0 <= output_price < math.inf):
        raise UsageError(
            f"--price is INPUT,OUTPUT for a million tokens each, as in 2.5,10; found {raw_price!r}"
        )
    return Price(input_price, output_price)


def estimate_tokens(request: Data) -> int:
    """Estimate tokens from the byte length, since most services do not publish a tokenizer."""
    text = json.dumps(request, ensure_ascii=False, separators=(",", ":"))
    return math.ceil(len(text.encode("utf-8", "replace")) / _BYTES_PER_TOKEN)


def estimate_usage(
    requests: Iterable[Data], parameters: Mapping[str, Any], price: Price | None
) -> Data:
    """Return the token and cost fields of a `DryRun`, with `None` for those that are unknown."""
    token_counts = [estimate_tokens(request) for request in requests]
    input_tokens = sum(token_counts)
    token_limit = get_token_limit(parameters)
    output_tokens = None if token_limit is None else int(token_limit) * len(token_counts)
    return {
        "input_tokens": input_tokens,
        "max_output_tokens": output_tokens,
        "input_cost": price.input * input_tokens if price else None,
        "max_output_cost": price.output * output_tokens if price and output_tokens else None,
    }


def summarize_usage(replies: Collection[Reply], price: Price | None) -> Data:
    """Return the reported token counts and their cost, for the report's `meta`."""
    usage: Data = {}
    for name in ("input_tokens", "output_tokens"):
        counts = [getattr(reply, name) for reply in replies]
        reported_counts = [count for count in counts if count is not None]
        if reported_counts:
            usage[name] = sum(reported_counts)

    if price is None and all(reply.cost is None for reply in replies):
        return usage
    if not usage and all(reply.cost is None for reply in replies):
        return {"cost": "unknown, since the provider reported no tokens"}
    total_cost = format_cost(math.fsum(_compute_cost(reply, price) for reply in replies))
    # A request that the server rejected has no counts, and costs nothing.
    charged_replies = [reply for reply in replies if reply.failure not in _UNCHARGED_FAILURES]
    is_exact = all(_has_known_cost(reply, price) for reply in charged_replies)
    return usage | {"cost": total_cost if is_exact else f"at least {total_cost}"}


def _compute_cost(reply: Reply, price: Price | None) -> float:
    """Return the cost that the service reported, or else the price of the reported tokens."""
    if reply.cost is not None:
        return reply.cost
    if price is None:
        return 0
    return (reply.input_tokens or 0) * price.input + (reply.output_tokens or 0) * price.output


def _has_known_cost(reply: Reply, price: Price | None) -> bool:
    has_counts = None not in (reply.input_tokens, reply.output_tokens)
    return reply.cost is not None or (price is not None and has_counts)
