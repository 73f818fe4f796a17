"""No result has the SHA-256 of a private file, from which its answers could be brute-forced."""

import hashlib
from pathlib import Path

import pytest

import benchrun
from helpers import declare_benchmark, make_gold, make_predictions, write_file

FILES = "--plugin . --gold test.jsonl"


@pytest.fixture
def gold_hash():
    declare_benchmark()
    write_file("test.jsonl", make_gold(*"ab" * 20))
    write_file("p.jsonl", make_predictions(*"a" * 40))
    write_file("model.py", "def answer(prompt):\n    return 'a'\n")
    release = "plugin: .\nversion: '1'\nsplits: {test: test.jsonl}\nprivate: [test]\n"
    write_file("release.yaml", release)
    return hashlib.sha256(Path("test.jsonl").read_bytes()).hexdigest()


@pytest.mark.parametrize(
    "command",
    [
        f"score {FILES} --predictions p.jsonl --output out/result.json",
        f"score {FILES} --predictions test.jsonl --field answer=level --output out/result.json",
        f"validate {FILES} --output out/result.json",
        f"audit {FILES} --output out/result.json",
        "check . --output out/result.json",
        f"run {FILES} --model python:model.py:answer --output out",
    ],
)
def test_private_result_omits_gold_hash(cli, gold_hash, command):
    cli(command)
    texts = [path.read_text() for path in Path("out").glob("*.json*")]
    assert texts
    assert not any(gold_hash[:10] in text for text in texts)


def test_comparison_and_table_of_private_gold_omit_hash_and_match_runs(gold_hash):
    def score_model(name, **arguments):
        return benchrun.score(".", "test.jsonl", "p.jsonl", meta={"model": name}, **arguments)

    first = score_model("x", show_private=True)
    second = score_model("y", show_private=True)
    assert first.inputs["gold"].sha256 == gold_hash
    assert gold_hash[:10] not in benchrun.compare(first, second).render("json")
    redacted = score_model("z")
    assert len(benchrun.table(first, redacted, show_private=True).tables[0].columns) == 1
    write_file("test.jsonl", make_gold(*"ba" * 20))
    assert len(benchrun.table(redacted, score_model("w")).tables[0].columns) == 2


def test_private_run_resumes_without_gold_hash(cli, gold_hash):
    command = f"run {FILES} --model python:model.py:answer --output out"
    assert [cli(f"{command} {flag}").code for flag in ("", "--show-private", "")] == [0, 0, 0]
    assert benchrun.score(".", "test.jsonl", "out/predictions.jsonl").value == 0.5
