"""Invariants that use `assert`, on the command line and under pytest."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import benchrun

pytest_plugins = ["pytester"]

BENCHMARK = """
name: doses
version: "1"
visible: [text]
metrics: {accuracy: {type: exact_match, gold: label, prediction: answer}}
"""
RELEASE = 'plugin: benchmark.yaml\nversion: "1"\nsplits: {test: test.jsonl}\n'
INVARIANT = """
import benchrun

@benchrun.invariant()
def dose_is_positive(case):
    assert case["dose"] > 0
"""


def write_release(directory, doses, extra_keys=""):
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "benchmark.yaml").write_text(BENCHMARK)
    (directory / "release.yaml").write_text(RELEASE + extra_keys)
    cases = [
        {"id": f"c{index}", "text": f"t{index}", "label": "ab"[index % 2], "dose": dose}
        for index, dose in enumerate(doses)
    ]
    (directory / "test.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))


@pytest.fixture
def find_violations(tmp_path):
    def run_check(source, doses=(1, -731, 2), extra_keys=""):
        write_release(tmp_path, doses, extra_keys)
        (tmp_path / "rules.py").write_text(source)
        with benchrun.extensions(tmp_path / "rules.py"):
            findings = benchrun.check(tmp_path).findings
        return [finding for finding in findings if finding.check.startswith("rules.")]

    return run_check


@pytest.mark.parametrize(
    ("statement", "expected_values"),
    [
        ('assert case["dose"] > 0', ["case['dose'] > 0", "-731"]),
        ('assert 0 < case["dose"] < 9, "bad dose"', ["bad dose", "-731"]),
        ('assert abs(case["dose"]) * 2 < 9', ["-731", "1462"]),
        ('assert case["dose"] > 0 and case["text"]', ["-731"]),
        ('assert not case["text"].endswith("1")', ["'t1'"]),
        ('assert all(dose > 0 for dose in [case["dose"]])', ["[-731]"]),
        ('assert (dose := case.get("dose")) > 0', ["-731"]),
        ('assert [case["dose"]].pop() > 0', ["-731"]),
        ("require_positive(case['dose'])", ["value > 0", "-731"]),
        ('if case["dose"] < 0: raise AssertionError', ["raise AssertionError"]),
    ],
)
def test_failed_assert_reports_operands(find_violations, statement, expected_values):
    source = INVARIANT.replace('assert case["dose"] > 0', statement)
    (finding,) = find_violations(source + "\ndef require_positive(value):\n    assert value > 0\n")
    assert (finding.check, finding.case, finding.line) == ("rules.dose_is_positive", "c1", 2)
    assert [value for value in expected_values if value not in finding.message] == []


def test_set_invariant_locates_assert_and_keeps_yielded_messages(find_violations):
    source = """
import benchrun

def make_invariant(minimum):
    @benchrun.invariant(scope="set", severity="warning")
    def doses(cases):
        yield benchrun.Finding(message="first", case="c0")
        for case in cases:
            assert case["dose"] > minimum
    return doses

