"""The six domain invariants that the benchmark's authors define, and two of their schema rules.

Those two are not in the gold schema, so that a case that violates them can still be scored.
`benchrun describe` shows the first paragraph of each docstring.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

import benchrun
from benchrun_triagebench.family import (
    Family,
    Findings,
    find_outliers,
    group_by_ids,
    group_by_parent_dialogue,
    make_case_finding,
    skip_if_pack,
)
from benchrun_triagebench.scoring import score_choice
from benchrun_triagebench.task import (
    ASK,
    ASSESS,
    Data,
    get_depth,
    get_reference_text,
    get_turns,
    normalize_text,
    quote_text,
)


@benchrun.invariant()
def hashes_are_sha256(case: Data) -> Iterator[str]:
    """Each hash is 64 lower-case hexadecimal digits."""
    for field in ("source_sha256", "content_sha256"):
        value = case["provenance"][field]
        if not re.fullmatch("[0-9a-f]{64}", value):
            yield f"provenance.{field} is {quote_text(value)}, not 64 lower-case hexadecimal digits"


@benchrun.invariant()
def dialogue_has_both_roles(case: Data) -> Iterator[str]:
    """The dialogue has at least one turn of the assistant and one of the patient."""
    roles = {turn["role"] for turn in case["dialogue_prefix"]}
    for role in ("assistant", "patient"):
        if role not in roles:
            yield f"dialogue_prefix has no turn of the {role}"


@benchrun.invariant(scope="group")
def starts_with_complaint(family: Family) -> Findings:
    """Every dialogue starts with its family's opening complaint, which is itself a task."""
    # No field stores the complaint, so assume that it is the family's most common opening.
    openings = [(case, " / ".join(get_turns(case)[:2])) for case in family]
    for case, opening, expected in find_outliers(openings):
        message = f'the dialogue opens with "{opening}", but its family opens with "{expected}"'
        yield make_case_finding(case, message)

    has_first_state = any(get_depth(case) == 0 for case in family)
    is_in_pack = any("pack_role" in case for case in family)
    if not has_first_state and not is_in_pack:
        message = "the family has no task for the state just after the complaint"
        yield make_case_finding(family[0], message)


@benchrun.invariant(scope="group")
def transitions_follow_pathway(family: Family) -> Findings:
    """Each state continues its parent's reference, and an answer always leads to one node.

    A check cannot see the pathway file, so each state is compared with its parent: the state whose
    dialogue is one question and one answer shorter.
    """
    skip_if_pack(family)
    case_by_dialogue = {get_turns(case): case for case in family}
    # Maps (node, answer) to the cases that follow it, each with the node that it reaches.
    destinations = defaultdict(list)
    for case in family:
        if get_depth(case) == 0:
            continue
        turns = get_turns(case)
        question, answer = turns[-2:]
        parent = case_by_dialogue.get(turns[:-2])
        if parent is None:
            message = f"no task has the dialogue prefix up to the question {quote_text(question)}"
            yield make_case_finding(case, message)
            continue

        if get_reference_text(parent) != question:
            yield make_case_finding(
                parent,
                f"the reference is {quote_text(get_reference_text(parent))}, "
                f"but {case['case_id']} continues with {quote_text(question)}",
            )
        nodes = case["reference"]["pathway_so_far"]
        parent_nodes = parent["reference"]["pathway_so_far"]
        if nodes[:-1] != parent_nodes:
            yield make_case_finding(
                case,
                f"pathway_so_far, {' -> '.join(nodes)}, does not extend "
                f"that of {parent['case_id']}, {' -> '.join(parent_nodes)}",
            )
        destinations[parent_nodes[-1], answer].append((case, nodes[-1]))

    for (node, answer), cases_and_nodes in destinations.items():
        for case, reached, expected in find_outliers(cases_and_nodes):
            message = (
                f"{quote_text(answer)} at {node} leads to {reached} here, and {expected} elsewhere"
            )
            yield make_case_finding(case, message)


