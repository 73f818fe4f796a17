"""Warnings for a label that the card does not list, or that contradicts another at the same step.

The card does not specify which states, transitions and roles are compatible. The tables here
therefore rule out only the combinations whose names clearly contradict each other.
"""

from collections.abc import Iterator

import benchrun
from benchrun_cmesi import ontology
from benchrun_cmesi.constraints import IN_FORCE, Fact
from benchrun_cmesi.ontology import (
    HYPOTHESIS_TYPES,
    IRRELEVANT,
    NO_CHANGE,
    STATES_BY_TYPE,
    split_labels,
)
from benchrun_cmesi.rules import CONSTRAINTS, read_rules
from benchrun_cmesi.scenario import Data, Scenario, Step, read_scenario

# The states that each transition may lead to.
_STATES_AFTER_TRANSITION = {
    "suspect": split_labels("active_suspected"),
    "confirm": split_labels("active_confirmed"),
    "reconfirm": split_labels("active_confirmed"),
    "question": split_labels("questioned"),
    "downgrade": split_labels("downgraded deescalated"),
    "rule_out": split_labels("ruled_out inactive"),
    "reactivate": split_labels(
        "active_suspected active_confirmed requested pending planned resumed"
    ),
    "resolve": split_labels("resolved"),
    "supersede": split_labels("superseded"),
    "request": split_labels("requested pending"),
    "schedule": split_labels("scheduled pending"),
    "perform": split_labels("performed repeated"),
    "mark_limited": split_labels("technically_limited"),
    "mark_inconclusive": split_labels("inconclusive"),
    "require_repeat": split_labels("repeat_required"),
    "repeat": split_labels("repeated performed"),
    "cancel": split_labels("cancelled discontinued inactive"),
    "plan": split_labels("planned pending"),
    "withhold": split_labels("withheld"),
    "initiate": split_labels("initiated active_confirmed"),
    "pause": split_labels("paused"),
    "resume": split_labels("resumed active_confirmed"),
    "switch": split_labels("switched"),
    "escalate": split_labels("escalated"),
    "deescalate": split_labels("deescalated"),
    "complete": split_labels("completed resolved performed"),
    "discontinue": split_labels("discontinued cancelled"),
    "mark_historical": split_labels("historical"),
    "deactivate": split_labels("inactive"),
}

# A transition that strengthens an item cannot go with an opposing role, nor one that weakens it
# with a supporting role. Labels with no clear direction, such as `switch`, are in neither set.
_STRENGTHENING_TRANSITIONS = split_labels("""
    suspect confirm reconfirm reactivate request schedule perform repeat plan initiate resume
    escalate
""")
_WEAKENING_TRANSITIONS = split_labels("""
    question downgrade rule_out mark_limited mark_inconclusive cancel withhold pause deescalate
    discontinue deactivate
""")
_SUPPORTING_ROLES = split_labels("""
    confirms reconfirms restores_support initiates_process advances_process supports_escalation
    supports_resumption
""")
_OPPOSING_ROLES = split_labels("""
    weakens contradicts questions excludes limits_process cancels_process supports_deescalation
    supports_withholding
""")

# These roles describe a process, so they cannot apply to a diagnosis.
_PROCESS_ROLES = split_labels("""
    initiates_process advances_process limits_process requires_repeat cancels_process
    supports_escalation supports_deescalation supports_withholding supports_resumption
""")

_ENDED_STATES = split_labels("""
    inactive not_requested ruled_out cancelled withheld discontinued resolved completed superseded
    historical switched
""")
_UNCONFIRMED_STATES = split_labels("""
    active_suspected questioned downgraded technically_limited inconclusive inactive ruled_out
""")
# The states that an item may be in after an event with this role. Other roles allow any state.
_STATES_AFTER_ROLE = {
    "confirms": ontology.STATES - _UNCONFIRMED_STATES,
    "reconfirms": ontology.STATES - _UNCONFIRMED_STATES,
    "excludes": _ENDED_STATES,
    "cancels_process": _ENDED_STATES,
    "resolves_process": _ENDED_STATES | split_labels("performed repeated active_confirmed"),
    "requires_repeat": split_labels("""
        repeat_required technically_limited inconclusive questioned requested pending scheduled
    """),
}


