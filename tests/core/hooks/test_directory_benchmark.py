"""A plugin for a benchmark that is a directory tree.

It merges several responses into one prediction, aborts if a response is missing, and averages its
datasets with equal weight.
"""

from pathlib import Path

import pytest

import benchrun
from helpers import get_status_counts, write_file

DECLARATION = """
    name: tree
    version: 1
    options: {unanswered: {default: abort, choices: [abort, wrong]}}
    metrics: {accuracy: {over: set}, correct: {}}
"""
SOURCE = """
    import json

    def read_rows(file):
        return enumerate(map(json.loads, file.read_text().splitlines()), 1)

    @benchrun.hookimpl
    def benchrun_load(source):
        gold = (source.gold or source).path
        for file in sorted(gold.glob("*/answers.jsonl")):
            name = file.parent.name
            for line, row in read_rows(file):
                case = {"id": f"{name}/{row['id']}"}
                if source.role == "gold":
                    yield benchrun.Record(row | case | {"dataset": name}, str(file), line)
                    continue
                log = source.path / name / "events.jsonl"
                events = {event["id"]: event["p"] for _, event in read_rows(log)}
                queries = row["queries"].items()
                responses = {key: events[query] for key, query in queries if query in events}
                yield benchrun.Record(case | {"p": responses}, str(log))

    @benchrun.hookimpl
    def benchrun_score(case, prediction, context):
        probabilities = prediction.get("p", {})
        if probabilities.keys() == case["queries"].keys():
            is_correct = max(probabilities, key=probabilities.get) == case["label"]
            return benchrun.Score({"correct": is_correct}, keep=case["dataset"])
        error = benchrun.Finding(check="responses.missing", message="a response is missing")
        findings = [error] if context.options["unanswered"] == "abort" else []
        return benchrun.Score({}, invalid=error.message, findings=findings, keep=case["dataset"])

    @benchrun.hookimpl
    def benchrun_aggregate(results):
        def average_datasets(totals):
            sizes = {dataset: total for (dataset, key), total in totals.items() if key == "size"}
            rates = [totals.get((dataset, "correct"), 0) / size for dataset, size in sizes.items()]
            return sum(rates) / len(rates)

        counts = []
        for result in results:
            dataset, correct = result.keep, result.metrics["correct"]
            counts.append((result, {(dataset, "size"): 1, (dataset, "correct"): correct}))
        return {"accuracy": benchrun.Statistic(counts, average_datasets)}
"""


@pytest.fixture
def score_arguments(install):
    for dataset, labels in (("small", "A"), ("large", "ABBB")):
        cases = [
            {"id": index, "label": label, "queries": {"A": f"{index}a", "B": f"{index}b"}}
            for index, label in enumerate(labels)
        ]
        write_file(f"gold/{dataset}/answers.jsonl", cases)
        events = [
            {"id": f"{index}{key}", "p": probability}
            for index in range(len(labels))
            for key, probability in (("a", 0.9), ("b", 0.2))
        ]
        write_file(f"run/{dataset}/events.jsonl", events)
    return install("tree", SOURCE, DECLARATION), "gold", "run"


def test_directory_tree_is_scored_with_equal_dataset_weights(score_arguments):
    report = benchrun.score(*score_arguments)
    assert (report.value, report.metrics["correct"].value) == ((1 + 1 / 4) / 2, 2 / 5)
    assert report.metrics["accuracy"].stderr > 0
    with pytest.raises(benchrun.UsageError, match="inside the input gold"):
        benchrun.score(*score_arguments, output="gold/small/report.json")


def test_missing_response_aborts_unless_option_scores_it_wrong(score_arguments):
    complete_report = benchrun.score(*score_arguments)
    write_file("run/small/events.jsonl", [{"id": "0a", "p": 0.9}])
    with pytest.raises(
        benchrun.DataError, match=r"events\.jsonl: case small/0: a response is missing"
    ):
        benchrun.score(*score_arguments, output="r.json")
    assert not Path("r.json").exists()
    report = benchrun.score(*score_arguments, options={"unanswered": "wrong"})
    assert (report.value, get_status_counts(report)) == (1 / 8, (4, 0, 1))
    assert report.inputs["predictions"].sha256 != complete_report.inputs["predictions"].sha256
