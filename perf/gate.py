"""Times `check` against a baseline that only parses the same files with `json`."""

import json
import random
import sys
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from measure import (
    Command,
    format_row,
    make_benchrun_command,
    measure_fastest,
    measure_once,
    run_generator,
)

CASE_COUNT = 100_000
WORDS_PER_TEXT = 25
SPLITS = ("train.jsonl", "test.jsonl")
_PARSE_SCRIPT = """
import json, sys
for path in sys.argv[1:]:
    records = [json.loads(line) for line in open(path, encoding="utf-8")]
"""
_VOCABULARY_SIZE = 20_000
_NEAR_DUPLICATE_RATE = 0.01
_BENCHMARK = {
    "name": "gate",
    "version": "1",
    "visible": ["text"],
    "metrics": {"accuracy": {"type": "exact_match", "gold": "label", "prediction": "answer"}},
}


def generate(directory: Path, case_count: int) -> list[Path]:
    """Write a release with 20% of its cases in test, including near-duplicates of training cases.

    Word frequencies follow Zipf's law, so that unrelated texts overlap as real ones do.
    """
    rng = random.Random(0)
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = ["".join(rng.choices(letters, k=rng.randint(2, 8))) for _ in range(_VOCABULARY_SIZE)]
    weights = list(accumulate(1 / rank for rank in range(1, _VOCABULARY_SIZE + 1)))
    texts = [rng.choices(words, cum_weights=weights, k=WORDS_PER_TEXT) for _ in range(case_count)]
    train_count = case_count * 4 // 5
    for index in range(train_count, case_count):
        if rng.random() < _NEAR_DUPLICATE_RATE:
            texts[index] = [*texts[index - train_count][:-1], "changed"]
    lines = []
    for index, text in enumerate(texts):
        sentence = " ".join(text).capitalize() + "."
        case = {"id": f"c{index}", "text": sentence, "label": rng.choice("abcd")}
        lines.append(json.dumps(case) + "\n")
    for name, part in zip(SPLITS, (lines[:train_count], lines[train_count:]), strict=True):
        (directory / name).write_text("".join(part))
    splits = {Path(name).stem: name for name in SPLITS}
    release = {"plugin": "benchmark.yaml", "version": "1", "splits": splits}
    (directory / "benchmark.yaml").write_text(json.dumps(_BENCHMARK))
    (directory / "release.yaml").write_text(json.dumps(release))
    return [directory / name for name in SPLITS]


def measure_gate(directory: Path) -> Iterator[str]:
    """Yield table rows for run.py: an unlocked release, one a tenth the size, and a locked one."""
    large = directory / "large"
    small = directory / "small"
    baseline: Command = [
        sys.executable,
        "-c",
        _PARSE_SCRIPT,
        *run_generator("gate", large, CASE_COUNT),
    ]
    run_generator("gate", small, CASE_COUNT // 10)
    unlocked, baseline_cost = measure_fastest(
        [make_benchrun_command("check ."), baseline], large, 3
    )
    workload = f"`check`, {CASE_COUNT:,} cases of {WORDS_PER_TEXT} words"
    yield format_row(workload, unlocked, "parsing them with `json`", baseline_cost, 30)
    yield format_row(
        workload,
        unlocked,
        "a tenth of them",
        *measure_fastest([make_benchrun_command("check .")], small, 3),
        10,
    )
    measure_once(make_benchrun_command("freeze ."), large)
    frozen, baseline_cost = measure_fastest([make_benchrun_command("check ."), baseline], large, 3)
    yield format_row(
        f"{workload}, with a lock", frozen, "parsing them with `json`", baseline_cost, 30
    )
