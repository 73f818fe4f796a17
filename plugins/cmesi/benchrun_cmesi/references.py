"""Selects the path that each item is scored against. See "Alternative paths" in `spec/cmesi.md`."""

from dataclasses import dataclass

from benchrun_cmesi.answers import Answers
from benchrun_cmesi.scenario import Path, Scenario, find_last_transition, index_steps_by_event


@dataclass(frozen=True)
class Reference:
    """The gold answers for one prediction, where a selected alternative replaces a path."""

    final_state: dict[str, str]
    paths: dict[str, Path]
    final_transition: dict[str, str]
    selected_alternatives: dict[str, str]
    """The name of the alternative, for each item that is scored against one."""


def select_reference(scenario: Scenario, answers: Answers) -> Reference:
    """Select, for each item, the accepted path that matches the most predicted values."""
    final_state = dict(scenario.case["gold_final_state"])
    final_transition = dict(scenario.case["gold_final_transition"])
    paths = dict(scenario.paths)
    selected_alternatives = {}
    for alternative in scenario.alternatives:
        item = alternative.item
        if item not in paths or item not in final_state:
            continue  # gold is invalid, and an invariant reports it
        # A step that the alternative lacks comes from the canonical path, so it is still scored.
        alternative_steps = index_steps_by_event(alternative.steps)
        path = {
            event: alternative_steps.get(event, step)
            for event, step in scenario.paths[item].items()
        }
        # It must be strictly better, so that ties go to the canonical path and then the earlier.
        best_match_count = _count_matches(answers, item, paths[item], final_state[item])
        if _count_matches(answers, item, path, alternative.final_state) > best_match_count:
            paths[item] = path
            final_state[item] = alternative.final_state
            selected_alternatives[item] = alternative.name

    # An alternative states no final transition, so both its last one and gold's are accepted.
    for item in selected_alternatives.keys() & final_transition.keys():
        if answers.final_transition.get(item) == find_last_transition(paths[item]):
            final_transition[item] = answers.final_transition[item]
    return Reference(final_state, paths, final_transition, selected_alternatives)


def find_first_wrong_events(reference: Reference, answers: Answers) -> dict[str, str]:
    """Map each item whose predicted path is wrong to the event of its first wrong step."""
    event_by_item = {}
    for item, path in reference.paths.items():
        for event, step in path.items():
            if answers.get_step(item, event) != step:
                event_by_item[item] = event
                break
    return event_by_item


def _count_matches(answers: Answers, item: str, path: Path, final_state: str) -> int:
    """Count the states, the transitions and the final state that the prediction matches."""
    match_count = int(answers.final_state.get(item) == final_state)
    for event, step in path.items():
        predicted = answers.get_step(item, event)
        if predicted.state == step.state:
            match_count += 1
        if predicted.transition == step.transition:
            match_count += 1
    return match_count
