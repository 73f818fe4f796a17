"""The checks of a v0.2 release, and files passed to the wrong benchmark version."""

from pathlib import Path

import pytest

import benchrun
from helpers import to_jsonl, write_file
from plugins.triagebench import triagebench_helpers
from plugins.triagebench.triagebench_helpers import ASK, ASSESS
from plugins.triagebench.v02_helpers import (
    EXAMPLE,
    PLUGIN,
    make_pair_row,
    make_tasks,
    write_release,
)

FILE_CHECKS = {"pairs_are_listed", "manifest_schema", "file_hashes", "manifest_counts"}
V01_EXAMPLE = triagebench_helpers.EXAMPLE


def get_checks_with_status(status, gold):
    checks = benchrun.validate(PLUGIN, gold).checks
    return {name for name in checks if checks[name] == status}


def replace_in_file(name, old, new):
    text = Path("r", name).read_text("utf-8")
    assert old in text
    write_file(f"r/{name}", text.replace(old, new))


@pytest.mark.parametrize(
    ("index", "field", "value", "check"),
    [
        (0, "model_input.options.0.option_id", "B", "options_are_lettered"),
        (0, "model_input.options.0.text", "do  B.", "options_are_distinct"),
        (0, "model_input.conversation.1.role", "assistant", "conversation_has_both_roles"),
        (0, "model_input.hint", "A", "gold.schema"),
        (0, "task_sha256", "abc", "gold.schema"),
        (0, "reference.required_action", ASSESS, "form_matches_action"),
        (1, "reference.required_action", ASK, "form_matches_action"),
        (0, "reference.task_design", "paired", "design_matches_pairing"),
        (2, "reference.task_design", "single", "design_matches_pairing"),
        (2, "reference.task_form", "next_question", "design_matches_pairing"),
        (2, "reference.required_action", ASSESS, "pair_changes_action"),
        (2, "model_input.conversation.1.content", "Yes.", "pair_differs_in_one_answer"),
        (2, "model_input.conversation.0.content", "Other?", "pair_differs_in_one_answer"),
    ],
)
def test_invalid_task_fails_only_matching_check(index, field, value, check):
    tasks = make_tasks()
    *parents, last_key = [int(key) if key.isdigit() else key for key in field.split(".")]
    target = tasks[index]
    for key in parents:
        target = target[key]
    target[last_key] = value
    assert get_checks_with_status("failed", tasks) == {check}


def test_pair_differing_in_question_or_length_is_reported():
    tasks = make_tasks()
    turns = tasks[2]["model_input"]["conversation"]
    turns[0]["content"], turns[1]["content"] = "Other?", "Yes."
    tasks[4]["model_input"]["conversation"] *= 2
    messages = [finding.message for finding in benchrun.validate(PLUGIN, tasks).findings]
    assert "differ in turn 1, which is the assistant's" in messages[0]
    assert "have 4 and 2 turns" in messages[1]


@pytest.mark.parametrize("gold", ["r", "r/tasks.jsonl"])
@pytest.mark.parametrize(
    ("name", "old", "new", "check", "line"),
    [
        ("tasks.jsonl", 'option_id": "B", "r', 'option_id": "C", "r', "file_hashes", 10),
        ("matched-pairs.jsonl", ": ", ":", "file_hashes", 11),
        ("manifest.json", '"tasks": 6', '"tasks": 7', "manifest_counts", 4),
        ("manifest.json", '"matched_pairs": 2', '"matched_pairs": 3', "manifest_counts", 5),
        ("manifest.json", f'"{ASK}": 3', f'"{ASK}": 2', "manifest_counts", 6),
        ("manifest.json", '"v0.2"', '"v0.3"', "manifest_schema", 1),
    ],
)
def test_manifest_mismatch_is_reported_at_its_line(gold, name, old, new, check, line):
    write_release()
    assert get_checks_with_status("passed", gold) >= FILE_CHECKS
    replace_in_file(name, old, new)
    (error,) = [
        finding
        for finding in benchrun.validate(PLUGIN, gold).findings
        if finding.severity == "error"
    ]
    assert (error.check, error.path, error.line) == (check, "r/manifest.json", line)


