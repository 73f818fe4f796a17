"""The output of `benchrun build` for valid pathways: tasks, ids, candidates, splits, pack."""

import re
from pathlib import Path

import pytest

import benchrun
from helpers import get_finding, read_jsonl, write_file
from plugins.triagebench.triagebench_helpers import (
    ASK,
    ASSESS,
    ASSESSMENT_TEXT,
    HEADACHE,
    KNEE,
    PERF,
    PLUGIN,
    build_cases,
    generate_pathways,
    get_questions,
    get_reference,
    index_by_name,
    read_cases,
    read_files,
)


def get_question_texts(case):
    return {action["content"] for action in get_questions(case)}


def test_build_expands_pathway_into_tasks_routes_and_pairs():
    cases = index_by_name(build_cases(HEADACHE))
    assert {
        name: (get_reference(case)["content"], len(case["route_ids"]))
        for name, case in cases.items()
    } == {
        "h": ("Did it start suddenly?", 3),
        "hY": (ASSESSMENT_TEXT, 1),
        "hN": ("Do you have a fever?", 2),
        "hNY": (ASSESSMENT_TEXT, 1),
        "hNN": (ASSESSMENT_TEXT, 1),
    }
    assert [name for name, case in cases.items() if case["pair_ids"]] == ["hN", "hY"]
    last_case = cases["hNN"]
    assert [(turn["role"], turn["content"]) for turn in last_case["dialogue_prefix"]] == [
        ("assistant", "What brought you here today?"),
        ("patient", "I have had a headache since this morning."),
        ("assistant", "Did it start suddenly?"),
        ("patient", "No"),
        ("assistant", "Do you have a fever?"),
        ("patient", "No"),
    ]
    assert last_case["reference"]["pathway_so_far"] == ["onset", "fever", "rest"]
    assert last_case["reference"]["assessment"] == "Rest and review."
    assert last_case["provenance"]["author"] == "model-written"
    assert last_case["provenance"]["node_id"] == "rest"


def test_node_reached_by_two_histories_yields_two_tasks():
    cases = index_by_name(build_cases(KNEE))
    assert [name for name, case in cases.items() if case["provenance"]["node_id"] == "walk"] == [
        "kNY",
        "kY",
    ]
    assert len({case["case_id"] for case in cases.values()}) == 9


def test_siblings_with_equivalent_questions_are_not_paired():
    cases = index_by_name(build_cases(KNEE.replace("Is it swollen?", "can you  walk?")))
    assert [name for name, case in cases.items() if case["pair_ids"]] == ["kNN", "kNY"]


def test_rewording_keeps_ids_and_changes_hashes():
    old, new = (
        index_by_name(build_cases(text))["hN"]
        for text in (HEADACHE, HEADACHE.replace("a fev", "fev"))
    )
    assert old["case_id"] == new["case_id"]
    for field in ("source_sha256", "content_sha256"):
        assert old["provenance"][field] != new["provenance"][field]


def test_distractor_priority_is_unasked_then_asked_then_neutral():
    fall, swollen, walk = "Did you fall?", "Is it swollen?", "Can you walk?"
    assert get_question_texts(index_by_name(build_cases(KNEE, candidates=2))["kNN"]) == {walk}
    assert get_question_texts(index_by_name(build_cases(KNEE, candidates=3))["kY"]) == {
        walk,
        swollen,
    }
    assert get_question_texts(index_by_name(build_cases(KNEE, candidates=4))["kY"]) == {
        walk,
        swollen,
        fall,
    }
    assert (
        len(
            get_question_texts(index_by_name(build_cases(KNEE, candidates=10))["kY"])
            - {walk, swollen, fall}
        )
        == 6
    )


def test_single_assessment_pathway_builds_one_task():
    (case,) = build_cases(
        "{family: a, complaint: b, start: c, nodes: {c: {assessment: d}}}", candidates=10
    )
    assert get_reference(case)["content"] == ASSESSMENT_TEXT
    assert len(get_question_texts(case)) == 9
    assert len(case["route_ids"]) == 1


