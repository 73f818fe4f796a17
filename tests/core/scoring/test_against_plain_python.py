"""Compares scores with a plain Python implementation, across record orders and file formats."""

import json
import re
from collections import defaultdict
from math import sqrt
from pathlib import Path
from statistics import fmean

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

import benchrun
from helpers import ACCURACY, MACRO_F1, declare_benchmark, to_flat_csv, write_file

METRICS = {
    "accuracy": ACCURACY,
    "f1": MACRO_F1,
    "overlap": {"type": "set_f1", "gold": "items", "prediction": "picked"},
    "both": {"of": "accuracy", "over": "pair", "combine": "all"},
    "overlap_by_pair": {"of": "overlap", "over": "pair"},
}
ITEMS = st.lists(st.sampled_from(["w", "x", "y", "z"]), min_size=1, unique=True)


@st.composite
def generate_runs(draw):
    """Generate paired cases within groups, and predictions that may be missing or invalid."""
    cases = []
    predictions = []
    repeats = draw(st.integers(1, 3))
    for pair in range(draw(st.integers(1, 7))):
        group = draw(st.sampled_from(["g1", "g2", "g3", "g10"]))
        for side in "lr":
            case = {"id": f"c{pair}{side}", "twin": f"t{pair}", "patient": group}
            case["ward"] = draw(st.sampled_from(["north", "south"]))
            cases.append(case | {"level": draw(st.sampled_from("abc")), "items": draw(ITEMS)})
            for run in range(repeats):
                # The first case is always answered, so that every repeat exists.
                if len(cases) == 1 or draw(st.integers(0, 4)):
                    answer = draw(st.sampled_from(["a", "b", "c", "other", None]))
                    row = {"id": case["id"], "run": f"r{run}", "answer": answer}
                    predictions.append(row | {"picked": draw(ITEMS)})
    return cases, predictions


def score(cases, predictions, **arguments):
    plugin = declare_benchmark(
        visible=[],
        group="patient",
        pair="twin",
        repeat="run",
        slices=["ward"],
        labels=["a", "b", "c"],
        metrics=METRICS,
    )
    return benchrun.score(plugin, cases, predictions, **arguments)


def compute_jackknife(units):
    """Return the mean of (group, value) pairs, its leave-one-group-out error, and the count."""
    if not units:
        return None, None, 0
    mean = fmean(value for _, value in units)
    groups = {group for group, _ in units}
    if len(groups) == 1:
        return mean, None, len(units)
    jackknife_means = [
        fmean(value for group, value in units if group != omitted) for omitted in groups
    ]
    variance = (len(groups) - 1) * fmean((estimate - mean) ** 2 for estimate in jackknife_means)
    return mean, sqrt(variance), len(units)


def group_by(cases, field):
    parts = defaultdict(list)
    for case in cases:
        parts[case[field]].append(case)
    return parts


def compute_expected(cases, predictions):
    repeats = sorted({row["run"] for row in predictions})
    prediction_by_key = defaultdict(dict, {(row["id"], row["run"]): row for row in predictions})

    def is_correct(case, run):
        return prediction_by_key[case["id"], run].get("answer") == case["level"]

    def compute_overlap(case, run):
        picked = prediction_by_key[case["id"], run].get("picked", [])
        return 2 * len({*picked} & {*case["items"]}) / (len(picked) + len(case["items"]))

    def estimate_over(units, measure, combine=fmean):
        values = [
            fmean(combine([measure(case, run) for case in unit]) for run in repeats)
            for unit in units
        ]
        return compute_jackknife(
            [(unit[0]["patient"], value) for unit, value in zip(units, values, strict=True)]
        )

    singles = [[case] for case in cases]
    pairs = [pair for pair in group_by(cases, "twin").values() if len(pair) == 2]
    means = {
        "accuracy": estimate_over(singles, is_correct),
        "overlap": estimate_over(singles, compute_overlap),
        "accuracy_by_group": estimate_over(list(group_by(cases, "patient").values()), is_correct),
        "both": estimate_over(pairs, is_correct, all),
        "overlap_by_pair": estimate_over(pairs, compute_overlap),
    }
    true_labels = [case["level"] for case in cases for _ in repeats]
    predicted_labels = [
        prediction_by_key[case["id"], run].get("answer") or "none"
        for case in cases
        for run in repeats
    ]
    labels = sorted({*true_labels, *predicted_labels} & {*"abc"})
    f1 = f1_score(true_labels, predicted_labels, labels=labels, average="macro", zero_division=0)
    return means, f1, set(predicted_labels) <= {*"abc"}


def assert_estimates(metrics, cases, predictions):
    means, f1, is_fully_answered = compute_expected(cases, predictions)
    for name, expected_estimate in means.items():
        actual = metrics[name]
        assert (actual.value, actual.stderr, actual.n) == pytest.approx(
            expected_estimate, abs=1e-12
        ), name
    if is_fully_answered:
        assert metrics["f1"].value == pytest.approx(f1)
    else:  # test_deleted_predictions.py checks the exact value
        assert metrics["f1"].value <= f1 + 1e-12


def get_saved_results(cases, predictions):
    score(cases, predictions, output="report.json")
    report = json.loads(Path("report.json").read_text("utf-8"))
    return report["metrics"], report["slices"], report["counts"]


@given(generate_runs(), st.booleans())
def test_overall_and_slice_estimates_match_reference(run, case_details):
    cases, predictions = run
    report = score(cases, predictions, case_details=case_details)
    assert_estimates(report.metrics, cases, predictions)
    wards = group_by(cases, "ward")
    assert report.slices["ward"].keys() == wards.keys()
    for ward, members in wards.items():
        assert_estimates(report.slices["ward"][ward].metrics, members, predictions)


@settings(max_examples=10)
@given(generate_runs(), st.data())
def test_prediction_order_changes_only_hash_and_line_numbers(run, data):
    def save_report(predictions):
        score(
            write_file("g.jsonl", run[0]), write_file("p.jsonl", predictions), output="report.json"
        )
        return re.sub(rb'"(sha256|line)": ?("\w+"|\d+)', b"", Path("report.json").read_bytes())

    assert save_report(data.draw(st.permutations(run[1]))) == save_report(run[1])


@settings(max_examples=10)
@given(generate_runs(), st.data())
def test_gold_order_does_not_change_results(run, data):
    cases, predictions = run
    assert get_saved_results(data.draw(st.permutations(cases)), predictions) == get_saved_results(
        cases, predictions
    )


@settings(max_examples=10)
@given(generate_runs())
def test_jsonl_csv_and_parquet_give_equal_results(run):
    for name, records in zip("gp", run, strict=True):
        write_file(f"{name}.jsonl", records)
        write_file(f"{name}.csv", to_flat_csv(records))
        pd.DataFrame(records).to_parquet(f"{name}.parquet")
    reference = get_saved_results("g.jsonl", "p.jsonl")
    assert get_saved_results("g.csv", "p.csv") == reference
    assert get_saved_results("g.parquet", "p.parquet") == reference
    assert get_saved_results("g.parquet", "p.csv") == reference
