"""Tests of `extract`, `--field` and the reply summary. The replies are model-written."""

import json
import sys
from pathlib import Path

import pytest

import benchrun
from benchrun.extraction import patterns
from helpers import (
    ACCURACY,
    declare_benchmark,
    get_finding,
    get_status_counts,
    make_gold,
    make_predictions,
    read_code_blocks,
    read_jsonl,
    write_file,
)

AUTO_EXTRACT = {"prediction": {"answer": "auto"}}
ARITHMETIC = {
    "extract": {
        "gold": {"level": {"pattern": "#### (.+)"}},
        "prediction": {"answer": {"pattern": "(?m)^A: (.+)"}},
    },
    "metrics": {"accuracy": ACCURACY | {"type": "numeric_match"}},
}
WORKED_SOLUTIONS = make_gold("9*2=18\n#### 18", "#### 1,250", "3-6\n#### -3")


def get_checks(result):
    return [finding.check for finding in result.findings]


def get_accuracies(report):
    return [case.metrics["accuracy"] for case in report.cases]


def test_patterns_extract_numbers_from_gold_and_predictions():
    report = benchrun.score(
        declare_benchmark(**ARITHMETIC),
        WORKED_SOLUTIONS,
        make_predictions("So\r\nA: $18.\r\n", "A: 1250", "-3"),
    )
    assert (get_accuracies(report), get_status_counts(report)) == ([1, 1, 0], (2, 0, 1))
    first = report.to_dict()["cases"][0]
    assert (first["expected"], first["predicted"]) == ({"level": 18}, {"answer": 18})
    assert first["reply"] == "So\r\nA: $18.\r\n"
    assert get_checks(report) == ["predictions.replies"]


def test_documented_declaration_scores_documented_example():
    write_file("benchmark.yaml", read_code_blocks("docs/replies.md", "yaml")[0])
    cases = [{"question": "Eggs?", "solution": "9 * 2 = 18\n#### 18"}]
    reply = {"answer": "She sells 9 eggs, so the answer is $18."}
    assert benchrun.score(".", cases, [reply]).value == 1


def test_csv_cells_are_passed_to_rules_as_text():
    write_file("gold.csv", 'id,text,level\nc1,x,"#### 1,250"\nc2,y,#### 7\n')
    write_file("p.csv", 'id,answer\nc1,"A: 1,250"\nc2,7\n')
    assert get_accuracies(benchrun.score(declare_benchmark(**ARITHMETIC), "gold.csv", "p.csv")) == [
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("level", "expected_message"),
    [("just 18", "finds nothing"), ("#### many", "which is not a number")],
)
def test_gold_extraction_error_reports_line(level, expected_message):
    write_file("gold.jsonl", make_gold("#### 1", level))
    (finding,) = benchrun.validate(declare_benchmark(**ARITHMETIC), "gold.jsonl").findings
    assert (finding.check, finding.line) == ("gold.extract", 2)
    assert expected_message in finding.message


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_saved_oracle_baseline_gets_perfect_score(suffix):
    benchrun.baseline(
        declare_benchmark(**ARITHMETIC), WORKED_SOLUTIONS, "oracle", output=f"oracle.{suffix}"
    )
    report = benchrun.score(".", WORKED_SOLUTIONS, f"oracle.{suffix}", strict=True)
    assert (report.value, bool(report.replies)) == (1, False)


def test_check_audit_and_split_work_on_extracted_gold():
    write_file("test.jsonl", make_gold(*(f"Work.\n#### {n}" for n in range(12))))
    write_file(
        "release.yaml",
        f"plugin: {declare_benchmark(**ARITHMETIC)}\nversion: '1'\nsplits: {{test: test.jsonl}}",
    )
    assert benchrun.check(".").ok
    assert benchrun.audit(".", "test.jsonl").ok
    benchrun.split(".", "test.jsonl", "parts", ratios={"a": 0.5, "b": 0.5})
    assert all("####" in case["level"] for case in read_jsonl(next(Path("parts").rglob("a.jsonl"))))


