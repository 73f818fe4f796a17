"""`table`: its rows, columns, bold, marks and formats."""

import csv
import io
import json
import shutil
import subprocess
from dataclasses import replace
from itertools import permutations

import jsonschema
import msgspec
import pytest

import benchrun
from benchrun.comparison.cells import CellEstimator
from helpers import (
    ACCURACY,
    ROOT,
    declare_benchmark,
    get_finding,
    make_gold,
    make_predictions,
    write_file,
)

CASES = make_gold(*"a" * 30, ward=["east"] * 10 + ["west"] * 20)
SPECIAL_NAME = r"[a_b] & 5% \x #1 {é} ł τ 通 --"


def score_run(model, wrong_count, cases=CASES, prediction_count=30, benchmark=None, **arguments):
    """Score a run whose first `wrong_count` answers are wrong."""
    predictions = make_predictions(*"x" * wrong_count, *"a" * (prediction_count - wrong_count))
    benchmark = benchmark or declare_benchmark(slices=["ward"])
    return benchrun.score(benchmark, cases, predictions, meta={"model": model}, **arguments)


def get_cell_values(result, key):
    rows = result.tables[0].rows
    return {row.model: [cell and getattr(cell, key) for cell in row.cells] for row in rows}


def test_table_has_empty_cell_for_missing_run():
    reports = [
        score_run("m1", 3),
        score_run("m2", 15),
        score_run("m2", 6, benchmark=declare_benchmark(name="other")),
    ]
    result = benchrun.table(*reports)
    assert [column.heading for column in result.tables[0].columns] == [
        "demo accuracy",
        "other accuracy",
    ]
    assert get_cell_values(result, "value") == {"m1": [0.9, None], "m2": [0.5, 0.8]}
    assert get_cell_values(result, "ci95")["m1"][0] == reports[0].metrics["accuracy"].ci95
    low, high = reports[0].metrics["accuracy"].ci95
    assert f"| m1 | **0.900** ({low:.3f}, {high:.3f}) | \N{EM DASH} |" in result.render("markdown")
    rows = list(csv.DictReader(io.StringIO(result.render("csv"))))
    assert [(row["value"], row["marks"]) for row in rows[:2]] == [("0.9", ""), ("", "no run")]


def test_bold_marks_best_and_ties_after_holm_adjustment():
    # Six discordant cases give p = 1/32, significant alone but not after Holm's adjustment.
    best = score_run("best", 0)
    six = score_run("six", 6)
    seven = score_run("seven", 7)
    far = score_run("far", 25)
    assert get_cell_values(benchrun.table(best, six), "bold") == {"best": [True], "six": [False]}
    bold = get_cell_values(benchrun.table(far, six, best, seven), "bold")
    assert bold == {"far": [False], "six": [True], "best": [True], "seven": [False]}
    assert benchrun.compare(far, six, best, seven).leaderboard[0].tied_with == ["six"]


def test_bold_marks_minimum_when_lower_is_better():
    benchmark = declare_benchmark(metrics={"error": ACCURACY | {"type": "mae"}})
    reports = [
        benchrun.score(
            benchmark, make_gold(*[1] * 9), make_predictions(*[value] * 9), meta={"model": value}
        )
        for value in (5, 2)
    ]
    assert get_cell_values(benchrun.table(*reports), "bold") == {"5": [False], "2": [True]}


def test_slice_columns_are_tested_independently(cli):
    score_run("m1", 0, output="1.json")
    score_run("m2", 10, output="2.json")
    assert cli("table 1.json 2.json --slice ward --output t.json").code == 0
    result = benchrun.report("t.json")
    assert get_cell_values(result, "value")["m2"] == [pytest.approx(2 / 3), 0, 1]
    assert get_cell_values(result, "bold")["m2"] == [False, False, True]
    assert get_cell_values(benchrun.table("1.json", slices="ward=west"), "n") == {"m1": [30, 20]}


def test_partial_runs_are_marked_and_untested_runs_are_not_bold():
    reports = [
        score_run("limited", 0, limit=10),
        score_run("complete", 3),
        score_run("truncated", 3, prediction_count=29),
        score_run("bare", 4, case_details=False),
    ]
    result = benchrun.table(*reports)
    assert list(get_cell_values(result, "marks").values()) == [
        [["partial", "untested"]],
        [[]],
        [["missing"]],
        [["untested"]],
    ]
    assert list(get_cell_values(result, "bold").values()) == [[False], [True], [True], [False]]
    assert "Only some of gold's cases were scored" in result.render()


