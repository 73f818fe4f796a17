"""Wrapper objects, `#` paths, and objects keyed by id."""

import json
from pathlib import Path

import pandas as pd
import pytest

import benchrun
from benchrun.datatypes.records import to_records
from benchrun.datatypes.values import lookup
from benchrun.readers.records import read_batches
from benchrun.readers.sources import open_source
from helpers import (
    ACCURACY,
    declare_benchmark,
    declare_metric,
    get_finding,
    get_status_counts,
    make_gold,
    make_predictions,
    write_file,
)

GOLD = make_gold(*"abcd")
PREDICTIONS = make_predictions(*"abcx")
KEYED = {"c1": "a", "c2": "b", "c3": "c", "c4": "x"}
ARTICLES = {
    "version": "2",
    "data": [
        {
            "title": "t1",
            "tags": ["x"],
            "paragraphs": [
                {"text": "p1", "qas": [{"id": "c1", "answers": [{"text": "a"}, {"text": "b"}]}]},
                {"text": "p2", "qas": [{"id": "c2", "text": "own", "answers": [{"text": "c"}]}]},
            ],
        }
    ],
}


def write_json(name, value, indent=None):
    return write_file(name, json.dumps(value, indent=indent))


def score_accuracy(gold, predictions, **settings):
    report = benchrun.score(declare_benchmark(**settings), gold, predictions, strict=True)
    return report.metrics["accuracy"].value


def read_gold_records(path):
    return list(benchrun.read_records(open_source(path, "gold")))


@pytest.mark.parametrize(
    "predictions",
    [
        pytest.param({"model": "m", "tags": ["x"], "results": PREDICTIONS}, id="wrapper"),
        pytest.param({"id": "run-7", "results": PREDICTIONS}, id="wrapper with an id"),
        pytest.param({"matrix": [[1, 0]], "results": PREDICTIONS}, id="wrapper with a matrix"),
        pytest.param({"meta": {"m": 1}, "run": {"rows": PREDICTIONS}}, id="wrapper in a wrapper"),
        pytest.param(KEYED, id="keyed answers"),
        pytest.param(
            {key: {"answer": answer} for key, answer in KEYED.items()}, id="keyed records"
        ),
        pytest.param(KEYED | {"c2": {"answer": "b", "steps": [{}]}}, id="keyed, mixed"),
        pytest.param(dict(enumerate(PREDICTIONS)), id="keyed by pandas' index"),
    ],
)
def test_predictions_may_be_wrapped_or_keyed(predictions):
    assert score_accuracy(GOLD, write_json("p.json", predictions)) == 0.75
    assert score_accuracy(GOLD, predictions) == 0.75


def test_gold_may_be_wrapped_or_keyed():
    assert score_accuracy(write_json("g", {"canary": "x", "examples": GOLD}), PREDICTIONS) == 0.75
    assert score_accuracy(write_json("g", KEYED), make_predictions(*"abcd"), visible=[]) == 0.75
    assert (
        score_accuracy(write_json("g", KEYED), write_file("p", "a\nb\nc\nd"), visible=[], id="$row")
        == 0.75
    )
    with pytest.raises(benchrun.DataError, match="holds no cases"):
        score_accuracy(write_json("g", {"canary": "x", "examples": []}), PREDICTIONS)


def test_single_record_file_is_not_unwrapped():
    case = GOLD[0] | {"options": [{"id": "x", "text": "y"}]}
    assert (
        score_accuracy(
            write_json("g.json", case, 1), write_json("p.json", PREDICTIONS[0] | {"steps": [{}]})
        )
        == 1
    )


def test_read_records_does_not_unwrap_single_object():
    assert [record.data for record in read_gold_records(write_json("g", {"examples": GOLD}))] == [
        {"examples": GOLD}
    ]


@pytest.mark.parametrize(
    ("metric", "correct", "incorrect"),
    [("set_f1", ["a", "b"], []), ("exact_match", {"k": "a"}, {"k": "b"})],
    ids=["list", "object"],
)
def test_keyed_answer_may_be_list_or_object(metric, correct, incorrect):
    report = benchrun.score(
        declare_metric(metric), make_gold(correct, correct), {"c1": correct, "c2": incorrect}
    )
    assert report.metrics["m"].value == 0.5


