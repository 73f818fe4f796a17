import json
from pathlib import Path

import pytest

import benchrun
from helpers import get_finding, read_jsonl, write_file
from plugins.medbench.medbench_helpers import (
    ABSTAIN,
    ANSWERS,
    EXAM,
    LETTERS,
    MANIFEST,
    MAPPINGS,
    NONE,
    REQUESTS,
    SHUFFLED,
    build_gold,
    make_questions,
)


def read_displayed_options(variant):
    rows = read_jsonl(f"{EXAM}/{variant}/{REQUESTS}")
    return [list(row["body"]["questions"]["decision"]["criteria"].values()) for row in rows]


def test_build_generates_only_eligible_variants():
    build_gold(
        make_questions("C", ["A", "B"])
        + make_questions("A", dataset="three", size=3)
        + make_questions("A", dataset="triage", family="A")
    )
    datasets = json.loads(Path(MANIFEST).read_text())["datasets"]
    counts = [[variant["request_count"] for variant in dataset["variants"]] for dataset in datasets]
    assert counts == [[2, 2, 2, 8, 1, 2], [1, 1, 1, 3, 1], [1, 1, 1, 4]]
    assert read_displayed_options(NONE) == [
        ["apple", "birch", "None of the other options is right.", "dune"]
    ]
    assert (
        read_displayed_options(ABSTAIN)[0][:-1]
        == read_displayed_options(LETTERS)[0]
        == ["apple", "birch", "cedar", "dune"]
    )


def test_shuffle_depends_on_seed_and_is_never_identity():
    def build_orders(rows, seed):
        benchrun.build("medbench", rows, "gold", options={"seed": seed}, force=True)
        rows = read_jsonl(f"{EXAM}/{SHUFFLED}/{MAPPINGS}")
        return {row["parent_id"]: "".join(row["display_to_canonical"].values()) for row in rows}

    rows = make_questions(*"A" * 40, size=3)
    first = build_orders(rows, 1)
    assert set(first.values()) == {"ACB", "BAC", "BCA", "CAB", "CBA"}
    assert build_orders(rows[::-1], 1) == first != build_orders(rows, 2)


@pytest.mark.parametrize(
    "content",
    [
        'id,question,option_a,option_b,option_c,label\n7,Why?,"x, y",5,z,b\n',
        "Exam\r\nID;Question;A;B;C;D;Label\r\n7;Why?;x, y;5;z;;B\r\n",
        'id,question,options,label\n7,Why?,"[""x, y"", 5, ""z""]",B\n',
        '[{"id": 7, "question": "Why?", "options": {"p": "x, y", "q": 5, "r": "z"}, "label": "q"}]',
        '{"id": 7, "question": "Why?", "options": {"C": "z", "A": "x, y", "B": 5}, "label": "B"}',
    ],
)
def test_build_accepts_csv_and_json_question_formats(content):
    build_gold(write_file("questions.txt", content), dataset="exam")
    assert read_displayed_options(LETTERS) == [["x, y", "5", "z"]]
    assert read_jsonl(f"{EXAM}/{ANSWERS}") == [{"id": "7", "gold": {"label": "B"}}]


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        ({"id": "q1"}, "also at line 1"),
        ({"question": " "}, 'no "question"'),
        ({"label": 1}, "label has 1, but the options are A, B, C, D"),
        ({"label": None}, "exactly one of"),
        ({"acceptable_labels": ["A"]}, "exactly one of"),
        ({"label": None, "option_scores": {"A": 1}}, "a number for each"),
        ({"options": ["x"]}, "2 to 25"),
        ({"options": "x, y"}, "JSON list"),
        ({"options": ["x", "x "]}, "same text"),
        ({"options": ["x", None, "y"]}, "option B must be text"),
        ({"options": None, "A": "x", "C": "y"}, "gap in the option columns"),
        ({"A": "x"}, "two ways"),
        ({"dataset": "../up"}, "not a valid directory name"),
        ({"dataset": "Exam"}, "only by case"),
        ({"family": "C"}, "exam is in B"),
        ({"family": "Z"}, "not one of"),
        ({"context": {"pulse": float("inf")}}, "infinity"),
        ({"context": "\ud83d"}, "surrogate"),
    ],
)
def test_build_rejects_invalid_question(change, expected_message):
    first, second = make_questions(*"AB")
    with pytest.raises(benchrun.DataError) as excinfo:
        build_gold([first, second | change])
    (finding,) = excinfo.value.findings
    assert finding.line == 2
    assert expected_message in finding.message
    assert not Path("gold").exists()


def test_build_warns_of_unused_fields_and_positional_options():
    (row,) = make_questions("A")
    row |= {"options": ["x", "y", "All of the above"], "rationale": "It is secret."}
    findings = benchrun.build("medbench", [row], "gold").findings
    assert "rationale" in get_finding(findings, "source.fields").message
    assert "All of the above" in get_finding(findings, "source.options").message
    assert not any("secret" in path.read_text() for path in Path("gold").rglob("*.jsonl"))


def test_build_rejects_reference_field_in_context():
    with pytest.raises(benchrun.DataError, match=r"context\.correct_answer"):
        build_gold([make_questions("A")[0] | {"context": {"correct_answer": "A"}}])


@pytest.mark.parametrize(
    "table",
    [
        'Question,Options,Label\nWhich?,"[""u"",""v""]",B\n',
        "question,options.A,options.B,label\nWhich?,u,v,B\n",
        "question,Option A,Option B,option_scores.A,option_scores.B\nWhich?,u,v,0.5,2\n",
    ],
)
def test_build_reads_options_from_csv_columns(table):
    benchrun.build("medbench", write_file("q.csv", table), "gold")
    request = next(iter(benchrun.blind("medbench", "gold")))
    assert request["body"]["questions"]["decision"]["criteria"] == {"A": "u", "B": "v"}
    assert next(iter(benchrun.baseline("medbench", "gold", "oracle")))["choice"] == "B"


@pytest.mark.parametrize(
    ("options", "warnings"),
    [(["A. u", "B. v"], 1), (["(1) u", "(2) v"], 1), (["E. coli", "S. aureus"], 0)],
)
def test_build_warns_of_options_with_label_prefixes(options, warnings):
    built = benchrun.build("medbench", [{"question": "x?", "options": options, "label": "A"}], "g")
    assert [finding.check for finding in built.findings] == ["source.options"] * warnings
