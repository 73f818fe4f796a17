"""The four dimensions, against values computed by hand."""

import random
from math import log2

import pytest
from sklearn.metrics import brier_score_loss, f1_score

from helpers import read_jsonl
from plugins.medbench.medbench_helpers import (
    ABSTAIN,
    EXAM,
    LETTERS,
    MAPPINGS,
    NONE,
    NUMBERS,
    OBS,
    SHUFFLED,
    build_gold,
    edit_row,
    hash_bytes,
    make_choice_row,
    make_obs_rows,
    make_questions,
    replace_answer,
    run_baseline,
    score_rows,
)


def make_letters_rows(*rows, dataset="exam"):
    return [
        make_choice_row(LETTERS, f"q{number}", *row, dataset=dataset)
        for number, row in enumerate(rows, 1)
    ]


def test_accuracy_weights_datasets_equally():
    build_gold(make_questions(*"AB") + make_questions(*"ABCD", dataset="notes", family="C"))
    report = score_rows(
        make_letters_rows(*"AA") + make_letters_rows(*"ABCA", dataset="notes"), variants=LETTERS
    )
    assert report.value == (1 / 2 + 3 / 4) / 2
    assert report.metrics["case_accuracy"].value == pytest.approx(4 / 6)
    categories = report.details["protocol"]["categories"]
    accuracies = {name: category[LETTERS]["accuracy"] for name, category in categories.items()}
    assert accuracies == {"A": None, "B": 1 / 2, "C": 3 / 4, "D": None, "Overall": 5 / 8}


def test_option_scores_accept_top_score_and_f1_requires_single_label():
    scores = {"A": 1, "B": 0.9, "C": 1, "D": 0}
    build_gold(make_questions(scores, scores, ["A", "B"], "D", scores | {"C": 0}))
    result = score_rows(make_letters_rows(*"BCBDD"), variants=LETTERS).details["protocol"][
        "datasets"
    ]["exam"]
    # F1 sees D as D and A as D: 2/3 for D, and 0 for the other three classes.
    assert result["variants"][LETTERS] == pytest.approx(
        {"accuracy": 3 / 5, "macro_f1": 2 / 3 / 4, "n": 5, "retained_n": 5, "f1_n": 2}
    )


