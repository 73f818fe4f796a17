"""Times every command that reads data, at two sizes."""

import json
from collections.abc import Iterator
from pathlib import Path

from measure import make_benchrun_command, measure_once, run_generator

CASE_COUNT = 5000
GOLD = "--plugin . --gold gold.jsonl"
COMMANDS = {
    "validate": f"validate {GOLD} --predictions predictions.jsonl",
    "blind": f"blind {GOLD} --output blind.jsonl",
    "template": f"template {GOLD} --output blank.csv",
    "baseline": f"baseline {GOLD} --name oracle --output oracle.jsonl",
    "score, to JSON": f"score {GOLD} --predictions predictions.jsonl --output a.json",
    "score, from CSV": f"score {GOLD} --predictions blank.csv --output b.json",
    "report, to HTML": "report a.json --output a.html",
    "compare": "compare a.json b.json --output c.json",
    "run": f"run {GOLD} --model python:json:dumps --output run",
    "audit": f"audit {GOLD}",
    "new --from": "new drafted --from gold.jsonl",
    "split": f"split {GOLD} --output split",
    "freeze": "freeze .",
    "diff": "diff . split",
    "check": "check .",
}
IDENTICAL = "check, with 30% identical inputs"


def _write_release(directory: Path, case_count: int, duplicate_share: float) -> None:
    gold, _ = run_generator("closed_choice", directory, case_count, 0, duplicate_share)
    lines = Path(gold).read_text().splitlines(keepends=True)
    (directory / "train.jsonl").write_text("".join(lines[: case_count * 4 // 5]))
    (directory / "test.jsonl").write_text("".join(lines[case_count * 4 // 5 :]))
    splits = {"train": "train.jsonl", "test": "test.jsonl"}
    release = {"plugin": "benchmark.yaml", "version": "1", "splits": splits}
    (directory / "release.yaml").write_text(json.dumps(release))


def _time_commands(directory: Path, case_count: int) -> dict[str, float]:
    _write_release(directory / "plain", case_count, 0)
    seconds = {
        name: measure_once(
            make_benchrun_command(line), directory / "plain", (0, 1) if name == "check" else (0,)
        ).seconds
        for name, line in COMMANDS.items()
    }
    _write_release(directory / "identical", case_count, 0.3)
    seconds[IDENTICAL] = measure_once(
        make_benchrun_command("check ."), directory / "identical", (1,)
    ).seconds
    (gold, predictions) = run_generator("ccip_data", directory / "ccip", case_count // 10)
    command = make_benchrun_command(
        "score --plugin ccip --gold", gold, "--predictions", predictions
    )
    seconds["score, on CCIP at a tenth the sizes"] = measure_once(command, directory).seconds
    return seconds


def measure_scaling(directory: Path) -> Iterator[str]:
    small, large = (
        _time_commands(directory / str(case_count), case_count)
        for case_count in (CASE_COUNT, 10 * CASE_COUNT)
    )
    yield f"\n| Command | {CASE_COUNT:,} cases | {10 * CASE_COUNT:,} cases | Ratio |"
    yield "|---|---|---|---|"
    for name, seconds in small.items():
        yield f"| {name} | {seconds:.2f} s | {large[name]:.2f} s | {large[name] / seconds:.1f} |"
