"""Checks that a plugin adds through `benchrun_checks`, including the recipes in CONTRIBUTING.md."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import benchrun
from helpers import ROOT, declare_benchmark, get_finding, make_gold, make_predictions, write_file
from release_helpers import write_release

TRAIN = ["read https://example.org/cards first", "where is the nearest branch"]
CLEAN_TEST = ["my transfer failed", "close the account"]


class Recipe(NamedTuple):
    heading: str
    check: str
    severity: str
    defective_text: str
    quoted_text: str


RECIPES = [
    Recipe("Add a data check", "data.truncated", "warning", "my pin is 12...", "pin is 12"),
    Recipe("Add a leakage check", "leakage.url", "error", "https://example.org/cards", "org/cards"),
]


@pytest.fixture(params=RECIPES, ids=lambda recipe: recipe.check)
def recipe(request):
    section = (ROOT / "CONTRIBUTING.md").read_text("utf-8").split(f"### {request.param.heading}\n")
    write_file("extension.py", re.search(r"```python\n(.*?)```", section[1], re.DOTALL)[1])
    return request.param


@pytest.fixture
def run_check(cli):
    def run(*arguments):
        output = cli("check -p extension.py --format json", *arguments)
        return json.loads(output.out)

    return run


def write_extension(body, **arguments):
    """Write an extension whose check `house.rule` runs `body` on `subject`."""
    arguments = {"name": "house.rule", "summary": "A rule."} | arguments
    source = f"""
import benchrun

def run(subject):
    {body}
    yield from ()

@benchrun.hookimpl
def benchrun_checks():
    return [benchrun.Check(function=run, **{arguments!r})]
