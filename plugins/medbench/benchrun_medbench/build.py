"""Build a release in the published layout from user-supplied questions."""

import json
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any

import benchrun
from benchrun_medbench.layout import (
    ANSWERS,
    MANIFEST,
    MAPPINGS,
    REQUESTS,
    ROOT,
    VARIANTS,
    Data,
    encode_json,
    hash_text,
)
from benchrun_medbench.questions import SourceQuestion, read_questions
from benchrun_medbench.variants import VariantRows, generate_variants

_CATEGORIES = {
    "A": "A_triage_navigation",
    "B": "B_clinical_judgment",
    "C": "C_safety_review",
    "D": "D_physiological_assessment",
}
_GIT_ATTRIBUTES = "# The manifest hashes these files, so git must keep their line ends.\n* -text\n"


def build_release(
    source: benchrun.Source, context: benchrun.Context
) -> Iterator[benchrun.File | benchrun.Finding]:
    """Yield the files of the release, and the findings about the source questions."""
    options = context.options
    datasets: dict[str, list[SourceQuestion]] = defaultdict(list)
    for item in read_questions(source, context):
        if isinstance(item, SourceQuestion):
            datasets[item.dataset].append(item)
        else:
            yield item
    entries = []
    for questions in datasets.values():
        entries.append((yield from _build_dataset(questions, options)))
    case_count = sum(entry["count"] for entry in entries)
    request_count = sum(
        variant["request_count"] for entry in entries for variant in entry["variants"]
    )
    manifest = {
        "scope": options["scope"],
        "shuffle_seed": options["seed"],
        "dataset_count": len(entries),
        "unique_case_count": case_count,
        "request_count": request_count,
        "datasets": entries,
    }
    yield benchrun.File(f"{ROOT}/{MANIFEST}", json.dumps(manifest, indent=2) + "\n")
    yield benchrun.File(f"{ROOT}/.gitattributes", _GIT_ATTRIBUTES)
    yield benchrun.File(
        "release.yaml",
        f"plugin: medbench\nversion: {json.dumps(options['version'])}\n"
        f"splits:\n  test: {ROOT}\nexpect:\n  test: {case_count}\n",
    )


def _build_dataset(
    questions: list[SourceQuestion], options: Mapping[str, Any]
) -> Generator[benchrun.File, None, Data]:
    """Yield a dataset's files, and return its manifest entry."""
    category = _CATEGORIES[questions[0].family]
    path = f"{category}/{questions[0].dataset}"
    rows_by_variant: dict[str, list[VariantRows]] = defaultdict(list)
    for question in questions:
        for variant, rows in generate_variants(question, options["model"], options["seed"]):
            rows_by_variant[variant].append(rows)
    variants = []
    for variant in VARIANTS:
        parents = rows_by_variant[variant]
        if not parents:
            continue
        texts = {
            REQUESTS: _format_jsonl(row for parent in parents for row in parent.requests),
            ANSWERS: _format_jsonl(row for parent in parents for row in parent.answers),
            MAPPINGS: _format_jsonl(parent.mapping for parent in parents),
        }
        for name, text in texts.items():
            yield benchrun.File(f"{ROOT}/{path}/{variant}/{name}", text)
        variants.append(
            {
                "variant": variant,
                "parent_case_count": len(parents),
                "request_count": sum(len(parent.requests) for parent in parents),
                "file_sha256": {name: hash_text(text) for name, text in texts.items()},
            }
        )
    answers = _format_jsonl(
        {"id": question.id, "gold": question.reference} for question in questions
    )
    yield benchrun.File(f"{ROOT}/{path}/{ANSWERS}", answers)
    return {
        "dataset": questions[0].dataset,
        "category": category,
        "path": path,
        "count": len(questions),
        "classes": max(len(question.options) for question in questions),
        "answers_file_sha256": hash_text(answers),
        "variants": variants,
    }


def _format_jsonl(rows: Iterable[Data]) -> str:
    return "".join(encode_json(row) + "\n" for row in rows)
