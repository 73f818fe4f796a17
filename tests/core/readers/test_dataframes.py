"""Data frames as gold and as predictions."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import benchrun
from helpers import (
    declare_benchmark,
    declare_metric,
    get_status_counts,
    make_gold,
    make_predictions,
)

GOLD = make_gold(*"abcd")
PREDICTIONS = make_predictions("a", "b", "x", None)


def make_frame(library, records):
    table = pa.Table.from_pylist(records)
    if "answer" in table.schema.names and table.schema.field("answer").type == pa.float64():
        table = table.set_column(1, "answer", table["answer"].cast(pa.float32()))
    if library == "polars":
        return pytest.importorskip("polars").from_arrow(table)
    if library == "datasets":
        return pytest.importorskip("datasets").Dataset(table).with_format("numpy")
    return {"pandas": table.to_pandas(), "arrow": table, "batch": table.to_batches()[0]}[library]


@pytest.mark.parametrize("library", ["pandas", "arrow", "batch", "polars", "datasets"])
def test_dataframe_rows_are_scored(library):
    report = benchrun.score(
        declare_benchmark(), make_frame(library, GOLD), make_frame(library, PREDICTIONS)
    )
    assert (report.metrics["accuracy"].value, get_status_counts(report)) == (0.5, (3, 0, 1))
    float32_frame = make_frame(library, make_predictions(0.1, 0.3))
    report = benchrun.score(declare_metric("numeric_match"), make_gold(0.1, 0.2), float32_frame)
    assert report.metrics["m"].value == 0.5


def test_named_index_becomes_field():
    frame = pd.DataFrame(PREDICTIONS).set_index("id")[::-1]
    assert benchrun.score(declare_benchmark(), GOLD, frame).metrics["accuracy"].value == 0.5


def test_shuffled_dataframe_is_not_joined_by_position():
    frame = pd.DataFrame({"answer": list("abcd")})
    assert benchrun.score(declare_benchmark(id="$row"), GOLD, frame).metrics["accuracy"].value == 1
    with pytest.raises(benchrun.DataError, match="another order"):
        benchrun.score(".", GOLD, frame.iloc[[2, 0, 3, 1]])


def test_dataframe_cells_accept_numpy_arrays():
    frame = pd.DataFrame(make_predictions(np.array(["a", "b"]), np.array(["x"])))
    report = benchrun.score(declare_metric("set_f1"), make_gold(["a", "b"], ["c"]), frame)
    assert report.metrics["m"].value == 0.5


def test_duplicate_columns_and_dict_of_frames_are_rejected():
    with pytest.raises(benchrun.UsageError, match='2 columns named "answer"'):
        benchrun.score(
            declare_benchmark(), GOLD, pd.DataFrame([["a", "b"]], columns=["answer"] * 2)
        )
    with pytest.raises(benchrun.UsageError, match="train, test"):
        benchrun.score(
            declare_benchmark(), dict.fromkeys(["train", "test"], pd.DataFrame(GOLD)), PREDICTIONS
        )
