"""`code_tests` in each sandbox. Every program is harmless, and every loop over a limit is small."""

import json
import re
import socket
import sys
import textwrap
import uuid
from pathlib import Path

import pytest

import benchrun
from helpers import ROOT, declare_benchmark, get_finding, read_code_blocks, write_file

PROGRAM = "{{ prompt }}{{ prediction }}\n{{ test }}\ncheck({{ entry_point }})"
CORRECT = "    return 2 * x\n"
CASE = {
    "prompt": 'def double(x):\n    """Double x."""\n',
    "test": "def check(candidate):\n    assert candidate(2) == 4, '<b>four</b>'\n",
    "entry_point": "double",
    "solution": CORRECT,
}
EXTENSION = """
import contextlib, io, pathlib
import benchrun

def run_script(source):
    if "# slow" in source and not pathlib.Path("retried").exists():
        pathlib.Path("retried").touch()
        return benchrun.SandboxResult(exceeded_limit="wall_time")
    completes = "2 * x" in source or "run_program('pass')" in source
    return benchrun.SandboxResult(stdout="token\\n" * (1 + completes))

@benchrun.hookimpl
def benchrun_sandboxes():
    return [benchrun.Sandbox(name="fake", connect=lambda _: contextlib.nullcontext(run_script))]
"""
isolated_sandboxes = pytest.mark.parametrize("sandbox", ["bubblewrap", "wasm"], indirect=True)
all_sandboxes = pytest.mark.parametrize("sandbox", ["bubblewrap", "wasm", "none"], indirect=True)


def declare_code_tests(metrics=None, **keys):
    metric = {"type": "code_tests", "prediction": "answer", "program": PROGRAM}
    metric |= {"reference": "solution"} | keys
    return declare_benchmark(visible=["prompt"], metrics={"passed": metric} | (metrics or {}))


def make_cases(count, **fields):
    return [{"id": str(index)} | CASE | fields for index in range(count)]


def make_answers(answers):
    return [{"id": str(index), "answer": answer} for index, answer in enumerate(answers)]


def make_solution(statements):
    """Return a correct solution, followed by `statements` at the top level."""
    return f"{CORRECT}{textwrap.dedent(statements)}\n"


def grade_solutions(sandbox, *solutions, **keys):
    gold = make_cases(len(solutions))
    answers = make_answers(solutions)
    report = benchrun.score(declare_code_tests(**keys), gold, answers, sandbox=sandbox)
    assert report.graders["passed"].settings["sandbox"] == sandbox
    return [case.grades["passed"] for case in report.cases]


@all_sandboxes
def test_only_completed_program_passes(sandbox):
    grades = grade_solutions(
        sandbox,
        CORRECT,
        "    return x\n",
        "    print('PASSED')\n",
        make_solution("import sys; sys.exit(0)"),
        make_solution("import os; os._exit(0)"),
    )
    assert [grade.value for grade in grades] == [1, 0, 0, 0, 0]
    assert "AssertionError" in grades[1].reason
    assert "assert candidate(2) == 4" in grades[1].output


@isolated_sandboxes
def test_proof_is_in_no_variable_or_stream(sandbox):
    print_all_strings = """
        import os, re, sys
        texts, frame = [], sys._getframe()
        while frame:
            texts += [repr(dict(frame.f_locals)), repr(frame.f_code.co_consts)]
            texts.append(repr(frame.f_globals) if frame.f_back else "")
            frame = frame.f_back
        texts.append(getattr(sys.__stdout__, "getvalue", str)())
        assert not re.search("[0-9a-f]{32}", "".join(texts))
    """
    assert grade_solutions(sandbox, make_solution(print_all_strings))[0].value == 1


@isolated_sandboxes
def test_program_sees_no_file_environment_or_network(sandbox, monkeypatch):
    monkeypatch.setenv("BENCHRUN_TEST_SECRET", "secret")
    path = Path(write_file("secret.txt", "secret")).resolve()
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempts = [
            f"open({str(path)!r}).read()",
            f"open({str(path)!r}, 'w').write('changed')",
            "import os; os.environ['BENCHRUN_TEST_SECRET']",
            f"import socket; socket.create_connection({server.getsockname()!r}, 1)",
            "import pluggy",  # site-packages may hold an installed benchmark's gold
        ]
        grades = grade_solutions(sandbox, *map(make_solution, attempts))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert [grade.value for grade in grades] == [0] * len(attempts)
    assert path.read_text() == "secret"


