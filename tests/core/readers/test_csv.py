"""CSV gives the same result as JSON."""

import csv
import io
from dataclasses import replace
from random import Random

import pandas as pd
import pytest

import benchrun
from benchrun.datatypes.records import Batch
from benchrun.readers import delimited
from benchrun.readers.records import read_batches
from benchrun.readers.sources import open_source
from helpers import (
    ACCURACY,
    declare_benchmark,
    declare_metric,
    get_finding,
    get_status_counts,
    make_gold,
    make_predictions,
    write_file,
)

GOLD = make_gold("007", "NA", "café, au lait", "two\nlines")
TABLE = 'id,answer\nc1,007\nc2,NA\nc3,"café, au lait"\nc4,"two\nlines"\n'
SEMICOLONS = 'id;answer\nc1;007\nc2;NA\nc3;café, au lait\nc4;"two\nlines"\n'
CSV_VARIANTS = {
    "plain": TABLE,
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title rows": "Results, run 3\n[exported]\n,\n" + TABLE,
    "empty rows": TABLE.replace("c2", "\n,\n  \nc2") + ",\n,\n",
    "header as words": TABLE.replace("id,answer", " ID ,Answer "),
    "spaces after separators": TABLE.replace("id,", "id, ")
    .replace("1,", "1, ")
    .replace(',"', ', "'),
    "a space before a quote": TABLE.replace('c3,"', 'c3, "'),
    "repeated header": TABLE.replace("c3", "id,answer\nc3"),
    "index column": ",id,answer\n"
    + TABLE.partition("\n")[2].replace("c1", "0,c1").replace("\nc", "\n1,c"),
    "CRLF and BOM": TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": TABLE.replace("\n", "\r"),
    "UTF-16": TABLE.encode("utf-16"),
    "Windows-1252": TABLE.encode("cp1252"),
    "code fence": f"```csv\n{TABLE}```",
}


@pytest.mark.parametrize("content", CSV_VARIANTS.values(), ids=CSV_VARIANTS)
def test_csv_dialects_score_identically(content):
    report = benchrun.score(
        declare_benchmark(), GOLD, write_file("p.csv", content), strict=True, exact=True
    )
    assert [case.predicted["answer"] for case in report.cases] == [case["level"] for case in GOLD]
    assert report.value == 1


def test_unquoted_tsv_keeps_quote_characters():
    table = 'id\ttext\tlevel\nc1\t"Hello, she said\ta\nc2\t"Yes" or no\tb\n'
    views = benchrun.blind(declare_benchmark(), write_file("g.tsv", table))
    assert [view["text"] for view in views] == ['"Hello, she said', '"Yes" or no']


@pytest.mark.parametrize("row", ['c2,"b', "c2,Sorry, I cannot"])
def test_malformed_row_invalidates_only_itself(row):
    table = f'id,answer\nc1,a\n{row}\nc3,c\nc4,"d"\n'
    report = benchrun.score(declare_benchmark(), make_gold(*"abcd"), write_file("p.csv", table))
    assert (report.value, get_status_counts(report)) == (0.75, (3, 0, 1))
    assert get_finding(report.findings, "predictions.malformed").line == 3


def test_duplicate_column_names_are_rejected():
    with pytest.raises(benchrun.DataError, match=r'p\.csv:1: columns 2 and 3 are both "answer"'):
        benchrun.score(
            declare_benchmark(), make_gold("a"), write_file("p.csv", "id,answer,answer\nc1,a,b\n")
        )


