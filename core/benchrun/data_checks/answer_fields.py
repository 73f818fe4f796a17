"""`data.answer_fields`: two fields that state the answer, and disagree in a few cases."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter

from benchrun.data_checks.answers import AnswerResolver
from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.defects import Defect
from benchrun.data_checks.entries import Entry
from benchrun.data_checks.evidence import format_input, quote_options, quote_text
from benchrun.data_checks.invalid_answers import select_answered_splits
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.choices import NAMINGS, Naming, names_any_option
from benchrun.datatypes.labels import fold_label
from benchrun.datatypes.values import lookup, show
from benchrun.hooks.markers import hookimpl
from benchrun.stats.association import find_majority_answers

# Any other word in the name, as in `original_label` or `label2`, marks a second opinion.
_ANSWER_FIELD_NAME = re.compile(
    r"(?i)(?:(?:correct|right|gold|true|final)[ _-]?)?"
    r"(?:answer|label|target|gold|correct)"
    r"(?:[ _-]?(?:idx|index|id|key|letter|text|name|str|string|option|choice|label))?"
)
_SAMPLE_SIZE = 50
_MIN_AGREEMENT_COUNT = 3
_MAX_DISAGREEMENT_SHARE = 0.1
"""A field that disagrees more often states something other than the answer."""

_Agreements = list[bool | None]
"""For each case, whether the two fields agree, or `None` if they cannot be compared."""


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="data.answer_fields",
            summary="Fields that state the same answer agree.",
            failure="two fields that state the answer disagree",
            function=find_disagreeing_fields,
            scope="split",
            severity="warning",
            order=45,
        ),
    ]


def find_disagreeing_fields(dataset: Dataset) -> Iterator[Defect]:
    answers = dataset.answers
    scored_fields = [answer.gold for answer in answers.scored]
    if answers.choice_answer:
        answer_field = answers.choice_answer.gold
    elif len(scored_fields) == 1:
        answer_field = scored_fields[0]
    else:
        return
    for split in select_answered_splits(dataset):
        for _, members in groupby(split.cases, attrgetter("path")):
            cases = list(members)
            for name in dict.fromkeys(chain.from_iterable(case.data for case in cases)):
                is_input = name in (*dataset.benchmark.visible, *dataset.benchmark.id_fields)
                if _ANSWER_FIELD_NAME.fullmatch(name) and not (is_input or name in scored_fields):
                    yield from _compare_fields(cases, answer_field, name, answers)


def _compare_fields(
    cases: Sequence[Entry], answer_field: str, name: str, answers: AnswerResolver
) -> Iterator[Defect]:
    cases = [case for case in cases if _is_scalar(case.data.get(name))]
    if answers.choice_answer:
        agreements = _compare_options(cases, name, answers)
    else:
        cases = [case for case in cases if _is_scalar(lookup(case.data, answer_field))]
        agreements = _compare_values(cases, answer_field, name)
    if not _is_nearly_unanimous(agreements):
        return
    for case, agrees in zip(cases, agreements, strict=True):
        if agrees is False:
            evidence = quote_text(case, format_input(case), (), answers.format_answer(case))
            yield Defect(
                check="data.answer_fields",
                case=case,
                message=(
                    f"{show(name)} is {show(case.data[name])}, but {show(answer_field)} is "
                    f"{show(lookup(case.data, answer_field))}; they agree in "
                    f"{agreements.count(True):,} other cases"
                ),
                remedy="correct one of the two",
                evidence=(quote_options(case, (), answers) if case.options else evidence,),
            )


def _is_scalar(value: object) -> bool:
    return isinstance(value, str | int | float) and value != ""


def _is_nearly_unanimous(agreements: _Agreements) -> bool:
    agreement_count = agreements.count(True)
    disagreement_count = agreements.count(False)
    limit = max(1, _MAX_DISAGREEMENT_SHARE * (agreement_count + disagreement_count))
    return agreement_count >= _MIN_AGREEMENT_COUNT and disagreement_count <= limit


def _infer_field_naming(cases: Sequence[Entry], name: str, answers: AnswerResolver) -> Naming:
    """Return the naming under which the field `name` most often names a correct option."""
    match_counts = dict.fromkeys(NAMINGS.values(), 0)
    for case in cases[:: len(cases) // _SAMPLE_SIZE + 1]:
        labels = {fold_label(case.data[name])}
        correct_options = answers.get_correct_options(case)
        for naming in match_counts:
            match_counts[naming] += names_any_option(labels, correct_options or (), naming)
    return max(match_counts, key=match_counts.__getitem__)


def _compare_options(cases: Sequence[Entry], name: str, answers: AnswerResolver) -> _Agreements:
    """Compare the text of the option that the field `name` names with the correct ones."""
    naming = _infer_field_naming(cases, name, answers)
    agreements: _Agreements = []
    for case in cases:
        correct_texts = [option.content for option in answers.get_correct_options(case) or ()]
        named_options = answers.find_options(case, case.data[name], naming)
        agrees = any(option.content in correct_texts for option in named_options)
        agreements.append(agrees if correct_texts else None)  # `data.answer` reports the rest
    return agreements


def _compare_values(cases: Sequence[Entry], answer_field: str, name: str) -> _Agreements:
    """Compare the fields as two encodings of the same classes, or else literally."""
    golds = [fold_label(lookup(case.data, answer_field)) for case in cases]
    values = [fold_label(case.data[name]) for case in cases]
    pairs = list(zip(golds, values, strict=True))
    literal: _Agreements = [gold == value for gold, value in pairs]
    if _is_nearly_unanimous(literal) or not cases:
        return literal
    usual_values, _ = find_majority_answers(golds, values)
    if len(set(usual_values.values())) < max(2, len(usual_values)):
        return literal  # the encoding is not one-to-one
    pair_counts = Counter(pairs)
    return [
        value == usual_values[gold] if pair_counts[gold, usual_values[gold]] > 1 else None
        for gold, value in pairs
    ]
