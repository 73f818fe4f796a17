import errno
import os
from pathlib import Path

import pytest

import benchrun
from helpers import declare_benchmark, make_gold, make_predictions, write_file


@pytest.fixture
def inputs():
    return (
        declare_benchmark(),
        write_file("g.json", make_gold("a")),
        write_file("p.json", make_predictions("a")),
    )


@pytest.mark.parametrize(
    "name", ["g.json", "sub/../p.json", "soft.json", "hard.json", "benchmark.yaml"]
)
def test_output_cannot_overwrite_input(inputs, name):
    Path("sub").mkdir()
    Path("soft.json").symlink_to("g.json")
    Path("hard.json").hardlink_to("p.json")
    before = Path(name).read_bytes()
    with pytest.raises(benchrun.UsageError, match="is the input"):
        benchrun.score(*inputs, output=["fine.json", name])
    assert Path(name).read_bytes() == before
    assert not Path("fine.json").exists()


@pytest.mark.parametrize(
    "command",
    [
        "blind --output g.json",
        "template --output g.json",
        "baseline --name oracle --output g.json",
        "validate --predictions p.json --output p.json",
        "score --predictions p.json --write-template p.json",
    ],
)
def test_commands_reject_output_that_is_an_input(cli, inputs, command):
    before = [Path(name).read_bytes() for name in inputs]
    run = cli(f"{command} --plugin . --gold g.json")
    assert (run.code, "is the input" in run.err) == (2, True)
    assert [Path(name).read_bytes() for name in inputs] == before


@pytest.mark.parametrize(
    ("failure", "code"), [(OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)]
)
def test_write_is_atomic_on_failure(cli, inputs, monkeypatch, failure, code):
    def fail(_):
        raise failure

    write_file("r.json", "old")
    before = sorted(Path().iterdir())
    monkeypatch.setattr(os, "fsync", fail)
    run = cli("score --plugin . --gold g.json --predictions p.json --output r.json --force")
    assert run.code == code
    assert (Path("r.json").read_text(), sorted(Path().iterdir())) == ("old", before)


def test_write_preserves_symlink_and_mode(inputs):
    Path(write_file("real.md", "old")).chmod(0o600)
    Path("link.md").symlink_to("real.md")
    benchrun.score(*inputs, output="link.md", force=True)
    assert Path("real.md").read_text().startswith("# demo 1")
    assert (Path("link.md").is_symlink(), Path("real.md").stat().st_mode & 0o777) == (True, 0o600)


@pytest.mark.parametrize(
    ("output", "expected_message"),
    [
        ("r.docx", "the formats are"),
        ("notes/new/r.json", "notes is a file, not a directory"),
        (["r.json", "r.json/r.md"], "parent directory of another"),
        (["-", "-"], "two outputs"),
    ],
)
def test_invalid_output_is_rejected_before_reading_inputs(output, expected_message):
    write_file("notes", "")
    with pytest.raises(benchrun.UsageError, match=expected_message):
        benchrun.score(declare_benchmark(), "absent.jsonl", "absent.jsonl", output=output)


@pytest.mark.parametrize(
    "command",
    [
        "score --predictions p.json --output",
        "score --write-template",
        "validate --output",
        "audit --trials 1 --output",
        "blind --output",
        "template --output",
        "baseline --name oracle --output",
    ],
)
def test_parent_directories_are_created_only_on_success(cli, inputs, command):
    assert cli(f"{command} results/new/r.json --plugin . --gold absent.json").code == 2
    assert not Path("results").exists()
    cli(f"{command} results/new/r.json --plugin . --gold g.json")
    assert [path.name for path in Path("results/new").iterdir()] == ["r.json"]


def test_failed_write_creates_no_directory(cli, inputs, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left")

    before = sorted(Path().iterdir())
    monkeypatch.setattr(os, "fsync", fail)
    assert cli("blind --plugin . --gold g.json --output results/inputs.jsonl").code == 2
    assert sorted(Path().iterdir()) == before
