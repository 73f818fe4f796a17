"""The typed forms of dependencies and workflow constraints, and the check of paths against each."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

from benchrun_cmesi.scenario import Path, Scenario, Step

Paths = Mapping[str, Path]
"""The path of each item, by item id."""

IN_FORCE = ("active_confirmed", "initiated", "resumed", "escalated", "deescalated", "performed")
"""The states that two items may not share, for an exclusion that names no states of its own."""


@dataclass(frozen=True)
class Fact:
    """A predicate: the item is in one of `states`, or takes one of `transitions`."""

    item: str
    states: tuple[str, ...] = ()
    transitions: tuple[str, ...] = ()

    def is_true_at(self, paths: Paths, event: str) -> bool:
        step = paths[self.item][event]
        return step.state in self.states or step.transition in self.transitions

    def __str__(self) -> str:
        if self.states == IN_FORCE:
            return f"{self.item} is in force"
        if self.states:
            return f"{self.item} is {' or '.join(self.states)}"
        return f"{self.item} takes {' or '.join(self.transitions)}"


@dataclass(frozen=True)
class Dependency:
    """At one event, the trigger item has a state and the dependent item takes a transition.

    The field names are the keys of its JSON form.
    """

    trigger_item: str
    trigger_state: str
    dependent_item: str
    required_transition: str
    trigger_evidence_id: str

    @property
    def facts(self) -> tuple[Fact, ...]:
        return (
            Fact(self.trigger_item, states=(self.trigger_state,)),
            Fact(self.dependent_item, transitions=(self.required_transition,)),
        )

    def find_violation(self, paths: Paths, scenario: Scenario) -> str | None:
        """Describe how complete `paths` violate the dependency, or return `None`."""
        event = self.trigger_evidence_id
        if paths[self.trigger_item].get(event, Step()).state != self.trigger_state:
            return f"{self.trigger_item} is not {self.trigger_state} at {event}"
        if paths[self.dependent_item].get(event, Step()).transition != self.required_transition:
            return f"{self.dependent_item} does not take {self.required_transition} at {event}"
        return None


@dataclass(frozen=True)
class Constraint:
    """The requirements that must hold each time that an item takes a transition."""

    action: Fact
    requirements: tuple[Fact, ...]

    @property
    def facts(self) -> tuple[Fact, ...]:
        return self.action, *self.requirements

    def find_violation(self, paths: Paths, scenario: Scenario) -> str | None:
        """Describe how complete `paths` first violate the constraint, or return `None`."""
        events = list(scenario.events)
        for index, event in enumerate(events):
            if not self.action.is_true_at(paths, event):
                continue
            for requirement in self.requirements:
                if self._is_met(requirement, paths, scenario, events[: index + 1]):
                    continue
                action = f"{self.action} at {event}"
                if requirement.states:
                    return (
                        f"{action} while {requirement.item} is not "
                        f"{' or '.join(requirement.states)}"
                    )
                item_suffix = (
                    "" if requirement.item == self.action.item else f" of {requirement.item}"
                )
                return (
                    f"{action} with no earlier {' or '.join(requirement.transitions)}{item_suffix}"
                )
        return None

    def _is_met(
        self, requirement: Fact, paths: Paths, scenario: Scenario, events: list[str]
    ) -> bool:
        """Return whether `requirement` is met for an action at the last of `events`.

        One event can both meet it and cause the action, as when a test confirms a diagnosis and
        starts its treatment. So that event counts too, except for the item's own transitions.
        """
        if requirement.states:
            if (
                len(events) == 1
                and scenario.prior_state.get(requirement.item) in requirement.states
            ):
                return True
            events = events[-2:]
        elif requirement.item == self.action.item:
            events = events[:-1]
        return any(requirement.is_true_at(paths, event) for event in events)


@dataclass(frozen=True)
class Exclusion:
    """Facts of which no two may hold after the same event.

    If all are transitions, no two may be taken at all, at whichever events.
    """

    facts: tuple[Fact, ...]

    def find_violation(self, paths: Paths, scenario: Scenario) -> str | None:
        """Describe how complete `paths` first violate the exclusion, or return `None`."""
        are_transitions = not any(fact.states for fact in self.facts)
        for first, second in combinations(self.facts, 2):
            first_events = [event for event in scenario.events if first.is_true_at(paths, event)]
            second_events = [event for event in scenario.events if second.is_true_at(paths, event)]
            if are_transitions and first_events and second_events:
                return f"{first} at {first_events[0]}, and {second} at {second_events[0]}"
            for event in first_events:
                if event in second_events:
                    return f"at {event}, {first} and {second}"
        return None


ParsedRule = Dependency | Constraint | Exclusion
