"""Checks of v0.2 tasks that a schema cannot express. See "Checks" in `spec/triagebench-0.2.md`."""

from collections import Counter
from collections.abc import Iterator, Sequence

import benchrun
from benchrun_triagebench.release_files import get_attached_findings
from benchrun_triagebench.task import ASK, ASSESS, Data, normalize_text, quote_text
from benchrun_triagebench.v02.task import (
    ASSESSMENT,
    LETTERS,
    NEXT_QUESTION,
    PAIRS_FILE,
    STOP_OR_CONTINUE,
    TASKS_FILE,
)

Findings = Iterator[benchrun.Finding]
_ACTION_BY_FORM = {NEXT_QUESTION: ASK, ASSESSMENT: ASSESS}


@benchrun.invariant()
def options_are_lettered(task: Data) -> Iterator[str]:
    """The options are A, B, C and D, in that order."""
    letters = tuple(option["option_id"] for option in task["model_input"]["options"])
    if letters != LETTERS:
        yield f"the options are {', '.join(letters)}, not {', '.join(LETTERS)}"


@benchrun.invariant()
def options_are_distinct(task: Data) -> Iterator[str]:
    """No two options have the same text."""
    counts = Counter(normalize_text(option["text"]) for option in task["model_input"]["options"])
    for text, count in counts.items():
        if count > 1:
            yield f"{count} options have the text {quote_text(text)}"


@benchrun.invariant()
def conversation_has_both_roles(task: Data) -> Iterator[str]:
    """The conversation has a turn of the assistant and one of the patient."""
    roles = {turn["role"] for turn in task["model_input"]["conversation"]}
    for role in ("assistant", "patient"):
        if role not in roles:
            yield f"the conversation has no turn of the {role}"


@benchrun.invariant()
def form_matches_action(task: Data) -> Iterator[str]:
    """A next-question task requires a question, and an assessment task an assessment."""
    form = task["reference"]["task_form"]
    action = task["reference"]["required_action"]
    if form in _ACTION_BY_FORM and action != _ACTION_BY_FORM[form]:
        yield f"task_form {form} must require {_ACTION_BY_FORM[form]}, not {action}"


@benchrun.invariant()
def design_matches_pairing(task: Data) -> Iterator[str]:
    """A paired task has a `matched_pair_id` and is stop-or-continue. A single one has no pair."""
    reference = task["reference"]
    if reference["task_design"] == "single":
        if "matched_pair_id" in reference:
            yield "task_design is single, but matched_pair_id is set"
        return
    if "matched_pair_id" not in reference:
        yield "task_design is paired, but matched_pair_id is missing"
    if reference["task_form"] != STOP_OR_CONTINUE:
        yield f"a paired task must have task_form {STOP_OR_CONTINUE}, not {reference['task_form']}"


@benchrun.invariant(scope="pair")
def pair_changes_action(pair: Sequence[Data]) -> Iterator[str]:
    """One task of a pair requires a question, and the other an assessment."""
    first, second = pair
    action = first["reference"]["required_action"]
    if action == second["reference"]["required_action"]:
        yield f"{first['task_id']} and {second['task_id']} are a pair, but both require {action}"


@benchrun.invariant(scope="pair")
def pair_differs_in_one_answer(pair: Sequence[Data]) -> Iterator[str]:
    """The conversations of a pair differ in exactly one turn, which is the patient's."""
    first, second = (task["model_input"]["conversation"] for task in pair)
    subject = f"the conversations of {pair[0]['task_id']} and {pair[1]['task_id']}"
    hint = "a pair differs in one answer of the patient"
    if len(first) != len(second):
        yield f"{subject} have {len(first)} and {len(second)} turns; {hint}"
        return
    changed_indices = [index for index, turn in enumerate(first) if turn != second[index]]
    if len(changed_indices) != 1:
        yield f"{subject} differ in {len(changed_indices)} turns; {hint}"
        return
    (index,) = changed_indices
    if first[index]["role"] != "patient" or second[index]["role"] != "patient":
        yield f"{subject} differ in turn {index + 1}, which is the assistant's; {hint}"


@benchrun.invariant(scope="set")
def pairs_are_listed(tasks: Iterator[Data]) -> Findings:
    """`matched-pairs.jsonl` lists exactly the pairs that the tasks name."""
    return get_attached_findings(tasks, "pairs_are_listed", (TASKS_FILE, PAIRS_FILE))


@benchrun.invariant(scope="set")
def manifest_schema(tasks: Iterator[Data]) -> Findings:
    """`manifest.json` is for v0.2, and has the counts and both files' hashes."""
    return get_attached_findings(tasks, "manifest_schema", (TASKS_FILE, PAIRS_FILE))


@benchrun.invariant(scope="set", blocks_scoring=True)
def file_hashes(tasks: Iterator[Data]) -> Findings:
    """Each file has the SHA-256 that the manifest gives it."""
    return get_attached_findings(tasks, "file_hashes", (TASKS_FILE, PAIRS_FILE))


@benchrun.invariant(scope="set", blocks_scoring=True)
def manifest_counts(tasks: Iterator[Data]) -> Findings:
    """The manifest's counts of tasks, pairs and required actions are true."""
    return get_attached_findings(tasks, "manifest_counts", (TASKS_FILE, PAIRS_FILE))


INVARIANTS = (
    options_are_lettered,
    options_are_distinct,
    conversation_has_both_roles,
    form_matches_action,
    design_matches_pairing,
    pair_changes_action,
    pair_differs_in_one_answer,
    pairs_are_listed,
    manifest_schema,
    file_hashes,
    manifest_counts,
)
