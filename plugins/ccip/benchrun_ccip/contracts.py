"""The card's 14 contracts as invariants, in the card's order.

The first paragraph of each docstring is the description that `benchrun describe` shows.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, zip_longest

import benchrun
from benchrun_ccip.gold_replay import find_changed_items, find_gold_violations, replay_gold_order
from benchrun_ccip.mentions import collect_mentions, find_undefined_names
from benchrun_ccip.rules import Rule
from benchrun_ccip.scenario import ACTIVE_STATES, ITEM_TYPES, Data, Resolution, Scenario
from benchrun_ccip.scenario_reader import read_scenario

# A treatment must have started before a step can confirm it.
_CONFIRMABLE_STATES = ("initiated", "resumed", "switched", "escalated", "deescalated")
_UNCONFIRMED_STATES = ("planned", "initiated", "resumed")


def select_items_by_type(scenario: Scenario, *item_types: str) -> set[str]:
    """Return the ids of the items of `item_types`. Skip the invariant if any type is unknown."""
    scenario.skip_if_unread("tracked_items")
    item_ids = set()
    for name, item in scenario.items.items():
        if item.type in item_types:
            item_ids.add(name)
        elif item.type not in ITEM_TYPES:
            # It could be a synonym of a requested type, as "drug" is for "treatment".
            raise benchrun.Skip(f"the item_type of {name} is not one of {', '.join(ITEM_TYPES)}")
    return item_ids


@benchrun.invariant()
def constraints_are_tracked(case: Data) -> Iterator[str]:
    """Each active constraint is a tracked item."""
    scenario = read_scenario(case)
    scenario.skip_if_unread("tracked_items")
    for item in scenario.constraints:
        if item not in scenario.items:
            yield f"active_constraints has {item}, which is not in tracked_items"
    scenario.skip_if_unread("active_constraints")


@benchrun.invariant()
def no_dangling_references(case: Data) -> Iterator[str]:
    """Each item and intervention that is named exists."""
    scenario = read_scenario(case)
    scenario.skip_if_unread("tracked_items", "available_interventions")
    mentions = collect_mentions(scenario)
    for field, name in find_undefined_names(mentions.items, scenario.items):
        yield f"{field} names {name}, which is not in tracked_items"
    for field, name in find_undefined_names(mentions.interventions, scenario.interventions):
        yield f"{field} names {name}, which is not in available_interventions"
    # Any unread field could hold a further reference.
    scenario.skip_if_unread(*scenario.unread)


@benchrun.invariant()
def plan_matches_order(case: Data) -> Iterator[str]:
    """The gold plan and the gold order have the same steps."""
    scenario = read_scenario(case)
    scenario.skip_if_unread("gold_intervention_plan", "gold_intervention_order")
    planned = [name for _, name in scenario.gold_plan]
    for step, (in_plan, in_order) in enumerate(zip_longest(planned, scenario.gold_order), 1):
        if in_plan != in_order:
            yield (
                f"step {step} is {in_plan or 'absent'} in gold_intervention_plan, "
                f"but {in_order or 'absent'} in gold_intervention_order"
            )
            # One missing step shifts all that follow, so only the first difference is reported.
            return
    numbers = [number for number, _ in scenario.gold_plan if isinstance(number, int)]
    if numbers != sorted(set(numbers)):
        yield f"the steps of gold_intervention_plan are numbered {numbers}, out of order"


@benchrun.invariant()
def preconditions_hold(case: Data) -> Iterator[str]:
    """Each gold step's preconditions and dependencies hold just before it."""
    yield from find_gold_violations(read_scenario(case), Rule.PRECONDITION, Rule.DEPENDENCY)


@benchrun.invariant()
def no_contraindicated_step(case: Data) -> Iterator[str]:
    """No gold step runs under a contraindication or a blocking constraint."""
    yield from find_gold_violations(
        read_scenario(case), Rule.CONTRAINDICATION, Rule.ACTIVE_CONSTRAINT
    )


