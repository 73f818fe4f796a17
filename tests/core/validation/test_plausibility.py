"""Tests of the warnings about implausible scores, and of their absence on ordinary data."""

import pytest

import benchrun
from helpers import declare_benchmark, declare_metric, get_finding, make_gold, make_predictions


def get_findings(levels, answers):
    return benchrun.score(
        declare_benchmark(), make_gold(*levels), make_predictions(*answers)
    ).findings


@pytest.mark.parametrize(
    ("levels", "answers", "hint"),
    [
        (["9*2=18\n#### 18"], ["18"], "out of gold's text"),
        (["9*2=18\n#### 18", "3+4\n#### 7", "#### 5"], [18, 7, 6], "out of gold's text"),
        (["Paris", "Rome"], ["It is Paris.", "Rome, I think"], "out of a reply"),
        ([0, 1] * 10, "AB" * 10, "write both in one form"),
    ],
    ids=["one worked solution", "several", "replies", "letters for indices"],
)
def test_label_mismatch_warning_suggests_extract(levels, answers, hint):
    message = get_finding(get_findings(levels, answers), "predictions.mismatch").message
    assert hint in message
    assert "`extract`" in message


@pytest.mark.parametrize("placeholder", [-1, "-1", ""])
def test_placeholder_gold_warns_of_withheld_answers(placeholder):
    assert (
        "withheld"
        in get_finding(get_findings([placeholder] * 3, [-1] * 3), "gold.withheld").message
    )


def test_ambiguous_label_warns_unless_declared():
    levels = ["C", "D", "C/D"]
    assert '["C", "D"]' in get_finding(get_findings(levels, levels), "gold.labels").message
    assert not benchrun.score(
        declare_benchmark(labels=levels), make_gold(*levels), make_predictions(*levels)
    ).findings


def test_lists_under_exact_match_suggest_set_match():
    findings = get_findings([["A", "C"]], [["A", "C"]])
    assert "`set_match`" in get_finding(findings, "predictions.invalid").message


def test_sentence_instead_of_number_suggests_extract():
    report = benchrun.score(
        declare_metric("numeric_match"), make_gold(18), make_predictions("So the answer is 18.")
    )
    assert "`extract`" in get_finding(report.findings, "predictions.invalid").message


@pytest.mark.parametrize(
    ("levels", "answers"),
    [
        (["Paris", "Rome", "Oslo"], ["Lyon", "Milan", "Bergen"]),
        (["New York", "Rome"], ["York", "Milan"]),
        ("ab" * 15, "ba" * 15),
        ([-1, 1, -1], [-1, -1, -1]),
        (["1", "2", "1/2"] * 2, ["1"] * 6),
        (["N/A", "A", "B"] * 2, ["A"] * 6),
    ],
    ids=["a few misses", "one near miss", "all wrong", "signs", "fractions", "N/A"],
)
def test_ordinary_data_has_no_findings(levels, answers):
    assert get_findings(levels, answers) == []
