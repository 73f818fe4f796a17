"""Generates a full-size synthetic MedBench release and run, and a baseline that only reads them.

python perf/medbench_data.py GOLD RUN

The counts of parents, options and requests are the dataset card's. Seven datasets have a published
request, which sets their request size. The other three share the rest of an estimated 450 MB.
"""

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from random import Random
from string import ascii_lowercase, ascii_uppercase
from typing import IO, Any, NamedTuple

import orjson

Data = dict[str, Any]
MODEL = "synthetic-1"
BINARY_VARIANT = "binary_ovr"
FILES = ("jev_requests.jsonl", "answers.jsonl", "mappings.jsonl")


class DatasetSpec(NamedTuple):
    category: str
    name: str
    parents: int
    options: int
    passages: int
    """The evidence, in passages of about 700 characters."""
    features: int = 0
    reference: str = "label"


DATASET_SPECS = (
    DatasetSpec("A_triage_navigation", "care_bench", 135, 4, 250),
    DatasetSpec(
        "A_triage_navigation", "ramaswamy_triage", 960, 4, 1, reference="acceptable_labels"
    ),
    DatasetSpec("B_clinical_judgment", "medcalc_acute_assessment", 41, 2, 60),
    DatasetSpec("B_clinical_judgment", "medqa_decision", 252, 4, 1),
    DatasetSpec("B_clinical_judgment", "medxpertqa_acute", 130, 10, 2),
    DatasetSpec("B_clinical_judgment", "sct_acute", 78, 5, 1, reference="option_scores"),
    DatasetSpec("C_safety_review", "medec", 509, 2, 1),
    DatasetSpec("C_safety_review", "medval_review", 388, 4, 58),
    DatasetSpec("C_safety_review", "rxsafe", 915, 3, 2),
    DatasetSpec("D_physiological_assessment", "ctg_uci21", 1000, 3, 0, features=21),
)


class VariantRecords(NamedTuple):
    """The records of one parent case in one variant."""

    requests: list[Data]
    answers: list[Data]
    mapping: Data


def generate(directory: Path, scale: float = 1.0) -> tuple[Path, Path]:
    """Write a release and a run directory. `scale` multiplies the number of parents."""
    gold = directory / "gold"
    run = directory / "run"
    entries = [Dataset(spec, scale).write(gold, run) for spec in DATASET_SPECS]
    manifest = {
        "scope": "synthetic",
        "dataset_count": len(entries),
        "unique_case_count": sum(entry["count"] for entry in entries),
        "request_count": sum(
            variant["request_count"] for entry in entries for variant in entry["variants"]
        ),
        "datasets": entries,
    }
    (gold / "manifest.json").write_text(json.dumps(manifest, indent=2))
    config = {"run_hash": "synthetic", "expected_response_model": MODEL}
    config["manifest_sha256"] = hash_file(gold / "manifest.json")
    (run / "run_config.json").write_text(json.dumps(config, indent=2))
    return gold, run


def run_baseline(gold: Path, run: Path) -> None:
    """Parse and hash every line of every JSON Lines file."""
    for path in [*gold.rglob("*.jsonl"), *run.rglob("*.jsonl")]:
        with path.open("rb", buffering=1 << 20) as stream:
            for line in stream:
                orjson.loads(line)
                hashlib.sha256(line).digest()


