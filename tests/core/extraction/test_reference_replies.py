"""Real replies, compared with the answers that their authors extracted."""

import re
from collections import Counter

import pytest

from helpers import read_jsonl
from reply_helpers import NUMBER, make_expected, make_options, read_answer


def read_row(name, row):
    """Return our answer and the authors', in one form."""
    if name in ("gaokao", "medagents"):
        options = make_options(row["options"]) if "options" in row else None
        expected = make_expected("label", row.get("options", "ABCD"), options=options)
        return read_answer(row["reply"], expected), row["authors_answer"]
    theirs = row["authors_answer"]
    return read_answer(row["reply"], NUMBER), None if theirs is None else float(
        re.sub("[,%]", "", str(theirs))
    )


@pytest.mark.parametrize(
    ("name", "expected_counts"),
    [
        ("gaokao", {"only theirs": 52}),
        ("medagents", {"both": 10, "only theirs": 12}),
        ("math-v", {"only ours": 34, "only theirs": 3}),
        ("mgsm-zh", {"only theirs": 6}),
    ],
)
def test_disagreements_with_authors_are_unchanged(reference_data, name, expected_counts):
    """Each disagreement has been read, and docs/replies.md gives the result."""
    counts = Counter()
    for row in read_jsonl(reference_data / "replies" / f"{name}.jsonl"):
        ours, theirs = read_row(name, row)
        if ours != theirs:
            counts[
                "only theirs" if ours is None else "only ours" if theirs is None else "both"
            ] += 1
    assert counts == expected_counts