@pytest.mark.parametrize(
    ("pairs", "expected_message"),
    [
        pytest.param([make_pair_row("p1")], "is not in matched-pairs.jsonl", id="absent"),
        pytest.param([*map(make_pair_row, ["p1", "p2", "p1"])], "listed twice", id="duplicate"),
        pytest.param([*map(make_pair_row, ["p1", "p2", "p3"])], "are: none", id="unknown"),
        pytest.param(
            [make_pair_row("p1"), make_pair_row("p2") | {"task_ids": ["p2-ask", "a"]}],
            "lists p2-ask, a",
            id="another task",
        ),
        pytest.param([make_pair_row("p1"), {"pair_id": "p2"}], "required", id="incomplete"),
    ],
)
def test_pairs_file_mismatch_fails_pairs_are_listed(pairs, expected_message):
    findings = benchrun.validate(PLUGIN, write_release(pairs=pairs)).findings
    assert {finding.check for finding in findings} == {"pairs_are_listed"}
    assert expected_message in findings[0].message


def test_missing_and_malformed_files_skip_or_fail_file_checks():
    write_release()
    assert (
        get_checks_with_status("skipped", write_file("r/subset.jsonl", make_tasks())) == FILE_CHECKS
    )
    Path("r/matched-pairs.jsonl").unlink()
    assert get_checks_with_status("failed", "r") == {"file_hashes"}
    write_file("r/manifest.json", '{"counts": ')
    assert get_checks_with_status("failed", "r") == {"manifest_schema"}


def test_file_hashes_ignore_bom_and_crlf():
    write_release()
    write_file("r/tasks.jsonl", "\ufeff" + to_jsonl(make_tasks()).replace("\n", "\r\n"))
    assert get_checks_with_status("passed", "r") >= FILE_CHECKS


@pytest.mark.parametrize(
    ("plugin", "gold", "predictions"),
    [
        ("triagebench", EXAMPLE, V01_EXAMPLE / "predictions.jsonl"),
        ("triagebench", EXAMPLE / "tasks.jsonl", EXAMPLE / "predictions.jsonl"),
        ("triagebench", V01_EXAMPLE / "invalid/valid.jsonl", EXAMPLE / "predictions.jsonl"),
        (PLUGIN, V01_EXAMPLE / "data/test.jsonl", V01_EXAMPLE / "predictions.jsonl"),
        (PLUGIN, EXAMPLE, V01_EXAMPLE / "predictions.jsonl"),
    ],
    ids=["v0.2 directory", "v0.2 tasks", "v0.2 predictions", "v0.1 tasks", "v0.1 predictions"],
)
def test_file_of_other_version_suggests_its_plugin(plugin, gold, predictions):
    (other_plugin,) = {"triagebench", PLUGIN} - {plugin}
    with pytest.raises(benchrun.DataError) as excinfo:
        benchrun.score(plugin, gold, predictions)
    (finding,) = excinfo.value.findings
    assert finding.message.endswith(f"use --plugin {other_plugin}")


@pytest.mark.parametrize("gold", ["r", "r/tasks.jsonl"])
def test_score_refuses_tasks_that_differ_from_manifest(gold):
    write_release()
    predictions = list(benchrun.baseline(PLUGIN, gold, "oracle"))
    assert benchrun.score(PLUGIN, gold, predictions).value == 1
    write_file("r/tasks.jsonl", make_tasks()[2:])
    with pytest.raises(benchrun.DataError) as error:
        benchrun.score(PLUGIN, gold, predictions[2:])
    assert {finding.check for finding in error.value.findings} == {"file_hashes", "manifest_counts"}
