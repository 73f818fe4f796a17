"""The grading step and its cache, through a grader that an extension adds."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import benchrun
from benchrun.grading.cache import GradeCache, hash_request
from helpers import (
    ROOT,
    declare_benchmark,
    get_finding,
    make_gold,
    make_predictions,
    read_code_blocks,
    write_file,
)

EXTENSION = """
import os
import signal
import time
from contextlib import nullcontext
from pathlib import Path

import benchrun

def execute(request):
    with open("calls.log", "a") as log:
        log.write(request + "\\n")
    if request.endswith("kill") and not Path("killed").exists():
        Path("killed").touch()
        os.kill(os.getpid(), signal.SIGTERM)
    if request.endswith("slow"):
        time.sleep(0.05)
    if request.endswith("crash"):
        raise KeyError("bug")
    is_first_call = Path("calls.log").read_text().splitlines().count(request) == 1
    if request.endswith("fail") or (request.endswith("flaky") and is_first_call):
        raise benchrun.Ungraded("status 500")
    return request

def build_grade(case, results):
    if case.prediction.startswith("{"):
        return benchrun.Grade(**__import__("json").loads(case.prediction))
    return benchrun.Grade(float(case.prediction == case.gold), "differs", output=results[0])

@benchrun.hookimpl
def benchrun_graders():
    return [
        benchrun.Grader(
            name="echo",
            build_requests=lambda case: [case.render(case.parameters["prompt"])],
            connect=lambda context: nullcontext(execute),
            build_grade=build_grade,
            parameters={"prompt": {"type": "string", "default": "{{ text }}: {{ prediction }}"}},
            templates=("prompt",),
            setting_names=("region",),
            ARGUMENTS
        )
    ]
