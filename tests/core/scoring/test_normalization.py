"""Variants of a group, label or key are merged, reported or rejected, but never ignored."""

from pathlib import Path

import pytest

import benchrun
from helpers import (
    ACCURACY,
    declare_benchmark,
    declare_metric,
    get_finding,
    get_status_counts,
    make_gold,
    make_predictions,
    to_flat_csv,
    write_file,
)

NUMBER_VARIANTS = {
    "numbers": [7, 7.0, 8, 8],
    "text": ["7", "7.0", "8", "8"],
    "a number and text": [7, "7.0", "8", 8.0],
    "two zeros": ["7.0", "7.00", "8", "8"],
    "spaces": ["7", " 7.0 ", "8", "8"],
}
PAIR_METRICS = {"accuracy": ACCURACY, "both": {"of": "accuracy", "over": "pair", "combine": "all"}}
each_format = pytest.mark.parametrize("file_format", ["jsonl", "csv"])


def save_records(name, records, file_format):
    return write_file(
        f"{name}.{file_format}", to_flat_csv(records) if file_format == "csv" else records
    )


@each_format
@pytest.mark.parametrize("units", NUMBER_VARIANTS.values(), ids=NUMBER_VARIANTS)
def test_number_variants_merge_in_groups_pairs_and_slices(units, file_format):
    cases = save_records("g", make_gold(*"abab", unit=units), file_format)
    predictions = make_predictions(*"abaa")
    grouped = benchrun.score(declare_benchmark(group="unit", slices=["unit"]), cases, predictions)
    accuracy = grouped.metrics["accuracy"]
    # The groups' residuals are +0.5 and -0.5, so the error is sqrt(2 * 0.5) / 4.
    assert (accuracy.groups, accuracy.stderr, grouped.findings) == (2, 0.25, [])
    assert [result.metrics["accuracy"].value for result in grouped.slices["unit"].values()] == [
        1,
        0.5,
    ]
    paired = benchrun.score(
        declare_benchmark(pair="unit", metrics=PAIR_METRICS), cases, predictions
    )
    assert (paired.metrics["both"].value, paired.metrics["both"].n, paired.findings) == (0.5, 2, [])


@each_format
@pytest.mark.parametrize(
    "units",
    [["7", "007"], ["1.1", "1.10"], ["7", "70"], [str(2**63), str(2**63 + 1)]],
    ids=["leading zeros", "section numbers", "a final zero", "beyond a float's digits"],
)
def test_similar_numeric_names_remain_distinct(units, file_format):
    cases = save_records("g", make_gold(*"ab", unit=units), file_format)
    report = benchrun.score(
        declare_benchmark(group="unit", slices=["unit"]), cases, make_predictions(*"ab")
    )
    assert (report.metrics["accuracy"].groups, set(report.slices["unit"])) == (2, set(units))


@each_format
def test_number_variants_merge_in_repeats(file_format):
    predictions = [
        row | {"run": run} for row, run in zip(make_predictions(*"ab"), ["1", "1.0"], strict=True)
    ]
    report = benchrun.score(
        declare_benchmark(repeat="run"),
        make_gold(*"ab"),
        save_records("p", predictions, file_format),
    )
    assert (report.value, get_status_counts(report)) == (1, (2, 0, 0))


@each_format
@pytest.mark.parametrize(
    ("keys", "noun"),
    [({"group": "unit"}, "groups"), ({"pair": "unit"}, "pairs"), ({"slices": ["unit"]}, "slices")],
    ids=["group", "pair", "slice"],
)
def test_case_variants_remain_distinct_with_warning(keys, noun, file_format):
    cases = save_records("g", make_gold(*"abab", unit=["P7", "P7", "p7", "p7"]), file_format)
    report = benchrun.score(declare_benchmark(**keys), cases, make_predictions(*"abab"))
    finding = get_finding(report.findings, "gold.spellings")
    assert finding.severity == "warning"
    assert f'"P7" and "p7" in "unit" count as different {noun}' in finding.message
    assert get_finding(
        benchrun.validate(declare_benchmark(**keys), cases).findings, "gold.spellings"
    )


