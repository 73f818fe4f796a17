"""Cookbook recipes reproduce the published scores from the authors' unmodified files."""

import json
import shlex
from pathlib import Path

import pytest

import benchrun
from helpers import read_code_blocks, write_file

PAGE = "docs/cookbook.md"
# The scores published by the authors, or computed by SQuAD's official script and scikit-learn.
PUBLISHED = {
    "gsm8k": {"accuracy": 458 / 1319},
    "bbh": {"accuracy": 811 / 896, "task_mean": 0.893630},
    "mmlu-pro": {"accuracy": 2207 / 12032},
    "pubmedqa": {"accuracy": 0.78, "macro_f1": 0.721920},
    "squad": {"exact": 0.7487395, "f1": 0.8632475},
    "calibration": {"accuracy": 0.9356, "ece": 0.0475035, "brier": 0.0527401, "auroc": 0.9188033},
    "tau-bench": {"pass_1": 0.42, "pass_2": 0.2733333, "pass_3": 0.22, "pass_4": 0.2},
}
RECIPES = dict(
    zip(
        PUBLISHED,
        zip(read_code_blocks(PAGE, "yaml"), read_code_blocks(PAGE, "console"), strict=True),
        strict=True,
    )
)


@pytest.mark.parametrize("name", RECIPES)
def test_recipe_declaration_loads(name):
    assert benchrun.describe(write_file("benchmark.yaml", RECIPES[name][0])).benchmark.name == name


@pytest.mark.parametrize("name", RECIPES)
def test_recipe_reproduces_published_scores(cli, reference_data, monkeypatch, name):
    declaration, console = RECIPES[name]
    command, headline = console.splitlines()
    plugin = Path(write_file("benchmark.yaml", declaration)).resolve()
    report_path = Path("r.json").resolve()
    arguments = [str(plugin) if word == "." else word for word in shlex.split(command)[2:]]
    monkeypatch.chdir(reference_data / name)
    run = cli("", *arguments, "--no-scenario-details", "--output", str(report_path))
    assert (run.code, run.out.splitlines()[1]) == (0, headline)
    metrics = json.loads(report_path.read_text())["metrics"]
    actual = {metric: metrics[metric]["value"] for metric in PUBLISHED[name]}
    tolerance = 0.003 if name == "mmlu-pro" else 5e-7  # its authors use different answer extraction
    assert actual == pytest.approx(PUBLISHED[name], abs=tolerance)


@pytest.mark.parametrize(
    ("model", "correct_count"),
    [("6b_finetuning", 286), ("6b_verification", 515), ("175b_verification", 742)],
)
def test_gsm8k_recipe_reproduces_other_published_models(reference_data, model, correct_count):
    files = [
        reference_data / "gsm8k" / f"{stem}.jsonl" for stem in ("test", "example_model_solutions")
    ]
    plugin = write_file("benchmark.yaml", RECIPES["gsm8k"][0])
    report = benchrun.score(plugin, *files, fields={"answer": f"{model}.solution"})
    assert report.value == pytest.approx(correct_count / 1319)