@pytest.mark.parametrize(
    ("value", "path", "expected_error"),
    [
        ({"train": GOLD, "test": GOLD}, "", "several lists.*train, test, as in 'g#train'"),
        ({"train": GOLD, "test": GOLD}, "#tset", "#tset.*test, train"),
        ({"name": "x", "labels": KEYED}, "", "'g#labels'"),
        ({"data": [{"title": "t", "cases": GOLD}]}, "", "nested lists.*'g#data.cases'"),
    ],
    ids=["several lists", "misspelled path", "nested keyed object", "lists in a list"],
)
def test_ambiguous_object_is_rejected(value, path, expected_error):
    with pytest.raises(benchrun.DataError, match=expected_error):
        score_accuracy(write_json("g", value) + path, PREDICTIONS)


def test_suggested_path_prefers_list_with_ids():
    with pytest.raises(benchrun.DataError, match=r"as in 'g#data\.paragraphs\.qas'"):
        benchrun.new("draft", data=write_json("g", ARTICLES))


def test_inner_path_may_end_at_keyed_object():
    assert score_accuracy(GOLD, write_json("p", {"model": "m", "by.id": KEYED}) + "#by.id") == 0.75


def test_records_inherit_parent_scalars_without_overwriting():
    first, second = read_gold_records(write_json("g", ARTICLES) + "#data.paragraphs.qas")
    shared = {"version": "2", "title": "t1"}
    assert first.data == shared | {"id": "c1", "text": "p1", "answers": first.data["answers"]}
    assert second.data == shared | {"id": "c2", "text": "own", "answers": [{"text": "c"}]}
    assert [record.data["id"] for record in read_gold_records("g#data.0.paragraphs.1.qas")] == [
        "c2"
    ]


def test_inherited_value_limit_is_enforced():
    with pytest.raises(benchrun.DataError, match="limit of 1,000 values"):
        read_gold_records(
            write_json("g", dict.fromkeys(range(1001), 0) | {"cases": GOLD}) + "#cases"
        )


def test_inner_path_applies_to_jsonl_and_parquet_records():
    rows = [{"ward": "p", "cases": GOLD[:2]}, {"ward": "q", "cases": GOLD[2:]}]
    pd.DataFrame(rows).to_parquet("g.parquet")
    for name in (write_file("g.jsonl", rows), "g.parquet"):
        actual = [
            (record.line, record.data["ward"], record.data["id"])
            for record in read_gold_records(name + "#cases")
        ]
        assert actual == [(1, "p", "c1"), (1, "p", "c2"), (2, "q", "c3"), (2, "q", "c4")]


def test_parent_missing_inner_path_warns():
    write_file("g", [{"cases": GOLD}, {"Cases": GOLD}])
    findings = benchrun.validate(declare_benchmark(), "g#cases").findings
    assert "nothing in 1 place" in get_finding(findings, "gold.path").message


def test_gold_path_through_list_collects_all_answers():
    metrics = {"accuracy": ACCURACY | {"gold": "answers.text"}}
    name = write_json("g", ARTICLES) + "#data.paragraphs.qas"
    assert score_accuracy(name, {"c1": "b", "c2": "a"}, metrics=metrics) == 0.5
    assert lookup({"answers": []}, "answers.text") == []
    assert lookup({"answers": [{"start": 1}]}, "answers.text") is None


def test_findings_report_record_start_line():
    records = ['{"id": "c1", "level": "a"}', '{"id": "c2",\n"level": "b"}', '{"id": "c3"}']
    text = '// {saved}\n{"n": "]}", "cases": [\n' + ",\n\n".join(records) + "]}"
    validation = benchrun.validate(declare_benchmark(), write_file("g", text))
    assert get_finding(validation.findings, "gold.schema").line == 8
    name = write_json("g", {"cases": [*GOLD[:2], {"id": "c3"}]})
    validation = benchrun.validate(declare_benchmark(), name)
    assert get_finding(validation.findings, "gold.schema").line == 1
    name = write_json("g", {"cases": [*GOLD[:2], 7]})
    finding = get_finding(benchrun.validate(declare_benchmark(), name).findings, "gold.malformed")
    assert (finding.line, finding.message[:9]) == (1, "record 3:")


def test_wildcard_in_inner_path_matches_every_key():
    passages = {
        f"p{index}": {"text": f"t{index}", "qas": [case]} for index, case in enumerate(GOLD)
    }
    name = write_json("g", passages)
    with pytest.raises(benchrun.DataError, match=r"as in 'g#\*\.qas'"):
        score_accuracy(name, PREDICTIONS)
    with pytest.raises(benchrun.DataError, match=r"#qas.* \*\.qas"):
        score_accuracy("g#qas", PREDICTIONS)
    assert score_accuracy("g#*.qas", PREDICTIONS) == 0.75