@pytest.mark.parametrize(
    ("metric_type", "level", "cell", "value"),
    [
        ("exact_match", 1, "1", 1),
        ("exact_match", 1, "1.0", 1),
        ("exact_match", 1, "true", 0),
        ("exact_match", "007", "007", 1),
        ("exact_match", "1.10", "1.1", 0),
        ("exact_match", True, "TRUE", 1),
        ("exact_match", [2, 3], "3", 1),
        ("numeric_match", 1250.5, "1,250.5", 1),
        ("numeric_match", 1250.5, "1.250,5", 1),
        ("numeric_match", 1250.5, "1\xa0250,5", 1),
        ("numeric_match", 1250000, "1,250,000", 1),
        ("numeric_match", 0.125, "0,125", 1),
        ("numeric_match", -3, "\N{MINUS SIGN}3", 1),
        ("numeric_match", 102, "10²", 0),
        ("set_f1", ["a", "b"], '["b", "a"]', 1),
        ("set_f1", ["a", "b"], "['b', 'a']", 1),
        ("set_f1", ["a", "b"], "[b, a]", 1),
        ("set_f1", ["a, b", "c"], "a, b; c", 1),
        ("set_f1", [], "[]", 1),
        ("set_f1", [], "", 0),
        ("sequence_similarity", ["a", "b"], "b|a", 0.5),
        ("mapping_accuracy", {"x": 1, "y": 2}, '{"x": 1, "y": 3}', 0.5),
    ],
)
def test_cells_are_parsed_as_gold_type(metric_type, level, cell, value):
    table = 'id,answer\nc1,"{}"\n'.format(cell.replace('"', '""'))
    report = benchrun.score(
        declare_metric(metric_type), make_gold(level), write_file("p.csv", table), exact=True
    )
    assert report.value == value


def test_ambiguous_number_is_invalid():
    benchmark = declare_metric("numeric_match")
    report = benchrun.score(
        benchmark, make_gold(1.25), write_file("p.csv", "id;answer\nc1;1,250\n")
    )
    assert report.value == 1
    for level in (1.25, 1250):
        report = benchrun.score(
            benchmark, make_gold(level), write_file("p.csv", 'id,answer\nc1,"1,250"\n')
        )
        assert (report.value, get_finding(report.findings, "predictions.invalid").line) == (0, 2)


def test_gold_cells_match_json_answers():
    table = write_file("g.csv", "id,text,level\nc1,x,1\nc2,y,007\nc3,z,True\n")
    report = benchrun.score(declare_benchmark(), table, make_predictions(1, 7, True), exact=True)
    assert [case.metrics["accuracy"] for case in report.cases] == [1, 0, 1]


def test_dotted_columns_become_nested_fields():
    benchmark = declare_benchmark(metrics={"m": ACCURACY | {"prediction": "reply.label"}})
    report = benchrun.score(
        benchmark, make_gold("a", "b"), write_file("p", "id,reply.label\nc1,a\nc2,a")
    )
    assert report.value == 0.5
    table = write_file("p", "id,answer.x,answer.y\nc1,a,c\n")
    report = benchrun.score(
        declare_metric("mapping_accuracy"), make_gold({"x": "a", "y": "b"}), table
    )
    assert report.value == 0.5


def test_single_column_keeps_commas_and_quoted_blanks():
    table = write_file("p.csv", 'answer\na, b\n""\nc\n')
    report = benchrun.score(declare_benchmark(id="$row"), make_gold("a, b", "b", "c"), table)
    assert [case.metrics["accuracy"] for case in report.cases] == [1, 0, 1]


def read_csv_batches(path, role="predictions", **fields):
    source = replace(open_source(path, role), fields={"id": "id", "answer": "text"} | fields)
    return [item for item in read_batches(source) if isinstance(item, Batch)]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL], ids=["minimal", "all"])
def test_multiline_cells_round_trip_across_batches(quoting):
    random = Random(0)
    text = io.StringIO()
    pieces = ["a", "b, c", '"', "\n", "\n\n", "---", "\n\ufeff", "\u2028", "```", "x" * 50]
    cells = ["x" + "".join(random.choices(pieces, k=6)) for _ in range(6000)]
    csv.writer(text, quoting=quoting).writerows([("id", "answer"), *enumerate(cells)])
    batches = read_csv_batches(write_file("p.csv", text.getvalue()))
    assert 3 < len(batches) < 20
    assert [row["answer"] for batch in batches for row in batch.rows] == cells
    assert batches[-1].lines[-1] == 6001 + "".join(cells[:-1]).count("\n")


