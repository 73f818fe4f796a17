"""The bundled example, its baselines, blinding, and the spec page."""

import re
import shlex
from pathlib import Path
from unittest.mock import Mock

import pytest

import benchrun
from benchrun_medbench import release
from helpers import ROOT, read_jsonl
from plugins.medbench.medbench_helpers import (
    ANSWERS,
    EXAM,
    EXAMPLE,
    LETTERS,
    OBS,
    REQUESTS,
    build_gold,
    edit_row,
    make_questions,
    score_rows,
)

SPEC_PAGE = (ROOT / "spec/medbench.md").read_text("utf-8")


def extract_commands(page):
    lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines()
    return [shlex.split(line)[1:] for line in lines]


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def score_baseline(name):
    return benchrun.score("medbench", EXAMPLE, benchrun.baseline("medbench", EXAMPLE, name))


def test_readme_command_rebuilds_example_byte_for_byte(cli):
    readme = (EXAMPLE / "README.md").read_text("utf-8")
    assert "model-written" in readme
    assert "not for clinical use" in readme
    for name in ("README.md", "questions.jsonl", "predictions.jsonl"):
        Path(name).write_bytes((EXAMPLE / name).read_bytes())
    (command,) = extract_commands(readme)
    assert cli("", *command).code == 0
    benchrun.freeze()
    assert read_files(Path.cwd()) == read_files(EXAMPLE)


def test_example_passes_all_checks():
    validation = benchrun.validate("medbench", EXAMPLE, EXAMPLE / "predictions.jsonl")
    assert (validation.findings, set(validation.checks.values())) == ([], {"passed"})


def test_terminal_report_shows_scope_and_dimensions_on_one_screen(cli):
    out = cli("score --plugin medbench").out
    dimensions = ["performance", "robustness", "Abstention", "selection"]
    for text in [
        "Scope: model_written_example",
        *dimensions,
        "Beyond the protocol",
        "clinical use",
    ]:
        assert text in out
    assert len(out.splitlines()) <= 36


def test_oracle_gets_best_value_of_every_metric():
    metrics = score_baseline("oracle").metrics
    assert metrics.pop("abstention_rate").value == 0
    best = {name: metric.range[metric.better == "higher"] for name, metric in metrics.items()}
    assert {name: metric.value for name, metric in metrics.items()} == best


@pytest.mark.slow
def test_weak_baselines_match_hand_computed_scores():
    uniform = score_baseline("uniform")
    last = score_baseline("last-option")
    assert uniform.value == pytest.approx((1 / 6 + 1 / 6 + 1 / 4 + 2 / 4 + 2 / 4) / 5)
    assert uniform.metrics["confident_accuracy"].value is None
    assert last.value == pytest.approx((3 / 6 + 1 / 6 + 2 / 4 + 2 / 4 + 1 / 4) / 5)
    assert last.metrics["abstention_rate"].value == 1
    assert last.metrics["calibration_error"].value == pytest.approx(15 / 24)
    for report in (uniform, last):
        robustness = report.details["protocol"]["robustness"]
        assert robustness["choice_numbers"]["flipped"] == robustness[OBS]["flipped"] == 0
        assert robustness["choice_shuffled"]["flipped"] > 0.5
    assert score_baseline("random").value < 0.6


def test_blind_and_template_keep_requests_and_ignore_references():
    def export_inputs():
        return [list(make("medbench", "gold")) for make in (benchrun.blind, benchrun.template)]

    build_gold([make_questions("A")[0] | {"context": {"z": None, "a": 1e-05}}])
    before = export_inputs()
    (request,) = read_jsonl(f"{EXAM}/{LETTERS}/{REQUESTS}")
    assert repr(before[0][0]) == repr({"dataset": "exam", "variant": LETTERS} | request)
    assert [len(rows) for rows in before] == [9, 9]
    edit_row(f"{EXAM}/{ANSWERS}", 1, lambda row: row.update(gold={"label": "D"}))
    assert export_inputs() == before


def test_explain_shows_canonical_and_displayed_labels():
    build_gold(make_questions("A", family="A", size=2))
    score_rows(list(benchrun.baseline("medbench", "gold", "uniform")))
    text = benchrun.score("medbench", "gold", "p.jsonl", explain="exam/q1").render("terminal")
    rows = [line.split() for line in text.splitlines()]
    assert ["A.", "apple", "yes"] in rows
    assert ["numbers", "right", "A,", "shown", "as", "1", "0.500"] in rows
    assert ["shuffled", "wrong", "B,", "shown", "as", "A", "0.500"] in rows
    assert "Scope own_questions" in text


def test_spec_lists_all_names_and_its_commands_succeed(cli):
    described = benchrun.describe("medbench")
    declared = benchrun.read_yaml(EXAMPLE.with_name("benchmark.yaml")).data
    names = [
        *described.metrics,
        *described.baselines,
        *described.options,
        *declared["build_options"],
    ]
    names += [name for name in described.checks if "." not in name]
    assert [name for name in names if f"`{name}`" not in SPEC_PAGE] == []
    assert [cli("", *command).code for command in extract_commands(SPEC_PAGE)] == [0] * 5


def test_score_reads_manifest_once(monkeypatch):
    read_manifest = Mock(wraps=release.read_manifest)
    monkeypatch.setattr(release, "read_manifest", read_manifest)
    benchrun.score("medbench")
    assert read_manifest.call_count == 1
