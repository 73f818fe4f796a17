"""SARIF and annotations as GitHub reads them, and the steps of the GitHub Action."""

import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import benchrun
from benchrun import Finding
from helpers import declare_benchmark, make_gold, write_file
from release_helpers import run_action_steps


@pytest.fixture
def render():
    clean = benchrun.validate(
        declare_benchmark(), write_file("data/gold.jsonl", make_gold("a", "b"))
    )
    return lambda format, *findings: replace(clean, findings=findings).render(format)


@pytest.fixture
def sarif(render):
    return lambda *findings: json.loads(render("sarif", *findings))["runs"][0]


def make_finding(check="gold.ids", **keys):
    return Finding(check=check, **{"message": "wrong", "path": "data/gold.jsonl"} | keys)


def test_sarif_rules_have_required_descriptions(sarif):
    rules = {
        rule["id"]: rule for rule in sarif(make_finding("own_rule"))["tool"]["driver"]["rules"]
    }
    assert rules["gold.ids"]["shortDescription"]["text"] == "Every case has an id of its own."
    for key in ("shortDescription", "fullDescription", "help"):
        assert "own_rule" in rules["own_rule"][key]["text"]
        assert all(rule[key]["text"] for rule in rules.values())


def test_sarif_fingerprints_are_unique_and_ignore_line_numbers(sarif):
    def get_fingerprints(shift, cases):
        findings = [make_finding(case=c, line=shift, message=f"as at line {shift}") for c in cases]
        results = sarif(*findings)["results"]
        return [result["partialFingerprints"]["primaryLocationLineHash"] for result in results]

    before = get_fingerprints(1, ["a", "b", "b", None])
    assert len(set(before)) == 4
    assert get_fingerprints(70, ["b", "b", None]) == before[1:]


@pytest.mark.parametrize("root_marker", [".git", "GITHUB_WORKSPACE"])
def test_paths_are_relative_to_repository_root(render, sarif, monkeypatch, root_marker):
    root = Path.cwd()
    if root_marker == ".git":
        Path(".git").mkdir()
    else:
        monkeypatch.setenv(root_marker, str(root))
    monkeypatch.chdir("data")
    write_file("a b.json", "{}")
    names = ["gold.jsonl", "../data/gold.jsonl", str(root / "data/gold.jsonl"), "a b.json#test"]
    results = sarif(*(make_finding(path=name) for name in [*names, "../../out.csv"]))["results"]
    uris = [
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for result in results
    ]
    assert uris == [*["data/gold.jsonl"] * 3, "data/a%20b.json", (root.parent / "out.csv").as_uri()]
    assert "file=data/gold.jsonl," in render("github", make_finding(path="gold.jsonl"))


def test_sarif_escapes_braces_and_brackets(sarif):
    (result,) = sarif(make_finding(message="{0} [a](1)"))["results"]
    assert result["message"]["text"] == r"{{0}} \[a\](1)"


def test_sarif_omits_skipped_checks(sarif):
    run = sarif(make_finding(severity="skipped", message="one split"))
    (notice,) = run["invocations"][0]["toolExecutionNotifications"]
    assert (run["results"], notice["message"]["text"]) == ([], "one split")


def test_github_annotation_limit_is_shared_between_checks(render):
    findings = [make_finding("many", case=str(n)) for n in range(30)] + [make_finding("rare")]
    findings += [make_finding(f"check{n}", severity="warning") for n in range(12)]
    lines = render("github", *findings).splitlines()
    assert Counter(line.split()[0] for line in lines) == {"::error": 10, "::warning": 10}
    assert "title=rare" in lines[1]
    assert lines[9].endswith("(and 21 more findings)")
    assert lines[19].endswith("(and 2 more findings)")


# Logs each call, and as `-m venv DIR` makes an environment that holds a copy of itself.
FAKE_PYTHON = """#!/bin/bash
(IFS='|'; echo "$0|$*" >> calls)
if [ "$2" = venv ]; then mkdir -p "$3/bin"; cp "$0" "$3/bin/python"; fi
"""


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for Python is a shell script")
def test_action_creates_venv_and_reads_multiline_inputs():
    Path(write_file("python", FAKE_PYTHON)).chmod(0o755)
    values = {
        "steps.python.outputs.python-path": str(Path("python").absolute()),
        "inputs.install": "./one\n./two\n",
        "inputs.arguments": "--corpus *\r\n--strict\n",
        "inputs.path": "my data",
    }
    assert run_action_steps(values, Path.cwd()).returncode == 0
    venv, pip, check = (line.split("|") for line in Path("calls").read_text().splitlines())
    assert pip[0] == check[0] == f"{venv[3]}/bin/python"
    assert pip[-3:] == ["action[parquet,xlsx]", "./one", "./two"]
    assert (check[4:6], check[-3:]) == (["check", "my data"], ["--corpus", "*", "--strict"])
