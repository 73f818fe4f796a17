"""The bundled example, and what its README says about it."""

import re

import pytest

import benchrun
from plugins.cmesi.cmesi_helpers import EXAMPLE, GOLD, SAMPLE_PREDICTIONS, TEST, TRAIN

README = (EXAMPLE / "README.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("gold", "predictions"),
    [
        pytest.param(TRAIN, None, id="train"),
        pytest.param(TEST, SAMPLE_PREDICTIONS, id="test with sample predictions"),
    ],
)
def test_example_passes_strict_validation(gold, predictions):
    validation = benchrun.validate("cmesi", gold, predictions, strict=True)
    assert (validation.findings, set(validation.checks.values())) == ([], {"passed"})


def test_example_covers_every_item_type_and_slice():
    assert {item["item_type"] for case in GOLD for item in case["tracked_items"]} == {
        "diagnosis",
        "investigation",
        "treatment",
        "referral",
        "constraint",
        "adverse_effect",
        "monitoring_process",
    }
    assert len(benchrun.score("cmesi").slices["diagnostic"].keys() - {"(none)"}) == 9


def test_example_has_eight_structurally_distinct_pairs():
    def get_structure(case):
        item_types = tuple(item["item_type"] for item in case["tracked_items"])
        return item_types, len(case["evidence_sequence"])

    assert (
        len({get_structure(case) for case in GOLD}) == len({case["pair_id"] for case in GOLD}) == 8
    )


def test_example_splits_share_no_input():
    def collect_inputs(split):
        texts = {event["text"] for case in split for event in case["evidence_sequence"]}
        return texts | {case[field] for case in split for field in ("prior_context", "pair_id")}

    assert collect_inputs(TRAIN) & collect_inputs(TEST) == set()


def test_example_is_marked_as_synthetic():
    assert all(case["scenario_id"][:3] == case["pair_id"][:3] == "EX-" for case in GOLD)
    assert all(
        phrase in README for phrase in ("synthetic", "model-written", "not for clinical use")
    )


def test_readme_lists_complete_reconstructions():
    documented = dict(re.findall(r"(?m)^\| (EX-\d+-[AB]) \| (yes|no) ", README))
    cases = benchrun.score("cmesi").cases
    assert documented == {
        case.id: "yes" if case.metrics["complete_reconstruction"] else "no" for case in cases
    }
