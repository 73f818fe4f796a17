"""Deleting or invalidating any subset of the predictions improves no metric."""

import random
from itertools import product

import pytest
from sklearn.metrics import f1_score

import benchrun
from helpers import (
    ACCURACY,
    declare_benchmark,
    declare_metric,
    make_gold,
    make_predictions,
    mark_slow,
    read_jsonl,
    write_file,
)

CLASS_METRICS = {
    **{
        name: ACCURACY | {"type": name}
        for name in ("macro_f1", "balanced_accuracy", "mcc", "kappa")
    },
    **{name: ACCURACY | {"type": name, "positive": "a"} for name in ("precision", "recall", "f1")},
}
VOTE_METRICS = {
    "m": ACCURACY | {"type": "numeric_match", "tolerance": 0.01},
    "vote": {"of": "m", "over": "repeats", "combine": "majority"},
    "any": {"of": "m", "over": "repeats", "combine": "any", "k": 2},
    "all": {"of": "m", "over": "repeats", "combine": "all", "k": 2},
}
CUSTOM_TYPES = """
import benchrun

def count_cell(gold, answer):
    return {(gold, answer): 1}

def compute_precision(totals):
    predicted = sum(count for (_, answer), count in totals.items() if answer == "a")
    return totals.get(("a", "a"), 0) / predicted if predicted else None

def compute_accuracy(totals):
    correct = sum(count for (gold, answer), count in totals.items() if gold == answer)
    return correct / sum(totals.values())

@benchrun.hookimpl
def benchrun_metric_types():
    pools = {"my_precision": compute_precision, "my_accuracy": compute_accuracy}
    return [
        benchrun.MetricType(name=name, takes="class", counts=count_cell, pool=pool)
        for name, pool in pools.items()
    ]
"""


def assert_no_improvement(before, after, exempt=()):
    for name, metric in before.metrics.items():
        value = after.metrics[name].value
        if metric.better and None not in (metric.value, value) and name not in exempt:
            sign = 1 if metric.better == "higher" else -1
            assert sign * value <= sign * metric.value + 1e-9, name


def test_macro_f1_does_not_rise_when_wrong_answers_are_deleted():
    gold = make_gold(*"a" * 10, *"b" * 10)
    predictions = make_predictions(*"a" * 7, *"b" * 10, *"a" * 3)
    correct = predictions[:7] + predictions[10:17]
    # Each class has 7 hits and 6 errors: 14 / 20.
    assert benchrun.score(declare_metric("macro_f1"), gold, correct).value == pytest.approx(0.7)
    with pytest.raises(benchrun.GateError):
        benchrun.score(declare_metric("macro_f1"), gold, correct, fail_under={"m": 0.8})


@pytest.mark.parametrize("seed", [0, 1, *map(mark_slow, range(2, 60))])
def test_macro_f1_is_close_below_worst_completion(seed):
    rng = random.Random(seed)
    truth = rng.choices("abc", k=12)
    answered = [rng.choice([label, label, *"abc"]) for label in truth[:10]]
    worst = min(
        f1_score(truth, [*answered, *rest], average="macro") for rest in product("abcd", repeat=2)
    )
    plugin = declare_benchmark(metrics={"m": CLASS_METRICS["macro_f1"]}, labels=[*"abcd"])
    value = benchrun.score(plugin, make_gold(*truth), make_predictions(*answered)).value
    assert worst - 0.015 <= value <= worst + 1e-12


@pytest.mark.parametrize("seed", [0, *map(mark_slow, range(1, 30))])
def test_class_metrics_never_improve_on_any_subset(seed):
    rng = random.Random(seed)
    labels = "abcde"[: rng.randint(2, 5)]
    gold = make_gold(*"ab", *rng.choices(labels[:3], k=5))
    predictions = make_predictions(*rng.choices(labels, k=7))
    plugin = declare_benchmark(metrics=CLASS_METRICS, labels=[*labels])
    before = benchrun.score(plugin, gold, predictions)
    for _ in range(3):
        changed = [
            rng.choice([row, row, row | {"answer": None}, row | {"answer": "?"}])
            for row in predictions
            if row is predictions[0] or rng.random() < 0.8
        ]
        assert_no_improvement(before, benchrun.score(plugin, gold, changed))


def score_votes(votes_by_case, repeat_count):
    predictions = [
        {"id": f"c{number}", "answer": vote}
        for number, votes in enumerate(votes_by_case, 1)
        for vote in votes
    ]
    gold = make_gold(*[1 / 3] * len(votes_by_case))
    return benchrun.score(
        declare_benchmark(metrics=VOTE_METRICS, slices=["id"]),
        gold,
        predictions,
        repeats=repeat_count,
    )


@pytest.mark.parametrize(
    ("votes", "expected"),
    [
        ([1 / 3, 0.333, 0.3333, 2, 2], 1),
        ([0.333, 0.333, 2, 2.001, 1.999], 0),
        ([0.333, 0.334, 2, 2.001, 7], 0.5),
        ([0.333, 0.334, 2, 3, 7], 1),
        ([0.333, 0.334, 2, 3, None], 0.5),
    ],
)
def test_majority_merges_numbers_within_tolerance(votes, expected):
    assert score_votes([votes], 5).metrics["vote"].value == expected


def test_votes_never_improve_on_any_subset():
    rng = random.Random(0)
    numbers = [0.33, 0.333, 0.34, 0.35, 0.36, 2, 2.015, 2.03, 7, None]
    votes = [rng.choices(numbers, k=6) for _ in range(300)]
    subsets = [[vote for vote in case_votes if rng.random() < 0.8] for case_votes in votes]
    before, after = (score_votes(rows, 6).slices["id"] for rows in (votes, subsets))
    for case_id, name in product(before, VOTE_METRICS):
        assert after[case_id].metrics[name].value <= before[case_id].metrics[name].value + 1e-12


def test_custom_pooled_type_has_no_value_if_missing_answer_would_pay():
    metrics = {name: ACCURACY | {"type": name} for name in ("my_precision", "my_accuracy")}
    plugin = declare_benchmark(metrics=metrics)
    gold = make_gold(*"aabb")
    with benchrun.extensions(write_file("custom.py", CUSTOM_TYPES)):
        reports = [
            benchrun.score(plugin, gold, make_predictions(*text)) for text in ("aaba", "aab")
        ]
    values = [[metric.value for metric in report.metrics.values()] for report in reports]
    assert values == [[2 / 3, 0.75], [None, 0.75]]


@pytest.mark.parametrize(
    "plugin", ["triagebench-0.2", *map(mark_slow, ["triagebench", "ccip", "cmesi", "medbench"])]
)
def test_builtin_benchmark_never_improves_on_any_subset(plugin):
    example = benchrun.example(plugin, "example")
    rng = random.Random(0)
    options = {"unanswered": "wrong"} if plugin == "medbench" else {}
    predictions = read_jsonl(example.predictions)
    before = benchrun.score(plugin, example.gold, predictions, options=options)
    for share in (0.95, 0.9, 0.8, 0.7, 0.5):
        kept = predictions[:1] + [row for row in predictions[1:] if rng.random() < share]
        after = benchrun.score(plugin, example.gold, kept, options=options)
        exempt = [limit.metrics[0] for limit in after.limits if limit.kind == "answered_only"]
        assert plugin == "triagebench-0.2" or not exempt
        assert_no_improvement(before, after, exempt)
