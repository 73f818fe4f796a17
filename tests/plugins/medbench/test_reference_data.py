"""Agreement with the authors' scorer, and with real data."""

import json

import pytest

import benchrun
from benchrun_medbench.layout import load_schema
from helpers import get_status_counts


def approx_nested(value):
    """Wrap each float in a nested result in `pytest.approx`, with a tolerance of 1e-9."""
    if isinstance(value, dict):
        return {key: approx_nested(item) for key, item in value.items()}
    return pytest.approx(value, abs=1e-9, rel=0) if isinstance(value, float) else value


@pytest.mark.parametrize(
    ("predictions", "expected_file", "excluded"),
    [
        ("run", "expected.json", 0),
        ("predictions.jsonl", "expected.json", 0),
        ("run-length-errors", "expected-length-errors.json", 3),
    ],
)
def test_protocol_matches_authors_scorer(reference_data, predictions, expected_file, excluded):
    directory = reference_data / "medbench-synthetic"
    options = {"exclude_length_errors": bool(excluded)}
    report = benchrun.score(
        "medbench", directory, directory / predictions, options=options, strict=True
    )
    expected = json.loads((directory / expected_file).read_text())
    assert report.details["protocol"] == approx_nested(expected)
    assert report.counts.excluded == excluded
    headlines = expected["categories"]["Overall"]["choice_letters"] | {
        "flip_rate": expected["robustness"]["mean_reversal"],
        "none_accuracy": expected["none"]["none_accuracy"],
        "abstention_rate": expected["abstain"]["abstention_rate"],
        "retained_accuracy": expected["abstain"]["retained_accuracy"],
        "confident_accuracy": expected["thresholds"]["choice_letters"]["0.9"]["accuracy"],
    }
    assert {name: report.metrics[name].value for name in headlines} == pytest.approx(headlines)
    for family, result in report.slices["family"].items():
        expected_metrics = expected["categories"][family]["choice_letters"]
        assert {name: result.metrics[name].value for name in expected_metrics} == pytest.approx(
            expected_metrics
        )


def test_length_errors_are_rejected_unless_excluded(reference_data):
    directory = reference_data / "medbench-synthetic"
    with pytest.raises(benchrun.DataError, match="exclude_length_errors=true") as excinfo:
        benchrun.score("medbench", directory, directory / "run-length-errors")
    assert len(excinfo.value.findings) == 3


@pytest.mark.parametrize("name", ["medbench-synthetic", "medbench-ramaswamy/data/jev"])
def test_reference_releases_pass_all_checks(reference_data, name):
    assert set(benchrun.validate("medbench", reference_data / name).checks.values()) == {"passed"}


def test_real_model_answers_match_known_accuracy(reference_data):
    directory = reference_data / "medbench-ramaswamy"
    assert benchrun.score("medbench", directory, directory / "gpt-5-mini.jsonl").value == 826 / 960
    haiku = directory / "claude-haiku-4-5.jsonl"
    with pytest.raises(benchrun.DataError) as excinfo:
        benchrun.score("medbench", directory, haiku)
    assert [finding.check for finding in excinfo.value.findings] == ["responses.invalid"] * 16
    report = benchrun.score("medbench", directory, haiku, options={"unanswered": "wrong"})
    assert (report.value, get_status_counts(report)) == (760 / 960, (944, 0, 16))


def test_real_requests_match_schemas(reference_data):
    directories = sorted((reference_data / "medbench-examples").iterdir())
    assert len(directories) == 5
    for directory in directories:
        body, reference = (
            json.loads((directory / f"{name}.json").read_text("utf-8"))
            for name in ("request", "reference")
        )
        row = {"id": "x", "parent_id": "x", "body": body, "request_sha256": "0" * 64}
        assert load_schema("request").violations(row) == []
        assert load_schema("reference").violations(reference) == []
