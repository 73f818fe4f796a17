"""Headerless tables, and files with one answer per line."""

import json

import pandas as pd
import pytest

import benchrun
from helpers import (
    ACCURACY,
    declare_benchmark,
    get_finding,
    get_status_counts,
    make_gold,
    to_jsonl,
    write_file,
)

ROWS = [["first, text", "a"], ["second\n{\ntext", "b"], ["level", "c"], ["fourth", "level"]]
FRAME = pd.DataFrame(ROWS)
PREDICTIONS = [{"answer": answer} for answer in "abcx"]
GOLD = make_gold(*"abcd")


def declare_row_id_benchmark(**settings):
    return declare_benchmark(id="$row", **settings)


def score_accuracy(benchmark, gold, predictions):
    return benchrun.score(benchmark, gold, predictions, strict=True).metrics["accuracy"].value


HEADERLESS = {
    "g.csv": FRAME.to_csv(header=False, index=False),
    "g.tsv": FRAME.to_csv(header=False, index=False, sep="\t"),
    "semicolons.csv": "sep=;\n" + FRAME.to_csv(header=False, index=False, sep=";"),
    "one-line": json.dumps(ROWS),
    "indented.json": json.dumps(ROWS, indent=1),
    "wrapped.json": json.dumps({"rows": ROWS}),
    "g.jsonl": to_jsonl(ROWS),
}


@pytest.mark.parametrize("name", HEADERLESS)
def test_headerless_rows_require_declared_columns(name):
    write_file(name, HEADERLESS[name])
    assert (
        score_accuracy(declare_row_id_benchmark(columns=["text", "level"]), name, PREDICTIONS)
        == 0.75
    )
    write_file(name, HEADERLESS[name].replace("level", "d"))
    with pytest.raises(benchrun.DataError, match=r"header is missing.*columns: \["):
        score_accuracy(declare_row_id_benchmark(), name, PREDICTIONS)


def test_headerless_xlsx_uses_declared_columns():
    FRAME.to_excel("g.xlsx", header=False, index=False)
    assert (
        score_accuracy(declare_row_id_benchmark(columns=["text", "level"]), "g.xlsx", PREDICTIONS)
        == 0.75
    )


def test_answer_matching_option_name_is_not_header():
    rows = 'What is 1 + 1?,2,3,4,5,A\n"Which, of these, is last?",A,B,C,D,D\nFlat,w,level,y,z,B\n'
    names = ["text", *"ABCD"]
    benchmark = declare_row_id_benchmark(columns=[*names, "level"], visible=names)
    assert (
        score_accuracy(benchmark, write_file("g.csv", rows), write_file("p", "A\nD\nC\n")) == 2 / 3
    )
    with pytest.raises(benchrun.DataError, match="header is missing"):
        score_accuracy(declare_row_id_benchmark(visible=names), "g.csv", "p")


@pytest.mark.parametrize(
    "content",
    ["Level,Text\na,t\nb,u\n", '[["level", "text"], ["a", "t"], ["b", "u"]]'],
    ids=["table", "arrays"],
)
def test_header_overrides_declared_columns(content):
    assert (
        score_accuracy(
            declare_row_id_benchmark(columns=["text", "level"]),
            write_file("g", content),
            PREDICTIONS[:2],
        )
        == 1
    )


def test_header_with_unknown_names_warns():
    rows = "sentence,category\n" + "some words,a\nother words,b\n" * 3
    validation = benchrun.validate(
        declare_row_id_benchmark(columns=["text", "level"]), write_file("g", rows)
    )
    findings = validation.findings
    assert "looks like a header" in get_finding(findings, "gold.header").message


def test_row_width_mismatch_is_rejected():
    with pytest.raises(benchrun.DataError, match="names 2, but the rows have 3"):
        score_accuracy(
            declare_row_id_benchmark(columns=["text", "level"]),
            write_file("g", "t,u,a\nv,w,b\n"),
            PREDICTIONS,
        )
    findings = benchrun.validate(".", write_file("g", '["t", "a"]\n["u"]\n')).findings
    assert get_finding(findings, "gold.malformed").line == 2


