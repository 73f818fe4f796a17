"""Blinding, templates, baselines, and Python values as input."""

import enum
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

import benchrun
from helpers import declare_benchmark, declare_metric, make_gold, read_jsonl, write_file

CASE = {
    "id": 7,
    "text": "chest pain",
    "level": "SECRET",
    "remark": "the answer is SECRET",
    "options": [{"text": "a", "why": "SECRET"}, {"text": "b"}],
    "vitals": {"pulse": 90, "verdict": "SECRET", "pad": None},
}


def test_blinding_is_an_allow_list():
    benchmark = declare_benchmark(visible=["text", "options.text", "vitals.pulse"])
    assert list(benchrun.blind(benchmark, [CASE])) == [
        {
            "id": 7,
            "text": "chest pain",
            "options": [{"text": "a"}, {"text": "b"}],
            "vitals": {"pulse": 90},
        }
    ]
    assert list(benchrun.template(benchmark, [CASE])) == [{"id": 7, "answer": None}]


def test_conditions_hide_and_show_fields():
    conditions = {"less": {"hide": ["text", "vitals.verdict"]}, "more": {"show": ["remark"]}}
    benchmark = declare_benchmark(visible=["text", "vitals"], conditions=conditions)
    assert list(benchrun.blind(benchmark, [CASE], condition="less")) == [
        {"id": 7, "vitals": {"pulse": 90}}
    ]
    assert "remark" in next(iter(benchrun.blind(benchmark, [CASE], condition="more")))
    with pytest.raises(benchrun.UsageError, match='did you mean "less"'):
        benchrun.blind(benchmark, [CASE], condition="les")


def test_row_numbers_use_prediction_id_field():
    benchmark = declare_benchmark(id="$row", prediction_id="case", repeat="run")
    assert list(benchrun.blind(benchmark, make_gold("a"))) == [{"case": 1, "text": "text 1"}]
    assert list(benchrun.template(benchmark, make_gold("a"))) == [
        {"case": 1, "run": 1, "answer": None}
    ]


def test_blinded_output_is_strict_jsonl():
    benchrun.blind(
        declare_benchmark(),
        make_gold("a", text=[["a\u2028b\ud83d", float("nan")]]),
        output="b.jsonl",
    )
    assert len(Path("b.jsonl").read_text("utf-8").splitlines()) == 1
    assert read_jsonl("b.jsonl")[0]["text"] == ["a\u2028b\ud83d", None]


def test_numpy_decimal_and_enum_values_are_accepted():
    Level = enum.Enum("Level", {"HIGH": 3})
    values = [np.float32(0.5), Decimal("2.0"), Level.HIGH]
    predictions = ({"id": np.int64(n), "answer": value} for n, value in enumerate(values))
    cases = iter(make_gold(0.5, 2, 3, id=range(3)))
    assert (
        benchrun.score(declare_metric("numeric_match"), cases, predictions, exact=True).value == 1
    )
    with pytest.raises(benchrun.UsageError, match="iterable of dicts"):
        benchrun.score(declare_benchmark(), make_gold("a"), 7)
    assert benchrun.score(declare_benchmark(), make_gold("a"), {"c1": "a"}).value == 1


def test_gold_modified_between_reads_is_rejected():
    records = benchrun.blind(declare_benchmark(), write_file("g", make_gold("a", "b")))
    write_file("g", make_gold("a"))
    with pytest.raises(benchrun.DataError, match="changed while being read"):
        list(records)