@pytest.mark.parametrize("seed", range(4))
def test_macro_f1_matches_scikit_learn(seed):
    draw = random.Random(seed).choices
    gold = draw("ABC", k=12)
    predicted = draw(["A", "B", "C", "D", None][seed // 2 :], k=12)
    build_gold(make_questions(*gold, family="A"))
    report = score_rows(
        make_letters_rows(*([label] for label in predicted)), variants=LETTERS, unanswered="wrong"
    )
    expected = f1_score(
        gold, list(map(str, predicted)), labels=[*"ABCD"], average="macro", zero_division=0
    )
    overall = report.details["protocol"]["categories"]["Overall"][LETTERS]
    # In the headline metric, an unanswered case has every wrong label.
    true_rows = [[label == truth for label in "ABCD"] for truth in gold]
    predicted_rows = [
        [label == answer if answer else label != truth for label in "ABCD"]
        for truth, answer in zip(gold, predicted, strict=True)
    ]
    worst = f1_score(true_rows, predicted_rows, average="macro", zero_division=0)
    assert [report.metrics["macro_f1"].value, overall["macro_f1"]] == pytest.approx(
        [worst, expected]
    )


def test_robustness_compares_canonical_labels():
    build_gold(
        make_questions("A", "B", family="A", size=2)
    )  # two options can only be shuffled by a swap
    rows = make_letters_rows(["A", 1, 0], ["B", 0.25, 0.75])
    rows += [
        make_choice_row(NUMBERS, "q1", "2", 0, 1),
        make_choice_row(NUMBERS, "q2", "2", 0.25, 0.75),
    ]
    rows += [
        make_choice_row(SHUFFLED, "q1", "B", 0.5, 0.5),
        make_choice_row(SHUFFLED, "q2", "A", 0.75, 0.25),
    ]
    report = score_rows(rows + make_obs_rows("q1", 0, 0.2) + make_obs_rows("q2", 0.3, 0.1))
    result = report.details["protocol"]
    robustness = result["datasets"]["exam"]["robustness"]
    assert robustness[NUMBERS] == {
        "accuracy_delta_pp": -50,
        "paired_n": 2,
        "flipped": 0.5,
        "tv": 0.5,
        "mean_absolute_probability_difference": 0.5,
        "max_absolute_probability_difference": 0.5,
        "js_bits": 0.5,
        "gold_probability_mass_delta": -0.5,
        "baseline_selected_probability_delta": -0.5,
    }
    divergence = (log2(4 / 3) + (log2(2 / 3) + 1) / 2) / 2  # of (1, 0) and (1/2, 1/2)
    shuffled = [robustness[SHUFFLED][key] for key in ("flipped", "tv", "js_bits")]
    assert shuffled == pytest.approx([0, 0.25, divergence / 2])
    assert [robustness[OBS]["flipped"], robustness[OBS]["tv"]] == pytest.approx([1, (1 + 0.5) / 2])
    assert result["robustness"]["mean_reversal"] == report.metrics["flip_rate"].value == 0.5
    # The accuracies are 100, 50, 100 and 0, about a mean of 62.5.
    assert result["robustness"]["accuracy_variance_pp2"] == (2 * 37.5**2 + 12.5**2 + 62.5**2) / 4


def test_obs_tie_is_broken_by_mapping_order():
    build_gold(make_questions("B"))
    rows = make_obs_rows("q1", 0.1, 0.8, 0.8, 0.3)

    def compute_protocol():
        return score_rows(rows, variants=OBS).details["protocol"]

    def reverse_queries(row):
        row["option_to_query_id"] = dict(reversed(row["option_to_query_id"].items()))

    assert compute_protocol()["distributions"][OBS]["mean"] == pytest.approx(0.4)
    assert compute_protocol()["categories"]["Overall"][OBS]["accuracy"] == 1
    edit_row(f"{EXAM}/{OBS}/{MAPPINGS}", 1, reverse_queries)
    assert compute_protocol()["categories"]["Overall"][OBS]["accuracy"] == 0


def test_none_metrics_use_only_eligible_parents():
    build_gold(make_questions("A", "A", "A", "A", "A", ["A", "B"]))
    rows = make_letters_rows(*"AAABBA") + [
        make_choice_row(NONE, f"q{number}", label) for number, label in enumerate("ABBAC", 1)
    ]
    report = score_rows(rows, variants=f"{LETTERS},{NONE}")
    assert report.details["protocol"]["datasets"]["exam"]["none"] == pytest.approx(
        {
            "original_accuracy": 3 / 5,
            "none_accuracy": 2 / 5,
            "delta_pp": -20,
            "slot_flip": 4 / 5,
            "correctness_flip": 3 / 5,
            "correct_to_incorrect_rate": 2 / 5,
            "incorrect_to_correct_rate": 1 / 5,
            "conditional_none_accuracy": 1 / 3,
            "original_correct_n": 3,
            "n": 5,
        }
    )
    assert report.metrics["none_accuracy"].value == 2 / 5


def test_retained_accuracy_omits_dataset_with_only_abstentions():
    build_gold(make_questions(*"AAAA") + make_questions("A", dataset="shy"))
    rows = make_letters_rows(*"AABB") + [
        make_choice_row(ABSTAIN, f"q{number}", label) for number, label in enumerate("AEAB", 1)
    ]
    rows += [
        *make_letters_rows("A", dataset="shy"),
        make_choice_row(ABSTAIN, "q1", "E", dataset="shy"),
    ]
    report = score_rows(rows, variants=f"{LETTERS},{ABSTAIN}")
    assert report.details["protocol"]["abstain"] == pytest.approx(
        {
            "original_accuracy": (1 / 2 + 1) / 2,
            "same_subset_original_accuracy": 1 / 3,
            "retained_accuracy": 2 / 3,
            "abstention_rate": (1 / 4 + 1) / 2,
            "delta_pp": 100 * (2 / 3 - 1 / 2),
            "same_subset_delta_pp": 100 / 3,
            "total_n": 5,
        }
    )
    values = [report.metrics[name].value for name in ("retained_accuracy", "abstention_rate")]
    assert values == pytest.approx([2 / 3, 5 / 8])
    assert "(1 of 2 datasets)" in report.render("terminal")


def test_selection_and_calibration_match_hand_computed_values():
    build_gold(make_questions(*"AAAA", family="A", size=2))
    # The last choice is not the most probable option; its confidence is its own probability.
    rows = make_letters_rows(["B", 0, 1], ["A", 0.9 - 1e-13, 0.1], ["A", 0.7, 0.3], ["A", 0.2, 0.8])
    report = score_rows(rows, variants=LETTERS)
    result = report.details["protocol"]
    extras = report.details["beyond_protocol"]
    levels = result["thresholds"][LETTERS]
    assert [level["n"] for level in levels.values()] == [3, 2, 2, 2, 2]
    assert levels["0.7"]["by_dataset"] == {"exam": {"n": 3, "accuracy": 2 / 3, "coverage": 3 / 4}}
    top = [(level["n"], level["accuracy"]) for level in result["global_top"][LETTERS].values()]
    assert top == [(0, None)] * 4 + [(1, 0)]
    distribution = result["distributions"][LETTERS]
    assert [distribution["mean"], distribution["std"] ** 2] == pytest.approx(
        [0.7, (0.09 + 0.04 + 0.25) / 4]
    )
    assert (distribution["exact_one"], distribution["errors_at_one"]) == (1, 1)
    assert [index for index, count in enumerate(distribution["histogram_width_005"]) if count] == [
        4,
        14,
        17,
        19,
    ]
    values = {name: metric.value for name, metric in report.metrics.items()}
    assert values["confident_accuracy"] == 1 / 2
    assert values["calibration_error"] == pytest.approx((0.9 + 0.3 + 0.8) / 4)
    binary = brier_score_loss([1] * 4, [0, 0.9, 0.7, 0.2], labels=[0, 1])
    assert values["brier_score"] == pytest.approx(2 * binary)
    assert [point["n"] for point in extras["reliability"][LETTERS]] == [
        0,
        0,
        1,
        0,
        0,
        0,
        0,
        1,
        0,
        2,
    ]
    assert [point["risk"] for point in extras["risk_coverage"][LETTERS]] == [1, 1 / 2, 1 / 3, 1 / 4]


def test_brier_score_merges_accepted_options():
    build_gold(make_questions(["A", "B"]))
    report = score_rows(make_letters_rows(["A", 0.5, 0.2, 0.2, 0.1]), variants=LETTERS)
    assert report.metrics["brier_score"].value == pytest.approx(0.3**2 + 0.2**2 + 0.1**2)


def test_confidence_ties_are_broken_by_hash():
    ids = ["q1", "q2", "q3", "q4"]
    first = min(ids, key=lambda name: hash_bytes(f"fixed-coverage-v1\0exam\0{name}".encode()))
    build_gold(make_questions(*("A" if name == first else "B" for name in ids), size=2))
    result = score_rows(make_letters_rows(*[["A", 0.6, 0.4]] * 4), variants=LETTERS).details[
        "protocol"
    ]
    assert result["global_top"][LETTERS]["25"]["accuracy"] == 1


def test_missing_probabilities_make_dependent_metrics_undefined():
    build_gold(make_questions(*"AB") + make_questions("A", dataset="other"))
    rows = run_baseline()
    rows[0].pop("probabilities")
    report = score_rows(rows)
    result = report.details["protocol"]
    assert (report.value, report.metrics["brier_score"].value) == (1, None)
    assert result["thresholds"][LETTERS] is result["robustness"][NUMBERS]["tv"] is None
    assert result["datasets"]["other"]["robustness"][NUMBERS]["tv"] == 0
    assert result["thresholds"][OBS]["0.9"]["n"] == 3
    assert "choice_letters has no probabilities in 1 of 3 cases" in report.render("terminal")


def test_unanswered_decision_is_wrong_and_flipped_but_not_abstained():
    build_gold(make_questions(*"AB"))
    rows = run_baseline()
    for variant in (LETTERS, NUMBERS, ABSTAIN):
        rows = replace_answer(rows, variant, "q1", choice="I cannot say")
    report = score_rows(rows, unanswered="wrong")
    names = ("accuracy", "flip_rate", "abstention_rate", "retained_accuracy")
    assert [report.metrics[name].value for name in names] == [0.5, 0.5, 0, 0.5]
    assert "departs from the protocol: 3 unanswered decisions" in report.render("terminal")


def test_shuffled_choice_is_mapped_to_canonical_label():
    build_gold(make_questions(*"ABCD"))
    mappings = read_jsonl(f"{EXAM}/{SHUFFLED}/{MAPPINGS}")
    rows = [
        make_choice_row(SHUFFLED, row["parent_id"], row["canonical_to_display"][label])
        for row, label in zip(mappings, "ABCA", strict=True)
    ]
    report = score_rows(rows, variants=SHUFFLED)
    assert report.details["protocol"]["categories"]["Overall"][SHUFFLED]["accuracy"] == 3 / 4
    assert report.value is None
