"""Tests of matching predictions to cases: ids, duplicates, repeats and label repairs."""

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


def test_missing_and_invalid_predictions_count_in_denominator(cli):
    write_file("g", make_gold(*"abcde"))
    write_file("p", to_jsonl(make_predictions(*"abc")) + '{"id": "c4", "answer\n')
    command = f"score --plugin {declare_benchmark()} --gold g --predictions p"
    run = cli(command)
    assert run.code == 0
    assert "accuracy 0.600" in run.out
    assert "5 cases: 3 scored, 1 missing, 1 invalid" in run.out
    assert "p:4: case c4: not valid JSON" in run.out
    assert cli(command, "--strict").code == 1


def test_duplicates_are_rejected_unless_first_or_last_is_selected():
    predictions = [*make_predictions("a", "b"), {"id": "c1", "answer": "b"}]
    with pytest.raises(benchrun.DataError, match="case c1: lines 1 and 3 both predict it"):
        benchrun.score(declare_benchmark(), make_gold("a", "b"), predictions)
    for choice, value in (("first", 1), ("last", 0.5)):
        report = benchrun.score(
            declare_benchmark(), make_gold("a", "b"), predictions, duplicates=choice
        )
        assert report.value == value


def test_duplicate_error_locates_records_across_shards_and_within_line():
    write_file("p1.jsonl", make_predictions("a"))
    write_file("p2.jsonl", make_predictions("b"))
    with pytest.raises(benchrun.DataError, match=r"p1\.jsonl:1 and p2\.jsonl:1 both"):
        benchrun.score(declare_benchmark(), make_gold("a"), "p*.jsonl")
    write_file("p", '{"runs": [{"id": "c1", "answer": "a"}, {"id": "c1", "answer": "b"}]}')
    with pytest.raises(benchrun.DataError, match="p:1: case c1: records 1 and 2 both"):
        benchrun.score(declare_benchmark(), make_gold("a"), "p")


def test_repeats_option_numbers_predictions_without_repeat_field():
    metrics = {
        "accuracy": ACCURACY,
        "pass_at_2": {"of": "accuracy", "over": "repeats", "combine": "any", "k": 2},
    }
    plugin = declare_benchmark(metrics=metrics)
    cases = make_gold("a", "b")
    samples = [{"id": "c1", "answer": answer} for answer in "axx"]
    samples += [{"id": "c2", "answer": answer} for answer in "bb"]
    with pytest.raises(benchrun.DataError, match="--repeats N if no field numbers them"):
        benchrun.score(plugin, cases, samples)
    with pytest.raises(benchrun.DataError, match="--repeats is 2, but it has 3 repeats"):
        benchrun.score(plugin, cases, samples, repeats=2)
    report = benchrun.score(plugin, cases, samples, repeats=3)
    # c1 passes 1 of 3, so 2 of its 3 pairs have a pass. c2 passes 2 of 3, with one missing.
    assert report.metrics["accuracy"].value == pytest.approx(1 / 2)
    assert report.metrics["pass_at_2"].value == pytest.approx((2 / 3 + 1) / 2)
    finding = get_finding(report.findings, "predictions.missing")
    assert "1 of 6 predictions missing" in finding.message


@pytest.mark.parametrize(
    ("unknown_ids", "is_suggested"),
    [(["56be4db0acb80015"], True), (["9f3a7c21e5d6b8f0"], False), (range(100, 125), False)],
    ids=["typo", "another hash", "another split"],
)
def test_nearest_id_is_suggested_only_for_likely_typo(unknown_ids, is_suggested):
    cases = make_gold("a", "b", id=["56be4db0acb80014", "99"])
    predictions = [{"id": name, "answer": "b"} for name in ["99", *unknown_ids]]
    findings = benchrun.score(declare_benchmark(), cases, predictions).findings
    assert any("the nearest is" in finding.message for finding in findings) == is_suggested


@pytest.mark.parametrize("prediction_id", [7, "7", 7.0, "7.0", " 7 "])
@pytest.mark.parametrize("gold_id", [7, "7", 7.0])
def test_numeric_ids_match_across_types_and_whitespace(gold_id, prediction_id):
    report = benchrun.score(
        declare_benchmark(), make_gold("a", id=[gold_id]), [{"id": prediction_id, "answer": "a"}]
    )
    assert (report.value, report.cases[0].id, report.findings) == (1, "7", [])


