"""Both prediction formats, and the errors that prevent a report."""

import json
import random
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import benchrun
from helpers import get_finding, get_status_counts, to_jsonl, write_file
from plugins.medbench.medbench_helpers import (
    LETTERS,
    NUMBERS,
    OBS,
    build_gold,
    get_score_errors,
    make_choice_row,
    make_obs_rows,
    make_questions,
    replace_answer,
    run_baseline,
    score_rows,
)

UNIFORM = dict.fromkeys("ABCD", 0.25)
TOO_LONG = {"status": "error", "error_kind": "context_length"}


@pytest.fixture
def rows():
    build_gold(make_questions(*"AB") + make_questions("A", dataset="notes", family="C", size=3))
    return run_baseline()


def make_event(row, model="m1"):
    """Convert a prediction row to a runner's log event, with a full System One response."""
    decision = {key: row[key] for key in ("choice", "probabilities", "noul") if key in row}
    decision["type"] = "noul" if "noul" in row else "choice"
    key_fields = {key: row[key] for key in ("dataset", "variant", "id", "request_sha256")}
    return key_fields | {"response": {"model": model, "answers": {"decision": decision}}}


def write_run_directory(events, **config):
    write_file("run/run_config.json", json.dumps(config))
    for key in {(event["dataset"], event["variant"]) for event in events}:
        log_events = [event for event in events if (event["dataset"], event["variant"]) == key]
        write_file(Path("run", *key, "events.jsonl"), log_events)
    return "run"


@pytest.mark.usefixtures("rows")
def test_prediction_formats_give_same_result():
    rows = run_baseline("random")
    events = [make_event(row) for row in rows]
    for number, shard in enumerate((events[::2], events[1::2])):
        write_file(f"native/runs/shard0{number}/events.jsonl", shard)
    write_file("native/runs/pilot/events.jsonl", events[:1])
    benchrun.baseline("medbench", "gold", "random", output="p.csv")
    expected = score_rows(rows).details["protocol"]
    for predictions in (events, write_run_directory(events), "native", "p.csv"):
        assert score_rows(predictions).details["protocol"] == expected


@pytest.mark.usefixtures("rows")
def test_report_is_independent_of_row_order():
    def build_report(rows):
        return json.loads(score_rows(rows).render("json")) | {"inputs": None}

    rows = run_baseline("random")
    shuffled_rows = random.Random(0).sample(rows, len(rows))
    assert json.dumps(build_report(rows)) == json.dumps(build_report(shuffled_rows))


def test_last_event_in_log_takes_precedence(rows):
    failed = replace_answer(rows[:1], LETTERS, "q1", status="error", error_kind="oom")
    assert score_rows(write_run_directory(failed + rows)).value == 1
    finding = get_finding(get_score_errors(write_run_directory(rows + failed)), "responses.failed")
    assert (finding.path, finding.line) == (f"run/exam/{LETTERS}/events.jsonl", 3)


def test_duplicate_row_requires_duplicates_option(rows):
    write_file("p.jsonl", [*rows, make_choice_row(LETTERS, "q1", "B")])
    assert (
        f"lines 1 and {len(rows) + 1}"
        in get_finding(get_score_errors("p.jsonl"), "predictions.duplicate").message
    )
    first, last = (
        benchrun.score("medbench", "gold", "p.jsonl", duplicates=policy)
        for policy in ("first", "last")
    )
    assert (first.value, last.value) == (1, (1 / 2 + 1) / 2)


def test_shards_from_different_runs_are_rejected(rows):
    write_file("run/runs/shard00/events.jsonl", rows)
    write_file("run/runs/shard01/events.jsonl", rows[:1])
    assert (
        "shard00/events.jsonl:1"
        in get_finding(get_score_errors("run"), "predictions.duplicate").message
    )
    write_file("run/runs/shard01/config.json", '{"checkpoint": "b"}')
    assert "checkpoint" in get_finding(get_score_errors("run"), "predictions.models").message


def test_mixed_models_and_run_hashes_are_rejected(rows):
    events = [make_event(row) for row in rows]
    assert score_rows(events).details["model"] == "m1"

    errors = get_score_errors([make_event(rows[0], "m2"), *events[1:]])
    assert '"m1", "m2"' in get_finding(errors, "predictions.models").message

    errors = get_score_errors(write_run_directory(events, expected_response_model="m0"))
    assert get_finding(errors, "predictions.models")

    events[0]["run_hash"] = "other"
    errors = get_score_errors(write_run_directory(events, run_hash="r"))
    assert "run_hash" in get_finding(errors, "predictions.models").message


def test_manifest_hash_mismatch_warns_and_request_hash_mismatch_fails(rows):
    report = score_rows(write_run_directory(rows, manifest_sha256="0" * 64))
    assert get_finding(report.findings, "predictions.manifest").severity == "warning"
    rows[2]["request_sha256"] = "0" * 64
    assert (
        get_finding(get_score_errors(rows, unanswered="wrong"), "predictions.request_sha256").line
        == 3
    )


