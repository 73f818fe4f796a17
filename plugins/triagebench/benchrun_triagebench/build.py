"""Build a release from pathway files. See "Building from pathways" in `spec/triagebench.md`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import benchrun
from benchrun_triagebench import splits
from benchrun_triagebench.candidates import CandidateSelector
from benchrun_triagebench.pack import select_five_task_pack
from benchrun_triagebench.pathway import Pathway, PathwayProblem
from benchrun_triagebench.records import build_gold_record
from benchrun_triagebench.sources import read_pathways
from benchrun_triagebench.states import State, expand_states
from benchrun_triagebench.task import Data

PACK_FILE = "five-task-pack.jsonl"


def build_release(
    source: benchrun.Source, options: Mapping[str, Any]
) -> Iterator[benchrun.File | benchrun.Finding]:
    """Yield the release's files and any findings. After an error, the core writes no file."""
    # Validate the options first, so that a usage error is reported before any file is read.
    shares = splits.compute_target_shares(options)
    pathways, findings = read_pathways(source, options["max_routes"])
    yield from findings
    if any(finding.severity == "error" for finding in findings):
        return

    # Splits are assigned before the records are made, because each record names its split.
    states_by_family = {pathway.family: expand_states(pathway) for pathway in pathways}
    task_counts = {family: len(states) for family, states in states_by_family.items()}
    split_by_family = splits.assign_splits(task_counts, shares, options["seed"])
    private_splits = []
    if options["private_test"] and "test" in split_by_family.values():
        private_splits.append("test")

    cases_by_family: dict[str, list[Data]] = {}
    for pathway in pathways:
        states = states_by_family[pathway.family]
        split = split_by_family[pathway.family]
        status = "private" if split in private_splits else "public"
        selector = CandidateSelector(pathway, states, options["candidates"])
        if errors := _check_alternative_counts(pathway, states, selector, options["candidates"]):
            yield from errors
            return
        cases_by_family[pathway.family] = [
            build_gold_record(pathway, state, selector, split=split, status=status)
            for state in states
        ]
        # Deep states often run out of unasked questions, so report only if most tasks do.
        if (padded_count := len(selector.questions.padded_state_ids)) > len(states) / 2:
            yield _make_padding_note(pathway, padded_count, len(states))

    yield from splits.check_leakage(pathways, cases_by_family)
    for message in splits.describe_small_splits(split_by_family, shares):
        yield _make_warning("build.splits", message, source)

    cases_by_split = _group_by_split(cases_by_family, split_by_family)
    for split, cases in cases_by_split.items():
        yield benchrun.File(f"data/{split}.jsonl", cases)

    # People read the pack, so take it from train to avoid exposing a test case.
    pack = select_five_task_pack(cases_by_split.get("train", []))
    if pack:
        yield benchrun.File(PACK_FILE, pack)
    else:
        requirement = "five tasks, and a question with one answer that assesses and one that asks"
        yield _make_warning(
            "build.pack", f"there is no five-task pack: train needs {requirement}", source
        )

    release_yaml = _format_release_yaml(cases_by_split, options["release_version"], private_splits)
    yield benchrun.File("release.yaml", release_yaml)


def _group_by_split(
    cases_by_family: Mapping[str, list[Data]], split_by_family: Mapping[str, str]
) -> dict[str, list[Data]]:
    """Group cases by split, in the order train, validation, test. Empty splits are omitted."""
    cases_by_split: dict[str, list[Data]] = {split: [] for split in splits.SPLITS}
    for family, cases in cases_by_family.items():
        cases_by_split[split_by_family[family]] += cases
    return {split: cases for split, cases in cases_by_split.items() if cases}


def _make_warning(check: str, message: str, source: benchrun.Source) -> benchrun.Finding:
    return benchrun.Finding(check=check, severity="warning", message=message, path=source.name)


def _check_alternative_counts(
    pathway: Pathway, states: Sequence[State], selector: CandidateSelector, candidate_count: int
) -> list[benchrun.Finding]:
    """Return an error for each node that accepts so many actions that no distractor fits."""
    errors = {}
    for state in states:
        if (
            state.alternatives
            and (accepted_count := len(selector.get_accepted_texts(state))) >= candidate_count
        ):
            message = (
                f"{state.node} accepts {accepted_count} actions, which leaves no distractor among "
                f"{candidate_count} candidates; remove an alternative, or raise candidates"
            )
            error = PathwayProblem("alternatives", ("nodes", state.node, "alternatives"), message)
            errors[state.node] = pathway.file.make_finding(error)
    return list(errors.values())


def _make_padding_note(pathway: Pathway, padded_count: int, task_count: int) -> benchrun.Finding:
    return benchrun.Finding(
        check="build.candidates",
        severity="note",
        message=f"{padded_count:,} of {task_count:,} tasks offer a question that was already "
        "asked or is from the neutral pool, which is easy to rule out; add questions, or lower "
        "candidates",
        path=pathway.file.name,
        line=pathway.file.get_line(("nodes",)),
    )


def _format_release_yaml(
    cases_by_split: Mapping[str, Sequence[Data]], version: str, private_splits: list[str]
) -> str:
    # The version is quoted, so that YAML does not read 2.10 as the number 2.1.
    lines = ["plugin: triagebench", f"version: {json.dumps(version)}"]
    lines.append("splits:")
    lines += [f"  {split}: data/{split}.jsonl" for split in cases_by_split]
    lines.append("expect:")
    lines += [f"  {split}: {len(cases)}" for split, cases in cases_by_split.items()]
    if private_splits:
        lines.append(f"private: [{', '.join(private_splits)}]")
    return "\n".join(lines) + "\n"
