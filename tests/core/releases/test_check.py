"""The `check` command on a declared release."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

import benchrun
from benchrun.hooks.manager import get_builtin_manager
from benchrun.hooks.rendering import list_formats
from helpers import get_finding, make_gold, read_jsonl, to_jsonl, write_file
from release_helpers import write_release


def collect_errors(directory="ex"):
    return [
        finding for finding in benchrun.check(directory).findings if finding.severity == "error"
    ]


def copy_example_splits(plugin):
    directory = benchrun.example(plugin, "ex").folder
    return [next(directory.rglob(f"{name}.jsonl")) for name in ("train", "test")]


def move_cases_to_train(train, test, count=1):
    cases = read_jsonl(test)
    write_file(train, read_jsonl(train) + cases[:count])
    write_file(test, cases[count:])


def has_error(check, pattern):
    """Return whether release `ex` has a `check` error with a line number that matches `pattern`.

    `pattern` is a regular expression that is searched for in the error's message.
    """
    return any(
        finding.check == check and finding.line and re.search(pattern, finding.message)
        for finding in collect_errors()
    )


def test_group_spanning_splits_is_error():
    move_cases_to_train(*copy_example_splits("triagebench"))
    assert has_error("leakage.group", r"the group .* is also in train case .*move the whole group")


def test_input_in_two_splits_is_exact_leak():
    train, test = copy_example_splits("cmesi")
    write_file(
        test, [*read_jsonl(test), read_jsonl(train)[0] | {"scenario_id": "X", "pair_id": "P"}]
    )
    assert has_error("leakage.exact", r"same visible input is in train case .*train.jsonl:1\)")


def test_pair_spanning_splits_is_reported_only_as_leak():
    move_cases_to_train(*copy_example_splits("cmesi"))
    assert has_error("leakage.pair", "move the whole pair")
    assert "gold.pairs" not in {finding.check for finding in collect_errors()}


def test_missing_group_is_leakage_error():
    _, test = copy_example_splits("triagebench")
    first, *rest = read_jsonl(test)
    write_file(test, [first | {"family_id": None}, *rest])
    assert has_error("leakage.group", 'no group in "family_id"')


def test_moved_case_violates_lock():
    move_cases_to_train(*copy_example_splits("cmesi"), count=2)
    assert has_error("release.lock", "moved from test to train since .* raise `version`")


@pytest.mark.parametrize("plugin", ["ccip", "cmesi", "triagebench"])
def test_lock_ignores_record_order_key_order_and_crlf(plugin):
    for path in (benchrun.example(plugin, "ex").folder / "data").glob("*.jsonl"):
        lines = [json.dumps(case, sort_keys=True) for case in reversed(read_jsonl(path))]
        write_file(path, "\n".join(lines))
    for path in filter(Path.is_file, Path("ex").rglob("*")):
        write_file(path, path.read_bytes().replace(b"\n", b"\r\n"))
    result = benchrun.check("ex", strict=True)
    assert (result.ok, result.checks["release.lock"]) == (True, "passed")


def test_independent_failures_are_reported_together():
    waivers = [{"check": "leakage.exact", "case": 7, "reason": "Gone."}]
    write_release(["x"], ["x"], expect={"train": 2}, waivers=waivers)
    write_file("test.jsonl", to_jsonl(make_gold("a", text=["x"])) + "{oops\n")
    result = benchrun.check()
    assert {
        name: result.checks[name] for name in result.checks if result.checks[name] != "skipped"
    } == {
        "gold.malformed": "failed",
        "leakage.exact": "failed",
        "release.expect": "failed",
        "release.waivers": "warned",
    }
    line = get_finding(result.findings, "release.expect").line
    assert '"train": 2' in Path("release.yaml").read_text().split("\n")[line - 1]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"waivers": [{"check": "leakage.exact"}]}, '"reason" is required'),
        ({"private": ["tets"]}, 'did you mean "test"'),
        ({"splits": {"test": "../t.jsonl"}}, "outside its directory"),
    ],
)
def test_invalid_release_yaml_is_usage_error(cli, keys, reason):
    write_release(["a"], ["b"], **keys)
    run = cli("check")
    assert run.code == 2
    assert reason in run.err


def test_output_cannot_overwrite_lock(cli):
    write_release(["a"], ["b"])
    assert cli("check --output release.lock.json").code == 2


def test_private_answers_are_redacted_in_all_formats():
    write_release(
        make_gold("a", text=["x"]),
        make_gold("SECRET", "a", text=["y", "x"]),
        {"labels": ["a"]},
        private=["test"],
    )
    result = benchrun.check()
    assert get_finding(result.findings, "gold.schema").line == 1
    assert [
        name
        for name in list_formats(get_builtin_manager(), result.kind)
        if "SECRET" in result.render(name)
    ] == []


def test_oracle_and_blinding_errors_are_located(install):
    source = """
        @benchrun.hookimpl
        def benchrun_blind(case):
            return {"text": case["text"] + "!" * (case.get("level") == "b")}

        @benchrun.hookimpl
        def benchrun_score(case, prediction):
            return benchrun.Score({"right": prediction.get("answer") == "a"})
    """
    declared = """{name: bad, version: 1, visible: [text], metrics: {right: {}},
                   answers: {answer: {gold: level}}}"""
    write_release(["x"], make_gold(*"ab"), plugin=install("bad", source, declared))
    blind, oracle = collect_errors(".")
    assert blind.check == "release.blind"
    assert blind.line == 2
    assert 'hidden "level"' in blind.message
    assert (oracle.check, oracle.split, oracle.line) == ("release.oracle", "test", 2)


def test_github_junit_sarif_and_markdown_outputs(cli):
    unsafe_id = "a,b:\n::error::<x>&\x1b%0A[l](u)"
    write_release(["x"], make_gold("a", id=[unsafe_id], text=["x"]))
    run = cli("check --format github --output - --output r.xml --output r.sarif --output r.md")
    assert (run.code, len(run.out.splitlines())) == (1, 3)
    assert run.out.startswith(
        r"::error file=test.jsonl,line=1,title=leakage.exact::case a,b:\n::error::<x>&\x1b%250A"
    )
    suite = ElementTree.parse("r.xml").find("testsuite")
    assert suite.get("failures") == "1"
    assert "<x>&" in suite.find("testcase[@name='leakage.exact']/failure").text
    result = json.loads(Path("r.sarif").read_text())["runs"][0]["results"][0]
    location = {"artifactLocation": {"uri": "test.jsonl"}, "region": {"startLine": 1}}
    assert (result["level"], result["locations"]) == ("error", [{"physicalLocation": location}])
    assert "The release fails" in Path("r.md").read_text()


def test_waiver_does_not_pass_invalid_record():
    waiver = {"check": "gold.schema", "reason": "label pending"}
    write_release(["one"], make_gold("a", None), waivers=[waiver])
    result = benchrun.check()
    assert (result.ok, len(result.waived)) == (False, 1)
    assert "test cannot be scored" in get_finding(result.findings, "release.waivers").message


@pytest.mark.parametrize("blank", [None, "", " \n", []])
def test_blank_input_is_error(blank):
    write_release(make_gold("a", "b", text=["one", blank]), make_gold("a", "b", text=[blank, 0]))
    result = benchrun.check()
    actual = [
        (finding.check, finding.split, finding.line)
        for finding in result.findings
        if finding.severity == "error"
    ]
    assert sorted(actual) == [("release.inputs", "test", 1), ("release.inputs", "train", 2)]
    assert result.leakage.not_checked["blank inputs"] == "2 cases with no visible input"


def test_missing_visible_field_fails_inputs_check():
    write_release(["one"], [{"id": "x", "question": "one", "level": "a"}])
    assert benchrun.check().checks["release.inputs"] == "failed"


@pytest.mark.parametrize("private", ["train", "test"])
@pytest.mark.parametrize("answer", ["a", "b"])
def test_conflict_is_null_for_private_split(private, answer):
    write_release(["one"], make_gold(answer, text=["one"]), private=[private])
    assert get_finding(benchrun.check().findings, "leakage.exact").conflict is None


def test_diff_warns_of_change_without_version_bump():
    for directory in ("old", "ex"):
        benchrun.example("cmesi", directory)
    assert "under one version" not in benchrun.diff("old", "ex").render("markdown")
    move_cases_to_train(*copy_example_splits("cmesi"), count=2)
    assert "under one version" in benchrun.diff("old", "ex").render("markdown")