def test_similar_ids_remain_distinct():
    ids = [10**24, 10**24 + 1, "007", "7", "a", "A"]
    table = "id,answer\n" + "".join(
        f"{case_id},{label}\n" for case_id, label in zip(ids, "abcdef", strict=True)
    )
    report = benchrun.score(
        declare_benchmark(), write_file("g", make_gold(*"abcdef", id=ids)), write_file("p", table)
    )
    assert (report.value, report.cases[1].id) == (1, "1000000000000000000000001")


def test_unknown_id_warning_suggests_nearest_id():
    cases = make_gold(*"abc", id=["head-1", "chest-2", "chest-3"])
    predictions = [{"id": "head-1", "answer": "a"}, {"id": "chets-2", "answer": "b"}]
    report = benchrun.score(declare_benchmark(), cases, predictions)
    finding = get_finding(report.findings, "predictions.unknown")
    assert (report.counts.unknown, report.value, finding.line) == (1, 1 / 3, 2)
    assert 'the nearest is "chest-2"' in finding.message


@pytest.mark.parametrize(
    ("predictions", "expected_message"),
    [
        ([{"id": "C1", "answer": "a"}], "no id matches gold: the ids differ in case"),
        ([{"id": 1, "answer": "a"}], "no id matches gold: one side may have a prefix"),
        ([{"id": "x9", "answer": "a"}], "no id matches gold: .* another gold file"),
        ([{"case": "c1", "answer": "a"}], 'no prediction has an id in "id"; found answer, case'),
        ([{"id": "c1", "label": "a"}], 'no prediction has "answer"; found id, label'),
    ],
)
def test_join_without_matches_raises_data_error(predictions, expected_message):
    with pytest.raises(benchrun.DataError, match=expected_message):
        benchrun.score(declare_benchmark(), make_gold("a", "b"), predictions)


def test_swapped_files_are_rejected():
    with pytest.raises(benchrun.DataError, match="swapped"):
        benchrun.score(declare_benchmark(), make_predictions("a", "b"), make_gold("a", "b"))
    same_names = declare_benchmark(metrics={"accuracy": ACCURACY | {"gold": "answer"}})
    with pytest.raises(benchrun.DataError, match="swapped"):
        benchrun.score(
            same_names, make_predictions("a", "b"), make_predictions("a", "a", text="input")
        )


def test_gold_file_as_predictions_warns():
    same_names = declare_benchmark(metrics={"accuracy": ACCURACY | {"prediction": "level"}})
    report = benchrun.score(same_names, write_file("g", make_gold("a")), "g")
    assert "same as gold" in get_finding(report.findings, "predictions.file").message


def test_off_by_one_ids_are_rejected():
    predictions = [{"n": n, "answer": "a"} for n in range(4)]
    with pytest.raises(benchrun.DataError, match="count from 0 and gold's from 1"):
        benchrun.score(
            declare_benchmark(id="$row", prediction_id="n"), make_gold(*"aaab"), predictions
        )


@pytest.mark.parametrize("ids", [{"id": "$row"}, {"prediction_id": "$row"}])
def test_join_by_position_requires_complete_file_or_row_numbers(ids):
    benchmark = declare_benchmark(**ids)
    cases = make_gold(*"abc")
    path = write_file("p", '{"answer": "a"}\noops\n{"answer": "c"}')
    assert benchrun.score(benchmark, cases, path).value == 2 / 3
    with pytest.raises(benchrun.DataError, match="2 predictions cannot be matched by position"):
        benchrun.score(benchmark, cases, [{"answer": "a"}, {"answer": "c"}])
    numbered = list(benchrun.baseline(benchmark, cases, "oracle"))
    reversed_without_first = list(reversed(numbered[1:]))
    assert benchrun.score(benchmark, cases, reversed_without_first).value == 2 / 3


def test_blank_template_scores_zero_with_warning():
    cases = make_gold([], ["a"])
    report = benchrun.score(
        declare_metric("set_f1"), cases, benchrun.template(declare_metric("set_f1"), cases)
    )
    assert report.value == 0
    assert "blank template" in get_finding(report.findings, "predictions.blank").message


