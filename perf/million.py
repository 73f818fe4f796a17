"""Writes the closed-choice benchmark in each input format that has a speed target."""

import csv
import json
import random
import shutil
from pathlib import Path

import closed_choice

PLUGIN = """\
import benchrun


@benchrun.hookimpl
def benchrun_score(case, prediction):
    return benchrun.Score({"accuracy": float(prediction.get("answer") == case["label"])})
"""
REPEATS = 4


def generate(directory: Path, case_count: int) -> list[Path]:
    """Write gold.jsonl and clean.jsonl, which is in gold's order, and their variants."""
    gold, shuffled = closed_choice.generate(directory, case_count)
    lines = shuffled.read_text().splitlines(keepends=True)
    predictions = sorted(map(json.loads, lines), key=lambda row: int(row["id"][1:]))
    _write_jsonl(directory / "clean.jsonl", predictions)

    lines.insert(case_count // 4, "\n")
    lines.insert(case_count // 2, '{"id": "q7", "answer": \n')
    lines.insert(3 * case_count // 4, '{"id": "unknown", "answer": "A"}\n')
    (directory / "irregular.jsonl").write_text("".join(lines))

    with gold.open() as file:
        rows = list(map(json.loads, file))
    _write_tables(directory / "gold", rows)
    _write_tables(directory / "clean", predictions)

    rng = random.Random(0)
    quarter = rows[: case_count // REPEATS]
    _write_jsonl(directory / "quarter.jsonl", quarter)
    runs = []
    for run in range(REPEATS):
        for case in quarter:
            answer = case["label"] if rng.random() < 0.7 else rng.choice(closed_choice.LABELS)
            runs.append({"id": case["id"], "answer": answer, "run": run})
    _write_jsonl(directory / "repeats.jsonl", runs)

    _write_plugin(directory)
    return [gold]


def _write_jsonl(path: Path, rows: list[dict]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def _write_tables(stem: Path, rows: list[dict]) -> None:
    import pyarrow.parquet

    with stem.with_suffix(".csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), stem.with_suffix(".parquet"))


def _write_plugin(directory: Path) -> None:
    """Write the plugin `in-python`, which is discoverable when site/ is on PYTHONPATH."""
    package = directory / "site/in_python"
    info = directory / "site/in_python-1.dist-info"
    package.mkdir(parents=True, exist_ok=True)
    info.mkdir(exist_ok=True)
    (package / "__init__.py").write_text(PLUGIN)
    declaration = closed_choice.DECLARATION | {
        "answers": {"answer": {"gold": "label"}},
        "metrics": {"accuracy": {"description": "The answer is the label."}},
    }
    del declaration["labels"]
    (package / "benchmark.yaml").write_text(json.dumps(declaration))
    for schema in directory.glob("*.schema.json"):
        shutil.copy(schema, package)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: in-python\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[benchrun.benchmarks]\nin-python = in_python\n")
