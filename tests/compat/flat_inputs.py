"""Seeded flat benchmarks whose predictions have realistic irregularities."""

import csv
import io
import json
import random
from pathlib import Path

LABELS = ["home", "gp", "emergency"]
ITEMS = ["a1", "b2", "c3", "d4", "e5"]
METRICS = {
    "accuracy": {"type": "exact_match", "gold": "level", "prediction": "answer"},
    "macro_f1": {"type": "macro_f1", "gold": "level", "prediction": "answer"},
    "dose": {"type": "numeric_match", "gold": "dose", "prediction": "mg", "tolerance": 0.5},
    "tests": {"type": "set_f1", "gold": "tests", "prediction": "ordered"},
    "order": {"type": "sequence_similarity", "gold": "tests", "prediction": "ordered"},
    "states": {"type": "mapping_accuracy", "gold": "states", "prediction": "found"},
}
SCHEMA = {
    "type": "object",
    "properties": {"id": {"type": "string"}, "answer": {"enum": LABELS}},
    "required": ["id", "answer"],
}
IRREGULAR_ANSWERS = [None, "", " GP ", "unsure", 7, ["gp"], float("nan")]

# Each scenario's traits are read by `write_scenario`.
SCENARIOS = {
    "clean": "",
    "one-metric": "accuracy-only",
    "groups-and-slices": "group slices",
    "pairs": "pair slices",
    "pairs-inside-groups": "group pair",
    "declared-labels": "labels odd",
    "undeclared-labels": "odd group",
    "several-right-answers": "any-of odd",
    "missing-and-unknown": "missing unknown group slices",
    "broken-lines": "broken missing",
    "schema": "schema odd accuracy-only",
    "exact": "exact odd labels",
    "repeats": "repeats group slices",
    "repeats-with-gaps": "repeats missing odd pair",
    "duplicates-first": "duplicates",
    "limit": "limit group",
    "integer-ids": "integer-ids unknown",
    "by-position": "by-position odd",
    "csv": "csv group slices",
    "csv-with-gaps": "csv missing unknown repeats labels",
    "null-padding": "nulls group slices",
    "explain": "explain repeats odd",
    "private": "private group slices missing",
    "no-case-details": "no-details group slices odd",
    "many-groups": "many group slices accuracy-only",
}


def write_scenario(traits, seed=0):
    """Write the files to the working directory, and return the arguments of `benchrun.score`."""
    traits = set(traits.split())
    rng = random.Random(seed)
    cases = [_make_case(index, traits, rng) for index in range(700 if "many" in traits else 48)]
    predictions = _make_predictions(cases, traits, rng)
    suffix = "csv" if "csv" in traits else "jsonl"
    serialize = _to_csv if "csv" in traits else _to_jsonl
    lines = serialize(predictions).splitlines(keepends=True)
    if "broken" in traits:
        lines[3] = lines[3][:-9] + "\n"
        lines[7:7] = ["\n", "not JSON\n", '{"id": "c47", "answer": "gp", "answer": "home"}\n']
    Path(f"gold.{suffix}").write_text(serialize(cases), "utf-8", newline="")
    Path(f"predictions.{suffix}").write_text("".join(lines), "utf-8", newline="")
    Path("benchmark.yaml").write_text(json.dumps(_make_declaration(traits)))
    Path("prediction.json").write_text(json.dumps(SCHEMA))
    return {
        "plugin": "benchmark.yaml",
        "gold": f"gold.{suffix}",
        "predictions": f"predictions.{suffix}",
        "exact": "exact" in traits,
        "duplicates": "first" if traits & {"duplicates", "broken"} else None,
        "repeat_field": "run" if "repeats" in traits else None,
        "limit": 30 if "limit" in traits else None,
        "explain": "c5" if "explain" in traits else None,
        "private": "private" in traits,
        "case_details": "no-details" not in traits,
    }


def _make_declaration(traits):
    metrics = {"accuracy": METRICS["accuracy"]} if "accuracy-only" in traits else dict(METRICS)
    keys = {"name": "flat", "version": "1", "visible": ["text"], "metrics": metrics}
    if "group" in traits:
        keys["group"] = "patient"
        metrics["whole_patient"] = {"of": "accuracy", "over": "group", "combine": "all"}
    if "pair" in traits:
        keys["pair"] = "twin"
        metrics["pair_mean"] = {"of": "accuracy", "over": "pair"}
    if "slices" in traits:
        keys["slices"] = ["region", "tests"]
    if "labels" in traits:
        keys["labels"] = LABELS
    if "schema" in traits:
        keys["schemas"] = {"prediction": "prediction.json"}
    if "by-position" in traits:
        keys["id"] = "$row"
    return keys


def _make_case(index, traits, rng):
    case = {
        "id": index if "integer-ids" in traits else f"c{index}",
        "text": f"Question {index}: caf\N{LATIN SMALL LETTER E WITH ACUTE}?",
        "patient": f"p{index // 2 if 'many' in traits else int((index // 2) ** 0.7)}",
        "twin": f"t{index // 2}",
        "region": rng.choice(["north", "south", "east", None]),
        "level": rng.choice(LABELS),
        "dose": rng.choice([5, 12.5, 40]),
        "tests": rng.sample(ITEMS, rng.randrange(4)),
        "states": {name: rng.choice(["low", "high"]) for name in ("bp", "hr", "temp")},
    }
    if "any-of" in traits and rng.random() < 0.2:
        case["level"] = ["gp", "emergency"]
    if "nulls" in traits:
        case["states"]["unused"] = None
    return case


def _make_predictions(cases, traits, rng):
    predictions = []
    for run in range(3 if "repeats" in traits else 1):
        for case in cases:
            if "missing" in traits and rng.random() < 0.1:
                continue
            prediction = _make_prediction(case, traits, rng)
            predictions.append(prediction | {"run": run} if "repeats" in traits else prediction)
    if "unknown" in traits:
        predictions.append(predictions[0] | {"id": 4700 if "integer-ids" in traits else "c4700"})
    if "duplicates" in traits:
        predictions.append(predictions[0] | {"answer": "home"})
    if "by-position" not in traits:
        rng.shuffle(predictions)
    return predictions


def _make_prediction(case, traits, rng):
    is_correct = rng.random() < 0.6 and isinstance(case["level"], str)
    prediction = {
        "id": case["id"],
        "answer": case["level"] if is_correct else rng.choice(LABELS),
        "mg": case["dose"] + rng.choice([0, 0, 0.25, 3]),
        "ordered": rng.sample(ITEMS, rng.randrange(4)),
        "found": {name: rng.choice(["low", "high"]) for name in ("bp", "hr")},
    }
    if "odd" in traits and rng.random() < 0.3:
        prediction["answer"] = rng.choice(IRREGULAR_ANSWERS)
        prediction["mg"] = rng.choice([None, "12.5", "some", 5])
    if "odd" in traits and rng.random() < 0.1:
        prediction = {"id": case["id"]} | rng.choice([{}, {"$unanswered": "it timed out"}])
    if "nulls" in traits:
        prediction["comment"] = None
    return prediction


def _to_jsonl(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _to_csv(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
    writer.writeheader()
    for record in records:
        nested = {key: json.dumps(v) for key, v in record.items() if isinstance(v, list | dict)}
        writer.writerow(record | nested)
    return text.getvalue()