@pytest.mark.parametrize(
    ("gold_answer", "answer"),
    [("em", " EM "), ("café", "cafe\u0301"), ("see gp", "see\xa0 GP"), (1, "1"), (True, "True")],
)
def test_repairs_are_counted_and_disabled_by_exact(gold_answer, answer):
    benchmark = declare_benchmark(metrics={"accuracy": ACCURACY, "f1": MACRO_F1})
    report = benchrun.score(benchmark, make_gold(gold_answer), make_predictions(answer))
    assert (report.value, report.counts.repaired) == (1, 1)
    report = benchrun.score(benchmark, make_gold(gold_answer), make_predictions(answer), exact=True)
    assert (report.value, report.counts.repaired) == (0, 0)


def test_repairs_apply_inside_lists_and_mappings():
    cases = make_gold(["a", "b"])
    predictions = make_predictions([" A", "B"])
    assert benchrun.score(declare_metric("set_f1"), cases, predictions).value == 1
    cases = make_gold({"k": "a"})
    predictions = make_predictions({"K": "A"})
    assert benchrun.score(declare_metric("mapping_accuracy"), cases, predictions).value == 1


def test_labels_differing_only_in_case_remain_distinct():
    report = benchrun.score(
        declare_benchmark(),
        make_gold("Mm", "mm", "mm", "mm"),
        make_predictions("mm", "MM", " mm", "mm"),
    )
    assert [case.metrics["accuracy"] for case in report.cases] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("gold_answer", "answer"),
    [("A", "the"), ("A", ""), (8, 48), ("8", "48"), (-3, 3), (1, True), (0, False), ("a", ["a"])],
)
def test_similar_answers_score_zero(gold_answer, answer):
    report = benchrun.score(declare_benchmark(), make_gold(gold_answer), make_predictions(answer))
    assert report.value == 0


@pytest.mark.parametrize(
    ("labels", "counts"), [({}, (4, 0, 0)), ({"labels": ["n", "p"]}, (3, 0, 1))]
)
def test_model_refusal_is_wrong_and_adds_no_class(labels, counts):
    benchmark = declare_benchmark(metrics={"accuracy": ACCURACY, "f1": MACRO_F1}, **labels)
    report = benchrun.score(
        benchmark, make_gold(*"nnpp"), make_predictions("n", "n", "p", "I cannot help")
    )
    assert (report.value, get_status_counts(report)) == (0.75, counts)
    # The refusal counts as the wrong label n, which then has 2 hits and 1 error.
    assert report.metrics["f1"].value == pytest.approx((4 / 5 + 2 / 3) / 2)
    assert [finding.line for finding in report.findings] == [4]


def test_repeats_are_averaged_per_case():
    predictions = (
        make_predictions("a", "b", run=1)
        + make_predictions("a", "a", run=2)
        + make_predictions("a", run="3")
    )
    report = benchrun.score(
        declare_benchmark(), make_gold("a", "b"), predictions, repeat_field="run"
    )
    assert [case.metrics["accuracy"] for case in report.cases] == [1, 1 / 3]
    assert (report.counts.repeats, report.metrics["accuracy"].n) == (3, 2)
    assert get_status_counts(report) == (5, 1, 0)
    assert [repeat.predicted for repeat in report.cases[1].repeats] == [
        {"answer": "b"},
        {"answer": "a"},
        {},
    ]


def test_sparse_repeat_is_rejected_without_repeats_option():
    benchmark = declare_benchmark(repeat="run")
    cases = make_gold(*"abcd")
    predictions = make_predictions(*"abcd", run=1) + make_predictions("a", run=2)
    with pytest.raises(benchrun.DataError, match=r':5: the repeat "2" covers only 1 of 4'):
        benchrun.score(benchmark, cases, predictions)
    assert benchrun.score(benchmark, cases, predictions, repeats=2).value == 5 / 8
    assert benchrun.score(benchmark, cases, predictions, repeats=4).value == 5 / 16
    with pytest.raises(benchrun.DataError, match="--repeats is 1, but it has 2"):
        benchrun.score(benchmark, cases, predictions, repeats=1)


def test_repeat_field_is_required_on_all_predictions_or_none():
    report = benchrun.score(declare_benchmark(repeat="run"), make_gold("a"), make_predictions("a"))
    assert report.value == 1
    with pytest.raises(benchrun.DataError, match='no prediction has the repeat field "run"'):
        benchrun.score(
            declare_benchmark(), make_gold("a"), make_predictions("a"), repeat_field="run"
        )
    with pytest.raises(benchrun.DataError, match=r':2: case c1: .*"run"'):
        benchrun.score(
            declare_benchmark(repeat="run"),
            make_gold("a"),
            make_predictions("a", run=1) + make_predictions("a"),
        )
