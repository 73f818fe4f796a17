"""Labels, alternatives, conflicts and corrections, from a pathway to the score."""

import pytest

import benchrun
from helpers import write_file
from plugins.triagebench.triagebench_helpers import (
    ASSESSMENT_TEXT,
    HEADACHE,
    KNEE,
    PLUGIN,
    build_cases,
    find_candidate,
    get_reference,
    index_by_name,
    make_prediction,
)


def add_node_keys(node, keys):
    return HEADACHE.replace(f"  {node}:\n", f"  {node}:\n    {keys}\n")


def get_alternative_texts(case):
    texts = {action["candidate_id"]: action["content"] for action in case["candidate_actions"]}
    return {texts[alternative] for alternative in case["reference"]["alternatives"]}


def test_alternatives_are_offered_and_scored_as_correct():
    cases = index_by_name(
        build_cases(add_node_keys("onset", "alternatives: [urgent, fever, rest]"))
    )
    assert get_alternative_texts(cases["h"]) == {"Do you have a fever?", ASSESSMENT_TEXT}
    assert [name for name, case in cases.items() if get_alternative_texts(case)] == ["h"]
    assert {len(case["candidate_actions"]) for case in cases.values()} == {4}
    choices = {name: get_reference(case) for name, case in cases.items()}
    choices["h"] = find_candidate(cases["h"], "Do you have a fever?")
    predictions = [make_prediction(cases[name], action) for name, action in choices.items()]
    assert benchrun.score(PLUGIN, list(cases.values()), predictions, strict=True).value == 1


def test_already_asked_question_is_not_alternative():
    pathway = KNEE.replace('walk?",', 'walk?", alternatives: [swollen],')
    cases = index_by_name(build_cases(pathway))
    assert get_alternative_texts(cases["kY"]) == {"Is it swollen?"}
    assert get_alternative_texts(cases["kNY"]) == set()


@pytest.mark.parametrize(
    ("keys", "check", "expected_message"),
    [
        pytest.param("alternatives: [fevr]", "dangling", 'did you mean "fever"', id="misspelled"),
        pytest.param("alternatives: [onset]", "schema", "its own alternatives", id="itself"),
        pytest.param("alternatives: fever", "schema", "array", id="no list"),
        pytest.param("alternatives: [fever]", "alternatives", "no distractor", id="too many"),
        pytest.param("conflicts: [~]", "schema", "has no value", id="blank entry"),
        pytest.param("corrections: [{by: [a]}]", "schema", "string", id="nested list"),
    ],
)
def test_invalid_node_key_is_reported_at_its_line(keys, check, expected_message):
    source = write_file("p.yaml", add_node_keys("onset", keys))
    with pytest.raises(benchrun.DataError) as excinfo:
        benchrun.build(PLUGIN, source, "out", options={"candidates": 2})
    (finding,) = excinfo.value.findings
    assert (finding.check, finding.line) == (f"pathway.{check}", 7)
    assert expected_message in finding.message


def test_conflicts_and_corrections_appear_in_tasks_and_source_hash():
    keys = "conflicts: [Sources differ.]\n    corrections: [{date: 2026-01-31, version: 1.10}]"
    cases = index_by_name(build_cases("corrections: [Reworded.]\n" + add_node_keys("fever", keys)))
    correction = {"date": "2026-01-31", "version": "1.10"}
    notes = {
        name: (case["quality"]["conflicts"], case["quality"]["corrections"])
        for name, case in cases.items()
    }
    assert notes.pop("hN") == (["Sources differ."], ["Reworded.", correction])
    assert list(notes.values()) == [([], ["Reworded."])] * 4
    original = index_by_name(build_cases(HEADACHE))["hN"]
    assert cases["hN"]["provenance"]["source_sha256"] != original["provenance"]["source_sha256"]

    predictions = [make_prediction(case, get_reference(case)) for case in cases.values()]
    report = benchrun.score(PLUGIN, list(cases.values()), predictions, explain=original["case_id"])
    assert 'Conflict: "Sources differ."' in report.explanation.parts


def test_labels_appear_on_all_candidates_and_hide_assessment():
    pathway = add_node_keys("onset", "label: Onset").replace(
        "urgent: {", "urgent: {label: Urgent, "
    )
    cases = build_cases(pathway)
    (view, *_) = benchrun.blind(PLUGIN, cases)
    labels = sorted(action["label"] for action in view["candidate_actions"])
    assert labels == ["Assessment", "Onset", "Question", "Question"]
    assert "Urgent" not in str(cases)
    request = benchrun.run(PLUGIN, cases, "openai:m", dry_run=True).first
    assert ". Onset: Did it start suddenly?" in request["messages"][-1]["content"]
