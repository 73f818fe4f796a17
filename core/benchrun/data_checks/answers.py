"""Resolves gold answers to the options that they name, and compares the answers of two cases."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress, product
from typing import Any

from benchrun.data_checks.entries import Entry
from benchrun.data_checks.normalization import normalize_value
from benchrun.datatypes.benchmark import Answer, Benchmark
from benchrun.datatypes.choices import (
    Choice,
    Naming,
    find_named_options,
    has_chat_answer,
    infer_naming,
    is_preference_benchmark,
)
from benchrun.datatypes.labels import get_answer_labels
from benchrun.datatypes.values import as_text, iter_strings, lookup

_SAMPLE_SIZE = 200
_CROSS_REFERENCE = re.compile(r"(?i)\b[a-j]\)? ?(?:,|&|and|or|nor) ?\(?[a-j]\b")
"""An option such as "both A and B", whose meaning changes when the options are reordered."""


class AnswerResolver:
    """Interprets the answers of a set of entries. Each file may name its options differently."""

    def __init__(self, benchmark: Benchmark, entries: Sequence[Entry]) -> None:
        self._benchmark = benchmark
        answers_by_field = {answer.gold: answer for answer in benchmark.answers if answer.gold}
        self.scored = list(answers_by_field.values())
        entries_by_file: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry in entries:
            if entry.options:
                entries_by_file[entry.split, entry.path].append(entry)
        self._labelled_files = {
            file for file, cases in entries_by_file.items() if has_labelled_options(cases)
        }
        self._namings: dict[tuple[str, str], Naming | None] = {}
        self.choice_answer: Answer | None = None
        """The answer that names options, if any does."""
        candidates = [answer for answer in self.scored if answer.kind != "mapping"]
        for answer in candidates:
            namings = {
                file: _detect_file_naming(cases, answer) for file, cases in entries_by_file.items()
            }
            if any(namings.values()):
                self.choice_answer = answer
                self._namings = namings
                break
        # Only the plugin knows what an answer without a kind means.
        is_unambiguous = len(candidates) == 1 and candidates[0].kind
        if not self.choice_answer and benchmark.choices and is_unambiguous:
            self.choice_answer = candidates[0]

    def get_correct_options(self, entry: Entry) -> list[Choice] | None:
        """Return the options that the answer names, or `None` if any of its labels names none."""
        if self.choice_answer is None:
            return None
        naming = self._namings.get((entry.split, entry.path))
        labels = get_answer_labels(lookup(entry.data, self.choice_answer.gold), "label")
        if _is_mask(labels, entry.options):
            return list(compress(entry.options, labels))
        correct_options = []
        for label in labels:
            if not (named_options := self.find_options(entry, label, naming)):
                return None
            correct_options += named_options
        return correct_options

    def find_options(self, entry: Entry, label: Any, naming: Naming | None) -> list[Choice]:
        """Return the options of `entry` that `label` names."""
        options = entry.options
        if not (options and options[0].label) or (entry.split, entry.path) in self._labelled_files:
            return find_named_options(label, options, naming)
        # In a file that does not label its options, a letter is a position.
        unlabelled = [option._replace(label=None) for option in options]
        matches = find_named_options(label, unlabelled, naming)
        return [options[unlabelled.index(match)] for match in matches]

    def have_same_answers(self, entry: Entry, other: Entry) -> bool:
        """Return `False` only if the two cases provably have different answers."""
        return all(self._have_same_answer(answer, entry, other) for answer in self.scored)

    def format_answer(self, entry: Entry) -> str:
        """Format the answer for a finding, with the text of the option that it names."""
        text = ", ".join(as_text(lookup(entry.data, answer.gold)) for answer in self.scored)
        option_texts = ", ".join(
            as_text(option.text) for option in self.get_correct_options(entry) or ()
        )
        return f"{text}: {option_texts}" if option_texts and option_texts != text else text

    def _have_same_answer(self, answer: Answer, entry: Entry, other: Entry) -> bool:
        raw_values = lookup(entry.data, answer.gold), lookup(other.data, answer.gold)
        if answer == self.choice_answer and entry.options and other.options:
            is_same = self._compare_options(answer, entry, other, raw_values)
            if is_same is not None:
                return is_same

        first, second = map(normalize_value, raw_values)
        if has_chat_answer(self._benchmark):  # a reply in JSON is one answer, not alternatives
            return bool(first == second)
        if answer.kind == "text":  # one span may be a longer form of the other
            pairs = product(iter_strings(first), iter_strings(second))
            return first == second or any(_is_either_subphrase(*pair) for pair in pairs)
        if answer.kind == "label":  # a list holds alternative correct answers
            return first == second or not set(iter_strings(first)).isdisjoint(iter_strings(second))
        if any(metric.takes == "set" for metric in self._benchmark.metrics_of(answer)):
            return set(iter_strings(first)) == set(iter_strings(second))
        return bool(first == second)

    def _compare_options(
        self, answer: Answer, entry: Entry, other: Entry, raw_values: tuple[Any, Any]
    ) -> bool | None:
        """Return whether the correct options may agree, or `None` if the options do not decide."""
        texts = [as_text(option.text) for option in entry.options]
        other_texts = [as_text(option.text) for option in other.options]
        has_same_options = texts == other_texts
        if has_same_options and raw_values[0] == raw_values[1]:
            return True
        if is_preference_benchmark(self._benchmark) and set(texts) != set(other_texts):
            return True  # only a reversed pair is a contradiction
        if not has_same_options and any(_CROSS_REFERENCE.search(text) for text in texts):
            return True

        correct = self._get_correct_texts(entry)
        other_correct = self._get_correct_texts(other)
        if correct and other_correct:
            accepts_any = answer.kind != "list"
            return correct == other_correct or (accepts_any and bool(correct & other_correct))
        if not has_same_options:
            return True  # the same label may name a different option in each case
        return None

    def _get_correct_texts(self, entry: Entry) -> set[str]:
        """Return the correct options, normalized unless that would merge two (CO and Co)."""
        texts = {repr(normalize_value(option.content)) for option in entry.options}
        strip_only = len(texts) < len(entry.options)
        correct_options = self.get_correct_options(entry) or ()
        return {
            repr(normalize_value(option.content, strip_only=strip_only))
            for option in correct_options
        }


def has_labelled_options(cases: Sequence[Entry]) -> bool:
    """Return whether most of `cases`, which all have options, label them as in `(A) Paris`."""
    return 2 * sum(bool(case.options[0].label) for case in cases) > len(cases)


def _is_either_subphrase(first: str, second: str) -> bool:
    """Return whether one text contains the other, at word boundaries."""
    return f" {first} " in f" {second} " or f" {second} " in f" {first} "


def _is_mask(labels: list[Any], options: Sequence[Choice]) -> bool:
    """Return whether `labels` has one correctness flag per option, as in `[0, 1, 0]`."""
    return len(labels) == len(options) > 1 and all(label in (0, 1) for label in labels)


def _detect_file_naming(cases: Sequence[Entry], answer: Answer) -> Naming | None:
    sample = cases[:: len(cases) // _SAMPLE_SIZE + 1]  # a file may be sorted by its answers
    return infer_naming((case.options, lookup(case.data, answer.gold)) for case in sample)