def declare_split_text_benchmark(question):
    rules = {"level": {"from": "text", "pattern": "Answer: (.+)"}}
    rules["question"] = {"from": "text", "pattern": question}
    return declare_benchmark(visible=["question"], extract={"gold": rules})


def test_blind_shows_extracted_question_without_answer():
    cases = [{"id": "c1", "text": "Which?\nAnswer: B"}]
    assert list(benchrun.blind(declare_split_text_benchmark("(.*)\n"), cases)) == [
        {"id": "c1", "question": "Which?"}
    ]
    with pytest.raises(benchrun.DataError, match='the visible "question" still has'):
        benchrun.blind(declare_split_text_benchmark("(?s).+"), cases)


@pytest.mark.parametrize(
    ("role", "rule", "expected_message"),
    [
        ("prediction", "answer: {pattern: '(a'}", "no usable regular expression"),
        ("prediction", "answer: {pattern: '((a{999}){999}){999}'}", "multiply to more"),
        ("prediction", "answr: auto", "no metric scores"),
        ("prediction", "answer: {pattern: a, match: all}", "gives a list"),
        ("gold", "level: {from: text, pattern: a}", "which is visible"),
    ],
)
def test_invalid_rule_error_reports_line(role, rule, expected_message):
    header = f"name: x\nversion: '1'\nvisible: [text]\nmetrics: {{m: {json.dumps(ACCURACY)}}}\n"
    write_file("benchmark.yaml", f"{header}extract:\n  {role}:\n    {rule}\n")
    with pytest.raises(benchrun.UsageError, match=rf"benchmark.yaml:7: .*{expected_message}"):
        benchrun.describe(".")


def test_catastrophic_backtracking_hits_timeout(monkeypatch):
    monkeypatch.setattr(patterns, "_SPARE_SECONDS", 0.05)
    plugin = declare_benchmark(extract={"prediction": {"answer": {"pattern": "(a|aa)+$"}}})
    with pytest.raises(benchrun.DataError, match='the pattern for "answer" takes too long'):
        benchrun.score(plugin, make_gold("a"), make_predictions("a" * 100 + "b"))


def test_from_does_not_fall_back_to_answer_field():
    plugin = declare_benchmark(
        labels=["A", "B"], extract={"prediction": {"answer": {"from": "output"}}}
    )
    predictions = make_predictions("A", "A", "A")
    predictions[0]["output"], predictions[1]["output"] = "Answer: A", None
    assert get_accuracies(benchrun.score(plugin, make_gold(*"AAA"), predictions)) == [1, 0, 0]
    assert list(benchrun.template(plugin, make_gold("A"))) == [{"id": "c1", "output": None}]


def test_match_all_returns_list():
    rule = {"answer": {"pattern": r"\[(\w)\]", "match": "all"}}
    metrics = {"accuracy": ACCURACY | {"type": "set_match"}}
    plugin = declare_benchmark(metrics=metrics, extract={"prediction": rule})
    assert get_accuracies(
        benchrun.score(plugin, make_gold(["A", "C"], ["B"]), make_predictions("[C] [A]", "B"))
    ) == [1, 0]


@pytest.mark.parametrize(
    "expected",
    [("B", "A", "C"), ("(B)", "(A)", "(C)"), (1, 0, 2), (2, 1, 3), ("Lisbon", "Madrid", "Oslo")],
    ids=["letter", "brackets", "index from 0", "index from 1", "text"],
)
def test_option_is_converted_to_gold_naming(expected):
    cases = make_gold(*expected, options=[["Madrid", "Lisbon", "Oslo"]] * 3)
    predictions = make_predictions("The answer is Lisbon.", "Answer: (A) Madrid", "Answer: B")
    report = benchrun.score(
        declare_benchmark(choices="options", extract=AUTO_EXTRACT), cases, predictions
    )
    assert [case.predicted["answer"] for case in report.cases] == [
        expected[0],
        expected[1],
        expected[0],
    ]


