"""The paths, lines and causes that a result shows."""

import gzip
import json
from dataclasses import replace
from pathlib import Path

import pytest

import benchrun
from benchrun.datatypes.renderer import accepts_kind
from benchrun.hooks.manager import get_builtin_manager
from helpers import declare_benchmark, get_finding, make_gold, make_predictions, write_file


def write_release(**splits):
    write_file(
        "release.yaml", json.dumps({"plugin": "benchmark.yaml", "version": "1", "splits": splits})
    )


def test_no_format_has_absolute_paths():
    root = Path.cwd()
    benchmark = root / declare_benchmark()
    gold = root / write_file("g.jsonl", make_gold("a", "b"))
    shards = [root / write_file(f"p{n}.jsonl", make_predictions("a", id=f"x{n}")) for n in (1, 2)]
    shards.append(root / write_file("p3.jsonl", make_predictions("a", "a")))
    write_release(train="g.jsonl", test="g.jsonl")
    reports = [root / "a.json", root / "b.json"]
    for path in reports:
        report = benchrun.score(benchmark, gold, shards, output=path, meta={"model": "m"})
    results = [report, benchrun.compare(*reports), benchrun.validate(benchmark, gold, shards)]
    results += [benchrun.check(root), benchrun.diff(root, root), benchrun.audit(benchmark, gold)]
    for result in [*results, benchrun.table(reports[0])]:
        for renderer in get_builtin_manager().get_renderers():
            if accepts_kind(renderer, result.kind):
                assert str(root) not in result.render(renderer.name), (result.kind, renderer.name)
    assert report.to_dict()["inputs"]["predictions"]["path"] == "p1.jsonl, p2.jsonl, p3.jsonl"


def test_relative_paths_leave_data_unchanged():
    answer = str(Path("answer.txt").resolve())
    gold = Path(write_file("g.jsonl", make_gold(answer))).resolve()
    report = benchrun.score(declare_benchmark(), gold, make_predictions(answer))
    assert list(report.to_dict()["cases"][0]["expected"].values()) == [answer]


CASES = make_gold(*"abab", id=["c1", "c2", "c3", "c1"])
GROUPS = [{"cases": CASES[:2]}, {"cases": CASES[2:]}]


@pytest.mark.parametrize("suffix", [".json", ".json.gz"])
@pytest.mark.parametrize(
    ("documents", "inner_path"),
    [
        ([CASES], ""),
        (CASES, ""),
        ([{"cases": CASES}], ""),
        ([{"data": {"test": CASES}}], "#data.test"),
        ([{"data": GROUPS}], "#data.cases"),
        ([GROUPS], "#cases"),
        ([[{"cases": CASES}]], "#cases"),
        (GROUPS, "#cases"),
    ],
)
def test_finding_has_line_of_its_json_record(documents, inner_path, suffix):
    text = "\n".join(json.dumps(document, indent=1) for document in documents)
    Path(f"g{suffix}").write_bytes(
        gzip.compress(text.encode()) if "gz" in suffix else text.encode()
    )
    result = benchrun.validate(declare_benchmark(), f"g{suffix}{inner_path}")
    last_opening_line = text[: text.rindex("{")].count("\n") + 1
    assert get_finding(result.findings, "gold.ids").line == last_opening_line


def test_options_finding_shows_question_and_record_index():
    declare_benchmark(visible=["text", "options"], choices="options", labels=["A", "B"])
    cases = make_gold(*"AB", text=["Which?", "Which fruit?"], options=[["x", "y"], ["fig", "fig"]])
    write_file("g.json", json.dumps({"cases": cases}))
    write_release(test="g.json")
    result = benchrun.check()
    (evidence,) = get_finding(result.findings, "data.choices").evidence
    assert evidence.text == "Which fruit?\n(A) fig\n(B) fig"
    assert [evidence.text[start:end] for start, end in evidence.marks] == ["fig", "fig"]
    assert "g.json:1, record 2" in result.render("html")


def test_strict_verdict_names_missing_lock_and_strictness():
    declare_benchmark()
    write_file("g.jsonl", make_gold("a"))
    write_release(train="g.jsonl", test="g.jsonl")
    verdict = benchrun.check(strict=True).render().rpartition("The release fails")[2]
    assert ("strict" in verdict, "no lock" in verdict, "differs" in verdict) == (True, True, False)


def test_audit_page_shows_worst_example():
    audit = benchrun.audit(declare_benchmark(), make_gold(*"a" * 40, *"b" * 4))
    shortcuts = [
        replace(audit.shortcuts[0], field=field, rule="rule", accuracy=accuracy)
        for field, accuracy in (("first", 0.7), ("second", 0.95), ("third", 0.8))
    ]
    findings = [
        benchrun.Finding(check="audit.shortcut", severity="warning", message=f"{s.field}: rule")
        for s in shortcuts
    ]
    page = replace(audit, shortcuts=shortcuts, findings=findings).render("html")
    assert "second: rule" in page.partition('<ol class="steps">')[2].partition("</ol>")[0]
