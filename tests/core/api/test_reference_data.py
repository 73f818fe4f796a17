"""Scores of real datasets, compared with their published values."""

import pytest

import benchrun
from helpers import get_finding


@pytest.mark.parametrize(
    ("model", "correct_count", "stderr", "macro_f1"),
    [
        ("medask", 197, 0.043711, 0.876246),
        ("o3", 170, 0.055373, 0.754021),
        ("gpt-4.5", 155, 0.066835, 0.665180),
    ],
)
def test_triage_vignettes(reference_data, model, correct_count, stderr, macro_f1):
    directory = reference_data / "triage-vignettes"
    report = benchrun.score(directory, directory / "vignettes.jsonl", directory / f"{model}.jsonl")
    assert report.value == pytest.approx(correct_count / 225)
    assert report.metrics["accuracy"].stderr == pytest.approx(stderr, abs=5e-7)
    assert report.metrics["macro_f1"].value == pytest.approx(macro_f1, abs=5e-7)


def test_model_refusal_is_reported_as_invalid_label(reference_data):
    directory = reference_data / "triage-vignettes"
    report = benchrun.score(directory, directory / "vignettes.jsonl", directory / "o1-mini.jsonl")
    assert get_finding(report.findings, "predictions.label").case == "22"


@pytest.mark.parametrize(("split", "cases"), [("train", 10003), ("test", 3080)])
def test_banking77_csv_is_read_completely(reference_data, split, cases):
    directory = reference_data / "banking77"
    validation = benchrun.validate(directory, directory / f"{split}.csv")
    assert (validation.ok, validation.cases) == (True, cases)
