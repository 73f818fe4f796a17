"""The bundled example, and what its README and the spec page say about it."""

import re
import shlex
from collections import defaultdict

import pytest

import benchrun
from helpers import ROOT, read_jsonl, write_file
from plugins.triagebench.triagebench_helpers import (
    ASSESS,
    EXAMPLE,
    PLUGIN,
    build_cases,
    get_metric_values,
    read_files,
)

README = (EXAMPLE / "README.md").read_text("utf-8")
SPEC_PAGE = (ROOT / "spec/triagebench.md").read_text("utf-8")
SPLITS = {path.stem: read_jsonl(path) for path in (EXAMPLE / "data").iterdir()}


def extract_code_block(page, language):
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


@pytest.mark.parametrize(
    "line_ending", [pytest.param(b"\n", id="LF"), pytest.param(b"\r\n", id="CRLF")]
)
def test_readme_command_rebuilds_example_byte_for_byte(cli, line_ending):
    for name, content in read_files(EXAMPLE / "pathways").items():
        write_file(f"pathways/{name}", content.replace(b"\n", line_ending))
    result = cli("", *shlex.split(extract_code_block(README, "sh"))[1:])
    assert (result.code, result.err) == (0, "")
    built = {name: content for name, content in read_files(".").items() if "pathways" not in name}
    assert len(built) == 5
    assert built == {name: (EXAMPLE / name).read_bytes() for name in built}


@pytest.mark.parametrize("split", SPLITS)
def test_split_passes_all_checks_and_has_multiple_families(split):
    predictions = EXAMPLE / "predictions.jsonl" if split == "test" else None
    validation = benchrun.validate(
        PLUGIN, EXAMPLE / f"data/{split}.jsonl", predictions, strict=True
    )
    assert (validation.findings, set(validation.checks.values())) == ([], {"passed"})
    assert len({case["family_id"] for case in SPLITS[split]}) >= 2


def test_dialogues_are_unique_and_cases_are_labelled_synthetic():
    cases = [case for split_cases in SPLITS.values() for case in split_cases]
    assert len({str(case["dialogue_prefix"]).lower() for case in cases}) == len(cases) == 237
    labels = {(case["provenance"]["source_type"], case["provenance"]["author"]) for case in cases}
    assert labels == {("synthetic", "model-written")}
    assert all("not for clinical use" in case["quality"]["review_status"] for case in cases)


def test_sample_predictions_match_hand_computed_scores():
    """Test has 93 tasks, of which 41 ask, with 52 routes and 33 pairs.

    The sums are over ankle, cough, urination, red eye and sore throat. Toothache has no mistake.
    """
    report = benchrun.score(PLUGIN)
    assert get_metric_values(report.metrics) == pytest.approx(
        {
            "accuracy": 85 / 93,
            "action_type_accuracy": 88 / 93,
            "premature_assessment_rate": 3 / 41,
            "missed_assessment_rate": 2 / 52,
            "pair_accuracy": 1 - (2 + 3 + 2 + 1 + 1) / 33,
            "route_accuracy": 1 - (6 + 4 + 2 + 2 + 2) / 52,
            "family_macro_accuracy": (10 / 13 + 24 / 26 + 13 / 14 + 12 / 13 + 12 / 13 + 1) / 6,
        }
    )
    incorrect_ids = {case.id for case in report.cases if not case.metrics["accuracy"]}
    assert incorrect_ids == set(re.findall(r"tb-\w+", README))


def test_test_split_separates_oracle_from_baseline():
    gold = SPLITS["test"]
    assert len({case["family_id"] for case in gold}) == 6
    reports = [
        benchrun.score(PLUGIN, gold, benchrun.baseline(PLUGIN, gold, name))
        for name in ("oracle", "always-assess")
    ]
    assert benchrun.compare(*reports).pairs[0].p_value < 0.05


@pytest.mark.parametrize(
    ("splits", "after_yes", "after_no"),
    [
        pytest.param(list(SPLITS), (60, 93), (60, 93), id="all splits"),
        pytest.param(["test"], (22, 35), (24, 35), id="test"),
    ],
)
def test_last_answer_does_not_predict_assessment(splits, after_yes, after_no):
    assessed_after = defaultdict(list)
    for case in (case for split in splits for case in SPLITS[split]):
        last_answer = case["dialogue_prefix"][-1]["content"]
        assessed_after[last_answer].append(case["reference"]["action_type"] == ASSESS)
    assert (sum(assessed_after["Yes"]), len(assessed_after["Yes"])) == after_yes
    assert (sum(assessed_after["No"]), len(assessed_after["No"])) == after_no


def test_saddle_numbness_in_back_pain_is_emergency():
    (case,) = [
        case
        for case in SPLITS["train"]
        if "saddle" in case["dialogue_prefix"][-2]["content"]
        and case["dialogue_prefix"][-1]["content"] == "Yes"
    ]
    assert case["family_id"] == "back-pain"
    assert "emergency" in case["reference"]["assessment"]


def test_terminal_report_fits_one_screen(cli):
    lines = cli(f"score --plugin {PLUGIN}").out.splitlines()
    assert len(lines) <= 24
    assert "Not for clinical use." in lines[-1]


def test_spec_lists_all_names_and_its_pathway_builds():
    declared = benchrun.read_yaml(EXAMPLE.parent / "benchmark.yaml").data
    described = benchrun.describe(PLUGIN)
    names = [*described.metrics, *described.baselines, *declared["build_options"]]
    names += [*declared["slices"], *(name for name in described.checks if "." not in name)]
    assert [name for name in names if f"`{name}`" not in SPEC_PAGE] == []
    cases = build_cases(extract_code_block(SPEC_PAGE, "yaml"))
    routes = [route for case in cases for route in case["route_ids"]]
    assert (len(cases), len(set(routes)), len(routes)) == (5, 3, 8)
