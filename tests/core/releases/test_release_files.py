"""The files of a release: `release.files`, `--write-config`, and what a lock records."""

import difflib
import json
from pathlib import Path

import pytest

import benchrun
from helpers import get_finding, make_gold, make_predictions, write_file
from release_helpers import write_release

TOPICS = ["rivers", "algebra", "painting", "volcanoes", "grammar", "insects", "tides", "chess"]
ROWS = [
    {"question": f"What do you know about {topic}?", "answer": ["yes", "no"][index % 2]}
    for index, topic in enumerate(TOPICS)
]


def test_unlisted_file_in_split_directory_is_warning():
    splits = {"dev": "dev/a.jsonl", "test": ["test/a.jsonl"]}
    write_release(["x"], ["y"], splits=splits)
    write_file("dev/a.jsonl", make_gold("a", text=["alpha"]))
    write_file("test/a.jsonl", make_gold("a", text=["beta"]))
    write_file("test/README.md", "Notes")
    write_file("test/predictions.jsonl", make_predictions("a"))
    assert benchrun.check(".", output="test/out.json").checks["release.files"] == "passed"
    write_file("test/b.jsonl", Path("dev/a.jsonl").read_text())
    finding = get_finding(benchrun.check(".").findings, "release.files")
    assert (finding.severity, Path(finding.path)) == ("warning", Path("test/b.jsonl"))


def test_unlisted_file_in_release_directory_needs_fields_of_split():
    write_release(["x"], ["y"])
    write_file("model.jsonl", make_predictions("a"))
    write_file("broken.jsonl", "not JSON")
    write_file("extra.jsonl", make_gold("a"))
    assert get_finding(benchrun.check(".").findings, "release.files").path == "extra.jsonl"


def test_written_config_names_directories_and_finds_copied_file(cli):
    write_file("data/dev/a.jsonl", ROWS[:3])
    write_file("data/test/b.jsonl", ROWS[3:6])
    write_file("data/test/c.jsonl", ROWS[6:])
    assert "Wrote data/release.yaml" in cli("check data --write-config").out.replace("\\", "/")
    assert "{dev: dev, test: test}" in Path("data/release.yaml").read_text()
    result = benchrun.check("data")
    assert (result.ok, result.release.splits) == (True, {"dev": 3, "test": 5})
    write_file("data/test/a.jsonl", ROWS[:3])
    assert benchrun.check("data").checks["leakage.exact"] == "failed"


def test_write_config_replaces_no_file():
    write_file("test.jsonl", ROWS)
    write_file("benchmark.yaml", "mine")
    with pytest.raises(benchrun.UsageError, match=r"benchmark\.yaml"):
        benchrun.check("test.jsonl", write_config=True)
    assert (Path("benchmark.yaml").read_text(), Path("release.yaml").exists()) == ("mine", False)
    benchrun.check("test.jsonl", write_config=True, force=True)
    with pytest.raises(benchrun.UsageError, match="--write-config"):
        benchrun.check(".", write_config=True)


@pytest.mark.parametrize("paths", [("old.json", "new.jsonl"), ("old", "new")])
def test_diff_of_plain_data(cli, paths):
    edited = [ROWS[0], ROWS[1] | {"answer": "yes"}, *ROWS[2:7]]
    write_file("old.json", json.dumps(ROWS))
    for name, rows in {"new": edited, "old/test": ROWS, "new/test": edited}.items():
        write_file(f"{name}.jsonl", rows)
    result = benchrun.diff(*paths)
    assert result.rules == []
    assert [(change.kind, change.case) for change in result.changes] == [
        ("answer", "2"),
        ("removed", "8"),
    ]
    assert 'answer was "no", and is "yes"' in cli("diff", *paths).out


@pytest.mark.parametrize("arguments", ["", "a", "a b --base HEAD", "missing.csv missing.csv"])
def test_diff_rejects_wrong_paths(cli, arguments):
    assert cli(f"diff {arguments}").code == 2


@pytest.mark.parametrize("id_field", ["id", "$row"])
def test_inserted_row_adds_one_case_line_to_lock_and_card(id_field):
    cases = make_gold(*"ab" * 25)
    write_release(["x"], cases, {"id": id_field})
    old_lines = benchrun.freeze(".").read_text().splitlines()
    assert "Changes since" not in benchrun.card(".").readme
    inserted = make_gold("a", id=["new"], text=["inserted"])
    write_release(["x"], inserted + cases, {"id": id_field}, version="2")
    unfrozen_card = benchrun.card(".").readme
    new_lines = benchrun.freeze(".").read_text().splitlines()
    diff_lines = difflib.unified_diff(old_lines, new_lines, n=0)
    assert [line[0] for line in diff_lines if '"content"' in line] == ["+"]
    assert benchrun.check(".").checks["release.lock"] == "passed"
    benchrun.freeze(".")  # freezing again keeps the changes
    for readme in (unfrozen_card, benchrun.card(".").readme):
        assert "Changes since version 1" in readme
        assert f"| Added | test | 1 | {'new' if id_field == 'id' else 1} |" in readme
        assert "another id" not in readme