def test_irregular_row_does_not_unbatch_adjacent_rows():
    rows = ["id,answer", "1,a", "2", "3,c,", "4,d,e", '5,"f', "6,g", "", "7,h"]
    batches = read_csv_batches(write_file("p.csv", "\n".join(rows)))
    assert [(batch.lines, bool(batch.problem)) for batch in batches] == [
        ([2, 3, 4], False),
        ([5], True),
        ([6], True),
        ([7, 9], False),
    ]


@pytest.mark.parametrize(
    ("cell", "kind", "has_nulls"),
    [
        pytest.param("null", "text", False, id="the word"),
        pytest.param("1.5", "number", False, id="a number"),
        pytest.param("[1]", "list", False, id="a list"),
        pytest.param(" ", "text", True, id="a blank"),
        pytest.param('"{""a"": null}"', "mapping", True, id="inside JSON"),
        pytest.param("[{'a': None}]", "list", True, id="inside Python"),
    ],
)
def test_batch_has_nulls_flag_tracks_cells(cell, kind, has_nulls):
    (batch,) = read_csv_batches(write_file("p.csv", f"id,answer\n1,{cell}\n"), answer=kind)
    assert batch.has_nulls == has_nulls


def test_unclosed_quotes_are_split_in_linear_time(monkeypatch):
    lines_split = []
    reader = csv.reader

    def record_line(line):
        lines_split.append(line)
        return line

    def counting_reader(lines, **dialect):
        return reader(map(record_line, lines), **dialect)

    monkeypatch.setattr(delimited.csv, "reader", counting_reader)
    batches = read_csv_batches(write_file("p.csv", "id,answer,size,note\n" + '1,a,5"," x\n' * 1000))
    assert sum(len(batch.rows) for batch in batches) == 1000
    assert len(lines_split) < 5000  # searching from each line to the end would split 500,000


def test_thousands_of_dotted_columns_are_read():
    level = {f"E{index}.{index}": "a" for index in range(4000)}
    header = ",".join(f"answer.{key}" for key in level)
    table = write_file("p.csv", f"id,{header}\nc1{',a' * 3000}{',b' * 1000}\n")
    assert benchrun.score(declare_metric("mapping_accuracy"), make_gold(level), table).value == 0.75


@pytest.mark.parametrize("method_name", ["to_csv", "to_excel", "to_parquet"])
@pytest.mark.parametrize("order", [[2, 0, 1], slice(None, None, -1)], ids=["shuffled", "reversed"])
@pytest.mark.parametrize("role", ["gold", "predictions"])
def test_dataframe_index_becomes_row_labels(method_name, order, role):
    frame = pd.DataFrame(make_predictions(*"abc")).iloc[order]
    getattr(frame, method_name)("table.xlsx")
    (batch,) = read_csv_batches("table.xlsx", role)
    assert list(map(int, batch.row_labels)) == list(frame.index)
    assert set(batch.rows[0]) - {"__index_level_0__"} == {"id", "answer"}


@pytest.mark.parametrize(
    ("table", "labels"),
    [
        pytest.param('"","id","answer"\n"2","c2","b"\n"1","c1","a"\n', ["2", "1"], id="write.csv"),
        pytest.param('"id","answer"\n"1","c1","a"\n"2","c2","b"\n', ["1", "2"], id="write.table"),
        pytest.param(",id,answer\n,c1,a\n", [], id="empty index column"),
        pytest.param("id,answer\nc1,a\n", [], id="no index"),
    ],
)
def test_r_row_names_become_row_labels(table, labels):
    (batch,) = read_csv_batches(write_file("p.csv", table))
    assert list(batch.row_labels) == labels


def read_number_column(separator, cells):
    """Return the parsed values of a numeric column, and the findings about it."""
    rows = "".join(f'c{index}{separator}"{cell}"\n' for index, cell in enumerate(cells))
    source = open_source(write_file("p.csv", f"id{separator}answer\n{rows}"), "predictions")
    items = list(benchrun.read_records(replace(source, fields={"id": "id", "answer": "number"})))
    values = [item.data["answer"] for item in items if isinstance(item, benchrun.Record)]
    return values, [item for item in items if isinstance(item, benchrun.Finding)]


