"""Serial, multiprocess and Dask runs give identical bytes, even if a worker dies."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import benchrun
from benchrun.data_checks.leakage import external
from benchrun.parallel import executors, mapping
from benchrun.scoring import shards
from helpers import ACCURACY, declare_benchmark, make_gold, make_predictions, mark_slow, write_file

pytestmark = pytest.mark.xdist_group("workers")
CLUSTER_SCRIPT = """
import sys
from distributed import LocalCluster
with LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as c:
    print(c.scheduler_address, flush=True)
    sys.stdin.read()
"""
KILL_EXTENSION = """
import os, pathlib, benchrun

@benchrun.invariant()
def survives(case):
    mark = pathlib.Path({mark!r})
    should_kill = os.getpid() != {pid} and case["scenario_id"] == "EX-04-B"
    if should_kill and ({always} or not mark.exists()):
        mark.touch()
        os.kill(os.getpid(), 9)
    return ()

@benchrun.hookimpl
def benchrun_validate():
    return [survives]
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Yield a scheduler's address. Its working directory differs, so relative paths fail."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    directory = tmp_path_factory.mktemp("cluster")
    with subprocess.Popen(
        [sys.executable, "-c", CLUSTER_SCRIPT], cwd=directory, text=True, **pipes
    ) as process:
        yield process.stdout.readline().strip()


@pytest.fixture(params=["jobs", mark_slow("scheduler")])
def workers(request, monkeypatch):
    """Return arguments that send even a small job to workers, in many shards."""
    monkeypatch.setattr(mapping, "WORKER_START_DELAY_SECONDS", 0)
    monkeypatch.setattr(shards, "MAX_SHARD_SIZE", 3)
    monkeypatch.setattr(external, "_SHARD_CHARACTERS", 200)
    if request.param == "jobs":
        return {"jobs": 2}
    return {"scheduler": request.getfixturevalue("cluster")}


def write_kill_extension(*, always=False):
    mark = str(Path("killed").resolve())
    return write_file("killer.py", KILL_EXTENSION.format(mark=mark, pid=os.getpid(), always=always))


@pytest.mark.parametrize("plugin", ["medbench", mark_slow("cmesi"), mark_slow("triagebench")])
def test_parallel_report_equals_serial_report(plugin, workers):
    assert benchrun.score(plugin, **workers).render("json") == benchrun.score(plugin).render("json")


@pytest.mark.slow
def test_shard_is_resubmitted_after_worker_is_killed(workers):
    with benchrun.extensions(write_kill_extension()):
        serial_json = benchrun.score("ccip", explain="EX-05-A").render("json")
        assert not Path("killed").exists()
        assert benchrun.score("ccip", explain="EX-05-A", **workers).render("json") == serial_json
    assert Path("killed").exists()


def test_worker_needs_no_access_to_benchmark_files(workers):
    write_file("s/word.json", '{"type": "string"}')
    schema = write_file("s/p.json", '{"properties": {"answer": {"$ref": "word.json"}}}')
    benchmark = declare_benchmark(schemas={"prediction": schema}, metrics={"m": ACCURACY})
    files = (
        write_file("g", make_gold(*"ab" * 150)),
        write_file("p", make_predictions(*["a", "A", 7] * 99)),
    )
    parallel_report = benchrun.score(benchmark, *files, **workers)
    assert parallel_report.render("json") == benchrun.score(benchmark, *files).render("json")
    assert len(parallel_report.drawings) == 200


@pytest.mark.slow
def test_parallel_check_and_validate_equal_serial_results(workers):
    example = benchrun.example("ccip", "ex")
    cases = [json.loads(line) for line in example.gold.read_text().splitlines()]
    write_file(
        "corpus.txt", "".join(f"filler\n{case['prior_context']}\n" for case in cases[::3] * 2)
    )
    checks = [benchrun.check("ex", corpus="corpus.txt", **arguments) for arguments in ({}, workers)]
    assert checks[0].render("json") == checks[1].render("json")
    assert "leakage.external" in {finding.check for finding in checks[1].findings}
    cases[5]["gold_intervention_order"].reverse()
    results = [benchrun.validate("ccip", cases, **arguments) for arguments in ({}, workers)]
    assert results[0].render("json") == results[1].render("json")
    assert not results[1].ok


def test_plugin_crash_on_worker_raises_plugin_error(workers):
    write_file("crash.py", KILL_EXTENSION.format(mark="", pid=0, always="1 / 0"))
    with benchrun.extensions("crash.py"), pytest.raises(benchrun.PluginError, match="ZeroDivision"):
        benchrun.score("ccip", **workers)


@pytest.mark.slow
def test_run_aborts_after_max_restarts(monkeypatch):
    monkeypatch.setattr(mapping, "WORKER_START_DELAY_SECONDS", 0)
    monkeypatch.setattr(mapping, "MAX_RESTARTS", 1)
    with (
        benchrun.extensions(write_kill_extension(always=True)),
        pytest.raises(benchrun.BenchrunError, match="died 2 times"),
    ):
        benchrun.score("ccip", jobs=2)


def test_worker_without_plugin_raises_plugin_error(cluster, install):
    install("mine", "", json.dumps({"name": "mine", "version": 1, "metrics": {"m": ACCURACY}}))
    with pytest.raises(benchrun.PluginError, match="a worker does not have the plugin mine"):
        benchrun.score("mine", make_gold("a"), make_predictions("a"), repeats=1, scheduler=cluster)


@pytest.mark.slow
def test_worker_with_stale_plugin_code_is_rejected(cluster):
    """The workers keep a module that they have imported, even after its file changes."""
    from distributed import Client

    source = "import benchrun\n@benchrun.hookimpl\ndef benchrun_validate(): return []\n"
    directory = str(Path(write_file("site/edited.py", source)).parent.resolve())
    with Client(cluster, set_as_default=False) as client:
        client.run(lambda: __import__("sys").path.append(directory))
    command = [sys.executable, "-m", "benchrun", "score", "--plugin=ccip", "-p", "edited"]

    def run_score():
        return subprocess.run(
            [*command, "--scheduler", cluster], cwd=directory, capture_output=True, text=True
        )

    with Client(cluster, set_as_default=False) as client:
        load = "import benchrun\nwith benchrun.extensions('edited'): benchrun.describe('ccip')"
        client.run(exec, load, {})
    assert run_score().returncode == 0
    write_file("site/edited.py", f"{source}# and more\n")
    assert "a worker has different code" in run_score().stderr


def test_cluster_without_benchrun_is_usage_error(cli):
    script = CLUSTER_SCRIPT.replace(
        "n_workers=2", "n_workers=1, processes=False, protocol='tcp://'"
    )
    command = [sys.executable, "-c", f"import sys; sys.modules['benchrun'] = None{script}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as process:
        run = cli("score --plugin ccip --scheduler", process.stdout.readline().strip())
    assert run.code == 2
    assert f"install benchrun-eval=={benchrun.__version__}" in run.err


def test_small_job_starts_no_worker(monkeypatch):
    monkeypatch.setattr(mapping, "WORKER_START_DELAY_SECONDS", 3600)
    monkeypatch.delattr(executors, "map_on_workers")
    assert benchrun.score("ccip", jobs=8).counts.scored == 16


@pytest.mark.parametrize("flags", ["--jobs 0", "--jobs 2 --scheduler x", "--scheduler nope://x"])
def test_invalid_jobs_or_scheduler_is_usage_error(cli, flags):
    assert cli(f"score --plugin ccip {flags}").code == 2
