"""The invariants with warning severity, and valid releases that must not trigger them."""

from pathlib import Path

import pytest

import benchrun
from helpers import read_jsonl
from plugins.medbench.medbench_helpers import (
    ABSTAIN,
    ANSWERS,
    EXAM,
    LETTERS,
    MAPPINGS,
    NONE,
    NUMBERS,
    build_gold,
    edit_manifest,
    edit_row,
    make_questions,
    rewrite_file,
)

SCORES = {"A": 1, "B": 0.5, "C": 0.25, "D": 0}
DIRECTIONS = ("display_to_canonical", "canonical_to_display")


@pytest.fixture(autouse=True)
def _release(_change_to_tmp_path):
    build_gold(make_questions("A", SCORES))


def get_warnings():
    findings = benchrun.validate("medbench", "gold").findings
    assert {finding.severity for finding in findings} <= {"warning"}
    return [(finding.check, finding.path, finding.line, finding.message) for finding in findings]


def set_gold(path, gold):
    edit_row(path, 2, lambda row: row.update(gold=gold))


def test_scores_cover_options_warns_of_missing_score():
    path = f"{EXAM}/{ANSWERS}"
    set_gold(path, {"option_scores": {"A": 1, "B": 0.5, "C": 0.25}})
    message = "option_scores lacks D; every option needs a score"
    assert ("scores_cover_options", path, 2, message) in get_warnings()


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (
            {"1": 1, "2": 0.75, "3": 0.25, "4": 0},
            "option 2 has the score 0.75, but its canonical option B has the score 0.5",
        ),
        (
            {"1": 1, "2": 0.5, "3": 0.25},
            "option 4 has no score, but its canonical option D has the score 0",
        ),
        ({"1": 1, "2": 0.5, "3": 0.25, "4": 0, "5": 0}, '"5", which is not a displayed label'),
    ],
)
def test_scores_agree_warns_of_mismatched_copy(scores, message):
    path = f"{EXAM}/{NUMBERS}/{ANSWERS}"
    set_gold(path, {"option_scores": scores})
    ((*location, actual_message),) = get_warnings()
    assert location == ["scores_agree", path, 2]
    assert message in actual_message


@pytest.mark.parametrize(
    ("variant", "gold"),
    [
        (NUMBERS, {"label": "1"}),
        (LETTERS, {"option_scores": SCORES | {"A": 1.0}}),
        (ABSTAIN, {"option_scores": SCORES | {"E": 0}}),
        (NONE, {"option_scores": {"A": 1, "B": 0, "C": 0, "D": 0}}),
    ],
)
def test_equivalent_reference_copy_does_not_warn(variant, gold):
    set_gold(f"{EXAM}/{variant}/{ANSWERS}", gold)
    assert get_warnings() == []


def test_copies_complete_warns_of_partial_file_but_not_absent_file():
    path = f"{EXAM}/{LETTERS}/{ANSWERS}"
    rewrite_file(path, read_jsonl(path)[:1])
    assert get_warnings() == [
        ("copies_complete", path, None, "the file has no row for this parent")
    ]
    Path(path).unlink()
    edit_manifest(lambda data: data["datasets"][0]["variants"][0]["file_sha256"].pop(ANSWERS))
    assert get_warnings() == []


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_mapping_without_inverse_warns_unless_identity(direction):
    edit_row(f"{EXAM}/{LETTERS}/{MAPPINGS}", 2, lambda row: row.pop(direction))
    assert get_warnings() == []
    path = f"{EXAM}/{NUMBERS}/{MAPPINGS}"
    edit_row(path, 2, lambda row: row.pop(direction))
    ((*location, message),) = get_warnings()
    assert location == ["mappings_state_both_ways", path, 2]
    assert f"has no {direction}" in message