def test_list_slice_items_are_normalized():
    cases = make_gold(*"aba", tags=[["north", 7], ["NORTH", "7.0"], [7, 7.0]])
    report = benchrun.score(declare_benchmark(slices=["tags"]), cases, make_predictions(*"aba"))
    sizes = {name: result.n for name, result in report.slices["tags"].items()}
    assert sizes == {"7": 3, "north": 1, "NORTH": 1}
    assert get_finding(report.findings, "gold.spellings")


@each_format
@pytest.mark.parametrize(
    ("metric_type", "levels", "predictions"),
    [
        ("exact_match", ["CO", "mM"], ["Co", "mm"]),
        ("exact_match", [["CO", "gas"], ["mM"]], ["Co", "mm"]),
        ("set_f1", [["CO"], ["mM"]], [["Co"], ["mm"]]),
        ("sequence_similarity", [["CO"], ["mM"]], [["Co"], ["mm"]]),
        ("mapping_accuracy", [{"x": "CO"}, {"x": "mM"}], [{"x": "Co"}, {"x": "mm"}]),
    ],
    ids=["label", "any of", "set", "sequence", "mapping"],
)
def test_case_repair_in_free_text_warns(cli, metric_type, levels, predictions, file_format):
    plugin = declare_metric(metric_type)
    cases = make_gold(*levels)
    predictions = save_records("p", make_predictions(*predictions), file_format)
    report = benchrun.score(plugin, cases, predictions)
    assert report.value == 1
    assert any('"Co" counts as gold\'s "CO"' in finding.message for finding in report.findings)
    assert benchrun.score(plugin, cases, predictions, exact=True).value == 0
    command = (
        f"score --plugin {plugin} --gold {write_file('g.jsonl', cases)} --predictions {predictions}"
    )
    assert (cli(command).code, cli(command, "--strict").code) == (0, 1)


@pytest.mark.parametrize(
    ("keys", "levels"),
    [({"labels": ["Yes", "No"]}, ["Yes", "No"]), ({}, ["Yes", "No", "Yes", "No"])],
    ids=["declared", "recurring"],
)
def test_case_repair_to_class_label_does_not_warn(keys, levels):
    predictions = make_predictions(*map(str.lower, levels))
    assert (
        benchrun.score(
            declare_benchmark(**keys), make_gold(*levels), predictions, strict=True
        ).value
        == 1
    )


def test_case_variants_in_gold_are_distinct_labels():
    cases = make_gold("CO", "Co", "Ni")
    predictions = make_predictions("Co", "Co", "Ni")
    assert benchrun.score(declare_benchmark(), cases, predictions).value == 2 / 3


@pytest.mark.parametrize("step", [1, -1], ids=["right key first", "right key last"])
@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"BP": "low", "Bp": "high"}, (0, "invalid")),
        ({"bp ": "low", "BP": "high"}, (0, "invalid")),
        ({"BP": "low", "Bp": "low"}, (1, "scored")),
        ({"bp": "low", "BP": "high"}, (0, "invalid")),
        ({"BP": "low", "bp": "high"}, (0, "invalid")),
    ],
    ids=["conflict", "conflict by a space", "agreement", "gold's is right", "gold's is wrong"],
)
def test_key_variants_are_invalid_only_if_values_conflict(answer, expected, step):
    predictions = make_predictions(dict(list(answer.items())[::step]), {"bp": "high"})
    report = benchrun.score(
        declare_metric("mapping_accuracy"), make_gold({"bp": "low"}, {"bp": "high"}), predictions
    )
    (case,) = [case for case in report.cases if case.id == "c1"]
    assert (case.metrics["m"], case.status) == expected


