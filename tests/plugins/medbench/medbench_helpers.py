"""Helpers that build and edit small releases, and create responses to them."""

import hashlib
import json
from pathlib import Path

import pytest

import benchrun
from helpers import ROOT, read_jsonl, write_file

EXAMPLE = ROOT / "plugins/medbench/benchrun_medbench/example"
LETTERS = "choice_letters"
NUMBERS = "choice_numbers"
SHUFFLED = "choice_shuffled"
OBS = "binary_ovr"
NONE = "choice_none"
ABSTAIN = "choice_abstain"
REQUESTS = "jev_requests.jsonl"
ANSWERS = "answers.jsonl"
MAPPINGS = "mappings.jsonl"
GOLD = "gold/data/jev"
MANIFEST = f"{GOLD}/manifest.json"
EXAM = f"{GOLD}/B_clinical_judgment/exam"


def make_questions(*references, dataset="exam", family="B", size=4):
    """Return questions q1, q2, ... A reference is a label, a list of labels, or option scores."""
    forms = {str: "label", list: "acceptable_labels", dict: "option_scores"}
    return [
        {
            "dataset": dataset,
            "family": family,
            "id": f"q{number}",
            "question": f"Question {number}?",
            "options": ["apple", "birch", "cedar", "dune"][:size],
            forms[type(reference)]: reference,
        }
        for number, reference in enumerate(references, 1)
    ]


def build_gold(rows, **options):
    benchrun.build("medbench", rows, "gold", options=options)


def run_baseline(name="oracle"):
    return list(benchrun.baseline("medbench", "gold", name))


def score_rows(rows, **options):
    predictions = write_file("p.jsonl", rows) if isinstance(rows, list) else rows
    return benchrun.score("medbench", "gold", predictions, options=options)


def get_score_errors(rows, **options):
    """Score `rows`, expecting `DataError`, and return its findings."""
    with pytest.raises(benchrun.DataError) as excinfo:
        score_rows(rows, **options)
    return excinfo.value.findings


def make_choice_row(variant, request_id, label, *probabilities, dataset="exam"):
    """Return a prediction row. `probabilities` are in displayed order."""
    row = {"dataset": dataset, "variant": variant, "id": request_id, "choice": label}
    labels = "12345" if variant == NUMBERS else "ABCDE"
    by_label = dict(zip(labels, probabilities, strict=False))
    return row | ({"probabilities": by_label} if by_label else {})


def make_obs_rows(parent, *values, dataset="exam"):
    return [
        {"dataset": dataset, "variant": OBS, "id": f"{parent}::option={label}", "noul": value}
        for label, value in zip("ABCD", values, strict=False)
    ]


def replace_answer(rows, variant, request_id, dataset="exam", **answer):
    """Return `rows` with the answer to one request replaced."""
    key_fields = {"dataset": dataset, "variant": variant, "id": request_id}
    return [key_fields | answer if key_fields.items() <= row.items() else row for row in rows]


def edit_row(path, line, mutate):
    """Apply `mutate` to one row of a release, and update all hashes."""
    rows = read_jsonl(path)
    mutate(rows[line - 1])
    for row in rows:
        if "body" in row:
            row["request_sha256"] = hash_bytes(json.dumps(row["body"], ensure_ascii=False).encode())
    rewrite_file(path, rows)


def rewrite_file(path, content):
    """Replace a file of the release, and update the manifest's hashes."""
    write_file(path, content)
    edit_manifest(_update_hashes)


def edit_manifest(mutate):
    manifest = json.loads(Path(MANIFEST).read_text())
    mutate(manifest)
    write_file(MANIFEST, json.dumps(manifest, indent=2))


def hash_bytes(content):
    return hashlib.sha256(content).hexdigest()


def _update_hashes(manifest):
    for dataset in manifest["datasets"]:
        directory = Path(GOLD, dataset["path"])
        dataset["answers_file_sha256"] = hash_bytes((directory / ANSWERS).read_bytes())
        for variant in dataset["variants"]:
            for name in variant["file_sha256"]:
                content = (directory / variant["variant"] / name).read_bytes()
                variant["file_sha256"][name] = hash_bytes(content)
