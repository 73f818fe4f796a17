"""Convert a pathway's states to single and paired tasks, whose options have no letters yet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from operator import itemgetter

from benchrun_triagebench import ids
from benchrun_triagebench.candidates import ActionPool, build_question_pool
from benchrun_triagebench.pathway import Pathway
from benchrun_triagebench.states import State
from benchrun_triagebench.task import ASK, ASSESS
from benchrun_triagebench.v02.task import ASSESSMENT, LETTERS, NEXT_QUESTION, STOP_OR_CONTINUE

NEUTRAL_ASSESSMENTS = (
    "Update your contact details with the surgery.",
    "Book a travel vaccination.",
    "Ask the surgery for a copy of your records.",
)
"""Distractors for a pathway with too few assessments. Another family's could be correct too."""

_OPTION_PREFIXES = {ASK: "Ask: ", ASSESS: "Stop and advise: "}


@dataclass(frozen=True)
class TaskDraft:
    """A single task, or the two tasks of a pair, which share their four options."""

    pathway: Pathway
    form: str
    states: Sequence[State]
    correct_options: Sequence[str]
    """One for each state."""
    distractors: Sequence[str]


def get_required_action(state: State) -> str:
    return ASK if state.question else ASSESS


class TaskDrafter:
    """Drafts the tasks of one family."""

    def __init__(self, pathway: Pathway, states: Sequence[State]) -> None:
        self.pathway = pathway
        self.states = states
        assessments = {name: node for name, node in pathway.nodes.items() if not node.answers}
        self.pools = {
            ASK: build_question_pool(pathway, states),
            ASSESS: ActionPool(assessments, states, NEUTRAL_ASSESSMENTS),
        }

    def find_possible_pairs(self) -> Iterator[tuple[State, State]]:
        """Yield at most one pair per question: a state that asks again, and one that assesses."""
        siblings = defaultdict(list)
        for state in self.states:
            siblings[tuple(state.history[:-1]), len(state.history)].append(state)
        for group in siblings.values():
            asking = [state for state in group if state.question]
            stopping = [state for state in group if not state.question]
            for first, second in product(asking, stopping):
                # Each state is offered the other's correct option, which must be incorrect for it.
                if not self._accepts(first, second) and not self._accepts(second, first):
                    yield first, second
                    break

    def _accepts(self, state: State, other: State) -> bool:
        """Return whether the correct action for `other` is among the alternatives of `state`."""
        pool = self.pools[get_required_action(other)]
        return pool.text_by_node[other.node] in pool.get_texts(state.alternatives)

    def draft_single(self, state: State) -> TaskDraft:
        """Draft a choice among four questions, or among four assessments."""
        return self._make_draft(NEXT_QUESTION if state.question else ASSESSMENT, [state])

    def draft_pair(self, asking: State, stopping: State) -> TaskDraft:
        """Draft a choice among two questions and two assessments, so the counts reveal nothing."""
        return self._make_draft(STOP_OR_CONTINUE, [asking, stopping])

    def _make_draft(self, form: str, states: Sequence[State]) -> TaskDraft:
        # A task has exactly one correct letter, so its alternatives are not offered.
        correct_nodes = [name for state in states for name in (state.node, *state.alternatives)]
        distractor_count = len(LETTERS) // len(states) - 1
        correct_options = []
        distractors = []
        for state in states:
            action = get_required_action(state)
            prefix = _OPTION_PREFIXES[action]
            pool = self.pools[action]
            correct_options.append(prefix + pool.text_by_node[state.node])
            drawn = islice(pool.draw_distractors(state, correct_nodes), distractor_count)
            distractors += [prefix + text for text in drawn]
        return TaskDraft(self.pathway, form, states, correct_options, distractors)


def draft_tasks(drafters: Sequence[TaskDrafter], paired_share: float) -> list[TaskDraft]:
    """Draft a task for every state, with a fraction near `paired_share` of them in pairs."""
    possible_pairs = []
    for drafter in drafters:
        for asking, stopping in drafter.find_possible_pairs():
            pair_id = ids.make_pair_id(asking.id, stopping.id)
            possible_pairs.append((pair_id, drafter, asking, stopping))
    # The ids are hashes, so sorting by id draws deterministically from all families and depths.
    possible_pairs.sort(key=itemgetter(0))
    state_count = sum(len(drafter.states) for drafter in drafters)
    pair_count = round(paired_share * state_count / 2)
    if paired_share > 0:
        pair_count = max(pair_count, 1)

    drafts = [
        drafter.draft_pair(asking, stopping)
        for _, drafter, asking, stopping in possible_pairs[:pair_count]
    ]
    paired_ids = {state.id for draft in drafts for state in draft.states}
    for drafter in drafters:
        drafts += [
            drafter.draft_single(state) for state in drafter.states if state.id not in paired_ids
        ]
    return drafts
