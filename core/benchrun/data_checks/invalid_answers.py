"""`data.answer`: answers that are withheld, are placeholders, or name no option."""

from collections import Counter
from collections.abc import Iterator, Sequence

from benchrun.data_checks.answers import AnswerResolver
from benchrun.data_checks.dataset import Dataset, Split
from benchrun.data_checks.defects import Defect
from benchrun.data_checks.entries import Entry
from benchrun.data_checks.evidence import format_input, quote_options, quote_text
from benchrun.data_checks.options import MIN_SYSTEMATIC_COUNT
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.choices import Choice
from benchrun.datatypes.columns import get_field_values
from benchrun.datatypes.labels import fold_label
from benchrun.datatypes.values import as_text, lookup, show
from benchrun.hooks.markers import hookimpl

_PLACEHOLDERS = {"-1", "", "?", "[]", '[""]', "hidden", "withheld"}
_MIN_WITHHELD_COUNT = 3
_UNLABELLED_VALUES = ("-1", "-")
_MIN_RARITY_FACTOR = 5
"""A placeholder is this many times rarer than every class. The -1 of a sentiment scale is not."""


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="data.answer",
            summary="Every answer is one of its case's options, and none looks withheld.",
            failure="an answer is none of the options, or looks withheld",
            function=find_invalid_answers,
            scope="split",
            severity="warning",
            order=40,
        ),
    ]


def find_invalid_answers(dataset: Dataset) -> Iterator[Defect]:
    answers = dataset.answers
    for split in dataset.splits:
        if defect := find_withheld_answers(split.cases, answers):
            yield defect
            continue
        if not split.cases[0].is_hidden:  # naming the cases would reveal their answer
            yield from _find_placeholders(split.cases, answers)
        if answers.choice_answer:
            yield from _find_unknown_options(
                split.cases_with_options, split.correct_options, answers
            )


def select_answered_splits(dataset: Dataset) -> list[Split]:
    """Return the splits whose answers are not withheld."""
    return [
        split for split in dataset.splits if not find_withheld_answers(split.cases, dataset.answers)
    ]


def find_withheld_answers(cases: Sequence[Entry], answers: AnswerResolver) -> Defect | None:
    """Return a defect if every answer of the split is the same placeholder."""
    first = cases[0]
    if len(cases) < _MIN_WITHHELD_COUNT or not answers.scored:
        return None
    for answer in answers.scored:
        value = lookup(first.data, answer.gold)
        is_label = value in first.benchmark.labels.get(answer.gold, ())
        if is_label or (value is not None and fold_label(value) not in _PLACEHOLDERS):
            return None
        if any(lookup(case.data, answer.gold) != value for case in cases):
            return None
    text = "" if value is None else answers.format_answer(first)
    description = f"the answer {show(text)}" if text else "an empty answer"
    return Defect(
        check="data.answer",
        case=first,
        message=f"all {len(cases):,} cases have {description}, so gold looks withheld",
        remedy="score a split that has its answers",
        evidence=(quote_text(first, format_input(first), (), text),),
        subject="withheld",
    )


def _find_placeholders(cases: Sequence[Entry], answers: AnswerResolver) -> Iterator[Defect]:
    """Yield rare placeholders among classes, such as SNLI's -1 for annotator disagreement."""
    for answer in answers.scored:
        if answer.kind != "label" or answer == answers.choice_answer:
            continue
        if answer.gold in cases[0].benchmark.labels:  # then any other answer is an error already
            continue
        values = list(map(as_text, get_field_values([case.data for case in cases], answer.gold)))
        counts = Counter(values)
        for placeholder in _UNLABELLED_VALUES:
            placeholder_count = counts[placeholder]
            class_counts = [count for label, count in counts.items() if label != placeholder]
            if not placeholder_count or len(class_counts) < 2:
                continue
            if min(class_counts) < _MIN_RARITY_FACTOR * placeholder_count:
                continue

            first, *others = [
                case for case, value in zip(cases, values, strict=True) if value == placeholder
            ]
            yield Defect(
                check="data.answer",
                case=first,
                message=(
                    f"{placeholder_count:,} of {len(cases):,} cases have the answer "
                    f"{show(placeholder)}, which looks like a missing label but is scored "
                    "as a class"
                ),
                remedy="remove those cases, or declare `labels` if it is a class",
                others=others,
                evidence=(quote_text(first, format_input(first), (), placeholder),),
                subject=f"{answer.gold}: unlabelled",
                needs_review=True,
            )


def _find_unknown_options(
    cases: Sequence[Entry], correct_options: Sequence[list[Choice] | None], answers: AnswerResolver
) -> Iterator[Defect]:
    """Yield defects for the cases whose item in `correct_options` is `None`."""
    field = answers.choice_answer.gold if answers.choice_answer else ""
    invalid_cases = [
        case for case, options in zip(cases, correct_options, strict=True) if options is None
    ]
    if len(invalid_cases) >= max(MIN_SYSTEMATIC_COUNT, len(cases) / 2):
        yield Defect(
            check="data.answer",
            case=invalid_cases[0],
            message=(
                f"in {len(invalid_cases):,} of {len(cases):,} cases, {show(field)} names no option"
            ),
            remedy="give an option's text, key, letter or index, or correct `choices`",
            others=invalid_cases[1:],
            evidence=(quote_options(invalid_cases[0], (), answers),),
            subject=f"{len(invalid_cases)} in {field}",
        )
        return
    for case in invalid_cases:
        answer = show(lookup(case.data, field))
        yield Defect(
            check="data.answer",
            case=case,
            message=f"the answer {answer} matches none of the {len(case.options)} options",
            remedy="correct the answer or the options",
            evidence=(quote_options(case, (), answers),),
        )
