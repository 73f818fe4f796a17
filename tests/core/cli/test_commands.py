import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import declare_benchmark, make_gold, make_predictions, read_jsonl, write_file

FILES = "--plugin . --gold g --predictions p"


@pytest.fixture(autouse=True)
def _files(_change_to_tmp_path):
    declare_benchmark()
    write_file("g", make_gold(*"abcde"))
    write_file("p", make_predictions(*"abcx"))


def test_example_report_is_labelled_and_fits_80x25(cli):
    lines = cli("score --plugin ccip --output r.json").out.splitlines()
    assert "bundled example" in lines[0]
    assert len(lines) <= 25
    assert max(map(len, lines)) <= 80
    report = json.loads(Path("r.json").read_text())
    assert (report["example"], report["inputs"]["gold"]["path"]) == (
        True,
        "<example>/data/train.jsonl",
    )


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("score --plugin ccip --fail-under score=0.1", "--predictions to use --fail-under"),
        ("score --plugin ccip --strict", "--fail-over, --strict"),
        ("score --plugin ccip --validate-only", "need --gold"),
        ("score --plugin ccip --predictions p", "both --gold and --predictions"),
        ("score --plugin ccip --gold g", "both --gold and --predictions"),
        ("score --plugin ccip --set unsafe_celing=1", 'did you mean "unsafe_ceiling"'),
        ("score --plugin ccip --set unsafe_ceiling=2", "must be at most 1"),
        ("score --plugin ccip --set unsafe_ceiling=nan", "finite"),
        ("score --plugin ccip --explain EX-1-A", 'the nearest is "EX-01-A"'),
        ("score --plugin .", "no bundled example"),
        ("score --plugin . --gold absent --predictions p", "cannot open the gold file absent"),
        ("score --plugin . --gold - --predictions -", "only one input"),
        (f"score {FILES} --plugin other", "given twice"),
        (f"score {FILES} --fail-under acuracy=1", 'did you mean "accuracy"'),
        (f"score {FILES} --fail-under accuracy=80%", "must be a number"),
        (f"score {FILES} --fail-under accuracy=nan", "must be a number"),
        (f"score {FILES} --fail-over accuracy=5", "could never fail"),
        (f"score {FILES} --validate-only --fail-under accuracy=1", "needs a score"),
        (f"score {FILES} --meta model", "NAME=VALUE"),
        ("validate --plugin ccip", "--gold"),
    ],
)
def test_usage_error_exits_with_2(cli, command, expected_message):
    run = cli(command)
    assert (run.code, run.out) == (2, "")
    assert expected_message in run.err


@pytest.mark.parametrize(
    ("gate", "code"),
    [
        ("under accuracy=0.6", 0),
        ("under accuracy=0.61", 1),
        ("over accuracy=0.6", 0),
        ("over accuracy=0.59", 1),
    ],
)
def test_threshold_sets_exit_code(cli, gate, code):
    run = cli(f"score {FILES} --output r.json --fail-{gate}")
    assert (run.code, "the gate at" in run.out) == (code, bool(code))
    assert json.loads(Path("r.json").read_text())["metrics"]["accuracy"]["value"] == 0.6


def test_format_on_stdout_suppresses_summary(cli):
    run = cli(f"score {FILES} --output - --output r.md --meta model=m1 --no-scenario-details")
    report = json.loads(run.out)
    assert (report["meta"], report["cases"]) == ({"model": "m1"}, [])
    assert "predictions.missing" in run.err
    assert "Run: model=m1" in Path("r.md").read_text()
    assert cli(f"score {FILES} --format markdown").out.startswith("# demo 1: p against g\n")


def test_quiet_still_warns(cli):
    run = cli(f"score {FILES} --quiet")
    assert (run.code, run.out) == (0, "")
    assert "1 of 5 predictions missing" in run.err


def test_validation_flags(cli):
    assert cli("score --plugin . --gold g --validate-only") == cli("validate --plugin . --gold g")
    assert cli(f"validate {FILES}").code == 0
    assert cli(f"validate {FILES} --strict").code == 1
    assert cli(f"score {FILES} --validate-only --strict-validation").code == 1
    findings = json.loads(cli(f"validate {FILES} --output -").out)
    assert findings["format"] == "benchrun.findings/1"
    assert [finding["check"] for finding in findings["findings"]] == ["predictions.missing"]


