"""`score` on gold that is a split of a release."""

import json
from pathlib import Path

import pytest

import benchrun
from helpers import make_gold, make_predictions, read_jsonl, write_file
from release_helpers import write_release

KEY = "sixteen characters or more"
TEST = make_gold(*"aabab", text=[*"vwxyz"])


def score_split(path="test.jsonl", plugin="benchmark.yaml", **arguments):
    report = benchrun.score(plugin, path, make_predictions(*"aaaaa"), **arguments)
    return report, [
        finding.message for finding in report.findings if finding.check == "release.lock"
    ]


def test_report_includes_release_info(monkeypatch):
    write_release(["p"], TEST, version="2.10")
    assert score_split()[0].release.lock == "absent"
    benchrun.freeze()
    assert score_split()[0].release.lock == "matches"
    write_file("test.jsonl", TEST[::-1])
    Path("runs").mkdir()
    monkeypatch.chdir("runs")
    report, warnings = score_split("../test.jsonl", "..")
    expected = {"path": "../release.yaml", "version": "2.10", "split": "test", "lock": "matches"}
    assert (report.to_dict()["release"], warnings) == (expected | {"private": False}, [])
    assert "Release 2.10" in report.render()


def test_report_omits_release_for_unrelated_gold():
    write_release(["p"], TEST)
    benchrun.freeze()
    report, warnings = score_split(write_file("other.jsonl", TEST[:2]))
    assert ("release" in report.to_dict(), warnings) == (False, [])


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ([TEST[0] | {"level": "b"}, *TEST[1:]], "changed c1"),
        (TEST[:-1], "removed c5"),
        ([*TEST, TEST[0] | {"id": "c6"}], "added c6"),
    ],
    ids=["changed", "removed", "added"],
)
def test_lock_mismatch_warns(cases, expected):
    write_release(["p"], TEST)
    benchrun.freeze()
    write_file("test.jsonl", cases)
    report, (warning,) = score_split()
    assert (report.release.lock, f"(cases {expected})" in warning) == ("differs", True)
    with pytest.raises(benchrun.GateError):
        score_split(strict=True)


@pytest.mark.parametrize("id_field", ["id", "$row"])
def test_private_split_comparison_requires_lock_key(monkeypatch, id_field):
    write_release(["p"], TEST, {"id": id_field}, private=["test"])
    monkeypatch.setenv("BENCHRUN_LOCK_KEY", KEY)
    assert list(json.loads(benchrun.freeze().read_text())["files"]) == ["train"]
    assert score_split()[0].release.lock == "matches"
    write_file("test.jsonl", [case | {"level": "a"} for case in read_jsonl("test.jsonl")])
    assert score_split(private=True)[0].release.lock == "differs"
    monkeypatch.delenv("BENCHRUN_LOCK_KEY")
    report, warnings = score_split()
    assert (report.release.lock, warnings) == ("not compared", [])


def test_corrupt_lock_or_foreign_release_yaml_does_not_block_scoring():
    write_release(["p"], TEST)
    write_file("release.lock.json", "{")
    assert "could not be compared" in score_split()[1][0]
    write_file("release.yaml", "on: push")
    assert score_split()[1] == []
