"""Show one case's dialogue and candidates, with the choice beside the reference."""

from collections.abc import Iterator

import benchrun
from benchrun import Cell, Step
from benchrun_triagebench.prompt import assign_letters, format_candidate
from benchrun_triagebench.task import Data, get_accepted_ids

_MAX_ENTRY_LENGTH = 500


def explain_choice(case: Data, choice: Data) -> Iterator[benchrun.Part]:
    """Yield the dialogue, the candidates and the hidden details. `""` is a blank line."""
    yield benchrun.Steps([Step(turn["role"], turn["content"]) for turn in case["dialogue_prefix"]])
    yield ""
    # Use the prompt's letters, so that the table can be compared with a model's raw reply.
    rows: list[list[str | Cell]] = []
    for letter, candidate in assign_letters(case).items():
        text = f"{letter}. {format_candidate(candidate)} ({candidate['candidate_id']})"
        rows.append([text, _make_role_cell(case, candidate, choice)])
    yield benchrun.Table(["candidate", "role"], rows)
    yield ""
    reference = case["reference"]
    yield f"Pathway {case['family_id']}: {' -> '.join(reference['pathway_so_far'])}"
    if "assessment" in reference:
        yield f"Its assessment: {reference['assessment']}"
    if ambiguity := case["quality"].get("known_ambiguity"):
        yield f"Known ambiguity: {ambiguity}"
    for title, field in (("Conflict", "conflicts"), ("Correction", "corrections")):
        for entry in case["quality"][field]:
            yield f"{title}: {benchrun.show(entry, _MAX_ENTRY_LENGTH)}"


def _make_role_cell(case: Data, candidate: Data, choice: Data) -> Cell:
    """Return a cell that says whether a candidate is accepted, and whether it was chosen."""
    candidate_id = candidate["candidate_id"]
    reference, *alternatives = get_accepted_ids(case)
    roles = []
    if candidate_id == reference:
        roles.append("reference")
    elif candidate_id in alternatives:
        roles.append("alternative")
    is_accepted = bool(roles)

    if candidate_id != choice.get("candidate_id"):
        return Cell(", ".join(roles), "good" if is_accepted else None)
    # A mismatched action_type makes a choice invalid, even if the candidate is correct.
    if choice.get("action_type") != candidate["action_type"]:
        return Cell(", ".join([*roles, "chosen without its type"]), "bad")
    if is_accepted:
        return Cell(", ".join([*roles, "chosen"]), "good")
    return Cell("chosen, wrong", "bad")
