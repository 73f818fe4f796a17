"""A command replaces its own output, whichever optional parts that has."""

import pytest

from helpers import declare_benchmark, make_gold, make_predictions, write_file

SCORE = "score --plugin . --gold g.jsonl --predictions p.jsonl"


@pytest.mark.parametrize(
    "command", [SCORE, f"{SCORE} --limit 6", "compare a.json b.json", "table a.json b.json"]
)
def test_rerun_replaces_csv_output(cli, command):
    declare_benchmark()
    write_file("g.jsonl", make_gold(*"ab" * 4))
    write_file("p.jsonl", make_predictions(*"a" * 8))
    for name in "ab":
        cli(f"{SCORE} --output {name}.json --meta model={name}")
    assert [cli(f"{command} --output out.csv").code for _ in range(2)] == [0, 0]


def test_rerun_replaces_diff_of_unversioned_data(cli):
    write_file("old.jsonl", make_gold(*"ab" * 4))
    write_file("new.jsonl", make_gold(*"ba" * 4))
    commands = [f"diff old.jsonl {name}.jsonl --output out.txt" for name in ("old", "new", "old")]
    assert [cli(command).code for command in commands] == [0, 0, 0]
