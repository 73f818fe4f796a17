"""Built-in metric types match their reference libraries and scripts."""

import subprocess
import sys
from math import sqrt
from pathlib import Path
from random import Random

import numpy as np
import pytest
from scipy import stats
from sklearn import calibration, metrics, preprocessing

import benchrun
from helpers import (
    ACCURACY,
    declare_benchmark,
    declare_metric,
    get_finding,
    get_status_counts,
    make_gold,
    make_predictions,
    write_file,
)

RANDOM = Random(0)
SIZE = 40
CLASSES = RANDOM.choices("aaabbc", k=SIZE)
PREDICTED_CLASSES = [label if RANDOM.random() < 0.6 else RANDOM.choice("abc") for label in CLASSES]
EVENTS = RANDOM.choices([0, 0, 1], k=SIZE)
PROBABILITIES = [round(0.3 * event + 0.7 * RANDOM.random(), 1) for event in EVENTS]
NUMBERS = [RANDOM.randint(-5, 5) for _ in range(SIZE)]
ESTIMATES = [round(number + RANDOM.gauss(0, 3), 0) for number in NUMBERS]
SETS, PREDICTED_SETS = (
    [RANDOM.sample("abcd", RANDOM.randint(0, 3)) for _ in range(SIZE)] for _ in "12"
)
binarize = preprocessing.MultiLabelBinarizer().fit(SETS).transform


def score_metric(metric_type, truths, predicted, **keys):
    return benchrun.score(
        declare_metric(metric_type, **keys), make_gold(*truths), make_predictions(*predicted)
    )


def restrict_to_class_b(function):
    return lambda *arrays: function(*arrays, labels=["b"], average="macro")


def compute_calibration_error(events, probabilities):
    rates, means = calibration.calibration_curve(
        events, probabilities, n_bins=4, strategy="uniform"
    )
    sizes = np.bincount(np.searchsorted([0.25, 0.5, 0.75], probabilities))
    return np.average(abs(rates - means), weights=sizes[sizes > 0])


REFERENCE_IMPLEMENTATIONS = {
    "precision": (
        CLASSES,
        PREDICTED_CLASSES,
        restrict_to_class_b(metrics.precision_score),
        {"positive": "b"},
    ),
    "recall": (
        CLASSES,
        PREDICTED_CLASSES,
        restrict_to_class_b(metrics.recall_score),
        {"positive": "b"},
    ),
    "f1": (CLASSES, PREDICTED_CLASSES, restrict_to_class_b(metrics.f1_score), {"positive": "b"}),
    "balanced_accuracy": (CLASSES, PREDICTED_CLASSES, metrics.balanced_accuracy_score, {}),
    "mcc": (CLASSES, PREDICTED_CLASSES, metrics.matthews_corrcoef, {}),
    "kappa": (CLASSES, PREDICTED_CLASSES, metrics.cohen_kappa_score, {}),
    "set_match": (
        SETS,
        PREDICTED_SETS,
        lambda *arrays: metrics.accuracy_score(*map(binarize, arrays)),
        {},
    ),
    "micro_f1": (
        SETS,
        PREDICTED_SETS,
        lambda *arrays: metrics.f1_score(*map(binarize, arrays), average="micro"),
        {},
    ),
    "auroc": (EVENTS, PROBABILITIES, metrics.roc_auc_score, {}),
    "brier": (EVENTS, PROBABILITIES, metrics.brier_score_loss, {}),
    "log_loss": (EVENTS, PROBABILITIES, metrics.log_loss, {}),
    "calibration_error": (EVENTS, PROBABILITIES, compute_calibration_error, {"bins": 4}),
    "mae": (NUMBERS, ESTIMATES, metrics.mean_absolute_error, {}),
    "rmse": (NUMBERS, ESTIMATES, lambda *arrays: sqrt(metrics.mean_squared_error(*arrays)), {}),
    "pearson": (NUMBERS, ESTIMATES, lambda *arrays: stats.pearsonr(*arrays)[0], {}),
    "spearman": (NUMBERS, ESTIMATES, lambda *arrays: stats.spearmanr(*arrays)[0], {}),
}


@pytest.mark.parametrize("name", REFERENCE_IMPLEMENTATIONS)
def test_metric_type_matches_reference_with_interval_slices_and_paired_test(name):
    truths, predicted, reference, keys = REFERENCE_IMPLEMENTATIONS[name]
    plugin = declare_benchmark(slices=["half"], metrics={"m": ACCURACY | {"type": name} | keys})
    cases = make_gold(*truths, half=["early"] * 20 + ["late"] * 20)
    report = benchrun.score(plugin, cases, make_predictions(*predicted))
    assert report.value == pytest.approx(reference(truths, predicted))
    assert report.metrics["m"].ci95[0] < report.value < report.metrics["m"].ci95[1]
    late = report.slices["half"]["late"].metrics["m"].value
    assert late == pytest.approx(reference(truths[20:], predicted[20:]))
    oracle = benchrun.score(plugin, cases, benchrun.baseline(plugin, cases, "oracle"))
    (pair,) = benchrun.compare(report, oracle).pairs
    assert pair.difference == pytest.approx(report.value - reference(truths, truths))
    assert pair.ci95[0] < pair.difference < pair.ci95[1]
    assert 0 < pair.p_value < 1


