"""The `diff` command."""

import shutil
from pathlib import Path

from msgspec import UNSET

import benchrun
from helpers import make_gold
from release_helpers import write_release

TRAIN = ["one", "two"]
TEST = make_gold(*"aba", text=["rash", "cough", "fever"], ward=[*"xyz"])


def diff_cases(old, new, benchmark=None, **keys):
    """Return the diff between two releases whose test splits are `old` and `new`."""
    write_release(TRAIN, old, benchmark, **keys)
    files = list(Path().iterdir())
    Path("old").mkdir()
    for file in files:
        shutil.copy(file, "old")
    write_release(TRAIN, new, benchmark)
    return benchrun.diff("old", ".")


def test_change_includes_only_modified_fields():
    new = [TEST[0] | {"level": "b"}, TEST[1] | {"text": "dry cough"}, TEST[2] | {"ward": "w"}]
    result = diff_cases(TEST, new)
    assert {change.kind: (change.old, change.new) for change in result.changes} == {
        "answer": ({"level": "a"}, {"level": "b"}),
        "input": ({"text": "cough"}, {"text": "dry cough"}),
        "other": ({"ward": "z"}, {"ward": "w"}),
    }
    assert 'test: c1: level was "a", and is "b"' in result.render()
    assert benchrun.report(save_result(result)).changes == result.changes


def save_result(result):
    Path("saved.json").write_text(result.render("json"))
    return "saved.json"


def test_lock_side_has_no_values():
    write_release(TRAIN, TEST)
    lock = benchrun.freeze()
    write_release(TRAIN, [TEST[0] | {"level": "b"}, *TEST[1:]])
    (change,) = benchrun.diff(lock, ".").changes
    assert (change.old, change.new) == (UNSET, {"level": "b"})


def test_values_are_omitted_if_either_side_is_private():
    new = [TEST[0] | {"level": "SECRET"}, TEST[1] | {"text": "SECRET"}]
    result = diff_cases(TEST, new, private=["test"])
    assert [change.kind for change in result.changes] == ["answer", "input", "removed"]
    assert {(change.old, change.new) for change in result.changes} == {(UNSET, UNSET)}


def test_truncation_keeps_edit_in_long_text():
    old, new = (make_gold("a", text=["word " * 100 + end]) for end in ("5 mg", "50 mg"))
    rendered = " ".join(diff_cases(old, new).render().split())
    assert 'word 5 mg", and is "…' in rendered
    assert 'word 50 mg"' in rendered


def test_edited_and_renumbered_row_is_matched():
    rows = [{"text": f"text {number}", "level": "a"} for number in range(1, 7)]
    new = [{"text": "new", "level": "a"}, *rows]
    new[2] = {"text": "text two", "level": "a"}
    new[4] = {"text": "text 4", "level": "b"}
    result = diff_cases(rows, new, {"id": "$row"})
    changes = [(c.kind, c.case, c.old_case) for c in result.changes if c.kind != "renamed"]
    assert changes == [("answer", "5", "4"), ("input", "3", "2"), ("added", "1", None)]
    assert "test: 2 to 7 (were 1 to 6)" in result.render()
