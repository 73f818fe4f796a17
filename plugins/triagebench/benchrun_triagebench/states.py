"""Expand a pathway into its dialogue states, with their routes and counterfactual pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

from benchrun_triagebench import ids
from benchrun_triagebench.pathway import Pathway
from benchrun_triagebench.task import normalize_text


@dataclass
class State:
    """The dialogue after one history of answers. Each state becomes one task."""

    id: str
    history: ids.History
    node: str
    """The name of the next node, which is the correct action."""
    question: str | None
    """That node's question, or `None` if it is an assessment."""
    alternatives: list[str]
    """The names of the other nodes whose action is also correct here."""
    route_ids: list[str] = field(default_factory=list)
    pair_ids: list[str] = field(default_factory=list)


def expand_states(pathway: Pathway) -> list[State]:
    """Return every state, depth first. A node has one state for each history that reaches it."""
    states: list[State] = []

    # Recursion is safe, because `check_graph` has rejected cycles and very long routes.
    def visit(name: str, history: ids.History) -> State:
        node = pathway.nodes[name]
        question = node.text if node.answers else None
        alternatives = _filter_unasked(pathway, node.alternatives, history)
        state = State(
            ids.make_case_id(pathway.family, history), history, name, question, alternatives
        )
        states.append(state)
        children = [
            visit(target, [*history, (name, answer)]) for answer, target in node.answers.items()
        ]

        # An assessment ends one route. A question is on every route of its children.
        if children:
            state.route_ids = sorted(route for child in children for route in child.route_ids)
        else:
            state.route_ids = [ids.make_route_id(state.id)]

        # Siblings form a pair if their correct actions differ. All assessments are offered as the
        # same candidate, so two assessments do not form a pair.
        for first, second in combinations(children, 2):
            if normalize_text(first.question or "") != normalize_text(second.question or ""):
                pair_id = ids.make_pair_id(first.id, second.id)
                first.pair_ids.append(pair_id)
                second.pair_ids.append(pair_id)
        return state

    visit(pathway.start, [])
    return states


def _filter_unasked(pathway: Pathway, names: Sequence[str], history: ids.History) -> list[str]:
    """Return `names` without the questions that `history` has already answered."""
    if not names:
        return []
    asked = {normalize_text(pathway.nodes[name].text) for name, _ in history}
    return [name for name in names if normalize_text(pathway.nodes[name].text) not in asked]
