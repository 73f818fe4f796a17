"""No output destroys a user's work."""

import gzip
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import benchrun
from benchrun.cli.main import cli as command_group
from benchrun.datatypes.renderer import get_result_kinds
from benchrun.hooks.manager import get_builtin_manager
from benchrun.output.signatures import has_signature, is_saved_result
from benchrun.releases import policy
from helpers import declare_benchmark, make_gold, make_predictions, to_jsonl, write_file

DATA = "--plugin . --gold test.jsonl"
RECORD_SUFFIXES = ["jsonl", "json", "csv", "tsv"]
RESULT_SUFFIXES = ["json", "md", "txt", "html"]
CHECK_SUFFIXES = [*RESULT_SUFFIXES, "xml", "sarif", "github"]
COMMANDS = {
    f"blind {DATA} --output": RECORD_SUFFIXES,
    f"template {DATA} --output": RECORD_SUFFIXES,
    f"baseline {DATA} --name oracle --output": RECORD_SUFFIXES,
    f"score {DATA} --write-template": RECORD_SUFFIXES,
    f"score {DATA} --predictions p.jsonl --meta model=m --output": [
        *RESULT_SUFFIXES,
        *("csv", "eee.json"),
    ],
    f"validate {DATA} --output": CHECK_SUFFIXES,
    f"audit {DATA} --output": CHECK_SUFFIXES,
    "check --output": CHECK_SUFFIXES,
    "diff . . --output": RESULT_SUFFIXES,
    "card --output": ["md", "json"],
    "report a.json --output": [*RESULT_SUFFIXES, "csv"],
    "label a.json --output": RECORD_SUFFIXES,
    "compare a.json b.json --output": [*RESULT_SUFFIXES, "csv"],
    "table a.json b.json --output": [*RESULT_SUFFIXES, "csv", "tex"],
}
USER_FILES = {
    "filled predictions": to_jsonl(make_predictions("b", "a")).encode(),
    "one filled answer": to_jsonl(make_predictions(None, "a")).encode(),
    "predictions array": json.dumps(make_predictions("b", "a")).encode(),
    "another split": to_jsonl(make_gold("a", "b", text=["x", "y"])).encode(),
    "unlabelled split": b'{"id": "c1", "text": "x"}\n{"id": "c2", "text": "y"}\n',
    "lock": b'{\n  "format": "benchrun.lock/1",\n  "version": "1"\n}\n',
    "release.yaml": b"plugin: benchmark.yaml\nversion: 2\n",
    "Markdown": b"# Scores: 1 to 2\n\nWe changed 3 labels against advice.\n",
    "CSV": b"id,answer\nc1,b\nc2,a\n",
    "binary": b"\x89PNG\xff\x00",
}


@pytest.fixture
def release():
    write_file("test.jsonl", make_gold("a", "b"))
    write_file("p.jsonl", make_predictions("a", "a"))
    write_file("release.yaml", "plugin: benchmark.yaml\nversion: 1\nsplits: {test: test.jsonl}")
    benchmark = declare_benchmark()
    for name in "ab":
        benchrun.score(
            benchmark, "test.jsonl", "p.jsonl", output=f"{name}.json", meta={"model": name}
        )
    Path("out").mkdir()


def test_every_command_with_file_outputs_is_covered():
    writers = {
        name
        for name, command in command_group.commands.items()
        if any(option.name == "output" and option.metavar != "DIR" for option in command.params)
    }
    assert writers == {command.split()[0] for command in COMMANDS}


def test_every_builtin_format_has_signature():
    for renderer in get_builtin_manager().get_renderers():
        assert all(has_signature(kind, renderer.name) for kind in get_result_kinds(renderer))


def assert_refused(cli, command, name):
    before = Path(name).read_bytes()
    run = cli(f"{command} {name}")
    assert (run.code, "--force" in run.err) == (2, True), (name, before)
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize("command", COMMANDS)
def test_output_keeps_user_files_unless_forced(cli, release, command):
    suffixes = COMMANDS[command]
    name = f"out/mine.{suffixes[0]}"
    for content in USER_FILES.values():
        Path(name).write_bytes(content)
        assert_refused(cli, command, name)
    assert cli(f"{command} {name} --force").code == 0
    assert Path(name).read_bytes() not in USER_FILES.values()


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_every_format_keeps_user_files_and_replaces_own(cli, release, command):
    for suffix in COMMANDS[command]:
        Path(f"out/link.{suffix}").symlink_to(f"mine.{suffix}")
        for content in USER_FILES.values():
            Path(f"out/mine.{suffix}").write_bytes(content)
            Path(f"out/mine.{suffix}.gz").write_bytes(gzip.compress(content))
            for name in (f"mine.{suffix}", f"link.{suffix}", f"mine.{suffix}.gz"):
                assert_refused(cli, command, f"out/{name}")
        for name in [f"out/own.{suffix}", f"out/own.{suffix}.gz"] * 2:
            assert cli(f"{command} {name}").code == 0, name


