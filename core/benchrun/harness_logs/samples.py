"""Functions that the built-in log formats share."""

from typing import Any

from benchrun.datatypes.completions import Completion
from benchrun.datatypes.values import show


def describe_failure(completion: Completion) -> str | None:
    """Return the `failure` of a sample with this completion, or `None` if it can be scored."""
    match completion.status:
        case "truncated":
            return "the reply was cut off"
        case "refused":
            return "the model refused"
        case "error":
            return f"the request failed: its status is {show(completion.finish_reason)}"
        case _:
            return None


def as_list(value: Any) -> list[Any]:
    """Return `value` if it is a list, or else `[]`. A malformed log may have any type there."""
    return value if isinstance(value, list) else []
