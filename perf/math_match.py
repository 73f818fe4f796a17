"""Compares the CPU time of `math_match`, from an empty cache, with that of math-verify.

python perf/math_match.py GOLD REPLIES

GOLD is MATH-500 as a JSON array. REPLIES is JSON Lines with `unique_id` and `response_text`. Each
time is that of a whole command with its child processes, and the median of alternating runs.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

RUN_COUNT = 3
DECLARATION = """
name: math-500
version: "1"
id: unique_id
visible: [problem]
metrics: {accuracy: {type: math_match, gold: answer, prediction: response_text}}
"""


def score_with_math_verify(gold_path: str, replies_path: str) -> float:
    from math_verify import parse, verify

    gold = {case["unique_id"]: case["answer"] for case in json.loads(Path(gold_path).read_bytes())}
    replies = map(json.loads, Path(replies_path).read_bytes().splitlines())
    return statistics.fmean(
        verify(parse(f"${gold[reply['unique_id']]}$"), parse(reply["response_text"]))
        for reply in replies
    )


def measure_cpu_seconds(arguments: list[str]) -> float:
    before = os.times()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def compare_times(gold_path: str, replies_path: str) -> None:
    benchrun_seconds = []
    peer_seconds = []
    for _ in range(RUN_COUNT):
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "benchmark.yaml").write_text(DECLARATION, encoding="utf-8")
            flags = [f"--plugin={directory}", f"--grades={directory}/grades"]
            flags += [f"--gold={gold_path}", f"--predictions={replies_path}"]
            benchrun_seconds.append(measure_cpu_seconds(["-m", "benchrun", "score", *flags]))
        peer_seconds.append(measure_cpu_seconds([__file__, "--peer", gold_path, replies_path]))
    benchrun_median, peer_median = map(statistics.median, (benchrun_seconds, peer_seconds))
    ratio = benchrun_median / peer_median
    print(f"math_match {benchrun_median:.2f} s, math-verify {peer_median:.2f} s, ratio {ratio:.2f}")


if __name__ == "__main__":
    if sys.argv[1] == "--peer":
        print(score_with_math_verify(*sys.argv[2:]))
    else:
        compare_times(*sys.argv[1:])
