"""A run resumes after server errors and kills, and rejects changed settings or a second process."""

import json
import shutil
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest

import benchrun
from fake_server import make_completion
from helpers import ROOT, declare_benchmark, get_finding, make_gold, write_file

CASES = make_gold(*"abc" * 30)
SERVER_ERRORS = (
    (429, {}, {"retry-after-ms": "20"}),
    (500, {"error": "oops"}),
    (200, b"\xff<html>garbage"),
    (200, {"error": "busy"}),
    (200, b'{"choices": [{"mess'),
    *("drop", "stall", "trickle"),
)


def get_prompt_text(body):
    return body["messages"][-1]["content"]


def respond_deterministically(body):
    return make_completion(f"Answer: {Random(get_prompt_text(body)).choice('abc')}")


def read_answered_texts(directory):
    """Return the prompt texts of the cases that have a complete reply in the log."""
    texts = set()
    for command in Path(directory, "log.jsonl").read_text().splitlines():
        with suppress(ValueError, KeyError):
            event = json.loads(command)
            texts |= {f"text: text {event['case'][1:]}"} if event["reply"] else set()
    return texts


def test_predictions_are_unchanged_by_timeouts_server_errors_and_kills(serve):
    benchmark = declare_benchmark(labels=[*"abc"])
    cases = write_file("g.jsonl", CASES)
    benchrun.run(
        benchmark, cases, "openai:m", "clean", base_url=serve(respond_deterministically).url
    )
    random = Random(0)
    lock = threading.Lock()
    kill_event = threading.Event()
    countdown = [0]
    injected_counts = Counter()

    def respond(body):
        with lock:
            countdown[0] -= 1
            if countdown[0] == 0:
                kill_event.set()
            error_index = (
                injected_counts.total() % len(SERVER_ERRORS) if random.random() < 0.25 else None
            )
            injected_counts.update([error_index] * (error_index is not None))
        return (
            respond_deterministically(body) if error_index is None else SERVER_ERRORS[error_index]
        )

    server = serve(respond)
    command = [sys.executable, "-m", "benchrun", "run", "--plugin", benchmark, "--gold", cases]
    command += ["--model", "openai:m", "--base-url", server.url, "--output", "out", "--quiet"]
    command += ["--timeout", "1", "--retries", "20", "--concurrency", "12"]
    answered_texts = set()
    for kill_after in (*Random(1).sample(range(25, 40), 2), None):
        countdown[0] = kill_after or -1
        kill_event.clear()
        with subprocess.Popen(command) as process:
            if kill_after:
                assert kill_event.wait(120)
                process.kill()
        assert process.returncode == 0 or kill_after
        assert answered_texts.isdisjoint(get_prompt_text(body) for _, body, _ in server.requests)
        answered_texts = read_answered_texts("out")
        assert len(answered_texts) < len(CASES) or not kill_after
        server.requests.clear()
    assert len(injected_counts) == len(SERVER_ERRORS)
    assert (
        Path("out/predictions.jsonl").read_bytes() == Path("clean/predictions.jsonl").read_bytes()
    )


def test_truncated_log_line_is_ignored_and_resent(serve):
    server = serve(respond_deterministically)
    arguments = declare_benchmark(), CASES[:3], "openai:m", "out"
    first = benchrun.run(*arguments, base_url=server.url, concurrency=1)
    truncated_log = Path("out/log.jsonl").read_bytes()[:-20]
    write_file("out/log.jsonl", truncated_log)
    for _ in range(2):
        second = benchrun.run(*arguments, base_url=server.url)
    assert [get_prompt_text(body)[-1] for _, body, _ in server.requests] == [*"1233"]
    assert Path("out/log.jsonl").read_bytes().startswith(truncated_log + b"\n")
    assert second.cases == first.cases
    assert get_finding(second.findings, "run.log").severity == "note"


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ("--gold g --model openai:other", 'model was "openai:m", and is now "openai:other"'),
        ("--gold g --model openai:m --prompt p.txt", 'prompt was null, and is now "{{ text }}"'),
        ("--gold g --model openai:m --temperature 1", "parameters was {}"),
        ("--gold g --model openai:m --max-tokens 5", "parameters was {}"),
        ("--gold g --model openai:m", "prompts_sha256 was"),
    ],
)
def test_changed_settings_are_rejected(cli, serve, flags, expected_message):
    server = serve(respond_deterministically)
    write_file("g", CASES[:2])
    write_file("p.txt", "{{ text }}")
    command = f"run --plugin {declare_benchmark()} --output out --base-url {server.url}"
    assert cli(f"{command} --gold g --model openai:m").code == 0
    assert cli(f"{command} --gold g --model openai:m --concurrency 2 --timeout 9").code == 0
    declare_benchmark(instructions="Changed." * ("sha256" in expected_message))
    result = cli(f"{command} {flags}")
    assert (result.code, len(server.requests)) == (2, 2)
    assert expected_message in result.err


def test_lock_rejects_concurrent_process(serve):
    command = [sys.executable, "-m", "benchrun", "run", "--plugin", declare_benchmark()]
    command += ["--output", "out"]
    command += ["--gold", write_file("g", CASES[:1]), "--model", "python:json:dumps"]
    results = []

    def respond(body):
        results.append(subprocess.run(command, capture_output=True, text=True))
        return respond_deterministically(body)

    benchrun.run(declare_benchmark(), "g", "openai:m", "out", base_url=serve(respond).url)
    assert (results[0].returncode, "another benchrun is running" in results[0].stderr) == (2, True)


def test_directory_without_settings_is_not_overwritten():
    write_file("out/predictions.jsonl", "mine")
    with pytest.raises(benchrun.UsageError, match=r"but no settings\.json"):
        benchrun.run(declare_benchmark(), CASES, "python:json:dumps", "out")
    assert Path("out/predictions.jsonl").read_text() == "mine"


def test_legacy_run_directory_resumes():
    """The model function exits if it is called, so no request may be sent."""
    sample = ROOT / "tests/formats"
    shutil.copytree(sample / "run-1", "out")
    write_file("sample_model.py", "def answer(prompt): raise SystemExit")
    release = sample / "release-1"
    report = benchrun.run(
        release, release / "test.jsonl", "python:sample_model:answer", "out", show_private=True
    )
    saved_report = benchrun.report(sample / "run-1/report.json")
    assert [(case.id, case.predicted) for case in report.cases] == [
        (case.id, case.predicted) for case in saved_report.cases
    ]
    assert (report.value, report.meta["date"]) == (saved_report.value, saved_report.meta["date"])