class TestClasses:
    @pytest.mark.parametrize(
        ("name", "reference"),
        [("mcc", metrics.matthews_corrcoef), ("kappa", metrics.cohen_kappa_score)],
    )
    def test_missing_binary_answer_counts_as_wrong_class(self, name, reference):
        report = score_metric(name, "aaaabbb", ["a", "a", "a", None, "b", "b", None])
        assert report.value == pytest.approx(reference([*"aaaabbb"], [*"aaabbba"]))

    def test_missing_answer_to_negative_case_is_false_positive(self):
        assert score_metric("precision", "aab", ["a", "a", None], positive="a").value == 2 / 3

    def test_positive_label_is_normalized_to_gold(self):
        cases = write_file("gold.csv", "id,text,level\nc1,x,1\nc2,y,1\nc3,z,0\n")
        report = benchrun.score(
            declare_metric("recall", positive=1), cases, make_predictions(1, 0, 0)
        )
        assert (report.value, report.findings) == (0.5, [])

    @pytest.mark.parametrize(("name", "predicted"), [("f1", "ab"), ("brier", [0.1, 0.2])])
    def test_unknown_positive_label_warns(self, name, predicted):
        finding = get_finding(
            score_metric(name, "ab", predicted, positive="c").findings, "gold.labels"
        )
        assert '"c", the `positive` of m, is no label' in finding.message

    def test_undefined_value_has_reason(self):
        result = score_metric("precision", "ab", "bb", positive="a").metrics["m"]
        assert (result.value, result.reason) == (None, "no answer is the positive label")

    def test_mcc_is_zero_for_constant_predictions(self):
        assert score_metric("mcc", "abc", "aaa").value == 0


class TestText:
    @pytest.mark.parametrize(
        ("truth", "predicted", "exact", "f1"),
        [
            pytest.param("The Eiffel Tower", "eiffel  tower.", 1, 1, id="case-article-stop"),
            pytest.param(["in 1889", "1889"], "late 1889", 0, 2 / 3, id="best-of-a-list"),
            pytest.param("ha ha ho", "ha ha ha", 0, 2 / 3, id="repeated-tokens"),
            pytest.param("well-known", "well known", 0, 0, id="a-hyphen-joins"),
            pytest.param("\u201cgo\u201d", "go", 0, 0, id="only-ascii-punctuation"),
            pytest.param("theatre", "atre", 0, 0, id="an-article-is-a-whole-word"),
            pytest.param("308", 308, 1, 1, id="number"),
            pytest.param([], "", 1, 1, id="no-answer-exists"),
            pytest.param([], "Paris", 0, 0, id="answer-where-none-exists"),
            pytest.param([], None, 0, 0, id="null-is-not-the-empty-answer"),
        ],
    )
    def test_squad_rules(self, truth, predicted, exact, f1):
        for metric_type, expected in (("normalized_match", exact), ("token_f1", f1)):
            report = score_metric(metric_type, [truth], [predicted], normalizer="squad")
            assert report.value == pytest.approx(expected)


class TestSpans:
    @pytest.mark.parametrize(
        ("truth", "predicted", "f1"),
        [
            pytest.param("B-P I-P O B-L", "B-P I-P O O", 2 / 3, id="one-of-two"),
            pytest.param("B-P I-P O", "B-P O O", 0, id="cut-short"),
            pytest.param("B-P I-P O", "I-P I-P O", 1, id="I-starts-a-span"),
            pytest.param("B-P B-P", "B-P I-P", 0, id="B-parts-two-spans"),
            pytest.param("B-P B-L", "B-P I-L", 1, id="another-type-starts-a-span"),
            pytest.param("B-P I-P B-P", "B-P E-P S-P", 1, id="BIOES"),
            pytest.param("B-A-B O", "B-A-C O", 0, id="hyphen-in-a-type"),
        ],
    )
    def test_conlleval_rules(self, truth, predicted, f1):
        assert score_metric("span_f1", [truth.split()], [predicted.split()]).value == pytest.approx(
            f1
        )

    @pytest.mark.parametrize("predicted", [["B-P"], ["B-P", "person"]], ids=["length", "no-tag"])
    def test_invalid_tag_sequence_is_wrong_at_every_token(self, predicted):
        report = score_metric("span_f1", [["B-P", "O"]] * 2, [["B-P", "O"], predicted])
        assert (get_status_counts(report), report.value) == ((1, 0, 1), 2 / (2 + 1 + 2))

    @pytest.mark.parametrize("tags", [[0, 1], ["B-P O"]], ids=["numbers", "not-split"])
    def test_gold_without_tags_is_rejected(self, tags):
        with pytest.raises(benchrun.DataError, match="must hold tags such as O, B-PER"):
            score_metric("span_f1", [tags], [tags])


