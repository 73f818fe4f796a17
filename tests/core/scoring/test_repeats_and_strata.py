"""Scores do not depend on the order of unlabelled repeats, on absent strata or on group sizes."""

import random
from statistics import fmean, stdev

import pytest

import benchrun
from benchrun.scoring.sampling import Group, sample_groups
from helpers import (
    ACCURACY,
    declare_benchmark,
    get_finding,
    make_gold,
    make_predictions,
    write_file,
)

CONSISTENCY_HOOKS = """
import benchrun

@benchrun.hookimpl
def benchrun_score(prediction):
    return benchrun.Score({}, keep=prediction.get("answer"))

@benchrun.hookimpl
def benchrun_aggregate(results):
    units = [((a, b), a.keep == b.keep) for a, b in benchrun.pairs(results)]
    return {"same": benchrun.Mean(units)}
"""


@pytest.mark.parametrize("unit", ["pair", "group"])
@pytest.mark.parametrize("second_answers", ["ab", "ba"])
def test_combine_all_averages_over_orders_of_unlabelled_repeats(unit, second_answers):
    both = {"of": "accuracy", "over": unit, "combine": "all"}
    plugin = declare_benchmark(metrics={"accuracy": ACCURACY, "both": both}, **{unit: "twin"})
    predictions = make_predictions("a", second_answers[0]) + make_predictions(
        "b", second_answers[1]
    )
    report = benchrun.score(plugin, make_gold(*"aa", twin="tt"), predictions, repeats=2)
    assert report.metrics["both"].value == 1 / 2 * 1 / 2


def test_hook_pair_metric_is_independent_of_order_of_unlabelled_repeats():
    declare_benchmark(metrics={"accuracy": ACCURACY, "same": {"over": "pair"}}, pair="twin")
    write_file("hooks.py", CONSISTENCY_HOOKS)
    gold = make_gold(*"a" * 200, twin=[index // 2 for index in range(200)])
    predictions = make_predictions(*"a" * 200) + make_predictions(*"b" * 200)
    values = set()
    for seed in range(3):
        values.add(benchrun.score("hooks.py", gold, predictions, repeats=2).metrics["same"].value)
        random.Random(seed).shuffle(predictions)
    (value,) = values
    assert value == pytest.approx(0.5, abs=0.15)  # three standard errors of 100 pairs


@pytest.mark.parametrize("fields", [{}, {"task": None}, {"task": []}, {"task": " "}])
def test_case_without_stratum_is_an_error(fields):
    by_task = {"of": "accuracy", "over": "slice", "slice": "task"}
    plugin = declare_benchmark(metrics={"accuracy": ACCURACY, "by_task": by_task})
    gold = [*make_gold(*"abab", task="xxyy"), {"id": "c5", "text": "t", "level": "a"} | fields]
    with pytest.raises(benchrun.DataError) as error:
        benchrun.score(plugin, gold, make_predictions(*"ababb"))
    assert get_finding(error.value.findings, "gold.fields").case == "c5"


@pytest.mark.parametrize(
    ("sizes", "is_sliced"),
    [([100] * 3 + [1] * 70, False), ([100] * 3 + [1] * 70, True), (list(range(1, 25)), False)],
)
def test_sample_mean_is_unbiased_with_unequal_groups(sizes, is_sliced):
    groups = [
        Group(str(index), size, [str(size > 15)] if is_sliced else [])
        for index, size in enumerate(sizes)
    ]

    def compute_large_share(case_counts):
        return sum(count for count in case_counts if count > 15) / sum(case_counts)

    shares = []
    for seed in range(1000):
        names = sample_groups(groups, 20, seed)
        sampled_sizes = [sizes[int(name)] for name in names]
        assert 20 <= sum(sampled_sizes) < 20 + max(sampled_sizes)
        assert seed > 20 or names <= sample_groups(groups, 45, seed)
        shares.append(compute_large_share(sampled_sizes))
    stderr = stdev(shares) / len(shares) ** 0.5
    assert fmean(shares) == pytest.approx(compute_large_share(sizes), abs=3 * stderr)
