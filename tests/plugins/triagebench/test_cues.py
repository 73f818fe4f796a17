"""Surface cues must not reveal the correct candidate. `pytest -s` prints the spec's table."""

from collections import Counter
from statistics import fmean

import pytest

from plugins.triagebench.triagebench_helpers import (
    ASK,
    EXAMPLE,
    PERF,
    build_cases,
    get_questions,
    get_reference,
    read_cases,
)


def compute_hit_rates(cases):
    """Return, for each cue, the accuracy of choosing the highest and the lowest question.

    Only the tasks whose reference is a question are counted.
    """
    ask_cases = [case for case in cases if case["reference"]["action_type"] == ASK]
    offered_counts = Counter(action["content"] for case in cases for action in get_questions(case))
    correct_counts = Counter(get_reference(case)["content"] for case in ask_cases)
    cues = {
        "position": lambda case, action: case["candidate_actions"].index(action),
        "id": lambda case, action: action["candidate_id"][::-1],
        "length": lambda case, action: len(action["content"]),
        "times right": lambda case, action: correct_counts[action["content"]],
        "times offered": lambda case, action: offered_counts[action["content"]],
        "share right": lambda case, action: (
            correct_counts[action["content"]] / offered_counts[action["content"]]
        ),
    }

    def compute_hit_rate(case, cue, select):
        best = select(cue(case, action) for action in get_questions(case))
        tied = [action for action in get_questions(case) if cue(case, action) == best]
        return (get_reference(case) in tied) / len(tied)

    rates = {
        name: [
            fmean(compute_hit_rate(case, cue, select) for case in ask_cases)
            for select in (max, min)
        ]
        for name, cue in cues.items()
    }
    print(
        f"\n{len(ask_cases)} tasks",
        *(f"{name}: {highest:.2f} / {lowest:.2f}" for name, (highest, lowest) in rates.items()),
    )
    return rates


@pytest.mark.slow
def test_cues_are_near_chance_in_generated_families():
    cases = build_cases(
        *(PERF["generate_pathway"](f"problem-{index}", 300, 0) for index in range(10))
    )
    rates = compute_hit_rates(cases)
    for cue in ("position", "id", "length", "times right", "times offered"):
        assert rates[cue] == pytest.approx([1 / 3, 1 / 3], abs=0.05), cue
    assert max(rates["share right"]) < 0.5
    index_counts = Counter(case["candidate_actions"].index(get_reference(case)) for case in cases)
    assert [index_counts[index] / len(cases) for index in range(4)] == pytest.approx(
        [1 / 4] * 4, abs=0.02
    )


def test_cues_are_near_chance_in_example():
    rates = compute_hit_rates(read_cases(EXAMPLE))
    for cue in ("position", "id", "length", "times right"):
        assert rates[cue] == pytest.approx([1 / 3, 1 / 3], abs=0.1), cue  # two standard errors