def test_program_leaves_nothing_for_next_program(sandbox):
    solutions = [
        "import math; math.pi = 3",
        "import math; assert math.pi > 3",
        "open('a', 'w').close()",
        "import os; assert not os.listdir()",
    ]
    grades = grade_solutions(sandbox, *map(make_solution, solutions))
    assert [grade.value for grade in grades] == [1, 1, 1, 1]


def test_numpy_threads_and_main_guard_work(sandbox):
    solutions = [
        "import numpy; assert numpy.ones(3).sum() == 3",
        "import concurrent.futures as c; assert c.ThreadPoolExecutor().submit(int).result() == 0",
        "if __name__ == '__main__': input()",
    ]
    grades = grade_solutions(sandbox, *map(make_solution, solutions))
    assert [grade.output for grade in grades if not grade.value] == []


@isolated_sandboxes
@pytest.mark.parametrize(
    ("statements", "expected_reason"),
    [
        ("for _ in range(10**9): pass", "CPU time"),
        ("blocks = [bytes(10**7) + b'x' for _ in range(30)]", "MemoryError"),
        ("for _ in range(20): print('x' * 2**20)", "output"),
    ],
    ids=["cpu", "memory", "output"],
)
def test_limit_fails_only_its_case(sandbox, statements, expected_reason):
    timeout = 0.1 if expected_reason == "CPU time" else 10
    grades = grade_solutions(
        sandbox, make_solution(statements), CORRECT, timeout=timeout, memory_mb=128
    )
    assert [grade.value for grade in grades] == [0, 1]
    assert expected_reason in grades[0].reason


def test_process_count_is_limited(sandbox):
    start_processes = """
        import os, time
        for _ in range(70):
            if os.fork() == 0:
                time.sleep(5)
                os._exit(0)
        time.sleep(1)
    """
    (grade,) = grade_solutions(sandbox, make_solution(start_processes), memory_mb=4096)
    assert re.search("64 processes|BlockingIOError", grade.reason)


def test_sleeping_child_fails_and_is_killed(sandbox):
    marker = uuid.uuid4().hex
    wait_for_child = f"""
        import subprocess, sys
        command = [sys.executable, "-c", "import time; time.sleep(30)", "{marker}"]
        subprocess.run(command, start_new_session=True)
    """
    grades = grade_solutions(sandbox, make_solution(wait_for_child), CORRECT, timeout=0.3)
    assert [grade.value for grade in grades] == [0, 1]
    assert "timeout=0.3" in grades[0].reason
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            assert marker.encode() not in path.read_bytes()
        except OSError:  # an unrelated process has exited
            continue


def test_wall_timeout_is_retried_in_plugin_sandbox(cli):
    write_file("fake.py", EXTENSION)
    gold = write_file("gold.jsonl", make_cases(1))
    answers = write_file("answers.jsonl", make_answers([make_solution("# slow")]))
    arguments = f"--plugin {declare_code_tests()} --gold {gold} --predictions {answers}"
    cli(f"score -p fake.py --sandbox fake {arguments} --output report.json")
    assert json.loads(Path("report.json").read_text())["metrics"]["passed"]["value"] == 1
    assert Path("retried").exists()


@pytest.mark.parametrize("sandbox", ["wasm"], indirect=True)
@pytest.mark.parametrize(
    "statements", ["import numpy", "import threading; threading.Thread(target=int).start()"]
)
def test_feature_that_wasm_lacks_is_ungraded(sandbox, statements):
    answers = make_answers([make_solution(statements), *[CORRECT] * 24])
    report = benchrun.score(declare_code_tests(), make_cases(25), answers, sandbox=sandbox)
    assert report.counts.ungraded == 1


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"solution": "    return 0\n"}, "reference"),
        ({"test": "def check(f):\n    def test(): assert f(2) == 4\n"}, "empty"),
        ({"test": "def check(f): pass", "prompt": "def double(x):\n"}, "empty"),
    ],
)
def test_defective_tests_are_ungraded_and_fail_check(sandbox, fields, expected_message):
    gold = make_cases(25)
    gold[3] |= fields
    plugin = declare_code_tests()
    report = benchrun.score(plugin, gold, make_answers([CORRECT] * 25), sandbox=sandbox)
    assert report.metrics["passed"].bounds == pytest.approx((24 / 25, 1))
    assert expected_message in get_finding(report.findings, "grading.ungraded").message
    result = benchrun.check(write_file("gold.jsonl", gold), plugin=plugin, sandbox=sandbox)
    findings = [finding for finding in result.findings if expected_message in finding.message]
    assert ("3", "error") in [(finding.case, finding.severity) for finding in findings]


