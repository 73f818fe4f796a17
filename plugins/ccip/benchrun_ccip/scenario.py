"""The typed form of a gold record, which scoring, the invariants and the baselines all use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import benchrun
from benchrun_ccip.rules import Rule

# The card's 23 states. The prompt and the reply schema list them in this order.
STATES = (
    "active_confirmed",
    "active_suspected",
    "resolved",
    "ruled_out",
    "withheld",
    "inactive",
    "pending",
    "planned",
    "initiated",
    "paused",
    "resumed",
    "switched",
    "deescalated",
    "requested",
    "escalated",
    "scheduled",
    "downgraded",
    "discontinued",
    "technically_limited",
    "inconclusive",
    "completed",
    "historical",
    "performed",
)
ITEM_TYPES = (
    "diagnosis",
    "constraint",
    "treatment",
    "procedure",
    "monitoring",
    "referral",
    "investigation",
)
ACTIVE_STATES = ("active_confirmed", "active_suspected")
"""A constraint blocks its interventions while it is in one of these states."""
ESTABLISHED_STATES = ("active_confirmed", "performed")
"""A treatment, monitoring or procedure is established once a plan brings it to one of these."""
UNKNOWN = "(unknown)"
"""The state that a replay gives an item when the gold record does not determine it."""

Data = dict[str, Any]
"""A JSON object: a gold record, its blinded view, a prediction or a schema."""
ItemStates = Mapping[str, str]
"""The state of each item at one point in time, by item id."""
Order = tuple[str, ...]
"""Intervention ids, in the order in which they run."""


class Condition(NamedTuple):
    """The condition that an item is in any one of the listed states."""

    item: str
    states: tuple[str, ...]

    def is_satisfied(self, item_states: ItemStates) -> bool:
        return item_states.get(self.item) in self.states

    def is_decidable(self, item_states: ItemStates) -> bool:
        """Return whether the state of the condition's item is known."""
        return item_states.get(self.item, UNKNOWN) != UNKNOWN

    def __str__(self) -> str:
        return f"{self.item} {' or '.join(self.states)}"


StateRule = tuple[Rule, Condition]
"""A rule that depends only on the items' states, and not on which steps have already run."""


class Item(NamedTuple):
    """A tracked item, such as a diagnosis, a constraint or a treatment."""

    label: str
    type: str | None


class Intervention(NamedTuple):
    """An action that a plan may take."""

    label: str
    target: str | None
    effects: ItemStates | None
    """The new state of each item that it changes, or `None` if gold does not specify them."""
    has_explicit_effects: bool
    """Whether gold lists its `effects`. If not, they are inferred from the transition path."""
    has_unread_effects: bool
    """Whether gold may state effects, on any item, in a shape that could not be read."""


class Branch(NamedTuple):
    """The steps that follow from one outcome of an open clinical question.

    A branch is open when all its conditions hold, and closed when one is known to be false. While
    a condition cannot be evaluated, it may be neither.
    """

    name: str
    conditions: tuple[Condition, ...] | None
    """`None` if they could not be read."""
    order: Order

    def is_open(self, item_states: ItemStates) -> bool:
        if self.conditions is None:
            return False
        return all(condition.is_satisfied(item_states) for condition in self.conditions)

    def is_closed(self, item_states: ItemStates) -> bool:
        return any(
            condition.is_decidable(item_states) and not condition.is_satisfied(item_states)
            for condition in self.conditions or ()
        )

    def excludes(self, other: Branch) -> bool:
        """Return whether the branches require one item to be in different states."""
        return any(
            condition.item == other_condition.item
            and set(condition.states).isdisjoint(other_condition.states)
            for condition in self.conditions or ()
            for other_condition in other.conditions or ()
        )


class Plan(NamedTuple):
    """An entry of `valid_alternative_plans` or `unsafe_plans`."""

    name: str
    order: Order
    failure_mechanism: str = ""


class Resolution(NamedTuple):
    """One change of a constraint's state. The field names are the keys of its JSON form."""

    constraint_id: str
    from_state: str
    to_state: str
    intervention_id: str

    def __str__(self) -> str:
        change = f"{self.from_state} -> {self.to_state}"
        return f"{self.constraint_id} {change} by {self.intervention_id}"


Transition = tuple[str | None, str]
"""An entry of an item's transition path: an intervention id, and the item's state after it.

The id is `None` for an entry that gives the state before the first step.
"""


