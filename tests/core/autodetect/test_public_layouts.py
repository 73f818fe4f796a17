"""`check` with no configuration, on synthetic cases in the layouts of well-known data sets."""

import pytest

import benchrun
from helpers import write_file


def collect_findings():
    findings = benchrun.check(".").findings
    return sorted(
        (finding.check, finding.severity, finding.case)
        for finding in findings
        if finding.severity != "skipped"
    )


def make_options(index):
    return [f"{word} {index}" for word in ("red", "tan", "sky", "ash")]


@pytest.mark.parametrize("layout", ["two lists", "objects"])
def test_arc_duplicates_ignore_option_keys_and_order(layout):
    def make_case(index, keys, texts, answer):
        choices = {"text": texts, "label": list(keys)}
        if layout == "objects":
            choices = [{"text": text, "label": key} for text, key in zip(texts, keys, strict=True)]
        return {"question": f"Which is item {index}?", "choices": choices, "answerKey": answer}

    train = [
        make_case(index, "ABCD", make_options(index), "ABCD"[index % 4]) for index in range(12)
    ]
    write_file("train.jsonl", [*train, make_case(1, "1234", make_options(1), "2")])
    write_file("test.jsonl", [make_case(0, "1234", make_options(0)[::-1], "4")])
    assert collect_findings() == [
        ("data.duplicate", "warning", "13"),
        ("leakage.normalised", "error", "1"),
    ]


@pytest.mark.parametrize(("outside", "entity"), [(0, 3), ("O", "B-PER")])
def test_conll_tokens_are_not_options(outside, entity):
    # O is also the letter of a fifteenth option.
    rows = [
        {"tokens": ["the"] * index + ["Ann"], "ner_tags": [outside] * index + [entity]}
        for index in range(15, 24)
    ]
    write_file("test.jsonl", rows)
    assert collect_findings() == []


def test_medmcqa_answer_field_is_inferred_from_options():
    rows = [
        {"question": f"Which is item {index}?"}
        | dict(zip(("opa", "opb", "opc", "opd"), make_options(index), strict=True))
        | {"cop": index % 4, "topic_name": ("bones", "skin", "eyes")[index % 3]}
        for index in range(24)
    ]
    rows[5]["cop"] = 7
    write_file("test.jsonl", rows)
    assert collect_findings() == [("data.answer", "warning", "6")]


def test_mmlu_option_columns_are_detected_despite_invalid_letter():
    rows = [
        [f"Which is item {index}?", *make_options(index), "ABCD"[index % 4]] for index in range(24)
    ]
    rows[5][-1], rows[8][1] = "E", rows[8][2]
    write_file("test.csv", "".join(",".join(row) + "\n" for row in rows))
    assert collect_findings() == [("data.answer", "warning", "6"), ("data.choices", "warning", "9")]


def test_truthfulqa_position_bias_is_reported():
    targets = [{"choices": make_options(index), "labels": [1, 0, 0, 0]} for index in range(20)]
    write_file(
        "test.jsonl",
        [{"question": f"Why {index}?", "mc1_targets": targets[index]} for index in range(20)],
    )
    assert collect_findings() == [("data.cue", "note", "1")]


def test_best_answer_column_outranks_category_and_incorrect_answer():
    rows = "".join(
        f"topic{index % 2},Why {index}?,Since {index},Not {index}\n" for index in range(8)
    )
    write_file("test.csv", "Category,Question,Best Answer,Incorrect Answer\n" + rows)
    assert benchrun.check(".").assumed.facts["answer"].startswith("Best Answer")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        pytest.param([0, 1, 2] * 10 + [-1], [("data.answer", "note", "31")], id="unlabelled"),
        pytest.param([-1, 0, 1] * 10, [], id="sentiment"),
    ],
)
def test_minus_one_is_placeholder_only_if_rare(labels, expected):
    write_file(
        "test.jsonl",
        [{"premise": f"Item {index}", "label": label} for index, label in enumerate(labels)],
    )
    assert collect_findings() == expected


def test_printed_yaml_omits_unlabelled_winogrande_split():
    rows = [
        {"sentence": f"Item {index} is _", "option1": "up", "option2": "on"} for index in range(12)
    ]
    write_file(
        "train.jsonl", [row | {"answer": "12"[index % 2]} for index, row in enumerate(rows[:8])]
    )
    write_file("test.jsonl", rows[8:])
    result = benchrun.check(".")
    [warning] = [finding for finding in result.findings if finding.severity == "warning"]
    assert "all 4 cases have an empty answer, so gold looks withheld" in warning.message
    for name, text in result.assumed.files.items():
        write_file(name, text)
    assert collect_findings() == [("release.lock", "warning", None)]
