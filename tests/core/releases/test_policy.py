"""`checks` in release.yaml, accepted findings, and private splits that are absent."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import benchrun
from helpers import ROOT, make_gold, write_file
from release_helpers import write_release

BY_ROW = {"id": "$row"}
ACCEPTED = Path("release.accepted.json")


def list_remaining(result):
    return [
        (finding.check, finding.case)
        for finding in result.findings
        if finding.severity != "skipped"
    ]


def test_checks_key_overrides_severity_or_disables_check():
    checks = {"data.duplicate": "error", "leakage.exact": "off", "release.lock": "note"}
    write_release(["x", "y"], ["x", "z", "z"], checks=checks)
    result = benchrun.check()
    assert [
        (finding.check, finding.severity)
        for finding in result.findings
        if finding.severity != "skipped"
    ] == [
        ("data.duplicate", "error"),
        ("release.lock", "note"),
    ]
    assert "leakage.exact" not in {*result.checks, *result.leakage.checked}
    assert result.leakage.not_checked["leakage.exact"] == "turned off in release.yaml"


@pytest.mark.parametrize(
    ("typo", "suggestion"), [("data.conflit", "data.conflict"), ("gold.lables", "gold.labels")]
)
def test_misspelled_check_name_is_rejected(typo, suggestion):
    write_release(["x"], ["y"], checks={"gold.file": "error", typo: "error"})
    with pytest.raises(benchrun.UsageError, match=rf'yaml:\d+: .* did you mean "{suggestion}"'):
        benchrun.check()


def test_freeze_removes_accepted_missing_lock_warning():
    write_release(["x"], ["y", "y"])
    benchrun.check(accept="known")
    benchrun.freeze().unlink()
    assert list_remaining(benchrun.check()) == [("release.lock", None)]


@pytest.mark.parametrize("severity", ["off", "note"])
def test_invalid_record_fails_despite_severity_or_accept(severity):
    write_release(["x"], [{"id": "t1", "text": "y"}], checks={"gold.schema": severity})
    assert not benchrun.check().ok
    with pytest.raises(benchrun.DataError, match="nothing was accepted"):
        benchrun.check(accept="known")
    assert not ACCEPTED.exists()


def make_rows(texts):
    return [{"text": text, "level": "a"} for text in texts]


def test_accepted_finding_survives_renumbering_and_new_finding_fails(cli):
    write_release(make_rows("xy"), make_rows("xp"), BY_ROW)
    assert cli("check --strict --accept published").code == 0
    write_release(make_rows("xy"), make_rows("qpx"), BY_ROW)
    result = benchrun.check(strict=True)
    assert (result.ok, list_remaining(result)) == (True, [])
    assert (result.waived[0].case, result.waived[0].reason) == ("3", "published")
    write_release(make_rows("xy"), make_rows("yp"), BY_ROW)
    result = benchrun.check()
    assert list_remaining(result) == [("leakage.exact", "1"), ("release.accepted", "1")]
    assert not result.ok


def test_second_accept_keeps_reasons_and_drops_stale_records():
    write_release(["x", "y", "z"], ["x", "y"], checks={"release.lock": "off"})
    benchrun.check(accept="first")
    write_release(["x", "y", "z"], ["y", "z"], checks={"release.lock": "off"})
    assert list_remaining(benchrun.check(accept="second")) == []
    recorded = json.loads(ACCEPTED.read_text())["findings"]
    assert [(record["case"], record["reason"]) for record in recorded] == [
        ("test1", "first"),
        ("test2", "second"),
    ]


def test_recorded_waiver_does_not_cover_new_leak_with_same_id():
    waivers = [{"check": "leakage.exact", "case": "test1", "reason": "published"}]
    write_release(["x", "y"], ["x"], waivers=waivers)
    benchrun.check(accept="known")
    write_release(["x", "y"], ["y"], waivers=waivers)
    assert benchrun.check().checks["leakage.exact"] == "failed"


def test_lock_error_cannot_be_accepted():
    write_release(["x"], ["y"])
    benchrun.freeze()
    write_release(["x"], ["z"])
    assert benchrun.check(accept="why not").checks["release.lock"] == "failed"


def test_accepted_file_is_independent_of_private_answers():
    files = set()
    for answers in ("aab", "bba", "bbc"):
        write_release(["x", "y"], make_gold(*answers, text=["z", "z", "x"]), private=["test"])
        ACCEPTED.unlink(missing_ok=True)
        benchrun.check(accept="known")
        recorded = json.loads(ACCEPTED.read_text())["findings"]
        files.add(json.dumps([record for record in recorded if record["split"]]))
    assert len(files) == 1


def test_corrupt_accepted_file_is_rejected_and_preserved():
    write_release(["x"], ["x"])
    write_file(ACCEPTED, "<<<<<<< ours")
    with pytest.raises(benchrun.UsageError, match="restore it"):
        benchrun.check(accept="known")
    assert ACCEPTED.read_text() == "<<<<<<< ours"


def test_saved_sample_accepted_file_applies():
    result = benchrun.check(ROOT / "tests/formats/accepted-1", strict=True)
    assert result.ok
    assert {finding.check for finding in result.waived} == {
        "leakage.exact",
        "data.conflict",
        "release.lock",
    }


def test_pytest_items_pass_on_accepted_findings():
    write_release(["x"], ["x"])
    benchrun.check(accept="known")
    command = [sys.executable, "-m", "pytest", "release.yaml", "-k", "leakage.exact"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, "2 passed" in run.stdout) == (0, True)


def test_multiple_splits_without_visible_fields_warn():
    write_release(["x"], ["x"], {"visible": []})
    assert benchrun.check().checks["release.inputs"] == "warned"


def test_missing_private_split_is_skipped(monkeypatch):
    waivers = [{"check": "leakage.exact", "case": "test1", "reason": "published"}]
    write_release(["x", "y"], ["x", "y"], private=["test"], waivers=waivers, expect={"test": 2})
    monkeypatch.setenv("BENCHRUN_LOCK_KEY", "sixteen characters or more")
    benchrun.freeze()
    benchrun.check(accept="known")
    recorded = ACCEPTED.read_text()
    monkeypatch.delenv("BENCHRUN_LOCK_KEY")
    Path("test.jsonl").unlink()
    result = benchrun.check(strict=True, accept="again")
    assert (result.ok, list_remaining(result), ACCEPTED.read_text()) == (True, [], recorded)
    assert (result.checks["leakage.exact"], result.checks["release.lock"]) == ("skipped",) * 2
    assert "test: it is private, and its file is not here" in result.render()
    write_file("train.jsonl", make_gold("b", text=["x"], id=["train1"]))
    assert benchrun.check().checks["release.lock"] == "failed"


def test_removing_private_key_keeps_answers_redacted(monkeypatch):
    monkeypatch.setenv("BENCHRUN_LOCK_KEY", "sixteen characters or more")
    test = make_gold("SECRET", "b", text=["x", "x"])
    write_release(["x"], test, private=["test"])
    benchrun.freeze()
    write_release(["x"], test)
    assert "SECRET" not in benchrun.check().render("json")
