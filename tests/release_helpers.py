"""Writes a small release and runs the GitHub Action, for the tests of releases and checks."""

import json
import os
import subprocess
from pathlib import Path

from ruamel.yaml import YAML

from helpers import ROOT, declare_benchmark, make_gold, write_file


def write_release(train, test, benchmark=None, **settings):
    """Write a release in the current directory, with extra `settings` for release.yaml.

    Each split is a list of records, or a list of texts whose answer is `a`.
    """
    declare_benchmark(**benchmark or {})
    for name, cases in (("train", train), ("test", test)):
        if isinstance(cases[0], str):
            ids = [f"{name}{number}" for number in range(1, len(cases) + 1)]
            cases = make_gold(*"a" * len(cases), text=cases, id=ids)
        write_file(f"{name}.jsonl", cases)
    splits = {"train": "train.jsonl", "test": "test.jsonl"}
    defaults = {"plugin": "benchmark.yaml", "version": "1", "splits": splits}
    write_file("release.yaml", json.dumps(defaults | settings, indent=1))


def run_action_steps(values, workspace, skipped_ids=()):
    """Run the shell steps of action.yml in `workspace`, and return the last process that ran.

    `values` has the values of its expressions. The runner's files are in the current directory.
    """
    runner = {"RUNNER_TEMP": str(Path.cwd()), "TMPDIR": str(Path.cwd()), "RUNNER_OS": "Linux"}
    runner["GITHUB_ACTION_PATH"] = "action"
    for name in ("GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_STEP_SUMMARY"):
        runner[name] = str(Path(write_file(name, "")).absolute())
    for step in YAML(typ="safe").load(ROOT / "action.yml")["runs"]["steps"]:
        if "run" not in step or step.get("id") in skipped_ids:
            continue
        env = os.environ | runner
        for name, expression in step["env"].items():
            operands = (values.get(key) for key in expression.strip("${} ").split(" || "))
            env[name] = next(filter(None, operands), "")
        command = ["bash", "-eo", "pipefail", "-c", step["run"]]
        process = subprocess.run(
            command, cwd=workspace, env=env, capture_output=True, text=True, check=False
        )
        if process.returncode:
            break
        for line in Path("GITHUB_OUTPUT").read_text().splitlines():
            name, _, value = line.partition("=")
            values[f"steps.{step.get('id')}.outputs.{name}"] = value
    return process
