"""Formats the notes that describe where a prediction differs from its reference."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from benchrun_cmesi.answers import Answers
from benchrun_cmesi.references import Reference, find_first_wrong_events
from benchrun_cmesi.scenario import Scenario

# A poor prediction can have dozens of wrong values in one answer. `--explain` shows more.
_MAX_DIFFERENCES_SHOWN = 2


def format_difference_notes(
    scenario: Scenario, reference: Reference, answers: Answers
) -> Iterator[str]:
    """Yield a note for each chosen alternative path, and for each answer that is wrong."""
    case = scenario.case
    for item, name in reference.selected_alternatives.items():
        yield f"{item} is scored against the alternative path {name}"

    yield from _format_map_differences("final_state", reference.final_state, answers.final_state)
    first_wrong_event_by_item = find_first_wrong_events(reference, answers)
    if first_wrong_event_by_item:
        wrong_paths = ", ".join(
            f"{item} from {event}" for item, event in first_wrong_event_by_item.items()
        )
        yield f"transition_path is wrong for {wrong_paths}"
    yield from _format_map_differences(
        "final_transition", reference.final_transition, answers.final_transition
    )
    yield from _format_map_differences(
        "evidence_role_by_event", _stringify_keys(scenario.roles), _stringify_keys(answers.roles)
    )

    for field, predicted in (
        ("decisive_evidence", answers.decisive_evidence),
        ("minimal_decisive_subsets", answers.minimal_subsets),
    ):
        gold = {item: _to_nested_set(value) for item, value in case[field].items()}
        yield from _format_map_differences(field, gold, predicted)

    for field, predicted_items in (
        ("changed_items", answers.changed_items),
        ("preserved_items", answers.preserved_items),
    ):
        if predicted_items is None:
            continue
        # As in the metric, an item that is scored against an alternative is excluded.
        expected = set(case[field]).difference(reference.selected_alternatives)
        actual = predicted_items.difference(reference.selected_alternatives)
        if expected - actual:
            yield f"{field} lacks {', '.join(sorted(expected - actual))}"
        if actual - expected:
            yield f"{field} should not have {', '.join(sorted(actual - expected))}"


def _format_map_differences(
    field: str, gold: Mapping[str, Any], predicted: Mapping[str, Any]
) -> Iterator[str]:
    """Yield one note with the first few wrong values of an answer, if it has any."""
    wrong_keys = [key for key, value in gold.items() if predicted.get(key) != value]
    if not wrong_keys:
        return
    parts = [
        f"{key} should be {_format_value(gold[key])}, not {_format_value(predicted.get(key))}"
        for key in wrong_keys[:_MAX_DIFFERENCES_SHOWN]
    ]
    if len(wrong_keys) > _MAX_DIFFERENCES_SHOWN:
        parts.append(f"and {len(wrong_keys) - _MAX_DIFFERENCES_SHOWN} more")
    yield f"{field}: {'; '.join(parts)}"


def _stringify_keys(roles: Mapping[tuple[str, str], str]) -> dict[str, str]:
    return {f"{item} at {event}": role for (item, event), role in roles.items()}


def _to_nested_set(values: Iterable[Any]) -> frozenset[Any]:
    """Convert a gold list of ids, or list of lists, to the sets that `Answers` uses."""
    members = []
    for value in values:
        if isinstance(value, list):
            members.append(_to_nested_set(value))
        else:
            members.append(value)
    return frozenset(members)


def _format_value(value: Any) -> str:
    if value is None:
        return "unanswered"
    if isinstance(value, frozenset):
        # Sorted, because the order of a set of strings differs from one process to the next.
        return f"[{', '.join(sorted(map(_format_value, value)))}]"
    return str(value)
