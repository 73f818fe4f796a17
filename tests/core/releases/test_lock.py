"""The `freeze` command, and the `release.lock` check."""

import json
import re
import shutil
from pathlib import Path

import pytest

import benchrun
from helpers import (
    ACCURACY,
    ROOT,
    declare_benchmark,
    get_finding,
    make_gold,
    read_jsonl,
    write_file,
)
from release_helpers import write_release

KEY = "a secret of some length"
TRAIN = make_gold(*"ab", note=["n1", "n2"])
TEST = make_gold(*"abc", id=["t1", "t2", "t3"], text=["u", "v", "w"])


def get_lock_messages():
    findings = benchrun.check().findings
    return [
        (finding.severity, finding.case, finding.message.split(" since")[0])
        for finding in findings
        if finding.check == "release.lock"
    ]


def test_lock_reports_each_change_kind():
    write_release(TRAIN, TEST)
    shutil.copy(benchrun.freeze(), "old.json")
    assert get_lock_messages() == []
    new = {"id": "t9", "text": "new", "level": "a"}
    write_release(
        [TRAIN[0] | {"note": "x"}, TEST[2]],
        [TEST[0] | {"level": "z"}, TEST[1] | {"text": "V2"}, new],
    )
    assert get_lock_messages() == [
        ("error", "c1", "a hidden field changed"),
        ("error", "c2", "it was removed from train"),
        ("error", "t1", "the answer changed"),
        ("error", "t2", "the visible input changed"),
        ("error", "t3", "the case moved from test to train"),
        ("error", "t9", "the case was added"),
    ]
    notes = benchrun.diff("old.json", ".").render("markdown")
    assert '## Changed answers (1)\n\n- test: t1: level is "z"\n\n## Changed inputs (1)' in notes
    assert "train: t3 (from test)" in notes


def test_frozen_version_is_immutable():
    write_release(TRAIN, TEST)
    first = benchrun.freeze().read_bytes()
    assert benchrun.freeze().read_bytes() == first
    write_release(TRAIN, TEST[:2])
    with pytest.raises(benchrun.DataError, match="version 1 is frozen"):
        benchrun.freeze()
    assert Path("release.lock.json").read_bytes() == first
    write_release(TRAIN, TEST[:2], version="2")
    assert get_lock_messages() == [
        ("warning", None, "version 2 has no lock yet; run `benchrun freeze`")
    ]
    benchrun.freeze()
    write_release(TRAIN, TEST[:1], version="1")
    with pytest.raises(benchrun.DataError, match="frozen before, with other content"):
        benchrun.freeze()


@pytest.mark.parametrize(
    ("keys", "rule"),
    [
        ({"scorer_version": "2"}, "scorer_version"),
        ({"metrics": {"accuracy": ACCURACY | {"prediction": "reply"}}}, "metrics"),
        ({"schemas": {"gold": "s.json"}}, "schemas.gold"),
        ({"description": "Reworded."}, None),
    ],
)
def test_lock_covers_rules_but_not_descriptions(keys, rule):
    write_release(TRAIN, TEST)
    benchrun.freeze()
    write_file("s.json", "{}")
    declare_benchmark(**keys)
    assert [message for *_, message in get_lock_messages()] == [
        f"the benchmark's `{rule}` changed"
    ] * bool(rule)


@pytest.mark.parametrize(("ordered", "ok"), [([], True), (["text"], False)])
def test_key_order_is_locked_only_for_ordered_fields(ordered, ok):
    write_release(make_gold("a", text=[{"A": "x", "B": "y"}]), TEST, {"ordered": ordered})
    benchrun.freeze()
    write_file("train.jsonl", make_gold("a", text=[{"B": "y", "A": "x"}]))
    assert benchrun.check().ok == ok


def test_inserted_row_is_reported_as_renumbering():
    write_release(TRAIN, TEST, {"id": "$row"})
    shutil.copy(benchrun.freeze(), "old.json")
    write_file("test.jsonl", [{"text": "first", "level": "c"}, *TEST])
    kinds = [change.kind for change in benchrun.diff("old.json", ".").changes]
    assert kinds == ["renamed"] * 3 + ["added"]