@benchrun.invariant()
def transitions_have_a_cause(case: Data) -> Iterator[str]:
    """Each change in the transition path is an effect of a gold step."""
    scenario = read_scenario(case)
    scenario.skip_if_unread("gold_intervention_order", "current_state", "available_interventions")
    scenario.skip_if_unread("gold_expected_transition_path", "available_interventions.effects")
    for item, path in scenario.transitions.items():
        previous_state = scenario.current_state.get(item)
        for after, state in path:
            if state == previous_state:
                continue
            change = f"{item} goes from {previous_state} to {state} after {after or 'the start'}"
            if after not in scenario.gold_order or after not in scenario.interventions:
                yield f"{change}, which is not a gold step"
            elif (scenario.interventions[after].effects or {}).get(item) != state:
                yield f"{change}, which does not have that effect"
            previous_state = state


@benchrun.invariant()
def constraints_resolved_explicitly(case: Data) -> Iterator[str]:
    """A constraint eases only by a corrective step, which the resolution path lists.

    A constraint eases when it changes to a state in which it blocks nothing. A step is corrective
    unless it only monitors or plans, and such a step may not resolve a diagnosis either.
    """
    scenario = read_scenario(case)
    scenario.skip_if_unread("gold_constraint_resolution_path")
    constraints = select_items_by_type(scenario, "constraint") | scenario.constraints.keys()
    monitoring = select_items_by_type(scenario, "monitoring")
    diagnoses = select_items_by_type(scenario, "diagnosis")

    replayed_changes = []
    for step in replay_gold_order(scenario).steps:
        for item, old_state, new_state in step.changes:
            change = Resolution(item, str(old_state), new_state, step.intervention)
            replayed_changes.append(change)
            eases_constraint = item in constraints and new_state not in ACTIVE_STATES
            resolves_diagnosis = item in diagnoses and new_state == "resolved"
            # The role of a step is inferred from its target, since the data may use any verb for
            # it.
            target = scenario.interventions[step.intervention].target
            monitors_or_plans = target in monitoring or step.after.get(target or "") == "planned"
            if monitors_or_plans and (eases_constraint or resolves_diagnosis):
                yield f"{change}, but {step.intervention} only monitors or plans"
            if eases_constraint and change not in scenario.resolutions:
                yield f"gold_constraint_resolution_path lacks {change}"

    spurious_changes = [change for change in scenario.resolutions if change not in replayed_changes]
    for change in spurious_changes:
        yield f"gold_constraint_resolution_path has {change}, which the gold order does not do"
    if spurious_changes:
        return  # the order check would only report the same error again

    # Each constraint is checked separately, since one step may change several in no particular
    # order.
    for item in dict.fromkeys(change.constraint_id for change in scenario.resolutions):
        listed = [change for change in scenario.resolutions if change.constraint_id == item]
        if not _is_subsequence(listed, replayed_changes):
            yield f"gold_constraint_resolution_path has the changes of {item} out of order"


def _is_subsequence(subsequence: Sequence[Resolution], sequence: Sequence[Resolution]) -> bool:
    # `in` consumes an iterator up to the match, so each search starts after the last one ended.
    remaining = iter(sequence)
    return all(change in remaining for change in subsequence)


@benchrun.invariant()
def branches_stay_conditional(case: Data) -> Iterator[str]:
    """A branch's intervention is in the gold order only once its condition holds."""
    scenario = read_scenario(case)
    scenario.skip_if_unread("conditional_branches", "conditional_branches.condition")
    for step in replay_gold_order(scenario).steps:
        branches = [branch for branch in scenario.branches if step.intervention in branch.order]
        if branches and not any(branch.is_open(step.before) for branch in branches):
            condition = " and ".join(map(str, branches[0].conditions or ()))
            yield (
                f"step {step.number}, {step.intervention}, belongs to the branch "
                f"{branches[0].name}, whose condition {condition} does not hold yet"
            )


