"""Measures a subprocess's wall time and peak memory. Requires Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

BIN = Path(sys.executable).parent
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
Command = list[str | Path]


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def make_benchrun_command(line: str, *extra_arguments: str | Path) -> Command:
    return [BIN / "benchrun", *line.split(), *extra_arguments]


def make_script_command(name: str, *arguments: str | Path) -> Command:
    return [sys.executable, Path(__file__).resolve().with_name(name), *arguments]


def measure_once(command: Command, directory: Path, expected_codes: tuple[int, ...] = (0,)) -> Cost:
    """Run `command` once and return its cost. Exit if its code is not in `expected_codes`."""
    environment = os.environ | OFFLINE | {"HF_HOME": str(directory / "cache")}
    paths = [str(directory / "site"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment["PYTHONPATH"] = os.pathsep.join(paths)  # for a plugin that a generator has written
    with tempfile.TemporaryFile() as output:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=directory, env=environment, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read().decode()
    if process.returncode not in expected_codes:
        sys.exit(f"{command} failed:\n{text[-3000:]}")
    return Cost(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024), text)


def measure_fastest(commands: list[Command], directory: Path, round_count: int) -> list[Cost]:
    """Return each command's fastest run. Runs are interleaved, so that load affects all equally."""
    costs = [[measure_once(command, directory) for command in commands] for _ in range(round_count)]
    return [min(column) for column in zip(*costs, strict=True)]


def run_generator(module: str, directory: Path, *arguments: object) -> list[str]:
    """Run `module.generate` and return the paths that it wrote.

    It runs in a subprocess, because a child's peak memory includes its parent's.
    """
    call = f"generate(pathlib.Path({str(directory)!r}), *{arguments!r})"
    code = f"import pathlib; from {module} import generate; print(*{call}, sep='\\n')"
    directory.mkdir(parents=True, exist_ok=True)
    return measure_once(
        [sys.executable, "-c", code], Path(__file__).resolve().parent
    ).output.splitlines()


def format_row(
    workload: str, cost: Cost, baseline_name: str, baseline_cost: Cost, target_ratio: float
) -> str:
    ratio = cost.seconds / baseline_cost.seconds
    cells = [
        workload,
        f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB",
        f"{baseline_name}: {baseline_cost.seconds:.2f} s",
    ]
    status = "met" if ratio <= target_ratio else "missed"
    return "| " + " | ".join([*cells, f"{ratio:.3g}", f"{target_ratio:.3g}, {status}"]) + " |"
