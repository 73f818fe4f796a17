"""Workbooks give the same result as JSON."""

import sys
import zipfile

import openpyxl
import pytest

import benchrun
from benchrun.readers import limits
from helpers import (
    declare_benchmark,
    declare_metric,
    get_finding,
    make_gold,
    make_predictions,
    write_file,
)


def write_workbook(name, *rows, edit=(b"", b"")):
    """Write a workbook. `edit` is an (old, new) XML replacement for what openpyxl cannot write."""
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save("draft.xlsx")
    with (
        zipfile.ZipFile("draft.xlsx") as draft,
        zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as edited,
    ):
        for part in draft.namelist():
            edited.writestr(part, draft.read(part).replace(*edit))
    return name


def test_xlsx_sheet_and_header_are_detected():
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("answers")
    for row in (["Run 3"], [], ["ID", "Answer"], [1.0, "007"], [2, 5], [], [3, "NA"], [9, "x"]):
        sheet.append(row)
    workbook.save("p.xlsx")
    report = benchrun.score(declare_benchmark(), make_gold("007", "5", "b", id=[1, 2, 3]), "p.xlsx")
    assert [case.metrics["accuracy"] for case in report.cases] == [1, 1, 0]
    assert get_finding(report.findings, "predictions.unknown").line == 8

    workbook.copy_worksheet(sheet)
    workbook.save("p.xlsx")
    with pytest.raises(benchrun.DataError, match="sheets answers, answers Copy"):
        benchrun.score(declare_benchmark(), make_gold("a"), "p.xlsx")


def test_missing_xlsx_extra_suggests_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(benchrun.UsageError, match="pip install openpyxl"):
        benchrun.score(declare_benchmark(), make_gold("a"), write_file("p.xlsx", b"PK\x03\x04"))


@pytest.mark.parametrize(("text", "number"), [("12,5", 12.5), ("1.250.000", 1250000)])
def test_numeric_cells_ignore_inferred_decimal_mark(text, number):
    predictions = write_workbook(
        "p.xlsx", ["id", "answer"], ["c1", 3.142], ["c2", 2.718], ["c3", text]
    )
    cases = make_gold(3.142, 2.718, number)
    report = benchrun.score(declare_metric("numeric_match"), cases, predictions, strict=True)
    assert report.value == 1


def test_decimal_mark_inferred_from_numeric_cells_warns():
    predictions = write_workbook("p.xlsx", ["id", "answer"], ["c1", 2.5], ["c2", "1,250"])
    report = benchrun.score(declare_metric("numeric_match"), make_gold(2.5, 1250), predictions)
    assert (report.value, get_finding(report.findings, "predictions.numbers").line) == (1, 3)


@pytest.mark.parametrize("role", ["gold", "predictions"])
def test_column_of_uncached_formulas_is_rejected(role):
    inputs = {"gold": make_gold("2"), "predictions": make_predictions("2")}
    inputs[role] = write_workbook(
        "f.xlsx", ["id", "text", "level", "answer"], ["c1", "x", "=1+1", "=1+1"]
    )
    with pytest.raises(benchrun.DataError, match=r"1 formula with no saved value, .* in [CD]2"):
        benchrun.score(declare_benchmark(), inputs["gold"], inputs["predictions"])


def test_uncached_formula_invalidates_only_its_cell():
    predictions = write_workbook(
        "p.xlsx", ["id", "answer", "unused"], ["c1", "a", "=1"], ["c2", "=1+1", "=1"]
    )
    report = benchrun.score(declare_benchmark(), make_gold("a", "2"), predictions)
    assert (report.value, get_finding(report.findings, "predictions.formulas").line) == (0.5, 3)


@pytest.mark.parametrize(
    ("cell_xml", "value"),
    [(b'"B2"><f>1+1</f><v>2</v>', 1), (b'"B2" t="str"><f>1+1</f><v></v>', 0), (b'"B2">', 0)],
    ids=["a number", "empty text", "an empty cell"],
)
def test_cached_formula_value_is_read(cell_xml, value):
    edit = (b'"B2" t="n"><v>7</v>', cell_xml)
    predictions = write_workbook("p.xlsx", ["id", "answer"], ["c1", 7], edit=edit)
    report = benchrun.score(declare_benchmark(), make_gold("2"), predictions)
    assert report.value == value
    assert "predictions.formulas" not in {finding.check for finding in report.findings}


def test_oversized_xlsx_cell_is_rejected_before_loading(monkeypatch):
    predictions = write_workbook(
        "p.xlsx", ["id", "answer"], ["c1", "HUGE"], edit=(b"HUGE", b"x" * 70_000_000)
    )
    monkeypatch.delattr(openpyxl, "load_workbook")
    with pytest.raises(benchrun.DataError, match=r"a cell in .* is over the limit of 64 MiB"):
        benchrun.score(declare_benchmark(), make_gold("a"), predictions)


def test_xlsx_decompression_bomb_is_rejected(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1_000_000)
    rows = [[f"c{index}", "LONG"] for index in range(1, 101)]
    predictions = write_workbook("p.xlsx", ["id", "answer"], *rows, edit=(b"LONG", b"x" * 300_000))
    with pytest.raises(benchrun.DataError, match="unpacks to over the limit"):
        benchrun.score(declare_benchmark(), make_gold("a"), predictions)
