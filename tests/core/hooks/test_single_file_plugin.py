"""Benchmarks that need no installation: a single .py file, or a declaration in a dict."""

from pathlib import Path

import pytest

import benchrun
from helpers import ACCURACY, declare_benchmark, make_gold, make_predictions, write_file

HOOKS = """
import benchrun
from pathlib import Path

Path("ran").touch()

@benchrun.hookimpl
def benchrun_score(case, prediction):
    return benchrun.Score({"same_start": prediction.get("answer", " ")[0] == case["level"][0]})
"""
SCORE_COMMAND = "score --gold g.jsonl --predictions p.jsonl --plugin"


@pytest.fixture
def plugin_file():
    declare_benchmark(answers={"answer": {"gold": "level"}}, metrics={"same_start": {}})
    write_file("g.jsonl", make_gold("high", "low", "low", "mid"))
    write_file("p.jsonl", make_predictions("huge", "less", "high"))
    return write_file("hooks.py", HOOKS)


def test_python_file_loads_as_plugin(plugin_file, cli):
    assert benchrun.score(Path(plugin_file), "g.jsonl", "p.jsonl").value == 2 / 4
    assert "same_start 0.500" in cli(SCORE_COMMAND, plugin_file).out


def test_python_file_is_not_executed_implicitly(plugin_file, cli):
    assert ".py file" in cli(SCORE_COMMAND, ".").err
    for path in ("hooks.py", "./hooks.py/", "hooks.py/."):
        write_file("release.yaml", f"plugin: {path}\nversion: '1'\nsplits: {{test: g.jsonl}}\n")
        for command in ("check", "freeze"):
            assert "release.yaml:1: a release cannot name a Python file" in cli(command).err
    assert not Path("ran").exists()


def test_freeze_and_check_accept_python_file_as_plugin(plugin_file, cli):
    write_file("release.yaml", "plugin: benchmark.yaml\nversion: '1'\nsplits: {test: g.jsonl}\n")
    assert cli("freeze --plugin hooks.py").code == 0
    assert cli("check --strict --plugin hooks.py").code == 0


@pytest.mark.parametrize(
    ("source", "expected"),
    [("def (", "SyntaxError"), ("import absent_library", "absent_library"), ("", "benchrun_score")],
)
def test_load_error_names_python_file(plugin_file, source, expected):
    write_file(plugin_file, source)
    with pytest.raises(benchrun.PluginError, match=f"hooks.py failed when loaded.*{expected}"):
        benchrun.describe(plugin_file)


def test_output_cannot_overwrite_python_file(plugin_file, cli):
    assert cli(SCORE_COMMAND, plugin_file, "--output", plugin_file, "--format", "json").code == 2
    assert Path(plugin_file).read_text() == HOOKS


def test_dict_is_accepted_as_declaration():
    declaration = {
        "name": "demo",
        "version": "1.10",
        "scorer_version": 2,
        "metrics": {"m": ACCURACY},
    }
    report = benchrun.score(declaration, make_gold(*"aab"), make_predictions(*"abb"))
    assert report.value == 2 / 3
    assert (report.benchmark.version, report.benchmark.scorer_version) == ("1.10", "2")
    with pytest.raises(benchrun.UsageError, match=r'<declaration>.*"metric".*metrics'):
        benchrun.describe(declaration | {"metric": {}})
    with pytest.raises(benchrun.UsageError, match="save the dict"):
        benchrun.split(declaration, make_gold(*"ab" * 10), "release")
    assert not Path("release").exists()
