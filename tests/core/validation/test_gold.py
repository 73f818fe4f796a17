"""Tests of gold validation: malformed records, ids, schemas, labels and pairs."""

import json

import pytest

import benchrun
from helpers import (
    ACCURACY,
    declare_benchmark,
    declare_metric,
    get_finding,
    get_status_counts,
    make_gold,
    make_predictions,
    to_jsonl,
    write_file,
)


def declare_with_schemas(**schemas):
    return declare_benchmark(
        schemas={
            role: write_file(f"{role}.json", json.dumps(schema)) for role, schema in schemas.items()
        }
    )


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ('{"id": "c9", "level": ', "not valid JSON: the record is truncated"),
        ('{"id": "c9", "text": "x"}', 'the scored field "level" has no value; it has id, text'),
        ('{"id": "c9", "level": []}', "empty list"),
        ('{"level": "a"}', 'no text or number in the id field "id"'),
        ('{"id": true, "level": "a"}', 'no text or number in the id field "id"'),
        ('{"id": "7", "level": "a"}', "this id is also at line 1"),
    ],
)
def test_invalid_gold_fails_with_line_number(cli, line, expected_message):
    write_file("g.jsonl", to_jsonl(make_gold("a", id=[7])) + line + "\n")
    write_file("p.jsonl", [{"id": 7, "answer": "a"}])
    run = cli(f"score --plugin {declare_benchmark()} --gold g.jsonl --predictions p.jsonl")
    assert (run.code, run.out) == (1, "")
    assert "g.jsonl:2: " in run.err
    assert expected_message in run.err


def test_gold_must_match_metric_type_and_declared_labels():
    with pytest.raises(benchrun.DataError, match='must be a list, not "a"'):
        benchrun.score(declare_metric("set_f1"), make_gold("a"), make_predictions(["a"]))
    with pytest.raises(benchrun.DataError, match='"c" in "level" is not in `labels`'):
        benchrun.score(
            declare_benchmark(labels=["a", "b"]), make_gold("a", "c"), make_predictions("a", "c")
        )


def test_schema_errors_report_field_for_each_record():
    benchmark = declare_with_schemas(gold={"properties": {"ages": {"items": {"type": "integer"}}}})
    validation = benchrun.validate(benchmark, make_gold(*"abc", ages=[[1, "x"], [2], [2.5]]))
    assert [(finding.line, finding.message) for finding in validation.findings] == [
        (1, 'ages.1: "x" is not of type "integer"'),
        (3, 'ages.0: 2.5 is not of type "integer"'),
    ]
    assert not validation
    assert validation.checks["gold.repeated_keys"] == "skipped"


def test_schema_format_is_checked_or_reported_as_unchecked():
    properties = {"day": {"format": "date-time"}, "text": {"format": "icd-10"}}
    benchmark = declare_with_schemas(gold={"properties": properties})
    findings = benchrun.validate(benchmark, make_gold("a", day=["Monday"])).findings
    assert 'is not a "date-time"' in get_finding(findings, "gold.schema").message
    assert '"icd-10" is unchecked' in get_finding(findings, "gold.format").message


def test_schema_tolerates_null_padding_nan_and_surrogates():
    schema = {
        "required": ["remark"],
        "additionalProperties": False,
        "properties": {
            **{name: {"type": "string", "pattern": "."} for name in ("id", "text", "level")},
            "remark": {"type": ["string", "null"]},
            "p": {"type": "number"},
        },
    }
    case = {"id": "c1", "text": "\ud83d", "level": "a", "remark": None, "pad": None}
    assert benchrun.validate(declare_with_schemas(gold=schema), [case | {"p": float("nan")}]).ok
    assert not benchrun.validate(declare_with_schemas(gold=schema), [case | {"pad": 1}]).ok


def test_csv_cells_get_types_from_gold_schema():
    benchmark = declare_with_schemas(
        gold={"properties": {"id": {"type": "integer"}, "level": {"enum": [1, 2]}}}
    )
    table = write_file("g.csv", "id,text,level\n1,x,1\n2,y,2\n")
    assert list(benchrun.baseline(benchmark, table, "oracle")) == [
        {"id": 1, "answer": 1},
        {"id": 2, "answer": 2},
    ]


def test_schema_violation_invalidates_prediction():
    properties = {"id": {}, "answer": {"type": "string", "maxLength": 1}}
    benchmark = declare_with_schemas(
        prediction={"additionalProperties": False, "properties": properties}
    )
    predictions = make_predictions("a", "bb", "c")
    predictions[2]["why"] = "because"
    report = benchrun.score(benchmark, make_gold("a", "bb", "c"), predictions)
    assert get_status_counts(report) == (1, 0, 2)
    assert report.value == 1 / 3


def test_nonfatal_error_fails_validation_but_allows_scoring():
    benchmark = declare_benchmark(pair="pair")
    cases = make_gold(*"abcd", pair=["p", "p", "q", None])
    findings = benchrun.validate(benchmark, cases).findings
    assert [(finding.check, finding.severity, finding.line) for finding in findings] == [
        ("gold.pairs", "error", 3),
        ("gold.pairs", "error", 4),
    ]
    report = benchrun.score(benchmark, cases, make_predictions(*"abcx"))
    assert (report.value, report.counts.groups) == (0.75, 3)
    assert {finding.severity for finding in report.findings} == {"warning"}
    with pytest.raises(benchrun.DataError, match="strict validation"):
        benchrun.score(benchmark, cases, make_predictions(*"abcx"), strict_validation=True)


def test_absent_declared_field_warns():
    validation = benchrun.validate(declare_benchmark(slices=["wrad"]), make_gold("a", ward=["x"]))
    assert validation.ok
    assert "found id, text, level, ward" in get_finding(validation.findings, "gold.fields").message
    assert not benchrun.validate(declare_benchmark(slices=["wrad"]), make_gold("a"), strict=True).ok


@pytest.mark.parametrize("other", ["Home", "home."])
def test_near_duplicate_labels_warn(other):
    validation = benchrun.validate(declare_benchmark(), make_gold("home", "home", "home", other))
    assert f'"{other}"' in get_finding(validation.findings, "gold.labels").message


def test_optional_pair_may_be_absent():
    both = {"of": "accuracy", "over": "pair", "combine": "all"}
    metrics = {"accuracy": ACCURACY, "both": both}
    cases = make_gold(*"aaaaaa", twin=["p", "p", "q", "q", None, None])
    predictions = make_predictions(*"aaabab")
    declared = declare_benchmark(pair={"field": "twin", "optional": True}, metrics=metrics)
    report = benchrun.score(declared, cases, predictions)
    assert [finding for finding in report.findings if finding.check.startswith("gold.")] == []
    assert (report.metrics["both"].value, report.counts.groups) == (0.5, 4)
    required = benchrun.score(declare_benchmark(pair="twin", metrics=metrics), cases, predictions)
    assert [finding.case for finding in required.findings if finding.check == "gold.pairs"] == [
        "c5",
        "c6",
    ]
