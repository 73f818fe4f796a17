"""Detects whether a benchmark's answer is a closed choice, whose options a model can score."""

import json
from collections.abc import Sequence

from benchrun.datatypes.benchmark import Answer, Benchmark
from benchrun.datatypes.choices import Choice, get_case_options
from benchrun.datatypes.prompts import Reply
from benchrun.datatypes.values import Data, as_text
from benchrun.metrics.kinds import get_binary_outcome


class ClosedChoice:
    """The closed choice of a benchmark whose only answer, apart from probabilities, is a label.

    Attributes:
        answer: The label answer, or `None` if the benchmark has no closed choice.
        probabilities: For each probability field, the key of the label that it refers to, or `None`
            if it refers to the label that the model selected.
    """

    def __init__(self, benchmark: Benchmark) -> None:
        self._benchmark = benchmark
        self.answer: Answer | None = None
        self.probabilities: dict[str, str | None] = {}
        self._labels: Data = {}
        metrics = [metric for metric in benchmark.metrics.values() if metric.takes == "probability"]
        probability_fields = {metric.prediction for metric in metrics}
        other_answers = {
            answer.field: answer
            for answer in benchmark.answers
            if answer.field not in probability_fields
        }
        match list(other_answers.values()):
            case [label_answer] if label_answer.kind == "label":
                labels = {
                    as_text(label): label for label in benchmark.labels.get(label_answer.gold, ())
                }
            case _:
                return
        probabilities: dict[str, str | None] = {}
        for metric in metrics:
            positive_keys = [
                key for key, label in labels.items() if get_binary_outcome(label, metric)
            ]
            if metric.of:
                probabilities[metric.prediction] = None
            elif metric.gold == label_answer.gold and len(positive_keys) == 1:
                probabilities[metric.prediction] = positive_keys[0]
            else:
                return  # the probability does not refer to this answer
        self.answer = label_answer
        self.probabilities = probabilities
        self._labels = labels

    def get_options(self, view: Data, hidden_options: Sequence[Choice] = ()) -> dict[str, Choice]:
        """Return `hidden_options`, or else the options in `view`, by their key in the prompt."""
        if not self.answer:
            return {}
        options = hidden_options or get_case_options(view, self._benchmark.choices)
        first_number = 0 if "0" in self._labels else 1
        candidate_keys = (
            [option.key or "" for option in options],
            [option.letter or "" for option in options],
            [as_text(option.text) for option in options],
            [str(option.position + first_number) for option in options],
        )
        for keys in candidate_keys:
            if self._are_valid_keys(keys):
                return dict(zip(keys, options, strict=True))
        return {}

    def _are_valid_keys(self, keys: list[str]) -> bool:
        """Return whether every key is a declared label or, if none is declared, is not empty."""
        if self._labels:
            return all(key in self._labels for key in keys)
        return all(keys)

    def get_choices(
        self, view: Data, hidden_options: Sequence[Choice] = ()
    ) -> dict[str, str] | None:
        """Return the `choices` of the default prompt: the options, or else the declared labels."""
        options = self.get_options(view, hidden_options)
        if options:
            return {key: as_text(option.text) for key, option in options.items()}
        if self._labels:
            return {key: key for key in self._labels}
        return None

    def get_label(self, key: str) -> object:
        """Return the label for `key`, with the type that it has in a JSON reply."""
        return self._labels.get(key, key)

    def to_json_reply(self, reply: Reply) -> Reply:
        """Convert a choice made by the provider to the JSON that the default prompt requests."""
        if self.answer is None or reply.choice is None or reply.failure:
            return reply
        answers = {self.answer.field: self.get_label(reply.choice)}
        probability_by_key = reply.probabilities or {}
        for field, key in self.probabilities.items():
            probability = probability_by_key.get(key or reply.choice)
            if probability is not None:
                answers[field] = probability
        return Reply(json.dumps(answers, ensure_ascii=False), model=reply.model)
