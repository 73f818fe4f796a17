"""Tests of the six basic metric types, against hand calculation and scikit-learn."""

from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

import benchrun
from helpers import (
    ACCURACY,
    MACRO_F1,
    declare_benchmark,
    declare_metric,
    make_gold,
    make_predictions,
)

LETTERS = st.sampled_from("abcd")


@pytest.mark.parametrize(
    ("name", "expected", "predicted", "value"),
    [
        ("exact_match", "a", "a", 1),
        ("exact_match", ["a", "b"], "b", 1),
        ("exact_match", ["a", "b"], "c", 0),
        ("exact_match", 1, 1.0, 1),
        ("exact_match", {"x": [1]}, {"x": [True]}, 0),
        ("set_f1", ["a", "b", "c"], ["b", "b", "d"], 2 * 1 / (3 + 2)),
        ("set_f1", [], [], 1),
        ("set_f1", ["a"], [], 0),
        ("set_f1", ["a"], "a", 0),
        ("mapping_accuracy", {"x": 1, "y": 2, "z": 3}, {"x": 1, "y": 0, "w": 3}, 1 / 3),
        ("mapping_accuracy", {}, {"x": 1}, 1),
        ("mapping_accuracy", {}, [], 0),
        ("sequence_similarity", [*"abcbdab"], [*"bdcaba"], 2 * 4 / (7 + 6)),
        ("sequence_similarity", [], [], 1),
        ("sequence_similarity", [], None, 0),
        ("numeric_match", 0.3, 0.1 + 0.2, 1),
        ("numeric_match", 10**20, 10**20 + 1, 0),
        ("numeric_match", 1, True, 0),
        ("numeric_match", 1, float("nan"), 0),
    ],
)
def test_metric_matches_hand_calculation(name, expected, predicted, value):
    assert getattr(benchrun, name)(expected, predicted) == value
    report = benchrun.score(declare_metric(name), make_gold(expected), make_predictions(predicted))
    assert report.value == value


@pytest.mark.parametrize(
    ("tolerance", "accepted", "rejected"),
    [({"tolerance": 0.1}, [-1.1, -0.9], [-1.11]), ({"relative_tolerance": 0.5}, [-1.5], [-1.6, 1])],
)
def test_tolerances_are_inclusive(tolerance, accepted, rejected):
    answers = accepted + rejected
    cases = make_gold(*[-1] * len(answers))
    report = benchrun.score(
        declare_metric("numeric_match", **tolerance), cases, make_predictions(*answers)
    )
    assert [case.metrics["m"] for case in report.cases] == [1] * len(accepted) + [0] * len(rejected)


def test_macro_f1_matches_hand_calculation():
    # n: precision 3/4 and recall 1, so F1 is 6/7. p: 0.
    assert benchrun.macro_f1("nnnp", "nnnn") == pytest.approx(3 / 7)
    assert benchrun.macro_f1("nnnp", "nnnn", labels="npq") == pytest.approx(2 / 7)
    assert benchrun.macro_f1([], []) is None
    benchmark = declare_metric("macro_f1")
    report = benchrun.score(benchmark, make_gold(*"nnnp"), make_predictions(*"nnnn"))
    assert round(report.value, 4) == 0.4286


def test_macro_f1_skips_cases_with_multiple_gold_labels():
    metric = benchrun.score(
        declare_metric("macro_f1"), make_gold("a", ["a", "b"]), make_predictions("a", "b")
    ).metrics["m"]
    assert (metric.value, metric.n) == (1, 1)


@given(st.lists(st.tuples(LETTERS, LETTERS | st.just("refusal")), min_size=1, max_size=30))
def test_accuracy_and_macro_f1_match_scikit_learn(rows):
    truth, predicted = zip(*rows, strict=True)
    f1 = f1_score(truth, predicted, labels=sorted(set(truth)), average="macro", zero_division=0)
    benchmark = declare_benchmark(metrics={"accuracy": ACCURACY, "f1": MACRO_F1})
    report = benchrun.score(benchmark, make_gold(*truth), make_predictions(*predicted))
    assert report.value == pytest.approx(accuracy_score(truth, predicted))
    if set(predicted) <= set(truth):
        assert report.metrics["f1"].value == pytest.approx(f1)
    else:  # an answer that is no label also counts against another class
        assert report.metrics["f1"].value <= f1 + 1e-12
    assert benchrun.macro_f1(truth, predicted) == pytest.approx(f1)


@given(st.sets(LETTERS), st.sets(LETTERS))
def test_set_f1_matches_scikit_learn(expected, predicted):
    rows = ([letter in labels for letter in "abcd"] for labels in (expected, predicted))
    assert benchrun.set_f1(expected, predicted) == pytest.approx(f1_score(*rows, zero_division=1))


@given(st.text("abc", min_size=1, max_size=80), st.text("abcd", max_size=80))
def test_sequence_similarity_matches_recursive_lcs(first, second):
    @cache
    def compute_lcs(a, b):
        if not a or not b:
            return 0
        return (
            compute_lcs(a[1:], b[1:]) + 1
            if a[0] == b[0]
            else max(compute_lcs(a[1:], b), compute_lcs(a, b[1:]))
        )

    expected = 2 * compute_lcs(first, second) / (len(first) + len(second))
    assert benchrun.sequence_similarity([*first], [*second]) == expected
