"""Each invariant reports a violation with its file, line and cause."""

import json
from pathlib import Path

import pytest

import benchrun
from helpers import get_finding, read_jsonl, write_file
from plugins.medbench.medbench_helpers import (
    ABSTAIN,
    ANSWERS,
    EXAM,
    GOLD,
    LETTERS,
    MANIFEST,
    MAPPINGS,
    NONE,
    NUMBERS,
    OBS,
    REQUESTS,
    SHUFFLED,
    build_gold,
    edit_manifest,
    edit_row,
    get_score_errors,
    hash_bytes,
    make_questions,
    rewrite_file,
    run_baseline,
    score_rows,
)

IDENTITY = {label: label for label in "ABCD"}
SWAPPED_C_D = IDENTITY | {"C": "D", "D": "C"}


@pytest.fixture(autouse=True)
def oracle(_change_to_tmp_path):
    build_gold(make_questions(*"AB"))
    return [row | {"request_sha256": None} for row in run_baseline()]


def get_findings(check):
    return [
        finding
        for finding in benchrun.validate("medbench", "gold").findings
        if finding.check == check
    ]


def set_field(field, value):
    """Return a function that sets the dotted `field` of a row to `value`."""

    def mutate(row):
        *path, last = field.split(".")
        for key in path:
            row = row[key]
        row[last] = value

    return mutate


QUESTION_PATH = "body.questions.decision"
ZERO_BASED_OPTIONS = {"0": "apple", "1": "birch", "2": "cedar", "3": "dune"}
VIOLATIONS = [
    (
        "no_reference_in_requests",
        LETTERS,
        REQUESTS,
        set_field("body.state.label", "B"),
        "state.label",
    ),
    (
        "no_reference_in_requests",
        OBS,
        REQUESTS,
        set_field("body.state.x", [{"gold": 1}]),
        "x.0.gold",
    ),
    ("no_reference_in_requests", LETTERS, REQUESTS, set_field("gold", {"label": "B"}), '"gold"'),
    (
        "variants_complete",
        LETTERS,
        REQUESTS,
        set_field(f"{QUESTION_PATH}.type", "noul"),
        "type choice",
    ),
    (
        "mappings_one_to_one",
        SHUFFLED,
        MAPPINGS,
        set_field("display_to_canonical", IDENTITY | {"A": "B"}),
        "duplicate canonical label",
    ),
    ("mappings_one_to_one", SHUFFLED, MAPPINGS, set_field("display_to_canonical.E", "E"), "shows"),
    (
        "mappings_one_to_one",
        NUMBERS,
        MAPPINGS,
        set_field("display_to_canonical.4", "Z"),
        "C, Z, not",
    ),
    ("mappings_one_to_one", ABSTAIN, MAPPINGS, set_field("none_id", "Z"), "none_id"),
    ("mappings_one_to_one", ABSTAIN, MAPPINGS, set_field("none_id", "A"), "B, C, D, E, not"),
    (
        "mappings_invert",
        LETTERS,
        MAPPINGS,
        set_field("canonical_to_display", SWAPPED_C_D),
        "on C, D",
    ),
    ("options_aligned", NONE, MAPPINGS, set_field("display_to_canonical", SWAPPED_C_D), '"cedar"'),
    (
        "numbers_from_one",
        NUMBERS,
        REQUESTS,
        set_field(f"{QUESTION_PATH}.criteria", ZERO_BASED_OPTIONS),
        "0, 1, 2, 3",
    ),
    (
        "one_query_per_option",
        OBS,
        REQUESTS,
        set_field(f"{QUESTION_PATH}.criteria.false", " "),
        '"false"',
    ),
    (
        "one_query_per_option",
        OBS,
        MAPPINGS,
        set_field("option_to_query_id.A", "q2::option=B"),
        "once",
    ),
    ("references_name_options", "", ANSWERS, set_field("gold.label", "E"), 'names "E"'),
    ("references_name_options", NONE, ANSWERS, set_field("gold.label", "E"), 'names "E"'),
    ("references_agree", NUMBERS, ANSWERS, set_field("gold.label", "3"), "is displayed as 2"),
    (
        "none_eligible",
        NONE,
        REQUESTS,
        set_field(f"{QUESTION_PATH}.criteria.B", "birch"),
        "still offered",
    ),
    (
        "none_eligible",
        NONE,
        REQUESTS,
        set_field(f"{QUESTION_PATH}.criteria", {"A": "x", "B": "y"}),
        "has 2",
    ),
    ("gold.schema", "", ANSWERS, set_field("gold", {"answer": "B"}), '"label" is required'),
    ("gold.schema", LETTERS, REQUESTS, set_field(f"{QUESTION_PATH}.criteria", []), "criteria"),
    ("gold.schema", LETTERS, MAPPINGS, set_field("display_to_canonical.A", 1), "canonical.A"),
    ("gold.ids", LETTERS, REQUESTS, set_field("id", "q1"), "also at line 1"),
    ("gold.ids", LETTERS, MAPPINGS, set_field("parent_id", "q9"), '"q9" is not in'),
]