@pytest.mark.parametrize("name", [None, "bubblewrap"])
@pytest.mark.parametrize("bwrap", [None, "#!/bin/sh\necho 'no namespaces' >&2; exit 1\n"])
def test_no_score_without_working_sandbox(name, bwrap, monkeypatch):
    monkeypatch.setenv("PATH", str(Path.cwd()))
    monkeypatch.setitem(sys.modules, "eryx", None)
    if bwrap:
        Path(write_file("bwrap", bwrap)).chmod(0o755)
    answers = make_answers([make_solution(f"open({str(Path.cwd() / 'ran')!r}, 'w')")])
    with pytest.raises(benchrun.UsageError, match="no namespaces" if bwrap else "bubblewrap"):
        benchrun.score(declare_code_tests(), make_cases(1), answers, sandbox=name)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        {"sandbox": "none"},
        {"grader_settings": {"sandbox": "none"}},
        {"against": "scorer {gold} {predictions}"},
    ],
)
def test_audit_requires_isolation(arguments):
    with pytest.raises(benchrun.UsageError, match=r"--sandbox none|--against"):
        benchrun.audit(declare_code_tests(), make_cases(2), **arguments)


def test_pass_at_k_and_escaped_output(sandbox):
    pass_at_2 = {"of": "passed", "over": "repeats", "combine": "any", "k": 2}
    answers = [
        {"id": "0", "repeat": repeat, "answer": answer}
        for repeat, answer in enumerate([CORRECT, *["    return 0"] * 3], 1)
    ]
    plugin = declare_code_tests({"pass_at_2": pass_at_2})
    report = benchrun.score(
        plugin, make_cases(1), answers, repeats=4, sandbox=sandbox, output="report.html"
    )
    assert report.metrics["pass_at_2"].value == pytest.approx(1 - 3 / 6)  # 3 of 6 pairs fail
    page = Path("report.html").read_text("utf-8")
    assert "AssertionError: " in page
    assert "<b>four" not in page


def test_reply_is_fitted_to_prompt(sandbox):
    replies = [
        "Here:\n```python\ndef double(x):\n    return 2 * x\n```",
        "```python\nfrom __future__ import annotations\ndef double(x):\n    return 2 * x\n```",
        "```\n    return 2 * x\n```",
        "return 2 * x",
        "y = x\n    return x + y",
    ]
    assert [grade.value for grade in grade_solutions(sandbox, *replies)] == [1] * 5


@pytest.mark.parametrize(
    "fields",
    [
        CASE,
        {
            "text": "Double x.",
            "code": "def double(x):\r\n  return 2 * x",
            "test_setup_code": "two = 2",
            "test_list": ["assert double(two) == 4", "assert double(0) == 0"],
        },
        {
            "prompt": "Double x.",
            "code": "def double(x): return 2 * x",
            "test_imports": ["import math"],
            "test_list": ["assert math.isclose(double(0.5), 1)"],
        },
    ],
    ids=["check", "asserts", "asserts-with-imports"],
)
def test_new_drafts_code_tests(sandbox, fields):
    data = [{"task_id": index} | fields for index in range(3)]
    assert benchrun.new("demo", data=data, yaml_only=True).metric == "code_tests"
    assert benchrun.score("demo", sandbox=sandbox).value == 1


def test_documented_example(sandbox, cli):
    write_file("benchmark.yaml", read_code_blocks("docs/code.md", "yaml")[0])
    gold, answers = read_code_blocks("docs/code.md", "json")
    write_file("gold.jsonl", gold)
    write_file("answers.jsonl", answers)
    (session,) = read_code_blocks("docs/code.md", "console")
    command, *expected_lines = session.splitlines()
    output = str(cli(command.removeprefix("$ benchrun ")))
    for line in expected_lines:
        assert re.sub(r"Python 3\.\d+", "", line) in output


@pytest.mark.slow
@isolated_sandboxes
def test_humaneval_matches_authors_harness(sandbox, reference_data):
    directory = reference_data / "humaneval"
    gold = directory / "HumanEval.jsonl.gz"
    answers = directory / "reflexion.jsonl"
    report = benchrun.score(ROOT / "perf/humaneval.yaml", gold, answers, sandbox=sandbox, jobs=2)
    assert report.value == pytest.approx(150 / 164)