class TestProbabilities:
    @pytest.mark.parametrize("predicted", [1.2, -0.1, 80, "likely", True])
    def test_non_probability_answer_is_invalid(self, predicted):
        report = score_metric("brier", [1, 1], [1, predicted])
        assert (get_status_counts(report), report.value) == ((1, 0, 1), 0.5)

    @pytest.mark.parametrize(
        ("cells", "keys"),
        [("1 0", {}), ("TRUE FALSE", {}), ("1.0 0.0", {}), ("sick well", {"positive": "sick"})],
    )
    def test_binary_outcome_is_parsed_from_csv(self, cells, keys):
        cases = write_file("gold.csv", "id,text,level\nc1,x,{}\nc2,y,{}\n".format(*cells.split()))
        predicted = write_file("predictions.csv", "id,answer\nc1,0.5\nc2,0\n")
        report = benchrun.score(declare_metric("brier", **keys), cases, predicted)
        assert (report.value, report.findings) == (0.125, [])

    def test_string_labels_require_positive_parameter(self):
        with pytest.raises(benchrun.DataError, match="the probability is of, as `positive`"):
            score_metric("auroc", ["sick", "well"], [0.9, 0.1])

    def test_probability_on_bin_edge_is_in_lower_bin(self):
        report = score_metric("calibration_error", [1, 0], [0.065, 0.07], bins=100)
        assert report.value == pytest.approx((0.935 - 0.07) / 2)

    def test_calibrated_model_interval_includes_zero(self):
        random = Random(0)
        probabilities = [random.random() for _ in range(200)]
        events = [random.random() < probability for probability in probabilities]
        result = score_metric("calibration_error", events, probabilities).metrics["m"]
        assert result.ci95[0] == 0 < result.value - result.stderr

    def test_log_loss_is_finite_for_confident_error(self):
        expected = metrics.log_loss([1, 0], [0.0, 1.0])
        assert score_metric("log_loss", [1, 0], [0, 1]).value == pytest.approx(expected)

    def test_confidence_metric_uses_outcome_of_base_metric(self):
        brier = {"type": "brier", "of": "accuracy", "prediction": "sure"}
        plugin = declare_benchmark(metrics={"accuracy": ACCURACY, "brier": brier})
        predicted = make_predictions("a", "a", None, sure=0.1)
        report = benchrun.score(plugin, make_gold(*"abb"), predicted, explain="c1", output="r.html")
        values = [case.metrics["brier"] for case in report.cases]
        assert values == pytest.approx([0.81, 0.01, 1])
        assert report.cases[0].expected == {"level": "a"}

    def test_auroc_stderr_approximates_delong(self):
        positive, negative = (
            np.array(PROBABILITIES)[np.array(EVENTS) == event] for event in (1, 0)
        )
        wins = (np.sign(positive[:, None] - negative) + 1) / 2
        delong = np.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))
        stderr = score_metric("auroc", EVENTS, PROBABILITIES).metrics["m"].stderr
        assert stderr == pytest.approx(delong, rel=0.1)


class TestNumbers:
    def test_pearson_keeps_precision_with_large_offset(self):
        shifted = [[1e9 + value for value in values] for values in (NUMBERS, ESTIMATES)]
        expected = stats.pearsonr(NUMBERS, ESTIMATES)[0]
        assert score_metric("pearson", *shifted).value == pytest.approx(expected)

    def test_constant_answers_have_no_correlation(self):
        result = score_metric("pearson", [1, 2, 3], [0.1] * 3).metrics["m"]
        assert (result.value, result.reason) == (None, "gold or the answers do not vary")

    @pytest.mark.parametrize("name", ["mae", "rmse", "pearson"])
    def test_number_that_would_overflow_is_invalid(self, name):
        report = score_metric(name, [1, 2, 3], [1, 2, 1e200])
        assert get_status_counts(report) == (2, 0, 1)
        assert report.metrics["m"].reason.endswith("1 missing or invalid answer")


