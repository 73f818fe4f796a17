"""Parses the response of a model API, for both `run` and the readers of harness logs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.values import as_text, listing, lookup, show

FinishStatus = Literal["complete", "truncated", "refused", "error", "unknown"]

# Services keep adding finish reasons, so the failures match by word. The first match decides.
_FINISH_PATTERNS: dict[FinishStatus, re.Pattern[str]] = {
    "complete": re.compile(r"^(|stop|eos|eos_token|end_turn|stop_sequence|completed?)$"),
    "refused": re.compile(
        r"filter|safety|refus|guardrail|moderat|policy|sensitive|prohibit|block|recitation|spii"
    ),
    "truncated": re.compile(r"length|max_?\w*tokens|token_limit|context_window|repetition"),
    "error": re.compile(r"error|abort|fail|cancel|timeout|insufficient_system_resource"),
}


class Completion(NamedTuple):
    """One generated reply, and why its generation ended."""

    text: str
    status: FinishStatus
    finish_reason: str
    """The service's raw value, from which `status` was derived."""

    @property
    def unknown_ending(self) -> str | None:
        """The finish reason, if it is not recognised."""
        return self.finish_reason[:100] if self.status == "unknown" else None


def classify_finish_reason(finish_reason: Any) -> FinishStatus:
    """Return the status that a finish reason stands for. An absent reason means `complete`."""
    # Gemini appends details, as in `content_filter: OTHER`.
    name = as_text(finish_reason or "").partition(":")[0].strip().lower()
    for status, pattern in _FINISH_PATTERNS.items():
        if pattern.search(name[:100]):
            return status
    return "unknown"


def check_finish_reasons(endings: Sequence[tuple[str, str | None]], path: str) -> Iterator[Finding]:
    """Warn of each unknown finish reason. `endings` has each reply's case id and such a reason."""
    case_ids_by_reason = defaultdict(list)
    for case_id, reason in endings:
        if reason:
            case_ids_by_reason[reason].append(case_id)
    for reason, case_ids in case_ids_by_reason.items():
        message = (
            f"in {len(case_ids):,} of {len(endings):,} requests, the reply ended for the unknown "
            f"reason {show(reason)}, and was scored as complete: "
            f"{listing(dict.fromkeys(case_ids), 5)}"
        )
        yield Finding(check="run.finish_reason", severity="warning", message=message, path=path)


def parse_completions(body: Any) -> list[Completion]:
    """Return the completions in a body of the chat, completions or Responses API."""
    choices = _get_list(body, "choices")
    if choices:
        return [parse_choice(choice) for choice in choices]
    return [_parse_responses_body(body)]


def parse_choice(choice: Any) -> Completion:
    """Parse an element of `choices`. Inspect names its finish reason `stop_reason`."""
    # vLLM sends both keys, and its `stop_reason` is the stop string that matched.
    finish_reason = as_text(lookup(choice, "finish_reason", lookup(choice, "stop_reason")) or "")
    text = get_content_text(lookup(choice, "message.content", lookup(choice, "text")))
    refusal = get_content_text(lookup(choice, "message.refusal"))
    if refusal:
        return Completion(text or refusal, "refused", finish_reason)
    return Completion(text, classify_finish_reason(finish_reason), finish_reason)


def get_content_text(content: Any) -> str:
    """Return the text of a message's content, without its reasoning parts."""
    if isinstance(content, list):
        text_parts = [part for part in content if lookup(part, "type") == "text"]
        return "".join(as_text(lookup(part, "text") or "") for part in text_parts)
    return content if isinstance(content, str) else ""


def _parse_responses_body(body: Any) -> Completion:
    texts = []
    refusals = []
    for item in _get_list(body, "output"):
        # Commentary is what a model writes while it works, before its final answer.
        if lookup(item, "type") == "message" and lookup(item, "phase") != "commentary":
            parts = _get_list(item, "content")
            texts.append("".join(as_text(lookup(part, "text") or "") for part in parts))
            for part in parts:
                refusal = lookup(part, "refusal")
                if refusal:
                    refusals.append(refusal)

    text = "\n".join(texts)
    response_status = as_text(lookup(body, "status") or "completed")
    if refusals:
        return Completion(text or as_text(refusals[0]), "refused", response_status)
    if response_status == "incomplete":
        finish_reason = as_text(lookup(body, "incomplete_details.reason") or "")
        is_refused = classify_finish_reason(finish_reason) == "refused"
        return Completion(text, "refused" if is_refused else "truncated", finish_reason)
    is_complete = response_status == "completed"
    return Completion(text, "complete" if is_complete else "error", response_status)


def _get_list(data: Any, field: str) -> list[Any]:
    value = lookup(data, field)
    return value if isinstance(value, list) else []