@pytest.mark.parametrize(
    ("answer", "expected_message"),
    [
        ({"choice": "E"}, '"E" is not one of A, B, C, D'),
        ({"choice": ["A"]}, "is not one of"),
        ({"choice": None}, "no choice"),
        ({"probabilities": UNIFORM}, "no choice"),
        ({"choice": "A", "probabilities": {"A": 1}}, "cover A, not A, B, C, D"),
        ({"choice": "A", "probabilities": UNIFORM | {"a": 0}}, "cover"),
        ({"choice": "A", "probabilities": [1, 0, 0, 0]}, "keyed by option"),
        ({"choice": "A", "probabilities": UNIFORM | {"A": 0.261}}, "sum to 1.011"),
        ({"choice": "A", "probabilities": UNIFORM | {"A": 0.75, "B": -0.25}}, "of B is -0.25"),
        ({"choice": "A", "probabilities": UNIFORM | {"A": True}}, "of A is true"),
        ({"choice": "A", "probabilities": UNIFORM | {"A": float("nan")}}, "NaN"),
        ({"response": {"error": "busy"}}, "no answers.decision"),
        ({"response": {"answers": {"decision": {"type": "noul", "noul": 1}}}}, "type"),
        ({"choice": "B", "response": {"answers": {"decision": {"choice": "A"}}}}, "choice differs"),
        ({"choice": "A", "status": "timeout"}, "status"),
    ],
)
def test_invalid_response_is_error(rows, answer, expected_message):
    (finding,) = get_score_errors(replace_answer(rows, LETTERS, "q1", **answer))
    assert (finding.check, finding.path, finding.line) == ("responses.invalid", "p.jsonl", 1)
    assert finding.case == "exam/q1"
    assert expected_message in finding.message
    assert "--set unanswered=wrong" in finding.message


@pytest.mark.usefixtures("rows")
@pytest.mark.parametrize(
    ("values", "expected_message"),
    [((0, 0, 0), "every option's noul is 0"), ((1, 1.5, 0), "1.5"), ((1, 0), "no response")],
)
def test_obs_requires_valid_noul_for_every_option(values, expected_message):
    (finding,) = get_score_errors(
        make_obs_rows("q1", *values, dataset="notes"), datasets="notes", variants=OBS
    )
    assert expected_message in finding.message


@pytest.mark.usefixtures("rows")
def test_probability_tolerance_is_inclusive():
    scope = {"datasets": "notes", "variants": LETTERS}
    row = {"id": "q1", "choice": "A", "probabilities": dict.fromkeys("ABC", 0.33)}
    distribution = score_rows([row], **scope).details["protocol"]["distributions"][LETTERS]
    assert distribution["mean"] == pytest.approx(1 / 3)
    assert "0.99" in get_score_errors([row], probability_tolerance=0.005, **scope)[0].message
    assert score_rows([row], probability_tolerance=0.02, **scope).details["departures"]


def test_case_and_whitespace_are_repaired_and_nulls_ignored(rows):
    rows = replace_answer(rows, NUMBERS, "q2", choice=2)
    rows[0] |= {"choice": " a", "dataset": "EXAM", "id": "q1 ", "noul": None, "response": None}
    rows[0]["probabilities"]["1"] = None
    report = score_rows(rows)
    assert (report.value, report.metrics["flip_rate"].value, report.counts.repaired) == (1, 0, 2)
    with pytest.raises(benchrun.DataError):
        benchrun.score("medbench", "gold", rows, exact=True)


def test_missing_responses_are_reported_individually(rows):
    remaining = [row for row in rows if not row["id"].startswith("q2")]
    findings = get_score_errors(remaining)
    assert {(finding.check, finding.case, finding.path) for finding in findings} == {
        ("responses.missing", "exam/q2", "p.jsonl")
    }
    assert len(findings) == 5 + 4
    report = score_rows(remaining, unanswered="wrong")
    assert (report.value, get_status_counts(report)) == (3 / 4, (2, 1, 0))


def test_truncated_line_is_reported_with_line_number(rows):
    write_file("p.jsonl", to_jsonl(rows)[:-8])
    (finding,) = get_score_errors("p.jsonl")
    assert finding.line == len(rows)
    assert "truncated" in finding.message


def test_partial_run_error_suggests_scope_options(rows):
    partial_rows = [
        row for row in rows if row["dataset"] == "exam" and row["variant"] in (LETTERS, OBS)
    ]
    hint = get_finding(get_score_errors(partial_rows), "responses.scope").message
    assert f"--set datasets=exam --set variants={LETTERS},{OBS};" in hint
    for predictions in (partial_rows, rows):
        report = score_rows(predictions, datasets="exam", variants=f"{LETTERS}, {OBS}")
        assert "narrowed to 1 dataset, 2 variants, 2 cases, 10 requests" in report.render(
            "terminal"
        )
        assert (report.counts.unknown, report.metrics["flip_rate"].value) == (0, None)
    with pytest.raises(benchrun.UsageError, match='did you mean "exam"'):
        score_rows(rows, datasets="exams")