def test_options_match_case_by_position_in_each_repeat():
    cases = make_gold("A", "B", options=[["x1", "y1"], ["y1", "x1"]])
    predictions = [{"answer": "Answer: x1", "$repeat": repeat} for repeat in (1, 1, 2, 2)]
    plugin = declare_benchmark(id="$row", choices="options", extract=AUTO_EXTRACT)
    report = benchrun.score(plugin, cases, predictions)
    assert (report.value, report.cases[1].repeats[1].reply) == (1, "Answer: x1")


REVISED_REPLIES = make_predictions(
    "Answer: A\nNo. Answer: B", "Answer: A. Answer: C", "Answer: a\nAnswer: A", "Hm."
)
REVISED_REPLIES += [{"id": "c5", "answer": "Answer: A. No, the answer is D."}]


@pytest.mark.parametrize(("match", "value"), [("first", 0.6), ("last", 0.4)])
def test_summary_reports_first_and_last_match_scores(match, value):
    plugin = declare_benchmark(
        labels=[*"ABCD"], extract={"prediction": {"answer": {"match": match}}}
    )
    report = benchrun.score(plugin, make_gold(*"BAAAA"), REVISED_REPLIES)
    summary = {"count": 5, "unanswered": 1, "differing": 3, "first": 0.6, "last": 0.4}
    summary |= {"example": None, "inferred": 0, "without_inferred": None}
    assert (report.value, report.to_dict()["replies"]) == (value, summary)
    assert "Taking the first answer, accuracy is 0.600; taking the last, 0.400" in report.render()


def test_replies_are_omitted_if_private_or_without_case_details():
    plugin = declare_benchmark(labels=[*"ABCD"], extract=AUTO_EXTRACT)
    private = benchrun.score(plugin, make_gold(*"BAAAA"), REVISED_REPLIES, private=True)
    assert (private.replies.first, private.replies.last) == (None, None)
    unanswered = benchrun.score(
        plugin, make_gold(*"BAAAA"), make_predictions(*["secret"] * 5), private=True
    )
    without_cases = benchrun.score(plugin, make_gold(*"BAAAA"), REVISED_REPLIES, case_details=False)
    assert "secret" not in unanswered.render("json")
    assert "No. Answer" not in private.render("json") + without_cases.render("json")


def test_reply_is_rendered_in_terminal_csv_and_html():
    plugin = declare_benchmark(labels=[*"ABCD"], extract=AUTO_EXTRACT)
    report = benchrun.score(
        plugin, make_gold(*"BAAAA"), REVISED_REPLIES, explain="c2", output="r.json"
    )
    for format in ("terminal", "csv", "html"):
        assert "Answer: A. Answer: C" in benchrun.report("r.json").render(format)
    assert report.cases[1].reply == "Answer: A. Answer: C"


def test_report_header_warns_if_no_answer_is_extracted():
    predictions = make_predictions(*(f"Vastaus on B, tapaus {n}\ud800" for n in range(30)))
    report = benchrun.score(
        declare_benchmark(extract=AUTO_EXTRACT), make_gold(*"AB" * 15), predictions[::-1]
    )
    header = report.render().partition("accuracy")[0]
    assert "No answer was found in any reply" in header
    assert "tapaus 0" in header
    assert "`extract`" in header
    assert "30 of 30 replies" in get_finding(report.findings, "predictions.replies").message
    assert len(report.findings) == 1


def test_private_report_suggests_extract_without_quoting_replies():
    predictions = make_predictions(*(f"Vastaus on B, tapaus {n}" for n in range(30)))
    report = benchrun.score(
        declare_benchmark(extract=AUTO_EXTRACT), make_gold(*"AB" * 15), predictions, private=True
    )
    assert "`extract`" in report.render().partition("accuracy")[0]
    assert "Vastaus" not in report.render()


