"""The `part` rules of gold, which divide a conversation or an object of scored options."""

import json
import re
from typing import Any

from benchrun.datatypes.benchmark import Part
from benchrun.datatypes.values import Data, as_text
from benchrun.readers.cells import parse_json_cell

ASSISTANT = "assistant"
_ROLE_KEYS = ("role", "from")
_CONTENT_KEYS = ("content", "value", "parts")
_STANDARD_ROLES = {
    "human": "user",
    **dict.fromkeys(("gpt", "chatgpt", "model", "bot", "chatbot", "function_call"), ASSISTANT),
    "observation": "tool",
}
_TRANSCRIPT_SPEAKER = re.compile(r"(?:\A\s*|\n\n)(Human|Assistant):")


def extract_part(part: Part, raw_value: Any) -> Any:
    """Return the `part` of `raw_value`, or `None` if it has none."""
    value = parse_json_cell(raw_value, lenient=True)
    if part in ("keys", "best_keys"):
        return _extract_keys(part, value)
    turns = parse_turns(value)
    if not turns:
        # In a preference pair, a reply may be plain text.
        return raw_value if part == "reply" and isinstance(raw_value, str) else None
    reply_indices = [index for index, turn in enumerate(turns) if turn["role"] == ASSISTANT]
    if not reply_indices:
        return turns if part == "prompt" else None
    if part == "prompt":
        return turns[: reply_indices[-1]]
    return _format_reply(turns[reply_indices[-1]])


def parse_turns(value: Any) -> list[Data]:
    """Return the turns of a conversation, with `role` and `content`. Any other value has none."""
    if isinstance(value, str):
        value = _split_transcript(value)
    items = value if isinstance(value, list) else [value]
    turns = []
    for item in items:
        if not isinstance(item, dict):
            return []
        role_key = next((key for key in _ROLE_KEYS if isinstance(item.get(key), str)), None)
        if role_key is None:
            return []
        role = item[role_key].lower()
        content_key = next((key for key in _CONTENT_KEYS if key in item), "content")
        turn = {
            "role": _STANDARD_ROLES.get(role, role),
            "content": _join_text_parts(item.get(content_key)),
        }
        other_keys = [key for key in item if key not in (role_key, content_key)]
        turns.append(turn | {key: item[key] for key in other_keys if key not in turn})
    return turns


def _split_transcript(text: str) -> list[Data]:
    """Return the turns of a text whose paragraphs start with `Human:` and `Assistant:`."""
    if not _TRANSCRIPT_SPEAKER.match(text):
        return []
    _, *pieces = _TRANSCRIPT_SPEAKER.split(text)
    return [
        {"role": role, "content": content.strip()}
        for role, content in zip(pieces[::2], pieces[1::2], strict=True)
    ]


def _join_text_parts(content: Any) -> Any:
    """Return `content` as one string if all its parts are text. An image keeps it a list."""
    if not isinstance(content, list):
        return "" if content is None else content
    texts = [part.get("text") if isinstance(part, dict) else part for part in content]
    strings = [text for text in texts if isinstance(text, str)]
    return "\n".join(strings) if len(strings) == len(texts) else content


def _format_reply(turn: Data) -> str:
    """Return the text of `turn`, followed by one line for each tool call."""
    calls = turn.get("tool_calls") or turn.get("function_call") or []
    lines = [as_text(turn["content"])]
    for call in calls if isinstance(calls, list) else [calls]:
        # The id of a call is random, and so is the spacing of its arguments.
        function = call.get("function", call) if isinstance(call, dict) else call
        if isinstance(function, dict):
            function = {key: parse_json_cell(item) for key, item in function.items() if key != "id"}
        lines.append(json.dumps(function, ensure_ascii=False, sort_keys=True, default=str))
    return "\n".join(filter(None, lines))


def _extract_keys(part: Part, scores: Any) -> list[str] | str | None:
    if not isinstance(scores, dict):
        return None
    if part == "keys":
        return list(scores)
    if not all(isinstance(score, int | float) for score in scores.values()):
        return None
    best_score = max(scores.values(), default=0)
    if best_score <= 0:
        return None
    best_keys: list[str] = [key for key, score in scores.items() if score == best_score]
    return best_keys if len(best_keys) > 1 else best_keys[0]
