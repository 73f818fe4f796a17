"""`audit` and `check` share the code that resolves an answer to an option."""

import pytest

import benchrun
from benchrun.datatypes.choices import NAMINGS, Choice, find_named_options
from benchrun.stats.association import find_majority_answers
from helpers import declare_benchmark


def find_position_shortcuts(fields, answer):
    cases = [{"id": index, "level": answer} | fields for index in range(20)]
    audit = benchrun.audit(declare_benchmark(visible=list(fields)), cases, trials=1)
    shortcuts = [shortcut for shortcut in audit.shortcuts if shortcut.kind == "position"]
    return [(shortcut.accuracy, shortcut.chance) for shortcut in shortcuts]


@pytest.mark.parametrize(
    ("fields", "answer", "chance"),
    [
        ({"options": ["red", "blue"]}, "(A)", 0.5),
        ({"options": ["red", "blue"]}, "Red.", 0.5),
        ({"options": ["CO", "Co"]}, "CO", 0.5),
        ({"sol1": "red", "sol2": "blue"}, 0, 0.5),
        ({"response_a": "red", "response_b": "blue"}, "a", 0.5),
        ({letter: f"text {letter}" for letter in "ABCDEFGHIJ"}, "J", 0.1),
    ],
)
@pytest.mark.slow
def test_audit_finds_named_option(fields, answer, chance):
    assert find_position_shortcuts(fields, answer) == [(1, pytest.approx(chance))]


@pytest.mark.parametrize(
    ("fields", "answer"),
    [({"sentence1": "red", "sentence2": "blue"}, 1), ({"options": ["red", "blue"]}, True)],
)
@pytest.mark.slow
def test_audit_ignores_unrelated_fields(fields, answer):
    assert find_position_shortcuts(fields, answer) == []


def test_exact_text_precedes_case_insensitive_match():
    options = [Choice(0, None, "CO"), Choice(1, None, "Co")]
    assert find_named_options("Co", options, NAMINGS["letter"]) == [options[1]]


def test_majority_answers_count_exceptions():
    assert find_majority_answers("xxxyy", "abbcd") == ({"x": "b", "y": "c"}, 2)
