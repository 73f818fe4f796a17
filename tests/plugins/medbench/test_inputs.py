"""Requests without gold, and releases whose inputs are restricted."""

import json
from pathlib import Path

import pytest

import benchrun
from fake_server import start_server
from helpers import read_jsonl, write_file
from plugins.medbench.medbench_helpers import (
    EXAM,
    LETTERS,
    MANIFEST,
    NUMBERS,
    REQUESTS,
    build_gold,
    make_questions,
    run_baseline,
)

FIRST_OPTION_MODEL = """
def f(body):
    question = body["questions"]["decision"]
    if question["type"] == "noul":
        return {"noul": 0.9 if "apple" in question["criteria"]["true"] else 0.1}
    first, *others = question["criteria"]
    rest = dict.fromkeys(others, 0.25 / len(others))
    return {"answers": {"decision": {"choice": first, "probabilities": {first: 0.75} | rest}}}
"""


def make_viewer_rows():
    rows = list(benchrun.blind("medbench", "gold"))
    for row in rows:
        row |= {"category": "B", "body_json": json.dumps(row.pop("body"), ensure_ascii=False)}
    return sorted(rows, key=lambda row: row["variant"])  # the file order of a release


def test_run_on_viewer_rows_scores_same_as_run_on_gold():
    build_gold(make_questions("A", "B"))
    write_file("native.py", FIRST_OPTION_MODEL)
    with_gold = benchrun.run("medbench", "gold", "python:native:f", "with-gold")
    other = 0.25 / 3  # the probability of each option but the first
    correct_brier = 0.25**2 + 3 * other**2
    incorrect_brier = 0.75**2 + (1 - other) ** 2 + 2 * other**2
    expected_brier = (correct_brier + incorrect_brier) / 2
    assert with_gold.metrics["brier_score"].value == pytest.approx(expected_brier)
    benchrun.run("medbench", model="python:native:f", output="out", inputs=make_viewer_rows())
    for predictions in ("out/predictions.jsonl", "out"):
        assert benchrun.score("medbench", "gold", predictions).details == with_gold.details


def test_scope_options_filter_inputs():
    build_gold(make_questions("A") + make_questions("A", dataset="notes"))
    options = {"datasets": "notes", "variants": LETTERS}
    blank = benchrun.template("medbench", inputs=make_viewer_rows(), options=options)
    assert [(row["dataset"], row["variant"]) for row in blank] == [("notes", LETTERS)]


@pytest.mark.parametrize(
    ("make_changes", "expected_message"),
    [
        (
            lambda row: {"body_json": json.dumps(json.loads(row["body_json"]), sort_keys=True)},
            "sort",
        ),
        (lambda row: {"body_json": row["body_json"][:-1]}, "not valid JSON"),
        (lambda _: {"variant": None}, "lacks variant"),
        (lambda _: {"variant": "other"}, 'the variant "other"'),
        (lambda _: {"body_json": "{}", "request_sha256": None}, "not valid in a System One"),
    ],
    ids=["sorted keys", "truncated", "no variant", "unknown variant", "no request"],
)
def test_malformed_input_row_is_rejected_with_line_number(make_changes, expected_message):
    build_gold(make_questions("A"))
    rows = make_viewer_rows()
    rows[1] |= make_changes(rows[1])
    with pytest.raises(benchrun.DataError, match=f"in.jsonl:2: .*{expected_message}"):
        benchrun.template("medbench", inputs=write_file("in.jsonl", rows))


def test_sampled_run_reports_narrowed_scope():
    build_gold(make_questions(*"AAAA") + make_questions(*"AAAA", dataset="notes"))
    write_file("native.py", FIRST_OPTION_MODEL)
    report = benchrun.run("medbench", "gold", "python:native:f", "out", sample=4)
    assert (report.value, report.counts.cases) == (1, 4)
    assert "narrowed to 2 datasets, 6 variants, 4 cases, 36 requests" in report.render("terminal")
    assert "length errors" not in report.render("terminal")


@pytest.fixture
def _restricted():
    """Build a restricted release whose evidence, question and options all contain PRIVATE."""
    private = {"context": "PRIVATE", "question": "PRIVATE?"}
    private["options"] = [f"PRIVATE {n}" for n in range(4)]
    build_gold([row | private for row in make_questions("A", "B")])
    write_file(
        MANIFEST, json.dumps(json.loads(Path(MANIFEST).read_text()) | {"contains_restricted": True})
    )


@pytest.mark.usefixtures("_restricted")
@pytest.mark.parametrize("cases", ["--gold gold", "--inputs in.jsonl", "--inputs in.csv"])
def test_restricted_inputs_require_allow_restricted_flag(cli, cases, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    benchrun.blind("medbench", "gold", output=["in.jsonl", "in.csv"])
    statuses = iter([400, 403])
    with start_server(lambda body: (next(statuses), {"error": body})) as server:
        command = f"run --plugin medbench {cases} --model systemone:m --base-url {server.url}"
        rejected = cli(f"{command} --output out")
        dry_run = cli(f"{command} --dry-run")
        assert rejected.code == 2
        assert dry_run.code == 0
        assert server.requests == []
        assert not Path("out").exists()
        assert "--allow-restricted" in rejected.err
        command += " --output out --allow-restricted --concurrency 1"
        echoed = cli(command)
        statuses = iter([400] * 99)
        invalid = cli(command)
        statuses = iter([410] * 99)
        failed = cli(command)
    assert echoed.code == 2
    assert invalid.code == 2
    assert "HTTP 400" in invalid.err
    assert failed.code == 1
    assert "HTTP 410" in failed.err
    for result in (rejected, dry_run, echoed, invalid, failed):
        assert "PRIVATE" not in result.out + result.err


@pytest.mark.usefixtures("_restricted")
def test_restricted_inputs_are_redacted_from_reports_and_messages(cli):
    write_file("p.jsonl", run_baseline())
    write_file(
        "echo.py", "import benchrun\ndef f(prompt, choices):\n return benchrun.Reply(prompt)"
    )
    requests = f"{EXAM}/{NUMBERS}/{REQUESTS}"  # mismatch for options_aligned to quote
    write_file(requests, Path(requests).read_text().replace("PRIVATE 1", "PRIVATE 9"))
    args = "--plugin medbench --gold gold"
    formats = "--output reports/r.json --output reports/r.html --output reports/r.md"
    commands = [
        f"score {args} --predictions p.jsonl --explain exam/q1 {formats}",
        f"validate {args}",
        f"run {args} --model python:echo:f --output out --allow-restricted --set unanswered=wrong",
        f"score {args} --predictions out --set unanswered=wrong --output reports/run.json",
        "check gold --output reports/check.json",
    ]
    results = [cli(command) for command in commands]
    assert [result.code for result in results] == [0, 1, 0, 0, 1]
    assert "[restricted]" in results[1].out
    files = [*Path("reports").iterdir(), Path("out/report.json")]
    texts = [result.out + result.err for result in results] + [
        file.read_text("utf-8") for file in files
    ]
    assert [text[:80] for text in texts if "PRIVATE" in text] == []
    write_file(requests, [row | {"body": str(row["body"])[40:]} for row in read_jsonl(requests)])
    malformed = cli(f"validate {args}")
    assert malformed.code == 1
    assert "[restricted]" in malformed.out + malformed.err
