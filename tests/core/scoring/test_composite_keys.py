"""Composite ids, connected groups, `better: zero`, and results files that are their own gold."""

import json
from pathlib import Path

import pytest

import benchrun
from helpers import read_jsonl, write_file

ACCURACY = {"accuracy": {"type": "exact_match", "gold": "label", "prediction": "answer"}}
GOLD = [
    {"category": category, "index": index, "text": f"{category} question {index}", "label": label}
    for category in ("age", "race")
    for index, label in enumerate("abab")
]


def declare(**keys):
    declaration = {"name": "demo", "version": "1", "visible": ["text"], "metrics": ACCURACY}
    return write_file("benchmark.yaml", json.dumps(declaration | keys))


def write_rows(path, rows):
    return write_file(path, "".join(json.dumps(row) + "\n" for row in rows))


def write_release(**rows_by_split):
    splits = {name: str(write_rows(f"{name}.jsonl", rows)) for name, rows in rows_by_split.items()}
    release = {"plugin": "benchmark.yaml", "version": "1", "splits": splits}
    write_file("release.yaml", json.dumps(release))


@pytest.fixture
def plugin():
    return declare(id=["category", "index"])


def test_composite_id_joins_reordered_table(plugin):
    table = "index,category,answer\n1.0,race,b\n0,race,b\n0,age,a\n"
    report = benchrun.score(plugin, GOLD, write_file("p.csv", table))
    correct_ids = [case.id for case in report.cases if case.metrics["accuracy"]]
    assert (report.value, correct_ids) == (2 / 8, ["age/0", "race/1"])


def test_composite_id_escapes_separator(plugin):
    gold = [
        GOLD[0] | {"category": "x/y", "index": "z"},
        GOLD[1] | {"category": "x", "index": "y/z"},
    ]
    assert (
        benchrun.score(plugin, gold, [{"category": "x", "index": "y/z", "answer": "b"}]).value
        == 0.5
    )


@pytest.mark.parametrize("row", [GOLD[0], {"category": "age", "text": "t", "label": "a"}])
def test_duplicate_or_partial_composite_id_is_error(plugin, row):
    findings = benchrun.validate(plugin, [*GOLD, row]).findings
    assert "gold.ids" in [finding.check for finding in findings]


@pytest.mark.parametrize(
    ("prediction_id", "expected"),
    [
        (["category", "index"], {"category": "age", "index": 0}),
        (["topic", "number"], {"topic": "age", "number": 0}),
        ("key", {"key": "age/0"}),
        ("$row", {"$row": 1}),
    ],
)
def test_composite_id_round_trips_through_blind_and_template(prediction_id, expected):
    plugin = declare(id=["category", "index"], prediction_id=prediction_id)
    benchrun.blind(plugin, GOLD, output="inputs.csv")
    blanks = list(benchrun.template(plugin, inputs="inputs.csv"))
    assert blanks[0].keys() == {*expected, "answer"}
    assert next(iter(benchrun.template(plugin, GOLD))) == expected | {"answer": None}
    assert benchrun.score(plugin, GOLD, [blank | {"answer": "a"} for blank in blanks]).value == 0.5


@pytest.mark.parametrize("visible", [["text"], ["text", "category"]])
def test_run_prompts_with_only_visible_id_fields(visible):
    plugin = declare(id=["category", "index"], visible=visible, labels=["a", "b"])
    gold = write_rows("gold.jsonl", [row | {"text": f"q{n}"} for n, row in enumerate(GOLD)])
    source = "def answer(prompt):\n    return 'a' if 'race' in str(prompt) else 'unknown'\n"
    write_file("model.py", source)
    benchrun.run(plugin, gold, model="python:model.py:answer", output="run")
    assert benchrun.score(plugin, gold, "run").value == (2 / 8 if "category" in visible else 0)


def test_lm_eval_log_supplies_composite_id(plugin):
    samples = [
        {"doc_id": number, "doc": row, "target": row["label"], "filtered_resps": [row["label"]]}
        for number, row in enumerate(reversed(GOLD))
    ]
    assert benchrun.score(plugin, GOLD, write_rows("samples.jsonl", samples)).value == 1


def test_lock_names_changed_case_by_composite_id(plugin):
    write_release(test=GOLD)
    benchrun.freeze(".")
    assert benchrun.check(".").ok
    write_release(test=[*GOLD[:-1], GOLD[-1] | {"label": "a"}])
    findings = [item for item in benchrun.check(".").findings if item.check == "release.lock"]
    assert "race/3" in str(findings)


def test_audit_accepts_composite_id(plugin):
    assert benchrun.audit(plugin, write_rows("gold.jsonl", GOLD)).ok


@pytest.mark.parametrize(
    "keys",
    [
        {"id": []},
        {"id": ["category", "$row"]},
        {"id": ["category", "label"]},
        {"prediction_id": ["category", "index"]},
        {"group": ["category", "category"]},
        {"metrics": {"m": {"type": "value", "prediction": "m", "range": [1, 5], "better": "zero"}}},
    ],
)
def test_invalid_declaration_is_rejected(keys):
    with pytest.raises(benchrun.UsageError):
        benchrun.describe(declare(**keys))


def make_grouped_cases(*keys, start=0):
    return [
        {"id": index, "text": f"t{index}", "label": "a", "patient": patient, "template": template}
        for index, (patient, template) in enumerate(keys, start)
    ]


# Cases 0 to 3 form a chain. Patient 9 and template 9 are unrelated.
GROUPED = make_grouped_cases((1, 1), (2, 1), ([2, 3], 2), (3, None), (9, 3), (4, 9))