@pytest.mark.parametrize(("check", "variant", "name", "mutate", "expected_message"), VIOLATIONS)
def test_invalid_row_is_reported_with_path_and_line(check, variant, name, mutate, expected_message):
    path = Path(EXAM, variant, name).as_posix()
    edit_row(path, 2, mutate)
    findings = get_findings(check)
    assert {(finding.severity, finding.path, finding.line) for finding in findings} == {
        ("error", path, 2)
    }
    assert expected_message in findings[0].message


def test_invariants_all_have_tests():
    tested_separately = {
        "file_hashes",
        "manifest_counts",
        "request_hashes",
        "abstention_in_family_b",
    }
    tested_separately |= {
        "mappings_state_both_ways",
        "scores_cover_options",
        "scores_agree",
        "copies_complete",
    }
    names = {name for name in benchrun.describe("medbench").checks if "." not in name}
    assert names <= tested_separately | {violation[0] for violation in VIOLATIONS}


def test_modified_file_is_scored_with_manifest_warning(oracle):
    path = Path(EXAM, OBS, ANSWERS)
    write_file(path, "any shape at all\n")
    (finding,) = get_findings("file_hashes")
    assert finding.path == path.as_posix()
    assert "was changed" in finding.message
    assert "do not match the manifest" in score_rows(oracle).render("terminal")
    path.unlink()
    assert "not there" in get_findings("file_hashes")[0].message


def test_file_hashes_diagnoses_crlf(oracle):
    paths = list(Path(GOLD).rglob("*.jsonl"))
    for path in paths:
        write_file(path, path.read_bytes().replace(b"\n", b"\r\n"))
    findings = benchrun.validate("medbench", "gold").findings
    assert [finding.check for finding in findings] == ["file_hashes"] * len(paths)
    assert all("CRLF" in finding.message for finding in findings)
    assert score_rows(oracle).value == 1


@pytest.mark.parametrize(
    "key",
    [
        "dataset_count",
        "unique_case_count",
        "request_count",
        "count",
        "classes",
        "parent_case_count",
    ],
)
def test_manifest_counts_reports_wrong_count(key):
    lines = Path(MANIFEST).read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if f'"{key}"' in text)
    lines[line - 1] = f'"{key}": 77,'
    write_file(MANIFEST, "\n".join(lines))
    (finding,) = [finding for finding in get_findings("manifest_counts") if finding.line == line]
    assert finding.path == MANIFEST
    assert finding.message.startswith(f"{key} is 77, but")


def test_request_hash_uses_python_json_formatting():
    path = f"{EXAM}/{LETTERS}/{REQUESTS}"
    edit_row(path, 2, set_field("body.state.dose", ["µg", 1e-05, None]))
    rows = read_jsonl(path)

    def dump_compact(value):
        return json.dumps(value, separators=(",", ":"))

    rewrite_file(path, "\n".join(map(dump_compact, rows)))
    assert benchrun.validate("medbench", "gold").findings == []
    rows[1]["request_sha256"] = hash_bytes(dump_compact(rows[1]["body"]).encode())
    rewrite_file(path, "\n".join(map(dump_compact, rows)))
    assert [(finding.path, finding.line) for finding in get_findings("request_hashes")] == [
        (path, 2)
    ]


def test_none_eligible_requires_one_accepted_label():
    edit_row(f"{EXAM}/{ANSWERS}", 2, set_field("gold", {"acceptable_labels": ["A", "B"]}))
    assert "one accepted label" in get_findings("none_eligible")[0].message


