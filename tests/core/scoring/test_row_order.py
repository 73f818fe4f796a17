"""With `id: $row`, predictions with evidence of a different order are rejected."""

import pandas as pd
import pytest

import benchrun
from helpers import declare_benchmark, get_finding, make_gold, to_flat_csv, write_file

LEVELS = "abcdef"
CASES = make_gold(*LEVELS)
IN_ORDER = [0, 1, 2, 3, 4, 5]
ORDERS = {"reversed": [5, 4, 3, 2, 1, 0], "one swap": [0, 1, 2, 4, 3, 5]}
FIELDS = {
    "idx from 0": ("idx", [0, 1, 2, 3, 4, 5]),
    "idx from 100": ("idx", [100, 101, 102, 103, 104, 105]),
    "index as text": ("index", ["1", "2", "3", "4", "5", "6"]),
    "doc_id as floats": ("doc_id", [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]),
    "gold's id": ("id", [case["id"] for case in CASES]),
    "gold's question": ("text", [case["text"] for case in CASES]),
    "gold's question under a capital": ("Text", [case["text"] for case in CASES]),
}
each_field = pytest.mark.parametrize(("field", "values"), FIELDS.values(), ids=FIELDS)
each_format = pytest.mark.parametrize("file_format", ["records", "jsonl", "csv", "parquet"])
each_order = pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)


def make_ordered_predictions(order, **columns):
    return [
        {"answer": LEVELS[row]} | {name: values[row] for name, values in columns.items()}
        for row in order
    ]


def save_records(records, file_format):
    if file_format == "records":
        return records
    if file_format == "parquet":
        pd.DataFrame(records).to_parquet("p.parquet", index=False)
        return "p.parquet"
    return write_file(f"p.{file_format}", to_flat_csv(records) if file_format == "csv" else records)


def score(predictions, cases=CASES, **keys):
    return benchrun.score(
        declare_benchmark(id="$row", **keys), write_file("g.jsonl", cases), predictions
    )


@each_format
@each_field
@each_order
def test_order_error_names_out_of_order_field(file_format, field, values, order):
    with pytest.raises(benchrun.DataError, match=rf'"{field}" \w+ them in another order'):
        score(save_records(make_ordered_predictions(order, **{field: values}), file_format))


@each_format
@each_field
def test_ordered_field_is_accepted(file_format, field, values):
    report = score(save_records(make_ordered_predictions(IN_ORDER, **{field: values}), file_format))
    assert (report.value, report.findings) == (1, [])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "index",
    [range(6), range(100, 106), [3, 8, 9, 20, 41, 42]],
    ids=["from 0", "from 100", "with gaps"],
)
def test_ordered_pandas_index_is_accepted(suffix, index):
    getattr(pd.DataFrame(make_ordered_predictions(IN_ORDER), index=index), f"to_{suffix}")(
        f"p.{suffix}"
    )
    report = score(f"p.{suffix}")
    assert (report.value, report.findings) == (1, [])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "reorder",
    [
        pytest.param(lambda frame: frame.iloc[[2, 0, 5, 1, 4, 3]], id="shuffled"),
        pytest.param(lambda frame: frame.iloc[::-1], id="reversed"),
        pytest.param(lambda frame: frame.rename_axis("idx").iloc[[2, 0, 5, 1, 4, 3]], id="named"),
        pytest.param(lambda frame: frame.iloc[[2, 0, 5, 1, 4, 3]].reset_index(), id="reset"),
    ],
)
def test_reordered_data_frame_is_rejected(suffix, reorder):
    getattr(reorder(pd.DataFrame(make_ordered_predictions(IN_ORDER))), f"to_{suffix}")(
        f"p.{suffix}"
    )
    with pytest.raises(benchrun.DataError, match="another order"):
        score(f"p.{suffix}")


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param({"tokens": [12, 9, 11, 10, 14, 13]}, id="consecutive token counts"),
        pytest.param({"request_id": [907, 12, 455, 8, 31, 77]}, id="request ids"),
        pytest.param({"choice_index": [2, 0, 1, 3, 0, 2]}, id="the index of a choice"),
        pytest.param({"run_id": [7] * 6}, id="a constant id"),
        pytest.param({"rank": [3, 1, 2, 6, 5, 4]}, id="a rank"),
        pytest.param({"text": [f"reply {n}" for n in (5, 3, 1, 2, 6, 4)]}, id="the reply as text"),
        pytest.param({"latency": [0.4, 0.1, 0.9, 0.3, 0.2, 0.8]}, id="latencies"),
    ],
)
@each_format
def test_unrelated_fields_do_not_affect_order_check(columns, file_format):
    assert (
        score(save_records(make_ordered_predictions(IN_ORDER, **columns), file_format)).value == 1
    )


def test_index_shared_with_gold_need_not_increase():
    numbers = [4, 2, 0, 5, 1, 3]
    cases = make_gold(*LEVELS, idx=numbers)
    assert score(make_ordered_predictions(IN_ORDER, idx=numbers), cases).value == 1
    with pytest.raises(benchrun.DataError, match=r'"idx" \w+ them'):
        score(make_ordered_predictions([2, 4, 1, 5, 0, 3], idx=numbers), cases)


def test_gold_id_takes_precedence_over_shuffled_index():
    predictions = make_ordered_predictions(
        IN_ORDER, id=FIELDS["gold's id"][1], request_id=[4, 2, 0, 5, 1, 3]
    )
    assert score(predictions).value == 1