def test_extract_rules_are_hashed_only_if_declared():
    def get_rule_hashes(**keys):
        return benchrun.score(
            declare_benchmark(**keys), make_gold("a"), make_predictions("a")
        ).settings.rules

    default_rules = get_rule_hashes()
    auto_rules = get_rule_hashes(extract=AUTO_EXTRACT)
    pattern_rules = get_rule_hashes(extract={"prediction": {"answer": {"pattern": "a"}}})
    assert "extract" not in default_rules
    assert auto_rules["extract"] != pattern_rules["extract"]


REPLIES = {
    "text 1": "<think>Answer: A</think>The answer is (B).",
    "text 2": "Answer: A\nWait, no. It is \\boxed{\\text{C}}",
    "text 3": "Answer: A or B",
    "text 4": "Answer: Lisbon.",
    "text 5": '{"answer": "A"}',
}
PARSE_HOOK = """
@benchrun.hookimpl
def benchrun_parse(replies, view):
    return {"answer": "A"} if " or " in replies[0].text and view["id"] == "c3" else None
"""


@pytest.mark.parametrize(
    ("rule", "hook", "expected"),
    [
        ("auto", "", [1, 1, 0, 1, 0]),
        ({"pattern": "Answer: (.+)"}, "", [0, 0, 0, 1, 0]),
        ("auto", PARSE_HOOK, [1, 1, 1, 1, 0]),
    ],
    ids=["auto", "pattern", "benchrun_parse"],
)
def test_reply_scores_equally_from_run_batch_and_file(rule, hook, expected, monkeypatch):
    cases = make_gold(*"BCABC", options=[["Madrid", "Lisbon", "Oslo"]] * 5)
    keys = {"labels": [*"ABC"], "choices": "options", "visible": ["text", "options"]}
    plugin = declare_benchmark(**keys, extract={"prediction": {"answer": rule}})
    if hook:
        plugin = write_file("hooks.py", f"import benchrun\n{hook}")
    write_file(
        "canned.py",
        f"import re\ndef reply(prompt): return {REPLIES!r}[re.search('text [1-5]', prompt)[0]]",
    )
    monkeypatch.delitem(sys.modules, "canned", raising=False)
    texts = {case["id"]: REPLIES[case["text"]] for case in cases}
    batch = [
        {"custom_id": name, "response": {"status_code": 200, "body": body}, "error": None}
        for name, text in texts.items()
        for body in [{"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}]
    ]
    reports = [benchrun.run(plugin, cases, "python:canned:reply", "run")]
    for predictions in ("run", "run/predictions.jsonl", batch, make_predictions(*texts.values())):
        reports.append(benchrun.score(plugin, cases, predictions))
    for report in reports:
        assert get_accuracies(report) == expected
        assert [case.reply for case in report.cases] == list(texts.values())
        assert report.replies == reports[-1].replies


COMBINED_RECORDS = [
    {"id": "c1", "text": "x", "level": "a", "answer": "a", "model": {"output": "a"}, "key": "c2"},
    {"id": "c2", "text": "y", "level": "b", "answer": "b", "model": {}, "key": "c1"},
]


def test_field_option_overrides_existing_answer_field(cli):
    path = write_file("both.jsonl", COMBINED_RECORDS)
    files = f"--plugin {declare_benchmark()} --gold {path} --predictions {path}"
    report = json.loads(cli(f"score {files} --field answer=model.output --format json").out)
    assert [case["status"] for case in report["cases"]] == ["scored", "invalid"]
    assert report["settings"]["fields"] == {"answer": "model.output"}
    assert [finding["check"] for finding in report["findings"]] == ["predictions.blank"]
    assert cli(f"validate {files} --field answer=model.output --strict").code == 1
    assert "unknown prediction field" in cli(f"score {files} --field anser=x").err
    assert (
        "found id, text, level, answer, model.output" in cli(f"score {files} --field answer=x").err
    )


def test_field_option_maps_id_and_raw_reply():
    assert (
        benchrun.score(
            declare_benchmark(), COMBINED_RECORDS, COMBINED_RECORDS, fields={"id": "key"}
        ).value
        == 0
    )
    assert (
        benchrun.score(
            declare_benchmark(),
            COMBINED_RECORDS,
            COMBINED_RECORDS,
            fields={"$reply": "model.output"},
        ).value
        == 0.5
    )


def test_same_file_warning_requires_answer_mapped_to_gold_field():
    assert get_checks(benchrun.score(declare_benchmark(), COMBINED_RECORDS, COMBINED_RECORDS)) == []
    report = benchrun.score(
        declare_benchmark(), COMBINED_RECORDS, COMBINED_RECORDS, fields={"answer": "level"}
    )
    assert "same as gold" in get_finding(report.findings, "predictions.file").message


def test_to_pandas_returns_case_rows_or_raises_usage_error(monkeypatch):
    pytest.importorskip("pandas")
    report = benchrun.score(declare_benchmark(), make_gold("a", "b"), make_predictions("a", "a"))
    assert report.to_pandas()[["id", "accuracy"]].values.tolist() == [["c1", 1], ["c2", 0]]
    with pytest.raises(benchrun.UsageError, match="case_details"):
        benchrun.score(
            declare_benchmark(), make_gold("a"), make_predictions("a"), case_details=False
        ).to_pandas()
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(benchrun.UsageError, match="pip install pandas"):
        report.to_pandas()


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("175b_finetuning", 458),
        pytest.param("6b_finetuning", 286, marks=pytest.mark.slow),
        pytest.param("6b_verification", 515, marks=pytest.mark.slow),
        pytest.param("175b_verification", 742, marks=pytest.mark.slow),
    ],
)
def test_gsm8k_matches_published_scores(reference_data, model, expected):
    directory = reference_data / "gsm8k"
    files = directory / "test.jsonl", directory / "example_model_solutions.jsonl"
    report = benchrun.score(directory, *files, fields={"answer": f"{model}.solution"})
    assert sum(get_accuracies(report)) == expected


