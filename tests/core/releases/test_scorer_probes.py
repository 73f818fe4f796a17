"""`release.scorer`, and `compare` on reports of an edited scorer."""

import json
import subprocess
from pathlib import Path

import pytest

import benchrun
from helpers import get_finding, make_gold, make_predictions, write_file
from release_helpers import write_release

LOCK = Path("release.lock.json")
FORMULA = "1 / (1 + error)"
EDITED_FORMULA = "1 / (1 + 2 * error)"
SOURCE = """
import benchrun

@benchrun.hookimpl
def benchrun_score(case, prediction):
    error = abs(case["level"] - prediction.get("answer", 0))
    return benchrun.Score({{"closeness": {formula}}})

@benchrun.hookimpl
def benchrun_aggregate(results):
    units = [([result], result.metrics["closeness"] ** {power}) for result in results]
    return {{"squared": benchrun.Mean(units)}}
"""
DECLARATION = {
    "answers": {"answer": {"gold": "level"}},
    "metrics": {"closeness": {"range": [0, 1]}, "squared": {"range": [0, 1], "over": "cohort"}},
}


def write_plugin(formula=FORMULA, power=2, levels=(10, 25, 40, 7, 90), benchmark=None, **settings):
    write_file("plugin.py", SOURCE.format(formula=formula, power=power))
    train = make_gold(3, id=["t1"], text=["another question"])
    write_release(train, make_gold(*levels), DECLARATION | (benchmark or {}), **settings)


def check_scorer():
    return benchrun.check(".", plugin="plugin.py").checks.get("release.scorer")


@pytest.fixture(autouse=True)
def _freeze_release():
    write_plugin()
    benchrun.freeze(".", plugin="plugin.py")


@pytest.mark.parametrize("edit", [{"formula": EDITED_FORMULA}, {"power": 3}])
def test_edited_formula_fails_check_and_freeze(edit):
    write_plugin(**edit)
    assert (
        benchrun.check(".", plugin="plugin.py", accept="known").checks["release.scorer"] == "failed"
    )
    write_plugin(**edit, levels=(10, 25, 40, 7, 91), version="2")
    assert check_scorer() == "failed"
    with pytest.raises(benchrun.DataError) as error:
        benchrun.freeze(".", plugin="plugin.py")
    get_finding(error.value.findings, "release.scorer")
    write_plugin(**edit, version="2", benchmark={"scorer_version": "2"})
    benchrun.freeze(".", plugin="plugin.py")
    assert check_scorer() == "passed"


def test_refactoring_and_new_data_pass():
    write_plugin("1 - error / (error + 1)")
    assert check_scorer() == "passed"
    write_plugin(levels=(11, 25, 40, 7, 90, 55), version="2")
    assert check_scorer() == "passed"


def test_lock_without_probes_passes():
    lock = json.loads(LOCK.read_text())
    del lock["probes"]
    write_file(LOCK, json.dumps(lock))
    assert benchrun.check(".", plugin="plugin.py", strict=True).ok
    assert check_scorer() == "skipped"


def commit_release():
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "release"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)


def test_disabled_probes_need_new_scorer_version_against_base():
    commit_release()
    write_plugin(EDITED_FORMULA, benchmark={"probe_scorer": False}, version="2")
    benchrun.freeze(".", plugin="plugin.py")
    result = benchrun.check(".", plugin="plugin.py", base="HEAD")
    assert "probe_scorer" in get_finding(result.findings, "release.base").message
    keys = {"probe_scorer": False, "scorer_version": "2"}
    write_plugin(EDITED_FORMULA, benchmark=keys, version="3")
    assert benchrun.check(".", plugin="plugin.py", base="HEAD").checks["release.base"] == "passed"


def test_disabled_probes_fail_against_unfrozen_base():
    LOCK.unlink()
    commit_release()
    write_plugin(benchmark={"probe_scorer": False})
    result = benchrun.check(".", plugin="plugin.py", base="HEAD")
    assert "probe_scorer" in get_finding(result.findings, "release.base").message


def test_edited_formula_with_new_lock_fails_against_base():
    commit_release()
    write_plugin(EDITED_FORMULA, version="2")
    LOCK.unlink()
    benchrun.freeze(".", plugin="plugin.py")
    result = benchrun.check(".", plugin="plugin.py", base="HEAD")
    assert "scorer_version" in get_finding(result.findings, "release.base").message


def test_compare_rejects_edited_scorer_and_accepts_refactoring():
    def score_with(formula, *answers):
        write_plugin(formula)
        return benchrun.score("plugin.py", "test.jsonl", make_predictions(*answers))

    original = score_with(FORMULA, 10, 20, 41, 7, 80)
    refactored = score_with("1 - error / (error + 1)", 11, 25, 40, 7, 90)
    assert benchrun.compare(original, refactored).benchmark.scorer_version == "1"
    with pytest.raises(benchrun.DataError) as error:
        benchrun.compare(original, score_with(EDITED_FORMULA, 11, 25, 40, 7, 90))
    get_finding(error.value.findings, "compare.scorer")


def test_probes_of_private_split_are_keyed(monkeypatch):
    public_probes = json.loads(LOCK.read_text())["probes"]
    monkeypatch.setenv("BENCHRUN_LOCK_KEY", "a secret of sixteen characters")
    write_plugin(version="2", private=["train", "test"])
    benchrun.freeze(".", plugin="plugin.py")
    assert public_probes.keys().isdisjoint(json.loads(LOCK.read_text())["probes"])
    assert not benchrun.score("plugin.py", "test.jsonl", make_predictions(*[1] * 5)).settings.probes
    write_plugin(EDITED_FORMULA, version="2", private=["train", "test"])
    assert check_scorer() == "failed"
    monkeypatch.delenv("BENCHRUN_LOCK_KEY")
    assert check_scorer() == "skipped"


def test_probe_scorer_false_disables_probes():
    write_plugin(version="2", benchmark={"probe_scorer": False})
    benchrun.freeze(".", plugin="plugin.py")
    assert "probes" not in json.loads(LOCK.read_text())
    assert check_scorer() is None
