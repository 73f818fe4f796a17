"""Select the candidate actions of each task.

Their length, ids and order must not reveal the correct one. See "What the candidates give away" in
`spec/triagebench.md`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from benchrun_triagebench import ids
from benchrun_triagebench.pathway import Node, Pathway
from benchrun_triagebench.states import State
from benchrun_triagebench.task import ASK, ASSESS, Data, normalize_text

ASSESSMENT_TEXT = "Return the pathway assessment."
"""The text of the assessment candidate. The actual assessment would reveal the answer."""

DEFAULT_LABELS = {ASK: "Question", ASSESS: "Assessment"}

NEUTRAL_QUESTIONS = (
    "Are you right-handed?",
    "Do you know your blood group?",
    "Do you usually wear glasses for reading?",
    "Have you changed your address in the past year?",
    "Have you had a dental check-up in the past year?",
    "Have you used this service before?",
    "Do you have a preferred pharmacy?",
    "Do you usually eat breakfast?",
    "Would you like appointment reminders by text message?",
)
"""Distractors for a pathway with too few questions. Nine are enough for ten candidates."""


class WeightedSampler:
    """Draws texts without replacement, each with a probability proportional to its weight."""

    def __init__(self, weights: Mapping[str, int]) -> None:
        # Each text occupies `weight` consecutive slots, and a draw selects one slot.
        self._slots: list[str] = []
        self._spans: dict[str, tuple[int, int]] = {}
        """The first slot and the number of slots of each text."""
        for text, weight in sorted(weights.items()):
            self._spans[text] = (len(self._slots), weight)
            self._slots += [text] * weight

    def draw(self, case_id: str, excluded: Iterable[str]) -> Iterator[str]:
        """Yield every text that is not in `excluded`, in an order seeded by `case_id`."""
        # One sampler serves all of a family's tasks, so spans are skipped instead of being deleted.
        removed = {self._spans[text] for text in excluded if text in self._spans}
        while remaining_slots := len(self._slots) - sum(length for _, length in removed):
            # The key differs for each draw, and between samplers with different texts.
            slot = ids.draw_stable_index(
                remaining_slots, case_id, str(len(removed)), self._slots[0]
            )
            # Convert an index among the remaining slots to an index among all slots.
            for start, length in sorted(removed):
                if slot >= start:
                    slot += length
            text = self._slots[slot]
            removed.add(self._spans[text])
            yield text


class ActionPool:
    """The questions, or the assessments, of one family, from which its tasks' options are drawn.

    A distractor is weighted by how often it is correct elsewhere in the family. With uniform
    weights, an action that many histories lead to would be a good guess wherever it was offered.
    """

    def __init__(
        self, nodes: Mapping[str, Node], states: Sequence[State], neutral_texts: Sequence[str]
    ) -> None:
        self.padded_state_ids: set[str] = set()
        """The states that needed an already asked question or a neutral action as a distractor."""
        self.text_by_node: dict[str, str] = {}
        """Each node's text. Equivalent texts share one spelling, so none is offered twice."""
        spellings: dict[str, str] = {}
        for name, node in sorted(nodes.items()):
            self.text_by_node[name] = spellings.setdefault(normalize_text(node.text), node.text)

        correct_counts = Counter(
            self.text_by_node[state.node] for state in states if state.node in nodes
        )
        self._family_sampler = WeightedSampler(correct_counts)
        self._neutral_sampler = WeightedSampler(
            {text: 1 for text in neutral_texts if normalize_text(text) not in spellings}
        )

    def get_texts(self, names: Iterable[str]) -> list[str]:
        """Return the distinct texts of the nodes in `names` that belong to this pool."""
        return list(
            dict.fromkeys(self.text_by_node[name] for name in names if name in self.text_by_node)
        )

    def draw_distractors(self, state: State, correct_nodes: Iterable[str]) -> Iterator[str]:
        """Yield the family's unused actions, then the questions asked, then the neutral actions."""
        correct = self.get_texts(correct_nodes)
        asked = self.get_texts(name for name, _ in state.history)
        yield from self._family_sampler.draw(state.id, excluded=[*correct, *asked])
        # The generator gets this far only if the caller needs more than the unused actions.
        self.padded_state_ids.add(state.id)
        yield from WeightedSampler(dict.fromkeys(asked, 1)).draw(state.id, excluded=correct)
        yield from self._neutral_sampler.draw(state.id, excluded=[])


def build_question_pool(pathway: Pathway, states: Sequence[State]) -> ActionPool:
    nodes = {name: node for name, node in pathway.nodes.items() if node.answers}
    return ActionPool(nodes, states, NEUTRAL_QUESTIONS)


class CandidateSelector:
    """Selects the candidates for the tasks of one family."""

    def __init__(self, pathway: Pathway, states: Sequence[State], candidate_count: int) -> None:
        self.questions = build_question_pool(pathway, states)
        self._candidate_count = candidate_count
        self._labels = {
            normalize_text(node.text): node.label
            for _, node in sorted(pathway.nodes.items())
            if node.answers and node.label
        }

    def get_accepted_texts(self, state: State) -> list[str]:
        """Return the text of each correct candidate: the reference, then its alternatives."""
        texts = {
            normalize_text(state.question or ASSESSMENT_TEXT): state.question or ASSESSMENT_TEXT
        }
        for name in state.alternatives:
            text = self.questions.text_by_node.get(name, ASSESSMENT_TEXT)
            texts.setdefault(normalize_text(text), text)
        return list(texts.values())

    def select_candidates(self, state: State) -> list[Data]:
        """Return the assessment and the correct questions, filled up with distractors."""
        questions = [text for text in self.get_accepted_texts(state) if text != ASSESSMENT_TEXT]
        distractors = self.questions.draw_distractors(state, [state.node, *state.alternatives])
        questions += islice(distractors, self._candidate_count - 1 - len(questions))

        candidates = [self._make_candidate(state, ASSESS, ASSESSMENT_TEXT)]
        candidates += [self._make_candidate(state, ASK, question) for question in questions]
        # The ids are hashes, so sorting by id shuffles the candidates in a repeatable way.
        return sorted(candidates, key=lambda candidate: candidate["candidate_id"])

    def _make_candidate(self, state: State, action_type: str, text: str) -> Data:
        candidate = {
            "action_type": action_type,
            "candidate_id": ids.make_candidate_id(state.id, text),
        }
        # If any node has a label, label every candidate, so that a label does not reveal the
        # answer.
        if self._labels:
            candidate["label"] = self._labels.get(normalize_text(text), DEFAULT_LABELS[action_type])
        return candidate | {"content": text}
