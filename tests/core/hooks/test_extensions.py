"""Extensions can add checks, readers and formats, but cannot change a score."""

import json
from pathlib import Path

import pytest

import benchrun
from helpers import (
    declare_benchmark,
    get_finding,
    make_gold,
    make_predictions,
    read_code_blocks,
    write_file,
)

HOUSE_EXTENSION = read_code_blocks("docs/extensions.md", "python")[0]
CASES = make_gold("a", "b", text=["write to jo@example.com", "hello"])
TOML_PREDICTIONS = '[[row]]\nid = "c1"\nanswer = "a"\n[[row]]\nid = "c2"\nanswer = "a"\n'


@pytest.fixture
def score_command():
    return (
        f"score --plugin {declare_benchmark()} --gold {write_file('g.jsonl', CASES)} --predictions"
    )


def test_documented_extension_adds_check_reader_and_format(cli, score_command):
    write_file("house.py", HOUSE_EXTENSION)
    predictions = write_file("p.toml", TOML_PREDICTIONS)
    result = cli(f"{score_command} {predictions} -p house.py --output r.line --output r.json")
    assert "g.jsonl:1: case c1: it holds the address jo@example.com" in result.out
    assert "Extensions: house (house.py)" in result.out
    assert Path("r.line").read_text() == "demo 0.500\n"
    assert json.loads(Path("r.json").read_text())["findings"][0]["check"] == "house.no_email"
    assert cli("-p house.py score --plugin ccip --format line").out == "ccip 0.765\n"
    assert cli("score --plugin ccip --format line").code == 2


def test_installed_extension_is_listed_and_can_be_disabled(cli, install):
    install("house", HOUSE_EXTENSION, group="extensions")
    validation = benchrun.validate(declare_benchmark(), CASES)
    assert validation.extensions == ["house (plugin_house 1.0)"]
    assert validation.checks["house.no_email"] == "warned"
    assert "\nhouse " in cli("plugins").out
    with benchrun.extensions("no:house"):
        assert benchrun.validate(declare_benchmark(), CASES).findings == []
    assert 'did you mean "house"' in cli("score --plugin ccip -p no:hous").err
    assert 'did you mean "house"' in cli("score --plugin ccip -p hous").err


def test_release_check_runs_extension_invariants():
    write_file("train.jsonl", CASES)
    write_file(
        "release.yaml", f"plugin: {declare_benchmark()}\nversion: 1\nsplits: {{train: train.jsonl}}"
    )
    with benchrun.extensions(write_file("house.py", HOUSE_EXTENSION)):
        assert get_finding(benchrun.check().findings, "house.no_email").split == "train"


@pytest.mark.parametrize("is_duplicate", [False, True])
def test_broken_or_duplicate_extension_is_skipped_with_warning(cli, install, is_duplicate):
    install(
        "bad",
        HOUSE_EXTENSION if is_duplicate else "import no_such_module",
        package="first",
        group="extensions",
    )
    if is_duplicate:
        install("bad", HOUSE_EXTENSION, package="second", group="extensions")
    install("house", HOUSE_EXTENSION, group="extensions")
    expected = "bad is in both first 1.0 and second 1.0" if is_duplicate else "bad, of first 1.0"
    report = benchrun.score(declare_benchmark(), CASES, make_predictions("a", "b"))
    assert (report.value, len(report.extensions)) == (1, 1)
    assert expected in get_finding(report.findings, "extensions").message
    assert expected in cli("plugins").out
    assert not benchrun.validate(declare_benchmark(), make_gold("a"), strict=True).ok
    assert cli("score --plugin ccip -p bad").code == 3


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("@benchrun.hookimpl\ndef benchrun_score(case): ...", "cannot change scoring or blinding"),
        ("@benchrun.hookimpl\ndef benchrun_blind(case): ...", "cannot change scoring or blinding"),
        ("@benchrun.hookimpl\ndef benchrun_validat(): ...", 'did you mean "benchrun_validate"'),
        ("", "no hook"),
        ("1 / 0", "ZeroDivisionError"),
        ("def (", "SyntaxError"),
    ],
)
def test_invalid_extension_file_aborts_command(cli, source, expected):
    result = cli("score --plugin ccip -p", write_file("mine.py", f"import benchrun\n{source}"))
    assert (result.code, result.out) == (3, "")
    assert "the extension mine" in result.err
    assert expected in result.err


def test_invalid_extension_argument_is_usage_error(cli):
    write_file("house.py", HOUSE_EXTENSION)
    write_file("other/house.py", HOUSE_EXTENSION)
    for flags, expected in (
        ("-p house", "pass house.py"),
        ("-p absent.py", "absent.py is not an existing"),
        ("-p house.py -p other/house.py", "duplicate extension name 'house'"),
    ):
        result = cli(f"score --plugin ccip {flags}")
        assert result.code == 2
        assert expected in result.err


def test_extension_cannot_change_score_through_allowed_hooks(cli, score_command):
    source = """import benchrun
@benchrun.invariant()
def mutate_case(case):
    case["level"] = "x"
    yield from ()
@benchrun.hookimpl
def benchrun_validate(): return [mutate_case]
@benchrun.hookimpl
def benchrun_load(source): return [benchrun.Record({"id": "c1", "answer": "a"}, "")]
@benchrun.hookimpl
def benchrun_report(report, format): return "1.0"
"""
    predictions = write_file("p.jsonl", make_predictions("x", "x"))
    extension = write_file("m.py", source)
    result = cli(f"{score_command} {predictions} -p {extension} --output -")
    assert json.loads(result.out)["metrics"]["accuracy"]["value"] == 0
