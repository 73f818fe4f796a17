"""The `split` command."""

from pathlib import Path

import pytest

import benchrun
from helpers import declare_benchmark, make_gold, read_jsonl, write_file


def test_split_keeps_clusters_together_and_is_seeded():
    cases = make_gold(*"a" * 100, patient=[index // 2 for index in range(100)], gap=[None] * 100)
    cases[2]["text"] = cases[1]["text"].upper()  # joins patients 0 and 1
    benchmark = declare_benchmark(group="patient")
    for seed in range(5):
        dataset = benchrun.split(benchmark, cases, f"out{seed}", seed=seed)
        assert dataset.cases == {"train": 80, "validation": 10, "test": 10}
        parts = [read_jsonl(path) for path in dataset.splits.values()]
        assert sorted((case for part in parts for case in part), key=cases.index) == cases
        assert any(part[:4] == cases[:4] for part in parts)
        assert benchrun.check(dataset.folder).ok
    benchrun.split(benchmark, cases, "again", seed=0)
    tests = [Path(name, "test.jsonl").read_bytes() for name in ("again", "out0", "out1")]
    assert tests[0] == tests[1] != tests[2]


def test_split_preserves_row_numbers(cli):
    declare_benchmark(id="$row")
    write_file("g.csv", "text,level\n" + "".join(f"t{index},a\n" for index in range(1, 5)))
    assert cli("split --plugin . --gold g.csv --output o --ratio a=3 --ratio b=1").code == 0
    (case,) = read_jsonl("o/b.jsonl")
    assert case["text"] == f"t{case['$row']}"


def test_unreachable_ratios_warn_or_raise():
    benchmark = declare_benchmark(group="ward")
    cases = make_gold(*"aaaa", ward=[*"xxyy"])
    dataset = benchrun.split(benchmark, cases, "o", ratios={"train": 1, "test": 0.1})
    assert "test has 50% of the cases, not 9%" in dataset.findings[1].message
    with pytest.raises(benchrun.DataError, match=r"2 connected clusters.* 3 splits"):
        benchrun.split(benchmark, cases, "p")


def test_output_cannot_overwrite_input(cli):
    declare_benchmark()
    write_file("train.jsonl", make_gold(*"abc"))
    assert "is the input" in cli("split --plugin . --gold train.jsonl --output . --force").err
