"""The typed form of a gold record, which scoring, the slices and the invariants all use."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import benchrun
from benchrun_cmesi.ontology import NO_CHANGE

Data = dict[str, Any]
"""A JSON object: a gold record, its blinded view, a prediction or a part of one."""


class Step(NamedTuple):
    """An item's state after one event, and the transition that it took at that event.

    Only a predicted step can lack a value. `Step()` represents a step that was not predicted.
    """

    state: str | None = None
    transition: str | None = None

    def __str__(self) -> str:
        return f"{self.state or 'no state'} ({self.transition or 'no transition'})"


Path = dict[str, Step]
"""One item's steps, by event id."""


class Alternative(NamedTuple):
    """An entry of `valid_alternative_paths`: another path that is accepted for one item."""

    name: str
    item: str
    final_state: str
    steps: list[Data]


class RawPath(NamedTuple):
    """A canonical or alternative path as it is in gold, with any repeated or misplaced step."""

    description: str
    """Its name in a message, as in "the path of P1"."""
    item: str
    steps: list[Data]
    final_state: str | None
    """The final state that gold states separately, which should be that of the last step."""


class RawStep(NamedTuple):
    """One step of a `RawPath`."""

    description: str
    """Its name in a message, as in "the path of P1 at E2"."""
    item: str
    previous_state: str | None
    state: str
    transition: str


def index_steps_by_event(steps: Iterable[Data]) -> Path:
    """Indexe gold steps by event. If an event has several steps, the first counts."""
    path: Path = {}
    for step in steps:
        path.setdefault(step["after_evidence_id"], Step(step["state"], step["transition"]))
    return path


def find_last_transition(path: Path) -> str:
    """Return the last transition of `path` other than `no_change`, or else `no_change`."""
    for step in reversed(path.values()):
        if step.transition and step.transition != NO_CHANGE:
            return step.transition
    return NO_CHANGE


class Scenario:
    """One gold record, or its blinded view.

    It assumes only that the record matches the schema, so gold that violates an invariant can still
    be scored. The hidden fields are read on first use, because a blinded view does not have them.
    """

    def __init__(self, case: Data) -> None:
        self.case = case
        self.items: dict[str, str] = {
            item["item_id"]: item["item_type"] for item in case["tracked_items"]
        }
        """The type of each item, by item id."""
        self.events: dict[str, str] = {
            event["evidence_id"]: event["text"] for event in case["evidence_sequence"]
        }
        """The text of each event, by event id and in order."""
        self.prior_state: dict[str, str] = case["prior_state"]

    @cached_property
    def paths(self) -> dict[str, Path]:
        """The canonical path of each item, which is the one in `gold_transition_path`."""
        return {
            item: index_steps_by_event(steps)
            for item, steps in self.case["gold_transition_path"].items()
        }

    @cached_property
    def roles(self) -> dict[tuple[str, str], str]:
        """The gold evidence role for each (item, event)."""
        return {
            (item, event): role
            for event, roles in self.case["evidence_role_by_event"].items()
            for item, role in roles.items()
        }

    @cached_property
    def alternatives(self) -> list[Alternative]:
        return [
            Alternative(
                name=entry.get("path_id") or f"number {number}",
                item=entry["applies_to_item"],
                final_state=entry["allowed_final_state"],
                steps=entry["allowed_transition_path"],
            )
            for number, entry in enumerate(self.case["valid_alternative_paths"], 1)
        ]

    @cached_property
    def low_quality_events(self) -> list[str]:
        """The events whose technical adequacy or source reliability is low."""
        return [
            event
            for event, quality in self.case["evidence_quality_by_event"].items()
            if "low" in (quality.get("technical_adequacy"), quality.get("source_reliability"))
        ]

    def has_state_change(self, item: str) -> bool:
        """Return whether the item ever leaves its prior state, even if it later comes back."""
        prior_state = self.prior_state.get(item)
        return any(step.state != prior_state for step in self.paths.get(item, {}).values())

    def find_reversion_events(self, item: str) -> Iterator[str]:
        """Yield each event at which the item returns to a state that it had left."""
        earlier_states: list[str | None] = [self.prior_state.get(item)]
        for event, step in self.paths.get(item, {}).items():
            if step.state != earlier_states[-1] and step.state in earlier_states:
                yield event
            earlier_states.append(step.state)

    def is_complete(self, path: Path) -> bool:
        """Return whether a path has both a state and a transition for every event."""
        return all(
            event in path and path[event].state and path[event].transition for event in self.events
        )

    @cached_property
    def raw_paths(self) -> list[RawPath]:
        """Every canonical and alternative path, for the checks that need it as it is written."""
        final_states = self.case["gold_final_state"]
        paths = [
            RawPath(f"the path of {item}", item, steps, final_states.get(item))
            for item, steps in self.case["gold_transition_path"].items()
        ]
        for name, item, final_state, steps in self.alternatives:
            description = f"the alternative path {name} of {item}"
            paths.append(RawPath(description, item, steps, final_state))
        return paths

    @cached_property
    def raw_steps(self) -> list[RawStep]:
        """Every step of `raw_paths`."""
        steps = []
        for path in self.raw_paths:
            previous_state = self.prior_state.get(path.item)
            for step in path.steps:
                description = f"{path.description} at {step['after_evidence_id']}"
                state = step["state"]
                transition = step["transition"]
                steps.append(RawStep(description, path.item, previous_state, state, transition))
                previous_state = state
        return steps


@benchrun.cache_per_case
def read_scenario(case: Data) -> Scenario:
    """Return the case's `Scenario`, which the hooks share along with its cached properties."""
    return Scenario(case)
