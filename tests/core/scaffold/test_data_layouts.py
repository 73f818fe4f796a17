"""`new --from` on the data layouts that published benchmarks use."""

import gzip
import json

import pytest

import benchrun
from helpers import to_jsonl, write_file

ROWS = [{"question": f"Question {n}?", "label": label} for n, label in enumerate("xyxy")]
CITIES = ["Oslo", "Lima", "Rome"]
CORRECT_INDICES = [0, 1, 2, 0]


def draft_declaration(data):
    project = benchrun.new("demo", data=data, yaml_only=True)
    return benchrun.read_yaml(project.declaration).data


def score(data, answers, ids=None):
    keys = [{"id": case_id} for case_id in ids] if ids else [{}] * len(answers)
    predictions = [key | {"answer": answer} for key, answer in zip(keys, answers, strict=True)]
    report = benchrun.score("demo", data, predictions)
    assert benchrun.score("demo").counts.scored == report.counts.cases == len(answers)
    return report.value


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("wrapped.json", json.dumps({"canary": "keep out", "examples": ROWS})),
        ("deep.json#a.b", json.dumps({"a": {"b": ROWS, "c": ROWS[:1]}})),
        ("rows.json", json.dumps([list(row.values()) for row in ROWS])),
        ("bare.csv", "".join(f"{row['question']},{row['label']}\n" for row in ROWS)),
        ("packed.jsonl.gz", gzip.compress(to_jsonl(ROWS).encode())),
    ],
    ids=["wrapper", "path", "arrays", "no header", "gzip"],
)
def test_file_layouts_yield_one_case_per_record(name, content):
    write_file(name.partition("#")[0], content)
    draft_declaration(name)
    assert score(name, "xyxx") == 3 / 4


def test_object_keyed_by_id_is_drafted():
    data = write_file("d.json", json.dumps({"11": "yes", "12": "no", "13": "yes", "14": "no"}))
    assert draft_declaration(data)["id"] == "id"
    assert score(data, ["no", "no", "yes", "no"], ids=["11", "12", "13", "14"]) == 3 / 4


def test_shards_become_slices(cli):
    write_file("a.jsonl", ROWS[:2])
    write_file("b.jsonl", ROWS[2:])
    assert cli("new demo --yaml-only --from a.jsonl --from b.jsonl").code == 0
    assert list(benchrun.score("demo").slices["$file"]) == ["a", "b"]


@pytest.mark.parametrize(
    "solution_template", ["2 + 5 = 7\n#### {}", "Add 2 and 5, so $\\boxed{{{}}}$."]
)
def test_final_answer_is_extracted_from_solution(solution_template):
    numbers = ["18", "1,250", "3", "-4"]
    data = [{"question": f"Sum {n}?", "answer": solution_template.format(n)} for n in numbers]
    assert draft_declaration(data)["metrics"]["accuracy"]["type"] == "numeric_match"
    assert score(data, [18, "So the answer is 1250.", "3", 4]) == 3 / 4


@pytest.mark.parametrize(
    ("options", "names", "choices"),
    [
        ({"options": CITIES}, "ABC", "options"),
        ({"choices": CITIES}, [0, 1, 2], "choices"),
        ({"places": CITIES}, CITIES, "places"),
        ({"options": dict(zip("abc", CITIES, strict=True))}, "abc", "options"),
        ({"choices": {"text": CITIES, "label": [*"ABC"]}}, "ABC", "choices.text"),
        (dict(zip("ABC", CITIES, strict=True)), "ABC", [*"ABC"]),
        ({"question": "Where?\n(A) Oslo\n(B) Lima\n(C) Rome"}, ["(A)", "(B)", "(C)"], "options"),
    ],
    ids=["letters", "indices", "texts", "keys", "parallel lists", "columns", "lines"],
)
def test_option_layouts_are_detected(options, names, choices):
    data = [
        {"question": f"Q{n}", **options, "answer": names[index]}
        for n, index in enumerate(CORRECT_INDICES)
    ]
    assert draft_declaration(data)["choices"] == choices
    replies = [f"The answer is {names[index]}." for index in (0, 1, 2, 1)]
    assert score(data, replies) == 3 / 4


def test_token_list_is_not_detected_as_options():
    data = [{"tokens": ["a", "b", "c"], "label": index} for index in CORRECT_INDICES]
    assert "choices" not in draft_declaration(data)


def test_span_answers_use_token_f1():
    spans = [[{"text": "in Oslo", "start": 3}, {"text": "Oslo", "start": 6}], [{"text": "Lima"}]]
    data = [{"question": f"Q{n}", "answers": answers} for n, answers in enumerate(spans)]
    assert draft_declaration(data)["metrics"]["token_f1"]["gold"] == "answers.text"
    assert score(data, ["Oslo", "near Lima"]) == pytest.approx((1 + 2 / 3) / 2)


def test_prediction_column_is_not_selected_as_answer():
    data = [{"true_label": label, "pred_label": "x" if label == "y" else "y"} for label in "xyxy"]
    assert benchrun.new("demo", data=data, yaml_only=True).answer == "true_label"
