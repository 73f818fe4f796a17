"""Per-slice differences, suspect labels, and runs whose gold differs in format or content."""

import json
from pathlib import Path

import pytest

import benchrun
from helpers import (
    ACCURACY,
    MACRO_F1,
    declare_benchmark,
    get_finding,
    make_gold,
    make_predictions,
    to_flat_csv,
    write_file,
)

WARDS = make_gold(*"a" * 24, ward=["east"] * 8 + ["north"] * 8 + ["west"] * 8)


def score_answers(answers, cases, **arguments):
    return benchrun.score(
        "benchmark.yaml", cases, make_predictions(*answers.replace(" ", "")), **arguments
    )


def test_slices_get_differences_and_adjusted_p_values():
    declare_benchmark(slices=["ward"], metrics={"accuracy": ACCURACY, "f1": MACRO_F1})
    result = benchrun.compare(
        score_answers("a" * 24, WARDS), score_answers("xxxxxxxx xxaaaaaa aaaaaaaa", WARDS)
    )
    east, north, west = result.pairs[0].slices["ward"].values()
    assert [ward.difference for ward in (east, north, west)] == [1, 0.25, 0]
    assert [ward.p_value for ward in (east, north, west)] == [2 / 2**8, 2 / 2**2, 1]
    assert [ward.p_adjusted for ward in (east, north, west)] == [3 * 2 / 2**8, 1, 1]
    assert "80% of the gap in accuracy is in ward = east: 1.000 against 0.000" in result.render()
    pooled = result.pairs[1].slices["ward"]["north"]  # F1 of the one class is 12 / 14
    assert (pooled.difference, pooled.p_value) == (pytest.approx(2 / 14), None)


def test_uniform_difference_is_not_attributed_to_slice():
    declare_benchmark(slices=["ward"])
    result = benchrun.compare(score_answers("a" * 24, WARDS), score_answers("xxxxaaaa" * 3, WARDS))
    assert "of the gap" not in result.render()


def test_slice_share_is_null_when_case_values_are_equal():
    declare_benchmark(slices=["ward"])
    report = score_answers("xxxxaaaa" * 3, WARDS)
    edited = json.loads(report.render("json"))
    edited["metrics"]["accuracy"]["value"] = 0.9
    result = benchrun.compare(report, write_file("edited.json", json.dumps(edited)))
    assert [ward.share for ward in result.pairs[0].slices["ward"].values()] == [None] * 3


def test_published_difference_is_concentrated_in_self_care_slice(reference_data):
    directory = reference_data / "triage-vignettes"
    reports = [
        benchrun.score(directory, directory / "vignettes.jsonl", directory / f"{name}.jsonl")
        for name in ("medask", "o3")
    ]
    care = benchrun.compare(*reports).pairs[0].slices["urgency_level"]["sc"]
    assert (care.a, care.b, care.share) == pytest.approx((66 / 75, 40 / 75, 26 / 27))
    assert care.p_adjusted < 0.05


CASES = make_gold(*"abab", dose=[1.0, 2.5, None, 4.0], tags=[["x"], ["y", "z"], ["x"], ["é"]])
GOLD_FORMATS = {
    "indented": ("g.json", json.dumps(CASES, indent=2, sort_keys=True)),
    "reordered": ("g2.jsonl", CASES[::-1]),
    "with an unused field": ("g3.jsonl", [case | {"index": 0} for case in CASES]),
    "csv": ("g.csv", to_flat_csv(CASES)),
    "in a directory": ("directory/test.csv", to_flat_csv(CASES)),
}


@pytest.mark.parametrize("gold_format", GOLD_FORMATS)
def test_equivalent_gold_in_other_format_is_accepted(gold_format):
    declare_benchmark(visible=["text", "dose", "tags"])
    other = Path(write_file(*GOLD_FORMATS[gold_format])).parts[0]
    result = benchrun.compare(
        score_answers("abab", write_file("g.jsonl", CASES)), score_answers("abbb", other)
    )
    assert (result.pairs[0].difference, [change.id for change in result.changes]) == (0.25, ["c3"])


@pytest.mark.parametrize("change", [{"level": "a"}, {"text": "other"}, {"dose": 2.6}], ids=str)
def test_changed_gold_error_names_case(change):
    declare_benchmark(visible=["text", "dose"])
    edited = [CASES[0], CASES[1] | change, *CASES[2:]]
    with pytest.raises(benchrun.DataError, match=r"differ in 1 case: c2; .* --common"):
        benchrun.compare(score_answers("abab", CASES), score_answers("abab", edited))


