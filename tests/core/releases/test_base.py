"""`--base`: a release is compared with a git revision, however it is checked."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import benchrun
from helpers import ROOT, declare_benchmark, get_finding, make_gold, mark_slow, write_file
from release_helpers import run_action_steps, write_release

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
TRAIN = make_gold("a", "b", id=["t1", "t2"], text=["alpha one", "beta two"])
LOCK = Path("repo/data/release.lock.json")
KEY = "a secret of sixteen characters"


def run_git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    command = ["git", "-C", "repo", *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit_all():
    run_git("add", "--all")
    run_git("commit", "--quiet", "--allow-empty", "--message", "change")
    return run_git("rev-parse", "HEAD")


def write_data(labels="abab", benchmark=None, **settings):
    Path("repo/data").mkdir(parents=True, exist_ok=True)
    with chdir("repo/data"):
        write_release(TRAIN, make_gold(*labels), benchmark, **{"version": "2"} | settings)


def refreeze(directory="repo/data"):
    Path(directory, LOCK.name).unlink(missing_ok=True)
    benchrun.freeze(directory)


def list_errors(directory="repo/data", **arguments):
    result = benchrun.check(directory, base="HEAD", **arguments)
    return [f for f in result.findings if (f.check, f.severity) == ("release.base", "error")]


@pytest.fixture(autouse=True)
def _create_repository(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.delenv("BENCHRUN_BASE", raising=False)
    write_data()
    run_git("init", "--quiet", "--initial-branch=main")


@pytest.fixture
def base_commit():
    benchrun.freeze("repo/data")
    return commit_all()


def delete_lock():
    write_data("bbab")
    LOCK.unlink()


def freeze_again():
    write_data("bbab")
    refreeze()


def disable_lock_check():
    write_data("bbab", checks={"release.lock": "off"})


def lower_version():
    write_data("bbab", version="1")
    benchrun.freeze("repo/data")


def respell_version():
    write_data("bbab", version="2.0")
    benchrun.freeze("repo/data")


def raise_version():
    write_data("bbab", version="10")
    benchrun.freeze("repo/data")


BYPASSES = [delete_lock, freeze_again, disable_lock_check, lower_version, respell_version]
SUBPROCESS_CASES = [
    (freeze_again, 1),
    mark_slow(raise_version, 0),
    *(mark_slow(change, 1) for change in BYPASSES if change is not freeze_again),
]


@pytest.mark.parametrize("change", BYPASSES)
def test_changed_label_fails_command_and_hook(cli, base_commit, change):
    change()
    assert cli("check repo/data").code == 0
    (hook,) = YAML(typ="safe").load(ROOT / ".pre-commit-hooks.yaml")
    for arguments in (["check", "--base", "main"], shlex.split(hook["entry"])[1:]):
        result = cli("", *arguments, "repo/data")
        assert result.code == 1
        assert "release.base" in result.out


@pytest.mark.parametrize(("change", "exit_code"), SUBPROCESS_CASES)
def test_pytest_compares_with_base(base_commit, change, exit_code, monkeypatch):
    change()
    command = [sys.executable, "-m", "pytest", "-v", "repo/data/release.yaml"]
    if change is delete_lock:
        monkeypatch.setenv("BENCHRUN_BASE", "main")
    else:
        command.append("--benchrun-base=main")
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == exit_code
    assert f"release.base {'FAILED' if exit_code else 'PASSED'}" in process.stdout


def run_action(base):
    commit_all()
    run_git("clone", "--quiet", "--depth=1", Path("repo").absolute().as_uri(), "../clone")
    values = {
        "steps.install.outputs.python": sys.executable,
        "inputs.path": "data",
        "github.event.pull_request.base.sha": base,
    }
    return run_action_steps(values, "clone", skipped_ids=["install"])


@pytest.mark.skipif(sys.platform == "win32", reason="the steps are run with bash")
@pytest.mark.parametrize(("change", "exit_code"), SUBPROCESS_CASES)
def test_action_fetches_base_in_shallow_clone(base_commit, change, exit_code):
    change()
    process = run_action(base_commit)
    assert process.returncode == exit_code, process.stderr
    summary = Path("GITHUB_STEP_SUMMARY").read_text()
    assert f"Changes since {base_commit[:12]}" in summary
    assert 'c1: level was "a", and is "b"' in summary.replace("\\", "").replace("&quot;", '"')
    assert Path("GITHUB_ENV").read_text() == f"BENCHRUN_BASE={base_commit}\n"


@pytest.mark.skipif(sys.platform == "win32", reason="the steps are run with bash")
def test_action_fails_if_base_cannot_be_fetched(base_commit):
    assert run_action("no-such-branch").returncode == 2


def test_version_bump_passes_and_lists_changes(cli, base_commit):
    raise_version()
    result = benchrun.check("repo/data", base="main", output="check.json")
    assert result.ok
    assert result.base.commit == base_commit
    (change,) = result.base.diff.changes
    assert (change.case, change.old, change.new) == ("c1", {"level": "a"}, {"level": "b"})
    assert "Changes since main" in cli("report check.json").out
    assert benchrun.diff("repo/data", base="main") == result.base.diff
    assert 'level was "a", and is "b"' in cli("diff --base main repo/data").out
    assert run_git("diff", "--cached") == ""


@pytest.mark.parametrize(
    ("version", "is_lower"), [("2.1", False), ("2rc1", True), ("v3", False), ("1.10", True)]
)
def test_versions_are_ordered(base_commit, version, is_lower):
    write_data(version=version)
    assert bool(list_errors()) == is_lower


@pytest.mark.parametrize("ref", ["missing", "", "--all", "HEAD:data"])
def test_unknown_base_is_usage_error(base_commit, ref):
    with pytest.raises(benchrun.UsageError, match="--base"):
        benchrun.check("repo/data", base=ref)


def test_base_outside_repository_is_usage_error(monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(Path.cwd().parent))
    write_release(["x"], ["y"])
    with pytest.raises(benchrun.UsageError, match="--base"):
        benchrun.check(".", base="HEAD")


def test_new_release_passes_without_commit_and_beside_another():
    assert benchrun.check("repo/data", base="HEAD").base.path is None
    benchrun.freeze("repo/data")
    commit_all()
    Path("repo/other").mkdir()
    with chdir("repo/other"):
        write_release(["x"], ["y"], version="2")
    result = benchrun.check("repo/other", base="HEAD")
    assert (result.ok, result.base.path) == (True, None)
    assert [c.kind for c in benchrun.diff("repo/other", base="HEAD").changes] == ["added"] * 2


@pytest.mark.parametrize("transfer", [shutil.move, shutil.copytree])
def test_moved_release_is_compared(base_commit, transfer):
    transfer("repo/data", "repo/new/home")
    assert benchrun.check("repo/new/home", base="HEAD").base.path == "data/release.yaml"
    assert list_errors("repo/new/home") == []
    write_file("repo/new/home/test.jsonl", make_gold(*"bbab"))
    refreeze("repo/new/home")
    assert "c1" in [finding.case for finding in list_errors("repo/new/home")]


def test_moved_and_renamed_benchmark_is_compared(base_commit):
    write_data("bbab", {"name": "other"})
    refreeze()
    shutil.move("repo/data", "repo/other")
    assert "c1" in [finding.case for finding in list_errors("repo/other")]


def test_deleted_release_file_fails(base_commit):
    LOCK.unlink()
    LOCK.with_name("release.yaml").unlink()
    (finding,) = list_errors()
    assert "data/release.yaml" in finding.message


@pytest.mark.parametrize(
    "settings",
    [
        {"checks": {"leakage.exact": "warning", "data.conflict": "error"}},
        {"checks": {}},
        {"expect": {}},
        {"waivers": [{"check": "leakage.exact", "reason": "known"}]},
    ],
)
def test_weakened_release_file_needs_higher_version(settings):
    waiver = {"check": "leakage.exact", "reason": "known", "split": "test"}
    strict = {"checks": {"data.conflict": "error"}, "expect": {"test": 4}, "waivers": [waiver]}
    write_data(**strict)
    benchrun.freeze("repo/data")
    commit_all()
    write_data(**strict | settings)
    assert len(list_errors()) == 1
    write_data(**strict | settings, version="3")
    assert list_errors() == []


def test_stricter_release_file_and_reformatting_pass(base_commit):
    write_data(checks={"data.conflict": "error"}, expect={"test": 4})
    write_file("repo/data/test.jsonl", make_gold(*"abab")[::-1])
    benchrun.freeze("repo/data")
    assert list_errors() == []


@pytest.mark.parametrize(
    "settings",
    [{"checks": {"release.base": "off"}}, {"waivers": [{"check": "release.base", "reason": "x"}]}],
)
def test_base_check_cannot_be_configured(base_commit, settings):
    write_data("bbab", **settings)
    with pytest.raises(benchrun.UsageError, match=r"release\.base"):
        benchrun.check("repo/data", base="HEAD")


def test_base_check_cannot_be_accepted(base_commit):
    freeze_again()
    records = [
        {"check": f.check, "split": f.split, "case": f.case, "key": f.key, "reason": "forged"}
        for f in list_errors(accept="known")
    ]
    assert len(records) == 2  # the case and the lock
    path = LOCK.with_name("release.accepted.json")
    write_file(path, json.dumps({"format": "benchrun.accepted/1", "findings": records}))
    assert len(list_errors()) == 2


def test_new_same_rules_entry_fails(base_commit):
    write_data(benchmark={"slices": ["level"]})
    message = get_finding(benchrun.check("repo/data").findings, "release.lock").message
    entry = YAML(typ="safe").load(message[message.index("{") : message.index("}") + 1])
    write_data(benchmark={"slices": ["level"], "same_rules": [entry]})
    assert benchrun.check("repo/data").ok
    assert "same_rules" in list_errors()[0].message
    commit_all()
    assert list_errors() == []


def test_removed_same_rules_entry_needs_higher_version():
    write_data(benchmark={"same_rules": [{"rule": "metrics", "now": "a" * 12, "was": "b" * 12}]})
    benchrun.freeze("repo/data")
    commit_all()
    write_data()
    assert "same_rules" in list_errors()[0].message
    write_data(version="3")
    assert list_errors() == []


def test_split_cannot_be_dropped_by_making_it_private(base_commit):
    write_data(private=["test"])
    Path("repo/data/test.jsonl").unlink()
    assert [finding.case for finding in list_errors()] == ["c1", "c2", "c3", "c4"]


def test_private_split_is_compared_without_revealing_answers(cli, monkeypatch):
    monkeypatch.setenv("BENCHRUN_LOCK_KEY", KEY)
    write_data(["secret1", "b", "a", "b"], private=["test"])
    benchrun.freeze("repo/data")
    commit_all()
    write_data(["secret2", "b", "a", "b"], private=["test"])
    refreeze()
    assert "c1" in [finding.case for finding in list_errors()]
    monkeypatch.delenv("BENCHRUN_LOCK_KEY")
    assert len(list_errors()) == 1  # the lock
    write_data(["secret2", "b", "a", "b"], version="3")
    assert "secret1" not in cli("check repo/data --base HEAD --format json").out
    assert "secret1" not in cli("diff repo/data --base HEAD --format json").out


def test_unfrozen_version_is_compared_by_its_data():
    commit_all()
    benchrun.freeze("repo/data")
    assert list_errors() == []
    freeze_again()
    assert [finding.case for finding in list_errors()] == ["c1"]
    assert list_errors(allow_unfrozen=True) == []


def test_python_of_base_is_not_run():
    source = "import benchrun\n@benchrun.hookimpl\ndef benchrun_validate():\n    return []\n"
    write_file("repo/data/plugin.py", f"open({str(Path('ran').absolute())!r}, 'w')\n{source}")
    commit_all()
    write_file("repo/data/plugin.py", source)
    write_data("bbab")
    assert [finding.case for finding in list_errors(plugin="repo/data/plugin.py")] == ["c1"]
    assert not Path("ran").exists()


def test_export_ignore_and_hook_variables_do_not_hide_base(monkeypatch):
    write_file("repo/.gitattributes", "data/** export-ignore\n")
    benchrun.freeze("repo/data")
    commit_all()
    freeze_again()
    monkeypatch.setenv("GIT_DIR", str(Path("repo/.git").absolute()))
    assert "c1" in [finding.case for finding in list_errors()]


def test_declaration_outside_release_directory_is_read_from_base():
    write_data(plugin="../benchmark.yaml")
    with chdir("repo"):
        declare_benchmark()
    commit_all()
    with chdir("repo"):
        declare_benchmark(slices=["level"])
    (finding,) = list_errors()
    assert "slices" in finding.message


def test_diff_of_plain_file_with_base(base_commit):
    write_data("bbab")
    (change,) = benchrun.diff("repo/data/test.jsonl", base="HEAD", answer="level").changes
    assert (change.kind, change.case, change.old) == ("answer", "c1", {"level": "a"})
