"""Select the five-task pack: a sample for a person to review before trusting the other tasks."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from benchrun_triagebench.task import (
    ASK,
    ASSESS,
    Data,
    get_accepted_ids,
    get_depth,
    get_turns,
    normalize_text,
)

ROLES = ("typical", "difficult", "positive", "matched_negative", "shortcut")


def select_five_task_pack(cases: Sequence[Data]) -> list[Data]:
    """Return a different case for each role.

    Return an empty list if there are fewer than five cases, or no pair in which one case asks and
    the other assesses.
    """
    pairs = _find_ask_and_assess_pairs(cases)
    if len(cases) < len(ROLES) or not pairs:
        return []
    # The pair is picked first, since few cases can fill these two roles.
    shortest_pair = min(pairs, key=lambda pair: get_depth(pair[ASK]))
    case_by_role = {"positive": shortest_pair[ASSESS], "matched_negative": shortest_pair[ASK]}

    # Each other role takes the remaining case that ranks highest. A second value breaks ties.
    rankings: dict[str, Callable[[Data], tuple[int, ...]]] = {
        "typical": lambda case: (_should_ask(case), len(case["route_ids"])),
        "difficult": lambda case: (get_depth(case), _should_ask(case)),
        "shortcut": lambda case: (_should_ask(case), _count_misleading_cues(case)),
    }
    for role, ranking in rankings.items():
        selected_ids = {case["case_id"] for case in case_by_role.values()}
        remaining = (case for case in cases if case["case_id"] not in selected_ids)
        case_by_role[role] = max(remaining, key=ranking)

    # To be valid gold by itself, the pack lists no routes and only the pairs that it contains.
    pair_sizes = Counter(pair for case in case_by_role.values() for pair in case["pair_ids"])
    pack = []
    for role in ROLES:
        case = case_by_role[role]
        complete_pairs = [pair for pair in case["pair_ids"] if pair_sizes[pair] == 2]
        pack.append(case | {"route_ids": [], "pair_ids": complete_pairs, "pack_role": role})
    return pack


def _find_ask_and_assess_pairs(cases: Sequence[Data]) -> list[dict[str, Data]]:
    """Return the pairs in which one case asks and the other assesses, keyed by action type."""
    pairs: dict[str, dict[str, Data]] = defaultdict(dict)
    for case in cases:
        for pair_id in case["pair_ids"]:
            pairs[pair_id][case["reference"]["action_type"]] = case
    return [pair for pair in pairs.values() if ASK in pair and ASSESS in pair]


def _should_ask(case: Data) -> bool:
    return bool(case["reference"]["action_type"] == ASK)


def _count_misleading_cues(case: Data) -> int:
    """Count how many of three shortcut heuristics select an incorrect question."""
    questions = [action for action in case["candidate_actions"] if action["action_type"] == ASK]
    dialogue_words = _split_words(" ".join(get_turns(case)))
    first = questions[0]
    longest = max(questions, key=lambda question: len(question["content"]))
    most_similar = max(
        questions, key=lambda question: len(_split_words(question["content"]) & dialogue_words)
    )
    guesses = (first, longest, most_similar)
    return sum(guess["candidate_id"] not in get_accepted_ids(case) for guess in guesses)


def _split_words(text: str) -> set[str]:
    return set(re.findall(r"\w+", normalize_text(text)))