def test_case_hash_covers_fields_read_only_by_hooks():
    example = benchrun.example("ccip", "ex")
    cases = [json.loads(line) for line in example.gold.read_text().splitlines()]
    first = benchrun.score("ccip", example.gold, example.predictions)
    assert benchrun.score("ccip", cases, example.predictions).case_hashes == first.case_hashes
    cases[0]["remark"] = "new"
    edited = benchrun.score("ccip", cases, example.predictions).case_hashes
    assert (edited[0] != first.case_hashes[0], edited[1:]) == (True, first.case_hashes[1:])


def test_common_compares_unchanged_cases_across_versions(cli):
    declare_benchmark(metrics={"accuracy": ACCURACY, "f1": MACRO_F1})
    old = make_gold(*"aaaaab")
    new = [old[0] | {"level": "b"}, old[1] | {"text": "reworded"}, *old[2:], make_gold(*"a" * 7)[6]]
    score_answers("bbaaab", old, output="a.json")
    declare_benchmark(version="2", metrics={"accuracy": ACCURACY, "f1": MACRO_F1})
    score_answers("baabbba", new, output="b.json")
    assert cli("compare a.json b.json").code == 1
    out = cli("compare a.json b.json --common --output c.json").out
    assert "3 of 7 cases" in out
    assert ": c1, c2, c7" in out
    assert "omitted metrics: f1" in out
    result = benchrun.report("c.json")
    assert [run.metrics["accuracy"].value for run in result.runs] == [1, 0.5]
    assert (result.runs[1].counts.cases, result.pairs[0].p_value) == (4, 0.5)
    assert "choose accuracy" in cli("compare a.json b.json --common --metric f1").err


def test_common_matches_cases_with_shifted_row_numbers():
    declare_benchmark(id="$row", prediction_id="id")
    old = [{"text": f"question {n}", "level": level} for n, level in enumerate("abab")]

    def score_rows(cases, answers):
        predicted = [{"id": row, "answer": answer} for row, answer in enumerate(answers, 1)]
        return benchrun.score("benchmark.yaml", cases, predicted)

    result = benchrun.compare(score_rows(old, "bbab"), score_rows(old[1:], "baa"), common=True)
    assert (result.runs[0].counts.cases, [change.id for change in result.changes]) == (3, ["4"])


def test_report_without_case_hashes_requires_common_and_warns():
    declare_benchmark()
    saved = score_answers("abab", CASES).to_dict()
    del saved["case_hashes"]
    reports = write_file("old.json", json.dumps(saved)), score_answers("abbb", CASES[::-1])
    with pytest.raises(benchrun.DataError, match="case hashes"):
        benchrun.compare(*reports)
    result = benchrun.compare(*reports, common=True)
    assert result.pairs[0].difference == 0.25
    assert get_finding(result.findings, "compare.common").severity == "warning"


def test_suspects_list_cases_where_majority_contradicts_gold():
    declare_benchmark(labels=["a", "b", "c"])
    by_case = ["bbba", "bbbb", "bbcc", "aaaa", "????", ["c", " C", "c", "b"]]
    runs = [
        benchrun.score(
            "benchmark.yaml",
            make_gold(*"a" * 6),
            make_predictions(*predicted),
            meta={"model": f"m{n}"},
        )
        for n, predicted in enumerate(zip(*by_case, strict=True))
    ]
    result = benchrun.compare(*runs)
    actual = [
        (suspect.case, suspect.gold, suspect.answer, suspect.runs) for suspect in result.suspects
    ]
    assert actual == [("c2", "a", "b", 4), ("c1", "a", "b", 3), ("c6", "a", "c", 3)]
    assert result.suspects[1].agreeing == ["m0", "m1", "m2"]
    assert "text 2" in result.render("html")  # its question, although no two runs differ in it
    assert benchrun.compare(*runs[:2]).suspects == []


def test_compared_case_stores_predictions_and_notes_per_run():
    declare_benchmark()
    (case,) = benchrun.compare(score_answers("abab", CASES), score_answers("abbb", CASES)).cases
    assert (case.id, case.question) == ("c3", {"text": "text 3"})
    assert [run.predicted for run in case.runs] == [[{"answer": "a"}], [{"answer": "b"}]]
    assert [run.notes for run in case.runs] == [[], ['answer: expected "a", found "b"']]


def test_html_run_names_omit_common_directory():
    declare_benchmark()
    paths = [Path(name, "report.json").resolve() for name in ("new", "old")]
    for path, answers in zip(paths, ("abab", "abbb"), strict=True):
        score_answers(answers, CASES, output=path)
    result = benchrun.compare(*paths)
    assert result.pairs[0].a == str(paths[0])
    assert f"{Path('new/report.json')} is 0.250 better" in result.render("html")
    assert str(Path.cwd()) not in result.render("html")