COLUMNS = {
    "points group": (";", ["1.250", "1.250.000"], [1250, 1250000], None),
    "commas group": (";", ["1,250", "1,250,000"], [1250, 1250000], None),
    "commas group in a file of commas": (",", ["1,250", "1,250,000"], [1250, 1250000], None),
    "grouped, with a fraction": (",", ["1.250", "2,125", "1.250,500"], [1250, 2.125, 1250.5], None),
    "a program's output": (";", ["3.142", "2.718"], [3.142, 2.718], None),
    "English": (",", ["1,250", "2.5", "3.142"], [1250, 2.5, 3.142], None),
    "unambiguous decimal comma": (",", ["1,250", "1 000,5"], [1.25, 1000.5], None),
    "text is no evidence": (",", ["3.142", "1,2,3"], [3.142, "1,2,3"], None),
    "German, or mixed": (",", ["3.142", "12,5"], [3142, 12.5], "3.142 is read as 3142"),
    "English, or mixed": (";", ["3,142", "12.5"], [3142, 12.5], "3,142 is read as 3142"),
    "mixed, with no evidence": (";", ["3.142", "2,718"], [3.142, 2.718], "mixes decimal marks"),
    "mixed": (",", ["3.142", "2.5", "12,5"], [3.142, 2.5, 12.5], "mixes decimal marks"),
}


@pytest.mark.parametrize(
    ("separator", "cells", "values", "expected_warning"), COLUMNS.values(), ids=COLUMNS
)
def test_decimal_mark_is_inferred_from_whole_column(separator, cells, values, expected_warning):
    padding = 3000  # more than one batch
    cells = [cells[0]] * padding + cells
    values = [values[0]] * padding + values
    for step in (1, -1):
        batches, warnings = read_number_column(separator, cells[::step])
        assert batches == values[::step]
        assert [
            (finding.check, finding.severity, expected_warning in finding.message)
            for finding in warnings
        ] == ([("predictions.numbers", "warning", True)] if expected_warning else [])


@pytest.mark.parametrize("cell", ["[1, 2]", "[a, b]", "[1 2]", "[3]"])
def test_bracketed_gold_cell_stays_text_with_warning(cell):
    table = write_file("g.csv", f'id,text,level\nc1,"[x, y]",a\nc2,y,"{cell}"\nc3,z,"{cell}"\n')
    report = benchrun.score(declare_benchmark(), table, make_predictions("a", cell, "a"))
    assert (report.value, get_finding(report.findings, "gold.brackets").line) == (2 / 3, 3)


def test_unambiguous_gold_cells_do_not_warn():
    table = write_file("g.csv", 'id,text,level\nc1,x,[MASK]\nc2,y,"[""a"", ""b""]"\n')
    report = benchrun.score(
        declare_benchmark(), table, make_predictions("[MASK]", "b"), strict=True
    )
    assert report.value == 1
    write_file("s.json", [{"properties": {"level": {"type": "string"}}}])
    table = write_file("g.csv", 'id,text,level\nc1,x,"[0, 1]"')
    benchmark = declare_benchmark(schemas={"gold": "s.json"})
    assert benchrun.score(benchmark, table, make_predictions("[0, 1]"), strict=True).value == 1


@pytest.mark.parametrize("separator", ["\t", ","])
def test_separator_missing_in_every_row_is_error(separator):
    rows = [["id", "text", "answer", "reply"], ["c1", "ab", "yes"], ["c2", "cd", "no"]]
    path = write_file("p.csv", "".join(separator.join(row) + "\n" for row in rows))
    with pytest.raises(benchrun.DataError) as error:
        benchrun.score(declare_benchmark(), make_gold("a", "b"), path)
    assert get_finding(error.value.findings, "predictions.uneven").line == 2
