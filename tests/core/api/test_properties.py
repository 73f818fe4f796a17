"""Property tests over every metric type and file format."""

import os
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import benchrun
from helpers import declare_benchmark, write_file

TEXT = st.text(st.characters(exclude_categories=["C", "Z"]), min_size=1, max_size=4)
VALUES = {
    "exact_match": TEXT,
    "macro_f1": st.integers(0, 2),
    "set_f1": st.lists(TEXT, max_size=3),
    "mapping_accuracy": st.dictionaries(TEXT, st.booleans() | TEXT, max_size=3),
    "sequence_similarity": st.lists(st.integers(0, 3), max_size=4),
    "numeric_match": st.floats(allow_nan=False, allow_infinity=False),
}
RECORDS = st.fixed_dictionaries(VALUES | {"site": st.integers(0, 3), "text": TEXT})
CASES = st.dictionaries(TEXT, RECORDS, min_size=1, max_size=8).map(
    lambda cases: [{"id": key, **record} for key, record in cases.items()]
)


@pytest.fixture
def benchmark():
    metrics = {name: {"type": name, "gold": name, "prediction": f"my.{name}"} for name in VALUES}
    return declare_benchmark(group="site", repeat="run", slices=["site"], metrics=metrics)


@given(CASES, st.sampled_from(["p.jsonl", "p.json", "p.csv", "p.tsv", "p.jsonl.gz"]))
def test_oracle_scores_1_and_blank_template_scores_0(benchmark, cases, name):
    benchrun.baseline(benchmark, cases, "oracle", output=name, force=True)
    assert {metric.value for metric in benchrun.score(benchmark, cases, name).metrics.values()} == {
        1
    }
    benchrun.template(benchmark, cases, output=name, force=True)
    assert {metric.value for metric in benchrun.score(benchmark, cases, name).metrics.values()} == {
        0
    }


def serialize_without_locations(report):
    data = report.to_dict()
    del data["inputs"]["predictions"]["sha256"]
    for finding in data["findings"]:
        del finding["line"]
    return repr(data)


@given(CASES, st.data())
def test_report_is_independent_of_line_order(benchmark, cases, data):
    predictions = [
        {"id": case["id"], "run": run, "my": data.draw(RECORDS | st.just(case))}
        for case in [*cases, cases[0] | {"id": "no such case"}]
        for run in (1, 2)
    ]
    del predictions[0]
    shuffled = data.draw(st.permutations(predictions))
    first = benchrun.score(benchmark, cases, predictions, repeats=2)
    assert serialize_without_locations(
        benchrun.score(benchmark, cases, shuffled, repeats=2)
    ) == serialize_without_locations(first)
    shuffled_gold_report = benchrun.score(
        benchmark, data.draw(st.permutations(cases)), shuffled, repeats=2
    )
    assert (shuffled_gold_report.metrics, shuffled_gold_report.slices) == (
        first.metrics,
        first.slices,
    )
    counts = first.counts
    assert counts.scored + counts.missing + counts.invalid == 2 * len(cases)
    for metric in first.metrics.values():
        assert metric.ci95 is None or 0 <= metric.ci95[0] < metric.ci95[1] <= 1


@pytest.mark.slow
def test_report_is_independent_of_hash_seed():
    declare_benchmark(metrics={"f1": {"type": "macro_f1", "gold": "level", "prediction": "answer"}})
    write_file("g", [{"id": n, "text": "x", "level": "abcde"[n % 5]} for n in range(40)])
    write_file("p", [{"id": n, "answer": "abcde"[n * n % 5]} for n in range(40)])
    for arguments in ("--plugin ccip", "--plugin . --gold g --predictions p"):
        command = [sys.executable, "-m", "benchrun", "score", *arguments.split(), "--output", "-"]
        reports = {
            subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed})
            for seed in "12"
        }
        assert len(reports) == 1


@pytest.mark.slow
def test_peak_memory_is_below_gold_size():
    benchmark = declare_benchmark()
    write_file("g", [{"id": n, "text": "x" * 200_000, "level": "a"} for n in range(200)])
    write_file("p", [{"id": n, "answer": "a"} for n in range(200)])
    benchrun.score(benchmark, "g", "p")  # so that imports are not counted
    tracemalloc.start()
    try:
        assert benchrun.score(benchmark, "g", "p", case_details=False).value == 1
        benchrun.blind(benchmark, "g", output="blind.jsonl")
        assert tracemalloc.get_traced_memory()[1] < 4_000_000  # a tenth of the file
    finally:
        tracemalloc.stop()
