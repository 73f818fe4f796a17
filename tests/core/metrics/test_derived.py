"""Metrics over repeats and over slices."""

from itertools import combinations, permutations
from math import hypot

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import benchrun
from helpers import ACCURACY, declare_benchmark, make_gold, make_predictions

BY_TASK = {"of": "accuracy", "over": "slice", "slice": "task"}


def declare_repeat_metric(combine, **keys):
    return {"of": "accuracy", "over": "repeats", "combine": combine, **keys}


def make_repeated_predictions(*answers_by_case):
    """Build predictions from each case's answers. `-` is a blank answer."""
    return [
        {"id": f"c{number}", "run": run, "answer": None if answer == "-" else answer}
        for number, answers in enumerate(answers_by_case, 1)
        for run, answer in enumerate(answers)
    ]


def score_repeats(metric, *answers_by_case):
    plugin = declare_benchmark(repeat="run", metrics={"m": metric, "accuracy": ACCURACY})
    return benchrun.score(
        plugin, make_gold(*"a" * len(answers_by_case)), make_repeated_predictions(*answers_by_case)
    )


class TestRepeats:
    @pytest.mark.parametrize("combine", [any, all])
    @pytest.mark.parametrize("k", [1, 3, 5])
    def test_pass_at_k_is_mean_over_all_subsets(self, combine, k):
        answers_by_case = ["abbb-", "aaaba", "bbbbb", "aaaaa"]
        outcomes = [[answer == "a" for answer in answers] for answers in answers_by_case]
        draws = [list(combinations(case_outcomes, k)) for case_outcomes in outcomes]
        probabilities = [np.mean(list(map(combine, subsets))) for subsets in draws]
        result = score_repeats(
            declare_repeat_metric(combine.__name__, k=k), *answers_by_case
        ).metrics["m"]
        assert result.value == pytest.approx(np.mean(probabilities))
        assert (result.n, result.stderr) == (4, pytest.approx(stats.sem(probabilities)))

    def test_k_defaults_to_repeat_count(self):
        assert score_repeats(declare_repeat_metric("any"), "bba", "bbb").value == 0.5

    def test_value_is_null_when_k_exceeds_repeat_count(self):
        result = score_repeats(declare_repeat_metric("any", k=5), "aaa").metrics["m"]
        assert (result.value, result.reason) == (None, "it needs 5 repeats of each case, and has 3")

    @pytest.mark.parametrize(
        ("votes", "value"),
        [
            pytest.param("aabcd", 1, id="wrong-answers-differ"),
            pytest.param("aabbb", 0, id="outvoted"),
            pytest.param("aabbc", 1 / 2, id="tie-of-two"),
            pytest.param("abc", 1 / 3, id="tie-of-three"),
            pytest.param("aabB", 1 / 2, id="two-spellings-of-a-wrong-answer"),
            pytest.param("aaab-", 1, id="a-blank-cannot-matter"),
            pytest.param("aab-", 1 / 2, id="a-blank-votes-for-the-rival"),
            pytest.param("a--", 0, id="blanks-outvote"),
        ],
    )
    def test_majority_vote_is_order_independent(self, votes, value):
        report = score_repeats(declare_repeat_metric("majority"), *permutations(votes))
        assert (report.value, report.metrics["m"].stderr) == (pytest.approx(value), 0)

    def test_majority_vote_ignores_set_order(self):
        metrics = {
            "m": declare_repeat_metric("majority"),
            "accuracy": ACCURACY | {"type": "set_match"},
        }
        predictions = make_repeated_predictions([["x", "y"], ["y", "x"], ["x"]])
        report = benchrun.score(
            declare_benchmark(repeat="run", metrics=metrics), make_gold(["x", "y"]), predictions
        )
        assert report.value == 1

    @given(st.text("abc-", min_size=2, max_size=6), st.sampled_from(["any", "all", "majority"]))
    def test_missing_repeat_never_improves_score(self, votes, combine):
        metric = declare_repeat_metric(combine)
        assert score_repeats(metric, "-" + votes[1:]).value <= score_repeats(metric, votes).value

    def test_paired_test_uses_cases_as_units(self):
        metric = declare_repeat_metric("any", k=2)
        runs = score_repeats(metric, *["ab"] * 8), score_repeats(metric, *["bb"] * 6, "aa", "ba")
        pair = benchrun.compare(*runs).pairs[0]
        assert (pair.difference, pair.p_value) == (0.75, 2 / 2**6)


