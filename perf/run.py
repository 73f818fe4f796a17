"""Times benchrun against other tools and minimal baselines, and prints the ratios.

tox -e perf [-- PART ...], where a part is one of: help peers million medbench gate scaling
"""

import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gate import measure_gate
from measure import (
    BIN,
    Cost,
    format_row,
    make_benchrun_command,
    make_script_command,
    measure_fastest,
    measure_once,
    run_generator,
)
from scaling import measure_scaling

SCORE = "score --plugin . --gold gold.jsonl --predictions predictions.jsonl"
FILES = ("gold.jsonl", "predictions.jsonl")
MILLION_WORKLOADS = {
    "clean JSON Lines": ("--plugin . --gold gold.jsonl --predictions clean.jsonl", 1.2),
    "shuffled and irregular": ("--plugin . --gold gold.jsonl --predictions irregular.jsonl", 1.5),
    "CSV": ("--plugin . --gold gold.csv --predictions clean.csv", 2),
    "Parquet": ("--plugin . --gold gold.parquet --predictions clean.parquet", 1.5),
    "four repeats of a quarter": (
        "--plugin . --gold quarter.jsonl --predictions repeats.jsonl --repeat-field run",
        2,
    ),
    "scored in Python": ("--plugin in-python --gold gold.jsonl --predictions clean.jsonl", 3),
}
"""The arguments of each way to score a million predictions, and its target."""


def check_accuracies_match(*costs: Cost) -> None:
    accuracies = {re.findall(r"(?m)^accuracy (0\.\d{3})", cost.output)[0] for cost in costs}
    if len(accuracies) > 1:
        sys.exit(f"the accuracies differ: {accuracies}")


def measure_help(directory: Path) -> Iterator[str]:
    benchrun_cost, lm_eval_cost = measure_fastest(
        [make_benchrun_command("--help"), [BIN / "lm-eval", "--help"]], directory, 9
    )
    yield format_row("`--help`", benchrun_cost, "lm-eval", lm_eval_cost, 1 / 3)


def measure_peers(directory: Path) -> Iterator[str]:
    run_generator("closed_choice", directory, 10_000)
    benchrun_cost, lm_eval = measure_fastest(
        [make_benchrun_command(SCORE), make_script_command("peers.py", "lm-eval", *FILES)],
        directory,
        7,
    )
    inspect = measure_once(make_script_command("peers.py", "inspect", *FILES), directory)
    check_accuracies_match(benchrun_cost, lm_eval, inspect)
    yield format_row("Score 10,000 cases", benchrun_cost, "lm-eval", lm_eval, 0.1)
    yield format_row("Score 10,000 cases", benchrun_cost, "Inspect", inspect, 0.01)


def measure_million(directory: Path) -> Iterator[str]:
    run_generator("million", directory, 1_000_000)
    baseline = make_script_command("peers.py", "script", "gold.jsonl", "clean.jsonl")
    commands = [
        make_benchrun_command(f"score --no-scenario-details {line}")
        for line, _ in MILLION_WORKLOADS.values()
    ]
    baseline_cost, *costs = measure_fastest([baseline, *commands], directory, 3)
    for (name, (line, target)), cost in zip(MILLION_WORKLOADS.items(), costs, strict=True):
        if "--repeat-field" not in line:  # the repeats have other answers
            check_accuracies_match(cost, baseline_cost)
        yield format_row(f"1,000,000 cases: {name}", cost, "a plain script", baseline_cost, target)


def measure_medbench(directory: Path) -> Iterator[str]:
    gold, run = run_generator("medbench_data", directory)
    command = make_benchrun_command(
        "score --plugin medbench --strict --gold", gold, "--predictions", run
    )
    benchrun_cost, baseline = measure_fastest(
        [command, make_script_command("medbench_data.py", gold, run)], directory, 3
    )
    yield format_row(
        "Score a MedBench run folder", benchrun_cost, "orjson and SHA-256", baseline, 1.9
    )


PARTS = {
    "help": measure_help,
    "peers": measure_peers,
    "million": measure_million,
    "medbench": measure_medbench,
    "gate": measure_gate,
    "scaling": measure_scaling,
}

if __name__ == "__main__":
    print("| Work | benchrun | Beside | Ratio | Target |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as temp_directory:
            for line in PARTS[name](Path(temp_directory)):
                print(line, flush=True)