@pytest.mark.parametrize("metric_type", ["set_f1", "sequence_similarity"])
@pytest.mark.parametrize(
    ("level", "cell"),
    [
        (["B12 1000"], "B12 1000"),
        (["B12 1000"], "b12 1000"),
        (["B12 1000", "D3"], "B12 1000; D3"),
        (["B12 1000", "D3"], '"B12 1000, D3"'),
        (["B12", "D3"], "B12 D3"),
    ],
    ids=["alone", "in lower case", "semicolon", "comma", "two labels"],
)
def test_csv_list_cell_matching_gold_label_is_not_split(metric_type, level, cell):
    predictions = write_file("p.csv", f"id,answer\nc1,{cell}\n")
    assert benchrun.score(declare_metric(metric_type), make_gold(level), predictions).value == 1


SQUAD_HOOK = """
@benchrun.hookimpl
def benchrun_score(case, prediction):
    return benchrun.Score({"right": prediction.get("answer") in case["level"]})
"""
SQUAD_DECLARATION = """
    name: squad
    version: 1
    answers: {answer: {gold: level}}
    metrics: {right: {}}
"""


@pytest.mark.parametrize("file_format", ["records", "jsonl"])
def test_plugin_scores_empty_answer_if_gold_has_one(install, file_format):
    plugin = install("squad", SQUAD_HOOK, SQUAD_DECLARATION)
    predictions = make_predictions("", "Lisbon", "", "Porto")
    predictions = (
        predictions if file_format == "records" else save_records("p", predictions, file_format)
    )
    report = benchrun.score(plugin, make_gold([""], ["Lisbon"], ["Faro"], [""]), predictions)
    assert (report.value, get_status_counts(report)) == (0.5, (4, 0, 0))


def test_null_answer_differs_from_empty_answer(install):
    plugin = install("squad", SQUAD_HOOK, SQUAD_DECLARATION)
    report = benchrun.score(plugin, make_gold(["Faro"], [""], [""]), make_predictions("Faro", None))
    assert (report.value, get_status_counts(report)) == (1 / 3, (1, 1, 1))


def test_empty_answer_is_invalid_if_gold_has_none(install):
    plugin = install("squad", SQUAD_HOOK, SQUAD_DECLARATION)
    report = benchrun.score(plugin, make_gold(["Faro"], ["Porto"]), make_predictions("Faro", ""))
    assert get_status_counts(report) == (1, 0, 1)


def test_empty_csv_cell_matches_empty_gold_answer():
    predictions = write_file("p.csv", 'id,answer\nc1,""\nc2,x\n')
    assert benchrun.score(declare_benchmark(), make_gold([""], ["x"]), predictions).value == 1


def test_split_gold_cell_warns_if_prediction_is_unsplit():
    cases = write_file("g.csv", "id,text,level\nc1,t,B12 1000\nc2,u,D3\n")
    report = benchrun.score(declare_metric("set_f1"), cases, make_predictions(["B12 1000"], ["D3"]))
    assert 'lacks "B12 1000"' in get_finding(report.findings, "predictions.label").message


def test_blank_csv_template_warns_if_gold_has_empty_answers():
    cases = make_gold([""], ["x"])
    benchrun.template(declare_benchmark(), cases, output="blank.csv")
    report = benchrun.score(declare_benchmark(), cases, "blank.csv")
    assert get_finding(report.findings, "predictions.empty").severity == "warning"


def test_inconsistently_split_gold_item_warns():
    cases = write_file("g.csv", "id,text,level\nc1,t,B12 1000\nc2,u,B12 1000;C\n")
    report = benchrun.score(
        declare_metric("set_f1"), cases, make_predictions(["B12 1000"], ["B12 1000", "C"])
    )
    assert '"B12 1000"' in get_finding(report.findings, "gold.labels").message


def test_loader_may_reuse_same_dict(install):
    loader = """
        @benchrun.hookimpl
        def benchrun_load(source):
            row = {}
            for number, label in enumerate("abc", 1):
                row.update(id=f"c{number}", text="t", level=label, answer=label)
                yield benchrun.Record(row, source.name)
    """
    plugin = install("reusing", loader, Path(declare_benchmark()).read_text())
    assert benchrun.score(plugin, write_file("g", "g"), write_file("p", "p")).value == 1
