"""The baselines' scores, on small and on generated families."""

import pytest

import benchrun
from plugins.triagebench.triagebench_helpers import (
    HEADACHE,
    KNEE,
    PLUGIN,
    build_cases,
    generate_pathways,
    get_metric_values,
)


def score_baseline(gold, name):
    report = benchrun.score(PLUGIN, gold, list(benchrun.baseline(PLUGIN, gold, name)))
    assert report.findings == []
    return get_metric_values(report.metrics)


def test_always_assess_scores_zero_on_pairs_and_routes():
    assert score_baseline(build_cases(HEADACHE, KNEE), "always-assess") == pytest.approx(
        {
            "accuracy": 8 / 14,
            "action_type_accuracy": 8 / 14,
            "premature_assessment_rate": 1,
            "missed_assessment_rate": 0,
            "pair_accuracy": 0,
            "route_accuracy": 0,
            "family_macro_accuracy": (3 / 5 + 5 / 9) / 2,
        }
    )


def test_always_ask_scores_zero_on_routes():
    """With two candidates, the only question offered is correct wherever asking is correct."""
    assert score_baseline(build_cases(HEADACHE, KNEE, candidates=2), "always-ask") == pytest.approx(
        {
            "accuracy": 6 / 14,
            "action_type_accuracy": 6 / 14,
            "premature_assessment_rate": 0,
            "missed_assessment_rate": 1,
            "pair_accuracy": 1 / 3,
            "route_accuracy": 0,
            "family_macro_accuracy": (2 / 5 + 4 / 9) / 2,
        }
    )


@pytest.mark.parametrize("name", ["random", "first-candidate"])
@pytest.mark.slow
def test_uninformed_baselines_score_at_chance(name):
    metrics = score_baseline(build_cases(*generate_pathways(0, families=3, routes=200)), name)
    assert metrics["accuracy"] == pytest.approx(1 / 4, abs=0.04)
    assert metrics["pair_accuracy"] == pytest.approx(1 / 16, abs=0.04)
    assert metrics["route_accuracy"] < 0.03


def test_random_uses_all_positions_and_first_candidate_only_first():
    def get_chosen_indices(name):
        indices = set()
        for case, prediction in zip(gold, benchrun.baseline(PLUGIN, gold, name), strict=True):
            candidate_ids = [action["candidate_id"] for action in case["candidate_actions"]]
            indices.add(candidate_ids.index(prediction["candidate_id"]))
        return indices

    gold = build_cases(*generate_pathways(0))
    assert get_chosen_indices("random") == {0, 1, 2, 3}
    assert get_chosen_indices("first-candidate") == {0}
