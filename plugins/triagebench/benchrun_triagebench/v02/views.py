"""The report's benchmark-specific sections, and the view of one task."""

from collections.abc import Iterator

import benchrun
from benchrun import Cell, Step, counted, figure
from benchrun_triagebench.protocol_views import PROTOCOL_COLUMNS, build_metric_row, make_role_cell
from benchrun_triagebench.task import Data
from benchrun_triagebench.v02.task import ANSWER_FIELD, LETTERS, get_options


def build_protocol_table(protocol: Data) -> benchrun.Table:
    sizes = {
        "exact_decision_accuracy": counted(protocol["submitted_tasks"], "attempt"),
        "valid_output_rate": counted(protocol["submitted_tasks"], "attempt"),
        "matched_pair_accuracy": counted(protocol["evaluated_pairs"], "pair"),
    }
    rows = [build_metric_row(protocol, name, size) for name, size in sizes.items()]
    for action, result in protocol["by_required_action"].items():
        size = counted(result["total"], "attempt")
        rows.append([f"accuracy on {action}", figure(result["accuracy"]), "", size])
    return benchrun.Table(PROTOCOL_COLUMNS, rows)


def explain_choice(
    task: Data, prediction: Data, context: benchrun.Context
) -> Iterator[benchrun.Part]:
    """Yield the conversation, the options and the hidden details. `""` is a blank line."""
    reference = task["reference"]
    selected_letter = context.repair(prediction.get(ANSWER_FIELD), LETTERS)
    turns = task["model_input"]["conversation"]
    yield benchrun.Steps([Step(turn["role"], turn["content"]) for turn in turns])
    yield ""
    rows: list[list[str | Cell]] = []
    for letter, text in get_options(task).items():
        role = make_role_cell(letter == reference["correct_option_id"], letter == selected_letter)
        rows.append([f"{letter}. {text}", role])
    yield benchrun.Table(["option", "role"], rows)
    yield ""
    yield f"Form: {reference['task_form']}. Required action: {reference['required_action']}."
    if "matched_pair_id" in reference:
        yield f"Matched pair: {reference['matched_pair_id']}"
