import pytest

import benchrun
from benchrun.hooks.manager import get_builtin_manager
from benchrun.hooks.rendering import list_formats
from helpers import declare_benchmark, make_gold, make_predictions, write_file

WARDS = [*"x" * 8, *"y" * 6, *"z" * 5, "alone"]


def test_private_report_omits_answers_cases_and_small_slices():
    benchmark = declare_benchmark(slices=["ward"], labels=["SECRET", "b"])
    cases = make_gold(*["SECRET"] * 20, ward=WARDS)
    predictions = make_predictions(*["SECRET"] * 10, *"b" * 8, "?")
    report = benchrun.score(benchmark, cases, predictions, private=True, meta={"model": "m"})
    assert (report.value, report.counts.invalid, report.counts.missing, report.cases) == (
        0.5,
        1,
        1,
        [],
    )
    all_formats = list_formats(get_builtin_manager(), report.kind)
    formats = [name for name in all_formats if name != "csv"]  # csv needs case details
    # z is suppressed too, or subtraction from the total would reveal the single case.
    assert list(report.slices["ward"]) == ["x", "y"]
    assert [name for name in formats if "SECRET" in report.render(name)] == []
    assert (report.influence, report.drawings, report.views) == ({}, {}, [])


def test_private_error_reveals_no_answer(cli):
    declare_benchmark(labels=["a"])
    write_file("g", make_gold(*["SECRET"] * 5))
    write_file("p", make_predictions("a"))
    run = cli("score --plugin . --gold g --predictions p --private --debug")
    assert (run.code, "SECRET" in run.out + run.err) == (1, False)
    assert cli("score --plugin . --gold g --predictions p --private --explain c1").code == 2


def test_private_report_requires_minimum_case_count():
    with pytest.raises(benchrun.DataError, match="fewer than 5 cases"):
        benchrun.score(declare_benchmark(), make_gold("a"), make_predictions("a"), private=True)


def get_published_slices(**columns):
    size = len(next(iter(columns.values())))
    cases = make_gold(*"a" * size, **columns)
    report = benchrun.score(
        declare_benchmark(slices=list(columns)), cases, make_predictions(*"a" * size), private=True
    )
    return {name: list(values) for name, values in report.slices.items()}


@pytest.mark.parametrize(
    "columns",
    [
        {"one": [*"x" * 10, *"y" * 20], "two": [*"x" * 11, *"y" * 19]},
        {"one": [*"x" * 10, *"y" * 20], "two": [*"x" * 14, *"y" * 16]},
        {"one": [*"x" * 10, *"y" * 10, *"z" * 20], "two": [*"x" * 21, *"y" * 19]},
    ],
    ids=["one case apart", "four cases apart", "one case from a sum of two values"],
)
def test_slices_differing_by_few_cases_are_not_both_published(columns):
    published = get_published_slices(**columns)
    # In the last, the first slice's x and y are safe only while their sum is not known to be 20.
    assert len(published) == 1 or published == {"one": ["x"], "two": ["x", "y"]}


def test_overlapping_values_of_one_slice_are_suppressed():
    tags = [["x", "y"]] * 10 + [["y"]] + [["z"]] * 10 + [["w"]] * 10
    published = get_published_slices(tags=tags)["tags"]
    assert not {"x", "y"} <= set(published)
    assert not {"x", "z", "w"} <= set(published)  # the total minus these is the eleventh case
    assert len(published) >= 2


def test_crossing_or_identical_slices_are_published():
    columns = {"one": [*"x" * 20, *"y" * 20], "two": [*"pq" * 20], "same": [*"u" * 20, *"v" * 20]}
    assert get_published_slices(**columns) == {"one": [*"xy"], "two": [*"pq"], "same": [*"uv"]}
