"""Paired comparisons, leaderboards, rejection of incomparable runs, and the regression gate."""

import json
from itertools import combinations
from pathlib import Path
from random import Random

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

import benchrun
from benchrun.stats.paired import adjust_holm, compute_sign_flip_p_value
from helpers import (
    ACCURACY,
    MACRO_F1,
    declare_benchmark,
    get_finding,
    make_gold,
    make_predictions,
    write_file,
)

PAIRS = make_gold(*"a" * 16, twin=[n // 2 for n in range(16)])


def save_report(answers, name, cases=None, **arguments):
    """Save a report on 8 pairs. `answers` has `a` for each correct answer."""
    benchmark = (
        "benchmark.yaml" if Path("benchmark.yaml").exists() else declare_benchmark(pair="twin")
    )
    predicted = make_predictions(*answers.replace(" ", ""))
    benchrun.score(benchmark, cases or PAIRS, predicted, output=name, **arguments)
    return name


def approx_jackknife(jackknife):
    return pytest.approx(jackknife, rel=0.1)  # the bootstrap approximates the jackknife


@pytest.mark.parametrize(("size", "rare", "min_p"), [(100, 1, 1), (1000, 2, 0.5), (300, 3, 0.25)])
def test_rare_class_difference_is_not_significant(size, rare, min_p):
    """`min_p` is the exact p-value: all rare cases have one sign with probability 2 / 2**rare."""
    benchmark = declare_benchmark(metrics={"f1": MACRO_F1})
    truth = ["rare"] * rare + ["a"] * (size - rare)
    reports = [
        benchrun.score(benchmark, make_gold(*truth), make_predictions(*predicted))
        for predicted in (truth, "a" * size)
    ]
    pair = benchrun.compare(*reports).pairs[0]
    assert pair.difference > 0.5
    assert pair.p_value >= min_p


@pytest.mark.slow
def test_false_positive_rate_is_bounded_with_rare_class():
    benchmark = declare_benchmark(metrics={"f1": MACRO_F1})
    random = Random(0)
    truth = [*"rrr", *"ab" * 48]

    def simulate_run():
        predicted = (
            label if random.random() < (0.5 if label == "r" else 0.9) else random.choice("ab")
            for label in truth
        )
        return benchrun.score(
            benchmark, make_gold(*truth), make_predictions(*predicted), case_details=False
        )

    p_values = [
        benchrun.compare(a, b).pairs[0].p_value
        for a, b in combinations([simulate_run() for _ in range(25)], 2)
    ]
    assert sum(p < 0.05 for p in p_values) <= 0.06 * len(p_values)


def test_published_runs_match_reference_difference(reference_data):
    directory = reference_data / "triage-vignettes"
    reports = [
        benchrun.score(directory, directory / "vignettes.jsonl", directory / f"{name}.jsonl")
        for name in ("medask", "o3")
    ]
    pair = benchrun.compare(*reports).pairs[0]
    assert (pair.difference, pair.stderr) == pytest.approx((0.120, 0.043298), abs=5e-7)


def test_paired_test_matches_hand_calculation(cli):
    new = save_report("aa aa aa aa aa aa aa xa", "new.json")
    old = save_report("xx xx xa xa xa xa aa aa", "old.json")
    result = benchrun.compare(new, old)
    pair = result.pairs[0]
    # The pairs differ by 2, 2, 1, 1, 1, 1, 0 and -1: a sum of 7, and of squares 13.
    assert pair.difference == 7 / 16
    assert pair.stderr == pytest.approx((8 / 7 * (13 - 49 / 8)) ** 0.5 / 16)
    # Of 128 sign assignments, one sums to 9 and five sum to 7; the negative tail is symmetric.
    assert pair.p_value == pair.p_adjusted == pytest.approx(12 / 128)
    # The largest effect is that of the pair at -1, which is limited to 0.6 stderr.
    half_width = 2.364624 * pair.stderr * (1 + 0.6**2) ** 0.5
    assert pair.ci95 == pytest.approx((7 / 16 - half_width, 7 / 16 + half_width), abs=1e-6)
    assert [change.id for change in result.changes if change.change == "broken"] == ["c15"]
    out = cli("compare new.json old.json").out
    assert "new.json is 0.438 better than old.json in accuracy, but that may be noise" in out
    assert "8 fixed" in out


def test_identical_runs_have_nonzero_interval_width():
    result = benchrun.compare(save_report("a" * 16, "a.json"), "a.json")
    assert (result.pairs[0].stderr, result.pairs[0].p_value) == (0, 1)
    half_width = 2.364624 * 2**0.5 / 8  # two more pairs of the eight could differ wholly
    assert result.pairs[0].ci95 == pytest.approx((-half_width, half_width))
    assert result.verdict == "a.json (1) and a.json (2) are level in accuracy."


def test_p_values_match_scipy():
    random = Random(0)
    for size, tolerance in ((12, 1e-12), (40, 0.01), (800, 0.02)):
        parts = [random.gauss(0.05, 1) for _ in range(size)]
        expected = stats.permutation_test([parts], np.sum, permutation_type="samples", rng=0)
        assert compute_sign_flip_p_value(parts) == pytest.approx(
            expected.pvalue, abs=tolerance + 0.02 * (size > 12)
        )
    assert compute_sign_flip_p_value([1] * 60 + [-1] * 40) == pytest.approx(
        stats.binomtest(60, 100).pvalue
    )
    assert adjust_holm([0.01, None, 0.04, 0.03]) == pytest.approx([0.03, None, 0.06, 0.06])


def test_pair_level_and_pooled_metrics_get_paired_tests():
    both_correct = {"of": "accuracy", "over": "pair", "combine": "all"}
    declare_benchmark(
        pair="twin", metrics={"accuracy": ACCURACY, "both": both_correct, "f1": MACRO_F1}
    )
    truth, first, second = "abababababababab", "abababababbbaaab", "bbabaaabbaabaaab"
    cases = make_gold(*truth, twin=[n // 2 for n in range(16)])
    files = [
        save_report(answers, f"{n}.json", cases, case_details=False)
        for n, answers in enumerate((first, second))
    ]
    pairs = {pair.metric: pair for pair in benchrun.compare(*files, metric="f1").pairs}
    # Whole pairs differ by 1, 0, 1, 0, 1, -1, 0 and 0.
    assert pairs["both"].difference == 2 / 8
    assert pairs["both"].stderr == pytest.approx(stats.sem([1, 0, 1, 0, 1, -1, 0, 0]))
    assert pairs["both"].p_value == pytest.approx(10 / 16)

    def compute_leave_one_out(pair):
        remaining = [
            list(labels[: 2 * pair] + labels[2 * pair + 2 :]) for labels in (truth, first, second)
        ]
        return f1_score(remaining[0], remaining[1], average="macro") - f1_score(
            remaining[0], remaining[2], average="macro"
        )

    assert pairs["f1"].stderr == approx_jackknife(
        (7 * np.var([compute_leave_one_out(n) for n in range(8)])) ** 0.5
    )
    assert "--no-scenario-details" in pairs["accuracy"].reason
    with pytest.raises(benchrun.DataError, match="lacks its cases"):
        benchrun.compare(*files)


def test_leaderboard_reports_statistical_ties():
    declare_benchmark()
    cases = make_gold(*"a" * 30)
    names = [
        save_report(
            "a" * correct_count + "x" * (30 - correct_count),
            f"{correct_count}.json",
            cases,
            meta={"model": f"m{correct_count}"},
        )
        for correct_count in (10, 30, 28)
    ]
    result = benchrun.compare(*names)
    assert [
        (standing.run, standing.rank, standing.ranks, standing.tied_with)
        for standing in result.leaderboard
    ] == [
        ("m30", 1, (1, 2), ["m28"]),
        ("m28", 2, (1, 2), ["m30"]),
        ("m10", 3, (3, 3), []),
    ]
    assert [p.p_adjusted for p in result.pairs] == pytest.approx([3 * 2**-19, 2 * 2**-17, 0.5])
    assert result.verdict == "m30 leads in accuracy, but cannot be told apart from m28."


def test_compare_supports_lower_is_better_metrics():
    example = benchrun.example("triagebench", "ex")
    reports = [
        benchrun.score("triagebench", example.gold, predicted)
        for predicted in (
            benchrun.baseline("triagebench", example.gold, "oracle"),
            example.predictions,
        )
    ]
    result = benchrun.compare(*reports, metric="missed_assessment_rate")
    assert result.pairs[0].difference < 0
    assert result.leaderboard[0].value == 0
    assert "better than" in result.verdict
    assert {change.change for change in result.changes} == {"fixed"}


def test_fail_on_regression_sets_exit_code(cli):
    good = save_report("a" * 16, "good.json")
    bad = save_report("ax" * 8, "bad.json")
    near = save_report("x" + "a" * 15, "n.json")
    assert cli(f"compare {good} {bad} --fail-on-regression").code == 0
    assert cli(f"compare {near} {good} --fail-on-regression").code == 0
    assert cli(f"compare {bad} {good}").code == 0
    failed = cli(f"compare {bad} {good} --fail-on-regression --output c.json")
    assert failed.code == 1
    assert "the candidate bad.json is worse than the baseline good.json" in failed.out
    assert json.loads(Path("c.json").read_text())["pairs"][0]["p_value"] == 2 / 256


def test_regression_gate_fails_with_too_few_groups():
    files = save_report("x" * 10, "a.json", PAIRS[:10]), save_report("a" * 10, "b.json", PAIRS[:10])
    assert "5 groups are too few" in benchrun.compare(*files).verdict
    with pytest.raises(benchrun.GateError, match="5 groups could never show one"):
        benchrun.compare(*files, fail_on_regression=True)


@pytest.mark.parametrize(
    ("keys", "arguments", "expected_text"),
    [
        ({"version": "2"}, {}, 'version is "2", but that of a.json is "1"'),
        ({"scorer_version": "2"}, {}, "its scorer version"),
        ({"labels": ["a", "b"]}, {}, "a.json in labels"),
        ({"metrics": {"accuracy": ACCURACY | {"gold": "text"}}, "visible": []}, {}, "in metrics"),
        ({}, {"options": {"k": 2}}, "its option k is 2"),
        ({}, {"exact": True}, "--exact"),
        ({}, {"cases": [PAIRS[0] | {"text": "new"}, *PAIRS[1:]]}, "score both against one file"),
        ({}, {"limit": 4}, "its number of cases is 4"),
        ({}, {"private": True}, "a private report"),
    ],
)
def test_incomparable_runs_error_names_mismatch(cli, keys, arguments, expected_text):
    for name, extra_keys, score_arguments in (("a.json", {}, {}), ("b.json", keys, arguments)):
        declare_benchmark(pair="twin", options={"k": {"default": 1}}, **extra_keys)
        save_report("a" * 16, name, **score_arguments)
    result = cli("compare a.json b.json")
    assert (result.code, result.out) == (1, "")
    assert expected_text in result.err


def test_different_blinding_conditions_are_reported():
    declare_benchmark(pair="twin", conditions={"bare": {"hide": ["text"]}})
    result = benchrun.compare(
        save_report("a" * 16, "a.json"), save_report("a" * 15, "b.json", condition="bare")
    )
    assert (
        "a.json has none, b.json has bare"
        in get_finding(result.findings, "compare.condition").message
    )
    assert "1 missing" in get_finding(result.findings, "compare.unanswered").message


@pytest.mark.parametrize(
    "content",
    [
        "",
        "[]",
        '{"id": 1}\n{"id": 2}',
        '{"format": "benchrun.report/9"}',
        "[" * 10**5,
        '{"format": "benchrun.report/1"}',
    ],
    ids=range(6),
)
def test_invalid_report_file_is_rejected(cli, content):
    result = cli("compare", save_report("a" * 16, "a.json"), write_file("b.json", content))
    assert (result.code, "b.json" in result.err) == (1, True)
