import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import benchrun
from helpers import read_jsonl, write_file
from plugins.medbench.medbench_helpers import (
    LETTERS,
    NUMBERS,
    OBS,
    build_gold,
    make_questions,
    replace_answer,
    run_baseline,
)

BIRCH_MODEL = """\
from benchrun import Reply
def answer(prompt, choices, case):
    assert not any(word in str(case) + prompt for word in ("q1", "q2", "sha256", "parent_id"))
    if "Question 2?" in prompt and "1" in choices:
        {q2_statement}
    if "true" in choices:
        return Reply(str({is_true}).lower(), model="m-1")
    matches = (key for word in ("birch", "None") for key in choices if word in choices[key])
    return Reply(next(matches), model="m-1")
"""


def run_model(q2_statement="pass", is_true='"birch" in choices["true"]', limit=None, **options):
    """Run a model that picks "birch". It executes `q2_statement` on q2's numbered variant."""
    write_file("med_model.py", BIRCH_MODEL.format(q2_statement=q2_statement, is_true=is_true))
    try:
        model = "python:med_model.py:answer"
        return benchrun.run("medbench", "gold", model, "run", options=options, limit=limit)
    finally:
        sys.modules.pop("med_model", None)


def read_variant_rows(variant):
    return [row for row in read_jsonl("run/predictions.jsonl") if row["variant"] == variant]


def test_run_with_correct_model_gets_perfect_scores():
    build_gold(make_questions("B", "B"))
    report = run_model()
    names = ("accuracy", "flip_rate", "none_accuracy", "abstention_rate", "retained_accuracy")
    assert [report.metrics[name].value for name in names] == [1, 0, 1, 0, 1]
    assert report.metrics["confident_accuracy"].value is None
    assert [row["model"] for row in read_jsonl("run/predictions.jsonl")] == ["m-1"] * 18
    assert [row["noul"] for row in read_variant_rows(OBS)] == [0, 1, 0, 0] * 2
    assert report.details["model"] == "m-1"
    assert report.details["departures"] == ["8 OBS answers of true or false counted as 1 or 0"]


def test_obs_tie_among_true_answers_selects_first_option():
    build_gold(make_questions("B", "B", "B", "C"))
    result = run_model(is_true='"apple" not in choices["true"]').details["protocol"]
    assert result["categories"]["Overall"][OBS]["accuracy"] == 3 / 4
    assert result["distributions"][OBS]["mean"] == pytest.approx(1 / 3)


def test_obs_with_all_false_answers_is_invalid():
    build_gold(make_questions("B"))
    with pytest.raises(benchrun.DataError, match="every option's noul is 0"):
        run_model(is_true="False")


@pytest.mark.parametrize("failure", ["refused", "truncated", "unparsable"])
def test_failed_reply_counts_as_unanswered(failure):
    build_gold(make_questions("B", "B"))
    reply = "'Hard to say.'" if failure == "unparsable" else f"Reply('2', failure='{failure}')"
    with pytest.raises(benchrun.DataError) as excinfo:
        run_model(f"return {reply}", exclude_length_errors=True)
    assert [finding.check for finding in excinfo.value.findings] == ["responses.failed"]
    assert read_variant_rows(NUMBERS)[1]["error_kind"] == failure
    options = {"unanswered": "wrong"}
    report = benchrun.score("medbench", "gold", "run/predictions.jsonl", options=options)
    assert report.metrics["flip_rate"].value == pytest.approx((1 / 2 + 0 + 0) / 3)


def test_too_long_prompt_is_length_error():
    build_gold(make_questions("B", "A", "B", "B"))
    report = run_model("return Reply('', failure='too_long')", limit=3, exclude_length_errors=True)
    assert (report.value, report.counts.cases) == (1, 2)
    assert "length errors drop 1 case\n" in report.render("terminal")


def test_limit_excludes_later_cases_and_datasets():
    build_gold(make_questions("B", "A", "A") + make_questions("A", dataset="notes", family="C"))
    report = run_model(limit=2)
    assert (report.value, len(read_jsonl("run/predictions.jsonl"))) == (1 / 2, 18)
    assert "narrowed to 1 dataset, 6 variants, 2 cases, 18 requests" in report.render("terminal")
    assert "length errors" not in report.render("terminal")
    with pytest.raises(benchrun.DataError, match="there is no response"):
        benchrun.score("medbench", "gold", "run/predictions.jsonl", limit=3)


def test_errors_beyond_limit_are_ignored():
    build_gold(make_questions("A", "A"))
    rows = replace_answer(run_baseline(), LETTERS, "q2", choice="Z", request_sha256="0" * 64)
    assert benchrun.score("medbench", "gold", [*rows, rows[-1]], limit=1).value == 1
    with pytest.raises(benchrun.DataError, match="beyond --limit"):
        benchrun.score("medbench", "gold", rows[9:], limit=1)


def test_prompt_does_not_repeat_question_or_options():
    build_gold([make_questions("A", size=2)[0] | {"context": {"pulse": 80}}])
    request = benchrun.run("medbench", "gold", "openai:m", dry_run=True).first
    text = 'context: {"pulse": 80}\n\nQuestion 1?\nA: apple\nB: birch'
    assert request["messages"][-1]["content"] == text


@pytest.fixture
def server():
    """Serve a mock System One that gives "birch" 0.7 and rejects numbered q2 as too long."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            question = bodies[-1]["questions"]["decision"]
            weights = {
                label: 0.7 if "birch" in text else 0.1
                for label, text in question["criteria"].items()
            }
            answer = {"choice": max(weights, key=weights.get), "probabilities": weights}
            answer = {"noul": weights["true"]} if question["type"] == "noul" else answer
            content = json.dumps({"model": "jev-9", "answers": {"decision": answer}}).encode()
            is_too_long = "1" in weights and question["instructions"] == "Question 2?"
            self.send_response(413 if is_too_long else 200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}", bodies
        http.shutdown()


def test_system_one_receives_exact_bodies_with_key_order_preserved(server, monkeypatch):
    pytest.importorskip("typesafe_sdk")
    monkeypatch.delenv("TYPESAFE_API_KEY", raising=False)
    url, bodies = server
    context = {"context": {"z": None, "µ": 1e-05, "a": [{"y": 1, "b": 2}]}}
    build_gold([row | context for row in make_questions("B", "A", family="A")])
    options = {"exclude_length_errors": True}
    report = benchrun.run(
        "medbench", "gold", "systemone:jev", "run", base_url=url, options=options, concurrency=1
    )
    expected_bodies = [row["body"] | {"model": "jev"} for row in benchrun.blind("medbench", "gold")]
    assert len(expected_bodies) == 14
    for sent, body in zip(
        bodies, expected_bodies, strict=True
    ):  # the SDK orders the three outer keys
        assert json.dumps(sorted(sent.items())) == json.dumps(sorted(body.items()))
    assert (report.value, report.counts.excluded, report.details["model"]) == (1, 1, "jev-9")
    assert report.metrics["brier_score"].value == pytest.approx(0.3**2 + 3 * 0.1**2)
    assert [row["noul"] for row in read_variant_rows(OBS)[:4]] == [0.1, 0.7, 0.1, 0.1]
    assert report.details["departures"] == []
