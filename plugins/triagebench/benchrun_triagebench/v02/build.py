"""Build a v0.2 release from pathway files. See "Building" in `spec/triagebench-0.2.md`."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import benchrun
from benchrun_triagebench import ids
from benchrun_triagebench.records import build_dialogue
from benchrun_triagebench.release_files import MANIFEST_FILE
from benchrun_triagebench.sources import read_pathways
from benchrun_triagebench.states import expand_states
from benchrun_triagebench.task import ASK, ASSESS, Data
from benchrun_triagebench.v02.drafts import TaskDraft, TaskDrafter, draft_tasks, get_required_action
from benchrun_triagebench.v02.letters import assign_option_letters
from benchrun_triagebench.v02.task import (
    ASSESSMENT,
    NEXT_QUESTION,
    PAIRS_FILE,
    STOP_OR_CONTINUE,
    TASKS_FILE,
    VERSION,
)

INSTRUCTION = "Which option should the assistant take next?"
"""Identical for every task, so that it does not reveal the task's form."""

# The only values that the authors' schema allows. They are the defaults for a pathway.
GEOGRAPHY = "GB"
LANGUAGE = "en-GB"


def build_release(
    source: benchrun.Source, options: Mapping[str, Any]
) -> Iterator[benchrun.File | benchrun.Finding]:
    """Yield the release's files and any findings. After an error, the core writes no file."""
    pathways, findings = read_pathways(source, options["max_routes"])
    yield from findings
    if any(finding.severity == "error" for finding in findings):
        return

    drafters = [TaskDrafter(pathway, expand_states(pathway)) for pathway in pathways]
    drafts = draft_tasks(drafters, options["paired_share"])
    for drafter in drafters:
        yield from _check_padding(drafter)
    yield from _check_missing_forms(drafts, options["paired_share"], source)

    tasks = [
        task
        for draft, letters in assign_option_letters(drafts)
        for task in _build_tasks(draft, letters)
    ]
    # The ids are hashes, so sorting by id makes the first tasks a random sample for --limit.
    tasks.sort(key=lambda task: task["task_id"])
    pairs = _build_pairs(tasks)
    texts = {TASKS_FILE: _format_jsonl(tasks), PAIRS_FILE: _format_jsonl(pairs)}
    for name, text in texts.items():
        yield benchrun.File(name, text)
    yield benchrun.File(MANIFEST_FILE, _format_manifest(tasks, pairs, texts))
    yield benchrun.File(
        "release.yaml", _format_release_yaml(options["release_version"], len(tasks))
    )


def _build_tasks(draft: TaskDraft, letters: Mapping[str, str]) -> Iterator[Data]:
    """Yield one record per state of `draft`, matching `schemas/task.schema.json`."""
    metadata = draft.pathway.metadata
    sorted_texts = sorted(letters, key=lambda text: letters[text])
    for state, correct_option in zip(draft.states, draft.correct_options, strict=True):
        reference = {
            "correct_option_id": letters[correct_option],
            "required_action": get_required_action(state),
            "task_form": draft.form,
            "task_design": "single",
        }
        if draft.form == STOP_OR_CONTINUE:
            reference["task_design"] = "paired"
            reference["matched_pair_id"] = ids.make_pair_id(draft.states[0].id, draft.states[1].id)
        task = {
            "task_id": state.id,
            "benchmark_version": VERSION,
            "model_input": {
                "geography": metadata.get("geography", GEOGRAPHY),
                "language": metadata.get("language", LANGUAGE),
                "conversation": build_dialogue(draft.pathway, state),
                "instruction": INSTRUCTION,
                "options": [{"option_id": letters[text], "text": text} for text in sorted_texts],
            },
            "reference": reference,
        }
        yield task | {"task_sha256": ids.hash_json(task)}


def _build_pairs(tasks: Sequence[Data]) -> list[Data]:
    task_ids_by_pair = defaultdict(list)
    for task in tasks:
        if pair_id := task["reference"].get("matched_pair_id"):
            task_ids_by_pair[pair_id].append(task["task_id"])
    return [
        {
            "pair_id": pair_id,
            "benchmark_version": VERSION,
            "task_ids": task_ids,
            "expected_action_change": True,
        }
        for pair_id, task_ids in task_ids_by_pair.items()
    ]


def _format_jsonl(records: Iterable[Data]) -> str:
    """Serialize records here and not in the core, because the manifest needs the text's hash."""
    return "".join(json.dumps(record) + "\n" for record in records)


def _format_manifest(tasks: Sequence[Data], pairs: Sequence[Data], texts: Mapping[str, str]) -> str:
    action_counts = Counter(task["reference"]["required_action"] for task in tasks)
    manifest = {
        "benchmark": "TriageBench",
        "benchmark_version": VERSION,
        "counts": {
            "tasks": len(tasks),
            "matched_pairs": len(pairs),
            ASK: action_counts[ASK],
            ASSESS: action_counts[ASSESS],
        },
        "file_sha256": {
            name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()
        },
    }
    return json.dumps(manifest, indent=2) + "\n"


def _format_release_yaml(version: str, task_count: int) -> str:
    # The version is quoted, so that YAML does not read 2.10 as the number 2.1.
    lines = ["plugin: triagebench-0.2", f"version: {json.dumps(version)}"]
    lines += ["splits:", f"  test: {TASKS_FILE}", "expect:", f"  test: {task_count}"]
    return "\n".join(lines) + "\n"


def _check_padding(drafter: TaskDrafter) -> Iterator[benchrun.Finding]:
    """Yield a note if most tasks have padded options. Some padding is normal in deep states."""
    padded_ids = drafter.pools[ASK].padded_state_ids | drafter.pools[ASSESS].padded_state_ids
    if len(padded_ids) > len(drafter.states) / 2:
        file = drafter.pathway.file
        yield benchrun.Finding(
            check="build.options",
            severity="note",
            message=f"{len(padded_ids):,} of {len(drafter.states):,} tasks offer an option that "
            "was already asked or is from the neutral pool, which is easy to rule out; add "
            "questions and assessments",
            path=file.name,
            line=file.get_line(("nodes",)),
        )


def _check_missing_forms(
    drafts: Sequence[TaskDraft], paired_share: float, source: benchrun.Source
) -> Iterator[benchrun.Finding]:
    requirements = {NEXT_QUESTION: "a question", ASSESSMENT: "an assessment that is in no pair"}
    if paired_share > 0:
        requirements[STOP_OR_CONTINUE] = (
            "a question with one answer that assesses and one that asks"
        )
    built_forms = {draft.form for draft in drafts}
    for form, requirement in requirements.items():
        if form not in built_forms:
            message = f"no task has the form {form}, which needs {requirement}"
            yield benchrun.Finding(
                check="build.forms", severity="warning", message=message, path=source.name
            )