doses = make_invariant(-44)
"""
    yielded, asserted = find_violations(source)
    assert (yielded.case, asserted.case, asserted.severity) == ("c0", "c1", "warning")
    assert "-44" in asserted.message


def test_private_split_hides_assert_values(find_violations):
    (finding,) = find_violations(INVARIANT, extra_keys="private: [test]\n")
    assert "731" not in repr(finding)


def test_validate_hook_disables_discovery(find_violations):
    hook = "\n@benchrun.hookimpl\ndef benchrun_validate():\n    return []\n"
    assert find_violations(INVARIANT + hook) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("@benchrun", "import pytest\n@pytest.mark.xfail\n@benchrun"),
        ('assert case["dose"] > 0', "import pytest; pytest.skip()"),
        ("assert", "return"),
    ],
)
def test_misused_invariant_is_plugin_error(find_violations, old, new):
    with pytest.raises(benchrun.PluginError, match="dose_is_positive"):
        find_violations(INVARIANT.replace(old, new))


def test_assert_runs_optimized_without_pytest(tmp_path):
    write_release(tmp_path, [1, -731])
    (tmp_path / "conftest.py").write_text(INVARIANT)
    program = "import sys, runpy; sys.modules['pytest'] = None; runpy.run_module('benchrun', run_name='__main__')"  # noqa: E501
    command = [sys.executable, "-O", "-c", program, "check", "-p", "conftest.py"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 1
    assert "-731" in process.stdout


def test_check_does_not_import_conftest(tmp_path):
    write_release(tmp_path, [1, -731])
    (tmp_path / "conftest.py").write_text("raise SystemExit(9)")
    assert benchrun.check(tmp_path).ok


def test_check_selection_lists_deselected_checks(tmp_path):
    write_release(tmp_path, [1, -731])
    (tmp_path / "rules.py").write_text(INVARIANT)
    with benchrun.extensions(tmp_path / "rules.py"):
        excluded = benchrun.check(tmp_path, select="not (DOSE or lock)", strict=True)
        included = benchrun.check(tmp_path, select="rules. and positive")
    assert excluded.ok
    assert excluded.checks["rules.dose_is_positive"] == "skipped"
    assert {"rules.dose_is_positive", "release.lock"} <= excluded.leakage.not_checked.keys()
    assert [finding.check for finding in included.findings] == ["rules.dose_is_positive"]


def test_check_selection_keeps_unreadable_records(tmp_path):
    write_release(tmp_path, [1, 2])
    with (tmp_path / "test.jsonl").open("a") as file:
        file.write("{broken\n")
    assert benchrun.check(tmp_path, select="lock").checks["gold.malformed"] == "failed"


@pytest.mark.parametrize(
    "expression", ["nonexistent", "data and", "data lock", "data (lock)", "()"]
)
def test_check_rejects_invalid_selection(tmp_path, expression):
    write_release(tmp_path, [1, 2])
    with pytest.raises(benchrun.UsageError, match="-k"):
        benchrun.check(tmp_path, select=expression)


def run_pytest(pytester, *arguments):
    """Return the names of the passed and of the failed items."""
    recorder = pytester.inline_run("-W", "ignore", *arguments)
    passed, _, failed = recorder.listoutcomes()
    return [[report.nodeid.split("::")[-1] for report in reports] for reports in (passed, failed)]


@pytest.mark.parametrize("case_count", [4, 201])
def test_pytest_reruns_only_last_failed_cases(pytester, case_count):
    pytester.makeconftest(INVARIANT)
    write_release(pytester.path, [1, -1, -2] + [1] * (case_count - 3))
    first, second = "conftest.dose_is_positive[c1]", "conftest.dose_is_positive[c2]"
    assert run_pytest(pytester, "release.yaml")[1] == [first, second]
    write_release(pytester.path, [1, 1, -2] + [1] * (case_count - 3))
    assert run_pytest(pytester, "release.yaml", "--lf") == [[first], [second]]
    assert run_pytest(pytester, "release.yaml", "-k", "dose and c2") == [[], [second]]


@pytest.mark.parametrize("testpaths", ["", "testpaths = tests"])
def test_bare_pytest_collects_configured_releases(pytester, testpaths):
    pytester.makeini(f"[pytest]\nbenchrun_releases = build/*\n{testpaths}")
    for name, doses in (("a", [-1, 1]), ("b", [1, -1])):
        write_release(pytester.path / "build" / name, doses)
    (pytester.mkdir("tests") / "conftest.py").write_text(INVARIANT)
    (pytester.path / "build/a/conftest.py").write_text(INVARIANT.replace("dose_is", "local_is"))
    expected = [
        "conftest.dose_is_positive[c0]",
        "build/a/conftest.local_is_positive[c0]",
        "conftest.dose_is_positive[c1]",
    ]
    assert run_pytest(pytester)[1] == expected
    assert run_pytest(pytester, "--lf") == [[], expected]


def test_pytest_rejects_unmatched_release_pattern(pytester):
    pytester.makeini("[pytest]\nbenchrun_releases = absent")
    assert pytester.inline_run().ret == pytest.ExitCode.USAGE_ERROR


def test_pytest_plugin_invariant_takes_xfail_mark(pytester):
    write_release(pytester.path, [1, -1])
    marked = INVARIANT.replace("def ", "@pytest.mark.xfail(strict=True)\ndef ")
    pytester.makepyfile(rules="import pytest\n" + marked)
    pytester.syspathinsert()
    result = pytester.runpytest_inprocess("release.yaml", "-p", "rules", "-k", "dose_is")
    result.assert_outcomes(passed=1, xfailed=1)


def test_pytest_warns_about_invariants_without_release(pytester):
    pytester.makeconftest(INVARIANT)
    pytester.makepyfile("def test_sum(): assert 1 + 1 == 2")
    result = pytester.runpytest_inprocess("-W", "error")
    result.assert_outcomes(passed=1, warnings=1)
    assert "benchrun_releases" in result.stdout.str()


@pytest.mark.slow
def test_xdist_runs_conftest_invariants(pytester):
    pytester.makeconftest(INVARIANT)
    pytester.makeini("[pytest]\nbenchrun_releases = data\ntestpaths = tests")
    pytester.mkdir("tests")
    write_release(Path("data"), [1, -1, -2] + [1] * 200)
    assert pytester.runpytest_subprocess("-n", "2").parseoutcomes()["failed"] == 2
