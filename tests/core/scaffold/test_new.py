"""`benchrun new`. test_install.py installs its projects with pip."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import benchrun
from helpers import make_gold, read_jsonl, to_flat_csv, write_file


def run_project_tests(name):
    """Run a project's tests, with the entry point that it declares."""
    project = tomllib.loads(Path(name, "pyproject.toml").read_text())["project"]
    assert project["dependencies"] == []
    ((entry, module),) = project["entry-points"]["benchrun.benchmarks"].items()
    write_file(f"{name}/src/x-1.dist-info/METADATA", "Name: x\nVersion: 1\n")
    write_file(
        f"{name}/src/x-1.dist-info/entry_points.txt", f"[benchrun.benchmarks]\n{entry}={module}"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(name, "src").resolve())}
    command = [sys.executable, "-m", "pytest", "-q"]
    return subprocess.run(command, cwd=name, env=environment, capture_output=True, text=True).stdout


@pytest.mark.parametrize("flags", ["", "--from data.csv"])
@pytest.mark.slow
def test_generated_project_tests_pass(cli, flags):
    write_file("data.csv", to_flat_csv(make_gold(*"abab")))
    assert cli(f"new My-demo {flags}").code == 0
    assert "12 passed in" in run_project_tests("My-demo")
    assert "pip install -e ./My-demo" in cli("score --plugin My-demo").err


def test_yaml_only_project_has_no_python_and_passes_check():
    benchrun.new("demo", yaml_only=True)
    assert not [path for path in Path("demo").rglob("*") if path.suffix in (".py", ".toml")]
    assert benchrun.score("demo").value == 8 / 12
    assert benchrun.check("demo/example").ok


@pytest.mark.parametrize("serialize", [list, to_flat_csv], ids=["jsonl", "csv"])
@pytest.mark.parametrize(
    ("values", "metric"),
    [
        (["yes", "no", "yes", "no"], "exact_match"),
        ([0, 1, 1, 0], "numeric_match"),
        (["007", "010", "007", "010"], "exact_match"),
        ([True, False, True, True], "exact_match"),
        ([1.5, 2, 30, 4], "numeric_match"),
        ([["a"], ["a", "b"], ["c"], ["b"]], "set_f1"),
        ([["B", "O", "O"], ["O"], ["B"], ["O", "B"]], "sequence_similarity"),
    ],
)
def test_draft_hides_all_fields_and_scores_its_data(serialize, values, metric):
    records = [
        {"case_id": f"k{n}", "label": value, "why: it's # so": f"since {n}"}
        for n, value in enumerate(values)
    ]
    data = write_file("data", serialize(records))
    project = benchrun.new("demo", data=data, yaml_only=True)
    assert (project.id, project.answer, project.hidden) == ("case_id", "label", ["why: it's # so"])
    assert f"type: {metric}" in project.declaration.read_text()
    assert list(benchrun.blind("demo", data)) == [{"case_id": f"k{n}"} for n in range(4)]
    predictions = [{"case_id": f"k{n}", "answer": value} for n, value in enumerate(values)]
    assert benchrun.score("demo", data, predictions, strict=True).value == 1
    assert benchrun.score("demo").counts.scored == 4


def test_draft_warns_about_duplicate_ids_and_empty_labels(cli):
    rows = 'id,dose,label,state\n1,"1,250.5",Yes,ok\n1,3,yes,ok\n2,4,yes,ok\n3,5,Yes,ok\n4,6,,ok\n'
    out = cli("new demo --yaml-only --from", write_file("d.csv", f"My report\n\n{rows}")).out
    assert 'It scores "label" by exact_match' in out
    assert '"id" is not the id' in out
    assert '"label" is empty in 1 record' in out
    assert "gold.labels" in str(benchrun.score("demo"))  # no drafted list hides the two spellings
    assert benchrun.new("other", data="d.csv", answer="dose").metric == "numeric_match"


def test_gold_schema_has_inferred_types_and_required_fields():
    benchrun.new("demo", data=make_gold("a", "b", age=[3, None]), answer="level", yaml_only=True)
    schema = json.loads(Path("demo/schemas/gold.schema.json").read_text())
    assert (schema["required"], schema["properties"]["age"]) == (
        ["id", "level", "text"],
        {"type": "integer"},
    )


@pytest.mark.parametrize(
    ("arguments", "code", "expected_message"),
    [
        ("ccip", 2, "is taken"),
        ("2fast", 2, "start with a letter"),
        ("full", 2, "not an empty directory"),
        ("demo --answer x", 2, "--from"),
        ("demo --from g.jsonl --answer levle", 2, 'did you mean "level"'),
        ("demo --from bad.jsonl", 1, "bad.jsonl:2"),
    ],
)
def test_invalid_arguments_write_nothing(cli, arguments, code, expected_message):
    write_file("full/notes.txt", "mine")
    write_file("g.jsonl", make_gold("a"))
    write_file("bad.jsonl", '{"id": 1}\n{"id": \n')
    run = cli(f"new {arguments}")
    assert (run.code, expected_message in run.err) == (code, True)
    assert not Path("demo").exists()
    assert [path.name for path in Path("full").iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    "table",
    [
        "Sepal.Length,Sepal.Width,Species\n5.1,3.5,setosa\n7,,versicolor\n",
        "x,x.1,Species\n5.1,3.5,setosa\n7,,versicolor\n",
        "case.id,Sepal.Length,Species.label\nk1,5.1,setosa\nk2,7,versicolor\n",
    ],
    ids=["iris", "a repeated name as R renames it", "a dotted id and answer"],
)
def test_draft_supports_dots_in_csv_header(table):
    project = benchrun.new("demo", data=write_file("iris.csv", table), yaml_only=True)
    predictions = write_file("p.csv", "case.id,answer\nk1,setosa\nk2,setosa\n")
    assert project.answer.startswith("Species")
    assert benchrun.score("demo", "iris.csv", predictions, strict=True).value == 0.5


def test_draft_parses_numbers_like_scoring():
    table = write_file("d.csv", "id;label;code\na;1.250;1,2,3\nb;1.250.000;4\n")
    benchrun.new("demo", data=table, yaml_only=True)
    cases = read_jsonl("demo/example/data/test.jsonl")
    assert [(case["label"], case["code"]) for case in cases] == [(1250, "1,2,3"), (1250000, "4")]


def test_draft_forwards_reader_warning():
    table = write_file("d.csv", 'id,label\na,3.142\nb,"12,5"\n')
    (warning,) = benchrun.new("demo", data=table, yaml_only=True).doubts
    assert "d.csv:2" in warning
    assert "may mix decimal marks" in warning