"""
    return write_file("extension.py", source)


def select_findings(findings, check="house.rule"):
    return [finding for finding in findings if finding["check"] == check]


def test_recipe_passes_clean_release(recipe, run_check):
    write_release(TRAIN, CLEAN_TEST)
    result = run_check()
    assert result["checks"][recipe.check] == "passed"
    assert select_findings(result["findings"], recipe.check) == []
    assert (recipe.check in result["leakage"]["checked"]) == (recipe.check == "leakage.url")


def test_recipe_finds_planted_defect(recipe, run_check):
    write_release(TRAIN, [*CLEAN_TEST, recipe.defective_text])
    (finding,) = select_findings(run_check()["findings"], recipe.check)
    assert (finding["split"], finding["case"], finding["line"]) == ("test", "test3", 3)
    assert finding["severity"] == recipe.severity
    assert recipe.quoted_text in finding["message"]


def test_recipe_obeys_waiver_and_severity(recipe, run_check):
    texts = [*CLEAN_TEST, recipe.defective_text]
    write_release(
        TRAIN, texts, waivers=[{"check": recipe.check, "case": "test3", "reason": "known"}]
    )
    result = run_check()
    assert select_findings(result["findings"], recipe.check) == []
    assert [finding["reason"] for finding in result["waived"]] == ["known"]

    write_release(TRAIN, texts, checks={recipe.check: "note"})
    (finding,) = select_findings(run_check()["findings"], recipe.check)
    assert finding["severity"] == "note"


def test_recipe_is_redacted_in_private_split(recipe, run_check):
    write_release(TRAIN, [*CLEAN_TEST, recipe.defective_text], private=["test"])
    (finding,) = select_findings(run_check()["findings"], recipe.check)
    assert finding["case"] == "test3"
    assert recipe.quoted_text not in json.dumps(finding)


def test_accepted_finding_survives_reordering(recipe, run_check):
    write_release(TRAIN, [*CLEAN_TEST, recipe.defective_text])
    run_check("--accept", "known")
    write_release(TRAIN, [recipe.defective_text, *CLEAN_TEST])
    result = run_check("--strict")
    assert result["ok"]
    assert select_findings(result["waived"], recipe.check)[0]["case"] == "test1"


def test_summary_reaches_sarif_and_card():
    write_release(TRAIN, CLEAN_TEST)
    with benchrun.extensions(write_extension("yield 'wrong'")):
        benchrun.check(output="result.sarif")
        readme = benchrun.card().readme
    rules = json.loads(Path("result.sarif").read_text())["runs"][0]["tool"]["driver"]["rules"]
    summaries = {rule["id"]: rule["shortDescription"]["text"] for rule in rules}
    assert summaries["house.rule"] == "A rule."
    assert summaries["leakage.exact"] == "No visible input occurs in two splits."
    assert re.search(r"house\.rule.*A rule\..*warned", readme)


def test_pytest_has_item_per_split(capsys):
    write_release(TRAIN, CLEAN_TEST)
    extension = write_extension("if subject.id == 'test2': yield 'wrong'", severity="error")
    arguments = ["release.yaml", "-k", "house", "-v", "-p", "no:cacheprovider"]
    with benchrun.extensions(extension):
        pytest.main(arguments)
    output = capsys.readouterr().out
    assert re.search(r"train::house\.rule.* PASSED", output)
    assert re.search(r"test::house\.rule.* FAILED", output)


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ("group", [("test", "c1", "c1 c3"), ("test", "c2", "c2"), ("train", "c1", "c1")]),
        ("split", [("train", None, "c1"), ("test", None, "c1 c2 c3")]),
        ("release", [(None, None, "c1 c1 c2 c3")]),
    ],
)
def test_scope_selects_cases(run_check, scope, expected):
    write_release(
        make_gold("a", unit=["x"]), make_gold(*"aaa", unit="yzy"), benchmark={"group": "unit"}
    )
    write_extension("yield ' '.join(case.id for case in subject)", scope=scope)
    findings = select_findings(run_check()["findings"])
    actual = [(finding["split"], finding["case"], finding["message"]) for finding in findings]
    assert sorted(actual, key=str) == sorted(expected, key=str)


def test_case_view_has_only_visible_input(run_check):
    cases = make_gold("B", options=[["yes", "no"]], note=["hidden"])
    write_release(TRAIN, cases, benchmark={"visible": ["text", "options"]})
    write_extension(
        "if subject.options: yield repr((subject.input, subject.answers, subject.options))"
    )
    (finding,) = select_findings(run_check()["findings"])
    visible = {"text": "text 1", "options": ["yes", "no"]}
    assert finding["message"] == repr((visible, {"level": "B"}, ("yes", "no")))


@pytest.mark.parametrize(
    ("body", "scope", "reason"),
    [("raise benchrun.Skip('no dictionary')", "case", "no dictionary"), ("pass", "pair", "pair")],
)
def test_check_that_did_not_run_is_not_checked(run_check, body, scope, reason):
    write_release(TRAIN, CLEAN_TEST)
    write_extension(body, scope=scope)
    result = run_check()
    assert result["checks"]["house.rule"] == "skipped"
    assert reason in result["leakage"]["not_checked"]["house.rule"]


def test_partial_skip_does_not_pass(run_check):
    write_release(TRAIN, CLEAN_TEST)
    write_extension("if subject.id == 'test1': raise benchrun.Skip('too short')")
    result = run_check()
    assert result["checks"]["house.rule"] == "skipped"
    assert [finding["case"] for finding in select_findings(result["findings"])] == ["test1"]


def test_skipped_check_keeps_accepted_findings(run_check):
    write_release(TRAIN, CLEAN_TEST)
    write_extension("if subject.id == 'test1': yield 'wrong'")
    run_check("--accept", "known")
    write_extension("raise benchrun.Skip('no dictionary')")
    run_check("--accept", "again")
    accepted = json.loads(Path("release.accepted.json").read_text())["findings"]
    assert [finding["reason"] for finding in select_findings(accepted)] == ["known"]


def test_safe_message_is_not_redacted(run_check):
    write_release(TRAIN, CLEAN_TEST, private=["test"])
    write_extension("if subject.id == 'test1': yield 'too short'", safe_for_private=True)
    assert select_findings(run_check()["findings"])[0]["message"] == "too short"


@pytest.mark.parametrize("error_type", ["ValueError", "benchrun.UsageError", "benchrun.Skip"])
def test_exception_text_is_redacted_in_private_split(cli, error_type):
    write_release(TRAIN, CLEAN_TEST, private=["test"])
    write_extension(f"if subject.split == 'test': raise {error_type}(subject.input['text'])")
    output = cli("check -p extension.py")
    assert "house.rule" in output.out + output.err
    assert "transfer" not in output.out + output.err


@pytest.mark.parametrize(("body", "reason"), [("1 / 0", "ZeroDivisionError"), ("yield 3", "int")])
def test_crash_names_plugin_and_check(body, reason):
    write_release(TRAIN, CLEAN_TEST)
    with (
        benchrun.extensions(write_extension(body)),
        pytest.raises(benchrun.PluginError, match=rf"extension extension.*house\.rule.*{reason}"),
    ):
        benchrun.check()


def test_disabled_check_is_not_called(run_check):
    write_release(TRAIN, CLEAN_TEST, checks={"house.rule": "off"})
    write_extension("1 / 0")
    assert "house.rule" not in run_check()["checks"]


def test_builtin_name_cannot_be_reused():
    write_release(TRAIN, CLEAN_TEST)
    with (
        benchrun.extensions(write_extension("pass", name="leakage.exact")),
        pytest.raises(benchrun.PluginError, match=r"duplicate.*leakage\.exact"),
    ):
        benchrun.check()


def test_mutation_does_not_reach_later_checks():
    write_release(TRAIN, make_gold("a", text=[["one", "two"]]))
    source = """
import benchrun

def clear_input(case):
    if case.split == "test":
        case.input["text"].clear()
    return []

def report_input(case):
    return [str(case.input["text"])] if case.split == "test" else []

@benchrun.hookimpl
def benchrun_checks():
    for function in (clear_input, report_input):
        yield benchrun.Check(name=function.__name__, summary="", function=function)
"""
    with benchrun.extensions(write_file("extension.py", source)):
        findings = benchrun.check().findings
    assert get_finding(findings, "report_input").message == "['one', 'two']"


@pytest.mark.parametrize("arguments", [{"scope": "set"}, {"severity": "off"}, {"name": ""}])
def test_invalid_descriptor_is_rejected(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        benchrun.Check(**{"name": "house.rule", "summary": "A rule."} | arguments)


def test_private_score_does_not_import_data_checks():
    declare_benchmark()
    write_file("gold.jsonl", make_gold(*"aabbab"))
    write_file("predictions.jsonl", make_predictions(*"aabba"))
    script = """
import sys, benchrun
benchrun.score("benchmark.yaml", "gold.jsonl", "predictions.jsonl", private=True)
print([name for name in sys.modules if name.startswith("benchrun.data_checks")])
"""
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert process.stdout == "[]\n"
