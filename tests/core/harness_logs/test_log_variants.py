"""Inspect's eval sets, invalidated samples and text grades, and the logs of lmms-eval."""

import json
import zipfile
from pathlib import Path

import pytest

import benchrun
from helpers import declare_benchmark, get_finding, get_status_counts, make_gold, write_file

INVALIDATION = {"timestamp": "2026-01-02T03:04:05Z", "author": "reviewer"}


def make_sample(case_id, text, reason="stop", **fields):
    output = {"choices": [{"message": {"content": text}, "stop_reason": reason}]}
    return {"id": case_id, "epoch": 1, "input": "?", "target": "a", "output": output} | fields


def write_log(path, samples, task="exam", status="success", day=1):
    """Write an Inspect log in the format of its suffix, and return its header."""
    spec = {"task": task, "task_id": f"id-{task}", "created": f"2026-01-0{day}T00:00:00+00:00"}
    header = {"version": 2, "status": status, "eval": spec}
    write_file(path, json.dumps(header | {"samples": samples}))
    if path.endswith(".eval"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("header.json", json.dumps(header))
            for sample in samples:
                name = f"samples/{sample['id']}_epoch_{sample['epoch']}.json"
                archive.writestr(name, json.dumps(sample))
    return header


@pytest.mark.parametrize("suffix", ["eval", "json"])
@pytest.mark.parametrize("predictions", ["logs", "logs/*"])
def test_eval_set_is_read_without_manifests_and_superseded_logs(suffix, predictions):
    logs = [
        ([make_sample("c1", "b")], "one", "error", 1),
        ([make_sample("c1", "a"), make_sample("c2", "b", target="b")], "one", "success", 2),
        ([make_sample("c3", "a"), make_sample("c4", "a", target="b")], "two", "success", 1),
    ]
    names = [f"run{index}.{suffix}" for index in range(3)]
    headers = {name: write_log(f"logs/{name}", *log) for name, log in zip(names, logs, strict=True)}
    write_file("logs/logs.json", json.dumps(headers, indent=2))
    write_file("logs/listing.json", json.dumps({name: {"eval_id": "e"} for name in names}))
    tasks = [{"name": task, "task_id": f"id-{task}"} for task in ("one", "two")]
    write_file("logs/eval-set.json", json.dumps({"eval_set_id": "s", "tasks": tasks}, indent=2))
    write_file("logs/.eval-set-id", "s")
    report = benchrun.score(declare_benchmark(), make_gold(*"abab"), predictions, strict=True)
    assert (report.value, get_status_counts(report)) == (0.75, (4, 0, 0))


@pytest.mark.parametrize("path", ["log.eval", "log.json"])
@pytest.mark.parametrize("id_field", ["id", "$row"])
def test_invalidated_samples_are_left_out_and_counted(path, id_field):
    samples = [make_sample(number, "a", invalidation=None) for number in range(1, 5)]
    samples[1]["invalidation"] = INVALIDATION
    write_log(path, samples)
    report = benchrun.score(
        declare_benchmark(id=id_field), make_gold(*"aaaa", id=range(1, 5)), path
    )
    assert (report.value, get_status_counts(report)) == (0.75, (3, 1, 0))
    assert "1 of 4" in get_finding(report.findings, "predictions.invalidated").message


def test_invalidated_epoch_is_a_missing_repeat():
    samples = [make_sample("c1", "a"), make_sample("c2", "a"), make_sample("c1", "a", epoch=2)]
    write_log("log.eval", [*samples, make_sample("c2", "a", epoch=2, invalidation=INVALIDATION)])
    assert benchrun.score(declare_benchmark(), make_gold(*"aa"), "log.eval").value == 0.75


def test_log_with_only_invalidated_samples_is_refused():
    with pytest.raises(benchrun.DataError) as error:
        benchrun.score(
            declare_benchmark(), make_gold("a"), [make_sample("c1", "a", invalidation=INVALIDATION)]
        )
    assert error.value.findings[0].check == "predictions.invalidated"


@pytest.mark.parametrize(
    "grades", [("True", "False"), ("true", "FALSE"), ("Yes", "No"), ("1", "0.0")]
)
def test_text_grades_are_compared(grades):
    for replies, expected_severity in [("ab", "note"), ("ba", "warning")]:
        samples = [
            make_sample(case_id, reply, scores={"judge": {"value": grade}})
            for case_id, reply, grade in zip(["c1", "c2"], replies, grades, strict=True)
        ]
        report = benchrun.score(declare_benchmark(), make_gold(*"aa"), samples)
        assert get_finding(report.findings, "predictions.score").severity == expected_severity


def test_truncated_sample_is_invalid_although_its_scorer_found_an_answer():
    sample = make_sample(
        "c1", "ANSWER: a", "max_tokens", scores={"answer": {"value": "C", "answer": "a"}}
    )
    report = benchrun.score(declare_benchmark(), make_gold("a"), [sample])
    assert (report.value, get_status_counts(report)) == (0, (0, 0, 1))


@pytest.mark.parametrize(
    "fields",
    [
        {"filtered_resps": "a", "input": "?"},
        {"filtered_resps": "a", "doc": {}},
        {"filtered_resps": "a", "resps": ["I pick a."]},
        {"filtered_resps": "a", "resps": "I pick a."},
        {"filtered_resps": ["a"], "resps": [["I pick a."]], "doc": {}, "input": "?"},
    ],
)
def test_lmms_eval_replies_are_read(fields):
    rows = [{"doc_id": index, "target": target} | fields for index, target in enumerate("aaab")]
    path = write_file("20260102_030405_samples_exam.jsonl", rows)
    report = benchrun.score(declare_benchmark(id="$row"), make_gold(*"aaab"), Path(path))
    assert (report.value, get_status_counts(report)) == (0.75, (4, 0, 0))


def test_lmms_eval_ranked_options_are_refused_by_name():
    row = {"doc_id": 0, "target": "0", "filtered_resps": [["0.2", "False"], ["3.1", "False"]]}
    with pytest.raises(benchrun.DataError) as error:
        benchrun.score(declare_benchmark(id="$row"), make_gold("a"), [row])
    assert "lmms-eval" in error.value.findings[0].message


def test_sample_indexes_are_not_joined_to_ids_from_one():
    rows = [{"doc_id": i, "target": text, "filtered_resps": text} for i, text in enumerate("abc")]
    cases = make_gold(*"abc", id=[1, 2, 3])
    with pytest.raises(benchrun.DataError) as error:
        benchrun.score(declare_benchmark(), cases, rows)
    assert error.value.findings[0].check == "predictions.ids"
    assert benchrun.score(declare_benchmark(prediction_id="$row"), cases, rows).value == 1
