"""A seeded closed-choice benchmark of any size, with schemas, groups of five and a slice."""

import json
import random
from itertools import accumulate
from pathlib import Path

LABELS = ["A", "B", "C", "D"]
WORDS = [f"w{number}" for number in range(20_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
TEXT = {"type": "string"}
SCHEMAS = {
    "gold": {"id": TEXT, "group": TEXT, "topic": TEXT, "question": TEXT, "label": {"enum": LABELS}},
    "prediction": {"id": TEXT, "answer": TEXT},
}
DECLARATION = {
    "name": "closed-choice",
    "version": "1",
    "group": "group",
    "visible": ["question"],
    "slices": ["topic"],
    "labels": LABELS,
    "schemas": {role: f"{role}.schema.json" for role in SCHEMAS},
    "metrics": {"accuracy": {"type": "exact_match", "gold": "label", "prediction": "answer"}},
}


def generate(
    directory: Path, case_count: int, seed: int = 0, duplicate_share: float = 0
) -> tuple[Path, Path]:
    """Write gold, and shuffled predictions of which about 78% are correct.

    Questions have 12 words. `duplicate_share` of them are exact duplicates, and 1% of the rest
    differ from another question in one word.
    """
    rng = random.Random(seed)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "benchmark.yaml").write_text(json.dumps(DECLARATION))
    for role, fields in SCHEMAS.items():
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        (directory / f"{role}.schema.json").write_text(json.dumps(schema))
    questions: list[str] = []
    predictions = []
    with (directory / "gold.jsonl").open("w") as gold:
        for index in range(case_count):
            question = " ".join(rng.choices(WORDS, cum_weights=ZIPF, k=12))
            if questions and rng.random() < duplicate_share:
                question = questions[0]
            elif questions and rng.random() < 0.01:
                question = f"{rng.choice(questions).rpartition(' ')[0]} {rng.choice(WORDS)}"
            questions.append(question)
            label = rng.choice(LABELS)
            case = {"id": f"q{index}", "group": f"g{index // 5}", "topic": f"t{index // 5 % 8}"}
            gold.write(json.dumps(case | {"question": question, "label": label}) + "\n")
            answer = label if rng.random() < 0.7 else rng.choice(LABELS)
            predictions.append(json.dumps({"id": case["id"], "answer": answer}) + "\n")
    rng.shuffle(predictions)
    (directory / "predictions.jsonl").write_text("".join(predictions))
    return directory / "gold.jsonl", directory / "predictions.jsonl"