class TestSlices:
    def score_tasks(self, answers, tasks, **keys):
        plugin = declare_benchmark(metrics={"m": BY_TASK, "accuracy": ACCURACY}, **keys)
        cases = make_gold(
            *"a" * len(answers), task=tasks, twin=[n // 2 for n in range(len(answers))]
        )
        return benchrun.score(plugin, cases, make_predictions(*answers))

    def test_stderr_matches_fixed_strata_formula(self):
        report = self.score_tasks("abb" + "aaaab", "xxxyyyyy")
        result = report.metrics["m"]
        errors = (stats.sem([1, 0, 0]), stats.sem([1, 1, 1, 1, 0]))
        assert result.value == pytest.approx((1 / 3 + 4 / 5) / 2)
        assert result.stderr == pytest.approx(hypot(*errors) / 2)
        assert report.slices["task"]["y"].metrics["m"].value == 0.8

    def test_stderr_is_clustered_by_group(self):
        result = self.score_tasks("aabb" + "aaaabb", "xxxxyyyyyy", group="twin").metrics["m"]
        assert result.stderr == pytest.approx(hypot(stats.sem([1, 0]), stats.sem([1, 1, 0])) / 2)

    def test_case_in_two_slices_counts_in_both(self):
        report = self.score_tasks("abb", [["x", "y"], ["y"], ["y"]])
        assert (report.value, report.metrics["m"].n) == (pytest.approx((1 + 1 / 3) / 2), 3)

    def test_difference_in_small_slice_is_not_significant(self):
        tasks = "xx" + "y" * 20
        runs = self.score_tasks("a" * 22, tasks), self.score_tasks("bb" + "a" * 20, tasks)
        pair = benchrun.compare(*runs).pairs[0]
        assert (pair.difference, pair.p_value) == (0.5, 0.5)

    def test_paired_stderr_matches_fixed_strata_formula(self):
        runs = (
            self.score_tasks("aaa" + "aaaab", "xxxyyyyy"),
            self.score_tasks("abb" + "aabba", "xxxyyyyy"),
        )
        expected = hypot(stats.sem([0, 1, 1]), stats.sem([0, 0, 1, 1, -1])) / 2
        assert benchrun.compare(*runs).pairs[0].stderr == pytest.approx(expected)

    def test_slice_mean_accepts_repeat_metric(self):
        metrics = {
            "m": BY_TASK | {"of": "any"},
            "any": declare_repeat_metric("any"),
            "accuracy": ACCURACY,
        }
        plugin = declare_benchmark(repeat="run", metrics=metrics)
        cases = make_gold(*"aaa", task="xyy")
        assert (
            benchrun.score(plugin, cases, make_repeated_predictions("ab", "ba", "bb")).value == 0.75
        )


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ({"of": "accuracy", "over": "slice"}, 'needs the key "slice"'),
        ({"of": "accuracy", "over": "repeats"}, 'needs the key "combine"'),
        (declare_repeat_metric("mean"), "`combine` is one of: any, all, majority"),
        (declare_repeat_metric("majority", k=3), 'the key "k" does not apply'),
        (declare_repeat_metric("any", k=0), "k: 0 is less than"),
        (declare_repeat_metric("any", of="points"), "has no best value"),
        (BY_TASK | {"combine": "all"}, "`combine` is one of: mean"),
        (BY_TASK | {"of": "m"}, "is not a mean over cases"),
        (ACCURACY | {"type": "brier", "of": "accuracy"}, 'the key "gold" does not apply'),
        ({"type": "brier", "of": "m", "prediction": "p"}, "that scores an answer"),
        (ACCURACY | {"type": "value"}, 'the key "gold" does not apply'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_declaration_is_rejected(metric, message):
    points = {"type": "value", "prediction": "points", "range": [0, None]}
    with pytest.raises(benchrun.UsageError, match=message):
        benchrun.describe(
            declare_benchmark(metrics={"accuracy": ACCURACY, "points": points, "m": metric})
        )


def test_runs_with_different_k_are_not_comparable():
    runs = (
        score_repeats(declare_repeat_metric("any", k=1), "ab"),
        score_repeats(declare_repeat_metric("any", k=2), "ab"),
    )
    with pytest.raises(benchrun.DataError, match="scoring rules differ"):
        benchrun.compare(*runs)