"""
METRIC = {"type": "echo", "gold": "level", "prediction": "answer"}
COMMAND = [sys.executable, "-m", "benchrun", "score", "-p", "echo.py", "--plugin=benchmark.yaml"]
COMMAND += ["--gold=gold.jsonl", "--predictions=answers.jsonl", "--output=-"]


def declare_grader(arguments="", metrics=None, **keys):
    write_file("echo.py", EXTENSION.replace("ARGUMENTS", arguments))
    return declare_benchmark(metrics={"m": METRIC | keys} | (metrics or {}))


def score_answers(*answers, case_count=None, **arguments):
    gold = make_gold(*["yes"] * (case_count or len(answers)))
    with benchrun.extensions("echo.py"):
        return benchrun.score("benchmark.yaml", gold, make_predictions(*answers), **arguments)


def write_inputs(*answers):
    write_file("gold.jsonl", make_gold(*["yes"] * len(answers)))
    write_file("answers.jsonl", make_predictions(*answers))


def read_calls():
    return Path("calls.log").read_text().splitlines() if Path("calls.log").exists() else []


def test_recipe_works_as_extension(cli):
    (recipe,) = [
        code for code in read_code_blocks("CONTRIBUTING.md", "python") if "Grader(" in code
    ]
    write_file("compiles.py", recipe)
    declare_benchmark(metrics={"m": {"type": "compiles", "prediction": "answer"}})
    write_inputs("x = 1", "x = = 1")
    flags = "--plugin benchmark.yaml --gold gold.jsonl --predictions answers.jsonl"
    report = json.loads(cli(f"score -p compiles.py {flags} --format json").out)
    assert report["metrics"]["m"]["value"] == 0.5
    assert report["cases"][1]["notes"] == ["m: invalid syntax"]


def test_missing_and_invalid_answers_are_not_graded():
    declare_grader()
    report = score_answers("<think>no</think>yes", "no", " ", ["yes"], case_count=5)
    assert report.value == 0.2
    assert [case.status for case in report.cases] == [*["scored"] * 2, *["invalid"] * 2, "missing"]
    assert read_calls() == ["text 1: yes", "text 2: no"]


def test_second_score_reads_cache():
    declare_grader()
    assert score_answers("yes", "no") == score_answers("yes", "no")
    assert len(read_calls()) == 2
    assert Path(".benchrun_cache/.gitignore").read_text() == "*\n"


def test_cache_holds_no_readable_request_or_result():
    declare_grader()
    score_answers("confidential", grades="store")
    assert not any(b"confidential" in file.read_bytes() for file in Path("store").iterdir())


def test_corrupt_cache_is_usage_error():
    declare_grader()
    write_file("store/grades.sqlite", "not a database" * 100)
    with pytest.raises(benchrun.UsageError, match="store"):
        score_answers("yes", grades="store")


def test_other_setting_needs_new_requests_and_prevents_comparison():
    declare_grader()
    for region in ("eu", "us"):
        report = score_answers("yes", grader_settings={"region": region}, output=f"{region}.json")
    assert (len(read_calls()), report.graders["m"].settings) == (2, {"region": "us"})
    with pytest.raises(benchrun.DataError) as error:
        benchrun.compare("eu.json", "us.json")
    assert "the grader of m" in get_finding(error.value.findings, "compare.scorer").message
    with pytest.raises(benchrun.UsageError, match="regoin"):
        score_answers("yes", grader_settings={"regoin": "eu"})


def test_ungraded_answer_has_status_bounds_and_no_cache_entry():
    declare_grader(metrics={"pass": {"of": "m", "over": "repeats", "combine": "any"}})
    answers = ["fail", "flaky", *["yes"] * 18]
    report = score_answers(*answers, output=["report.json", "report.txt"])
    assert (report.counts.scored, report.counts.ungraded) == (19, 1)
    assert (report.value, report.metrics["m"].bounds) == (0.9, (0.9, 0.95))
    assert report.metrics["pass"].bounds == (0.9, 0.95)
    finding = get_finding(report.findings, "grading.ungraded")
    assert (finding.case, report.cases[0].status) == ("c1", "ungraded")
    assert "status 500" in finding.message
    assert "1 ungraded" in Path("report.txt").read_text()
    assert benchrun.report("report.json").metrics == report.metrics
    assert ("ungraded", 1) in [(limit.kind, limit.count) for limit in report.limits]
    score_answers(*["yes"] * 20, output="other.json")
    assert get_finding(benchrun.compare("report.json", "other.json").findings, "compare.ungraded")
    assert "ungraded" in str(benchrun.table("report.json", "other.json"))
    with pytest.raises(benchrun.GateError):
        score_answers(*answers, fail_over={"m": 0.92})
    assert (read_calls().count("text 1: fail"), read_calls().count("text 2: flaky")) == (4, 2)


def test_over_five_percent_ungraded_gives_no_report():
    declare_grader()
    with pytest.raises(benchrun.DataError, match="1 of 19"):
        score_answers("fail", *["yes"] * 18, output="report.json")
    assert not Path("report.json").exists()


@pytest.mark.parametrize("answer", ["crash", '{"value": 2}', '{"value": 1, "weight": 2}'])
@pytest.mark.parametrize("jobs", [1, 2])
def test_grader_defect_names_extension(answer, jobs):
    declare_grader()
    with pytest.raises(benchrun.PluginError, match="grader echo"):
        score_answers(answer, jobs=jobs)


def test_weighted_mean_gives_missing_answer_max_weight():
    declare_grader("get_max_weight=lambda parameters: 3")
    report = score_answers('{"value": 1, "weight": 3}', '{"value": 0.5}', case_count=3)
    assert report.value == pytest.approx(3.5 / 7)
    assert "m" in report.influence


def test_clipped_mean_and_tag_slices():
    declare_grader("clips_mean=True, list_tags=lambda case: ['a', 'b']")
    report = score_answers('{"value": -0.5, "tags": {"a": -2}}', '{"value": 1}', case_count=3)
    assert report.value == pytest.approx(0.5 / 3)
    tags = {tag: result.metrics["m"].value for tag, result in report.slices["m_tags"].items()}
    assert tags == {"a": 0, "b": pytest.approx(0.5 / 3)}


def test_html_page_shows_grader_output():
    declare_grader(prompt="judged {{ prediction }}")
    score_answers("no", output="report.html")
    assert "judged no" in Path("report.html").read_text("utf-8")


def test_template_file_is_part_of_rules():
    declare_grader(prompt="prompt.jinja")
    rules = []
    for prefix in "AB":
        write_file("prompt.jinja", prefix + "{{ prediction }}")
        rules.append(score_answers("yes").settings.rules)
    assert read_calls() == ["Ayes", "Byes"]
    assert rules[0] != rules[1]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("{{ txet }}", "txet"),
        ("{{ text", "benchmark.yaml"),
        ("absent.jinja", "absent.jinja"),
        ("../prompt.jinja", "inside the directory"),
        ("{{ text.__class__ }}", "unsafe"),
    ],
)
def test_invalid_template_sends_no_request(prompt, expected):
    declare_grader(prompt=prompt)
    with pytest.raises(benchrun.UsageError, match=re.escape(expected)):
        score_answers("yes")
    assert not read_calls()


def test_validate_and_dry_run_send_no_request():
    declare_grader()
    write_inputs("yes", "no")
    with benchrun.extensions("echo.py"):
        assert benchrun.validate("benchmark.yaml", "gold.jsonl", "answers.jsonl").ok
        plan = benchrun.run("benchmark.yaml", "gold.jsonl", "openai:any", repeats=3, dry_run=True)
    assert plan.graders == {"m": {"requests": 6}}
    assert not read_calls()


def test_run_caches_in_run_directory():
    declare_grader()
    write_inputs("yes", "no")
    write_file("say_yes.py", "def answer(prompt): return 'yes'")
    with benchrun.extensions("echo.py"):
        assert (
            benchrun.run("benchmark.yaml", "gold.jsonl", "python:say_yes:answer", "run").value == 1
        )
        assert benchrun.score("benchmark.yaml", "gold.jsonl", "run").value == 1
    assert len(read_calls()) == 2
    assert not Path(".benchrun_cache").exists()


@pytest.mark.parametrize(
    ("arguments", "outcome"), [("", "passed"), ("reference_key=None", "skipped")]
)
def test_check_and_audit_grade_reference_answers(arguments, outcome):
    declare_grader(arguments)
    gold = write_file("test.jsonl", make_gold("yes", "no"))
    write_file("release.yaml", "version: '1'\nplugin: benchmark.yaml\nsplits: {test: test.jsonl}")
    with benchrun.extensions("echo.py"):
        assert benchrun.check(".").checks["release.oracle"] == outcome
        assert len(read_calls()) == (2 if outcome == "passed" else 0)
        assert benchrun.audit("benchmark.yaml", gold, trials=1).checks["audit.oracle"] == outcome


def test_killed_command_resumes_without_repeating_requests():
    declare_grader()
    write_inputs("yes", "no", "kill", "yes")
    assert subprocess.run(COMMAND, capture_output=True, check=False).returncode
    assert score_answers("yes", "no", "kill", "yes").value == 0.5
    assert [call[5] for call in read_calls()] == list("12334")


def test_concurrent_commands_share_requests():
    declare_grader()
    write_inputs(*["slow"] * 20)
    processes = [subprocess.Popen(COMMAND, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (json.loads(process.communicate()[0]) for process in processes)
    assert first == second
    assert len(read_calls()) == 20


@pytest.mark.parametrize("executor", ["threads", "processes"])
def test_jobs_do_not_change_report(executor, monkeypatch):
    monkeypatch.setattr("benchrun.parallel.mapping.WORKER_START_DELAY_SECONDS", 0)
    declare_grader(f"executor={executor!r}")
    answers = ["yes", "flaky", "no"]
    assert score_answers(*answers, jobs=2, grades="a") == score_answers(*answers, grades="b")


def test_saved_cache_still_opens():
    directory = shutil.copytree(ROOT / "tests/formats/grades-1", "store")
    digest = hash_request(["echo", "1"], {"text": "é"})
    with closing(GradeCache(Path(directory))) as cache:
        assert cache.read_results([digest]) == {digest: {"verdict": "A"}}


def test_private_report_omits_grades():
    declare_grader()
    report = score_answers(*["confidential"] * 19, "fail", private=True)
    assert report.counts.ungraded == 1
    assert "confidential" not in report.render("json")
