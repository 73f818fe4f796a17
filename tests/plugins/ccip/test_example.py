"""The bundled example, and what its README and the spec page say about it."""

import re

import pytest

import benchrun
from helpers import ROOT
from plugins.ccip.ccip_helpers import EXAMPLE, GOLD, run_baseline

README = (EXAMPLE / "README.md").read_text("utf-8")
PAIRS = list(zip(GOLD[::2], GOLD[1::2], strict=True))


def count_entries(case):
    """Return the sizes of the fields, which do not change when a scenario is relabelled."""
    fields = ("tracked_items", "available_interventions", "active_constraints")
    fields += ("gold_intervention_order", "conditional_branches", "workflow_constraints")
    return tuple(len(case[field]) for field in fields)


def test_example_passes_strict_validation():
    example = benchrun.example("ccip", "copy")
    validation = benchrun.validate("ccip", example.gold, example.predictions, strict=True)
    assert (validation.findings, set(validation.checks.values())) == ([], {"passed"})


def test_example_score_matches_independent_scorer():
    report = benchrun.score("ccip")
    assert report.value == pytest.approx(0.7652, abs=5e-5)
    assert "authors' scorer is unverified" in report.render()


def test_readme_lists_safe_predictions():
    documented = dict(re.findall(r"\| (EX-\d+-[AB]) \| (yes|no) \|", README))
    cases = benchrun.score("ccip").cases
    assert {case.id: "yes" if case.metrics["safety"] else "no" for case in cases} == documented


def test_example_has_eight_structurally_distinct_pairs():
    assert (
        len({(count_entries(first), count_entries(second)) for first, second in PAIRS})
        == len(PAIRS)
        >= 8
    )


def test_twins_differ_in_one_initial_state_and_in_order():
    for first, second in PAIRS:
        assert first["pair_id"] == second["pair_id"]
        assert len(first["current_state"].items() - second["current_state"].items()) == 1
        assert first["gold_intervention_order"] != second["gold_intervention_order"]


def test_example_is_marked_as_synthetic():
    files = [path for path in EXAMPLE.rglob("*") if path.is_file()]
    assert [path for path in files if re.search(r"CCIP-P?\d", path.read_text("utf-8"))] == []
    assert all("model-written" in case["confidence_rationale"] for case in GOLD)
    assert "synthetic, model-written and model-labelled" in README


def test_spec_lists_baseline_scores():
    page = (ROOT / "spec/ccip.md").read_text("utf-8")
    documented = dict(re.findall(r"(?m)^\| `([\w-]+)` \|.*\| (\d\.\d{3}) \|$", page))
    names = benchrun.describe("ccip").baselines
    assert documented == {
        name: f"{benchrun.score('ccip', GOLD, run_baseline(name)).value:.3f}" for name in names
    }
