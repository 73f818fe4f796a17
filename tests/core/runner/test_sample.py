"""`--sample` draws whole groups, in proportion to the slices."""

from collections import Counter

import pytest

import benchrun
from helpers import (
    declare_benchmark,
    get_finding,
    make_gold,
    make_predictions,
    read_jsonl,
    write_file,
)

SUBJECTS = ["law"] * 60 + ["maths"] * 30 + ["art"] * 10
CASES = make_gold(*"a" * 100, subject=SUBJECTS, ward=[n // 2 for n in range(100)], age="xy" * 50)
CORRECT_PREDICTIONS = make_predictions(*"a" * 100)


def sample_rows(size, seed=0, cases=CASES, **keys):
    report = benchrun.score(
        declare_benchmark(**keys), cases, CORRECT_PREDICTIONS, sample=size, seed=seed
    )
    return {int(case.id[1:]) - 1 for case in report.cases}


@pytest.mark.parametrize("seed", range(3))
def test_sample_is_stratified_by_slice(seed):
    rows = sample_rows(20, seed, slices=["subject", "age"])
    assert Counter(SUBJECTS[row] for row in rows) == {"law": 12, "maths": 6, "art": 2}
    assert sum(row % 2 for row in rows) == 10


def test_sample_keeps_groups_whole():
    rows = sample_rows(19, group="ward", slices=["subject"])
    assert (len(rows), {row ^ 1 for row in rows}) == (20, rows)


def test_sample_depends_only_on_seed_and_is_nested():
    assert sample_rows(10) == sample_rows(10, cases=CASES[::-1]) != sample_rows(10, seed=1)
    assert sample_rows(10, slices=["subject"]) < sample_rows(33, slices=["subject"])
    assert len(sample_rows(500)) == 100


def test_run_sends_and_scores_only_sampled_cases():
    write_file("says_a.py", "def f(prompt): return 'a'")
    benchmark = declare_benchmark(slices=["subject"])
    report = benchrun.run(benchmark, CASES, "python:says_a:f", "out", sample=10, seed=4, repeats=2)
    counts = report.counts
    assert (report.value, counts.cases, counts.excluded, counts.missing) == (1, 10, 90, 0)
    assert len(read_jsonl("out/log.jsonl")) == 20
    assert "a sample of 10 of 100 cases" in get_finding(report.findings, "cohort.limit").message
    assert {name: result.n for name, result in report.slices["subject"].items()} == {
        "law": 6,
        "maths": 3,
        "art": 1,
    }
    assert benchrun.score(benchmark, CASES, "out", sample=10, seed=4).cases == report.cases


def test_missing_predictions_are_counted_within_sample():
    missing_row = min(sample_rows(10))
    report = benchrun.score(
        declare_benchmark(),
        CASES,
        CORRECT_PREDICTIONS[:missing_row] + CORRECT_PREDICTIONS[missing_row + 1 :],
        sample=10,
    )
    assert (report.value, report.counts.missing) == (0.9, 1)
    assert get_finding(report.findings, "predictions.missing").message.startswith(
        "1 of 10 predictions"
    )


@pytest.mark.parametrize("arguments", [{"sample": 0}, {"sample": 2, "limit": 2}], ids=str)
def test_invalid_sample_size_is_rejected(arguments):
    with pytest.raises(benchrun.UsageError, match="--sample"):
        benchrun.score(declare_benchmark(), CASES, CORRECT_PREDICTIONS, **arguments)