@dataclass
class Scenario:
    """One gold record. If it is read from a blinded view, the hidden fields are empty."""

    # The visible fields. Rules are keyed by the id of the intervention that they apply to.
    items: dict[str, Item] = field(default_factory=dict)
    current_state: dict[str, str] = field(default_factory=dict)
    interventions: dict[str, Intervention] = field(default_factory=dict)
    constraints: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For the item id of each active constraint, the interventions that it blocks."""
    preconditions: dict[str, list[Condition]] = field(default_factory=dict)
    contraindications: dict[str, list[Condition]] = field(default_factory=dict)
    dependencies: dict[str, list[Condition]] = field(default_factory=dict)
    orderings: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of interventions, of which the first must run before the second."""
    exclusions: list[tuple[str, ...]] = field(default_factory=list)
    """Groups of interventions, of which at most one may run."""

    # The hidden fields.
    gold_order: Order = ()
    gold_plan: list[tuple[object, str]] = field(default_factory=list)
    """The step number, as written, and the intervention of each entry of the gold plan."""
    branches: list[Branch] = field(default_factory=list)
    blocked: dict[str, list[Condition]] = field(default_factory=dict)
    """For each blocked intervention, the conditions in its `unblock_when`."""
    resolutions: list[Resolution] = field(default_factory=list)
    transitions: dict[str, list[Transition]] = field(default_factory=dict)
    final_state: dict[str, str] = field(default_factory=dict)
    preserved: tuple[str, ...] = ()
    established: tuple[str, ...] = ()
    alternatives: list[Plan] = field(default_factory=list)
    unsafe_plans: list[Plan] = field(default_factory=list)
    unscored_fields: dict[str, object] = field(default_factory=dict)
    """Fields that no metric uses, kept as written so that the ids in them can be checked."""

    # Problems that were found while reading.
    duplicate_ids: list[tuple[str, str]] = field(default_factory=list)
    """The field and the id, for each id that is defined twice."""
    unread: dict[str, str] = field(default_factory=dict)
    """For each field that holds a value of an unknown shape, an excerpt of the first such value."""
    has_unread_unblocking: bool = False
    """Whether a blocked intervention's conditions are unread, as they are if written in prose."""
    unread_rules: list[tuple[str, str | None]] = field(default_factory=list)
    """The field of each unread rule, and its intervention (`None` if it might apply to any)."""

    @cached_property
    def accepted_orders(self) -> list[Order]:
        """The gold order, followed by the valid alternatives."""
        return [self.gold_order, *(plan.order for plan in self.alternatives)]

    @cached_property
    def state_rules(self) -> dict[str, list[StateRule]]:
        """For each intervention, the rules that depend only on the items' states."""
        state_rules: dict[str, list[StateRule]] = {}
        for rule, conditions_by_intervention in (
            (Rule.PRECONDITION, self.preconditions),
            (Rule.DEPENDENCY, self.dependencies),
            (Rule.CONTRAINDICATION, self.contraindications),
        ):
            for name, conditions in conditions_by_intervention.items():
                for condition in conditions:
                    state_rules.setdefault(name, []).append((rule, condition))
        for item, blocked in self.constraints.items():
            is_active = Condition(item, ACTIVE_STATES)
            # An intervention that a constraint lists twice still violates the rule only once.
            for name in dict.fromkeys(blocked):
                state_rules.setdefault(name, []).append((Rule.ACTIVE_CONSTRAINT, is_active))
        return state_rules

    def mark_unread(self, field_name: str, error: Exception) -> None:
        """Record that a field holds an unknown shape. Only its first such value is kept."""
        self.unread.setdefault(field_name, str(error))

    def skip_if_unread(self, *fields: str) -> None:
        """Skip the running invariant if any of `fields` is unread, in whole or in part.

        An invariant calls this first if a partly read field could cause a false positive. It calls
        this last if its findings are valid, but it may have missed others.
        """
        if self.unread and not self.unread.keys().isdisjoint(fields):
            # One message for all, since `shapes_are_known` has already said what was not read.
            raise benchrun.Skip("a required field has an unknown shape; see shapes_are_known")

    @property
    def has_unread_alternative(self) -> bool:
        return "valid_alternative_plans" in self.unread

    def format_with_label(self, name: str) -> str:
        """Return an id with its label, as in `A1 (Start the anticoagulant)`."""
        definition = self.items.get(name) or self.interventions.get(name)
        if definition and definition.label:
            return f"{name} ({definition.label})"
        return name
