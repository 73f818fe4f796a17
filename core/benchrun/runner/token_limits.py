"""Decide whether a resumed run may change its token limit, and which replies that invalidates."""

from collections.abc import Collection, Mapping
from typing import Any

from benchrun.datatypes.prompts import Reply
from benchrun.datatypes.values import is_number
from benchrun.providers.errors import (
    TOKEN_LIMIT_PARAMETERS,
    TOKEN_LIMIT_TOO_HIGH,
    is_token_limit_error,
)
from benchrun.readers.run_log import LogEvent


def get_token_limit(parameters: Mapping[str, Any]) -> float | None:
    """Return the limit on a reply's tokens, under whichever name it is set."""
    limits = [parameters.get(name) for name in TOKEN_LIMIT_PARAMETERS]
    return next(filter(is_number, limits), None)


def allows_limit_change(
    events: Collection[LogEvent], old_limit: float | None, new_limit: float
) -> bool:
    """Return whether the log has a failure that `new_limit` may fix.

    `old_limit` is `None` for the server's default, which may be higher or lower.
    """
    may_be_lower = old_limit is None or new_limit < old_limit
    for event in events:
        if may_be_lower and _has_excessive_limit_error(event):
            return True
        reply = event.reply
        if reply and reply.failure == "truncated":
            reached_limit = old_limit or reply.output_tokens or 0
            if new_limit > reached_limit:
                return True
    return False


def depends_on_limit(reply: Reply, old_limit: float | None, new_limit: float) -> bool:
    """Return whether `reply` may differ under `new_limit`. A complete one within it would not."""
    if reply.failure == "truncated":
        return True
    if old_limit is not None and new_limit > old_limit:
        return False
    return reply.failure == "too_long" or (reply.output_tokens or 0) > new_limit


def _has_excessive_limit_error(event: LogEvent) -> bool:
    if event.reply:
        return event.reply.failure == "too_long" and is_token_limit_error(event.reply.text)
    return (event.error or "").startswith(TOKEN_LIMIT_TOO_HIGH)