def test_exclude_length_errors_does_not_hide_other_failures(rows):
    rows = replace_answer(
        replace_answer(rows, LETTERS, "q2", choice="A"), NUMBERS, "q2", **TOO_LONG
    )
    assert (
        "exclude_length_errors=true"
        in get_finding(get_score_errors(rows), "responses.too_long").message
    )
    report = score_rows(rows, exclude_length_errors=True)
    assert (report.value, report.counts.cases, report.counts.excluded) == (1, 2, 1)
    assert "length errors drop 1 case" in report.render("terminal")
    rows = replace_answer(rows, LETTERS, "q2", status="error", error_kind="oom")
    assert [finding.check for finding in get_score_errors(rows, exclude_length_errors=True)] == [
        "responses.failed"
    ]


def test_report_names_dataset_emptied_by_length_errors(rows):
    rows = replace_answer(rows, LETTERS, "q1", "notes", **TOO_LONG)
    assert "and so all of notes" in score_rows(rows, exclude_length_errors=True).render("terminal")


@pytest.mark.parametrize("unanswered", ["refuse", "wrong"])
@pytest.mark.parametrize("name", ["blank.jsonl", "blank.csv"])
def test_blank_template_is_rejected(rows, name, unanswered):
    benchrun.template("medbench", "gold", output=name)
    (finding,) = get_score_errors(name, unanswered=unanswered)
    assert f"blank template: none of its {len(rows)} rows" in finding.message


@pytest.mark.usefixtures("rows")
def test_filled_template_is_scorable():
    rows = list(benchrun.template("medbench", "gold"))
    for row in rows:
        if "noul" in row:
            row["noul"] = 0.5
        else:
            row["choice"] = "1" if row["variant"] == NUMBERS else "A"
    assert score_rows(rows).value == (1 / 2 + 1) / 2


def test_unmatched_rows_get_specific_errors(rows):
    report = score_rows([*rows, make_choice_row(LETTERS, "q9", "A")])
    assert (report.value, report.counts.unknown) == (1, 1)
    (finding,) = get_score_errors([rows[0] | {"id": "q01"}, *rows[1:]])
    assert f'p.jsonl:1 names the unknown request "exam/{LETTERS}/q01"' in finding.message
    for predictions, expected_message in (
        (write_file("p.csv", "dataset,variant,id,choice\n"), "no readable row"),
        ([row | {"id": "x" + row["id"]} for row in rows], "answers no request"),
        ([{"id": "q1", "choice": "A"}], 'no "dataset" or "variant"'),
        ([{"case": "q1", "choice": "A"}], "found case, choice"),
        (replace_answer(rows[:1], LETTERS, "q1", answer="A"), "Rename the field"),
        ("gold", "found neither"),
    ):
        assert expected_message in get_score_errors(predictions, unanswered="wrong")[0].message


ARBITRARY_VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1, 0.5, 5e-324, 10**400, float("inf"), "", "A", "\ud83d"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from([*"ABCD", "answers", "decision", "model"]), inner)
    ),
    max_leaves=5,
)
FIELDS = "dataset variant id response choice probabilities noul status error_kind model"


@pytest.mark.parametrize("unanswered", ["refuse", "wrong"])
@pytest.mark.slow
def test_fuzzed_responses_never_crash(rows, unanswered):
    @given(
        st.integers(0, 8),
        st.dictionaries(st.sampled_from(FIELDS.split()), ARBITRARY_VALUES, max_size=2),
    )
    def check_row(row_index, changes):
        changed = [row | changes if index == row_index else row for index, row in enumerate(rows)]
        options = {"unanswered": unanswered}
        validation = benchrun.validate("medbench", "gold", changed, options=options)
        scored = False
        with suppress(benchrun.DataError):
            benchrun.score(
                "medbench", "gold", changed, options=options, explain="exam/q1", output="r.json"
            )
            scored = True
        assert scored == validation.ok

    check_row()


def test_top_level_probabilities_supplement_response():
    build_gold(make_questions("A", "B"))
    rows = run_baseline("random")
    expected = score_rows(rows).metrics
    for row in rows:
        if "choice" in row:
            row["response"] = {"answers": {"decision": {"choice": row.pop("choice")}}}
    assert score_rows(rows).metrics == expected


def test_repeated_runs_are_rejected_with_applicable_hint():
    build_gold(make_questions("A", "B"))
    rows = [row | {"run": run} for run in (1, 2) for row in run_baseline()]
    with pytest.raises(benchrun.DataError) as excinfo:
        benchrun.score("medbench", "gold", rows)
    assert excinfo.value.findings[0].message.endswith("or choose with --duplicates first|last")
    with pytest.raises(benchrun.DataError) as excinfo:
        benchrun.score("medbench", "gold", rows, repeat_field="run")
    assert "does not average repeated runs" in excinfo.value.findings[0].message