class TestGrades:
    def score_grades(self, predicted, **keys):
        plugin = declare_benchmark(metrics={"m": {"type": "value", "prediction": "answer"} | keys})
        return benchrun.score(
            plugin, [{"id": f"c{n}", "text": "x"} for n in (1, 2, 3, 4)], predicted
        )

    def test_grades_accept_booleans_and_numbers(self):
        report = self.score_grades(make_predictions(True, False, 0.5))
        assert (report.value, get_status_counts(report)) == (1.5 / 4, (3, 1, 0))

    def test_grades_are_parsed_from_csv(self):
        report = self.score_grades(
            write_file("p.csv", "id,answer\nc1,True\nc2,FALSE\nc3,1\nc4,0.5\n")
        )
        assert (report.value, report.findings) == (2.5 / 4, [])

    def test_grade_outside_range_is_invalid(self):
        report = self.score_grades(make_predictions(10, 7, 4, 11), range=[1, 10])
        assert report.value == (10 + 7 + 4 + 1) / 4
        assert (
            "outside the `range` [1, 10]"
            in get_finding(report.findings, "predictions.invalid").message
        )


def test_auroc_accepts_unbounded_scores():
    logits = [10 * probability - 5 for probability in PROBABILITIES]
    expected = metrics.roc_auc_score(EVENTS, logits)
    assert score_metric("auroc", EVENTS, logits).value == pytest.approx(expected)


class TestGeneration:
    REFERENCES = (
        ["The cat sat on the mat.", "A cat was sitting on the mat."],
        ["It rained all day in the north.", "All day it was raining up north."],
        ["She reads two books a week.", "Each week she reads two books."],
    )
    HYPOTHESES = ("The cat sat on a mat.", "It rains all day", "she reads two books each week.")

    @pytest.mark.parametrize(
        ("name", "keys"),
        [("BLEU", {}), ("BLEU", {"tokenize": "char"}), ("CHRF", {}), ("CHRF", {"word_order": 2})],
    )
    def test_bleu_and_chrf_match_sacrebleu(self, name, keys):
        reference = getattr(pytest.importorskip("sacrebleu"), name)(**keys)
        expected = reference.corpus_score(self.HYPOTHESES, list(zip(*self.REFERENCES, strict=True)))
        report = score_metric(name.lower(), self.REFERENCES, self.HYPOTHESES, **keys)
        assert report.value == pytest.approx(expected.score)
        assert report.metrics["m"].stderr > 0

    def test_empty_translation_matches_sacrebleu(self):
        predicted = (self.HYPOTHESES[0], "", self.HYPOTHESES[2])
        references = list(zip(*self.REFERENCES, strict=True))
        expected = pytest.importorskip("sacrebleu").corpus_bleu(predicted, references).score
        assert score_metric("bleu", self.REFERENCES, predicted).value == pytest.approx(expected)
        plugin = declare_benchmark(id="$row", metrics={"m": ACCURACY | {"type": "bleu"}})
        report = benchrun.score(
            plugin, make_gold(*self.REFERENCES), write_file("de", "\n".join(predicted))
        )
        assert report.value == pytest.approx(expected)
        assert get_finding(report.findings, "predictions.empty").severity == "warning"

    def test_rouge_l_matches_hand_calculation(self):
        pytest.importorskip("rouge_score")
        # The longest common subsequences, over the lengths of the answer and the best reference.
        expected = (2 * 5 / (6 + 6) + 2 * 3 / (4 + 7) + 2 * 5 / (6 + 6)) / 3
        assert score_metric("rouge_l", self.REFERENCES, self.HYPOTHESES).value == pytest.approx(
            expected
        )

    def test_missing_generation_extra_gives_install_hint(self):
        write_file("gold.jsonl", make_gold("a b"))
        write_file("predictions.jsonl", make_predictions("a b"))
        plugins = [
            write_file(f"{name}.yaml", Path(declare_metric(name)).read_text())
            for name in ("token_f1", "bleu")
        ]
        program = (
            "import sys, benchrun\n"
            "sys.modules.update(sacrebleu=None, rouge_score=None)\n"
            f"for plugin in {plugins}:\n"
            "    print(benchrun.score(plugin, 'gold.jsonl', 'predictions.jsonl').value)"
        )
        process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        assert process.stdout == "1.0\n"
        assert "generation extra. Run: pip install sacrebleu rouge-score" in process.stderr


def test_calibration_metrics_match_published_values(reference_data):
    directory = reference_data / "calibration"
    report = benchrun.score(
        directory, directory / "resnet110_c10.csv", directory / "resnet110_c10.csv"
    )
    published = {"accuracy": 0.9356, "ece": 0.0475035, "brier": 0.0527401, "auroc": 0.9188033}
    values = {name: metric.value for name, metric in report.metrics.items()}
    assert values == pytest.approx(published, abs=1e-7)


@pytest.mark.parametrize(("answers", "expected"), [((1, 2, 3, 4), 1), ((4, 3, 2, 1), -1)])
def test_perfect_correlation_is_exact(answers, expected):
    plugin = declare_benchmark(metrics={"m": ACCURACY | {"type": "pearson"}})
    report = benchrun.score(plugin, make_gold(1, 2, 3, 4), make_predictions(*answers))
    assert report.value == expected
