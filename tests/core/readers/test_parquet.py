"""Parquet gives the same result as JSON."""

import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import benchrun
from benchrun.readers import limits
from benchrun.readers.records import read_batches
from benchrun.readers.sources import open_source
from helpers import declare_benchmark, declare_metric, make_gold, make_predictions


def round_trip_column(column, **options):
    pq.write_table(pa.table({"x": column}), "t.parquet", **options)
    return list(read_batches(open_source("t.parquet", "gold")))


def test_null_padded_structs_do_not_change_score():
    cases = make_gold({"x": "a"}, {"y": "b", "z": "c"})
    pq.write_table(pa.Table.from_pylist(cases), "g.parquet")
    assert pq.read_table("g.parquet").to_pylist()[0]["level"]["y"] is None
    predictions = make_predictions({"x": "a"}, {"y": "b"})
    report = benchrun.score(declare_metric("mapping_accuracy"), "g.parquet", predictions)
    assert report.value == 0.75


FLOAT = pa.float32()
TENSOR = pa.FixedShapeTensorArray.from_numpy_ndarray(np.array([[0.1, 0.7]], "float32"))
COLUMNS = {
    "float32": (pa.array([0.1, None], FLOAT), [0.1, None]),
    "float16": (pa.array(np.array([0.1, 0, 2.5], "float16")), [0.1, 0, 2.5]),
    "in a list": (pa.array([[0.1], None, [], [0.7]], pa.list_(FLOAT)), [[0.1], None, [], [0.7]]),
    "in a fixed list": (pa.array([[0.1], [0.7]], pa.list_(FLOAT, 1)), [[0.1], [0.7]]),
    "in a tensor": (TENSOR, [[0.1, 0.7]]),
    "in a struct": (pa.array([(0.1,), None], pa.struct({"p": FLOAT})), [{"p": 0.1}, None]),
    "in a map": (pa.array([{1: 0.1}, {}], pa.map_(pa.int8(), FLOAT)), [{"1": 0.1}, {}]),
    "in structs in a list": (
        pa.array([[(0.1,), (None,)]], pa.large_list(pa.struct({"p": FLOAT}))),
        [[{"p": 0.1}, {"p": None}]],
    ),
    "a map of texts": (
        pa.array([{"a": "b", "c": "d"}, None], pa.map_(pa.string(), pa.string())),
        [{"a": "b", "c": "d"}, None],
    ),
    "texts in a struct": (pa.array([{"a": ["b"], "c": "d"}]), [{"a": ["b"], "c": "d"}]),
    "JSON": (pa.array(["[1]"], pa.json_()), ["[1]"]),
    "categories": (pa.array(["a", "b", "a"]).dictionary_encode(), ["a", "b", "a"]),
    "decimals": (pa.array([Decimal("1.50"), Decimal(2)]), [1.5, 2]),
    "bytes": (pa.array([b"a"]), ["a"]),
    "dates": (pa.array([datetime.date(2024, 1, 2)]), ["2024-01-02"]),
    "nothing": (pa.nulls(1), [None]),
}


@pytest.mark.parametrize(("column", "values"), COLUMNS.values(), ids=COLUMNS)
def test_arrow_types_convert_to_json_values(column, values):
    long_column = pa.concat_arrays([column] * 3000)
    batches = round_trip_column(long_column, row_group_size=2520)
    assert [row["x"] for batch in batches for row in batch.rows] == values * 3000
    assert [line for batch in batches for line in batch.lines] == list(
        range(1, len(long_column) + 1)
    )
    assert {batch.has_nulls for batch in batches} == {"None" in str(values)}


@pytest.mark.parametrize(
    "arrow_type",
    [pa.timestamp("ns"), pa.timestamp("ns", "Europe/Paris"), pa.duration("ns")],
    ids=str,
)
def test_nanosecond_values_match_pandas_isoformat(arrow_type):
    column = pa.array([0, 1, -1001, 5000, 10**9, -(10**8), 1_700_000_000_123_456_789], arrow_type)
    (batch,) = round_trip_column(column)
    assert [row["x"] for row in batch.rows] == [value.isoformat() for value in column.to_pandas()]


@pytest.mark.parametrize(
    "setup_code", ["", "sys.modules['pandas'] = None"], ids=["with", "without"]
)
@pytest.mark.slow
def test_nanosecond_columns_do_not_import_pandas(setup_code):
    arrow_types = {"at": pa.timestamp("ns"), "took": pa.duration("ns"), "clock": pa.time64("ns")}
    table = pa.Table.from_pylist(make_predictions("a"))
    for name, arrow_type in arrow_types.items():
        table = table.append_column(name, pa.array([1], arrow_type))
        table = table.append_column(f"{name}s", pa.array([[1, None]], pa.list_(arrow_type)))
    pq.write_table(table, "p.parquet")
    score = f"benchrun.score({declare_benchmark()!r}, {make_gold('a')}, 'p.parquet').value"
    program = (
        f"import sys\n{setup_code}\nimport benchrun\nprint({score}, sys.modules.get('pandas'))"
    )
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert process.stdout == "1.0 None\n", process.stderr


def test_range_index_continues_across_batches():
    frame = pd.DataFrame({"answer": "a"}, index=pd.RangeIndex(10, 10_010, 2, name="id"))
    frame.to_parquet("p.parquet")
    batches = read_batches(open_source("p.parquet", "predictions"))
    assert [row["id"] for batch in batches for row in batch.rows] == list(frame.index)


def make_repeated_column(text, count):
    return pa.DictionaryArray.from_arrays(pa.array([0] * count), pa.array([text]))


@pytest.mark.parametrize("nested", [False, True], ids=["a row each", "in one list"])
def test_parquet_decompression_bomb_is_rejected(nested):
    column = make_repeated_column("x" * 8_000_000, 256)
    if nested:
        column = pa.ListArray.from_arrays([0, 256], column)
    options = {"store_schema": False, "dictionary_pagesize_limit": 1 << 24}
    with pytest.raises(benchrun.DataError, match="unpacks to over the limit of 512 MiB"):
        round_trip_column(column, compression="zstd", write_statistics=False, **options)


def test_delta_encoded_prefixes_count_toward_size_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10_000_000)
    options = {
        "use_dictionary": False,
        "column_encoding": "DELTA_BYTE_ARRAY",
        "compression": "zstd",
    }
    assert round_trip_column(pa.array(["x" * 500_000] * 2), **options)[0].rows[1] == {
        "x": "x" * 500_000
    }
    with pytest.raises(benchrun.DataError, match="unpacks to over the limit"):
        round_trip_column(pa.array(["x" * 500_000] * 40), **options)


def test_late_long_value_reduces_batch_size():
    batches = round_trip_column(pa.array(["a"] * 5000 + ["x" * 500_000] * 2))
    assert max(len(batch.rows) for batch in batches) < 50


def test_oversized_parquet_value_is_rejected():
    with pytest.raises(benchrun.DataError, match=r"t\.parquet:2: .* limit of 64 MiB"):
        round_trip_column(pa.array(["a", "x" * 70_000_000]), compression="zstd")


def test_repeated_long_prompt_is_read_in_small_batches():
    row_count = 60_000  # 600 MB once unpacked
    table = pa.table(
        {"id": range(row_count), "prompt": make_repeated_column("x" * 10_000, row_count)}
    )
    pq.write_table(table, "g.parquet", store_schema=False)
    sizes = [len(batch.rows) for batch in read_batches(open_source("g.parquet", "gold"))]
    assert (sum(sizes), max(sizes) < 2000) == (row_count, True)