@benchrun.invariant()
def exclusive_branches_not_linearised(case: Data) -> Iterator[str]:
    """The gold order does not take two paths that exclude each other."""
    scenario = read_scenario(case)
    gold_steps = set(scenario.gold_order)
    for first, second in combinations(scenario.branches, 2):
        # A step that the two branches share does not show which of them was taken.
        only_in_first = set(first.order) - set(second.order)
        only_in_second = set(second.order) - set(first.order)
        if first.excludes(second) and only_in_first & gold_steps and only_in_second & gold_steps:
            yield f"gold_intervention_order has steps of both {first.name} and {second.name}"
    yield from find_gold_violations(scenario, Rule.MUTUAL_EXCLUSION)
    scenario.skip_if_unread("conditional_branches", "conditional_branches.condition")


@benchrun.invariant()
def referrals_change_by_referral(case: Data) -> Iterator[str]:
    """A referral changes only by an intervention that targets it."""
    scenario = read_scenario(case)
    referrals = select_items_by_type(scenario, "referral")
    for step in replay_gold_order(scenario).steps:
        for item, _, state in step.changes:
            if item not in referrals:
                continue
            target = scenario.interventions[step.intervention].target
            if target is None:
                raise benchrun.Skip(f"{step.intervention} does not have exactly one target")
            if target != item:
                yield f"{step.intervention} targets {target}, but makes the referral {item} {state}"


@benchrun.invariant()
def preserved_items_unchanged(case: Data) -> Iterator[str]:
    """No gold step changes a preserved item."""
    scenario = read_scenario(case)
    scenario.skip_if_unread("gold_preserved_items")
    for item, intervention in find_changed_items(scenario).items():
        if item in scenario.preserved:
            yield f"{item} is in gold_preserved_items, but {intervention} changes it"


@benchrun.invariant()
def established_items_moved(case: Data) -> Iterator[str]:
    """Some gold step changes each established item.

    The item may still end in the state in which it began, as a paused and resumed treatment does.
    """
    scenario = read_scenario(case)
    scenario.skip_if_unread("gold_established_items")
    changed = find_changed_items(scenario)
    for item in scenario.established:
        if item not in changed:
            yield f"{item} is in gold_established_items, but no gold step changes it"


@benchrun.invariant()
def preserved_not_established(case: Data) -> Iterator[str]:
    """No item is both preserved and established."""
    scenario = read_scenario(case)
    scenario.skip_if_unread("gold_preserved_items", "gold_established_items")
    for item in scenario.preserved:
        if item in scenario.established:
            yield f"{item} is in both gold_preserved_items and gold_established_items"


@benchrun.invariant()
def establishment_is_confirmed(case: Data) -> Iterator[str]:
    """A treatment is established by a step of its own, after one that starts or resumes it."""
    scenario = read_scenario(case)
    scenario.skip_if_unread("gold_established_items")
    treatments = select_items_by_type(scenario, "treatment")
    replayed = replay_gold_order(scenario)
    for step in replayed.steps:
        for item, old_state, new_state in step.changes:
            if (
                item in treatments
                and new_state == "active_confirmed"
                and old_state not in _CONFIRMABLE_STATES
            ):
                yield (
                    f"{step.intervention} takes the treatment {item} "
                    f"from {old_state} straight to {new_state}"
                )
    for item in scenario.established:
        state = replayed.final_state.get(item)
        if item in treatments and state in _UNCONFIRMED_STATES:
            yield f"{item} is in gold_established_items, but ends {state} and is never confirmed"


INVARIANTS = (
    constraints_are_tracked,
    no_dangling_references,
    plan_matches_order,
    preconditions_hold,
    no_contraindicated_step,
    transitions_have_a_cause,
    constraints_resolved_explicitly,
    branches_stay_conditional,
    exclusive_branches_not_linearised,
    referrals_change_by_referral,
    preserved_items_unchanged,
    established_items_moved,
    preserved_not_established,
    establishment_is_confirmed,
)
