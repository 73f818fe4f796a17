"""Saved results fit the schemas in spec/, and the kept samples still open."""

import json

import jsonschema
import pytest

import benchrun
from helpers import ROOT, declare_benchmark, make_gold, make_predictions, write_file

SAMPLES = ROOT / "tests/formats"
FORMATS = {
    "report": (benchrun.Report, "report"),
    "findings": (benchrun.Validation, "validation"),
    "check": (benchrun.ReleaseCheck, "release_check"),
    "comparison": (benchrun.Comparison, "comparison"),
    "audit": (benchrun.Audit, "audit"),
    "diff": (benchrun.Diff, "diff"),
}


def load_schema(name, *, closed=False):
    """Load a schema. With `closed`, it also rejects keys that it does not describe."""
    loaded = json.loads((ROOT / "spec" / f"{name}.schema.json").read_text())
    for part in (loaded, *loaded["$defs"].values()) if closed else ():
        part["additionalProperties"] = False
    return loaded


def test_results_match_schemas():
    inputs = (
        declare_benchmark(repeat="run"),
        make_gold(*"ab"),
        make_predictions("a", run=1) + make_predictions("b", None, run=2),
    )
    for report in (
        benchrun.score("ccip", explain="EX-01-A"),
        benchrun.score(*inputs, explain="c2"),
    ):
        jsonschema.validate(report.to_dict(), load_schema("report", closed=True))
    jsonschema.validate(benchrun.validate(*inputs).to_dict(), load_schema("findings", closed=True))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report.to_dict() | {"counts": {}}, load_schema("report"))


def test_release_files_match_schemas():
    gold = benchrun.example("cmesi", "old").gold
    benchrun.split("cmesi", gold, "new", ratios={"train": 0.5, "test": 0.5})
    lock = json.loads(benchrun.freeze("new").read_text())
    write_file("new/train.jsonl", gold.read_bytes())
    results = {"check": benchrun.check("new"), "diff": benchrun.diff("old", "new")}
    assert any(finding.matches for finding in results["check"].findings)
    jsonschema.validate(lock, load_schema("lock", closed=True))
    jsonschema.validate(results["check"].to_dict(), load_schema("findings"))
    for name, result in results.items():
        jsonschema.validate(result.to_dict(), load_schema(name, closed=True))


@pytest.mark.parametrize("states_kind", [False, True], ids=["without kind", "with kind"])
@pytest.mark.parametrize("name", FORMATS)
def test_saved_sample_round_trips(name, states_kind):
    sample = (SAMPLES / "with-kind" if states_kind else SAMPLES) / f"{name}-1.json"
    saved, (cls, kind) = json.loads(sample.read_text()), FORMATS[name]
    assert ("kind" in saved) == states_kind
    jsonschema.validate(saved, load_schema(name))
    opened = benchrun.report(sample)
    assert type(opened) is cls
    assert opened.to_dict() == saved | {"kind": kind}
    assert all("urgency" in opened.render(format) for format in ("markdown", "html"))


def write_edited_validation(**changes):
    saved = json.loads((SAMPLES / "with-kind/findings-1.json").read_text())
    return write_file("edited.json", json.dumps(saved | changes))


def test_explicit_kind_overrides_inference():
    opened = benchrun.report(write_edited_validation(release="2026", caught={}))
    assert type(opened) is benchrun.Validation


@pytest.mark.parametrize(
    ("kind", "expected_message"),
    [("card", 'kind "card"'), ([], r"kind \[\]"), ("diff", "damaged")],
    ids=["unknown", "not text", "of another format"],
)
def test_invalid_kind_is_rejected(kind, expected_message):
    with pytest.raises(benchrun.DataError, match=expected_message):
        benchrun.report(write_edited_validation(kind=kind))


def test_sample_declaration_loads():
    description = benchrun.describe(ROOT / "tests/formats/benchmark-1.yaml")
    assert list(description.metrics) == ["accuracy", "macro_f1", "both", "accuracy_by_group"]


def test_near_perfect_score_is_not_rounded_to_1():
    report = benchrun.score(
        declare_benchmark(), make_gold(*"a" * 3000), make_predictions("b", *"a" * 2999)
    )
    assert "accuracy 0.9997 " in report.render()