@pytest.mark.parametrize("gold", [GROUPED, GROUPED[::-1]])
def test_groups_are_connected_components(gold):
    predictions = [{"id": case["id"], "answer": "a"} for case in gold]
    report = benchrun.score(declare(group=["patient", "template"]), gold, predictions)
    groups = [case.group for case in sorted(report.cases, key=lambda case: case.id)]
    assert groups == ["patient=1"] * 4 + ["patient=9", "patient=4"]


@pytest.mark.parametrize(("group", "suffix"), [("patient", "jsonl"), (["patient"], "csv")])
def test_group_field_may_hold_list(group, suffix):
    write_rows("gold.jsonl", make_grouped_cases(([1, 2], 0), (2, 0), (3, 0)))
    write_file("gold.csv", 'id,text,label,patient\n0,x,a,"[1, 2]"\n1,y,a,2\n2,z,a,3\n')
    report = benchrun.score(declare(group=group), f"gold.{suffix}", [{"id": 0, "answer": "a"}])
    assert [case.group for case in report.cases] == ["1", "1", "3"]


def test_absent_group_field_is_reported():
    result = benchrun.validate(declare(group=["patient", "templtae"]), GROUPED)
    assert any(
        item.check == "gold.groups" and "templtae" in item.message for item in result.findings
    )


def test_leakage_compares_every_group_key():
    declare(group=["patient", "template"])
    test_cases = make_grouped_cases((7, 2), (8, 4), ([0, 3], 9), start=10)
    write_release(train=GROUPED, test=test_cases)
    findings = [item for item in benchrun.check(".").findings if item.check == "leakage.group"]
    assert sorted(finding.case for finding in findings) == ["10", "12"]


def test_split_keeps_connected_cases_together():
    gold = write_rows("gold.jsonl", GROUPED)
    plugin = declare(group=["patient", "template"])
    benchrun.split(plugin, gold, "out", ratios={"train": 2, "test": 1})
    lines = Path("out/train.jsonl").read_text().splitlines()
    assert [json.loads(line)["id"] for line in lines] == [0, 1, 2, 3]


def score_bias(mean, case_count=40, **arguments):
    metric = {"type": "value", "prediction": "bias", "range": [-1, 1], "better": "zero"}
    gold = [{"id": index, "text": f"t{index}"} for index in range(40)]
    rows = [{"id": index, "bias": mean + 0.1 * (-1) ** index} for index in range(case_count)]
    return benchrun.score(declare(metrics={"bias": metric}), gold, rows, **arguments)


def save_bias_reports():
    means = {"negative.json": -0.5, "small.json": 0.1, "positive.json": 0.5}
    for path, mean in means.items():
        score_bias(mean, output=path)
    return list(means)


def test_compare_ranks_signed_metric_by_absolute_value():
    comparison = benchrun.compare(*save_bias_reports())
    pairs = {(Path(pair.a).stem, Path(pair.b).stem): pair for pair in comparison.pairs}
    assert pairs["negative", "small"].difference == pytest.approx(0.4)
    assert pairs["negative", "small"].p_adjusted < 0.05
    assert pairs["negative", "positive"].p_value > 0.5
    ranks = {Path(standing.run).stem: standing.rank for standing in comparison.leaderboard}
    assert ranks == {"small": 1, "negative": 2, "positive": 2}


def test_compare_labels_difference_of_absolute_values():
    comparison = benchrun.compare(*list(save_bias_reports())[:2])
    assert "|A| - |B|" in comparison.render("terminal")


def test_table_marks_value_nearest_zero():
    benchrun.table(*save_bias_reports(), output="table.md")
    lines = Path("table.md").read_text().splitlines()
    (bold_row,) = [line for line in lines if line.startswith("|") and "**" in line]
    assert "small" in bold_row


def test_fail_over_limits_absolute_value():
    assert score_bias(-0.1, fail_over={"bias": 0.2}).value == pytest.approx(-0.1)
    with pytest.raises(benchrun.GateError):
        score_bias(-0.5, fail_over={"bias": 0.2})


def test_missing_answer_cannot_cancel_bias():
    assert score_bias(0.5, case_count=30).value is None


RESULTS = [
    {"id": case_id, "trial": trial, "text": case_id, "label": "a", "answer": answer}
    for trial, answers in enumerate(["aa", "ab"])
    for case_id, answer in zip(("x", "y"), answers, strict=True)
]


def test_results_file_with_repeats_is_own_gold():
    results = write_rows("results.jsonl", RESULTS)
    report = benchrun.score(declare(repeat="trial"), results, results)
    assert (report.value, len(report.cases)) == (0.75, 2)


def test_split_keeps_every_repeat_with_its_case():
    results = write_rows("results.jsonl", RESULTS)
    dataset = benchrun.split(declare(repeat="trial"), results, "out", ratios={"a": 1, "b": 1})
    assert dataset.cases == {"a": 1, "b": 1}
    splits = [read_jsonl(f"out/{name}.jsonl") for name in "ab"]
    assert sorted(splits, key=lambda rows: rows[0]["id"]) == [RESULTS[0::2], RESULTS[1::2]]


@pytest.mark.parametrize("change", [{"label": "b"}, {"text": "z"}, {"trial": 0}, {"trial": None}])
def test_conflicting_repeat_in_gold_is_error(change):
    gold = write_rows("results.jsonl", [*RESULTS[:-1], RESULTS[-1] | change])
    with pytest.raises(benchrun.DataError) as raised:
        benchrun.score(declare(repeat="trial"), gold, RESULTS)
    assert [(item.check, item.line) for item in raised.value.findings] == [("gold.ids", 4)]
