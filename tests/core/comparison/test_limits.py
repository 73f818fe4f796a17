"""The limits of a score reach `compare`, `table`, their formats and the thresholds."""

from dataclasses import replace

import msgspec
import pytest

import benchrun
from helpers import (
    ACCURACY,
    declare_benchmark,
    get_finding,
    make_gold,
    make_predictions,
    write_file,
)

GOLD = make_gold(*"ab" * 20, task="xxyy" * 10)
ALL_CORRECT = make_predictions(*"ab" * 20)
HALF_CORRECT = make_predictions(*"a" * 40)
ANSWERED_ONLY = {
    "answered": ACCURACY | {"answered_only": True},
    "pooled": ACCURACY | {"type": "macro_f1", "answered_only": True},
    "by_task": {"of": "answered", "over": "slice", "slice": "task"},
}
PASS_ANY = {"of": "accuracy", "over": "repeats", "combine": "any"}
parametrize_age = pytest.mark.parametrize("is_old", [False, True])


def score_model(model, predictions, metrics, is_old=False, **arguments):
    plugin = declare_benchmark(metrics=metrics | {"accuracy": ACCURACY})
    report = benchrun.score(plugin, GOLD, predictions, meta={"model": model}, **arguments)
    return replace(report, limits=msgspec.UNSET) if is_old else report


def get_cells(table):
    return {row.model: (row.cells[0].bold, row.cells[0].marks) for row in table.tables[0].rows}


@pytest.mark.parametrize(
    ("metric", "is_old"), [*((name, False) for name in ANSWERED_ONLY), ("answered", True)]
)
def test_runs_with_different_coverage_are_marked_and_untested(metric, is_old):
    skipper = score_model("skipper", ALL_CORRECT[:8], ANSWERED_ONLY, is_old)
    complete = score_model("complete", HALF_CORRECT, ANSWERED_ONLY, is_old)
    table = benchrun.table(skipper, complete, metrics=metric)
    assert get_cells(table) == {
        "skipper": (False, ["missing", "answered_only", "untested"]),
        "complete": (False, ["untested"]),
    }
    with pytest.raises(benchrun.GateError) as error:
        benchrun.compare(skipper, complete, metric=metric, fail_on_regression=True)
    comparison = error.value.report
    pairs = {pair.metric: pair for pair in comparison.pairs}
    assert pairs[metric].p_value is None
    assert pairs[metric].slices["task"]["x"].p_value is None
    assert pairs["accuracy"].p_value is not None
    for result in (table, comparison):
        for name in ("terminal", "markdown", "html", "csv", "json"):
            assert "skips 32" in result.render(name)
    assert "skips 32" in table.render("tex")


@pytest.mark.parametrize("common", [False, True])
@pytest.mark.parametrize(("start", "is_tested"), [(0, True), (1, False)])
def test_runs_are_tested_only_if_they_skip_the_same_cases(start, is_tested, common):
    first = score_model("first", ALL_CORRECT[:30], ANSWERED_ONLY)
    second = score_model("second", HALF_CORRECT[start : start + 30], ANSWERED_ONLY)
    pair = benchrun.compare(first, second, common=common).pairs[0]
    assert (pair.p_value is not None) == is_tested


def test_invalid_run_is_marked():
    invalid = score_model("invalid", make_predictions(*[["a"]] * 40), {})
    table = benchrun.table(invalid, score_model("valid", ALL_CORRECT, {}))
    assert get_cells(table) == {"invalid": (False, ["invalid"]), "valid": (True, [])}
    assert "40 of 40 predictions invalid" in table.render("csv")


@parametrize_age
@pytest.mark.parametrize("combine", ["any", "all", "majority"])
def test_number_of_repeats_is_a_rule_without_k(combine, is_old):
    metrics = {"m": PASS_ANY | {"combine": combine}}
    once = score_model("once", ALL_CORRECT, metrics, is_old, case_details=True)
    often = score_model("often", HALF_CORRECT * 8, metrics, is_old, repeats=8)
    assert len(benchrun.table(once, often).tables[0].columns) == 2
    assert len(benchrun.table(once, often, metrics="accuracy").tables[0].columns) == 1
    with pytest.raises(benchrun.DataError) as error:
        benchrun.compare(once, often)
    assert "8" in get_finding(error.value.findings, "compare.repeats").message
    pairs = benchrun.compare(once, often, metric="accuracy").pairs
    assert [pair.difference for pair in pairs] == [0.5, None]


def test_declared_k_is_comparable_across_repeats():
    metrics = {"m": PASS_ANY | {"k": 2}}
    few = score_model("few", ALL_CORRECT * 2, metrics, repeats=2, fail_under={"m": 1})
    many = score_model("many", HALF_CORRECT * 4, metrics, repeats=4)
    assert benchrun.compare(few, many).pairs[0].difference == 0.5


@pytest.mark.parametrize(
    ("metrics", "predictions", "arguments", "expected_text"),
    [
        ({"m": ACCURACY}, ALL_CORRECT, {"limit": 10}, "10 of 40"),
        ({"m": ACCURACY}, ALL_CORRECT, {"limit": 10, "private": True}, None),
        ({"m": ANSWERED_ONLY["answered"]}, ALL_CORRECT[:8], {}, "skips 32"),
        ({"m": PASS_ANY}, ALL_CORRECT * 3, {"repeats": 3}, "`k`"),
    ],
)
def test_threshold_fails_on_inflatable_score(metrics, predictions, arguments, expected_text):
    with pytest.raises(benchrun.GateError) as error:
        score_model("model", predictions, metrics, fail_under={"m": 0.9}, **arguments)
    message = get_finding(error.value.findings, "gate.fail_under").message
    if expected_text:
        assert expected_text in message
        assert expected_text in error.value.report.render("csv")


def test_threshold_passes_if_no_limit_can_inflate_its_metric():
    report = score_model("model", ALL_CORRECT[:38], ANSWERED_ONLY, fail_under={"accuracy": 0.95})
    assert report.metrics["accuracy"].value == 0.95
    assert score_model("model", ALL_CORRECT, ANSWERED_ONLY, fail_under={"answered": 1}).limits == []


def test_gold_that_differs_from_lock_is_marked_and_fails_threshold():
    plugin = declare_benchmark()
    write_file("test.jsonl", GOLD)
    write_file("release.yaml", 'plugin: .\nversion: "1.0"\nsplits: {test: test.jsonl}\n')
    benchrun.freeze(".")
    assert (
        benchrun.score(plugin, "test.jsonl", ALL_CORRECT, fail_under={"accuracy": 1}).limits == []
    )
    write_file("test.jsonl", GOLD[2:])
    with pytest.raises(benchrun.GateError) as error:
        benchrun.score(plugin, "test.jsonl", ALL_CORRECT[2:], fail_under={"accuracy": 1})
    table = benchrun.table(error.value.report)
    assert table.tables[0].rows[0].cells[0].marks == ["changed_gold"]
    assert "lock of version 1.0" in table.render("tex")
