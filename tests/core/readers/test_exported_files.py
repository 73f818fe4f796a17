"""Files as exported by data frame libraries, R and spreadsheets."""

import pprint
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import benchrun
from helpers import (
    ACCURACY,
    MACRO_F1,
    declare_benchmark,
    declare_metric,
    get_finding,
    get_status_counts,
    make_gold,
    make_predictions,
    to_jsonl,
    write_file,
)


def write_answer_cell(text):
    return write_file("p.csv", 'id,answer\nc1,"{}"\n'.format(text.replace('"', '""')))


@pytest.mark.parametrize(
    ("level", "text"),
    [
        ([1, 2], "[1 2]"),
        ([1.5, -2], "[ 1.5 -2.0]"),
        ([1, 2], "[np.int64(1), np.int64(2)]"),
        ([1, 2], "1;2"),
        (["a", "b"], "['a' 'b']"),
        (["a", "b"], '"a","b"'),
        (["a", "b"], "a -> b"),
        (["a, b"], "a, b"),
        (["a, b", "c"], "c, a, b"),
        ([], "set()"),
    ],
)
def test_list_cell_notations_are_parsed(level, text):
    report = benchrun.score(
        declare_metric("set_f1"), make_gold(level), write_answer_cell(text), exact=True
    )
    assert report.value == 1


@pytest.mark.parametrize(
    "table",
    [
        '"id,answer"\n"c1,a"\n"c2,""b, c"""\n',
        '# id,answer\nc1,a\nc2,"b, c"\n',
        '"id","answer"\n"1","c1","a"\n"2","c2","b, c"\n',
        'id,answer\nc1,a\nanswer,id\n"b, c",c2\n',
        'id,answer\nc1,a,\nc2,"b, c"\n',
        to_jsonl(make_predictions("a", "b, c")).replace("\n", "\\n"),
        "\n".join(
            pprint.pformat(row, width=12) for row in make_predictions("a", "b, c", why="x y z " * 5)
        ),
        "{'id': 'c1', 'answer': np.str_('a'), 'p': nan}\n{'id': 'c2', 'answer': 'b, c'}",
    ],
    ids=[
        "each row in quotes",
        "commented header",
        "R's row names",
        "concatenated files",
        "trailing separator",
        "escaped line ends",
        "pprint",
        "NumPy values",
    ],
)
def test_export_variants_score_identically(table):
    report = benchrun.score(
        declare_benchmark(), make_gold("a", "b, c"), write_file("p", table), strict=True
    )
    assert report.value == 1


def test_log_line_is_not_header():
    text = "run, id, 3\n" + to_jsonl(make_predictions("a"))
    assert benchrun.score(declare_benchmark(), make_gold("a"), write_file("p", text)).value == 1


def test_missing_comma_does_not_concatenate_answers():
    text = '{"id": "c1", "answer": ["a" "b"]}\n' + to_jsonl(make_predictions([], ["x"])[1:])
    report = benchrun.score(
        declare_metric("set_f1"), make_gold(["ab"], ["x"]), write_file("p", text)
    )
    assert get_status_counts(report) == (1, 0, 1)


def test_uneven_row_width_warns():
    table = "id,why,answer,note\nc1,sure,a,\nc2,well, maybe,b,\nc3,sure,c,\n"
    report = benchrun.score(declare_benchmark(), make_gold(*"abc"), write_file("p.csv", table))
    assert get_finding(report.findings, "predictions.uneven").line == 3


@pytest.mark.parametrize("cells", [("1.250", "2,5"), ("1,250", "2.5")])
def test_thousands_separator_is_inferred_from_column(cells):
    table = write_file("p.csv", "id;answer\nc1;{}\nc2;{}\n".format(*cells))
    assert benchrun.score(declare_metric("numeric_match"), make_gold(1250, 2.5), table).value == 1


def test_number_matches_text_with_trailing_zero():
    table = write_file("g.csv", "id,text,level\nc1,x,1.50\n")
    assert benchrun.score(declare_benchmark(), table, make_predictions(1.5), exact=True).value == 1
    report = benchrun.score(
        declare_benchmark(), make_gold(1.5, "x")[:2], write_answer_cell("1.50"), exact=True
    )
    assert report.value == 0.5


def test_dotted_keys_are_read_from_columns():
    level = {"E11": "a", "E11.9": "b", "I10.1": 1.5}
    table = write_file("p.csv", "id,Answer.E11,Answer.E11.9,Answer.I10.1\nc1,a,b,1.50\n")
    report = benchrun.score(declare_metric("mapping_accuracy"), make_gold(level), table, exact=True)
    assert report.value == 1


def test_pandas_and_numpy_values_are_converted():
    frame = pd.DataFrame({"answer": np.array([0.1, 0.7], "float32")})
    frame.index = pd.RangeIndex(1, 3, name="id")
    frame.to_parquet("p.parquet")
    cases = make_gold(0.1, 0.7, id=[1, 2])
    assert benchrun.score(declare_metric("numeric_match"), cases, "p.parquet").value == 1
    report = benchrun.score(declare_benchmark(), make_gold(0.1), make_predictions(np.float32(0.1)))
    assert report.value == 1
    predictions = make_predictions(pd.NA, pd.NaT, pd.Timestamp("2024-01-02"))
    report = benchrun.score(
        declare_benchmark(), make_gold("<NA>", "NaT", "2024-01-02"), predictions
    )
    assert [case.metrics["accuracy"] for case in report.cases] == [0, 0, 1]
    with pytest.raises(benchrun.DataError, match='orient="records"'):
        benchrun.score(
            declare_benchmark(), cases, write_file("p.json", frame.reset_index().to_json())
        )


