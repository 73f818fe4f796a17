"""`build`, and the hooks that a benchmark with source material or a changing cohort needs."""

import ntpath
import os
from pathlib import Path

import pytest

import benchrun
from helpers import declare_benchmark, get_finding, make_gold, make_predictions, write_file

SOURCE = """
    @benchrun.hookimpl
    def benchrun_build(source, context):
        records = list(benchrun.read_records(source.file(context.options["file"])))
        yield benchrun.File("test.jsonl", [record.data for record in records])
        release = "{plugin: made, version: 1, splits: {test: test.jsonl}}"
        yield benchrun.File("release.yaml", release)
        for record in records:
            if record.data["level"] == "bad":
                yield record.finding("source.level", "error", "a bad level")

    @benchrun.hookimpl
    def benchrun_score(case):
        return benchrun.Score({}, excluded="too long" if case["level"] == "long" else None)

    @benchrun.hookimpl
    def benchrun_slices(case):
        return {"letter": list(case["level"])}

    @benchrun.hookimpl
    def benchrun_views(report):
        return [benchrun.View("Cohort", [f"{report.counts.cases} kept"])]
"""
YAML = """
    name: made
    version: "1"
    slices: [letter]
    build_options: {file: {default: q.jsonl}}
    metrics: {accuracy: {type: exact_match, gold: level, prediction: answer}}
"""


@pytest.fixture
def plugin(install):
    return install("made", SOURCE, YAML)


def test_rebuild_overwrites_changed_files_only_with_force(plugin, cli):
    write_file("in/q.jsonl", make_gold("a"))
    assert benchrun.build(plugin, "in", "out").cases == {"test": 1}
    write_file("in/q.jsonl", make_gold("a", "b"))
    assert cli("build --plugin made in --output out").code == 2
    assert "test: 2 cases" in cli("build --plugin made in --output out --force").out


@pytest.mark.parametrize(
    ("cases", "file", "expected_message"),
    [
        (make_gold("a", "bad"), "q.jsonl", "q.jsonl:2: a bad level"),
        (make_gold("a") * 2, "q.jsonl", "this id is also at line 1"),
        (make_gold("a"), "../q.jsonl", "outside this directory"),
    ],
)
def test_build_error_writes_nothing(plugin, cases, file, expected_message):
    write_file("in/q.jsonl", cases)
    with pytest.raises(benchrun.DataError, match=expected_message):
        benchrun.build(plugin, "in", "out", options={"file": file})
    assert not Path("out").exists()


def test_build_never_overwrites_source(plugin):
    write_file("in/test.jsonl", make_gold("a"))
    with pytest.raises(benchrun.UsageError, match="inside the input"):
        benchrun.build(plugin, "in", "in", options={"file": "test.jsonl"}, force=True)


def test_excluded_case_is_counted_and_reported(plugin):
    report = benchrun.score(
        plugin, make_gold("ab", "long", "b"), make_predictions("ab", "long", "x")
    )
    assert (report.value, report.counts.cases, report.counts.excluded) == (0.5, 2, 1)
    assert get_finding(report.findings, "cohort.excluded").case == "c2"
    assert {name: result.n for name, result in report.slices["letter"].items()} == {"a": 1, "b": 2}
    assert "## Cohort\n\n2 kept" in report.render("markdown")
    with pytest.raises(benchrun.DataError, match="every case is excluded"):
        benchrun.score(plugin, make_gold("long"), make_predictions("long"))


def test_benchmark_on_another_windows_drive_uses_absolute_path(monkeypatch):
    def compute_cross_drive_path(*_):
        return ntpath.relpath("C:/benchmark.yaml", "D:/release")

    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", compute_cross_drive_path)
        benchrun.split(
            declare_benchmark(), make_gold("a", "b"), "release", ratios={"train": 0.5, "test": 0.5}
        )
    assert Path("benchmark.yaml").resolve().as_posix() in Path("release/release.yaml").read_text()
    assert benchrun.check("release").release.splits == {"train": 1, "test": 1}
