"""Every benchmark reads predictions that have a column for each nested key."""

import pytest

import benchrun
from helpers import read_jsonl, to_flat_csv, write_file


@pytest.mark.parametrize("plugin", ["ccip", "cmesi", "medbench", "triagebench"])
def test_flattened_oracle_scores_one(plugin):
    gold = benchrun.example(plugin, "ex").gold
    table = write_file("p.csv", to_flat_csv(benchrun.baseline(plugin, gold, "oracle")))
    report = benchrun.score(plugin, gold, table)
    assert (report.value, report.counts.invalid) == (1, 0)


def test_medbench_reads_flattened_nested_responses():
    files = benchrun.example("medbench", "ex")
    rows = read_jsonl(files.predictions)
    for row in rows:
        decision = {key: row.pop(key) for key in ("choice", "probabilities", "noul") if key in row}
        row["response"] = {"answers": {"decision": decision}}
    report = benchrun.score("medbench", files.gold, write_file("p.csv", to_flat_csv(rows)))
    assert report.metrics == benchrun.score("medbench").metrics


def test_cmesi_reads_semicolon_separated_evidence():
    gold = benchrun.example("cmesi", "ex").gold
    rows = list(benchrun.baseline("cmesi", gold, "oracle"))
    for row in rows:
        lists = row["decisive_evidence"].items()
        row["decisive_evidence"] = {item: ";".join(ids) or "[]" for item, ids in lists}
    assert benchrun.score("cmesi", gold, write_file("p.csv", to_flat_csv(rows))).value == 1
