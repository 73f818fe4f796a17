"""Generates CCIP data of any size."""

import json
import random
from pathlib import Path
from typing import Any

PLUGIN = Path(__file__).resolve().parents[1] / "plugins" / "ccip" / "benchrun_ccip"
SEED = 0


def generate(directory: Path, case_count: int) -> tuple[Path, Path]:
    """Write gold and predictions: the example's pairs, with unique ids and context text."""
    if case_count < 2 or case_count % 2:
        raise ValueError(f"case_count must be even and at least 2, not {case_count}")
    pairs: dict[str, list[dict[str, Any]]] = {}
    for case in _load_example("data/train.jsonl"):
        pairs.setdefault(case["pair_id"], []).append(case)
    answers = {answer["scenario_id"]: answer for answer in _load_example("predictions.jsonl")}
    templates = list(pairs.values())
    rng = random.Random(SEED)
    directory.mkdir(parents=True, exist_ok=True)
    paths = directory / "gold.jsonl", directory / "predictions.jsonl"
    with (
        paths[0].open("w", encoding="utf-8") as gold,
        paths[1].open("w", encoding="utf-8") as predictions,
    ):
        for number in range(1, case_count // 2 + 1):
            for case in rng.choice(templates):
                name = f"GEN-{number:06}-{case['scenario_id'][-1]}"
                note = f"Record {name}: aged {rng.randint(18, 95)}, in bed {rng.randint(1, 400)}."
                overrides = {
                    "scenario_id": name,
                    "pair_id": f"GEN-P{number:06}",
                    "prior_context": f"{case['prior_context']} {note}",
                }
                answer = answers[case["scenario_id"]] | {"scenario_id": name}
                print(json.dumps(case | overrides), file=gold)
                print(json.dumps(answer), file=predictions)
    return paths


def _load_example(name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (PLUGIN / "example" / name).read_bytes().splitlines()]
