"""MedBench's multi-model tables in `benchrun table`."""

import json

import pytest

import benchrun
from helpers import write_file


def index_cells(result):
    """Return the first model's cells, by table title and then by column heading."""
    return {
        section.title.removeprefix("medbench: ").partition(" (")[0]: {
            column.heading: cell
            for column, cell in zip(section.columns, section.rows[0].cells, strict=True)
        }
        for section in result.tables[1:]
    }


def test_tables_match_authors_values_and_have_intervals(reference_data):
    directory = reference_data / "medbench-synthetic"
    expected = json.loads((directory / "expected.json").read_text())
    model = benchrun.score("medbench", directory, directory / "run", meta={"model": "model"})
    predictions = benchrun.baseline("medbench", directory, "oracle")
    oracle = benchrun.score("medbench", directory, predictions, meta={"model": "oracle"})
    tables = index_cells(benchrun.table(model, oracle))
    letters = "choice_letters"
    robustness = expected["robustness"]
    expected_cells = {
        ("accuracy by family", "B"): expected["categories"]["B"][letters]["accuracy"],
        ("macro-F1 by family", "C"): expected["categories"]["C"][letters]["macro_f1"],
        ("accuracy by dataset", "urgency"): (
            expected["datasets"]["urgency"]["variants"][letters]["accuracy"]
        ),
        ("robustness, share of decisions that flip", "OBS"): robustness["binary_ovr"]["flipped"],
        ("robustness, total variation", "numbers"): robustness["choice_numbers"]["tv"],
        ("abstention, NONE in place of the right option", "change in points"): (
            expected["none"]["delta_pp"]
        ),
        ("abstention, ABSTAIN as an extra option", "withheld"): (
            expected["abstain"]["abstention_rate"]
        ),
        ("selection with OBS, coverage by confidence", "≥ 0.80"): (
            expected["thresholds"]["binary_ovr"]["0.8"]["coverage"]
        ),
        ("selection with letters, accuracy by rank", "top 25%"): (
            expected["global_top"][letters]["25"]["accuracy"]
        ),
    }
    for (title, heading), value in expected_cells.items():
        cell = tables[title][heading]
        assert cell.value == pytest.approx(value, abs=1e-9)
        assert cell.ci95[0] < value < cell.ci95[1]
    without_interval = [
        name for table in tables.values() for name, cell in table.items() if not cell.ci95
    ]
    assert without_interval == ["variance of the four", "points, all"]
    family = tables["accuracy by family"]["B"]
    assert (family.bold, family.marks) == (False, [])  # tested, and worse than the oracle


def test_report_without_by_case_has_values_but_no_intervals():
    saved = benchrun.score("medbench").to_dict()
    del saved["details"]["by_case"]
    cell = index_cells(benchrun.table(write_file("old.json", json.dumps(saved))))[
        "accuracy by family"
    ]["B"]
    expected = saved["details"]["protocol"]["categories"]["B"]["choice_letters"]["accuracy"]
    assert (cell.value, cell.ci95) == (expected, None)


def test_private_report_or_selected_metric_gives_single_table():
    example = benchrun.example("medbench", "ex")
    private = benchrun.score("medbench", example.gold, example.predictions, private=True)
    assert len(benchrun.table(private).tables) == 1
    assert len(benchrun.table(benchrun.score("medbench"), metrics="macro_f1").tables) == 1
