"""Measures how well the value of one field predicts an answer."""

from collections import Counter
from collections.abc import Hashable, Sequence


def find_majority_answers[Key: Hashable, Answer: Hashable](
    keys: Sequence[Key], answers: Sequence[Answer]
) -> tuple[dict[Key, Answer], int]:
    """Return the most common answer for each key, and the number of rows that have another.

    `keys` determine `answers` if that number is 0. A tie goes to the answer that occurs first.
    """
    majority: dict[Key, Answer] = {}
    exception_count = len(answers)
    for (key, answer), count in Counter(zip(keys, answers, strict=True)).most_common():
        if key not in majority:
            majority[key] = answer
            exception_count -= count
    return majority, exception_count