def test_big_bench_hard_matches_published_scores(reference_data):
    files = str(reference_data / "bbh/outputs/*.json")
    report = benchrun.score(reference_data / "bbh", files, files, case_details=False)
    by_file = report.slices["$file"].values()
    assert [round(result.n * result.metrics["accuracy"].value) for result in by_file] == [
        218,
        233,
        116,
        244,
    ]
    assert report.metrics["task_mean"].value == pytest.approx(0.893630, abs=1e-6)
    assert get_checks(report) == ["predictions.replies"]


@pytest.mark.slow
def test_mmlu_pro_matches_published_score(reference_data):
    archive = reference_data / "mmlu-pro/llama-2-7b.zip"
    report = benchrun.score(reference_data / "mmlu-pro", archive, archive, case_details=False)
    assert report.value == pytest.approx(2207 / 12032, abs=0.003)
    assert get_checks(report) == ["predictions.replies"]


@pytest.mark.parametrize("choices", ["options", "options.text"])
@pytest.mark.parametrize("layout", ["objects", "lists"])
def test_labelled_options_resolve_by_letter_label_or_text(layout, choices):
    def make_options(labels):
        if layout == "lists":
            return {"text": ["red", "green"], "label": list(labels)}
        return [{"text": "red", "label": labels[0]}, {"text": "green", "label": labels[1]}]

    cases = make_gold(*"BB2222", options=[make_options("AB")] * 2 + [make_options("12")] * 4)
    replies = make_predictions("Answer: B", "green", "Answer: B", "Answer: 2", "green", "Answer: A")
    report = benchrun.score(
        declare_benchmark(choices=choices, extract=AUTO_EXTRACT), cases, replies
    )
    assert get_accuracies(report) == [1, 1, 1, 1, 1, 0]
