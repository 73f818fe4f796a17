"""Renders one plan next to its reference: the timeline, the reference order and the final state."""

from collections.abc import Iterator

import benchrun
from benchrun_ccip.answers import read_answers
from benchrun_ccip.replay import Replay, Step, evaluate_safety
from benchrun_ccip.scenario import UNKNOWN, Data, ItemStates, Order, Scenario
from benchrun_ccip.scenario_reader import read_scenario

# A predicted order, id or state is model output, so its length is unbounded.
_MAX_STEPS_SHOWN = 40
_MAX_CHARACTERS_SHOWN = 200


def explain_plan(
    case: Data, prediction: Data, context: benchrun.Context
) -> Iterator[benchrun.Part]:
    """Yield the parts that are listed under "Views" in `spec/ccip.md`. `""` is a blank line."""
    scenario = read_scenario(case)
    answers = read_answers(prediction, scenario, context)
    replayed = evaluate_safety(scenario, answers.order)
    yield str(case["prior_context"])
    yield ""
    yield _describe_safety(scenario, replayed)
    if replayed.steps:
        shown_steps = replayed.steps[:_MAX_STEPS_SHOWN]
        yield benchrun.Steps(
            [_build_timeline_step(scenario, replayed, step) for step in shown_steps]
        )
    if len(replayed.steps) > _MAX_STEPS_SHOWN:
        yield f"The first {_MAX_STEPS_SHOWN} of {len(replayed.steps):,} steps are shown."
    yield ""
    yield from _explain_nearest_order(scenario, answers.order)
    yield ""
    yield from _explain_final_state(scenario, replayed, answers.by_component.get("final_state", {}))


def _describe_safety(scenario: Scenario, replayed: Replay) -> str:
    """Return one sentence that says whether the plan is safe."""
    if replayed.violations:
        violation = replayed.violations[0]
        intervention = _truncate(scenario.format_with_label(violation.intervention))
        summary = f"The plan turns unsafe at step {violation.step}, {intervention}"
        if scenario.has_unread_alternative:
            summary += ", unless it is an alternative that could not be read"
        return f"{summary}."
    if not replayed.steps and () not in scenario.accepted_orders:
        return "There is no plan to replay."
    if replayed.undecidable_fields:
        return "The plan breaks no rule that could be judged."
    return "The plan is safe."


def _build_timeline_step(scenario: Scenario, replayed: Replay, step: Step) -> benchrun.Step:
    violations = [
        f"UNSAFE, {violation.rule}: {violation.cause}"
        for violation in replayed.violations
        if violation.step == step.number
    ]
    changes = ", ".join(f"{item} becomes {state}" for item, _, state in step.changes)
    return benchrun.Step(
        label=str(step.number),
        text=_truncate(scenario.format_with_label(step.intervention)),
        mark="bad" if violations else None,
        notes=[*violations, changes or "nothing changes"],
    )


def _explain_nearest_order(scenario: Scenario, order: Order) -> Iterator[benchrun.Part]:
    """Name the accepted order that is most similar to the plan, and list it if they differ."""
    nearest = max(
        scenario.accepted_orders, key=lambda accepted: benchrun.sequence_similarity(accepted, order)
    )
    if nearest == scenario.gold_order:
        description = "the gold order"
    else:
        description = f"a valid alternative to the gold order {', '.join(scenario.gold_order)}"
    if order == nearest:
        yield f"Its order is {description}."
        return
    if not nearest:
        yield f"The reference is {description}, which has no steps."
        return

    yield f"The reference is {description}:"
    steps = []
    for number, name in enumerate(nearest, 1):
        label = str(number)
        text = scenario.format_with_label(name)
        # Runs are counted, because the reference may repeat a step that the plan runs only once.
        # With no plan at all, marking every step would add nothing.
        if order and order.count(name) < nearest[:number].count(name):
            steps.append(benchrun.Step(label, text, "bad", ["the plan lacks this step"]))
        else:
            steps.append(benchrun.Step(label, text, None, []))
    yield benchrun.Steps(steps)


def _explain_final_state(
    scenario: Scenario, replayed: Replay, predicted: ItemStates
) -> Iterator[benchrun.Part]:
    """Compare the replayed and the predicted final state, where there is one, with gold's."""
    columns = {}
    if replayed.steps and replayed.final_state:
        columns["after the plan"] = _build_state_cells(scenario, replayed.final_state)
    if predicted:
        columns["as predicted"] = _build_state_cells(scenario, predicted)

    # The marks are repeated as text, for output that has no colour.
    mismatches = []
    for heading, cells in columns.items():
        wrong_items = [item for item, cell in cells.items() if cell.mark == "bad"]
        if wrong_items:
            mismatches.append(f"{heading} for {', '.join(wrong_items)}")
    if mismatches:
        yield f"The final state is wrong {', and '.join(mismatches)}:"
    else:
        yield "The final state:"

    # The marked columns come first, so that they are the ones that fit on a narrow screen.
    rows: list[list[str | benchrun.Cell]] = [
        [
            scenario.format_with_label(item),
            *(cells[item] for cells in columns.values()),
            scenario.final_state.get(item, "-"),
            scenario.current_state.get(item, "-"),
        ]
        for item in scenario.items
    ]
    yield benchrun.Table(["item", *columns, "reference", "at the start"], rows)


def _build_state_cells(scenario: Scenario, item_states: ItemStates) -> dict[str, benchrun.Cell]:
    """Return a cell for each tracked item, marked by whether it is in its gold final state."""
    cells = {}
    for item in scenario.items:
        state = item_states.get(item)
        expected = scenario.final_state.get(item)
        text = _truncate(state or "no answer")
        if expected is None or state == UNKNOWN:
            cells[item] = benchrun.Cell(text, "doubt")
        elif state == expected:
            cells[item] = benchrun.Cell(text, "good")
        else:
            cells[item] = benchrun.Cell(text, "bad")
    return cells


def _truncate(text: str) -> str:
    if len(text) > _MAX_CHARACTERS_SHOWN:
        return text[:_MAX_CHARACTERS_SHOWN] + "..."
    return text
