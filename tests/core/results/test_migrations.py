"""Files that the release 45a9acc saved. test_formats.py has the older results."""

import json
import shutil
import sys
from pathlib import Path

import jsonschema
import pytest

import benchrun
from helpers import ROOT, write_file

SAMPLES = ROOT / "tests/formats/45a9acc"
RELEASE = SAMPLES / "release"
RESULT_CLASSES = {
    "audit": benchrun.Audit,
    "check": benchrun.ReleaseCheck,
    "comparison": benchrun.Comparison,
    "diff": benchrun.Diff,
    "findings": benchrun.Validation,
    "report": benchrun.Report,
    "table": benchrun.ScoreTable,
}


def read_json(path):
    return json.loads(Path(path).read_text("utf-8"))


@pytest.mark.parametrize("name", RESULT_CLASSES)
def test_saved_result_round_trips(name):
    path = SAMPLES / f"{name}-1.json"
    jsonschema.validate(read_json(path), read_json(ROOT / f"spec/{name}.schema.json"))
    result = benchrun.report(path)
    assert type(result) is RESULT_CLASSES[name]
    assert result.to_dict() == read_json(path)
    for format in ("terminal", "markdown", "html"):
        assert "urgency" in result.render(format)


def test_lock_and_accepted_findings_still_apply(monkeypatch):
    monkeypatch.setenv("BENCHRUN_LOCK_KEY", "a secret of some length")
    result = benchrun.check(RELEASE, strict=True)
    assert (result.ok, result.checks["release.lock"]) == (True, "passed")
    assert [finding.check for finding in result.waived] == ["leakage.normalised"]


@pytest.fixture
def _sample_model():
    # The run's settings hold a hash of this file, so its content must not change.
    write_file("sample_model.py", 'def answer(prompt): return "Answer: home"\n')
    sys.modules.pop("sample_model", None)  # other tests import a module of the same name
    yield
    sys.modules.pop("sample_model", None)


@pytest.mark.usefixtures("_sample_model")
def test_run_directory_resumes_without_new_requests():
    shutil.copytree(SAMPLES / "run-1", "out")
    report = benchrun.run(RELEASE, RELEASE / "test.jsonl", "python:sample_model:answer", "out")
    assert report.value == 0.5  # two of the four cases are "home"
    for name in ("log.jsonl", "predictions.jsonl"):
        assert Path("out", name).read_bytes() == (SAMPLES / "run-1" / name).read_bytes()


def test_run_directory_opens_and_is_comparable_with_a_new_score():
    saved = benchrun.report(SAMPLES / "run-1")
    assert saved.to_dict() == read_json(SAMPLES / "run-1/report.json")
    rescored = benchrun.score(RELEASE, RELEASE / "test.jsonl", SAMPLES / "run-1")
    assert benchrun.compare(saved, rescored).pairs[0].difference == 0


def test_download_directory_opens_as_a_release():
    result = benchrun.check(SAMPLES / "download-1")
    assert (result.ok, result.release.splits) == (True, {"test": 4})
