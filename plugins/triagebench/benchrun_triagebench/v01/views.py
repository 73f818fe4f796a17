"""The table of the authors' result, and the view of one case."""

from collections.abc import Iterator

import benchrun
from benchrun import Cell, Step, counted
from benchrun_triagebench.prompt import assign_letters, format_candidate
from benchrun_triagebench.protocol_views import PROTOCOL_COLUMNS, build_metric_row, make_role_cell
from benchrun_triagebench.task import Data
from benchrun_triagebench.v01.adapter import convert_view
from benchrun_triagebench.v01.case import Action, get_action


def build_protocol_table(protocol: Data) -> benchrun.Table:
    sizes = {
        "next_question_accuracy": "attempts that should ask",
        "assessment_route_accuracy": "attempts that should assess",
        "counterfactual_pair_accuracy": counted(protocol["evaluated_pairs"], "pair"),
        "coverage": counted(protocol["total_cases"], "case"),
    }
    default_size = counted(protocol["submitted_cases"], "attempt")
    rows = [
        build_metric_row(protocol, name, sizes.get(name, default_size))
        for name in protocol["confidence_intervals_95"]
    ]
    return benchrun.Table(PROTOCOL_COLUMNS, rows)


def explain_choice(case: Data, choice: Action | None) -> Iterator[benchrun.Part]:
    """Yield the dialogue, the candidates and the pairs. `""` is a blank line."""
    yield benchrun.Steps([Step(turn["role"], turn["content"]) for turn in case["dialogue_prefix"]])
    yield ""
    reference = get_action(case["reference"])
    rows: list[list[str | Cell]] = []
    for letter, candidate in assign_letters(convert_view(case)).items():
        action = Action(candidate["action_type"], candidate["candidate_id"])
        text = f"{letter}. {format_candidate(candidate)} ({action.target_node_id})"
        rows.append([text, make_role_cell(action == reference, action == choice)])
    yield benchrun.Table(["candidate", "role"], rows)
    if pairs := case.get("pairs"):
        yield ""
        yield f"Pairs: {benchrun.listing(pair['pair_id'] for pair in pairs)}"