def test_gold_accepts_single_label_column():
    benchmark = declare_row_id_benchmark(columns=["level"], visible=[])
    assert (
        score_accuracy(benchmark, write_file("labels.lst", "a\nb\nc, or not\nd\n\n"), PREDICTIONS)
        == 0.5
    )
    assert not benchrun.validate(benchmark, write_file("labels.lst", "a\n\nb\n")).ok


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", "a\nb\nc\nx\n"),
        ("no-last-line-end.txt", "a\nb\nc\nx"),
        ("windows.txt", "\ufeffa\r\nb\r\nc\r\nx\r\n\r\n"),
        ("prose.txt", 'a\nb\nc\n"x, y", he said\n'),
        ("code.txt", "a\nb\nc\n{x}\n"),
        ("p.csv", '"a"\n"b"\nc\n"x, y"\n'),
        ("p.json", '["a", "b", "c", "x"]'),
        ("p.jsonl", '"a"\n"b"\n"c"\n"x"\n'),
        ("wrapped.json", '{"model": "m", "predictions": ["a", "b", "c", "x"]}'),
    ],
    ids=lambda value: value if "." in value else "",
)
def test_positional_answers_are_read_in_each_format(name, content):
    report = benchrun.score(declare_row_id_benchmark(), GOLD, write_file(name, content))
    assert (report.metrics["accuracy"].value, get_status_counts(report)) == (0.75, (4, 0, 0))


@pytest.mark.parametrize(
    ("content", "expected_scores"),
    [("a\n\nc\nd\n", [1, 0, 1, 1]), ("\nb\nc\n\n", [0, 1, 1, 0]), ("a\nb\n\n\n\n\n", [1, 1, 0, 0])],
    ids=["in the middle", "at both ends", "more than gold needs"],
)
def test_blank_line_is_invalid_prediction(content, expected_scores):
    report = benchrun.score(
        declare_row_id_benchmark(), GOLD, write_file("p", content), case_details=True
    )
    assert [case.metrics["accuracy"] for case in report.cases] == expected_scores
    assert report.counts.invalid == expected_scores.count(0)


@pytest.mark.parametrize(
    "content",
    ["a\nb\nc\n", "pred\na\nb\nc\nd\n", "a\n\nb\n\nc\n\nd\n", "1,a\n2,b\n3,c\n4,d\n"],
    ids=["a line short", "an unknown header", "double spaced", "two columns"],
)
def test_misaligned_lines_are_rejected(content):
    with pytest.raises(benchrun.DataError):
        benchrun.score(declare_row_id_benchmark(), GOLD, write_file("p", content))


def test_positional_answers_require_row_ids():
    with pytest.raises(benchrun.DataError, match="header is missing"):
        benchrun.score(declare_benchmark(), GOLD, write_file("p", "a\nb\nc\nd\n"))


@pytest.mark.parametrize(
    ("metric", "levels", "content"),
    [
        ("numeric_match", [1250.5, 2], "1,250.5\n3,000.5\n"),
        ("set_f1", [["a", "b"], ["c"]], "a,b\nx,y\n"),
        ("set_f1", [["a", "b"], ["c"]], '["a", "b"]\n["x"]\n'),
        ("exact_match", ["Paris, France", "Rome"], "Paris, France\nMilan, Italy\n"),
    ],
    ids=["numbers", "lists", "JSON lists", "prose"],
)
def test_line_is_parsed_as_gold_type(metric, levels, content):
    benchmark = declare_row_id_benchmark(metrics={"accuracy": ACCURACY | {"type": metric}})
    report = benchrun.score(benchmark, make_gold(*levels), write_file("p.txt", content))
    assert (report.metrics["accuracy"].value, get_status_counts(report)) == (0.5, (2, 0, 0))


def test_bracketed_title_is_not_json_array():
    assert (
        score_accuracy(
            declare_row_id_benchmark(),
            write_file("g.csv", "[2024]\ntext,level\nt,a\n"),
            PREDICTIONS[:1],
        )
        == 1
    )


def test_headerless_tsv_allows_unclosed_quotes():
    rows = [
        f'{level}\t" We go , " he said {index} .\t" We went .\n'
        for index, level in enumerate("abab")
    ]
    plugin = declare_benchmark(id="$row", columns=["level", "text", "other"])
    report = benchrun.score(
        plugin, write_file("g.tsv", "".join(rows)), write_file("p", "a\nb\na\na\n")
    )
    assert report.value == 0.75
