"""Times `code_tests` from an empty cache, beside the authors' harness for HumanEval.

Usage: python perf/code_tests.py PROBLEMS SOLUTIONS [WORKER_COUNT]

SOLUTIONS has `task_id` and `solution`. The package human_eval must be importable. It has no
sandbox, so pass only solutions that you trust. Requires Linux.
"""

import ctypes
import json
import os
import resource
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from measure import Command, measure_once

ROUND_COUNT = 3
PR_SET_CHILD_SUBREAPER = 36
HARNESS = """
import sys
from human_eval.evaluation import evaluate_functional_correctness
if __name__ == "__main__":
    problems, worker_count = sys.argv[1], int(sys.argv[2])
    print(evaluate_functional_correctness("samples.jsonl", [1], worker_count, 10, problems))
"""


def get_child_cpu_seconds() -> float:
    """Return the CPU time of all descendants, including orphans such as a fork server."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_command(command: Command, directory: Path) -> tuple[float, float, str]:
    shutil.rmtree(directory / ".benchrun_cache", ignore_errors=True)
    start_cpu_seconds = get_child_cpu_seconds()
    cost = measure_once(command, directory)
    score = next(line for line in cost.output.splitlines() if line.startswith(("passed", "{'pass")))
    return cost.seconds, get_child_cpu_seconds() - start_cpu_seconds, score


def main(problems: Path, solutions: Path, worker_count: str, directory: Path) -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with (directory / "samples.jsonl").open("w") as samples:
        for record in map(json.loads, solutions.read_text().splitlines()):
            sample = {"task_id": record["task_id"], "completion": record["solution"]}
            print(json.dumps(sample), file=samples)
    (directory / "harness.py").write_text(HARNESS)
    declaration = Path(__file__).with_name("humaneval.yaml").read_text()
    (directory / "with.yaml").write_text(declaration)
    (directory / "without.yaml").write_text(declaration.partition("    reference:")[0])
    score: Command = [sys.executable, "-m", "benchrun", "score", "--sandbox", "bubblewrap"]
    score += ["--gold", problems, "--predictions", solutions, "--jobs", worker_count]
    commands: dict[str, Command] = {
        "human-eval": [sys.executable, "harness.py", problems, worker_count],
        "code_tests": [*score, "--plugin", "with.yaml"],
        "code_tests without `reference`": [*score, "--plugin", "without.yaml"],
    }
    rounds = [
        {name: measure_command(command, directory) for name, command in commands.items()}
        for _ in range(ROUND_COUNT)
    ]
    for name in commands:
        seconds, cpu_seconds, score_line = min(costs[name] for costs in rounds)
        print(f"{name}: {seconds:.2f} s, {cpu_seconds:.2f} s of CPU; {score_line}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        problems, solutions = (Path(argument).resolve() for argument in sys.argv[1:3])
        main(problems, solutions, sys.argv[3] if sys.argv[3:] else "2", Path(name))