def test_private_answers_require_lock_key(monkeypatch):
    write_release(TRAIN, make_gold(*"aaa", id=["t1", "t2", "t3"], text=[*"uvw"]), private=["test"])
    with pytest.raises(benchrun.UsageError, match="set BENCHRUN_LOCK_KEY"):
        benchrun.freeze()
    monkeypatch.setenv("BENCHRUN_LOCK_KEY", KEY)
    text = benchrun.freeze().read_text()
    splits = json.loads(text)["splits"]
    hashes = {case["answer"] for case in (splits["train"]["c1"], *splits["test"].values())}
    assert (len(hashes), KEY in text, get_lock_messages()) == (4, False, [])
    write_file("test.jsonl", [case | {"level": "b"} for case in read_jsonl("test.jsonl")])
    assert [message for *_, message in get_lock_messages()] == ["the answer changed"] * 3
    monkeypatch.setenv("BENCHRUN_LOCK_KEY", KEY + "!")
    assert "not the key" in get_lock_messages()[0][2]
    monkeypatch.delenv("BENCHRUN_LOCK_KEY")
    assert benchrun.check().checks["release.lock"] == "skipped"
    assert benchrun.diff("release.lock.json", ".").uncompared == 3


def test_corrupt_lock_fails_and_blocks_freeze(cli):
    write_release(TRAIN, TEST)
    write_file("release.lock.json", "{\n<<<<<<< HEAD\n")
    assert get_finding(benchrun.check().findings, "release.lock").line == 2
    assert cli("freeze").code == 1


def test_saved_sample_release_passes(monkeypatch):
    monkeypatch.setenv("BENCHRUN_LOCK_KEY", KEY)
    result = benchrun.check(ROOT / "tests/formats/release-1", strict=True)
    assert (result.ok, result.checks["release.lock"], len(result.waived)) == (True, "passed", 1)


@pytest.mark.parametrize("before", [{"schemas": {"gold": "s.json"}}, {}], ids=["widened", "new"])
def test_same_rules_entry_applies_until_next_edit(before):
    write_file("s.json", '{"required": ["text", "level"]}')
    write_release(TRAIN, TEST, before)
    benchrun.freeze()
    write_file("s.json", '{"required": ["level"]}')
    declare_benchmark(schemas={"gold": "s.json"})
    entry = re.search(
        r"\{rule: .*\}", get_finding(benchrun.check().findings, "release.lock").message
    )[0]
    same = benchrun.read_yaml(Path(write_file("entry.yaml", entry))).data
    declare_benchmark(schemas={"gold": "s.json"}, same_rules=[same])
    assert get_lock_messages() == []
    write_file("s.json", "{}")
    assert [message for *_, message in get_lock_messages()] == [
        "the benchmark's `schemas.gold` changed"
    ]


def test_reordering_metrics_changes_primary():
    exact = {"type": "exact_match", "gold": "level", "prediction": "answer"}
    metrics = {"accuracy": exact, "f1": exact | {"type": "macro_f1"}}
    write_release(TRAIN, TEST, {"metrics": metrics})
    benchrun.freeze()
    write_release(TRAIN, TEST, {"metrics": dict(reversed(metrics.items()))})
    assert [message for *_, message in get_lock_messages()] == ["the benchmark's `primary` changed"]
    with pytest.raises(benchrun.DataError, match="is frozen"):
        benchrun.freeze()


def test_rollback_matches_digest_saved_without_primary():
    write_release(TRAIN, TEST)
    lock = json.loads(benchrun.freeze().read_text())
    del lock["primary"]
    write_file("release.lock.json", json.dumps(lock))
    write_release(TRAIN, TEST, version="2")
    benchrun.freeze()
    write_release(TRAIN, TEST)
    assert get_lock_messages() == []


def test_split_stays_private_until_next_version(monkeypatch):
    monkeypatch.setenv("BENCHRUN_LOCK_KEY", KEY)
    write_release(TRAIN, TEST, private=["test"])
    keyed = benchrun.freeze().read_text()
    write_release(TRAIN, TEST)
    assert [message for *_, message in get_lock_messages()] == ["test was taken out of `private`"]
    with pytest.raises(benchrun.DataError, match="is frozen"):
        benchrun.freeze()
    assert Path("release.lock.json").read_text() == keyed
    write_release(TRAIN, TEST, version="2")
    assert json.loads(benchrun.freeze().read_text())["private"] == []


def test_strict_check_requires_lock_key_for_private_split(cli, monkeypatch):
    write_release(TRAIN, TEST, private=["test"])
    monkeypatch.setenv("BENCHRUN_LOCK_KEY", KEY)
    benchrun.freeze()
    assert benchrun.check(strict=True, accept="known").ok
    monkeypatch.delenv("BENCHRUN_LOCK_KEY")
    assert benchrun.check().ok
    result = benchrun.check(strict=True, accept="known")
    assert not result.ok
    assert "BENCHRUN_LOCK_KEY" in get_finding(result.findings, "release.lock_key").message
    assert cli("check . --strict -k not(lock_key)").code == 0
    write_release(TRAIN, TEST, private=["test"], checks={"release.lock_key": "off"})
    assert benchrun.check(strict=True).ok