def test_new_score_replaces_report_in_every_format(release):
    outputs = [f"out/r.{suffix}" for suffix in (*RESULT_SUFFIXES, "csv", "eee.json", "json.gz")]
    arguments = {"output": outputs, "meta": {"model": "m"}}
    benchrun.score(".", "test.jsonl", make_predictions("b"), explain="c1", **arguments)
    benchrun.score(".", "test.jsonl", make_predictions("b", "a"), **arguments)
    benchrun.score(".", "test.jsonl", make_predictions("a", "b"), **arguments)
    assert benchrun.report("out/r.json").value == 1


@pytest.mark.parametrize("suffix", RECORD_SUFFIXES)
@pytest.mark.parametrize("function", [benchrun.blind, benchrun.template])
def test_records_are_replaced_after_gold_changes(release, function, suffix):
    function(".", make_gold(*"abab"), output=f"out/r.{suffix}")
    function(".", make_gold(*"aba", text=["edited", "text 2", "text 3"]), output=f"out/r.{suffix}")
    assert "c4" not in Path(f"out/r.{suffix}").read_text()


@pytest.mark.parametrize("suffix", ["md", "tex"])
def test_edited_document_is_kept(cli, release, suffix):
    command = "table a.json b.json --output"
    path = Path(f"out/t.{suffix}")
    cli(f"{command} {path}")
    text = path.read_text()
    for edited in (text + "My note\n", text.replace("accuracy", "Accuracy"), "My note\n" + text):
        path.write_text(edited)
        assert_refused(cli, command, path)
    path.write_bytes(text.replace("\n", "\r\n").encode())
    assert cli(f"{command} {path}").code == 0


@pytest.mark.parametrize("suffix", [*RESULT_SUFFIXES, "csv"])
def test_result_of_another_kind_is_kept(cli, release, suffix):
    cli(f"report a.json --output out/r.{suffix}")
    assert_refused(cli, "compare a.json b.json --output", f"out/r.{suffix}")


def test_refusal_precedes_work_and_other_outputs(release):
    lock = benchrun.freeze()
    with pytest.raises(benchrun.UsageError, match="--force"):
        benchrun.score(".", [{"no id": 1}], "p.jsonl", output=["out/r.json", lock])
    assert list(Path("out").iterdir()) == []


def test_files_of_first_release_are_recognized(release):
    kinds = {"report": "report", "check": "release_check", "findings": "validation"}
    for name, kind in (kinds | {name: name for name in ("audit", "comparison", "diff")}).items():
        text = (Path(__file__).parents[2] / "formats" / f"{name}-1.json").read_text("utf-8")
        assert is_saved_result(text, kind, "json"), name
    reports = "a.json", "b.json"
    results = [benchrun.report("a.json"), benchrun.compare(*reports), benchrun.table(*reports)]
    results += [benchrun.check(), benchrun.validate(".", "test.jsonl"), benchrun.diff(".", ".")]
    for result in results:
        without_checksum = result.render("markdown").rpartition("\n<!--")[0]
        assert is_saved_result(without_checksum, result.kind, "markdown"), result.kind


def test_extension_format_replaces_only_similar_text(cli, release):
    write_file(
        "house.py",
        "import benchrun\n@benchrun.hookimpl\ndef benchrun_renderers():\n"
        "    return [benchrun.Renderer('line', lambda report: f'accuracy {report.value}')]\n",
    )
    command = "report a.json -p house.py --output"
    write_file("out/r.line", "accuracy 0.125")
    assert cli(f"{command} out/r.line").code == 0
    write_file("out/r.line", "my own notes")
    assert_refused(cli, command, "out/r.line")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM handlers")
def test_sigterm_removes_partial_file():
    script = (
        "import signal; from benchrun.output.writing import write_output\n"
        "def generate():\n    yield 'new'\n    signal.raise_signal(signal.SIGTERM)\n"
        "write_output('out/r.txt', generate())"
    )
    Path("out").mkdir()
    write_file("out/r.txt", "old")
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGTERM
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {"r.txt": "old"}


def test_freeze_waits_for_concurrent_accept(release, monkeypatch):
    freezer = threading.Thread(target=benchrun.freeze)
    accept = policy.Policy.accept

    def accept_during_freeze(*arguments):
        freezer.start()
        freezer.join(0.5)  # without the directory lock, the freeze ends here
        accept(*arguments)

    monkeypatch.setattr(policy.Policy, "accept", accept_during_freeze)
    benchrun.check(accept="known")
    freezer.join()
    assert Path("release.lock.json").exists()
    assert '"release.lock"' not in Path("release.accepted.json").read_text()
    assert list(Path().glob(".benchrun*")) == []


def test_blind_keeps_other_split_with_same_instructions():
    benchmark = declare_benchmark(visible=["text", "rules"])
    rules = ["Answer with a or b."] * 2
    benchrun.blind(benchmark, make_gold(*"ab", rules=rules), output="inputs.jsonl")
    other_split = make_gold(*"ab", rules=rules, text=["x", "y"])
    with pytest.raises(benchrun.UsageError, match="--force"):
        benchrun.blind(benchmark, other_split, output="inputs.jsonl")
