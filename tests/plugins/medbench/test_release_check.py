"""`benchrun check` on MedBench releases."""

from pathlib import Path

import pytest

import benchrun
from helpers import get_finding, write_file
from plugins.medbench.medbench_helpers import (
    EXAM,
    LETTERS,
    OBS,
    REQUESTS,
    build_gold,
    edit_row,
    make_questions,
    rewrite_file,
    run_baseline,
    score_rows,
)


def test_oracle_check_passes_when_class_never_occurs():
    build_gold(make_questions("A", "B") + make_questions("A", "B", "C", dataset="other", size=3))
    assert score_rows(run_baseline()).metrics["macro_f1"].value == pytest.approx(
        (2 / 4 + 3 / 3) / 2
    )
    assert benchrun.check("gold").checks["release.oracle"] == "passed"


def test_reordered_options_fail_lock_despite_updated_hashes():
    def reverse_options(row):
        question = row["body"]["questions"]["decision"]
        question["criteria"] = dict(reversed(question["criteria"].items()))

    build_gold(make_questions("A", "B"))
    benchrun.freeze("gold")
    edit_row(f"{EXAM}/{LETTERS}/{REQUESTS}", 2, reverse_options)
    result = benchrun.check("gold")
    assert result.ok is False
    assert get_finding(result.findings, "release.lock").case == "exam/q2"


def test_crlf_fails_only_file_hashes_and_is_diagnosed():
    build_gold(make_questions("A", "B"))
    benchrun.freeze("gold")
    path = Path(EXAM, LETTERS, REQUESTS)
    write_file(path, path.read_bytes().replace(b"\n", b"\r\n"))
    (error,) = [
        finding for finding in benchrun.check("gold").findings if finding.severity == "error"
    ]
    assert error.check == "file_hashes"
    assert "CRLF" in error.message


def test_leakage_check_ignores_id_shuffle_and_model():
    benchrun.build("medbench", make_questions("A"), "train")
    first, second = make_questions("A", "B", dataset="other")
    options = {"seed": 5, "model": "another"}
    benchrun.build("medbench", [first | {"id": "z"}, second], "test", options=options)
    write_file("release.yaml", "{plugin: medbench, version: 1, splits: {train: train, test: test}}")
    assert get_finding(benchrun.check().findings, "leakage.exact").case == "other/z"


def test_reordered_lines_pass_lock():
    build_gold(make_questions("A", "B"))
    benchrun.freeze("gold")
    path = Path(EXAM, OBS, REQUESTS)
    rewrite_file(path, "".join(reversed(path.read_text().splitlines(keepends=True))))
    assert benchrun.check("gold", strict=True).ok


def test_blind_warns_of_reference_in_request():
    build_gold(make_questions("A", "B"))
    edit_row(f"{EXAM}/{LETTERS}/{REQUESTS}", 2, lambda row: row["body"].update(gold="B"))
    finding = get_finding(benchrun.blind("medbench", "gold").findings, "no_reference_in_requests")
    assert (finding.severity, finding.line) == ("warning", 2)


def test_reordered_obs_mapping_fails_lock():
    def reverse_queries(row):
        row["option_to_query_id"] = dict(reversed(row["option_to_query_id"].items()))

    build_gold(make_questions("A", "B"))
    benchrun.freeze("gold")
    edit_row(f"{EXAM}/{OBS}/mappings.jsonl", 2, reverse_queries)
    assert get_finding(benchrun.check("gold").findings, "release.lock").case == "exam/q2"
