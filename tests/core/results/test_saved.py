"""`benchrun report`, CSV, notebooks and the Every Eval Ever format."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import jsonschema
import pandas as pd
import pytest

import benchrun
from helpers import declare_benchmark, make_gold, make_predictions, write_file

TEXT = {"type": "string"}
NUMBER = {"type": "number"}


@pytest.mark.parametrize("plugin", ["ccip", "cmesi", "medbench", "triagebench"])
def test_saved_report_renders_identically(cli, plugin):
    suffixes = ("json", "html", "md", "csv", "txt")
    cli(f"score --plugin {plugin}", *(f"--output=a.{suffix}" for suffix in suffixes))
    assert cli("report a.json", *(f"--output=b.{suffix}" for suffix in suffixes)).code == 0
    for suffix in suffixes:
        assert Path(f"a.{suffix}").read_bytes() == Path(f"b.{suffix}").read_bytes()
    assert cli("report a.json --output a.json").code == 2


def test_csv_has_a_row_for_each_case():
    cases = make_gold("a", "=1+1", "c", ward="xyx")
    predicted = make_predictions("a", "b")
    benchrun.score(declare_benchmark(slices=["ward"]), cases, predicted, output="r.csv")
    assert pd.read_csv("r.csv").accuracy.tolist() == [1, 0, 0]
    with Path("r.csv").open(newline="") as file:
        assert list(csv.DictReader(file))[1] == {
            "id": "c2",
            "group": "c2",
            "status": "scored",
            "accuracy": "0.0",
            "slices.ward": "y",
            "expected.level": "'=1+1",
            "predicted.answer": "b",
            "notes": 'answer: expected "=1+1", found "b"',
        }


def test_repr_html_renders_escaped_table():
    html = benchrun.score(
        declare_benchmark(), make_gold("a"), make_predictions("a"), meta={"m": "<b>"}
    )._repr_html_()
    assert "<td>accuracy</td>" in html
    assert "m=&lt;b&gt;" in html


def test_markdown_shows_confusion_matrix():
    report = benchrun.score(
        declare_benchmark(labels=["b", "a"]),
        make_gold(*"aaab"),
        make_predictions("a", "b", "?", "b"),
    )
    assert "| b | 1 | 0 | 0 |\n| a | 1 | 1 | 1 |" in report.render("markdown")
    many = benchrun.score(
        declare_benchmark(),
        make_gold(*[*range(20)] * 2),
        make_predictions(*[*range(1, 20), 19] * 2),
    )
    assert "19 confusions among 20 labels" in many.render("markdown")


def test_drawings_include_worst_cases():
    report = benchrun.score(
        declare_benchmark(), make_gold(*"a" * 300), make_predictions(*"a" * 298, "x", "x")
    )
    assert list(report.drawings) == [f"c{n}" for n in (*range(1, 199), 299, 300)]


def test_title_omits_absolute_paths():
    paths = [
        Path(write_file(name, rows)).resolve()
        for name, rows in (("g", make_gold("a")), ("p", make_predictions("a")))
    ]
    assert "<title>demo 1: p against g</title>" in benchrun.score(
        declare_benchmark(), *paths
    ).render("html")
    assert "<title>demo 1: g</title>" in benchrun.validate(declare_benchmark(), paths[0]).render(
        "html"
    )


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_comparison_shortens_absolute_run_names(tmp_path, format):
    paths = [tmp_path / "x" / "r.json", tmp_path / "y" / "r.json", "z.json"]
    for path, predicted in zip(paths, ("aa", "a", "xx"), strict=True):
        benchrun.score(
            declare_benchmark(), make_gold(*"aa"), make_predictions(*predicted), output=path
        )
    page = benchrun.compare(*paths).render(format)
    assert "x/r.json leads in accuracy" in page
    assert "1 missing" in page
    assert tmp_path.name not in page


def test_html_omits_absolute_release_path():
    write_file("release.yaml", 'plugin: benchmark.yaml\nversion: "2"\nsplits: {test: g.jsonl}\n')
    report = benchrun.score(
        declare_benchmark(),
        Path(write_file("g.jsonl", make_gold("a"))).resolve(),
        make_predictions("a"),
    )
    assert "Release 2 (release.yaml)" in report.render("html")


def test_html_reports_omitted_questions(monkeypatch):
    monkeypatch.setattr("benchrun.scoring.report.case_details.MAX_QUESTION_CHARACTERS", 12)
    report = benchrun.score(declare_benchmark(), make_gold(*"aaa"), make_predictions(*"aaa"))
    assert [bool(case.question) for case in report.cases] == [True, True, False]
    assert "room for only the first 2 of" in report.render("html")


def test_option_numbers_follow_gold():
    cases = make_gold(0, 1, options=[["x", "y"]] * 2)
    report = benchrun.score(
        declare_benchmark(visible=["options"], choices="options"), cases, make_predictions(0, 0)
    )
    assert report.cases[0].question == {"options": "0. x\n1. y"}


def test_audit_ranks_findings_and_suggests_fixes():
    text = benchrun.audit(declare_benchmark(), make_gold(*"a" * 19, "b"), trials=2).render(
        "markdown"
    )
    first, *_, last = text.split("## ")[1].strip().splitlines()[4:]
    assert "audit.shortcut" in first
    assert "Remedy: Balance the answers" in first
    assert "audit.resolution" in last


def make_object_schema(required, closed=False, **optional):
    properties = required | optional
    return {
        "type": "object",
        "required": list(required),
        "properties": properties,
        "additionalProperties": not closed,
    }


def make_eee_schema():
    """The rules of its schema 0.3.0 (evaleval/every_eval_ever at 05c28a0b) on the parts in use."""
    details = {"additional_details": {"type": "object", "additionalProperties": TEXT}}
    bound = {"anyOf": [NUMBER, {"enum": ["Infinity", "-Infinity", None]}]}
    scalars = {"additionalProperties": {"type": ["string", "number", "boolean", "null"]}}
    uncertainty = make_object_schema(
        {},
        standard_error=make_object_schema({"value": NUMBER}, method=TEXT),
        confidence_interval=make_object_schema(
            {"lower": NUMBER, "upper": NUMBER}, confidence_level=NUMBER
        ),
        num_samples={"type": "integer"},
    )
    result = {
        "evaluation_name": TEXT,
        "source_data": make_object_schema(
            {"dataset_name": TEXT, "source_type": {"const": "other"}}, **details
        ),
        "metric_config": make_object_schema(
            {"lower_is_better": {"type": "boolean"}, "min_score": bound, "max_score": bound},
            score_type={"enum": ["binary", "continuous", "levels"]},
            metric_parameters=scalars,
            **dict.fromkeys(("metric_id", "metric_name", "evaluation_description"), TEXT),
        ),
        "score_details": make_object_schema({"score": NUMBER}, uncertainty=uncertainty, **details),
    }
    hosting = {
        "deployment_type": {"enum": ["self_deployed", "externally_managed", "unknown"]},
        "model_availability": {"enum": ["open_weights", "closed_weights", "unknown"]},
    }
    source = {
        "source_type": {"enum": ["documentation", "evaluation_run"]},
        "source_organization_name": TEXT,
        "evaluator_relationship": {
            "enum": ["first_party", "third_party", "collaborative", "other"]
        },
    }
    results = make_object_schema(
        result, evaluation_result_id=TEXT, generation_config=make_object_schema({}, **details)
    )
    root = dict.fromkeys(("schema_version", "evaluation_id", "retrieved_timestamp"), TEXT) | {
        "source_metadata": make_object_schema(source),
        "eval_library": make_object_schema({"name": TEXT, "version": TEXT}),
        "model_info": make_object_schema(
            {"name": TEXT, "id": TEXT, "additional_details": make_object_schema(hosting)}
        ),
        "evaluation_results": {"type": "array", "items": results},
    }
    return make_object_schema(root, closed=True)


@pytest.mark.parametrize("plugin", ["ccip", "medbench"])
def test_every_eval_ever_export_matches_schema(cli, plugin, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    report = benchrun.score(plugin, output="r.json")
    assert "--meta model=NAME" in cli("report r.json --output r.eee.json").err
    assert cli("report r.json --output r.eee.json --meta model=org/m").code == 0
    exported = json.loads(Path("r.eee.json").read_text())
    jsonschema.validate(exported, make_eee_schema())
    assert exported["evaluation_id"] == f"{plugin}/org/m/1700000000"
    assert exported["evaluation_results"][0]["score_details"]["score"] == report.value
    assert cli("report r.json --format eee --meta model=m --meta deployment_type=x").code == 2


@pytest.mark.parametrize("title", ["Cases", "Findings"])
def test_html_keeps_a_view_named_like_one_of_its_own_sections(title):
    report = benchrun.score(declare_benchmark(), make_gold("a"), make_predictions("b"))
    findings = [benchrun.Finding(message=f"number {n}", severity="note") for n in range(11)]
    report = replace(report, views=[benchrun.View(title, ["The plugin's own"])], findings=findings)
    assert "<p>The plugin&#39;s own</p>" in report.render("html")


def test_comparison_html_includes_notice():
    benchmark = declare_benchmark(notice="Not for clinical use.")
    runs = [benchrun.score(benchmark, make_gold("a"), make_predictions(answer)) for answer in "ab"]
    assert "Not for clinical use." in benchrun.compare(*runs).render("html")


def test_private_split_redacts_plugin_notes(cli):
    assert cli("example --plugin triagebench ex").code == 0
    paths = ("ex/data/test.jsonl", "ex/predictions.jsonl")
    option = "press on the bone"
    assert option in str(
        [case.notes for case in benchrun.score("triagebench", *paths, case_details=True).cases]
    )
    write_file(
        "ex/release.yaml",
        'plugin: triagebench\nversion: "1"\nsplits: {test: data/test.jsonl}\nprivate: [test]\n',
    )
    report = benchrun.score("triagebench", *paths, case_details=True)
    assert (report.counts.cases, report.cases) == (93, [])
    assert option not in report.render("json")


def test_private_split_redacts_example_reply():
    write_file(
        "release.yaml",
        'plugin: benchmark.yaml\nversion: "1"\nsplits: {test: g.jsonl}\nprivate: [test]\n',
    )
    benchmark = declare_benchmark(labels=["A", "B"], extract={"prediction": {"answer": "auto"}})
    replies = make_predictions(*["warfarin, you say?"] * 5)
    public, private = (
        benchrun.score(benchmark, write_file(name, make_gold(*levels)), replies, case_details=False)
        for name, levels in (("other.jsonl", "AAAAA"), ("g.jsonl", "AAAAB"))
    )
    assert "warfarin" in public.render("json")
    assert "warfarin" not in private.render("json")