def test_metric_functions_accept_arrays_and_decimals():
    assert benchrun.set_f1([1, 2], np.array([2, 1])) == 1
    assert benchrun.sequence_similarity(np.array([1, 2]), np.array([2, 1])) == 0.5
    assert benchrun.exact_match(np.array(["a", "b"]), "b") == 1
    assert benchrun.numeric_match(0.1, Decimal("0.10")) == 1


def test_non_western_legacy_encoding_warns():
    table = write_file("p.csv", "id,answer\nc1,грипп\n".encode("cp1251"))
    report = benchrun.score(declare_benchmark(), make_gold("грипп"), table)
    assert get_finding(report.findings, "predictions.encoding").severity == "warning"


def test_row_number_conflicting_with_position_is_rejected():
    predictions = [{"row_id": 1, "answer": "b"}, {"row_id": 0, "answer": "a"}]
    with pytest.raises(benchrun.DataError, match='"row_id" numbers them in another order'):
        benchrun.score(declare_benchmark(id="$row"), make_gold(*"ab"), predictions)


def test_shuffled_gold_keeps_row_numbers():
    cases = make_gold("b", "a", **{"$row": [2, 1]})
    predictions = [{"$row": 1, "answer": "a"}, {"$row": 2, "answer": "b"}]
    assert benchrun.score(declare_benchmark(id="$row"), cases, predictions).value == 1
    assert [view["$row"] for view in benchrun.blind(declare_benchmark(id="$row"), cases)] == [2, 1]


def test_partial_zero_based_ids_are_rejected():
    predictions = [{"id": index, "answer": "a"} for index in range(3)]
    with pytest.raises(benchrun.DataError, match="count from 0"):
        benchrun.score(declare_benchmark(), make_gold(*"abcde", id=[1, 2, 3, 4, 5]), predictions)


def test_malformed_repeat_stays_in_denominator():
    text = to_jsonl(make_predictions("a", run=1)) + '{"id": "c1", "run": 2, "answer": oops}\n'
    report = benchrun.score(declare_benchmark(repeat="run"), make_gold("a"), write_file("p", text))
    assert report.value == 0.5


def test_prediction_schema_accepts_coercible_values():
    reply = {"properties": {"id": {"type": "string"}, "answer": {"enum": ["a", "b"]}}}
    reply["properties"]["p"] = {"anyOf": [{"type": "number"}, {"type": "null"}]}
    write_file("s.json", [{"$ref": "#/$defs/reply", "$defs": {"reply": reply}}])
    benchmark = declare_benchmark(schemas={"prediction": "s.json"})
    cases = make_gold("a", id=[1])
    assert benchrun.score(benchmark, cases, [{"id": 1, "answer": " A"}]).value == 1
    report = benchrun.score(benchmark, cases, write_file("p.csv", "id,answer,p\n1,a,0.5\n"))
    assert report.value == 1


def test_invalid_answer_for_one_metric_does_not_affect_another():
    benchmark = declare_benchmark(metrics={"any": ACCURACY, "all": ACCURACY | {"type": "set_f1"}})
    report = benchrun.score(benchmark, make_gold(["a", "b"]), make_predictions("a"))
    assert (report.value, report.metrics["all"].value) == (1, 0)


def test_macro_f1_reports_excluded_cases():
    benchmark = declare_benchmark(metrics={"f": MACRO_F1})
    report = benchrun.score(benchmark, make_gold(["a", "b"], "a"), make_predictions(*"aa"))
    assert "leaves out 1 case" in get_finding(report.findings, "gold.any_of").message


def test_visible_list_path_cannot_expose_answer():
    metrics = {"m": ACCURACY | {"gold": "turns.1.text"}}
    with pytest.raises(benchrun.UsageError, match="would show a model the answer"):
        benchrun.describe(declare_benchmark(metrics=metrics, visible=["turns.text"]))
    assert benchrun.describe(declare_benchmark(metrics=metrics, visible=["turns.0.text"])).visible


def test_yaml_labels_keep_trailing_zeros():
    metric = "{type: exact_match, gold: level, prediction: answer}"
    benchmark = write_file(
        "b.yaml", f"name: x\nversion: 1\nlabels: [1.1, 1.10]\nmetrics:\n m: {metric}"
    )
    report = benchrun.score(benchmark, make_gold("1.10", "1.10"), make_predictions("1.10", 1.1))
    assert report.value == 0.5


def test_closed_schema_allows_repeat_field():
    write_file("s.json", [{"properties": {"id": {}, "answer": {}}, "additionalProperties": False}])
    predictions = make_predictions("a", run=1) + make_predictions("b", run=2)
    benchmark = declare_benchmark(schemas={"prediction": "s.json"})
    assert benchrun.score(benchmark, make_gold("a"), predictions, repeat_field="run").value == 0.5
