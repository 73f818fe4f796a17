"""Times `benchrun build --plugin triagebench` on generated pathways, and builds them twice.

Usage: python perf/triagebench_build.py [--families 10] [--routes 300] [--seed 0]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

WORDS = ("pain", "fever", "swelling", "rash", "cough", "nausea", "weakness", "thirst", "itching")
ANSWERS = ("Yes", "No", "Not sure")
ASSESSMENTS = 5


def generate_pathway(family: str, routes: int, seed: int) -> dict[str, Any]:
    """Generate a graph whose branches rejoin, with `routes` routes or at most 5% more."""
    rng = random.Random(f"{seed} {family}")
    while True:
        nodes: dict[str, Any] = {
            f"a{n}": {"assessment": f"Outcome {n} of {family}."} for n in range(ASSESSMENTS)
        }
        counts = dict.fromkeys(nodes, 1)
        name = "a0"
        while counts[name] < routes:
            recent = list(nodes)[-8:]
            outcomes = list(nodes)[:ASSESSMENTS]
            targets = [
                rng.choice(outcomes if rng.random() < 0.2 else recent)
                for _ in range(rng.choice((2, 2, 3)))
            ]
            name = f"q{len(nodes)}"
            symptoms = " or ".join(rng.sample(WORDS, rng.randint(1, 5)))
            nodes[name] = {
                "question": f"Have you had {symptoms} (sign {len(nodes)} of {family})?",
                "answers": dict(zip(ANSWERS, targets, strict=False)),
            }
            counts[name] = sum(counts[target] for target in targets)
        if counts[name] <= routes * 1.05:
            break
    reached = {name}
    for node_name in reversed(nodes):
        if node_name in reached:
            reached.update(nodes[node_name].get("answers", {}).values())
    reachable_nodes = {node_name: node for node_name, node in nodes.items() if node_name in reached}
    return {
        "family": family,
        "complaint": f"I have {family}.",
        "start": name,
        "nodes": reachable_nodes,
    }


def write_pathways(directory: Path, families: int, routes: int, seed: int) -> None:
    directory.mkdir()
    for index in range(families):
        pathway = generate_pathway(f"problem-{index}", routes, seed)
        (directory / f"problem-{index}.yaml").write_text(json.dumps(pathway, indent=1), "utf-8")


def timed_build(source: Path, output: Path) -> tuple[float, dict[Path, bytes]]:
    """Run the build in a subprocess, and return its duration in seconds and its output files."""
    command = ["build", "--plugin", "triagebench", str(source), "--output", str(output)]
    start = time.perf_counter()
    process = subprocess.run([sys.executable, "-m", "benchrun", *command], capture_output=True)
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(process.stderr.decode())
    files = (path for path in output.rglob("*") if path.is_file())
    return seconds, {path.relative_to(output): path.read_bytes() for path in files}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", type=int, default=10)
    parser.add_argument("--routes", type=int, default=300, help="in each family")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temp_directory:
        source = Path(temp_directory, "pathways")
        write_pathways(source, arguments.families, arguments.routes, arguments.seed)
        first_seconds, files = timed_build(source, Path(temp_directory, "first"))
        second_seconds, rebuilt_files = timed_build(source, Path(temp_directory, "second"))
    if files != rebuilt_files:
        sys.exit("the two builds differ")
    splits = (content for path, content in files.items() if path.parent.name == "data")
    cases = [json.loads(line) for content in splits for line in content.splitlines()]
    steps = [route for case in cases for route in case["route_ids"]]
    print(f"{len(set(steps)):,} routes, {len(steps):,} route steps, {len(cases):,} tasks")
    print(f"built in {first_seconds:.1f} s and {second_seconds:.1f} s, to the same bytes")


if __name__ == "__main__":
    main()