@benchrun.invariant(scope="group")
def routes_end_in_assessment(family: Family) -> Findings:
    """Every route ends in an assessment, and nothing comes after one."""
    skip_if_pack(family)
    # Check routes twice: by following the dialogues, and by the labels in `route_ids`.
    children_by_dialogue = group_by_parent_dialogue(family)
    for case in family:
        children = children_by_dialogue.get(get_turns(case))
        action_type = case["reference"]["action_type"]
        if action_type == ASSESS and children:
            message = f"the task assesses, but the dialogue continues in {children[0]['case_id']}"
            yield make_case_finding(case, message)
        elif action_type == ASK and not children:
            yield make_case_finding(case, "the task asks a question, but no task answers it")
    for route, cases in group_by_ids(family, "route_ids").items():
        last_case = cases[-1]
        if last_case["reference"]["action_type"] != ASSESS:
            yield make_case_finding(
                last_case, f"the route {route} ends here, without an assessment"
            )


@benchrun.invariant(scope="group")
def turns_are_route_prefixes(family: Family) -> Findings:
    """A route's states are exactly the prefixes of its last dialogue, and each is on a route."""
    skip_if_pack(family)
    for case in family:
        if not case["route_ids"]:
            yield make_case_finding(case, "route_ids is empty")

    # An early state is on many routes, so its turns are extracted only once.
    turns_by_id = {case["case_id"]: get_turns(case) for case in family}
    route_by_last_id: dict[str, str] = {}
    for route, cases in group_by_ids(family, "route_ids").items():
        last_case = cases[-1]
        last_id = last_case["case_id"]
        first_route = route_by_last_id.setdefault(last_id, route)
        if first_route != route:
            message = f"the routes {first_route} and {route} both end here, so one counts twice"
            yield make_case_finding(last_case, message)

        for case in cases:
            turns = turns_by_id[case["case_id"]]
            if turns_by_id[last_id][: len(turns)] != turns:
                yield make_case_finding(
                    case,
                    f"the dialogue is not a prefix of the route {route}, which ends at {last_id}",
                )
        missing_depths = set(range(get_depth(last_case))) - {get_depth(case) for case in cases}
        if missing_depths:
            message = f"the route {route} has no state at depth {min(missing_depths)}"
            yield make_case_finding(last_case, message)


@benchrun.invariant(scope="group")
def pairs_are_siblings(family: Family) -> Findings:
    """A pair is two states that differ only in the last answer, and have different references."""
    for pair, cases in group_by_ids(family, "pair_ids").items():
        if len(cases) != 2:
            message = f"the pair {pair} needs two cases in its family, not {len(cases)}"
            yield make_case_finding(cases[0], message)
            continue
        first, second = cases
        partner = f"{first['case_id']}, the other case in pair {pair}"
        if get_turns(first)[:-1] != get_turns(second)[:-1]:
            yield make_case_finding(
                second, f"the dialogue differs before the last answer from {partner}"
            )
        elif _get_last_answer(first) == _get_last_answer(second):
            yield make_case_finding(second, f"the case has the same last answer as {partner}")
        elif normalize_text(get_reference_text(first) or "") == normalize_text(
            get_reference_text(second) or ""
        ):
            yield make_case_finding(second, f"the case has the same reference as {partner}")


def _get_last_answer(case: Data) -> str | None:
    turns = get_turns(case)
    if not turns:
        return None
    return normalize_text(turns[-1])


@benchrun.invariant()
def reference_scores_best(case: Data) -> Iterator[str]:
    """The reference, given as a prediction, gets the best value of every metric."""
    # A valid choice of the reference is correct by definition, so only an invalid one can fail.
    reason = score_choice(case, case["reference"]).invalid
    if reason:
        yield f"the reference would score 0: {reason}"


INVARIANTS = (
    hashes_are_sha256,
    dialogue_has_both_roles,
    starts_with_complaint,
    transitions_follow_pathway,
    routes_end_in_assessment,
    turns_are_route_prefixes,
    pairs_are_siblings,
    reference_scores_best,
)
