"""Readers and log formats that a plugin adds, including the recipes in CONTRIBUTING.md."""

import gzip
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import benchrun
from helpers import ROOT, declare_benchmark, make_gold, make_predictions, to_jsonl, write_file

GOLD = make_gold("low", "high", "low", "high")
PREDICTIONS = make_predictions("low", "high", "low", "low")  # three of four are correct
MATCH_ALL_EXTENSION = """
import benchrun

def read_records(source):
    yield benchrun.Record({"id": "c1", "answer": "high"}, source.name)

def read_samples(record, id_field):
    yield benchrun.LogSample(id=record.data["id"], reply="wrong")

@benchrun.hookimpl
def benchrun_readers():
    return [benchrun.Reader("greedy", read_records, [".dat"], lambda start: True)]

@benchrun.hookimpl
def benchrun_log_formats():
    return [benchrun.LogFormat("a greedy log", lambda data: True, read_samples)]
"""
CSV = "id,answer\nc1,low\nc2,high\nc3,low\nc4,low\n"


def get_recipe(heading):
    section = (ROOT / "CONTRIBUTING.md").read_text("utf-8").partition(f"### {heading}\n")[2]
    return re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]


def to_toml(records):
    lines = []
    for record in records:
        lines += ["[[row]]", *(f"{key} = {json.dumps(value)}" for key, value in record.items())]
    return "\n".join(lines) + "\n"


def score_in_subprocess(recipe, package, gold_path, predictions_path):
    """Score with a recipe as an extension, or as a module of the core's `package`."""
    write_file("added/recipe.py", get_recipe(recipe))
    arguments = ["score", "--plugin", declare_benchmark(), "--gold", gold_path]
    arguments += ["--predictions", predictions_path, "--output", "report.json"]
    if package:
        setup = f"import runpy, {package}; {package}.__path__.append('added')"
        command = ["-c", f"{setup}; runpy.run_module('benchrun', run_name='__main__')", *arguments]
    else:
        command = ["-m", "benchrun", *arguments, "-p", "added/recipe.py"]
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    return benchrun.report("report.json")


@pytest.fixture
def toml_reader():
    with benchrun.extensions(write_file("toml_rows.py", get_recipe("Add a reader"))):
        yield


@pytest.mark.parametrize("package", [None, "benchrun.readers.formats"], ids=["extension", "core"])
def test_reader_recipe_scores_shards_from_command_line(package):
    write_file("gold/part1.toml", to_toml(GOLD[:1]))
    write_file("gold/part2.toml.gz", gzip.compress(to_toml(GOLD[1:3]).encode()))
    write_file("gold/part3.jsonl", GOLD[3:])
    report = score_in_subprocess(
        "Add a reader", package, "gold", write_file("p.out", to_toml(PREDICTIONS))
    )
    assert report.value == 3 / 4


@pytest.mark.parametrize(
    "package", [None, "benchrun.harness_logs.formats"], ids=["extension", "core"]
)
def test_log_format_recipe_scores_repeats_from_command_line(package):
    attempts = {
        "c1": [{"text": "low"}, {"text": "Answer: low"}],
        "c2": [{"text": "high"}, {"text": "low"}],
        "c3": [{"text": "low"}, {"text": "low", "error": "timeout"}],
        "c4": [{"text": "high"}, {"error": "timeout"}],
    }
    log = [{"acme_version": 1, "case": key, "attempts": value} for key, value in attempts.items()]
    report = score_in_subprocess(
        "Add a log format", package, write_file("g", GOLD), write_file("log.jsonl", log)
    )
    assert report.value == 5 / 8


def test_added_reader_reads_zip_members_and_inner_paths(toml_reader):
    with zipfile.ZipFile("gold.zip", "w") as archive:
        archive.writestr("a.toml", to_toml(GOLD[:2]))
        archive.writestr("b.jsonl", to_jsonl(GOLD[2:]))
    write_file("p.toml", to_toml(PREDICTIONS).replace("[[row]]", "[[row]]\n[row.result]"))
    assert benchrun.score(declare_benchmark(), "gold.zip", "p.toml#result").value == 3 / 4


def test_read_records_uses_added_reader(toml_reader):
    source = benchrun.Source(
        role="gold", name="g.toml", path=Path(write_file("g.toml", to_toml(GOLD)))
    )
    assert [record.data for record in benchrun.read_records(source)] == GOLD


def test_added_suffix_overrides_document_suffix():
    recipe = get_recipe("Add a reader").replace(".toml", ".yaml")
    write_file("gold/a.yaml", to_toml(GOLD[:2]))
    write_file("gold/b.jsonl", GOLD[2:])
    write_file("gold/release.yaml", "version: 1\n")
    with benchrun.extensions(write_file("rows.py", recipe)):
        assert benchrun.score(declare_benchmark(), "gold", PREDICTIONS).value == 3 / 4
        assert benchrun.score(declare_benchmark(), "gold/*", PREDICTIONS).value == 3 / 4


@pytest.mark.parametrize("name", ["p.csv", "p.txt", "p.dat", "p"])
@pytest.mark.parametrize("content", [CSV, to_jsonl(PREDICTIONS)], ids=["csv", "jsonl"])
def test_extension_cannot_take_over_builtin_content(name, content):
    with benchrun.extensions(write_file("greedy.py", MATCH_ALL_EXTENSION)):
        assert benchrun.score(declare_benchmark(), GOLD, write_file(name, content)).value == 3 / 4


def test_extension_cannot_take_over_headerless_answers():
    predictions = write_file("p.out", "low\nhigh\nlow\nlow\n")
    with benchrun.extensions(write_file("greedy.py", MATCH_ALL_EXTENSION)):
        assert benchrun.score(declare_benchmark(id="$row"), GOLD, predictions).value == 3 / 4


@pytest.mark.parametrize("suffix", [".csv", ".txt", ".zip"])
def test_reader_with_builtin_suffix_is_rejected(suffix):
    extension = write_file("greedy.py", MATCH_ALL_EXTENSION.replace(".dat", suffix))
    with benchrun.extensions(extension), pytest.raises(benchrun.PluginError, match=suffix):
        benchrun.score(declare_benchmark(), GOLD, PREDICTIONS)


def test_reader_error_names_extension_and_file():
    extension = write_file(
        "broken.py", MATCH_ALL_EXTENSION.replace("benchrun.Record(", "tuple.missing(")
    )
    expected = r"broken.*greedy.*p\.dat.*AttributeError"
    with benchrun.extensions(extension), pytest.raises(benchrun.PluginError, match=expected):
        benchrun.score(declare_benchmark(), GOLD, write_file("p.dat", b"\x01\x02"))


def test_log_format_error_names_extension_and_line():
    predictions = write_file("p.jsonl", [{"key": "c1"}, {"key": "c2"}])
    expected = r"greedy.*p\.jsonl:1.*KeyError"
    extension = write_file("greedy.py", MATCH_ALL_EXTENSION)
    with benchrun.extensions(extension), pytest.raises(benchrun.PluginError, match=expected):
        benchrun.score(declare_benchmark(), GOLD, predictions)
