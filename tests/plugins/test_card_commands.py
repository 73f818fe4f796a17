"""The command lines in the CCIP and CMESI cards, with `benchrun score` for `python scorer.py`."""

import json
from pathlib import Path

import pytest

from helpers import read_jsonl

EVALUATE = "--gold data/test.jsonl --predictions predictions.jsonl --output results/evaluation.json"


@pytest.fixture
def run_scorer(cli, monkeypatch):
    """Run `benchrun score` with a card's flags, in a copy of the published repository layout."""

    def run(plugin, flags):
        assert cli(f"example --plugin {plugin} repository").code == 0
        monkeypatch.chdir("repository")
        result = cli(f"score --plugin {plugin} {flags}")
        assert result.code == 0
        return result.out

    return run


@pytest.mark.parametrize(
    ("plugin", "flags", "case_count"),
    [
        ("ccip", "--gold data/train.jsonl --validate-only", 16),
        ("cmesi", "--gold data/train.jsonl --validate-only", 6),
        ("cmesi", "--gold data/test.jsonl --validate-only", 10),
        ("cmesi", "--gold data/test.jsonl --validate-only --strict-validation", 10),
    ],
)
def test_validate_only_prints_case_count(run_scorer, plugin, flags, case_count):
    assert f"{case_count} cases" in run_scorer(plugin, flags)


def test_ccip_score_writes_report(run_scorer):
    run_scorer(
        "ccip", "--gold data/train.jsonl --predictions predictions.jsonl --output results.json"
    )
    assert json.loads(Path("results.json").read_bytes())["counts"]["scored"] == 16


@pytest.mark.parametrize(
    ("flag", "has_output", "case_count"),
    [("", True, 10), ("--quiet", False, 10), ("--no-scenario-details", True, 0)],
)
def test_cmesi_score_flags_control_output(run_scorer, flag, has_output, case_count):
    assert bool(run_scorer("cmesi", f"{EVALUATE} {flag}")) == has_output
    report = json.loads(Path("results/evaluation.json").read_bytes())
    assert (report["counts"]["scored"], len(report["cases"])) == (10, case_count)


def test_cmesi_write_template_lists_items(run_scorer):
    run_scorer("cmesi", "--gold data/test.jsonl --write-template predictions/test_template.jsonl")
    template = read_jsonl("predictions/test_template.jsonl")
    gold = read_jsonl("data/test.jsonl")
    assert [list(blank["final_state"]) for blank in template] == [
        list(case["prior_state"]) for case in gold
    ]
