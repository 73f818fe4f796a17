"""`pytest release.yaml`, through the real entry point."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import benchrun
from helpers import read_jsonl, write_file
from release_helpers import write_release


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-rfs", "--tb=short", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_items_support_xdist_junit_and_selection():
    gold = benchrun.example("ccip", ".").gold
    first, *rest = read_jsonl(gold)
    write_file(gold, [first | {"gold_preserved_items": ["Z9"]}, *rest])
    run = run_pytest("release.yaml", "-n2", "--junitxml=r.xml")
    assert "FAILED release.yaml::train::no_dangling_references[EX-01-A]" in run.stdout
    assert "train.jsonl:1: case EX-01-A" in run.stdout
    tests = {
        test.get("name"): [part.tag for part in test]
        for test in ElementTree.parse("r.xml").iter("testcase")
    }
    assert (tests["leakage.exact"], tests["release.lock"]) == (["skipped"], ["failure"])
    assert tests["no_dangling_references[EX-01-B]"] == []
    assert "1 failed" in run_pytest("release.yaml", "--lf", "-x").stdout
    assert "1 failed, 15 passed" in run_pytest("release.yaml", "-k", "no_dangling").stdout


def test_large_split_has_one_item_per_check():
    write_release([f"t{index}" for index in range(300)], ["x"])
    Path("test.jsonl").unlink()
    run = run_pytest("release.yaml", "-v")
    assert "train::gold.schema PASSED" in run.stdout
    assert "test::gold.ids SKIPPED" in run.stdout
    assert (run.returncode, "there is no" in run.stdout) == (1, True)


def test_plugin_is_inactive_in_unrelated_projects():
    write_release(["x"], ["x"])
    write_file("chart/release.yaml", "kind: HelmRelease\n")
    loaded = "sorted(name for name in sys.modules if name.startswith('benchrun'))"
    expected = ["benchrun", "benchrun.pytest_plugin"]
    write_file("test_mine.py", f"import sys\ndef test_mine():\n    assert {loaded} == {expected}\n")
    assert "1 passed in" in run_pytest().stdout
    assert "not found" in run_pytest("chart/release.yaml").stderr