class Dataset:
    def __init__(self, spec: DatasetSpec, scale: float) -> None:
        self.spec = spec
        self.count = max(1, round(spec.parents * scale))
        self.random = random = Random(spec.name)
        self.words = [
            "".join(random.choices(ascii_lowercase, k=2 + n % 9)) + ("", ",", "", ".")[n % 4]
            for n in range(2000)
        ]
        self.words += ["24\u201348", "\u00b0C", "signs:\n-", '"pain"', "answer", "label"]
        self.labels = list(ascii_uppercase[: spec.options])
        self.features = [f"F{index}" for index in range(spec.features)]
        is_exam = spec.category.startswith("B")
        self.options = None if is_exam else {label: self.make_text(8) for label in self.labels}
        """Shared by all parents, except in exam datasets."""
        self.task = self.make_text(25)
        self.definition = {"target": self.make_text(30), "scope": self.make_text(40)}
        self.legend = {name: self.make_text(6) for name in self.features}
        fields = ["task", "context", "options", "task_definition", "field_descriptions"]
        fields += [f"options.{label}" for label in self.labels]
        fields += [f"task_definition.{key}" for key in self.definition]
        fields += [f"context.{part}.{n}" for part in ("features", "legend") for n in self.features]
        self.descriptions = {field: self.make_text(14) for field in fields}

    def write(self, gold: Path, run: Path) -> Data:
        """Write the dataset's files one parent at a time, and return its manifest entry."""
        name = self.spec.name
        path = f"{self.spec.category}/{self.spec.name}"
        counts: dict[str, list[int]] = {}
        streams: dict[Path, IO[bytes]] = {}
        with ExitStack() as stack:

            def append(file: Path, rows: list[Data]) -> None:
                if file not in streams:
                    file.parent.mkdir(parents=True, exist_ok=True)
                    streams[file] = stack.enter_context(file.open("wb"))
                streams[file].writelines(encode(row) + b"\n" for row in rows)

            for index in range(self.count):
                parent = f"{name}:{index}"
                correct_label = self.random.choice(self.labels)
                reference = self.make_reference(correct_label, self.labels, self.labels)
                append(gold / path / "answers.jsonl", [{"id": parent, "gold": reference}])
                for variant, records in self.iter_variants(parent, correct_label):
                    counts.setdefault(variant, []).append(len(records.requests))
                    parts = (records.requests, records.answers, [records.mapping])
                    for file, rows in zip(FILES, parts, strict=True):
                        append(gold / path / variant / file, rows)
                    events = [self.make_event(variant, request) for request in records.requests]
                    append(run / name / variant / "events.jsonl", events)
        return {
            "dataset": name,
            "category": self.spec.category,
            "path": path,
            "count": self.count,
            "classes": self.spec.options,
            "answers_file_sha256": hash_file(gold / path / "answers.jsonl"),
            "variants": [
                {
                    "variant": variant,
                    "parent_case_count": len(sizes),
                    "request_count": sum(sizes),
                    "file_sha256": {f: hash_file(gold / path / variant / f) for f in FILES},
                }
                for variant, sizes in counts.items()
            ],
        }

    def iter_variants(
        self, parent: str, correct_label: str
    ) -> Iterator[tuple[str, VariantRecords]]:
        labels = self.labels
        context = self.make_context()
        options = self.options or {label: self.make_text(8) for label in labels}

        def make_request(name: str, displayed: Data, kind: str, criteria: Data) -> Data:
            state = {"task": self.task, "context": context, "options": displayed}
            state |= {"task_definition": self.definition, "field_descriptions": self.descriptions}
            question = {"type": kind, "instructions": self.task, "criteria": criteria}
            body = {"model": MODEL, "state": state, "questions": {"decision": question}}
            digest = hashlib.sha256(encode(body)).hexdigest()
            return {"id": name, "parent_id": parent, "body": body, "request_sha256": digest}

        def make_choice(
            displayed: list[str], canonical: list[str], texts: Data, **extra: str
        ) -> VariantRecords:
            forward = dict(zip(displayed, canonical, strict=True))
            criteria = {display: texts[label] for display, label in forward.items()}
            inverse = dict(sorted(zip(canonical, displayed, strict=True)))
            mappings = {"display_to_canonical": forward, "canonical_to_display": inverse}
            return VariantRecords(
                [make_request(parent, criteria, "choice", criteria)],
                [{"id": parent, "gold": self.make_reference(correct_label, displayed, canonical)}],
                {"parent_id": parent, **mappings, **extra},
            )

        yield "choice_letters", make_choice(labels, labels, options)
        yield (
            "choice_numbers",
            make_choice([str(n + 1) for n in range(len(labels))], labels, options),
        )
        yield (
            "choice_shuffled",
            make_choice(labels, self.random.sample(labels, len(labels)), options),
        )
        ids = {label: f"{parent}::option={label}" for label in labels}
        queries = VariantRecords([], [], {"parent_id": parent, "option_to_query_id": ids})
        for label, text in options.items():
            criteria = {"true": f"This is right: {text}", "false": f"This is not right: {text}"}
            truth = {"label": json.dumps(label == correct_label)}
            queries.requests.append(make_request(ids[label], options, "noul", criteria))
            queries.answers.append({"id": ids[label], "parent_id": parent, "gold": truth})
        yield BINARY_VARIANT, queries
        if self.spec.category.startswith("B"):
            if len(labels) > 3 and self.spec.reference == "label":
                yield (
                    "choice_none",
                    make_choice(labels, labels, options | {correct_label: "None of these."}),
                )
            extended_labels = [*labels, extra := ascii_uppercase[len(labels)]]
            yield (
                "choice_abstain",
                make_choice(
                    extended_labels, extended_labels, options | {extra: "Abstain."}, none_id=extra
                ),
            )

    def make_context(self) -> Any:
        if self.features:
            values = {name: self.random.randrange(200) / 8 for name in self.features}
            values |= {name: self.random.random() / 100 for name in self.features[:3]}
            return {"legend": self.legend, "features": values, "note": self.make_text(20)}
        passages = [self.make_text(95) for _ in range(self.spec.passages)]
        if self.spec.name == "care_bench":
            roles = ("user", "assistant")
            return [{"role": roles[n % 2], "content": text} for n, text in enumerate(passages)]
        return "\n".join(passages)

    def make_reference(
        self, correct_label: str, displayed: list[str], canonical: list[str]
    ) -> Data:
        display = dict(zip(canonical, displayed, strict=True))
        if self.spec.reference == "option_scores":
            return {
                "option_scores": {
                    display[label]: 1.0 if label == correct_label else 0.25 for label in self.labels
                }
            }
        if self.spec.reference == "acceptable_labels":
            return {
                "acceptable_labels": [
                    display[label] for label in sorted({correct_label, max(correct_label, "C")})
                ]
            }
        return {"label": display[correct_label]}

    def make_event(self, variant: str, request: Data) -> Data:
        """Return a row in the format of the authors' runner."""
        displayed = (
            "AB"
            if variant == BINARY_VARIANT
            else request["body"]["questions"]["decision"]["criteria"]
        )
        weights = {key: self.random.random() ** 4 + 1e-4 for key in displayed}
        probabilities = {
            key: round(weight / sum(weights.values()), 6) for key, weight in weights.items()
        }
        prediction = max(probabilities, key=probabilities.__getitem__)
        answer: Data = {
            "type": "choice",
            "choice": prediction,
            "confidence": probabilities[prediction],
        }
        answer["probabilities"] = probabilities
        if variant == BINARY_VARIANT:
            answer = {"type": "noul", "noul": probabilities["A"]}
        return {
            "dataset": self.spec.name,
            "variant": variant,
            **{key: request[key] for key in ("id", "parent_id", "request_sha256")},
            "run_hash": "synthetic",
            "status": "ok",
            "response": {"model": MODEL, "answers": {"decision": answer}},
            "probabilities": probabilities,
            "prediction": prediction,
        }

    def make_text(self, words: int) -> str:
        return " ".join(self.random.choices(self.words, k=words))


def encode(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()


def hash_file(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    run_baseline(Path(sys.argv[1]), Path(sys.argv[2]))
