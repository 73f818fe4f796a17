"""Converts the options selected in a log to the notation of the gold answers."""

from collections import defaultdict
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from msgspec import Struct

from benchrun.datatypes.choices import (
    NAMINGS,
    Choice,
    find_collections,
    get_case_options,
    names_any_option,
)
from benchrun.datatypes.columns import MISSING_INDEX
from benchrun.datatypes.labels import Reference, fold_label, get_answer_labels
from benchrun.datatypes.log_format import MultipleChoice
from benchrun.datatypes.values import Data, as_text, lookup
from benchrun.validation.gold import Gold


class Question(Struct, frozen=True):
    """A sample's multiple-choice data, aligned with its gold case."""

    choice: MultipleChoice
    options: list[Choice]
    """The gold options, in the log's order."""
    gold_answers: set[str]
    """The gold answers, normalized with `fold_label`."""

    @property
    def is_shuffled(self) -> bool:
        positions = [option.position for option in self.options]
        return positions != sorted(positions)

    def get_option_name(self, position: int, naming: str) -> Any:
        """Return the name of the log's option at `position` under `naming`, or `None`."""
        return NAMINGS[naming](self.options[position])

    def has_gold_answer(self, positions: Sequence[int], naming: str) -> bool:
        options = (self.options[position] for position in positions)
        return names_any_option(self.gold_answers, options, NAMINGS[naming])


class ChoiceResolver:
    """Selects the naming under which the log's targets most often equal the gold answers.

    Attributes:
        questions: One `Question` for each of `choices`, in order.
        warning: A message, if another naming fits equally well and would change the score.
    """

    def __init__(
        self,
        choices: Sequence[tuple[MultipleChoice, int]],
        gold: Gold,
        reference: Reference,
        fields: Sequence[str],
    ) -> None:
        """Each choice is paired with its gold row. `fields` is the benchmark's `choices`."""
        self._labels = reference.labels
        self.questions = _build_questions(choices, gold, reference.answer.gold, fields)
        naming_scores = {naming: self._score_naming(naming) for naming in NAMINGS}
        self._ranked_namings = sorted(NAMINGS, key=naming_scores.__getitem__, reverse=True)
        self.warning = None
        best = self._ranked_namings[0]
        for alternative in self._ranked_namings[1:]:
            is_tied = (
                naming_scores[alternative] == naming_scores[best]
                or naming_scores[alternative][0] == naming_scores[best][0] > 0
            )
            if is_tied and self._grade_picks(alternative) != self._grade_picks(best):
                self.warning = (
                    "the options are numbers or letters, so a gold answer may be an option's "
                    f"{best} or its {alternative}; {best} is assumed, which affects the score"
                )
                break

    def get_names(self, question: Question, positions: Sequence[int]) -> list[Any]:
        """Return the options at `positions` in the notation of the gold answers."""
        naming = self._ranked_namings[0]
        if not question.has_gold_answer(range(len(question.options)), naming):
            # Some cases use another naming. For example, ARC mixes 1 to 4 with A to D.
            for candidate in self._ranked_namings:
                if question.has_gold_answer(question.choice.right, candidate):
                    naming = candidate
                    break

        names = []
        for position in positions:
            name = question.get_option_name(position, naming)
            if name is None:  # no naming fits, and the option has no key
                name = question.get_option_name(position, "text")
            names.append(self._labels.resolve_label(name))
        return names

    def _score_naming(self, naming: str) -> tuple[int, int]:
        """Count the targets that equal their gold answer, and the picks that are gold labels."""
        matching_targets = known_picks = 0
        for question in self.questions:
            matching_targets += question.has_gold_answer(question.choice.right, naming)
            for position in question.choice.picked:
                name = question.get_option_name(position, naming)
                if self._labels.resolve_label(name) in self._labels:
                    known_picks += 1
        return matching_targets, known_picks

    def _grade_picks(self, naming: str) -> list[bool]:
        return [
            question.has_gold_answer(question.choice.picked, naming) for question in self.questions
        ]


def _build_questions(
    choices: Sequence[tuple[MultipleChoice, int]],
    gold: Gold,
    answer_field: str,
    fields: Sequence[str],
) -> list[Question]:
    """Align each choice with its gold case. Reread the cases, because `Gold` stores no options."""
    questions = [
        Question(choice, _align_options([], choice.options), set()) for choice, _ in choices
    ]
    indexes_by_row = defaultdict(list)
    for index, (_, row) in enumerate(choices):
        if row != MISSING_INDEX:
            indexes_by_row[row].append(index)
    for case in gold.read_cases(set(indexes_by_row)):
        gold_labels = get_answer_labels(lookup(case.data, answer_field), "label")
        gold_answers = {fold_label(label) for label in gold_labels}
        for index in indexes_by_row[gold.row_by_id[case.id]]:
            choice = choices[index][0]
            gold_options = _find_gold_options(case.data, fields, choice.options)
            options = _align_options(gold_options, choice.options)
            questions[index] = Question(choice, options, gold_answers)
    return questions


def _find_gold_options(
    case: Data, fields: Sequence[str], logged_options: Sequence[str]
) -> list[Choice]:
    """Return the declared options, or else the one collection that equals `logged_options`."""
    if fields:
        return get_case_options(case, fields)
    texts = sorted(text.strip() for text in logged_options)
    paths = [path for path, value in find_collections(case) if len(value) == len(logged_options)]
    candidates = (get_case_options(case, [path]) for path in paths)
    matches = [options for options in candidates if sorted(map(_get_option_text, options)) == texts]
    return matches[0] if len(matches) == 1 else []


def _align_options(gold_options: list[Choice], logged_options: Sequence[str]) -> list[Choice]:
    """Return `gold_options` in the log's order, matched by text or else by position."""
    texts = [text.strip() for text in logged_options]
    if len(gold_options) != len(texts):
        return [Choice(position, None, text) for position, text in enumerate(texts)]
    # A task such as MMLU ranks the letters themselves, which could also be the options' texts.
    is_letters = texts == list(ascii_uppercase[: len(texts)])
    if is_letters or sorted(texts) != sorted(map(_get_option_text, gold_options)):
        return gold_options
    options_by_text = defaultdict(list)
    for option in reversed(gold_options):
        options_by_text[_get_option_text(option)].append(option)
    return [options_by_text[text].pop() for text in texts]


def _get_option_text(option: Choice) -> str:
    return as_text(option.text).strip()