@pytest.mark.parametrize(
    ("arguments", "expected_reason"),
    [({"cases": make_gold(*"a" * 29, "b")}, "its gold"), ({"exact": True}, "--exact")],
    ids=["gold", "option"],
)
def test_incomparable_runs_get_separate_columns(arguments, expected_reason):
    result = benchrun.table(
        score_run("m1", 0), score_run("m2", 15, **arguments), score_run("m3", 3, CASES[::-1])
    )
    assert get_cell_values(result, "n") == {"m1": [30, None], "m2": [None, 30], "m3": [30, None]}
    assert expected_reason in get_finding(result.findings, "table.apart").message
    assert "demo (2) cannot be compared with demo (1)" in result.render("tex")


def test_runs_without_model_are_named_after_predictions_file():
    files = [write_file(name, make_predictions("a")) for name in ("gpt-4.5.jsonl", "runs/o3.jsonl")]
    result = benchrun.table(
        *(benchrun.score(declare_benchmark(), make_gold("a"), file) for file in files)
    )
    assert list(get_cell_values(result, "value")) == ["gpt-4.5", "o3"]
    assert "--meta model=" in get_finding(result.findings, "table.names").message


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ("1.json", "are all runs of"),
        ("--metric acuracy", 'did you mean "accuracy"'),
        ("--slice wards", 'did you mean "ward"'),
        ("--slice ward=eas", 'did you mean "ward=east"'),
    ],
)
def test_usage_error_names_invalid_argument(cli, arguments, expected_text):
    score_run("m1", 0, output="1.json")
    result = cli(f"table 1.json {arguments}")
    assert (result.code, expected_text in result.err) == (2, True)


def test_table_entry_inconsistent_with_case_values_is_rejected():
    entry = benchrun.TableEntry("Own", "rate", 0.5, by_case=[1] * 30)
    with pytest.raises(benchrun.PluginError, match=r"0\.5.*by_case.*1\.0"):
        CellEstimator(score_run("m1", 0)).estimate_entry(entry)


def test_model_names_are_escaped_in_tex_markdown_and_html():
    result = benchrun.table(score_run(SPECIAL_NAME, 0), score_run("<b>x</b> | y", 20))
    assert r"{[}a\_b] \& 5\% \textbackslash{}x \#1 \{é\}" in result.render("tex")
    assert r"| \<b\>x\</b\> \| y |" in result.render("markdown")
    assert "&lt;b&gt;x" in result.render("html")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not installed")
def test_latex_output_compiles_with_special_characters():
    reports = (
        score_run("*first", 0),
        score_run(SPECIAL_NAME, 20, prediction_count=29),
        score_run('~^$<>|"`', 1, limit=9),
    )
    benchrun.table(*reports, slices="ward", output="t.tex")
    preamble = r"\documentclass{article}\usepackage{booktabs}"
    write_file("paper.tex", preamble + r"\begin{document}\input{t}\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)
    text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], text=True)
    for expected_text in ("*first", "b] & 5% \\x #1 {", "[U+901A] --", "1.000", "0.300"):
        assert expected_text in text


def test_saved_table_round_trips_and_ragged_rows_are_rejected():
    sample = ROOT / "tests/formats/with-kind/table-1.json"
    saved = json.loads(sample.read_text())
    jsonschema.validate(saved, msgspec.json.schema(benchrun.ScoreTable))
    loaded = benchrun.report(sample)
    assert loaded.to_dict() == saved
    assert all("small" in loaded.render(name) for name in ("markdown", "html", "tex", "csv"))
    saved["tables"][0]["rows"][0]["cells"].pop()
    with pytest.raises(benchrun.DataError, match="lacks a cell"):
        benchrun.report(write_file("ragged.json", json.dumps(saved)))


def test_tied_best_without_cases_does_not_block_paired_tests():
    result = benchrun.table(
        score_run("bare", 0, case_details=False), score_run("best", 0), score_run("near", 2)
    )
    assert get_cell_values(result, "bold") == {"bare": [True], "best": [True], "near": [True]}


def test_report_without_case_hashes_joins_column_with_same_gold():
    write_file("gold.jsonl", CASES)
    write_file("reversed.jsonl", CASES[::-1])
    unhashed = replace(
        score_run("old", 20, "gold.jsonl", case_details=True), case_hashes=msgspec.UNSET
    )
    others = [
        score_run(name, 0, f"{name}.jsonl", case_details=True) for name in ("reversed", "gold")
    ]
    for reports in permutations([unhashed, *others]):
        result = benchrun.table(*reports)
        assert get_cell_values(result, "bold") == {
            "old": [False],
            "reversed": [True],
            "gold": [True],
        }
        assert get_cell_values(result, "marks")["old"] == [[]]


def test_row_names_omit_common_path_prefix(tmp_path):
    paths = [tmp_path / model / "report.json" for model in ("m1", "m2")]
    for path in paths:
        benchrun.score(declare_benchmark(), make_gold("a"), make_predictions("a"), output=path)
    assert list(get_cell_values(benchrun.table(*paths), "value")) == [
        "m1/report.json",
        "m2/report.json",
    ]
