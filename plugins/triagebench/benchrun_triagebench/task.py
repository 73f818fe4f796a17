"""Accessors for the parts of a gold record, shared by the builder, invariants and scorer."""

import unicodedata
from typing import Any

Data = dict[str, Any]
"""A JSON object: a gold record, its blinded view, a prediction or a part of one."""

# The two values of `action_type`.
ASK = "ask_question"
ASSESS = "return_assessment"


def get_candidates(case: Data) -> dict[str, Data]:
    """Return the candidate actions by id, in their stored order."""
    return {candidate["candidate_id"]: candidate for candidate in case["candidate_actions"]}


def get_accepted_ids(case: Data) -> list[str]:
    """Return the ids of the correct candidates: the reference, then its alternatives."""
    return [case["reference"]["candidate_id"], *case["reference"]["alternatives"]]


def get_reference_text(case: Data) -> str | None:
    """Return the text of the reference candidate, or `None` if it is not among the candidates."""
    candidate = get_candidates(case).get(case["reference"]["candidate_id"], {})
    text: str | None = candidate.get("content")
    return text


def get_turns(case: Data) -> tuple[str, ...]:
    """Return each turn's text: the opening question, the complaint, then questions and answers."""
    return tuple([turn["content"] for turn in case["dialogue_prefix"]])


def get_depth(case: Data) -> int:
    """Return the number of questions answered since the complaint."""
    exchange_count = len(case["dialogue_prefix"]) // 2
    # The first exchange is the complaint. A malformed dialogue may lack even that.
    return max(exchange_count - 1, 0)


def normalize_text(text: str) -> str:
    """Normalize letter case, whitespace and Unicode form, for comparing texts."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def quote_text(text: str | None) -> str:
    """Quote `text` for a message. Return "nothing" for `None`."""
    if text is None:
        return "nothing"
    return f'"{text}"'