def _iter_constraint_facts(scenario: Scenario) -> Iterator[Fact]:
    for rule in read_rules(scenario, CONSTRAINTS):
        if rule.parsed:
            yield from rule.parsed.facts


@benchrun.invariant(severity="warning")
def states_in_ontology(case: Data) -> Iterator[str]:
    """Each state belongs to the ontology of its item's type."""
    scenario = read_scenario(case)
    items_and_states = [*scenario.prior_state.items(), *case["gold_final_state"].items()]
    items_and_states += [(step.item, step.state) for step in scenario.raw_steps]
    for fact in _iter_constraint_facts(scenario):
        # A constraint may list states for items of several types, so one that fits is enough.
        valid_states = STATES_BY_TYPE.get(scenario.items.get(fact.item, ""), ontology.STATES)
        if fact.states != IN_FORCE and valid_states.isdisjoint(fact.states):
            items_and_states += [(fact.item, state) for state in fact.states]
    for item, state in dict.fromkeys(items_and_states):
        item_type = scenario.items.get(item, "")
        # An unknown item or type is reported by another check. Here it may have any listed state.
        if state not in STATES_BY_TYPE.get(item_type, ontology.STATES):
            ontology_name = item_type or "card"
            yield f"{item} has the state {state}, which is not in the {ontology_name} ontology"


@benchrun.invariant(severity="warning")
def labels_are_known(case: Data) -> Iterator[str]:
    """Each item type, transition, evidence role and quality value is one that the card lists."""
    scenario = read_scenario(case)
    transitions = [step.transition for step in scenario.raw_steps]
    transitions += case["gold_final_transition"].values()
    for fact in _iter_constraint_facts(scenario):
        transitions += fact.transitions
    qualities = [
        str(quality[name])
        for quality in case["evidence_quality_by_event"].values()
        for name in ontology.QUALITY_DIMENSIONS
        if name in quality
    ]
    for noun, used_labels, known_labels in (
        ("item type", scenario.items.values(), STATES_BY_TYPE),
        ("transition", transitions, ontology.TRANSITIONS),
        ("evidence role", scenario.roles.values(), ontology.ROLES),
        ("quality value", qualities, ontology.QUALITY_VALUES),
    ):
        for label in dict.fromkeys(used_labels):
            if label not in known_labels:
                yield f"the {noun} {label} is not listed in the dataset card"


@benchrun.invariant(severity="warning")
def transitions_fit_states(case: Data) -> Iterator[str]:
    """Each transition leads to a state that fits its name."""
    for step in read_scenario(case).raw_steps:
        if step.transition not in _STATES_AFTER_TRANSITION:
            continue  # no_change and unknown transitions have checks of their own
        if step.transition == "reconfirm" and step.state == step.previous_state:
            continue  # new evidence can reinforce any state
        if step.state not in _STATES_AFTER_TRANSITION[step.transition]:
            yield f"{step.description} takes {step.transition}, which does not lead to {step.state}"


@benchrun.invariant(severity="warning")
def roles_fit_steps(case: Data) -> Iterator[str]:
    """No evidence role contradicts the step that its item takes at that event."""
    scenario = read_scenario(case)
    for (item, event), role in scenario.roles.items():
        step = scenario.paths.get(item, {}).get(event)
        item_type = scenario.items.get(item)
        if step and item_type and _is_contradictory(role, step, item_type):
            yield f"the role {role} does not fit the {item_type} {item} at {event}, which is {step}"


def _is_contradictory(role: str, step: Step, item_type: str) -> bool:
    """Return whether an evidence role contradicts the step that an item of `item_type` takes."""
    if role == IRRELEVANT:
        return step.transition != NO_CHANGE
    if item_type == "diagnosis" and role in _PROCESS_ROLES:
        return True
    allowed_states = _STATES_AFTER_ROLE.get(role, ontology.STATES)
    # A state outside the ontology is left to states_in_ontology.
    if step.state in ontology.STATES and step.state not in allowed_states:
        return True
    # For an action, `supports` has no direction: evidence can support stopping a treatment.
    if role in _SUPPORTING_ROLES or (role == "supports" and item_type in HYPOTHESIS_TYPES):
        return step.transition in _WEAKENING_TRANSITIONS
    return role in _OPPOSING_ROLES and step.transition in _STRENGTHENING_TRANSITIONS


INVARIANTS = (states_in_ontology, labels_are_known, transitions_fit_states, roles_fit_steps)