def test_yaml_numbers_and_booleans_keep_source_text():
    nodes = "{1: {question: 0.50, answers: {true: 2, 007: 2}}, 2: {assessment: 999}}"
    cases = build_cases(f"{{family: 1.10, complaint: x, start: 1, nodes: {nodes}}}")
    assert [turn["content"] for turn in cases[1]["dialogue_prefix"][2:]] == ["0.50", "007"]
    assert (cases[2]["family_id"], cases[2]["dialogue_prefix"][3]["content"]) == ("1.10", "true")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_hashes_ignore_line_endings_encoding_and_comments(encoding):
    text = "# A comment\n" + HEADACHE
    benchrun.build(PLUGIN, write_file("h.yaml", text.replace("\n", "\r\n").encode(encoding)), "out")
    assert read_cases("out") == build_cases(HEADACHE)


def test_build_is_reproducible_and_keeps_families_in_one_split():
    PERF["write_pathways"](Path("in"), 10, 20, 0)
    built = benchrun.build(PLUGIN, "in", "out")
    assert PERF["timed_build"](Path("in"), Path("again"))[1] == {
        Path(name): content for name, content in read_files("out").items()
    }
    cases = {split: read_jsonl(path) for split, path in built.splits.items()}
    families = {split: {case["family_id"] for case in members} for split, members in cases.items()}
    assert {split: len(members) for split, members in families.items()} == {
        "train": 8,
        "validation": 1,
        "test": 1,
    }
    assert len(set().union(*families.values())) == 10
    assert all(case["release"]["split"] == split for split in cases for case in cases[split])
    expect = benchrun.read_yaml(Path("out/release.yaml")).data["expect"]
    assert expect == {split: len(members) for split, members in cases.items()}
    small_splits = [
        finding.message.split(",")[0]
        for finding in built.findings
        if finding.check == "build.splits"
    ]
    assert small_splits == ["test has one family", "validation has one family"]


def test_seed_changes_split_assignment_but_not_ids():
    builds = [build_cases(*generate_pathways(0, families=6), seed=seed) for seed in range(3)]
    assert len({frozenset(case["case_id"] for case in cases) for cases in builds}) == 1
    assert len({cases[0]["family_id"] for cases in builds}) > 1


def test_private_test_option_with_two_families_fills_train_and_test():
    write_file("in/h.yaml", HEADACHE)
    write_file("in/k.YML", KNEE)
    built = benchrun.build(
        PLUGIN, "in", "out", options={"private_test": True, "release_version": "2.10"}
    )
    assert built.cases == {"train": 9, "test": 5}
    release = benchrun.read_yaml(Path("out/release.yaml")).data
    assert (release["private"], release["version"]) == (["test"], "2.10")
    assert {case["release"]["status"] for case in read_jsonl(built.splits["test"])} == {"private"}
    assert {case["family_id"] for case in read_jsonl("out/five-task-pack.jsonl")} == {"knee"}
    assert any("no family is left for validation" in finding.message for finding in built.findings)


def test_shares_summing_above_one_are_usage_error(cli):
    result = cli(
        f"build --plugin {PLUGIN} {write_file('h.yaml', HEADACHE)} --output o --set test_share=1"
    )
    assert result.code == 2
    assert "add up to more than 1" in result.err


def test_five_task_pack_validates_and_scores():
    benchrun.build(PLUGIN, write_file("k.yaml", KNEE), "out")
    path = "out/five-task-pack.jsonl"
    pack = index_by_name(read_jsonl(path))
    assert [
        (name, case["pack_role"], case["reference"]["action_type"]) for name, case in pack.items()
    ] == [
        ("k", "typical", ASK),
        ("kNYN", "difficult", ASSESS),
        ("kNN", "positive", ASSESS),
        ("kNY", "matched_negative", ASK),
        ("kY", "shortcut", ASK),  # in kN, the longest question is correct
    ]
    report = benchrun.score(PLUGIN, path, benchrun.baseline(PLUGIN, path, "oracle"), strict=True)
    assert (report.metrics["pair_accuracy"].n, report.metrics["route_accuracy"].value) == (1, None)
    assert benchrun.validate(PLUGIN, path).checks["routes_end_in_assessment"] == "skipped"


def test_small_family_reports_missing_pack_and_padding():
    nodes = "{q: {question: Q, answers: {A: e}}, e: {assessment: E}}"
    text = f"{{family: a, complaint: b, start: q, nodes: {nodes}}}"
    findings = benchrun.build(PLUGIN, write_file("a.yaml", text), "out").findings
    assert "no five-task pack" in get_finding(findings, "build.pack").message
    assert re.match("2 of 2 tasks offer", get_finding(findings, "build.candidates").message)
    assert sorted(read_files("out")) == ["data/train.jsonl", "release.yaml"]