def test_write_template(cli):
    assert cli("score --plugin . --gold g --write-template t.jsonl").code == 0
    assert read_jsonl("t.jsonl") == make_predictions(*[None] * 5)
    assert cli("template --plugin . --gold g").out == Path("t.jsonl").read_text()


def test_explain_without_a_plugin(cli):
    out = cli(f"score {FILES} --explain c4").out
    assert "Case c4: scored, accuracy 0.000" in out
    assert 'answer: expected "d", found "x"' in out


def test_example_copies_a_release_and_keeps_edits(cli):
    command = cli("example --plugin ccip ex").out.splitlines()[-1]
    assert "score 0.765" in cli(command.replace("benchrun", "")).out
    assert Path("ex/release.yaml").exists()
    write_file("ex/predictions.jsonl", "my work")
    assert cli("example --plugin ccip ex").code == 2
    assert Path("ex/predictions.jsonl").read_text() == "my work"


def test_describe(cli):
    description = json.loads(cli("describe --plugin ccip --format json").out)
    assert (len(description["visible"]), len(description["hidden"])) == (12, 21)
    assert "ablation" in description["baselines"]["order-only"]
    assert "ablation" not in description["baselines"]["planner"]
    assert "exact_match of answer against level" in cli("describe --plugin .").out


def start_process(arguments, **keywords):
    return subprocess.Popen([sys.executable, "-m", "benchrun", *arguments.split()], **keywords)


@pytest.mark.parametrize("flags", ["", "--output -"])
@pytest.mark.slow
def test_broken_pipe_preserves_exit_code(flags):
    for gate, code in (("0.5", 0), ("0.9", 1)):
        reader, writer = os.pipe()
        os.close(reader)
        command = f"score {FILES} {flags} --fail-under accuracy={gate}"
        with start_process(command, stdout=writer, stderr=subprocess.PIPE) as child:
            os.close(writer)
            assert b"pipe" not in child.communicate()[1].lower()
        assert child.returncode == code


def test_ascii_stdout_escapes_non_ascii():
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    with start_process(
        f"score {FILES} --meta model=é", stdout=subprocess.PIPE, env=ascii_only
    ) as child:
        assert b"model=\\xe9" in child.communicate()[0]


@pytest.mark.parametrize("no_color", ["", "1"])
def test_terminal_respects_columns_and_no_color(cli, monkeypatch, no_color):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    for name, value in {"COLUMNS": "50", "TERM": "xterm", "NO_COLOR": no_color}.items():
        monkeypatch.setenv(name, value)
    out = cli("score --plugin ccip").out
    assert ("\x1b[" in out) == (not no_color)
    if no_color:
        assert max(map(len, out.splitlines())) <= 50
        assert "0.765" in out


def test_progress_bar_appears_only_on_tty(cli, monkeypatch):
    monkeypatch.setattr("benchrun.output.progress._DISPLAY_DELAY_SECONDS", -1)
    monkeypatch.setenv("TERM", "xterm")
    assert cli(f"score {FILES}").err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run = cli(f"score {FILES}")
    assert "Reading gold" in run.err
    assert "Scoring" in cli(f"score {FILES} --duplicates first").err
    assert "accuracy 0.600" in run.out


@pytest.mark.parametrize(
    ("command", "initial", "expected"),
    [("score", None, "1"), ("score", "4", "4"), ("check", None, None), ("run", None, None)],
    ids=["score-uses-one", "the-users-choice-wins", "check-keeps-all", "run-keeps-all"],
)
def test_blas_threads(cli, monkeypatch, command, initial, expected):
    environment = {"OPENBLAS_NUM_THREADS": initial} if initial else {}
    monkeypatch.setattr("os.environ", environment)
    assert cli(f"{command} --help").code == 0
    assert environment.get("OPENBLAS_NUM_THREADS") == expected
