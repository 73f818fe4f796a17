"""Renders one prediction next to its reference: the events, and a grid of items by events."""

from collections.abc import Iterator

import benchrun
from benchrun_cmesi.answers import Answers
from benchrun_cmesi.ontology import NO_CHANGE
from benchrun_cmesi.references import Reference, find_first_wrong_events, select_reference
from benchrun_cmesi.scenario import Data, Scenario, Step

_GRID_CAPTION = "What is wrong: the state, transition or role. FIRST is an item's first wrong step."
# A predicted state or transition is model output, so its length is unbounded.
_MAX_CHARACTERS_SHOWN = 200


def explain_paths(
    case: Data, prediction: Data, context: benchrun.Context
) -> Iterator[benchrun.Part]:
    """Yield the parts that are listed under "Views" in `spec/cmesi.md`. `""` is a blank line."""
    scenario = Scenario(case)
    answers = Answers(prediction, scenario, context)
    reference = select_reference(scenario, answers)
    # With no predicted path at all, marking every item's first step as wrong would add nothing.
    first_wrong_event_by_item: dict[str, str] = {}
    if answers.paths:
        first_wrong_event_by_item = _sort_by_event(
            scenario, find_first_wrong_events(reference, answers)
        )

    yield case["prior_context"]
    yield ""
    yield _build_timeline(scenario, reference, first_wrong_event_by_item)
    yield ""
    if answers.paths or answers.roles:
        yield _GRID_CAPTION
        yield _build_grid(scenario, reference, answers, first_wrong_event_by_item)
        yield ""
    if first_wrong_event_by_item:
        item, event = next(iter(first_wrong_event_by_item.items()))
        yield f"The first wrong step is {item} at {event}."
        yield _build_mismatch_table(reference, answers, first_wrong_event_by_item)
    elif answers.paths:
        yield "Every step has the right state and transition."
    else:
        yield "There is no path to compare."


def _sort_by_event(scenario: Scenario, event_by_item: dict[str, str]) -> dict[str, str]:
    """Sort items by their event. An event that is not in the evidence sequence sorts last."""
    index_by_event = {event: index for index, event in enumerate(scenario.events)}
    items = sorted(
        event_by_item, key=lambda item: index_by_event.get(event_by_item[item], len(index_by_event))
    )
    return {item: event_by_item[item] for item in items}


def _build_timeline(
    scenario: Scenario, reference: Reference, first_wrong_event_by_item: dict[str, str]
) -> benchrun.Steps:
    """List the events with the reference's new states, and mark the first wrong one."""
    earliest_wrong_event = next(iter(first_wrong_event_by_item.values()), None)
    steps = []
    for event, text in scenario.events.items():
        new_states = [
            f"{item} {path[event].state}"
            for item, path in reference.paths.items()
            if event in path and path[event].transition != NO_CHANGE
        ]
        notes = [f"reference: {', '.join(new_states) or 'no change'}"]
        if event == earliest_wrong_event:
            notes.append("the prediction first goes WRONG here")
            steps.append(benchrun.Step(event, text, "bad", notes))
        else:
            steps.append(benchrun.Step(event, text, None, notes))
    return benchrun.Steps(steps)


def _build_grid(
    scenario: Scenario,
    reference: Reference,
    answers: Answers,
    first_wrong_event_by_item: dict[str, str],
) -> benchrun.Table:
    """Build a table of items by events, in which each cell names the wrong values."""
    labels = {item["item_id"]: item["label"] for item in scenario.case["tracked_items"]}
    rows = []
    for item, path in reference.paths.items():
        row: list[str | benchrun.Cell] = [f"{item} {labels.get(item, '')}"]
        for event in scenario.events:
            expected = _collect_cell_values(
                path.get(event, Step()), scenario.roles.get((item, event))
            )
            predicted = _collect_cell_values(
                answers.get_step(item, event), answers.roles.get((item, event))
            )
            is_first_wrong = first_wrong_event_by_item.get(item) == event
            row.append(_build_grid_cell(expected, predicted, is_first_wrong=is_first_wrong))
        rows.append(row)
    return benchrun.Table(["item", *scenario.events], rows)


def _collect_cell_values(step: Step, role: str | None) -> dict[str, str | None]:
    return {"state": step.state, "transition": step.transition, "role": role}


def _build_grid_cell(
    expected: dict[str, str | None], predicted: dict[str, str | None], *, is_first_wrong: bool
) -> benchrun.Cell:
    # A value that gold lacks is not scored, so it cannot be wrong.
    wrong_fields = [
        name for name, value in expected.items() if value is not None and predicted[name] != value
    ]
    if not wrong_fields:
        if any(expected.values()):
            return benchrun.Cell("ok", "good")
        return benchrun.Cell("-")

    if not any(predicted.values()):
        text = "no answer"
    elif len(wrong_fields) == len(expected):
        text = "all three"
    else:
        text = ", ".join(wrong_fields)
    if is_first_wrong:
        return benchrun.Cell(f"FIRST: {text}", "bad", shade=1)
    return benchrun.Cell(text, "bad")


def _build_mismatch_table(
    reference: Reference, answers: Answers, first_wrong_event_by_item: dict[str, str]
) -> benchrun.Table:
    rows: list[list[str | benchrun.Cell]] = []
    for item, event in first_wrong_event_by_item.items():
        predicted = str(answers.get_step(item, event))
        if len(predicted) > _MAX_CHARACTERS_SHOWN:
            predicted = predicted[:_MAX_CHARACTERS_SHOWN] + "..."
        expected = str(reference.paths[item][event])
        rows.append([f"{item} at {event}", benchrun.Cell(predicted, "bad"), expected])
    return benchrun.Table(["first wrong step", "predicted", "reference"], rows)