LOADER = """
import json

import benchrun


@benchrun.hookimpl
def benchrun_load(source):
    if source.role == "gold":
        return {}
"""


def test_loader_ignoring_inner_path_is_rejected():
    declare_benchmark()
    write_json("g", {"train": make_gold(*"wxyz"), "test": GOLD})
    loader_expression = (
        '[benchrun.Record(row, "g", 1) for row in json.loads(source.path.read_text())["train"]]'
    )
    with pytest.raises(benchrun.DataError, match="#test has no effect"):
        benchrun.score(
            write_file("own.py", LOADER.format(loader_expression)), "g#test", PREDICTIONS
        )
    plugin = write_file("shared.py", LOADER.format("benchrun.read_records(source)"))
    assert benchrun.score(plugin, "g#test", PREDICTIONS).value == 0.75


def test_syntax_error_inside_wrapper_reports_line():
    with pytest.raises(benchrun.DataError, match=r"g:1: .* on line 3 after"):
        score_accuracy(write_file("g", '{"cases": [\n {"id": 1},\n {"id" 2}\n]}'), PREDICTIONS)


def test_repeated_keys_in_containers_are_reported():
    keyed = write_file("keyed", '{"c1": "a", "c2": "b", "c1": "b"}')
    assert get_status_counts(benchrun.score(declare_benchmark(), GOLD[:2], keyed)) == (1, 0, 1)
    assert "twice" in get_finding(benchrun.validate(".", keyed).findings, "gold.malformed").message
    inside = write_file("p", '{"r": [{"id": "c1", "answer": "b", "answer": "a"}, {"id": "c2"}]}')
    assert get_status_counts(benchrun.score(".", GOLD[:1], inside)) == (0, 0, 1)
    lists = write_file("g", '{"r": [{"id": 1, "level": "a"}], "r": [{"id": 2, "level": "a"}]}')
    with pytest.raises(benchrun.DataError, match='"r" is given twice'):
        score_accuracy(lists, PREDICTIONS)


def test_key_conflicting_with_id_warns():
    report = benchrun.score(
        declare_benchmark(), GOLD[:2], {"c2": PREDICTIONS[0], "c1": PREDICTIONS[1]}
    )
    assert '"c2", but its "id" is "c1"' in get_finding(report.findings, "predictions.ids").message


def test_invalid_value_in_keyed_object_affects_one_case():
    keyed = {f"c{index}": "a" for index in range(1, 31)} | {"c2": [{"error": 1}], "c3": None}
    assert get_status_counts(benchrun.score(declare_benchmark(), make_gold(*"a" * 30), keyed)) == (
        28,
        0,
        2,
    )


def test_predictions_may_be_python_dict_repr():
    assert score_accuracy(GOLD, write_file("p.txt", str(KEYED))) == 0.75


@pytest.mark.parametrize(
    ("content", "check", "first"),
    [
        (json.dumps({"examples": GOLD}), "gold.wrapper", GOLD[0]),
        (json.dumps(KEYED), "gold.keyed", {"id": "c1", "answer": "a"}),
        ('[["hi", "a"], ["bye", "b"]]', "gold.header", {"column_1": "hi", "column_2": "a"}),
        ("hi,a\nbye,a\n", "gold.header", {"column_1": "hi", "column_2": "a"}),
    ],
    ids=["wrapper", "keyed", "arrays", "table"],
)
def test_draft_note_describes_detected_layout(content, check, first):
    items = list(to_records(read_batches(open_source(write_file("g", content), "gold"))))
    assert [item.check for item in items if isinstance(item, benchrun.Finding)] == [check]
    assert next(item.data for item in items if isinstance(item, benchrun.Record)) == first


def test_pubmedqa_files_reproduce_published_score(reference_data):
    directory = Path(reference_data, "pubmedqa")
    report = benchrun.score(
        directory, directory / "test_ground_truth.json", directory / "ori_pqal.json"
    )
    assert (report.metrics["accuracy"].value, report.counts.unknown) == (0.78, 500)
    assert report.metrics["macro_f1"].value == pytest.approx(0.721920, abs=1e-6)


@pytest.mark.parametrize(
    ("data", "count"), [({"problem": "1 + 1?", "level": "1", "solution": "2"}, 1), (KEYED, 4)]
)
def test_draft_distinguishes_single_record_from_keyed_answers(data, count):
    items = to_records(read_batches(open_source(write_json("one.json", data, indent=2), "gold")))
    assert sum(isinstance(item, benchrun.Record) for item in items) == count
