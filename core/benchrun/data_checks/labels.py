"""`data.unseen_label`: a class that the training split lacks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from benchrun.data_checks.answers import AnswerResolver
from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.defects import Defect
from benchrun.data_checks.entries import Entry
from benchrun.data_checks.evidence import format_input, quote_text
from benchrun.data_checks.invalid_answers import select_answered_splits
from benchrun.datatypes.benchmark import Answer
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.columns import get_field_values
from benchrun.datatypes.labels import fold_label, get_answer_labels
from benchrun.datatypes.values import as_text, counted, show
from benchrun.hooks.markers import hookimpl

_MAX_SINGLETON_RATE = 0.05
"""If a greater share of training labels occurs only once, they are free text and not classes."""


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="data.unseen_label",
            summary="Every class of a later split also occurs in training.",
            failure="a class does not occur in training",
            function=find_unseen_labels,
            scope="release",
            severity="note",
            order=90,
            applies=lambda dataset: len(dataset.split_names) > 1,
        ),
    ]


def find_unseen_labels(dataset: Dataset) -> Iterator[Defect]:
    names = [split.name for split in dataset.splits]
    training_index = 0
    for index, name in enumerate(names):
        if name.lower().startswith("train"):
            training_index = index
            break

    for split in select_answered_splits(dataset):
        if names.index(split.name) > training_index:
            training = dataset.splits[training_index]
            yield from _find_in_split(training.cases, split.cases, dataset.answers)


def _find_in_split(
    training: Sequence[Entry], cases: Sequence[Entry], answers: AnswerResolver
) -> Iterator[Defect]:
    """Yield one defect for each class of `cases` that `training` lacks."""
    for answer in answers.scored:
        if answer.kind not in ("label", "list") or answer == answers.choice_answer:
            continue
        counts = Counter(
            label for labels in _iter_case_labels(training, answer) for label in labels
        )
        if not _are_classes(counts, answer, training[0]):
            continue
        known_labels = set(map(fold_label, counts))
        cases_by_label: dict[str, list[Entry]] = defaultdict(list)
        for case, labels in zip(cases, _iter_case_labels(cases, answer), strict=True):
            for label in labels:
                if label not in counts and fold_label(label) not in known_labels:
                    cases_by_label[label].append(case)
        for label, (first, *others) in cases_by_label.items():
            yield Defect(
                check="data.unseen_label",
                case=first,
                message=(
                    f"{show(label)} is the {show(answer.gold)} of "
                    f"{counted(len(others) + 1, 'case')} in this split, but never occurs in "
                    f"{training[0].split}"
                ),
                remedy="correct its spelling, or add training cases unless it is meant to be new",
                others=others,
                evidence=(
                    quote_text(first, format_input(first), (), answers.format_answer(first)),
                ),
                subject=f"{answer.gold}: {label}",
                reveals_answers=True,
                reads_hidden_split=training[0].is_hidden,
            )


def _iter_case_labels(cases: Sequence[Entry], answer: Answer) -> Iterator[list[str]]:
    def get_distinct_labels(value: Any) -> list[str]:
        if isinstance(value, str):
            return [value]
        return list(dict.fromkeys(map(as_text, get_answer_labels(value, answer.kind))))

    return map(get_distinct_labels, get_field_values([case.data for case in cases], answer.gold))


def _are_classes(counts: Counter[str], answer: Answer, case: Entry) -> bool:
    """Return whether the labels in `counts` are classes rather than free text."""
    metrics = case.benchmark.metrics_of(answer)
    if answer.gold in case.benchmark.labels:
        return True
    if any(metric.takes in ("class", "tags") for metric in metrics):
        return True

    singleton_count = sum(count == 1 for count in counts.values())
    max_singletons = max(1, _MAX_SINGLETON_RATE * counts.total())
    return len(counts) < counts.total() and singleton_count <= max_singletons
