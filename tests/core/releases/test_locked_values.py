"""A lock and an accepted finding hold only for the values that they recorded."""

import json
from pathlib import Path

import pytest

import benchrun
from helpers import (
    ACCURACY,
    declare_benchmark,
    get_finding,
    make_gold,
    make_predictions,
    write_file,
)
from release_helpers import write_release

CASES = make_gold("a b", "b a", other=["x", "y"])
LOADER = """
import json
from pathlib import Path

import benchrun


@benchrun.hookimpl
def benchrun_load(source):
    if source.role != "gold":
        return None
    levels = json.loads(Path("levels.json").read_text())
    records = list(benchrun.read_records(source))
    for record in records:
        record.data["level"] = levels.get(record.data["id"], "a")
    return records
"""


def get_lock_state(plugin="benchmark.yaml"):
    return benchrun.score(plugin, "test.jsonl", make_predictions("a", "b")).release.lock


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"extract": {"gold": {"level": {"pattern": r"(\w)$"}}}}, "differs"),
        ({"metrics": {"accuracy": ACCURACY | {"gold": "other"}}}, "differs"),
        ({"name": "another"}, "not compared"),
        ({"description": "Reworded."}, "matches"),
    ],
    ids=["extract", "gold field", "name", "description"],
)
def test_lock_state_follows_edited_declaration(edit, expected):
    keys = {"extract": {"gold": {"level": {"pattern": r"^(\w)"}}}}
    write_release(["p"], CASES, keys)
    benchrun.freeze()
    assert get_lock_state() == "matches"
    declare_benchmark(**keys | edit)
    assert get_lock_state() == expected


def test_lock_state_follows_second_file_of_loader(install):
    write_release(["p"], CASES, plugin="demo")
    plugin = install("demo", LOADER, Path("benchmark.yaml").read_text())
    write_file("levels.json", '{"c2": "b"}')
    benchrun.freeze()
    assert get_lock_state(plugin) == "matches"
    write_file("levels.json", '{"c2": "a"}')
    assert get_lock_state(plugin) == "differs"


def write_split(case_count, expected_count):
    write_release(["p"], list("abcdefghijklmno"[:case_count]), expect={"test": expected_count})


@pytest.mark.parametrize(("case_count", "expected_count"), [(3, 13), (11, 13), (14, 13), (12, 130)])
def test_accepted_size_does_not_cover_another_size(case_count, expected_count):
    write_split(12, 13)
    benchrun.check(accept="One case was withdrawn.")
    assert benchrun.check(strict=True).ok
    write_split(case_count, expected_count)
    assert get_finding(benchrun.check().findings, "release.expect").severity == "error"


def test_accepted_finding_without_values_still_applies():
    write_split(12, 13)
    benchrun.check(accept="One case was withdrawn.")
    accepted = json.loads(Path("release.accepted.json").read_text())
    for record in accepted["findings"]:
        record.pop("values", None)
    write_file("release.accepted.json", json.dumps(accepted))
    assert benchrun.check(strict=True).ok