@each_field
@pytest.mark.parametrize("layout", ["run by run", "case by case"])
def test_order_is_checked_in_each_repeat(field, values, layout):
    def make_repeats(second_order):
        first_run = make_ordered_predictions(IN_ORDER, run=[1] * 6, **{field: values})
        second_run = make_ordered_predictions(second_order, run=[2] * 6, **{field: values})
        if layout == "run by run":
            return first_run + second_run
        return [row for row_pair in zip(first_run, second_run, strict=True) for row in row_pair]

    assert score(make_repeats(IN_ORDER), repeat="run").value == 1
    with pytest.raises(benchrun.DataError, match=rf'"{field}" \w+ them'):
        score(make_repeats(ORDERS["one swap"]), repeat="run")


def test_row_numbers_allow_any_order():
    predictions = make_ordered_predictions(
        ORDERS["reversed"], **{"$row": range(1, 7), "idx": range(6)}
    )
    assert score(predictions).value == 1


def test_cli_order_error_names_file_and_prints_no_score(cli):
    write_file("g.jsonl", CASES)
    write_file("p.jsonl", make_ordered_predictions(ORDERS["reversed"], idx=range(100, 106)))
    run = cli(f"score --plugin {declare_benchmark(id='$row')} --gold g.jsonl --predictions p.jsonl")
    assert (run.code, run.out) == (1, "")
    assert 'p.jsonl: predictions are matched by position, but "idx"' in run.err


SHUFFLED = [2, 0, 5, 1, 4, 3]
IDS, TEXTS = ([case[field] for case in CASES] for field in ("id", "text"))
OUT_OF_ORDER = {
    "one dropped, one twice, gold's id": make_ordered_predictions([0, 2, 3, 4, 5, 5], id=IDS),
    "gold's ids, one case late": make_ordered_predictions(IN_ORDER, id=[*IDS[1:], "c7"]),
    "gold's question renamed": make_ordered_predictions(SHUFFLED, question=TEXTS),
    "gold's question nested": make_ordered_predictions(
        SHUFFLED, doc=[{"text": text} for text in TEXTS]
    ),
    "custom_id": make_ordered_predictions(SHUFFLED, custom_id=[f"request-{n}" for n in range(6)]),
}


@pytest.mark.parametrize("predictions", OUT_OF_ORDER.values(), ids=OUT_OF_ORDER)
def test_out_of_order_predictions_are_rejected(predictions):
    with pytest.raises(benchrun.DataError, match="in another order"):
        score(predictions)


def test_order_is_detected_from_duplicated_questions():
    with pytest.raises(benchrun.DataError, match="in another order"):
        score(make_ordered_predictions(SHUFFLED, text="xxyyzz"), make_gold(*LEVELS, text="xxyyzz"))


def test_wrong_shard_with_limit_is_rejected():
    with pytest.raises(benchrun.DataError, match="in another order"):
        benchrun.score(
            declare_benchmark(id="$row"),
            make_gold(*LEVELS),
            make_ordered_predictions([3, 4, 5], id=IDS),
            limit=3,
        )


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_filtered_and_shuffled_data_frame_warns(suffix):
    frame = pd.DataFrame(make_ordered_predictions(range(6)), index=[3, 8, 9, 20, 41, 42]).iloc[
        SHUFFLED
    ]
    getattr(frame, f"to_{suffix}")(f"p.{suffix}")
    assert get_finding(score(f"p.{suffix}").findings, "predictions.ids").severity == "warning"


@pytest.mark.parametrize("rows", [[0, 2, 3, 4, 5, 5], SHUFFLED], ids=["one twice", "shuffled"])
def test_non_increasing_index_with_gaps_warns(rows):
    report = score(make_ordered_predictions(rows, idx=range(10, 70, 10)))
    assert '"idx"' in get_finding(report.findings, "predictions.ids").message


def test_fresh_index_with_shuffled_gold_index_warns():
    pd.DataFrame(CASES, index=SHUFFLED).to_csv("g.csv")
    pd.DataFrame(make_ordered_predictions(IN_ORDER)).to_csv("p.csv")
    report = benchrun.score(declare_benchmark(id="$row"), "g.csv", "p.csv")
    assert report.value == 1
    assert get_finding(report.findings, "predictions.ids").severity == "warning"


NO_ORDER_EVIDENCE = {
    "tokens on both sides": (
        make_ordered_predictions(range(6), tokens=[12, 10, 15, 11, 30, 31]),
        make_gold(*LEVELS, tokens=range(10, 16)),
    ),
    "the model's answer under gold's name": (
        make_ordered_predictions(range(6), level="bacdef"),
        CASES,
    ),
}


@pytest.mark.parametrize(
    ("predictions", "cases"), NO_ORDER_EVIDENCE.values(), ids=NO_ORDER_EVIDENCE
)
def test_coincidental_overlap_with_gold_is_accepted(predictions, cases):
    assert score(predictions, cases).value == 1


RENAMED_ID_FIELDS = {
    "hashes": ("uid", "id", ["f3a", "09c", "b7e", "41d", "aa0", "5c2"]),
    "numbers with gaps": ("question_id", "id", [70, 73, 76, 79, 82, 85]),
    "a task's path": ("task", "task_id", [f"HumanEval/{number}" for number in range(6)]),
}


@pytest.mark.parametrize(
    ("gold_field", "prediction_field", "ids"), RENAMED_ID_FIELDS.values(), ids=RENAMED_ID_FIELDS
)
def test_order_is_detected_from_renamed_gold_id(gold_field, prediction_field, ids):
    cases = make_gold(*LEVELS, **{gold_field: ids})
    assert score(make_ordered_predictions(IN_ORDER, **{prediction_field: ids}), cases).value == 1
    with pytest.raises(benchrun.DataError, match=f'"{prediction_field}" .* in another order'):
        score(make_ordered_predictions(SHUFFLED, **{prediction_field: ids}), cases)
