"""`benchrun build` rejects an invalid pathway, and reports the file, the line and the cause."""

import json
from pathlib import Path

import pytest

import benchrun
from helpers import get_finding, write_file
from plugins.triagebench.triagebench_helpers import HEADACHE, KNEE, PLUGIN, build_cases

REST = "rest: {assessment: Rest and review.}"


def get_build_errors(source, **options):
    with pytest.raises(benchrun.DataError) as excinfo:
        benchrun.build(PLUGIN, source, "out", options=options)
    assert not Path("out").exists()
    return excinfo.value.findings


def make_chain_pathway(depth, answer_count):
    """Return a chain of `depth` questions, which has `answer_count ** depth` routes."""
    nodes = {
        f"n{level}": {
            "question": f"Q{level}?",
            "answers": {f"A{index}": f"n{level + 1}" for index in range(answer_count)},
        }
        for level in range(depth)
    }
    nodes[f"n{depth}"] = {"assessment": "Done."}
    return {"family": "big", "complaint": "Ouch.", "start": "n0", "nodes": nodes}


@pytest.mark.parametrize(
    ("old", "new", "check", "line", "expected_message"),
    [
        pytest.param(
            '"No": rest',
            '"No": rest\n      Again: onset',
            "cycle",
            16,
            "onset -> fever -> onset",
            id="cycle",
        ),
        pytest.param(
            '"No": rest',
            '"No": rest\n      Again: fever',
            "cycle",
            16,
            "fever -> fever",
            id="node that leads to itself",
        ),
        pytest.param(
            '"No": rest',
            '"No": rest\n      "A  bit ": rset',
            "dangling",
            16,
            'did you mean "rest"',
            id="misspelled target",
        ),
        pytest.param(
            "start: onset",
            "start: ONSET",
            "dangling",
            4,
            'not a node; did you mean "onset"',
            id="misspelled start",
        ),
        pytest.param(
            '"No": rest',
            '"No": urgent',
            "unreachable",
            17,
            "no route from onset reaches rest",
            id="unreachable node",
        ),
        pytest.param(
            REST,
            "rest: {question: Is that all}",
            "no_assessment",
            17,
            "routes stop at rest",
            id="question without answers",
        ),
        pytest.param(
            REST,
            "rest: {question: Q, answers: {}}",
            "no_assessment",
            17,
            "routes stop at rest",
            id="empty answers",
        ),
        pytest.param(
            '"No": rest',
            '"yes ": rest',
            "repeated_answer",
            15,
            '"Yes" and "yes "',
            id="repeated answer",
        ),
        pytest.param('"No": rest', '" ": rest', "schema", 15, "a blank answer", id="blank answer"),
        pytest.param(
            '"No": rest',
            '"No":',
            "schema",
            15,
            "nodes.fever.answers.No has no value",
            id="answer without a target",
        ),
        pytest.param(
            REST,
            "rest: {assessment: A, question: Q}",
            "schema",
            17,
            "two nodes",
            id="question and assessment in one node",
        ),
        pytest.param(
            REST,
            "rest: {assessment: Rest, and review}",
            "schema",
            17,
            'key "and review"',
            id="unquoted comma",
        ),
        pytest.param(
            REST, "rest: {assesment: Rest}", "schema", 17, '"assessment"', id="misspelled key"
        ),
        pytest.param(
            REST, "rest: [a]", "schema", 17, 'is not of type "object"', id="node is a list"
        ),
        pytest.param(
            "    question: Do you have a fever?\n",
            "",
            "schema",
            11,
            "answers but no question",
            id="answers without a question",
        ),
        pytest.param(
            "Do you have a fever?",
            '" "',
            "schema",
            12,
            "nodes.fever.question has no value",
            id="blank question",
        ),
        pytest.param("start: onset\n", "", "schema", 1, '"start" is required', id="no start"),
        pytest.param(
            HEADACHE, "- a\n", "schema", 1, 'is not of type "object"', id="file is a list"
        ),
    ],
)
def test_pathway_error_is_reported_at_its_line(old, new, check, line, expected_message):
    (finding,) = get_build_errors(write_file("h.yaml", HEADACHE.replace(old, new)))
    assert (finding.check, finding.path, finding.line) == (f"pathway.{check}", "h.yaml", line)
    assert expected_message in finding.message


def test_errors_in_all_files_are_reported_together():
    write_file("in/a.yaml", HEADACHE.replace('"No": rest', '"Yes": rest'))
    write_file("in/b.yaml", KNEE.replace("No: scan", "No: x, Maybe: fall"))
    write_file("in/c.yaml", "family: [\n")
    assert {(finding.check, finding.path, finding.line) for finding in get_build_errors("in")} == {
        ("source.malformed", "in/a.yaml", 15),
        ("pathway.dangling", "in/b.yaml", 7),
        ("pathway.cycle", "in/b.yaml", 7),
        ("pathway.unreachable", "in/b.yaml", 9),
        ("source.malformed", "in/c.yaml", 2),
    }


@pytest.mark.parametrize(
    ("depth", "answer_count", "expected_message"),
    [
        pytest.param(
            40, 2, "1,099,511,627,776 routes, over the limit of 10,000", id="too many routes"
        ),
        pytest.param(
            1200, 1, "1,200 questions on one route, over the limit of 50", id="route too long"
        ),
        pytest.param(1, 51, "51 answers, over the limit of 50", id="too many answers"),
    ],
)
def test_size_limits_are_checked_without_enumerating_routes(depth, answer_count, expected_message):
    (finding,) = get_build_errors(
        write_file("big.json", json.dumps(make_chain_pathway(depth, answer_count)))
    )
    assert finding.check == "pathway.limit"
    assert expected_message in finding.message


def test_task_limit_applies_when_route_count_is_within_limit():
    pathway = make_chain_pathway(40, 2)
    for level in range(13, 40):
        del pathway["nodes"][f"n{level}"]["answers"]["A1"]
    (finding,) = get_build_errors(write_file("big.json", json.dumps(pathway)))
    assert f"{2**13 - 1 + 2**13 * 28:,} tasks, over the limit of 100,000" in finding.message


def test_max_routes_option_sets_route_limit():
    assert len(build_cases(HEADACHE, max_routes=3)) == 5
    assert "3 routes" in get_build_errors(write_file("h.yaml", HEADACHE), max_routes=2)[0].message


def test_duplicate_family_name_is_error():
    write_file("in/a.yaml", HEADACHE)
    write_file("in/b.yaml", KNEE.replace("knee", "Headache"))
    (finding,) = get_build_errors("in")
    assert str(finding) == 'in/b.yaml:1: the family "headache" is also in in/a.yaml; rename one'


def test_duplicate_pathway_across_splits_is_error():
    write_file("in/a.yaml", KNEE)
    write_file("in/b.yaml", KNEE.replace("family: knee", "family: copy"))
    assert get_finding(get_build_errors("in"), "pathway.shared_input").line == 2
    single_split = benchrun.build(
        PLUGIN, "in", "out", options={"test_share": 0, "validation_share": 0}
    )
    assert get_finding(single_split.findings, "pathway.repeated_complaint").severity == "warning"


def test_unrecognized_file_is_reported():
    write_file("in/README.md", "About these.")
    assert "no pathway found" in get_build_errors("in")[0].message
    write_file("in/h.yaml", HEADACHE)
    write_file("in/k.yaml.txt", KNEE)
    findings = benchrun.build(PLUGIN, "in", "out").findings
    assert get_finding(findings, "pathway.file").path == "in/k.yaml.txt"