def test_family_e_counts_as_d_and_disallows_abstention(oracle):
    edit_manifest(lambda manifest: manifest["datasets"][0].update(category="E_other"))
    actual = {
        (finding.path, finding.line, finding.message)
        for finding in get_findings("abstention_in_family_b")
    }
    assert (f"{EXAM}/{NONE}/{REQUESTS}", 2, f"{NONE} is for family B, not D") in actual
    assert list(score_rows(oracle).slices["family"]) == ["D"]


@pytest.mark.parametrize(
    ("variant", "name"), [(LETTERS, REQUESTS), (SHUFFLED, MAPPINGS), (NONE, ANSWERS)]
)
def test_parent_with_missing_row_is_error_not_dropped(oracle, variant, name):
    path = f"{EXAM}/{variant}/{name}"
    rewrite_file(path, read_jsonl(path)[:1])
    (finding,) = get_findings("variants_complete")
    assert (finding.path, finding.case) == (path, "exam/q2")
    assert get_finding(get_score_errors(oracle, unanswered="wrong"), "gold.unscorable").path == path


def test_empty_mapping_means_identity(oracle):
    for variant, extra in ((LETTERS, {"none_id": None}), (ABSTAIN, {"none_display_id": "E"})):
        rewrite_file(
            f"{EXAM}/{variant}/{MAPPINGS}",
            [{"parent_id": parent} | extra for parent in ("q1", "q2")],
        )
    report = score_rows(oracle)
    assert (report.findings, report.metrics["macro_f1"].value) == ([], 2 / 4)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        pytest.param("", "empty", id="empty"),
        pytest.param("version https://git-lfs.github.com/spec/v1\n", "LFS", id="lfs-pointer"),
        pytest.param('{"id": "q1", "body": {', "truncated", id="truncated"),
        pytest.param(b'{"id": "q1", "body": {"state": "\xb5g"}}', "UTF-8", id="windows-1252"),
        pytest.param(
            '{"body": {"questions": {"A": 1, "A": 2}}}', 'duplicate key "A"', id="duplicate-option"
        ),
        pytest.param('{"body": {}, "body": {}}', 'duplicate key "body"', id="duplicate-body"),
        pytest.param('{"body": {"state": NaN}}', "not valid JSON", id="nan-in-the-state"),
        pytest.param('{"body": {"state": ' + "[" * 100_000, "nested", id="too-deep"),
    ],
)
def test_unreadable_requests_file_is_rejected(oracle, content, expected_message):
    path = write_file(f"{EXAM}/{LETTERS}/{REQUESTS}", content)
    assert {
        finding.path for finding in get_score_errors(oracle) if expected_message in finding.message
    } == {path}


@pytest.mark.parametrize(
    "reference",
    [
        pytest.param('{"option_scores": {"A": 1, "B": NaN}}', id="nan"),
        pytest.param('{"option_scores": {"A": 1, "B": 1e999}}', id="infinity"),
        pytest.param('{"label": "\\ud800"}', id="lone-surrogate"),
        pytest.param('{"label": "A", "label": "B"}', id="repeated-key"),
    ],
)
def test_non_strict_json_reference_is_rejected(oracle, reference):
    first = json.dumps(read_jsonl(f"{EXAM}/{ANSWERS}")[0])
    path = write_file(f"{EXAM}/{ANSWERS}", f'{first}\n{{"id": "q2", "gold": {reference}}}\n')
    (finding,) = get_score_errors(oracle)
    assert (finding.check, finding.path, finding.line) == ("gold.malformed", path, 2)


@pytest.mark.parametrize(
    ("mutate", "expected_message"),
    [
        (lambda dataset: dataset.update(path="../../outside"), "outside this directory"),
        (lambda dataset: dataset.update(path=str(Path.cwd())), "outside this directory"),
        (
            lambda dataset: dataset["variants"][0]["file_sha256"].update(
                {"../../../../x": "0" * 64}
            ),
            "is outside",
        ),
        (lambda dataset: dataset.update(path="elsewhere"), "missing"),
        (lambda dataset: dataset.pop("classes"), '"classes" is required'),
        (lambda dataset: dataset["variants"].append(dataset["variants"][0]), "duplicate variant"),
    ],
)
def test_invalid_manifest_is_rejected(oracle, mutate, expected_message):
    edit_manifest(lambda manifest: mutate(manifest["datasets"][0]))
    assert expected_message in get_score_errors(oracle)[0].message


def test_gold_must_be_release_directory():
    (finding,) = benchrun.validate("medbench", MANIFEST).findings
    assert "directory that contains manifest.json" in finding.message
